//! What the journal records. `journal` exports these, and the modules below it use them from here.

mod blobs;
mod words;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::change::{Change, Version};
use crate::delay::Delay;
use crate::limits::Limits;
use crate::price::{Spend, Usage};
use crate::question::{Answer, Question};
use crate::signal::Signal;
use crate::spec::ModelSpec;
use crate::{Hash, Id, RelPath};

/// The newest format of entry that this build reads, and the one that it writes. Each format only
/// adds facts, so older entries are read as they are.
pub const FORMAT: u32 = 2;

/// One transaction: events of one run, and the file writes that belong to them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub format: u32,
    pub seq: u64,
    /// The hash of the entry before this one.
    pub prev: Option<Hash>,
    pub at: Timestamp,
    pub run: Id,
    pub events: Vec<Event>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Change>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    pub task: Id,
    #[serde(flatten)]
    pub fact: Fact,
}

/// Something that happened to a task. Facts about a whole run go on its first task.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Fact {
    Created(Order),
    /// The outputs of a task that was created without any.
    Declared {
        outputs: Vec<RelPath>,
    },
    /// A process took charge of the run. Whatever was running or paused is queued again.
    Driven {
        options: Options,
    },
    /// The process let go of the run, and its clock stopped.
    Rested,
    Started {
        model: ModelSpec,
    },
    /// What the agent works by.
    Briefed(Basis),
    /// From 1 to 5. A later one takes its place.
    Scored {
        score: f64,
        by: String,
        /// The score for each criterion, and what to improve.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        critique: String,
    },
    /// As `Started`, for a task that needs no model.
    Woken,
    /// What a plan found or decided. It reads this back, and does not look again.
    Noted {
        name: String,
        value: serde_json::Value,
    },
    /// The task waits for its children or for the owner.
    Waiting,
    Paused {
        reason: String,
    },
    Cancelled,
    Finished {
        signal: Signal,
        debrief: Option<Hash>,
    },
    /// The owner has accepted what a proof left in doubt, so a task that needed review is done.
    Accepted,
    Progress(Progress),
    /// A model call is about to start. `most` is held against the budget until it is settled, and
    /// `least` is charged if it never is.
    Reserved {
        most: Spend,
        least: Spend,
    },
    Spent {
        model: ModelSpec,
        usage: Usage,
        spend: Spend,
    },
    /// The task's model is silent, or has failed.
    Delayed(Delay),
    /// It has begun to answer after a silence.
    Recovered,
    Called {
        tool: String,
        target: String,
        ok: bool,
        read: Option<Reading>,
    },
    Refused {
        step: String,
        tool: String,
        target: String,
        rule: String,
        reason: String,
        /// The gate only watched, and the call went ahead.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        observed: bool,
    },
    /// A command is about to start. If no `Ran` follows, its outcome is unknown.
    Launched {
        step: String,
        command: String,
    },
    Ran {
        step: String,
        ok: bool,
        output: Hash,
    },
    /// A client's own tool is about to change files that hold these versions. A `Changed` follows.
    Editing {
        step: String,
        since: Timestamp,
        before: Vec<(RelPath, Option<Version>)>,
    },
    /// The task changed files. With `by_command`, ignored folders may have changed unseen.
    Changed {
        step: String,
        changes: Vec<Change>,
        by_command: bool,
    },
    Asked {
        question: Question,
    },
    Answered {
        question: Id,
        answer: Answer,
    },
    /// An approved proposal was put in place. Its id undoes it.
    Applied {
        question: Id,
        changes: Vec<Change>,
    },
    /// The owner changed these governed files by hand.
    Noticed {
        paths: Vec<String>,
    },
    /// The question no longer applies.
    Withdrawn {
        question: Id,
    },
    /// How a check fared before the run changed anything that it covers.
    Baseline {
        check: String,
        result: CheckResult,
    },
    Checked {
        check: String,
        result: CheckResult,
    },
    /// The changes of this task, or of an earlier undo, were reversed.
    Undone {
        id: Id,
        of: Id,
        changes: Vec<Change>,
    },
}

