//! A task that is at work in this process.

use crewbook_folder::text;
use crewbook_gate::Outcome;
use crewbook_team::Assignment;

use crate::{Activity, Crewbook, Observer};

/// Runs a task's commands, checks and proof. It needs no model, so a check or a subagent in the
/// owner's client has one too.
pub(crate) struct ActiveTask {
    pub(crate) crewbook: Crewbook,
    pub(crate) assignment: Assignment,
    pub(crate) observer: Observer,
}

impl ActiveTask {
    /// Tells whoever watches what the task is doing.
    pub(crate) fn show(&self, what: &str) {
        (self.observer)(Activity::Doing { task: self.assignment.task, what });
    }

    /// Shows the first sentence of a failure.
    pub(crate) fn show_refusal(&self, outcome: &Outcome) {
        if let Outcome::Failed(refusal) = outcome {
            self.show(&text::headline(refusal.split(". ").next().unwrap_or(refusal), 200));
        }
    }
}
