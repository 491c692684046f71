//! Facts, for a person to read.

use super::{CheckResult, Fact};
use crate::question::Reply;
use crate::remark::Remark;
use crate::text;

impl Fact {
    /// A verb and its detail. `None` for bookkeeping, which only `--json` shows.
    pub fn in_words(&self) -> Option<(&'static str, String)> {
        let outcome = |check: &str, result: &CheckResult| match result {
            CheckResult::Passed => format!("{check} passed"),
            CheckResult::Failed { tests } => format!("{check} failed {}", text::list(tests)),
            CheckResult::TimedOut => format!("{check} ran out of time"),
            CheckResult::Obstructed { cause } => format!("{check} could not run: {cause}"),
        };
        Some(match self {
            Self::Created(order) => ("created", order.title.clone()),
            Self::Declared { outputs } => ("outputs", text::list(outputs)),
            Self::Started { model } => ("started", model.to_string()),
            Self::Paused { reason } => ("paused", reason.clone()),
            Self::Cancelled => ("cancelled", String::new()),
            Self::Finished { signal, .. } => {
                ("finished", format!("{}: {}", signal.signal, signal.payload.summary))
            }
            Self::Progress(progress) => {
                ("progress", format!("{}%: {}", progress.percent, progress.notes))
            }
            Self::Spent { usage, spend, .. } if spend.turns > 0 => (
                "spent",
                format!("{} tokens in, {} out, {}", usage.prompt(), usage.output, spend.cost()),
            ),
            Self::Delayed(delay) => ("delayed", delay.to_string()),
            Self::Called { tool, target, ok, .. } => {
                ("called", format!("{tool} {target}{}", if *ok { "" } else { " (failed)" }))
            }
            Self::Refused { tool, target, rule, reason, observed, .. } => (
                if *observed { "observed" } else { "refused" },
                format!("{tool} {target}: {reason} [{rule}]"),
            ),
            Self::Launched { command, .. } => ("ran", command.clone()),
            Self::Changed { changes, .. } if !changes.is_empty() => {
                ("changed", text::list(changes.iter().map(|change| &change.path)))
            }
            Self::Asked { question } => {
                ("asked", format!("{}: {}", question.id, question.subject.title()))
            }
            Self::Answered { question, answer } => match &answer.reply {
                Reply::Approved { always } => {
                    ("approved", format!("{question}{}", if *always { ", always" } else { "" }))
                }
                Reply::Rejected { reason } => ("rejected", format!("{question} {reason}")),
                Reply::Text(text) => ("answered", format!("{question}: {text}")),
            },
            Self::Applied { question, changes } => (
                "applied",
                format!("{question}: {}", text::list(changes.iter().map(|change| &change.path))),
            ),
            Self::Noticed { paths } => {
                ("noticed", format!("edited by hand: {}", text::list(paths)))
            }
            Self::Scored { score, by, .. } => ("scored", format!("{score:.2} by {by}")),
            Self::Accepted => ("accepted", "by the owner, with its findings".to_owned()),
            Self::Withdrawn { question } => ("withdrawn", question.to_string()),
            Self::Baseline { check, result } => ("baseline", outcome(check, result)),
            Self::Checked { check, result } => ("checked", outcome(check, result)),
            Self::Undone { id, of, changes } => {
                ("undone", format!("{of} by {id}: {}", text::count(changes.len(), "file")))
            }
            Self::Noted { name, value } => ("told", Remark::in_note(name, value)?.words),
            Self::Driven { .. }
            | Self::Briefed(_)
            | Self::Woken
            | Self::Rested
            | Self::Recovered
            | Self::Waiting
            | Self::Reserved { .. }
            | Self::Ran { .. }
            | Self::Editing { .. }
            | Self::Spent { .. }
            | Self::Changed { .. } => return None,
        })
    }
}