impl Fact {
    pub fn on(self, task: Id) -> Event {
        Event { task, fact: self }
    }
}

/// What a task was created to do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub kind: Kind,
    pub agent: String,
    pub parent: Option<Id>,
    /// The parent's call that created it, so that the call is never carried out twice.
    pub step: Option<String>,
    pub title: String,
    pub brief: Hash,
    /// The task file's name.
    pub file: String,
    /// The files that must exist before it is done.
    pub outputs: Vec<RelPath>,
    /// The paths that no other task writes while it works. The root stands for all of them.
    pub claims: Vec<RelPath>,
    /// The tasks that must be done first.
    pub after: Vec<Id>,
    #[serde(default, skip_serializing_if = "Terms::are_usual")]
    pub terms: Terms,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub post: Option<Post>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pub profile: Hash,
    /// With the numbers of the rules in force.
    pub playbook: Option<(Hash, Vec<u32>)>,
}

/// An agent's place in a department.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub department: String,
    pub is_head: bool,
}

/// What a plan sets for a task. Those that the task delegates inherit it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// The automation protocol, from a workflow that the owner trusts.
    pub auto: bool,
    /// Whatever its tier, it writes only its outputs.
    pub read_only: bool,
    /// For a command that the owner trusts to install things.
    pub network: bool,
    /// The worktree that it works in, below the owner's folder of them.
    pub tree: Option<RelPath>,
    /// The blob that says what a plan or a check is to do.
    pub spec: Option<Hash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duty: Option<Duty>,
}

/// A part in a plan that changes what an agent is told and offered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Duty {
    /// It draws up a plan for code, and hands that in with `finish`.
    Plan,
    /// It answers a question, and may run reading commands for that.
    Answer,
}

impl Terms {
    fn are_usual(&self) -> bool {
        *self == Self::default()
    }
}

impl Order {
    /// Stands in for the order of a run whose first entry is damaged.
    pub(crate) fn lost(run: Id) -> Self {
        Self {
            kind: Kind::Agent,
            agent: "unknown".to_owned(),
            parent: None,
            step: None,
            title: "The journal's entry for this request is damaged".to_owned(),
            brief: Hash::of(""),
            file: format!("{run}.md"),
            outputs: Vec::new(),
            claims: Vec::new(),
            after: Vec::new(),
            terms: Terms::default(),
            post: None,
        }
    }
}

/// Who does a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Agent,
    /// An agent that the owner's own client started. Crewbook drives it only if it is resumed.
    Subagent,
    /// Crewbook itself, as when it gathers candidates for memory.
    Program,
    /// A workflow, or another graph of tasks. It goes on whenever one of them ends.
    Plan,
    /// One command, in the sandbox.
    Check,
}

/// The owner's flags for a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub model: Option<ModelSpec>,
    /// The automation protocol.
    pub auto: bool,
    pub limits: Limits,
    /// The folder in `crew/projects` that the run belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// It is a turn in the owner's conversation with the orchestrator.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub chat: bool,
    /// The run goes on by itself when a usage limit lifts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wait: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub percent: u8,
    pub notes: String,
    pub next_step: String,
}

/// The part of a source that one call returned.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// A path or a URL.
    pub source: String,
    pub unit: Unit,
    pub first: usize,
    pub last: usize,
    pub total: usize,
    /// The hash of a file's bytes, or a blob with a web page's text as it was fetched.
    pub copy: Option<Hash>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Lines,
    Pages,
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Lines => "lines",
            Self::Pages => "pages",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum CheckResult {
    Passed,
    /// `tests` names the failed tests, where the output could be understood.
    Failed {
        tests: Vec<String>,
    },
    TimedOut,
    /// The sandbox failed it, so it says nothing of the project.
    Obstructed {
        cause: String,
    },
}
