//! Translating a document by segments: all of it that needs no model.
//!
//! A [`Document`] is cut into segments, which are text with numbered tags where its formatting was.
//! A [`Worksheet`] joins each segment to its terms from the [`Glossary`] and its match in the
//! [`Memory`]. It words the briefs of the translator and the reviewer, checks the [`Draft`]s of the
//! one and scores the [`Mark`]s of the other. The document then takes the translations back.
//! This crate works on bytes alone. It knows no project and no task.

mod briefs;
mod checks;
mod document;
mod glossary;
mod inflection;
mod language;
mod markdown;
mod memory;
mod mqm;
mod numbers;
mod table;
mod tagged;
mod worksheet;

pub use self::document::{Document, Format};
pub use self::glossary::Glossary;
pub use self::language::Language;
pub use self::memory::Memory;
pub use self::mqm::Mark;
pub use self::worksheet::{Draft, Worksheet};
