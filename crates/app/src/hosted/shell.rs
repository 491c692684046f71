//! A subagent's shell commands. On Claude Code each is wrapped, so that it runs in Crewbook's sandbox.

use std::fs;
use std::time::Duration;

use crewbook_folder::config::Config;
use crewbook_folder::profile::Tier;
use crewbook_folder::roster::Roster;
use crewbook_folder::run::Status;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Id, Result};
use crewbook_gate::sandbox::Level;
use crewbook_gate::shell::Script;
use crewbook_gate::{Action, Refusal, Scope, Verdict, decide};
use crewbook_hosts::hook::Answer;
use crewbook_hosts::shell::{quote, within};
use crewbook_hosts::{Client, settings};
use crewbook_team::commands::Past;
use crewbook_team::{Assignment, hosted};

use super::Hook;
use super::judge::Caller;
use super::session::Session;
use crate::Crewbook;
use crate::desk::TeamDesk;
use crate::shell::MAX_MILLIS;

/// The hidden subcommand that must call [`Crewbook::run_sandboxed`].
pub const SANDBOXED: &str = "sandboxed";

impl Hook<'_> {
    pub(super) fn judge_command(
        &self,
        caller: &Caller,
        typed: &str,
    ) -> Result<Result<Answer, Refusal>> {
        let (root, level) = (
            caller.map.project.root(),
            caller.member.as_ref().map_or(Level::None, |member| member.level),
        );
        let command =
            within(&caller.map.resolve(self.folder(&caller.map), ".".as_ref()), root, typed);
        let script = Script::survey(&command, &caller.map, level);
        let Config { shell: mut rules, mut checks, .. } = caller.config.clone();
        if !self
            .host
            .owner()?
            .agreements(self.project)?
            .contains(&Config::agreement(&caller.config.sensitive()))
        {
            (rules.allow, checks) = (Vec::new(), Vec::new());
        }
        if level != Level::None {
            for file in settings::claude_files(root, &self.host.folder_of(Client::Claude)) {
                let read =
                    fs::read_to_string(file).ok().and_then(|text| settings::parse("", &text).ok());
                settings::add_shell_rules(&mut rules, &read.unwrap_or_default(), typed);
            }
        }
        let verdict = |auto| {
            let scope = Scope {
                auto,
                confined: true,
                rules: Some(&rules),
                checks: &checks,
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
            input["command"] = format!(
                "{program} -C {} {SANDBOXED} {key} {agent} -- {}",
                quote(root),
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
                    "nothing here keeps a command from writing, so your tier may run only those that read",
                    "Say in your report what should be run.",
                ))
            }
            (_, Some(_)) if detaches => Err(Refusal::new(
                "background",
                "nothing that you start may outlive its call",
                "Start a server and use it in one Bash command.",
            )),
            (Verdict::Ask { reason, .. }, wrapped) => Ok(self.ask(&reason, wrapped)),
            (Verdict::Allow, None) => Ok(Answer::Pass),
            (Verdict::Allow, Some(input)) if verdict(false) == Verdict::Allow => {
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
            .office
            .with_run(member.task, |run| Ok((run.status(), run.root().order.title.clone())))?;
        if status == Status::Cancelled {
            return Err(Error::failed("the owner has cancelled your task").hint("Stop here."));
        } else if status != Status::Running {
            member.task = hosted::begin(&self.office, &profile, &title, model.clone())?;
            session.admit(agent, Some(&member))?;
        }
        let desk = TeamDesk::aside(
            self,
            Assignment::new(&self.office, member.task, member.task, &profile),
            model,
            None,
        );
        if desk.sandbox().level == Level::None {
            return Err(Error::failed("the sandbox cannot start here, so the command did not run")
                .hint("See `crewbook doctor`."));
        }
        let (step, script) = (
            Id::random().to_string(),
            Script::survey(command, &self.office.map, desk.sandbox().level),
        );
        desk.launch(step.clone(), &script, &script.openings(), Duration::from_millis(MAX_MILLIS))
            .await?;
        Ok(match desk.assignment.past(&step)? {
            Past::Ran { ok, output } => (output, ok),
            _ => ("The command changed files that you may not change. They were put back, and the owner is asked.".to_owned(), false),
        })
    }
}
