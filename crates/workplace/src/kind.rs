//! What an ignored path is, which says whether a copy of the project gets it.

use std::path::Path;

use crate::copy::fits;

/// What tools make again by themselves, and what no build reads.
const DISPOSABLE: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox \
    .coverage htmlcov coverage .nyc_output .cache .eslintcache .turbo .nx .parcel-cache .gradle \
    .pnpm-store .direnv .idea .DS_Store";
/// A folder with one of these is a cache, or is tied to the checkout's path and would build its code.
const MARKS: [&str; 4] = ["CACHEDIR.TAG", "CMakeCache.txt", "meson-private", ".git"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// `node_modules`, or a Python environment.
    Packages,
    Generated,
    /// Too large, or of use only where it is.
    Immovable,
    Disposable,
}

impl Kind {
    /// The most that one ignored file or folder may hold, unless it is packages or included.
    pub(crate) const MAX_BYTES: u64 = 256 << 20;

    pub(crate) fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if is_packages(path) {
            Self::Packages
        } else if DISPOSABLE.split_whitespace().any(|known| known == name)
            || [".log", ".pyc", ".swp"].iter().any(|end| name.ends_with(end))
        {
            Self::Disposable
        } else if MARKS.iter().any(|mark| path.join(mark).exists()) || !fits(path, Self::MAX_BYTES)
        {
            Self::Immovable
        } else {
            Self::Generated
        }
    }
}

pub(crate) fn is_packages(path: &Path) -> bool {
    (path.ends_with("node_modules") && path.is_dir()) || path.join("pyvenv.cfg").is_file()
}
