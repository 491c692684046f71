//! Extraction is slow and a document is read in many parts, so what comes of it is kept by hash.
//! So is a failure, or one bad file would cost every search its time limit.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crewbook_documents::{Content, Kind, Unreadable};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::extractor::{self, Tesseract};
use super::{Page, Paged, Reliability};
use crate::{Hash, Project};

/// Change it when any reader gives other text than before.
const FOLDER: &str = "documents-1";
/// Each page takes seconds.
const RECOGNISED_AT_ONCE: usize = 20;

/// Changes when the same file could come out as other text.
pub fn edition(project: &Project) -> String {
    format!("{FOLDER}{}", if Tesseract::path(project).is_some() { " tesseract" } else { "" })
}

pub(super) fn content(project: &Project, bytes: &[u8]) -> Result<(Kind, Content), Unreadable> {
    let file = project.cache(format!("{FOLDER}/{}.json", Hash::of(bytes)));
    load(&file).unwrap_or_else(|| keep(project, &file, extractor::extract(bytes)))
}

/// Replaces the text of scanned and garbled pages: those that were recognised before, and the
/// first few that are `wanted`.
pub(super) fn recognise(
    project: &Project,
    bytes: &[u8],
    mut pages: Vec<Page>,
    wanted: RangeInclusive<usize>,
) -> Paged {
    let is_poor =
        |page: &Page| matches!(page.reliability, Reliability::Garbled | Reliability::Textless);
    let mut unrecognised = Vec::new();
    let Some(tesseract) = pages.iter().any(is_poor).then(|| Tesseract::find(project)).flatten()
    else {
        return Paged { pages, unrecognised };
    };
    let key = Hash::of(format!("{} {}", Hash::of(bytes), tesseract.languages));
    let file = |number| -> PathBuf { project.cache(format!("{FOLDER}/{key}-{number}.json")) };
    let mut left = RECOGNISED_AT_ONCE;
    for (number, page) in (1..).zip(&mut pages).filter(|(_, page)| is_poor(page)) {
        let is_due = wanted.contains(&number) && left > 0;
        left -= usize::from(is_due);
        let fresh =
            || keep(project, &file(number), extractor::recognise(bytes, number, &tesseract));
        match load(&file(number)).or_else(|| is_due.then(fresh)) {
            Some(Ok(body)) if !body.is_empty() => {
                let label = page.label.take();
                *page =
                    Page { label, body, reliability: Reliability::Recognised, ..Page::default() };
            }
            Some(_) => {}
            None => unrecognised.push(number),
        }
    }
    Paged { pages, unrecognised }
}

fn load<T: DeserializeOwned>(file: &Path) -> Option<Result<T, Unreadable>> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn keep<T: Serialize>(
    project: &Project,
    file: &Path,
    result: Result<T, Unreadable>,
) -> Result<T, Unreadable> {
    let is_passing = matches!(
        result,
        Err(Unreadable::NoProcess | Unreadable::NoThread | Unreadable::Interrupted)
    );
    if !is_passing && let Ok(json) = serde_json::to_vec(&result) {
        // A read-only project does without.
        let _ = project.replace(file, &json);
    }
    result
}
