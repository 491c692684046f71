//! What the project's files hold, taken around each command to learn what it changed.
//!
//! A file is read only if its size, times or inode differ from the last snapshot. Ignored folders
//! are not entered, and `.git` is watched only where it can make git run a program.

use std::fs::{self, DirEntry, Metadata};
use std::os::unix::fs::MetadataExt;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::change::{Change, MAX_KEPT_BYTES, Version};
use crate::owner::Owner;
use crate::{Context, Error, Project, Protection, RelPath, Result};

pub const MAX_FILES: usize = 500_000;

/// Folders that tools fill, which are left out even where no `.gitignore` says so.
const GENERATED: [&str; 6] =
    ["node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv"];
const WATCHED_IN_GIT: [&str; 5] = ["hooks", "config", "config.worktree", "commondir", "info"];

/// The last snapshot. A killed command is judged against it, so it is not in `.cache`.
const FILE: &str = "snapshot-1.bin";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// When the walk began, in nanoseconds.
    began: i64,
    /// In order of path.
    files: Vec<Seen>,
    /// The folders that were not entered.
    skipped: Vec<RelPath>,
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
        let last = Self::last(project, owner);
        let next = last.as_ref().unwrap_or(&Self::default()).next(project)?;
        if next.read_anew
            || last.is_none_or(|last| {
                last.files.len() != next.files.len() || last.skipped != next.skipped
            })
        {
            let bytes = postcard::to_stdvec(&next).map_err(std::io::Error::other);
            owner.save(project, FILE, &bytes.cannot("encode a snapshot")?)?;
        }
        Ok(next)
    }

    /// The last one that was kept, if it can still be read.
    pub fn last(project: &Project, owner: &Owner) -> Option<Self> {
        postcard::from_bytes(&owner.load(project, FILE)?).ok()
    }

    /// The project as it is now, reading only what differs from `self`.
    pub fn next(&self, project: &Project) -> Result<Self> {
        let began = Timestamp::now().as_nanosecond().try_into().unwrap_or(i64::MAX);
        let mut walk = Walk {
            project,
            rules: Vec::new(),
            skipped: Vec::new(),
            found: Vec::with_capacity(self.files.len()),
        };
        walk.rules.extend(rules(project, &RelPath::default(), ".git/info/exclude"));
        walk.folder(&RelPath::default())?;
        walk.found.sort_unstable_by(|a, b| a.path.cmp(&b.path));

        let mut earlier = self.files.iter().peekable();
        let (mut files, mut read_anew) = (Vec::with_capacity(walk.found.len()), false);
        for Found { path, stat, unkept } in walk.found {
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
        Ok(Self { began, files, skipped: walk.skipped, read_anew })
    }

    /// A second write in the same tick of the disk's clock leaves the times as they were, so a
    /// file that was fresh when it was read is read again. Whole seconds mean a coarse disk.
    fn is_settled(&self, stat: Stat) -> bool {
        let tick = if stat.changed % 1_000_000_000 == 0 { 2_000_000_000 } else { 20_000_000 };
        stat.changed.saturating_add(tick) < self.began
    }

    /// What differs in `later`, in order of path.
    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        let (mut old, mut new) = (self.files.iter().peekable(), later.files.iter().peekable());
        while let Some(path) = old.peek().into_iter().chain(new.peek()).map(|seen| &seen.path).min()
        {
            let before = old.next_if(|seen| seen.path == *path);
            let after = new.next_if(|seen| seen.path == *path);
            // A file that only became ignored, or ceased to be, did not change.
            let kept = |seen: &Seen| seen.version.blob().is_some();
            let relabelled =
                before.zip(after).is_some_and(|(a, b)| a.stat == b.stat && kept(a) != kept(b));
            let (before, after) = (before.map(|seen| seen.version), after.map(|seen| seen.version));
            let unseen = || {
                self.skipped
                    .iter()
                    .chain(&later.skipped)
                    .any(|folder| folder.contains(path) && folder != path)
            };
            if before != after && !relabelled && !unseen() {
                changes.push(Change { path: path.clone(), before, after });
            }
        }
        changes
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

struct Walk<'a> {
    project: &'a Project,
    /// The ignore rules in force, outermost first.
    rules: Vec<Gitignore>,
    found: Vec<Found>,
    skipped: Vec<RelPath>,
}

