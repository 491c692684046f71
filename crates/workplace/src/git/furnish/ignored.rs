//! Which of the checkout's ignored paths a worktree gets.

use std::path::{Path, PathBuf};

use crewbook_folder::Result;

use super::copy::fits;
use crate::git::program::Git;

/// Names, in the format of `.gitignore`, the ignored files that a worktree gets in any case.
pub(super) const INCLUDE: &str = ".worktreeinclude";
/// The most that one ignored file or folder may hold, unless it is packages or included.
const MAX_BYTES: u64 = 256 << 20;

/// What tools make again by themselves, and what no build reads.
const DISPOSABLE: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox \
    .coverage htmlcov coverage .nyc_output .cache .eslintcache .turbo .nx .parcel-cache .gradle \
    .pnpm-store .direnv .idea .DS_Store";
/// A folder with one of these is a cache, or is tied to the checkout's path and would build its code.
const MARKS: [&str; 4] = ["CACHEDIR.TAG", "CMakeCache.txt", "meson-private", ".git"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// `node_modules`, or a Python environment.
    Packages,
    Generated,
    /// Too large, or of use only where it is.
    Immovable,
    Disposable,
}

impl Kind {
    pub(super) fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if is_packages(path) {
            Self::Packages
        } else if DISPOSABLE.split_whitespace().any(|known| known == name)
            || [".log", ".pyc", ".swp"].iter().any(|end| name.ends_with(end))
        {
            Self::Disposable
        } else if MARKS.iter().any(|mark| path.join(mark).exists()) || !fits(path, MAX_BYTES) {
            Self::Immovable
        } else {
            Self::Generated
        }
    }
}

pub(super) fn is_packages(path: &Path) -> bool {
    (path.ends_with("node_modules") && path.is_dir()) || path.join("pyvenv.cfg").is_file()
}

/// The outermost ignored paths. A folder that git lists only because all in it is ignored, such as
/// one that holds nothing but packages, counts as one path.
pub(super) fn ignored(git: &Git) -> Result<Vec<PathBuf>> {
    let listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let mut paths: Vec<PathBuf> = git.paths(&listing)?;
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(paths)
}

/// The untracked files that [`INCLUDE`] names.
pub(super) fn included(git: &Git, top: &Path) -> Result<Vec<PathBuf>> {
    if !top.join(INCLUDE).is_file() {
        return Ok(Vec::new());
    }
    git.paths(&["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE])
}
