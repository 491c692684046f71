//! Which part of a change is the product, and which part judges it.
//!
//! Tests, their fixtures and whatever decides how they run are on one side, and code and documents
//! on the other. A file that existed is judged as it was, so a change cannot choose its own side.
//! A file that holds both is taken apart.

mod commands;
mod graft;
mod judge;
mod manifests;
mod names;
mod python;
mod rust;
mod script;
#[cfg(test)]
mod tests;
mod tree;

use self::graft::Outline;
use self::judge::Judge;
use self::manifests::Manifest;
pub use self::names::steers_tests;
use crate::{Change, Changed, Content};

/// One changed file, with only one side of its change.
#[derive(Debug, Clone, PartialEq)]
pub struct Split {
    /// The new code. Tests, fixtures and the runner's settings are as they were.
    pub with_old_tests: Content,
    /// The old code, with the new tests and the dependencies that they may need.
    pub with_old_code: Content,
}

#[derive(Clone, Copy)]
enum Role {
    Source,
    Test,
    /// A list of dependencies, which the new code and the new tests both need.
    Dependencies,
    Manifest(Manifest),
    /// Source that may have tests in it, which this function finds.
    Mixed(fn(&str) -> Outline),
}

/// One for each of `change.files`, in order. `commands` are the checks' commands.
pub fn split(change: &Change, commands: &[&str]) -> Vec<Split> {
    let judge = Judge::new(change, commands);
    let mut splits =
        Vec::from_iter(change.files.iter().map(|file| split_as(judge.role(file), file, change)));
    clear_the_way(change, &mut splits);
    splits
}

fn split_as(role: Role, file: &Changed, change: &Change) -> Split {
    let Changed { before, after, .. } = file;
    let (with_old_tests, with_old_code) = match role {
        Role::Source => (after.clone(), before.clone()),
        Role::Test => (before.clone(), after.clone()),
        Role::Dependencies => (after.clone(), after.clone()),
        Role::Manifest(manifest) => (
            rewritten(after, |new| manifest.with_old_tests(&before.text(), new, change)),
            rewritten(before, |old| manifest.with_old_code(old, &after.text())),
        ),
        Role::Mixed(outline) => {
            let old = origin(file, change, outline).text();
            (
                rewritten(after, |new| graft::graft(new, &old, outline)),
                rewritten(before, |old| graft::graft(old, &after.text(), outline)),
            )
        }
    };
    Split { with_old_tests, with_old_code }
}

/// `content` as `edit` leaves it. `None` from `edit` keeps every byte.
fn rewritten(content: &Content, edit: impl FnOnce(&str) -> Option<String>) -> Content {
    match content {
        Content::File { executable, .. } if let Some(text) = edit(&content.text()) => {
            Content::File { bytes: text.into_bytes(), executable: *executable }
        }
        _ => content.clone(),
    }
}

/// What the file was. A module that moved takes its original tests along.
fn origin<'a>(file: &'a Changed, change: &'a Change, outline: fn(&str) -> Outline) -> &'a Content {
    let mut removed = (change.files.iter())
        .filter(|other| other.after == Content::Absent)
        .filter(|other| {
            names::extension(other.path.as_str()) == names::extension(file.path.as_str())
        })
        .peekable();
    if file.before != Content::Absent || removed.peek().is_none() {
        return &file.before;
    }
    let new = outline(&file.after.text());
    if !new.has_tests() {
        return &file.before;
    }
    let moved = removed.find(|other| outline(&other.before.text()).is_mostly_in(&new));
    moved.map_or(&file.before, |other| &other.before)
}

/// A link or file that took the place of a folder of tests must go, for them to be put back.
fn clear_the_way(change: &Change, splits: &mut [Split]) {
    let put_back = (change.files.iter().zip(&*splits)).filter(|(file, split)| {
        file.after == Content::Absent && split.with_old_tests != file.after
    });
    let put_back = Vec::from_iter(put_back.map(|(file, _)| &file.path));
    for (file, split) in change.files.iter().zip(splits) {
        let is_in_the_way = |path: &&crewbook_folder::RelPath| {
            **path != file.path && (file.path.contains(path) || path.contains(&file.path))
        };
        if file.before == Content::Absent && put_back.iter().any(is_in_the_way) {
            *split = split_as(Role::Test, file, change);
        }
    }
}
