//! Bodies and file snapshots, named by their hash. Deleting one never breaks the journal.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::files::project::create_parent;
use crate::{Context, Hash, Project, Result};

/// A smaller file is written sooner than it is cloned.
pub(crate) const MIN_CLONED_BYTES: u64 = 32 << 10;

pub fn put(project: &Project, bytes: &[u8]) -> Result<Hash> {
    let hash = Hash::of(bytes);
    if !has(project, hash, bytes.len() as u64) {
        write(project, hash, bytes)?;
    }
    Ok(hash)
}

/// As [`put`], for `bytes` that were read from `source`. Where the disk can, the blob shares that
/// file's blocks. `is_as_read` says whether the file still has those bytes.
pub(crate) fn put_file(
    project: &Project,
    source: &File,
    bytes: &[u8],
    is_as_read: impl FnOnce() -> bool,
) -> Result<Hash> {
    let (hash, size) = (Hash::of(bytes), bytes.len() as u64);
    let path = path(project, hash);
    let is_stored = has(project, hash, size)
        || (size >= MIN_CLONED_BYTES
            && cloned(project, source).is_ok_and(|clone| {
                is_as_read() && create_parent(&path).is_ok() && clone.persist(&path).is_ok()
            }));
    if !is_stored {
        write(project, hash, bytes)?;
    }
    Ok(hash)
}

fn write(project: &Project, hash: Hash, bytes: &[u8]) -> Result<()> {
    project.replace(&path(project, hash), bytes).cannot("write to crew/.local/blobs")
}

pub(crate) fn can_clone(project: &Project, source: &File) -> bool {
    cloned(project, source).is_ok()
}

#[cfg(target_os = "linux")]
fn cloned(project: &Project, source: &File) -> io::Result<NamedTempFile> {
    let staged = project.stage()?;
    rustix::fs::ioctl_ficlone(staged.as_file(), source)?;
    Ok(staged)
}

