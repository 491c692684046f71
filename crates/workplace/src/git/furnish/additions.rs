//! The packages that a plan's merged tasks installed, kept for its later worktrees.
//!
//! They are kept as the difference from the owner's packages. Merges take turns, and each worktree
//! takes in the additions before its own merge, so the last difference holds all the earlier ones.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::copy::{Copier, entries, is_alike, is_real_folder, is_scratch, remove};
use crate::git::Workshop;

/// What is new or changed, below its path in the worktree.
const FILES: &str = "files";
/// The paths that are gone, each ended by a zero byte.
const GONE: &str = "gone";
/// The folders of packages, likewise.
const FOLDERS: &str = "folders";

const MANIFESTS: &str = "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml \
    pnpm-workspace.yaml yarn.lock bun.lock bun.lockb pyproject.toml setup.py setup.cfg Pipfile \
    Pipfile.lock poetry.lock uv.lock pdm.lock pylock.toml";

pub struct Additions {
    folder: PathBuf,
}

impl Additions {
    /// `name` is a slug that no other plan has.
    pub fn new(workshop: &Workshop, name: &str) -> Self {
        Self { folder: workshop.folder.with_file_name("additions").join(name) }
    }

    /// Whether a change to this file may declare a dependency. What a task installs without
    /// declaring it is not kept, as the owner would not get it either.
    pub fn are_declared_in(path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        MANIFESTS.split_whitespace().any(|known| known == name)
            || (path.contains("requirements") && (name.ends_with(".txt") || name.ends_with(".in")))
    }

    pub fn discard(&self) {
        let _ = remove(&self.folder);
    }

    /// Keeps how these `folders` of the `tree` differ from the `checkout`'s.
    pub(super) fn keep(&self, checkout: &Path, tree: &Path, folders: &[PathBuf]) -> io::Result<()> {
        let files = self.folder.join(FILES);
        self.discard();
        fs::create_dir_all(&files)?;
        let (copier, mut gone, mut pending) =
            (Copier::new(tree, &files), Vec::new(), folders.to_vec());
        while let Some(path) = pending.pop() {
            let (old, new) = (checkout.join(&path), tree.join(&path));
            match (old.symlink_metadata(), new.symlink_metadata()) {
                _ if is_scratch(&path) => {}
                (_, Err(_)) => gone.push(path),
                (Ok(was), Ok(is)) if was.is_dir() && is.is_dir() => {
                    pending.extend(entries(&old).union(&entries(&new)).map(|name| path.join(name)))
                }
                (_, Ok(is)) if is.is_symlink() && old.read_link().ok() == new.read_link().ok() => {}
                (Ok(was), Ok(is)) if is_alike(&was, &is) => {}
                _ => copier.mirror(&path)?,
            }
        }
        self.save(GONE, &gone)?;
        self.save(FOLDERS, folders)
    }

    /// Gives the folders that it wrote to.
    pub(super) fn apply(&self, tree: &Path) -> io::Result<Vec<PathBuf>> {
        let has_place = |path: &PathBuf| path.parent().is_some_and(|up| is_real_folder(tree, up));
        for path in self.load(GONE).into_iter().filter(has_place) {
            remove(&tree.join(path))?;
        }
        let (files, mut folders) = (self.folder.join(FILES), self.load(FOLDERS));
        folders.retain(|folder| has_place(folder) && files.join(folder).is_dir());
        folders.iter().try_for_each(|folder| Copier::new(&files, tree).overlay(folder))?;
        Ok(folders)
    }

    fn save(&self, name: &str, paths: &[PathBuf]) -> io::Result<()> {
        let listing: String = paths.iter().map(|path| format!("{}\0", path.display())).collect();
        fs::write(self.folder.join(name), listing)
    }

    fn load(&self, name: &str) -> Vec<PathBuf> {
        let listing = fs::read_to_string(self.folder.join(name)).unwrap_or_default();
        listing.split_terminator('\0').map(PathBuf::from).collect()
    }
}
