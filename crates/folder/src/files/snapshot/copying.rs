//! Makes the copies that a snapshot wants, as far as there is room for them.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use rayon::prelude::*;
use rustix::fs::{Mode, OFlags};

use super::{Kept, ObjectId, Room, Seen, Stat};
use crate::change::{MAX_KEPT_BYTES, Version};
use crate::{Hash, Project, RelPath, Result, blobs};

pub(super) struct Copier<'a> {
    pub(super) project: &'a Project,
    pub(super) commit: Option<ObjectId>,
    /// What the commit is known to hold at a path.
    pub(super) in_git: &'a (dyn Fn(&RelPath) -> Option<ObjectId> + Sync),
    pub(super) room: Room,
}

/// A regular file, read whole.
struct Reading {
    file: File,
    bytes: Vec<u8>,
    id: ObjectId,
    mode: u32,
}

impl Copier<'_> {
    /// Copies the files at the places `due`, and those that were `left_out` before. If they do not
    /// all fit, only a few of the first kind are copied, so that the disk does not fill by degrees.
    pub(super) fn copy(
        &self,
        files: &mut Vec<Seen>,
        due: &[usize],
        left_out: &[usize],
    ) -> Result<()> {
        let (mut room, mut due) = (self.room, due.to_vec());
        let fits = |room: Room, files: &[Seen], due: &[usize]| {
            room.holds(due.iter().chain(left_out).map(|at| &files[*at]))
        };
        if !fits(room, files, &due) {
            let largest = due.iter().chain(left_out).max_by_key(|at| files[**at].stat.size);
            let largest = largest.and_then(|at| self.open(&files[*at].path));
            room.clones = largest.is_some_and(|file| blobs::can_clone(self.project, &file));
        }
        if !fits(room, files, &due) {
            let kept: Vec<Kept> =
                due.par_iter().map(|at| self.without_copying(&files[*at])).collect();
            due.iter().zip(kept).for_each(|(at, kept)| files[*at].kept = kept);
            due.retain(|at| files[*at].kept == Kept::Wanted);
        }
        if fits(room, files, &due) {
            due.extend(left_out);
        } else {
            due = room.choose(files, due);
        }
        let kept: Vec<Option<Kept>> =
            due.par_iter().map(|at| self.keep(&files[*at])).collect::<Result<_>>()?;
        let mut gone = HashSet::new();
        for (at, kept) in due.into_iter().zip(kept) {
            match kept {
                Some(kept) => files[at].kept = kept,
                None => _ = gone.insert(files[at].path.clone()),
            }
        }
        files.retain(|seen| !gone.contains(&seen.path));
        Ok(())
    }

    /// `None` if the file has gone since the walk.
    fn keep(&self, seen: &Seen) -> Result<Option<Kept>> {
        let Some(reading) = self.read(&seen.path) else {
            let version = Version::capture(self.project, &seen.path)?;
            return Ok(version.map(|version| Kept::As(version, None)));
        };
        if self.is_in_git(seen, &reading) {
            return Ok(Some(Kept::InGit(reading.id)));
        }
        let Reading { file, bytes, id, mode } = reading;
        let is_as_read = || file.metadata().is_ok_and(|now| Stat::from(&now) == seen.stat);
        let blob = blobs::put_file(self.project, &file, &bytes, is_as_read)?;
        Ok(Some(Kept::As(Version::File { blob, mode }, Some(id))))
    }

    /// A file whose state is new may have a content that is not, as after a move to another disk.
    fn without_copying(&self, seen: &Seen) -> Kept {
        let Some(reading) = self.read(&seen.path) else { return Kept::Wanted };
        let blob = Hash::of(&reading.bytes);
        if self.is_in_git(seen, &reading) {
            Kept::InGit(reading.id)
        } else if blobs::has(self.project, blob, reading.bytes.len() as u64) {
            Kept::As(Version::File { blob, mode: reading.mode }, Some(reading.id))
        } else {
            Kept::Wanted
        }
    }

    fn is_in_git(&self, seen: &Seen, reading: &Reading) -> bool {
        seen.may_rest_on_git() && (self.in_git)(&seen.path) == Some(reading.id)
    }

    fn read(&self, path: &RelPath) -> Option<Reading> {
        let mut file = self.open(path)?;
        let metadata = file.metadata().ok()?;
        let mut bytes = Vec::new();
        if !metadata.is_file() || metadata.len() > MAX_KEPT_BYTES {
            return None;
        }
        file.read_to_end(&mut bytes).ok()?;
        let (id, mode) = (ObjectId::of(&bytes, self.commit), metadata.mode() & 0o7777);
        Some(Reading { file, bytes, id, mode })
    }

    /// Since the walk, the path may have become a link or a pipe.
    fn open(&self, path: &RelPath) -> Option<File> {
        if self.project.hides(path) {
            return None;
        }
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        rustix::fs::open(self.project.path(path), flags, Mode::empty()).ok().map(File::from)
    }
}
