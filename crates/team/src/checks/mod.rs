//! Which proof a task owes, and what it means for the task's claim.

mod citations;
mod comparison;
mod owed;
pub(crate) mod quotations;
mod records;

use crewbook_folder::Id;
use crewbook_folder::journal::Kind;
use crewbook_folder::run::{Run, Status, Task};
use crewbook_proof::{Account, Claims, Finding, Receipt, Verdict};

pub use self::comparison::Comparison;
pub use self::owed::{Obligation, Work, changes_in_place, covers, demands};
pub(crate) use self::records::claims_fact;
pub use self::records::{Proved, Standing, acceptance, disputes};
#[allow(deprecated)]
pub use crate::deprecated::{checks::compare, failed_tests, standing};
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
