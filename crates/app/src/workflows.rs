//! Listing, checking and starting workflows.

use std::collections::BTreeMap;

use crewbook_folder::journal::Kind;
use crewbook_folder::price::Spend;
use crewbook_folder::profile::Profile;
use crewbook_folder::roster::Roster;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::tally::Tally;
use crewbook_folder::workflow::{self, Team, Workflow, WorkflowFile};
use crewbook_folder::{Error, Id, Project, Result, catalog, skill, text};
use crewbook_plans::Plan;
pub use crewbook_plans::workflow::{REDO, Start};
use serde::Serialize;

use crate::{Crewbook, Flags, RunLock, models};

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

/// A value that a workflow is started with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Value {
    pub key: String,
    pub purpose: Purpose,
    pub is_required: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// It names a file or a folder that a step reads.
    Input,
    Words,
    /// It names a file that a step writes.
    Output,
}

/// What is read comes first, then what is written, and last what may be left out.
pub fn values_of(workflow: &Workflow) -> Vec<Value> {
    let purpose = |key: &str| {
        let (whole, steps) = (format!("[{key}]"), || workflow.steps.iter());
        if steps().flat_map(|step| &step.writes).any(|output| output.path == whole) {
            Purpose::Output
        } else if steps().any(|step| step.reads.contains(&whole) || lists(step, &whole)) {
            Purpose::Input
        } else {
            Purpose::Words
        }
    };
    let required = workflow.placeholders();
    let optional = crewbook_plans::workflow::optional_values(workflow);
    let keys = required.iter().cloned().chain(optional.filter(|key| !required.contains(key)));
    let mut values = Vec::from_iter(keys.map(|key| Value {
        purpose: purpose(&key),
        is_required: required.contains(&key),
        key,
    }));
    values.sort_by_key(|value| (!value.is_required, value.purpose));
    values
}

/// Whether the step is done for each item of `source`.
fn lists(step: &workflow::Step, source: &str) -> bool {
    step.each().is_some_and(|each| each.source() == source)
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
        let model = self.usual_model().ok().flatten();
        let rehearsed = |(number, brief)| {
            let step = execution.workflow.step(number)?.clone();
            let brief = match execution.forecast(&self.opened, &step) {
                Some(tally) => format!("{}\n\n{brief}", self.forecast(&tally, model.as_ref())),
                None => brief,
            };
            Some(RehearsedStep { step, brief })
        };
        let steps = execution.briefs(&self.opened).into_iter().filter_map(rehearsed).collect();
        Ok(Rehearsal {
            steps,
            missing: execution.require_ready(&self.opened).err().map(|error| error.message),
        })
    }

    /// How many tasks a `For each:` step will make, and about what they cost in a run on `model`.
    pub(crate) fn forecast(&self, tally: &Tally, model: Option<&ModelSpec>) -> String {
        let Tally { label, agent, noun, total, unchanged, tasks, forecast, .. } = tally;
        let config = &self.opened.config;
        let model =
            self.opened.roster().get(agent).and_then(|it| models::for_profile(it, model, config));
        let tariff = model.and_then(|model| {
            let set = config.models.get(&model).and_then(|settings| settings.tariff());
            set.or(catalog::listing(&model).tariff())
        });
        let cost = match tariff {
            Some(tariff) => format!("about {}", Spend::of(forecast, Some(&tariff.price)).cost()),
            None => "at a price that is not known".to_owned(),
        };
        let left_out = match unchanged {
            0 => String::new(),
            _ => format!(" It leaves out {unchanged} unchanged, which `--all` would do again."),
        };
        format!(
            "{label} makes {} for {}: roughly {} thousand tokens, {cost}.{left_out}",
            text::count(*tasks, "task"),
            text::count(*total, noun),
            forecast.total().div_ceil(1000),
        )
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
