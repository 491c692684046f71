//! The notes that the team keeps on its tasks.

use crewbook_folder::Id;
use crewbook_folder::config::Check;
use crewbook_folder::note::NoteKey;
use crewbook_proof::Claims;
use crewbook_workplace::Obstacle;

use crate::checks::{Proved, Standing};
use crate::completion::Answer;

/// The `plan` that a planner finished with, in JSON.
pub const PLAN: NoteKey<String> = NoteKey::new("plan");
/// The task changed no watched file, but an ignored one that could decide how tests run.
pub const CHANGED_IGNORED: NoteKey<bool> = NoteKey::new("changed ignored files");
pub(crate) const ANSWER: NoteKey<Answer> = NoteKey::new("answer");
/// The step at which the agent was asked to hold its work against its brief.
pub(crate) const REFLECTED: NoteKey<String> = NoteKey::new("reflected");
/// The step at which the agent was told what its proof leaves in doubt.
pub(crate) const WARNED: NoteKey<String> = NoteKey::new("warned");
pub(crate) const CLAIMS: NoteKey<Claims> = NoteKey::new("claims");
pub(crate) const PROOF: NoteKey<Proved> = NoteKey::new("proof");
pub(crate) const RECEIPT: NoteKey<Standing> = NoteKey::new("receipt");

/// Whether a child's work stands, whatever the child signalled.
pub fn verdict_on(child: Id) -> NoteKey<bool> {
    NoteKey::about("stands", child)
}

/// On a run's first task: the name of the tree that the check's baseline is of.
pub fn base_of(check: &Check) -> NoteKey<String> {
    NoteKey::about("base", &check.name)
}

/// The output with which the check of this name first failed.
pub fn failure_of(check: &str) -> NoteKey<String> {
    NoteKey::about("failed", check)
}

/// What the sandbox seems to have kept from the command of this step.
pub(crate) fn obstacle_at(step: &str) -> NoteKey<Obstacle> {
    NoteKey::about("obstacle", step)
}

/// The advice that was added to the output of this step's command.
pub(crate) fn advice_at(step: &str) -> NoteKey<String> {
    NoteKey::about("advice", step)
}

/// How many edits the task had made when it was told to apply this fix from the brain.
pub(crate) fn told_of(fix: impl std::fmt::Display) -> NoteKey<u64> {
    NoteKey::about("told", fix)
}
