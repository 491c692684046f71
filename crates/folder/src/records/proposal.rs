//! The only way in which an agent changes a governed file: it proposes, and the owner decides.

use serde::{Deserialize, Serialize};

use crate::change::Change;
use crate::playbook::Rule;
use crate::{redact, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub amendment: Amendment,
    /// The proposer's own words.
    pub reason: String,
}

/// What would change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Amendment {
    /// An entry for a memory file. It is added to whatever the file then holds, so that approving one
    /// does not make the next stale.
    Memory(Lesson),
    /// It is numbered when it is added, for the same reason.
    Rule(Rule),
    Files(Revision),
}

/// Changes to governed files, which are made together or not at all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// What the inbox calls it, such as `hire`.
    pub label: String,
    pub title: String,
    pub changes: Vec<Change>,
    /// What Crewbook and the auditor make of it.
    pub review: Vec<String>,
    /// The safety rails that it lowers, which the owner must confirm as such.
    pub rails: Vec<String>,
    /// Whether a task waits for the answer.
    pub is_awaited: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    /// Whose memory.
    pub agent: String,
    pub shelf: Shelf,
    /// On one line.
    pub text: String,
    /// Such as "from task k3j2h4g5".
    pub origin: String,
}

/// A section of a memory file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shelf {
    Instruction,
    #[default]
    Lesson,
    Pattern,
}

impl Shelf {
    pub const ALL: [Self; 3] = [Self::Instruction, Self::Lesson, Self::Pattern];

    pub fn heading(self) -> &'static str {
        match self {
            Self::Instruction => "Standing instructions",
            Self::Lesson => "Lessons",
            Self::Pattern => "Proven patterns",
        }
    }
}

impl Proposal {
    pub fn lesson(&self) -> Option<&Lesson> {
        if let Amendment::Memory(lesson) = &self.amendment { Some(lesson) } else { None }
    }

    pub fn revision(&self) -> Option<&Revision> {
        if let Amendment::Files(revision) = &self.amendment { Some(revision) } else { None }
    }

    pub(crate) fn kind(&self) -> &str {
        match &self.amendment {
            Amendment::Memory(_) => "memory",
            Amendment::Rule(_) => "rule",
            Amendment::Files(revision) => &revision.label,
        }
    }

    pub(crate) fn title(&self) -> String {
        match &self.amendment {
            Amendment::Files(revision) => revision.title.clone(),
            Amendment::Rule(rule) => format!("A rule for {}: {}", rule.playbook, rule.text),
            Amendment::Memory(Lesson { agent, text, .. }) => {
                format!("Remember, for {agent}: {text}")
            }
        }
    }

    pub(crate) fn details(&self) -> String {
        let why = if self.reason.is_empty() {
            String::new()
        } else {
            format!("\nWhy: {}", text::headline(&redact(&self.reason), 1000))
        };
        match &self.amendment {
            Amendment::Files(Revision { title, review, rails, .. }) => {
                let rails = rails.iter().map(|rail| format!("\nLOWERS A SAFETY RAIL: {rail}"));
                format!(
                    "{title}{why}{}",
                    review
                        .iter()
                        .map(|note| format!("\nReview: {note}"))
                        .chain(rails)
                        .collect::<String>()
                )
            }
            Amendment::Rule(Rule {
                playbook,
                text,
                evidence,
                confidence,
                risk,
                episodes,
                supersedes,
            }) => {
                let old = supersedes
                    .map(|number| format!(", in place of rule {number}"))
                    .unwrap_or_default();
                format!(
                    "{text}\n\nFor the playbook of {playbook}{old}. Confidence {confidence}, risk \
                     {risk}.\nEvidence: {evidence}\nEpisodes: {}{why}",
                    text::list(episodes)
                )
            }
            Amendment::Memory(Lesson { agent, shelf, text, origin }) => {
                format!(
                    "{text}\n\nFor the memory of {agent}, under \"{}\", {origin}.{why}",
                    shelf.heading()
                )
            }
        }
    }
}
