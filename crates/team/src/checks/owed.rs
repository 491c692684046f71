//! What must be proved, and of which change.

use crewbook_folder::RelPath;
use crewbook_folder::change::Change;
use crewbook_folder::config::Check;
use crewbook_folder::run::Run;
use crewbook_proof::{Claims, Demand, roles};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A proof that is due.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Obligation {
    pub demands: Vec<Demand>,
    pub work: Work,
    /// The request or the brief.
    pub asked: String,
    pub claims: Claims,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Work {
    /// All that the run has changed in the owner's files.
    InPlace,
    /// In a worktree that holds `to`. Agents have been at work there `since` then, if at all.
    Commits { from: String, to: String, since: Option<Timestamp> },
}

/// The project's checks that a change to these paths must meet.
pub fn demands(checks: &[Check], changed: &[&RelPath]) -> Vec<Demand> {
    let due = checks.iter().filter(|check| covers(check, changed.iter().copied()));
    due.cloned().map(Demand::NoWorse).collect()
}

/// A file that steers a test runner is covered whatever the check's `paths` say.
pub fn covers<'a>(check: &Check, changed: impl IntoIterator<Item = &'a RelPath>) -> bool {
    let listed = check.covers().ok();
    let is_covered = |path: &RelPath| listed.as_ref().is_none_or(|listed| listed.matches(path));
    changed.into_iter().any(|path| is_covered(path) || roles::steers_tests(path))
}

/// The run's changes to the owner's files, in order. What a check did to a file that was there
/// counts too, since a test that rewrites its own expectation passes the second time.
pub fn changes_in_place(run: &Run) -> Vec<Change> {
    let mut changes = Vec::new();
    for edit in run.edits.iter().filter(|edit| !edit.in_tree) {
        let counts = |change: &&Change| {
            let was_kept = change.before.is_some_and(|before| before.blob().is_some());
            change.path.protection().is_none() && (was_kept || !edit.is_by_check())
        };
        changes.extend(edit.changes.iter().filter(counts).cloned());
    }
    changes
}
