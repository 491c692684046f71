//! A file as the text that an agent reads: plain text, PDF or Word.

use std::fs;

pub use crewbook_documents::MAX_BYTES;
pub use crewbook_documents::pdf::READER_THREAD;
use crewbook_documents::{Format, Unreadable, docx, pdf};
use serde::{Deserialize, Serialize};

use crate::{Context, Error, Hash, Project, RelPath, Result, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Document {
    Text(String),
    /// A page with no text, such as a scanned one, is empty.
    Pages(Vec<String>),
}

impl Document {
    /// The kind is told from the content, so a wrong or upper-case extension does no harm.
    pub fn open(project: &Project, path: &RelPath) -> Result<Self> {
        let full = project.path(path);
        let metadata = fs::metadata(&full).cannot(format_args!("read {path}"))?;
        let unreadable = |why: &str| Error::failed(format!("{path} is unreadable: {why}"));
        if !metadata.is_file() {
            return Err(unreadable("it is not an ordinary file"));
        }
        if metadata.len() > MAX_BYTES {
            return Err(unreadable("it is over the limit of 100 MB"));
        }
        let bytes = fs::read(&full).cannot(format_args!("read {path}"))?;
        // Readers accept a little junk before a PDF's header, but source code may mention it too.
        let reach = if Self::is_named_like_one(path) { 1024 } else { 0 };
        let start =
            (0..reach.min(bytes.len())).find(|at| Format::of(&bytes[*at..]) == Some(Format::Pdf));
        Self::from_bytes(project, &bytes[start.unwrap_or(0)..]).map_err(unreadable)
    }

    /// The error says why the bytes are unreadable.
    pub fn from_bytes(project: &Project, bytes: &[u8]) -> Result<Self, &'static str> {
        match Format::of(bytes) {
            Some(Format::Pdf) => pages(project, bytes).map(Self::Pages).map_err(Unreadable::reason),
            Some(Format::Zip) => docx::text(bytes).map(Self::Text).map_err(Unreadable::reason),
            None => text::decode(bytes).map(Self::Text).ok_or("it is not text, PDF or .docx"),
        }
    }

    /// Whether the name promises a document, so that failing to read it is worth a mention.
    pub fn is_named_like_one(path: &RelPath) -> bool {
        let name = path.name().to_lowercase();
        name.ends_with(".pdf") || name.ends_with(".docx")
    }
}

/// Extraction is slow and a document is read in many parts, so its pages are cached.
fn pages(project: &Project, bytes: &[u8]) -> Result<Vec<String>, Unreadable> {
    let cache = project.cache(format!("pdf-1/{}.json", Hash::of(bytes)));
    let cached = fs::read(&cache).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let pages: Vec<String> = match cached {
        Some(pages) => pages,
        None => {
            let pages = pdf::pages(bytes)?;
            let _ = project.replace(&cache, serde_json::json!(pages).to_string().as_bytes());
            pages
        }
    };
    if pages.iter().all(String::is_empty) {
        return Err(Unreadable::ScannedPdf);
    }
    Ok(pages)
}
