//! Listing, checking and starting workflows.

use std::collections::BTreeMap;

use crewbook_folder::journal::Kind;
use crewbook_folder::profile::Profile;
use crewbook_folder::roster::Roster;
use crewbook_folder::workflow::{self, Team, WorkflowFile};
use crewbook_folder::{Error, Id, Project, Result, skill};
use crewbook_plans::Plan;
pub use crewbook_plans::workflow::Start;
use serde::Serialize;

use crate::{Crewbook, Flags, RunLock};

#[derive(Debug, Serialize)]
pub struct Rehearsal {
    /// In an order that they can run in.
    pub steps: Vec<RehearsedStep>,
    /// Why a real run would not start.
    pub missing: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct RehearsedStep {
    #[serde(flatten)]
    pub step: workflow::Step,
    pub brief: String,
}

/// It needs no team, and changes nothing.
pub fn check(project: &Project, name: &str) -> Result<WorkflowFile> {
    let team = Team { project, roster: &Roster::load(project), skills: &skill::load_all(project) };
    Ok(crewbook_plans::workflow::check(team, &workflow::locate(project, name)?, &BTreeMap::new()))
}

pub fn values(typed: &[String]) -> Result<BTreeMap<String, String>> {
    let read = |pair: &String| {
        let found = crewbook_plans::workflow::values([pair.as_str()]).pop_first();
        found.ok_or_else(|| {
            Error::usage(format!("`{pair}` is not KEY=VALUE"))
                .hint("Put a value that has spaces in quotes.")
        })
    };
    typed.iter().map(read).collect()
}

impl Crewbook {
    /// Also brings the index up to date.
    pub fn workflows(&self) -> Result<Vec<WorkflowFile>> {
        let pages = workflow::load_all(self.project(), self.opened.roster(), self.opened.skills());
        if !self.project().is_read_only() {
            workflow::write_index(self.project(), &pages, self.opened.skills())?;
        }
        Ok(pages)
    }

    pub fn rehearse(&self, start: Start) -> Result<Rehearsal> {
        let execution = crewbook_plans::workflow::prepare(&self.opened, start)?;
        let rehearsed = |(number, brief)| {
            Some(RehearsedStep { step: execution.workflow.step(number)?.clone(), brief })
        };
        let steps = execution.briefs(&self.opened).into_iter().filter_map(rehearsed).collect();
        Ok(Rehearsal {
            steps,
            missing: execution.require_ready(&self.opened).err().map(|error| error.message),
        })
    }

    pub(crate) fn trust_workflows_of(&self, run: Id) -> Result<()> {
        let plans: Vec<Id> = self.opened.with_run(run, |run| {
            Ok(run
                .tasks
                .iter()
                .filter(|task| task.order.kind == Kind::Plan)
                .map(|task| task.id)
                .collect())
        })?;
        for task in plans {
            if let Ok(Plan::Workflow(execution)) = crewbook_plans::spec_of(&self.opened, run, task)
                && let Some(agreement) = execution.agreement()
            {
                self.opened.owner.agree(self.project(), agreement)?;
            }
        }
        Ok(())
    }

    pub fn start_workflow(&self, start: Start, flags: Flags) -> Result<RunLock> {
        self.notice_changes(&[])?;
        let execution = crewbook_plans::workflow::prepare(&self.opened, start)?;
        execution.require_ready(&self.opened)?;
        execution
            .agreement()
            .filter(|_| flags.trust)
            .map(|agreement| self.opened.owner.agree(self.project(), agreement))
            .transpose()?;
        let first =
            execution.workflow.steps.iter().find_map(|step| self.opened.roster().get(&step.role));
        self.launch(
            Plan::Workflow(execution).order(&self.opened)?,
            first.unwrap_or(&Profile::default()),
            flags,
        )
    }
}
