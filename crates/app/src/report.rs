//! What the owner is told of a run.

use crewbook_folder::change::Change;
use crewbook_folder::delay::{Delay, Next};
use crewbook_folder::journal::Kind;
use crewbook_folder::limits::Limit;
use crewbook_folder::price::Spend;
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Id, RelPath, Result};
use crewbook_proof::Receipt;
use crewbook_team::checks::Standing;
use crewbook_team::claims::Harvest;
use crewbook_team::quotations::Tally;
use jiff::Timestamp;
use serde::Serialize;

use crate::{Crewbook, Item};

/// Why a run is paused whose process ended without a word.
pub(crate) const CUT_OFF: &str =
    "Crewbook was stopped in the middle of the work. What was done until then is kept.";

#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub task: Id,
    pub status: Status,
    /// The first task's summary, or else why the run stopped.
    pub summary: String,
    /// Parents first.
    pub tasks: Vec<TaskRow>,
    /// The folder that `files` are in.
    pub project: String,
    pub files: Vec<FileRow>,
    /// What the change did to the project's tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// What became of the quotations in its summaries and documents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quotations: Option<Tally>,
    /// What it added to the project's claims.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claims: Option<Harvest>,
    pub questions: Vec<Item>,
    /// They wait in the inbox, and hold nothing up.
    pub proposals: Vec<Item>,
    /// Where a plan's work is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The undo that has taken its changes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone: Option<Id>,
    #[serde(flatten)]
    pub cost: Cost,
    pub seconds: f64,
}

#[derive(Debug, Clone, Serialize)]
pub struct TaskRow {
    pub id: Id,
    pub parent: Option<Id>,
    pub kind: Kind,
    pub agent: String,
    pub status: Status,
    /// The agent's own words.
    pub summary: String,
    pub title: String,
    pub depth: usize,
    pub percent: Option<u8>,
    pub blockers: Vec<String>,
    /// What Crewbook found when it checked the work.
    pub notes: Vec<String>,
    /// The higher limit that would let it go on.
    #[serde(skip)]
    pub wanted_limit: Option<Limit>,
    /// What keeps its model from answering, and what happens next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<Delay>,
    pub file: RelPath,
    pub created: Timestamp,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Debug, Clone, Serialize)]
pub struct Cost {
    pub turns: u64,
    pub tokens: u64,
    /// `None` if a model's price is unknown.
    pub dollars: Option<f64>,
    #[serde(skip)]
    pub spend: Spend,
}

#[derive(Debug, Clone, Serialize)]
pub struct FileRow {
    pub path: RelPath,
    /// `created`, `modified` or `deleted`.
    pub change: &'static str,
}

impl Report {
    /// The higher limit that a paused task asks for.
    pub fn wanted_limit(&self) -> Option<Limit> {
        self.tasks.iter().find_map(|task| task.wanted_limit)
    }
}

impl Default for Cost {
    fn default() -> Self {
        Spend::default().into()
    }
}

impl From<Spend> for Cost {
    fn from(spend: Spend) -> Self {
        Self { turns: spend.turns, tokens: spend.tokens, dollars: spend.dollars(), spend }
    }
}

impl FileRow {
    pub(crate) fn of(changes: &[Change]) -> Vec<Self> {
        let row = |history: &[Change]| {
            let net = Change { after: history.last()?.after, ..history.first()?.clone() };
            Some(Self { change: net.verb(), path: net.path })
        };
        changes.chunk_by(|a, b| a.path == b.path).filter_map(row).collect()
    }
}

impl TaskRow {
    /// With no process to drive it, a task that the journal calls running was interrupted.
    pub(crate) fn new(task: &Task, depth: usize, driven: bool) -> Self {
        let payload = task.signal.as_ref().map(|signal| &signal.payload);
        let (status, summary) = match task.status {
            Status::Running if !driven => (Status::Paused, CUT_OFF),
            status => (status, task.summary()),
        };
        Self {
            id: task.id,
            parent: task.order.parent,
            kind: task.order.kind,
            agent: task.order.agent.clone(),
            status,
            summary: summary.to_owned(),
            title: task.order.title.clone(),
            depth,
            percent: task.progress.as_ref().map(|progress| progress.percent),
            blockers: payload.map(|payload| payload.blockers.clone()).unwrap_or_default(),
            notes: payload
                .iter()
                .flat_map(|payload| payload.review_notes.lines())
                .map(str::to_owned)
                .collect(),
            wanted_limit: task.wanted_limit(),
            // Only a pause outlasts the process that was to take the next step.
            delay: task.delay.clone().filter(|delay| {
                !task.status.is_over() && (driven || matches!(delay.next, Next::Pause { .. }))
            }),
            file: TaskFile::path(task),
            created: task.created,
            cost: task.spend.into(),
        }
    }
}

impl Crewbook {
    pub(crate) fn rows(&self, run: &Run) -> Vec<TaskRow> {
        let driven = self.is_driven(run);
        run.subtree(run.id)
            .into_iter()
            .map(|(depth, task)| TaskRow::new(task, depth, driven))
            .collect()
    }

    /// Of the run that has this task, question or undo.
    pub fn report(&self, id: Id) -> Result<Report> {
        let id = self.opened.with_journal(|journal| Ok(journal.run_of(id)?.id))?;
        self.opened.with_run(id, |run| {
            let items = run.open_inquiries().map(|asked| self.item(run, asked));
            let (proposals, questions): (Vec<Item>, Vec<Item>) =
                items.partition(|item| !item.subject.holds_up_work());
            let tasks = self.rows(run);
            let paused = tasks.iter().find(|task| task.status == Status::Paused);
            let paused = paused.map(|task| task.summary.clone());
            let status = match run.status() {
                Status::Running if !self.is_driven(run) => Status::Paused,
                status => status,
            };
            let asks =
                questions.first().map(|question| format!("Waits for you: {}", question.title));
            let summary = match status {
                Status::Cancelled => "Cancelled by the owner.".to_owned(),
                status if status.is_over() => run.root().summary().to_owned(),
                _ => paused.or(asks).unwrap_or_default(),
            };
            Ok(Report {
                task: id,
                status,
                summary,
                tasks,
                project: self.project().root().display().to_string(),
                files: FileRow::of(&crewbook_team::undo::changes_of(run, id)),
                receipt: receipt_of(run, id),
                quotations: Tally::of_run(run),
                claims: Harvest::of_run(run),
                questions,
                proposals,
                branch: branch_of(run),
                undone: crewbook_team::undo::standing(run),
                cost: run.spend().into(),
                seconds: run.active_ms as f64 / 1000.0,
            })
        })
    }
}

/// Where a plan's work is.
pub(crate) fn branch_of(run: &Run) -> Option<String> {
    let name = |task: &Task| {
        Some(task.notes.get(crewbook_plans::coding::BRANCH)?["name"].as_str()?.to_owned())
    };
    run.tasks.iter().rev().find_map(name)
}

/// The task's own, or else the last of those below it.
pub(crate) fn receipt_of(run: &Run, task: Id) -> Option<Receipt> {
    let tasks = run.subtree(task);
    let (own, below) = tasks.split_first()?;
    let mut latest_first = std::iter::once(own).chain(below.iter().rev());
    latest_first.find_map(|(_, task)| Standing::of(task)).map(|standing| standing.receipt)
}
