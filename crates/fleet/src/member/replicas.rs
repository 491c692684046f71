//! What a machine keeps between errands: replicas of trees, build caches, and the files it has seen.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crewbook_folder::{Context, Error, Hash, Result};
use crewbook_workplace::Machine;

use super::paths::Stamp;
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

pub(super) struct Replicas {
    folder: PathBuf,
    store: Store,
    most: usize,
    leased: RefCell<HashSet<PathBuf>>,
    /// Kept open for what they know of their files.
    idle: RefCell<HashMap<PathBuf, (Replica, Replica)>>,
    _lock: File,
}

/// A replica of a tree and of its temporary folder, which one errand has to itself.
pub(super) struct Lease<'a> {
    pub(super) tree: Replica,
    pub(super) temp: Replica,
    claim: Claim<'a>,
}

struct Claim<'a> {
    replicas: &'a Replicas,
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
        let (most, leased, idle) = (KEPT * member.slots, RefCell::default(), RefCell::default());
        Ok(Self { folder, store, most, leased, idle, _lock: lock })
    }

    pub(super) fn seen(&self) -> PathBuf {
        self.folder.join("seen")
    }

    pub(super) fn build_cache(&self, key: Hash) -> Result<PathBuf> {
        create(&self.folder.join("caches").join(format!("{key:.16}")))
    }

    /// Errands with one key that run at the same time get a copy each.
    pub(super) fn lease(&self, key: Hash) -> Result<Lease<'_>> {
        let mut copy = 0;
        let folder = loop {
            let folder = self.folder.join("replicas").join(format!("{key:.16}-{copy}"));
            if self.leased.borrow_mut().insert(folder.clone()) {
                break folder;
            }
            copy += 1;
        };
        let claim = Claim { replicas: self, folder };
        let (tree, temp) =
            (create(&claim.folder.join("tree"))?, create(&claim.folder.join("temp"))?);
        let kept = self.idle.borrow_mut().remove(&claim.folder);
        let (tree, temp) = match kept {
            Some(kept) => kept,
            None => (
                Replica::open(self.store.clone(), tree, self.seen()),
                Replica::whole(self.store.clone(), temp, self.seen()),
            ),
        };
        let lease = Lease { tree, temp, claim };
        lease.now().map(|_| lease)
    }

    /// Removes the replicas that have lain unused longest. A failure only costs room.
    pub(super) async fn keep_pruned(&self) {
        let bin = self.folder.join("bin");
        loop {
            let _ = fs::create_dir_all(&bin);
            // Moved first, so that no errand finds half a replica.
            for folder in self.surplus() {
                self.idle.borrow_mut().remove(&folder);
                let _ = fs::rename(&folder, bin.join(folder.file_name().unwrap_or_default()));
            }
            let bin = bin.clone();
            let _ = tokio::task::spawn_blocking(|| fs::remove_dir_all(bin)).await;
            tokio::time::sleep(PRUNING).await;
        }
    }

    fn surplus(&self) -> Vec<PathBuf> {
        let all = fs::read_dir(self.folder.join("replicas")).into_iter().flatten().flatten();
        let idle =
            all.map(|entry| entry.path()).filter(|path| !self.leased.borrow().contains(path));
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

impl Lease<'_> {
    pub(super) fn tree_path(&self) -> PathBuf {
        self.claim.folder.join("tree")
    }

    pub(super) fn temp_path(&self) -> PathBuf {
        self.claim.folder.join("temp")
    }

    /// The file that says which setup this replica has had.
    pub(super) fn setup_record(&self) -> PathBuf {
        self.claim.folder.join("setup")
    }

    /// Marks it as used, and gives the time that the file system put on the mark.
    pub(super) fn now(&self) -> Result<Stamp> {
        let mark = self.claim.folder.join(USED);
        let written = fs::write(&mark, "\n").and_then(|()| fs::metadata(&mark));
        Ok(Stamp::of(&written.cannot(format_args!("write {}", mark.display()))?))
    }

    /// Those of the tree, and those of the temporary folder.
    pub(super) async fn changes(&mut self) -> Result<(Hash, Hash)> {
        tokio::try_join!(self.tree.changes(), self.temp.changes())
    }

    /// Ends it in good order. One that is only dropped is read afresh by the next errand.
    pub(super) fn keep(self) {
        let Self { tree, temp, claim } = self;
        claim.replicas.idle.borrow_mut().insert(claim.folder.clone(), (tree, temp));
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.replicas.leased.borrow_mut().remove(&self.folder);
    }
}

fn create(folder: &Path) -> Result<PathBuf> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.and_then(|()| folder.canonicalize()).cannot(format_args!("create {}", folder.display()))
}
