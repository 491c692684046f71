//! A change to one file, precise enough to replay after a crash and to reverse.

use std::borrow::Cow;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use crate::files::project::is_absent;
use crate::files::put;
use crate::{Context, Error, Hash, Project, RelPath, Result, blobs};

/// A larger file is watched by its size and time, and its content is not kept.
pub const MAX_KEPT_BYTES: u64 = 20 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: RelPath,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// What a path held at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Version {
    File {
        blob: Hash,
        mode: u32,
    },
    /// The blob holds the link's target.
    Link {
        blob: Hash,
    },
    /// Huge, ignored, hidden or unreadable: a change shows, and cannot be reversed.
    Unkept {
        stamp: Hash,
    },
}

impl Version {
    /// What `path` holds now, with its content stored. `None` if it is no file or link.
    pub fn capture(project: &Project, path: &RelPath) -> Result<Option<Self>> {
        let full = project.path(path);
        let metadata = match fs::symlink_metadata(&full) {
            Err(error) if is_absent(&error) => return Ok(None),
            other => other.cannot(format_args!("read {path}"))?,
        };
        if metadata.is_symlink() {
            let target = fs::read_link(&full).cannot(format_args!("read {path}"))?;
            let blob = blobs::put(project, &target.into_os_string().into_vec())?;
            return Ok(Some(Self::Link { blob }));
        }
        if !metadata.is_file() {
            return Ok(None);
        }
        let may_keep = metadata.len() <= MAX_KEPT_BYTES && !project.hides(path);
        let bytes = may_keep.then(|| fs::read(&full).ok()).flatten();
        Ok(Some(match bytes {
            Some(bytes) => {
                Self::File { blob: blobs::put(project, &bytes)?, mode: metadata.mode() & 0o7777 }
            }
            None => Self::stamped(metadata.len(), metadata.mtime(), metadata.mtime_nsec()),
        }))
    }

    /// Of a file that is known only by its size and its time.
    pub(crate) fn stamped(size: u64, seconds: i64, nanos: i64) -> Self {
        Self::Unkept { stamp: Hash::of(format!("{size} {seconds}.{nanos}")) }
    }

    /// Of a folder in which a command made too many files to list.
    pub fn crowd() -> Self {
        Self::Unkept { stamp: Hash::of("crowd") }
    }

    pub fn blob(self) -> Option<Hash> {
        match self {
            Self::File { blob, .. } | Self::Link { blob } => Some(blob),
            Self::Unkept { .. } => None,
        }
    }

    pub fn bytes(self, project: &Project) -> Option<Vec<u8>> {
        blobs::get(project, self.blob()?)
    }
}

/// What a path holds, in full.
#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    Absent,
    File {
        bytes: Vec<u8>,
        executable: bool,
    },
    /// With its target.
    Link(Vec<u8>),
    /// No copy was kept, as of a file that is huge or ignored.
    Unknown,
}

impl Content {
    /// What is on the disk now. A folder counts as absent.
    pub fn at(path: &Path) -> Self {
        let read = match fs::symlink_metadata(path) {
            Ok(link) if link.is_symlink() => {
                fs::read_link(path).map(|target| Self::Link(target.into_os_string().into_vec()))
            }
            Ok(file) if file.is_file() && file.len() > MAX_KEPT_BYTES => Ok(Self::Unknown),
            Ok(file) if file.is_file() => {
                fs::read(path).map(|bytes| Self::file(bytes, file.mode()))
            }
            _ => Ok(Self::Absent),
        };
        read.unwrap_or(Self::Unknown)
    }

    pub fn of(version: Option<Version>, project: &Project) -> Self {
        let Some(version) = version else { return Self::Absent };
        match (version, version.bytes(project)) {
            (Version::File { mode, .. }, Some(bytes)) => Self::file(bytes, mode),
            (Version::Link { .. }, Some(target)) => Self::Link(target),
            _ => Self::Unknown,
        }
    }

    pub fn file(bytes: Vec<u8>, mode: u32) -> Self {
        Self::File { bytes, executable: mode & 0o100 != 0 }
    }

    /// Empty for all but a file.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::File { bytes, .. } => String::from_utf8_lossy(bytes),
            _ => Cow::Borrowed(""),
        }
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::file(text.into(), 0)
    }
}

