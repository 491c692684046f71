//! Learns what a command changed, and holds for the owner what it had no right to change.
//!
//! One task in the project writes at a time, so a change between two snapshots is that task's.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use crewbook_folder::change::{Change, Version};
use crewbook_folder::journal::Fact;
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::run::Edit;
use crewbook_folder::snapshot::Snapshot;
use crewbook_folder::{Context, Hash, Id, Project, RelPath, Result, text};
use crewbook_gate::{Action, Place, Tool, Verdict};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Assignment, Office, mentions};

/// Exists while a command runs. Its time says when that was last known to be so.
const MARKER: &str = "command";
const BEAT: Duration = Duration::from_millis(250);

/// The right to write to the project, across tasks and processes.
pub struct Turn {
    office: Arc<Office>,
    _lock: File,
}

/// A command under way.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub run: Id,
    pub task: Id,
    pub step: String,
    pub command: String,
    /// Folders that the sandbox keeps it out of. A change there is the owner's.
    pub shielded: Vec<RelPath>,
}

pub struct Watch<'a> {
    turn: &'a Turn,
    launch: Launch,
    before: Snapshot,
    /// The marker's time is kept fresh until this is dropped.
    _pulse: Option<mpsc::Sender<()>>,
}

impl Turn {
    /// `None` while another task has it. What a command that was cut off left is settled first.
    pub fn try_take(office: &Arc<Office>) -> Result<Option<Self>> {
        let Some(lock) = office.project().try_lock(&office.workplace().own("writing"))? else {
            return Ok(None);
        };
        let turn = Self { office: Arc::clone(office), _lock: lock };
        let (project, owner) = (office.workplace(), &office.owner);
        if let Some(launch) = owner
            .load(project, &project.own(MARKER))
            .and_then(|json| serde_json::from_slice(&json).ok())
            && let Some(before) = Snapshot::last(project, owner)
        {
            let last_seen = fs::metadata(project.local(project.own(MARKER)))
                .and_then(|marker| marker.modified())
                .ok();
            let last_seen = last_seen.and_then(|time| Timestamp::try_from(time).ok());
            let ended =
                last_seen.and_then(|time| time.checked_add(SignedDuration::from_secs(1)).ok());
            Watch { turn: &turn, launch, before, _pulse: None }.settle(ended, None)?;
        }
        Ok(Some(turn))
    }

    /// `launched` is journalled before the marker is set. A step whose marker has been settled is
    /// thus never launched again, and its changes cannot be taken for recorded already.
    pub fn watch(&self, launch: Launch, launched: Option<Fact>) -> Result<Watch<'_>> {
        let (project, owner) = (self.office.workplace(), &self.office.owner);
        let before = Snapshot::take(project, owner)?;
        if let Some(fact) = launched {
            self.office.with_book(|book| book.commit(launch.run, vec![fact.on(launch.task)]))?;
        }
        let marker = project.own(MARKER);
        owner.save(project, &marker, serde_json::json!(launch).to_string().as_bytes())?;
        let pulse = pulse(&project.local(marker)).cannot("write to crew/.local")?;
        Ok(Watch { turn: self, launch, before, _pulse: Some(pulse) })
    }
}

/// Touches the marker a few times a second, so that after a kill, later edits are known to be the
/// owner's. It has a thread of its own, because the runtime's may wait long for a slow disk.
fn pulse(marker: &Path) -> io::Result<mpsc::Sender<()>> {
    let marker = File::options().write(true).open(marker)?;
    let (alive, stopped) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        while stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
            let _ = marker.set_modified(SystemTime::now());
        }
    })?;
    Ok(alive)
}

