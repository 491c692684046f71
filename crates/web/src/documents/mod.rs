//! The project's files: adding, listing, reading and downloading them, and what a run left.

mod folder;
mod outputs;
mod reader;
mod transfer;
mod word;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::response::Response;
use axum::routing::get;
use crewbook_app::Crewbook;
use crewbook_app::files::FileCopy;
use crewbook_folder::{Id, Result, text};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

pub(crate) use self::outputs::outputs;
use self::reader::Reader;
pub(crate) use self::transfer::{drop_form, drop_form_for};
use crate::Site;
use crate::page::{Section, page};

pub(crate) fn routes() -> Router<Arc<Site>> {
    let limit = DefaultBodyLimit::max(transfer::MAX_BODY_BYTES);
    Router::new()
        .route("/files", get(folder::show).post(transfer::upload).layer(limit))
        .route("/file", get(file))
        .route("/download", get(transfer::download))
}

/// One version of a file, and the place in it to open at.
#[derive(Default, Deserialize)]
struct Address {
    path: String,
    /// With none, the file as it is now.
    run: Option<Id>,
    find: Option<String>,
    /// Counted from the file's first.
    page: Option<usize>,
}

impl Address {
    fn of(path: impl ToString, run: Option<Id>) -> Self {
        Self { path: path.to_string(), run, ..Self::default() }
    }

    /// `route` is `file` or `download`.
    fn at(&self, route: &str) -> String {
        let options = [
            self.run.map(|run| format!("&run={run}")),
            self.page.map(|page| format!("&page={page}")),
            self.find.as_deref().map(|words| format!("&find={}", encoded(words))),
        ];
        format!(
            "{route}?path={}{}",
            encoded(&self.path),
            String::from_iter(options.into_iter().flatten())
        )
    }

    fn open(&self, crewbook: &Crewbook) -> Result<FileCopy> {
        match self.run {
            Some(run) => crewbook.file_left_by(run, &self.path),
            None => crewbook.file(&self.path),
        }
    }

    fn download_link(&self) -> Markup {
        html! {
            a.download href=(self.at("download")) aria-label={ "Download " (self.path) } { "Download" }
        }
    }
}

async fn file(State(site): State<Arc<Site>>, Query(address): Query<Address>) -> Response {
    page(&site, Section::Files, move |crewbook| {
        let copy = address.open(crewbook)?;
        let parent = copy.path.as_str().rsplit_once('/').map_or("", |(parent, _)| parent);
        Ok(html! {
            (folder::trail(parent))
            div.row {
                h1 { (copy.path.name()) }
                span.dim { (size(copy.bytes.len() as u64)) }
                (Address::of(&copy.path, address.run).download_link())
            }
            @if let Some(run) = address.run {
                p.dim {
                    "As " a href={ "run/" (run) } { "its run" } " left it. "
                    @if !crewbook.is_current(&copy) { (outputs::since(crewbook, &copy.path)) }
                }
            }
            article.card.sheet { (Reader::whole(crewbook, &copy, &address).show()?) }
        })
    })
    .await
}

/// For a part of an address.
pub(crate) fn encoded(text: &str) -> String {
    const SPECIAL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(text, SPECIAL).to_string()
}

fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => text::count(bytes as usize, "byte"),
        1024..1_048_576 => format!("{} KB", bytes >> 10),
        _ => format!("{:.1} MB", bytes as f64 / 1_048_576.0),
    }
}
