//! A proof that no task drives. Every check runs in a mirror, and nobody is asked.

use crewbook_folder::config::Check;
use crewbook_folder::question::Grant;
use crewbook_folder::snapshot::Snapshot;
use crewbook_folder::{Error, Id, Project, Result};
use crewbook_gate::sandbox::Level;
use crewbook_proof::{
    Baseline, Change, Demand, Ending, Proof, Runner, Trial, Variant, is_code, may_name_a_test,
    prove,
};
use crewbook_team::checks;
use crewbook_workplace::{Installs, Workplace};
use jiff::Timestamp;

use super::baselines::{Baselines, Place};
use super::{Bench, change};
use crate::Crewbook;

pub(super) struct Aside<'a> {
    pub(super) bench: Bench<'a>,
    /// What holds the result: the checkout, or a worktree.
    pub(super) tree: &'a Project,
    /// Names for the base's files, and for the result's if a later change may start from them.
    pub(super) base: String,
    pub(super) result: Option<String>,
    /// `None` if the checks may not run at all.
    pub(super) grants: Option<&'a [Grant]>,
    pub(super) announce: &'a (dyn Fn(&str) + Sync),
}

impl Aside<'_> {
    pub(super) async fn prove(mut self, change: &Change, demands: &[Demand]) -> Result<Proof> {
        self.result.take_if(|_| !change.ignored.is_empty());
        let baselines = Baselines { bench: self.bench, work: Id::random(), place: Place::Mirror };
        prove(change, demands, &MirrorRunner { aside: self, baselines }).await
    }
}

impl Crewbook {
    /// Proves what has changed in the owner's files since `before` was taken, at `moment`. `None` if
    /// that owes no receipt.
    pub(crate) async fn prove_since(
        &self,
        before: &Snapshot,
        moment: Timestamp,
        asked: &str,
    ) -> Result<Option<Proof>> {
        let (opened, project) = (&self.opened, self.project());
        let after = before.after(project)?;
        let mut changes = before.changes_to(&after);
        changes.retain(|change| change.path.protection().is_none());
        let mut change = change::from_journal(project, &changes);
        let paths = Vec::from_iter(changes.iter().map(|change| &change.path));
        let mut demands = checks::demands(&opened.config.checks, &paths);
        change::add_ignored(&mut change, project, moment, Installs::Expected);
        let owes_all = !change.ignored.is_empty() || (!paths.is_empty() && may_name_a_test(asked));
        if demands.is_empty() && owes_all {
            demands = opened.config.checks.iter().cloned().map(Demand::NoWorse).collect();
        }
        if demands.is_empty() && !paths.into_iter().any(is_code) {
            return Ok(None);
        }

        let workplace = Workplace::new(self.machine.probe(&opened.config.sandbox).0);
        // The agent's code must not run with more rights than the agent had, nor by a stranger's word.
        let may_run =
            workplace.sandbox().level != Level::None && opened.untrusted_settings()?.is_empty();
        let grants = opened.standing_grants()?;
        let aside = Aside {
            bench: Bench {
                project,
                machine: &self.machine,
                config: &opened.config,
                workplace: &workplace,
                task: None,
            },
            tree: project,
            base: before.digest(project, &[]).to_string(),
            result: Some(after.digest(project, &[]).to_string()),
            grants: may_run.then_some(&grants),
            announce: &|_| {},
        };
        aside.prove(&change, &demands).await.map(Some)
    }
}

struct MirrorRunner<'a> {
    aside: Aside<'a>,
    baselines: Baselines<'a>,
}

impl MirrorRunner<'_> {
    async fn run(&self, check: &Check, variant: &Variant) -> Result<Trial> {
        let Aside { bench, tree, grants: Some(grants), .. } = self.aside else {
            return Ok(Trial::bare(Ending::Forbidden));
        };
        let grants =
            Vec::from_iter(grants.iter().filter(|grant| grant.covers_check(check)).cloned());
        bench.run_variant(check, tree, variant, &grants).await
    }
}

impl Runner for MirrorRunner<'_> {
    type Error = Error;

    async fn on_result(&self, check: &Check) -> Result<Trial> {
        (self.aside.announce)(&format!("Running `{}`.", check.command));
        let trial = self.run(check, &Variant::default()).await?;
        if let Some(tree) = self.aside.result.as_ref().filter(|_| trial.is_telling()) {
            self.baselines.put(check, tree, &trial, Place::Mirror);
        }
        Ok(trial)
    }

    async fn on_copy(&self, check: &Check, variant: &Variant) -> Result<Trial> {
        (self.aside.announce)("Running it again with some of the base's files, to compare.");
        self.run(check, variant).await
    }

    fn baseline(&self, check: &Check) -> Option<Baseline> {
        self.baselines.get(check, &self.aside.base)
    }

    fn keep_baseline(&self, check: &Check, trial: &Trial) -> Result<Baseline> {
        Ok(self.baselines.put(check, &self.aside.base, trial, Place::Mirror))
    }
}
