//! A run and its tasks: the journal's events, folded.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::change::{self, Change};
use crate::journal::{CheckResult, Entry, Event, Fact, Options, Order, Progress, Reading, Unit};
use crate::price::Spend;
use crate::question::{Answer, Question};
use crate::signal::{Ending, Signal};
use crate::spec::ModelSpec;
use crate::{Error, Hash, Id, Result};

/// One request, and every task that it led to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub id: Id,
    pub(crate) first_seq: u64,
    pub(crate) last_seq: u64,
    /// In order of creation. The first is the request itself.
    pub tasks: Vec<Task>,
    pub options: Options,
    /// False for a run that came with the folder, until this owner resumes it.
    pub own: bool,
    /// Time spent under a driving process.
    pub active_ms: u64,
    /// The time of the last entry, while a process drives the run.
    pub driven_at: Option<Timestamp>,
    pub inquiries: Vec<Inquiry>,
    pub baselines: Vec<(String, CheckResult)>,
    /// The latest result of each check, while no file has changed since.
    pub checked: Vec<(String, CheckResult)>,
    /// Each batch of changes, in order. Undo reverses them from the last.
    pub edits: Vec<Edit>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    pub id: Id,
    pub order: Order,
    pub created: Timestamp,
    pub status: Status,
    /// Set once the task has started.
    pub model: Option<ModelSpec>,
    pub progress: Option<Progress>,
    /// Why it is paused.
    pub pause: Option<String>,
    pub signal: Option<Signal>,
    pub debrief: Option<Hash>,
    /// The journal entries that created and ended it.
    pub span: (u64, Option<u64>),
    pub spend: Spend,
    /// The most and the least that a model call under way will cost.
    pub reserved: Option<(Spend, Spend)>,
    /// The steps at which `finish` was refused.
    pub refused_finishes: BTreeSet<String>,
    pub sources: Vec<Source>,
    pub commands: Vec<Command>,
}

/// A shell command that a task launched.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Command {
    pub step: String,
    pub text: String,
    /// Whether it succeeded, and its output. `None` while it runs, or if it was cut off.
    pub outcome: Option<(bool, Hash)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Queued,
    Running,
    Waiting,
    Paused,
    Done,
    Blocked,
    NeedsReview,
    Cancelled,
}

/// A question, with the answer if this owner gave one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inquiry {
    pub task: Id,
    pub question: Question,
    pub answer: Option<Answer>,
}

/// Changes made by one call of a task, or by an undo.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    /// The task or the undo.
    pub by: Id,
    pub step: String,
    /// What an undo reversed.
    pub undoes: Option<Id>,
    pub by_command: bool,
    pub changes: Vec<Change>,
}

impl Edit {
    /// Starts the step of whatever a check does, which is not the agent's doing.
    pub const CHECK: &str = "check:";

    pub fn is_by_check(&self) -> bool {
        self.step.starts_with(Self::CHECK)
    }
}

/// How much of a source a task has read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub unit: Unit,
    pub total: usize,
    /// Inclusive, in order, and apart.
    ranges: Vec<(usize, usize)>,
    pub copy: Option<Hash>,
}

impl Run {
    /// The run that `entry` starts, if it starts one.
    pub fn begin(entry: &Entry, own: bool) -> Option<Self> {
        let mut run = Self {
            id: entry.run,
            first_seq: entry.seq,
            last_seq: 0,
            tasks: Vec::new(),
            options: Options::default(),
            own,
            active_ms: 0,
            driven_at: None,
            inquiries: Vec::new(),
            baselines: Vec::new(),
            checked: Vec::new(),
            edits: Vec::new(),
        };
        run.apply(entry, own);
        run.tasks.first().is_some_and(|root| root.id == run.id).then_some(run)
    }

    /// An entry that is not the owner's `own` tells what happened, and grants nothing.
    pub fn apply(&mut self, entry: &Entry, own: bool) {
        self.last_seq = entry.seq;
        // Other processes append these to a run whose driver may have died long ago.
        let from_outside = entry.events.iter().any(|event| {
            use Fact::*;
            matches!(event.fact, Driven { .. } | Answered { .. } | Undone { .. } | Cancelled)
        });
        if let Some(since) = self.driven_at.filter(|_| !from_outside) {
            let elapsed = entry.at.duration_since(since).as_millis();
            self.active_ms = self.active_ms.saturating_add(elapsed.try_into().unwrap_or(0));
            self.driven_at = Some(entry.at);
        }
        for event in &entry.events {
            self.apply_event(event, entry, own);
        }
    }

