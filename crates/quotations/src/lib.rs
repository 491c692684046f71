//! Finds the quotations in a text, and looks each up in its source.
//!
//! [`check`] goes through a document, and asks a [`Library`] for what it cites.
//! A [`Source`] is the text of what was cited. [`Source::look_up`] says whether a quotation's words
//! are in it and on the cited [`PageRange`], as a [`Lookup`]. This crate works on text alone, and
//! knows neither files nor bibliographies.

mod check;
mod citation;
mod library;
mod lookup;
mod pages;
mod report;
mod syntax;
mod words;
mod work;

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($pattern:expr) => {
        std::sync::LazyLock::new(|| {
            #[allow(clippy::unwrap_used, reason = "the pattern is a literal, which tests compile")]
            regex::Regex::new($pattern).unwrap()
        })
    };
}
pub(crate) use pattern;

pub use self::check::check;
pub use self::library::{Library, Opened};
pub use self::lookup::{Caution, Fault, Found, Lookup, Omission, Passage, Source};
pub use self::pages::{PageNumber, PageRange};
pub use self::report::{Checked, MissingNumbers, Obstacle, Outcome, Refusal, Report, UnknownKey};
pub use self::syntax::Syntax;
pub use self::work::Work;
