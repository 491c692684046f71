//! What the team remembers.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use crewbook_app::search::{Search, search};
use crewbook_app::{Hit, Kind};
use crewbook_folder::Id;
use maud::{Markup, html};

use crate::Site;
use crate::page::{Section, page};
use crate::widgets::empty;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/memory", get(memory))
}

async fn memory(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let words = query.get("q").map_or("", |words| words.trim()).to_owned();
    let asked = Search { text: words.clone(), limit: 20, ..Search::default() };
    let found = if words.is_empty() {
        None
    } else {
        Some(search(&site.project, &site.machine, &asked, &crewbook_app::unobserved()).await)
    };
    page(&site, Section::Memory, move |crewbook| {
        let notes = crewbook.notes(None)?;
        Ok(html! {
            h1 { "Memory" }
            form.row action="memory" role="search" {
                input type="search" name="q" value=(words) aria-label="Search"
                    placeholder="Search conversations, tasks and documents";
                button.primary { "Search" }
            }
            @if let Some(found) = found.transpose()? {
                @for each in &found.hits { (hit(each)) }
                @if found.hits.is_empty() {
                    (empty("Nothing was found", "Try fewer words, or other ones."))
                }
            } @else {
                @for notes in &notes {
                    article.card {
                        h2 { (notes.agent) } p.said { (notes.text) } p.small.dim { (notes.file) }
                    }
                }
                @if notes.is_empty() {
                    (empty(
                        "Nothing is remembered yet",
                        "After a run, lessons come to your inbox. Those that you approve are kept here.",
                    ))
                }
            }
        })
    }).await
}

fn hit(hit: &Hit) -> Markup {
    let ends = [0]
        .into_iter()
        .chain(hit.highlights.iter().flat_map(|range| [range.start, range.end]))
        .chain([hit.snippet.len()])
        .collect::<Vec<_>>();
    html! {
        article.card {
            p.small.dim {
                span.badge { (hit.kind) } " "
                @if let (Kind::Tasks, Ok(task)) = (hit.kind, hit.id.parse::<Id>()) {
                    a href={ "run/" (task) } { (hit.source) }
                } @else {
                    (hit.source)
                }
                " · " (hit.place) " · " (hit.date)
            }
            p {
                @for (at, piece) in ends.windows(2).filter_map(|range| hit.snippet.get(range[0]..range[1])).enumerate() {
                    @if at % 2 == 1 { mark { (piece) } } @else { (piece) }
                }
            }
        }
    }
}
