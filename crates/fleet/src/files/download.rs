//! Fetches trees into a folder of objects, and believes nothing that they say.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crewbook_folder::{Context, Error, Hash, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::NamedTempFile;

use super::ignoring::Rules;
use super::tree::{Entry, Index, Listing, Tally, malformed, read_page, refusal};
use super::{CONCURRENT, blocking};
use crate::Store;

/// After this, an object is fetched again if it is still needed.
const KEPT_FOR: Duration = Duration::from_hours(14 * 24);

/// A tree whose pages are at hand and sound.
#[derive(Default)]
pub(super) struct Tree {
    pub(super) pages: Vec<(Hash, Page)>,
    pub(super) rules: Rules,
}

type Page = Arc<[(OsString, Entry)]>;

impl Tree {
    /// In order of path.
    pub(super) fn entries(&self) -> impl Iterator<Item = &(OsString, Entry)> {
        self.pages.iter().flat_map(|(_, page)| page.iter())
    }

    pub(super) fn listing(&self) -> Listing {
        self.entries().cloned().collect()
    }
}

/// The objects that were fetched. Several processes may share the folder.
#[derive(Clone)]
pub(super) struct Seen {
    store: Store,
    folder: Arc<Path>,
}

impl Seen {
    pub(super) fn new(store: Store, folder: &Path) -> Self {
        Self { store, folder: folder.into() }
    }

    /// The pages that it shares with `known` are not read again.
    pub(super) async fn tree(&self, hash: Hash, known: &Tree) -> Result<Tree> {
        let index = self.fetch(hash, |bytes| postcard::from_bytes(bytes).map_err(|_| malformed()));
        let Index::First { pages, rules } = index.await?;
        let known: HashMap<Hash, Page> = known.pages.iter().cloned().collect();
        let pages = stream::iter(pages).map(|hash| self.page(hash, known.get(&hash).cloned()));
        let mut pages = pages.buffered(CONCURRENT);
        let (mut tree, mut tally) = (Tree { pages: Vec::new(), rules }, Tally::default());
        while let Some((hash, page)) = pages.try_next().await? {
            let mut last =
                tree.pages.last().and_then(|(_, page)| page.last()).map(|(path, _)| path);
            for (path, entry) in page.iter() {
                if last.replace(path) >= Some(path) {
                    return Err(refusal(path, "it is listed twice or out of order"));
                }
                tally.add(path, entry)?;
            }
            tree.pages.push((hash, page));
        }
        Ok(tree)
    }

    /// Fetches all that is needed to write `wanted`, which is a part of `tree`.
    pub(super) async fn contents(&self, tree: &Tree, wanted: &Listing) -> Result<()> {
        let mut objects = HashMap::new();
        for (hash, page) in &tree.pages {
            for (path, entry) in page.iter().filter(|(path, _)| wanted.contains_key(path)) {
                objects.extend(entry.small().map(|_| ((*hash, None), path.clone())));
                objects.extend(
                    entry.parts().map(|(_, size, hash)| ((hash, Some(size)), path.clone())),
                );
            }
        }
        let fetches = stream::iter(objects).map(|((hash, size), path)| {
            self.fetch(hash, move |bytes| match size {
                Some(size) if size != bytes.len() as u64 => {
                    Err(refusal(&path, "it is not of the size that is listed"))
                }
                _ => Ok(()),
            })
        });
        fetches.buffer_unordered(CONCURRENT).try_collect().await
    }

    /// An object that was fetched.
    pub(super) fn read(&self, hash: Hash) -> Result<Vec<u8>> {
        let file = self.place(hash);
        let bytes = fs::read(&file).ok().filter(|bytes| Hash::of(bytes) == hash);
        bytes.ok_or_else(|| Error::failed(format!("{} is gone or damaged", file.display())))
    }

    /// Where the name of the tree that `root` was last given is kept.
    pub(super) fn note_on(&self, root: &Path) -> PathBuf {
        self.folder.join(format!("{}.held", Hash::of(root.as_os_str().as_encoded_bytes())))
    }

    pub(super) fn forget_old(&self) {
        for object in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let age = object.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
            if age > Some(KEPT_FOR) {
                let _ = fs::remove_file(object.path());
            }
        }
    }

    async fn page(&self, hash: Hash, known: Option<Page>) -> Result<(Hash, Page)> {
        if let Some(page) = known {
            return Ok((hash, page));
        }
        self.fetch(hash, move |bytes| {
            Ok((
                hash,
                read_page(bytes)?.into_iter().map(|(path, entry, _)| (path, entry)).collect(),
            ))
        })
        .await
    }

    /// Has the object at hand, and gives what `look` makes of it.
    async fn fetch<T: Send + 'static>(
        &self,
        hash: Hash,
        look: impl FnOnce(&[u8]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let seen = self.clone();
        if let Some(bytes) = blocking(move || Ok(seen.read(hash).ok())).await? {
            return blocking(move || look(&bytes)).await;
        }
        let (seen, bytes) = (self.clone(), self.store.get(hash).await?);
        blocking(move || {
            let made = look(&bytes)?;
            seen.keep(hash, &bytes).cannot(format_args!("write in {}", seen.folder.display()))?;
            Ok(made)
        })
        .await
    }

    fn keep(&self, hash: Hash, bytes: &[u8]) -> std::io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(self.place(hash))?;
        Ok(())
    }

    fn place(&self, hash: Hash) -> PathBuf {
        self.folder.join(hash.to_string())
    }
}
