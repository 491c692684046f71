//! The base of claims: one Markdown file, which Crewbook adds to and the owner may edit.
//!
//! A [`Base`] is that file as it was read, and each [`Claim`] is a section of it under its
//! [`ClaimId`]. `section` has the format, and `adding` works out the writes for new claims. Whether a
//! quotation is in its source is not decided here.

mod adding;
mod id;
mod section;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::ops::Range;

pub use self::adding::{Added, Addition, Mined};
pub use self::id::ClaimId;
use crate::change::Content;
use crate::text::Decoded;
use crate::{Error, Project, Result};

pub const FILE: &str = "crew/claims.md";
/// The highest id that was ever given. It is apart from the claims, so that it outlasts their removal.
pub const LAST_ID: &str = "crew/claims.last";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Claim {
    pub statement: String,
    pub quotation: String,
    /// A path in the project. The owner may leave it out.
    pub source: String,
    pub page: Option<String>,
    /// The [`version_of`] the source that the quotation was found in.
    pub version: Option<String>,
    pub mark: Option<Doubt>,
}

/// Why a claim cannot simply be relied on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    Changed,
    Gone,
    /// Its page's text was too poor to find the quotation in.
    Unchecked,
}

/// A claim, where it stands in the file.
#[derive(Debug)]
pub struct Entry {
    pub id: ClaimId,
    pub line: usize,
    pub claim: Claim,
    bytes: Range<usize>,
}

pub struct Base {
    project: Project,
    /// `None` if there is no file yet.
    file: Option<Decoded>,
    pub entries: Vec<Entry>,
    /// Of the sources that have been looked at.
    versions: RefCell<HashMap<String, Option<String>>>,
}

impl Base {
    pub fn load(project: &Project) -> Result<Self> {
        let unreadable = || {
            Error::failed(format!("{FILE} is not a readable text file of at most 20 MB"))
                .hint("Mend it, or move it away. No id is given twice.")
        };
        let file = match Content::at(&project.path(FILE)) {
            Content::Absent => None,
            Content::File { bytes, .. } => Some(Decoded::new(&bytes).ok_or_else(unreadable)?),
            Content::Link(_) | Content::Unknown => return Err(unreadable()),
        };
        let entries = file.as_ref().map(|file| section::all(&file.text)).unwrap_or_default();
        Ok(Self { project: project.clone(), file, entries, versions: RefCell::default() })
    }

    /// In a project that never had claims, `CLM-0001` may be anybody's numbering.
    pub fn is_in_use(&self) -> bool {
        self.file.is_some() || self.project.path(LAST_ID).exists()
    }

    /// More than one only after a slip in editing or merging.
    pub fn with_id(&self, id: ClaimId) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.id == id)
    }

    /// Looks at the source as it is now, so the answer does not wait for a mark in the file.
    pub fn doubt(&self, claim: &Claim) -> Option<Doubt> {
        let Some(then) = &claim.version else { return claim.mark };
        let mut versions = self.versions.borrow_mut();
        let now = versions.entry(claim.source.clone());
        match now.or_insert_with(|| version_of(&self.project, &claim.source)) {
            None => Some(Doubt::Gone),
            Some(now) if now != then => Some(Doubt::Changed),
            Some(_) => claim.mark,
        }
    }
}

/// The start of a file's hash. `None` if the project has no such file.
pub fn version_of(project: &Project, source: &str) -> Option<String> {
    let path = Some(project.path(project.locate(source)?)).filter(|path| path.is_file())?;
    let hash = blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize();
    Some(hash.to_hex()[..12].to_owned())
}

impl Claim {
    /// As one would cite it: `papers/bees.pdf, p. 3`.
    pub fn place(&self) -> String {
        let page = self.page.as_ref().map(|page| format!(", p. {page}"));
        format!("{}{}", self.source, page.unwrap_or_default())
    }
}

/// Completes "the claim is …".
impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Changed => "stale, as its source has changed",
            Self::Gone => "stale, as its source is gone",
            Self::Unchecked => "unchecked, as the text of its page is unreliable",
        })
    }
}
