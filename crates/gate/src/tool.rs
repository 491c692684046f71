use std::fmt;

use serde::{Deserialize, Serialize};

/// The tools that Crewbook provides. Work tools have Claude Code's names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tool {
    Read,
    Write,
    Edit,
    Glob,
    Grep,
    Bash,
    WebFetch,
    WebSearch,
    Skill,
    Delegate,
    Search,
    Brief,
    Propose,
    ProposeChange,
    Progress,
    AskOwner,
    Finish,
}

/// How a call of a tool ended.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Done(String),
    Failed(String),
    /// It has no result until a child task ends or the owner answers. The same call, made again
    /// in a later stretch, then gives that result.
    Waiting,
    /// The task is over.
    Finished,
}

/// Whether a call goes ahead.
#[derive(Debug, PartialEq)]
#[must_use]
pub enum Clearance {
    Allowed,
    /// With what the agent gets in its place.
    Stopped(Outcome),
}

impl Clearance {
    pub fn stopped(self) -> Option<Outcome> {
        match self {
            Self::Allowed => None,
            Self::Stopped(outcome) => Some(outcome),
        }
    }
}

impl Tool {
    pub const ALL: [Self; 17] = [
        Self::Read,
        Self::Write,
        Self::Edit,
        Self::Glob,
        Self::Grep,
        Self::Bash,
        Self::WebFetch,
        Self::WebSearch,
        Self::Skill,
        Self::Delegate,
        Self::Search,
        Self::Brief,
        Self::Propose,
        Self::ProposeChange,
        Self::Progress,
        Self::AskOwner,
        Self::Finish,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "Read",
            Self::Write => "Write",
            Self::Edit => "Edit",
            Self::Glob => "Glob",
            Self::Grep => "Grep",
            Self::Bash => "Bash",
            Self::WebFetch => "WebFetch",
            Self::WebSearch => "WebSearch",
            Self::Skill => "Skill",
            Self::Delegate => "delegate",
            Self::Search => "search",
            Self::Brief => "brief",
            Self::Propose => "propose",
            Self::ProposeChange => "propose_change",
            Self::Progress => "progress",
            Self::AskOwner => "ask_owner",
            Self::Finish => "finish",
        }
    }

    /// The tool that a model called.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| tool.name().eq_ignore_ascii_case(name))
    }

    /// The tools that a name in a profile stands for. Public profiles use other clients' names too.
    pub fn meant_by(name: &str) -> Vec<Self> {
        use Tool::*;
        let family = name.split('/').next().unwrap_or(name).to_lowercase().replace(['_', '-'], "");
        match family.as_str() {
            "edit" if name.contains('/') => vec![Write, Edit],
            "editfiles" => vec![Write, Edit],
            "multiedit" => vec![Edit],
            "writefile" | "createfile" => vec![Write],
            "readfile" | "view" => vec![Read],
            "ls" => vec![Glob],
            "search" | "codebase" => vec![Read, Glob, Grep],
            "shell" | "execute" | "runcommands" | "terminalcommand" | "runinterminal" => vec![Bash],
            "fetch" => vec![WebFetch],
            "web" => vec![WebFetch, WebSearch],
            "agent" | "task" | "runsubagent" => vec![Delegate],
            other => Self::named(other).into_iter().collect(),
        }
    }

    /// Every agent has these, whatever its profile lists.
    pub(crate) fn is_for_reporting(self) -> bool {
        matches!(
            self,
            Self::Search | Self::Propose | Self::Progress | Self::AskOwner | Self::Finish
        )
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