    fn apply_event(&mut self, event: &Event, entry: &Entry, own: bool) {
        let task = event.task;
        match &event.fact {
            Fact::Created(order) => {
                // Parents come first, so the tree has no cycle whatever the file says.
                let rooted = order.parent.map_or(self.tasks.is_empty(), |p| self.task(p).is_ok());
                if rooted && self.task(task).is_err() {
                    self.tasks.push(Task::new(task, order.clone(), entry));
                }
            }
            Fact::Driven { options } => {
                self.options = if own { options.clone() } else { Options::default() };
                (self.own, self.driven_at) = (own, Some(entry.at));
                self.tasks.iter_mut().for_each(Task::requeue);
                self.checked.clear();
            }
            Fact::Rested => self.driven_at = None,
            Fact::Asked { question } => {
                self.inquiries.push(Inquiry { task, question: question.clone(), answer: None });
            }
            Fact::Answered { answer, .. } if own => {
                let mut open = self.inquiries.iter_mut().filter(|asked| asked.answer.is_none());
                if let Some(asked) = open.find(|asked| asked.question.hash() == answer.hash) {
                    asked.answer = Some(answer.clone());
                }
            }
            Fact::Withdrawn { question } if own => {
                self.inquiries.retain(|asked| asked.question.id != *question)
            }
            Fact::Baseline { check, result } if own => {
                self.baselines.push((check.clone(), result.clone()));
            }
            Fact::Checked { check, result } if own => {
                self.checked.retain(|(name, _)| name != check);
                self.checked.push((check.clone(), result.clone()));
            }
            Fact::Changed { step, changes, by_command } => {
                let (step, changes) = (step.clone(), changes.clone());
                self.add_edit(
                    Edit { by: task, step, undoes: None, by_command: *by_command, changes },
                    own,
                );
            }
            Fact::Undone { id, of, changes } => {
                let (step, changes) = (String::new(), changes.clone());
                self.add_edit(
                    Edit { by: *id, step, undoes: Some(*of), by_command: false, changes },
                    own,
                );
            }
            fact => {
                if let Some(task) = self.tasks.iter_mut().rfind(|known| known.id == task) {
                    task.apply(fact, entry.seq);
                }
            }
        }
    }

    fn add_edit(&mut self, mut edit: Edit, own: bool) {
        // Undoing a stranger's record must not be a way to plant a rule or a git hook.
        edit.changes.retain(|change| own || change.path.protection().is_none());
        if !edit.changes.is_empty() && !edit.is_by_check() {
            self.checked.clear();
        }
        self.edits.push(edit);
    }

    pub fn root(&self) -> &Task {
        &self.tasks[0]
    }

    pub fn task(&self, id: Id) -> Result<&Task> {
        self.tasks.iter().rfind(|task| task.id == id).ok_or_else(|| {
            Error::usage(format!("{id} is not a task")).hint("`crewbook tasks` lists them.")
        })
    }

    pub fn children(&self, id: Id) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(move |task| task.order.parent == Some(id))
    }

    /// The task and everything below it, parents first, each with its depth below the task.
    pub fn subtree(&self, id: Id) -> Vec<(usize, &Task)> {
        let mut found = Vec::new();
        let mut stack: Vec<(usize, &Task)> = self.task(id).into_iter().map(|t| (0, t)).collect();
        while let Some((depth, task)) = stack.pop() {
            found.push((depth, task));
            let children = self.tasks.iter().rev().filter(|c| c.order.parent == Some(task.id));
            stack.extend(children.map(|child| (depth + 1, child)));
        }
        found
    }

    /// How many delegations lie between the request and the task.
    pub fn depth(&self, id: Id) -> usize {
        std::iter::successors(Some(id), |id| self.task(*id).ok()?.order.parent).count() - 1
    }

    /// The status of the whole: a run is paused, and not merely waiting, if any task is.
    pub fn status(&self) -> Status {
        let any = |status| self.tasks.iter().any(|task| task.status == status);
        match self.root().status {
            Status::Waiting if any(Status::Running) => Status::Running,
            Status::Waiting if any(Status::Paused) => Status::Paused,
            status => status,
        }
    }

    /// The time spent under a driving process, up to `now`.
    pub fn minutes(&self, now: Timestamp) -> f64 {
        let since = self.driven_at.map_or(0.0, |at| now.duration_since(at).as_secs_f64());
        (self.active_ms as f64 / 1000.0 + since.max(0.0)) / 60.0
    }

    pub fn spend(&self) -> Spend {
        let mut total = Spend::default();
        self.tasks.iter().for_each(|task| total += task.spend);
        total
    }

    /// The net effect of the edits made by these tasks.
    pub fn changes(&self, by: &[Id]) -> Vec<Change> {
        let mut net = Vec::new();
        for edit in self.edits.iter().filter(|edit| by.contains(&edit.by)) {
            edit.changes.iter().for_each(|change| change::accumulate(&mut net, change));
        }
        net
    }

    pub fn open_inquiries(&self) -> impl Iterator<Item = &Inquiry> {
        self.inquiries.iter().filter(|asked| {
            // A held change is still the owner's to settle when its task is over.
            let held = matches!(asked.question.subject, crate::question::Subject::Change { .. });
            let waits = self.task(asked.task).is_ok_and(|task| !task.status.is_over());
            asked.answer.is_none() && (held || waits)
        })
    }

    /// Whether work or a question is left.
    pub fn is_open(&self) -> bool {
        !self.root().status.is_over() || self.open_inquiries().next().is_some()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = Id> + '_ {
        let undos = self.edits.iter().filter(|edit| edit.undoes.is_some()).map(|edit| edit.by);
        let questions = self.inquiries.iter().map(|asked| asked.question.id);
        self.tasks.iter().map(|task| task.id).chain(questions).chain(undos)
    }
}

