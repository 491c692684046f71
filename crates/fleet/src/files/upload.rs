//! Stores a listing, and whatever the store lacks of its files.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crewbook_folder::{Error, Hash, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::ignoring::Rules;
use super::tree::{Index, Listing, encode, paginate, refusal};
use super::walk::read_part;
use super::{CONCURRENT, blocking, lock};
use crate::Store;

const MAX_REMEMBERED_PAGES: usize = 200_000;
/// So few new pages come of an edit, and the store is unlikely to have them.
const FEW_PAGES: usize = 4;

#[derive(Clone)]
pub(super) struct Uploader {
    pub(super) store: Store,
    /// The hash of each page by that of its entries, so that its files need not be read again.
    pages: Arc<Mutex<HashMap<Hash, Hash>>>,
}

/// The cause when a file is no longer what its listing says.
#[derive(Debug)]
pub(super) struct Changed;

/// A piece of a file.
struct Part {
    path: OsString,
    start: u64,
    size: u64,
    hash: Hash,
}

struct Page {
    entries: Vec<u8>,
    /// The hash of `entries`.
    key: Hash,
    files: Vec<Part>,
}

impl Uploader {
    pub(super) fn new(store: Store) -> Self {
        Self { store, pages: Arc::default() }
    }

    /// Call [`Store::check`] first, or what was swept is taken for stored.
    pub(super) async fn upload(&self, root: &Path, listing: Listing, rules: Rules) -> Result<Hash> {
        let (root, store) = (Arc::<Path>::from(root), self.store.clone());
        let (pages, parts) = blocking(move || divide(&listing, &store)).await?;
        let parts = stream::iter(parts).map(|part| self.store_part(root.clone(), part));
        parts.buffer_unordered(CONCURRENT).try_collect::<()>().await?;
        let new = pages.iter().filter(|page| !lock(&self.pages).contains_key(&page.key)).count();
        let asks = new > FEW_PAGES;
        let pages = stream::iter(pages).map(|page| self.store_page(root.clone(), page, asks));
        let pages = pages.buffered(CONCURRENT).try_collect().await?;
        let index = encode(&Index::First { pages, rules })?;
        self.store_new(Hash::of(&index), index, asks).await
    }

    async fn store_part(&self, root: Arc<Path>, part: Part) -> Result<()> {
        if !self.store.has(part.hash).await? {
            self.store.put(blocking(move || part.read(&root)).await?).await?;
        }
        Ok(())
    }

    async fn store_page(&self, root: Arc<Path>, page: Page, asks: bool) -> Result<Hash> {
        let Page { entries: mut bytes, key, files } = page;
        let known = lock(&self.pages).get(&key).copied();
        if let Some(hash) = known
            && self.store.has(hash).await?
        {
            return Ok(hash);
        }
        let (hash, bytes) = blocking(move || {
            for file in files {
                bytes.extend(file.read(&root)?);
            }
            Ok((Hash::of(&bytes), bytes))
        })
        .await?;
        self.store_new(hash, bytes, asks).await?;
        let mut pages = lock(&self.pages);
        if pages.len() >= MAX_REMEMBERED_PAGES {
            pages.clear();
        }
        pages.insert(key, hash);
        Ok(hash)
    }

    /// Unless it `asks` the store first, it saves a round trip and may store an object again.
    async fn store_new(&self, hash: Hash, bytes: Vec<u8>, asks: bool) -> Result<Hash> {
        let is_there = if asks { self.store.has(hash).await? } else { self.store.remembers(hash) };
        if is_there { Ok(hash) } else { self.store.put(bytes).await }
    }
}

/// The pages, and those parts of large files that the store may lack.
fn divide(listing: &Listing, store: &Store) -> Result<(Vec<Page>, Vec<Part>)> {
    let pages = paginate(listing).into_iter().map(|page| {
        let entries = encode(&page)?;
        let files = page.into_iter().filter_map(|(path, entry)| {
            let (size, hash) = entry.small()?;
            Some(Part { path: path.clone(), start: 0, size: size as u64, hash })
        });
        Ok(Page { key: Hash::of(&entries), entries, files: files.collect() })
    });
    let parts = listing.iter().flat_map(|(path, entry)| {
        entry.parts().map(|(start, size, hash)| Part { path: path.clone(), start, size, hash })
    });
    let mut seen = HashSet::new();
    let parts = parts.filter(|part| seen.insert(part.hash) && !store.remembers(part.hash));
    Ok((pages.collect::<Result<_>>()?, parts.collect()))
}

impl Part {
    fn read(&self, root: &Path) -> Result<Vec<u8>> {
        let bytes = read_part(&root.join(&self.path), self.start, self.size).ok();
        let is_same =
            |bytes: &Vec<u8>| bytes.len() as u64 == self.size && Hash::of(bytes) == self.hash;
        bytes.filter(is_same).ok_or_else(|| {
            refusal(&self.path, Changed)
                .hint("Stop what writes to it, or have git ignore it.")
                .caused_by(Changed)
        })
    }
}

impl Changed {
    pub(super) fn is_cause_of(error: &Error) -> bool {
        error.cause.as_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

impl fmt::Display for Changed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it changed while it was being sent")
    }
}

impl std::error::Error for Changed {}
