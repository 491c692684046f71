//! Which files hold the rules at one moment.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

use super::entry::{Stamp, open_up};
use crate::instructions::{Instructions, Tie};
use crate::{Project, RelPath};

/// Where rules can be.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Extent {
    /// With all that is below them.
    pub(super) trees: Vec<RelPath>,
    files: Vec<RelPath>,
    /// Folders that the sandbox keeps the command out of.
    shielded: Vec<RelPath>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Listing {
    pub(super) files: BTreeMap<RelPath, Stamp>,
    /// The mode of each folder of rules, and of those above it.
    pub(super) folders: BTreeMap<RelPath, u32>,
}

/// A listing under way.
struct Lister<'a> {
    project: &'a Project,
    extent: &'a Extent,
    /// With this, each folder that has been closed since is opened again.
    earlier: Option<&'a Listing>,
    found: Listing,
}

impl Extent {
    pub(super) fn new(project: &Project, rules: &Instructions, shielded: &[RelPath]) -> Self {
        let at_top = RelPath::RULES.into_iter().map(RelPath::trusted);
        let mut trees = Vec::from_iter(at_top.chain(rules.nested().iter().cloned()));
        let mut files = Vec::new();
        for import in rules.imports() {
            match import.tie {
                Tie::Linked => trees.push(import.path.clone()),
                Tie::Imported | Tie::Hides => files.push(import.path.clone()),
                // Each page that exists is listed by itself.
                Tie::Pages => {}
            }
        }
        trees.retain(|path| !is_in_lost_repository(project, path));
        // A hard link leads into a folder from outside it, and so past its shield.
        let is_shared = |path: &RelPath| {
            Stamp::at(&project.path(path)).is_ok_and(|file| file.is_some_and(|file| file.names > 1))
        };
        let has_hard_links = rules.imports().iter().any(|import| is_shared(&import.path));
        Self { trees, files, shielded: if has_hard_links { Vec::new() } else { shielded.to_vec() } }
    }

    pub(super) fn list(&self, project: &Project) -> Listing {
        Lister { project, extent: self, earlier: None, found: Listing::default() }.run()
    }

    /// After a command, which must not hide a rule by closing its folder.
    pub(super) fn list_after(&self, project: &Project, earlier: &Listing) -> Listing {
        Lister { project, extent: self, earlier: Some(earlier), found: Listing::default() }.run()
    }

    pub(super) fn covers(&self, path: &RelPath) -> bool {
        let holds =
            |tree: &RelPath| tree.contains(path) && tree.is_deliverable() == path.is_deliverable();
        self.trees.iter().any(holds)
            || self.trees.iter().chain(&self.files).any(|known| path.contains(known))
    }
}

/// Putting back the configuration of a repository that was moved or removed would split it.
pub(super) fn is_in_lost_repository(project: &Project, path: &RelPath) -> bool {
    path.as_str().starts_with(".git/")
        && !project.path(".git").symlink_metadata().is_ok_and(|found| found.is_dir())
}

impl Lister<'_> {
    fn run(mut self) -> Listing {
        let trees = self.extent.trees.iter().map(|path| (path, true));
        for (path, is_tree) in trees.chain(self.extent.files.iter().map(|path| (path, false))) {
            if !self.is_shielded(path) && self.reach(path) && self.note(path) {
                let was_file = self.earlier.is_some_and(|earlier| earlier.files.contains_key(path));
                if is_tree || was_file {
                    self.enter(path);
                }
            }
        }
        self.found
    }

    /// Whether all that is above `path` is a folder.
    fn reach(&mut self, path: &RelPath) -> bool {
        let ends = [0].into_iter().chain(path.as_str().match_indices('/').map(|(at, _)| at));
        ends.map(|end| RelPath::trusted(&path.as_str()[..end]))
            .all(|above| self.found.folders.contains_key(&above) || self.note(&above))
    }

    fn enter(&mut self, folder: &RelPath) {
        for entry in fs::read_dir(self.project.path(folder)).into_iter().flatten().flatten() {
            // No rule is read from a file whose name is not text.
            let Some(path) = entry.file_name().to_str().map(|name| folder.child(name)) else {
                continue;
            };
            if !path.holds_no_rules() && !self.is_shielded(&path) && self.note(&path) {
                self.enter(&path);
            }
        }
    }

    /// Whether it is a folder.
    fn note(&mut self, path: &RelPath) -> bool {
        let full = self.project.path(path);
        let Ok(found) = full.symlink_metadata() else { return false };
        if !found.is_dir() {
            self.found.files.insert(path.clone(), Stamp::from(&found));
            return false;
        }
        if let Some(earlier) = self.earlier {
            open_up(&full, &found, earlier.folders.get(path).map_or(0o500, |mode| mode & 0o700));
        }
        self.found.folders.insert(path.clone(), found.mode());
        true
    }

    fn is_shielded(&self, path: &RelPath) -> bool {
        path.is_shielded_by(&self.extent.shielded)
    }
}
