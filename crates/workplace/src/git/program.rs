//! Sets git up so that nothing which an agent wrote runs with it.
//!
//! The owner's settings may name programs: hooks, filters and merge drivers. Git starts them in the
//! worktree, where `./clean.sh` or `python -m strip` would be an agent's version.

use std::path::Path;

use crewbook_folder::Result;
use crewbook_folder::git::{Git, is_lfs};

use super::Repository;

impl Repository<'_> {
    /// What it commits is Crewbook's own.
    pub(super) fn git_in(&self, folder: &Path) -> Git {
        ["AUTHOR", "COMMITTER"].iter().fold(self.nameless_git_in(folder), |git, role| {
            git.with_variable(format!("GIT_{role}_NAME"), "Crewbook")
                .with_variable(format!("GIT_{role}_EMAIL"), "crewbook@localhost")
        })
    }

    /// For making a commit in the owner's name, or in Crewbook's if git knows none. It runs in git's
    /// own folder, where a signing program's relative path leads to nothing that an agent wrote.
    pub(super) fn git_as_owner(&self) -> Result<Git> {
        let records = self.git(&["rev-parse", "--absolute-git-dir"])?;
        let mut git = self.nameless_git_in(records.as_ref()).with_variable("GIT_DIR", &records);
        for name in ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"] {
            let name = format!("GIT_{name}");
            if let Some(value) = self.workshop.variables.all.get(&name) {
                git = git.with_variable(name, value);
            }
        }
        let is_known = |role: &&str| git.run(&["var", role]).is_ok();
        Ok(if ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].iter().all(is_known) {
            git
        } else {
            self.git_in(records.as_ref()).with_variable("GIT_DIR", &records)
        })
    }

    fn nameless_git_in(&self, folder: &Path) -> Git {
        let (mut git, owners) =
            (Git::isolated(&self.program, folder), &self.workshop.variables.all);
        for (name, value) in owners {
            // The owner may have started Crewbook from a hook, which points git at one index.
            if !name.starts_with("GIT_") || name.starts_with("GIT_CONFIG") {
                git = git.with_variable(name, value);
            }
        }
        if let Some(path) = owners.get("PATH") {
            let absolute = path.split(':').filter(|folder| folder.starts_with('/'));
            git = git.with_variable("PATH", Vec::from_iter(absolute).join(":"));
        }
        git
    }

    /// In `tree`, which is a copy of `checkout`. The tree's own `.git` is not asked, since a command
    /// could have changed it.
    pub(super) fn git_in_copy(&self, checkout: &Path, tree: &Path, records: &Path) -> Git {
        let mut git = self
            .git_in(tree)
            .with_variable("GIT_DIR", records)
            .with_variable("GIT_WORK_TREE", tree)
            .with_variable("GIT_LFS_SKIP_DOWNLOAD_ERRORS", "1")
            .with_variable("CREWBOOK_CHECKOUT", checkout)
            // A `.lfsconfig` in the tree could name any server.
            .with_setting(format!("lfs.url=file://{}", self.common.display()));
        for (name, command) in self.git_in(checkout).drivers() {
            let command = if command.is_empty() || command == "true" || is_lfs(&command) {
                command
            } else if name.starts_with("merge.") {
                "git merge-file --marker-size=%L %A %O %B".to_owned()
            } else {
                // A filter works on a stream, so the owner's version of it serves.
                format!(
                    "cd \"$CREWBOOK_CHECKOUT\" || exit; \
                     unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_PREFIX; {command}"
                )
            };
            git = git.with_setting(format!("{name}={command}"));
        }
        git
    }
}