#[cfg(target_os = "macos")]
fn cloned(project: &Project, source: &File) -> io::Result<NamedTempFile> {
    use std::os::unix::fs::PermissionsExt;
    // Here a clone is a new file, with the original's mode.
    let path = project.stage()?.into_temp_path();
    fs::remove_file(&path)?;
    rustix::fs::fclonefileat(source, rustix::fs::CWD, &*path, rustix::fs::CloneFlags::empty())?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
    Ok(NamedTempFile::from_parts(File::open(&path)?, path))
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn cloned(_: &Project, _: &File) -> io::Result<NamedTempFile> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A power cut can leave a blob short.
pub(crate) fn has(project: &Project, hash: Hash, size: u64) -> bool {
    fs::metadata(path(project, hash)).is_ok_and(|blob| blob.len() == size)
}

pub(crate) fn remove(project: &Project, hash: Hash) {
    let _ = fs::remove_file(path(project, hash));
}

/// `None` if the blob was deleted or no longer matches its name.
pub fn get(project: &Project, hash: Hash) -> Option<Vec<u8>> {
    let (mut name, mut seen, mut edits) = (hash, HashSet::new(), Vec::new());
    let mut bytes = loop {
        let stored = fs::read(path(project, name)).ok().filter(|_| seen.insert(name))?;
        if Hash::of(&stored) == name {
            break stored;
        }
        let edit: Edit = postcard::from_bytes(stored.strip_prefix(Edit::MARK)?).ok()?;
        name = edit.of;
        edits.push(edit);
    };
    if edits.is_empty() {
        return Some(bytes);
    }
    for Edit { replaced, with, length, .. } in edits.into_iter().rev() {
        bytes.get(replaced.clone())?;
        bytes.splice(replaced, with);
        bytes.truncate(length);
    }
    (Hash::of(&bytes) == hash).then_some(bytes)
}

/// A blob that is stored as what to do to another: replace one part, and cut the rest to a length.
#[derive(Serialize, Deserialize)]
struct Edit {
    of: Hash,
    replaced: Range<usize>,
    with: Vec<u8>,
    length: usize,
}

impl Edit {
    const MARK: &[u8] = b"crewbook edit\n";
    /// How much of the earlier blob's end is looked for in the later one.
    const ANCHOR: usize = 256;

    fn between(earlier: &[u8], later: &[u8], of: Hash) -> Self {
        let length = earlier.len();
        if later.starts_with(earlier) {
            return Self { of, replaced: length..length, with: Vec::new(), length };
        }
        let start = earlier.iter().zip(later).take_while(|(a, b)| a == b).count();
        let (old, new) = (&earlier[start..], &later[start..]);
        let anchor = &old[old.len().saturating_sub(Self::ANCHOR)..];
        let found = new.windows(anchor.len()).rposition(|window| window == anchor);
        let end = found.map_or(0, |at| at + anchor.len());
        let shared =
            old.iter().rev().zip(new[..end].iter().rev()).take_while(|(a, b)| a == b).count();
        let with = old[..old.len() - shared].to_vec();
        Self { of, replaced: start..start + end - shared, with, length }
    }
}

/// For a file that grows: stores `earlier` as its difference from `later`, which must be kept as long
/// as it is. If that fails, it only stays whole.
pub fn keep_as_edit_of(project: &Project, earlier: Hash, later: Hash) {
    let whole = |hash| fs::read(path(project, hash)).ok().filter(|bytes| Hash::of(bytes) == hash);
    let Some((old, new)) = whole(earlier).zip(whole(later)).filter(|_| earlier != later) else {
        return;
    };
    let edit = postcard::to_extend(&Edit::between(&old, &new, later), Edit::MARK.to_vec());
    if let Some(edit) = edit.ok().filter(|edit| edit.len() < old.len()) {
        let _ = write(project, earlier, &edit);
    }
}

pub fn get_text(project: &Project, hash: Hash) -> Option<String> {
    String::from_utf8(get(project, hash)?).ok()
}

fn path(project: &Project, hash: Hash) -> PathBuf {
    shelf(project, hash.first_byte()).join(&hash.to_string()[2..])
}

/// The folder of the blobs whose hash starts with this byte.
pub(crate) fn shelf(project: &Project, first: u8) -> PathBuf {
    top(project).join(format!("{first:02x}"))
}

pub(crate) fn top(project: &Project) -> PathBuf {
    project.local("blobs")
}

/// Every blob, with its file.
pub fn all(project: &Project) -> impl Iterator<Item = (Hash, PathBuf)> {
    let entries = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    entries(top(project)).flat_map(entries).filter_map(|path| {
        let name = [path.parent()?.file_name()?.to_str()?, path.file_name()?.to_str()?].concat();
        Some((Hash::from_hex(name)?, path))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_versions_of_a_growing_file_are_stored_about_once() {
        let dir = tempfile::tempdir().unwrap();
        let project = Project::at(dir.path()).unwrap();
        let mut text = String::from_iter((0..3000).map(|line| format!("line {line}\n")));
        let mut versions = vec![(put(&project, text.as_bytes()).unwrap(), text.clone())];
        for round in 0..20 {
            if round % 3 == 0 {
                text = text.replace(&format!("line {round}\n"), "a longer line than it was\n");
            }
            text += &format!("added in round {round}\n");
            let later = put(&project, text.as_bytes()).unwrap();
            keep_as_edit_of(&project, versions[round].0, later);
            versions.push((later, text.clone()));
        }
        let stored: u64 = all(&project).map(|(_, file)| file.metadata().unwrap().len()).sum();
        assert!(stored < text.len() as u64 * 11 / 10, "{stored}");
        for (hash, text) in &versions {
            assert_eq!(get_text(&project, *hash).as_ref(), Some(text));
        }
        remove(&project, versions[10].0);
        assert_eq!(get(&project, versions[0].0), None);
    }
}
