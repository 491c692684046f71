//! The quotations in a project's documents, for `finish` and for `verify`.
//!
//! [`Sources`] opens what a document cites and checks the document against it. A [`Tally`] counts
//! what came of that, and each [`Finding`] is one thing to tell the owner or the agent.

mod findings;
mod sources;
mod tally;

use std::borrow::Cow;
use std::path::Path;
use std::{fs, io};

use crewbook_folder::Project;
use crewbook_folder::document::{ALL_PAGES, Extracted, MAX_BYTES};

pub use self::findings::{Finding, Rule};
pub use self::sources::{Reader, Sources};
pub use self::tally::Tally;

/// The most text that a source, or a document that cites one, may have.
const MAX_TEXT_BYTES: usize = 10 << 20;
const TOO_LONG: &str = "its text is over the limit of 10 MB";

/// The text in which to look for quotations. The error says why there is none.
pub fn text_at(project: &Project, file: &Path) -> Result<String, String> {
    Ok(text_of(project, &name_of(file), &read(file)?)?)
}

fn read(file: &Path) -> Result<Vec<u8>, String> {
    match fs::metadata(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err("there is no such file".to_owned())
        }
        Ok(found) if !found.is_file() => Err("it is not an ordinary file".to_owned()),
        Ok(found) if found.len() > MAX_BYTES => Err("it is over the limit of 100 MB".to_owned()),
        _ => fs::read(file).map_err(|error| error.to_string()),
    }
}

fn name_of(file: &Path) -> Cow<'_, str> {
    file.file_name().unwrap_or_default().to_string_lossy()
}

/// As [`text_at`], for a version that is not on the disk.
pub fn text_of(project: &Project, name: &str, bytes: &[u8]) -> Result<String, &'static str> {
    Ok(match extract(project, name, bytes)? {
        Extracted::Text(text) => text,
        Extracted::Pages(paged) => {
            // A quotation may run over a page's end, so no note or running head may come between.
            let bodies = paged.pages.iter().map(|page| page.body.trim_end().to_owned());
            let notes = paged.pages.iter().map(|page| format!("\n{}", page.footnotes));
            Vec::from_iter(bodies.chain(notes)).join("\n")
        }
    })
}

fn extract(project: &Project, name: &str, bytes: &[u8]) -> Result<Extracted, &'static str> {
    let extracted = Extracted::from_bytes(project, name, bytes, ALL_PAGES)?;
    let size = match &extracted {
        Extracted::Text(text) => text.len(),
        Extracted::Pages(paged) => paged.pages.iter().map(|page| page.body.len()).sum(),
    };
    if size > MAX_TEXT_BYTES { Err(TOO_LONG) } else { Ok(extracted) }
}
