//! What became of each quotation in a text.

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
