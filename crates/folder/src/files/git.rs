//! The one place that starts `git`. It runs outside the sandbox, so it starts no hook and no monitor.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::{Context, Error, Result, text};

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
pub struct Git {
    program: PathBuf,
    folder: PathBuf,
    inherits_variables: bool,
    variables: Vec<(String, OsString)>,
    settings: Vec<String>,
}

impl Git {
    /// The `git` on this process's path, with its variables. It is for looking only.
    pub fn inherited(folder: &Path) -> Self {
        Self { inherits_variables: true, ..Self::isolated("git".as_ref(), folder) }
    }

    /// It has no variables but those that it is then given.
    pub fn isolated(program: &Path, folder: &Path) -> Self {
        Self {
            program: program.to_owned(),
            folder: folder.to_owned(),
            inherits_variables: false,
            variables: Vec::new(),
            settings: Vec::new(),
        }
    }

    #[must_use]
    pub fn with_variable(mut self, name: impl Into<String>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    #[must_use]
    pub fn with_setting(mut self, setting: String) -> Self {
        self.settings.push(setting);
        self
    }

    /// For a look at the checkout, where an agent may have changed a filter's script in place.
    #[must_use]
    pub fn without_filters(mut self) -> Self {
        for (name, _) in self.drivers().iter().filter(|(_, command)| !is_lfs(command)) {
            let (driver, _) = name.rsplit_once('.').unwrap_or_default();
            self.settings.extend([format!("{name}="), format!("{driver}.required=false")]);
        }
        self
    }

    /// For reading objects as they are stored. Git fetches none that it lacks, since a command may
    /// have changed the settings that say what a fetch runs.
    #[must_use]
    pub(crate) fn for_stored_objects(self) -> Self {
        self.with_variable("GIT_NO_LAZY_FETCH", "1")
            .with_variable("GIT_ALLOW_PROTOCOL", "none")
            .with_variable("GIT_NO_REPLACE_OBJECTS", "1")
    }

    /// The settings that name a filter's or a merge driver's command.
    pub fn drivers(&self) -> Vec<(String, String)> {
        let pattern = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$";
        let listing = self.names(&["config", "-z", "--get-regexp", pattern]).unwrap_or_default();
        let pairs = listing.iter().filter_map(|entry| entry.split_once('\n'));
        pairs.map(|(name, command)| (name.to_owned(), command.to_owned())).collect()
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end_matches('\n').to_owned())
    }

    pub fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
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

    /// Gives git `input`, and lets `read` have its output as that comes.
    pub(crate) fn stream<T>(
        &self,
        arguments: &[&str],
        input: &str,
        read: impl FnOnce(&mut dyn BufRead) -> T,
    ) -> Result<T> {
        let mut command = self.command();
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().cannot("run git")?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (mut stdin, stdout) = pipes.ok_or_else(|| Error::failed("cannot run git"))?;
        let outcome = std::thread::scope(|scope| {
            let feed = move || stdin.write_all(input.as_bytes());
            let fed = std::thread::Builder::new().spawn_scoped(scope, feed);
            let mut output = BufReader::new(stdout);
            fed.cannot("run git").map(|_| read(&mut output))
        });
        child.wait().cannot("run git").and(outcome)
    }

    /// The entries that a command lists with `-z`.
    pub fn names(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(self.run(arguments)?.split_terminator('\0').map(str::to_owned).collect())
    }

    pub fn paths(&self, arguments: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(self.names(arguments)?.iter().map(|name| name.trim_end_matches('/').into()).collect())
    }

    /// The files that are changed or untracked, each after its two letters of status and a space.
    pub fn status(&self, paths: &[&str]) -> Result<Vec<String>> {
        let status = "status --porcelain -z --no-renames -uall --ignore-submodules=dirty --";
        self.names(&Vec::from_iter(status.split(' ').chain(paths.iter().copied())))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        if !self.inherits_variables {
            command.env_clear();
        }
        let settings = SETTINGS.into_iter().chain(self.settings.iter().map(String::as_str));
        command
            .envs(self.variables.iter().cloned())
            .env("LC_ALL", "C")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .args(settings.flat_map(|setting| ["-c", setting]));
        command
    }
}

/// Git LFS runs nothing from the tree, and must see the file that it is given.
pub fn is_lfs(command: &str) -> bool {
    command.starts_with("git-lfs ") || command.starts_with("git lfs ")
}
