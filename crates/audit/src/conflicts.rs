//! Rules for what merges and sync tools leave among the governed files.

use std::path::Path;

use crewbook_folder::finding::{Finding, Severity};
use crewbook_folder::roster::files_ending;
use crewbook_folder::{Project, conflict};

use crate::{FOLDERS, INSTRUCTIONS, SETTINGS, Sheet};

pub(crate) fn markers(sheet: &mut Sheet) {
    let line = conflict::first_marker(sheet.text);
    let mut rule = sheet.rule("merge-markers", "Resolve it. Until then neither side counts.");
    if let Some(line) = line {
        rule(Severity::Red, line, "it has the markers of an unresolved merge".to_owned());
    }
}

/// Such a copy may hold an edit that the owner believes to be in force.
pub(crate) fn copies(project: &Project) -> impl Iterator<Item = Finding> {
    let in_folders = FOLDERS.iter().flat_map(|folder| files_ending(project, folder, ""));
    let beside = INSTRUCTIONS.iter().chain(&SETTINGS).flat_map(|file| {
        let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
        let stem = name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty());
        let entries = std::fs::read_dir(project.path(folder)).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let alike = names.filter(move |other| other.starts_with(stem.unwrap_or(name)));
        alike.map(move |other| Path::new(folder).join(other))
    });
    let is_copy = |path: &Path| {
        // These go by their own names, and the rules for them report one that is taken.
        let is_named = path.starts_with(Project::AGENTS) || path.starts_with(Project::WORKFLOWS);
        if is_named { conflict::is_marked(path) } else { conflict::is_copy(project, path) }
    };
    in_folders.chain(beside).filter(move |path| is_copy(path)).map(|path| {
        Finding::new(
            Severity::Amber,
            "conflicted-copy",
            (&path.display().to_string(), 1),
            "it is named like a second copy of a file, and no agent is told it",
            "Take what you need from it and delete it, or rename it.",
        )
    })
}
