//! What a task changed, and how to take it back. An undo is itself a change, and can be undone.

mod state;

use std::collections::{HashMap, HashSet};

use crewbook_folder::change::{self, Change, Version};
use crewbook_folder::journal::Fact;
use crewbook_folder::run::{Edit, Run};
use crewbook_folder::{Error, Id, Project, RelPath, Result, text};
use serde::Serialize;

pub use self::state::{Fate, FileState, Left, UndoState};
use crate::OpenProject;

#[derive(Debug, Serialize)]
pub struct Undone {
    /// Undoing this id puts everything back. `None` if nothing was restored.
    pub id: Option<Id>,
    /// The task or the undo that was reversed.
    pub of: Id,
    pub restored: Vec<RelPath>,
    /// Those that had been created.
    pub removed: Vec<RelPath>,
    pub skipped: Vec<Skipped>,
    /// Commands ran, and what they did in ignored folders or outside the project is not covered.
    pub ran_commands: bool,
    /// A plan's work is in the commits of this branch, which no undo touches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub path: RelPath,
    pub reason: &'static str,
    /// Whether [`LaterEdits::Overwrite`] would restore it.
    pub can_be_forced: bool,
}

/// What to do with a file that another hand has changed since.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LaterEdits {
    Keep,
    Overwrite,
}

/// The changes of a task and those below it, with what their checks did, or those of an undo.
pub fn changes_of(run: &Run, id: Id) -> Vec<Change> {
    change::net(effects(run, &authors(run, id)).map(|(_, change)| change))
}

/// What these tasks did to the owner's files, in order. A check runs code that agents wrote, so what
/// it removes or overwrites counts. A file that only checks have had is their own, such as a report.
fn effects<'a>(run: &'a Run, authors: &[Id]) -> impl Iterator<Item = (&'a Edit, &'a Change)> {
    let mut is_of_checks: HashMap<&RelPath, bool> = HashMap::new();
    let edits = run.edits.iter().filter(|edit| !edit.in_tree);
    let all = edits.flat_map(|edit| edit.changes.iter().map(move |change| (edit, change)));
    all.filter(move |(edit, change)| {
        let is_of_checks = is_of_checks.entry(&change.path).or_insert(change.before.is_none());
        *is_of_checks &= edit.is_by_check();
        !*is_of_checks && authors.contains(&edit.by)
    })
}

fn authors(run: &Run, id: Id) -> Vec<Id> {
    run.subtree(id).iter().map(|(_, task)| task.id).chain([id]).collect()
}

/// The caller holds the turn to write.
pub fn undo(opened: &OpenProject, of: Id, later_edits: LaterEdits) -> Result<Undone> {
    let project = opened.project();
    opened.with_journal(|journal| {
        let run = journal.run_of(of)?;
        let authors = authors(run, of);
        let ran_commands =
            run.edits.iter().any(|edit| edit.by_command && authors.contains(&edit.by));
        let loses = |change: &Change| {
            change.after.is_none() && change.before.is_some_and(|before| before.blob().is_none())
        };
        let lossy = run
            .edits
            .iter()
            .filter(|edit| authors.contains(&edit.by) && edit.changes.iter().any(loses));
        let may_hold_the_lost: HashSet<&RelPath> =
            lossy.flat_map(|edit| &edit.changes).map(|change| &change.path).collect();
        // A check can take minutes, in which the owner goes on working. To bring back a file that
        // went meanwhile loses nothing, but to replace one might.
        let written_during_check: HashSet<&RelPath> = effects(run, &authors)
            .filter(|(edit, change)| edit.is_by_check() && change.after.is_some())
            .map(|(_, change)| &change.path)
            .collect();
        let (mut writes, mut skipped) = (Vec::new(), Vec::new());
        for history in changes_of(run, of).chunk_by(|a, b| a.path == b.path) {
            let [Change { path, before: original, .. }, ..] = history else { continue };
            let skip =
                |reason, can_be_forced| Skipped { path: path.clone(), reason, can_be_forced };
            if history.iter().any(|change| change.after == Some(Version::crowd())) {
                let reason = "a command made too many files there to list, and they are left";
                skipped.extend(project.path(path).exists().then(|| skip(reason, false)));
                continue;
            }
            let Ok(now) = Version::capture(project, path) else {
                skipped.push(skip("it cannot be read", false));
                continue;
            };
            // What is replaced must be kept too, or the undo could not be undone.
            let restorable =
                [*original, now].iter().flatten().all(|version| version.bytes(project).is_some());
            let doubt = if original.is_none() && may_hold_the_lost.contains(&path) {
                Some(
                    "the same command removed something that is not kept, and may have moved it \
                     here",
                )
            } else if history
                .iter()
                .flat_map(|change| change.after)
                .any(|after| after.blob().is_none())
            {
                Some(
                    "it is ignored or was touched after a crash, so a later edit cannot be ruled \
                     out",
                )
            } else if !matches!(history, [only] if only.after == now) {
                Some("someone else has changed it since")
            } else {
                (now.is_some() && written_during_check.contains(path))
                    .then_some("it changed while a check ran, either by the check or by your hand")
            };
            match doubt.filter(|_| later_edits == LaterEdits::Keep) {
                _ if now == *original => {}
                _ if !restorable => skipped.push(skip(
                    "no copy is kept: it is ignored, hidden or over 20 MB, or there was no room, \
                     or the copy was deleted",
                    false,
                )),
                Some(doubt) => skipped.push(skip(doubt, true)),
                None => writes.push(Change { path: path.clone(), before: now, after: *original }),
            }
        }

        let note = state::note(run, of, &skipped).map(|note| note.on(run.id));
        let (run, task) = (run.id, run.task(of).map_or(run.id, |task| task.id));
        let paths = |exists| {
            writes
                .iter()
                .filter(|write| write.after.is_some() == exists)
                .map(|write| write.path.clone())
                .collect()
        };
        let (restored, removed) = (paths(true), paths(false));
        let id = (!writes.is_empty()).then(Id::random);
        if let Some(id) = id {
            // Removals first, since a file and a folder may have swapped places.
            writes.sort_by_key(|write| write.after.is_some());
            let fact = Fact::Undone { id, of, changes: writes.clone() };
            let events = [fact.on(task)].into_iter().chain(note).collect();
            journal.commit_with(run, events, writes).map_err(|error| {
                let hint =
                    format!("The other files were restored. `crewbook undo {id}` reverses that.");
                Error { hint: error.hint.clone().or(Some(hint)), ..error }
            })?;
        } else if let Some(note) = note {
            journal.commit(run, vec![note])?;
        }
        Ok(Undone { id, of, restored, removed, skipped, ran_commands, branch: None })
    })
}

