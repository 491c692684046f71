//! What waits for the owner.

mod answer;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::{get, post};
use crewbook_app::{Crewbook, Item};
use crewbook_folder::question::Subject;
use crewbook_folder::text;
use maud::{Markup, html};

use crate::markdown::marked;
use crate::page::{Section, page};
use crate::widgets::{diff, empty};
use crate::{Site, form};

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/inbox", get(inbox)).route("/inbox/{id}", post(answer::answer))
}

async fn inbox(State(site): State<Arc<Site>>) -> Response {
    page(&site, Section::Inbox, move |crewbook| {
        let mut items = crewbook.inbox()?;
        items.sort_by_key(|item| !item.subject.holds_up_work());
        Ok(html! {
            h1 { "Inbox" }
            @if items.is_empty() {
                (empty(
                    "Nothing waits for you",
                    "Questions, proposals and audit reports come here. Start some work on the board.",
                ))
            }
            @for item in &items { (card(crewbook, item)) }
        })
    }).await
}

fn card(crewbook: &Crewbook, item: &Item) -> Markup {
    let is_question = matches!(item.subject, Subject::Question { .. });
    let (details, list) = match &item.subject {
        Subject::Decision(decision) => (decision.text.as_str(), &decision.items[..]),
        _ => (item.details.strip_prefix(&item.title).unwrap_or(&item.details).trim(), &[][..]),
    };
    // At a gate, words without an approval reject everything.
    let takes_words =
        is_question || (matches!(item.subject, Subject::Decision(_)) && item.kind != "gate");
    let invitation = match (is_question, takes_words) {
        (true, _) => "Your answer",
        (_, true) => "What to change, or why not",
        _ => "Why not (optional)",
    };
    let draft = list.is_empty().then(|| text::decode(&crewbook.editable_of(item)?.1)).flatten();
    html! {
        form.card.item id={ "item-" (item.id) } method="post" action=(form::action(&format!("inbox/{}", item.id))) {
            // Enter in a field presses the first button, which must not be an approval.
            @if !is_question { button disabled hidden {} }
            input type="hidden" name="hash" value=(item.hash);
            p.small.dim {
                span.badge.waiting { (item.kind) } " " (item.agent) " · "
                a href={ "run/" (item.task) } { code { (item.id) } }
            }
            h2 { (item.title) }
            @if item.is_stale {
                p.warn { "It is stale: its file has changed since. Reject it, and ask again." }
            }
            @if !list.is_empty() {
                p.said { (marked(details)) }
                p.dim {
                    "Untick what you do not want, and reword what you like. Approve keeps the rest."
                }
            } @else if !details.is_empty() {
                p.said { (details) }
            }
            @if let Some(changes) = &item.diff { (diff(changes)) }
            @for (at, entry) in list.iter().enumerate() {
                div.row.entry {
                    input type="checkbox" name={ "keep" (at) } checked aria-label={ "Approve item " (at + 1) };
                    textarea name={ "item" (at) } rows="1" aria-label={ "Item " (at + 1) } { (entry) }
                }
            }
            @if item.lowers_rail {
                label.check.warn {
                    input type="checkbox" name="rail"; "I know that this lowers a safety rail"
                }
            }
            @if let Some(draft) = draft {
                details id={ "edit-" (item.id) } {
                    summary { "Edit it first" }
                    // A browser drops the first line break.
                    textarea.code name="edited" rows="12" aria-label="Your version" { "\n" (draft) }
                    p.small.dim { "Approve takes the text as you leave it." }
                }
            }
            div.row {
                input type="text" name="text" aria-label="Your words" placeholder=(invitation);
                @if takes_words {
                    button.primary[is_question] name="do" value="answer" { "Answer" }
                }
                @if !is_question { button.primary name="do" value="approve" { "Approve" } }
                @if item.subject.allows_always() {
                    button name="do" value="always" { "Always" }
                }
                button name="do" value="reject" { "Reject" }
            }
        }
    }
}
