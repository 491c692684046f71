//! Runs one check once, in the sandbox, and reads what its runner reports.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crewbook_folder::change::Change;
use crewbook_folder::config::{Check, Config};
use crewbook_folder::question::Grant;
use crewbook_folder::{Context, Hash, Id, Project, Result};
use crewbook_proof::runners::Reporting;
use crewbook_proof::{Ending, TestId, Trial, Variant};
use crewbook_workplace::{Job, Mirror, Obstacle, Ran, Watch, Workplace};

use crate::Machine;
use crate::active::ActiveTask;
use crate::fleet::{Done, Purpose};

/// How much of a failed check's output is shown, in bytes.
const SHOWN: usize = 7000;
/// Some runners report in their output, so much more of it is read than is shown.
const READ: usize = 32 << 20;
/// The original tests and the new ones run side by side.
const MIRRORS: usize = 2;

#[derive(Clone, Copy)]
pub(crate) struct Bench<'a> {
    /// The owner's checkout.
    pub(crate) project: &'a Project,
    pub(crate) machine: &'a Machine,
    pub(crate) config: &'a Config,
    pub(crate) workplace: &'a Workplace,
    /// Whose checks these are. Only a task's can go to the fleet.
    pub(crate) task: Option<&'a ActiveTask>,
}

/// One run of a check.
pub(crate) struct Setting<'a> {
    /// The checkout, or a worktree or a mirror of it.
    pub(crate) tree: &'a Project,
    pub(crate) grants: &'a [Grant],
    /// More paths that are read-only there.
    pub(crate) protected: &'a [PathBuf],
    pub(crate) only: &'a [TestId],
    /// In a mirror: names how that differs from its source.
    pub(crate) variant: Option<Hash>,
}

pub(crate) struct Attempt {
    pub(crate) trial: Trial,
    pub(crate) obstacle: Option<Obstacle>,
    pub(crate) changes: Vec<Change>,
}

/// A job with a temporary folder of its own, in which no agent can have left anything.
pub(crate) struct Prepared {
    pub(crate) job: Job,
    reporting: Reporting,
    _temp: Temp,
}

struct Temp(PathBuf);

impl Drop for Temp {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

impl<'a> Setting<'a> {
    pub(crate) fn new(tree: &'a Project, grants: &'a [Grant]) -> Self {
        Self { tree, grants, protected: &[], only: &[], variant: None }
    }
}

impl Bench<'_> {
    pub(crate) fn uses_fleet(&self) -> bool {
        self.task.is_some_and(ActiveTask::uses_fleet)
    }

    /// With nothing to watch what it changes.
    pub(crate) async fn run(&self, check: &Check, setting: &Setting<'_>) -> Result<Trial> {
        Ok(self.attempt(check, setting, self.prepare(check, setting)?, None).await?.trial)
    }

    /// In a mirror of `tree`.
    pub(crate) async fn run_variant(
        &self,
        check: &Check,
        tree: &Project,
        variant: &Variant,
        grants: &[Grant],
    ) -> Result<Trial> {
        // Two runs that share a database would spoil each other's data.
        let shares = !self.config.sandbox.ports.is_empty()
            || grants
                .iter()
                .any(|grant| matches!(grant, Grant::Port(_) | Grant::Network(_) | Grant::Write(_)));
        let uses_fleet = self.uses_fleet();
        let most = match (shares, uses_fleet) {
            (true, _) => 1,
            (false, false) => MIRRORS,
            (false, true) => MIRRORS * self.config.parallel,
        };
        let mirror = self.mirror(tree, variant, most).await?;
        let copy = self.project.in_tree(&mirror.root())?;
        let grants = [grants, &[Grant::Read(mirror.top().display().to_string())]].concat();
        let setting = Setting {
            only: &variant.only,
            variant: uses_fleet.then(|| Hash::of(format!("{variant:?}"))),
            ..Setting::new(&copy, &grants)
        };
        self.run(check, &setting).await
    }

