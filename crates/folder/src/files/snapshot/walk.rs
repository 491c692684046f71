//! Which of a project's files a snapshot looks at.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Snapshot, Stat};
use crate::git::Git;
use crate::{Project, Protection, RelPath};

/// Folders that tools fill, which are left out even where no `.gitignore` says so.
pub const GENERATED: [&str; 6] =
    ["node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv"];
const WATCHED_IN_GIT: [&str; 5] = ["hooks", "config", "config.worktree", "commondir", "info"];

/// What a walk left out, and by which rules.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outline {
    /// The text of each folder's ignore file.
    rules: BTreeMap<RelPath, String>,
    pub(super) tracked: Tracked,
    pub(super) ignored: Vec<RelPath>,
    /// Generated or unreadable folders.
    passed: Vec<RelPath>,
}

impl Outline {
    pub(super) fn skipped(&self) -> impl Iterator<Item = &RelPath> {
        self.ignored.iter().chain(&self.passed)
    }

    pub(super) fn skips(&self, path: &RelPath) -> bool {
        self.skipped().any(|folder| folder.contains(path) && folder != path)
    }
}

/// The files that git tracks although a rule ignores them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tracked {
    files: Vec<RelPath>,
    /// Of git's index and the top ignore file. Git is asked again only when they change.
    as_of: [Option<Stat>; 2],
}

impl Tracked {
    pub(super) fn now(project: &Project, known: &Self) -> Self {
        let as_of = [".git/index", ".gitignore"]
            .map(|path| project.path(path).metadata().ok().as_ref().map(Stat::from));
        if as_of == known.as_of || !project.path(".git").exists() {
            return Self { as_of, ..known.clone() };
        }
        let listed = Git::inherited(project.root())
            .bytes(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"])
            .unwrap_or_default();
        let files = listed
            .split(|byte| *byte == 0)
            .filter_map(|path| String::from_utf8(path.to_vec()).ok()?.try_into().ok());
        Self { files: files.filter(|path: &RelPath| !path.is_root()).collect(), as_of }
    }
}

pub(super) struct Found {
    pub(super) path: RelPath,
    pub(super) stat: Stat,
    pub(super) mode: u32,
    pub(super) is_ignored: bool,
}

pub(super) struct Walk<'a> {
    pub(super) project: &'a Project,
    pub(super) tracked: Tracked,
    /// The snapshot from before the command, if this walk comes after one.
    pub(super) before: Option<&'a Snapshot>,
}

/// A folder that is yet to be listed.
#[derive(Default)]
struct Folder {
    path: RelPath,
    /// It is entered only for the files in it that git tracks.
    is_ignored: bool,
    /// The ignore rules in force, outermost first.
    rules: Vec<Arc<Gitignore>>,
}

/// What one folder holds.
#[derive(Default)]
struct Listing {
    files: Vec<Found>,
    folders: Vec<Folder>,
    outline: Outline,
}

