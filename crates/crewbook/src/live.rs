//! Who is doing what, on stderr: a line for each step and, in a terminal, a spinner for each agent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anstyle::Style;
use crewbook_app::{Activity, Observer};
use crewbook_folder::run::Status;
use crewbook_folder::{Id, text};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::output::{BOLD, DIM, PLAIN, Printout, WARN, style_of};
use crate::prose;

#[derive(Default)]
pub(crate) struct Live {
    /// Draws nothing unless stderr is a terminal.
    spinners: MultiProgress,
    agents: Mutex<HashMap<Id, ProgressBar>>,
    /// A download or a count.
    bar: Mutex<Option<ProgressBar>>,
    /// In a conversation: the task whose words are printed as they come.
    speech: Option<Mutex<Speech>>,
}

struct Speech {
    task: Id,
    /// Its latest reply so far.
    said: String,
    /// How much of that has been printed, while its line is open.
    shown: Option<usize>,
}

impl Speech {
    /// False if the activity is none of its own.
    fn take(&mut self, activity: Activity) -> bool {
        match activity {
            // A small model's call is JSON, and no speech.
            Activity::Replying { task, so_far }
                if task == self.task && !so_far.is_empty() && !so_far.starts_with('{') =>
            {
                let goes_on = so_far.starts_with(&self.said);
                if !goes_on {
                    self.finish();
                }
                so_far.clone_into(&mut self.said);
                self.print(prose::settled(so_far));
                true
            }
            _ => {
                self.finish();
                false
            }
        }
    }

    fn print(&mut self, end: usize) {
        let shown = *self.shown.get_or_insert(0);
        let Some(fresh) = self.said.get(shown..end).filter(|fresh| !fresh.is_empty()) else {
            return;
        };
        let [old, new] = [shown, end].map(|end| prose::lay_out(&self.said[..end], prose::width()));
        new.beyond(&old).unwrap_or_else(|| prose::lay_out(fresh, None)).note();
        self.shown = Some(end);
    }

    fn finish(&mut self) {
        if self.shown.is_some() {
            self.print(self.said.len());
            self.shown = None;
            Printout::default().end().note();
        }
    }
}

impl Live {
    pub(crate) fn speaking_for(task: Id) -> Self {
        Self {
            speech: Some(Speech { task, said: String::new(), shown: None }.into()),
            ..Self::default()
        }
    }

    pub(crate) fn has_said(&self, words: &str) -> bool {
        self.speech.as_ref().is_some_and(|speech| {
            speech.lock().unwrap_or_else(PoisonError::into_inner).said.trim() == words
        })
    }

    pub(crate) fn observer(self: &Arc<Self>) -> Observer {
        let live = Arc::clone(self);
        Arc::new(move |activity| live.show(activity))
    }

    pub(crate) fn show(&self, activity: Activity) {
        let mut agents = self.agents.lock().unwrap_or_else(PoisonError::into_inner);
        let mut speech = self
            .speech
            .as_ref()
            .map(|speech| speech.lock().unwrap_or_else(PoisonError::into_inner));
        let speaker = speech.as_ref().map(|speech| speech.task);
        if let Activity::Replying { task, so_far } = activity
            && speaker == Some(task)
            && !so_far.is_empty()
        {
            agents
                .get(&task)
                .filter(|spinner| !spinner.is_finished())
                .inspect(|spinner| spinner.finish_and_clear());
        }
        if speech.as_mut().is_some_and(|speech| speech.take(activity)) {
            return;
        }
        match activity {
            Activity::Started { task, agent, title, again } => {
                let spinner = self.spinner(agent);
                if speaker != Some(task) {
                    self.say(&spinner, PLAIN, if again { "goes on" } else { title });
                }
                agents.insert(task, spinner);
            }
            Activity::Doing { task, what } => {
                if let Some(spinner) = agents.get(&task) {
                    self.say(spinner, DIM, what);
                    spinner.set_message("is working");
                }
            }
            Activity::Replying { task, so_far } => {
                if let Some(spinner) = agents.get(&task).filter(|spinner| !spinner.is_hidden()) {
                    let tail =
                        &so_far[so_far.ceil_char_boundary(so_far.len().saturating_sub(60))..];
                    let tail = text::headline(&text::harmless(tail), 60);
                    spinner.set_message(if tail.is_empty() {
                        "is thinking".to_owned()
                    } else {
                        tail
                    });
                }
            }
            Activity::Stopped { task, status } => {
                if let Some(spinner) = agents.remove(&task) {
                    spinner.finish_and_clear();
                    if status != Status::Waiting && speaker != Some(task) {
                        self.say(&spinner, style_of(status), &status.to_string());
                    }
                }
            }
            Activity::Downloading { bytes, total } => {
                self.advance("{decimal_bytes} of {decimal_total_bytes}", bytes, total)
            }
            Activity::Counting { what, done, total } => {
                self.advance(&format!("{{pos}} of {{len}} {what}"), done as u64, total as u64)
            }
            Activity::Notice(notice) => {
                self.spinners.suspend(|| Printout::default().line(WARN, notice).note())
            }
        }
    }

    pub(crate) fn clear(&self) {
        if let Some(speech) = &self.speech {
            speech.lock().unwrap_or_else(PoisonError::into_inner).finish();
        }
        self.bar
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .inspect(|bar| bar.finish_and_clear());
        self.agents
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .drain()
            .for_each(|(_, spinner)| spinner.finish_and_clear());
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

    fn spinner(&self, agent: &str) -> ProgressBar {
        let style =
            ProgressStyle::with_template("{spinner} {prefix} {elapsed:.dim} {wide_msg:.dim}");
        let spinner = ProgressBar::new_spinner()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let spinner = self.spinners.add(spinner.with_prefix(text::harmless(agent).into_owned()));
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(120));
        }
        spinner
    }

    fn say(&self, spinner: &ProgressBar, style: Style, what: &str) {
        let mut out = Printout::default();
        out.put(BOLD, format_args!("{:>12}  ", spinner.prefix()))
            .line(style, text::headline(what, 160));
        self.spinners.suspend(|| out.note());
    }
}
