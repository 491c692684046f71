//! Where a checkout stands, for an agent's briefing.

use super::Repository;

const COMMITS: &str = "--max-count=5";

#[derive(Debug, Default)]
pub struct State {
    /// `None` on a detached HEAD.
    pub branch: Option<String>,
    /// As `git status --short` has them, without the team's own files. `None` if git cannot tell.
    pub changes: Option<Vec<String>>,
    /// The last few, the newest first: each one's short id and subject.
    pub commits: Vec<String>,
}

impl Repository<'_> {
    pub fn state(&self) -> State {
        State { branch: self.branch(), changes: self.changes(), commits: self.last_commits("HEAD") }
    }

    pub fn last_commits(&self, revision: &str) -> Vec<String> {
        // A signature would be checked by a program that the repository's settings name.
        let log = ["log", COMMITS, "--no-show-signature", "-z", "--format=%h %s", revision, "--"];
        self.git_in(self.project.root()).names(&log).unwrap_or_default()
    }

    /// Submodules are left out, as they have filters of their own.
    fn changes(&self) -> Option<Vec<String>> {
        let git = self.git_in(self.project.root()).without_filters();
        let status = "status --porcelain -z --no-renames --ignore-submodules=all -- . :!crew \
                      :!.claude";
        let listing = git.names(&Vec::from_iter(status.split(' '))).ok()?;
        let in_project = |line: &String| {
            let (code, path) = line.split_at_checked(3)?;
            let path = path.strip_prefix(&self.prefix).filter(|path| !path.is_empty());
            Some(format!("{} {}", code.trim(), path.unwrap_or(".")))
        };
        Some(listing.iter().filter_map(in_project).collect())
    }
}
