//! The work as it happens, on stderr.
//!
//! What is finished goes into the [`Transcript`], which scrolls and is all that a pipe gets. In a
//! terminal, a footer below it shows who is at work, what they are saying, and the time and cost so
//! far. The facts come from the app, as an [`Activity`] or an [`Update`].

mod answer;
pub(crate) mod columns;
mod draft;
mod speech;
mod transcript;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crewbook_app::{Activity, Alert, Follower, Observer, Update};
use crewbook_folder::Id;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use self::speech::Speech;
use self::transcript::Transcript;
use crate::output::{DIM, Output, Printout, WARN};
use crate::render;

/// With no footer, the time and cost get a line this often.
const METER_SECONDS: f64 = 30.0;

#[derive(Default)]
pub(crate) struct Live {
    /// Draws nothing unless stderr is a terminal.
    spinners: MultiProgress,
    screen: Mutex<Screen>,
    /// A download or a count.
    bar: Mutex<Option<ProgressBar>>,
    /// Where the answer goes, if it is to be printed.
    output: Option<Output>,
}

#[derive(Default)]
struct Screen {
    transcript: Transcript,
    /// In a conversation: the task whose words are printed as they come.
    speech: Option<Speech>,
    footer: Option<ProgressBar>,
    /// While the owner types. Speech waits for that.
    draft: Option<ProgressBar>,
    /// One for each run at work. The dashboard may drive several.
    meters: BTreeMap<Id, Meter>,
    /// What Crewbook itself is doing after the work.
    chore: Option<&'static str>,
    has_answered: bool,
}

struct Meter {
    reading: String,
    /// How far into the run it was last printed.
    printed_at: f64,
}

impl Live {
    /// Prints the answer as soon as there is one. [`Self::conclude`] prints the rest.
    pub(crate) fn answering(output: Output) -> Self {
        Self { output: Some(output), ..Self::default() }
    }

    /// For a turn of the conversation.
    pub(crate) fn speaking_for(task: Id, output: Output) -> Self {
        let screen = Screen {
            transcript: Transcript::without(task),
            speech: Some(Speech::of(task)),
            ..Screen::default()
        };
        Self { screen: screen.into(), ..Self::answering(output) }
    }

    pub(crate) fn observer(self: &Arc<Self>) -> Observer {
        let live = Arc::clone(self);
        Arc::new(move |activity| live.show(activity))
    }

    pub(crate) fn follower(self: &Arc<Self>) -> Follower {
        let live = Arc::clone(self);
        Arc::new(move |update| live.follow(update))
    }

    pub(crate) fn show(&self, activity: Activity) {
        let screen = &mut *self.screen();
        // A small model's call is JSON, and no speech.
        let is_speech = |words: &str| !words.is_empty() && !words.starts_with('{');
        if let Activity::Replying { task, so_far } = activity
            && is_speech(so_far)
            && let Some(speech) = screen.speech.as_mut().filter(|speech| speech.task == task)
        {
            if screen.draft.is_some() {
                return self.spinners.suspend(|| speech.keep(so_far));
            }
            screen.footer.take().inspect(|footer| footer.finish_and_clear());
            return speech.hear(so_far);
        }
        self.end_speech(screen);
        let transcript = &mut screen.transcript;
        match activity {
            Activity::Started { task, agent, title, again } => {
                transcript.start(task, agent, title, again);
            }
            Activity::Doing { task, what } => transcript.step(task, what),
            Activity::Replying { task, so_far } => {
                transcript.hear(task, if is_speech(so_far) { so_far } else { "" });
            }
            Activity::Stopped { task, status } => transcript.stop(task, status),
            Activity::Downloading { bytes, total } => {
                self.advance("{decimal_bytes} of {decimal_total_bytes}", bytes, total);
            }
            Activity::Counting { what, done, total } => {
                self.advance(&format!("{{pos}} of {{len}} {what}"), done as u64, total as u64);
            }
            Activity::Notice(notice) => transcript.remark(WARN, notice),
        }
        self.draw(screen);
    }

