//! The snapshot that release 0.1.0 kept, against which a command that it left cut off is judged.

use super::{Kept, Outline, Seen, Snapshot, Stat};
use crate::change::Version;
use crate::owner::Owner;
use crate::{Project, RelPath};

pub(super) const FILE: &str = "snapshot-1.bin";

/// When it began, its files and its outline.
pub(super) type Stored = (i64, Vec<(RelPath, Stat, Version)>, Outline);

pub(super) fn load(project: &Project, owner: &Owner) -> Option<Snapshot> {
    let (began, files, outline): Stored =
        postcard::from_bytes(&owner.load(project, &project.own(FILE))?).ok()?;
    // Only a file that has git's name for its content is compared by this mode.
    let seen = |(path, stat, version)| Seen { path, stat, mode: 0, kept: Kept::As(version, None) };
    Some(Snapshot {
        began,
        files: files.into_iter().map(seen).collect(),
        outline,
        ..Snapshot::default()
    })
}

pub(super) fn remove(project: &Project) {
    let _ = std::fs::remove_file(project.local(project.own(FILE)));
}
