//! Plans: tasks that a program does, by handing work to agents, checks and the owner.
//!
//! A [`Plan`] is the stored description of one: a [`workflow`], a [`coding`] request, or a piece of
//! [`governance`] or [`learning`]. A [`Conductor`] joins it to its task and advances it. Inside, a
//! plan acts only through a `Stage`, which starts agents, asks the owner and orders checks
//! ([`CheckOrder`]), and `rounds` is its loop of work, review and repair.
//!
//! A plan is an ordinary function, run from its top whenever something that it waits for has ended.
//! Each thing that it does has a name, under which the journal keeps the result. So a second pass
//! repeats nothing, and resuming after a crash is one more pass.

mod checking;
pub mod coding;
mod deprecated;
pub mod governance;
pub mod learning;
mod rounds;
mod stage;
pub mod workflow;

use std::sync::Arc;

use crewbook_folder::journal::{Kind, Order};
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Error, Id, Result, blobs};
use crewbook_team::{OpenProject, errand};
use crewbook_workplace::git;
use serde::{Deserialize, Serialize};

pub use self::checking::{CHECK_RESULT, CheckOrder};
pub use self::deprecated::*;
use self::stage::{Halt, Stage};

/// All that a plan needs. It is stored when its task is created, so a later edit changes nothing.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(clippy::large_enum_variant, reason = "a process holds only a few")]
pub enum Plan {
    Workflow(workflow::Execution),
    Coding(coding::CodingRequest),
    Hire(governance::Hire),
    Audit(governance::DeepAudit),
    Remedy(governance::Remedy),
    Improve(learning::Improve),
}

impl Plan {
    /// A new task for it. Nothing is committed yet.
    pub fn order(&self, opened: &OpenProject) -> Result<(Id, Order)> {
        let (name, brief) = match self {
            Self::Workflow(execution) => execution.heading(),
            Self::Coding(request) => (format!("lane:{}", request.lane), request.text.clone()),
            Self::Hire(hire) => ("hire".to_owned(), format!("Hire: {}", hire.need)),
            Self::Audit(_) => ("audit".to_owned(), "Audit the team in depth.".to_owned()),
            Self::Improve(improve) => {
                ("improve".to_owned(), format!("Find what would improve {}.", improve.playbook))
            }
            Self::Remedy(_) => ("remedy".to_owned(), "Put the approved findings right.".to_owned()),
        };
        let id = Id::random();
        let mut order = errand::bare_order(opened.project(), Kind::Plan, id, &name, &brief)?;
        if let Self::Workflow(execution) = self {
            order.title = TaskFile::title(&execution.title());
        }
        order.terms.spec =
            Some(blobs::put(opened.project(), serde_json::json!(self).to_string().as_bytes())?);
        Ok((id, order))
    }
}

/// One plan, on its task.
pub struct Conductor {
    stage: Stage,
    plan: Plan,
}

impl Conductor {
    pub fn new(
        opened: &Arc<OpenProject>,
        workshop: git::Workshop,
        run: Id,
        task: Id,
    ) -> Result<Self> {
        Ok(Self {
            plan: spec_of(opened, run, task)?,
            stage: Stage { opened: Arc::clone(opened), workshop, run, task },
        })
    }

    /// Starts whatever can start, and ends the task if nothing is left.
    pub fn advance(&mut self) -> Result<()> {
        let verdict = match &mut self.plan {
            Plan::Workflow(execution) => execution.perform(&self.stage),
            Plan::Coding(request) => request.perform(&self.stage),
            Plan::Hire(hire) => hire.perform(&self.stage),
            Plan::Audit(audit) => audit.perform(&self.stage),
            Plan::Remedy(remedy) => remedy.perform(&self.stage),
            Plan::Improve(improve) => improve.perform(&self.stage),
        };
        match verdict {
            Ok(verdict) => self.stage.finish(verdict),
            Err(Halt::Waiting) => Ok(()),
            Err(Halt::Trouble(error)) => Err(error),
        }
    }
}

/// What a plan or a check is to do.
pub fn spec_of<T: serde::de::DeserializeOwned>(
    opened: &OpenProject,
    run: Id,
    task: Id,
) -> Result<T> {
    let anew = format!("Cancel it with `crewbook tasks cancel {run}`, and start it anew.");
    let spec = opened.with_run(run, |run| run.task(task).map(|task| task.order.terms.spec))?;
    let spec = spec.ok_or_else(|| {
        Error::failed(format!("task {task} came with this folder, and its plan is not yours"))
            .hint(&anew)
    })?;
    let stored =
        blobs::get(opened.project(), spec).and_then(|json| serde_json::from_slice(&json).ok());
    stored.ok_or_else(|| {
        Error::failed(format!("the plan of task {task} is gone from crew/.local")).hint(anew)
    })
}
