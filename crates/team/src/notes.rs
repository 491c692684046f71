//! The notes that the team keeps on its tasks.

use crewbook_folder::claims::{Added, ClaimId};
use crewbook_folder::config::Check;
use crewbook_folder::note::NoteKey;
use crewbook_folder::{Hash, Id, RelPath};
use crewbook_proof::Claims;
use crewbook_workplace::Obstacle;
use jiff::Timestamp;

use crate::checks::{Proved, Standing};
use crate::completion::Answer;
use crate::quotations::Tally;

/// The `plan` that a planner finished with, in JSON.
pub const PLAN: NoteKey<String> = NoteKey::new("plan");
/// The commit message that an agent finished with.
pub const COMMIT: NoteKey<String> = NoteKey::new("commit");
/// The task changed no watched file, but an ignored one that could decide how tests run.
pub const CHANGED_IGNORED: NoteKey<bool> = NoteKey::new("changed ignored files");
/// On a plan: the worktree of its last proof, if the owner wants that run at home.
pub const KEPT_AT_HOME: NoteKey<RelPath> = NoteKey::new("kept at home");
pub(crate) const ANSWER: NoteKey<Answer> = NoteKey::new("answer");
/// The step at which the agent was asked to hold its work against its brief.
pub(crate) const REFLECTED: NoteKey<String> = NoteKey::new("reflected");
/// The step at which the agent was told what its proof leaves in doubt.
pub(crate) const WARNED: NoteKey<String> = NoteKey::new("warned");
pub(crate) const QUOTATIONS: NoteKey<Tally> = NoteKey::new("quotations");
pub(crate) const CLAIMS: NoteKey<Claims> = NoteKey::new("claims");
/// What became of the claims that the task handed in for the project's base.
pub(crate) const CLAIMS_ADDED: NoteKey<Added> = NoteKey::new("claims added");
pub(crate) const CLAIMS_CITED: NoteKey<Vec<ClaimId>> = NoteKey::new("claims cited");
pub(crate) const PROOF: NoteKey<Proved> = NoteKey::new("proof");
pub(crate) const RECEIPT: NoteKey<Standing> = NoteKey::new("receipt");
/// On the first task of each run that this owner starts: the run or the task that it follows.
pub(crate) const FOLLOWS: NoteKey<Option<Id>> = NoteKey::new("follows");
/// On a run's first task: its request is in the words of a client's agent, and not the owner's.
pub(crate) const RELAYED: NoteKey<bool> = NoteKey::new("relayed");
/// The task that this one follows up on or repairs.
pub(crate) const PREDECESSOR: NoteKey<Id> = NoteKey::new("predecessor");
/// The fingerprint of its conversation at its last `finish`.
pub(crate) const CONVERSATION: NoteKey<Hash> = NoteKey::new("conversation");
/// Of the standing parts of its briefing.
pub(crate) const RULES: NoteKey<Hash> = NoteKey::new("rules");

/// The work that this step delegates has nothing to do with earlier work.
pub(crate) fn afresh_at(step: &str) -> NoteKey<bool> {
    NoteKey::about("afresh", step)
}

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

/// Since when the fleet has the command of this step, so that its result outlasts this process.
pub fn sent_out_at(step: &str) -> NoteKey<Option<Timestamp>> {
    NoteKey::about("sent out", step)
}

/// On a run's first task: whether this worktree was set up only on another machine.
pub fn lacks_setup(tree: &RelPath) -> NoteKey<bool> {
    NoteKey::about("lacks set-up", tree)
}
