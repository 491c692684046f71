//! How a task ends.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Id;

/// The completion signal, in the form that task files and the journal record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub signal: Ending,
    pub agent_id: String,
    pub task_id: Id,
    /// The agent that delegated the task.
    pub parent_id: Option<String>,
    pub timestamp: Timestamp,
    pub payload: Payload,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Done,
    #[serde(alias = "needs_review")]
    NeedsReview,
    Blocked,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Done => "done",
            Self::NeedsReview => "needs-review",
            Self::Blocked => "blocked",
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Payload {
    pub summary: String,
    pub artifacts: Vec<String>,
    pub blockers: Vec<String>,
    /// What Crewbook found when it checked the work. No agent writes this.
    pub review_notes: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Debrief {
    pub task: String,
    pub discovered: String,
    pub patterns: String,
    pub next_time: String,
}

impl Debrief {
    pub fn fields(&self) -> [(&'static str, &str); 4] {
        [
            ("task", &self.task),
            ("discovered", &self.discovered),
            ("patterns", &self.patterns),
            ("next_time", &self.next_time),
        ]
    }
}
