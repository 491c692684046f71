//! Which run a request follows, and whose conversation a new task goes on with.
//!
//! Both are notes, which count only with this owner's seal. A follow-up is a task like any other: it
//! takes over what its agent has read and said, and no budget, permission or proof.

use crewbook_folder::journal::{Duty, Event, Fact, Kind, LockedJournal, Order};
use crewbook_folder::profile::Profile;
use crewbook_folder::run::{Run, Task};
use crewbook_folder::{Id, Project, RelPath, Result, blobs};

use crate::{OpenProject, mentions, notes};

/// How many earlier turns are remembered.
const MAX_TURNS: usize = 8;
/// The most model calls of a turn that is too slight to learn from.
const SLIGHT: u64 = 4;

/// Where the agent of a new task starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// A new briefing.
    Afresh,
    /// Its last attempt at the same job.
    Repair,
    /// Its earlier work on the same outputs, or else in an earlier turn.
    FollowUp,
}

/// The events that create a run, which follows the run or the task `earlier`.
pub fn new_run(
    project: &Project,
    journal: &mut LockedJournal,
    (id, order): (Id, Order),
    earlier: Option<Id>,
) -> Vec<Event> {
    let turns = turns_up_to(journal, earlier);
    let named = turns.first().zip(earlier).and_then(|(run, id)| run.task(id).ok());
    let predecessor = named
        .filter(|task| could_precede(task, &order))
        .map(|task| task.id)
        .or_else(|| in_turns(project, &turns, &order, &[]));
    let mut events = creation(id, order, predecessor);
    events.push(notes::FOLLOWS.fact(&earlier).on(id));
    events
}

/// The events that create a task below another.
pub fn new_task(
    project: &Project,
    journal: &mut LockedJournal,
    run: Id,
    (id, order): (Id, Order),
    start: Start,
) -> Result<Vec<Event>> {
    if start == Start::Afresh || is_wanted_afresh(journal.run(run)?, &order) {
        return Ok(creation(id, order, None));
    }
    let turns = if start == Start::FollowUp { turns_before(journal, run)? } else { Vec::new() };
    let run = journal.run(run)?;
    let taken = Vec::from_iter(run.tasks.iter().filter_map(|task| task.note(&notes::PREDECESSOR)));
    let is_same_job = |task: &&Task| {
        could_precede(task, &order)
            && task.order.parent == order.parent
            && task.order.outputs == order.outputs
            && match start {
                Start::Repair => task.order.title == order.title,
                _ => !order.outputs.is_empty(),
            }
    };
    let sibling = run.tasks.iter().rfind(is_same_job).map(|task| task.id);
    let predecessor = sibling.or_else(|| in_turns(project, &turns, &order, &taken));
    Ok(creation(id, order, predecessor))
}

fn creation(id: Id, order: Order, predecessor: Option<Id>) -> Vec<Event> {
    let note = predecessor.map(|task| notes::PREDECESSOR.fact(&task));
    [Fact::Created(order)].into_iter().chain(note).map(|fact| fact.on(id)).collect()
}

/// Whether the call that led to `order`, directly or through a lane, asked for that.
fn is_wanted_afresh(run: &Run, order: &Order) -> bool {
    let parent = |order: &Order| run.task(order.parent?).ok();
    let plan = parent(order).filter(|task| task.order.kind == Kind::Plan);
    let ordered = plan.map_or(order, |plan| &plan.order);
    let caller = parent(ordered).zip(ordered.step.as_deref());
    caller.is_some_and(|(caller, step)| caller.note(&notes::afresh_at(step)).is_some())
}

/// The orchestrator is told of the earlier turns, which is all that its conversation would hold.
fn could_precede(task: &Task, order: &Order) -> bool {
    let [old, new] = [&task.order, order].map(|Order { kind, agent, terms, .. }| {
        (*kind, agent, terms.read_only, &terms.tree, terms.duty)
    });
    old == new
        && order.kind == Kind::Agent
        && order.agent != Profile::ORCHESTRATOR
        && task.signal.is_some()
}

/// The agent's latest task on a file that `order` names, or else its latest.
fn in_turns(project: &Project, turns: &[Run], order: &Order, taken: &[Id]) -> Option<Id> {
    let brief = blobs::get_text(project, order.brief).unwrap_or_default();
    let is_named =
        |path: &RelPath| order.outputs.contains(path) || mentions::names(&brief, path.as_str());
    let tasks = || turns.iter().flat_map(|run| run.tasks.iter().rev().map(move |task| (run, task)));
    let passed_on = Vec::from_iter(tasks().filter_map(|(_, task)| task.note(&notes::PREDECESSOR)));
    let is_free = |task: &Task| !taken.contains(&task.id) && !passed_on.contains(&task.id);
    let mut candidates = tasks().filter(|(_, task)| could_precede(task, order) && is_free(task));
    let on_the_file = candidates
        .clone()
        .find(|(run, task)| run.changes(&[task.id]).iter().any(|change| is_named(&change.path)));
    on_the_file.or_else(|| candidates.next()).map(|(_, task)| task.id)
}

/// The runs that `run` follows, the latest first.
pub(crate) fn turns_before(journal: &mut LockedJournal, run: Id) -> Result<Vec<Run>> {
    let earlier = followed_by(journal.run(run)?);
    Ok(turns_up_to(journal, earlier))
}

fn turns_up_to(journal: &mut LockedJournal, mut last: Option<Id>) -> Vec<Run> {
    let turns = std::iter::from_fn(|| {
        let run = journal.run_of(last?).ok().filter(|run| run.own)?;
        last = followed_by(run);
        Some(run.clone())
    });
    turns.take(MAX_TURNS).collect()
}

fn followed_by(run: &Run) -> Option<Id> {
    run.root().note(&notes::FOLLOWS).flatten()
}

/// Whether this owner started it. A run that came with the folder is `own` once it is resumed.
pub(crate) fn began_here(run: &Run) -> bool {
    run.own && (run.root().note(&notes::FOLLOWS).is_some() || run.options.chat)
}

/// For a run that an agent in the owner's client has asked for.
pub fn mark_as_relayed(opened: &OpenProject, run: Id) -> Result<()> {
    opened.with_journal(|journal| journal.commit(run, vec![notes::RELAYED.fact(&true).on(run)]))
}

/// Whether the request is in this owner's own words.
pub(crate) fn is_in_owners_words(run: &Run) -> bool {
    began_here(run) && run.root().note(&notes::RELAYED).is_none()
}

/// Whether the run was a quick follow-up or question, whose debriefs are not worth a model call.
pub fn is_slight(run: &Run) -> bool {
    let is_minor = |task: &Task| {
        task.note(&notes::PREDECESSOR).is_some() || task.order.terms.duty == Some(Duty::Answer)
    };
    run.spend().turns <= SLIGHT && run.tasks.iter().any(is_minor)
}
