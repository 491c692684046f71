//! Which of Crewbook's records have served their time. Nothing is removed here.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_folder::front_matter;
use crewbook_folder::journal::{Fact, Lines};
use crewbook_folder::run::Run;
use crewbook_folder::snapshot::Snapshot;
use crewbook_folder::{Hash, Id, Project, Result, blobs};
use crewbook_memory::sessions::Sessions;
use jiff::Timestamp;
use serde::Serialize;

use crate::OpenProject;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    CompletedTask,
    /// The file of a task that was never finished. Its run is cancelled with it.
    AbandonedTask,
    Auxiliary,
    Manifest,
    Backup,
    /// A copy of a file, which `undo` would need.
    Snapshot,
    /// A client's own transcript.
    Transcript,
}

impl Class {
    pub fn days(self) -> u64 {
        match self {
            Self::CompletedTask => 30,
            Self::Manifest => 14,
            _ => 7,
        }
    }

    fn has_outlived(self, path: &Path) -> bool {
        let age = path
            .symlink_metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|at| at.elapsed().ok());
        age.is_some_and(|age| age > Duration::from_hours(24 * self.days()))
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Stale {
    pub class: Class,
    /// Relative to the project, but for a transcript.
    pub path: PathBuf,
    pub bytes: u64,
    /// The unfinished run that it belongs to.
    #[serde(skip)]
    pub abandons: Option<Id>,
}

impl Stale {
    fn new(project: &Project, class: Class, path: &Path) -> Self {
        let bytes = path.symlink_metadata().map_or(0, |file| file.len());
        Self {
            class,
            path: path.strip_prefix(project.root()).unwrap_or(path).to_owned(),
            bytes,
            abandons: None,
        }
    }
}

/// A look that is quick enough for every start, as it leaves out all but the oldest few files.
pub fn is_due(opened: &OpenProject) -> bool {
    let oldest = |folder: &str| {
        let mut files = files_in(&opened.project().path(folder));
        files.sort_unstable();
        files.into_iter().take(20)
    };
    oldest("crew/tasks/completed").any(|path| task_file(opened, &path).is_some())
        || oldest("crew/.local/backups")
            .any(|path| Class::Backup.has_outlived(&path) && !is_retained(opened.project(), &path))
}

/// `is_live` says whether a process is at work on a run.
pub fn stale(opened: &OpenProject, is_live: impl Fn(&Run) -> bool) -> Result<Vec<Stale>> {
    let project = opened.project();
    let mut found: Vec<Stale> = files_in(&project.path("crew/tasks"))
        .iter()
        .filter_map(|path| task_file(opened, path))
        .collect();
    // A run is abandoned only if every one of its open tasks is.
    let open: Vec<(Id, bool)> = opened.with_journal(|journal| {
        let is_abandoned = |run: &Run| {
            let files = found.iter().filter(|stale| stale.abandons == Some(run.id)).count();
            !is_live(run) && files == run.tasks.iter().filter(|task| !task.status.is_over()).count()
        };
        Ok(journal.recent(0)?.iter().map(|run| (run.id, is_abandoned(run))).collect())
    })?;
    found.retain(|stale| stale.abandons.is_none_or(|run| open.contains(&(run, true))));

    let is_needed = |path: &Path| {
        id_in(path).is_some_and(|id| {
            opened
                .with_journal(|journal| Ok(!journal.run_of(id)?.status().is_over()))
                .unwrap_or(false)
        })
    };
    for (class, folder) in [
        (Class::Auxiliary, "conversations"),
        (Class::Auxiliary, "staging"),
        (Class::Auxiliary, "clients"),
        (Class::Auxiliary, "trees"),
        (Class::Backup, "backups"),
    ] {
        let old = files_in(&project.local(folder)).into_iter().filter(|path| {
            class.has_outlived(path) && !is_needed(path) && !is_retained(project, path)
        });
        found.extend(old.map(|path| Stale::new(project, class, &path)));
    }
    let needed = needed_blobs(opened, &open.iter().map(|(run, _)| *run).collect())?;
    let unneeded = blobs::all(project)
        .filter(|(hash, path)| !needed.contains(hash) && Class::Snapshot.has_outlived(path));
    found.extend(unneeded.map(|(_, path)| Stale::new(project, Class::Snapshot, &path)));
    found.sort_by(|a, b| (a.class, &a.path).cmp(&(b.class, &b.path)));
    Ok(found)
}

/// A week without a change also rules out a session that is still open.
pub fn stale_transcripts(project: &Project, sessions: &Sessions) -> Result<Vec<Stale>> {
    let captured = sessions.all()?.into_iter().filter(|session| session.is_fully_captured(project));
    let old = captured
        .filter_map(|session| session.transcript)
        .filter(|path| Class::Transcript.has_outlived(path));
    Ok(old.map(|path| Stale::new(project, Class::Transcript, &path)).collect())
}

fn task_file(opened: &OpenProject, path: &Path) -> Option<Stale> {
    if !Class::Auxiliary.has_outlived(path) || path.file_name()?.to_str()?.starts_with('.') {
        return None;
    }
    let is_completed = path.parent()?.ends_with("completed");
    let state = id_in(path).and_then(|id| {
        let state = |run: &Run| {
            Ok((
                run.id,
                run.status().is_over(),
                run.open_inquiries().next().is_some(),
                run.task(id)?.status.is_over(),
            ))
        };
        opened.with_journal(|journal| state(journal.run_of(id)?)).ok()
    });
    let (class, abandons) = match state {
        Some((run, false, _, false)) => (Class::AbandonedTask, Some(run)),
        // Its run goes on, or its lessons are not yet reviewed.
        Some((_, false, ..) | (_, _, true, _)) => return None,
        Some(_) => (Class::CompletedTask, None),
        None if path.file_name()?.to_string_lossy().to_lowercase().contains("manifest") => {
            (Class::Manifest, None)
        }
        None => (if is_completed { Class::CompletedTask } else { Class::Auxiliary }, None),
    };
    let is_due = class.has_outlived(path) && !is_retained(opened.project(), path);
    is_due.then(|| Stale { abandons, ..Stale::new(opened.project(), class, path) })
}

fn id_in(path: &Path) -> Option<Id> {
    path.file_stem()?.to_str()?.rsplit('_').next()?.parse().ok()
}

fn is_retained(project: &Project, path: &Path) -> bool {
    project.read_text(path).ok().flatten().is_some_and(|text| front_matter::is_retained(&text))
}

/// A blob is not written again when it is used again, so its own age says too little. The journal tells
/// which ones open or recent runs name. Briefs and debriefs are kept for good.
fn needed_blobs(opened: &OpenProject, open: &HashSet<Id>) -> Result<HashSet<Hash>> {
    let mut needed: HashSet<Hash> =
        Snapshot::last(opened.project(), &opened.owner).iter().flat_map(Snapshot::blobs).collect();
    let entries = || {
        Ok::<_, crewbook_folder::Error>(
            Lines::from(opened.project(), 0)?.filter_map(|line| Some(line.ok()?.link.ok()?.entry)),
        )
    };
    let is_recent = |at: Timestamp| {
        Timestamp::now().duration_since(at).as_hours() <= 24 * Class::Snapshot.days().cast_signed()
    };
    let kept: HashSet<Id> = entries()?
        .filter(|entry| is_recent(entry.at))
        .map(|entry| entry.run)
        .chain(open.iter().copied())
        .collect();
    for entry in entries()? {
        for event in &entry.events {
            let is_for_good = matches!(event.fact, Fact::Created(_) | Fact::Finished { .. });
            if is_for_good || kept.contains(&entry.run) {
                needed.extend(event.fact.blobs());
            }
        }
    }
    Ok(needed)
}

/// Links are not followed.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .flat_map(|entry| {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files_in(&entry.path())
            } else {
                vec![entry.path()]
            }
        })
        .collect()
}
