use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::panic::RefUnwindSafe;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::Access;
use rustix::io::Errno;

use crate::{Context, Error, Hash, RelPath, Result, text};

/// A project's folder, and where things are in it.
#[derive(Debug, Clone)]
pub struct Project {
    root: PathBuf,
    /// Whose records it uses. For a worktree, that is the owner's checkout.
    home: PathBuf,
    hidden: Option<Hidden>,
}

/// Says of a whole path whether it is hidden from agents.
#[derive(Clone)]
struct Hidden(Arc<dyn Fn(PathBuf) -> bool + Send + Sync + RefUnwindSafe>);

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hidden")
    }
}

impl Project {
    pub const CONFIG: &str = "crew/crew.toml";
    pub const CHARTER: &str = "crew/charter.md";
    pub const BOARD: &str = "crew/BOARD.md";
    pub const INDEX: &str = "crew/INDEX.md";
    pub const WORKFLOWS: &str = "crew/workflows";
    pub const AGENTS: &str = ".claude/agents";
    pub const SKILLS: &str = ".claude/skills";
    pub const JOURNAL: &str = "crew/.local/journal.jsonl";

    /// The most that a profile, a skill, a setting or a memory file may hold.
    const MAX_TEXT_BYTES: u64 = 1 << 20;

    /// The project at exactly `dir`.
    pub fn at(dir: &Path) -> Result<Self> {
        let root = dir.canonicalize().ok().filter(|root| root.is_dir()).ok_or_else(|| {
            Error::usage(format!("{} is not a folder", dir.display()))
                .hint("Create it, or name another with -C.")
        })?;
        let project = Self { home: root.clone(), root, hidden: None };
        project.refuse_linked_records()?;
        Ok(project)
    }

    /// The project that `dir` lies in, or `dir` itself. The search ends at a repository's top.
    pub fn around(dir: &Path) -> Result<Self> {
        let here = Self::at(dir)?;
        for folder in here.root.ancestors() {
            if folder.join(Self::CONFIG).is_file() {
                return Self::at(folder);
            }
            if folder.join(".git").exists() {
                break;
            }
        }
        Ok(here)
    }

    /// As [`Self::around`], but with no team it is the top of the repository that `dir` lies in.
    pub fn around_or_repository(dir: &Path) -> Result<Self> {
        let near = Self::around(dir)?;
        match near.root.ancestors().find(|folder| folder.join(".git").exists()) {
            Some(top) if !near.path(Self::CONFIG).is_file() => Self::at(top),
            _ => Ok(near),
        }
    }

    /// This project's files in a worktree at `dir`.
    pub fn in_tree(&self, dir: &Path) -> Result<Self> {
        let root = dir.canonicalize().cannot(format_args!("use the worktree {}", dir.display()))?;
        Ok(Self { root, ..self.clone() })
    }

    /// The same project, in whose records no file that `is_hidden` gets a copy.
    #[must_use]
    pub fn hiding(
        &self,
        is_hidden: impl Fn(PathBuf) -> bool + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        Self { hidden: Some(Hidden(Arc::new(is_hidden))), ..self.clone() }
    }

    /// A file of rules is copied even so, or a change to it could not be taken back.
    pub(crate) fn hides(&self, path: &RelPath) -> bool {
        self.hidden.as_ref().is_some_and(|Hidden(is_hidden)| is_hidden(self.path(path)))
            && path.protection().is_none()
    }

    /// The owner's checkout, if this is a worktree of it.
    pub fn home(&self) -> Option<&Path> {
        (self.home != self.root).then_some(&self.home)
    }

    /// The name of a record or a lock of which each worktree has its own.
    pub fn own(&self, name: &str) -> String {
        let tree = || Hash::of(self.root.as_os_str().as_encoded_bytes());
        self.home().map_or_else(|| name.to_owned(), |_| format!("trees/{:.16}-{name}", tree()))
    }

