//! The calls of a worker's own tools.

use std::path::Path;
use std::time::Duration;

use crewbook_folder::{Context, Id, Result, text};
use crewbook_gate::{Action, Clearance, Outcome, Place, Tool};
use crewbook_hosts::hook::{Answer, Event, Payload};
use crewbook_hosts::shell::within;
use crewbook_hosts::{Native, claude};
use serde_json::json;

use super::callers::Hook;
use super::process::{ClientProcess, SLOWEST, State};
use super::shell::StandIn;
use crate::tools::Promise;
use crate::{Desk, actions_of, tools};

/// A comment with which a command asks the owner for the network.
pub(super) const NETWORK: &str = "# needs network";
pub(super) const BACKGROUND: &str = "# needs background";
const NOT_TEXT: &str = "That is a document's name, and this tool only handles text. Give \
    mcp__crewbook__Write Markdown, and it makes a real .docx or .pdf.";

impl<D: Desk> ClientProcess<'_, D> {
    /// Answers a call that may go ahead, and sees it through. Any other is left to the caller.
    pub(super) async fn before(&self, hook: &mut Hook, payload: &Payload) -> Result<Clearance> {
        let Payload { tool_name: name, tool_input: input, .. } = payload;
        let (native, step, target) =
            (payload.native(), Id::random().to_string(), tools::target(input));
        let known_as =
            |name: &str| (self.about.worker.server_name)(name, &self.worker.installed.own_servers);
        let is_served =
            |server: &str| self.servers.iter().any(|(name, _)| known_as(name) == server);
        // A call through MCP passes the gate when it arrives.
        if native == Native::Harmless
            || matches!(native, Native::Mcp { server, .. } if is_served(server))
        {
            hook.say(Answer::Allow(None)).await;
            return Ok(Clearance::Allowed);
        }
        if let Some(refusal) = self.out_of_turn(name, input)? {
            return Ok(refused(refusal));
        }
        let clear = |action: &Action| self.desk.clear(&step, name, &target, action);
        let actions =
            actions_of(payload, self.client, self.desk.agent(), |path| self.place(payload, path));
        let clearance = match (native, &actions[..]) {
            (Native::Reads(..) | Native::WebSearch, [action]) => clear(action)?,
            (Native::Fetch(url), _) => {
                let clearance = self.worker.dialogue.toolbox.clear_fetch(&step, url).await?;
                if clearance == Clearance::Stopped(Outcome::Waiting) {
                    self.worker.dialogue.record.owe(
                        &step,
                        Tool::WebFetch.name(),
                        &json!({ "url": url }),
                    )?;
                }
                clearance
            }
            (Native::Writes(_), _) => return self.edit(hook, payload, &step, &actions).await,
            (Native::Shell(command), _) if command.trim_start().starts_with("apply_patch") => {
                return Ok(refused("There is no such command. Use the apply_patch tool."));
            }
            (Native::Shell(command), [action]) if name == Tool::Bash.name() => {
                let clearance = clear(action)?;
                if clearance == Clearance::Allowed {
                    return self.command_for(hook, payload, command).await.map(|()| clearance);
                }
                clearance
            }
            // Also its own subagents, and the owner's own MCP servers, which are not the project's.
            _ => clear(&Action::Other(name.trim_start_matches("mcp__")))?,
        };
        if clearance == Clearance::Allowed {
            if name != Tool::WebFetch.name() {
                self.desk.show(&format!("{name} {}", self.shown(payload)));
            }
            hook.say(Answer::Allow(None)).await;
        }
        Ok(clearance)
    }

    pub(super) async fn after(&self, payload: &Payload) -> Result<()> {
        let id = &payload.tool_use_id;
        self.state().stand_ins.remove(id);
        self.state().edits.entry(id.clone()).and_modify(|made| *made = true);
        self.until(SLOWEST, |state| !state.edits.contains_key(id)).await;
        if matches!(payload.native(), Native::Reads(..) | Native::Fetch(_) | Native::WebSearch) {
            let target = self.shown(payload);
            let read = claude::reading(&target, &payload.tool_response);
            self.desk.record(
                &payload.tool_name,
                &target,
                payload.event == Event::PostToolUse,
                read,
            )?;
        }
        Ok(())
    }

    fn place(&self, payload: &Payload, path: &Path) -> Place {
        let resolver = self.worker.dialogue.toolbox.resolver;
        resolver.classify(
            resolver.resolve(payload.cwd.as_deref().unwrap_or(resolver.project.root()), path),
        )
    }

    /// A file by its name in the project, which holds wherever the project is moved.
    fn shown(&self, payload: &Payload) -> String {
        match payload.native() {
            Native::Reads("Read", path) => self.place(payload, &path).to_string(),
            _ => tools::target(&payload.tool_input),
        }
    }

    async fn edit(
        &self,
        hook: &mut Hook,
        payload: &Payload,
        step: &str,
        actions: &[Action<'_>],
    ) -> Result<Clearance> {
        let mut files = Vec::new();
        for action in actions {
            let Action::Write(tool, place) = action else { continue };
            match (self.desk.clear(step, tool.name(), &place.to_string(), action)?, place) {
                (stopped @ Clearance::Stopped(Outcome::Failed(_)), _) => return Ok(stopped),
                (_, Place::Inside(path))
                    if *tool == Tool::Write && !matches!(Promise::of(path), Promise::Text) =>
                {
                    return Ok(refused(NOT_TEXT));
                }
                (_, Place::Inside(path)) => files.push((*tool, path.clone())),
                _ => return Ok(refused("That path is outside the project.")),
            }
        }
        let (id, shown) = (
            &payload.tool_use_id,
            text::list(files.iter().map(|(tool, path)| format!("{tool} {path}"))),
        );
        let edit = async {
            self.desk.show(&shown);
            self.state().edits.insert(id.clone(), false);
            hook.say(Answer::Allow(None)).await;
            // Where nothing is said of an edit that failed, the next call or reply has to tell.
            let (made, moves) = (
                |state: &State| state.edits.get(id) == Some(&true),
                |state: &State| state.judged.len() + state.meter.replies,
            );
            let before = moves(&self.state());
            self.until(SLOWEST, |state| {
                made(state) || (!self.about.hooks.reports_failures && moves(state) > before)
            })
            .await;
            self.until(Duration::from_secs(2), made).await;
        };
        let outcome = self.desk.lend(step, &files, edit).await;
        // A client that a limit stops in the middle of a reply keeps none of that reply's results.
        if self.state().edits.remove(id) == Some(true) && !self.about.hooks.has_batches {
            self.worker.dialogue.record.owe(
                step,
                &payload.tool_name,
                &json!({ "file_path": shown }),
            )?;
            self.worker
                .dialogue
                .record
                .answer(step, "It was made. Any later call of that reply may not have been.")?;
        }
        Ok(match outcome? {
            // Only a check's permission is waited for, and the edit is not made meanwhile.
            Some(Outcome::Waiting) => {
                self.worker.dialogue.record.owe(
                    step,
                    &payload.tool_name,
                    &json!({ "file_path": shown }),
                )?;
                self.worker.dialogue.record.answer(
                    step,
                    "It had to wait for the owner, and was not made. Make it again.",
                )?;
                Clearance::Stopped(Outcome::Waiting)
            }
            outcome => outcome.map_or(Clearance::Allowed, Clearance::Stopped),
        })
    }

    async fn command_for(&self, hook: &mut Hook, payload: &Payload, command: &str) -> Result<()> {
        const ATTEMPT: &str = "pass a command's result to the worker";
        let mut stand_in = StandIn::new(self.line.folder()).cannot(ATTEMPT)?;
        hook.say(Answer::Allow(Some(json!({ "command": stand_in.command() })))).await;
        // The client's own sandbox may fail to start it, and has then told the agent so.
        let Ok(folder) = tokio::time::timeout(SLOWEST, stand_in.started()).await else {
            return Ok(());
        };
        let command = within(
            &folder.cannot(ATTEMPT)?,
            self.worker.dialogue.toolbox.resolver.project.root(),
            command,
        );
        let timeout = if self.about.tools.takes_timeout {
            payload.tool_input["timeout"].clone()
        } else {
            u64::MAX.into()
        };
        // No client has a field for the network.
        let network =
            command.contains(NETWORK) || payload.tool_input["dangerouslyDisableSandbox"] == true;
        let input = json!({
            "command": command,
            "timeout": timeout,
            "network": network,
            "run_in_background": command.contains(BACKGROUND),
        });
        self.state().commands += 1;
        let result = tokio::select! {
        result = self.make(Tool::Bash.name(), &input) => Some(result),
        () = stand_in.ended() => None,
        };
        self.state().commands -= 1;
        let Some(told) = result.transpose()? else { return Ok(()) };
        stand_in.deliver(&told.text, told.ok).cannot(ATTEMPT)?;
        self.state().stand_ins.insert(payload.tool_use_id.clone(), stand_in);
        Ok(())
    }
}

fn refused(why: &str) -> Clearance {
    Clearance::Stopped(Outcome::Failed(why.to_owned()))
}