impl Walk<'_> {
    /// The files come in order of path. The folders of one depth are listed side by side.
    pub(super) fn run(self) -> (Vec<Found>, Outline) {
        let (mut found, mut outline) = (Vec::new(), Outline::default());
        let mut folders = vec![Folder::default()];
        while !folders.is_empty() {
            let listings: Vec<Listing> = folders.par_drain(..).map(|at| self.list(at)).collect();
            found.reserve(listings.iter().map(|listing| listing.files.len()).sum());
            for listing in listings {
                found.extend(listing.files);
                folders.extend(listing.folders);
                outline.rules.extend(listing.outline.rules);
                outline.ignored.extend(listing.outline.ignored);
                outline.passed.extend(listing.outline.passed);
            }
        }
        // A stable sort makes use of the runs that are in order already.
        found.sort_by(|a, b| a.path.cmp(&b.path));
        (found, Outline { tracked: self.tracked, ..outline })
    }

    fn list(&self, mut folder: Folder) -> Listing {
        let (mut listing, path) = (Listing::default(), folder.path.clone());
        let Some(entries) = self.open(&path, &mut listing.outline) else { return listing };
        let mut entries: Vec<(String, DirEntry)> = entries
            .flatten()
            .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry)))
            .collect();
        entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        let has = |name: &str| entries.iter().any(|(known, _)| known == name);
        let known = self.before.filter(|before| path.is_root() || before.has_files_in(&path));
        if path.name() == "target"
            && has("CACHEDIR.TAG")
            && known.is_none()
            && path.protection().is_none()
        {
            listing.outline.passed.push(path);
            return listing;
        }

        let read = |file: &str| {
            self.project.read_text(path.as_ref().join(file)).ok().flatten().unwrap_or_default()
        };
        let text = match known {
            Some(before) => before.outline.rules.get(&path).cloned(),
            None if path.is_root() => {
                Some(format!("{}\n{}", read(".git/info/exclude"), read(".gitignore")))
            }
            None => has(".gitignore").then(|| read(".gitignore")),
        };
        folder.rules.extend(text.as_ref().and_then(|text| rules(&path, text)).map(Arc::new));
        listing.outline.rules.extend(text.map(|text| (path.clone(), text)));
        let has_samples = path.name() == "hooks" && path.protection() == Some(Protection::Git);
        let is_git = path.name() == ".git";
        for (name, entry) in &entries {
            let is_sample = has_samples && name.ends_with(".sample");
            if !is_sample && (!is_git || WATCHED_IN_GIT.contains(&name.as_str())) {
                self.add(&mut listing, &folder, path.child(name), entry);
            }
        }
        listing
    }

    /// A command must not hide what it did by closing a folder, so such a folder is opened again.
    fn open(&self, folder: &RelPath, outline: &mut Outline) -> Option<fs::ReadDir> {
        let path = self.project.path(folder);
        let mode = path.metadata().ok()?.mode();
        let was_open = || self.before.is_some_and(|before| !before.outline.passed.contains(folder));
        let is_open = mode & 0o500 == 0o500
            || (was_open()
                && fs::set_permissions(&path, Permissions::from_mode(mode | 0o700)).is_ok());
        let entries = fs::read_dir(path).ok().filter(|_| is_open);
        outline.passed.extend(entries.is_none().then(|| folder.clone()));
        entries
    }

    fn add(&self, listing: &mut Listing, folder: &Folder, path: RelPath, entry: &DirEntry) {
        let Ok(kind) = entry.file_type() else { return };
        let (ignored, generated) = match path.protection() {
            Some(Protection::Records) => return,
            // Claude Code keeps whole checkouts there.
            Some(_) if path.as_str() == ".claude/worktrees" => return,
            Some(_) => (false, false),
            None => (folder.ignores(&path, kind.is_dir()), GENERATED.contains(&path.name())),
        };
        let tracked = ignored && self.tracked.files.iter().any(|file| path.contains(file));
        if kind.is_dir() {
            match (generated, ignored && !tracked) {
                (true, _) => listing.outline.passed.push(path),
                (false, true) => listing.outline.ignored.push(path),
                (false, false) => {
                    let rules = folder.rules.clone();
                    listing.folders.push(Folder { path, is_ignored: ignored, rules });
                }
            }
        } else if (kind.is_file() || kind.is_symlink())
            && let Ok(metadata) = entry.metadata()
        {
            let (stat, mode) = (Stat::from(&metadata), metadata.mode());
            listing.files.push(Found { path, stat, mode, is_ignored: ignored && !tracked });
        }
    }
}

impl Folder {
    fn ignores(&self, path: &RelPath, is_dir: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(path, is_dir));
        self.is_ignored
            || verdicts
                .find(|verdict| !verdict.is_none())
                .is_some_and(|verdict| verdict.is_ignore())
    }
}

/// The rules of `folder`'s ignore file, for paths relative to the project.
fn rules(folder: &RelPath, text: &str) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(if folder.is_root() { "." } else { folder.as_str() });
    for line in text.lines() {
        // As in git, a line that is not a pattern is passed over.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok()
}
