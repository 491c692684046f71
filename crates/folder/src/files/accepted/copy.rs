//! The rules as they were before a command, and what the command has made of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::breach::Breach;
use super::entry::{Body, Stamp, reaching};
use super::listing::{Extent, Listing, is_in_lost_repository};
use crate::change::Change;
use crate::{Project, Protection, RelPath, instructions};

/// The smallest files are kept first. A change to the rest is seen, and cannot be put back from here.
const MAX_BYTES: u64 = 64 << 20;
/// How far a file's time can lag behind the clock, in nanoseconds.
const TICK: i128 = 20_000_000;

#[derive(Serialize, Deserialize)]
pub(super) struct RulesCopy {
    began: i128,
    extent: Extent,
    listing: Listing,
    bodies: BTreeMap<RelPath, Body>,
}

/// What is known of how the command ended.
#[derive(Clone, Copy)]
pub(super) enum Ending<'a> {
    /// With what a snapshot saw it change.
    Seen(&'a [Change]),
    /// Its process died. It cannot have run after this time, in nanoseconds.
    CutOff(i128),
}

impl RulesCopy {
    pub(super) fn take(project: &Project, extent: Extent) -> Self {
        let (began, listing) = (Timestamp::now().as_nanosecond(), extent.list(project));
        let bodies = read(project, listing.files.iter());
        Self { began, extent, listing, bodies }
    }

    /// Whether any rule has been touched, even if it was then changed back.
    pub(super) fn is_disturbed(&self, project: &Project) -> bool {
        self.extent.list(project).files != self.listing.files
    }

    pub(super) fn breaches(&self, project: &Project, ending: Ending) -> Vec<Breach> {
        let (mut extent, created) = (self.extent.clone(), created(ending));
        extent.trees.extend(created.iter().copied().cloned());
        if may_have_uncovered(ending) {
            extent.trees.extend(instructions::nested_in(project));
        }
        let now = extent.list_after(project, &self.listing);
        let bodies = read(project, now.files.iter());
        let paths = BTreeSet::from_iter(self.listing.files.keys().chain(now.files.keys()));
        let mut breaches = Vec::new();
        for path in paths.into_iter().filter(|path| !is_in_lost_repository(project, path)) {
            let (old, new) = (self.listing.files.get(path).copied(), now.files.get(path).copied());
            let (accepted, found) = (self.bodies.get(path), bodies.get(path));
            if let Some((stamp, found)) = new.zip(found) {
                let is_later = matches!(ending, Ending::CutOff(end)
                    if stamp.changed.min(stamp.modified) > end);
                let is_earlier = stamp.changed + TICK < self.began
                    && !self.extent.covers(path)
                    && !created.contains(path);
                if is_later || is_earlier {
                    continue;
                }
                // Through a name that the command has added, a later write would reach the rule.
                let is_known = |old: Stamp| old.inode == stamp.inode && old.names >= stamp.names;
                if stamp.names > 1 && !old.is_some_and(is_known) {
                    let _ = reaching(project, path, |full| found.replace(full));
                }
            }
            let is_kept = ![accepted, found].contains(&Some(&Body::Unkept));
            if if is_kept { accepted != found } else { old != new } {
                breaches.push(Breach::new(project, path, accepted.cloned(), found.cloned()));
            }
        }
        breaches
    }

    /// Makes hard links again of the rules that were, once all of them are back. They get a new
    /// inode, since the command may have kept a name for the old one.
    pub(super) fn rejoin(&self, project: &Project) {
        let mut shared = Vec::from_iter(self.listing.files.iter().filter(|(_, old)| old.names > 1));
        shared.sort_by_key(|(_, old)| old.inode);
        for names in shared.chunk_by(|(_, a), (_, b)| a.inode == b.inode) {
            let [(first, old), others @ ..] = names else { continue };
            let Some(body @ Body::File { .. }) = self.bodies.get(*first) else { continue };
            let mut paths = names.iter().map(|(path, _)| project.path(path));
            let is_whole = paths.clone().all(|path| {
                Stamp::at(&path).is_ok_and(|now| now.is_some_and(|now| now.inode == old.inode))
            });
            if is_whole || others.is_empty() || paths.any(|path| Body::read(&path) != *body) {
                continue;
            }
            let link = |at: &Path| fs::hard_link(project.path(first), at);
            let join = |path: &Path| {
                Ok(tempfile::Builder::new()
                    .make_in(path.with_file_name(""), link)?
                    .persist(path)?)
            };
            let _ = reaching(project, first, |path| body.replace(path)).and_then(|()| {
                others.iter().try_for_each(|(path, _)| reaching(project, path, join))
            });
        }
    }

    /// Removes the empty folders that the command made for the file at `path`.
    pub(super) fn tidy(&self, project: &Project, path: &RelPath) {
        let above = path.as_str().rmatch_indices('/').map(|(at, _)| &path.as_str()[..at]);
        let _ = above
            .map(RelPath::trusted)
            .take_while(|folder| {
                !self.listing.folders.contains_key(folder)
                    && !folder.holds_no_rules()
                    && project.locate(folder).as_ref() == Some(folder)
            })
            .try_for_each(|folder| fs::remove_dir(project.path(folder)));
    }
}

/// The new files that are governed by their names.
fn created(ending: Ending<'_>) -> BTreeSet<&RelPath> {
    let Ending::Seen(changes) = ending else { return BTreeSet::new() };
    let new = changes.iter().filter(|change| change.before.is_none()).map(|change| &change.path);
    new.filter(|path| path.protection() == Some(Protection::Governed)).collect()
}

/// Whether there may be instruction files that no snapshot has shown.
fn may_have_uncovered(ending: Ending) -> bool {
    match ending {
        Ending::Seen(changes) => changes.iter().any(|change| change.path.can_hide_folders()),
        Ending::CutOff(_) => true,
    }
}

fn read<'a>(
    project: &Project,
    files: impl Iterator<Item = (&'a RelPath, &'a Stamp)>,
) -> BTreeMap<RelPath, Body> {
    let (mut files, mut total) = (Vec::from_iter(files), 0_u64);
    files.sort_by_key(|(_, stamp)| stamp.size);
    let read = |(path, stamp): (&RelPath, &Stamp)| {
        total = total.saturating_add(stamp.size);
        let body = if total > MAX_BYTES { Body::Unkept } else { Body::read(&project.path(path)) };
        (path.clone(), body)
    };
    files.into_iter().map(read).collect()
}
