//! A file as the text that an agent reads, whether it is plain text or a document.

mod cache;
mod child;
mod extractor;
mod reader;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;

pub use crewbook_documents::MAX_BYTES;
pub use crewbook_documents::notebook::is_named_like_one as is_notebook;
pub use crewbook_documents::page::{Page, Reliability};
pub use crewbook_documents::picture::Picture;
use crewbook_documents::{Content, Format, Kind, Unreadable, notebook};
use serde::{Deserialize, Serialize};

pub use self::cache::edition;
pub use self::child::{EXTRACT, serve};
pub use self::extractor::{Extractor, READER_THREAD};
pub use self::reader::{Paged, Reader};
use crate::{Context, Error, Project, RelPath, Result, text};

pub const ALL_PAGES: RangeInclusive<usize> = 1..=usize::MAX;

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
        Extracted::open(project, path, ALL_PAGES).map(|all| Self::from(&all))
    }

    /// The error says why the bytes are unreadable.
    pub fn from_bytes(project: &Project, bytes: &[u8]) -> Result<Self, &'static str> {
        Extracted::from_bytes(project, "", bytes, ALL_PAGES).map(|all| Self::from(&all))
    }

    /// Whether the name promises a document, so that failing to read it is worth a mention.
    pub fn is_named_like_one(path: &RelPath) -> bool {
        Kind::named(path.name()).is_some() || notebook::is_named_like_one(path.name())
    }
}

impl From<&Extracted> for Document {
    fn from(extracted: &Extracted) -> Self {
        match extracted {
            Extracted::Text(text) => Self::Text(text.clone()),
            Extracted::Pages(paged) => Self::Pages(paged.pages.iter().map(whole).collect()),
        }
    }
}

/// As a [`Document`], with all that is known of each page.
#[derive(Debug, Clone)]
pub enum Extracted {
    Text(String),
    Pages(Paged),
}

impl Extracted {
    /// Of the scanned pages, the first few among those `wanted` are recognised.
    pub fn open(project: &Project, path: &RelPath, wanted: RangeInclusive<usize>) -> Result<Self> {
        Self::from_bytes(project, path.name(), &read(project, path)?, wanted)
            .map_err(|why| unreadable(path, why))
    }

    /// `name` is the file's. The error says why the bytes are unreadable.
    pub fn from_bytes(
        project: &Project,
        name: &str,
        bytes: &[u8],
        wanted: RangeInclusive<usize>,
    ) -> Result<Self, &'static str> {
        let bytes = without_junk(name, bytes);
        if Format::of(bytes).is_none() {
            let text = text::decode(bytes).ok_or(Unreadable::NotADocument.reason())?;
            // A broken notebook comes as it is, so that it can be mended.
            let cells = notebook::is_named_like_one(name).then(|| notebook::cells(&text));
            return Ok(Self::Text(cells.flatten().unwrap_or(text)));
        }
        match cache::content(project, bytes).map_err(Unreadable::reason)?.1 {
            Content::Text(text) if text.trim().is_empty() => Err(Unreadable::NoText.reason()),
            Content::Text(text) => Ok(Self::Text(text)),
            Content::Pages(pages) => {
                let is_all = wanted == ALL_PAGES;
                let paged = cache::recognise(project, bytes, pages, wanted);
                let is_empty = paged.pages.iter().all(|page| whole(page).is_empty());
                if is_empty && is_all && paged.unrecognised.is_empty() {
                    return Err(Unreadable::ScannedPdf.reason());
                }
                Ok(Self::Pages(paged))
            }
        }
    }
}

/// All the text of a page.
pub fn whole(page: &Page) -> String {
    let parts = [&page.body, &page.footnotes, &page.margins].map(|part| part.trim_end());
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Pictures of the `wanted` pages of a PDF, as far as it has them, and how many pages it has.
pub fn pictures_of_pages(
    project: &Project,
    path: &RelPath,
    wanted: RangeInclusive<usize>,
) -> Result<(Vec<Picture>, usize)> {
    let bytes = read(project, path)?;
    let bytes = without_junk(path.name(), &bytes);
    let failed = |why: Unreadable| unreadable(path, why.reason());
    let content = (Format::of(bytes) == Some(Format::Pdf)).then(|| cache::content(project, bytes));
    let Some((_, Content::Pages(pages))) = content.transpose().map_err(failed)? else {
        return Err(Error::failed(format!(
            "{path} is not a PDF, so it has no pages to show. Read it without `image`."
        )));
    };
    let numbers = wanted.take_while(|number| *number <= pages.len());
    let pictures: Result<_, _> = numbers.map(|number| extractor::render(bytes, number)).collect();
    Ok((pictures.map_err(failed)?, pages.len()))
}

/// Why the file does not open as what its name says, if that is certain.
pub fn fault(project: &Project, path: &RelPath) -> Option<String> {
    let extension = path.as_ref().extension()?.to_str()?.to_lowercase();
    let is_image = matches!(&*extension, "png" | "jpg" | "jpeg" | "gif" | "webp");
    let bytes =
        (is_image || Document::is_named_like_one(path)).then(|| read(project, path))?.ok()?;
    let bytes = without_junk(path.name(), &bytes);
    let why = match Kind::named(path.name()) {
        None if is_image && Picture::is_saved_as(bytes, &extension) => {
            Picture::fit(bytes).err().filter(|why| *why == Unreadable::DamagedImage)?.to_string()
        }
        None if is_image => "its content is of another kind".to_owned(),
        None => match text::decode(bytes).and_then(|json| notebook::cells(&json)) {
            Some(_) => return None,
            None => "it is not JSON with a list of cells".to_owned(),
        },
        Some(_) if Format::of(bytes).is_none() => "its content is of another kind".to_owned(),
        Some(named) => match cache::content(project, bytes) {
            Ok((found, _)) if found == named => return None,
            Ok((found, _)) => format!("it is a .{} file", found.extension()),
            Err(
                why @ (Unreadable::Damaged
                | Unreadable::DamagedPdf
                | Unreadable::DamagedDocx
                | Unreadable::NotADocument),
            ) => why.to_string(),
            Err(Unreadable::OtherArchive) => "it is some other archive".to_owned(),
            // A password or a limit of ours says nothing against the file.
            Err(_) => return None,
        },
    };
    Some(format!("does not open as a .{extension} file: {why}"))
}

/// One version of a document as text to compare. `None` unless its name and its bytes both are a
/// document's, so that no other file can hide its content from a diff.
pub fn comparable(project: &Project, path: &RelPath, bytes: &[u8]) -> Option<String> {
    Kind::named(path.name())?;
    let bytes = without_junk(path.name(), bytes);
    Format::of(bytes)?;
    Some(match cache::content(project, bytes).ok()?.1 {
        Content::Text(text) => format!("{}\n", text.trim_end()),
        Content::Pages(pages) => pages.iter().map(|page| whole(page) + "\n").collect(),
    })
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

fn read(project: &Project, path: &RelPath) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(project, path)?.read_to_end(&mut bytes).cannot(format_args!("read {path}"))?;
    Ok(bytes)
}

/// Readers accept a little junk before a PDF's header, but source code may mention it too.
fn without_junk<'a>(name: &str, bytes: &'a [u8]) -> &'a [u8] {
    let reach = if Kind::named(name).is_some() && Format::of(bytes).is_none() { 1024 } else { 0 };
    let mut rests = (0..reach.min(bytes.len())).map(|at| &bytes[at..]);
    // An editor may put a byte order mark before an RTF file.
    rests.find(|rest| matches!(Format::of(rest), Some(Format::Pdf | Format::Rtf))).unwrap_or(bytes)
}
