//! What the project's files hold, taken around each command to learn what it changed.
//!
//! A file is read only if its size, times or inode differ from the last snapshot. Ignored folders
//! are not entered, and `.git` is watched only where it can make git run a program.
//!
//! No copy is made of a file that git's `HEAD` holds byte for byte. If a command changes such a
//! file, its old content is copied out of git at once, so a [`Change`] never depends on git.

mod committed;
mod compare;
mod copying;
mod former;
mod object_id;
mod recover;
mod renew;
mod room;
mod walk;

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::object_id::ObjectId;
use self::room::Room;
pub use self::room::Shortage;
pub use self::walk::GENERATED;
use self::walk::{Found, Outline, Walk};
use crate::change::{Change, MAX_KEPT_BYTES, Version};
use crate::owner::Owner;
use crate::{Context, Hash, Project, RelPath, Result};

/// The last snapshot. A killed command is judged against it, so it is not in `.cache`.
const FILE: &str = "snapshot-2.bin";
const SECOND: i64 = 1_000_000_000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// When the walk began, in nanoseconds.
    began: i64,
    /// In order of path.
    files: Vec<Seen>,
    outline: Outline,
    /// The commit that holds the files that are [`Kept::InGit`].
    commit: Option<ObjectId>,
    /// After a command: the copies of what it changed, where only git held that.
    #[serde(skip)]
    recovered: HashMap<ObjectId, Hash>,
    /// After a command: the folders in which it made too many files to list.
    #[serde(skip)]
    crowded: Vec<RelPath>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Seen {
    path: RelPath,
    stat: Stat,
    /// With the file's type.
    mode: u32,
    kept: Kept,
}

/// Where a file's content can be had.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Kept {
    /// In the blobs, if the version has one. A copied file also has git's name for its content, to
    /// be compared with files that were never read.
    As(Version, Option<ObjectId>),
    InGit(ObjectId),
    /// A copy is due. In a finished snapshot, there was no room for it.
    Wanted,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stat {
    size: u64,
    inode: u64,
    modified: i64,
    /// The kernel sets this one on every write, so no command can fake it.
    changed: i64,
}

impl Snapshot {
    /// Takes a snapshot and keeps it as the last. It never fills the disk: see [`Self::shortage`].
    pub fn take(project: &Project, owner: &Owner) -> Result<Self> {
        Self::take_within(project, owner, Room::of(project))
    }

    fn take_within(project: &Project, owner: &Owner, room: Room) -> Result<Self> {
        let last = Self::last(project, owner).unwrap_or_default();
        let (next, is_news) = last.renew(project, room)?;
        if is_news {
            let bytes = postcard::to_stdvec(&next).map_err(std::io::Error::other);
            owner.save(project, &project.own(FILE), &bytes.cannot("encode a snapshot")?)?;
            former::remove(project);
        }
        Ok(next)
    }

    /// The last one that was kept, if it can still be read.
    pub fn last(project: &Project, owner: &Owner) -> Option<Self> {
        former::load(project, owner)
            .or_else(|| postcard::from_bytes(&owner.load(project, &project.own(FILE))?).ok())
    }

    /// The project after a command. It is seen by the ignore rules of `self`, so that the command
    /// cannot hide what it did by changing them.
    pub fn after(&self, project: &Project) -> Result<Self> {
        self.after_within(project, Room::of(project))
    }

    fn after_within(&self, project: &Project, room: Room) -> Result<Self> {
        let (began, tracked) = (now(), self.outline.tracked.clone());
        let (found, outline) = Walk { project, tracked, before: Some(self) }.run();
        let (files, mut fresh) = self.carry_over(found, |_, _| true);
        let mut later = Self { began, files, outline, commit: self.commit, ..Self::default() };

        let is_new = |seen: &Seen| self.find(&seen.path).is_none();
        let new = fresh.iter().map(|at| &later.files[*at]).filter(|seen| is_new(seen));
        later.crowded = compare::crowded(new.map(|seen| &seen.path), room.listed);
        fresh.retain(|at| {
            let seen = &later.files[*at];
            seen.kept == Kept::Wanted && !(later.is_in_crowd(&seen.path) && is_new(seen))
        });
        let in_git = |path: &RelPath| self.find(path)?.in_git();
        let copier = copying::Copier { project, commit: self.commit, in_git: &in_git, room };
        copier.copy(&mut later.files, &fresh, &[])?;

        let lost = self.differences(&later).filter_map(|(old, _)| old);
        let lost = lost.filter(|old| !project.hides(&old.path)).filter_map(Seen::in_git);
        later.recovered = recover::recover(project, lost.collect())?;
        Ok(later)
    }

    /// Gives each file what `self` has for it, if it is untouched and that `still_serves`. Also
    /// gives the places of the others.
    fn carry_over(
        &self,
        found: Vec<Found>,
        still_serves: impl Fn(Kept, &Found) -> bool,
    ) -> (Vec<Seen>, Vec<usize>) {
        let (mut earlier, mut fresh) = (self.files.iter().peekable(), Vec::new());
        let see = |(at, file): (usize, Found)| {
            while earlier.next_if(|seen| seen.path < file.path).is_some() {}
            let known = earlier.next_if(|seen| seen.path == file.path).filter(|seen| {
                seen.stat == file.stat
                    && seen.stat.was_settled_at(self.began)
                    && still_serves(seen.kept, &file)
            });
            fresh.extend(known.is_none().then_some(at));
            let kept = match known {
                Some(seen) => seen.kept,
                None if file.is_never_kept() => Kept::As(file.stat.unkept(), None),
                None => Kept::Wanted,
            };
            Seen { path: file.path, stat: file.stat, mode: file.mode, kept }
        };
        (found.into_iter().enumerate().map(see).collect(), fresh)
    }

