//! Taking back what the owner has allowed with "always".

use crewbook_folder::Result;
use crewbook_folder::journal::{Event, Fact};
use crewbook_folder::question::Grant;
use crewbook_folder::run::{Inquiry, Run};
use crewbook_folder::step::Step;

use crate::OpenProject;

impl OpenProject {
    /// From now on the gate asks for it again, also in the runs that are under way.
    pub fn take_back(&self, grant: &Grant) -> Result<()> {
        self.with_journal(|journal| {
            let unfinished = journal.recent(0)?.into_iter().filter(|run| !run.status().is_over());
            let withdrawals: Vec<_> =
                unfinished.map(|run| (run.id, withdrawals(run, grant))).collect();
            for (run, events) in withdrawals.into_iter().filter(|(_, events)| !events.is_empty()) {
                journal.commit(run, events)?;
            }
            self.owner.withdraw(self.project(), &Self::agreement_to(grant))
        })
    }
}

/// A yes to a host, a port, a variable or a check covers the rest of its run, so the run must forget it.
fn withdrawals(run: &Run, grant: &Grant) -> Vec<Event> {
    let still_counts = |asked: &&Inquiry| {
        asked.is_approved()
            && asked.question.subject.grants().contains(grant)
            && (grant.lasts_for_the_run() || Step::named(&asked.question.step).is_check())
    };
    let withdraw = |asked: &Inquiry| Fact::Withdrawn { question: asked.question.id }.on(asked.task);
    run.inquiries.iter().filter(still_counts).map(withdraw).collect()
}
