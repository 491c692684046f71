//! A run and its tasks: the journal's events, folded.

mod task;

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::task::{Command, OpenEdit, Source, Status, Task};
use crate::change::{self, Change, Version};
use crate::note::WANTED_LIMIT;
use crate::price::Spend;
use crate::question::{Answer, Question, Reply, Subject};
use crate::records::fact::{CheckResult, Entry, Event, Fact, Kind, Options, Order};
use crate::step::Step;
use crate::{Error, Hash, Id, Result, legacy};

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
    /// The last sign of life from the process that drives the run, until that lets go.
    pub driven_at: Option<Timestamp>,
    pub inquiries: Vec<Inquiry>,
    pub baselines: Vec<(String, CheckResult)>,
    /// The latest result of each check, while no file has changed since.
    pub checked: Vec<(String, CheckResult)>,
    /// Each batch of changes, in order. Undo reverses them from the last.
    pub edits: Vec<Edit>,
}

/// A question, with the answer if this owner gave one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inquiry {
    pub task: Id,
    pub question: Question,
    pub answer: Option<Answer>,
}

impl Inquiry {
    pub fn reply(&self) -> Option<&Reply> {
        self.answer.as_ref().map(|answer| &answer.reply)
    }

    pub fn is_approved(&self) -> bool {
        matches!(self.reply(), Some(Reply::Approved { .. }))
    }
}

/// Changes made by one call of a task, or by an undo.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    /// Its place in the journal.
    pub seq: u64,
    /// The task or the undo.
    pub by: Id,
    pub step: String,
    /// What an undo reversed.
    pub undoes: Option<Id>,
    pub by_command: bool,
    /// In a worktree, and so not in the owner's files.
    pub in_tree: bool,
    pub changes: Vec<Change>,
}

impl Edit {
    /// Whether an agent made it, in the owner's files.
    pub fn is_work(&self) -> bool {
        !self.is_by_check() && !self.in_tree
    }

    pub fn is_by_check(&self) -> bool {
        Step::named(&self.step).is_check()
    }
}

impl Run {
    /// The run that `entry` is the first of. If an earlier one was damaged, the rest still counts.
    pub fn begin(entry: &Entry, own: bool) -> Self {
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
        let creates = |event: &Event| {
            event.task == run.id
                && matches!(&event.fact, Fact::Created(order) if order.parent.is_none())
        };
        if !entry.events.first().is_some_and(creates) {
            run.tasks.push(Task::new(run.id, Order::lost(run.id), entry, false));
        }
        run.apply(entry, own);
        run
    }

    /// An entry that is not the owner's `own` tells what happened, and grants nothing.
    pub fn apply(&mut self, entry: &Entry, own: bool) {
        self.last_seq = entry.seq;
        if let Some(since) = self.driven_at.filter(|_| is_from_driver(entry)) {
            let elapsed = entry.at.duration_since(since).as_millis();
            self.active_ms = self.active_ms.saturating_add(elapsed.try_into().unwrap_or(0));
            self.driven_at = Some(entry.at);
        }
        for note in legacy::missing_notes(entry) {
            self.apply_event(&note, entry, own);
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
                    self.tasks.push(Task::new(task, order.clone(), entry, own));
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
                self.wake(Some(task));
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
            // Undo would put its versions in place, and a plan would act on it.
            Fact::Editing { .. } | Fact::Accepted if !own => {}
            // A wanted limit is only offered to the owner.
            Fact::Noted { name, .. } if !own && name != WANTED_LIMIT.name() => {}
            Fact::Changed { step, changes, by_command } => {
                for known in self.tasks.iter_mut().filter(|known| known.id == task) {
                    known.open_edits.retain(|open| open.step != *step);
                }
                let (step, changes) = (step.clone(), changes.clone());
                self.add_edit(
                    Edit {
                        seq: self.last_seq,
                        in_tree: self.task(task).is_ok_and(|task| task.order.terms.tree.is_some()),
                        by: task,
                        step,
                        undoes: None,
                        by_command: *by_command,
                        changes,
                    },
                    own,
                );
            }
            Fact::Applied { question, changes } => {
                let (step, changes) = (String::new(), changes.clone());
                self.add_edit(
                    Edit {
                        seq: self.last_seq,
                        in_tree: false,
                        by: *question,
                        step,
                        undoes: None,
                        by_command: false,
                        changes,
                    },
                    own,
                );
            }
            Fact::Undone { id, of, changes } => {
                let (step, changes) = (String::new(), changes.clone());
                self.add_edit(
                    Edit {
                        seq: self.last_seq,
                        in_tree: false,
                        by: *id,
                        step,
                        undoes: Some(*of),
                        by_command: false,
                        changes,
                    },
                    own,
                );
            }
            fact => {
                if let Some(task) = self.tasks.iter_mut().rfind(|known| known.id == task) {
                    task.apply(fact, entry.seq);
                    let parent = task.order.parent.filter(|_| task.status.is_over());
                    self.wake(parent);
                }
            }
        }
    }

