//! One file or link in full, and how it is put back whatever a command has done to its folders.

use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::change::{MAX_KEPT_BYTES, Version};
use crate::files::project::is_absent;
use crate::{Hash, Project, RelPath, Result, blobs};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Body {
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(Vec<u8>),
    /// Huge, unreadable or not a regular file.
    Unkept,
}

/// What the disk says of a file. Times are in nanoseconds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) inode: u64,
    pub(super) names: u64,
    pub(super) size: u64,
    pub(super) modified: i128,
    /// The kernel sets this one, so no command can fake it.
    pub(super) changed: i128,
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        let nanos = |seconds, nanos| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
        Self {
            inode: file.ino(),
            names: file.nlink(),
            size: file.len(),
            modified: nanos(file.mtime(), file.mtime_nsec()),
            changed: nanos(file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Stamp {
    /// `None` for a folder too.
    pub(super) fn at(path: &Path) -> io::Result<Option<Self>> {
        match path.symlink_metadata() {
            Err(error) if is_absent(&error) => Ok(None),
            other => other.map(|found| (!found.is_dir()).then(|| Self::from(&found))),
        }
    }

    /// What an edit changes, and a new mode or owner does not.
    pub(super) fn edition(self) -> (u64, u64, i128) {
        (self.inode, self.size, self.modified)
    }
}

impl Body {
    pub(super) fn read(path: &Path) -> Self {
        let read = path.symlink_metadata().and_then(|found| {
            Ok(if found.is_symlink() {
                Self::Link(fs::read_link(path)?.into_os_string().into_vec())
            } else if found.is_file() && found.len() <= MAX_KEPT_BYTES {
                Self::File { bytes: fs::read(path)?, mode: found.mode() & 0o7777 }
            } else {
                Self::Unkept
            })
        });
        read.unwrap_or(Self::Unkept)
    }

    pub(super) fn of(version: Version, project: &Project) -> Self {
        match (version, version.bytes(project)) {
            (Version::File { mode, .. }, Some(bytes)) => Self::File { bytes, mode },
            (Version::Link { .. }, Some(target)) => Self::Link(target),
            _ => Self::Unkept,
        }
    }

    /// Stores it among the project's blobs.
    pub(super) fn version(&self, project: &Project) -> Result<Version> {
        Ok(match self {
            Self::File { bytes, mode } => {
                Version::File { blob: blobs::put(project, bytes)?, mode: *mode }
            }
            Self::Link(target) => Version::Link { blob: blobs::put(project, target)? },
            Self::Unkept => Version::Unkept { stamp: Hash::of("a rule") },
        })
    }

    /// A file with several names is written in place, so that all of them get it.
    pub(super) fn put(&self, path: &Path) -> io::Result<()> {
        let is_shared = path.symlink_metadata().is_ok_and(|old| old.is_file() && old.nlink() > 1);
        match self {
            Self::File { bytes, mode } if is_shared => {
                fs::set_permissions(path, Permissions::from_mode(mode | 0o200))?;
                fs::write(path, bytes)?;
                fs::set_permissions(path, Permissions::from_mode(*mode))
            }
            _ => self.replace(path),
        }
    }

    /// Puts a new file in the place of the old, which keeps any other names that it has.
    pub(super) fn replace(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        if path.is_dir() && !path.is_symlink() {
            crate::files::put::remove_empty(path)?;
        }
        // Not staged in crew/.local, which a command may have ruined.
        match self {
            Self::File { bytes, mode } => {
                let mut staged = tempfile::NamedTempFile::new_in(folder)?;
                staged.write_all(bytes)?;
                staged.as_file().set_permissions(Permissions::from_mode(*mode))?;
                Ok(staged.persist(path).map(drop)?)
            }
            Self::Link(target) => {
                let link = |at: &Path| symlink(OsStr::from_bytes(target), at);
                Ok(tempfile::Builder::new().make_in(folder, link)?.persist(path)?)
            }
            Self::Unkept => Err(io::Error::other("no copy of it is kept")),
        }
    }
}

/// Does `work` on `path` with the folders above it open, and gives them their modes again.
pub(super) fn reaching<T>(
    project: &Project,
    path: &RelPath,
    work: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let (full, mut closed) = (project.path(path), Vec::new());
    let above = full.ancestors().skip(1).take_while(|folder| folder.starts_with(project.root()));
    let mut outcome = Ok(());
    for folder in Vec::from_iter(above).into_iter().rev() {
        let Ok(found) = folder.symlink_metadata() else { break };
        if found.is_symlink() {
            outcome = Err(io::Error::other("one of its folders is a symbolic link"));
            break;
        }
        if found.is_dir() && open_up(folder, &found, 0o700) {
            closed.push((folder, found.permissions()));
        }
    }
    let outcome = outcome.and_then(|()| work(&full));
    for (folder, permissions) in closed.into_iter().rev() {
        let _ = fs::set_permissions(folder, permissions);
    }
    outcome
}

/// Adds these bits to a folder's mode. False if that changed nothing.
pub(super) fn open_up(folder: &Path, found: &Metadata, bits: u32) -> bool {
    found.mode() & bits != bits
        && fs::set_permissions(folder, Permissions::from_mode(found.mode() | bits)).is_ok()
}
