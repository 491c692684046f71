//! What git ignores. A machine has no repository, so the rules travel with the tree.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crewbook_folder::Result;
use crewbook_folder::git::Git;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::tree::folders_above;
use super::walk::Stat;

pub(super) const IGNORE_FILE: &str = ".gitignore";

/// The text of ignore files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Rules {
    /// Those from outside the root, weakest first, each with the way from its folder to the root.
    pub(super) outer: Vec<(OsString, String)>,
    /// By folder.
    pub(super) inner: BTreeMap<OsString, String>,
}

/// One ignore file.
pub(super) struct Patterns {
    patterns: Gitignore,
    /// The way from its folder down to the root, if it is outside.
    to_root: PathBuf,
}

impl Patterns {
    pub(super) fn inner(folder: &OsStr, text: &str) -> Self {
        let mut builder =
            GitignoreBuilder::new(if folder.is_empty() { ".".as_ref() } else { folder });
        for line in text.trim_start_matches('\u{feff}').lines() {
            // As in git, a line that is not a pattern is passed over.
            let _ = builder.add_line(None, line);
        }
        let patterns = builder.build().unwrap_or_else(|_| Gitignore::empty());
        Self { patterns, to_root: PathBuf::new() }
    }

    pub(super) fn outer(to_root: &OsStr, text: &str) -> Self {
        Self { to_root: to_root.into(), ..Self::inner("".as_ref(), text) }
    }

    /// `None` if it says nothing of `path`.
    pub(super) fn ignores(&self, path: &Path, is_folder: bool) -> Option<bool> {
        if self.patterns.is_empty() {
            return None;
        }
        let verdict = self.patterns.matched(self.to_root.join(path), is_folder);
        (!verdict.is_none()).then(|| verdict.is_ignore())
    }
}

/// What the repository around a root says. Git is asked again only when its index changes.
#[derive(Default)]
pub(super) struct Repository {
    /// With the folders above them, and with what submodules track.
    pub(super) tracked: HashSet<OsString>,
    /// The ignore files for [`Rules::outer`].
    outer: Vec<(OsString, PathBuf)>,
    index: Option<PathBuf>,
    as_of: Option<Stat>,
}

impl Repository {
    pub(super) fn refresh(&mut self, root: &Path) -> Result<()> {
        let git = Git::inherited(root);
        if !self.index.as_ref().is_some_and(|index| index.exists()) {
            *self = Self::find(&git, root)?;
        }
        let Some(index) = &self.index else { return Ok(()) };
        let began = SystemTime::now();
        let stat = index.metadata().ok().as_ref().map(Stat::from);
        // A submodule has an index of its own.
        if stat.is_some() && stat == self.as_of && !root.join(".gitmodules").exists() {
            return Ok(());
        }
        let listed = git.bytes(&["ls-files", "-z", "--cached", "--recurse-submodules"])?;
        self.tracked.clear();
        for path in listed.split(|byte| *byte == 0).filter(|path| !path.is_empty()) {
            let path = OsStr::from_bytes(path);
            for path in [path].into_iter().chain(folders_above(path)) {
                if !self.tracked.insert(path.to_owned()) {
                    break;
                }
            }
        }
        self.as_of = stat.filter(|stat| stat.is_settled(began));
        Ok(())
    }

    pub(super) fn outer_rules(&self) -> Vec<(OsString, String)> {
        // A repository that tracks nothing here, such as one of a home folder, has no say.
        let files = self.outer.iter().filter(|(way, _)| way.is_empty() || !self.tracked.is_empty());
        files.filter_map(|(to_root, file)| Some((to_root.clone(), read(file)?))).collect()
    }

    fn find(git: &Git, root: &Path) -> Result<Self> {
        // Some sandboxes leave an empty `.git`, which is no repository.
        let is_top = |top: &&Path| top.join(".git").is_file() || top.join(".git/HEAD").exists();
        let Some(top) = root.ancestors().find(is_top) else {
            return Ok(Self::default());
        };
        let ask = |arguments: &[&str]| {
            let path = git.bytes(arguments)?;
            Result::Ok(root.join(OsStr::from_bytes(path.strip_suffix(b"\n").unwrap_or(&path))))
        };
        let way_from = |folder| root.strip_prefix(folder).unwrap_or(root).as_os_str().to_owned();
        let index = ask(&["rev-parse", "--git-path", "index"])?;
        let owners = ["config", "--path", "--default", "~/.config/git/ignore", "core.excludesFile"];
        let excludes = [ask(&owners), ask(&["rev-parse", "--git-path", "info/exclude"])];
        let mut outer =
            Vec::from_iter(excludes.into_iter().flatten().map(|file| (way_from(top), file)));
        let above = Vec::from_iter(root.ancestors().skip(1).take_while(|at| at.starts_with(top)));
        let above = above.into_iter().rev().map(|at| (way_from(at), at.join(IGNORE_FILE)));
        outer.extend(above.filter(|(_, file)| !file.is_symlink()));
        Ok(Self { outer, index: Some(index), ..Self::default() })
    }
}

pub(super) fn read(file: &Path) -> Option<String> {
    const MAX_BYTES: u64 = 1 << 20;
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_BYTES)?;
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
}
