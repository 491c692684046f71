//! A plan on a branch. Each task is built and reviewed in its own worktree once those before it are
//! merged. Merges take turns, so that what is checked after one is what the branch then holds.

mod checks;
mod commit;
mod line;
mod site;
mod venue;
mod whole;

use crewbook_folder::workflow::Failure;
use crewbook_folder::{Id, Result, text};
use crewbook_workplace::git::{Merge, Repository};
use serde::{Deserialize, Serialize};

use self::checks::Submission;
use self::commit::Draft;
use self::site::Site;
pub(super) use self::venue::Venue;
use super::lineup::{CLOSED, Lineup, MERGING, Slot};
use super::plan::Item;
use super::{Branching, CodingRequest, Lane, SMALL, conflict, repairs, review_of};
use crate::rounds::{Fault, Judged, Round, Settled, passed, rounds};
use crate::stage::{Halt, Job, Pending, Stage, Verdict, so_far};

/// All that there is to say of a task that went well.
const MERGED: &str = "merged";

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    name: String,
    base: String,
    was_dirty: bool,
}

impl Start {
    /// `None` if there is no commit to start from.
    pub(super) fn on(
        repository: &Repository,
        task: Id,
        branching: Option<&Branching>,
    ) -> Result<Option<Self>> {
        let name = repository.branch_for(task.as_str());
        if let Some(Branching { from: Some(from), base, .. }) = branching {
            let is_free = |branch: &String| {
                !repository.is_checked_out(branch)
                    && repository.advance(branch, "", &from.commit).is_ok()
                    && repository.tip(branch).is_ok_and(|tip| tip == from.commit)
            };
            let name = from.branch.clone().filter(is_free).unwrap_or(name);
            repository.advance(&name, "", &from.commit)?;
            let base = base.clone().unwrap_or_else(|| from.commit.clone());
            return Ok(Some(Self { name, base, was_dirty: false }));
        }
        // After a crash the branch may be there, and the owner may have moved on.
        let base = repository.tip(&name).ok().or_else(|| repository.commit_of("HEAD"));
        let Some(base) = base.filter(|base| repository.has(base, "")) else {
            return Ok(None);
        };
        repository
            .advance(&name, "", &base)
            .map(|()| Some(Self { name, base, was_dirty: repository.is_dirty() }))
    }
}

#[derive(Serialize, Deserialize)]
struct Outcome {
    is_merged: bool,
    note: String,
}

pub(super) struct Waves<'a> {
    pub(super) stage: &'a Stage,
    pub(super) request: &'a CodingRequest,
    pub(super) plan: &'a Lineup,
    pub(super) repository: &'a Repository<'a>,
    pub(super) start: Start,
    /// If a branch was asked for.
    pub(super) branching: Option<&'a Branching>,
}

/// What a coder's commits go on top of, and must pass.
struct Stint<'a> {
    task: &'a Item,
    /// Of the task's steps.
    name: &'a str,
    site: &'a Site<'a>,
    /// Reviewers get the diff from the first.
    parents: &'a [&'a str],
    checks: &'a [&'a String],
    merge: Option<&'a Merge>,
}

impl<'a> Stint<'a> {
    fn submission(&self, commit: &'a str) -> Submission<'a> {
        let Self { task, site, parents, checks, .. } = *self;
        Submission { site, from: parents[0], commit, asked: &task.brief, commands: checks }
    }
}

impl Waves<'_> {
    pub(super) fn perform(&self) -> Pending<Verdict> {
        let dropped = self.plan.dropped.iter().map(|slot| self.clear_dropped(slot));
        let dropped = dropped.collect::<Pending<Vec<String>>>()?;
        let mut outcomes: Vec<Option<Outcome>> = self.tasks().map(|_| None).collect();
        // A task that ends may hand the turn to merge to an earlier one.
        let mut moved = true;
        while std::mem::take(&mut moved) {
            for at in self.in_order_of_merging()? {
                if outcomes[at].is_none() {
                    outcomes[at] = so_far(self.settle(at, &outcomes))?;
                    moved |= outcomes[at].is_some();
                }
            }
        }
        let outcomes = outcomes.into_iter().collect::<Option<Vec<_>>>().ok_or(Halt::Waiting)?;
        self.plan.commit_to(self.stage, CLOSED, &true)?;
        self.conclude(&outcomes, dropped)
    }

    fn tasks(&self) -> impl Iterator<Item = &Item> {
        self.plan.tasks.iter().map(|slot| &slot.task)
    }

    /// Otherwise the request is its one task.
    fn is_planned(&self) -> bool {
        self.request.lane == Lane::Full
    }

