//! Every run, by what it needs.

mod cards;
mod start;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::{get, post};
use maud::html;

use self::start::Start;
use crate::Site;
use crate::page::{Section, page};
use crate::widgets::empty;

/// How many runs are shown at first.
const LATEST: usize = 20;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/board", get(board)).route("/start", post(start::start))
}

pub(crate) async fn board(
    State(site): State<Arc<Site>>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let start = Start::prepare(&site, &query).await;
    let feeds = Arc::clone(&site.feeds);
    page(&site, Section::Board, move |crewbook| {
        let latest = query.get("runs").and_then(|runs| runs.parse().ok()).unwrap_or(LATEST);
        let runs = crewbook.overviews(latest)?;
        Ok(html! {
            h1 { "Board" }
            (start.form(crewbook)?)
            @if runs.is_empty() {
                (empty(
                    "No tasks yet",
                    "Say above what you want done. The orchestrator hands it to a specialist, and Crewbook checks the result.",
                ))
            } @else {
                (cards::columns(&runs, &feeds))
                @if runs.len() >= latest {
                    p {
                        a href={ "board?runs=" (latest.saturating_mul(5)) } { "Show earlier runs" }
                    }
                }
            }
        })
    }).await
}
