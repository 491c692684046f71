//! Every run, by what it needs.

mod start;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::response::Response;
use axum::routing::{get, post};
use crewbook_app::TaskRow;
use crewbook_folder::run::Status;
use crewbook_folder::text;
use maud::{Markup, html};

use self::start::Start;
use crate::Site;
use crate::markdown::marked;
use crate::page::{Section, page};
use crate::widgets::{badge, clock, empty, tokens};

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
    page(&site, Section::Board, move |crewbook| {
        let latest = query.get("runs").and_then(|runs| runs.parse().ok()).unwrap_or(LATEST);
        let tasks = crewbook.tasks(latest)?.tasks;
        let runs: Vec<&[TaskRow]> = tasks.chunk_by(|_, next| next.depth > 0).rev().collect();
        let (ended, open): (Vec<&[TaskRow]>, Vec<&[TaskRow]>) =
            runs.iter().partition(|run| run[0].status.is_over());
        let (working, stopped): (Vec<_>, Vec<_>) =
            open.into_iter().partition(|run| run.iter().any(|task| task.status == Status::Running));
        let columns = [
            ("Working", working, "Nobody is at work."),
            ("Waiting for you", stopped, "Nothing is held up."),
            ("Finished", ended, "Results will be here."),
        ];
        Ok(html! {
            h1 { "Board" }
            (start.form(crewbook)?)
            @if runs.is_empty() {
                (empty(
                    "No tasks yet",
                    "Say above what you want done. The orchestrator hands it to a specialist, and Crewbook checks the result.",
                ))
            } @else {
                div.columns {
                    @for (title, runs, nothing) in columns {
                        section {
                            h2 { (title) span.dim { (runs.len()) } }
                            @for run in &runs { (card(run)) }
                            @if runs.is_empty() { p.empty.dim { (nothing) } }
                        }
                    }
                }
                @if runs.len() >= latest {
                    p {
                        a href={ "board?runs=" (latest.saturating_mul(5)) } { "Show earlier runs" }
                    }
                }
            }
        })
    }).await
}

fn card(run: &[TaskRow]) -> Markup {
    let (root, paused) = (&run[0], run.iter().find(|task| task.status == Status::Paused));
    let status =
        run.iter().find(|task| task.status == Status::Running).or(paused).unwrap_or(root).status;
    html! {
        a.card.run id={ "run-" (root.id) } href={ "run/" (root.id) } {
            strong { (root.title) }
            p.dim { (marked(&text::headline(&paused.unwrap_or(root).summary, 160))) }
            @for task in run.iter().filter(|task| task.status == Status::Running).take(4) {
                p.small {
                    (task.agent) " " progress max="100" value=[task.percent] aria-label="Progress" {}
                }
            }
            @if let Some(delay) = run.iter().find_map(|task| task.delay.as_ref()) {
                p.small { (delay) }
            }
            p.small.dim {
                (badge(status)) " " (clock(root.created, "%-d %b %H:%M")) " · "
                (tokens(run.iter().map(|task| task.cost.tokens).sum()))
            }
        }
    }
}
