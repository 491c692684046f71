//! The pages of what only a search leads to: conversations, the brain, claims and the team's files.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::routing::get;
use crewbook_app::records::{Message, SolutionState};
use crewbook_folder::{Error, text};
use maud::{Markup, html};

use super::in_document;
use crate::Site;
use crate::documents::encoded;
use crate::markdown::document;
use crate::page::{Section, page};
use crate::paging::Paging;
use crate::widgets::clock;

const MESSAGES_A_PAGE: usize = 100;

type Asked = Query<HashMap<String, String>>;

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/conversation/{id}", get(conversation))
        .route("/brain", get(solution))
        .route("/claim/{id}", get(claim))
        .route("/record", get(record))
}

/// Opens at the first message that has the words to `find`.
async fn conversation(
    State(site): State<Arc<Site>>,
    Path(id): Path<String>,
    Query(query): Asked,
    Query(paging): Query<Paging>,
) -> Response {
    page(&site, Section::Memory, move |crewbook| {
        let (session, messages) = crewbook.session(&id)?;
        let found = query.get("find").filter(|words| !words.is_empty()).and_then(|words| {
            let on_one_line = |said: &str| said.split_whitespace().collect::<Vec<_>>().join(" ");
            messages.iter().position(|message| on_one_line(&message.text).contains(words))
        });
        let paging = match found {
            Some(found) if !paging.is_given() => Paging::around(found, MESSAGES_A_PAGE),
            _ => paging,
        };
        let (shown, has_more) = paging.of(&messages, MESSAGES_A_PAGE);
        let digest = &session.digest;
        Ok(html! {
            h1 { @if digest.title.is_empty() { (session.source) } @else { (digest.title) } }
            p.dim {
                "A conversation of " (text::count(messages.len(), "message"))
                @if let Some(started) = digest.started { ", begun on " (clock(started, "%-d %b %Y")) }
                "."
                @if crewbook.report(session.id).is_ok() { " " a href={ "run/" (session.id) } { "Open its run" } }
            }
            @if !digest.written.summary.is_empty() { p.notice { (digest.written.summary) } }
            @for (at, each) in (paging.skipped(MESSAGES_A_PAGE)..).zip(shown) {
                @let id = if found == Some(at) { "found".to_owned() } else { format!("message-{at}") };
                article.card.message id=(id) { (message(each)) }
            }
            (paging.links(&format!("conversation/{}?", encoded(&id)), "Later messages", has_more))
        })
    })
    .await
}

fn message(Message { at, role, text, .. }: &Message) -> Markup {
    let (speaker, is_prose) = match role.as_str() {
        "user" => ("You", true),
        "assistant" => ("Agent", true),
        "brief" => ("Brief", true),
        "command" => ("Ran", false),
        "error" => ("Error", false),
        "read" => ("Read", false),
        "changed" => ("Changed", false),
        other => (other, false),
    };
    html! {
        p.small.dim { strong { (speaker) } " · " (clock(*at, "%-d %b, %H:%M")) }
        @if is_prose { (document(text)) } @else { pre.said { (text) } }
    }
}

async fn solution(State(site): State<Arc<Site>>, Query(query): Asked) -> Response {
    page(&site, Section::Memory, move |crewbook| {
        let found = crewbook.solutions().into_iter().find(|it| Some(&it.id) == query.get("id"));
        let entry = found.ok_or_else(|| Error::usage("the brain has no such entry"))?;
        let parts = [
            ("Problem", &entry.problem),
            ("Root cause", &entry.root_cause),
            ("Solution", &entry.solution),
            ("What did not work", &entry.failed_approaches),
            ("Lesson", &entry.lesson),
        ];
        Ok(html! {
            h1 { (text::headline(&entry.problem, 120)) }
            p.dim {
                span.badge.done[entry.state == SolutionState::Verified] { (entry.state) }
                " A solved problem in the team's brain"
                @let day = entry.date.parse().map_or(entry.date.clone(), |at| clock(at, "%-d %b %Y"));
                @for detail in [&entry.kind, &entry.by, &day, &entry.note] {
                    @if !detail.is_empty() { " · " (detail) }
                }
            }
            article.card {
                @for (heading, part) in parts.into_iter().filter(|(_, part)| !part.is_empty()) {
                    h2 { (heading) } (document(part))
                }
                @if !entry.error.is_empty() { h2 { "The error" } pre.said { (entry.error) } }
                @if !entry.files.is_empty() { h2 { "Files" } p { (text::list(entry.files.keys())) } }
            }
        })
    })
    .await
}

async fn claim(State(site): State<Arc<Site>>, Path(id): Path<String>) -> Response {
    page(&site, Section::Memory, move |crewbook| {
        let (claim, doubt) = crewbook.claim(&id)?;
        Ok(html! {
            h1 { "Claim " (id) }
            @if let Some(doubt) = doubt { p.notice.warning { "This claim is " (doubt) "." } }
            article.card.document {
                p { strong { (claim.statement) } }
                @if !claim.quotation.is_empty() { blockquote { (claim.quotation) } }
                @if !claim.source.is_empty() {
                    p { a href=(in_document(&claim.source, &claim.quotation)) { (claim.place()) } }
                }
            }
        })
    })
    .await
}

async fn record(State(site): State<Arc<Site>>, Query(query): Asked) -> Response {
    page(&site, Section::Memory, move |crewbook| {
        let path = query.get("path").map_or("", String::as_str);
        Ok(html! {
            h1 { (path.rsplit('/').next().unwrap_or(path)) }
            p.dim { (path) }
            article.card { (document(&crewbook.record(path)?)) }
        })
    })
    .await
}
