//! Gets out of git the old content of the files that a command changed.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use super::{ObjectId, Seen, Snapshot};
use crate::change::MAX_KEPT_BYTES;
use crate::git::Git;
use crate::{Hash, Project, Result, blobs};

impl Snapshot {
    /// Keeps git's objects from a command that could remove or prune them, until [`Self::unpin`].
    /// They get second names, which take no room. A disk without hard links goes without.
    pub fn pin(&self, project: &Project) {
        let (objects, pins) = (project.path(".git/objects"), pins(project));
        Self::unpin(project);
        if objects.is_dir() && self.files.iter().find_map(Seen::in_git).is_some() {
            let format = if ObjectId::is_sha256(self.commit) { "sha256" } else { "sha1" };
            let config = format!(
                "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n"
            );
            let _ = fs::create_dir_all(pins.join("refs"))
                .and_then(|()| fs::write(pins.join("HEAD"), "ref: refs/heads/none\n"))
                .and_then(|()| fs::write(pins.join("config"), config))
                .and_then(|()| link_all(&objects, &pins.join("objects")));
        }
    }

    pub fn unpin(project: &Project) {
        let _ = fs::remove_dir_all(pins(project));
    }
}

/// A bare repository with no refs.
fn pins(project: &Project) -> PathBuf {
    project.local(project.own("pinned"))
}

fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)?.flatten() {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        // Git may be tidying up just now.
        let _ = match entry.file_type() {
            Ok(kind) if kind.is_dir() => link_all(&from, &to),
            _ => fs::hard_link(from, to),
        };
    }
    Ok(())
}

/// Copies these objects into the blobs. One that git has lost or damaged is left out.
pub(super) fn recover(
    project: &Project,
    mut wanted: HashSet<ObjectId>,
) -> Result<HashMap<ObjectId, Hash>> {
    let git = Git::inherited(project.home().unwrap_or(project.root())).for_stored_objects();
    let pinned = git.clone().with_variable("GIT_DIR", pins(project));
    let mut recovered = HashMap::new();
    for git in [pins(project).exists().then_some(pinned), Some(git)].into_iter().flatten() {
        if wanted.is_empty() {
            break;
        }
        let input: String = wanted.iter().map(|id| format!("{id}\n")).collect();
        let read = |output: &mut dyn BufRead| -> Result<()> {
            while let Some(object) = next_object(output) {
                if let Some((id, bytes)) = object
                    && ObjectId::of(&bytes, Some(id)) == id
                {
                    recovered.insert(id, blobs::put(project, &bytes)?);
                    wanted.remove(&id);
                }
            }
            Ok(())
        };
        git.stream(&["cat-file", "--batch", "--buffer"], &input, read).unwrap_or(Ok(()))?;
    }
    Ok(recovered)
}

/// `ID blob SIZE`, and the content on the next lines. The inner `None` is for `ID missing`.
fn next_object(output: &mut dyn BufRead) -> Option<Option<(ObjectId, Vec<u8>)>> {
    let mut header = String::new();
    output.read_line(&mut header).ok().filter(|length| *length > 0)?;
    let [id, _, size] = header.split_whitespace().collect::<Vec<_>>()[..] else {
        return Some(None);
    };
    let size = size.parse::<u64>().ok().filter(|size| *size <= MAX_KEPT_BYTES)?;
    let mut bytes = Vec::new();
    output.take(size + 1).read_to_end(&mut bytes).ok()?;
    bytes.pop();
    Some(ObjectId::from_hex(id.as_bytes()).map(|id| (id, bytes)))
}
