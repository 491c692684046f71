//! What came of looking a quotation up.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{PageNumber, PageRange};

#[derive(Debug, Clone, PartialEq)]
pub enum Lookup {
    Found(Found),
    Refused {
        fault: Fault,
        nearest: Option<Passage>,
    },
    /// The words were not found, but the text of this page cannot be relied on.
    Unreliable {
        page: PageNumber,
        nearest: Option<Passage>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub passage: Passage,
    pub omissions: Vec<Omission>,
    pub cautions: Vec<Caution>,
}

/// Words of the source, with the rest of their sentences.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub before: String,
    pub words: String,
    pub after: String,
    /// Where it starts, if the source has pages.
    pub page: Option<PageNumber>,
}

/// Words of the source that a quotation leaves out, and those that it puts in their place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Omission {
    pub omitted: String,
    pub inserted: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Fault {
    NotThere,
    WrongPage { cited: PageRange, actual: PageNumber },
    HidesNegation { word: String },
    AddsNegation { word: String },
    ChangesNumber,
    FarApart { words: usize },
}

/// What a reader should know of a quotation that was found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Caution {
    AfterNegation {
        word: String,
    },
    /// The source has no pages, or none that is numbered like the cited one.
    PageUnknown,
    Recognised,
}

impl Omission {
    pub(super) fn new(omitted: &str, inserted: &str) -> Self {
        let is_loose = |c: char| c.is_whitespace() || ".,;:".contains(c);
        Self { omitted: one_line(omitted.trim_matches(is_loose)), inserted: inserted.to_owned() }
    }
}

/// With one space for each run of white space.
pub(super) fn one_line(text: &str) -> String {
    let mut letters = Vec::from_iter(text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }));
    letters.dedup_by(|one, other| (*one, *other) == (' ', ' '));
    String::from_iter(letters)
}

impl fmt::Display for Passage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}{}{}\"", self.before, self.words, self.after)?;
        self.page.iter().try_for_each(|page| write!(f, ", on {page}"))
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&*self.omitted, &*self.inserted) {
            (omitted, "") => write!(f, "leaves out \"{omitted}\""),
            ("", inserted) => write!(f, "adds \"{inserted}\""),
            (omitted, inserted) => write!(f, "puts \"{inserted}\" for \"{omitted}\""),
        }
    }
}

/// Completes "the quotation cites SOURCE, but …".
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotThere => f.write_str("those words are not in it"),
            Self::WrongPage { cited, actual } => write!(f, "it is on {actual}, not on {cited}"),
            Self::HidesNegation { word } => write!(f, "it leaves out the source's \"{word}\""),
            Self::AddsNegation { word } => {
                write!(f, "it adds \"{word}\", which the source does not say")
            }
            Self::ChangesNumber => f.write_str("its insertion changes a number"),
            Self::FarApart { words } => {
                write!(f, "it joins passages that are {words} words apart. Quote them separately")
            }
        }
    }
}

impl fmt::Display for Caution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AfterNegation { word } => write!(f, "the source has \"{word}\" just before it"),
            Self::PageUnknown => f.write_str("its page number could not be checked"),
            Self::Recognised => f.write_str("the page's text was recognised from a scan"),
        }
    }
}
