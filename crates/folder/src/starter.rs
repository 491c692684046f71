//! What `crewbook init` adds to a folder.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use crate::config::{Check, Config};
use crate::owner::Owner;
use crate::project::create_parent;
use crate::roster::Roster;
use crate::{Context, Error, Project, Result};

pub const CHARTER: &str = include_str!("../assets/charter.md");

pub const ROLES: [(&str, &str); 9] = [
    ("orchestrator", include_str!("../assets/agents/orchestrator.md")),
    ("researcher", include_str!("../assets/agents/researcher.md")),
    ("writer", include_str!("../assets/agents/writer.md")),
    ("coder", include_str!("../assets/agents/coder.md")),
    ("reviewer", include_str!("../assets/agents/reviewer.md")),
    ("validator", include_str!("../assets/agents/validator.md")),
    ("hr", include_str!("../assets/agents/hr.md")),
    ("auditor", include_str!("../assets/agents/auditor.md")),
    ("sysadmin", include_str!("../assets/agents/sysadmin.md")),
];

const WORKFLOWS: [(&str, &str); 3] = [
    ("research-brief", include_str!("../assets/workflows/research-brief.md")),
    ("translate-and-review", include_str!("../assets/workflows/translate-and-review.md")),
    ("write-and-fact-check", include_str!("../assets/workflows/write-and-fact-check.md")),
];

/// Adds what is missing, overwrites nothing, and lists what it added.
pub fn init(project: &Project, owner: &Owner) -> Result<Vec<String>> {
    let roster = Roster::load(project);
    let mut files =
        vec![("crew/.gitignore".to_owned(), include_str!("../assets/gitignore").to_owned())];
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
        let text = config(project);
        // Trusted before it is written, so that a kill in between leaves no question to ask.
        owner.agree(project, &Config::agreement(&Config::parse(&text)?.sensitive()))?;
        files.push((Project::CONFIG.to_owned(), text));
    }
    // Last, because its presence says that the rest was done.
    files.push((Project::CHARTER.to_owned(), CHARTER.to_owned()));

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
    let mut text = include_str!("../assets/crew.toml").to_owned();
    for check in detect_checks(project) {
        text.extend(["\n[[checks]]\n", &toml::to_string(&check).unwrap_or_default()]);
    }
    text
}

/// The project's test commands, each with the paths that can change its result.
fn detect_checks(project: &Project) -> Vec<Check> {
    let has = |path: &str| project.path(path).exists();
    let text = |path: &str| project.read_text(path).ok().flatten().unwrap_or_default();
    let package: serde_json::Value =
        serde_json::from_str(&text("package.json")).unwrap_or_default();
    let npm_test =
        package["scripts"]["test"].as_str().is_some_and(|s| !s.contains("no test specified"));
    let pytest = ["pytest.ini", "conftest.py"].into_iter().any(has)
        || ["pyproject.toml", "setup.cfg", "tox.ini"]
            .iter()
            .any(|file| text(file).contains("pytest"))
        || ["", "tests", "test"].iter().any(|folder| has_python_tests(project, folder));

    let known: [(bool, &str, &str, &[&str]); 4] = [
        (has("Cargo.toml"), "cargo", "cargo test --no-fail-fast", &["*.rs", "Cargo.toml", "tests"]),
        (
            npm_test,
            "npm",
            "npm test",
            &["*.{js,jsx,mjs,cjs,ts,tsx,mts,vue,svelte}", "package.json", "test", "tests"],
        ),
        (
            pytest,
            "pytest",
            "python3 -m pytest -q",
            &["*.py", "pyproject.toml", "pytest.ini", "tests"],
        ),
        (has("go.mod"), "go", "go test ./...", &["*.go", "go.mod", "testdata"]),
    ];
    let check = |name: &str, command: &str, paths: &[&str]| Check {
        name: name.to_owned(),
        command: match command.strip_prefix("python3") {
            Some(rest) if has(".venv/bin/python") => format!(".venv/bin/python{rest}"),
            _ => command.to_owned(),
        },
        paths: paths.iter().map(|&path| path.to_owned()).collect(),
        seconds: 600,
    };
    let mut checks: Vec<Check> = known
        .iter()
        .filter(|row| row.0)
        .map(|(_, name, command, paths)| check(name, command, paths))
        .collect();
    if checks.is_empty() && text("Makefile").lines().any(|line| line.starts_with("test:")) {
        checks.push(check("make", "make test", &["**"]));
    }
    checks
}

fn has_python_tests(project: &Project, folder: &str) -> bool {
    std::fs::read_dir(project.path(folder)).into_iter().flatten().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        (name.starts_with("test_") && name.ends_with(".py")) || name.ends_with("_test.py")
    })
}
