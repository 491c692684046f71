//! One worktree. Each change to it can be made again after a crash.

use std::fs;
use std::path::PathBuf;

use crewbook_folder::{Context, RelPath, Result};
use serde::{Deserialize, Serialize};

use super::caches::Caches;
use super::{Repository, names, printed};

pub struct Tree<'a> {
    repository: &'a Repository<'a>,
    name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Merge {
    /// With conflicts, it holds their markers.
    pub commit: String,
    pub conflicts: Vec<String>,
}

impl<'a> Tree<'a> {
    /// `name` is a slug that no other worktree has. Nothing is created yet.
    pub fn new(repository: &'a Repository, name: String) -> Self {
        Self { repository, name }
    }

    /// It holds the tree's work, so that clearing a cache loses none.
    pub fn branch(&self) -> String {
        self.repository.branch_for(&self.name)
    }

    /// Where the project is, below the workshop's folder.
    pub fn place(&self) -> Result<RelPath> {
        format!("{}/{}", self.name, self.repository.prefix)
            .trim_end_matches('/')
            .to_owned()
            .try_into()
    }

    fn folder(&self) -> PathBuf {
        self.repository.workshop.folder.join(&self.name)
    }

    fn records(&self) -> PathBuf {
        self.repository.common.join("worktrees").join(&self.name)
    }

    fn caches(&self) -> Caches<'a> {
        let Repository { workshop, project, prefix, .. } = self.repository;
        Caches::new(workshop, project, self.folder().join(prefix), prefix.matches('/').count())
    }

    /// The tree's own `.git` file is not asked, since a command could have changed it.
    fn git(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.repository.command(&self.folder().join(&self.repository.prefix));
        command.env("GIT_DIR", self.records()).env("GIT_WORK_TREE", self.folder());
        printed(command, arguments)
    }

    pub fn exists(&self) -> bool {
        self.folder().join(".git").exists() && self.records().exists()
    }

    /// Replaces whatever half of it there is. `borrows` says whether it uses the owner's installed packages.
    pub fn create(&self, start: &str, borrows: bool) -> Result<()> {
        self.erase();
        // Chosen before the checkout, whose files must be newer than all that was built in it.
        let spare = self.caches().spare();
        let start = self.repository.tip(&self.branch()).unwrap_or_else(|_| start.to_owned());
        fs::create_dir_all(&self.repository.workshop.folder)
            .cannot("create the folder for worktrees")?;
        self.repository.git(&[
            "worktree",
            "add",
            "--quiet",
            "-B",
            &self.branch(),
            &self.folder().to_string_lossy(),
            &start,
        ])?;
        self.caches().furnish(spare, borrows).cannot("share the project's caches with a worktree")
    }

    /// Reconnects it after the project has moved.
    pub fn repair(&self) -> Result<()> {
        let link = fs::read_to_string(self.folder().join(".git")).unwrap_or_default();
        let is_connected = link
            .trim()
            .strip_prefix("gitdir: ")
            .is_some_and(|records| self.folder().join(records).exists());
        if is_connected {
            Ok(())
        } else {
            self.repository.git(&["worktree", "repair", &self.folder().to_string_lossy()]).map(drop)
        }
    }

    /// Commits all that is in it on top of `parents`. A later round's commit takes an earlier one's place.
    pub fn commit(&self, parents: &[&str], message: &str) -> Result<String> {
        self.unlock();
        self.git(&["add", "--all"])?;
        let tree = self.git(&["write-tree"])?;
        let arguments = ["commit-tree", &tree, "-m", message]
            .into_iter()
            .chain(parents.iter().flat_map(|parent| ["-p", parent]));
        let commit = self.git(&arguments.collect::<Vec<_>>())?;
        self.git(&["reset", "--quiet", "--hard", &commit]).map(|_| commit)
    }

    /// Leaves exactly this commit, and what git ignores.
    pub fn restore(&self, commit: &str) -> Result<()> {
        self.unlock();
        self.git(&["reset", "--quiet", "--hard", commit])?;
        self.git(&["clean", "--quiet", "--force", "-d"]).map(drop)
    }

    pub fn merge(&self, tip: &str, work: &str, message: &str) -> Result<Merge> {
        self.restore(work)?;
        let merged = self.git(&["merge", "--quiet", "--no-commit", "--no-ff", tip]);
        let conflicts =
            names(&self.git(&["diff", "--name-only", "--diff-filter=U", "--relative", "-z"])?);
        if conflicts.is_empty() {
            merged?;
        }
        Ok(Merge { commit: self.commit(&[tip, work], message)?, conflicts })
    }

    /// With its branch. Only for work that is merged, or a tree that held none.
    pub fn remove(&self) -> Result<()> {
        self.caches().retire();
        self.erase();
        self.repository
            .git(&["update-ref", "-d", &format!("refs/heads/{}", self.branch())])
            .map(drop)
    }

    fn erase(&self) {
        [self.folder(), self.records()].iter().for_each(|folder| _ = fs::remove_dir_all(folder));
    }

    /// Only one pass works on a tree, so a lock there was left by a kill.
    fn unlock(&self) {
        let branch = self.repository.common.join(format!("refs/heads/{}.lock", self.branch()));
        [self.records().join("index.lock"), self.records().join("HEAD.lock"), branch]
            .iter()
            .for_each(|lock| _ = fs::remove_file(lock));
    }
}
