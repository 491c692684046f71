//! What a hook in the owner's own client asks of Crewbook.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use crewbook_clients::SANDBOXED;
use crewbook_clients::{News, Operations, ProvedWork, Subagent, WORKTREES, Work};
use crewbook_folder::profile::Tier;
use crewbook_folder::{Context, Error, Id, Project, Result};
use crewbook_gate::sandbox::Level;
use crewbook_gate::shell::Script;
use crewbook_hosts::Client;
use crewbook_hosts::hook::{Answer, Payload};
use crewbook_hosts::install::Mode;
use crewbook_memory::notes;
use crewbook_team::commands::Past;
use crewbook_team::{Assignment, OpenProject};
use crewbook_workplace::git::Repository;
use crewbook_workplace::{Job, Ran};

use crate::active::ActiveTask;
use crate::shell::{MAX_MILLIS, Manner, SHOWN};
use crate::{Crewbook, Machine, Verification, unobserved, verify};

/// One event in a client.
pub struct Hook<'a> {
    pub project: &'a Project,
    pub host: &'a Machine,
    pub client: Client,
    pub mode: Mode,
    pub payload: &'a Payload,
}

impl Hook<'_> {
    pub fn answer(&self) -> Result<Answer> {
        let Self { project, host: machine, client, mode, payload } = *self;
        crewbook_clients::Hook { project, machine, client, mode, payload, open }.answer()
    }
}

fn open(project: &Project, machine: &Machine) -> Result<Box<dyn Operations>> {
    Ok(Box::new(Crewbook::open(project, machine)?))
}

impl Operations for Crewbook {
    fn opened(&self) -> &Arc<OpenProject> {
        &self.opened
    }

    fn news(&self) -> Result<News> {
        let (runs, items) = (self.unfinished()?.into_iter().rev(), self.inbox()?.into_iter());
        let team = self.notes(Some(notes::TEAM))?.pop();
        Ok(News {
            unfinished: runs
                .map(|run| format!("{} {:?}: {}", run.task, run.request, run.state))
                .collect(),
            waiting: items
                .map(|item| format!("{} ({}) {:?}", item.id, item.kind, item.title))
                .collect(),
            is_sweep_due: self.is_sweep_due(),
            team_memory: team
                .filter(|team| self.project().locate(&team.file).is_some())
                .map(|team| crewbook_folder::conflict::undisputed(&team.text).into_owned()),
        })
    }

    fn prove(&self, work: Work) -> Result<Option<ProvedWork>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.cannot("start the checks")?.block_on(self.prove_work(work))
    }

    fn clean_up(&self, run: Id) -> Result<()> {
        Self::clean_up(self, run)
    }
}

impl Crewbook {
    /// Runs a command that a hook has wrapped and the client has let through. Gives its output, and
    /// whether it succeeded.
    pub async fn run_sandboxed(
        &self,
        session: Id,
        agent: Id,
        worktree: Option<&Path>,
        command: &str,
    ) -> Result<(String, bool)> {
        let Subagent { profile, task } = Subagent::at_work(&self.opened, session, agent)?;
        let assignment = Assignment::new(&self.opened, task, task, &profile);
        let active = ActiveTask { crewbook: self.clone(), assignment, observer: unobserved() };
        let level = active.sandbox().level;
        if level == Level::None {
            return Err(Error::failed("the sandbox cannot start here, so the command did not run")
                .hint("See `crewbook doctor`."));
        }
        if let Some(worktree) = worktree {
            return active.run_in(&Project::at(worktree)?, command).await;
        }
        let (step, script) =
            (Id::random().to_string(), Script::survey(command, self.opened.resolver(), level));
        let limit = Duration::from_millis(MAX_MILLIS);
        let (grants, manner) = (script.openings(), Manner::Awaited(limit));
        if active.launch(step.clone(), &script, &grants, manner).await?.stopped().is_some() {
            let why = "The command did not run: there is no room for the copies that undo needs. It \
                       can run once the owner has approved that in `crewbook inbox`.";
            return Ok((why.to_owned(), false));
        }
        Ok(match active.assignment.permissions().past(&step)? {
            Past::Ran { ok, output } => (output, ok),
            _ => (
                "The command changed files that you may not change. They were put back, and the \
                 owner is asked."
                    .to_owned(),
                false,
            ),
        })
    }

    async fn prove_work(
        &self,
        Work { start, asked, claims }: Work<'_>,
    ) -> Result<Option<ProvedWork>> {
        if let Some((files, moment)) = start {
            return Ok(self.prove_since(files, *moment, &asked).await?.map(|proof| ProvedWork {
                receipt: proof.receipt(&asked, &claims),
                failures: proof.failures,
            }));
        }
        let workshop = self.machine.workshop();
        let has_uncommitted_work =
            Repository::find(&workshop, self.project()).is_some_and(|repository| {
                repository.commit_of("HEAD").is_some() && repository.is_dirty()
            });
        if !has_uncommitted_work {
            return Ok(None);
        }
        let wanted = Verification {
            base: Some("HEAD".to_owned()),
            asked,
            claims,
            ..Verification::default()
        };
        let receipt = verify(self.project(), &self.machine, &wanted, &|_| {}).await?;
        Ok(Some(ProvedWork { receipt, failures: Vec::new() }))
    }
}

impl ActiveTask {
    /// Confined to one of Claude Code's worktrees. Git keeps the record of what changes there.
    async fn run_in(&self, worktree: &Project, command: &str) -> Result<(String, bool)> {
        let Crewbook { opened, machine, .. } = &self.crewbook;
        if !worktree.root().starts_with(opened.project().path(WORKTREES)) {
            return Err(Error::usage("that is not a worktree of this project"));
        }
        let (resolver, usual) = (machine.resolver(worktree, &opened.config), self.confinement()?);
        let script = Script::survey(command, &resolver, self.sandbox().level);
        let (settings, task) = (&opened.config.sandbox, self.assignment.task);
        let mut confinement = machine.confinement(opened.project(), &resolver, settings, task)?;
        confinement.read_only = self.assignment.agent.tier == Tier::ReadMostly;
        confinement.keep_to_writes(&self.assignment.agent, worktree, &[]);
        confinement.hidden.extend(usual.hidden);
        confinement.hidden.extend(opened.resolver().dotenv_files());
        confinement.readable.push(usual.project);
        confinement.open(&script.openings());
        let mut job = Job::new(command, confinement, Duration::from_millis(MAX_MILLIS));
        job.wants_hosts = script.connects();
        let Ran { finished, .. } = self.workplace().run(&job, None).await?;
        Ok((finished.excerpt(SHOWN), finished.code == Some(0)))
    }
}
