//! Edits that a client makes with its own tools. The files are journalled before and after, so such
//! an edit is undone like any other.

use crewbook_folder::change::{Change, Version};
use crewbook_folder::journal::{Event, Fact};
use crewbook_folder::run::OpenEdit;
use crewbook_folder::step::Step;
use crewbook_folder::{Id, Project, RelPath, Result};
use jiff::{SignedDuration, Timestamp};

use crate::OpenProject;

/// A file that changed this long after an edit was allowed, with no word from the client, was
/// changed by someone else.
const IN_TIME: SignedDuration = SignedDuration::from_secs(10);

/// The client has made the edit, or failed to.
pub fn close(opened: &OpenProject, run: Id, task: Id, step: &str) -> Result<()> {
    opened.with_journal(|journal| {
        let open = &journal.run(run)?.task(task)?.open_edits;
        let Some(edit) = open.iter().find(|edit| edit.step == step) else { return Ok(()) };
        let closing = closing(opened.workplace(), edit, |_| true)?;
        journal.commit(run, vec![closing.on(task)])
    })
}

/// As [`close`], for a subagent's task, and opens an edit for what happens to the same files next.
pub fn close_and_watch(opened: &OpenProject, task: Id, step: &str) -> Result<()> {
    opened.with_journal(|journal| {
        let Some(edit) = journal.run(task)?.root().open_edits.iter().find(|edit| edit.step == step)
        else {
            return Ok(());
        };
        let closing = closing(opened.workplace(), edit, |_| true)?;
        let Fact::Changed { changes, .. } = &closing else { return Ok(()) };
        let before = changes.iter().map(|change| (change.path.clone(), change.after)).collect();
        let next = Fact::Editing {
            step: Step::named(step).aftermath().into(),
            since: Timestamp::now(),
            before,
        };
        journal.commit(task, vec![closing.on(task), next.on(task)])
    })
}

/// Closes the edits that no client will report on any more: those of `task` and the tasks below it.
pub fn close_abandoned(opened: &OpenProject, task: Id) -> Result<()> {
    let project = opened.workplace();
    opened.with_journal(|journal| {
        let (run, mut events) = (journal.run_of(task)?, Vec::<Event>::new());
        for (_, task) in run.subtree(task) {
            for edit in &task.open_edits {
                let in_time = |path: &RelPath| {
                    last_touched(project, path)
                        .is_some_and(|at| at.duration_since(edit.at) < IN_TIME)
                };
                events.push(closing(project, edit, in_time)?.on(task.id));
            }
        }
        let run = run.id;
        if events.is_empty() { Ok(()) } else { journal.commit(run, events) }
    })
}

fn closing(project: &Project, edit: &OpenEdit, counts: impl Fn(&RelPath) -> bool) -> Result<Fact> {
    let mut changes = Vec::new();
    for (path, before) in &edit.before {
        let after = Version::capture(project, path)?;
        if after != *before && counts(path) {
            changes.push(Change { path: path.clone(), before: *before, after });
        }
    }
    Ok(Fact::Changed { step: edit.step.clone(), changes, by_command: false })
}

/// Of a file that is gone, only its folder can tell.
fn last_touched(project: &Project, path: &RelPath) -> Option<Timestamp> {
    let metadata = project.path(path).ancestors().find_map(|at| at.symlink_metadata().ok())?;
    metadata.modified().ok()?.try_into().ok()
}
