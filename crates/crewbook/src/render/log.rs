use crewbook_app::LogPage;
use crewbook_folder::journal::{CheckResult, Fact, Verification};
use crewbook_folder::question::Reply;
use crewbook_folder::{Project, text};

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Page};

pub(crate) fn log(page: &mut Page, log: &LogPage) {
    if log.events.is_empty() {
        page.line(PLAIN, "The journal is empty.");
    }
    if log.omitted > 0 {
        page.line(
            DIM,
            format_args!(
                "{} left out. --last N shows more.",
                text::count(log.omitted, "earlier event")
            ),
        );
    }
    let zone = jiff::tz::TimeZone::system();
    for line in &log.events {
        let Some((verb, detail)) = fact(&line.event.fact) else { continue };
        let at = line.at.to_zoned_datetime(zone.clone());
        page.put(DIM, format_args!("{} {}  ", at.strftime("%m-%d %H:%M:%S"), line.event.task));
        page.put(BOLD, format_args!("{:<12} ", line.agent))
            .put(if verb == "refused" { BAD } else { PLAIN }, format_args!("{verb:<9} "));
        page.line(PLAIN, text::headline(&detail, 300));
    }
}

/// A verb and its detail. `None` for bookkeeping, which only `--json` shows.
pub(crate) fn fact(fact: &Fact) -> Option<(&'static str, String)> {
    let outcome = |check: &str, result: &CheckResult| match result {
        CheckResult::Passed => format!("{check} passed"),
        CheckResult::Failed { tests } => format!("{check} failed {}", text::list(tests)),
        CheckResult::TimedOut => format!("{check} ran out of time"),
    };
    Some(match fact {
        Fact::Created(order) => ("created", order.title.clone()),
        Fact::Declared { outputs } => ("outputs", text::list(outputs)),
        Fact::Started { model } => ("started", model.to_string()),
        Fact::Paused { reason } => ("paused", reason.clone()),
        Fact::Cancelled => ("cancelled", String::new()),
        Fact::Finished { signal, .. } => {
            ("finished", format!("{}: {}", signal.signal, signal.payload.summary))
        }
        Fact::Progress(progress) => {
            ("progress", format!("{}%: {}", progress.percent, progress.notes))
        }
        Fact::Spent { usage, spend, .. } if spend.turns > 0 => (
            "spent",
            format!("{} tokens in, {} out, {}", usage.prompt(), usage.output, spend.cost()),
        ),
        Fact::Called { tool, target, ok, .. } => {
            ("called", format!("{tool} {target}{}", if *ok { "" } else { " (failed)" }))
        }
        Fact::Refused { tool, target, rule, reason, observed, .. } => (
            if *observed { "observed" } else { "refused" },
            format!("{tool} {target}: {reason} [{rule}]"),
        ),
        Fact::Launched { command, .. } => ("ran", command.clone()),
        Fact::Changed { changes, .. } if !changes.is_empty() => {
            ("changed", text::list(changes.iter().map(|change| &change.path)))
        }
        Fact::Asked { question } => {
            ("asked", format!("{}: {}", question.id, question.subject.title()))
        }
        Fact::Answered { question, answer } => match &answer.reply {
            Reply::Approved { always } => {
                ("approved", format!("{question}{}", if *always { ", always" } else { "" }))
            }
            Reply::Rejected { reason } => ("rejected", format!("{question} {reason}")),
            Reply::Text(text) => ("answered", format!("{question}: {text}")),
        },
        Fact::Applied { question, changes } => (
            "applied",
            format!("{question}: {}", text::list(changes.iter().map(|change| &change.path))),
        ),
        Fact::Noticed { paths } => ("noticed", format!("edited by hand: {}", text::list(paths))),
        Fact::Scored { score, by } => ("scored", format!("{score:.2} by {by}")),
        Fact::Withdrawn { question } => ("withdrawn", question.to_string()),
        Fact::Baseline { check, result } => ("baseline", outcome(check, result)),
        Fact::Checked { check, result } => ("checked", outcome(check, result)),
        Fact::Undone { id, of, changes } => {
            ("undone", format!("{of} by {id}: {}", text::count(changes.len(), "file")))
        }
        Fact::Driven { .. }
        | Fact::Briefed(_)
        | Fact::Woken
        | Fact::Noted { .. }
        | Fact::Rested
        | Fact::Waiting
        | Fact::Reserved { .. }
        | Fact::Ran { .. }
        | Fact::Editing { .. }
        | Fact::Spent { .. }
        | Fact::Changed { .. } => return None,
    })
}

pub(crate) fn verification(page: &mut Page, verification: &Verification) {
    match &verification.damage {
        None => page.line(GOOD, format_args!("The journal is sound: {} entries.", verification.entries)),
        Some(damage) => page
            .line(BAD, format_args!("Entry {0} (line {0} of {1}) is damaged: {2}.", damage.entry, Project::JOURNAL, damage.reason))
            .line(PLAIN, "Crewbook goes on without damaged entries. Restore the file from a backup to get them back."),
    };
}