    /// A cloned folder could link the places that Crewbook writes to anywhere on the machine.
    fn refuse_linked_records(&self) -> Result<()> {
        let folders = ["crew", "crew/tasks", "crew/tasks/completed", "crew/inbox", "crew/sessions"];
        let private = ["crew/.local", "crew/.cache"].map(|folder| self.path(folder));
        let inside = private.iter().flat_map(fs::read_dir).flatten().flatten().map(|e| e.path());
        let mut all = folders.iter().map(|f| self.path(f)).chain(private.clone()).chain(inside);
        match all.find(|path| path.is_symlink()) {
            Some(link) => Err(Error::failed(format!("{} is a symbolic link", link.display()))
                .hint("Crewbook keeps its records inside the project. Remove the link.")),
            None => Ok(()),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    /// A path in the folder of records that are kept, and stay out of git.
    pub fn local(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.join("crew/.local").join(name)
    }

    /// A path in the folder that may be deleted at any time.
    pub fn cache(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.join("crew/.cache").join(name)
    }

    /// Whether its records cannot be written. What only reads them then skips all upkeep.
    pub fn is_read_only(&self) -> bool {
        is_read_only(&self.local(""))
    }

    /// Refuses work that would have to be recorded, before any of it is done.
    pub fn require_writable(&self) -> Result<()> {
        if self.is_read_only() {
            return Err(Error::failed(format!("{} is read-only", self.home.display()))
                .hint("Commands that only read work there. For this one, use a copy that you can write to."));
        }
        Ok(())
    }

    /// Where `path` really leads: `..` and every link followed, whether or not its end exists.
    pub fn resolve(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        self.trace(path.as_ref(), &mut Vec::new())
    }

    /// As [`Self::resolve`]. `links` gets each link on the way, also if they form a loop.
    pub(crate) fn trace(&self, path: &Path, links: &mut Vec<PathBuf>) -> io::Result<PathBuf> {
        follow(self.root.clone(), path, links)
    }

    /// A resolved path as the project names it, or `None` if it lies outside.
    pub fn relative(&self, resolved: &Path) -> Option<RelPath> {
        resolved.strip_prefix(&self.root).ok()?.to_str()?.to_owned().try_into().ok()
    }

    /// Where `path` really leads, if that is inside the project.
    pub fn locate(&self, path: impl AsRef<Path>) -> Option<RelPath> {
        self.relative(&self.resolve(path).ok()?)
    }

    /// A small text file as people save them, or `None` if there is no such file.
    pub fn read_text(&self, relative: impl AsRef<Path>) -> Result<Option<String>> {
        let (path, name) = (self.path(&relative), relative.as_ref().display());
        let metadata = match fs::metadata(&path) {
            Err(error) if is_absent(&error) => return Ok(None),
            other => other.cannot(format_args!("read {name}"))?,
        };
        if !metadata.is_file() || metadata.len() > Self::MAX_TEXT_BYTES {
            return Err(Error::failed(format!("{name} is not a text file of at most 1 MB")));
        }
        let bytes = fs::read(&path).cannot(format_args!("read {name}"))?;
        let text = text::decode(&bytes);
        text.map(Some).ok_or_else(|| Error::failed(format!("{name} is not a text file")))
    }

    /// Replaces one of Crewbook's own files, so that a reader sees all of it or none.
    pub fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut staged = self.stage()?;
        staged.write_all(bytes)?;
        create_parent(path)?;
        staged.persist(path).map(drop).map_err(|error| error.error)
    }

    /// A temporary file on the project's disk, where one that a kill leaves behind is out of sight.
    pub(crate) fn stage(&self) -> io::Result<tempfile::NamedTempFile> {
        let folder = self.local("staging");
        fs::create_dir_all(&folder)?;
        tempfile::NamedTempFile::new_in(folder)
    }

    /// Takes the lock called `name` unless it is held. It lasts until the file is dropped, and
    /// the system releases it when its process dies.
    pub fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).cannot(format_args!("lock {name}")),
        }
    }

    /// As [`Self::try_lock`], but waits for it.
    pub fn lock(&self, name: &str) -> Result<File> {
        let file = self.lock_file(name)?;
        file.lock().map(|()| file).cannot(format_args!("lock {name}"))
    }

    pub(crate) fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.local("locks").join(name);
        create_parent(&path)
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .or_else(|error| {
                // A reader can lock too. Nobody holds a lock that has no file.
                let for_reading = || File::open(&path).or_else(|_| tempfile::tempfile());
                if self.is_read_only() { for_reading() } else { Err(error) }
            })
            .cannot(format_args!("open crew/.local/locks/{name}"))
    }
}

pub(crate) fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Whether this process may not create files in `folder`, or may not create that.
pub(crate) fn is_read_only(folder: &Path) -> bool {
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(folder);
    matches!(
        rustix::fs::access(nearest, Access::WRITE_OK),
        Err(Errno::ROFS | Errno::ACCESS | Errno::PERM)
    )
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn follow(mut at: PathBuf, path: &Path, links: &mut Vec<PathBuf>) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(at.pop()),
            Component::RootDir | Component::Prefix(_) => at.push(component),
            Component::Normal(name) => match fs::read_link(at.join(name)) {
                Ok(_) if links.len() == MAX_LINKS => return Err(Errno::LOOP.into()),
                Ok(target) => {
                    links.push(at.join(name));
                    at = follow(at, &target, links)?;
                }
                Err(_) => at.push(name),
            },
        }
    }
    Ok(at)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_before_dots_and_when_they_dangle() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir_all(dir.path().join("p/a/b")).unwrap();
        let project = Project::at(&dir.path().join("p")).unwrap();
        symlink("a/b", project.path("deep")).unwrap();
        symlink("../new.txt", project.path("dangling")).unwrap();
        symlink("loop", project.path("loop")).unwrap();

        assert_eq!(project.locate("deep/../x").unwrap().as_str(), "a/x");
        assert_eq!(project.locate("missing/../../p/y").unwrap().as_str(), "y");
        assert_eq!(project.locate("dangling"), None);
        assert!(project.resolve("loop").is_err());
    }
}
