//! The scheduler: a pure function from the tasks' states to what happens next.

use std::collections::{HashMap, HashSet};

use crewbook_folder::config::{Config, Departments};
use crewbook_folder::journal::Kind;
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::{Id, RelPath};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    /// Begin a stretch.
    Start(Id),
    /// The task can never start, because one that it comes after was not done, or not scored.
    Block { task: Id, after: Id },
}

/// Only so many tasks run at once, and no two that claim the same path.
pub fn next(run: &Run, config: &Config) -> Vec<Move> {
    let status: HashMap<Id, Status> = run.tasks.iter().map(|task| (task.id, task.status)).collect();
    let open = || run.tasks.iter().filter(|task| !task.status.is_over());
    let delegating: HashSet<Id> = open().filter_map(|task| task.order.parent).collect();
    let asking: HashSet<Id> = run.blocking_inquiries().map(|asked| asked.task).collect();
    let is_due = |task: &Task| {
        task.order.kind == Kind::Plan && task.has_news && task.status != Status::Paused
    };
    let busy: HashSet<Id> = open()
        .filter(|task| task.status == Status::Running || is_due(task))
        .map(|task| task.id)
        .collect();
    let is_ready = |task: &&Task| {
        // A parent may still be adding to what it delegates, and holds its own paths meanwhile.
        let parent_rests = task.order.parent.is_none_or(|parent| !busy.contains(&parent));
        let is_free = match task.order.kind {
            Kind::Plan => task.has_news || task.status == Status::Queued,
            _ => !delegating.contains(&task.id) && !asking.contains(&task.id),
        };
        matches!(task.status, Status::Queued | Status::Waiting) && parent_rests && is_free
    };

    // A task that waits for the owner keeps its half-written files. One that waits for its children
    // must let go, or two of those could wait for each other.
    let holds = |task: &&Task| {
        task.model.is_some()
            && !is_ready(task)
            && (task.status == Status::Running || !delegating.contains(&task.id))
    };
    let mut held: Vec<&RelPath> = open().filter(holds).flat_map(|task| claims(run, task)).collect();
    let working =
        open().filter(|task| task.status == Status::Running && task.order.kind != Kind::Plan);
    let mut free = config.parallel.saturating_sub(working.count());

    let mut floor = Floor { limits: &config.departments, members: HashMap::new() };
    open().filter(|task| task.status == Status::Running).for_each(|task| floor.seat(task));
    // A department that has begun comes before one that has not.
    let is_member = |task: &Task| task.order.post.as_ref().is_some_and(|post| !post.is_head);
    let (begun, fresh): (Vec<&Task>, Vec<&Task>) =
        open().filter(is_ready).partition(|task| task.model.is_some() || is_member(task));
    // Work that is yet to be scored may be revised. Whoever needs it is started anew once it stands.
    let is_usable = |status| status == Status::Done && !config.learning.evaluation;
    let mut moves = Vec::new();
    let (begun, members): (Vec<&Task>, Vec<&Task>) =
        begun.into_iter().partition(|task| task.model.is_some());
    for task in [begun, members, fresh].concat() {
        let mut before = task.order.after.iter().filter_map(|id| Some((*id, *status.get(id)?)));
        if let Some((after, _)) =
            before.clone().find(|(_, status)| status.is_over() && !is_usable(*status))
        {
            moves.push(Move::Block { task: task.id, after });
        } else if task.order.kind == Kind::Plan {
            moves.extend(
                before.all(|(_, status)| status == Status::Done).then_some(Move::Start(task.id)),
            );
        } else if free > 0
            && floor.has_room_for(task)
            && before.all(|(_, status)| status == Status::Done)
        {
            if !claims(run, task).any(|path| held.iter().any(|other| other.overlaps(path))) {
                moves.push(Move::Start(task.id));
                floor.seat(task);
                free -= 1;
            }
            // Even if it must wait, so that a later task cannot overtake it on the same file.
            held.extend(claims(run, task));
        }
    }
    moves
}

/// The departments that are at work. Only a running task takes a seat, so none waits for its own children.
struct Floor<'a> {
    limits: &'a Departments,
    members: HashMap<&'a str, usize>,
}

impl<'a> Floor<'a> {
    fn has_room_for(&self, task: &Task) -> bool {
        task.order.post.as_ref().is_none_or(|post| {
            match self.members.get(post.department.as_str()) {
                Some(members) => post.is_head || *members < self.limits.members_at_once,
                None => self.members.len() < self.limits.at_once,
            }
        })
    }

    fn seat(&mut self, task: &'a Task) {
        if let Some(post) = &task.order.post {
            *self.members.entry(&post.department).or_default() += usize::from(!post.is_head);
        }
    }
}

/// The paths that a task was given, and the others that it has since changed.
pub(crate) fn claims<'a>(run: &'a Run, task: &'a Task) -> impl Iterator<Item = &'a RelPath> {
    let edits = run.edits.iter().filter(|edit| edit.by == task.id && edit.is_work());
    task.order.claims.iter().chain(edits.flat_map(|edit| &edit.changes).map(|change| &change.path))
}

#[cfg(test)]
mod tests;
