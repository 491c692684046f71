//! What a worktree needs beyond its commit: generated files, installed packages and a warm build.
//!
//! A worktree has copies, so that a task can change them. To keep that cheap, the packages and the
//! Cargo folder of a removed worktree become spares, which the next one takes over.

mod additions;
mod ignored;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crewbook_folder::git::Git;
use crewbook_folder::{Context, Id, Protection, RelPath, Result};
use crewbook_gate::sandbox::pnpm_store;

pub use self::additions::Additions;
use self::ignored::{ignored, included};
use super::Repository;
use crate::copy::{Copier, entries, is_real_folder, key, make_way, remove};
use crate::kind::{Kind, is_packages};

/// Lists a worktree's folders of packages. Its time says when they were last known to be true copies.
const INVENTORY: &str = "crewbook-packages";

/// What a new worktree gets.
pub struct Furnishing<'a> {
    /// Resolved paths that agents may not read, and that are never copied.
    pub hidden: &'a [PathBuf],
    /// Whether it gets the owner's installed packages.
    pub packages: bool,
}

pub(super) struct Furnisher<'a> {
    pub(super) repository: &'a Repository<'a>,
    /// The worktree's top.
    pub(super) tree: PathBuf,
    /// Git's records of it, which no command can write to.
    pub(super) records: PathBuf,
}

impl Furnisher<'_> {
    /// Copies what git ignores in `checkout`, which is the owner's repository or a submodule of it.
    /// Gives the folders of packages that it passed over, relative to the repository's top.
    pub(super) fn copy_ignored(
        &self,
        checkout: &Path,
        ours: &Git,
        hidden: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        let top = &self.repository.top;
        let (theirs, below) =
            (self.repository.git_in(checkout), checkout.strip_prefix(top).unwrap_or(checkout));
        let copier = Copier { hidden, ..Copier::new(top, &self.tree) };
        let copy = |path: &Path| {
            copier.mirror(path).cannot(format_args!("copy {} to a worktree", path.display()))
        };
        let is_wanted = |path: &PathBuf| {
            !self.repository.is_the_teams(path) && self.tree.join(path).symlink_metadata().is_err()
        };

        let mut packages = Vec::new();
        for path in ignored(&theirs)?.iter().map(|path| below.join(path)).filter(is_wanted) {
            match Kind::of(&top.join(&path)) {
                _ if !self.has_place_for(&path) => {}
                Kind::Packages => packages.push(path),
                Kind::Generated => copy(&path)?,
                Kind::Immovable | Kind::Disposable => {}
            }
        }
        for path in included(&theirs, checkout)?.iter().map(|path| below.join(path)) {
            if is_wanted(&path)
                && !packages.iter().any(|folder| path.starts_with(folder))
                && make_way(&self.tree, &path).is_ok()
            {
                copy(&path)?;
            }
        }
        // What only an uncommitted rule ignores would be committed as the task's work.
        ours.run(&["clean", "--quiet", "--force", "--force", "-d"])?;
        Ok(packages)
    }

    /// A path has none if its folder is outside a sparse checkout, or is not in this commit.
    fn has_place_for(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| is_real_folder(&self.tree, folder))
    }

    /// Packages at the project's top or above it, which count even where no rule ignores them.
    fn usual_packages(&self, top: &Path) -> Vec<PathBuf> {
        let folders = Path::new(&self.repository.prefix).ancestors();
        let paths = folders.flat_map(|at| ["node_modules", ".venv", "venv"].map(|n| at.join(n)));
        paths.filter(|path| is_packages(&top.join(path))).collect()
    }

    pub(super) fn copy_packages(&self, found: Vec<PathBuf>, hidden: &[PathBuf]) -> io::Result<()> {
        let top = &self.repository.top;
        let mut folders = BTreeSet::from_iter(found.into_iter().chain(self.usual_packages(top)));
        folders.retain(|path| {
            self.has_place_for(path) && self.tree.join(path).symlink_metadata().is_err()
        });
        if folders.is_empty() {
            return Ok(());
        }
        // Whoever renames a spare first has it.
        let (spares, spare) = (self.spares("packages"), self.tree.with_added_extension("spare"));
        remove(&spare)?;
        entries(&spares).iter().any(|name| fs::rename(spares.join(name), &spare).is_ok());
        let intact_until = spare.join(INVENTORY).metadata().and_then(|file| file.modified()).ok();

        let copier = Copier { hidden, intact_until, ..Copier::new(top, &self.tree) };
        for folder in &folders {
            let _ = fs::rename(spare.join(key(folder)), self.tree.join(folder));
            copier.mirror(folder)?;
            self.settle(folder)?;
        }
        let listing: String = folders.iter().map(|path| format!("{}\0", path.display())).collect();
        fs::write(self.records.join(INVENTORY), listing)?;
        remove(&spare)
    }

    /// Keeps a folder of packages out of commits, and tells pnpm that it came from the store that
    /// commands use. pnpm would otherwise refuse to add to it.
    fn settle(&self, folder: &Path) -> io::Result<()> {
        if !is_real_folder(&self.tree, folder) {
            return Ok(());
        }
        let record = self.tree.join(folder).join(".modules.yaml");
        if !record.is_symlink()
            && let Ok(text) = fs::read_to_string(&record)
        {
            let Repository { workshop, project, .. } = self.repository;
            let caches = workshop.build_caches(project);
            fs::create_dir_all(&caches)?;
            replace(&record, &with_store(&text, &pnpm_store(&caches.canonicalize()?)))?;
        }
        replace(&self.tree.join(folder).join(".gitignore"), "*\n")
    }

    pub(super) fn keep(&self, additions: &Additions, ours: &Git) -> Result<()> {
        let mut folders = BTreeSet::from_iter(ignored(ours)?);
        folders.extend(self.usual_packages(&self.tree));
        folders
            .retain(|path| is_real_folder(&self.tree, path) && is_packages(&self.tree.join(path)));
        additions
            .keep(&self.repository.top, &self.tree, &Vec::from_iter(folders))
            .cannot("keep the packages that a task installed")
    }

    pub(super) fn take_in(&self, additions: &Additions) -> io::Result<()> {
        additions.apply(&self.tree)?.iter().try_for_each(|folder| self.settle(folder))
    }

    /// Two worktrees that shared one of Cargo's folders would run each other's code, as Cargo goes by
    /// files' times. So each is handed on.
    pub(super) fn spare_build(&self) -> Option<PathBuf> {
        let spares = self.spares("targets");
        entries(&spares).first().map(|name| spares.join(name))
    }

    pub(super) fn warm_build(&self, spare: Option<PathBuf>, hidden: &[PathBuf]) -> io::Result<()> {
        let (top, target) = (&self.repository.top, self.target());
        let folder = self.tree.join(&target);
        if !folder.with_file_name("Cargo.toml").exists() || !self.has_place_for(&target) {
            return Ok(());
        }
        if folder.symlink_metadata().is_ok() {
            return Ok(());
        }
        if spare.is_none_or(|spare| fs::rename(spare, &folder).is_err()) {
            Copier { hidden, ..Copier::new(top, &self.tree) }.seed_build(&target)?;
            fs::create_dir_all(&folder)?;
        }
        replace(&folder.join(".gitignore"), "*\n")
    }

    fn target(&self) -> PathBuf {
        Path::new(&self.repository.prefix).join("target")
    }

    /// Leaves spares. One that is lost only costs time.
    pub(super) fn retire(&self) {
        if is_real_folder(&self.tree, &self.target().join("debug")) {
            let _ = self.shelve(&self.tree.join(self.target()), "targets");
        }
        let _ = self.retire_packages();
    }

    fn retire_packages(&self) -> io::Result<()> {
        let (inventory, spare) =
            (self.records.join(INVENTORY), self.tree.with_added_extension("spare"));
        let listing = fs::read_to_string(&inventory)?;
        fs::create_dir_all(&spare)?;
        for folder in listing.split_terminator('\0').map(Path::new) {
            if is_real_folder(&self.tree, folder) {
                fs::rename(self.tree.join(folder), spare.join(key(folder)))?;
            }
        }
        fs::File::create(spare.join(INVENTORY))?.set_modified(inventory.metadata()?.modified()?)?;
        self.shelve(&spare, "packages")
    }

    fn shelve(&self, folder: &Path, kind: &str) -> io::Result<()> {
        fs::create_dir_all(self.spares(kind))?;
        fs::rename(folder, self.spares(kind).join(Id::random().as_str()))
    }

    fn spares(&self, kind: &str) -> PathBuf {
        let Repository { workshop, project, .. } = self.repository;
        workshop.folder.with_file_name(kind).join(key(project.root()))
    }
}