impl Watch<'_> {
    /// Journals the command's changes, and `outcome` in the same transaction.
    pub fn close(self, outcome: Fact) -> Result<()> {
        self.settle(None, Some(outcome))
    }

    fn settle(self, ended: Option<Timestamp>, outcome: Option<Fact>) -> Result<()> {
        let (office, Launch { run, task, step, command, shielded }) =
            (&self.turn.office, &self.launch);
        let project = office.workplace();
        let after = self.before.after(project)?;
        let mut changes = whole_repositories(project, self.before.changes_to(&after));
        changes.retain_mut(|change| {
            let is_protected = change.path.protection().is_some();
            if is_protected && shielded.iter().any(|folder| folder.contains(&change.path)) {
                return false;
            }
            if ended.is_none_or(|ended| !after.touched_after(project, &change.path, ended)) {
                return true;
            }
            // Touched since the crash, and perhaps by the command too. Undo will ask for `--force`.
            let is_suspect = !is_protected && may_have_changed(command, change);
            change.after = change.after.map(|_| Version::Unkept { stamp: Hash::of("in doubt") });
            is_suspect
        });

        office.with_book(|book| {
            // The journal may have been removed since the command was cut off.
            let Ok(state) = book.run(*run) else { return Ok(()) };
            if outcome.is_none()
                && state.edits.iter().any(|edit| edit.by == *task && edit.step == *step)
            {
                return Ok(());
            }
            let profile =
                state.task(*task).ok().and_then(|task| office.roster().get(&task.order.agent));
            let agent = profile
                .filter(|_| !step.starts_with(Edit::CHECK))
                .map(|profile| Assignment::new(office, *run, *task, profile));
            let forbidden = |change: &Change| {
                let write = Action::Write(Tool::Bash, Place::Inside(change.path.clone()));
                let denied = || {
                    agent.as_ref().is_some_and(|agent| {
                        !matches!(agent.decide(state, &write, &[], true), Ok(Verdict::Allow))
                    })
                };
                let is_kept = |version: Option<Version>| {
                    version.is_none_or(|version| version.blob().is_some())
                };
                is_kept(change.before)
                    && (change.path.protection().is_some() || (is_kept(change.after) && denied()))
            };
            let (held, changes): (Vec<Change>, Vec<Change>) =
                changes.into_iter().partition(forbidden);

            let mut restore: Vec<Change> = held.iter().map(Change::reversed).collect();
            restore.sort_by_key(|change| change.after.is_some());
            let mut facts = vec![Fact::Changed { step: step.clone(), changes, by_command: true }];
            if !held.is_empty() && project.home().is_some() {
                // The owner could only approve it into a worktree that is soon gone.
                let (target, reason) = (
                    text::headline(command, 200),
                    format!(
                        "its change to {} was taken back",
                        text::list(held.iter().map(|change| &change.path))
                    ),
                );
                facts.push(Fact::Refused {
                    step: step.clone(),
                    tool: Tool::Bash.name().to_owned(),
                    target,
                    rule: "governed".to_owned(),
                    reason,
                    observed: false,
                });
            } else if !held.is_empty() {
                let subject = Subject::Change {
                    command: text::clip(command, 2000).into_owned(),
                    changes: held,
                };
                facts.push(Fact::Asked {
                    question: Question { id: Id::random(), step: step.clone(), subject },
                });
            }
            office.commit_work(
                book,
                *run,
                facts.into_iter().chain(outcome).map(|fact| fact.on(*task)).collect(),
                restore,
            )
        })?;
        fs::remove_file(project.local(project.own(MARKER))).cannot("write to crew/.local")
    }
}

/// Whether the command names the file or, for one that is gone, its folder or a pattern.
fn may_have_changed(command: &str, Change { path, after, .. }: &Change) -> bool {
    let mut places = path.as_ref().ancestors().filter_map(Path::to_str).filter(|at| !at.is_empty());
    mentions::names(command, path.name())
        || mentions::names(command, path.as_str())
        || (after.is_none()
            && (command.contains('*') || places.any(|folder| mentions::names(command, folder))))
}

/// A repository that was moved or removed is one change that cannot be reversed. Putting back only
/// its configuration, which is all that is watched of it, would split it.
fn whole_repositories(project: &Project, mut changes: Vec<Change>) -> Vec<Change> {
    let split = |path: &RelPath| {
        path.as_str()
            .rsplit_once(".git/")
            .map(|(top, rest)| (format!("{top}.git"), rest.to_owned()))
    };
    let has_left = |change: &mut Change| {
        change.after.is_none()
            && split(&change.path).is_some_and(|(git, _)| !project.path(git).exists())
    };
    let left: Vec<Change> = changes.extract_if(.., has_left).collect();
    let inner = |change: &Change| split(&change.path).map(|(_, rest)| rest);
    changes.retain(|new| {
        new.before.is_some()
            || !left.iter().any(|old| old.before == new.after && inner(old) == inner(new))
    });

    let repositories: BTreeSet<RelPath> =
        left.iter().filter_map(|change| split(&change.path)?.0.try_into().ok()).collect();
    let unkept = Some(Version::Unkept { stamp: Hash::of("repository") });
    changes.extend(repositories.into_iter().map(|path| Change {
        path,
        before: unkept,
        after: None,
    }));
    changes
}
