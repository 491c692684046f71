//! Which of a project's files a snapshot looks at.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::{Snapshot, Stat};
use crate::change::Version;
use crate::git::Git;
use crate::{Error, Project, Protection, RelPath, Result};

const MAX_FILES: usize = 500_000;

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
    /// Set for an ignored file, whose content is not kept.
    pub(super) unkept: Option<Version>,
}

pub(super) struct Walk<'a> {
    project: &'a Project,
    /// The snapshot from before the command, if this walk comes after one.
    before: Option<&'a Snapshot>,
    /// The ignore rules in force, outermost first.
    rules: Vec<Gitignore>,
    found: Vec<Found>,
    outline: Outline,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        project: &'a Project,
        tracked: Tracked,
        before: Option<&'a Snapshot>,
    ) -> Self {
        Self {
            project,
            before,
            rules: Vec::new(),
            found: Vec::new(),
            outline: Outline { tracked, ..Outline::default() },
        }
    }

    /// The files come in order of path.
    pub(super) fn run(mut self) -> Result<(Vec<Found>, Outline)> {
        self.folder(&RelPath::default(), false)?;
        self.found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok((self.found, self.outline))
    }

    /// An `ignored` folder is entered only for the files in it that git tracks.
    fn folder(&mut self, folder: &RelPath, ignored: bool) -> Result<()> {
        let entries = self.open(folder).into_iter().flatten().flatten();
        let entries: Vec<(String, DirEntry)> = entries
            .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry)))
            .collect();
        let has = |name: &str| entries.iter().any(|(known, _)| known == name);
        let known = self.before.filter(|before| folder.is_root() || before.has_files_in(folder));
        if folder.name() == "target"
            && has("CACHEDIR.TAG")
            && known.is_none()
            && folder.protection().is_none()
        {
            self.outline.passed.push(folder.clone());
            return Ok(());
        }

        let read = |file: &str| {
            self.project.read_text(folder.as_ref().join(file)).ok().flatten().unwrap_or_default()
        };
        let text = match known {
            Some(before) => before.outline.rules.get(folder).cloned(),
            None if folder.is_root() => {
                Some(format!("{}\n{}", read(".git/info/exclude"), read(".gitignore")))
            }
            None => has(".gitignore").then(|| read(".gitignore")),
        };
        let outer = self.rules.len();
        self.rules.extend(text.as_ref().and_then(|text| rules(folder, text)));
        self.outline.rules.extend(text.map(|text| (folder.clone(), text)));
        for (name, entry) in &entries {
            let is_sample = folder.name() == "hooks"
                && name.ends_with(".sample")
                && folder.protection() == Some(Protection::Git);
            if !is_sample && (folder.name() != ".git" || WATCHED_IN_GIT.contains(&name.as_str())) {
                self.entry(folder.child(name), entry, ignored)?;
            }
        }
        self.rules.truncate(outer);
        Ok(())
    }

    /// A command must not hide what it did by closing a folder, so such a folder is opened again.
    fn open(&mut self, folder: &RelPath) -> Option<fs::ReadDir> {
        let path = self.project.path(folder);
        let mode = path.metadata().ok()?.mode();
        let was_open = self.before.is_some_and(|before| !before.outline.passed.contains(folder));
        let is_open = mode & 0o500 == 0o500
            || (was_open
                && fs::set_permissions(&path, Permissions::from_mode(mode | 0o700)).is_ok());
        let entries = fs::read_dir(path).ok().filter(|_| is_open);
        self.outline.passed.extend(entries.is_none().then(|| folder.clone()));
        entries
    }

    fn entry(&mut self, path: RelPath, entry: &DirEntry, in_ignored: bool) -> Result<()> {
        let Ok(kind) = entry.file_type() else { return Ok(()) };
        let (ignored, generated) = match path.protection() {
            Some(Protection::Records) => return Ok(()),
            // Claude Code keeps whole checkouts there.
            Some(_) if path.as_str() == ".claude/worktrees" => return Ok(()),
            Some(_) => (false, false),
            None => {
                (in_ignored || self.ignores(&path, kind.is_dir()), GENERATED.contains(&path.name()))
            }
        };
        let tracked = ignored && self.outline.tracked.files.iter().any(|file| path.contains(file));
        if kind.is_dir() {
            match (generated, ignored && !tracked) {
                (true, _) => self.outline.passed.push(path),
                (false, true) => self.outline.ignored.push(path),
                (false, false) => self.folder(&path, ignored)?,
            }
            return Ok(());
        }
        let Ok(metadata) = entry.metadata() else { return Ok(()) };
        if self.found.len() == MAX_FILES {
            return Err(Error::failed(format!("the project has over {MAX_FILES} files to watch"))
                .hint("List its generated folders in .gitignore."));
        }
        let unkept = (ignored && !tracked).then(|| Version::unkept(&metadata));
        self.found.push(Found { path, stat: Stat::from(&metadata), unkept });
        Ok(())
    }

    fn ignores(&self, path: &RelPath, is_dir: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().map(|rules| rules.matched(path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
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
