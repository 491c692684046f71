//! What a machine keeps between errands: replicas of trees, build caches, and the files it has seen.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crewbook_folder::{Context, Error, Hash, Result};
use crewbook_workplace::Machine;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::Store;
use crate::files::Replica;
use crate::roll::Member;

/// So many idle replicas are kept for each slot.
const KEPT: usize = 16;
/// What has lain unused for so long is removed.
const STALE: Duration = Duration::from_secs(7 * 24 * 3600);
const PRUNING: Duration = Duration::from_secs(60);
/// The file in a replica's folder that is written at each use.
const USED: &str = "used";
const TREE: &str = "tree";
const TEMP: &str = "temp";

pub(super) struct Replicas {
    folder: PathBuf,
    store: Store,
    most: usize,
    /// By folder. They are kept open for what they know of their files.
    open: RefCell<HashMap<PathBuf, Arc<Mutex<Workspace>>>>,
    _lock: File,
}

/// A replica of a tree and one of its temporary folder. An errand has it to itself.
pub(super) struct Workspace {
    pub(super) tree: Replica,
    pub(super) temp: Replica,
    folder: PathBuf,
}

impl Replicas {
    pub(super) fn open(machine: &Machine, member: &Member, store: Store) -> Result<Self> {
        let folder = create(&machine.cache.join("fleet").join(&member.name))?;
        create(&folder.join("seen"))?;
        let lock = File::create(folder.join("lock")).cannot("lock the machine's folder")?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::failed(format!(
                "{} is already at work on this machine",
                member.name
            ))
            .hint("Give that one more --slots, or this one another --name."));
        }
        Ok(Self { folder, store, most: KEPT * member.slots, open: RefCell::default(), _lock: lock })
    }

    pub(super) fn seen(&self) -> PathBuf {
        self.folder.join("seen")
    }

    pub(super) fn build_cache(&self, key: Hash) -> Result<PathBuf> {
        create(&self.folder.join("caches").join(format!("{key:.16}")))
    }

    /// Errands with one key that run at the same time get a copy each.
    pub(super) fn lease(&self, key: Hash) -> Result<OwnedMutexGuard<Workspace>> {
        let (mut open, mut copy) = (self.open.borrow_mut(), 0);
        let workspace = loop {
            let folder = self.folder.join("replicas").join(format!("{key:.16}-{copy}"));
            let workspace = open.entry(folder).or_insert_with_key(|folder| self.workspace(folder));
            match Arc::clone(workspace).try_lock_owned() {
                Ok(workspace) => break workspace,
                Err(_) => copy += 1,
            }
        };
        create(&workspace.tree_path())?;
        create(&workspace.temp_path())?;
        workspace.mark().map(|()| workspace)
    }

    fn workspace(&self, folder: &Path) -> Arc<Mutex<Workspace>> {
        Arc::new(Mutex::new(Workspace {
            tree: Replica::open(self.store.clone(), folder.join(TREE), self.seen()),
            temp: Replica::whole(self.store.clone(), folder.join(TEMP), self.seen()),
            folder: folder.to_owned(),
        }))
    }

    /// Removes the replicas that have lain unused longest. A failure only costs room.
    pub(super) async fn keep_pruned(&self) {
        let bin = self.folder.join("bin");
        loop {
            let _ = fs::create_dir_all(&bin);
            // Moved first, so that no errand finds half a replica.
            for folder in self.surplus() {
                self.open.borrow_mut().remove(&folder);
                let _ = fs::rename(&folder, bin.join(folder.file_name().unwrap_or_default()));
            }
            let bin = bin.clone();
            let _ = tokio::task::spawn_blocking(|| fs::remove_dir_all(bin)).await;
            tokio::time::sleep(PRUNING).await;
        }
    }

    fn surplus(&self) -> Vec<PathBuf> {
        let all = fs::read_dir(self.folder.join("replicas")).into_iter().flatten().flatten();
        let open = self.open.borrow();
        let is_idle = |path: &PathBuf| open.get(path).is_none_or(|open| open.try_lock().is_ok());
        let idle = all.map(|entry| entry.path()).filter(is_idle);
        let age = |folder: &Path| {
            let used = fs::metadata(folder.join(USED)).and_then(|file| file.modified());
            used.unwrap_or(SystemTime::UNIX_EPOCH).elapsed().unwrap_or_default()
        };
        let mut idle = Vec::from_iter(idle.map(|folder| (age(&folder), folder)));
        idle.sort();
        let fresh = idle.partition_point(|(age, _)| *age < STALE);
        idle.drain(fresh.min(self.most)..).map(|(_, folder)| folder).collect()
    }
}

impl Workspace {
    pub(super) fn tree_path(&self) -> PathBuf {
        self.folder.join(TREE)
    }

    pub(super) fn temp_path(&self) -> PathBuf {
        self.folder.join(TEMP)
    }

    /// The file that says which setup this replica has had.
    pub(super) fn setup_record(&self) -> PathBuf {
        self.folder.join("setup")
    }

    /// Marks it as used.
    fn mark(&self) -> Result<()> {
        let mark = self.folder.join(USED);
        fs::write(&mark, "\n").cannot(format_args!("write {}", mark.display()))
    }
}

fn create(folder: &Path) -> Result<PathBuf> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.and_then(|()| folder.canonicalize()).cannot(format_args!("create {}", folder.display()))
}
