//! The owner's changes to a plan that is under way.

use crewbook_folder::journal::{Event, Fact, Kind};
use crewbook_folder::note::NoteKey;
use crewbook_folder::run::{Run, Task};
use crewbook_folder::step::Step;
use crewbook_folder::{Error, Id, Result, text};
use crewbook_team::{OpenProject, inbox};
use serde::Serialize;
use serde_json::json;

use super::lineup::{CLOSED, Lineup, MERGING, REVISED, Slot};
use super::plan::Item;
use super::{Blueprint, Lane, PLAN};
use crate::rounds::Judged;
use crate::stage::Stage;
use crate::{Plan, spec_of};

#[derive(Debug)]
pub enum PlanChange {
    /// The whole plan as it is to be, in JSON.
    Replace(String),
    Tasks {
        /// The ids of the tasks to leave out.
        drop: Vec<String>,
        /// An id and a brief each. A task with a new id is added.
        set: Vec<(String, String)>,
    },
}

/// A plan, and how far it has come.
#[derive(Debug, Serialize)]
pub struct PlanState {
    /// The task that carries it out.
    pub task: Id,
    pub plan: Blueprint,
    pub tasks: Vec<TaskState>,
}

#[derive(Debug, Serialize)]
pub struct TaskState {
    pub id: String,
    pub brief: String,
    pub state: State,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    NotStarted,
    UnderWay,
    Merging,
    Merged,
    GivenUp,
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::NotStarted => "not started",
            Self::UnderWay => "under way",
            Self::Merging => "being merged",
            Self::Merged => "merged",
            Self::GivenUp => "given up",
        })
    }
}

pub fn plan_state(opened: &OpenProject, id: Id) -> Result<PlanState> {
    let (run, task, approved) = approved_plan(opened, id)?;
    opened.with_run(run, |run| {
        let plan = run.task(task)?;
        let lineup = Lineup::of(plan, &approved);
        let row = |slot: &Slot| TaskState {
            id: slot.task.id.clone(),
            brief: slot.task.brief.clone(),
            state: state(run, plan, slot),
        };
        Ok(PlanState { task, plan: lineup.plan(), tasks: lineup.tasks.iter().map(row).collect() })
    })
}

/// Stops the work on what is dropped or rewritten, in the transaction that records the new plan.
pub fn change_plan(opened: &OpenProject, id: Id, change: &PlanChange) -> Result<()> {
    let (run, task, approved) = approved_plan(opened, id)?;
    opened.with_journal(|journal| {
        let run = journal.run(run)?;
        let plan = run.task(task)?;
        if plan.status.is_over() || plan.notes.contains_key(CLOSED) {
            return Err(Error::failed("every task of that plan has ended, so it cannot change")
                .hint("Ask for the rest in a new request."));
        }
        let now = Lineup::of(plan, &approved);
        let revised = now.revised(change.applied_to(now.plan())?);
        let mut events = vec![REVISED.fact(&revised).on(task)];
        for slot in &revised.dropped[now.dropped.len()..] {
            if let state @ (State::Merging | State::Merged) = state(run, plan, slot) {
                return Err(Error::failed(format!("task `{}` is {state}", slot.task.id)).hint(
                    "Nothing was changed. Leave it as it is, and add a task that alters it.",
                ));
            }
            events.extend(stopping(run, plan, slot));
        }
        let run = run.id;
        journal.commit(run, events)
    })
}

/// A pass that began before the plan changed may have started more work on what was dropped.
pub(super) fn stop_dropped(stage: &Stage, lineup: &Lineup) -> Result<()> {
    stage.with_journal(|journal| {
        let run = journal.run(stage.run)?;
        let plan = run.task(stage.task)?;
        let events = Vec::from_iter(lineup.dropped.iter().flat_map(|it| stopping(run, plan, it)));
        if events.is_empty() { Ok(()) } else { journal.commit(stage.run, events) }
    })
}

/// Cancels the work on a task, and withdraws the questions about it.
fn stopping(run: &Run, plan: &Task, slot: &Slot) -> Vec<Event> {
    let asked = run.open_inquiries().filter(|asked| asked.task == plan.id);
    asked
        .filter(|asked| is_step_of(&asked.question.step, slot))
        .map(|asked| Fact::Withdrawn { question: asked.question.id }.on(plan.id))
        .chain(work_on(run, plan, slot).flat_map(|task| inbox::cancellation(run, task.id)))
        .collect()
}

