//! An approved plan as it stands now, with the tasks that the owner has since added, dropped or rewritten.

use std::fmt;

use crewbook_folder::journal::Fact;
use crewbook_folder::note::{NoteKey, REVISED_PLAN};
use crewbook_folder::run::Task;
use crewbook_folder::text;
use serde::{Deserialize, Serialize};

use super::Blueprint;
use super::plan::Item;
use crate::stage::{Halt, Pending, Stage};

pub(super) const REVISED: NoteKey<Lineup> = NoteKey::new(REVISED_PLAN);
/// Set once the last task has ended. The plan can no longer change.
pub(super) const CLOSED: &str = "closed";
/// The note that names the task whose turn it is to merge.
pub(super) const MERGING: &str = "merging";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Lineup {
    /// Each after those that it needs.
    pub(super) tasks: Vec<Slot>,
    /// A rewritten task is dropped, and added anew.
    pub(super) dropped: Vec<Slot>,
    /// How often the owner has changed it.
    revision: usize,
}

/// A task, with the number that its steps are named by. That never changes, and is never used again.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Slot {
    number: usize,
    pub(super) task: Item,
}

impl Slot {
    /// Of its steps and its worktree, on a branch.
    pub(super) fn name(&self) -> String {
        text::slug(&format!("{} {}", self.number + 1, text::clip(&self.task.id, 30)))
    }

    /// Of its steps, in the owner's checkout.
    pub(super) fn name_in_place(&self) -> String {
        format!("task-{}", self.number)
    }

    /// The note that says whether the work of the task of this name was taken in.
    pub(super) fn taken_in(name: &str) -> String {
        format!("{name}/tidy")
    }
}

impl Lineup {
    /// `plan` is the task that carries `approved` out.
    pub(super) fn of(plan: &Task, approved: &Blueprint) -> Self {
        plan.note(&REVISED).unwrap_or_else(|| {
            let tasks = approved.tasks.iter().cloned().enumerate();
            let tasks = tasks.map(|(number, task)| Slot { number, task }).collect();
            Self { tasks, dropped: Vec::new(), revision: 0 }
        })
    }

    /// With the tasks of `wanted`. One that has not changed goes on as it was.
    pub(super) fn revised(&self, wanted: Blueprint) -> Self {
        let (mut gone, mut next) = (self.tasks.clone(), self.tasks.len() + self.dropped.len());
        let place = |task: Item| match gone.iter().position(|slot| slot.task.is_same_work(&task)) {
            Some(at) => Slot { task, ..gone.remove(at) },
            None => {
                next += 1;
                Slot { number: next - 1, task }
            }
        };
        let tasks = wanted.tasks.into_iter().map(place).collect();
        Self { tasks, dropped: [self.dropped.clone(), gone].concat(), revision: self.revision + 1 }
    }

    pub(super) fn plan(&self) -> Blueprint {
        Blueprint { tasks: self.tasks.iter().map(|slot| slot.task.clone()).collect() }
    }

    /// What became of a dropped task, as the owner sees it.
    pub(super) fn fate(&self, dropped: &Slot) -> &'static str {
        if self.tasks.iter().any(|slot| slot.task.id == dropped.task.id) {
            "rewritten by you"
        } else {
            "dropped by you"
        }
    }

    /// Keeps a note after which a task can no longer be changed, unless it has just been. The change
    /// then brings another pass.
    pub(super) fn commit_to(
        &self,
        stage: &Stage,
        name: &str,
        value: &impl Serialize,
    ) -> Pending<()> {
        let is_current = stage.with_journal(|journal| {
            let plan = journal.run(stage.run)?.task(stage.task)?;
            let (name, value) = (name.to_owned(), serde_json::json!(value));
            let is_current = plan.note(&REVISED).map_or(0, |now| now.revision) == self.revision;
            if is_current && plan.notes.get(&name) != Some(&value) {
                journal.commit(stage.run, vec![Fact::Noted { name, value }.on(stage.task)])?;
            }
            Ok(is_current)
        })?;
        if is_current { Ok(()) } else { Err(Halt::Waiting) }
    }
}

/// For the validator.
impl fmt::Display for Lineup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.plan())?;
        if self.revision > 0 {
            writeln!(f, "The owner changed the plan. Where the request differs, the plan stands.")?;
        }
        self.dropped.iter().try_for_each(|Slot { task, .. }| {
            writeln!(f, "No longer wanted: {}", text::headline(&task.brief, 300))
        })
    }
}
