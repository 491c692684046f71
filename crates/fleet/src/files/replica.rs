//! A machine's side: a folder that is made to hold a tree, and says what a command did to it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use crewbook_folder::{Context, Error, Hash, Result};
use futures_util::future::try_join;

use super::apply::{apply, look};
use super::download::{Seen, Tree};
use super::ignoring::{IGNORE_FILE, Rules};
use super::tree::{Entry, Listing, nothing};
use super::upload::Uploader;
use super::walk::{Purpose, Stat, StatCache, Walk};
use super::{blocking, lock};
use crate::Store;

/// Keep it between commands: a new one has to read every file once.
pub struct Replica {
    uploader: Uploader,
    seen: Seen,
    /// The last tree that was fetched.
    tree: Option<Arc<Tree>>,
    /// Locked by work on the disk, which goes on for a while after its future is dropped.
    folder: Arc<Mutex<Folder>>,
}

struct Folder {
    root: PathBuf,
    heeds_rules: bool,
    stats: StatCache,
    /// What it held before the command, unless it is halfway to another tree.
    held: Option<Listing>,
    /// What earlier trees put there. It goes when they go, even if it is ignored.
    former: Listing,
    left: Option<Left>,
}

/// What the last command left in a folder.
struct Left {
    listing: Listing,
    /// Those that it was listed by.
    rules: Rules,
    /// Shows whether someone has emptied or replaced the folder since.
    root: Stat,
}

impl Replica {
    /// `seen` is the machine's cache of objects, which its replicas share.
    pub fn open(store: Store, root: PathBuf, seen: PathBuf) -> Self {
        let folder = Folder {
            root,
            heeds_rules: true,
            stats: StatCache::new(),
            held: None,
            former: Listing::new(),
            left: None,
        };
        Self {
            seen: Seen::new(store.clone(), &seen),
            uploader: Uploader::new(store),
            tree: None,
            folder: Arc::new(Mutex::new(folder)),
        }
    }

    /// One in which nothing is ignored.
    pub fn whole(store: Store, root: PathBuf, seen: PathBuf) -> Self {
        let replica = Self::open(store, root, seen);
        lock(&replica.folder).heeds_rules = false;
        replica
    }

    /// Makes the folder hold `tree`, whatever it holds now. Ignored files are left alone.
    pub async fn become_(&mut self, tree: Hash) -> Result<()> {
        self.on_disk(|folder, _| Ok(folder.left.take())).await?;
        self.move_on(tree).await
    }

    /// As [`Self::become_`], for a folder in which nothing can have written since its changes were
    /// last sought. That saves a walk.
    pub(crate) async fn move_on(&mut self, tree: Hash) -> Result<()> {
        let known = match self.tree.clone() {
            Some(known) => known,
            None => self.recall().await?,
        };
        let (name, tree) = (tree, Arc::new(self.seen.tree(tree, &known).await?));
        self.tree = Some(tree.clone());
        let target = tree.clone();
        let (wanted, changes) = self.on_disk(move |folder, _| folder.plan(&target)).await?;
        self.seen.contents(&tree, &changes).await?;
        self.on_disk(move |folder, seen| {
            apply(&folder.root, &changes, &tree, seen)?;
            folder.settle(wanted, &changes);
            let note = seen.note_on(&folder.root);
            fs::write(&note, name.to_string()).cannot(format_args!("write {}", note.display()))
        })
        .await
    }

    /// Stores what differs from the tree that the folder was last made to hold.
    pub async fn changes(&mut self) -> Result<Hash> {
        self.amended_changes(|_| Ok(false)).await
    }

    /// As [`Self::changes`], but each changed file first goes to `amend`, which says if it wrote.
    pub(crate) async fn amended_changes(
        &mut self,
        amend: impl Fn(&Path) -> io::Result<bool> + Send + 'static,
    ) -> Result<Hash> {
        let tree = self.tree.clone().unwrap_or_default();
        let found = self.on_disk(move |folder, _| {
            let (changes, mut is_amended) = (folder.changes(&tree)?, false);
            for (path, _) in changes.iter().filter(|(_, it)| matches!(it, Entry::File { .. })) {
                let file = folder.root.join(path);
                let amended = amend(&file).inspect_err(|_| folder.left = None);
                is_amended |= amended.cannot(format_args!("write {}", file.display()))?;
            }
            Ok((folder.root.clone(), if is_amended { folder.changes(&tree)? } else { changes }))
        });
        let ((root, changes), ()) = try_join(found, self.uploader.store.check()).await?;
        if changes.is_empty() {
            return Ok(nothing());
        }
        self.uploader.upload(&root, changes, Rules::default()).await
    }

