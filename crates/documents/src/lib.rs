//! The text of PDF and Word files, and images as models take them.
//!
//! [`Format::of`] tells what some bytes are. [`pdf::pages`] and [`docx::text`] then give their text,
//! or say why they are [`Unreadable`]. A [`picture::Picture`] is an image that every provider takes.
//! This crate works on bytes alone, and knows no project.

pub mod docx;
pub mod page;
pub mod pdf;
pub mod picture;

use std::fmt;

/// The largest document, and the largest part of one once it is unpacked.
pub const MAX_BYTES: u64 = 100 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Pdf,
    /// A `.docx` is one.
    Zip,
}

impl Format {
    /// By how the bytes start, so a wrong or upper-case extension does no harm.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [b'%', b'P', b'D', b'F', b'-', ..] => Some(Self::Pdf),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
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
            Self::DamagedPdf => "the PDF is damaged",
            Self::NeedsPassword => "the PDF needs a password",
            Self::ScannedPdf => {
                "no page has text that can be extracted, so it is probably a scan. It needs OCR"
            }
            Self::TooSlow => "extracting its text took over two minutes",
            Self::NoThread => "no thread could be started",
            Self::DamagedDocx => "the .docx is damaged",
            Self::ScannedDocx => "it has no text, and may hold only scanned images",
            Self::OtherArchive => "it is an archive, not text, PDF or .docx",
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
