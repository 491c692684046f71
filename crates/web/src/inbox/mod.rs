//! What waits for the owner. While the page is open each card keeps its place, also once it is settled.

mod answer;
pub(crate) mod card;
mod subject;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::{get, post};
use crewbook_app::InboxMark;
use maud::html;
use serde::Deserialize;

use crate::Site;
use crate::page::{Content, Section, page};
use crate::widgets::empty;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/inbox", get(inbox)).route("/inbox/{id}", post(answer::answer))
}

/// An [`InboxMark`], in the address from which the page is refreshed.
#[derive(Deserialize)]
struct Opened {
    since: Option<u64>,
    #[serde(default)]
    with: String,
}

async fn inbox(State(site): State<Arc<Site>>, Query(opened): Query<Opened>) -> Response {
    page(&site, Section::Inbox, move |crewbook| {
        let waiting = opened.with.split('.').filter_map(|id| id.parse().ok()).collect();
        let mark = match opened.since {
            Some(offset) => InboxMark { waiting, offset },
            None => crewbook.mark_inbox()?,
        };
        let cards = crewbook.cards(&mark)?;
        let markup = html! {
            h1 { "Inbox" }
            @if cards.is_empty() {
                (empty(
                    "Nothing waits for you",
                    "Questions, proposals and audit reports come here. Start some work on the board.",
                ))
            }
            div #cards { @for each in &cards { (card::card(crewbook, each)) } }
        };
        let with = Vec::from_iter(mark.waiting.iter().map(ToString::to_string)).join(".");
        Ok(Content::new(markup).refreshed_from(format!("inbox?since={}&with={with}", mark.offset)))
    })
    .await
}
