//! What becomes of a task whose model is down or limited: it moves, waits or pauses.

use std::collections::BTreeMap;

use crewbook_folder::delay::{Next, Outage};
use crewbook_folder::spec::ModelSpec;
use jiff::{SignedDuration, Timestamp};

/// How long a model is left alone if its provider has named no end.
const REST: SignedDuration = SignedDuration::from_mins(5);

/// The ways round an outage that the owner has chosen.
#[derive(Clone, Copy)]
pub(crate) struct Ways {
    pub(crate) has_fallback: bool,
    pub(crate) waits: bool,
}

impl Ways {
    /// A wait between attempts counts as work, and one under `--wait` does not.
    pub(crate) fn beat_trying_again(self, outage: Outage, failures: u32) -> bool {
        let left = outage.end().map(|end| end.duration_since(Timestamp::now()).as_secs());
        (self.has_fallback && (failures >= 3 || left > Some(10))) || (self.waits && left > Some(1))
    }
}

/// The models that have failed this run.
#[derive(Default)]
pub(crate) struct Outages(BTreeMap<ModelSpec, Down>);

#[derive(Clone, Copy)]
struct Down {
    outage: Outage,
    until: Timestamp,
}

impl Outages {
    pub(crate) fn add(&mut self, model: ModelSpec, outage: Outage, now: Timestamp) {
        // An end that has come and gone says nothing of the next.
        let is_stale = outage.end().is_some_and(|end| end.duration_since(now).as_secs() < 1);
        let outage = if is_stale { Outage::Indefinite } else { outage };
        let until = outage.end().unwrap_or(now.checked_add(REST).unwrap_or(now));
        self.0.insert(model, Down { outage, until });
    }

    pub(crate) fn is_up(&self, model: &ModelSpec, now: Timestamp) -> bool {
        self.0.get(model).is_none_or(|down| down.until <= now)
    }

    /// For a task that may use any of `models`, the first being the one it was meant for.
    pub(crate) fn next(&self, models: &[ModelSpec], waits: bool, now: Timestamp) -> Next {
        if let Some(to) = models.iter().find(|model| self.is_up(model, now)) {
            return Next::Move { to: to.clone() };
        }
        let all = || models.iter().filter_map(|model| self.0.get(model));
        let passing = all().filter(|down| waits && down.outage != Outage::NoCredit);
        match passing.map(|down| down.until).min() {
            Some(until) => Next::Wait { until },
            None => Next::Pause { until: all().filter_map(|down| down.outage.end()).min() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_moves_while_it_can_and_then_waits_for_the_first_model_to_come_back() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let models = ["claude", "codex", "openai:a"].map(|spec| spec.parse::<ModelSpec>().unwrap());
        let mut outages = Outages::default();
        outages.add(models[0].clone(), Outage::Until(at(900)), at(0));
        assert_eq!(outages.next(&models, true, at(0)), Next::Move { to: models[1].clone() });

        outages.add(models[1].clone(), Outage::NoCredit, at(0));
        assert_eq!(outages.next(&models[1..2], true, at(0)), Next::Pause { until: None });
        outages.add(models[2].clone(), Outage::Until(at(10)), at(10));
        assert_eq!(outages.next(&models, true, at(10)), Next::Wait { until: at(310) });
        assert_eq!(outages.next(&models, false, at(10)), Next::Pause { until: Some(at(900)) });
        assert_eq!(outages.next(&models, false, at(900)), Next::Move { to: models[0].clone() });
    }
}
