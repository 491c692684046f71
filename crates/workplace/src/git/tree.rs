//! One worktree. Each change to it can be made again after a crash.

use std::fs;
use std::path::{Path, PathBuf};

use crewbook_folder::git::Git;
use crewbook_folder::{Context, RelPath, Result};
use serde::{Deserialize, Serialize};

use super::Repository;
use super::furnish::{Additions, Furnisher, Furnishing};
use super::submodules::{Submodule, Submodules};
use crate::copy::remove;

pub struct Tree<'a> {
    pub(super) repository: &'a Repository<'a>,
    name: String,
    has_branch: bool,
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
        Self { repository, name, has_branch: true }
    }

    /// A worktree with no branch, for trying a commit. The project needs no `crew/`, and
    /// [`Self::remove`] leaves nothing of it in the repository.
    pub fn scratch(repository: &'a Repository, name: String) -> Self {
        Self { repository, name, has_branch: false }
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

    /// The project's folder in it.
    pub fn project_folder(&self) -> PathBuf {
        self.folder().join(self.repository.prefix.trim_end_matches('/'))
    }

    fn folder(&self) -> PathBuf {
        self.repository.workshop.folder.join(&self.name)
    }

    pub(super) fn records(&self) -> PathBuf {
        self.repository.common.join("worktrees").join(&self.name)
    }

    fn furnisher(&self) -> Furnisher<'a> {
        Furnisher { repository: self.repository, tree: self.folder(), records: self.records() }
    }

    fn submodules(&self) -> Submodules<'a> {
        Submodules { repository: self.repository, tree: self.folder(), records: self.records() }
    }

    fn git(&self) -> Git {
        self.repository.git_in_copy(&self.repository.top, &self.folder(), &self.records())
    }

    pub fn exists(&self) -> bool {
        self.folder().join(".git").exists() && self.records().exists()
    }

    /// Checks it out, and gives it what the owner's checkout has besides its commit.
    pub fn create(&self, start: &str, &Furnishing { hidden, packages }: &Furnishing) -> Result<()> {
        let (furnisher, top) = (self.furnisher(), &self.repository.top);
        // Chosen before the checkout, whose files must be newer than all that was built in it.
        let spare = furnisher.spare_build();
        self.check_out(start)?;
        let git = self.git();
        let submodules = self.submodules().check_out(&git)?;
        let mut found = furnisher.copy_ignored(top, &git, hidden)?;
        for Submodule { path, git } in &submodules {
            if let Some(git) = git {
                found.extend(furnisher.copy_ignored(&top.join(path), git, hidden)?);
            }
        }
        if packages {
            furnisher
                .copy_packages(found, hidden)
                .cannot("copy installed packages to a worktree")?;
        }
        furnisher.warm_build(spare, hidden).cannot("give a worktree Cargo's build folder")
    }

    /// Only the commit's files. Replaces whatever half of it there is.
    pub fn check_out(&self, start: &str) -> Result<()> {
        self.erase();
        self.repository.refuse_changed_filters()?;
        fs::create_dir_all(&self.repository.workshop.folder)
            .cannot("create the folder for worktrees")?;
        let (branch, folder) = (self.branch(), self.folder().display().to_string());
        let tip = self.has_branch.then(|| self.repository.tip(&branch).ok()).flatten();
        let head: &[&str] = if self.has_branch { &["-B", &branch] } else { &["--detach"] };
        let add = ["worktree", "add", "--quiet", "--no-checkout"];
        let place = ["--", &folder, tip.as_deref().unwrap_or(start)];
        self.repository.in_turn(|| self.repository.git(&[&add, head, &place].concat()))?;
        self.git().run(&["reset", "--quiet", "--hard"]).map(drop)
    }

    /// Keeps the packages that were installed in it, for [`Self::take_in`].
    pub fn hand_on(&self, additions: &Additions) -> Result<()> {
        self.furnisher().keep(additions, &self.git())
    }

    pub fn take_in(&self, additions: &Additions) -> Result<()> {
        self.furnisher().take_in(additions).cannot("copy installed packages to a worktree")
    }

    /// What was changed in submodules' folders, which no commit of this repository can hold. The
    /// paths are relative to the project, and may be folders.
    pub fn changes_in_submodules(&self) -> Result<Vec<PathBuf>> {
        Ok(self.in_project(self.submodules().changes(&self.git())?))
    }

    /// Relative to the project.
    pub fn submodule_folders(&self) -> Result<Vec<PathBuf>> {
        let submodules = self.submodules().reconnect(&self.git())?;
        Ok(self.in_project(submodules.into_iter().map(|submodule| submodule.path).collect()))
    }

    fn in_project(&self, paths: Vec<PathBuf>) -> Vec<PathBuf> {
        let inside = paths.iter().filter_map(|p| p.strip_prefix(&self.repository.prefix).ok());
        inside.map(Path::to_owned).collect()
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

    /// Commits all that is in it on top of `parents`, as a draft for [`Repository::commit_as_owner`].
    /// A later round's commit takes an earlier one's place.
    pub fn commit(&self, parents: &[&str], message: &str) -> Result<String> {
        let git = self.take_over()?;
        self.dissolve_repositories(&git)?;
        // Without this flag, git passes over new files outside a sparse checkout.
        let sparse = self.records().join("info/sparse-checkout").exists().then_some("--sparse");
        git.run(&[&["add", "--all"], sparse.as_slice()].concat())?;
        let tree = git.run(&["write-tree"])?;
        let arguments = ["commit-tree", &tree, "-m", message]
            .into_iter()
            .chain(parents.iter().flat_map(|parent| ["-p", parent]));
        let commit = git.run(&arguments.collect::<Vec<_>>())?;
        git.run(&["reset", "--quiet", "--hard", &commit]).map(|_| commit)
    }

    /// Makes plain folders of those where a scaffolder ran `git init`. Git would commit a link to
    /// such a repository, and none of its files.
    fn dissolve_repositories(&self, git: &Git) -> Result<()> {
        loop {
            let untracked = git.names(&["ls-files", "-z", "--others", "--exclude-standard"])?;
            let folders = untracked.iter().filter(|path| path.ends_with('/'));
            let found = folders.map(|folder| self.folder().join(folder).join(".git"));
            let found = Vec::from_iter(found.filter(|records| records.exists()));
            if found.is_empty() {
                return Ok(());
            }
            for records in found {
                remove(&records).cannot(format_args!("remove {}", records.display()))?;
            }
        }
    }

    /// Leaves exactly this commit, what git ignores, and submodules as they are.
    pub fn restore(&self, commit: &str) -> Result<()> {
        let git = self.take_over()?;
        git.run(&["reset", "--quiet", "--hard", commit])?;
        git.run(&["clean", "--quiet", "--force", "--force", "-d"]).map(drop)
    }

    pub fn merge(&self, tip: &str, work: &str, message: &str) -> Result<Merge> {
        self.restore(work)?;
        let git = self.git();
        let merged = git.run(&["merge", "--quiet", "--no-commit", "--no-ff", tip]);
        let relative = format!("--relative={}", self.repository.prefix);
        let conflicts = git.names(&["diff", "--name-only", "--diff-filter=U", &relative, "-z"])?;
        if conflicts.is_empty() {
            merged?;
        }
        Ok(Merge { commit: self.commit(&[tip, work], message)?, conflicts })
    }

    /// Makes each commit that `work` has and `onto` lacks again, on top of `onto` and as the owner's.
    /// It stops at the first that conflicts.
    pub fn rebase(&self, work: &str, onto: &str) -> Result<Merge> {
        self.restore(onto)?;
        let (git, mut commit) = (self.git(), onto.to_owned());
        // Earlier releases made a merge for each task, whose first parent is the branch.
        let range = format!("{onto}..{work}");
        for old in git.run(&["rev-list", "--reverse", "--first-parent", &range])?.lines() {
            let picked = git.run(&["cherry-pick", "--no-commit", "--mainline=1", old]);
            let conflicts = git.names(&["diff", "--name-only", "--diff-filter=U", "-z"])?;
            if !conflicts.is_empty() {
                return Ok(Merge { commit, conflicts });
            }
            picked?;
            let message = git.run(&["log", "-1", "--no-show-signature", "--format=%B", old])?;
            let files = git.run(&["write-tree"])?;
            commit = self.repository.commit_as_owner(&files, &commit, &message)?;
            git.run(&["reset", "--quiet", "--hard", &commit])?;
        }
        Ok(Merge { commit, conflicts: Vec::new() })
    }

    /// With its branch. Only for work that is merged, or a tree that held none.
    pub fn remove(&self) -> Result<()> {
        self.furnisher().retire();
        self.erase();
        if !self.has_branch {
            // This fails, as it should, while there are other worktrees.
            let _ = self
                .repository
                .in_turn(|| fs::remove_dir(self.repository.common.join("worktrees")));
            return Ok(());
        }
        self.repository
            .git(&["update-ref", "-d", &format!("refs/heads/{}", self.branch())])
            .map(drop)
    }

    /// Leaves its branch.
    pub fn erase(&self) {
        let _ = fs::remove_dir_all(self.folder());
        let _ = self.repository.in_turn(|| fs::remove_dir_all(self.records()));
    }

    /// Git, after commands have been at work. Only one pass works on a tree, so a lock there was
    /// left by a kill.
    fn take_over(&self) -> Result<Git> {
        let branch = self.repository.common.join(format!("refs/heads/{}.lock", self.branch()));
        [self.records().join("index.lock"), self.records().join("HEAD.lock"), branch]
            .iter()
            .for_each(|lock| _ = fs::remove_file(lock));
        let git = self.git();
        self.submodules().reconnect(&git)?;
        Ok(git)
    }
}
