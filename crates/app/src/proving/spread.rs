//! Spreads the checks of one proof over the fleet.

use std::collections::HashMap;

use crewbook_folder::Result;
use crewbook_folder::config::Check;
use crewbook_gate::sandbox::Level;
use crewbook_proof::{Demand, Trial, Variant};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::active::ActiveTask;

impl ActiveTask {
    /// Runs the checks that were set for the work side by side, each on a copy of the tree, and gives
    /// those that passed by their commands. A copy may fail for reasons of its own, so any other is
    /// left to run in the tree. So are the project's checks, which may build on each other.
    pub(super) async fn spread(&self, demands: &[Demand]) -> Result<HashMap<String, Trial>> {
        let checks = Vec::from_iter(demands.iter().filter_map(|demand| match demand {
            Demand::Pass(check) => Some(check.clone()),
            Demand::NoWorse(_) => None,
        }));
        // With no sandbox, the owner is asked before each check.
        let may_spread = checks.len() > 1 && self.sandbox().level != Level::None;
        let slots = if may_spread { self.fleet_slots().await } else { 0 };
        if slots < 2 {
            return Ok(HashMap::new());
        }
        self.show(&format!("runs {} checks side by side", checks.len()));
        let trials = stream::iter(checks).map(|check| self.pass_on_copy(check));
        let passed: Vec<_> = trials.buffer_unordered(slots).try_collect().await?;
        Ok(passed.into_iter().flatten().collect())
    }

    async fn pass_on_copy(&self, check: Check) -> Result<Option<(String, Trial)>> {
        let (tree, grants) = (self.crewbook.opened.workplace(), self.grants_for(&check)?);
        let trial = self.bench().run_variant(&check, tree, &Variant::default(), &grants).await?;
        Ok(trial.has_passed().then_some((check.command, trial)))
    }
}
