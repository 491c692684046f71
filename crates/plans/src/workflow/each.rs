//! A `For each:` step: an ordinary step for each item, a few at a time.
//!
//! A pass replays only the items that are under way. Those that have ended are remembered, and the
//! rest are not ordered until there is room, so an item costs the same however many there are.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};

use crewbook_folder::journal::{Fact, Progress};
use crewbook_folder::run::Status;
use crewbook_folder::step::Step as StepName;
use crewbook_folder::tally::{TALLIES, Tally};
use crewbook_folder::workflow::{Each, Failure, Step, Then};
use crewbook_folder::{Result, text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Pass;
use super::items::{self, Item, Record, Spared, State};
use crate::rounds::{Fault, Judged, Round, passed};
use crate::stage::{Halt, Pending, Stage, so_far};

/// What the journal has of the batches under way, by the names of their rounds.
pub(super) type Batches = Mutex<HashMap<String, Batch>>;

pub(super) struct Batch {
    items: Vec<Item>,
    /// How each item has ended.
    results: Vec<Option<Judged<String>>>,
    /// No item from here on has been looked at by this process.
    reached: usize,
    tally: Tally,
}

/// What the workflow's report says of the step.
#[derive(Serialize, Deserialize)]
pub(super) struct Account {
    pub(super) headline: String,
    /// A line for each item that failed.
    pub(super) failures: Vec<String>,
}

impl Account {
    fn name(step: &Step) -> String {
        format!("account of {}", step.number)
    }

    pub(super) fn of(stage: &Stage, step: &Step) -> Result<Option<Self>> {
        stage.noted(&Self::name(step))
    }
}

impl Pass<'_> {
    /// Gives the results for a later step to gather. It fails only if every item does, or if the
    /// page leaves an item's failure to the owner.
    pub(super) fn for_each(
        &self,
        step: &Step,
        each: &Each,
        round: Round,
    ) -> Pending<Judged<String>> {
        self.stage.once(&round.step("results"), || {
            let mut batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner);
            // After an error it is read from the journal again.
            let mut batch = match batches.remove(round.name) {
                Some(batch) => batch,
                None => passed!(self.batch(step, each, round)?),
            };
            self.advance(step, each, round, &mut batch)?;
            if batch.results.iter().any(Option::is_none) {
                batches.insert(round.name.to_owned(), batch);
                return Err(Halt::Waiting);
            }
            Ok(self.conclude(step, each, &batch)?)
        })
    }

    fn batch(&self, step: &Step, each: &Each, round: Round) -> Pending<Judged<Batch>> {
        let stage = self.stage;
        let spared = match StepName::named(round.name).is_part_of(&step.number.to_string()) {
            // A later step has sent the work back.
            false => Spared::Never,
            true if self.redoes_all => Spared::ByTask(stage.task),
            true => Spared::ByAnyRun,
        };
        let items: Vec<Item> = passed!(stage.once(&round.step("items"), || {
            Ok(items::list(&stage.opened, self.workflow, step, each, spared)?)
        })?);
        let (results, tally) = stage.look(|run| {
            let task = run.task(stage.task)?;
            let result = |item: &Item| match &item.state {
                State::Unchanged(said) => Some(Ok(said.clone())),
                _ => Record::deserialize(task.notes.get(&record_name(step, item))?)
                    .ok()
                    .filter(|record| record.round == round.name)
                    .map(|record| record.result),
            };
            Ok((items.iter().map(result).collect(), Tally::all_of(task).remove(round.name)))
        })?;
        let tally = tally.unwrap_or_else(|| items::tally(stage.project(), step, each, &items));
        self.keep_tally(round, &tally, Vec::new())?;
        Ok(Ok(Batch { items, results, reached: 0, tally }))
    }

    fn advance(&self, step: &Step, each: &Each, round: Round, batch: &mut Batch) -> Result<()> {
        let Batch { items, results, reached, tally } = batch;
        let due =
            items.iter().enumerate().filter(|(_, it)| !matches!(it.state, State::Unchanged(_)));
        for (place, (at, item)) in (1..).zip(due) {
            if results[at].is_some() {
                continue;
            }
            if at >= *reached && !self.has_room()? {
                break;
            }
            *reached = (*reached).max(at + 1);
            let own = item.step(step, &format!("{place} of {}: ", tally.total));
            let name = StepName::named(round.name).item(at);
            let judged = match &item.state {
                State::Refused(fault) => Some(Err(fault.clone())),
                _ => so_far(self.attempt(&own, Round { name: &name, ..round }))?,
            };
            let Some(judged) = judged else { continue };
            let record = self.record(step, each, round, item, &own, judged);
            let percent = |tally: &Tally| (tally.over * 100 / tally.total.max(1)) as u8;
            let before = percent(tally);
            tally.over += 1;
            tally.failed += usize::from(record.result.is_err());
            let mut facts =
                vec![Fact::Noted { name: record_name(step, item), value: json!(record) }];
            // Each is a line in the task's file.
            facts.extend((percent(tally) > before).then(|| {
                let notes = tally.to_string();
                Fact::Progress(Progress { percent: percent(tally), notes, ..Progress::default() })
            }));
            self.keep_tally(round, tally, facts)?;
            results[at] = Some(record.result);
        }
        Ok(())
    }

    /// A task that is paused or waits for the owner holds no place.
    fn has_room(&self) -> Result<bool> {
        self.stage.look(|run| {
            let children = run.children(self.stage.task);
            let busy = children.filter(|it| matches!(it.status, Status::Queued | Status::Running));
            Ok(busy.count() < self.stage.opened.config.parallel.max(1).saturating_mul(2))
        })
    }

    fn record(
        &self,
        step: &Step,
        each: &Each,
        round: Round,
        item: &Item,
        own: &Step,
        judged: Judged<String>,
    ) -> Record {
        let project = self.stage.project();
        let result = match judged {
            Ok(said) => Ok(text::headline(&said, 500)),
            // The page expects that some have nothing in them.
            Err(Fault { failure: failure @ Failure::EmptyOutput, .. })
                if step.response(failure).then == Then::Continue =>
            {
                Ok("Nothing was found.".to_owned())
            }
            Err(fault) => Err(Fault { why: text::headline(&fault.why, 500), ..fault }),
        };
        let mut outputs = Vec::from_iter(own.writes.iter().map(|output| output.path.clone()));
        let edits_its_input = outputs.iter().any(|path| own.reads.contains(path));
        outputs.retain(|path| project.path(path).exists());
        Record {
            key: item.key.clone(),
            name: item.name.clone(),
            stamp: if edits_its_input { item.stamp(project, step, each) } else { item.stamp },
            round: round.name.to_owned(),
            outputs,
            result,
        }
    }

    /// Commits it with `facts`, so that it counts each item once whenever the process dies.
    fn keep_tally(&self, round: Round, tally: &Tally, mut facts: Vec<Fact>) -> Result<()> {
        let Stage { run, task, .. } = *self.stage;
        self.stage.with_journal(|journal| {
            let mut tallies = Tally::all_of(journal.run(run)?.task(task)?);
            tallies.insert(round.name.to_owned(), tally.clone());
            facts.push(TALLIES.fact(&tallies));
            journal.commit(run, facts.into_iter().map(|fact| fact.on(task)).collect())
        })
    }

    fn conclude(&self, step: &Step, each: &Each, batch: &Batch) -> Result<Judged<String>> {
        let Batch { items, results, tally, .. } = batch;
        let (mut failures, mut faults, mut lines) = (Vec::new(), Vec::new(), String::new());
        for (item, result) in items.iter().zip(results.iter().flatten()) {
            let key = text::headline(&item.key, 200);
            match result {
                Err(fault) => {
                    failures.push(format!("{key}: {}: {}", fault.failure, fault.why));
                    faults.push(fault);
                }
                Ok(said) => {
                    let own = item.step(step, "");
                    let made = own.writes.iter().map(|output| &output.path);
                    let made = text::list(made.filter(|it| self.stage.project().path(it).exists()));
                    let _ =
                        write!(lines, "\n- {key}: {}", if made.is_empty() { said } else { &made });
                }
            }
        }
        let done = tally.total.saturating_sub(faults.len());
        let mut headline = format!("{done} of {} done", text::count(tally.total, each.noun()));
        headline.extend((!faults.is_empty()).then(|| format!(", {} failed", faults.len())));
        headline.extend((tally.unchanged > 0).then(|| format!(", {} unchanged", tally.unchanged)));
        let places = text::list(step.writes.iter().map(|output| each.widened(&output.path)));
        let mut said = format!("{headline}.");
        said.extend((!places.is_empty() && places != "*").then(|| format!(" See {places}.")));
        if !failures.is_empty() {
            let _ = write!(
                said,
                "\nThese failed. Leave out whatever they wrote, and say that they are missing:\n- {}",
                text::clip(&failures.join("\n- "), 20_000)
            );
        }
        let why = format!("{headline}.\n- {}", failures.join("\n- "));
        self.stage.note(&Account::name(step), &Account { headline, failures }, Vec::new())?;
        let asked = faults.iter().find(|fault| step.response(fault.failure).then == Then::Ask);
        Ok(match asked.or(faults.first().filter(|_| faults.len() == items.len())) {
            Some(fault) => Err(Fault::new(fault.failure, why)),
            None => Ok(format!("{said}\nThe results:{lines}")),
        })
    }
}

fn record_name(step: &Step, item: &Item) -> String {
    format!("{}{}", Record::prefix(step), item.name)
}
