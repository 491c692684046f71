//! One process of a client, which is given one prompt.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    EnvVariable, McpServer, McpServerStdio, PromptResponse, SessionId, SessionUpdate, StopReason,
};
use agent_client_protocol::{
    Error as WireError, is_connection_terminated, is_incoming_transport_closed,
};
use crewbook_folder::delay::Outage;
use crewbook_folder::{Context, Error, Hash, Result, text};
use crewbook_hosts::acp::{SERVER, server_arguments};
use crewbook_hosts::worker::{Ending, LINE};
use crewbook_model::ToolSpec;
use crewbook_workplace::process::Companion;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, timeout};

use super::meter::Meter;
use super::updates::Witness;
use super::wire::Wire;
use super::{Installed, Worker};
use crate::dialogue::line::{Caller, Line};
use crate::dialogue::{self, Dialogue, Exit};
use crate::mcp::{self, Invocation, Said};
use crate::{Desk, Rest, tools};

const TO_START: Duration = Duration::from_secs(120);
/// How long a client gets to save its conversation, once its prompt is cancelled.
const TO_STOP: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(250);

pub(super) struct ClientProcess<'a, D> {
    pub(super) dialogue: &'a Dialogue<'a, D>,
    pub(super) desk: &'a D,
    pub(super) installed: &'a Installed,
    line: Line,
    tools: Vec<ToolSpec>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) meter: Meter,
    pub(super) witness: Witness,
    /// The words of the latest reply.
    pub(super) said: String,
    /// A call waits for a child task or the owner.
    pub(super) is_waiting: bool,
    has_tools: bool,
}

/// How a prompt came to its end.
enum End {
    /// Crewbook cancelled it.
    Cut(Exit),
    Replied(Result<PromptResponse, WireError>),
    NoSession(WireError),
}

impl<'a, D: Desk> ClientProcess<'a, D> {
    pub(super) async fn work(
        Worker { dialogue, installed }: &'a Worker<'a, D>,
        system: &str,
        prompt: &str,
        earlier: Option<&str>,
    ) -> Result<Exit> {
        let (toolbox, client) = (&dialogue.toolbox, installed.client);
        let mut tools = tools::specs_for(toolbox.desk.agent(), &toolbox.job.tools)?;
        tools.extend(toolbox.server_tools().await.into_iter().flat_map(|(_, tools)| tools));
        let line = Line::open().cannot("open a socket for the worker")?;
        let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let project = &toolbox.resolver.project;
        let checkout = project.home().unwrap_or(project.root());
        let task = Hash::of(format!("{} {}", checkout.display(), toolbox.job.task));
        let scratch = installed.scratch(&line)?;
        let mut command = installed.command(
            toolbox.tether,
            scratch.path(),
            &task.to_string(),
            system,
            &toolbox.job.model.id,
            &names,
        )?;
        command.env(LINE, line.address());
        let (desk, state) = (toolbox.desk, Mutex::default());
        let this = Self { dialogue, desk, installed, line, tools, state };

        let (process, output) = Companion::start(command).cannot(format_args!("start {client}"))?;
        let input = process.input().cannot(format_args!("start {client}"))?;
        let ((calls, called), (updates, mut updated)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let talk = async {
            let begin = async {
                let wire = Wire::open(input, output, updates).await?;
                let session = wire.session(earlier, &installed.empty, this.servers()).await?;
                Ok::<_, WireError>((wire, session))
            };
            let (wire, session) = match timeout(TO_START, begin).await {
                Ok(Ok(begun)) => begun,
                Ok(Err(error)) => return Ok(End::NoSession(error)),
                Err(_) => return Err(this.never_started()),
            };
            // These replay the conversation so far.
            while updated.try_recv().is_ok() {}
            let opening = if earlier.is_some() { 0 } else { this.opening_tokens(system) };
            let so_far = earlier.map_or(0, |_| dialogue.record.context());
            this.state().meter.context = so_far + opening + text::tokens(prompt);
            this.admit().await?;
            dialogue.record.begin(&session.0)?;
            this.attend(&wire, &session, prompt, called, updated).await
        };
        let end = tokio::select! {
            end = talk => end?,
            Err(error) = this.listen(calls) => return Err(error),
        };
        let (code, complaint) = process.end();
        this.exit(end, dialogue::death(code, &complaint))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn opening_tokens(&self, system: &str) -> u64 {
        let size = |tool: &ToolSpec| {
            text::tokens(&tool.description) + text::tokens(&tool.schema.to_string())
        };
        text::tokens(system) + self.tools.iter().map(size).sum::<u64>() + Meter::OVERHEAD_TOKENS
    }

    fn servers(&self) -> Vec<McpServer> {
        let relay = McpServerStdio::new(SERVER, &self.dialogue.toolbox.tether.program)
            .args(server_arguments())
            .env(vec![EnvVariable::new(LINE, self.line.address())]);
        let is_wanted = !self.tools.is_empty() && !self.installed.client.starts_server;
        Vec::from_iter(is_wanted.then_some(McpServer::Stdio(relay)))
    }

    /// Serves the tools to each relay that the client starts.
    async fn listen(&self, calls: UnboundedSender<Invocation<Said>>) -> Result<Infallible> {
        let mut relays = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(()) = relays.next() => {}
                caller = self.line.accept() => {
                    relays.push(self.serve(caller.cannot("listen to the worker")?, calls.clone()));
                }
            }
        }
    }