    /// Whether the reviewer and the validator have a say in this change. It is as in work in place.
    fn is_judged(&self, from: &str, to: &str) -> Result<bool> {
        let is_the_lanes = self.branching.is_none_or(|branching| branching.agent.is_none());
        Ok(self.is_planned() || (is_the_lanes && self.repository.changed(from, to)?.len() > SMALL))
    }

    /// The task whose turn it is to merge. A turn that was given back is noted as null.
    fn merging(&self) -> Result<Option<String>> {
        self.stage.noted(MERGING)
    }

    fn settle(&self, at: usize, outcomes: &[Option<Outcome>]) -> Pending<Outcome> {
        let (stage, slot) = (self.stage, &self.plan.tasks[at]);
        let (task, name) = (&slot.task, slot.name());
        for (earlier, outcome) in
            self.tasks().zip(outcomes).filter(|(earlier, _)| task.after.contains(&earlier.id))
        {
            if !outcome.as_ref().ok_or(Halt::Waiting)?.is_merged {
                return Ok(Outcome {
                    is_merged: false,
                    note: format!("not started, as it needs {}", earlier.id),
                });
            }
        }
        let outcome = stage.once(&name, || self.carry_out(task, &name, outcomes))?;
        stage.once(&Slot::taken_in(&name), || {
            if self.merging()?.is_some_and(|holder| holder == name) {
                stage.note(MERGING, &None::<String>, Vec::new())?;
            }
            if outcome.is_merged {
                self.clear_away(&name)?;
            }
            Ok(outcome.is_merged)
        })?;
        Ok(outcome)
    }

    fn carry_out(&self, task: &Item, name: &str, outcomes: &[Option<Outcome>]) -> Pending<Outcome> {
        let (stage, branch) = (self.stage, &self.start.name);
        let start: String =
            stage.once(&format!("{name}/start"), || Ok(self.repository.tip(branch)?))?;
        let site = self.site(name, &start)?;
        let given_up = |fault: Fault| {
            let kept = self.keep_unless_empty(&site.tree, &start)?;
            let note = format!("not merged{kept}: {}", text::headline(&fault.why, 300));
            Ok(Outcome { is_merged: false, note })
        };
        let (mut notes, own): (_, Vec<&String>) =
            (vec![MERGED.to_owned()], task.check.iter().collect());

        let stint =
            Stint { task, name, site: &site, parents: &[&start], checks: &own, merge: None };
        let built = self.build(Round::first(&format!("{name}/build")), &stint, &mut notes)?;
        let Draft { commit: work, message: said } = match built {
            Ok(draft) => draft,
            Err(fault) => return given_up(fault),
        };

        let foreseen = self.wait_in_line(&stint, &work, outcomes)?;
        let tip: String = stage.once(&format!("{name}/tip"), || {
            if self.merging()?.is_some_and(|holder| holder != name) {
                return Err(Halt::Waiting);
            }
            self.plan.commit_to(stage, MERGING, &name)?;
            Ok(self.repository.tip(branch)?)
        })?;
        let merge = stage.once(&format!("{name}/merged"), || {
            let merge = site.tree.merge(&tip, &work, &message(task, true))?;
            if tip != start {
                site.tree.take_in(&self.additions())?;
            }
            Ok(merge)
        })?;
        // Settling a conflict must not undo what the merged tasks were checked for.
        let merged = self
            .tasks()
            .zip(outcomes)
            .filter(|(_, outcome)| outcome.as_ref().is_some_and(|outcome| outcome.is_merged));
        let mut all: Vec<String> = stage.once(&format!("{name}/owed"), || {
            Ok(merged
                .flat_map(|(other, _)| other.check.clone())
                .filter(|_| !merge.conflicts.is_empty())
                .collect())
        })?;
        all.splice(0..0, task.check.iter().cloned());
        let stint = Stint {
            parents: &[&tip, &work],
            checks: &all.iter().collect::<Vec<_>>(),
            merge: Some(&merge),
            ..stint
        };
        let (round, mut commit) = (format!("{name}/merge"), merge.commit.clone());
        let trouble = match &merge.conflicts[..] {
            // Nothing was merged meanwhile, so these very files have just been proved.
            [] if tip == start => None,
            [] => match self.verdict_of(foreseen, &tip, &commit)? {
                Some(judged) => judged.err(),
                None => self.prove(Round::first(&round), &stint.submission(&commit))?.1.err(),
            },
            files => Some(Fault::new(
                Failure::FailedCheck,
                format!("It conflicts in {}.", text::list(files)),
            )),
        };
        if let Some(fault) = trouble {
            notes.push(if merge.conflicts.is_empty() {
                "repaired after merging".to_owned()
            } else {
                format!("settled a conflict in {}", text::list(&merge.conflicts))
            });
            commit = match self.build(
                Round { name: &round, fault: Some(&fault).filter(|_| merge.conflicts.is_empty()) },
                &stint,
                &mut notes,
            )? {
                Ok(draft) => draft.commit,
                Err(fault) => return given_up(fault),
            };
        }
        self.hand_on_packages(&site, &tip, &commit)?;
        self.land(name, &tip, &Draft { commit, message: said })?;
        Ok(Outcome { is_merged: true, note: notes.join(", ") })
    }

