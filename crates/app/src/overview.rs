//! How a run stands just now, at a glance. All of it comes from the run's folded state, so that a
//! board of many runs costs little.

use crewbook_folder::delay::{Delay, Next};
use crewbook_folder::journal::Kind;
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Id, Result};
use crewbook_team::setbacks;
use jiff::{SignedDuration, Timestamp};

use crate::report::CUT_OFF;
use crate::{Cost, Crewbook, TaskRow, UndoState};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Overview {
    pub id: Id,
    pub title: String,
    pub created: Timestamp,
    /// `Running` only while a process has the run in hand, whatever the journal last said.
    pub status: Status,
    /// Its result in its first agent's words, or else why it has stopped.
    pub summary: String,
    /// What stands against that result. It is to be shown first.
    pub objections: Vec<Objection>,
    /// Whether it has stopped for more than an answer, and can be taken up.
    pub can_resume: bool,
    /// Whether a subagent in the owner's own client has it, which Crewbook cannot steer.
    pub is_in_client: bool,
    pub at_work: Vec<TaskRow>,
    /// The first agent whose model does not answer.
    pub delay: Option<(String, Delay)>,
    /// While it works: the moment that is as long ago as it has worked in all.
    pub working_since: Option<Timestamp>,
    /// While a model is being called: the run's last step.
    pub calling_since: Option<Timestamp>,
    pub model: Option<ModelSpec>,
    pub undo: Option<UndoState>,
    pub cost: Cost,
}

/// Why an agent's work does not count as done.
#[derive(Debug, Clone, PartialEq)]
pub struct Objection {
    pub agent: String,
    pub reason: String,
}

impl Crewbook {
    /// Of every unfinished run and the `latest` newest, the newest first.
    pub fn overviews(&self, latest: usize) -> Result<Vec<Overview>> {
        self.opened.with_journal(|journal| {
            let runs = journal.recent(latest)?.into_iter().rev().filter(|run| !run.is_errand());
            Ok(runs.map(|run| Overview::new(run, self.is_taken(run))).collect())
        })
    }

    /// Of the run that has this task, question or undo.
    pub fn overview(&self, id: Id) -> Result<Overview> {
        self.opened.with_journal(|journal| {
            journal.run_of(id).map(|run| Overview::new(run, self.is_taken(run)))
        })
    }
}

impl Overview {
    fn new(run: &Run, is_taken: bool) -> Self {
        let open = || run.tasks.iter().filter(|task| is_taken && !task.status.is_over());
        let running = || open().filter(|task| task.status == Status::Running);
        let (status, summary) = standing(run, is_taken);
        let last_step = run.driven_at.filter(|_| is_taken);
        let worked = SignedDuration::from_millis(run.active_ms.try_into().unwrap_or(0));
        let delay = |task: &Task| {
            let delay = task.delay.clone().filter(|it| !matches!(it.next, Next::Move { .. }))?;
            Some((task.order.agent.clone(), delay))
        };
        Self {
            id: run.id,
            title: run.root().order.title.clone(),
            created: run.root().created,
            status,
            summary,
            objections: match status {
                Status::Blocked | Status::NeedsReview => objections(run, run.root()),
                _ => Vec::new(),
            },
            can_resume: matches!(status, Status::Paused | Status::Queued),
            is_in_client: run.is_in_client(),
            at_work: running().map(|task| TaskRow::new(task, 0, true)).collect(),
            delay: open().find_map(delay),
            working_since: last_step.and_then(|at| at.checked_sub(worked).ok()),
            calling_since: last_step.filter(|_| running().any(|task| task.reserved.is_some())),
            model: run.options.model.clone(),
            undo: UndoState::of(run),
            cost: run.spend().into(),
        }
    }
}

fn standing(run: &Run, is_taken: bool) -> (Status, String) {
    let paused = run.tasks.iter().find(|task| task.status == Status::Paused);
    let (status, summary) = match (run.status(), paused, run.blocking_inquiries().next()) {
        (Status::Cancelled, ..) => (Status::Cancelled, "Cancelled by the owner."),
        (status, ..) if status.is_over() => (status, run.root().summary()),
        _ if is_taken => (Status::Running, ""),
        (Status::Running, ..) => (Status::Paused, CUT_OFF),
        (_, Some(paused), _) => (Status::Paused, paused.summary()),
        (_, _, Some(asked)) => {
            return (Status::Waiting, format!("Waits for you: {}", asked.question.subject.title()));
        }
        _ if run.driven_at.is_some() => (Status::Paused, CUT_OFF),
        (Status::Queued, ..) => (Status::Queued, "It has not started yet."),
        _ => (Status::Paused, "It has what it waited for, and is ready to go on."),
    };
    (status, summary.to_owned())
}

/// The causes below come before what followed from them. A plan sums up its own steps.
fn objections(run: &Run, task: &Task) -> Vec<Objection> {
    let below = if task.order.kind == Kind::Plan { Vec::new() } else { setbacks(run, task.id) };
    let mut found = Vec::from_iter(below.into_iter().flat_map(|child| objections(run, child)));
    let by_agent =
        |reason: &str| Objection { agent: task.order.agent.clone(), reason: reason.into() };
    let blockers = task.signal.iter().flat_map(|signal| &signal.payload.blockers);
    for blocker in blockers {
        if found.iter().all(|known| known.reason != *blocker) {
            found.push(by_agent(blocker));
        }
    }
    if found.is_empty() && task.status != Status::Done {
        found.push(by_agent(&format!("its task ended {}", task.status)));
    }
    found
}
