//! The text of documents, and images as models take them.
//!
//! [`Format::of`] tells whether some bytes may be a document. [`extract`] then gives its [`Kind`] and
//! its [`Content`], or says why it is [`Unreadable`]. That can take any amount of time and memory, so
//! callers run it in a process of its own. A [`picture::Picture`] is an image that every provider
//! takes. This crate works on bytes alone, and knows no project.

mod content;
pub mod docx;
pub mod notebook;
mod office;
pub mod page;
pub mod pdf;
pub mod picture;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::content::{Content, Kind, extract};

/// The largest document, and the largest part of one once it is unpacked.
pub const MAX_BYTES: u64 = 100 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Pdf,
    /// The files of Office and OpenDocument are such archives, and so is an EPUB.
    Zip,
    Rtf,
    /// The container of Office's older files, and of those that have a password.
    Compound,
}

impl Format {
    /// By how the bytes start, so a wrong or upper-case extension does no harm.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [b'%', b'P', b'D', b'F', b'-', ..] => Some(Self::Pdf),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            [b'{', b'\\', b'r', b't', b'f', ..] => Some(Self::Rtf),
            [0xD0, 0xCF, 0x11, 0xE0, 0xA1, 0xB1, 0x1A, 0xE1, ..] => Some(Self::Compound),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unreadable {
    NotADocument,
    Damaged,
    Locked,
    NoText,
    TooComplex,
    Crashed,
    Interrupted,
    NoProcess,
    DamagedPdf,
    NeedsPassword,
    ScannedPdf,
    TooSlow,
    NoThread,
    DamagedDocx,
    ScannedDocx,
    OtherArchive,
    UnpacksTooLarge,
    DamagedImage,
    HugeImage,
}

impl Unreadable {
    /// Completes the sentence "FILE is unreadable: …".
    pub fn reason(self) -> &'static str {
        match self {
            Self::NotADocument => "it is not text, or a kind of document that Crewbook reads",
            Self::Damaged => "the document is damaged",
            Self::Locked => "it needs a password. Save a copy without one",
            Self::NoText => "it has no text, and may hold only pictures",
            Self::TooComplex => "it is too large once it is unpacked. Save a part of it",
            Self::Crashed => "it needs more memory than its reader may use, or it is damaged",
            Self::Interrupted => "its reader was stopped from outside. Try again",
            Self::NoProcess => "no process could be started to read it",
            Self::DamagedPdf => "the PDF is damaged",
            Self::NeedsPassword => "the PDF needs a password",
            Self::ScannedPdf => {
                "no page has text that can be extracted, so it is probably a scan. Read its `pages` \
                 with `image`, or install tesseract"
            }
            Self::TooSlow => "extracting its text took over two minutes",
            Self::NoThread => "no thread could be started",
            Self::DamagedDocx => "the .docx is damaged",
            Self::ScannedDocx => "it has no text, and may hold only scanned images",
            Self::OtherArchive => "it is an archive, not a document. Unpack it first",
            Self::UnpacksTooLarge => "it unpacks to over the limit of 100 MB",
            Self::DamagedImage => "the image is damaged",
            Self::HugeImage => "the image is over the limit of 512 MB once it is unpacked",
        }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reason())
    }
}

impl std::error::Error for Unreadable {}
