//! Which proof a task owes, and what it means for the task's claim.

use crewbook_folder::config::Check;
use crewbook_folder::journal::Kind;
use crewbook_folder::run::{Edit, Run, Status, Task};
use crewbook_folder::signal::Ending;
use crewbook_folder::task_file::{Section, TaskFile};
use crewbook_folder::{Id, RelPath, Result};
use crewbook_proof::{
    Account, Claims, Demand, Finding, Receipt, Verdict, is_code, may_name_a_test,
};

use super::{Completion, Findings};
use crate::checks::{Obligation, Proved, Standing, Work, covers, demands, disputes};
use crate::{Claim, notes};

impl Completion<'_> {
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
    fn owed(&self, run: &Run, claim: &Claim) -> Option<Vec<Demand>> {
        // A plan proves the commit itself.
        let task = run.task(self.task).ok().filter(|_| !self.opened().is_tree())?;
        let mut own = unaccepted(run);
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
    fn asked(&self, task: &Task) -> String {
        let file = TaskFile::load(self.opened().project(), task);
        if task.order.terms.read_only {
            String::new()
        } else {
            file.section(Section::Brief).to_owned()
        }
    }

    /// The task's own proof, with the receipts of the work below it that this does not cover.
    pub(super) fn receipt(&self, run: &Run, task: &Task, claim: &Claim) -> Option<Receipt> {
        let claims =
            Claims { tests_pass: claim.tests.tests_pass, wrong_tests: disputes(run, &claim.tests) };
        let own = Proved::current(run).filter(|_| self.owed(run, claim).is_some());
        let mut receipt = own.map(|own| own.proof.receipt(&self.asked(task), &claims));
        let has_own = receipt.is_some();
        let below =
            run.children(task.id).filter(|child| !has_own || child.order.kind == Kind::Plan);
        let mut parts = Vec::from_iter(below.filter_map(Standing::of).map(|part| part.receipt));
        // A failure below has its say as a setback, unless a later task made up for it.
        parts.retain(|part| part.verdict != Verdict::Failed);
        for part in parts.into_iter().rev() {
            match &mut receipt {
                Some(receipt) => receipt.absorb(&part),
                None => receipt = Some(part),
            }
        }
        receipt
    }
}

/// The tasks that ended without being accepted. Their changes stay, for the next try to answer for.
pub(super) fn unaccepted(run: &Run) -> Vec<Id> {
    let failed =
        run.tasks.iter().filter(|task| task.status.is_over() && task.status != Status::Done);
    failed.map(|task| task.id).collect()
}

pub(super) fn judge(receipt: &Receipt, findings: &mut Findings) {
    let of = |verdict| {
        let found = receipt.findings.iter().filter(move |found| found.rule.verdict() == verdict);
        found.map(Finding::to_string)
    };
    findings.objections.extend(of(Verdict::Failed));
    findings.doubts.extend(of(Verdict::Doubtful));
    findings.notes.extend(receipt.checks.iter().map(Account::headline));
}

fn paths<'a>(edits: impl Iterator<Item = &'a Edit>) -> impl Iterator<Item = &'a RelPath> {
    edits.filter(|edit| edit.is_work()).flat_map(|edit| &edit.changes).map(|change| &change.path)
}
