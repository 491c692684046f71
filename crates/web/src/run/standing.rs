//! The top of a run's page: how it stands, why, and what the owner can do about that.

use crewbook_app::{Objection, Overview, Report};
use crewbook_folder::delay::{Delay, Next};
use crewbook_folder::limits::LimitKind;
use crewbook_folder::run::Status;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::text;
use jiff::Timestamp;
use maud::{Markup, html};

use super::activity::download;
use super::changes::reminder;
use crate::controls::message;
use crate::feed::Download;
use crate::markdown::{self, marked};
use crate::widgets::{badge, button, clock, cost};
use crate::{form, models};

/// More than these are counted. Each is also under its task.
const MAX_OBJECTIONS: usize = 8;

/// Only what stops a run is ever in this row, so a late click finds nothing else under it.
pub(super) fn heading(run: &Overview, report: &Report) -> Markup {
    html! {
        h1 { (run.title) }
        div.row.standing id="standing" data-steady {
            p.dim {
                (badge(run.status)) (reminder(run)) " "
                @match run.working_since {
                    Some(since) => { "for " (elapsed(since)) },
                    None => (duration(report.seconds as i64)),
                }
                " · " (cost(&run.cost))
                @if let Some(model) = &run.model { " · " (model) }
                " · " code { (run.id) }
            }
            @if run.status == Status::Running && !run.is_in_client {
                (button(&format!("run/{}/pause", run.id), "Pause"))
            }
            @if !run.status.is_over() { (button(&format!("run/{}/cancel", run.id), "Cancel")) }
        }
    }
}

/// What the run is doing, or what holds it up.
pub(super) fn at_work(run: &Overview, fetching: Option<Download>) -> Markup {
    html! {
        @if let Some((agent, delay @ Delay { next: Next::AwaitFleet, .. })) = &run.delay {
            section.notice.warning id="delay" {
                h2 { "The " (agent) " has waited " (elapsed(delay.since)) " for the fleet" }
                p { (marked(&delay.to_string())) }
            }
        } @else if let Some((agent, delay)) = &run.delay {
            section.notice.warning id="delay" {
                h2 { "The " (agent) " has waited " (elapsed(delay.since)) " for its model" }
                p { (marked(&delay.to_string())) }
                div.row { (button(&format!("run/{}/retry", run.id), "Try now")) }
                p.small.dim { "To go on with another model, press Pause first." }
            }
        } @else {
            section.notice id="at-work" data-steady {
                @if let Some(fetching) = fetching { (download(fetching)) }
                @else if run.is_in_client { p { "A subagent in your own client is at work on this." } }
                @else if run.at_work.is_empty() { p { "Getting ready for the next step." } }
                (workers(run))
                @if let Some(since) = run.calling_since {
                    p.small.dim { "The model has been at its reply for " (elapsed(since)) "." }
                }
            }
        }
    }
}

pub(crate) fn workers(run: &Overview) -> Markup {
    const SHOWN: usize = 4;
    html! {
        @for task in run.at_work.iter().take(SHOWN) {
            p.worker {
                span { strong { (task.agent) } " is at work" }
                progress max="100" value=[task.percent] aria-label={ "Progress of " (task.agent) } {}
            }
        }
        @if run.at_work.len() > SHOWN { p.small.dim { "and " (run.at_work.len() - SHOWN) " more" } }
    }
}

/// How long a model has kept its agent waiting, and why, in one paragraph.
pub(crate) fn delayed(agent: &str, delay: &Delay) -> Markup {
    html! {
        p.small.warn {
            strong { "The " (agent) " has waited " (elapsed(delay.since)) ". " }
            (text::headline(&delay.to_string(), 200))
        }
    }
}

/// `found` are the models that this machine can use.
pub(super) fn paused(run: &Overview, report: &Report, found: &[ModelSpec]) -> Markup {
    let (resume, wanted) = (format!("run/{}/resume", run.id), report.wanted_limit());
    html! {
        section.notice.warning id="paused" {
            h2 { @if run.status == Status::Queued { "Not started" } @else { "Paused" } }
            p.said { (message(&run.summary)) }
            form.row method="post" action=(form::action(&resume)) {
                @if let Some(limit) = wanted {
                    input type="hidden" name="limit" value=(limit);
                    button.primary { "Go on with " (limit) }
                } @else {
                    button.primary { "Resume" }
                }
            }
            details id="otherwise" {
                summary { "Use another model, or set a limit" }
                form.otherwise method="post" action=(form::action(&resume)) {
                    label.field {
                        "Model" select name="model" { (models::options(run.model.as_ref(), found)) }
                    }
                    label.field {
                        "Limit on"
                        select name="kind" {
                            @for kind in LimitKind::ALL {
                                @let chosen = wanted.map_or(LimitKind::Dollars, |limit| limit.kind);
                                option selected[kind == chosen] { (kind) }
                            }
                        }
                    }
                    label.field {
                        "New limit"
                        input type="number" name="amount" min="0" step="any" placeholder="As it is";
                    }
                    button { "Go on with these" }
                }
            }
        }
    }
}

/// Crewbook's finding, and only then the agent's own words.
pub(super) fn result(run: &Overview) -> Markup {
    let is_blocked = run.status == Status::Blocked;
    html! {
        @if !run.objections.is_empty() {
            section.notice.bad[is_blocked].warning[!is_blocked] id="finding" {
                h2 { (verdict(run)) }
                ul {
                    @for found in run.objections.iter().take(MAX_OBJECTIONS) { li { (objection(found)) } }
                    @if run.objections.len() > MAX_OBJECTIONS {
                        li { "and " (run.objections.len() - MAX_OBJECTIONS) " more, under Tasks" }
                    }
                }
            }
        }
        @if !run.summary.is_empty() {
            div.card.reply id="reply" {
                @if !run.objections.is_empty() { p.small.dim { "In the agent's own words" } }
                (markdown::document(&run.summary))
            }
        }
    }
}

pub(crate) fn verdict(run: &Overview) -> &'static str {
    if run.status == Status::Blocked { "This is not done" } else { "This needs your review" }
}

pub(crate) fn objection(Objection { agent, reason }: &Objection) -> Markup {
    html! { (message(&text::headline(reason, 300))) " " span.dim { "(" (agent) ")" } }
}

/// A time that counts up in the browser.
pub(crate) fn elapsed(since: Timestamp) -> Markup {
    html! {
        time.elapsed data-since=(since) title={ "Since " (clock(since, "%H:%M:%S")) } {
            (duration(Timestamp::now().duration_since(since).as_secs()))
        }
    }
}

fn duration(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds} s"),
        ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        _ => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}