    /// The copies that the next snapshot will rely on.
    pub fn blobs(&self) -> impl Iterator<Item = Hash> {
        self.files.iter().filter_map(Seen::blob)
    }

    /// The same for any two that hold the same work, whether git or the blobs have it. The team's own
    /// files and ignored ones are no part of it. `undone` has changes, in order, that it is to be
    /// taken without.
    pub fn digest(&self, project: &Project, undone: &[Change]) -> Hash {
        let name = |version: Version, id: Option<ObjectId>| match (version, id) {
            (Version::File { mode, .. }, Some(id)) => Some(format!("{id} {mode}")),
            _ => version.blob().map(|blob| blob.to_string()),
        };
        let present = |seen: &Seen| match seen.kept {
            Kept::As(version, id) => name(version, id),
            Kept::InGit(id) => Some(format!("{id} {}", seen.permissions())),
            Kept::Wanted => Some(format!("{:?}", seen.stat.unkept())),
        };
        let former = |version: Version| {
            name(version, version.bytes(project).map(|bytes| ObjectId::of(&bytes, self.commit)))
        };
        let mut files: BTreeMap<&RelPath, Option<String>> =
            self.files.iter().map(|seen| (&seen.path, present(seen))).collect();
        let first = BTreeMap::from_iter(undone.iter().rev().map(|c| (&c.path, c.before)));
        files.extend(first.into_iter().map(|(path, before)| (path, before.and_then(former))));
        files.retain(|path, name| path.protection().is_none() && name.is_some());
        let mut hasher = blake3::Hasher::new();
        for (path, name) in files {
            hasher.update([path.as_str(), &name.unwrap_or_default(), ""].join("\0").as_bytes());
        }
        Hash(hasher.finalize())
    }

    /// The folders that were not entered, as they are ignored or filled by tools.
    pub fn unwatched_folders(&self) -> impl Iterator<Item = &RelPath> {
        self.outline.skipped().filter(|folder| folder.protection().is_none())
    }

    /// The files and folders whose content could not be put back.
    pub fn unkept(&self) -> impl Iterator<Item = &RelPath> {
        let files = self.files.iter().filter(|seen| seen.blob().is_none() && seen.id().is_none());
        self.unwatched_folders().chain(files.map(|seen| &seen.path))
    }

    fn find(&self, path: &RelPath) -> Option<&Seen> {
        self.files.get(self.files.binary_search_by(|seen| seen.path.cmp(path)).ok()?)
    }

    fn has_files_in(&self, folder: &RelPath) -> bool {
        let start = folder.child("");
        let first = self.files.partition_point(|seen| seen.path < start);
        self.files.get(first).is_some_and(|seen| folder.contains(&seen.path))
    }

    /// Whether the file was last touched after `moment`. Of one that is gone, only its folder can tell.
    pub fn touched_after(&self, project: &Project, path: &RelPath, moment: Timestamp) -> bool {
        let stat = match self.find(path) {
            Some(seen) => Some(seen.stat),
            None if path.protection().is_some() => None,
            None => project.path(path).ancestors().find_map(Stat::at),
        };
        stat.is_some_and(|stat| i128::from(stat.changed) > moment.as_nanosecond())
    }
}

impl Found {
    fn is_never_kept(&self) -> bool {
        self.is_ignored || self.stat.size > MAX_KEPT_BYTES
    }
}

impl Seen {
    fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    fn blob(&self) -> Option<Hash> {
        match self.kept {
            Kept::As(version, _) => version.blob(),
            Kept::InGit(_) | Kept::Wanted => None,
        }
    }

    fn id(&self) -> Option<ObjectId> {
        match self.kept {
            Kept::As(_, id) => id,
            Kept::InGit(id) => Some(id),
            Kept::Wanted => None,
        }
    }

    fn in_git(&self) -> Option<ObjectId> {
        self.id().filter(|id| self.kept == Kept::InGit(*id))
    }

    /// Rules are put back by force, so they always have a copy of their own.
    fn may_rest_on_git(&self) -> bool {
        const TYPE: u32 = 0o170_000;
        const REGULAR: u32 = 0o100_000;
        self.mode & TYPE == REGULAR && self.path.protection().is_none()
    }
}

impl Stat {
    fn at(path: &std::path::Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from)
    }

    /// A second write in the same tick of the disk's clock leaves the times as they were, so a
    /// file that was fresh when it was read is read again. Whole seconds mean a coarse disk.
    fn was_settled_at(self, moment: i64) -> bool {
        let tick = if self.changed % SECOND == 0 { 2 * SECOND } else { SECOND / 50 };
        self.changed.saturating_add(tick) < moment
    }

    fn unkept(self) -> Version {
        let (seconds, nanos) = (self.modified.div_euclid(SECOND), self.modified.rem_euclid(SECOND));
        Version::stamped(self.size, seconds, nanos)
    }
}

impl From<&Metadata> for Stat {
    fn from(file: &Metadata) -> Self {
        Self {
            size: file.len(),
            inode: file.ino(),
            modified: nanos(file.mtime(), file.mtime_nsec()),
            changed: nanos(file.ctime(), file.ctime_nsec()),
        }
    }
}

fn nanos(seconds: i64, nanos: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(nanos)
}

fn now() -> i64 {
    Timestamp::now().as_nanosecond().try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests;
