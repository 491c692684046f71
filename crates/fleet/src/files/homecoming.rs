//! Judges the changes that a machine sends back, and applies all of them or none.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crewbook_folder::{Context, Error, Hash, Result};

use super::apply::{apply, look};
use super::blocking;
use super::download::{Seen, Tree};
use super::tree::{Entry, Listing, folders_above, nothing, refusal};
use crate::Store;

/// Applies what [`Replica::changes`](super::Replica::changes) stored. It is safe to repeat.
///
/// `may_write` is asked about each path that would be made, changed or removed, joined to `root`.
/// If one is refused, or anything is missing or unsound, nothing is written.
pub async fn bring_home(
    store: &Store,
    changes: Hash,
    root: &Path,
    may_write: impl Fn(&Path) -> bool,
) -> Result<()> {
    if changes == nothing() {
        return Ok(());
    }
    let staging = blocking(|| tempfile::tempdir().cannot("make a temporary folder")).await?;
    let seen = Seen::new(store.clone(), staging.path());
    let tree = seen.tree(changes, &Tree::default()).await?;
    let top = root.to_owned();
    let (tree, changes, implied) = blocking(move || {
        let changes = tree.listing();
        let implied = check_places(&top, &changes)?;
        Ok((tree, changes, implied))
    })
    .await?;
    if let Some(path) = changes.keys().chain(&implied).find(|path| !may_write(&root.join(path))) {
        return Err(refused(path, "the command may not change it"));
    }
    seen.contents(&tree, &changes).await?;
    let root = root.to_owned();
    blocking(move || {
        let applied = apply(&root, &changes, &tree, &seen);
        drop(staging);
        applied
    })
    .await
}

/// Makes sure that each change can be made. Gives the unlisted folders that they would create.
fn check_places(root: &Path, changes: &Listing) -> Result<BTreeSet<OsString>> {
    fs::read_dir(root).cannot(format_args!("read {}", root.display()))?;
    let mut implied = BTreeSet::new();
    for (path, entry) in changes {
        let place = root.join(path);
        if place.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::InvalidFilename) {
            return Err(refused(path, "its name is too long"));
        }
        for folder in folders_above(path) {
            let is_fit = match changes.get(folder) {
                Some(above) => above.is_folder() || *entry == Entry::Gone,
                None => match look(root, folder) {
                    Some(found) => found.is_dir(),
                    None => {
                        implied.extend((*entry != Entry::Gone).then(|| folder.to_owned()));
                        true
                    }
                },
            };
            if !is_fit {
                return Err(refused(path, "it is behind a link or a file"));
            }
        }
        let parent = folders_above(path).next().and_then(|folder| look(root, folder));
        if parent.is_some_and(|parent| parent.is_dir() && parent.permissions().readonly()) {
            return Err(refused(path, "its folder is read-only"));
        }
        let is_folder = || look(root, path).is_some_and(|found| found.is_dir());
        if matches!(entry, Entry::File { .. } | Entry::Link { .. }) && is_folder() {
            check_emptied(root, path.as_ref(), changes)?;
        }
    }
    Ok(implied)
}

/// A folder that gives way to a file must hold nothing that the machine did not see and remove.
fn check_emptied(root: &Path, folder: &Path, changes: &Listing) -> Result<()> {
    let attempt = || format!("read {}", root.join(folder).display());
    for entry in fs::read_dir(root.join(folder)).cannot(attempt())? {
        let entry = entry.cannot(attempt())?;
        let path = folder.join(entry.file_name());
        if changes.get(path.as_os_str()) != Some(&Entry::Gone) {
            return Err(refused(path.as_os_str(), "it would be lost, as its folder became a file"));
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            check_emptied(root, &path, changes)?;
        }
    }
    Ok(())
}

fn refused(path: &OsStr, reason: &str) -> Error {
    refusal(path, reason).hint("None of the command's changes to this folder were kept.")
}
