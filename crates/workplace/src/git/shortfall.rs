//! Why a check may fail in a worktree and not in the checkout.

use std::fmt;
use std::path::Path;

use crewbook_folder::{Result, text};

use super::Repository;

/// What the checkout has that a worktree of its last commit lacks.
pub struct Shortfall {
    uncommitted: Vec<String>,
    ignored: Vec<String>,
}

impl Repository<'_> {
    /// `worktree` is the project's folder in one.
    pub fn shortfall(&self, worktree: &Path) -> Result<Shortfall> {
        Ok(Shortfall { uncommitted: self.uncommitted()?, ignored: self.left_out(worktree)? })
    }
}

/// Each likely cause, with what mends it.
impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let some = |paths: &[String]| text::clip(&text::list(paths), 400).into_owned();
        if !self.uncommitted.is_empty() {
            let paths = some(&self.uncommitted);
            write!(f, "A worktree lacks your uncommitted changes to {paths}: commit them. ")?;
        }
        if !self.ignored.is_empty() {
            let paths = some(&self.ignored);
            write!(
                f,
                "A worktree lacks the ignored {paths}: list any that is needed in .worktreeinclude. "
            )?;
        }
        f.write_str(
            "If the check depends on the project's place or on something installed there, \
             `setup` under [worktrees] in crew/crew.toml can prepare each worktree.",
        )
    }
}
