use std::process::{Command, Stdio};

use crewbook_folder::Project;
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
        let git = |arguments: &[&str]| {
            let mut git = Command::new("git");
            let output =
                git.args(arguments).current_dir(project.root()).stdin(Stdio::null()).output();
            let output = output.ok().filter(|output| output.status.success())?;
            Some(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let unfiltered = without_filters(&git(&["config", "--list", "--name-only", "-z"])?)?;
        let status = "--no-optional-locks -c core.fsmonitor=false -c core.quotePath=false status \
                      --porcelain=v2 --branch --no-renames --ignore-submodules -- . :!crew :!.*";
        let listing =
            git(&Vec::from_iter(unfiltered.iter().map(String::as_str).chain(status.split(' '))))?;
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
/// These options empty each filter in `settings`. `None` if one has a name that `-c` cannot spell.
fn without_filters(settings: &str) -> Option<Vec<String>> {
    let filters = settings.split('\0').filter(|name| name.starts_with("filter."));
    let emptied = |name: &str| (!name.contains('=')).then(|| ["-c".to_owned(), format!("{name}=")]);
    Some(filters.map(emptied).collect::<Option<Vec<_>>>()?.concat())
}