/// Whether this undo left out a file.
pub fn is_partial(run: &Run, undo: &Edit) -> bool {
    let meant = undo.undoes.map(|of| changes_of(run, of)).unwrap_or_default();
    meant.iter().any(|change| undo.changes.iter().all(|made| made.path != change.path))
}

/// The undo of the whole run, if nothing has changed its files since.
pub fn standing(run: &Run) -> Option<Id> {
    let mut undos = run.edits.iter().rev().take_while(|edit| edit.undoes.is_some());
    // Each undo of an undo turns it over.
    let turns = undos.position(|edit| edit.undoes == Some(run.id))?;
    run.edits.last().filter(|_| turns % 2 == 0).map(|edit| edit.by)
}

/// The run and its approved revisions, as far as their changes stand, each after its place in the journal.
/// To overwrite, an undo that skipped files is yet to be finished.
pub fn open_to_undo(run: &Run, later_edits: LaterEdits) -> impl Iterator<Item = (u64, Id)> {
    let revisions = run.inquiries.iter().map(|asked| &asked.question).filter(|question| {
        question.subject.proposal().is_some_and(|proposal| proposal.revision().is_some())
    });
    let stands = move |id: &Id| {
        let undo_of = |id: Id| run.edits.iter().rfind(|edit| edit.undoes == Some(id));
        // Each undo of an undo turns it over.
        let undos = std::iter::successors(undo_of(*id), |undo| undo_of(undo.by));
        let is_unfinished = later_edits == LaterEdits::Overwrite
            && undo_of(*id).is_some_and(|undo| is_partial(run, undo));
        !changes_of(run, *id).is_empty()
            && (undos.take(run.edits.len()).count() % 2 == 0 || is_unfinished)
    };
    revisions.map(|question| question.id).chain([run.id]).filter(stands).filter_map(|id| {
        let authors = authors(run, id);
        Some((run.edits.iter().rfind(|edit| authors.contains(&edit.by))?.seq, id))
    })
}

/// A unified diff.
pub fn diff(project: &Project, changes: &[Change]) -> String {
    changes.iter().map(|change| diff_of(project, change)).collect()
}

fn diff_of(project: &Project, change: &Change) -> String {
    let Change { path, before, after } = change;
    let mode = |version: &Option<Version>| match version {
        Some(Version::File { mode, .. }) => Some(0o100_000 | mode),
        Some(Version::Link { .. }) => Some(0o120_000),
        _ => None,
    };
    let mut diff = format!("diff --git a/{path} b/{path}\n");
    diff += &match (before.is_some(), mode(before), after.is_some(), mode(after)) {
        (false, _, _, Some(new)) => format!("new file mode {new:o}\n"),
        (_, Some(old), false, _) => format!("deleted file mode {old:o}\n"),
        (_, Some(old), _, Some(new)) if old != new => {
            format!("old mode {old:o}\nnew mode {new:o}\n")
        }
        _ => String::new(),
    };
    let content = |version: &Option<Version>| {
        version.map_or(Some(Vec::new()), |version| version.bytes(project))
    };
    let (Some(old), Some(new)) = (content(before), content(after)) else {
        return format!(
            "{diff}The file was {}, and no copy is kept: it is ignored, hidden or huge, or was \
             touched after a crash\n",
            change.verb()
        );
    };
    let as_document =
        [&old, &new].map(|bytes| crewbook_folder::document::comparable(project, path, bytes));
    let is_document = as_document.iter().any(Option::is_some);
    let plain = |bytes: &[u8]| text::Decoded::new(bytes).map(|decoded| decoded.text);
    let [before_text, after_text] = as_document;
    let (Some(old), Some(new)) =
        (before_text.or_else(|| plain(&old)), after_text.or_else(|| plain(&new)))
    else {
        return format!("{diff}Binary files a/{path} and b/{path} differ\n");
    };
    if is_document {
        diff += match old == new {
            true => "The document's text is the same\n",
            false => "The document's text is shown, without its layout and pictures\n",
        };
    }
    let name = |side: &str, version: &Option<Version>| {
        version.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"))
    };
    let lines = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(&old, &new);
    format!("{diff}{}", lines.unified_diff().header(&name("a", before), &name("b", after)))
}

#[cfg(test)]
mod tests;