struct Found {
    path: RelPath,
    stat: Stat,
    /// Set for an ignored file, whose content is not kept.
    unkept: Option<Version>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &RelPath) -> Result<()> {
        // A folder that cannot be listed, or has just gone, holds nothing that could be kept.
        let Ok(entries) = fs::read_dir(self.project.path(folder)) else { return Ok(()) };
        let entries: Vec<(String, DirEntry)> = entries
            .flatten()
            .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry)))
            .collect();
        let has = |name: &str| entries.iter().any(|(known, _)| known == name);
        let protected = folder.protection().is_some();
        if !folder.is_root() && !protected && folder.name() == "target" && has("CACHEDIR.TAG") {
            self.skipped.push(folder.clone());
            return Ok(());
        }
        let outer = self.rules.len();
        if has(".gitignore") {
            self.rules.extend(rules(self.project, folder, ".gitignore"));
        }
        for (name, entry) in &entries {
            if folder.name() != ".git" || WATCHED_IN_GIT.contains(&name.as_str()) {
                self.entry(folder.child(name), entry)?;
            }
        }
        self.rules.truncate(outer);
        Ok(())
    }

    fn entry(&mut self, path: RelPath, entry: &DirEntry) -> Result<()> {
        let Ok(kind) = entry.file_type() else { return Ok(()) };
        let ignored = match path.protection() {
            Some(Protection::Records) => return Ok(()),
            // Claude Code keeps whole checkouts there.
            Some(_) if path.as_str() == ".claude/worktrees" => return Ok(()),
            Some(_) => false,
            None => self.ignores(&path, kind.is_dir()),
        };
        if kind.is_dir() {
            if ignored || (GENERATED.contains(&path.name()) && path.protection().is_none()) {
                self.skipped.push(path);
                return Ok(());
            }
            return self.folder(&path);
        }
        let Ok(metadata) = entry.metadata() else { return Ok(()) };
        if self.found.len() == MAX_FILES {
            return Err(Error::failed(format!("the project has over {MAX_FILES} files to watch"))
                .hint("List its generated folders in .gitignore."));
        }
        let unkept = ignored.then(|| Version::unkept(&metadata));
        self.found.push(Found { path, stat: Stat::from(&metadata), unkept });
        Ok(())
    }

    fn ignores(&self, path: &RelPath, is_dir: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// The rules in `folder`'s `file`, for paths relative to the project.
fn rules(project: &Project, folder: &RelPath, file: &str) -> Option<Gitignore> {
    let text = project.read_text(folder.as_ref().join(file)).ok()??;
    let mut builder = GitignoreBuilder::new(if folder.is_root() { "." } else { folder.as_str() });
    for line in text.lines() {
        // As in git, a line that is not a pattern is passed over.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok()
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn changes_are_seen_and_reversed() {
        let dir = tempfile::tempdir().unwrap();
        let project = Project::at(dir.path()).unwrap();
        let write = |path: &str, text: &str| {
            crate::project::create_parent(&project.path(path)).unwrap();
            fs::write(project.path(path), text).unwrap();
        };
        write(".gitignore", "/build\n.env\nCLAUDE.local.md\n");
        write("sub/.gitignore", "/out\n");
        for path in
            ["same-size", "gone", "run.sh", ".env", "build/x", "sub/out/x", "vendor/.git/index"]
        {
            write(path, "one\r\n");
        }
        let before = Snapshot::default().next(&project).unwrap();

        for path in ["same-size", ".env", "build/x", "sub/out/x", "sub/CLAUDE.local.md"] {
            write(path, "two\r\n");
        }
        write("vendor/.git/index", "two");
        write("vendor/.git/hooks/pre-commit", "two");
        fs::remove_file(project.path("gone")).unwrap();
        fs::set_permissions(project.path("run.sh"), Permissions::from_mode(0o755)).unwrap();
        symlink("run.sh", project.path("link")).unwrap();
        let changes = before.changes_to(&before.next(&project).unwrap());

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
        assert_eq!(before.changes_to(&before.next(&project).unwrap()), changes[..1]);

        // Files that merely come into sight were not created, and undo must not delete them.
        write("sub/.gitignore", "");
        let changes = before.changes_to(&before.next(&project).unwrap());
        assert_eq!(
            Vec::from_iter(changes.iter().map(|c| c.path.as_str())),
            [".env", "sub/.gitignore"]
        );
    }
}
