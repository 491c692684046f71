//! Clients that speak the Agent Client Protocol, as workers.
//!
//! The protocol's permission requests are no gate: clients act without asking. So each is started in
//! an empty folder with every tool of its own switched off, and is given Crewbook's over MCP. A
//! [`Description`] says how that is done. A further client is a file like `opencode.rs`, a variant of
//! `Provider`, and an entry in [`CLIENTS`].

pub mod gemini;
pub mod opencode;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crewbook_folder::Result;
use crewbook_folder::spec::Provider;

use crate::Version;

pub static CLIENTS: [&Description; 2] = [&opencode::DESCRIPTION, &gemini::DESCRIPTION];

/// The name under which such a client knows the one MCP server that has all of an agent's tools.
pub const SERVER: &str = "crew";

/// The arguments with which Crewbook is that server.
pub fn server_arguments() -> Vec<String> {
    vec!["mcp".to_owned(), format!("--worker={SERVER}")]
}

#[derive(Debug)]
pub struct Description {
    pub title: &'static str,
    pub provider: Provider,
    /// Its package on npm.
    pub package: &'static str,
    /// The versions on which its own tools are known to be off. The first is the one that is tested.
    pub versions: Range<Version>,
    /// What it puts before the name of a tool of [`SERVER`], for its model.
    pub tool_prefix: &'static str,
    /// The variable that moves its home, if it writes there even when asked for its version.
    pub home_variable: Option<&'static str>,
    /// Its invocation names [`SERVER`], so a session does not.
    pub starts_server: bool,
    pub own_tools: OwnTools,
    pub usage: Reported,
    /// A first step for an owner whose login was refused, such as "Run `x login`".
    pub sign_in: &'static str,
    /// How to start it with its own tools off, or why that cannot be done.
    pub invocation: fn(&Launch) -> Result<Invocation>,
}

/// Some of the tools that are switched off, which the drill calls all the same.
#[derive(Debug)]
pub struct OwnTools {
    pub read: &'static str,
    pub write: &'static str,
    pub shell: &'static str,
    /// The field in which the first two take a path.
    pub path_field: &'static str,
}

/// What the usage in the reply to a prompt covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reported {
    LastCall,
    WholePrompt,
}

pub struct Launch<'a> {
    /// Where the client starts. It is outside the project, and the same at each start.
    pub empty: &'a Path,
    /// A private folder, for this start alone.
    pub scratch: &'a Path,
    /// A private folder of this client's that lasts, for what a later start must find again.
    pub lasting: &'a Path,
    /// Crewbook itself.
    pub program: &'a Path,
    /// A file name that no other task has, in any project.
    pub task: &'a str,
    pub system: &'a str,
    /// With none, the owner's choice in the client.
    pub model: Option<&'a str>,
    /// The tools of [`SERVER`], without the prefix.
    pub tools: &'a [&'a str],
    /// The owner's environment, with `HOME`.
    pub variables: &'a BTreeMap<String, String>,
    /// Random, and for this start alone.
    pub secret: &'a str,
}

#[derive(Debug, Default)]
pub struct Invocation {
    pub arguments: Vec<String>,
    /// Set on top of the owner's.
    pub variables: Vec<(String, String)>,
    /// The owner's variables that the client must not get.
    pub unset: Vec<String>,
    /// To be written first, with their folders.
    pub files: Vec<(PathBuf, String)>,
    /// Symbolic links to make beside those files, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Description {
    pub fn of(provider: Provider) -> Option<&'static Self> {
        CLIENTS.into_iter().find(|client| client.provider == provider)
    }

    /// Its command.
    pub fn name(&self) -> &'static str {
        self.provider.name()
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.title)
    }
}
