//! One writer at a time in each tree, so that a change between two snapshots is that writer's.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use crewbook_folder::change::{Change, Version};
use crewbook_folder::owner::Owner;
use crewbook_folder::snapshot::Snapshot;
use crewbook_folder::{Context, Hash, Id, Project, RelPath, Result};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Exists while a command runs. Its time says when that was last known to be so.
const MARKER: &str = "command";
const BEAT: Duration = Duration::from_millis(250);

/// The right to write to one tree, across tasks and processes.
pub struct WriteLock {
    tree: Project,
    owner: Owner,
    /// Shared with a snapshot under way, which may outlast a future that is dropped.
    file: Arc<File>,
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

/// A tree as it was before a command.
pub struct Watch<'a> {
    lock: &'a WriteLock,
    pub launch: Launch,
    before: Arc<Snapshot>,
    /// The marker's time is kept fresh until this is dropped.
    _pulse: Option<mpsc::Sender<()>>,
}

/// What a command left whose process died.
pub struct CutOff {
    pub launch: Launch,
    pub changes: Vec<Change>,
    /// Those of the changed files that have been touched since, perhaps by the owner.
    pub touched_since: BTreeSet<RelPath>,
}

impl WriteLock {
    /// `None` while another has it.
    pub fn try_take(tree: &Project, owner: &Owner) -> Result<Option<Self>> {
        let file = tree.try_lock(&tree.own("writing"))?;
        Ok(file.map(|file| Self { tree: tree.clone(), owner: owner.clone(), file: Arc::new(file) }))
    }

    /// `before` is the latest snapshot. `announce` is called before the marker is set, so a step
    /// whose marker has been settled is never launched again.
    pub fn watch(
        &self,
        before: Snapshot,
        launch: Launch,
        announce: impl FnOnce() -> Result<()>,
    ) -> Result<Watch<'_>> {
        announce()?;
        if launch.shielded.iter().all(|folder| folder.as_str() != ".git") {
            before.pin(&self.tree);
        }
        let json = serde_json::json!(launch).to_string();
        self.owner.save(&self.tree, &self.tree.own(MARKER), json.as_bytes())?;
        let pulse = pulse(&self.marker()).cannot("write to crew/.local")?;
        Ok(Watch { lock: self, launch, before: Arc::new(before), _pulse: Some(pulse) })
    }

    /// The last holder's command, if that was never [settled](Self::settle).
    pub fn cut_off(&self) -> Result<Option<CutOff>> {
        let marker = self.owner.load(&self.tree, &self.tree.own(MARKER));
        let Some(launch) = marker.and_then(|json| serde_json::from_slice(&json).ok()) else {
            return Ok(None);
        };
        let Some(before) = Snapshot::last(&self.tree, &self.owner) else { return Ok(None) };
        let last_seen = fs::metadata(self.marker()).and_then(|marker| marker.modified()).ok();
        let last_seen = last_seen.and_then(|time| Timestamp::try_from(time).ok());
        let ended = last_seen.and_then(|time| time.checked_add(SignedDuration::from_secs(1)).ok());

        let watch = Watch { lock: self, launch, before: Arc::new(before), _pulse: None };
        let after = watch.before.after(&self.tree)?;
        let changes = watch.changes_to(&after);
        let is_later = |path: &RelPath| {
            ended.is_some_and(|ended| after.touched_after(&self.tree, path, ended))
        };
        let touched_since = changes.iter().map(|change| change.path.clone()).filter(is_later);
        Ok(Some(CutOff { launch: watch.launch, touched_since: touched_since.collect(), changes }))
    }

    /// Says that the last command's changes are on record.
    pub fn settle(&self) -> Result<()> {
        fs::remove_file(self.marker()).cannot("write to crew/.local")?;
        Snapshot::unpin(&self.tree);
        Ok(())
    }

    /// The folders that no snapshot enters, such as `node_modules`. Writing there needs no lock.
    pub async fn unwatched_folders(&self) -> Result<Vec<PathBuf>> {
        let snapshot = self.snapshot_aside().await?;
        Ok(snapshot.unwatched_folders().map(|folder| self.tree.path(folder)).collect())
    }

    /// Names what the tree holds.
    pub async fn digest(&self) -> Result<Hash> {
        Ok(self.snapshot_aside().await?.digest(&self.tree, &[]))
    }

    /// As [`Self::snapshot`], on another thread, so that other agents and Ctrl-C need not wait.
    pub async fn snapshot_aside(&self) -> Result<Snapshot> {
        let owner = self.owner.clone();
        self.aside(move |tree| Snapshot::take(tree, &owner)).await
    }

    async fn aside(
        &self,
        look: impl FnOnce(&Project) -> Result<Snapshot> + Send + 'static,
    ) -> Result<Snapshot> {
        let (tree, held) = (self.tree.clone(), Arc::clone(&self.file));
        let work = move || {
            let _held = held;
            look(&tree)
        };
        tokio::task::spawn_blocking(work).await.cannot("look at the project's files")?
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::take(&self.tree, &self.owner)
    }

    fn marker(&self) -> PathBuf {
        self.tree.local(self.tree.own(MARKER))
    }
}

impl Watch<'_> {
    pub fn before(&self) -> &Snapshot {
        &self.before
    }

    /// What has changed since the watch began.
    pub async fn changes(&self) -> Result<Vec<Change>> {
        let before = Arc::clone(&self.before);
        Ok(self.changes_to(&self.lock.aside(move |tree| before.after(tree)).await?))
    }

    /// As [`Self::changes`], where there is no runtime.
    pub fn changes_now(&self) -> Result<Vec<Change>> {
        Ok(self.changes_to(&self.before.after(&self.lock.tree)?))
    }

    fn changes_to(&self, after: &Snapshot) -> Vec<Change> {
        let mut changes = whole_repositories(&self.lock.tree, self.before.changes_to(after));
        if self.lock.tree.home().is_some() {
            // A scaffolder may run `git init`. A worktree's commit dissolves such a repository.
            changes.retain(|change| !change.path.as_str().contains("/.git/"));
        }
        changes.retain(|change| !change.path.is_shielded_by(&self.launch.shielded));
        changes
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
