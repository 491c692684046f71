//! Word's `.docx`: reading it, changing a passage, and replacing whole paragraphs.
//!
//! A `Package` holds the XML parts, and each element remembers its bytes. A `Layout` turns them into
//! the lines that [`text`] gives, and each line remembers which element each of its words came from.
//! So [`edit`] and [`replace_segments`] are splices into the XML, and all else stays byte for byte.

mod edit;
mod inline;
mod layout;
mod line;
mod math;
mod package;
mod refusal;
mod rewrite;
mod segments;
mod splice;
mod styles;
mod symbols;
#[cfg(test)]
mod tests;
mod words;
mod xml;

pub use edit::{Passage, edit};
pub use layout::Place;
pub use refusal::Refusal;
pub use segments::{Segment, replace_segments, segments};
pub use splice::Revision;

use crate::Unreadable;

/// A line for each paragraph or table row of the body, and then the notes, comments, headers and
/// footers. `docs/word.md` lists the marks.
pub fn text(bytes: &[u8]) -> Result<String, Unreadable> {
    let package = package::Package::open(bytes)?;
    let text = layout::Layout::of(&package).text();
    if text.lines().all(|line| line.replace(inline::PICTURE, "").trim().is_empty()) {
        return Err(Unreadable::ScannedDocx);
    }
    Ok(text)
}
