//! What became of each quotation in a text.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Fault, Found, PageNumber, PageRange, Passage};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub quotations: Vec<Checked>,
    /// Citations by a key that no bibliography has, with or without a quotation.
    pub unknown_keys: Vec<UnknownKey>,
    pub advice: Vec<MissingNumbers>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub line: usize,
    pub words: String,
    /// As it is written. Empty if there is none.
    pub citation: String,
    /// The file or address that the citation leads to.
    pub source: Option<String>,
    pub pages: Option<PageRange>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    Found(Found),
    Refused { reason: Refusal, nearest: Option<Passage> },
    NotChecked { reason: Obstacle, nearest: Option<Passage> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    Unfaithful(Fault),
    UnknownKey(String),
    NoSuchFile(String),
}

/// Why a quotation could not be looked up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    NoCitation,
    /// No bibliography has a work that fits the citation.
    UnknownWork,
    /// The key of a work for which no file is at hand.
    NoFile(String),
    NotFetched,
    /// Why the source does not open.
    Unreadable(String),
    UnreliablePage(PageNumber),
    OwnTranslation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnknownKey {
    pub line: usize,
    pub key: String,
    /// A known key that it may be a slip for.
    pub nearest: Option<String>,
}

/// Numbers of a cited sentence that the cited pages do not have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MissingNumbers {
    pub line: usize,
    pub sentence: String,
    pub source: String,
    pub numbers: Vec<String>,
}

/// Completes "the quotation cites SOURCE, but …".
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unfaithful(fault) => fault.fmt(f),
            Self::UnknownKey(key) => write!(f, "no bibliography has the key {key}"),
            Self::NoSuchFile(_) => f.write_str("there is no such file in the project"),
        }
    }
}

/// Completes "it was not checked: …".
impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCitation => f.write_str("it has no citation"),
            Self::UnknownWork => f.write_str("no bibliography has a work that fits its citation"),
            Self::NoFile(key) => write!(f, "there is no file for {key}"),
            Self::NotFetched => f.write_str("its address was not fetched"),
            Self::Unreadable(why) => write!(f, "its source cannot be read: {why}"),
            Self::UnreliablePage(page) => write!(f, "the text of {page} is unreliable"),
            Self::OwnTranslation => f.write_str("it is the author's own translation"),
        }
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 80;
        let words = String::from_iter(self.words.chars().take(SHOWN));
        let more = if words.len() < self.words.len() { "…" } else { "" };
        write!(f, "the quotation \"{words}{more}\" ")?;
        let source = self.source.as_ref().unwrap_or(&self.citation);
        let nearest = match &self.outcome {
            Outcome::Found(found) => {
                write!(f, "is in {source}")?;
                found.passage.page.iter().try_for_each(|page| write!(f, ", on {page}"))?;
                found.omissions.iter().try_for_each(|omission| write!(f, "; it {omission}"))?;
                return found.cautions.iter().try_for_each(|caution| write!(f, "; {caution}"));
            }
            Outcome::Refused { reason, nearest } => {
                write!(f, "cites {source}, but {reason}")?;
                nearest
            }
            Outcome::NotChecked { reason, nearest } => {
                if !source.is_empty() {
                    write!(f, "cites {source} and ")?;
                }
                write!(f, "was not checked: {reason}")?;
                nearest
            }
        };
        nearest.iter().try_for_each(|passage| write!(f, ". The nearest passage is {passage}"))
    }
}
