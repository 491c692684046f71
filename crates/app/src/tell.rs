//! Steering a run while it works: the owner's words, and changes to its plan.

use crewbook_folder::{Id, Result};
use crewbook_plans::coding::{self, PlanChange, PlanState};
use crewbook_team::attachments::Attachments;
use crewbook_team::remarks;
use serde::Serialize;

use crate::Crewbook;

/// What came of telling a task or a run something.
#[derive(Debug, Serialize)]
pub struct Told {
    pub id: Id,
    /// The agents of the unfinished tasks that it concerns. Later tasks get it too.
    pub to: Vec<String>,
    /// The run, if no process drives it just now.
    pub resume: Option<Id>,
}

impl Crewbook {
    /// Journals the owner's words for a task or a run. Each agent whom they concern has them before
    /// its next model call.
    pub fn tell(&self, id: Id, words: &str) -> Result<Told> {
        let to = remarks::tell(&self.opened, id, words)?;
        Ok(Told { id, to, resume: self.at_rest(id)? })
    }

    /// As [`Self::tell`], with the files that the words attach. Those go to the whole run.
    pub fn tell_with(&self, id: Id, words: &str, files: &Attachments) -> Result<Told> {
        let run = self.opened.with_journal(|journal| Ok(journal.run_of(id)?.id))?;
        self.attach(run, files)?;
        self.tell(id, &files.named_after(words))
    }

    /// The approved plan of the run that has task `id`, and how far each of its tasks has come.
    pub fn plan(&self, id: Id) -> Result<PlanState> {
        coding::plan_state(&self.opened, id)
    }

    /// Adds, drops or rewrites tasks that are not merged. Gives the run, if it is yet to be resumed.
    pub fn change_plan(&self, id: Id, change: &PlanChange) -> Result<Option<Id>> {
        self.project().require_writable()?;
        coding::change_plan(&self.opened, id, change)?;
        self.opened.tidy()?;
        self.at_rest(id)
    }

    fn at_rest(&self, id: Id) -> Result<Option<Id>> {
        self.opened.with_journal(|journal| {
            let run = journal.run_of(id)?;
            Ok((!self.is_driven(run)).then_some(run.id))
        })
    }
}
