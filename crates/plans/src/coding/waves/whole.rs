//! The end of work on a branch: the proof of the whole, the report, and the offer to merge.

use crewbook_folder::config::LastCheck;
use crewbook_folder::journal::Fact;
use crewbook_folder::question::{Branch, Subject};
use crewbook_folder::signal::Ending;
use crewbook_folder::workflow::Failure;
use crewbook_folder::{RelPath, Result, text};
use crewbook_proof::Receipt;
use crewbook_team::notes;

use super::{MERGED, Outcome, Site, Start, Submission, Waves};
use crate::coding::plan::Item;
use crate::coding::{ACCEPTANCE, BRANCH};
use crate::rounds::{Judged, Round};
use crate::stage::{Pending, Verdict};

impl Waves<'_> {
    pub(super) fn conclude(&self, outcomes: &[Outcome], dropped: Vec<String>) -> Pending<Verdict> {
        let (stage, Start { name, base, was_dirty }) = (self.stage, &self.start);
        let commit: String = stage.once("whole", || Ok(self.repository.tip(name)?))?;
        if let [outcome] = outcomes
            && !self.is_planned()
            && (commit == *base || !outcome.is_merged)
        {
            return self.conclude_with_nothing(outcome);
        }
        let is_judged = self.is_judged(base, &commit)?;
        let merged: Vec<&Item> = self
            .tasks()
            .zip(outcomes)
            .filter(|(_, outcome)| outcome.is_merged)
            .map(|(task, _)| task)
            .collect();
        let mut lines = vec![format!(
            "{} of {} merged on the branch {name}.",
            merged.len(),
            text::count(outcomes.len(), "task")
        )];
        lines.extend(
            self.tasks()
                .zip(outcomes)
                .map(|(task, outcome)| format!("- {}: {}", task.id, outcome.note)),
        );
        lines.extend(dropped);
        if !self.is_planned() {
            lines = vec![self.account()?, format!("\nIt is committed on the branch {name}.")];
            lines.extend(
                outcomes
                    .iter()
                    .filter(|outcome| outcome.note != MERGED)
                    .map(|outcome| format!("It was {}.", outcome.note)),
            );
        }
        let mut ending = if merged.len() < outcomes.len() { Ending::Blocked } else { Ending::Done };

        let mut receipt = None;
        if !merged.is_empty() {
            // A new worktree, which has nothing that a coder left where git ignores it.
            let (whole, judged): (Option<Receipt>, Judged<()>) = stage.once("proved", || {
                let site = &self.last_site(&commit)?;
                let commands = &Vec::from_iter(merged.iter().flat_map(|task| &task.check));
                let work = Submission {
                    site,
                    from: base,
                    commit: &commit,
                    asked: &self.request.text,
                    commands,
                };
                let (whole, judged) = self.prove(Round::first("whole"), &work)?;
                if judged.is_err() || !is_judged {
                    return Ok((whole, judged));
                }
                let diff = || self.repository.diff(base, &commit);
                Ok((
                    whole,
                    self.request
                        .validate(stage, &self.plan.to_string(), &site.terms, diff)?
                        .map(drop),
                ))
            })?;
            receipt = stage.with_parts(whole)?;
            lines.extend(match &judged {
                Ok(()) => is_judged.then(|| "The validator passed it.".to_owned()),
                Err(fault) if fault.failure == Failure::FailedCheck => {
                    Some(format!("A check fails on the whole: {}", fault.why))
                }
                Err(fault) => Some(format!("The validator did not pass it: {}", fault.why)),
            });
            ending = if judged.is_err() && ending == Ending::Done {
                Ending::NeedsReview
            } else {
                ending
            };
            lines.push(format!(
                "Files: {}",
                text::clip(&text::list(self.repository.changed(base, &commit)?), 2000)
            ));
            lines.extend(was_dirty.then(|| {
                "It started from your last commit, without your uncommitted changes.".to_owned()
            }));
            let commands = Vec::from_iter(merged.iter().flat_map(|task| task.check.clone()));
            stage.with_journal(|journal| {
                journal.commit(stage.run, vec![ACCEPTANCE.fact(&commands).on(stage.task)])
            })?;
            stage.offer(
                "accept",
                Subject::Branch(Branch {
                    name: name.clone(),
                    base: base.clone(),
                    commit,
                    report: Vec::from_iter(
                        lines.iter().cloned().chain(receipt.as_ref().map(Receipt::to_string)),
                    )
                    .join("\n"),
                }),
            )?;
            self.withdraw_earlier_offers()?;
        }
        ["whole", "base"].iter().try_for_each(|name| self.tree(name).remove())?;
        self.additions().discard();
        Ok(Verdict::new(ending, lines.join("\n")).with(receipt))
    }

    fn last_site(&self, commit: &str) -> Pending<Site<'_>> {
        let (stage, note) = (self.stage, notes::KEPT_AT_HOME);
        let fleet = stage.opened.config.machines.as_ref();
        if fleet.is_some_and(|fleet| fleet.last_check == LastCheck::Home)
            && stage.noted::<RelPath>(note.name())?.is_none()
        {
            stage.note(note.name(), &self.tree("whole").place()?, Vec::new())?;
        }
        self.site("whole", commit)
    }

    /// A branch that was sent back waits on until its repair is offered, since that may fail.
    fn withdraw_earlier_offers(&self) -> Result<()> {
        if self.branching.is_none_or(|branching| branching.base.is_none()) {
            return Ok(());
        }
        self.stage.with_journal(|journal| {
            let mut moot = Vec::new();
            for run in journal.recent(0)?.into_iter().filter(|run| run.id != self.stage.run) {
                let offers = run.open_inquiries().filter(|asked| {
                    matches!(&asked.question.subject, Subject::Branch(old) if old.name == self.start.name)
                });
                moot.extend(offers.map(|asked| {
                    (run.id, Fact::Withdrawn { question: asked.question.id }.on(asked.task))
                }));
            }
            moot.into_iter().try_for_each(|(run, event)| journal.commit(run, vec![event]))
        })
    }

    /// What the agent of a request with no plan said of its work.
    fn account(&self) -> Result<String> {
        self.stage.look(|run| {
            let work = self.plan.tasks.iter().flat_map(|slot| self.builders(run, &slot.name()));
            Ok(Vec::from_iter(work.map(|task| task.summary())).join("\n\n"))
        })
    }

    /// A request with no plan that ends with no commit leaves no branch.
    fn conclude_with_nothing(&self, outcome: &Outcome) -> Pending<Verdict> {
        let Start { name, base, .. } = &self.start;
        if *name == self.repository.branch_for(self.stage.task.as_str()) {
            self.repository.delete_if_at(name, base);
        }
        self.additions().discard();
        let mut verdict = match outcome.is_merged {
            true => Verdict::new(Ending::Done, self.account()?),
            false => Verdict::new(Ending::Blocked, format!("The work was {}", outcome.note)),
        };
        verdict.notes.push(Fact::Noted { name: BRANCH.to_owned(), value: ().into() });
        Ok(verdict)
    }
}
