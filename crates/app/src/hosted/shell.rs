//! A subagent's shell commands. On Claude Code each is wrapped, so that it runs in Crewbook's sandbox.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crewbook_folder::config::Config;
use crewbook_folder::profile::Tier;
use crewbook_folder::roster::Roster;
use crewbook_folder::run::Status;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Id, Project, Result};
use crewbook_gate::sandbox::Level;
use crewbook_gate::shell::Script;
use crewbook_gate::{Action, Refusal, Scope, Verdict, decide};
use crewbook_hosts::hook::Answer;
use crewbook_hosts::permissions::{Leave, Part, Permissions};
use crewbook_hosts::shell::{quote, within};
use crewbook_hosts::{Client, settings};
use crewbook_team::commands::Past;
use crewbook_team::{Assignment, hosted};
use crewbook_workplace::{Job, Ran};

use super::Hook;
use super::judge::{Caller, WORKTREES};
use super::session::Session;
use crate::Crewbook;
use crate::desk::TeamDesk;
use crate::shell::{MAX_MILLIS, Manner};

/// The hidden subcommand that must call [`Crewbook::run_sandboxed`].
pub const SANDBOXED: &str = "sandboxed";

impl Hook<'_> {
    pub(super) fn judge_command(
        &self,
        caller: &Caller,
        typed: &str,
    ) -> Result<Result<Answer, Refusal>> {
        let (root, level) = (
            caller.resolver.project.root(),
            caller.member.as_ref().map_or(Level::None, |member| member.level),
        );
        let command = within(
            &caller.resolver.resolve(self.folder(&caller.resolver), ".".as_ref()),
            root,
            typed,
        );
        let script = Script::survey(&command, &caller.resolver, level);
        let Config { shell: mut rules, mut checks, mut sandbox, .. } = caller.config.clone();
        if !self
            .host
            .owner()?
            .agreements(self.project)?
            .contains(&Config::agreement(&caller.config.sensitive()))
        {
            (rules.allow, checks, sandbox) = Default::default();
        }
        let read = |file| settings::parse("", &fs::read_to_string(file).ok()?).ok();
        let files =
            settings::claude_files(self.project.root(), &self.host.folder_of(Client::Claude));
        let permissions = Permissions {
            settings: files.into_iter().filter(|_| level != Level::None).filter_map(read).collect(),
            accepts_edits: self.payload.permission_mode.as_deref() == Some("acceptEdits"),
        };
        let part =
            |(words, canonical, only_reads, files)| Part { words, canonical, only_reads, files };
        let leave = permissions.of(&script.parts().map(part).collect::<Vec<_>>());
        let verdict = |auto| {
            let scope = Scope {
                auto,
                confined: true,
                rules: Some(&rules),
                checks: &checks,
                domains: &sandbox.domains,
                ports: &sandbox.ports,
                ..caller.scope()
            };
            decide(&caller.agent, &scope, &Action::Shell(&script))
        };
        let wrapped = (level != Level::None).then(|| {
            let (mut input, agent) = (
                self.payload.tool_input.clone(),
                Id::derived(self.payload.agent_id.as_deref().unwrap_or_default()),
            );
            let (program, key) = (quote(&self.host.program), self.session().key);
            let worktree = if self.is_in_worktree(caller) {
                format!(" --worktree {}", quote(root))
            } else {
                String::new()
            };
            input["command"] = format!(
                "{program} -C {} {SANDBOXED} {key} {agent}{worktree} -- {}",
                quote(self.project.root()),
                quote(&command)
            )
            .into();
            input
        });
        let detaches = self.payload.tool_name != "Bash"
            || self.payload.tool_input["run_in_background"] == true;
        // What asks even under the automation protocol is Crewbook's to ask. The rest is the client's.
        Ok(match (verdict(true), wrapped) {
            (Verdict::Deny(refusal), _) => Err(refusal),
            (_, None) if caller.agent.tier == Tier::ReadMostly && !script.only_reads() => {
                Err(Refusal::new(
                    "tier",
                    "nothing here keeps a command from writing, so your tier may run only those \
                     that read",
                    "Say in your report what should be run.",
                ))
            }
            (_, Some(_)) if detaches => Err(Refusal::new(
                "background",
                "nothing that you start may outlive its call",
                "Start a server and use it in one Bash command.",
            )),
            _ if leave == Leave::Denied => Err(Refusal::new(
                "shell-deny",
                "the owner's settings in Claude Code forbid it",
                "Do what you can without it.",
            )),
            (Verdict::Allow, wrapped) if leave == Leave::Asked => {
                Ok(self.ask("your own settings ask before this command", wrapped))
            }
            (Verdict::Ask { reason, .. }, wrapped) => Ok(self.ask(&reason, wrapped)),
            (Verdict::Allow, None) => Ok(Answer::Pass),
            (Verdict::Allow, Some(input))
                if leave == Leave::Allowed || verdict(false) == Verdict::Allow =>
            {
                Ok(Answer::Allow(Some(input)))
            }
            (Verdict::Allow, Some(input)) => Ok(Answer::Rewrite(input)),
        })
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
        let session = Session::with_key(self.project(), session);
        let mut member = session
            .member(agent)
            .flatten()
            .ok_or_else(|| Error::failed("that subagent's session is over"))?;
        let profile = Roster::load_one(self.project(), &member.file)?;
        let model = ModelSpec { provider: member.client.provider(), id: String::new() };
        // Another tool's hook can keep a subagent going after its stop.
        let (status, title) = self
            .opened
            .with_run(member.task, |run| Ok((run.status(), run.root().order.title.clone())))?;
        if status == Status::Cancelled {
            return Err(Error::failed("the owner has cancelled your task").hint("Stop here."));
        } else if status != Status::Running {
            member.task = hosted::begin(&self.opened, &profile, &title, model.clone())?;
            session.admit(agent, Some(&member))?;
        }
        let desk = TeamDesk::aside(
            self,
            Assignment::new(&self.opened, member.task, member.task, &profile),
            model,
            None,
        );
        if desk.sandbox().level == Level::None {
            return Err(Error::failed("the sandbox cannot start here, so the command did not run")
                .hint("See `crewbook doctor`."));
        }
        if let Some(worktree) = worktree {
            return desk.run_in(&Project::at(worktree)?, command).await;
        }
        let (step, script) = (
            Id::random().to_string(),
            Script::survey(command, self.opened.resolver(), desk.sandbox().level),
        );
        let limit = Duration::from_millis(MAX_MILLIS);
        desk.launch(step.clone(), &script, &script.openings(), Manner::Awaited(limit)).await?;
        Ok(match desk.assignment.permissions().past(&step)? {
            Past::Ran { ok, output } => (output, ok),
            _ => (
                "The command changed files that you may not change. They were put back, and the \
                 owner is asked."
                    .to_owned(),
                false,
            ),
        })
    }
}

impl TeamDesk {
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
        confinement.hidden.extend(usual.hidden);
        confinement.readable.push(usual.project);
        confinement.open(&script.openings());
        let mut job = Job::new(command, confinement, Duration::from_millis(MAX_MILLIS));
        job.wants_hosts = script.connects();
        let Ran { finished, .. } = self.workplace().run(&job, None).await?;
        Ok((finished.excerpt(crate::shell::SHOWN), finished.code == Some(0)))
    }
}
