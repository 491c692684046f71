//! The team: every profile that loads, and every file that does not.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::profile::Profile;
use crate::{Error, Project, Result, conflict, starter, text};

#[derive(Debug, Default)]
pub struct Roster {
    /// In order of name.
    pub profiles: Vec<Profile>,
    pub problems: Vec<Problem>,
    /// Those of the problems that are a second use of a name.
    pub duplicates: Vec<Duplicate>,
    /// Where in `profiles` each name's slug is.
    places: HashMap<String, usize>,
}

/// Why a file was not loaded.
#[derive(Debug, Clone, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub message: String,
    /// What the file seems to call its agent. A client may load a profile that Crewbook does not.
    #[serde(skip)]
    pub name: Option<String>,
}

/// A profile that is left out, since an earlier file has its name.
#[derive(Debug, Clone)]
pub struct Duplicate {
    pub file: String,
    pub first: String,
    pub name: String,
}

impl fmt::Display for Duplicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is also named `{}`: rename one", self.first, self.name)
    }
}

impl Problem {
    fn is_of(&self, agent: &str) -> bool {
        let stem = Path::new(&self.file).file_stem().unwrap_or_default();
        text::slug(&stem.to_string_lossy()) == text::slug(agent)
            || self.name.as_deref().is_some_and(|own| text::slug(own) == text::slug(agent))
    }
}

impl Roster {
    const MAX_PROFILES: usize = 10_000;

    pub fn load(project: &Project) -> Self {
        let mut roster = Self::default();
        let mut files = HashMap::new();
        let mut paths = markdown_files(project, Project::AGENTS);
        // A copy's name is its original's with something added, so the original comes first.
        paths.sort_by_cached_key(|path| path.with_extension(""));
        let kept = paths.iter().take(Self::MAX_PROFILES);
        let mut pages =
            Vec::from_iter(kept.map(|at| (at, read(project, at, &at.to_string_lossy()))));
        pages.sort_by_cached_key(|(path, page)| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            page.as_ref().is_ok_and(|profile| !profile.is_called(&stem))
        });
        for (path, page) in pages {
            let file = path.to_string_lossy().into_owned();
            let loaded = page.and_then(|profile| {
                if let Some(broken) = roster.broken_original(path, &profile) {
                    return Err((1, format!("it is a copy of {broken}, which does not load")));
                }
                match files.entry(text::slug(&profile.name)).or_insert_with(|| file.clone()) {
                    first if *first == file => Ok(profile),
                    first => {
                        let duplicate = Duplicate {
                            file: file.clone(),
                            first: first.clone(),
                            name: profile.name,
                        };
                        let message = duplicate.to_string();
                        roster.duplicates.push(duplicate);
                        Err((1, message))
                    }
                }
            });
            match loaded {
                Ok(profile) => roster.profiles.push(profile),
                Err((line, message)) => {
                    let message = format!("line {line}: {message}");
                    let text = project.read_text(path).ok().flatten().unwrap_or_default();
                    let name = text
                        .lines()
                        .find_map(|line| line.trim().strip_prefix("name:"))
                        .map(str::to_owned);
                    roster.problems.push(Problem { file, line, message, name });
                }
            }
        }
        roster.problems.sort_by(|a, b| a.file.cmp(&b.file));
        if let Some(first) = paths.get(Self::MAX_PROFILES) {
            let message = format!(
                "a team has at most {} profiles: the rest are left out",
                Self::MAX_PROFILES
            );
            let file = first.to_string_lossy().into_owned();
            roster.problems.push(Problem { file, line: 1, message, name: None });
        }
        roster.profiles.sort_by_cached_key(|profile| profile.name.to_lowercase());
        roster.places = roster
            .profiles
            .iter()
            .enumerate()
            .map(|(at, profile)| (text::slug(&profile.name), at))
            .collect();
        roster
    }

    /// A mistake in the owner's profile must not put an older copy of it in force.
    fn broken_original(&self, copy: &Path, profile: &Profile) -> Option<&str> {
        let copy = copy.file_stem()?.to_str()?;
        let is_original = |problem: &&Problem| {
            let stem = Path::new(&problem.file).file_stem().unwrap_or_default().to_string_lossy();
            copy != stem && copy.contains(&*stem) && problem.is_of(&profile.name)
        };
        self.problems.iter().find(is_original).map(|problem| problem.file.as_str())
    }

    /// The profile in one file, without the cost of loading the team.
    pub fn load_one(project: &Project, file: &str) -> Result<Profile> {
        read(project, file.as_ref(), file)
            .map_err(|(line, message)| Error::failed(format!("{file}: line {line}: {message}")))
    }

    /// The file that did not load, and is named like this agent.
    pub fn problem_of(&self, name: &str) -> Option<&Problem> {
        let of_agent = self.problems.iter().filter(|problem| problem.is_of(name));
        of_agent.min_by_key(|problem| problem.file.len())
    }

    pub fn get(&self, name: &str) -> Option<&Profile> {
        self.profiles.get(*self.places.get(&text::slug(name))?)
    }

    /// The profile, or an error that names its broken file or the nearest name.
    pub fn require(&self, name: &str) -> Result<&Profile> {
        self.require_without_guess(name).map_err(|error| {
            if error.hint.is_some() {
                return error;
            }
            let names = || self.profiles.iter().map(|profile| profile.name.as_str());
            error.hint(match text::nearest(name, names()) {
                Some(nearest) => format!("Did you mean `{nearest}`?"),
                None => format!("The team includes: {}.", text::list(names().take(20))),
            })
        })
    }

    /// Its error names no other agent, and so stays the same as the team grows.
    pub(crate) fn require_without_guess(&self, name: &str) -> Result<&Profile> {
        self.get(name).ok_or_else(|| {
            if let Some(problem) = self.problem_of(name) {
                return Error::failed(format!("{}: {}", problem.file, problem.message))
                    .hint(format!("`{name}` cannot work until that file is corrected."));
            }
            let error = Error::usage(format!("no agent is named `{}`", text::clip(name, 100)));
            if starter::ROLES.iter().any(|(role, _)| *role == name) {
                return error.hint("`crewbook init` adds the starter roles that are missing.");
            }
            error
        })
    }
}

