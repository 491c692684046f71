//! Reads a change out of the journal or out of git.

use std::collections::BTreeMap;

use crewbook_folder::change::{self, Content};
use crewbook_folder::{Project, RelPath, Result};
use crewbook_proof::{Change, Changed, roles};
use crewbook_workplace::git::{Additions, Repository};
use crewbook_workplace::{Installs, Unwatched};
use jiff::Timestamp;

/// From the first version that `changes` have of each file, to what is in `tree` now.
pub(super) fn from_journal(tree: &Project, changes: &[change::Change]) -> Change {
    let first = BTreeMap::from_iter(changes.iter().rev().map(|change| (&change.path, change)));
    // Of what git ignores no copy is kept, and `add_ignored` sees to that.
    let is_kept = |change: &change::Change| {
        [change.before, change.after].into_iter().flatten().all(|version| version.blob().is_some())
    };
    let kept = first.into_iter().filter(|(_, change)| is_kept(change));
    let before = kept.map(|(path, change)| (path.clone(), Content::of(change.before, tree)));
    since(tree, before, ["the run's start", "your files"])
}

/// From `commit`, to what `tree` has at `paths`.
pub(super) fn from_commit(
    repository: &Repository,
    tree: &Project,
    commit: &str,
    paths: Vec<String>,
    result: &str,
) -> Result<Change> {
    let mut paths = Vec::from_iter(paths.into_iter().flat_map(RelPath::try_from));
    paths.sort();
    paths.dedup();
    let before = repository.contents(commit, &paths)?;
    Ok(since(tree, paths.into_iter().zip(before), [&format!("{commit:.8}"), result]))
}

fn since(
    tree: &Project,
    before: impl Iterator<Item = (RelPath, Content)>,
    [base, result]: [&str; 2],
) -> Change {
    let files = before.map(|(path, before)| Changed {
        after: Content::at(&tree.path(&path)),
        path,
        before,
    });
    Change {
        root: tree.root().to_owned(),
        base: base.to_owned(),
        result: result.to_owned(),
        files: files.filter(|file| file.before != file.after).collect(),
        ignored: Vec::new(),
    }
}

/// Adds what has changed among ignored files since `moment`, and could decide how tests run.
pub(super) fn add_ignored(
    change: &mut Change,
    tree: &Project,
    moment: Timestamp,
    installs: Installs,
) {
    let declares = change.files.iter().any(|file| Additions::are_declared_in(file.path.as_str()));
    let installs = if declares { Installs::Expected } else { installs };
    let Unwatched { in_packages, mut elsewhere } = Unwatched::since(tree, moment, installs);
    elsewhere.retain(roles::steers_tests);
    change.ignored = [in_packages, elsewhere].concat();
    // Of a file that a tool wrote, the journal has the old version, which is better than none.
    change.ignored.retain(|path| {
        change.files.iter().all(|file| file.path != *path || !roles::steers_tests(path))
    });
}
