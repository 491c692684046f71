//! One process of a worker, from its start to its end.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::pin::Pin;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crewbook_folder::delay::{Delay, Next};
use crewbook_folder::{Context, Result, text};
use crewbook_gate::Tool;
use crewbook_gate::sandbox::Input;
use crewbook_hosts::worker::{Ending, LINE, Launch, Report, Stream};
use crewbook_hosts::{Client, Description, SERVER};
use crewbook_model::ToolSpec;
use crewbook_workplace::process::Companion;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::Worker;
use super::meter::Meter;
use super::shell::StandIn;
use crate::dialogue::line::Line;
use crate::dialogue::{self, Exit};
use crate::{Desk, Rest, tools};

const TICK: Duration = Duration::from_millis(50);
/// How long a client gets for what takes it an instant.
pub(super) const SLOWEST: Duration = Duration::from_secs(60);

pub(super) struct ClientProcess<'a, D> {
    pub(super) worker: &'a Worker<'a, D>,
    pub(super) desk: &'a D,
    pub(super) client: Client,
    pub(super) about: &'static Description,
    pub(super) line: Line,
    /// Each MCP server's tools, by their full names if it is not Crewbook's own.
    pub(super) servers: Vec<(&'a str, Vec<ToolSpec>)>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) meter: Meter,
    /// A hook has called, so hooks are on.
    pub(super) greeted: bool,
    /// The calls that a hook has seen.
    pub(super) judged: HashSet<String>,
    /// The edits that were allowed, and whether the client has made each.
    pub(super) edits: HashMap<String, bool>,
    pub(super) stand_ins: HashMap<String, StandIn>,
    refused_logins: usize,
    /// When the model first failed, and when the client or its provider will next let it be tried.
    failing_since: Option<Timestamp>,
    next_try: Option<Timestamp>,
    /// How many commands are under way.
    pub(super) commands: usize,
    /// Set once a call waits: how many replies there had been by then.
    pub(super) waiting_since: Option<usize>,
    /// How the stretch ends, once that is known.
    pub(super) outcome: Option<Result<Rest>>,
    /// When the client is ended, if it has not ended itself.
    pub(super) deadline: Option<Instant>,
    calls: HashMap<String, String>,
    session: Option<String>,
    arriving: String,
    said: String,
    ending: Option<Ending>,
}

type Handler<'a> = Pin<Box<dyn Future<Output = Result<()>> + Send + 'a>>;

impl<'a, D: Desk> ClientProcess<'a, D> {
    pub(super) async fn work(
        worker: &'a Worker<'a, D>,
        system: &str,
        prompt: &str,
        session: Option<&str>,
    ) -> Result<Exit> {
        let mut servers = worker.dialogue.toolbox.server_tools().await;
        servers.push((
            SERVER,
            tools::specs_for(worker.dialogue.toolbox.desk.agent(), &worker.served())?,
        ));
        let (desk, client) = (worker.dialogue.toolbox.desk, worker.installed.client);
        let line = Line::open().cannot("open a socket for the worker")?;
        let this = Self {
            worker,
            desk,
            client,
            about: client.describe(),
            line,
            servers,
            state: Mutex::default(),
        };

        let news = text::tokens(prompt) + if session.is_none() { text::tokens(system) } else { 0 };
        this.admit(news).await?;
        // Declared first, so that the client is gone before a handler lets go of the project.
        let mut handlers = FuturesUnordered::new();
        let command = this.command(system, prompt, session);
        let (process, output) =
            command.and_then(Companion::start).cannot(format_args!("start {client}"))?;
        this.attend(output, &mut handlers).await?;
        let (code, complaint) = process.end();
        drop(handlers);
        this.exit(code, &complaint)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn command(
        &self,
        system: &str,
        prompt: &str,
        session: Option<&str>,
    ) -> std::io::Result<Command> {
        let (toolbox, installed) = (&self.worker.dialogue.toolbox, self.worker.installed);
        let (project, scratch) = (&toolbox.resolver.project, self.line.folder());
        let native = toolbox.job.tools.iter().filter(|tool| self.worker.is_native(**tool));
        let inside =
            toolbox.resolver.secrets.iter().filter(|path| path.starts_with(project.root()));
        let private = ["crew/.local", "crew/.cache"].map(|path| project.path(path));
        let private = private.into_iter().chain(toolbox.resolver.dotenv_files());
        let invocation = Launch {
            program: &toolbox.tether.program,
            scratch,
            model: Some(toolbox.job.model.id.as_str()).filter(|id| !id.is_empty()),
            effort: toolbox.job.effort,
            session,
            system,
            tools: &native.map(|tool| tool.name()).collect::<Vec<_>>(),
            servers: &self.servers.iter().map(|(name, _)| *name).collect::<Vec<_>>(),
            hidden: &inside.cloned().chain(private).collect::<Vec<_>>(),
            trust: installed.trust.as_deref(),
            own_servers: &installed.own_servers,
        }
        .invocation_keeping(self.client, &installed.kept);
        invocation.files.iter().try_for_each(|(path, content)| fs::write(path, content))?;
        fs::write(scratch.join("prompt"), dialogue::as_plain_words(prompt))?;

        let input = Input::File(scratch.join("prompt"));
        let mut command = toolbox.tether.command(&installed.path, project.root(), input)?;
        command
            .args(invocation.arguments)
            .envs(&installed.kept.variables)
            .envs(invocation.variables)
            .env(LINE, self.line.address());
        dialogue::withhold_forge_tokens(&mut command);
        Ok(command)
    }

    /// Returns when the client has ended, or is to be ended.
    async fn attend<'s>(
        &'s self,
        output: Receiver,
        handlers: &mut FuturesUnordered<Handler<'s>>,
    ) -> Result<()> {
        let (mut lines, mut stream) =
            (BufReader::new(output).split(b'\n'), Stream::new(self.client));
        let (calls, mut called) = mpsc::unbounded_channel();
        let mut tick = tokio::time::interval(TICK);
        while self.state().deadline.is_none_or(|deadline| Instant::now() < deadline) {
            tokio::select! {
                biased;
                line = lines.next_segment() => match line.cannot("read from the worker")? {
                    Some(line) => stream.read(&line).into_iter().try_for_each(|report| self.note(report))?,
                    None => break,
                },
                Some(handled) = handlers.next() => handled?,
                Some(call) = called.recv() => handlers.push(Box::pin(self.invoke(call))),
                caller = self.line.accept() => {
                    let caller = caller.cannot("listen to the worker")?;
                    handlers.push(Box::pin(self.answer(caller, calls.clone())));
                }
                _ = tick.tick() => self.read_transcript()?,
            }
            if std::mem::take(&mut self.state().meter.overdue) && self.state().ending.is_none() {
                handlers.push(Box::pin(self.admit(0)));
            }
        }
        self.read_transcript()
    }