impl Task {
    fn new(id: Id, order: Order, entry: &Entry) -> Self {
        Self {
            id,
            order,
            created: entry.at,
            status: Status::Queued,
            model: None,
            progress: None,
            pause: None,
            signal: None,
            debrief: None,
            span: (entry.seq, None),
            spend: Spend::default(),
            reserved: None,
            refused_finishes: BTreeSet::new(),
            sources: Vec::new(),
            commands: Vec::new(),
        }
    }

    fn apply(&mut self, fact: &Fact, seq: u64) {
        if matches!(fact, Fact::Paused { .. } | Fact::Cancelled) {
            self.abandon_call();
        }
        match fact {
            Fact::Reserved { most, least } => self.reserved = Some((*most, *least)),
            Fact::Spent { spend, .. } => {
                self.reserved = None;
                self.spend += *spend;
            }
            // A cancellation can overtake the last events of a stretch.
            _ if self.status.is_over() => {}
            Fact::Started { model } => {
                (self.status, self.model) = (Status::Running, Some(model.clone()))
            }
            Fact::Declared { outputs } => self.order.outputs.clone_from(outputs),
            Fact::Waiting => self.status = Status::Waiting,
            Fact::Paused { reason } => {
                (self.status, self.pause) = (Status::Paused, Some(reason.clone()))
            }
            Fact::Cancelled => (self.status, self.span.1) = (Status::Cancelled, Some(seq)),
            Fact::Finished { signal, debrief } => {
                (self.status, self.span.1) = (signal.signal.into(), Some(seq));
                (self.signal, self.debrief) = (Some(signal.clone()), *debrief);
            }
            Fact::Launched { step, command } => {
                self.commands.push(Command {
                    step: step.clone(),
                    text: command.clone(),
                    outcome: None,
                });
            }
            Fact::Ran { step, ok, output } => {
                if let Some(command) = self.commands.iter_mut().rfind(|c| c.step == *step) {
                    command.outcome = Some((*ok, *output));
                }
            }
            Fact::Progress(progress) => self.progress = Some(progress.clone()),
            Fact::Called { read: Some(reading), .. } => self.note(reading),
            Fact::Refused { tool, step, .. } if tool == "finish" => {
                _ = self.refused_finishes.insert(step.clone())
            }
            _ => {}
        }
    }

    /// A model call that was cut off was at least sent.
    fn abandon_call(&mut self) {
        if let Some((_, least)) = self.reserved.take() {
            self.spend += least;
        }
    }

    fn requeue(&mut self) {
        self.abandon_call();
        if matches!(self.status, Status::Running | Status::Paused) {
            (self.status, self.pause) = (Status::Queued, None);
        }
    }

    fn note(&mut self, reading: &Reading) {
        let Reading { source, unit, first, last, total, copy } = reading.clone();
        let mut ranges = vec![(first, last)];
        if let Some(at) = self.sources.iter().position(|known| known.name == source) {
            ranges.append(&mut self.sources.remove(at).ranges);
        }
        ranges.retain(|(first, last)| first <= last);
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let joins = next.0 <= kept.1.saturating_add(1);
            kept.1 = if joins { kept.1.max(next.1) } else { kept.1 };
            joins
        });
        self.sources.push(Source { name: source, unit, total, ranges, copy });
    }

    /// The agent's summary, or else why the task is paused.
    pub fn summary(&self) -> &str {
        let pause = self.pause.as_deref().filter(|_| self.status == Status::Paused);
        self.signal.as_ref().map(|signal| signal.payload.summary.as_str()).or(pause).unwrap_or("")
    }
}

impl Source {
    /// How many lines or pages were read.
    pub fn read(&self) -> usize {
        let lengths = self.ranges.iter().map(|(first, last)| (last - first).saturating_add(1));
        lengths.fold(0, usize::saturating_add).min(self.total)
    }
}

impl Status {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Blocked | Self::NeedsReview | Self::Cancelled)
    }
}

impl From<Ending> for Status {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done => Self::Done,
            Ending::Blocked => Self::Blocked,
            Ending::NeedsReview => Self::NeedsReview,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Paused => "paused",
            Self::Done => "done",
            Self::Blocked => "blocked",
            Self::NeedsReview => "needs-review",
            Self::Cancelled => "cancelled",
        })
    }
}
