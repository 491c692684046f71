//! What a run changed, and how much of that has been taken back.

use crewbook_app::{Crewbook, Fate, FileState, Overview, Report, UndoState};
use crewbook_folder::{Id, Result, text};
use maud::{Markup, html};

use crate::widgets::{button, diff};

const MAX_FILES: usize = 100;

pub(super) fn changes(crewbook: &Crewbook, run: &Overview, report: &Report) -> Result<Markup> {
    let unified = crewbook.diff(run.id)?.diff;
    Ok(html! {
        @if !unified.is_empty() {
            section id="changes" {
                h2 { "Changes" }
                @if let Some(undo) = &run.undo {
                    (undone(run.id, undo, &crewbook.built_upon_by(run.id)?))
                } @else if run.status.is_over() && !report.files.is_empty() {
                    div.row id="undo" {
                        p.dim { "It changed " (text::count(report.files.len(), "file")) "." }
                        (button(&format!("run/{}/undo", run.id), "Undo its changes"))
                    }
                }
                (diff(&unified))
            }
        }
    })
}

/// A line for the top of the page, whose result may speak of files that are gone.
pub(super) fn reminder(run: &Overview) -> Markup {
    html! {
        @if let Some(undo) = &run.undo {
            " " a.badge.paused href={ "run/" (run.id) "#changes" } { (label(undo)) }
        }
    }
}

fn label(undo: &UndoState) -> &'static str {
    match (undo.is_whole(), undo.undos.is_empty()) {
        (true, _) => "undone",
        (false, false) => "partly undone",
        (false, true) => "not undone",
    }
}

/// `later` are the runs that have changed the same files since.
fn undone(run: Id, undo: &UndoState, later: &[(Id, String)]) -> Markup {
    let can_force = |file: &FileState| file.left.as_ref().is_some_and(|left| left.can_be_forced);
    let (stuck, rest): (Vec<_>, Vec<_>) = undo.files.iter().partition(|file| file.left.is_some());
    html! {
        div.notice.warning[!undo.is_whole()] id="undone" {
            p { strong { (undo) } }
            ul.fates {
                @for file in stuck.iter().chain(&rest).take(MAX_FILES) { (fate(file)) }
                @if undo.files.len() > MAX_FILES { li.dim { "and " (undo.files.len() - MAX_FILES) " more" } }
            }
            @for (id, title) in later {
                p {
                    "The later run " a href={ "run/" (id) } { (title) }
                    " changed the same file. Undo that one first."
                }
            }
            div.row {
                @if !undo.undos.is_empty() { (button(&format!("run/{run}/redo"), "Put them back")) }
                @if !undo.is_whole() { (button(&format!("run/{run}/undo"), "Try to undo again")) }
            }
            @if undo.not_undone().any(can_force) {
                details id="force" {
                    summary { "Undo the rest anyway" }
                    p { "This replaces what was changed in those files since. Put them back brings that back." }
                    (button(&format!("run/{run}/force-undo"), "Replace the later changes"))
                }
            }
        }
    }
}

fn fate(file: &FileState) -> Markup {
    let (tone, label) = match (file.fate, &file.left) {
        (Fate::NotUndone, _) => ("paused", "not restored"),
        (_, Some(_)) => ("paused", "not put back"),
        (Fate::Restored, None) => ("done", "restored"),
        (Fate::Removed, None) => ("done", "removed"),
    };
    html! {
        li {
            span class={ "badge " (tone) } { (label) } " " code { (file.path) }
            @if let Some(left) = &file.left { ": " (left.reason) }
        }
    }
}
