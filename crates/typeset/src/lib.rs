//! Markdown, set as a Word file or a PDF.
//!
//! [`set`] parses the Markdown into a flat list of paragraphs and tables, which the `docx` and `pdf`
//! modules each lay out. A [`Reference`] is the owner's .docx, and gives the house style.
//! [`is_untouched`] tells a file that came from here from one that someone made or changed.
//! This crate works on bytes alone. It knows no project, and its caller hands it the pictures.

mod document;
mod docx;
mod mark;
mod markdown;
mod pdf;
mod picture;
#[cfg(test)]
mod tests;

use std::fmt;

pub use docx::Reference;
pub use mark::is_untouched;

/// The most Markdown that one document may have.
pub const MAX_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Docx,
    Pdf,
}

/// A finished file, and what its author should know about it.
#[derive(Debug)]
pub struct Set {
    pub bytes: Vec<u8>,
    pub remarks: Vec<Remark>,
}

/// Gives the bytes of the picture at a path, or says why not. It is never asked for a web address.
pub type Pictures<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, String>;

/// The same input always gives the same bytes.
pub fn set(
    markdown: &str,
    format: Format,
    reference: Option<&Reference>,
    pictures: Pictures,
) -> Result<Set, Error> {
    if markdown.len() > MAX_BYTES {
        return Err(Error::TooLong);
    }
    let (document, remarks) = markdown::parse(markdown, pictures)?;
    let page = reference.map(|reference| reference.page).unwrap_or_default();
    let bytes = match format {
        Format::Docx => docx::write(&document, page, reference)?,
        Format::Pdf => pdf::write(&document, page)?,
    };
    Ok(Set { bytes: mark::sign(bytes), remarks })
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the text is over the limit of 2 MB. Split it into several documents")]
    TooLong,
    #[error("the picture {path} cannot be used: {why}. Correct its path, or leave it out")]
    Picture { path: String, why: String },
    #[error(
        "the PDF's fonts lack {}. Replace them, or write a .docx, which takes any letter",
        named(.0)
    )]
    MissingLetters(Vec<char>),
    #[error("a table has {0} columns, which a page cannot hold. Split it, or turn it on its side")]
    TooManyColumns(usize),
    #[error("it is not a .docx as Word or LibreOffice saves one ({0})")]
    Reference(String),
    #[error("the file could not be put together: {0}")]
    Packing(String),
}

fn named(letters: &[char]) -> String {
    const MOST: usize = 30;
    let name = |letter: &char| format!("{letter} (U+{:04X})", u32::from(*letter));
    let list = Vec::from_iter(letters.iter().take(MOST).map(name)).join(", ");
    match letters.len().saturating_sub(MOST) {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

/// Something that did not come out as its author may expect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remark {
    PicturesNotFetched,
    HtmlShownAsText,
    UnusedNote(String),
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PicturesNotFetched => {
                f.write_str("Pictures on the web are not fetched, so each is a link.")
            }
            Self::HtmlShownAsText => {
                f.write_str("HTML other than <sub>, <sup> and <br> is shown as it was typed.")
            }
            Self::UnusedNote(label) => {
                write!(f, "The footnote [^{label}] is left out, as the body never refers to it.")
            }
        }
    }
}
