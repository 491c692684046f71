//! How a folder is written in the store.
//!
//! An [`Index`] names pages. A page lists about 32 paths in order, and is followed by the content
//! of those that are small files, which saves a request for each. Larger files are objects of
//! their own, in parts. A page ends where the hash of a path says so, so an edit changes one page
//! and the index, and equal folders have equal hashes whoever sends them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crewbook_folder::{Error, Hash, Result};
use serde::{Deserialize, Serialize};

use super::ignoring::Rules;

const MAX_SMALL_BYTES: u64 = 16 << 10;
pub(super) const PART_BYTES: u64 = 4 << 20;
const USUAL_PAGE_PATHS: i64 = 32;
const MAX_PAGE_PATHS: usize = 256;

const MAX_FILE_BYTES: u64 = 2 << 30;
const MAX_TREE_BYTES: u64 = 16 << 30;
const MAX_PATHS: usize = 500_000;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 2048;
/// Of all paths and links' targets, which are held in memory.
const MAX_TEXT_BYTES: usize = 128 << 20;

/// By path from the root. A folder comes before what it holds.
pub(super) type Listing = BTreeMap<OsString, Entry>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Entry {
    Folder {
        mode: u32,
    },
    File {
        mode: u32,
        size: u64,
        parts: Vec<Hash>,
    },
    /// A link that names the root by its absolute path leads into the other side's root.
    Link {
        target: OsString,
        is_from_root: bool,
    },
    /// Only among changes.
    Gone,
}

impl Entry {
    /// A folder always arrives open to its owner, who has to write in it.
    pub(super) fn folder(found: &Metadata) -> Self {
        Self::Folder { mode: found.mode() & 0o777 | 0o700 }
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// The size and hash of a file whose content is in its page.
    pub(super) fn small(&self) -> Option<(usize, Hash)> {
        match self {
            Self::File { size, parts, .. } if *size <= MAX_SMALL_BYTES => {
                Some((*size as usize, *parts.first()?))
            }
            _ => None,
        }
    }

    /// The place, size and hash of each part that is an object of its own.
    pub(super) fn parts(&self) -> impl Iterator<Item = (u64, u64, Hash)> + '_ {
        let (size, parts) = match self {
            Self::File { size, parts, .. } if *size > MAX_SMALL_BYTES => (*size, &parts[..]),
            _ => (0, &[][..]),
        };
        spans(size).zip(parts).map(|((start, size), hash)| (start, size, *hash))
    }
}

/// Where each part of a file starts, and its size. An empty file has none.
pub(super) fn spans(size: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..size).step_by(PART_BYTES as usize).map(move |start| (start, PART_BYTES.min(size - start)))
}

/// The object whose hash names a tree. Another format would be another variant.
#[derive(Serialize, Deserialize)]
pub(super) enum Index {
    First { pages: Vec<Hash>, rules: Rules },
}

/// What changes that are none are called. No store is asked for it.
pub(super) fn nothing() -> Hash {
    Hash::of("")
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|cause| Error::failed(format!("cannot list files: {cause}")))
}

pub(super) fn malformed() -> Error {
    Error::failed("a list of files in the store is malformed")
        .hint("Check that every machine runs the same version of Crewbook.")
}

pub(super) fn refusal(path: &OsStr, reason: impl Display) -> Error {
    Error::failed(format!("{path:?} cannot pass between machines: {reason}"))
}

pub(super) fn paginate(listing: &Listing) -> Vec<Vec<(&OsString, &Entry)>> {
    let (mut pages, mut page) = (Vec::new(), Vec::new());
    for (path, entry) in listing {
        page.push((path, entry));
        let is_last = Hash::of(path.as_bytes()).short() % USUAL_PAGE_PATHS == 0;
        if is_last || page.len() == MAX_PAGE_PATHS {
            pages.push(std::mem::take(&mut page));
        }
    }
    pages.extend((!page.is_empty()).then_some(page));
    pages
}