    fn note(&self, report: Report) -> Result<()> {
        if matches!(report, Report::Replying | Report::Said(_) | Report::Calls { .. }) {
            self.worker.dialogue.prompt_arrived()?;
        }
        let mut state = self.state();
        match report {
            Report::Session(id) => {
                self.worker.dialogue.record.begin(&id)?;
                state.session = Some(id);
            }
            Report::Model(model) => self.desk.served_by(&model),
            Report::NextTry(moment) => state.next_try = Some(moment),
            Report::Replying => {
                state.failing_since = None;
                state.arriving.clear();
                state.said.clear();
                self.desk.show_reply("");
            }
            Report::Piece(piece) => {
                state.arriving.push_str(&piece);
                self.desk.show_reply(&state.arriving);
            }
            Report::Said(said) => {
                // Some clients give no pieces, only the whole.
                if !state.arriving.ends_with(&said) {
                    self.desk.show_reply(&said);
                }
                state.said = said;
            }
            Report::Calls { .. } if !state.greeted => {
                return Err(self.worker.installed.ungoverned());
            }
            Report::Calls { id, tool } => state.calls.extend(id.map(|id| (id, tool))),
            Report::Returned { id, ok } => {
                state.edits.entry(id.clone()).and_modify(|made| *made = true);
                match (state.judged.remove(&id), state.calls.remove(&id)) {
                    (false, Some(_)) if ok => return Err(self.worker.installed.ungoverned()),
                    // The client refused it first, as it does a tool that it was not given.
                    (false, Some(tool)) => {
                        self.desk.record(&text::headline(&tool, 80), "", false, None)?
                    }
                    _ => {}
                }
            }
            Report::Searched(query) => self.desk.record(
                Tool::WebSearch.name(),
                &text::headline(&query, 200),
                true,
                None,
            )?,
            Report::Retrying(why) => {
                self.desk.show(&format!("tries again: {why}"));
                let (now, cause) = (Timestamp::now(), text::headline(&why, 400));
                let next = Next::Retry { until: state.next_try.unwrap_or(now).max(now) };
                let since = *state.failing_since.get_or_insert(now);
                self.desk.delayed(Delay { since, cause, next })?;
                // One more try may renew a login. Claude Code would go on for three minutes.
                state.refused_logins += usize::from(why == "authentication_failed");
                if state.refused_logins == 2 && state.ending.is_none() {
                    (state.ending, state.deadline) =
                        (Some(Ending::Failed(why)), Some(Instant::now()));
                }
            }
            Report::Ended(ending) => {
                state.ending = Some(ending);
                // It has only its records left to save.
                state.deadline = Some(Instant::now() + Duration::from_secs(5));
            }
            Report::Used(usage) => {
                drop(state);
                self.used(usage)?;
            }
            Report::Total(total) => {
                drop(state);
                self.top_up(total)?;
            }
        }
        Ok(())
    }

    fn exit(&self, code: Option<i32>, complaint: &str) -> Result<Exit> {
        // A call that was cut off keeps its reservation, and is charged as on the built-in loop.
        let orderly = {
            let state = self.state();
            state.ending.is_some() || state.outcome.is_some() || state.session.is_none()
        };
        if orderly {
            self.release()?;
        }
        let state = std::mem::take(&mut *self.state());
        let died = || dialogue::death(code, complaint);
        Ok(match (state.outcome, state.ending) {
            (Some(outcome), _) => Exit::Rest(outcome?),
            (None, _) if state.waiting_since.is_some() => Exit::Rest(Rest::Waiting),
            (None, Some(Ending::Completed)) if !state.greeted => {
                return Err(self.worker.installed.ungoverned());
            }
            (None, Some(Ending::Completed)) => Exit::Said(state.said),
            (None, ending) if state.session.is_none() => {
                Exit::NeverBegan(ending.unwrap_or_else(died))
            }
            (None, ending) => Exit::Failed(ending.unwrap_or_else(died), state.next_try),
        })
    }

    /// Waits until something holds of the state. False if it did not in time.
    pub(super) async fn until(&self, limit: Duration, holds: impl Fn(&State) -> bool) -> bool {
        let deadline = Instant::now() + limit;
        while !holds(&self.state()) {
            if Instant::now() >= deadline {
                return false;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        true
    }
}
