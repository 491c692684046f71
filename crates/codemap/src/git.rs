use crewbook_folder::Project;
use crewbook_folder::git::Git;
use serde::{Deserialize, Serialize};

const MAX_LISTED: usize = 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GitState {
    pub branch: String,
    /// Empty before the first commit.
    pub commit: String,
    /// The first few files that differ from it, and how many do.
    pub changed: Vec<String>,
    pub changes: usize,
}

impl GitState {
    /// `None` outside a repository.
    pub fn now(project: &Project) -> Option<Self> {
        project.root().ancestors().find(|folder| folder.join(".git").exists())?;
        let status =
            "status --porcelain=v2 --branch --no-renames --ignore-submodules -- . :!crew :!.*";
        let git = without_any_filter(Git::inherited(project.root()))?;
        let listing = git.run(&Vec::from_iter(status.split(' '))).ok()?;
        let mut state = Self::default();
        for line in listing.lines() {
            match line.splitn(if line.starts_with('#') { 3 } else { 2 }, ' ').collect::<Vec<_>>()[..]
            {
                ["#", "branch.head", branch] => branch.clone_into(&mut state.branch),
                ["#", "branch.oid", commit] if !commit.starts_with('(') => {
                    state.commit = format!("{commit:.12}")
                }
                [kind, rest] if kind != "#" => {
                    let fields = match kind {
                        "1" => 8,
                        "u" => 10,
                        _ => 1,
                    };
                    state.changes += 1;
                    state.changed.extend(
                        rest.splitn(fields, ' ')
                            .last()
                            .filter(|_| state.changes <= MAX_LISTED)
                            .map(str::to_owned),
                    );
                }
                _ => {}
            }
        }
        Some(state)
    }

    /// Changes whenever a commit, a checkout or the index does. `None` where that cannot be told.
    pub(crate) fn stamp(project: &Project) -> Option<String> {
        let head = std::fs::read_to_string(project.path(".git/HEAD")).ok()?;
        let branch = head.trim().trim_start_matches("ref: ");
        let times = ["index", "packed-refs", branch].map(|file| {
            project.path(".git").join(file).metadata().and_then(|file| file.modified()).ok()
        });
        Some(format!("{head}{times:?}"))
    }
}

/// Git compares a touched file through its filter, which may be a script that an agent has changed.
/// Even that of Git LFS is emptied, as a glance must store nothing. `None` if a filter has a name that
/// `-c` cannot spell.
fn without_any_filter(git: Git) -> Option<Git> {
    let settings = git.names(&["config", "--list", "--name-only", "-z"]).ok()?;
    let mut filters = settings.iter().filter(|name| name.starts_with("filter."));
    filters.try_fold(git, |git, name| {
        (!name.contains('=')).then(|| git.with_setting(format!("{name}=")))
    })
}