    fn wake(&mut self, id: Option<Id>) {
        if let Some(task) = id.and_then(|id| self.tasks.iter_mut().find(|task| task.id == id)) {
            task.has_news = true;
        }
    }

    fn add_edit(&mut self, mut edit: Edit, own: bool) {
        // Undoing a stranger's record must not be a way to plant a rule or a git hook.
        edit.changes.retain(|change| own || change.path.protection().is_none());
        if !edit.changes.is_empty() && !edit.is_by_check() {
            self.checked.clear();
        }
        // What an agent changed itself, or had a delegate change, is no surprise to it.
        let lineage: Vec<Id> = self.lineage(edit.by).collect();
        for task in self.tasks.iter_mut().filter(|task| lineage.contains(&task.id)) {
            for Change { path, before, after } in &edit.changes {
                let known = task.seen.get(path.as_str()).copied();
                let was_empty = before.is_none_or(|old| old.blob() == Some(Hash::of("")));
                match after.and_then(Version::blob) {
                    _ if known.is_some() && known != before.and_then(Version::blob) => {}
                    Some(blob) if known.is_some() || was_empty => {
                        _ = task.seen.insert(path.to_string(), blob)
                    }
                    _ => _ = task.seen.remove(path.as_str()),
                }
            }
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
        // Children come after their parents, so only the later tasks need a look.
        let mut children: HashMap<Option<Id>, Vec<&Task>> = HashMap::new();
        for task in self.tasks.iter().rev().take_while(|task| task.id != id) {
            children.entry(task.order.parent).or_default().push(task);
        }
        while let Some((depth, task)) = stack.pop() {
            found.push((depth, task));
            stack.extend(
                children
                    .remove(&Some(task.id))
                    .into_iter()
                    .flatten()
                    .map(|child| (depth + 1, child)),
            );
        }
        found
    }

    /// How many delegations lie between the request and the task. A plan's steps are none.
    pub fn depth(&self, id: Id) -> usize {
        let is_agent = |id: &Id| self.task(*id).is_ok_and(|task| task.order.kind != Kind::Plan);
        self.lineage(id).skip(1).filter(is_agent).count()
    }

    /// The child that `step` of `parent` created.
    pub fn child(&self, parent: Id, step: &str) -> Option<&Task> {
        self.tasks.iter().rfind(|task| {
            task.order.parent == Some(parent) && task.order.step.as_deref() == Some(step)
        })
    }

    /// The task, and then each one above it.
    pub fn lineage(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |id| self.task(*id).ok()?.order.parent)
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

    /// Whether the owner's own client is at work on it. One that crashed never says so, hence the age.
    pub fn is_in_client(&self) -> bool {
        let Task { order, status, created, .. } = self.root();
        order.kind == Kind::Subagent
            && *status == Status::Running
            && self.driven_at.is_none()
            && Timestamp::now().duration_since(*created).as_hours() < 12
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

    /// The net effect of the edits made by these tasks. What changed while a check ran is left out,
    /// as it is not their own work.
    pub fn changes(&self, by: &[Id]) -> Vec<Change> {
        change::net(
            self.edits
                .iter()
                .filter(|edit| by.contains(&edit.by) && edit.is_work())
                .flat_map(|edit| &edit.changes),
        )
    }

    pub fn open_inquiries(&self) -> impl Iterator<Item = &Inquiry> {
        self.inquiries.iter().filter(|asked| {
            // These are still the owner's to settle when their task is over.
            let held = matches!(asked.question.subject, Subject::Change { .. })
                || !asked.question.subject.holds_up_work();
            let waits = self.task(asked.task).is_ok_and(|task| !task.status.is_over());
            asked.answer.is_none() && (held || waits)
        })
    }

    /// The open questions that hold work up, as a proposal does not.
    pub fn blocking_inquiries(&self) -> impl Iterator<Item = &Inquiry> {
        self.open_inquiries().filter(|asked| asked.question.subject.holds_up_work())
    }

    /// Whether it is only a place for Crewbook's own records.
    pub fn is_errand(&self) -> bool {
        self.root().order.kind == Kind::Program && self.root().spend.turns == 0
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

/// Whether it shows that the driver was still at work. Any process may append the other facts, long
/// after the driver died. If it lives, its next entry counts the time in between.
fn is_from_driver(entry: &Entry) -> bool {
    use Fact::*;
    let facts = || entry.events.iter().map(|event| &event.fact);
    !facts().any(|fact| matches!(fact, Driven { .. }))
        && facts().any(|fact| {
            matches!(
                fact,
                Started { .. }
                    | Reserved { .. }
                    | Spent { .. }
                    | Called { .. }
                    | Launched { .. }
                    | Ran { .. }
                    | Progress(_)
                    | Baseline { .. }
                    | Checked { .. }
                    | Rested
            )
        })
}

#[cfg(test)]
mod tests;
