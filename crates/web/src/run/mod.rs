//! A run's page: how it stands, what it has made, and what its agents are doing.

mod activity;
mod changes;
mod standing;
mod steer;
mod tasks;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::{get, post};
use crewbook_app::{Crewbook, Overview, Report};
use crewbook_folder::journal::Kind;
use crewbook_folder::run::Status;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Id, Result, text};
use maud::{Markup, html};

pub(crate) use self::activity::download;
pub(crate) use self::standing::{delayed, elapsed, objection, verdict, workers};
use crate::feed::Feed;
use crate::page::{Section, page};
use crate::receipt::receipt;
use crate::{Site, form, models};

const MAX_EVENTS: usize = 500;
const MAX_LISTED: usize = 20;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/run/{id}", get(show)).route("/run/{id}/{verb}", post(steer::steer))
}

async fn show(State(site): State<Arc<Site>>, Path(id): Path<Id>) -> Response {
    let found = models_for(&site, id).await;
    let feeds = Arc::clone(&site.feeds);
    page(&site, Section::Board, move |crewbook| {
        let run = crewbook.overview(id)?;
        // What was seen here says nothing of the work that another process is doing now.
        let feed = feeds.of(run.id).filter(|feed| feed.is_live || run.status != Status::Running);
        content(crewbook, &run, feed.as_ref(), &found)
    })
    .await
}

/// The models that the run could move to. Finding them takes a moment, so it is done only if it is paused.
async fn models_for(site: &Arc<Site>, run: Id) -> Vec<ModelSpec> {
    match site.aside(move |site| site.open()?.overview(run)).await {
        Ok(run) if run.can_resume => site.found_models().await,
        _ => Vec::new(),
    }
}

fn content(
    crewbook: &Crewbook,
    run: &Overview,
    feed: Option<&Feed>,
    found: &[ModelSpec],
) -> Result<Markup> {
    let report = crewbook.report(run.id)?;
    let log = crewbook.log(Some(run.id), MAX_EVENTS, |fact| fact.in_words().is_some())?;
    let live = feed.filter(|feed| !feed.entries.is_empty());
    let activity = html! {
        section id="activity" {
            @match live {
                Some(feed) => { h2 { "Activity" } (activity::live(feed)) },
                None => { h2 { "Timeline" } (activity::timeline(&log)) },
            }
        }
    };
    Ok(html! {
        (standing::heading(run, &report))
        @match run.status {
            Status::Running => (standing::at_work(run, feed.and_then(|feed| feed.download))),
            _ if run.can_resume => (standing::paused(run, &report, found)),
            status if status.is_over() => (standing::result(run)),
            _ => {},
        }
        (waiting(&report))
        @if !run.status.is_over() {
            (activity)
            @if !run.is_in_client { (tell(&report)) }
        }
        @if let Some(branch) = &report.branch {
            div.card.row.branch id="branch" {
                p { "Its work is on the branch " code { (branch) } "." }
                a href={ "review/" (run.id) } { "Review the branch" }
            }
        }
        @if let Some(proof) = &report.receipt { (receipt(proof)) }
        @if let Some(tally) = report.quotations { p.card id="quotations" { (tally) } }
        (crate::documents::outputs(crewbook, &report)?)
        @if run.status.is_over() { (follow_up(run, crewbook.usual_model()?)) }
        (tasks::tasks(crewbook, &report.tasks, &log)?)
        (changes::changes(crewbook, run, &report)?)
        @if run.status.is_over() { (activity) }
        @if live.is_some() { section id="record" { h2 { "Timeline" } (activity::timeline(&log)) } }
    })
}

fn waiting(report: &Report) -> Markup {
    let items = Vec::from_iter(report.questions.iter().chain(&report.proposals));
    html! {
        @if !items.is_empty() {
            section.notice.warning[!report.questions.is_empty()] id="waiting" {
                h2 { a href="inbox" { "Something waits for you in the inbox" } }
                ul {
                    @for item in items.iter().take(MAX_LISTED) {
                        li id={ "waits-" (item.id) } {
                            a href={ "inbox#item-" (item.id) } { (text::headline(&item.title, 160)) }
                            span.dim { " · " (item.agent) }
                        }
                    }
                }
            }
        }
    }
}

fn tell(report: &Report) -> Markup {
    let listeners = report.tasks.iter().skip(1);
    let listeners = listeners.filter(|task| task.kind == Kind::Agent && !task.status.is_over());
    html! {
        form.card.ask id="tell" method="post" action=(form::action(&format!("run/{}/tell", report.task))) {
            label for="words" { "Tell the team something" }
            textarea id="words" name="words" rows="2" required placeholder="Keep it under one page" {}
            div.row {
                select name="to" aria-label="Who hears it" {
                    option value="" { "Everyone on this run" }
                    @for task in listeners.take(MAX_LISTED) {
                        option id={ "to-" (task.id) } value=(task.id) {
                            (task.agent) ": " (text::headline(&task.title, 40))
                        }
                    }
                }
                button { "Tell" }
            }
        }
    }
}

/// If the owner has since chosen another model than the run's, both are offered.
fn follow_up(run: &Overview, usual: Option<ModelSpec>) -> Markup {
    let other = usual.filter(|usual| run.model.as_ref().is_some_and(|own| own != usual));
    html! {
        form.card.ask id="follow-up" method="post" action=(form::action(&format!("run/{}/follow-up", run.id))) {
            label for="request" { "What next?" }
            textarea id="request" name="request" rows="2" required {}
            div.row {
                p.small.dim { "It goes to whoever had this run, who remembers it." }
                @if let Some(other) = other {
                    select name="model" aria-label="Its model" {
                        (models::options(run.model.as_ref(), &[other]))
                    }
                }
                button.primary { "Follow up" }
            }
        }
    }
}
