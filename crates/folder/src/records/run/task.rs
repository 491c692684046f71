use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::change::Version;
use crate::delay::Delay;
use crate::limits::Limit;
use crate::note::{CARRIED_READINGS, NoteKey, REVISED_PLAN, WANTED_LIMIT, outlives_task};
use crate::price::Spend;
use crate::records::fact::{Basis, Duty, Entry, Fact, Order, Progress, Reading, Terms, Unit};
use crate::remark::Remark;
use crate::signal::{Ending, Signal};
use crate::spec::ModelSpec;
use crate::{Hash, Id, RelPath};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    pub id: Id,
    pub order: Order,
    pub created: Timestamp,
    pub status: Status,
    /// Set once the task has started.
    pub model: Option<ModelSpec>,
    pub progress: Option<Progress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub critique: String,
    /// Why it is paused.
    pub pause: Option<String>,
    /// What keeps its model from answering just now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<Delay>,
    pub signal: Option<Signal>,
    pub debrief: Option<Hash>,
    /// The journal entries that created and ended it.
    pub span: (u64, Option<u64>),
    pub spend: Spend,
    /// The most and the least that a model call under way will cost.
    pub reserved: Option<(Spend, Spend)>,
    /// The steps at which `finish` was refused.
    pub refused_finishes: BTreeSet<String>,
    /// How often each rule refused it something else.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub refusals: BTreeMap<String, usize>,
    pub sources: Vec<Source>,
    pub commands: Vec<Command>,
    pub open_edits: Vec<OpenEdit>,
    /// What the agent last saw in each file, so that it replaces no later edit.
    pub seen: BTreeMap<String, Hash>,
    /// Whether a child has ended, or an answer has come, since a plan last looked.
    pub has_news: bool,
    /// Read one with [`Self::note`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, serde_json::Value>,
}

/// An edit by a client's own tool, whose result is not yet journalled.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenEdit {
    pub step: String,
    pub at: Timestamp,
    pub before: Vec<(RelPath, Option<Version>)>,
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

impl Task {
    pub(super) fn new(id: Id, mut order: Order, entry: &Entry, own: bool) -> Self {
        if !own {
            order.terms = Terms {
                read_only: order.terms.read_only,
                tree: order.terms.tree,
                duty: order.terms.duty.filter(|duty| *duty == Duty::Plan),
                ..Terms::default()
            };
        }
        Self {
            has_news: false,
            notes: BTreeMap::new(),
            id,
            order,
            created: entry.at,
            status: Status::Queued,
            model: None,
            progress: None,
            basis: None,
            score: None,
            critique: String::new(),
            pause: None,
            delay: None,
            signal: None,
            debrief: None,
            span: (entry.seq, None),
            spend: Spend::default(),
            reserved: None,
            refused_finishes: BTreeSet::new(),
            refusals: BTreeMap::new(),
            sources: Vec::new(),
            commands: Vec::new(),
            open_edits: Vec::new(),
            seen: BTreeMap::new(),
        }
    }

    pub(super) fn apply(&mut self, fact: &Fact, seq: u64) {
        if matches!(fact, Fact::Paused { .. } | Fact::Cancelled) {
            self.abandon_call();
        }
        if matches!(fact, Fact::Reserved { .. } | Fact::Recovered | Fact::Spent { .. }) {
            self.delay = None;
        }
        match fact {
            Fact::Reserved { most, least } => self.reserved = Some((*most, *least)),
            Fact::Spent { spend, .. } => {
                self.reserved = None;
                self.spend += *spend;
            }
            Fact::Editing { step, since, before } => {
                // An earlier edit of the same file was turned down, or this one will cover it.
                for open in &mut self.open_edits {
                    open.before.retain(|(path, _)| before.iter().all(|(next, _)| next != path));
                }
                self.open_edits.push(OpenEdit {
                    step: step.clone(),
                    at: *since,
                    before: before.clone(),
                });
            }
            Fact::Scored { score, critique, .. } => {
                (self.score, self.critique) = (Some(*score), critique.clone())
            }
            Fact::Accepted if self.status == Status::NeedsReview => {
                self.status = Status::Done;
                self.signal.iter_mut().for_each(|signal| signal.signal = Ending::Done);
            }
            // Lessons are offered, branches reviewed and changes undone when a task is over.
            Fact::Noted { name, value } if outlives_task(name) => {
                self.notes.insert(name.clone(), value.clone());
            }
            // A cancellation can overtake the last events of a stretch.
            _ if self.status.is_over() => {}
            Fact::Started { model } => {
                (self.status, self.model) = (Status::Running, Some(model.clone()))
            }
            Fact::Delayed(delay) => self.delay = Some(delay.clone()),
            Fact::Briefed(basis) => self.basis = Some(basis.clone()),
            Fact::Woken => (self.status, self.has_news) = (Status::Running, false),
            Fact::Noted { name, value } if name == CARRIED_READINGS.name() => {
                self.seen = BTreeMap::deserialize(value).unwrap_or_default()
            }
            Fact::Noted { name, value } => {
                self.has_news |= name == REVISED_PLAN;
                self.notes.insert(name.clone(), value.clone());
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
            Fact::Called { read: Some(reading), .. } => self.add_reading(reading),
            Fact::Refused { tool, step, .. } if tool == "finish" => {
                _ = self.refused_finishes.insert(step.clone())
            }
            Fact::Refused { rule, .. } => *self.refusals.entry(rule.clone()).or_default() += 1,
            _ => {}
        }
    }

    /// A model call that was cut off was at least sent.
    fn abandon_call(&mut self) {
        if let Some((_, least)) = self.reserved.take() {
            self.spend += least;
        }
    }

    pub(super) fn requeue(&mut self) {
        self.has_news = true;
        self.abandon_call();
        if matches!(self.status, Status::Running | Status::Paused) {
            (self.status, self.pause, self.delay) = (Status::Queued, None, None);
            self.notes.remove(WANTED_LIMIT.name());
        }
    }

    fn add_reading(&mut self, reading: &Reading) {
        let Reading { source, unit, first, last, total, copy } = reading.clone();
        self.seen.extend(copy.map(|hash| (source.clone(), hash)));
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

    /// `None` if it has no such note, or one that this build cannot read.
    pub fn note<T: DeserializeOwned>(&self, key: &NoteKey<T>) -> Option<T> {
        T::deserialize(self.notes.get(key.name())?).ok()
    }

    /// What the owner has said to it, in no order.
    pub fn remarks(&self) -> impl Iterator<Item = Remark> {
        self.notes.iter().filter_map(|(name, value)| Remark::in_note(name, value))
    }

    /// The higher limit that would let it go on, while it is paused for one.
    pub fn wanted_limit(&self) -> Option<Limit> {
        self.note(&WANTED_LIMIT).filter(|_| self.status == Status::Paused)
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
