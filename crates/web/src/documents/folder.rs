//! The page that lists one folder.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::Response;
use crewbook_app::files::Listed;
use maud::{Markup, html};
use serde::Deserialize;

use super::{Address, drop_form_for, encoded, size};
use crate::Site;
use crate::page::{Section, page};
use crate::widgets::{clock, empty};

/// How many entries are shown at once.
const AT_ONCE: usize = 500;

#[derive(Deserialize)]
pub(super) struct Folder {
    #[serde(default, rename = "in")]
    pub(super) path: String,
    /// How many entries to leave out at the start.
    #[serde(default)]
    after: usize,
}

pub(super) async fn show(State(site): State<Arc<Site>>, Query(folder): Query<Folder>) -> Response {
    page(&site, Section::Files, move |crewbook| {
        let Folder { path, after } = &folder;
        let (entries, next) = (crewbook.list_folder(path)?, after.saturating_add(AT_ONCE));
        Ok(html! {
            @match path.rsplit_once('/') {
                _ if path.is_empty() => h1 { "Files" },
                Some((parent, name)) => { (trail(parent)) h1 { (name) } }
                None => { (trail("")) h1 { (path) } }
            }
            @if crewbook.takes_files(path) { (drop_form_for(path)) }
            @if entries.is_empty() {
                (empty("No files yet", "What you add, and what the team makes, will be here."))
            } @else {
                ul.card.files {
                    @for entry in entries.iter().skip(*after).take(AT_ONCE) { (row(entry, path)) }
                }
            }
            @if entries.len() > next {
                p { a href={ (address(path)) "&after=" (next) } { "Show more (" (entries.len() - next) " left)" } }
            }
        })
    })
    .await
}

pub(super) fn address(folder: &str) -> String {
    format!("files?in={}", encoded(folder))
}

/// A link to `folder`, after one to each folder above it.
pub(super) fn trail(folder: &str) -> Markup {
    let ends = folder.match_indices('/').map(|(at, _)| at).chain([folder.len()]);
    html! {
        p.trail.dim {
            a href="files" { "Files" }
            @for above in ends.filter(|end| *end > 0).map(|end| &folder[..end]) {
                " / " a href=(address(above)) { (above.rsplit('/').next().unwrap_or(above)) }
            }
        }
    }
}

fn row(entry: &Listed, folder: &str) -> Markup {
    let (path, file) = (entry.path.as_str(), Address::of(&entry.path, None));
    let name = path.strip_prefix(folder).unwrap_or(path).trim_start_matches('/');
    html! {
        li id={ "file-" (encoded(path)) } {
            @match entry.size {
                None => {
                    span.kind.folder { "Folder" }
                    a.name href=(address(path)) { (name) }
                }
                Some(bytes) => {
                    (kind(name))
                    a.name href=(file.at("file")) { (name) }
                    span.facts.small.dim {
                        (size(bytes))
                        @if let Some(modified) = entry.modified {
                            span.modified { " · " (clock(modified, "%-d %b %Y %H:%M")) }
                        }
                    }
                    (file.download_link())
                }
            }
        }
    }
}

/// A label with the file's extension.
pub(super) fn kind(name: &str) -> Markup {
    let extension =
        name.rsplit_once('.').map(|(_, end)| end).filter(|end| (1..=5).contains(&end.len()));
    html! { span.kind aria-hidden="true" { (extension.unwrap_or("File")) } }
}
