//! Search over conversations, tasks, memory, projects and documents.
//!
//! Each is a *source*, cut into short *passages*. One list of postings a term, by passage, scores both
//! the whole source and any run of passages in it, so neither size needs an index of its own.

mod claims;
mod dates;
mod files;
mod index;
mod meaning;
mod postings;
mod rank;
mod snippet;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crewbook_folder::{Error, Project, RelPath, text};
use jiff::civil::Date;
use serde::Serialize;

pub(crate) use self::dates::month_called;
pub use self::index::Index;
pub use self::meaning::{Encoder, Reranker};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Sessions,
    Tasks,
    Memory,
    Projects,
    Documents,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Sessions, Self::Tasks, Self::Memory, Self::Projects, Self::Documents];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        Ok(match typed.trim().to_lowercase().trim_end_matches('s') {
            "session" | "conversation" => Self::Sessions,
            "task" => Self::Tasks,
            "memory" | "claim" => Self::Memory,
            "project" => Self::Projects,
            "document" | "doc" | "file" => Self::Documents,
            _ => {
                return Err(Error::usage(format!("`{typed}` is not a kind"))
                    .hint(format!("Use one of {}.", text::list(Self::ALL))));
            }
        })
    }
}

pub struct Query<'a> {
    pub text: &'a str,
    pub kinds: &'a [Kind],
    pub agent: Option<&'a str>,
    pub since: Option<Date>,
    pub until: Option<Date>,
    pub limit: usize,
    /// Which files may be shown.
    pub readable: &'a dyn Fn(&RelPath) -> bool,
    pub encoder: Option<&'a dyn Encoder>,
    pub reranker: Option<&'a dyn Reranker>,
}

impl<'a> Query<'a> {
    pub fn new(text: &'a str, kinds: &'a [Kind], limit: usize) -> Self {
        Self {
            text,
            kinds,
            agent: None,
            since: None,
            until: None,
            limit,
            readable: &|_| true,
            encoder: None,
            reranker: None,
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Hit {
    pub kind: Kind,
    /// A conversation's or a task's id, or else the file.
    pub id: String,
    /// A transcript's file name, or a path in the project.
    pub source: String,
    /// Who spoke, or the line or page.
    pub place: String,
    pub agent: Option<String>,
    pub date: Date,
    pub snippet: String,
    /// The bytes of `snippet` that match.
    pub highlights: Vec<Range<usize>>,
    /// How many of the query's terms the source holds.
    #[serde(skip)]
    pub matched: usize,
}

/// How far a slow step has come.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub what: &'static str,
    pub done: usize,
    pub total: usize,
}

/// Deletes the index and the embeddings. The next search builds them again.
pub(crate) fn discard(project: &Project) {
    let _alone = project.lock(index::LOCK);
    [index::FILE, index::FORMER_FILE, meaning::FILE]
        .iter()
        .for_each(|name| crewbook_folder::db::discard(&project.cache(name)));
}
