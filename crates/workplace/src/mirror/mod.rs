//! A lasting copy of a project, in which a check can run on files that no tree holds: the old tests
//! with the new code, say.
//!
//! Each use makes it true to its source again, and touches only what differs. So packages are copied
//! once, and a build there is as warm as the owner's. It needs no git, and git knows nothing of it.

mod since;
mod survey;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crewbook_folder::change::Content;
use crewbook_folder::{Context, Project, RelPath, Result};
use rayon::prelude::*;

pub use self::since::{Installs, Unwatched};
use self::survey::{is_build_cache, watched};
use crate::copy::{Copier, entries, fits, is_real_folder, key, make_way, remove};
use crate::git::{Repository, Workshop};
use crate::kind::Kind;

/// One of a project's mirrors, which nobody else uses while this lasts.
pub struct Mirror {
    /// Its time says when the packages here were last known to be true copies.
    stamp: PathBuf,
    top: PathBuf,
    /// Where the project is below the top of its repository.
    prefix: PathBuf,
    _lock: File,
}

impl Mirror {
    /// The first of `most` that is free, if any is.
    pub fn try_take(workshop: &Workshop, project: &Project, most: usize) -> Result<Option<Self>> {
        let folder = workshop.folder.with_file_name("mirrors").join(key(project.root()));
        let made = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
        let folder = made.cannot(format_args!("create {}", folder.display()))?;
        for place in (0..most).map(|number| folder.join(number.to_string())) {
            let lock =
                File::create(place.with_extension("lock")).cannot("lock a copy of the project")?;
            if lock.try_lock().is_ok() {
                let repository = Repository::find(workshop, project);
                let prefix =
                    repository.as_ref().and_then(Repository::tracked_prefix).unwrap_or_default();
                let top = project.root().ancestors().nth(prefix.components().count());
                // Some tests go by the name of the project's folder.
                let name = top.and_then(Path::file_name).unwrap_or("project".as_ref());
                let (stamp, top) = (place.with_extension("stamp"), place.join(name));
                return Ok(Some(Self { stamp, top, prefix, _lock: lock }));
            }
        }
        Ok(None)
    }

    /// The project's folder in it.
    pub fn root(&self) -> PathBuf {
        self.top.join(&self.prefix).components().collect()
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Makes it what `tree` is, but for `files`. `hidden` has the paths that are never copied.
    pub fn reflect(
        &self,
        tree: &Project,
        files: &[(RelPath, Content)],
        hidden: &[PathBuf],
    ) -> Result<()> {
        let depth = self.prefix.components().count();
        let source = tree.root().ancestors().nth(depth).unwrap_or(tree.root());
        let own = [tree.local(""), tree.cache(""), tree.path(".claude/worktrees")];
        let hidden = [hidden, &own].concat();
        let intact_until = self.stamp.metadata().and_then(|stamp| stamp.modified()).ok();
        let files = files.iter().filter(|(_, content)| *content != Content::Unknown);
        let files = Vec::from_iter(files.map(|(path, content)| (self.prefix.join(path), content)));
        let copying = Copying {
            copier: Copier { hidden: &hidden, intact_until, ..Copier::new(source, &self.top) },
            watched: watched(source),
            replaced: files.iter().map(|(path, _)| path.as_path()).collect(),
        };
        let copy = || {
            fs::create_dir_all(&self.top)?;
            copying.folder("".as_ref())?;
            // What is absent goes first, as a file may take the place of a folder.
            let (absent, present): (Vec<_>, Vec<_>) =
                files.iter().partition(|(_, content)| **content == Content::Absent);
            for (path, content) in absent.into_iter().chain(present) {
                put(&self.top, path, content)?;
            }
            fs::write(&self.stamp, "\n")
        };
        copy().cannot(format_args!("copy the project to {}", self.top.display()))
    }
}

struct Copying<'a> {
    copier: Copier<'a>,
    watched: BTreeSet<PathBuf>,
    replaced: BTreeSet<&'a Path>,
}

