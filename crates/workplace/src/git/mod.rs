//! The project's repository, through the `git` program. No call runs a hook, and only
//! [`Repository::fast_forward`], [`Repository::adopt`] and [`commit_files`] touch the owner's
//! checkout or index. The repository's hooks run as a check does: see [`Tree::hooks`].

mod commits;
mod furnish;
mod history;
mod hooks;
mod program;
mod shortfall;
mod state;
mod submodules;
mod tree;

use std::fs::File;
use std::path::PathBuf;

use crewbook_folder::{Error, Project, Result};
use crewbook_gate::sandbox::Variables;

pub use self::furnish::{Additions, Furnishing};
pub use self::shortfall::Shortfall;
pub use self::state::State;
pub use self::tree::{Merge, Tree};

/// What the owner's machine gives to plans.
#[derive(Clone)]
pub struct Workshop {
    /// Where worktrees go. Inside the project they would pick up its workspace and its packages.
    pub folder: PathBuf,
    pub variables: Variables,
}

impl Workshop {
    /// Where a project's commands keep their build caches.
    pub fn build_caches(&self, project: &Project) -> PathBuf {
        self.folder.with_file_name("builds").join(crate::copy::key(project.root()))
    }
}

pub struct Repository<'a> {
    workshop: &'a Workshop,
    project: &'a Project,
    program: PathBuf,
    /// The top of the owner's checkout.
    top: PathBuf,
    /// What all its worktrees share.
    common: PathBuf,
    /// Where the project is in it: empty, or ending in a slash.
    prefix: String,
    /// What the names of Crewbook's branches start with.
    namespace: &'static str,
}

impl<'a> Repository<'a> {
    /// `None` without git, or outside a repository.
    pub fn find(workshop: &'a Workshop, project: &'a Project) -> Option<Self> {
        let program = workshop.variables.find("git", project.root())?;
        let unplaced = Self {
            workshop,
            project,
            program,
            top: PathBuf::new(),
            common: PathBuf::new(),
            prefix: String::new(),
            namespace: "crewbook",
        };
        let found = unplaced.git(&["rev-parse", "--git-common-dir", "--show-prefix"]).ok()?;
        let (common, prefix) = found.split_once('\n').unwrap_or((&found, ""));
        Some(Self {
            top: project.root().ancestors().nth(prefix.matches('/').count())?.to_owned(),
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

    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        self.git_in(self.project.root()).run(arguments)
    }

    /// For what reads or changes the list of worktrees. Git fails on meeting one that another run
    /// has half made or half removed.
    fn in_turn<T>(&self, work: impl FnOnce() -> T) -> T {
        let _turn =
            File::open(&self.workshop.folder).and_then(|folder| folder.lock().map(|()| folder));
        work()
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

    /// Deletes the branch unless it has moved on from `commit`. Gives whether it is gone.
    pub fn delete_if_at(&self, branch: &str, commit: &str) -> bool {
        let deleted = self.git(&["update-ref", "-d", &format!("refs/heads/{branch}"), commit]);
        deleted.is_ok() || self.tip(branch).is_err()
    }

    /// Relative to the project.
    pub fn changed(&self, from: &str, to: &str) -> Result<Vec<String>> {
        let diff = ["diff", "--name-only", "--no-renames", "--relative", "-z", from, to];
        self.git_in(self.project.root()).names(&diff)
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
        self.uncommitted().is_ok_and(|files| !files.is_empty())
    }

    /// The checkout's changed and untracked files, which no worktree has, besides the team's own.
    /// They are relative to the project.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let git = self.git_in(self.project.root()).without_filters();
        let lines = git.status(&[".", ":!crew", ":!.claude"])?;
        let paths = lines.iter().filter_map(|line| line.get(3..)?.strip_prefix(&self.prefix));
        Ok(paths.map(str::to_owned).collect())
    }

    /// Worktrees use the checkout's filters, whose scripts an agent may have changed in place.
    fn refuse_changed_filters(&self) -> Result<()> {
        let git = self.git_in(&self.top);
        let commands = git.drivers();
        let words = commands
            .iter()
            .filter(|(name, _)| name.starts_with("filter."))
            .flat_map(|(_, command)| command.split([' ', '"', '\'']));
        let scripts = words.filter_map(|word| {
            let script = self.top.join(word);
            Some(script.strip_prefix(&self.top).ok().filter(|_| script.is_file())?.to_owned())
        });
        for script in scripts.map(|script| script.display().to_string()) {
            let status = git.clone().without_filters().status(&[&script]).unwrap_or_default();
            if status.iter().any(|line| !line.starts_with("??")) {
                let problem = format!("git runs {script} as a filter, and it has been changed");
                return Err(Error::failed(problem).hint(
                    "A filter runs outside the sandbox. Commit the change or take it back, then \
                     go on with `crewbook resume`.",
                ));
            }
        }
        Ok(())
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