    async fn serve(&self, stream: UnixStream, calls: UnboundedSender<Invocation<Said>>) {
        let mut stream = BufReader::new(stream);
        if let Some(Caller::Server(_)) = self.line.identify(&mut stream).await {
            self.state().has_tools = true;
            mcp::serve(tokio::io::split(stream), self.tools.clone(), |_| false, calls).await;
        }
    }

    async fn attend(
        &self,
        wire: &Wire,
        session: &SessionId,
        prompt: &str,
        mut called: UnboundedReceiver<Invocation<Said>>,
        mut updated: UnboundedReceiver<SessionUpdate>,
    ) -> Result<End> {
        let mut reply = pin!(wire.prompt(session, dialogue::as_plain_words(prompt)));
        // A call that is left unanswered stays open until the client is gone, so that no model call follows it.
        let mut unanswered = None;
        let cut = {
            let mut calls = pin!(self.make_calls(&mut called, &mut unanswered));
            let (mut tick, mut last_sign) = (tokio::time::interval(TICK), Instant::now());
            loop {
                tokio::select! {
                    biased;
                    Some(update) = updated.recv() => {
                        last_sign = Instant::now();
                        self.note(update).await?;
                    }
                    reply = &mut reply => return Ok(End::Replied(reply)),
                    cut = &mut calls => break cut,
                    _ = tick.tick() => {
                        if !self.state().meter.reserved {
                            last_sign = Instant::now();
                        } else if last_sign.elapsed() > self.installed.stall {
                            break Err(self.silence());
                        }
                    }
                }
            }
        };
        wire.cancel(session);
        let _ = timeout(TO_STOP, reply).await;
        cut.map(End::Cut)
    }

    fn exit(&self, end: End, death: Ending) -> Result<Exit> {
        let ending = |error: WireError| {
            if is_incoming_transport_closed(&error) || is_connection_terminated(&error) {
                return death;
            }
            let details = error.data.map(|data| data.to_string()).unwrap_or_default();
            Ending::Failed(format!("{} {details}", error.message))
        };
        let reply = match end {
            End::Cut(exit) => return Ok(exit),
            End::NoSession(error) => return Ok(Exit::NeverBegan(ending(error))),
            End::Replied(reply) => reply,
        };
        match &reply {
            Ok(reply) => {
                self.reply_began()?;
                self.settle_last(reply.usage.as_ref())?;
            }
            Err(_) => self.release()?,
        }
        let state = std::mem::take(&mut *self.state());
        let failed = |why: &str| Exit::Failed(Ending::Failed(why.to_owned()), None);
        Ok(match reply.map(|reply| reply.stop_reason) {
            _ if state.is_waiting => Exit::Rest(Rest::Waiting),
            Err(error) => Exit::Failed(ending(error), None),
            Ok(_) if !state.has_tools && !self.tools.is_empty() => {
                failed("it did not start the MCP server that has the agent's tools")
            }
            Ok(StopReason::Refusal) => failed("its model refused to answer"),
            Ok(StopReason::MaxTurnRequests) => Exit::Failed(Ending::Turns, None),
            Ok(_) => Exit::Said(state.said),
        })
    }

    fn never_started(&self) -> Error {
        let (client, seconds) = (self.installed.client, TO_START.as_secs());
        Error::failed(format!("{client} was not ready after {seconds} seconds")).hint(format!(
            "See that `{}` starts by itself, then go on with `crewbook resume`.",
            client.name()
        ))
    }

    /// Some clients try a failing provider for ever, and say nothing of it.
    fn silence(&self) -> Error {
        let (client, seconds) = (self.installed.client, self.installed.stall.as_secs());
        Error::failed(format!("{client} has had nothing from its model for {seconds} seconds"))
            .hint("Wait until its provider answers again, then go on with `crewbook resume`.")
            .caused_by(Outage::Indefinite)
    }
}
