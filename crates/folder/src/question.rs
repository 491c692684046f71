//! What waits for the owner, and what the owner said.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::change::Change;
use crate::proposal::Proposal;
use crate::{Hash, Id, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: Id,
    /// The tool call that waits for the answer.
    pub step: String,
    pub subject: Subject,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Subject {
    /// An agent's own question.
    Question { text: String },
    /// An action that the gate leaves to the owner.
    Permission { action: String, reason: String, grants: Vec<Grant> },
    /// A command that the sandbox seems to have stopped, and what a rerun would be given.
    Rerun { command: String, evidence: String, grants: Vec<Grant> },
    /// Protected files that changed during a command. They were put back, and the new versions kept.
    Change { command: String, changes: Vec<Change> },
    /// Settings that may have come from a stranger.
    Trust { settings: Vec<String> },
    /// One of the project's MCP servers, which may have come from a stranger too.
    Server { name: String, definition: String },
    /// A change to a governed file. No task waits for it.
    Proposal(Proposal),
}

/// One thing that the owner can allow.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grant {
    /// Commands that start with these words.
    Command(String),
    /// Exactly this shell text.
    Script(String),
    /// The network, for commands that start with these words.
    Network(String),
    /// A path outside the project.
    Read(String),
    /// A folder outside the project.
    Write(String),
    /// A private address, with its port.
    Host(String),
    Tool(String),
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(words) => write!(f, "run `{words} …`"),
            Self::Script(text) => write!(f, "run exactly `{text}`"),
            Self::Network(words) => write!(f, "use the network in `{words} …`"),
            Self::Read(path) => write!(f, "read {path}"),
            Self::Write(path) => write!(f, "write to {path}"),
            Self::Host(host) => write!(f, "fetch from {host}"),
            Self::Tool(name) => write!(f, "use {name}"),
        }
    }
}

impl Question {
    /// Names exactly what the owner is shown.
    pub fn hash(&self) -> Hash {
        Hash::of(serde_json::json!(self).to_string())
    }
}

impl Subject {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Question { .. } => "question",
            Self::Permission { .. } => "permission",
            Self::Rerun { .. } => "rerun",
            Self::Change { .. } => "change",
            Self::Proposal(proposal) => proposal.kind(),
            Self::Trust { .. } | Self::Server { .. } => "trust",
        }
    }

    pub fn proposal(&self) -> Option<&Proposal> {
        match self {
            Self::Proposal(proposal) => Some(proposal),
            _ => None,
        }
    }

    pub fn grants(&self) -> &[Grant] {
        match self {
            Self::Permission { grants, .. } | Self::Rerun { grants, .. } => grants,
            _ => &[],
        }
    }

    pub fn title(&self) -> String {
        let title = match self {
            Self::Question { text } => text.clone(),
            Self::Permission { action, .. } => format!("Allow {action}"),
            Self::Rerun { command, .. } => format!("Run again with more access: {command}"),
            Self::Change { changes, .. } => {
                format!("Keep the change to {}", text::list(changes.iter().map(|c| &c.path)))
            }
            Self::Proposal(proposal) => proposal.title(),
            Self::Server { name, .. } => format!("Trust the MCP server {name}"),
            Self::Trust { .. } => "Trust the settings in crew/crew.toml".to_owned(),
        };
        text::headline(&title, 100)
    }

    /// All that the owner needs in order to decide. Nothing is cut.
    pub fn details(&self) -> String {
        let needs = text::list(self.grants());
        match self {
            Self::Question { text } => text.clone(),
            Self::Permission { action, reason, .. } => {
                format!("{action}\n\nWhy it asks: {reason}\nIt needs to: {needs}")
            }
            Self::Rerun { command, evidence, .. } => {
                format!("{command}\n\nIt failed with: {evidence}\nOne rerun could: {needs}")
            }
            Self::Change { command, changes } => {
                let files = changes.iter().map(|c| format!("\n- {} {}", c.verb(), c.path));
                format!(
                    "Protected files changed while this ran: {command}\n{}\n\nThey are as they \
                     were before, and the new versions are held. Approve to put those in place.",
                    files.collect::<String>()
                )
            }
            Self::Proposal(proposal) => proposal.details(),
            Self::Server { name, definition } => format!(
                "An agent would use the MCP server `{name}` in .mcp.json. It runs with your rights, \
                 outside the sandbox.\n\n{definition}"
            ),
            Self::Trust { settings } => {
                format!("These settings would let Crewbook:\n- {}", settings.join("\n- "))
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub reply: Reply,
    /// The [`Question::hash`] of what was answered.
    pub hash: Hash,
    pub channel: Channel,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    Approved { always: bool },
    Rejected { reason: String },
    Text(String),
}

/// How an answer reached Crewbook.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Channel {
    /// At a prompt during the run.
    Terminal,
    /// Through `approve`, `reject` or `answer`.
    Command,
}