    /// Code, check, review and repair, until there is a commit that may be merged.
    fn build(
        &self,
        round: Round,
        stint: &Stint,
        notes: &mut Vec<String>,
    ) -> Pending<Judged<Draft>> {
        let Stint { task, site, parents, .. } = *stint;
        let (stage, mut last) = (self.stage, Draft::default());
        let mut attempt = |round: Round| {
            let worked = stage.work(round, || Ok(self.job(stint)))?;
            // Also unfinished work, so that it is never lost.
            let commit: String = stage.once(&round.step("commit"), || {
                Ok(site.tree.commit(parents, &message(task, stint.merge.is_some()))?)
            })?;
            last = stage.once(&round.step("draft"), || Ok(self.draft(stint, commit.clone())?))?;
            notes.extend(
                round
                    .fault
                    .filter(|_| stint.merge.is_none())
                    .map(|fault| format!("repaired after a {}", fault.failure)),
            );
            passed!(worked);
            passed!(
                stage.once(&round.step("ignored"), || Ok(
                    self.all_committed(site, task, &commit)?
                ))?
            );
            passed!(
                stage.once(&round.step("conflicts"), || Ok(
                    self.conflicts_settled(stint, &commit)
                ))?
            );
            last = passed!(self.pass_hooks(round, stint, &last)?);
            let commit = last.commit.clone();
            let (receipt, judged) = self.prove(round, &stint.submission(&commit))?;
            if stint.merge.is_none() {
                stage.keep_part(&round.step("proof"), &task.id, receipt)?;
            }
            passed!(judged);
            if !self.is_judged(parents[0], &commit)? {
                return Ok(Ok(()));
            }
            Ok(stage
                .review(round, || {
                    review_of(stage, &self.job(stint), &self.repository.diff(parents[0], &commit)?)
                })?
                .map(drop))
        };
        Ok(
            match stage.escalating(
                round,
                &format!("Task {}", task.id),
                |_| true,
                |round| rounds(round, repairs, &mut attempt),
            )? {
                Settled::Passed(()) => Ok(last),
                Settled::Overruled(fault) => {
                    notes.push(format!("accepted by you after a {}", fault.failure));
                    Ok(last)
                }
                Settled::Failed(fault) => Err(fault),
            },
        )
    }

    fn job(&self, Stint { task, site, merge, .. }: &Stint) -> Job {
        let (mut title, mut brief) = (format!("{}: {}", task.id, task.brief), task.brief());
        if let Some(Merge { commit, conflicts }) = merge {
            title = format!("Merge {title}");
            brief +=
                "\n\nThat work is done, and the work of other tasks has now been merged into it.";
            for file in conflicts {
                let both = self.repository.content(commit, file);
                let both = both
                    .find("<<<<<<< ")
                    .map_or("One side removed it, or it is not text.", |start| &both[start..]);
                brief += &format!(
                    "\n\nThere is a conflict in {file}. Settle it so that what both sides do is \
                     kept:\n{}",
                    text::clip(both, 8000)
                );
            }
        }
        let job = self.request.job(&site.terms);
        let Branching { agent, outputs, .. } = self.branching.cloned().unwrap_or_default();
        let title = if self.is_planned() { title } else { job.title };
        Job { agent: agent.unwrap_or(job.agent), title, brief, outputs, terms: job.terms }
    }

    fn conflicts_settled(&self, stint: &Stint, commit: &str) -> Judged<()> {
        let Some(merge) = stint.merge else { return Ok(()) };
        let flaw = |file: &String| {
            Some(format!(
                "{file} {}.",
                conflict::flaw(
                    &self.repository.content(&merge.commit, file),
                    &Vec::from_iter(
                        stint.parents.iter().map(|side| self.repository.content(side, file))
                    ),
                    &self.repository.content(commit, file)
                )?
            ))
        };
        merge
            .conflicts
            .iter()
            .find_map(flaw)
            .map_or(Ok(()), |why| Err(Fault::new(Failure::FailedCheck, why)))
    }
}

/// Of a draft.
fn message(task: &Item, is_merge: bool) -> String {
    let line =
        text::harmless(&text::headline(&format!("{}: {}", task.id, task.brief), 72)).into_owned();
    if is_merge { format!("Merge {line}") } else { line }
}