    /// Waits for one of the first `most` to be free.
    pub(crate) async fn mirror(
        &self,
        tree: &Project,
        variant: &Variant,
        most: usize,
    ) -> Result<Arc<Mirror>> {
        let workshop = self.machine.workshop();
        let mirror = loop {
            match Mirror::try_take(&workshop, self.project, most)? {
                Some(mirror) => break Arc::new(mirror),
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        };
        let hidden = self.machine.resolver_of_tree(self.project, tree, self.config).secrets;
        let (copy, tree, files) = (Arc::clone(&mirror), tree.clone(), variant.files.clone());
        let copying = tokio::task::spawn_blocking(move || copy.reflect(&tree, &files, &hidden));
        copying.await.cannot("copy the project")?.map(|()| mirror)
    }

    pub(crate) fn prepare(&self, check: &Check, setting: &Setting) -> Result<Prepared> {
        let (id, resolver) =
            (Id::random(), self.machine.resolver_of_tree(self.project, setting.tree, self.config));
        let temp = Temp(self.machine.temp(id));
        let mut confinement =
            self.machine.confinement(self.project, &resolver, &self.config.sandbox, id)?;
        confinement.open(setting.grants);
        confinement.protected.extend_from_slice(setting.protected);
        let reporting =
            Reporting::prepare(check, setting.tree.root(), &confinement.temp, setting.only)
                .cannot("prepare for the check's report")?;
        let job = Job::new(&reporting.script(), confinement, Duration::from_secs(check.seconds));
        Ok(Prepared { job: Job { kept_bytes: READ, ..job }, reporting, _temp: temp })
    }

    pub(crate) async fn attempt(
        &self,
        check: &Check,
        setting: &Setting<'_>,
        Prepared { mut job, reporting, _temp }: Prepared,
        watch: Option<&Watch<'_>>,
    ) -> Result<Attempt> {
        let done = self.execute(check, setting, &job, watch).await?;
        let (place, mut ran) = (done.place(), done.ran);
        let reading = reporting.read(&ran.finished.output);
        ran.finished.output = reading.output;
        if self.workplace.may_want_ports(&job, &ran) {
            let mut again = self.prepare(check, setting)?;
            (job.wants_ports, again.job.wants_ports) = (true, true);
            let Ran { changes, refused, .. } =
                self.execute(check, setting, &again.job, watch).await?.ran;
            (ran.changes, ran.refused.ports) = (changes, refused.ports);
        }
        // A permission is for the owner's command, and not for what was wrapped around it.
        job.script.clone_from(&check.command);
        let resolver = self.machine.resolver_of_tree(self.project, setting.tree, self.config);
        let obstacle = self.workplace.obstacle(&job, &ran, &resolver);
        let ending = match (&obstacle, ran.finished.code) {
            (Some(obstacle), _) => Ending::Obstructed(obstacle.to_string()),
            (None, Some(0)) => Ending::Passed,
            (None, Some(_)) => Ending::Failed,
            (None, None) => Ending::TimedOut,
        };
        let mut trial =
            Trial { tests: reading.tests, is_complete: reading.is_complete, ..Trial::bare(ending) };
        trial.machine = self.config.machines.is_some().then_some(place);
        // An unknown runner's failures are only guessed from its output.
        if trial.ending == Ending::Passed && !trial.is_complete {
            trial.tests.clear();
        }
        if !trial.has_passed() {
            trial.output = ran.finished.excerpt(SHOWN);
        }
        Ok(Attempt { trial, obstacle, changes: ran.changes })
    }

    async fn execute(
        &self,
        check: &Check,
        setting: &Setting<'_>,
        job: &Job,
        watch: Option<&Watch<'_>>,
    ) -> Result<Done> {
        let Some(task) = self.task else {
            return Ok(Done { ran: self.workplace.run(job, watch).await?, machine: None });
        };
        // Which mirror is free is chance, so its folder is no part of the name.
        let opened = (job.confinement.network, &job.confinement.domains);
        let trial = Hash::of(format!("{:?}", (check, setting.variant, opened)));
        task.run(job, Purpose::Check { check, trial }, watch).await
    }
}