    /// The tree that an earlier process left here, if that can still be known.
    async fn recall(&self) -> Result<Arc<Tree>> {
        let noted = self.on_disk(|folder, seen| {
            seen.forget_old();
            Ok(fs::read(seen.note_on(&folder.root)).ok().and_then(Hash::from_hex))
        });
        let Some(name) = noted.await? else { return Ok(Arc::default()) };
        let tree = self.seen.tree(name, &Tree::default()).await.unwrap_or_default();
        self.on_disk(|folder, _| {
            folder.former = tree.listing();
            Ok(Arc::new(tree))
        })
        .await
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Folder, &Seen) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (folder, seen) = (self.folder.clone(), self.seen.clone());
        blocking(move || work(&mut lock(&folder), &seen)).await
    }
}

impl Folder {
    /// What `tree` lists, and the changes that lead there.
    fn plan(&mut self, tree: &Tree) -> Result<(Listing, Listing)> {
        fs::create_dir_all(&self.root).cannot(format_args!("create {}", self.root.display()))?;
        self.former.append(&mut self.held.take().unwrap_or_default());
        let (wanted, root) = (tree.listing(), self.stat());
        let left = self.left.take().filter(|it| it.rules == tree.rules && Some(it.root) == root);
        let is_tracked = |path: &OsStr| wanted.contains_key(path) || self.former.contains_key(path);
        let walk = Walk {
            root: &self.root,
            purpose: Purpose::Restore,
            rules: self.heeds_rules.then_some(&tree.rules),
            is_tracked: &is_tracked,
            is_hidden: &|_| false,
        };
        let present = match left {
            Some(left) => left.listing,
            None => walk.run(&mut self.stats)?.0,
        };
        let changes = difference(&present, &wanted);
        self.former.extend(changes.clone());
        Ok((wanted, changes))
    }

    /// A folder that stayed for its ignored files is not the next command's work.
    fn settle(&mut self, mut held: Listing, changes: &Listing) {
        for (path, _) in changes.iter().filter(|(_, entry)| **entry == Entry::Gone) {
            held.extend(look(&self.root, path).map(|kept| (path.clone(), Entry::folder(&kept))));
        }
        (self.held, self.former) = (Some(held), Listing::new());
    }

    fn changes(&mut self, tree: &Tree) -> Result<Listing> {
        self.left = None;
        let held = self.held.as_ref();
        let held = held.ok_or_else(|| Error::failed("the folder was not given its files"))?;
        let walk = Walk {
            root: &self.root,
            purpose: Purpose::Collect,
            rules: self.heeds_rules.then_some(&tree.rules),
            is_tracked: &|path| held.contains_key(path),
            is_hidden: &|_| false,
        };
        let listing = walk.run(&mut self.stats)?.0;
        let changes = difference(held, &listing);
        // A command's own ignore file may keep from the listing what the next must not find.
        if !changes.keys().any(|path| Path::new(path).ends_with(IGNORE_FILE)) {
            self.left = self.stat().map(|root| Left { listing, rules: tree.rules.clone(), root });
        }
        Ok(changes)
    }

    fn stat(&self) -> Option<Stat> {
        self.root.metadata().ok().as_ref().map(Stat::from)
    }
}

/// The changes that make `from` into `to`, found in one pass over both.
fn difference(from: &Listing, to: &Listing) -> Listing {
    let gone = |(path, _): (&OsString, _)| (path.clone(), Entry::Gone);
    let (mut from, mut changes) = (from.iter().peekable(), Listing::new());
    for (path, entry) in to {
        changes.extend(std::iter::from_fn(|| from.next_if(|(old, _)| *old < path)).map(gone));
        if from.next_if(|(old, _)| *old == path).is_none_or(|(_, old)| old != entry) {
            changes.insert(path.clone(), entry.clone());
        }
    }
    changes.extend(from.map(gone));
    changes
}