impl Copying<'_> {
    fn folder(&self, folder: &Path) -> io::Result<()> {
        let Copier { from, to, .. } = self.copier;
        let names = &entries(&from.join(folder)) | &entries(&to.join(folder));
        let paths = Vec::from_iter(names.iter().map(|name| folder.join(name)));
        paths
            .par_iter()
            .filter(|path| !self.replaced.contains(path.as_path()))
            .try_for_each(|path| self.entry(path))
    }

    fn entry(&self, path: &Path) -> io::Result<()> {
        let (source, copy) = (self.copier.from.join(path), self.copier.to.join(path));
        let is_hidden = self.copier.hidden.iter().any(|secret| source.starts_with(secret));
        let Some(original) = source.symlink_metadata().ok().filter(|_| !is_hidden) else {
            return if is_build_cache(&copy) { Ok(()) } else { remove(&copy) };
        };
        if path.ends_with(".git") {
            return point_at_repository(&source, &copy);
        }
        if original.is_symlink() {
            return self.copier.mirror(path);
        }
        match (self.watched.contains(path), original.is_dir()) {
            (true, true) => {
                if !copy.symlink_metadata().is_ok_and(|copy| copy.is_dir()) {
                    remove(&copy).and_then(|()| fs::create_dir(&copy))?;
                }
                self.folder(path)
            }
            (true, false) if original.len() <= MAX_COMPARED_BYTES => {
                put(self.copier.to, path, &Content::at(&source))
            }
            (false, true) if is_build_cache(&source) => self.copier.seed_build(path),
            (_, is_folder) => match Kind::of(&source) {
                Kind::Disposable if is_folder => remove(&copy),
                // A command can read it there, and cannot change it.
                Kind::Immovable if !fits(&source, Kind::MAX_BYTES) => {
                    remove(&copy).and_then(|()| symlink(&source, &copy))
                }
                Kind::Immovable => Ok(()),
                _ => self.copier.mirror(path),
            },
        }
    }
}

const MAX_COMPARED_BYTES: u64 = crewbook_folder::change::MAX_KEPT_BYTES;

/// A file that is written gets the time of now, and one that is right keeps its own. That is what
/// build tools go by.
fn put(top: &Path, path: &Path, content: &Content) -> io::Result<()> {
    let copy = top.join(path);
    let is_in_place = path.parent().is_some_and(|folder| is_real_folder(top, folder));
    match content {
        Content::Absent | Content::Unknown => {
            return if is_in_place { remove(&copy) } else { Ok(()) };
        }
        _ if is_in_place && Content::at(&copy) == *content => return Ok(()),
        _ => make_way(top, path).and_then(|()| remove(&copy))?,
    }
    match content {
        Content::File { bytes, executable } => {
            fs::write(&copy, bytes)?;
            fs::set_permissions(
                &copy,
                Permissions::from_mode(if *executable { 0o755 } else { 0o644 }),
            )
        }
        Content::Link(target) => symlink(OsStr::from_bytes(target), &copy),
        Content::Absent | Content::Unknown => Ok(()),
    }
}

/// So that a build that asks git for the version can. The sandbox keeps the repository read-only.
fn point_at_repository(source: &Path, copy: &Path) -> io::Result<()> {
    let named = fs::read_to_string(source).unwrap_or_default();
    let records = match named.trim().strip_prefix("gitdir: ") {
        Some(records) => source.with_file_name("").join(records),
        None => source.to_owned(),
    };
    remove(copy)?;
    fs::write(copy, [b"gitdir: ", records.as_os_str().as_bytes(), b"\n"].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_use_undoes_the_last_and_touches_nothing_else() {
        let top = tempfile::tempdir().unwrap();
        let source = top.path().join("app");
        for (path, text) in
            [("src/a", "new"), ("src/b", "same"), ("node_modules/p/i.js", "true"), ("key", "")]
        {
            fs::create_dir_all(source.join(path).parent().unwrap()).unwrap();
            fs::write(source.join(path), text).unwrap();
        }
        let project = Project::at(&source).unwrap();
        let workshop =
            Workshop { folder: top.path().join("cache/worktrees"), variables: Default::default() };
        let mirror = Mirror::try_take(&workshop, &project, 1).unwrap().unwrap();
        assert!(Mirror::try_take(&workshop, &project, 1).unwrap().is_none());
        let (at, hidden) = (|path: &str| mirror.root().join(path), [project.path("key")]);
        let file = |path: &str, content| (RelPath::try_from(path.to_owned()).unwrap(), content);

        let variant = [
            file("src/a", "old".into()),
            file("t/c", "added".into()),
            file("node_modules/p/i.js", Content::Absent),
        ];
        mirror.reflect(&project, &variant, &hidden).unwrap();
        assert_eq!(
            ["src/a", "t/c"].map(|path| fs::read_to_string(at(path)).unwrap()),
            ["old", "added"]
        );
        assert!(!at("key").exists() && !at("node_modules/p/i.js").exists());

        let untouched = at("src/b").metadata().unwrap().modified().unwrap();
        fs::write(at("left by a test"), "").unwrap();
        mirror.reflect(&project, &[], &hidden).unwrap();
        assert_eq!(
            ["src/a", "node_modules/p/i.js"].map(|path| fs::read_to_string(at(path)).unwrap()),
            ["new", "true"]
        );
        assert!(!at("t").exists() && !at("left by a test").exists());
        assert_eq!(at("src/b").metadata().unwrap().modified().unwrap(), untouched);
    }
}
