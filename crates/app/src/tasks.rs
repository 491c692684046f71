//! Looking at tasks, cancelling them and undoing them.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crewbook_folder::handoff::Handoff;
use crewbook_folder::journal::Kind;
use crewbook_folder::run::Run;
use crewbook_folder::signal::Signal;
use crewbook_folder::task_file::{Section, TaskFile};
use crewbook_folder::{Error, Id, RelPath, Result, change};
use crewbook_team::edits;
use crewbook_team::undo::{self, LaterEdits, UndoState, Undone};
use crewbook_team::watch::WriteAccess;
use serde::Serialize;

use crate::report::branch_of;
use crate::{Crewbook, FileRow, TaskRow};

#[derive(Debug, Default, Serialize)]
pub struct TaskList {
    /// Oldest run first, and in each run parents first.
    pub tasks: Vec<TaskRow>,
}

#[derive(Debug, Serialize)]
pub struct TaskDetail {
    /// The task, and then those below it.
    pub tasks: Vec<TaskRow>,
    pub brief: String,
    pub progress: String,
    pub next_step: String,
    pub debrief: String,
    pub signal: Option<Signal>,
    pub handoff: Option<Handoff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<crewbook_proof::Receipt>,
    pub files: Vec<FileRow>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub tasks: Vec<TaskRow>,
    pub files: Vec<FileRow>,
    /// In unified form.
    pub diff: String,
}

impl Crewbook {
    /// The tasks of every unfinished run, and of the `latest` newest.
    pub fn tasks(&self, latest: usize) -> Result<TaskList> {
        self.opened.with_journal(|journal| {
            Ok(TaskList {
                tasks: journal
                    .recent(latest)?
                    .iter()
                    .filter(|run| !run.is_errand())
                    .flat_map(|run| self.rows(run))
                    .collect(),
            })
        })
    }

    pub fn task(&self, id: Id) -> Result<TaskDetail> {
        let tasks = self.subtree(id)?;
        self.opened.with_journal(|journal| {
            let run = journal.run_of(id)?;
            let file = TaskFile::load(self.project(), run.task(id)?);
            let [brief, progress, next_step, debrief] =
                [Section::Brief, Section::Progress, Section::NextStep, Section::Debrief]
                    .map(|section| file.section(section).to_owned());
            let (signal, files) =
                (run.task(id)?.signal.clone(), FileRow::of(&undo::changes_of(run, id)));
            Ok(TaskDetail {
                receipt: crate::report::receipt_of(run, id),
                handoff: Handoff::of(self.project(), run, run.task(id)?),
                tasks,
                brief,
                progress,
                next_step,
                debrief,
                signal,
                files,
            })
        })
    }

    fn subtree(&self, id: Id) -> Result<Vec<TaskRow>> {
        self.opened.with_journal(|journal| {
            let run = journal.run_of(id)?;
            let driven = self.is_driven(run);
            Ok(run
                .subtree(id)
                .into_iter()
                .map(|(depth, task)| TaskRow::new(task, depth, driven))
                .collect())
        })
    }

    /// What a task and those below it changed, or what an undo did.
    pub fn diff(&self, id: Id) -> Result<Diff> {
        if !self.project().is_read_only() {
            WriteAccess::try_take(&self.opened)?;
        }
        let changes = self.opened.with_journal(|journal| {
            let run = journal.run_of(id)?;
            let in_tree = run
                .edits
                .iter()
                .filter(|edit| edit.by == id && edit.in_tree && !edit.is_by_check());
            Ok([undo::changes_of(run, id), change::net(in_tree.flat_map(|edit| &edit.changes))]
                .concat())
        })?;
        Ok(Diff {
            tasks: self.subtree(id)?,
            files: FileRow::of(&changes),
            diff: undo::diff(self.project(), &changes),
        })
    }

    /// Cancels a task and everything below it. A process that drives them stops within a moment.
    pub fn cancel(&self, id: Id) -> Result<TaskList> {
        let run = self.opened.with_journal(|journal| {
            let run = journal.run_of(id)?;
            let status = run.task(id)?.status;
            if status.is_over() {
                return Err(Error::failed(format!("task {id} is already {status}"))
                    .hint(format!("`crewbook undo {id}` takes back its changes.")));
            }
            let (run, events) = (run.id, crewbook_team::inbox::cancellation(run, id));
            journal.commit(run, events).map(|()| run)
        })?;
        // A command holds the write lock until its processes are gone. It may be another task's, though.
        self.write_access_within(Duration::from_secs(1))?;
        self.clean_up(run)?;
        self.subtree(id).map(|tasks| TaskList { tasks })
    }

