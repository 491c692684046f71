//! Those who call on a worker's line: its hooks, and its MCP servers.

use crewbook_folder::Result;
use crewbook_gate::Clearance;
use crewbook_hosts::hook::{Answer, Event, MAX_PAYLOAD_BYTES, Payload, Printed};
use crewbook_hosts::{Client, SERVER, json};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc;

use super::process::ClientProcess;
use crate::Desk;
use crate::dialogue::line::Caller;
use crate::mcp::{self, Invocation, Said};
use crate::stretch::INSTRUCTION_TOKENS;

/// A hook that waits for its answer.
pub(super) struct Hook {
    stream: BufReader<UnixStream>,
    client: Client,
    event: Event,
}

impl Hook {
    pub(super) async fn say(&mut self, answer: Answer) {
        self.print(&answer.printed(self.client, self.event)).await;
    }

    /// If the hook is gone, its client refuses the call.
    async fn print(&mut self, printed: &Printed) {
        let _ = self.stream.write_all(json!(printed).to_string().as_bytes()).await;
        let _ = self.stream.shutdown().await;
    }
}

impl<D: Desk> ClientProcess<'_, D> {
    pub(super) async fn answer(
        &self,
        stream: UnixStream,
        calls: mpsc::UnboundedSender<Invocation<Said>>,
    ) -> Result<()> {
        let mut stream = BufReader::new(stream);
        match self.line.identify(&mut stream).await {
            Some(Caller::Server(name)) => self.serve(stream, &name, calls).await,
            Some(Caller::Hook) => {
                let mut bytes = Vec::new();
                let _ = (&mut stream).take(MAX_PAYLOAD_BYTES).read_to_end(&mut bytes).await;
                let mut hook = Hook { stream, client: self.client, event: Event::Other };
                match json::parse::<Payload>(&bytes) {
                    Ok(payload) => {
                        return self.hook(Hook { event: payload.event, ..hook }, &payload).await;
                    }
                    Err(error) => {
                        hook.print(&Printed::failure(self.client, &bytes, &error.to_string())).await
                    }
                }
            }
            None => {}
        }
        Ok(())
    }

    /// The client puts the server's name in front of a tool's, so it is taken off here.
    async fn serve(
        &self,
        stream: BufReader<UnixStream>,
        name: &str,
        calls: mpsc::UnboundedSender<Invocation<Said>>,
    ) {
        let Some((_, tools)) = self.servers.iter().find(|(known, _)| *known == name) else {
            return;
        };
        let prefix = if name == SERVER { String::new() } else { format!("mcp__{name}__") };
        let mut tools = tools.clone();
        tools.iter_mut().for_each(|tool| tool.name = tool.name.replacen(&prefix, "", 1));
        let (sender, mut called) = mpsc::unbounded_channel::<Invocation<Said>>();
        let forward = async {
            while let Some(call) = called.recv().await {
                let _ = calls.send(Invocation { name: format!("{prefix}{}", call.name), ..call });
            }
        };
        tokio::join!(mcp::serve(tokio::io::split(stream), tools, |_| false, sender), forward);
    }

    pub(super) async fn invoke(
        &self,
        Invocation { name, input, reply }: Invocation<Said>,
    ) -> Result<()> {
        let result = match self.out_of_turn(&name, &input)? {
            Some(refusal) => Err(refusal.to_owned()),
            None => match self.make(&name, &input).await? {
                said if said.ok => Ok(said),
                said => Err(said.text),
            },
        };
        // With no batches, no hook may follow a call that failed.
        if !self.about.hooks.has_batches && self.ends_before_next_reply().await? {
            return Ok(());
        }
        let _ = reply.send(result);
        Ok(())
    }

    async fn hook(&self, mut hook: Hook, payload: &Payload) -> Result<()> {
        self.state().greeted = true;
        if self.about.worker.usage_in_transcript.is_some() {
            payload.model.iter().for_each(|model| self.desk.served_by(model));
            payload.transcript_path.iter().for_each(|path| self.state().meter.follow(path.clone()));
            self.read_transcript()?;
        }
        let has_batches = self.about.hooks.has_batches;
        let is_last_stop = match payload.event {
            Event::PreToolUse => {
                self.state().judged.insert(payload.tool_use_id.clone());
                if let Clearance::Stopped(outcome) = self.before(&mut hook, payload).await? {
                    let refusal = self.in_words(outcome).text;
                    if has_batches || !self.ends_before_next_reply().await? {
                        hook.say(Answer::Deny(refusal)).await;
                    }
                }
                return Ok(());
            }
            Event::PostToolUse | Event::PostToolUseFailure => {
                self.after(payload).await?;
                !has_batches
            }
            event => event == Event::PostToolBatch,
        };
        let ends = is_last_stop && self.ends_before_next_reply().await?;
        let answer = match payload.event {
            _ if ends && has_batches => Answer::Halt,
            Event::PostToolUse => Some(self.worker.dialogue.untold(INSTRUCTION_TOKENS)?)
                .filter(|untold| !untold.is_empty())
                .map_or(Answer::Pass, Answer::Context),
            _ => Answer::Pass,
        };
        hook.say(answer).await;
        Ok(())
    }
}
