//! Holds a run to its limits. Each call reserves the most that it could cost before it starts, so
//! agents that work at once cannot pass a limit together.

use std::ops::RangeInclusive;

use crewbook_folder::config::Config;
use crewbook_folder::journal::Kind;
use crewbook_folder::limits::{Limit, LimitKind, Limits};
use crewbook_folder::pause::LimitReached;
use crewbook_folder::price::{Price, Spend, Usage};
use crewbook_folder::run::{Run, Task};
use crewbook_folder::step::Step;
use crewbook_folder::tally::Tally;
use crewbook_folder::{Error, Id};
use jiff::Timestamp;

/// A model call that an agent wants to make.
#[derive(Debug, Clone)]
pub struct ModelCall {
    /// A high estimate, in tokens.
    pub prompt: u64,
    /// From the shortest reply that is of any use to the longest wanted.
    pub output: RangeInclusive<u64>,
    pub price: Option<Price>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Admission {
    Granted {
        output: u64,
        most: Spend,
        least: Spend,
    },
    /// It may fit once the calls under way are settled.
    Wait,
    Reached(LimitKind),
}

/// The limits that the run is held to.
pub fn limits(config: &Config, run: &Run) -> Limits {
    config.limits.with(&run.options.limits).allowing_for(Tally::items_in(run))
}

pub fn admit(run: &Run, limits: &Limits, call: &ModelCall, now: Timestamp) -> Admission {
    if run.minutes(now) >= limits.get(LimitKind::Minutes) {
        return Admission::Reached(LimitKind::Minutes);
    }
    let settled = run.spend();
    let mut held = settled;
    run.tasks.iter().filter_map(|task| task.reserved).for_each(|(most, _)| held += most);

    let has_calls_under_way = held != settled;
    // Dollars bound what has a price. By default, tokens bound only the rest.
    if !limits.is_set(LimitKind::Tokens) {
        let priced = run.tasks.iter().filter(|task| !task.spend.unpriced);
        let priced = priced.fold(0, |sum, task| task.spend.tokens.saturating_add(sum));
        held.tokens = held.tokens.saturating_sub(priced);
    }

    let (shortest, longest) = (*call.output.start(), *call.output.end());
    let (kind, room) = room(limits, held, call);
    if room < longest && has_calls_under_way {
        return Admission::Wait;
    }
    if room < shortest {
        return Admission::Reached(kind);
    }
    let output = room.min(longest);
    let dearest = call.price.map(|price| Price { input: price.dearest_input(), ..price });
    let spend = |output, price: Option<Price>| {
        Spend::of(&Usage { input: call.prompt, output, ..Usage::default() }, price.as_ref())
    };
    Admission::Granted { output, most: spend(output, dearest), least: spend(0, call.price) }
}

/// The tightest limit, and the longest reply that it leaves after `spent` and the prompt.
fn room(limits: &Limits, spent: Spend, call: &ModelCall) -> (LimitKind, u64) {
    let left = |kind, used: f64| limits.get(kind) - used;
    let turns = if left(LimitKind::Turns, spent.turns as f64) >= 1.0 { f64::MAX } else { 0.0 };
    let tokens = left(LimitKind::Tokens, spent.tokens as f64 + call.prompt as f64);
    // A provider may say what a call cost only afterwards.
    let is_overspent = spent.micros as f64 / 1e6 > limits.get(LimitKind::Dollars);
    let dollars = call.price.map_or(if is_overspent { 0.0 } else { f64::MAX }, |price| {
        let prompt = call.prompt as f64 * price.dearest_input();
        let micros =
            (limits.get(LimitKind::Dollars) * 1e6).floor() - spent.micros as f64 - prompt.ceil();
        if price.output == 0.0 && micros >= 0.0 { f64::MAX } else { micros / price.output }
    });
    let rooms =
        [(LimitKind::Turns, turns), (LimitKind::Tokens, tokens), (LimitKind::Dollars, dollars)];
    rooms
        .map(|(kind, room)| (kind, room as u64))
        .into_iter()
        .min_by_key(|(_, room)| *room)
        .unwrap_or((LimitKind::Turns, 0))
}

/// The limit that one more task below `parent` would pass.
pub fn refuses_child(run: &Run, limits: &Limits, parent: Id) -> Option<LimitKind> {
    // The default guards against delegation that runs away, and a list of items has an end.
    let is_exempt = |task: &Task| {
        !limits.is_set(LimitKind::Spawns)
            && task.order.step.as_ref().is_some_and(|step| Step::named(step).is_for_an_item())
    };
    let counts = |task: &&Task| task.order.kind == Kind::Agent && !is_exempt(task);
    let spawned = run.tasks.iter().skip(1).filter(counts).count();
    let delegates = run.task(parent).is_ok_and(|task| task.order.kind != Kind::Plan);
    let after = [
        (LimitKind::Spawns, spawned + 1),
        (LimitKind::Depth, run.depth(parent) + usize::from(delegates)),
    ];
    after.into_iter().find(|(kind, count)| *count as f64 > limits.get(*kind)).map(|(kind, _)| kind)
}

/// Why the run pauses, and how it goes on.
pub fn reached(kind: LimitKind, limits: &Limits, run: Id) -> Error {
    let limit = limits.get(kind);
    let more = match kind {
        LimitKind::Depth => limit + 1.0,
        LimitKind::Tokens => (limit * 2.0).max(20_000.0),
        LimitKind::Dollars => (limit * 2.0).max(0.1),
        _ => (limit * 2.0).max(1.0),
    };
    let error =
        Error::failed(format!("the next step would pass the run's limit of {kind}={limit}"))
            .hint(format!("Go on with `crewbook resume {run} --limit {kind}={more}`."));
    match Limit::new(kind, more) {
        Some(wanted) => error.caused_by(LimitReached { wanted }),
        None => error,
    }
}

#[cfg(test)]
mod tests;