/// A page's entries, each with its content if it is a small file. They are verified one by one.
pub(super) fn read_page(bytes: &[u8]) -> Result<Vec<(OsString, Entry, &[u8])>> {
    let (count, mut rest) = postcard::take_from_bytes::<usize>(bytes).map_err(|_| malformed())?;
    if !(1..=MAX_PAGE_PATHS).contains(&count) {
        return Err(malformed());
    }
    let mut page = Vec::new();
    for _ in 0..count {
        let (path, entry): (OsString, Entry);
        ((path, entry), rest) = postcard::take_from_bytes(rest).map_err(|_| malformed())?;
        check(&path, &entry)?;
        page.push((path, entry, &[][..]));
    }
    for (path, entry, content) in &mut page {
        let Some((size, hash)) = entry.small() else { continue };
        (*content, rest) = rest.split_at_checked(size).ok_or_else(malformed)?;
        if Hash::of(*content) != hash {
            return Err(refusal(path, "its content does not match its hash"));
        }
    }
    if rest.is_empty() { Ok(page) } else { Err(malformed()) }
}

fn check(path: &OsStr, entry: &Entry) -> Result<()> {
    for name in path.as_bytes().split(|byte| *byte == b'/') {
        if matches!(name, b"" | b"." | b"..") || name.contains(&0) {
            return Err(refusal(path, "it is not a plain path inside the folder"));
        } else if is_git(OsStr::from_bytes(name)) {
            return Err(refusal(path, "it is git's own"));
        } else if name.len() > MAX_NAME_BYTES || path.len() > MAX_PATH_BYTES {
            return Err(refusal(path, "its name is too long"));
        }
    }
    let is_sound = match entry {
        Entry::Folder { mode } => mode & !0o077 == 0o700,
        Entry::File { mode, size, parts } => {
            mode & !0o777 == 0 && parts.len() as u64 == size.div_ceil(PART_BYTES)
        }
        Entry::Link { target, is_from_root } => {
            (*is_from_root || !target.is_empty())
                && target.len() <= MAX_PATH_BYTES
                && !target.as_bytes().contains(&0)
        }
        Entry::Gone => true,
    };
    if is_sound { Ok(()) } else { Err(refusal(path, "its mode, size or target is not allowed")) }
}

/// Also in the spellings that some file system takes for `.git`.
pub(super) fn is_git(name: &OsStr) -> bool {
    let is_unseen = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name = name.to_string_lossy();
    let letters = name.trim_end_matches(['.', ' ']).chars().filter(|c| !is_unseen(c));
    letters.map(|c| c.to_ascii_lowercase()).eq(".git".chars())
}

/// The folders above `path`, nearest first, without the root.
pub(super) fn folders_above(path: &OsStr) -> impl Iterator<Item = &OsStr> {
    Path::new(path).ancestors().skip(1).map(Path::as_os_str).filter(|folder| !folder.is_empty())
}

/// Holds a tree to the limits.
#[derive(Default)]
pub(super) struct Tally {
    paths: usize,
    text: usize,
    bytes: u64,
}

impl Tally {
    pub(super) fn add(&mut self, path: &OsStr, entry: &Entry) -> Result<()> {
        self.paths += 1;
        self.text += path.len();
        match entry {
            Entry::File { size, .. } if *size > MAX_FILE_BYTES => {
                return Err(past(path, format!("a file may have {} GiB", MAX_FILE_BYTES >> 30)));
            }
            Entry::File { size, .. } => self.bytes += size,
            Entry::Link { target, .. } => self.text += target.len(),
            Entry::Folder { .. } | Entry::Gone => {}
        }
        if self.paths > MAX_PATHS || self.text > MAX_TEXT_BYTES || self.bytes > MAX_TREE_BYTES {
            let (bytes, text) = (MAX_TREE_BYTES >> 30, MAX_TEXT_BYTES >> 20);
            let limit =
                format!("a tree may have {bytes} GiB, {MAX_PATHS} paths and {text} MiB of names");
            return Err(past(path, limit));
        }
        Ok(())
    }
}

fn past(path: &OsStr, limit: String) -> Error {
    refusal(path, limit).hint("Have git ignore what is large, and make it with `worktrees.setup`.")
}
