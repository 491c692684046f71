//! What waits for the owner, and what the owner said.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::change::Change;
use crate::config::Check;
use crate::finding::{Report, Severity};
use crate::proposal::Proposal;
use crate::{Hash, Id, redact, text};

/// Of a report, beside any more that are red.
const FINDINGS_SHOWN: usize = 12;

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
    Question {
        text: String,
    },
    /// An action that the gate leaves to the owner.
    Permission {
        action: String,
        reason: String,
        grants: Vec<Grant>,
    },
    /// A command that the sandbox seems to have stopped, and what a rerun would be given.
    Rerun {
        command: String,
        evidence: String,
        grants: Vec<Grant>,
    },
    /// Protected files that changed during a command. The old versions go back, and the new are kept.
    Change {
        command: String,
        changes: Vec<Change>,
    },
    /// Settings that may have come from a stranger.
    Trust {
        settings: Vec<String>,
    },
    /// One of the project's MCP servers, which may have come from a stranger too.
    Server {
        name: String,
        definition: String,
    },
    /// A change to a governed file.
    Proposal(Proposal),
    /// What a plan leaves to the owner.
    Decision(Decision),
    /// Finished work, which touches the owner's checkout only once it is accepted.
    Branch(Branch),
    Report(Report),
    /// Work in the owner's files that its proof leaves in doubt.
    Proof {
        title: String,
        receipt: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    /// The commits that it started from, and that was checked.
    pub base: String,
    pub commit: String,
    pub report: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// What the inbox calls it, such as `gate`.
    pub label: String,
    pub title: String,
    pub text: String,
    /// A list that can be decided item by item.
    pub items: Vec<String>,
    /// A file's name and content, which the owner may edit.
    pub draft: Option<(String, Hash)>,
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
    /// A host on the network, for commands, as in `sandbox.domains`.
    Domain(String),
    /// A port on this machine, for commands, as in `sandbox.ports`.
    Port(u16),
    /// One of the owner's variables, for commands, as in `sandbox.env`.
    Variable(String),
    /// Commands that these rules, from one of the project's Claude Code settings files, allow.
    Rules {
        file: String,
        allow: Vec<String>,
    },
}

impl Grant {
    /// Whether it is opened for this check, once the owner has given it.
    pub fn covers_check(&self, check: &Check) -> bool {
        match self {
            Self::Network(command) => *command == check.command,
            other => other.lasts_for_the_run(),
        }
    }

    /// Whether a yes covers the run's later commands too, and not only the one that asked.
    pub fn lasts_for_the_run(&self) -> bool {
        matches!(self, Self::Domain(_) | Self::Port(_) | Self::Variable(_))
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(words) => write!(f, "run `{words} …`"),
            Self::Script(text) => write!(f, "run exactly `{text}`"),
            Self::Network(words) => write!(f, "use the whole network in `{words} …`"),
            Self::Read(path) => write!(f, "read {path}"),
            Self::Write(path) => write!(f, "write to {path}"),
            Self::Host(host) => write!(f, "fetch from {host}"),
            Self::Rules { file, allow } => {
                let rules = text::list(allow.iter().map(|rule| format!("`{rule}`")));
                write!(f, "run what {file} allows ({rules})")
            }
            Self::Tool(name) => write!(f, "use {name}"),
            Self::Domain(host) => write!(f, "connect to {host}"),
            Self::Port(port) => write!(f, "connect to port {port} of this machine"),
            Self::Variable(name) => write!(f, "see your variable {name}"),
        }
    }
}

impl Question {
    /// With an id of its own.
    pub fn new(step: &str, subject: Subject) -> Self {
        Self { id: Id::random(), step: step.to_owned(), subject }
    }

    /// Names exactly what the owner is shown.
    pub fn hash(&self) -> Hash {
        Hash::of(serde_json::json!(self).to_string())
    }
}

