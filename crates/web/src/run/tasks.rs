//! A run's tasks, as a tree.

use crewbook_app::{Crewbook, LogPage, TaskRow};
use crewbook_folder::run::Status;
use crewbook_folder::{Result, text};
use maud::{Markup, html};

use crate::controls::message;
use crate::widgets::{badge, cost};

const MAX_TASKS: usize = 200;

pub(super) fn tasks(crewbook: &Crewbook, tasks: &[TaskRow], log: &LogPage) -> Result<Markup> {
    Ok(html! {
        section id="tasks" {
            h2 { "Tasks" }
            @for row in tasks.iter().take(MAX_TASKS) { (task(crewbook, row, log)?) }
            @if tasks.len() > MAX_TASKS { p.dim { "and " (tasks.len() - MAX_TASKS) " more" } }
        }
    })
}

fn task(crewbook: &Crewbook, task: &TaskRow, log: &LogPage) -> Result<Markup> {
    let detail = crewbook.task(task.id)?;
    let is_paused = task.status == Status::Paused;
    let parts = [
        ("Brief", detail.brief.as_str()),
        ("Result", if is_paused { "" } else { task.summary.as_str() }),
        ("Progress", detail.progress.as_str()),
        ("Next step", detail.next_step.as_str()),
        ("Debrief", detail.debrief.as_str()),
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
            @if is_paused { p.warn { (message(&task.summary)) } }
            @for note in task.blockers.iter().chain(&task.notes) { p.warn { (message(note)) } }
            @for (heading, said) in parts.iter().filter(|(_, said)| !said.is_empty()) {
                h3 { (heading) } p.said.verbatim { (text::clip(said, 20_000)) }
            }
            p.small.dim { (cost(&task.cost)) " · " (task.file) }
        }
    })
}
