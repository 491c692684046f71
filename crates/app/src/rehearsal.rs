//! Runs checks outside any run: nothing is journalled, and nobody is asked.

use std::time::Duration;

use crewbook_folder::config::{Check, Config};
use crewbook_folder::journal::CheckResult;
use crewbook_folder::question::Grant;
use crewbook_folder::{Error, Id, Project, Result};
use crewbook_gate::sandbox::Level;
use crewbook_workplace::git::{Furnishing, Repository, Tree};
use crewbook_workplace::process::Finished;
use crewbook_workplace::{Job, Workplace};

use crate::Host;
use crate::checks::result_of;

pub(crate) struct Rehearsal<'a> {
    project: &'a Project,
    host: &'a Host,
    config: &'a Config,
    /// What the owner has allowed with "always".
    grants: Vec<Grant>,
    workplace: Workplace,
    id: Id,
}

/// A worktree that is removed when this is dropped.
pub(crate) struct Scratch<'a> {
    pub(crate) tree: Tree<'a>,
}

impl<'a> Rehearsal<'a> {
    pub(crate) fn new(
        project: &'a Project,
        host: &'a Host,
        config: &'a Config,
        grants: Vec<Grant>,
    ) -> Self {
        let workplace = Workplace::new(host.probe(&config.sandbox).0);
        Self { project, host, config, grants, workplace, id: Id::random() }
    }

    pub(crate) fn level(&self) -> Level {
        self.workplace.sandbox().level
    }

    /// A worktree of `commit`, as a plan's task would get it.
    pub(crate) async fn worktree<'r>(
        &self,
        repository: &'r Repository<'r>,
        commit: &str,
    ) -> Result<Scratch<'r>> {
        let scratch =
            Scratch { tree: Tree::scratch(repository, format!("{}-trial", Id::random())) };
        let hidden = &self.host.map(self.project, self.config).secrets;
        let setup = &self.config.worktrees.setup;
        scratch.tree.create(commit, &Furnishing { hidden, packages: setup.is_none() })?;
        if let Some(command) = setup {
            let (setup, network) = (Check::new("setup", command), Grant::Network(command.clone()));
            let (result, said) = self.run(&self.inside(&scratch)?, &setup, &[network]).await?;
            if result != CheckResult::Passed {
                let output = said.excerpt(2000);
                return Err(Error::failed(format!("the set-up of a worktree failed: {output}"))
                    .hint("Change `worktrees.setup` in crew/crew.toml."));
            }
        }
        Ok(scratch)
    }

    pub(crate) fn inside(&self, scratch: &Scratch) -> Result<Project> {
        self.project.in_tree(&scratch.tree.project_folder())
    }

    /// `tree` is the project, or what [`Self::inside`] gave.
    pub(crate) async fn check(
        &self,
        tree: &Project,
        check: &Check,
    ) -> Result<(CheckResult, Finished)> {
        let mut grants = self.grants.clone();
        grants.retain(|grant| grant.covers_check(check) || matches!(grant, Grant::Write(_)));
        self.run(tree, check, &grants).await
    }

    async fn run(
        &self,
        tree: &Project,
        check: &Check,
        grants: &[Grant],
    ) -> Result<(CheckResult, Finished)> {
        let map = self.host.map_of_tree(self.project, tree, self.config);
        let mut confinement =
            self.host.confinement(self.project, &map, &self.config.sandbox, self.id)?;
        confinement.open(grants);
        let job = Job::new(&check.command, confinement, Duration::from_secs(check.seconds));
        let (ran, obstacle) = self.workplace.check(&job, None, &map).await?;
        let result = match obstacle {
            Some(obstacle) => CheckResult::Obstructed { cause: obstacle.to_string() },
            None => result_of(&ran.finished),
        };
        Ok((result, ran.finished))
    }
}

impl Drop for Rehearsal<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(self.host.temp(self.id));
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        let _ = self.tree.remove();
    }
}
