//! One run: what came of it, and how.

mod steer;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::{get, post};
use crewbook_app::{Crewbook, LogPage, TaskRow};
use crewbook_folder::journal::Fact;
use crewbook_folder::run::Status;
use crewbook_folder::{Id, Result, text};
use maud::{Markup, html};

use crate::page::{Section, page};
use crate::widgets::{badge, button, clock, cost, diff};
use crate::{Site, form, markdown};

const MAX_TASKS: usize = 200;
const MAX_EVENTS: usize = 500;

pub(crate) fn routes() -> Router<Arc<Site>> {
    Router::new().route("/run/{id}", get(run)).route("/run/{id}/{verb}", post(steer::steer))
}

async fn run(State(site): State<Arc<Site>>, Path(id): Path<Id>) -> Response {
    page(&site, Section::Board, move |crewbook| {
        let report = crewbook.report(id)?;
        let (id, is_over) = (report.task, report.status.is_over());
        let changes = crewbook.diff(id)?.diff;
        let log = crewbook.log(Some(id), MAX_EVENTS, |fact| fact.in_words().is_some())?;
        let is_at_work = report.tasks.iter().any(|task| task.status == Status::Running);
        let action = |of: Id, verb: &str, label: &str| button(&format!("run/{of}/{verb}"), label);
        Ok(html! {
            h1 { (report.tasks.first().map_or("", |root| root.title.as_str())) }
            div.row {
                p.dim {
                    (badge(report.status)) " " code { (id) } " · " (cost(&report.cost))
                    @if !is_at_work { (format!(" · {:.0} s", report.seconds)) }
                }
                @if !is_over {
                    @match report.wanted_limit() {
                        _ if is_at_work => {}
                        Some(limit) => (action(id, &format!("resume?limit={limit}"), &format!("Go on with {limit}"))),
                        None => (action(id, "resume", "Resume")),
                    }
                    (action(id, "cancel", "Cancel"))
                } @else if let Some(undo) = report.undone {
                    span.warn role="status" { "Its changes are undone." }
                    (action(undo, "undo", "Put them back"))
                } @else if !report.files.is_empty() {
                    (action(id, "undo", "Undo its changes"))
                }
            }
            @if !report.summary.is_empty() { div.card.reply { (markdown::document(&report.summary)) } }
            @if let Some(receipt) = &report.receipt { pre.card { (receipt) } }
            @if let Some(tally) = report.quotations { p.card { (tally) } }
            (crate::documents::outputs(crewbook, &report)?)
            @if is_over && crewbook.last_turn()? == Some(id) {
                form.card.ask method="post" action=(form::action("start")) {
                    label for="request" { "What next? The orchestrator remembers this run." }
                    textarea id="request" name="request" rows="2" required {}
                    div.row { button.primary { "Send" } }
                }
            }
            @if !report.questions.is_empty() || !report.proposals.is_empty() {
                p { a href="inbox" { "Something waits for you in the inbox." } }
            }
            h2 { "Tasks" }
            @for task in report.tasks.iter().take(MAX_TASKS) { (branch(crewbook, task, &log)?) }
            @if report.tasks.len() > MAX_TASKS {
                p.dim { "and " (report.tasks.len() - MAX_TASKS) " more" }
            }
            @if !changes.is_empty() { h2 { "Changes" } (diff(&changes)) }
            h2 { "Timeline" }
            (timeline(&log))
        })
    }).await
}

fn branch(crewbook: &Crewbook, task: &TaskRow, log: &LogPage) -> Result<Markup> {
    let detail = crewbook.task(task.id)?;
    let parts = [
        ("Brief", &detail.brief),
        ("Result", &task.summary),
        ("Progress", &detail.progress),
        ("Next step", &detail.next_step),
        ("Debrief", &detail.debrief),
    ];
    // Where its events begin and end, in percent of the run's.
    let (first, last) =
        (log.events.front().map(|line| line.at), log.events.back().map(|line| line.at));
    let share = |at| {
        first.zip(last).map_or(0.0, |(first, last)| {
            100.0 * first.duration_until(at).as_secs_f64()
                / first.duration_until(last).as_secs_f64().max(0.001)
        })
    };
    let mut own =
        log.events.iter().filter(|line| line.event.task == task.id).map(|line| share(line.at));
    let (from, to) = own.next().map_or((0.0, 0.0), |from| (from, own.next_back().unwrap_or(from)));
    Ok(html! {
        details class={ "card task depth-" (task.depth.min(4)) } id={ "task-" (task.id) } {
            summary {
                strong { (task.agent) } (badge(task.status)) span.title { (task.title) }
                svg.span viewBox="0 0 101 4" preserveAspectRatio="none" aria-hidden="true" {
                    rect class=(task.status) x=(from) width=(to - from + 1.0) height="4" {}
                }
            }
            @for (heading, said) in parts.iter().filter(|(_, said)| !said.is_empty()) {
                h3 { (heading) } p.said { (text::clip(said, 20_000)) }
            }
            @for note in task.blockers.iter().chain(&task.notes) { p.warn { (note) } }
            p.small.dim { (cost(&task.cost)) " · " (task.file) }
        }
    })
}

fn timeline(log: &LogPage) -> Markup {
    html! {
        @if log.omitted > 0 { p.dim { (text::count(log.omitted, "earlier event")) " left out." } }
        ol.card.timeline {
            @for (line, (verb, detail)) in log.events.iter().filter_map(|line| Some((line, line.event.fact.in_words()?))) {
                li.refused[matches!(line.event.fact, Fact::Refused { .. })] {
                    time.dim { (clock(line.at, "%H:%M:%S")) } strong { (line.actor()) } span.verb { (verb) }
                    span { (text::headline(&detail, 400)) }
                }
            }
        }
    }
}
