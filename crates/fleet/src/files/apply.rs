//! Writes changes into a folder, never through a link.

use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crewbook_folder::{Context, Result};
use rayon::prelude::*;
use tempfile::NamedTempFile;

use super::download::{Seen, Tree};
use super::tree::{Entry, Listing, folders_above, read_page, refusal};

/// The files among `changes` are in `tree`, and their content is in `seen`. A folder that is gone
/// stays if it still holds something, such as ignored files.
pub(super) fn apply(root: &Path, changes: &Listing, tree: &Tree, seen: &Seen) -> Result<()> {
    let attempt = |path: &OsStr| format!("write {}", root.join(path).display());
    for (path, _) in changes.iter().rev().filter(|(_, entry)| **entry == Entry::Gone) {
        remove(root, path).cannot(attempt(path))?;
    }
    for (path, entry) in changes {
        if let Entry::Folder { mode } = entry {
            make_way(root, path)?;
            make_folder(&root.join(path), *mode).cannot(attempt(path))?;
        }
    }
    tree.pages.par_iter().try_for_each(|(hash, page)| {
        let mut wanted = page.iter().filter(|(path, _)| changes.contains_key(path));
        let has_content = wanted.clone().any(|(_, entry)| entry.small().is_some());
        if !has_content {
            return wanted.try_for_each(|(path, entry)| write_file(root, path, entry, &[], seen));
        }
        let bytes = seen.read(*hash)?;
        let page = read_page(&bytes)?;
        let mut wanted = page.iter().filter(|(path, ..)| changes.contains_key(path));
        wanted.try_for_each(|(path, entry, small)| write_file(root, path, entry, small, seen))
    })?;
    // Last and one by one, so that none appears between a look at a path and a write to it.
    for (path, entry) in changes {
        if let Entry::Link { target, is_from_root } = entry {
            let target = if *is_from_root { root.join(target) } else { target.into() };
            make_way(root, path)?;
            let link = root.join(path);
            clear(&link).and_then(|()| symlink(target, link)).cannot(attempt(path))?;
        }
    }
    Ok(())
}

/// What is at `path`, if it is reached through folders alone.
pub(super) fn look(root: &Path, path: &OsStr) -> Option<Metadata> {
    let at = |path: &OsStr| root.join(path).symlink_metadata().ok();
    at(path).filter(|_| folders_above(path).all(|folder| at(folder).is_some_and(|it| it.is_dir())))
}

fn remove(root: &Path, path: &OsStr) -> io::Result<()> {
    match look(root, path) {
        Some(found) if found.is_dir() => match fs::remove_dir(root.join(path)) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed,
        },
        Some(_) => fs::remove_file(root.join(path)),
        None => Ok(()),
    }
}

/// Creates the folders above `path` that are missing.
fn make_way(root: &Path, path: &OsStr) -> Result<()> {
    let mut folder = root.to_owned();
    for name in Path::new(path).parent().into_iter().flatten() {
        folder.push(name);
        match folder.symlink_metadata() {
            Ok(found) if found.is_dir() => {}
            Ok(_) => return Err(refusal(path, "it is behind a link or a file")),
            Err(_) => {
                fs::create_dir_all(&folder).cannot(format_args!("create {}", folder.display()))?
            }
        }
    }
    Ok(())
}

fn make_folder(place: &Path, mode: u32) -> io::Result<()> {
    if !place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        clear(place)?;
        fs::create_dir(place)?;
    }
    fs::set_permissions(place, Permissions::from_mode(mode))
}

/// The file appears whole, and with the time of now, so that build tools notice it.
fn write_file(root: &Path, path: &OsStr, entry: &Entry, small: &[u8], seen: &Seen) -> Result<()> {
    let Entry::File { mode, .. } = entry else { return Ok(()) };
    make_way(root, path)?;
    let place = root.join(path);
    let write = || {
        let mut file = NamedTempFile::new_in(place.parent().unwrap_or(root))?;
        file.write_all(small)?;
        for (_, _, hash) in entry.parts() {
            file.write_all(&seen.read(hash).map_err(io::Error::other)?)?;
        }
        file.as_file().set_permissions(Permissions::from_mode(*mode))?;
        if place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            clear(&place)?;
        }
        file.persist(&place)?;
        io::Result::Ok(())
    };
    write().cannot(format_args!("write {}", place.display()))
}

fn clear(place: &Path) -> io::Result<()> {
    match place.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(place),
        Ok(_) => fs::remove_file(place),
        Err(_) => Ok(()),
    }
}