fn read(project: &Project, path: &Path, file: &str) -> Result<Profile, (usize, String)> {
    if conflict::is_marked(path) {
        return Err((1, "it is a conflicted copy: take what you need, and delete it".to_owned()));
    }
    if path.to_str().is_none() {
        return Err((1, "the file's name is not UTF-8: rename it".to_owned()));
    }
    match project.read_text(path) {
        Ok(Some(text)) => Profile::parse(file, &text),
        Ok(None) => Err((1, "the link leads to no file".to_owned())),
        Err(error) => Err((1, error.message)),
    }
}

/// The Markdown files below `folder`, relative to the project and in order.
pub fn markdown_files(project: &Project, folder: &str) -> Vec<PathBuf> {
    files_ending(project, folder, ".md")
}

/// Those of the [`markdown_files`] that can hold rules: no second copy, and no name that is not text.
pub fn rule_files(project: &Project, folder: &str) -> Vec<PathBuf> {
    let mut files = markdown_files(project, folder);
    files.retain(|file| file.to_str().is_some() && !conflict::is_copy(project, file));
    files
}

/// `ending` is in lower case, and matches any.
pub fn files_ending(project: &Project, folder: &str, ending: &str) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(project.path(folder));
    walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(8));
    let mut files: Vec<PathBuf> = walk
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        .filter(|entry| entry.file_name().to_string_lossy().to_lowercase().ends_with(ending))
        .filter_map(|entry| entry.path().strip_prefix(project.root()).ok().map(Path::to_owned))
        .collect();
    files.sort();
    files
}