    fn follow(&self, update: Update) {
        let screen = &mut *self.screen();
        if !matches!(update, Update::Spent { .. }) {
            self.end_speech(screen);
        }
        let transcript = &mut screen.transcript;
        match update {
            Update::Edited { task, files, more } => transcript.edits(task, files, more),
            Update::Ran { task, code, output } => transcript.command(task, code, output),
            Update::Checked { task, check, has_passed, output } => {
                transcript.check(task, check, has_passed, output);
            }
            Update::Counted { tally, .. } => transcript.aside("so far", &tally.to_string()),
            Update::Concluded { task } => transcript.forget_words(task),
            Update::Spent { run, cost, seconds } => {
                let fresh = Meter { reading: String::new(), printed_at: seconds };
                let meter = screen.meters.entry(run).or_insert(fresh);
                meter.reading = format!("{} · {}", render::duration(seconds), render::cost(cost));
                if self.spinners.is_hidden() && seconds >= meter.printed_at + METER_SECONDS {
                    meter.printed_at = seconds;
                    transcript.aside("so far", &meter.reading);
                }
            }
            Update::Rested(report) => {
                report.tasks.iter().for_each(|task| transcript.leave(task.id));
                screen.meters.remove(&report.task);
                self.draw(screen);
                self.spinners.suspend(|| self.answer(screen, report));
            }
            Update::Alert(alert) => self.ring(alert),
            Update::Remembering { what } if self.spinners.is_hidden() => {
                transcript.aside("crewbook", &format!("is {what}"));
            }
            // The dashboard's terminal would never learn that it is over.
            Update::Remembering { what } => screen.chore = self.output.map(|_| what),
            _ => {}
        }
        self.draw(screen);
    }

    pub(crate) fn clear(&self) {
        let screen = &mut *self.screen();
        self.end_speech(screen);
        screen.transcript.leave_all();
        (screen.meters, screen.chore) = Default::default();
        self.draw(screen);
        let mut bar = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        bar.take().inspect(|bar| bar.finish_and_clear());
    }

    fn end_speech(&self, screen: &mut Screen) {
        if let Some(speech) = screen.speech.as_mut().filter(|speech| speech.is_unfinished()) {
            self.spinners.suspend(|| speech.finish());
        }
    }

    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Prints what the transcript has gained, and brings the footer up to date.
    fn draw(&self, screen: &mut Screen) {
        if screen.speech.as_ref().is_some_and(Speech::is_open) {
            return;
        }
        if !self.spinners.is_hidden() {
            self.draw_footer(screen);
        }
        if let Some(fresh) = screen.transcript.take_fresh() {
            self.spinners.suspend(|| fresh.note());
        }
    }

    fn draw_footer(&self, screen: &mut Screen) {
        let rows = screen.transcript.at_work();
        let chore = screen.chore.map(|what| format!("{what} · Ctrl-C skips it"));
        let readings = screen.meters.values().map(|meter| meter.reading.clone());
        let status = Vec::from_iter(readings.chain(chore)).join(" | ");
        if rows.is_empty() && status.is_empty() {
            screen.footer.take().inspect(|footer| footer.finish_and_clear());
            return;
        }
        let footer = screen.footer.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{prefix:.dim}{spinner:>12}  {wide_msg:.dim}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
            let footer = self.spinners.insert(0, ProgressBar::new_spinner().with_style(style));
            footer.enable_steady_tick(Duration::from_millis(120));
            footer
        });
        footer.set_prefix(rows);
        footer.set_message(status);
    }

    /// The bell, and the sequence that a terminal turns into a desktop notification. They are no
    /// colour, so they go round the stream that `NO_COLOR` strips.
    fn ring(&self, alert: &Alert) {
        if !self.spinners.is_hidden() {
            let signal = format!("\x1b]9;{}\x07\x07", alert.title);
            let _ = std::io::stderr().write_all(signal.as_bytes());
        }
    }

    /// Without a terminal, a step that has taken a while gets a line for each fifth.
    fn advance(&self, counter: &str, done: u64, total: u64) {
        let mut slot = self.bar.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = slot.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template(&format!("{{bar:40}} {counter}, {{eta}} left"));
            self.spinners.add(
                ProgressBar::new(total)
                    .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())),
            )
        });
        let fifth = |done: u64| done.saturating_mul(5) / total.max(1);
        if bar.is_hidden()
            && fifth(done) > fifth(bar.position())
            && bar.elapsed() > Duration::from_secs(1)
        {
            let what = counter.rsplit('}').next().unwrap_or_default();
            Printout::default().line(DIM, format_args!("{:>11}%{what}", fifth(done) * 20)).note();
        }
        bar.set_position(done);
        slot.take_if(|_| done >= total).inspect(|bar| bar.finish_and_clear());
    }
}

impl Screen {
    fn break_speech(&mut self) {
        self.speech.iter_mut().for_each(Speech::break_line);
    }
}
