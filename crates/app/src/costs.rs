//! Where the money went. Each model call counts once, whatever became of its task.

use std::collections::{BTreeMap, HashMap};

use crewbook_folder::journal::{Entry, Fact, Lines, Link};
use crewbook_folder::price::Spend;
use crewbook_folder::run::{Run, Status};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Id, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::Crewbook;

/// Each of its lists adds up to `total`.
#[derive(Debug, Default)]
pub struct Costs {
    pub total: Spend,
    /// By the day of the call, in the owner's time zone.
    pub days: BTreeMap<Date, Spend>,
    pub models: BTreeMap<String, Spend>,
    pub agents: BTreeMap<String, Spend>,
    /// Newest first.
    pub runs: Vec<RunCost>,
}

#[derive(Debug)]
pub struct RunCost {
    pub id: Id,
    pub title: String,
    pub status: Status,
    pub started: Timestamp,
    pub spend: Spend,
}

/// What one model call cost.
struct Charge {
    task: Id,
    model: Option<ModelSpec>,
    spend: Spend,
}

impl Crewbook {
    /// A task keeps only its sum and its last model, so this replays the journal.
    pub fn costs(&self) -> Result<Costs> {
        let (mut costs, mut runs) = (Costs::default(), HashMap::<Id, Run>::new());
        let zone = TimeZone::system();
        for line in Lines::from(self.project(), 0)? {
            let Ok(Link { entry, .. }) = line?.link else { continue };
            let under_way = runs.get(&entry.run).map(calls_under_way).unwrap_or_default();
            let run = runs
                .entry(entry.run)
                .and_modify(|run| run.apply(&entry, true))
                .or_insert_with(|| Run::begin(&entry, true));
            for Charge { task, model, spend } in charges(&entry, under_way, run) {
                let Ok(task) = run.task(task) else { continue };
                let model = model.map_or("unknown".to_owned(), |model| model.to_string());
                costs.total += spend;
                *costs.days.entry(zone.to_datetime(entry.at).date()).or_default() += spend;
                *costs.models.entry(model).or_default() += spend;
                *costs.agents.entry(task.order.agent.clone()).or_default() += spend;
            }
        }
        let listed = runs.values().filter(|run| !run.is_errand());
        costs.runs = listed.map(|run| self.cost_of(run)).collect();
        costs.runs.sort_by_key(|run| std::cmp::Reverse((run.started, run.id)));
        Ok(costs)
    }

    fn cost_of(&self, run: &Run) -> RunCost {
        let status = match run.status() {
            Status::Running if !self.is_driven(run) => Status::Paused,
            status => status,
        };
        let (title, started) = (run.root().order.title.clone(), run.root().created);
        RunCost { id: run.id, title, status, started, spend: run.spend() }
    }
}

/// Each at what it costs if it is cut off.
fn calls_under_way(run: &Run) -> Vec<Charge> {
    let calls = run.tasks.iter().filter_map(|task| {
        let (_, least) = task.reserved?;
        Some(Charge { task: task.id, model: task.model.clone(), spend: least })
    });
    calls.collect()
}

/// The calls that `entry` settled, and those `under_way` that it cut off. `run` has had the entry.
fn charges(entry: &Entry, mut under_way: Vec<Charge>, run: &Run) -> Vec<Charge> {
    let settled = entry.events.iter().filter_map(|event| match &event.fact {
        Fact::Spent { model, spend, .. } => {
            Some(Charge { task: event.task, model: Some(model.clone()), spend: *spend })
        }
        _ => None,
    });
    let mut charges: Vec<Charge> = settled.collect();
    under_way.retain(|call| {
        run.task(call.task).is_ok_and(|task| task.reserved.is_none())
            && charges.iter().all(|settled| settled.task != call.task)
    });
    charges.append(&mut under_way);
    // A call that failed is settled at nothing.
    charges.retain(|charge| charge.spend != Spend::default());
    charges
}
