//! What `crewbook init` adds to a folder.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use crate::config::Config;
use crate::files::ignoring::{Occasion, keep_records_ignored};
use crate::files::project::create_parent;
use crate::owner::Owner;
use crate::roster::Roster;
use crate::{Context, Error, Project, Result, detect, text};

pub const CHARTER: &str = include_str!("../../assets/charter.md");

pub const ROLES: [(&str, &str); 9] = [
    ("orchestrator", include_str!("../../assets/agents/orchestrator.md")),
    ("researcher", include_str!("../../assets/agents/researcher.md")),
    ("writer", include_str!("../../assets/agents/writer.md")),
    ("coder", include_str!("../../assets/agents/coder.md")),
    ("reviewer", include_str!("../../assets/agents/reviewer.md")),
    ("validator", include_str!("../../assets/agents/validator.md")),
    ("hr", include_str!("../../assets/agents/hr.md")),
    ("auditor", include_str!("../../assets/agents/auditor.md")),
    ("sysadmin", include_str!("../../assets/agents/sysadmin.md")),
];

/// The profiles that `agents hire` has ready. No team starts with them.
pub const HIRES: [(&str, &str); 2] = [
    ("academic-writer", include_str!("../../assets/hires/academic-writer.md")),
    ("synthesiser", include_str!("../../assets/hires/synthesiser.md")),
];

/// The one of [`HIRES`] that has this name, in either spelling.
pub fn hire_template(name: &str) -> Result<&'static str> {
    let wanted = text::slug(name).replace("izer", "iser");
    HIRES.iter().find(|(known, _)| *known == wanted).map(|(_, page)| *page).ok_or_else(|| {
        Error::usage(format!("there is no template `{name}`"))
            .hint(format!("Use one of {}.", text::list(HIRES.map(|(known, _)| known))))
    })
}

const WORKFLOWS: [(&str, &str); 4] = [
    ("mine-papers", include_str!("../../assets/workflows/mine-papers.md")),
    ("research-brief", include_str!("../../assets/workflows/research-brief.md")),
    ("translate-and-review", include_str!("../../assets/workflows/translate-and-review.md")),
    ("write-and-fact-check", include_str!("../../assets/workflows/write-and-fact-check.md")),
];

/// The files that [`init`] would add.
pub fn missing(project: &Project) -> Vec<String> {
    let mut paths = Vec::from_iter(files(project).into_iter().map(|(path, _)| path));
    paths.retain(|path| project.path(path).symlink_metadata().is_err());
    paths.sort();
    paths
}

/// Each path with its text, in the order of writing.
fn files(project: &Project) -> Vec<(String, String)> {
    let roster = Roster::load(project);
    let mut files =
        vec![("crew/.gitignore".to_owned(), include_str!("../../assets/gitignore").to_owned())];
    for (name, text) in ROLES.iter().filter(|(name, _)| roster.get(name).is_none()) {
        files.push((format!("{}/{name}.md", Project::AGENTS), (*text).to_owned()));
    }
    // Those that the owner has removed stay removed.
    if !project.path(Project::CHARTER).exists() {
        files
            .extend(WORKFLOWS.map(|(name, text)| {
                (format!("{}/{name}.md", Project::WORKFLOWS), text.to_owned())
            }));
    }
    if !project.path(Project::CONFIG).exists() {
        files.push((Project::CONFIG.to_owned(), config(project)));
    }
    // Last, because its presence says that the rest was done.
    files.push((Project::CHARTER.to_owned(), CHARTER.to_owned()));
    files
}

/// Adds what is missing, overwrites nothing, and lists what it added.
pub fn init(project: &Project, owner: &Owner) -> Result<Vec<String>> {
    let files = files(project);
    // Trusted before it is written, so that a kill in between leaves no question to ask.
    if let Some((_, text)) = files.iter().find(|(path, _)| path == Project::CONFIG) {
        owner.agree(project, &Config::agreement(&Config::parse(text)?.sensitive()))?;
    }
    let mut added = Vec::new();
    for (path, text) in files {
        if create(project, &path, &text)
            .cannot(format_args!("create {path}"))
            .map_err(in_the_way)?
        {
            added.push(path);
        }
    }
    for folder in ["crew/memory", "crew/projects", "crew/tasks"] {
        std::fs::create_dir_all(project.path(folder)).cannot(format_args!("create {folder}"))?;
    }
    keep_records_ignored(project, Occasion::Init);
    added.sort();
    Ok(added)
}

/// Whether the folder has been through [`init`]. Roles that the owner removed later stay removed.
pub fn is_done(project: &Project) -> bool {
    [Project::CONFIG, Project::CHARTER, Project::AGENTS]
        .iter()
        .all(|path| project.path(path).exists())
}

fn in_the_way(error: Error) -> Error {
    if error.hint.is_some() { error } else { error.hint("Move whatever is in its way.") }
}

/// False if something is there already.
pub(crate) fn create(project: &Project, path: &str, text: &str) -> io::Result<bool> {
    let path = project.path(path);
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    create_parent(&path)?;
    let mut staged = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(project.root()))?;
    staged.write_all(text.as_bytes())?;
    staged.as_file().set_permissions(PermissionsExt::from_mode(0o644))?;
    match staged.persist_noclobber(path) {
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        other => other.map(|_| true).map_err(|failure| failure.error),
    }
}

fn config(project: &Project) -> String {
    let mut text = include_str!("../../assets/crew.toml").to_owned();
    for check in detect::checks(project) {
        text.extend(["\n[[checks]]\n", &toml::to_string(&check).unwrap_or_default()]);
    }
    text
}
