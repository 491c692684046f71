//! The pieces that several pages share.

use crewbook_app::Cost;
use crewbook_folder::Error;
use crewbook_folder::run::Status;
use jiff::Timestamp;
use maud::{Markup, html};

use crate::controls::message;
use crate::form;

/// How many lines of a diff are shown.
const DIFF_LINES: usize = 3000;

/// A form that is one button.
pub(crate) fn button(action: &str, label: &str) -> Markup {
    html! { form method="post" action=(form::action(action)) { button { (label) } } }
}

pub(crate) fn problem(error: &Error) -> Markup {
    html! {
        div.notice.bad.problem role="alert" {
            p.said { strong { "That did not work: " } (message(&error.message)) }
            @if let Some(hint) = &error.hint { p { (message(hint)) } }
        }
    }
}

pub(crate) fn badge(status: Status) -> Markup {
    html! { span class={ "badge " (status) } { (status) } }
}

pub(crate) fn empty(title: &str, advice: &str) -> Markup {
    html! { div.empty { strong { (title) } p.dim { (advice) } } }
}

pub(crate) fn cost(cost: &Cost) -> String {
    format!("{} · {}", tokens(cost.tokens), cost.spend.cost())
}

pub(crate) fn tokens(count: u64) -> String {
    match count {
        0..10_000 => format!("{count} tokens"),
        10_000..10_000_000 => format!("{}k tokens", count / 1000),
        _ => format!("{}M tokens", count / 1_000_000),
    }
}

pub(crate) fn clock(at: Timestamp, format: &str) -> String {
    jiff::tz::TimeZone::system().to_datetime(at).strftime(format).to_string()
}

pub(crate) fn diff(diff: &str) -> Markup {
    let kind = |line: &str| match line.as_bytes() {
        // A file's heading, which an excerpt lacks.
        [b'd', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => "dim",
        _ => line_of_diff(line),
    };
    html! {
        pre.diff tabindex="0" {
            @for line in diff.lines().take(DIFF_LINES) { span class=(kind(line)) { (line) "\n" } }
        }
        @if diff.lines().nth(DIFF_LINES).is_some() {
            p.warn { "The rest is too long to show here." }
        }
    }
}

/// The class of a line in an excerpt of a diff.
pub(crate) fn line_of_diff(line: &str) -> &'static str {
    match line.as_bytes() {
        [b'+', ..] => "plus",
        [b'-', ..] => "minus",
        [b'@', ..] => "dim",
        _ => "",
    }
}
