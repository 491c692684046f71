//! The commits that the owner keeps: in their name, and signed if theirs are.

use crewbook_folder::{Error, Result};

use super::Repository;

impl Repository<'_> {
    /// A commit on top of `parent` with the files of `draft`, which is a commit or a tree. If those
    /// are the files of `parent`, it is `parent` itself.
    pub fn commit_as_owner(&self, draft: &str, parent: &str, message: &str) -> Result<String> {
        let files = self.tree_of(draft)?;
        if files == self.tree_of(parent)? {
            return Ok(parent.to_owned());
        }
        let git = self.git_as_owner()?;
        let commit = ["commit-tree", &files, "-p", parent, "-m", message];
        if !git.run(&["config", "--type=bool", "commit.gpgSign"]).is_ok_and(|set| set == "true") {
            return git.run(&commit);
        }
        git.run(&[&commit[..], &["-S"]].concat()).map_err(|error| {
            Error::failed(format!(
                "your commits are signed, and this one cannot be: {}",
                error.message
            ))
            .hint("Unlock your signing key. Then resume the run, or give the command again.")
        })
    }

    /// Whether any worktree has it, the owner's checkout included.
    pub fn is_checked_out(&self, branch: &str) -> bool {
        let line = format!("branch refs/heads/{branch}");
        let listing = self.in_turn(|| self.git(&["worktree", "list", "--porcelain"]));
        listing.map_or(true, |listing| listing.lines().any(|listed| listed == line))
    }

    /// The files that differ from the last commit or are untracked, relative to the project. With
    /// each comes whether a change to it is staged.
    pub fn pending(&self) -> Result<Vec<(String, bool)>> {
        let lines = self.git_in(self.project.root()).without_filters().status(&["."])?;
        let entry = |line: &String| {
            let path = line.get(3..)?.strip_prefix(&self.prefix)?;
            Some((path.to_owned(), !line.starts_with([' ', '?'])))
        };
        Ok(lines.iter().filter_map(entry).collect())
    }

    /// Moves the checkout's branch from `head` on to `commit`, whose change to `paths` its files
    /// already have. The rest of the index stays as it is.
    pub fn adopt(&self, head: &str, commit: &str, paths: &[&str]) -> Result<()> {
        let is_underway = |record: &&str| self.commit_of(record).is_some();
        if self.is_midway() || ["MERGE_HEAD", "CHERRY_PICK_HEAD"].iter().any(is_underway) {
            return Err(Error::failed("a merge, a rebase or a bisection is under way")
                .hint("Nothing was changed. Finish it first."));
        }
        let (git, owner) =
            (self.git_in(self.project.root()).without_filters(), self.git_as_owner()?);
        let git = git.with_variable("GIT_LITERAL_PATHSPECS", "1");
        owner.run(&["update-ref", "-m", "commit: by Crewbook", "HEAD", commit, head])?;
        let staged = git.run(&[&["reset", "--quiet", "HEAD", "--"], paths].concat());
        staged
            .map(drop)
            .or_else(|error| owner.run(&["update-ref", "HEAD", head, commit]).and(Err(error)))
    }
}
