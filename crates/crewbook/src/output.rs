//! Results go to stdout and everything else to stderr. No text from a model or a file reaches the
//! terminal but through [`Printout`] or [`note`], which make it harmless.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use crewbook_folder::run::Status;
use crewbook_folder::{Error, ErrorKind, text};
use serde::Serialize;

use crate::{Exit, prose};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const WARN: Style = AnsiColor::Yellow.on_default();

pub(crate) fn style_of(status: Status) -> Style {
    match status {
        Status::Done => GOOD,
        Status::Blocked => BAD,
        Status::Paused | Status::Waiting | Status::NeedsReview => WARN,
        Status::Queued | Status::Cancelled => DIM,
        Status::Running => AnsiColor::Cyan.on_default(),
    }
}

/// Styled text on its way to a terminal.
#[derive(Default)]
pub(crate) struct Printout(String);

impl Printout {
    pub(crate) fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.0.push_str(&format!("{style}{}{style:#}", text::harmless(&text.to_string())));
        self
    }

    pub(crate) fn line(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.put(style, text).end()
    }

    /// A model's words, laid out if they go to a terminal.
    pub(crate) fn prose(&mut self, words: &str) -> &mut Self {
        self.append(&prose::lay_out(words, prose::width())).end()
    }

    /// Plain words, wrapped if they go to a terminal. `first` marks the first row, and `rest` the others.
    pub(crate) fn hanging(&mut self, style: Style, first: &str, rest: &str, words: &str) {
        let room = prose::width().map(|columns| columns.saturating_sub(rest.chars().count()));
        let rows = words.lines().flat_map(|line| match room {
            Some(room) if !line.trim().is_empty() => crate::live::columns::wrap(line, room),
            _ => vec![line.to_owned()],
        });
        for (at, row) in rows.enumerate() {
            self.put(style, if at == 0 { first } else { rest }).line(PLAIN, row);
        }
    }

    /// What this page has beyond `start`, if it begins with that.
    pub(crate) fn beyond(&self, start: &Self) -> Option<Self> {
        self.0.strip_prefix(&start.0).map(|rest| Self(rest.to_owned()))
    }

    #[cfg(test)]
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn append(&mut self, other: &Self) -> &mut Self {
        self.0.push_str(&other.0);
        self
    }

    pub(crate) fn end(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    /// Writes to stderr.
    pub(crate) fn note(&self) {
        let _ = anstream::stderr().write_all(self.0.as_bytes());
    }
}

pub(crate) fn note(text: impl Display) {
    Printout::default().line(PLAIN, text).note();
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    /// Prints a result as JSON or as `render` lays it out. A closed pipe is a normal end.
    pub(crate) fn show<T: Serialize>(self, result: &T, render: impl FnOnce(&mut Printout, &T)) {
        let _ = if self.json {
            let mut json = serde_json::to_string(result).unwrap_or_default();
            // JSON escapes the C0 controls, but not the C1 controls that some terminals obey.
            if !json.is_ascii() {
                json = json.replace('\u{9b}', "\\u009b").replace('\u{9d}', "\\u009d");
            }
            writeln!(std::io::stdout(), "{json}")
        } else {
            let mut out = Printout::default();
            render(&mut out, result);
            anstream::stdout().write_all(out.0.as_bytes())
        };
    }

    /// The one place where an error becomes text and an exit code.
    pub(crate) fn error(self, error: &Error) -> Exit {
        let mut out = Printout::default();
        out.put(BAD.bold(), "error: ").line(PLAIN, &error.message);
        if let Some(hint) = &error.hint {
            out.put(BOLD, "hint: ").line(PLAIN, hint);
        }
        out.note();
        self.show(&serde_json::json!({ "error": error.message, "hint": error.hint }), |_, _| {});
        match error.kind {
            ErrorKind::Usage => Exit::Usage,
            ErrorKind::DiskFull | ErrorKind::Failed => Exit::Failed,
        }
    }
}
