//! Search over everything that the project keeps. Each result is a link.

mod records;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::get;
use crewbook_app::records::{Destination, Match, Results};
use crewbook_app::search::Search;
use crewbook_app::{Hit, Kind};
use crewbook_folder::{Id, text};
use maud::{Markup, html};

use crate::documents::encoded;
use crate::page::{Section, page};
use crate::paging::Paging;
use crate::widgets::empty;
use crate::{Site, memory};

const HITS_A_PAGE: usize = 20;
/// How many words of a match its link carries, to find the place by.
const PASSAGE_WORDS: usize = 6;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/search", get(show)).merge(records::routes())
}

pub(crate) async fn show(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
    Query(paging): Query<Paging>,
) -> Response {
    page(&site, Section::Search, move |crewbook| {
        let words = query.get("q").map_or("", |words| words.trim());
        let only = query.get("in").filter(|kind| !kind.is_empty());
        let only: Option<Kind> = only.map(|kind| kind.parse()).transpose()?;
        let search = Search {
            text: words.to_owned(),
            kinds: only.into_iter().collect(),
            limit: HITS_A_PAGE,
            ..Search::default()
        };
        Ok(html! {
            h1 { "Search" }
            form.row action="search" role="search" {
                input type="search" name="q" value=(words) aria-label="Words to find"
                    placeholder="Conversations, tasks, memory and documents";
                select name="in" aria-label="Where to look" {
                    option value="" { "Everywhere" }
                    @for kind in Kind::ALL {
                        option value=(kind) selected[only == Some(kind)] { (name_of(kind)) }
                    }
                }
                button.primary { "Find" }
            }
            @if !words.is_empty() {
                @let found = crewbook.results(&search, paging.skipped(HITS_A_PAGE))?;
                @let address = format!("search?q={}&in={}&", encoded(words), text::list(only));
                (unread(&found.unread))
                (results(&found, paging.skipped(HITS_A_PAGE)))
                (paging.links(&address, "More matches", found.has_more))
            }
        })
    })
    .await
}

fn name_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Sessions => "Conversations",
        Kind::Tasks => "Tasks",
        Kind::Memory => "Memory",
        Kind::Projects => "Projects",
        Kind::Documents => "Documents",
    }
}

fn unread(reasons: &[String]) -> Markup {
    html! {
        @if !reasons.is_empty() {
            details.notice.warning #unread open[reasons.len() <= 3] {
                summary { (text::count(reasons.len(), "document")) " could not be searched" }
                ul { @for reason in reasons { li { (reason) } } }
            }
        }
    }
}

fn results(found: &Results, skipped: usize) -> Markup {
    html! {
        @if found.matches.is_empty() {
            (empty("Nothing was found", "Try fewer words, or other ones."))
        } @else {
            p.dim #extent {
                @if skipped == 0 && !found.has_more {
                    (text::count(found.matches.len(), "result")) "."
                } @else {
                    "Results " (skipped + 1) " to " (skipped + found.matches.len()) ", the best first."
                    @if found.has_more { " There are more matches." }
                }
            }
        }
        @for Match { hit, title, destination } in &found.matches {
            @let address = address(hit, destination);
            a.card.hit id={ "hit-" (Id::derived(&address)) } href=(address) {
                p { strong { (title) } }
                p { (highlighted(hit)) }
                p.small.dim {
                    span.badge { (name_of(hit.kind)) } " " (hit.place) " · " (hit.date)
                    @if *title != hit.source { " · " (hit.source) }
                }
            }
        }
    }
}

fn highlighted(hit: &Hit) -> Markup {
    let inner = hit.highlights.iter().flat_map(|range| [range.start, range.end]);
    let ends: Vec<usize> = [0].into_iter().chain(inner).chain([hit.snippet.len()]).collect();
    let pieces = ends.windows(2).map(|range| hit.snippet.get(range[0]..range[1]).unwrap_or(""));
    html! {
        @for (at, piece) in pieces.enumerate() {
            @if at % 2 == 1 { mark { (piece) } } @else { (piece) }
        }
    }
}

fn address(hit: &Hit, destination: &Destination) -> String {
    match destination {
        Destination::Run(task) => format!("run/{task}"),
        Destination::Conversation => {
            format!("conversation/{}?find={}#found", encoded(&hit.id), encoded(&passage(hit)))
        }
        Destination::Document => in_document(&hit.source, &passage(hit)),
        Destination::Memory => format!("memory#{}", memory::anchor(&hit.source)),
        Destination::Solution(id) => format!("brain?id={}", encoded(id)),
        Destination::Claim => format!("claim/{}", encoded(&hit.id)),
        Destination::Record => format!("record?path={}", encoded(&hit.source)),
    }
}

/// The source's words from the first match on.
fn passage(hit: &Hit) -> String {
    let start = hit.highlights.first().map_or(0, |first| first.start);
    let words = hit.snippet.get(start..).unwrap_or_default().trim_matches('…').split_whitespace();
    words.take(PASSAGE_WORDS).collect::<Vec<_>>().join(" ")
}

fn in_document(path: &str, words: &str) -> String {
    format!("file?path={}&find={}", encoded(path), encoded(words))
}
