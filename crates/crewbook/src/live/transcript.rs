//! The lines of a run, each beside the name of whoever it is about.
//!
//! Every kind of line has a mark of its own, so none needs colour, and nothing that an agent or a
//! command says can pass for Crewbook's own words.

use std::collections::BTreeMap;

use anstyle::Style;
use crewbook_app::{Excerpt, FileEdit};
use crewbook_folder::run::Status;
use crewbook_folder::{Id, redact, text};
use unicode_width::UnicodeWidthStr;

use super::columns::{clip, room, wrap};
use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Printout, style_of};

/// The columns of a name, and of a name with the gap after it.
const NAME: usize = 12;
const MARGIN: usize = NAME + 2;
const STEP_CHARS: usize = 160;
const NARRATION_LINES: usize = 12;
/// The footer's rows for tasks, and for the words that are arriving from them all.
const FOOTER_TASKS: usize = 8;
const FOOTER_WORDS: usize = 6;
/// A reply is wrapped anew for each piece, so a long one loses its start, this much at a time.
const FOOTER_BYTES: usize = 2000;

#[derive(Default)]
pub(super) struct Transcript {
    at_work: BTreeMap<Id, Entry>,
    /// The task that the last line was about.
    last: Option<Id>,
    /// In a conversation, the orchestrator's comings and goings are not worth a line.
    unannounced: Option<Id>,
    fresh: Option<Printout>,
}

struct Entry {
    agent: String,
    title: String,
    /// Another of the same name has been at work beside it, so its name is not enough.
    has_namesake: bool,
    is_thinking: bool,
    /// Its latest reply. That stays in the footer until it is whole, so that two never mix.
    words: String,
}

impl Transcript {
    pub(super) fn without(unannounced: Id) -> Self {
        Self { unannounced: Some(unannounced), ..Self::default() }
    }

    /// The lines that are yet to be printed.
    pub(super) fn take_fresh(&mut self) -> Option<Printout> {
        self.fresh.take()
    }

    pub(super) fn start(&mut self, task: Id, agent: &str, title: &str, again: bool) {
        let mut has_namesake = false;
        for other in self.at_work.values_mut().filter(|other| other.agent == agent) {
            (other.has_namesake, has_namesake) = (true, true);
        }
        let (agent, title, words) = (agent.to_owned(), title.to_owned(), String::new());
        self.at_work.insert(task, Entry { agent, title, has_namesake, is_thinking: false, words });
        match (self.unannounced == Some(task), again) {
            (true, _) => {}
            (false, true) => self.say(task, PLAIN, "goes on"),
            (false, false) => self.heading(task),
        }
    }

    pub(super) fn step(&mut self, task: Id, what: &str) {
        self.end_narration(task);
        self.say(task, DIM, &text::headline(&redact(what), STEP_CHARS));
    }

    pub(super) fn hear(&mut self, task: Id, so_far: &str) {
        if self.at_work.get(&task).is_some_and(|entry| !so_far.starts_with(&entry.words)) {
            self.end_narration(task);
        }
        if let Some(entry) = self.at_work.get_mut(&task) {
            entry.is_thinking = true;
            so_far.clone_into(&mut entry.words);
        }
    }

    pub(super) fn forget_words(&mut self, task: Id) {
        self.at_work.entry(task).and_modify(|entry| entry.words.clear());
    }

    pub(super) fn edits(&mut self, task: Id, files: &[FileEdit], more: usize) {
        for FileEdit { path, change, added, removed, diff } in files {
            let counts = match (added, removed) {
                (0, 0) => String::new(),
                _ => format!(" (+{added} -{removed})"),
            };
            self.say(task, PLAIN, &format!("{change} {path}{counts}"));
            for line in &diff.lines {
                let style = match line.chars().next() {
                    Some('+') => GOOD,
                    Some('-') => BAD,
                    _ => DIM,
                };
                self.quote(style, line);
            }
            self.left_out(diff.left_out, "more line");
        }
        self.left_out(more, "more file");
    }

    pub(super) fn command(&mut self, task: Id, code: Option<i32>, output: &Excerpt) {
        self.output(task, output);
        match code {
            Some(0) => {}
            Some(code) => self.say(task, BAD, &format!("exit code {code}")),
            None => self.say(task, BAD, "stopped at its time limit"),
        }
    }

    pub(super) fn check(&mut self, task: Id, name: &str, has_passed: bool, output: &Excerpt) {
        self.output(task, output);
        let (style, result) = if has_passed { (GOOD, "passed") } else { (BAD, "did not pass") };
        self.say(task, style, &format!("`{name}` {result}"));
    }

    pub(super) fn stop(&mut self, task: Id, status: Status) {
        self.end_narration(task);
        if status != Status::Waiting && self.unannounced != Some(task) {
            self.say(task, style_of(status), &status.to_string());
        }
        self.at_work.remove(&task);
    }

