//! Putting an approved revision in place: all of it, or none.

use crewbook_folder::change::{Change, Version};
use crewbook_folder::journal::{Event, Fact, LockedJournal};
use crewbook_folder::playbook::Playbook;
use crewbook_folder::proposal::Revision;
use crewbook_folder::{
    Error, ErrorKind, Id, Project, RelPath, Result, backup, blobs, text, validate,
};

use crate::OpenProject;

/// The change that gives a governed file this content, or with `None` removes it.
pub fn change(project: &Project, file: &str, content: Option<&[u8]>) -> Result<Change> {
    let path: RelPath = project
        .locate(file)
        .ok_or_else(|| Error::usage(format!("{file} leads outside the project")))?;
    match content {
        Some(content) => Change::writing(project, path, content),
        None => Change::removing(project, path),
    }
}

/// The change that `edit` makes to a playbook, in the encoding and with the line ends that its file has.
pub fn of_playbook(
    project: &Project,
    name: &str,
    edit: impl FnOnce(&mut Playbook),
) -> Result<Change> {
    let file = Playbook::file(name);
    let old = project
        .read_text(&file)?
        .and_then(|_| text::Decoded::new(&std::fs::read(project.path(&file)).ok()?));
    let mut playbook = Playbook::load(project, name).unwrap_or_else(|| Playbook::blank(name));
    edit(&mut playbook);
    let page = playbook.render();
    let saved = old.and_then(|old| {
        old.encode(&page.replace('\n', if old.text.contains("\r\n") { "\r\n" } else { "\n" }))
    });
    change(project, &file, Some(saved.as_deref().unwrap_or(page.as_bytes())))
}

pub fn text_of(project: &Project, version: Option<Version>) -> String {
    version.and_then(|version| text::decode(&version.bytes(project)?)).unwrap_or_default()
}

pub fn validate(opened: &OpenProject, changes: &[Change]) -> Result<()> {
    let project = opened.project();
    for change in changes {
        change.check(project)?;
        if let Some(after) = change.after {
            let new = after.bytes(project).ok_or_else(|| {
                Error::failed(format!("the proposed {} is gone from crew/.local", change.path))
            })?;
            validate::file(opened.team(), &change.path, &text_of(project, change.before), &new)?;
        }
    }
    Ok(())
}

/// The one change that the owner can edit: the first that writes a file.
pub(crate) fn editable(changes: &[Change]) -> Option<usize> {
    changes.iter().position(|change| change.after.is_some())
}

/// The changes, with what the owner has `edited` in the place of the one that can be.
pub fn as_edited(
    project: &Project,
    changes: &[Change],
    edited: Option<&[u8]>,
) -> Result<Vec<Change>> {
    let mut changes = changes.to_vec();
    if let Some((at, edited)) = editable(&changes).zip(edited)
        && let Some(Version::File { blob, .. }) = &mut changes[at].after
    {
        *blob = blobs::put(project, edited)?;
    }
    Ok(changes)
}

/// The changes as the owner has `edited` them, once they are valid and their targets are backed up.
pub(crate) fn writes(
    opened: &OpenProject,
    revision: &Revision,
    edited: Option<&[u8]>,
) -> Result<Vec<Change>> {
    let project = opened.project();
    let changes = as_edited(project, &revision.changes, edited)?;
    for change in &changes {
        if !change.is_current(project)? {
            return Err(Error::failed(format!(
                "the proposal is stale: {} has changed since it was made",
                change.path
            ))
            .hint("Reject it, and ask for it again."));
        }
    }
    validate(opened, &changes)
        .map_err(|error| Error { kind: ErrorKind::Failed, ..error }.hint("Nothing was changed."))?;
    for change in &changes {
        if let Some(old) = change.before.and_then(|before| before.bytes(project)) {
            backup(project, change.path.as_str(), &old)?;
        }
    }
    Ok(changes)
}

/// Commits `events` with the writes of proposal `id`, and takes those back unless all are in place.
pub(crate) fn apply(
    opened: &OpenProject,
    journal: &mut LockedJournal,
    (run, id): (Id, Id),
    events: Vec<Event>,
    writes: Vec<Change>,
) -> Result<()> {
    let outcome = journal.commit_with(run, events, writes.clone());
    // What a full disk cut short is completed at the next start.
    if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::DiskFull) {
        return outcome;
    }
    let made: Vec<Change> = writes
        .iter()
        .map(Change::reversed)
        .filter(|back| back.is_current(opened.project()).unwrap_or(false))
        .collect();
    if made.len() == writes.len() {
        return outcome;
    }
    let fact = Fact::Undone { id: Id::random(), of: id, changes: made.clone() };
    journal.commit_with(run, vec![fact.on(run)], made)?;
    let why =
        outcome.err().map_or("a file changed as it was written".to_owned(), |error| error.message);
    Err(Error::failed(why)
        .hint("The change was rolled back. Put that right, and ask for it again."))
}