impl Subject {
    pub fn kind(&self) -> &str {
        match self {
            Self::Decision(decision) => &decision.label,
            Self::Branch(_) => "branch",
            Self::Report(_) => "audit",
            Self::Proof { .. } => "proof",
            Self::Question { .. } => "question",
            Self::Permission { .. } => "permission",
            Self::Rerun { .. } => "rerun",
            Self::Change { .. } => "change",
            Self::Proposal(proposal) => proposal.kind(),
            Self::Trust { .. } | Self::Server { .. } => "trust",
        }
    }

    /// Whether a task waits for the answer.
    pub fn holds_up_work(&self) -> bool {
        match self {
            Self::Proposal(proposal) => {
                proposal.revision().is_some_and(|revision| revision.is_awaited)
            }
            other => !matches!(other, Self::Branch(_) | Self::Report(_) | Self::Proof { .. }),
        }
    }

    /// Whether the owner can approve it for good.
    pub fn allows_always(&self) -> bool {
        match self {
            Self::Permission { .. } => true,
            Self::Rerun { grants, .. } => grants.iter().all(Grant::lasts_for_the_run),
            _ => false,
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
            Self::Decision(decision) => decision.title.clone(),
            Self::Report(report) => report.title.clone(),
            Self::Branch(branch) => format!("Merge {} into your checkout", branch.name),
            Self::Proof { title, .. } => format!("Accept the work on: {title}"),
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
        text::headline(&redact(&title), 100)
    }

    /// All that the owner needs in order to decide. Nothing that an approval would do is cut, so
    /// secrets are taken out only where the text is no more than an agent's words.
    pub fn details(&self) -> String {
        match self {
            Self::Question { .. } | Self::Report(_) | Self::Branch(_) | Self::Proof { .. } => {
                redact(&self.verbatim()).into_owned()
            }
            _ => self.verbatim(),
        }
    }

    fn verbatim(&self) -> String {
        let needs = text::list(self.grants());
        match self {
            Self::Decision(Decision { title, text, items, .. }) => {
                let items: String =
                    (1..).zip(items).map(|(number, item)| format!("\n{number}. {item}")).collect();
                format!("{title}\n\n{text}\n{items}").trim_end().to_owned()
            }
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
                    "Protected files changed while this ran: {command}\n{}\n\nCrewbook puts \
                     the old versions back, and no agent works until it has. Approve to keep the \
                     new ones.",
                    files.collect::<String>()
                )
            }
            Self::Proposal(proposal) => proposal.details(),
            Self::Report(Report { title, findings, notes }) => {
                let next = if findings.is_empty() {
                    ""
                } else {
                    "Approve to hand the findings to the administrator. `crewbook audit waive ID` \
                     waives one."
                };
                let red =
                    findings.iter().filter(|finding| finding.severity == Severity::Red).count();
                let (shown, more) = findings.split_at(red.max(FINDINGS_SHOWN).min(findings.len()));
                let more = (!more.is_empty())
                    .then(|| format!("`crewbook audit --all` lists {} more.", more.len()));
                let parts = [
                    title.clone(),
                    shown
                        .iter()
                        .map(ToString::to_string)
                        .chain(more)
                        .collect::<Vec<_>>()
                        .join("\n"),
                    notes.clone(),
                    next.to_owned(),
                ];
                parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
            }
            Self::Branch(Branch { name, base, report, .. }) => format!(
                "{report}\n\n`git diff {base:.10} {name}` shows it. Approve to merge it into your \
                 checkout. If you reject it, the branch stays."
            ),
            Self::Proof { receipt, .. } => format!(
                "{receipt}\n\nApprove if that is what you asked for, and the run is done. If you \
                 reject it, the files stay as they are, and `crewbook undo` takes them back."
            ),
            Self::Server { name, definition } => format!(
                "An agent would use the MCP server `{name}` in .mcp.json. It runs with your \
                 rights, outside the sandbox.\n\n{definition}"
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
    /// A decision's draft or checklist, as the owner left it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited: Option<Hash>,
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
    Dashboard,
}
