//! The board's columns, with a card for each run.

use crewbook_app::Overview;
use crewbook_folder::run::Status;
use crewbook_folder::text;
use maud::{Markup, html};

use crate::controls::message;
use crate::feed::Feeds;
use crate::markdown::marked;
use crate::run::{delayed, download, elapsed, objection, verdict, workers};
use crate::widgets::{badge, clock, cost};

pub(super) fn columns(runs: &[Overview], feeds: &Feeds) -> Markup {
    let (ended, open): (Vec<_>, Vec<_>) = runs.iter().partition(|run| run.status.is_over());
    let (working, stopped) = open.into_iter().partition(|run| run.status == Status::Running);
    let columns = [
        ("working", "Working", working, "Nobody is at work."),
        ("stopped", "Waiting for you", stopped, "Nothing is held up."),
        ("finished", "Finished", ended, "Results will be here."),
    ];
    html! {
        div.columns id="runs" {
            @for (id, title, runs, nothing) in columns {
                section id=(id) {
                    h2 { (title) span.dim { (runs.len()) } }
                    @for run in &runs { (card(run, feeds)) }
                    @if runs.is_empty() { p.empty.dim { (nothing) } }
                }
            }
        }
    }
}

fn card(run: &Overview, feeds: &Feeds) -> Markup {
    html! {
        a.card.run id={ "run-" (run.id) } href={ "run/" (run.id) } {
            strong { (run.title) }
            @if let Some(undo) = &run.undo { p.small.warn { (undo) } }
            @if let Some(first) = run.objections.first() {
                p class=(if run.status == Status::Blocked { "refused" } else { "warn" }) {
                    (verdict(run)) ": " (objection(first))
                }
            } @else if !run.summary.is_empty() {
                @if run.can_resume {
                    p.dim { (message(&text::headline(&run.summary, 400))) }
                } @else {
                    p.dim { (marked(&text::headline(&run.summary, 160))) }
                }
            }
            @if let Some(fetching) = feeds.download(run.id) { (download(fetching)) }
            @match &run.delay {
                Some((agent, delay)) => (delayed(agent, delay)),
                None => (workers(run)),
            }
            p.small.dim {
                (badge(run.status)) " "
                @match run.working_since {
                    Some(since) => { "for " (elapsed(since)) },
                    None => (clock(run.created, "%-d %b %H:%M")),
                }
                " · " (cost(&run.cost))
            }
        }
    }
}
