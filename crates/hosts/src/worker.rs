//! A client as a worker: how it is started, and what it reports.

use std::path::{Path, PathBuf};

use crewbook_folder::price::Usage;
use crewbook_folder::profile::Effort;
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::Client;
use crate::hook::{self, Event};
use crate::settings::Kept;
use crate::shell::{failing_closed, quote};

/// Holds the address at which a worker's hooks and MCP servers reach their task.
pub const LINE: &str = "CREWBOOK_WORKER";

/// A call may wait for checks and for other tasks. The run's limit on minutes ends it sooner.
pub(crate) const PATIENCE_SECONDS: u64 = 86_400;

pub struct Launch<'a> {
    /// Crewbook's own executable.
    pub program: &'a Path,
    /// A private folder, for this start alone.
    pub scratch: &'a Path,
    /// With none, the client's default.
    pub model: Option<&'a str>,
    pub effort: Option<Effort>,
    /// The conversation to go on with.
    pub session: Option<&'a str>,
    pub system: &'a str,
    /// The client's own tools to offer, by Claude Code's names.
    pub tools: &'a [&'a str],
    /// The MCP servers that `crewbook mcp` stands in for.
    pub servers: &'a [&'a str],
    /// What a search must leave out.
    pub hidden: &'a [PathBuf],
    /// Codex only: the result of [`crate::codex::hook_trust`].
    pub trust: Option<&'a str>,
    /// Codex only: the MCP servers in the owner's own configuration.
    pub own_servers: &'a [String],
}

/// The prompt goes to its standard input.
#[derive(Debug, Default)]
pub struct Invocation {
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
    /// To be written first.
    pub files: Vec<(PathBuf, String)>,
}

/// Something that a worker reports.
#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Session(String),
    Model(String),
    /// A reply begins to arrive.
    Replying,
    /// A piece of it.
    Piece(String),
    /// A model call is over.
    Used(Usage),
    /// The latest text of a reply, whole.
    Said(String),
    /// The model calls a tool. Only Claude Code gives the id that its hook gets.
    Calls {
        id: Option<String>,
        tool: String,
    },
    Returned {
        id: String,
        ok: bool,
    },
    /// The provider searched the web, which passes no hook.
    Searched(String),
    Retrying(String),
    /// The model is not to be tried again before this.
    NextTry(Timestamp),
    /// All that the conversation has used, with the client's calls on the side.
    Total(Usage),
    Ended(Ending),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Completed,
    /// The client's own limit on turns.
    Turns,
    /// The client's own limit on dollars.
    Budget,
    Failed(String),
}

/// Reads a worker's standard output.
pub struct Stream {
    client: Client,
    /// Of the reply that is arriving.
    usage: Usage,
}

impl Stream {
    pub fn new(client: Client) -> Self {
        Self { client, usage: Usage::default() }
    }

    pub fn read(&mut self, line: &[u8]) -> Vec<Report> {
        let event: Value = crate::json::parse(line).unwrap_or_default();
        (self.client.describe().worker.reports)(&event, &mut self.usage)
    }
}

impl Launch<'_> {
    pub fn invocation(&self, client: Client) -> Invocation {
        self.invocation_keeping(client, &Kept::default())
    }

    pub fn invocation_keeping(&self, client: Client, kept: &Kept) -> Invocation {
        (client.describe().worker.invocation)(self, kept)
    }

    pub(crate) fn effort_name(&self) -> Option<String> {
        self.effort.map(|effort| format!("{effort:?}").to_lowercase())
    }

    pub(crate) fn server(&self, name: &str) -> Value {
        let arguments = ["mcp".to_owned(), format!("--worker={name}")];
        serde_json::json!({ "command": self.program.to_string_lossy(), "args": arguments })
    }
}

/// The `hooks` of a worker's settings.
pub(crate) fn hooks(client: Client, program: &Path, events: &[Event]) -> Map<String, Value> {
    let command = format!("{} hook {} --worker", quote(program), client.name());
    let entry = |&event: &Event| {
        let command =
            if event == Event::PreToolUse { failing_closed(&command) } else { command.clone() };
        (
            event.name(),
            [hook::registration(&command, PATIENCE_SECONDS, event == Event::PreToolUse)].into(),
        )
    };
    events.iter().map(entry).collect()
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