impl Change {
    /// The change that gives `path` this content and keeps its mode. Nothing is applied yet.
    pub fn writing(project: &Project, path: RelPath, bytes: &[u8]) -> Result<Self> {
        let before = Version::capture(project, &path)?;
        let mode = match before {
            Some(Version::File { mode, .. }) => mode,
            _ => put::usual_mode(project).cannot(format_args!("write {path}"))?,
        };
        put::keep_other_names(project, &path).cannot(format_args!("write {path}"))?;
        let after = Some(Version::File { blob: blobs::put(project, bytes)?, mode });
        Ok(Self { path, before, after })
    }

    pub fn removing(project: &Project, path: RelPath) -> Result<Self> {
        Ok(Self { before: Version::capture(project, &path)?, after: None, path })
    }

    #[must_use]
    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after, after: self.before }
    }

    pub fn verb(&self) -> &'static str {
        match (self.before, self.after) {
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "modified",
        }
    }

    /// Whether the path still holds what this change starts from.
    pub fn is_current(&self, project: &Project) -> Result<bool> {
        Ok(Version::capture(project, &self.path)? == self.before)
    }

    /// Finds, before a change is committed, the usual reasons why applying it would fail.
    pub fn check(&self, project: &Project) -> Result<()> {
        let full = project.path(&self.path);
        if full.is_dir() && !full.is_symlink() {
            return Err(Error::failed(format!("{} is a folder", self.path)));
        }
        if full.components().any(|part| part.as_os_str().len() > 255) {
            return Err(Error::failed("a file name may have at most 255 bytes"));
        }
        match full.ancestors().skip(1).find(|folder| folder.exists()) {
            Some(folder) if folder.is_dir() => rustix::fs::access(folder, Access::WRITE_OK)
                .cannot(format_args!("write {}", self.path)),
            _ => Err(Error::failed(format!("a parent of {} is a file", self.path))),
        }
    }

    /// Puts `after` in place. A link in the path's folders is refused, not followed.
    pub fn apply(&self, project: &Project) -> Result<()> {
        self.apply_with(project, |version| version.bytes(project))
    }

    /// As [`Self::apply`], for content that is not in a blob.
    pub(crate) fn apply_with(
        &self,
        project: &Project,
        content: impl FnOnce(Version) -> Option<Vec<u8>>,
    ) -> Result<()> {
        let full = project.path(&self.path);
        let folder = full.parent().unwrap_or(project.root());
        if project.resolve(folder).ok().as_deref() != Some(folder) {
            return Err(Error::failed(format!("a folder of {} is a symbolic link", self.path)));
        }
        let Some(version) = self.after else {
            let removed = fs::remove_file(&full).or_else(|error| {
                if is_absent(&error) || full.is_dir() { Ok(()) } else { Err(error) }
            });
            return removed.cannot(format_args!("remove {}", self.path));
        };
        let bytes = content(version)
            .ok_or_else(|| Error::failed(format!("no copy of {} is kept", self.path)))?;
        put::put(project, &self.path, version, &bytes).cannot(format_args!("write {}", self.path))
    }
}

/// Makes every change that can be made, and gives the first failure.
pub(crate) fn apply_all(project: &Project, changes: &[Change]) -> Result<()> {
    let outcomes: Vec<_> = changes.iter().map(|change| change.apply(project)).collect();
    // Folders are not tracked. As in git, one goes when its last file does.
    let crew = project.path("crew");
    let removable = |folder: &&Path| *folder != project.root() && folder.parent() != Some(&crew);
    for removed in changes.iter().filter(|change| change.after.is_none()) {
        let _ = project
            .path(&removed.path)
            .ancestors()
            .skip(1)
            .take_while(removable)
            .try_for_each(fs::remove_dir);
    }
    outcomes.into_iter().collect()
}

/// The net effect, in order of path.
pub fn net<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Vec<Change> {
    let mut net = Vec::new();
    changes.into_iter().for_each(|change| accumulate(&mut net, change));
    net
}

/// Folds `change` into `changes`, which are in order of path. A change that starts where the last
/// one ended joins it. So a path stands twice only if another hand changed it in between.
pub(crate) fn accumulate(changes: &mut Vec<Change>, change: &Change) {
    let end = changes.partition_point(|known| known.path <= change.path);
    match changes[..end]
        .last_mut()
        .filter(|last| last.path == change.path && last.after == change.before)
    {
        Some(last) if last.before == change.after => drop(changes.remove(end - 1)),
        Some(last) => last.after = change.after,
        None if change.before != change.after => changes.insert(end, change.clone()),
        None => {}
    }
}
