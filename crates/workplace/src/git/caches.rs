//! What makes a new worktree cheap: installed packages, and a build folder that is already warm.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crewbook_folder::{Hash, Id, Project};

use super::Workshop;

const PACKAGES: [&str; 3] = ["node_modules", ".venv", "venv"];

pub(super) struct Caches<'a> {
    project: &'a Project,
    /// The project's folder in the worktree.
    tree: PathBuf,
    /// How far below the repository's top that is.
    depth: usize,
    /// Cargo's folders from earlier worktrees. Two worktrees that shared one would run each other's
    /// code, as Cargo goes by files' times. So each is handed on.
    spares: PathBuf,
}

impl<'a> Caches<'a> {
    pub(super) fn new(
        workshop: &Workshop,
        project: &'a Project,
        tree: PathBuf,
        depth: usize,
    ) -> Self {
        let key = Hash::of(project.root().as_os_str().as_encoded_bytes());
        Self {
            project,
            tree,
            depth,
            spares: workshop.folder.with_file_name("targets").join(format!("{key:.16}")),
        }
    }

    pub(super) fn spare(&self) -> Option<PathBuf> {
        Some(fs::read_dir(&self.spares).ok()?.next()?.ok()?.path())
    }

    pub(super) fn furnish(&self, spare: Option<PathBuf>, borrows: bool) -> io::Result<()> {
        let is_free = |path: PathBuf| path.symlink_metadata().is_err();
        // A workspace keeps its packages above the project.
        for (own, tree) in self
            .project
            .root()
            .ancestors()
            .zip(self.tree.ancestors())
            .take(self.depth + 1)
            .filter(|_| borrows)
        {
            for name in PACKAGES
                .into_iter()
                .filter(|name| own.join(name).is_dir() && is_free(tree.join(name)))
            {
                mirror(&own.join(name), &tree.join(name))?;
                ignore(&tree.join(name))?;
            }
        }
        if self.tree.join("Cargo.toml").exists() && is_free(self.tree.join("target")) {
            let target = self.tree.join("target");
            spare
                .and_then(|spare| fs::rename(spare, &target).ok())
                .map_or_else(|| fs::create_dir(&target), Ok)?;
            ignore(&target)?;
        }
        Ok(())
    }

    pub(super) fn retire(&self) {
        let target = self.tree.join("target");
        if target.join("debug").is_dir() && !target.is_symlink() {
            let _ = fs::create_dir_all(&self.spares)
                .and_then(|()| fs::rename(target, self.spares.join(Id::random().as_str())));
        }
    }
}

fn ignore(folder: &Path) -> io::Result<()> {
    let file = folder.join(".gitignore");
    let _ = fs::remove_file(&file);
    fs::write(file, "*\n")
}

/// A folder of links. A link in `from` is copied as it is, so that a workspace's own packages lead
/// into the worktree.
fn mirror(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let (source, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        match fs::read_link(&source) {
            Ok(target) => symlink(target, to.join(name))?,
            Err(_) if name.as_encoded_bytes().starts_with(b"@") && source.is_dir() => {
                mirror(&source, &to.join(name))?
            }
            Err(_) if [".cache", ".vite"].iter().any(|written| name == *written) => {}
            Err(_) => symlink(source, to.join(name))?,
        }
    }
    Ok(())
}