impl PlanChange {
    fn applied_to(&self, Blueprint { mut tasks }: Blueprint) -> Result<Blueprint> {
        let (drop, set) = match self {
            Self::Replace(json) => return Blueprint::parse(json),
            Self::Tasks { drop, set } => (drop, set),
        };
        if let Some(id) = drop.iter().find(|id| tasks.iter().all(|task| task.id != **id)) {
            let known = text::list(tasks.iter().map(|task| &task.id));
            return Err(Error::usage(format!("the plan has no task `{id}`"))
                .hint(format!("Its tasks are {known}.")));
        }
        tasks.retain(|task| !drop.contains(&task.id));
        for task in &tasks {
            if let Some(needed) = task.after.iter().find(|id| drop.contains(id)) {
                return Err(Error::usage(format!("task `{}` needs `{needed}`", task.id))
                    .hint("Drop both, or edit the plan and change its `after`."));
            }
        }
        if tasks.is_empty() && set.is_empty() {
            return Err(Error::usage("that would leave no task")
                .hint("Give the plan up with `crewbook tasks cancel ID`."));
        }
        for (id, brief) in set {
            match tasks.iter_mut().find(|task| task.id == *id) {
                Some(task) => task.brief.clone_from(brief),
                None => {
                    tasks.push(Item { id: id.clone(), brief: brief.clone(), ..Item::default() })
                }
            }
        }
        Blueprint::parse(&json!({ "tasks": tasks }).to_string())
    }
}

/// The run, the task that carries the plan out, and the plan as it was approved. That is the plan
/// which task `id` is part of, or else the latest below it.
fn approved_plan(opened: &OpenProject, id: Id) -> Result<(Id, Id, Blueprint)> {
    let (run, plans) = opened.with_journal(|journal| {
        let run = journal.run_of(id)?;
        run.task(id)?;
        let below = run.subtree(id).into_iter().rev().map(|(_, task)| task.id);
        let is_plan = |id: &Id| run.task(*id).is_ok_and(|task| task.order.kind == Kind::Plan);
        Ok((run.id, Vec::from_iter(run.lineage(id).chain(below).filter(is_plan))))
    })?;
    for task in plans {
        let Plan::Coding(request) = spec_of(opened, run, task)? else { continue };
        if request.lane != Lane::Full {
            continue;
        }
        let drawn_up = NoteKey::<Judged<Blueprint>>::new(PLAN);
        let drawn_up = opened.with_run(run, |run| Ok(run.task(task)?.note(&drawn_up)))?;
        let plan = request.plan.or(drawn_up.and_then(Result::ok)).ok_or_else(|| {
            Error::failed("that plan has not been approved")
                .hint("While it waits in the inbox, change it with `crewbook approve ID --edit`.")
        })?;
        return Ok((run, task, plan));
    }
    Err(Error::usage(format!("task {id} has no plan: only the full lane makes one"))
        .hint(format!("`crewbook tell {id} …` steers any run.")))
}

fn state(run: &Run, plan: &Task, slot: &Slot) -> State {
    let taken_in = |name: String| plan.notes.get(&Slot::taken_in(&name))?.as_bool();
    match taken_in(slot.name()).or(taken_in(slot.name_in_place())) {
        Some(true) => State::Merged,
        Some(false) => State::GivenUp,
        None if plan.notes.get(MERGING) == Some(&json!(slot.name())) => State::Merging,
        None if work_on(run, plan, slot).next().is_some() => State::UnderWay,
        None => State::NotStarted,
    }
}

/// The tasks that the plan has started for this one of its own.
pub(super) fn work_on<'a>(
    run: &'a Run,
    plan: &Task,
    slot: &'a Slot,
) -> impl Iterator<Item = &'a Task> + use<'a> {
    let is_its = |task: &&Task| task.order.step.as_ref().is_some_and(|step| is_step_of(step, slot));
    run.children(plan.id).filter(is_its)
}

fn is_step_of(step: &str, slot: &Slot) -> bool {
    [slot.name(), slot.name_in_place()].iter().any(|name| Step::named(step).is_part_of(name))
}
