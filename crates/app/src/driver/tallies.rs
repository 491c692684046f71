//! Telling the owner how large a `For each:` step is, and how far it has come.

use crewbook_folder::limits::LimitKind;
use crewbook_folder::tally::Tally;
use crewbook_folder::{Id, Result};
use crewbook_team::budget;

use super::Driver;
use crate::{Activity, Update};

impl Driver<'_> {
    /// No task of a plan starts during its pass, so a forecast that is shown after one comes first.
    pub(super) fn show_tallies(&mut self, plan: Id) -> Result<()> {
        let opened = &self.crewbook.opened;
        let (tallies, limits) = opened.with_run(self.run, |run| {
            Ok((Tally::all_of(run.task(plan)?), budget::limits(&opened.config, run)))
        })?;
        for (round, tally) in tallies {
            let shown = self.tallies.insert((plan, round), tally.over);
            if shown.is_none() && tally.over < tally.total {
                let kinds = [LimitKind::Dollars, LimitKind::Turns, LimitKind::Minutes];
                let [dollars, turns, minutes] = kinds.map(|kind| limits.get(kind));
                (self.observer)(Activity::Notice(&format!(
                    "{} The run pauses at ${dollars}, {turns} model calls or {minutes} minutes.",
                    self.crewbook.forecast(&tally, self.options.model.as_ref())
                )));
            }
            if shown.map_or(tally.over > 0 && tally.over < tally.total, |shown| shown < tally.over)
            {
                self.crewbook.publish(Update::Counted { task: plan, tally: &tally });
            }
        }
        Ok(())
    }
}
