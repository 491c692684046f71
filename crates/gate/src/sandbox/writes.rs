//! A profile's `writes`, as mounts.
//!
//! A mount is of a whole folder, and a glob may match only some of its files. What is left over is
//! put back after the command, so only what no copy is kept of needs a mount of its own.

use std::fs;
use std::path::PathBuf;

use crewbook_folder::snapshot::GENERATED;
use crewbook_folder::{Project, RelPath};

use super::Confinement;
use crate::Agent;

/// Each is a mount, and takes room on a command line.
const MAX_MOUNTS: usize = 300;

impl Confinement {
    /// Makes the project read-only but for the folders in which the agent's `writes` can match.
    /// `unkept` has the files and folders whose content could not be put back.
    pub fn keep_to_writes(&mut self, agent: &Agent, tree: &Project, unkept: &[RelPath]) {
        if agent.writes.is_none() || self.read_only {
            return;
        }
        let folders = Vec::from_iter(agent.write_globs.iter().filter_map(|g| folder_of(tree, g)));
        let (open, closed): (Vec<&RelPath>, Vec<&RelPath>) =
            unkept.iter().partition(|path| agent.may_fill(tree, path));
        let closed = closed.into_iter().filter(|path| {
            folders.iter().any(|folder| folder.contains(path))
                && !folders.iter().any(|folder| path.contains(folder))
        });
        let opened = Vec::from_iter(
            self.writable.iter().filter(|path| path.starts_with(&self.project)).cloned(),
        );
        let mut closed = mounts(tree, closed);
        closed.retain(|path| !opened.iter().any(|folder| path.starts_with(folder)));
        closed.sort_by_cached_key(|path| !path.is_dir());
        self.protected.extend(closed.into_iter().take(MAX_MOUNTS));
        if !folders.iter().any(RelPath::is_root) {
            let is_apart = |path: &&RelPath| !folders.iter().any(|folder| folder.contains(path));
            let caches = mounts(tree, open.into_iter().filter(is_apart));
            self.read_only = true;
            self.spared.extend(mounts(tree, &folders).into_iter().chain(opened));
            self.spared.extend(caches.into_iter().filter(|path| path.is_dir()).take(MAX_MOUNTS));
        }
    }
}

impl Agent {
    /// Whether its commands may change what is at `path` although nothing could put that back. Any
    /// agent's may fill the caches of the tools that they run.
    pub fn may_fill(&self, tree: &Project, path: &RelPath) -> bool {
        let full = tree.path(path);
        self.writes.as_ref().is_none_or(|globs| {
            globs.matches(path)
                || (full.is_dir() && globs.matches(path.as_ref().join("any name")))
                || GENERATED.contains(&path.name())
                || full.join("CACHEDIR.TAG").is_file()
        })
    }
}

/// A mount would follow a link, and so open or close what it leads to.
fn mounts<'a>(tree: &Project, paths: impl IntoIterator<Item = &'a RelPath>) -> Vec<PathBuf> {
    paths.into_iter().map(|path| tree.path(path)).filter(|path| !path.is_symlink()).collect()
}

/// The deepest folder that holds all that `glob` can match. It is made if the glob says that it is a
/// folder. `None` if no agent could write there.
fn folder_of(tree: &Project, glob: &str) -> Option<RelPath> {
    let glob = glob.trim();
    if !glob.contains('/') {
        return Some(RelPath::default());
    }
    let parts = Vec::from_iter(glob.trim_start_matches("./").trim_matches('/').split('/'));
    let plain = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).count();
    let is_folder = plain < parts.len() || glob.ends_with('/');
    let may_be_file = !is_folder && !tree.path(parts.join("/")).is_dir();
    let folder = match parts[..plain - usize::from(may_be_file)].join("/") {
        crew if crew == "crew" => "crew/projects".to_owned(),
        other => other,
    };
    let folder = RelPath::try_from(folder).ok().filter(|folder| folder.protection().is_none())?;
    // The gate judges a path by where it leads, so nothing matches below a link.
    tree.locate(&folder).filter(|real| *real == folder)?;
    fs::create_dir_all(tree.path(&folder)).ok().map(|()| folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_opens_the_deepest_folder_that_holds_its_matches() {
        let dir = tempfile::tempdir().unwrap();
        let tree = Project::at(dir.path()).unwrap();
        fs::create_dir_all(tree.path("src/made")).unwrap();
        std::os::unix::fs::symlink("src", tree.path("link")).unwrap();
        for (glob, expected) in [
            ("docs/", Some("docs")),
            ("./a/b/**/*.md", Some("a/b")),
            ("src/made", Some("src/made")),
            ("src/main.rs", Some("src")),
            ("/README.md", Some("")),
            ("*.md", Some("")),
            ("{a,b}/c", Some("")),
            ("crew/**", Some("crew/projects")),
            (".claude/agents/", None),
            ("link/made/", None),
            ("../other/", None),
        ] {
            assert_eq!(folder_of(&tree, glob).as_ref().map(RelPath::as_str), expected, "{glob}");
        }
        assert!(tree.path("docs").is_dir() && !tree.path("src/main.rs").exists());
    }
}