impl Repository<'_> {
    /// The checkout's ignored paths that the worktree at `worktree` lacks, relative to the
    /// repository's top. `worktree` is the project's folder there. Tools' caches are not named.
    pub fn left_out(&self, worktree: &Path) -> Result<Vec<String>> {
        let tree = worktree.ancestors().nth(self.prefix.matches('/').count()).unwrap_or(worktree);
        let lacking = ignored(&self.git_in(&self.top))?.into_iter().filter(|path| {
            !self.is_the_teams(path)
                && tree.join(path).symlink_metadata().is_err()
                && Kind::of(&self.top.join(path)) != Kind::Disposable
        });
        Ok(lacking.map(|path| path.display().to_string()).collect())
    }

    /// Whether a path below the repository's top is Crewbook's own, or a coding client's.
    fn is_the_teams(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(&self.prefix).ok().and_then(Path::to_str);
        let inside = inside.and_then(|path| RelPath::try_from(path.to_owned()).ok());
        inside.is_some_and(|path| {
            path.as_str() == "crew" || path.protection() == Some(Protection::Records)
        }) || path.iter().any(|part| RelPath::CLIENT_SETTINGS.iter().any(|name| part == *name))
            || path.ancestors().any(|at| at.ends_with("crew/.local") || at.ends_with("crew/.cache"))
    }
}

/// Writes a new file, and never through a link that is there.
pub(super) fn replace(file: &Path, text: &str) -> io::Result<()> {
    remove(file).and_then(|()| fs::write(file, text))
}

/// pnpm's record, which is YAML or JSON, with another store. The store's last part is its version.
fn with_store(record: &str, store: &Path) -> String {
    let lines = record.lines().map(|line| match line.split_once(": ") {
        Some((name, old)) if name.trim().trim_matches('"') == "storeDir" => {
            let version = old.rsplit('/').next().unwrap_or(old).trim_end_matches(['"', '\'', ',']);
            let new = serde_json::Value::from(store.join(version).to_string_lossy());
            format!("{name}: {new}{}\n", if old.ends_with(',') { "," } else { "" })
        }
        _ => format!("{line}\n"),
    });
    lines.collect()
}
