//! A file as the text that an agent reads: plain text, PDF or Word.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};

pub use crewbook_documents::MAX_BYTES;
pub use crewbook_documents::pdf::READER_THREAD;
pub use crewbook_documents::picture::Picture;
use crewbook_documents::{Format, Unreadable, docx, pdf};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use super::encoding;
use crate::journal::Unit;
use crate::{Context, Error, Hash, Project, RelPath, Result, text};

const NOT_TEXT: &str = "it is not text, PDF or .docx";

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
        let mut bytes = Vec::new();
        open(project, path)?.read_to_end(&mut bytes).cannot(format_args!("read {path}"))?;
        let start = pdf_start(path, &bytes).unwrap_or(0);
        Self::from_bytes(project, &bytes[start..]).map_err(|why| unreadable(path, why))
    }

    /// The error says why the bytes are unreadable.
    pub fn from_bytes(project: &Project, bytes: &[u8]) -> Result<Self, &'static str> {
        match Format::of(bytes) {
            Some(Format::Pdf) => pages(project, bytes).map(Self::Pages).map_err(Unreadable::reason),
            Some(Format::Zip) => docx::text(bytes).map(Self::Text).map_err(Unreadable::reason),
            None => text::decode(bytes).map(Self::Text).ok_or(NOT_TEXT),
        }
    }

    /// Whether the name promises a document, so that failing to read it is worth a mention.
    pub fn is_named_like_one(path: &RelPath) -> bool {
        let name = path.name().to_lowercase();
        name.ends_with(".pdf") || name.ends_with(".docx")
    }
}

/// A document one line or page at a time, so that a large text file is never in memory as a whole.
pub struct Reader {
    pub unit: Unit,
    pub items: Box<dyn Iterator<Item = String>>,
    /// The name of a text file's encoding, unless that is UTF-8.
    pub encoding: Option<&'static str>,
}

impl Reader {
    pub fn open(project: &Project, path: &RelPath) -> Result<Self> {
        let mut file = BufReader::new(open(project, path)?);
        let start = file.fill_buf().cannot(format_args!("read {path}"))?;
        if Format::of(start).is_some() || pdf_start(path, start).is_some() {
            return Document::open(project, path).map(Self::from);
        }
        let text = Self::of_text(file).cannot(format_args!("read {path}"))?;
        text.ok_or_else(|| unreadable(path, NOT_TEXT))
    }

    fn of_text(mut file: BufReader<File>) -> io::Result<Option<Self>> {
        let encoding = match Encoding::for_bom(file.fill_buf()?) {
            Some((marked, _)) => marked,
            None => encoding::detect(&mut file)?,
        };
        file.rewind()?;
        let mut text =
            BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(file));
        if text.fill_buf()?.contains(&0) {
            return Ok(None);
        }
        let lines = text.lines().map_while(Result::ok);
        let lines = lines.flat_map(|line| line.split('\r').map(str::to_owned).collect::<Vec<_>>());
        let encoding = (encoding != UTF_8).then(|| encoding.name());
        Ok(Some(Self { unit: Unit::Lines, items: Box::new(lines), encoding }))
    }
}

impl From<Document> for Reader {
    fn from(document: Document) -> Self {
        let (unit, items) = match document {
            Document::Text(text) => (Unit::Lines, text.lines().map(str::to_owned).collect()),
            Document::Pages(pages) => (Unit::Pages, pages),
        };
        Self { unit, items: Box::new(items.into_iter()), encoding: None }
    }
}

/// `None` if the file is not an image.
pub fn picture(project: &Project, path: &RelPath) -> Result<Option<Picture>> {
    let (mut file, mut bytes) = (BufReader::new(open(project, path)?), Vec::new());
    if !Picture::starts(file.fill_buf().cannot(format_args!("read {path}"))?) {
        return Ok(None);
    }
    file.read_to_end(&mut bytes).cannot(format_args!("read {path}"))?;
    Picture::fit(&bytes).map(Some).map_err(|why| unreadable(path, why.reason()))
}

fn open(project: &Project, path: &RelPath) -> Result<File> {
    let full = project.path(path);
    let metadata = fs::metadata(&full).cannot(format_args!("read {path}"))?;
    if !metadata.is_file() {
        return Err(unreadable(path, "it is not an ordinary file"));
    }
    if metadata.len() > MAX_BYTES {
        return Err(unreadable(path, "it is over the limit of 100 MB"));
    }
    File::open(full).cannot(format_args!("read {path}"))
}

fn unreadable(path: &RelPath, why: &str) -> Error {
    Error::failed(format!("{path} is unreadable: {why}"))
}

/// Readers accept a little junk before a PDF's header, but source code may mention it too.
fn pdf_start(path: &RelPath, bytes: &[u8]) -> Option<usize> {
    let reach = if Document::is_named_like_one(path) { 1024 } else { 0 };
    (0..reach.min(bytes.len())).find(|at| Format::of(&bytes[*at..]) == Some(Format::Pdf))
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
