//! Bodies and file snapshots, named by their hash. Deleting one never breaks the journal.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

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
    fs::read(path(project, hash)).ok().filter(|bytes| Hash::of(bytes) == hash)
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
