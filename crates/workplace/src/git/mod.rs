//! The project's repository, through the `git` program. No call runs a hook, and only
//! [`Repository::fast_forward`] and [`commit_files`] touch the owner's checkout or index.

mod caches;
mod tree;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crewbook_folder::{Context, Error, Project, Result, text};
use crewbook_gate::sandbox::Variables;

pub use self::tree::{Merge, Tree};

/// What the owner's machine gives to plans.
#[derive(Clone)]
pub struct Workshop {
    /// Where worktrees go. Inside the project they would pick up its workspace and its packages.
    pub folder: PathBuf,
    pub variables: Variables,
}

pub struct Repository<'a> {
    workshop: &'a Workshop,
    project: &'a Project,
    program: PathBuf,
    /// What all its worktrees share.
    common: PathBuf,
    /// Where the project is in it: empty, or ending in a slash.
    prefix: String,
    /// What the names of Crewbook's branches start with.
    namespace: &'static str,
}

const SETTINGS: [&str; 8] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "merge.conflictStyle=merge",
    "merge.autoStash=false",
    "merge.verifySignatures=false",
    "rerere.enabled=false",
    "gc.auto=0",
];

impl<'a> Repository<'a> {
    /// `None` without git, or outside a repository.
    pub fn find(workshop: &'a Workshop, project: &'a Project) -> Option<Self> {
        let program = workshop.variables.find("git", project.root())?;
        let unplaced = Self {
            workshop,
            project,
            program,
            common: PathBuf::new(),
            prefix: String::new(),
            namespace: "crewbook",
        };
        let found = unplaced.git(&["rev-parse", "--git-common-dir", "--show-prefix"]).ok()?;
        let (common, prefix) = found.split_once('\n').unwrap_or((&found, ""));
        Some(Self {
            common: project.path(common).canonicalize().ok()?,
            prefix: prefix.to_owned(),
            // Git cannot have both a branch and a folder of branches by one name.
            namespace: if unplaced.tip("crewbook").is_ok() { "crewbook-work" } else { "crewbook" },
            ..unplaced
        })
    }

    pub fn branch_for(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.program);
        // The owner may have started Crewbook from a hook, which points git at one index.
        let passed = self
            .workshop
            .variables
            .all
            .iter()
            .filter(|(name, _)| !name.starts_with("GIT_") || name.starts_with("GIT_CONFIG"));
        command.env_clear().envs(passed).env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Crewbook")
                .env(format!("GIT_{role}_EMAIL"), "crewbook@localhost");
        }
        command
            .current_dir(folder)
            .stdin(Stdio::null())
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        printed(self.command(self.project.root()), arguments)
    }

    /// `None` if there is no such commit.
    pub fn commit_of(&self, name: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).ok()
    }

    pub fn tip(&self, branch: &str) -> Result<String> {
        self.commit_of(&format!("refs/heads/{branch}")).ok_or_else(|| {
            Error::failed(format!("the branch {branch} is gone"))
                .hint("Restore it, or start the plan anew.")
        })
    }

    pub fn contains(&self, later: &str, earlier: &str) -> bool {
        self.git(&["merge-base", "--is-ancestor", earlier, later]).is_ok()
    }

    /// Moves the branch on from `old`, which is empty for a new one. It never drops a commit.
    pub fn advance(&self, branch: &str, old: &str, new: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        self.git(&["update-ref", &name, new, old])
            .map(drop)
            .or_else(|error| if self.contains(&name, new) { Ok(()) } else { Err(error) })
    }

    /// Relative to the project.
    pub fn changed(&self, from: &str, to: &str) -> Result<Vec<String>> {
        Ok(names(&self.git(&[
            "diff",
            "--name-only",
            "--no-renames",
            "--relative",
            "-z",
            from,
            to,
        ])?))
    }

    pub fn diff(&self, from: &str, to: &str) -> Result<String> {
        self.git(&["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--relative", from, to])
    }

    pub fn has(&self, commit: &str, path: &str) -> bool {
        self.git(&["cat-file", "-e", &format!("{commit}:{}{path}", self.prefix)]).is_ok()
    }

    /// Empty if the commit has no such file.
    pub fn content(&self, commit: &str, path: &str) -> String {
        self.git(&["cat-file", "blob", &format!("{commit}:{}{path}", self.prefix)])
            .unwrap_or_default()
    }

    /// Whether the checkout has changes, besides the team's own files.
    pub fn is_dirty(&self) -> bool {
        self.git(&["status", "--porcelain", "--", ".", ":!crew", ":!.claude"])
            .is_ok_and(|changes| !changes.is_empty())
    }

    /// `None` on a detached HEAD.
    pub fn branch(&self) -> Option<String> {
        self.git(&["symbolic-ref", "--short", "HEAD"]).ok()
    }

    /// Whether HEAD is only borrowed, by a rebase or a bisection.
    pub fn is_midway(&self) -> bool {
        ["rebase-merge", "rebase-apply", "BISECT_LOG"].iter().any(|record| {
            let path = self.git(&["rev-parse", "--git-path", record]);
            path.is_ok_and(|path| self.project.path(path).exists())
        })
    }

    /// Git refuses this if it would overwrite anything that is not committed.
    pub fn fast_forward(&self, commit: &str) -> Result<()> {
        self.git(&["merge", "--ff-only", "--no-overwrite-ignore", commit]).map(drop)
    }
}

fn printed(mut command: Command, arguments: &[&str]) -> Result<String> {
    let Output { status, stdout, stderr } = command.args(arguments).output().cannot("run git")?;
    if !status.success() {
        let verb = arguments.first().unwrap_or(&"");
        return Err(Error::failed(format!(
            "git {verb} failed: {}",
            text::headline(&String::from_utf8_lossy(&stderr), 600)
        )));
    }
    Ok(String::from_utf8_lossy(&stdout).trim_end_matches('\n').to_owned())
}

fn names(listing: &str) -> Vec<String> {
    listing.split('\0').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// Commits these files as they are in the checkout, and nothing else that is staged or changed there.
pub fn commit_files(
    workshop: &Workshop,
    project: &Project,
    paths: &[&str],
    message: &str,
) -> Result<()> {
    let repository = Repository::find(workshop, project)
        .ok_or_else(|| Error::failed("the project is not in a git repository"))?;
    repository.git(&[&["--literal-pathspecs", "add", "--all", "--"], paths].concat())?;
    repository
        .git(
            &[
                &[
                    "--literal-pathspecs",
                    "commit",
                    "--quiet",
                    "--no-gpg-sign",
                    "--only",
                    "-m",
                    message,
                    "--",
                ],
                paths,
            ]
            .concat(),
        )
        .map(drop)
}
