//! What a document is, and what it says.

use serde::{Deserialize, Serialize};

use crate::page::Page;
use crate::{Format, Unreadable, docx, office, pdf};

/// Tells the kind from the bytes, so a wrong extension does no harm.
pub fn extract(bytes: &[u8]) -> Result<(Kind, Content), Unreadable> {
    let format = Format::of(bytes).ok_or(Unreadable::NotADocument)?;
    if format == Format::Pdf {
        return Ok((Kind::Pdf, Content::Pages(pdf::read(bytes)?)));
    }
    let (kind, text) = match office::kind(bytes) {
        Some(Kind::Docx) | None if format == Format::Zip => match docx::text(bytes) {
            Err(Unreadable::ScannedDocx) => (Kind::Docx, String::new()),
            text => (Kind::Docx, text?),
        },
        Some(kind) => (kind, office::text(bytes)?),
        None if office::is_locked(bytes) => return Err(Unreadable::Locked),
        None => return Err(Unreadable::NotADocument),
    };
    Ok((kind, Content::Text(text)))
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    Text(String),
    Pages(Vec<Page>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Pdf,
    Docx,
    Doc,
    Xlsx,
    Xls,
    Pptx,
    Ppt,
    Odt,
    Ods,
    Odp,
    Epub,
    Rtf,
}

impl Kind {
    const ALL: [Self; 12] = {
        use Kind::*;
        [Pdf, Docx, Doc, Xlsx, Xls, Pptx, Ppt, Odt, Ods, Odp, Epub, Rtf]
    };

    /// The kind that a file's name promises.
    pub fn named(name: &str) -> Option<Self> {
        let (_, extension) = name.rsplit_once('.')?;
        Self::ALL.into_iter().find(|kind| kind.extension().eq_ignore_ascii_case(extension))
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Pdf => "pdf",
            Self::Docx => "docx",
            Self::Doc => "doc",
            Self::Xlsx => "xlsx",
            Self::Xls => "xls",
            Self::Pptx => "pptx",
            Self::Ppt => "ppt",
            Self::Odt => "odt",
            Self::Ods => "ods",
            Self::Odp => "odp",
            Self::Epub => "epub",
            Self::Rtf => "rtf",
        }
    }
}
