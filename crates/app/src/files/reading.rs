//! What a file says, in the form that suits its kind.

use std::ops::RangeInclusive;

use crewbook_folder::document::{Extracted, Page, Picture};
use crewbook_folder::{RelPath, document};

use super::FileCopy;
use crate::Crewbook;

/// The pages whose text is recognised if they are scans. Any other scan is shown as a page without text.
const RECOGNISED: RangeInclusive<usize> = 1..=1000;

#[derive(Debug, Clone)]
pub enum Reading {
    Markdown(String),
    /// A line for each paragraph, with the marks that `docs/word.md` lists.
    Word(String),
    Pages(Vec<Page>),
    /// The first row has the headings.
    Table(Vec<Vec<String>>),
    Prose(String),
    Code(String),
    Picture,
    /// Why it cannot be read.
    Unreadable(&'static str),
}

impl FileCopy {
    /// The media type of a picture that browsers show.
    pub fn picture_type(&self) -> Option<&'static str> {
        let kinds = [
            ("png", "image/png"),
            ("jpg", "image/jpeg"),
            ("gif", "image/gif"),
            ("webp", "image/webp"),
        ];
        let found = kinds.into_iter().find(|(kind, _)| Picture::is_saved_as(&self.bytes, kind));
        let drawing = || (extension(&self.path) == "svg").then_some("image/svg+xml");
        found.map(|(_, media_type)| media_type).or_else(drawing)
    }
}

impl Reading {
    /// Whether the name promises something to read or to look at, and not code.
    pub fn suits(path: &RelPath) -> bool {
        let others =
            ["md", "markdown", "txt", "csv", "tsv", "png", "jpg", "jpeg", "gif", "webp", "svg"];
        document::Document::is_named_like_one(path) || others.contains(&&*extension(path))
    }
}

impl Crewbook {
    pub fn read(&self, copy: &FileCopy) -> Reading {
        let FileCopy { path, bytes } = copy;
        if copy.picture_type().is_some() {
            return Reading::Picture;
        }
        let text = match Extracted::from_bytes(self.project(), path.name(), bytes, RECOGNISED) {
            Ok(Extracted::Text(text)) => text,
            Ok(Extracted::Pages(paged)) => return Reading::Pages(paged.pages),
            Err(why) => return Reading::Unreadable(why),
        };
        match &*extension(path) {
            "docx" => Reading::Word(text),
            "md" | "markdown" => Reading::Markdown(text),
            "csv" | "tsv" => rows(&text).map_or(Reading::Code(text), Reading::Table),
            "txt" => Reading::Prose(text),
            "ipynb" => Reading::Code(text),
            _ if document::Document::is_named_like_one(path) => Reading::Markdown(text),
            _ => Reading::Code(text),
        }
    }
}

fn extension(path: &RelPath) -> String {
    path.as_ref().extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Spreadsheets part their cells with semicolons where the comma is the decimal mark.
fn rows(text: &str) -> Option<Vec<Vec<String>>> {
    let headings = text.lines().next()?;
    let uses = |mark: &u8| headings.bytes().filter(|byte| byte == mark).count();
    let delimiter = [b';', b'\t', b','].into_iter().max_by_key(uses)?;
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    reader.records().map(|row| Some(row.ok()?.iter().map(str::to_owned).collect())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_parted_by_the_mark_that_its_headings_use() {
        assert_eq!(rows("a;b\n1,5;\"x;y\"").unwrap(), [["a", "b"], ["1,5", "x;y"]]);
        assert_eq!(rows("a\tb\n1\t2").unwrap(), [["a", "b"], ["1", "2"]]);
        assert_eq!(rows("a\n1;2").unwrap(), [["a"], ["1;2"]]);
    }
}
