//! Lists the checkout's ignored paths, for a worktree to get.

use std::path::{Path, PathBuf};

use crewbook_folder::Result;
use crewbook_folder::git::Git;

/// Names, in the format of `.gitignore`, the ignored files that a worktree gets in any case.
pub(super) const INCLUDE: &str = ".worktreeinclude";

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
