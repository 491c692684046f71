//! Which proof a task owes, and what it means for the task's claim.

mod citations;
mod owed;
pub(crate) mod quotations;
mod records;

use crewbook_folder::journal::{CheckResult, Kind};
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::{Id, text};
use crewbook_proof::{Account, Claims, Finding, Receipt, Verdict};

pub use self::owed::{
    IGNORED_NOTE, Obligation, Work, base_note, changes_in_place, covers, demands,
};
pub(crate) use self::records::claims_fact;
pub use self::records::{Proved, Standing, acceptance, disputes};
#[allow(deprecated)]
pub use crate::deprecated::{failed_tests, standing};
use crate::finish::Findings;
use crate::{Assignment, Claim};

/// In each briefing and each refusal, so that no agent thinks that it must make a wrong test pass.
pub const WAY_OUT: &str = "If a test is wrong, or the request needs it changed, name it with your \
                           reason in `wrong_tests` when you finish, and the owner decides. That is \
                           a good outcome. Never bend a test or the code just to make it pass.";

impl Assignment {
    /// The task's own proof, with the receipts of the work below it that this does not cover.
    pub(crate) fn receipt(&self, run: &Run, task: &Task, claim: &Claim) -> Option<Receipt> {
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
fn unaccepted(run: &Run) -> Vec<Id> {
    let failed =
        run.tasks.iter().filter(|task| task.status.is_over() && task.status != Status::Done);
    failed.map(|task| task.id).collect()
}

pub(crate) fn judge(receipt: &Receipt, findings: &mut Findings) {
    let of = |verdict| {
        let found = receipt.findings.iter().filter(move |found| found.rule.verdict() == verdict);
        found.map(Finding::to_string)
    };
    findings.objections.extend(of(Verdict::Failed));
    findings.doubts.extend(of(Verdict::Doubtful));
    findings.notes.extend(receipt.checks.iter().map(Account::headline));
}

/// A note for the owner, or the objection. It goes by names alone, and a proof does better.
pub fn compare(before: Option<&CheckResult>, now: &CheckResult) -> Result<String, String> {
    use CheckResult::*;
    let fails = |tests: &[&String]| match tests {
        [] => "fails".to_owned(),
        _ => format!("fails: {}", text::clip(&text::list(tests), 500)),
    };
    match (before, now) {
        (_, Passed) => Ok("passed".to_owned()),
        (_, Obstructed { cause }) => Err(format!("cannot run in the sandbox: {cause}")),
        (Some(Obstructed { .. }), Failed { tests }) => Err(fails(&Vec::from_iter(tests))),
        (Some(TimedOut), TimedOut) => {
            Ok("unverified, as it ran out of time before this work too".to_owned())
        }
        (_, TimedOut) => Err("ran out of time".to_owned()),
        (None | Some(Passed), Failed { tests }) => Err(fails(&Vec::from_iter(tests))),
        (Some(Failed { tests: old }), Failed { tests }) if !old.is_empty() => {
            let new: Vec<&String> = tests.iter().filter(|test| !old.contains(test)).collect();
            // No test named where some were before means that they no longer even start.
            if tests.is_empty() || !new.is_empty() {
                return Err(fails(&new));
            }
            Ok(format!(
                "the same {} failed before ({})",
                tests.len(),
                text::clip(&text::list(tests), 300)
            ))
        }
        (Some(_), Failed { .. }) => Ok("unverified, as it fails, failed before, and the failures \
                                        cannot be compared: run it to see why"
            .to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_got_worse_is_an_objection() {
        let failed = |tests: &[&str]| CheckResult::Failed {
            tests: tests.iter().map(|&test| test.into()).collect(),
        };
        for (before, now, expected) in [
            (Some(failed(&["a", "b", "c"])), failed(&["a", "b"]), Ok("the same 2 failed before")),
            (Some(failed(&[])), failed(&["a"]), Ok("unverified")),
            (Some(failed(&["a"])), failed(&["b"]), Err("fails: b")),
            (Some(failed(&["a"])), failed(&[]), Err("fails")),
            (Some(CheckResult::Passed), CheckResult::TimedOut, Err("ran out of time")),
            (None, failed(&[]), Err("fails")),
        ] {
            match (compare(before.as_ref(), &now), expected) {
                (Ok(note), Ok(start)) | (Err(note), Err(start)) => {
                    assert!(note.starts_with(start), "{note}")
                }
                (outcome, _) => panic!("{before:?} to {now:?} gave {outcome:?}"),
            }
        }
    }
}
