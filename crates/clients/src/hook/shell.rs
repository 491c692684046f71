//! A subagent's shell commands. On Claude Code each is wrapped, so that it runs in Crewbook's sandbox.

use std::fs;

use crewbook_folder::config::Config;
use crewbook_folder::profile::Tier;
use crewbook_folder::{Id, Result};
use crewbook_gate::sandbox::Level;
use crewbook_gate::shell::Script;
use crewbook_gate::{Action, Refusal, Scope, Verdict, decide};
use crewbook_hosts::hook::Answer;
use crewbook_hosts::permissions::{Leave, Part, Permissions};
use crewbook_hosts::settings;
use crewbook_hosts::shell::{quote, within};

use super::Hook;
use super::judge::{Caller, Judgement};
use crate::own_folder;

/// The hidden subcommand that runs a wrapped command, for the [`Subagent`](crate::Subagent) that it names.
pub const SANDBOXED: &str = "sandboxed";

impl Hook<'_> {
    pub(super) fn judge_command(&self, caller: &Caller, typed: &str) -> Result<Judgement> {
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
            .machine
            .owner()?
            .agreements(self.project)?
            .contains(&Config::agreement(&caller.config.sensitive()))
        {
            (rules.allow, checks, sandbox) = Default::default();
        }
        let read = |file| settings::parse("", &fs::read_to_string(file).ok()?).ok();
        let files = (self.client.describe().files.settings)(
            self.project.root(),
            &own_folder(self.machine, self.client),
        );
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
            let (program, key) = (quote(&self.machine.program), self.session().key);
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
            (Verdict::Deny(refusal), _) => Judgement::Refused(refusal),
            (_, None) if caller.agent.tier == Tier::ReadMostly && !script.only_reads() => {
                Judgement::Refused(Refusal::new(
                    "tier",
                    "nothing here keeps a command from writing, so your tier may run only those \
                     that read",
                    "Say in your report what should be run.",
                ))
            }
            (_, Some(_)) if detaches => Judgement::Refused(Refusal::new(
                "background",
                "nothing that you start may outlive its call",
                "Start a server and use it in one Bash command.",
            )),
            _ if leave == Leave::Denied => Judgement::Refused(Refusal::new(
                "shell-deny",
                "the owner's settings in Claude Code forbid it",
                "Do what you can without it.",
            )),
            (Verdict::Allow, wrapped) if leave == Leave::Asked => {
                Judgement::Answer(self.ask("your own settings ask before this command", wrapped))
            }
            (Verdict::Ask { reason, .. }, wrapped) => Judgement::Answer(self.ask(&reason, wrapped)),
            (Verdict::Allow, None) => Judgement::Answer(Answer::Pass),
            (Verdict::Allow, Some(input))
                if leave == Leave::Allowed || verdict(false) == Verdict::Allow =>
            {
                Judgement::Answer(Answer::Allow(Some(input)))
            }
            (Verdict::Allow, Some(input)) => Judgement::Answer(Answer::Rewrite(input)),
        })
    }
}
