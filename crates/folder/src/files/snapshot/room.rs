//! How much a snapshot may copy, and what it copies first when that is not everything.

use std::collections::HashMap;
use std::fmt;

use super::{Kept, Seen, Snapshot};
use crate::{Project, RelPath, blobs, text};

const BLOCK: u64 = 4096;
/// So little is never worth a question. If even that does not fit, the error says so.
const TRIFLE_BYTES: u64 = 1 << 20;
/// More would take many minutes to copy, and are seldom anyone's work.
const MOST_COPIES: u64 = 500_000;
/// A journal entry names each file that a command made, and must stay readable.
const MOST_LISTED: usize = 100_000;

/// What one snapshot may use.
#[derive(Debug, Clone, Copy)]
pub(super) struct Room {
    pub(super) bytes: u64,
    pub(super) copies: u64,
    /// How many new files a command's changes may name.
    pub(super) listed: usize,
    /// Whether the disk is known to share a clone's blocks with its original.
    pub(super) clones: bool,
}

/// The files that a snapshot had no room to copy.
#[derive(Debug, Clone, PartialEq)]
pub struct Shortage {
    pub files: usize,
    pub bytes: u64,
    /// The top folder that has the most of them, or the root.
    pub folder: RelPath,
}

impl Room {
    /// Half of what is free.
    pub(super) fn of(project: &Project) -> Self {
        let disk = project.local("").ancestors().find_map(|at| rustix::fs::statvfs(at).ok());
        // Some file systems report no size at all, or no number of inodes.
        let bytes = disk.as_ref().filter(|disk| disk.f_blocks > 0);
        let bytes = bytes.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        let inodes = disk.filter(|disk| disk.f_files > 0).map_or(u64::MAX, |disk| disk.f_favail);
        Self {
            bytes: (bytes / 2).max(TRIFLE_BYTES),
            copies: (inodes / 2).clamp(TRIFLE_BYTES / BLOCK, MOST_COPIES),
            listed: MOST_LISTED,
            clones: false,
        }
    }

    /// By a plain copy.
    pub(super) fn taken_by(file: &Seen) -> u64 {
        file.stat.size.max(1).next_multiple_of(BLOCK)
    }

    fn cost(self, file: &Seen) -> u64 {
        let is_cloned = self.clones && file.stat.size >= blobs::MIN_CLONED_BYTES;
        if is_cloned { BLOCK } else { Self::taken_by(file) }
    }

    pub(super) fn holds<'a>(self, files: impl Iterator<Item = &'a Seen>) -> bool {
        let (copies, bytes) =
            files.fold((0, 0), |(copies, bytes), file| (copies + 1, bytes + self.cost(file)));
        copies <= self.copies && bytes <= self.bytes
    }

    /// The rules, and then what a tenth of the room holds. Small files in light folders come first,
    /// as they are the likeliest to be someone's work.
    pub(super) fn choose(self, files: &[Seen], mut places: Vec<usize>) -> Vec<usize> {
        let weights = weigh(places.iter().map(|at| &files[*at]));
        let is_work = |at: &usize| files[*at].path.protection().is_none();
        places.sort_by_cached_key(|at| {
            let file = &files[*at];
            (is_work(at), weights.get(top_folder(&file.path)).copied(), file.stat.size)
        });
        let (mut bytes, mut copies) = (self.bytes / 10, self.copies / 10);
        places.retain(|at| {
            let cost = self.cost(&files[*at]);
            let fits = is_work(at) && cost <= bytes && copies > 0;
            if fits {
                (bytes, copies) = (bytes - cost, copies - 1);
            }
            fits || !is_work(at)
        });
        places
    }
}

impl Snapshot {
    /// What a command could change with no way back, for lack of room.
    pub fn shortage(&self) -> Option<Shortage> {
        let left_out = || self.files.iter().filter(|seen| seen.kept == Kept::Wanted);
        let (folder, _) =
            weigh(left_out()).into_iter().max_by_key(|(name, load)| (*load, *name))?;
        Some(Shortage {
            files: left_out().count(),
            bytes: left_out().map(|seen| seen.stat.size).sum(),
            folder: RelPath::trusted(folder),
        })
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} MB)", text::count(self.files, "file"), self.bytes.div_ceil(1 << 20))?;
        if self.folder.is_root() { Ok(()) } else { write!(f, ", mostly in {}/", self.folder) }
    }
}

fn weigh<'a>(files: impl Iterator<Item = &'a Seen>) -> HashMap<&'a str, u64> {
    let mut weights = HashMap::new();
    files.for_each(|file| {
        *weights.entry(top_folder(&file.path)).or_default() += Room::taken_by(file)
    });
    weights
}

/// Empty for a file in the root.
pub(super) fn top_folder(path: &RelPath) -> &str {
    path.as_str().split_once('/').map_or("", |(top, _)| top)
}
