//! How Claude Code and Codex speak: their hooks, tools, flags and streams.
//!
//! A [`Client`] names one of them, and its [`Description`] says what it can do and where it keeps
//! its files. [`hook`] has what a client gives a hook and how a hook answers, and [`Native`] is what a
//! call of one of its own tools would do. [`worker`] starts a client and reads its stream,
//! [`transcript`] reads its saved conversations, and [`install`] merges Crewbook into its settings.
//! A further client is a file like `claude.rs`, and a variant of `Client`. Those that are only
//! workers, and speak the Agent Client Protocol, are in [`acp`].
//!
//! This crate holds no policy and starts no process. Clients change often, so every reader passes
//! over what it does not know.

pub mod acp;
pub mod claude;
pub mod codex;
pub mod description;
mod fault;
pub mod hook;
pub mod install;
pub mod json;
mod native;
pub mod permissions;
pub mod settings;
pub mod shell;
pub mod transcript;
pub mod worker;

use std::fmt;
use std::str::FromStr;

use crewbook_folder::Error;
use crewbook_folder::spec::Provider;
use serde::{Deserialize, Serialize};

pub use self::description::Description;
pub use self::fault::HookFault;
pub use self::native::Native;

/// Starts whatever Crewbook adds to a conversation, so that it is never captured as part of one.
pub const PREFACE: &str = "[Crewbook]";

/// The name under which a client knows Crewbook's MCP server.
pub const SERVER: &str = "crewbook";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Client {
    Claude,
    Codex,
}

impl Client {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];

    pub fn of(provider: Provider) -> Option<Self> {
        Self::ALL.into_iter().find(|client| client.provider() == provider)
    }

    pub fn describe(self) -> &'static Description {
        match self {
            Self::Claude => &claude::DESCRIPTION,
            Self::Codex => &codex::DESCRIPTION,
        }
    }

    pub fn provider(self) -> Provider {
        self.describe().provider
    }

    /// Its command.
    pub fn name(self) -> &'static str {
        self.provider().name()
    }

    /// Its package on npm.
    pub fn package(self) -> &'static str {
        self.describe().package
    }

    /// Whether this is one of the subagents that the client comes with.
    pub fn has_built_in(self, agent: &str) -> bool {
        self.describe().built_in_agents.contains(&agent)
    }

    /// The oldest version on which the gate and the budget are known to hold.
    pub fn oldest(self) -> Version {
        self.describe().oldest
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.describe().title)
    }
}

impl FromStr for Client {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|client| client.name().eq_ignore_ascii_case(typed)).ok_or_else(
            || Error::usage(format!("`{typed}` is not a client")).hint("Use claude or codex."),
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version([u32; 3]);

impl Version {
    /// The first version in what `--version` printed.
    pub fn find(printed: &str) -> Option<Self> {
        printed.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
            let parts: Option<Vec<u32>> = word.split('.').map(|part| part.parse().ok()).collect();
            parts?.try_into().ok().map(Self)
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        let found = |printed| Version::find(printed).unwrap();
        assert!(found("2.1.99 (Claude Code)") < Client::Claude.oldest());
        assert!(found("codex-cli 0.1000.0-alpha.2") > Client::Codex.oldest());
        assert_eq!(Version::find("node 20: not found"), None);
    }
}
