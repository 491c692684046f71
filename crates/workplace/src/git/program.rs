//! Runs git outside the sandbox, so that nothing which an agent wrote runs with it.
//!
//! The owner's settings may name programs: hooks, filters and merge drivers. Git starts them in the
//! worktree, where `./clean.sh` or `python -m strip` would be an agent's version.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crewbook_folder::{Context, Error, Result, text};

use super::Repository;

const SETTINGS: [&str; 11] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "merge.conflictStyle=merge",
    "merge.autoStash=false",
    "merge.verifySignatures=false",
    "rerere.enabled=false",
    "gc.auto=0",
    "submodule.recurse=false",
    "diff.submodule=short",
    "diff.ignoreSubmodules=dirty",
];

/// Git, in one folder.
#[derive(Clone)]
pub(super) struct Git<'a> {
    repository: &'a Repository<'a>,
    folder: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    settings: Vec<String>,
}

impl<'a> Git<'a> {
    pub(super) fn new(repository: &'a Repository, folder: &Path) -> Self {
        Self { repository, folder: folder.to_owned(), variables: Vec::new(), settings: Vec::new() }
    }

    /// In `tree`, which is a copy of `checkout`. The tree's own `.git` is not asked, since a command
    /// could have changed it.
    pub(super) fn in_copy(
        repository: &'a Repository,
        checkout: &Path,
        tree: &Path,
        records: &Path,
    ) -> Self {
        let mut git = Self::new(repository, tree);
        git.variables = vec![
            ("GIT_DIR", records.into()),
            ("GIT_WORK_TREE", tree.into()),
            ("GIT_LFS_SKIP_DOWNLOAD_ERRORS", "1".into()),
            ("CREWBOOK_CHECKOUT", checkout.into()),
        ];
        // A `.lfsconfig` in the tree could name any server.
        git.settings.push(format!("lfs.url=file://{}", repository.common.display()));
        for (name, command) in Self::new(repository, checkout).drivers() {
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
            git.settings.push(format!("{name}={command}"));
        }
        git
    }

    pub(super) fn with_setting(mut self, setting: String) -> Self {
        self.settings.push(setting);
        self
    }

    /// For a look at the checkout, where an agent may have changed a filter's script in place.
    pub(super) fn without_filters(mut self) -> Self {
        for (name, _) in self.drivers().iter().filter(|(_, command)| !is_lfs(command)) {
            let (driver, _) = name.rsplit_once('.').unwrap_or_default();
            self.settings.extend([format!("{name}="), format!("{driver}.required=false")]);
        }
        self
    }

    /// The settings that name a filter's or a merge driver's command.
    pub(super) fn drivers(&self) -> Vec<(String, String)> {
        let pattern = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$";
        let listing = self.names(&["config", "-z", "--get-regexp", pattern]).unwrap_or_default();
        let pairs = listing.iter().filter_map(|entry| entry.split_once('\n'));
        pairs.map(|(name, command)| (name.to_owned(), command.to_owned())).collect()
    }

    pub(super) fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end_matches('\n').to_owned())
    }

    pub(super) fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let Output { status, stdout, stderr } =
            self.command().args(arguments).output().cannot("run git")?;
        if !status.success() {
            let verb = arguments.first().unwrap_or(&"");
            return Err(Error::failed(format!(
                "git {verb} failed: {}",
                text::headline(&String::from_utf8_lossy(&stderr), 600)
            )));
        }
        Ok(stdout)
    }

    /// The entries that a command lists with `-z`.
    pub(super) fn names(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(self.run(arguments)?.split_terminator('\0').map(str::to_owned).collect())
    }

    pub(super) fn paths(&self, arguments: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(self.names(arguments)?.iter().map(|name| name.trim_end_matches('/').into()).collect())
    }

    /// The files that are changed or untracked, each after its two letters of status and a space.
    pub(super) fn status(&self, paths: &[&str]) -> Result<Vec<String>> {
        let status = "status --porcelain -z --no-renames -uall --ignore-submodules=dirty --";
        self.names(&Vec::from_iter(status.split(' ').chain(paths.iter().copied())))
    }

    fn command(&self) -> Command {
        let Repository { program, workshop, .. } = self.repository;
        let (mut command, owners) = (Command::new(program), &workshop.variables.all);
        // The owner may have started Crewbook from a hook, which points git at one index.
        let passed = owners
            .iter()
            .filter(|(name, _)| !name.starts_with("GIT_") || name.starts_with("GIT_CONFIG"));
        command.env_clear().envs(passed).env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0");
        if let Some(path) = owners.get("PATH") {
            let absolute = path.split(':').filter(|folder| folder.starts_with('/'));
            command.env("PATH", Vec::from_iter(absolute).join(":"));
        }
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Crewbook")
                .env(format!("GIT_{role}_EMAIL"), "crewbook@localhost");
        }
        let settings = SETTINGS.into_iter().chain(self.settings.iter().map(String::as_str));
        command
            .envs(self.variables.iter().cloned())
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .args(settings.flat_map(|setting| ["-c", setting]));
        command
    }
}

/// Git LFS runs nothing from the tree, and must see the file that it is given.
fn is_lfs(command: &str) -> bool {
    command.starts_with("git-lfs ") || command.starts_with("git lfs ")
}
