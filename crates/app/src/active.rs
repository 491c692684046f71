//! A task that is at work in this process.

use crewbook_folder::{Result, text};
use crewbook_gate::Outcome;
use crewbook_proof::Trial;
use crewbook_team::Assignment;
use crewbook_workplace::process::Finished;

use crate::{Activity, Crewbook, Excerpt, FileEdit, Observer, Update};

/// How many of the files that one call changed are shown.
const FILES_SHOWN: usize = 3;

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

    /// Shows what the journal says that this step changed.
    pub(crate) fn show_edits(&self, step: &str) -> Result<()> {
        let task = self.assignment.task;
        let (changes, more) = self.assignment.with_run(|run| {
            let edits = run.edits.iter().filter(|edit| edit.by == task && edit.step == step);
            let mut changes = edits.flat_map(|edit| &edit.changes);
            Ok((Vec::from_iter(changes.by_ref().take(FILES_SHOWN).cloned()), changes.count()))
        })?;
        if !changes.is_empty() {
            let project = self.crewbook.project();
            let files = Vec::from_iter(changes.iter().map(|change| FileEdit::of(project, change)));
            self.crewbook.publish(Update::Edited { task, files: &files, more });
        }
        Ok(())
    }

    pub(crate) fn show_output(&self, Finished { code, output }: &Finished) {
        let (task, output) = (self.assignment.task, &Excerpt::end_of(output));
        self.crewbook.publish(Update::Ran { task, code: *code, output });
    }

    pub(crate) fn show_trial(&self, check: &str, trial: &Trial) {
        let (task, has_passed) = (self.assignment.task, trial.has_passed());
        let output = &Excerpt::end_of(&trial.output);
        self.crewbook.publish(Update::Checked { task, check, has_passed, output });
    }

    /// Shows the first sentence of a failure.
    pub(crate) fn show_refusal(&self, outcome: &Outcome) {
        if let Outcome::Failed(refusal) = outcome {
            self.show(&text::headline(refusal.split(". ").next().unwrap_or(refusal), 200));
        }
    }
}