    /// The task was cut off.
    pub(super) fn leave(&mut self, task: Id) {
        self.end_narration(task);
        self.at_work.remove(&task);
    }

    pub(super) fn leave_all(&mut self) {
        Vec::from_iter(self.at_work.keys().copied()).into_iter().for_each(|task| self.leave(task));
    }

    /// Crewbook's own words, across the whole width.
    pub(super) fn remark(&mut self, style: Style, words: &str) {
        wrap(words, room(0)).iter().for_each(|line| _ = self.out().line(style, line));
    }

    /// A line that is about no task.
    pub(super) fn aside(&mut self, label: &str, words: &str) {
        self.last = None;
        self.out().line(DIM, format_args!("{}{words}", margin(label)));
    }

    /// The footer's rows, each with its line break.
    pub(super) fn at_work(&self) -> String {
        let (mut rows, share) = (Vec::new(), (FOOTER_WORDS / self.at_work.len().max(1)).max(1));
        for Entry { agent, title, is_thinking, words, .. } in
            self.at_work.values().take(FOOTER_TASKS)
        {
            let state = if *is_thinking { "is thinking" } else { "is working" };
            rows.push(format!("{}{state} · {title}", margin(agent)));
            let start = words.len().saturating_sub(FOOTER_BYTES) / FOOTER_BYTES * FOOTER_BYTES;
            let lines = wrap(&words[words.ceil_char_boundary(start)..], room(MARGIN + 3));
            let latest = &lines[lines.len().saturating_sub(share)..];
            rows.extend(latest.iter().map(|line| format!("{}> {line}", margin(""))));
        }
        if let more @ 1.. = self.at_work.len().saturating_sub(FOOTER_TASKS) {
            rows.push(format!("{}and {more} more", margin("")));
        }
        rows.iter().map(|row| clip(row, room(1)) + "\n").collect()
    }

    fn end_narration(&mut self, task: Id) {
        let Some(entry) = self.at_work.get_mut(&task) else { return };
        entry.is_thinking = false;
        let (words, mut name) = (std::mem::take(&mut entry.words), margin(&entry.agent));
        let lines = wrap(&redact(&words), room(name.width() + 2));
        for line in lines.iter().take(NARRATION_LINES) {
            self.turn_to(task);
            self.out().put(BOLD, &name).put(DIM, "> ").line(PLAIN, line);
            name = " ".repeat(name.width());
        }
        self.left_out(lines.len().saturating_sub(NARRATION_LINES), "more line");
    }

    fn output(&mut self, task: Id, output: &Excerpt) {
        let Some(entry) = self.at_work.get(&task).filter(|_| !output.lines.is_empty()) else {
            return;
        };
        if !entry.has_namesake && self.last != Some(task) {
            self.say(task, DIM, "output:");
        }
        self.turn_to(task);
        self.left_out(output.left_out, "earlier line");
        output.lines.iter().for_each(|line| self.quote(DIM, line));
    }

    fn say(&mut self, task: Id, style: Style, what: &str) {
        let Some(entry) = self.at_work.get(&task) else { return };
        let mut name = margin(&entry.agent);
        self.turn_to(task);
        for line in wrap(&what.replace('\n', " "), room(name.width())) {
            self.out().put(BOLD, &name).line(style, line);
            name = " ".repeat(name.width());
        }
    }

    /// Names the task again, if the lines that follow could be taken for a namesake's.
    fn turn_to(&mut self, task: Id) {
        let is_change = self.last.replace(task) != Some(task);
        if is_change && self.at_work.get(&task).is_some_and(|entry| entry.has_namesake) {
            self.heading(task);
        }
    }

    fn heading(&mut self, task: Id) {
        let Some(Entry { agent, title, .. }) = self.at_work.get(&task) else { return };
        let (name, id) = (margin(agent), format!(" · {task}"));
        let title = clip(title, room(name.width() + id.width()));
        self.last = Some(task);
        self.out().put(BOLD, name).put(BOLD, title).line(DIM, id);
    }

    fn quote(&mut self, style: Style, line: &str) {
        self.out().put(DIM, margin("") + "│ ").line(style, clip(line, room(MARGIN + 2)));
    }

    fn left_out(&mut self, count: usize, noun: &str) {
        if count > 0 {
            self.out().line(DIM, format_args!("{}… {}", margin(""), text::count(count, noun)));
        }
    }

    fn out(&mut self) -> &mut Printout {
        self.fresh.get_or_insert_default()
    }
}

fn margin(name: &str) -> String {
    let name = clip(name, NAME * 2);
    format!("{}{name}  ", " ".repeat(NAME.saturating_sub(name.width())))
}