    /// With no id: the latest run or, if that was just undone, that undo.
    pub fn undo(&self, id: Option<Id>, later_edits: LaterEdits) -> Result<Undone> {
        self.project().require_writable()?;
        let busy = || {
            Error::failed("agents are still at work")
                .hint("Wait for them, or stop them with Ctrl-C or `crewbook tasks cancel ID`.")
        };
        let _access = self.write_access_within(Duration::from_secs(3))?.ok_or_else(busy)?;
        let id = self.opened.with_journal(|journal| {
            let run = match id {
                Some(id) => journal.run_of(id)?,
                None => {
                    // Crewbook's own errands that changed nothing are not what the owner means.
                    let mut runs = journal.recent(20)?.into_iter();
                    runs.rfind(|run| {
                        run.root().order.kind != Kind::Program || !run.edits.is_empty()
                    })
                    .ok_or_else(|| Error::failed("there is no run to undo"))?
                }
            };
            if self.is_driven(run) {
                return Err(busy());
            }
            // The owner means what happened last, which may be a proposal's approval.
            let approved = run.edits.last().filter(|edit| {
                run.inquiries.iter().any(|asked| {
                    asked.question.id == edit.by
                        && asked.question.subject.proposal().is_some_and(|proposal| {
                            // A lesson is approved in passing, and is not what a run is undone for.
                            proposal.revision().is_some()
                                || run.edits.iter().all(|edit| run.task(edit.by).is_err())
                        })
                })
            });
            let is_whole = |of: Id| of == run.id || run.task(of).is_err();
            let last_undo = run.edits.last().and_then(|edit| {
                let of = edit.undoes.filter(|of| is_whole(*of))?;
                // `--force` after an undo that skipped files is meant to finish it.
                let finishes = later_edits == LaterEdits::Overwrite && undo::is_partial(run, edit);
                Some(if finishes { of } else { edit.by })
            });
            let applied = run
                .edits
                .first()
                .filter(|_| run.root().order.kind == Kind::Program)
                .map(|edit| edit.by);
            Ok(id.or(last_undo).or(approved.map(|edit| edit.by)).or(applied).unwrap_or(run.id))
        })?;
        edits::close_abandoned(&self.opened, id)?;
        let undone = Undone {
            branch: self.opened.with_journal(|journal| Ok(branch_of(journal.run_of(id)?)))?,
            ..undo::undo(&self.opened, id, later_edits)?
        };
        let governed = undone
            .restored
            .iter()
            .chain(&undone.removed)
            .filter(|path| path.protection().is_some());
        self.notice_changes(&governed.map(|path| path.as_str()).collect::<Vec<_>>())
            .map(|()| undone)
    }

    /// Reverses each undo that has taken one of the run's files back.
    pub fn put_back(&self, run: Id, later_edits: LaterEdits) -> Result<()> {
        let state = self.opened.with_journal(|journal| journal.run_of(run).map(UndoState::of))?;
        let undos = state.map(|state| state.undos).unwrap_or_default();
        undos.into_iter().try_for_each(|undo| self.undo(Some(undo), later_edits).map(drop))
    }

    /// The recent runs, each with its title, whose changes to this run's files stand in an undo's way.
    pub fn built_upon_by(&self, run: Id) -> Result<Vec<(Id, String)>> {
        self.opened.with_journal(|journal| {
            let run = journal.run_of(run)?;
            let (began, state) = (run.root().span.0, UndoState::of(run));
            let left = state.iter().flat_map(UndoState::not_undone);
            let left: HashSet<&RelPath> = left.map(|file| &file.path).collect();
            let is_in_the_way = |later: &Run| match UndoState::of(later) {
                Some(undone) => undone.not_undone().any(|file| left.contains(&file.path)),
                None => undo::changes_of(later, later.id).iter().any(|it| left.contains(&it.path)),
            };
            let later = journal.recent(50)?.into_iter().rev();
            Ok(later
                .filter(|later| later.root().span.0 > began && is_in_the_way(later))
                .map(|later| (later.id, later.root().order.title.clone()))
                .collect())
        })
    }

    /// The run that the owner's next words to the orchestrator would follow.
    pub fn last_turn(&self) -> Result<Option<Id>> {
        self.opened.with_journal(|journal| {
            Ok(journal.recent(80)?.iter().rfind(|run| run.options.chat).map(|run| run.id))
        })
    }

    /// The run or the approval that changed a file last, and is not undone.
    pub fn last_to_change(&self, later_edits: LaterEdits) -> Result<Option<Id>> {
        self.opened.with_journal(|journal| {
            let runs = journal.recent(20)?;
            let last = runs.iter().flat_map(|run| undo::open_to_undo(run, later_edits)).max();
            Ok(last.map(|(_, id)| id))
        })
    }

    pub(crate) fn write_access_within(&self, patience: Duration) -> Result<Option<WriteAccess>> {
        let deadline = Instant::now() + patience;
        loop {
            match WriteAccess::try_take(&self.opened)? {
                None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(10)),
                access => return Ok(access),
            }
        }
    }
}
