//! What must be proved, and of which change.

use crewbook_folder::change::Change;
use crewbook_folder::config::Check;
use crewbook_folder::run::{Edit, Run, Task};
use crewbook_folder::signal::Ending;
use crewbook_folder::task_file::{Section, TaskFile};
use crewbook_folder::{RelPath, Result};
use crewbook_proof::{Claims, Demand, Verdict, is_code, may_name_a_test, roles};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Proved;
use crate::{Assignment, Claim, notes};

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

impl Assignment {
    /// The checks to run before `path` changes, while the base is still there to run them on. With
    /// no path, anything may change.
    pub fn baselines_due(&self, path: Option<&RelPath>) -> Result<Vec<Check>> {
        self.with_run(|run| {
            let is_due = |check: &&Check| {
                run.root().note(&notes::base_of(check)).is_none()
                    && path.is_none_or(|path| covers(check, [path]))
                    && !covers(check, paths(run.edits.iter()))
            };
            let is_home = !run.is_in_client() && !self.opened().is_tree();
            Ok(self
                .opened()
                .config
                .checks
                .iter()
                .filter(|_| is_home)
                .filter(is_due)
                .cloned()
                .collect())
        })
    }

    /// The proof to make before this claim can be judged. None is made for a "done" that fails
    /// without it, or where the last one still holds.
    pub fn obligation(&self, claim: &Claim) -> Result<Option<Obligation>> {
        self.with_run(|run| {
            let task = run.task(self.task)?;
            let Some(demands) = self.owed(run, claim) else { return Ok(None) };
            let (asked, claims) = (self.asked(task), claim.tests.clone());
            let holds = Proved::current(run).is_some_and(|last| {
                // Whoever did the work gets a new run for each try, in case a test was flaky.
                let has_failed = last.proof.receipt("", &claims).verdict == Verdict::Failed;
                last.meets(&demands) && (!has_failed || run.children(task.id).next().is_some())
            });
            let is_moot =
                claim.signal == Ending::Done && !self.objections(run, task, claim).is_empty();
            Ok((!holds && !is_moot).then_some(Obligation {
                demands,
                work: Work::InPlace,
                asked,
                claims,
            }))
        })
    }

    /// `None` if the task owes no receipt. It may owe one with no check.
    pub(super) fn owed(&self, run: &Run, claim: &Claim) -> Option<Vec<Demand>> {
        // A plan proves the commit itself.
        let task = run.task(self.task).ok().filter(|_| !self.opened().is_tree())?;
        let mut own = super::unaccepted(run);
        own.retain(|id| run.task(*id).is_ok_and(|task| task.order.agent == self.agent.name));
        own.push(task.id);
        let answers_for = |edit: &&Edit| task.id == run.id || own.contains(&edit.by);
        let changed = Vec::from_iter(paths(run.edits.iter().filter(answers_for)));
        let checks = &self.opened().config.checks;
        let owed = demands(checks, &changed);

        let is_about_tests = claim.tests.tests_pass
            || (self.agent.can_write() && {
                !task.order.terms.read_only && may_name_a_test(&self.asked(task))
            });
        let owes_all = is_about_tests || task.note(&notes::CHANGED_IGNORED).is_some();
        if owed.is_empty() && !checks.is_empty() && claim.signal == Ending::Done && owes_all {
            return Some(checks.iter().cloned().map(Demand::NoWorse).collect());
        }
        (!owed.is_empty() || changed.into_iter().any(is_code)).then_some(owed)
    }

    /// What this task was told to do. One that only judges was not told to fix anything.
    pub(super) fn asked(&self, task: &Task) -> String {
        let file = TaskFile::load(self.opened().project(), task);
        if task.order.terms.read_only {
            String::new()
        } else {
            file.section(Section::Brief).to_owned()
        }
    }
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

fn paths<'a>(edits: impl Iterator<Item = &'a Edit>) -> impl Iterator<Item = &'a RelPath> {
    edits.filter(|edit| edit.is_work()).flat_map(|edit| &edit.changes).map(|change| &change.path)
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
