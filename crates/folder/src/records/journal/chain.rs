//! The journal's file: one entry a line, each naming the hash of the one before.
//!
//! A line is `{"hash":H,"seal":S,"entry":E}`. H is the hash of E's exact bytes, and shows damage.
//! S is the owner's mark on H, and shows who wrote it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::files::project::is_absent;
use crate::owner::Owner;
use crate::records::fact::{Entry, FORMAT};
use crate::{Context, Error, Hash, Project, Result};

/// Far above the largest entry that Crewbook writes.
const MAX_LINE_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    hash: Hash,
    seal: Hash,
    #[serde(borrow)]
    entry: &'a RawValue,
}

/// An entry whose hash holds.
#[derive(Debug)]
pub struct Link {
    pub entry: Entry,
    pub hash: Hash,
    seal: Hash,
}

impl Link {
    pub(super) fn is_sealed_by(&self, owner: &Owner) -> bool {
        owner.seal(self.hash.to_string()) == self.seal
    }
}

/// The entry, or what is wrong with its line. A damaged line is skipped, and stops nothing.
pub type Decoded = Result<Link, &'static str>;

#[derive(Debug)]
pub struct Line {
    pub(super) start: u64,
    pub(super) end: u64,
    /// False for a last line that lacks its line end.
    pub(super) complete: bool,
    pub link: Decoded,
}

/// The journal's lines from a byte offset. A newer format is an error.
pub struct Lines {
    file: Option<BufReader<File>>,
    offset: u64,
}

impl Lines {
    pub fn from(project: &Project, offset: u64) -> Result<Self> {
        let mut file = match File::open(project.path(Project::JOURNAL)) {
            Err(error) if is_absent(&error) => return Ok(Self { file: None, offset }),
            other => other.cannot("open the journal")?,
        };
        file.seek(SeekFrom::Start(offset)).cannot("read the journal")?;
        Ok(Self { file: Some(BufReader::new(file)), offset })
    }

    fn read(&mut self) -> Result<Option<Line>> {
        let Some(file) = &mut self.file else { return Ok(None) };
        let mut bytes = Vec::new();
        file.take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).cannot("read the journal")?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let start = self.offset;
        self.offset += bytes.len() as u64;
        let complete = bytes.ends_with(b"\n") || bytes.len() as u64 == MAX_LINE_BYTES;
        Ok(Some(Line { start, end: self.offset, complete, link: decode(&bytes)? }))
    }
}

impl Iterator for Lines {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

fn decode(bytes: &[u8]) -> Result<Decoded> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }

    let Ok(Envelope { hash, seal, entry }) = serde_json::from_slice(bytes) else {
        return Ok(Err("it is not a journal entry"));
    };
    if Hash::of(entry.get()) != hash {
        return Ok(Err("its content does not match its hash"));
    }
    match serde_json::from_str::<Entry>(entry.get()) {
        Ok(entry) if entry.format <= FORMAT => Ok(Ok(Link { entry, hash, seal })),
        _ => match serde_json::from_str(entry.get()) {
            Ok(Versioned { format }) if format > FORMAT => {
                Err(Error::newer_format(Project::JOURNAL, format, FORMAT))
            }
            _ => Ok(Err("its content is not understood")),
        },
    }
}

pub(super) fn encode(entry: &Entry, owner: &Owner) -> Result<(Hash, Vec<u8>)> {
    let entry = serde_json::value::to_raw_value(entry).cannot("encode a journal entry")?;
    let hash = Hash::of(entry.get());
    let envelope = Envelope { hash, seal: owner.seal(hash.to_string()), entry: &entry };
    let mut line = serde_json::to_vec(&envelope).cannot("encode a journal entry")?;
    line.push(b'\n');
    Ok((hash, line))
}

#[derive(Debug, Serialize)]
pub struct Verification {
    /// How many entries are sound, before any damage.
    pub entries: u64,
    pub damage: Option<Damage>,
}

#[derive(Debug, Serialize)]
pub struct Damage {
    /// Counted from 1. It is also the line in the file.
    pub entry: u64,
    pub reason: &'static str,
}

/// Follows the chain to its end, or to the first damaged entry.
pub fn verify(project: &Project) -> Result<Verification> {
    let (mut entries, mut previous) = (0, None);
    for line in Lines::from(project, 0)? {
        let link = line?.link.and_then(|link| {
            let follows = link.entry.prev == previous && link.entry.seq == entries + 1;
            follows.then_some(link).ok_or("an entry before it was removed, moved or replaced")
        });
        match link {
            Ok(link) => (entries, previous) = (entries + 1, Some(link.hash)),
            Err(reason) => {
                return Ok(Verification {
                    entries,
                    damage: Some(Damage { entry: entries + 1, reason }),
                });
            }
        }
    }
    Ok(Verification { entries, damage: None })
}
