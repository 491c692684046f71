//! `Read`.

use std::ops::RangeInclusive;

use crewbook_bibliography::{Bibliography, typed};
use crewbook_folder::change::MAX_KEPT_BYTES;
use crewbook_folder::document::{self, ALL_PAGES, Picture, Reader};
use crewbook_folder::journal::{Reading, Unit};
use crewbook_folder::{Hash, Project, RelPath};
use crewbook_gate::{Action, Outcome, Tool, input};
use serde_json::json;

use super::parts::{self, Part, Style};
use super::{Attempt, BLIND, Made, Worked, blocking, find, mistake};
use crate::{Desk, Toolbox};

const SOURCES: [&str; 10] =
    ["pdf", "docx", "odt", "rtf", "epub", "pptx", "html", "htm", "txt", "md"];
const MOST_PICTURES: u64 = 4;
/// About what the picture of a page costs.
const PICTURE_TOKENS: u64 = 1900;

impl<D: Desk> Toolbox<'_, D> {
    pub(super) async fn read(&self, attempt: &Attempt<'_>) -> Worked {
        let input::Read { file_path, selection, image } = attempt.input()?;
        let path = self.enter(attempt, &file_path, Action::Read)?;
        let (project, style, readable) =
            (self.resolver.project.clone(), self.style(), self.desk.readable(Tool::Read));
        let sees = self.sees();
        blocking(move || {
            let full = project.path(&path);
            if full.is_dir() {
                return Err(mistake(format!("{path} is a folder. List it with Glob.")));
            }
            if !full.exists() {
                return Err(mistake(find::no_such_file(&project, &path, readable)));
            }
            match document::picture(&project, &path).map_err(mistake)? {
                Some(picture) if sees => return Ok(Made::showing(&path, picture)),
                Some(_) => return Err(mistake(format!("{path} is an image. {BLIND}"))),
                None => {}
            }
            let wanted = parts::pages(selection.pages.as_ref());
            if image == Some(true) {
                if !sees {
                    return Err(mistake(format!("{BLIND} Read {path} without `image`.")));
                }
                return pictures_of_pages(&project, &path, wanted.map_err(mistake)?, style);
            }
            // Taken first, so that an edit in between can only make the agent read again.
            let small =
                full.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_KEPT_BYTES);
            let copy = small.then(|| std::fs::read(&full).ok()).flatten().map(Hash::of);
            let reader =
                Reader::open(&project, &path, wanted.unwrap_or(ALL_PAGES)).map_err(mistake)?;
            let mut part =
                parts::part(path.as_str(), reader, &selection, style).map_err(mistake)?;
            if document::is_notebook(path.name()) {
                part.text += " [The file itself is JSON, which Edit matches and Write must give.]";
            }
            part.text.extend(how_to_cite(&project, &path, readable));
            Ok(Made::reading(part, copy))
        })
        .await
    }
}

/// Names the key of a file that the bibliography knows.
fn how_to_cite(
    project: &Project,
    path: &RelPath,
    readable: impl Fn(&RelPath) -> bool,
) -> Option<String> {
    // Code is read far more often than sources are, and need not wait for the search.
    let extension = path.name().rsplit_once('.')?.1.to_lowercase();
    SOURCES.contains(&extension.as_str()).then_some(())?;
    let bibliography = Bibliography::load_readable(project, readable);
    let key = typed(&bibliography.work_in(project, path)?.key);
    Some(format!(" [Cite this source as [{key}], or with a page as [{key}, p. N].]"))
}

fn pictures_of_pages(
    project: &Project,
    path: &RelPath,
    wanted: RangeInclusive<usize>,
    style: Style,
) -> Worked {
    let (first, most) = (*wanted.start(), (style.tokens / PICTURE_TOKENS).clamp(1, MOST_PICTURES));
    let shown = first..=first.saturating_add(most as usize - 1).min(*wanted.end());
    let (pictures, total) = document::pictures_of_pages(project, path, shown).map_err(mistake)?;
    if pictures.is_empty() {
        return Err(mistake(format!("{path} has only {total} pages.")));
    }
    let last = first + pictures.len() - 1;
    let rest =
        (last < total).then(|| json!({ "pages": format!("{}-{total}", last + 1), "image": true }));
    let end =
        rest.as_ref().map_or(", to the end".to_owned(), |next| format!(". Go on with {next}"));
    let text = format!("[{path}: pictures of pages {first}-{last} of {total}{end}]");
    let reading =
        Reading { source: path.to_string(), unit: Unit::Pages, first, last, total, copy: None };
    Ok(Made { pictures, ..Made::reading(Part { text, reading, rest }, None) })
}

impl Made {
    fn showing(path: &RelPath, picture: Picture) -> Self {
        let ((width, height), (wide, high)) = (picture.full_size, picture.size);
        let scaled = format!(", shown at {wide} × {high}");
        let scaled = if picture.size == picture.full_size { "" } else { &scaled };
        let text = format!("[{path}: an image of {width} × {height} pixels{scaled}]");
        Self { pictures: vec![picture], ..Outcome::Done(text).into() }
    }
}
