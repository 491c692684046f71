//! What earlier commits held, for a change to be judged against.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crewbook_folder::change::{Content, MAX_KEPT_BYTES};
use crewbook_folder::{RelPath, Result};
use jiff::Timestamp;
use rayon::prelude::*;

use super::Repository;

impl Repository<'_> {
    /// Where the project is in the repository. `None` if no commit has it.
    pub(crate) fn tracked_prefix(&self) -> Option<PathBuf> {
        (self.prefix.is_empty() || self.has("HEAD", "")).then(|| self.prefix.clone().into())
    }

    /// The same for any two commits that hold the same files.
    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.git(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
    }

    /// `None` if the two have no history in common.
    pub fn fork_point(&self, one: &str, other: &str) -> Option<String> {
        self.git(&["merge-base", one, other]).ok()
    }

    pub fn time_of(&self, commit: &str) -> Option<Timestamp> {
        let seconds =
            self.git(&["log", "-1", "--no-show-signature", "--format=%ct", commit]).ok()?;
        Timestamp::from_second(seconds.parse().ok()?).ok()
    }

    /// Each of `paths` as a checkout of `commit` would have it.
    pub fn contents(&self, commit: &str, paths: &[RelPath]) -> Result<Vec<Content>> {
        let git = self.git_in(self.project.root()).without_filters();
        let listing = git.names(&["ls-tree", "-r", "-z", "--long", commit])?;
        let entries: BTreeMap<&str, &str> =
            listing.iter().filter_map(|line| line.split_once('\t')).map(|(a, b)| (b, a)).collect();
        let content = |path: &RelPath| {
            let Some(entry) = entries.get(path.as_str()) else { return Ok(Content::Absent) };
            match entry.split_whitespace().collect::<Vec<_>>()[..] {
                ["120000", _, id, _] => git.bytes(&["cat-file", "blob", id]).map(Content::Link),
                [mode, "blob", id, size]
                    if size.parse().is_ok_and(|size: u64| size <= MAX_KEPT_BYTES) =>
                {
                    let place = format!("--path={path}");
                    // Git LFS may lack an old version.
                    let bytes = git.bytes(&["cat-file", "--filters", &place, id]);
                    let executable = mode == "100755";
                    Ok(bytes.map_or(Content::Unknown, |bytes| Content::File { bytes, executable }))
                }
                _ => Ok(Content::Unknown),
            }
        };
        paths.par_iter().map(content).collect()
    }
}
