//! What the project's files hold, taken around each command to learn what it changed.
//!
//! A file is read only if its size, times or inode differ from the last snapshot. Ignored folders
//! are not entered, and `.git` is watched only where it can make git run a program.

mod walk;

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::walk::GENERATED;
use self::walk::{Found, Outline, Tracked, Walk};
use crate::change::{Change, MAX_KEPT_BYTES, Version};
use crate::owner::Owner;
use crate::{Context, Hash, Project, RelPath, Result};

/// The last snapshot. A killed command is judged against it, so it is not in `.cache`.
const FILE: &str = "snapshot-1.bin";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// When the walk began, in nanoseconds.
    began: i64,
    /// In order of path.
    files: Vec<Seen>,
    outline: Outline,
    #[serde(skip)]
    read_anew: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Seen {
    path: RelPath,
    stat: Stat,
    version: Version,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stat {
    size: u64,
    inode: u64,
    modified: i64,
    /// The kernel sets this one on every write, so no command can fake it.
    changed: i64,
}

impl From<&Metadata> for Stat {
    fn from(file: &Metadata) -> Self {
        let nanos =
            |seconds: i64, nanos| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        Self {
            size: file.len(),
            inode: file.ino(),
            modified: nanos(file.mtime(), file.mtime_nsec()),
            changed: nanos(file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Snapshot {
    /// Takes a snapshot and keeps it as the last.
    pub fn take(project: &Project, owner: &Owner) -> Result<Self> {
        let last = Self::last(project, owner).unwrap_or_default();
        let tracked = Tracked::now(project, &last.outline.tracked);
        let next = last.follow(project, Walk::new(project, tracked, None))?;
        if next.read_anew
            || last.began == 0
            || last.files.len() != next.files.len()
            || last.outline != next.outline
        {
            let bytes = postcard::to_stdvec(&next).map_err(std::io::Error::other);
            owner.save(project, &project.own(FILE), &bytes.cannot("encode a snapshot")?)?;
        }
        Ok(next)
    }

    /// The last one that was kept, if it can still be read.
    pub fn last(project: &Project, owner: &Owner) -> Option<Self> {
        postcard::from_bytes(&owner.load(project, &project.own(FILE))?).ok()
    }

    /// The project after a command. It is seen by the ignore rules of `self`, so that the command
    /// cannot hide what it did by changing them.
    pub fn after(&self, project: &Project) -> Result<Self> {
        self.follow(project, Walk::new(project, self.outline.tracked.clone(), Some(self)))
    }

    /// Reads only what differs from `self`.
    fn follow(&self, project: &Project, walk: Walk) -> Result<Self> {
        let began = Timestamp::now().as_nanosecond().try_into().unwrap_or(i64::MAX);
        let (found, outline) = walk.run()?;
        let mut earlier = self.files.iter().peekable();
        let (mut files, mut read_anew) = (Vec::with_capacity(found.len()), false);
        for Found { path, stat, unkept } in found {
            while earlier.next_if(|seen| seen.path < path).is_some() {}
            let known = earlier.next_if(|seen| seen.path == path).filter(|seen| {
                let kept = seen.version.blob().is_some();
                seen.stat == stat
                    && self.is_settled(stat)
                    && (kept || unkept.is_some() || stat.size > MAX_KEPT_BYTES)
            });
            read_anew |= known.is_none();
            let version = match known.map(|seen| seen.version).or(unkept) {
                Some(version) => Some(version),
                None => Version::capture(project, &path)?,
            };
            files.extend(version.map(|version| Seen { path, stat, version }));
        }
        Ok(Self { began, files, outline, read_anew })
    }

    /// A second write in the same tick of the disk's clock leaves the times as they were, so a
    /// file that was fresh when it was read is read again. Whole seconds mean a coarse disk.
    fn is_settled(&self, stat: Stat) -> bool {
        let tick = if stat.changed % 1_000_000_000 == 0 { 2_000_000_000 } else { 20_000_000 };
        stat.changed.saturating_add(tick) < self.began
    }

    /// The copies that the next snapshot will rely on.
    pub fn blobs(&self) -> impl Iterator<Item = Hash> {
        self.files.iter().filter_map(|seen| seen.version.blob())
    }

    /// The same for any two that hold the same work. The team's own files and ignored ones are no
    /// part of it. `undone` has changes, in order, that it is to be taken without.
    pub fn digest(&self, undone: &[Change]) -> Hash {
        let mut files: BTreeMap<&RelPath, Option<Version>> =
            self.files.iter().map(|seen| (&seen.path, Some(seen.version))).collect();
        files.extend(undone.iter().rev().map(|change| (&change.path, change.before)));
        files.retain(|path, version| {
            path.protection().is_none() && version.is_some_and(|version| version.blob().is_some())
        });
        Hash::of(serde_json::json!(Vec::from_iter(files)).to_string())
    }

    /// The folders that were not entered, as they are ignored or filled by tools.
    pub fn unwatched_folders(&self) -> impl Iterator<Item = &RelPath> {
        self.outline.skipped().filter(|folder| folder.protection().is_none())
    }

    /// The files and folders whose content could not be put back.
    pub fn unkept(&self) -> impl Iterator<Item = &RelPath> {
        let files = self.files.iter().filter(|seen| seen.version.blob().is_none());
        self.unwatched_folders().chain(files.map(|seen| &seen.path))
    }

    /// What differs in `later`, in order of path.
    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        let (mut old, mut new) = (self.files.iter().peekable(), later.files.iter().peekable());
        while let Some(path) = old.peek().into_iter().chain(new.peek()).map(|seen| &seen.path).min()
        {
            let before = old.next_if(|seen| seen.path == *path).map(|seen| seen.version);
            let after = new.next_if(|seen| seen.path == *path).map(|seen| seen.version);
            let unseen = || self.outline.skips(path) || later.outline.skips(path);
            if before != after && !unseen() {
                changes.push(Change { path: path.clone(), before, after });
            }
        }
        // Of an ignored folder, only that it has gone can be told.
        let gone =
            self.outline.ignored.iter().filter(|folder| !later.outline.ignored.contains(folder));
        let unkept = Some(Version::Unkept { stamp: Hash::of("folder") });
        let gone = gone.filter(|folder| !later.has_files_in(folder));
        changes.extend(gone.map(|folder| Change {
            path: folder.clone(),
            before: unkept,
            after: None,
        }));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    fn has_files_in(&self, folder: &RelPath) -> bool {
        let start = folder.child("");
        let first = self.files.partition_point(|seen| seen.path < start);
        self.files.get(first).is_some_and(|seen| folder.contains(&seen.path))
    }

    /// Whether the file was last touched after `moment`. Of one that is gone, only its folder can tell.
    pub fn touched_after(&self, project: &Project, path: &RelPath, moment: Timestamp) -> bool {
        let stat = match self.files.binary_search_by(|seen| seen.path.cmp(path)) {
            Ok(at) => Some(self.files[at].stat),
            Err(_) if path.protection().is_some() => None,
            Err(_) => project
                .path(path)
                .ancestors()
                .find_map(|at| at.metadata().ok())
                .as_ref()
                .map(Stat::from),
        };
        stat.is_some_and(|stat| i128::from(stat.changed) > moment.as_nanosecond())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn changes_are_seen_and_reversed() {
        let dir = tempfile::tempdir().unwrap();
        let project = Project::at(dir.path()).unwrap();
        let write = |path: &str, text: &str| {
            crate::files::project::create_parent(&project.path(path)).unwrap();
            fs::write(project.path(path), text).unwrap();
        };
        write(".gitignore", "/build\n.env\nCLAUDE.local.md\n");
        write("sub/.gitignore", "/out\n");
        write("sub/lib/x", "one");
        for path in
            ["same-size", "gone", "run.sh", ".env", "build/x", "sub/out/x", "vendor/.git/index"]
        {
            write(path, "one\r\n");
        }
        let before =
            Snapshot::take(&project, &Owner::open(&project.local("owner")).unwrap()).unwrap();

        for path in ["same-size", ".env", "build/x", "sub/out/x", "sub/CLAUDE.local.md"] {
            write(path, "two\r\n");
        }
        write("vendor/.git/index", "two");
        write("vendor/.git/hooks/pre-commit", "two");
        fs::remove_file(project.path("gone")).unwrap();
        fs::set_permissions(project.path("run.sh"), Permissions::from_mode(0o755)).unwrap();
        symlink("run.sh", project.path("link")).unwrap();
        let changes = before.changes_to(&before.after(&project).unwrap());

        let seen: Vec<String> =
            changes.iter().map(|c| format!("{} {}", c.verb(), c.path)).collect();
        assert_eq!(
            seen,
            [
                "modified .env",
                "deleted gone",
                "created link",
                "modified run.sh",
                "modified same-size",
                "created sub/CLAUDE.local.md",
                "created vendor/.git/hooks/pre-commit",
            ]
        );
        for change in &changes[1..] {
            change.reversed().apply(&project).unwrap();
        }
        assert_eq!(before.changes_to(&before.after(&project).unwrap()), changes[..1]);

        // New rules neither hide a change, nor make an old file look new.
        write("sub/.gitignore", "lib/");
        write("sub/lib/x", "two");
        fs::set_permissions(project.path("sub/lib"), Permissions::from_mode(0o300)).unwrap();
        fs::remove_dir_all(project.path("build")).unwrap();
        let changes = before.changes_to(&before.after(&project).unwrap());
        assert_eq!(
            Vec::from_iter(changes.iter().map(|c| c.path.as_str())),
            [".env", "build", "sub/.gitignore", "sub/lib/x"]
        );
    }
}
