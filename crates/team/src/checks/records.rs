//! What the journal keeps of proofs.

use crewbook_folder::Id;
use crewbook_folder::caveat::UNVERIFIED_CHECKS;
use crewbook_folder::config::Check;
use crewbook_folder::journal::{Event, Fact};
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::signal::{Ending, Payload};
use crewbook_proof::{Claims, Demand, Dispute, Proof, Receipt, Verdict};
use serde::{Deserialize, Serialize};

use crate::notes;

/// A proof of the run's work in the owner's files. It is kept on the run's first task.
#[derive(Serialize, Deserialize)]
pub struct Proved {
    pub proof: Proof,
    /// The journal entry of the last edit that it covers.
    as_of: u64,
}

/// How a task that has ended stands by its proof.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Standing {
    pub receipt: Receipt,
    /// It would be done, but for the receipt's doubts.
    pub is_held: bool,
}

impl Proved {
    pub fn record(run: &Run, proof: Proof) -> Event {
        notes::PROOF.fact(&Self { proof, as_of: last_edit(run) }).on(run.id)
    }

    /// Whether it ran each of these checks.
    pub fn meets(&self, demands: &[Demand]) -> bool {
        let ran = |check: &Check| {
            self.proof.checks.iter().any(|account| account.command == check.command)
        };
        demands.iter().map(Demand::check).all(ran)
    }

    /// The last one, if nothing can have changed since. The owner may have, while the run rested.
    pub fn current(run: &Run) -> Option<Self> {
        let is_checked = |name: &String| run.checked.iter().any(|(known, _)| known == name);
        run.root().note(&notes::PROOF).filter(|Self { proof, as_of }| {
            *as_of == last_edit(run) && proof.checks.iter().all(|account| is_checked(&account.name))
        })
    }
}

fn last_edit(run: &Run) -> u64 {
    run.edits.iter().rfind(|edit| edit.is_work()).map_or(0, |edit| edit.seq)
}

impl Standing {
    pub fn of(task: &Task) -> Option<Self> {
        task.note(&notes::RECEIPT)
    }

    /// Whether nothing but its proof's doubts keeps the task from being done.
    pub fn holds_back(task: &Task) -> bool {
        task.status == Status::NeedsReview
            && Self::of(task).is_some_and(|standing| standing.is_held)
    }

    /// For work that would end as `said`, but for its receipt.
    pub fn of_work(said: Ending, receipt: Receipt) -> Self {
        Self { is_held: said == Ending::Done && receipt.verdict == Verdict::Doubtful, receipt }
    }

    pub fn ending(&self, said: Ending) -> Ending {
        match (said, self.receipt.verdict) {
            (Ending::Done, Verdict::Failed) => Ending::Blocked,
            (Ending::Done, Verdict::Doubtful) => Ending::NeedsReview,
            _ => said,
        }
    }

    /// For whoever reads the task's signal and not its receipt.
    pub fn add_to(&self, payload: &mut Payload) {
        payload.blockers.extend(self.receipt.findings.iter().map(ToString::to_string));
        payload
            .review_notes
            .extend(self.receipt.checks.iter().map(|check| check.headline() + "\n"));
    }

    pub fn fact(&self) -> Fact {
        notes::RECEIPT.fact(self)
    }

    /// What to commit just before `task` ends. A run that is held goes before the owner, unless its
    /// branch is there already to be approved.
    pub fn facts(&self, run: &Run, task: Id) -> Vec<Fact> {
        let has_branch =
            run.open_inquiries().any(|asked| matches!(asked.question.subject, Subject::Branch(_)));
        let mut facts = vec![self.fact()];
        let unverified = self
            .receipt
            .checks
            .iter()
            .filter(|check| matches!(check.standing, crewbook_proof::Standing::Unverified(_)));
        let unverified = Vec::from_iter(unverified.map(|check| check.name.clone()));
        if !unverified.is_empty() {
            facts.push(UNVERIFIED_CHECKS.fact(&unverified));
        }
        if self.is_held && task == run.id && !has_branch {
            let (title, receipt) = (run.root().order.title.clone(), self.receipt.to_string());
            let subject = Subject::Proof { title, receipt };
            facts.push(Fact::Asked { question: Question::new("", subject) });
        }
        facts
    }
}

pub(crate) fn claims_fact(claims: &Claims) -> Option<Fact> {
    (!claims.wrong_tests.is_empty()).then(|| notes::CLAIMS.fact(claims))
}

/// The tests that are said to be wrong: by `own`, and then by any task of the run.
pub fn disputes(run: &Run, own: &Claims) -> Vec<Dispute> {
    let earlier = run.tasks.iter().rev().filter_map(|task| task.note(&notes::CLAIMS));
    own.wrong_tests.iter().cloned().chain(earlier.flat_map(|claims| claims.wrong_tests)).collect()
}

/// What an approval of the run's doubts does.
pub fn acceptance(run: &Run) -> Vec<Event> {
    let held = run.tasks.iter().filter(|task| Standing::holds_back(task));
    held.map(|task| Fact::Accepted.on(task.id)).collect()
}
