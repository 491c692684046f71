//! What whoever takes a task up needs to know. The agent gives its state and next step, and Crewbook the rest.

use std::fmt;

use serde::Serialize;

use crate::change::Version;
use crate::records::fact::{CheckResult, Kind, Progress};
use crate::run::{Run, Status, Task};
use crate::{Hash, Id, Project, pattern, text};

const MAX_LINES: usize = 30;

#[derive(Debug, Clone, Serialize)]
pub struct Handoff {
    pub task: Id,
    pub goal: String,
    pub state: String,
    pub changed: Vec<String>,
    pub checks: Vec<String>,
    pub blockers: Vec<String>,
    pub next_step: String,
    /// The files that it read or changed, and that have changed since.
    pub moved: Vec<String>,
}

impl Progress {
    /// Why it would be of no use to whoever goes on.
    pub fn flaw(&self) -> Option<String> {
        let is_blank = |said: &str| {
            !said.contains(char::is_alphanumeric)
                || pattern!(
                    r"(?i)^\s*(todo|tbd|tba|fixme|n/?a|xxx|placeholder|<[^>]*>|\[[^\]]*\]",
                    r"|\{\{.*\}\}|(todo|tbd|fixme)\W+(fill|add|write|complete)",
                    r"( (in|me|this|it|out|here|later|notes|details))*|(fill in|to be (done|determined",
                    r"|filled in))( later)?)[.:]?\s*$"
                )
                .is_match(said)
        };
        match [("notes", &self.notes), ("next_step", &self.next_step)]
            .into_iter()
            .find(|(_, said)| is_blank(said))
        {
            Some((field, _)) => Some(format!("`{field}` is empty or a placeholder")),
            None => (self.notes.lines().count() + self.next_step.lines().count() > MAX_LINES)
                .then(|| format!("it has over {MAX_LINES} lines")),
        }
    }
}

impl Handoff {
    /// `None` for a task that has not begun, or has nothing left to do.
    pub fn of(project: &Project, run: &Run, task: &Task) -> Option<Self> {
        if task.model.is_none()
            || matches!(task.status, Status::Done | Status::Cancelled)
            || task.order.kind == Kind::Plan
        {
            return None;
        }
        let (changes, progress) = (run.changes(&[task.id]), task.progress.as_ref());
        let has_moved = |(path, seen): &(&String, &Hash)| {
            !path.contains("://")
                && project
                    .locate(path)
                    .and_then(|inside| std::fs::read(project.path(inside)).ok())
                    .map(Hash::of)
                    != Some(**seen)
        };
        let written = changes.iter().filter_map(|change| {
            Some((change.path.to_string(), change.after.and_then(Version::blob)?))
        });
        let known: std::collections::BTreeMap<String, Hash> =
            written.chain(task.seen.clone()).filter(|_| task.order.terms.tree.is_none()).collect();
        let questions = run
            .blocking_inquiries()
            .filter(|asked| asked.task == task.id)
            .map(|asked| asked.question.subject.title());
        let outcome =
            |result: &CheckResult| if *result == CheckResult::Passed { "passes" } else { "fails" };
        Some(Self {
            task: task.id,
            goal: task.order.title.clone(),
            state: format!(
                "{} is {}{}",
                task.order.agent,
                task.status,
                progress
                    .map(|progress| format!(" at {}%: {}", progress.percent, progress.notes))
                    .unwrap_or_default()
            ),
            changed: changes.iter().map(|change| change.path.to_string()).collect(),
            checks: run
                .checked
                .iter()
                .map(|(name, result)| format!("{name} {}", outcome(result)))
                .collect(),
            blockers: task
                .signal
                .iter()
                .flat_map(|signal| signal.payload.blockers.clone())
                .chain(task.pause.clone())
                .chain(questions)
                .collect(),
            next_step: progress.map_or_else(
                || "none was recorded, so start from the goal".to_owned(),
                |progress| progress.next_step.clone(),
            ),
            moved: known.iter().filter(has_moved).map(|(path, _)| path.clone()).collect(),
        })
    }

    pub fn warning(&self) -> Option<String> {
        (!self.moved.is_empty()).then(|| {
            format!(
                "These have changed since, so read them again: {}",
                text::clip(&text::list(&self.moved), 1000)
            )
        })
    }
}

impl fmt::Display for Handoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "handoff of {}: {}", self.task, self.goal)?;
        let lists =
            [("changed", &self.changed), ("checks", &self.checks), ("blockers", &self.blockers)]
                .map(|(label, items)| {
                    (label, if items.is_empty() { "none".to_owned() } else { text::list(items) })
                });
        let parts = [("state", self.state.clone())]
            .into_iter()
            .chain(lists)
            .chain([("next step", self.next_step.clone())])
            .chain(self.warning().map(|warning| ("warning", warning)));
        parts
            .into_iter()
            .try_for_each(|(label, said)| write!(f, "\n  {label}: {}", text::headline(&said, 400)))
    }
}
