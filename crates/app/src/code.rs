//! `brief`, `index` and `brain`.

use std::collections::BTreeMap;
use std::path::Path;

use crewbook_codemap::CodeMap;
pub use crewbook_codemap::{Route, Status};
use crewbook_folder::handoff::Handoff;
use crewbook_folder::roster::markdown_files;
use crewbook_folder::{Context, Error, Project, Result, text};
use crewbook_memory::brain::{self, Brain, Entry};
use crewbook_memory::router::{Capsule, Router};
use serde::Serialize;

use crate::{Activity, Crewbook, Machine, Observer};

#[derive(Debug, Serialize)]
pub struct Indexed {
    /// As the files were found, before any refresh.
    #[serde(flatten)]
    pub status: Status,
    /// How many files are left out for each reason.
    pub skipped: BTreeMap<String, usize>,
}

#[derive(Debug, Default, Serialize)]
pub struct Learnt {
    pub added: Vec<String>,
    /// The brain has them, or the owner has rejected them.
    pub known: usize,
    /// The files in which no solution was found.
    pub skipped: Vec<String>,
}

fn fresh(project: &Project, observer: &Observer) -> Result<(CodeMap, Status)> {
    // In a folder with no team, nothing else keeps the index out of git.
    if !project.cache("").exists()
        && !project.path(Project::CONFIG).exists()
        && !project.is_read_only()
    {
        project.replace(&project.cache(".gitignore"), b"*\n").cannot("create crew/.cache")?;
    }
    CodeMap::fresh(project, &|done, total| {
        observer(Activity::Counting { what: "files indexed", done, total })
    })
}

pub fn index(project: &Project, observer: &Observer) -> Result<Indexed> {
    let (map, status) = fresh(project, observer)?;
    Ok(Indexed { status, skipped: map.skipped()? })
}

pub fn index_status(project: &Project) -> Result<Indexed> {
    CodeMap::status(project).map(|(status, skipped)| Indexed { status, skipped })
}

pub fn routes(project: &Project, observer: &Observer) -> Result<Vec<Route>> {
    fresh(project, observer)?.0.routes()
}

/// It needs no team.
pub fn brief(
    project: &Project,
    machine: &Machine,
    query: &str,
    observer: &Observer,
) -> Result<Capsule> {
    if query.trim().is_empty() {
        return Err(
            Error::usage("the query is empty").hint("Give a name, a path, a route or an error.")
        );
    }
    let brain = Brain { project, owner: &machine.owner()? };
    let mut capsule =
        Router { map: &fresh(project, observer)?.0, brain: &brain, readable: &|_| true }
            .brief(query)?;
    if project.path(Project::JOURNAL).exists()
        && let Some(crewbook) = Crewbook::find(project, machine)?
    {
        capsule.handoff = crewbook.opened.with_journal(|journal| {
            Ok(journal.recent(1)?.iter().rev().filter(|run| run.own).find_map(|run| {
                run.tasks.iter().rev().find_map(|task| Handoff::of(project, run, task))
            }))
        })?;
    }
    Ok(capsule)
}

impl Crewbook {
    pub fn brain(&self) -> Brain<'_> {
        self.opened.brain()
    }

    /// From a file of lessons, or a folder of notes. They are candidates.
    pub fn import_notes(&self, path: &Path) -> Result<Learnt> {
        if !path.exists() {
            return Err(Error::usage(format!("{} does not exist", path.display())));
        }
        let notes = Project::at(if path.is_dir() { path } else { path.parent().unwrap_or(path) })?;
        let files = if path.is_dir() {
            markdown_files(&notes, "")
        } else {
            path.file_name().into_iter().map(Into::into).collect()
        };
        let mut learnt = Learnt::default();
        for file in files {
            let page = notes.read_text(&file).ok().flatten().unwrap_or_default();
            let entries: Vec<Entry> =
                brain::entries_in(&file.file_stem().unwrap_or_default().to_string_lossy(), &page);
            learnt.skipped.extend(entries.is_empty().then(|| file.display().to_string()));
            for mut entry in entries {
                entry.files.retain(|cited, _| {
                    self.project()
                        .locate(cited)
                        .is_some_and(|inside| self.project().path(inside).is_file())
                });
                entry.by =
                    format!("imported from {}", text::headline(&file.to_string_lossy(), 200));
                match self.brain().add(entry)? {
                    (entry, true) => learnt.added.push(entry.id),
                    (_, false) => learnt.known += 1,
                }
            }
        }
        Ok(learnt)
    }
}
