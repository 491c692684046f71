//! What differs between two snapshots.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::room::top_folder;
use super::{Kept, Seen, Snapshot};
use crate::change::{Change, Version};
use crate::{Hash, RelPath};

impl Snapshot {
    /// What differs in `later`, in order of path. Unless [`Self::after`] made `later`, a version
    /// that only git holds counts as unkept.
    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let version = |seen: &Seen| match seen.kept {
            Kept::As(version, _) => version,
            Kept::InGit(id) => later.recovered.get(&id).map_or_else(
                || seen.stat.unkept(),
                |blob| Version::File { blob: *blob, mode: seen.permissions() },
            ),
            Kept::Wanted => seen.stat.unkept(),
        };
        let change = |(old, new): (Option<&Seen>, Option<&Seen>)| {
            let (before, after) = (old.map(version), new.map(version));
            (before != after).then_some(Change { path: old.or(new)?.path.clone(), before, after })
        };
        let mut changes = Vec::from_iter(self.differences(later).filter_map(change));

        // Of an ignored folder, only that it has gone can be told.
        let gone =
            self.outline.ignored.iter().filter(|folder| !later.outline.ignored.contains(folder));
        let gone = gone.filter(|folder| !later.has_files_in(folder)).map(|folder| (folder, None));
        let crowded = later.crowded.iter().map(|folder| (folder, Some(Version::crowd())));
        let before = Some(Version::Unkept { stamp: Hash::of("folder") });
        changes.extend(gone.chain(crowded).map(|(path, after)| Change {
            path: path.clone(),
            before,
            after,
        }));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    /// Each file that may differ, as it was and as it is.
    pub(super) fn differences<'a>(
        &'a self,
        later: &'a Self,
    ) -> impl Iterator<Item = (Option<&'a Seen>, Option<&'a Seen>)> {
        let (mut old, mut new) = (self.files.iter().peekable(), later.files.iter().peekable());
        let pairs = std::iter::from_fn(move || {
            let order = match (old.peek(), new.peek()) {
                (Some(old), Some(new)) => old.path.cmp(&new.path),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return None,
            };
            Some((old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge())))
        });
        let is_seen = |path: &RelPath| !self.outline.skips(path) && !later.outline.skips(path);
        pairs.filter(move |pair| match *pair {
            (Some(old), Some(new)) => !is_same(old, new),
            (None, Some(new)) => !later.is_in_crowd(&new.path) && is_seen(&new.path),
            (old, None) => old.is_some_and(|old| is_seen(&old.path)),
        })
    }

    /// A new rule is always named.
    pub(super) fn is_in_crowd(&self, path: &RelPath) -> bool {
        self.crowded.iter().any(|folder| folder.contains(path)) && path.protection().is_none()
    }
}

fn is_same(old: &Seen, new: &Seen) -> bool {
    let is_read = |seen: &Seen| seen.id().is_some() || seen.blob().is_some();
    match (old.id(), new.id()) {
        (Some(before), Some(after)) => before == after && old.mode == new.mode,
        _ if is_read(old) && is_read(new) => old.kept == new.kept,
        _ => old.stat == new.stat,
    }
}

/// The folders to name in place of their files, so that at most `most` of the `new` ones are left.
pub(super) fn crowded<'a>(new: impl Iterator<Item = &'a RelPath>, most: usize) -> Vec<RelPath> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    new.for_each(|path| *counts.entry(top_folder(path)).or_default() += 1);
    let mut left: usize = counts.values().sum();
    let crowds = counts.into_iter().filter(|(_, count)| *count > most);
    let crowds = crowds.inspect(|(_, count)| left -= count).map(|(top, _)| RelPath::trusted(top));
    let crowds = Vec::from_iter(crowds);
    if left > most { vec![RelPath::default()] } else { crowds }
}
