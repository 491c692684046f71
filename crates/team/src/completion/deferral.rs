//! What stands between an agent and the end of its task where departments or learning are on.

use crewbook_folder::profile::Tier;
use crewbook_folder::question::{Decision, Reply, Subject};
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::signal::Ending;
use crewbook_folder::step::Step;
use crewbook_folder::{Result, note};
use crewbook_gate::Outcome;

use super::Completion;
use crate::assignment::in_words;
use crate::escalation::account;
use crate::{Claim, Clearance, notes, setbacks};

const REFLECT: &str = "Not finished yet. First hold your work against each point of your brief, \
                       and say what falls short. You may revise it once. Then call finish again, \
                       with your `critique`, and `meets_brief` as true or false.";

impl Completion<'_> {
    /// Whether the claim is to be judged now. The agent may first have to reflect, or to hear the owner.
    pub fn clear(&self, step: &str, claim: &mut Claim) -> Result<Clearance> {
        if let Some(unheard) =
            self.with_run(|run| Ok(crate::remarks::unheard(run, run.task(self.task)?)))?
        {
            Ok(Clearance::Stopped(unheard))
        } else if self.agent.tier == Tier::Orchestrator {
            self.escalate(step)
        } else {
            self.reflect(step, claim)
        }
    }

    fn reflect(&self, step: &str, claim: &mut Claim) -> Result<Clearance> {
        if !self.opened().config.learning.reflection || claim.signal != Ending::Done {
            return Ok(Clearance::Allowed);
        }
        let (asked_at, judges) = self.with_run(|run| {
            run.task(self.task)
                .map(|task| (task.note(&notes::REFLECTED), task.order.terms.read_only))
        })?;
        if !judges && asked_at.is_none_or(|at| at == step) {
            self.record(notes::REFLECTED.fact(&step.to_owned()))?;
            return Ok(Clearance::Stopped(Outcome::Done(REFLECT.to_owned())));
        }
        if claim.meets_brief == Some(false) {
            claim.signal = Ending::NeedsReview;
        }
        Ok(Clearance::Allowed)
    }

    /// A department's blocker that the orchestrator would end on goes to the owner first.
    fn escalate(&self, step: &str) -> Result<Clearance> {
        let (step, project) = (Step::named(step).blocker(), self.opened().project());
        self.with_journal(|journal| {
            let run = journal.run(self.run)?;
            let is_blocked =
                |task: &&Task| task.order.post.is_some() && task.status == Status::Blocked;
            let Some(stuck) =
                setbacks(run, self.task).into_iter().rfind(is_blocked).filter(|stuck| {
                    self.opened().config.departments.ask_owner && !was_decided(run, stuck, &step)
                })
            else {
                return Ok(Clearance::Allowed);
            };
            let mut tried: Vec<&Task> = run
                .subtree(stuck.id)
                .into_iter()
                .map(|(_, task)| task)
                .filter(is_blocked)
                .collect();
            tried.sort_by_key(|task| task.span.1);
            let text = format!(
                "{}\n\nAnswer with what to do, approve to leave that to the orchestrator, or \
                 reject to end the run.",
                account(project, &tried)
            );
            let decision = Decision {
                label: "blocker".to_owned(),
                title: format!(
                    "{} is blocked in task {}: {}",
                    stuck.order.agent, stuck.id, stuck.order.title
                ),
                text,
                ..Decision::default()
            };
            let asked_at = note::escalated(stuck.id).fact(&step.to_string());
            let ask = self.asking(&step, Subject::Decision(decision)).with(asked_at);
            Ok(match ask.once(journal)?.map(|answer| answer.reply) {
                None => Clearance::Stopped(Outcome::Waiting),
                Some(Reply::Rejected { .. }) => Clearance::Allowed,
                Some(reply) => Clearance::Stopped(Outcome::Done(format!(
                    "Not finished yet: the blocker went to the owner. {} Delegate the work again.",
                    in_words(&reply)
                ))),
            })
        })
    }
}

/// The owner is asked about one task once.
fn was_decided(run: &Run, stuck: &Task, step: &str) -> bool {
    let key = note::escalated(stuck.id);
    run.tasks.iter().filter_map(|task| task.note(&key)).any(|asked_at| asked_at != step)
}
