//! Bodies and file snapshots, named by their hash. Deleting one never breaks the journal.

use std::fs;
use std::path::PathBuf;

use crate::{Context, Hash, Project, Result};

pub fn put(project: &Project, bytes: &[u8]) -> Result<Hash> {
    let hash = Hash::of(bytes);
    let path = path(project, hash);
    // A power cut can leave a blob short.
    if !fs::metadata(&path).is_ok_and(|blob| blob.len() == bytes.len() as u64) {
        project.replace(&path, bytes).cannot("write to crew/.local/blobs")?;
    }
    Ok(hash)
}

/// `None` if the blob was deleted or no longer matches its name.
pub fn get(project: &Project, hash: Hash) -> Option<Vec<u8>> {
    fs::read(path(project, hash)).ok().filter(|bytes| Hash::of(bytes) == hash)
}

pub fn get_text(project: &Project, hash: Hash) -> Option<String> {
    String::from_utf8(get(project, hash)?).ok()
}

fn path(project: &Project, hash: Hash) -> PathBuf {
    let name = hash.to_string();
    project.local("blobs").join(&name[..2]).join(&name[2..])
}

/// Every blob, with its file.
pub fn all(project: &Project) -> impl Iterator<Item = (Hash, PathBuf)> {
    let entries = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    entries(project.local("blobs")).flat_map(entries).filter_map(|path| {
        let name = [path.parent()?.file_name()?.to_str()?, path.file_name()?.to_str()?].concat();
        Some((Hash::from_hex(name)?, path))
    })
}
