//! Gives a file new content, and keeps the rest of it: owner, attributes and other names.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt as _, MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use tempfile::NamedTempFile;
use xattr::FileExt as _;

use super::project::create_parent;
use crate::change::Version;
use crate::{Hash, Project, RelPath};

const SET_GROUP: u32 = 0o2000;

/// The mode of a new file. The umask cannot be read without setting it, so a file shows it.
pub(super) fn usual_mode(project: &Project) -> io::Result<u32> {
    let folder = project.local("staging");
    fs::create_dir_all(&folder)?;
    let sample =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    Ok(sample.as_file().metadata()?.mode() & 0o777)
}

/// Notes that a file's hard links are meant to change with it, when it is written and when that is
/// undone. Without the note they do not, or undoing `ln -f b a` would overwrite `b`.
pub(super) fn keep_other_names(project: &Project, path: &RelPath) -> io::Result<()> {
    match ordinary_file(&project.path(path)) {
        Some(file) if file.nlink() > 1 => project.replace(&link_note(project, path, &file), b""),
        _ => Ok(()),
    }
}

fn link_note(project: &Project, path: &RelPath, file: &Metadata) -> PathBuf {
    project.local(format!("linked/{}", Hash::of(format!("{} {path}", file.ino()))))
}

fn ordinary_file(path: &Path) -> Option<Metadata> {
    path.symlink_metadata().ok().filter(Metadata::is_file)
}

pub(super) fn put(
    project: &Project,
    name: &RelPath,
    version: Version,
    bytes: &[u8],
) -> io::Result<()> {
    let path = &project.path(name);
    create_parent(path)?;
    if path.is_dir() && !path.is_symlink() {
        remove_empty(path)?;
    }
    let Version::File { mode, .. } = version else {
        let _ = fs::remove_file(path);
        return symlink(OsStr::from_bytes(bytes), path);
    };
    let old = ordinary_file(path);
    let can_overwrite = |old: &Metadata| {
        old.mode() & 0o7777 == mode && rustix::fs::access(path, Access::WRITE_OK).is_ok()
    };
    let is_linked = |old: &Metadata| old.nlink() > 1 && link_note(project, name, old).exists();
    if old.as_ref().is_some_and(|old| is_linked(old) && can_overwrite(old)) {
        return overwrite(path, bytes);
    }
    let place = |mut staged: NamedTempFile| {
        staged.write_all(bytes)?;
        let has_owner = inherit(staged.as_file(), path, old.as_ref()).is_ok();
        if !has_owner && old.as_ref().is_some_and(|old| old.nlink() == 1 && can_overwrite(old)) {
            return overwrite(path, bytes);
        }
        staged.as_file().set_permissions(Permissions::from_mode(mode))?;
        staged.persist(path).map(drop).map_err(|error| error.error)
    };
    match place(project.stage()?) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            place(NamedTempFile::new_in(path.parent().unwrap_or(path))?)
        }
        other => other,
    }
}

/// Fails if `staged` cannot have the owner and group that a file at `path` should have.
fn inherit(staged: &File, path: &Path, old: Option<&Metadata>) -> io::Result<()> {
    let Some(old) = old else {
        let folder = path.parent().unwrap_or(path).metadata()?;
        return fchown(staged, None, (folder.mode() & SET_GROUP != 0).then(|| folder.gid()));
    };
    // Access lists are attributes too. Some others only the system may set.
    for name in xattr::list(path).into_iter().flatten() {
        if let Ok(Some(value)) = xattr::get(path, &name) {
            let _ = staged.set_xattr(&name, &value);
        }
    }
    fchown(staged, Some(old.uid()), Some(old.gid()))
}

/// Unlike a rename this is not atomic. The file grows first, so that a full disk leaves it as it was.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let length = file.metadata()?.len();
    let (start, growth) = bytes.split_at(bytes.len().min(length as usize));
    file.write_all_at(growth, length).inspect_err(|_| _ = file.set_len(length))?;
    file.write_all_at(start, 0)?;
    file.set_len(bytes.len() as u64)
}

/// Fails at the first thing in `folder` that is not a folder.
pub(crate) fn remove_empty(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
    {
        remove_empty(&entry.path())?;
    }
    fs::remove_dir(folder)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Change;

    fn project_with(files: &[(&str, &str)]) -> (tempfile::TempDir, Project) {
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        let project = Project::at(dir.path()).unwrap();
        (dir, project)
    }

    fn name(path: &str) -> RelPath {
        path.to_owned().try_into().unwrap()
    }

    #[test]
    fn hard_links_follow_a_write_and_its_undo() {
        let (_dir, project) = project_with(&[("a", "old")]);
        fs::hard_link(project.path("a"), project.path("b")).unwrap();
        let change = Change::writing(&project, name("a"), b"longer").unwrap();
        change.apply(&project).unwrap();
        assert_eq!(fs::read(project.path("b")).unwrap(), b"longer");
        change.reversed().apply(&project).unwrap();
        assert_eq!(fs::read(project.path("b")).unwrap(), b"old");
    }

    #[test]
    fn undoing_a_new_hard_link_leaves_the_file_that_it_led_to() {
        let (_dir, project) = project_with(&[("a", "one"), ("b", "two")]);
        let restoring = Change::removing(&project, name("a")).unwrap().reversed();
        fs::remove_file(project.path("a")).unwrap();
        fs::hard_link(project.path("b"), project.path("a")).unwrap();
        restoring.apply(&project).unwrap();
        assert_eq!(["a", "b"].map(|file| fs::read(project.path(file)).unwrap()), [b"one", b"two"]);
    }

    #[test]
    fn the_owner_and_attributes_stay() {
        let (_dir, project) = project_with(&[("a", "old")]);
        let path = project.path("a");
        // Only root can give a file away, and not every file system has attributes.
        let _ = xattr::set(&path, "user.tag", b"red");
        let _ = std::os::unix::fs::chown(&path, Some(1234), Some(4321));
        let identity = || {
            let file = path.metadata().unwrap();
            (file.uid(), file.gid(), file.mode(), xattr::get(&path, "user.tag").ok())
        };
        let before = identity();
        Change::writing(&project, name("a"), b"new").unwrap().apply(&project).unwrap();
        assert_eq!((fs::read(&path).unwrap(), identity()), (b"new".to_vec(), before));
    }
}
