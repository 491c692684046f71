//! The frame around every page, and the pieces that several share.

mod board;
mod costs;
mod inbox;
mod markdown;
mod records;
mod run;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use crewbook_app::{Cost, Crewbook};
use crewbook_folder::run::Status;
use crewbook_folder::{Error, ErrorKind, Project, Result, text};
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};

pub(crate) use self::board::board;
pub(crate) use self::costs::costs;
pub(crate) use self::inbox::inbox;
use self::markdown::marked;
pub(crate) use self::records::{audit, memory, team};
pub(crate) use self::run::run;
use crate::Site;

const SECTIONS: [&str; 6] = ["Board", "Inbox", "Team", "Memory", "Audit", "Costs"];
/// How many lines of a diff are shown.
const DIFF_LINES: usize = 3000;

/// Changes whenever anything that a page shows may have.
pub(crate) async fn pulse(State(site): State<Arc<Site>>) -> String {
    beat(&site)
}

fn beat(site: &Site) -> String {
    site.project.path(Project::JOURNAL).metadata().map_or(0, |journal| journal.len()).to_string()
}

fn page(site: &Site, section: &str, content: impl FnOnce(&Crewbook) -> Result<Markup>) -> Response {
    // Taken first, so that what happens while the page is made is fetched again.
    let pulse = beat(site);
    let made = site.open().and_then(|crewbook| {
        Ok(frame(site, section, &pulse, crewbook.inbox()?.len(), &content(&crewbook)?))
    });
    made.map_or_else(|error| trouble(site, &error), IntoResponse::into_response)
}

pub(crate) fn trouble(site: &Site, error: &Error) -> Response {
    let content = html! {
        section.card.trouble role="alert" {
            h1 { "That did not work" }
            p.said { (error.message) }
            @if let Some(hint) = &error.hint { p.dim { (marked(hint)) } }
            p { a href="inbox" { "Inbox" } " · " a href="board" { "Board" } }
        }
    };
    (
        if error.kind == ErrorKind::Usage { StatusCode::BAD_REQUEST } else { StatusCode::CONFLICT },
        frame(site, "", "", 0, &content),
    )
        .into_response()
}

fn frame(
    site: &Site,
    section: &str,
    pulse: &str,
    waiting: usize,
    content: &Markup,
) -> Html<String> {
    let name = site.project.root().file_name().unwrap_or_default().display();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                base href=(site.base);
                title { @if waiting > 0 { "(" (waiting) ") " } (section) " · " (name) }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="style.css";
                script src="live.js" defer {}
            }
            body data-pulse=(pulse) {
                header {
                    p.brand { "Crewbook" span.dim { (name) } }
                    nav aria-label="Sections" {
                        @for each in SECTIONS {
                            a href=(each.to_lowercase()) aria-current=[(each == section).then_some("page")] {
                                (each)
                                @if each == "Inbox" && waiting > 0 { span.count { (waiting) } }
                            }
                        }
                    }
                }
                main { (content) }
                p.offline role="status" hidden {
                    "Crewbook has stopped. Start it again with " code { "crewbook serve" } "."
                }
            }
        }
    };
    Html(text::harmless(&page.into_string()).into_owned())
}

fn badge(status: Status) -> Markup {
    html! { span class={ "badge " (status) } { (status) } }
}

fn empty(title: &str, advice: &str) -> Markup {
    html! { div.empty { strong { (title) } p.dim { (advice) } } }
}

fn cost(cost: &Cost) -> String {
    format!("{} · {}", tokens(cost.tokens), cost.spend.cost())
}

fn tokens(count: u64) -> String {
    match count {
        0..10_000 => format!("{count} tokens"),
        10_000..10_000_000 => format!("{}k tokens", count / 1000),
        _ => format!("{}M tokens", count / 1_000_000),
    }
}

fn clock(at: Timestamp, format: &str) -> String {
    jiff::tz::TimeZone::system().to_datetime(at).strftime(format).to_string()
}

fn diff(diff: &str) -> Markup {
    let kind = |line: &str| match line.as_bytes() {
        [b'd', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'@', ..] => "dim",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        _ => "",
    };
    html! {
        pre.diff tabindex="0" {
            @for line in diff.lines().take(DIFF_LINES) { span class=(kind(line)) { (line) "\n" } }
        }
        @if diff.lines().nth(DIFF_LINES).is_some() {
            p.warn { "The rest is too long to show. The command line prints it all." }
        }
    }
}
