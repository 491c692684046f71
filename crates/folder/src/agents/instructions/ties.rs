//! The paths that decide the rules, although their own names are not governed.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::roster::markdown_files;
use crate::{Project, Protection, RelPath};

/// A path whose content counts as rules, or would if it existed. No agent may change it.
#[derive(Debug, Clone, PartialEq)]
pub struct Import {
    pub path: RelPath,
    /// The governed path that leads to it.
    pub by: String,
    pub tie: Tie,
}

/// What makes an [`Import`] governed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tie {
    Imported,
    /// A link leads to it or through it, or it is a hard link. What is below it is governed too.
    Linked,
    /// A link leads to the project's top, so any Markdown file could be read as a rule.
    Pages,
    /// An ignore file that decides whether the folder of an instruction file is searched.
    Hides,
}

impl Import {
    /// Whether it covers `path`. Letter case is ignored, as some disks do.
    pub fn is(&self, path: &RelPath) -> bool {
        let (ours, theirs) = (self.path.as_str(), path.as_str());
        match self.tie {
            Tie::Imported | Tie::Hides => ours.eq_ignore_ascii_case(theirs),
            Tie::Linked => ours.len() <= theirs.len() && self.path.overlaps(path),
            Tie::Pages => theirs.to_lowercase().ends_with(".md"),
        }
    }

    /// Completes the sentence "it is governed, as …".
    pub fn reason(&self) -> String {
        let how = match self.tie {
            Tie::Imported => "imports it",
            Tie::Linked | Tie::Pages => "leads to it",
            Tie::Hides => "can be hidden or shown by it",
        };
        format!("{} {how}", self.by)
    }
}

/// Follows the governed paths to all that they lead to.
pub(super) struct Tracer<'a> {
    project: &'a Project,
    secrets: &'a [PathBuf],
    visited: HashSet<PathBuf>,
    /// The files that have other names too, by device and inode.
    shared: HashMap<(u64, u64), Shared>,
    pub(super) imports: Vec<Import>,
    /// The targets that are not in the project.
    pub(super) outside: Vec<PathBuf>,
}

struct Shared {
    by: String,
    names_left: u64,
}

impl<'a> Tracer<'a> {
    /// Ends the walk of a link that leads to a whole disk.
    const MAX_VISITS: usize = 200_000;

    pub(super) fn new(project: &'a Project, secrets: &'a [PathBuf]) -> Self {
        let (visited, shared, imports, outside) = Default::default();
        Self { project, secrets, visited, shared, imports, outside }
    }

    pub(super) fn visit_top(&mut self) {
        RelPath::RULES.iter().for_each(|name| self.visit(&self.project.path(name), name));
    }

    /// Looks for links at `path` and below it. `name` is the governed path that it stands for.
    pub(super) fn visit(&mut self, path: &Path, name: &str) {
        let Ok(metadata) = path.symlink_metadata() else { return };
        if self.visited.len() == Self::MAX_VISITS
            || path.ends_with(".claude/worktrees")
            || self.project.relative(path).is_some_and(|path| path.holds_no_rules())
            || !self.visited.insert(path.to_owned())
        {
            return;
        }
        if metadata.is_symlink() {
            self.follow(path, name);
        } else if metadata.is_dir() && !self.is_secret(path) {
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                self.visit(&entry.path(), &format!("{name}/{}", entry.file_name().display()));
            }
        } else if metadata.is_file() && metadata.nlink() > 1 {
            let first = || Shared { by: name.to_owned(), names_left: metadata.nlink() };
            let shared = self.shared.entry(identity(&metadata)).or_insert_with(first);
            shared.names_left = shared.names_left.saturating_sub(1);
        }
    }

    fn follow(&mut self, link: &Path, name: &str) {
        let mut links = Vec::new();
        let real = self.project.trace(link, &mut links);
        for passed in links.iter().filter(|passed| *passed != link) {
            self.tie(passed, name, Tie::Linked);
        }
        let Ok(real) = real else { return };
        if self.project.root().starts_with(&real) {
            self.tie(self.project.root(), name, Tie::Pages);
            for page in markdown_files(self.project, "") {
                self.tie(&self.project.path(&page), name, Tie::Linked);
                self.visit(&self.project.path(page), name);
            }
            return;
        }
        self.tie(&real, name, Tie::Linked);
        self.visit(&real, name);
    }

    /// Governs `path`, unless it is git's or one of the records.
    pub(super) fn tie(&mut self, path: &Path, by: &str, tie: Tie) {
        let Some(path) = self.project.relative(path) else {
            let is_new = path.exists() && !self.outside.iter().any(|known| known == path);
            return self.outside.extend((is_new && !path.is_symlink()).then(|| path.to_owned()));
        };
        if matches!(path.protection(), Some(Protection::Git | Protection::Records)) {
            return;
        }
        match self.imports.iter_mut().find(|known| known.path == path) {
            Some(known) if tie == Tie::Linked => known.tie = tie,
            Some(_) => {}
            None => self.imports.push(Import { path, by: by.to_owned(), tie }),
        }
    }

    /// Only a walk of every folder finds a file's other names, so it is made only if some are left.
    pub(super) fn find_hard_links(&mut self) {
        self.shared.retain(|_, shared| shared.names_left > 0);
        let mut walk = ignore::WalkBuilder::new(self.project.root());
        walk.standard_filters(false).same_file_system(true);
        walk.filter_entry(|entry| entry.file_name() != ".git");
        for entry in walk.build().flatten() {
            if self.shared.is_empty() {
                return;
            }
            let Ok(file) = entry.metadata().as_ref().map(identity) else { continue };
            let is_new = !self.visited.contains(entry.path());
            let Some(shared) = self.shared.get_mut(&file).filter(|_| is_new) else { continue };
            let by = shared.by.clone();
            shared.names_left -= 1;
            if shared.names_left == 0 {
                self.shared.remove(&file);
            }
            self.tie(entry.path(), &by, Tie::Linked);
        }
    }

    fn is_secret(&self, path: &Path) -> bool {
        self.secrets.iter().any(|secret| path.starts_with(secret))
    }
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
