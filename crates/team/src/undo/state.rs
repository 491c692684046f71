//! Where a run's files stand after its undos. The journal alone tells, so no file is read.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use crewbook_folder::change::Change;
use crewbook_folder::journal::Fact;
use crewbook_folder::note::{LEFT_BY_UNDO, NoteKey};
use crewbook_folder::run::{Edit, Run};
use crewbook_folder::{Id, RelPath, text};
use serde::{Deserialize, Serialize};

use super::{Skipped, changes_of};

const LEFT: NoteKey<BTreeMap<RelPath, Left>> = NoteKey::new(LEFT_BY_UNDO);

#[derive(Debug, Clone)]
pub struct UndoState {
    /// Each file that the run changed.
    pub files: Vec<FileState>,
    /// Undoing these puts the run's changes back.
    pub undos: Vec<Id>,
}

#[derive(Debug, Clone)]
pub struct FileState {
    pub path: RelPath,
    pub fate: Fate,
    /// Set if the last attempt to undo its change, or to put that back, passed it over.
    pub left: Option<Left>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// An undo has made it what it was before the run.
    Restored,
    /// The run had created it.
    Removed,
    NotUndone,
}

/// Why an undo passed a file over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Left {
    pub reason: String,
    pub can_be_forced: bool,
}

impl UndoState {
    /// `None` if all of the run's changes stand, and no undo has failed to take one back.
    pub fn of(run: &Run) -> Option<Self> {
        let mut left = run.root().note(&LEFT).unwrap_or_default();
        if left.is_empty() && run.edits.iter().all(|edit| edit.undoes.is_none()) {
            return None;
        }
        let edits = run.edits.iter().filter(|edit| !edit.in_tree);
        let latest: HashMap<&RelPath, (&Edit, &Change)> = edits
            .flat_map(|edit| edit.changes.iter().map(move |change| (&change.path, (edit, change))))
            .collect();
        let mut state = Self { files: Vec::new(), undos: Vec::new() };
        for history in changes_of(run, run.id).chunk_by(|a, b| a.path == b.path) {
            let [Change { path, before, .. }, ..] = history else { continue };
            let undo = latest
                .get(path)
                .filter(|(edit, change)| edit.undoes.is_some() && change.after == *before)
                .map(|(edit, _)| edit.by);
            let fate = match (undo, before) {
                (Some(_), Some(_)) => Fate::Restored,
                (Some(_), None) => Fate::Removed,
                (None, _) => Fate::NotUndone,
            };
            state.undos.extend(undo.filter(|undo| !state.undos.contains(undo)));
            state.files.push(FileState { path: path.clone(), fate, left: left.remove(path) });
        }
        let has_left = state.files.iter().any(|file| file.left.is_some());
        (has_left || !state.undos.is_empty()).then_some(state)
    }

    /// The files whose changes no undo has taken back.
    pub fn not_undone(&self) -> impl Iterator<Item = &FileState> {
        self.files.iter().filter(|file| file.fate == Fate::NotUndone)
    }

    pub fn is_whole(&self) -> bool {
        self.not_undone().next().is_none()
    }
}

impl fmt::Display for UndoState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (all, left) = (self.files.len(), self.not_undone().count());
        match all - left {
            0 => {
                write!(f, "Nothing was undone: {} could not be restored.", text::count(all, "file"))
            }
            _ if left == 0 => f.write_str("Its changes are undone."),
            undone => write!(f, "Partly undone: {undone} of {all} files."),
        }
    }
}

/// What the journal must be told when an undo of `of` has `skipped` these files, if anything.
pub(super) fn note(run: &Run, of: Id, skipped: &[Skipped]) -> Option<Fact> {
    let known = run.root().note(&LEFT).unwrap_or_default();
    let mut left = known.clone();
    for change in changes_of(run, of) {
        left.remove(&change.path);
    }
    left.extend(skipped.iter().map(|Skipped { path, reason, can_be_forced }| {
        (path.clone(), Left { reason: (*reason).to_owned(), can_be_forced: *can_be_forced })
    }));
    (left != known).then(|| LEFT.fact(&left))
}
