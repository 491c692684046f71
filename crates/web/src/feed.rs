//! What the agents say and do in the runs that this process drives, as it happens.
//!
//! It is only in memory, and only the latest of it. The journal is the record.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crewbook_app::{Activity, Excerpt, FileEdit, Update};
use crewbook_folder::run::Status;
use crewbook_folder::{Id, text};
use jiff::Timestamp;

const MAX_RUNS: usize = 20;
const MAX_ENTRIES: usize = 200;
const MAX_CHARS: usize = 4000;

/// The feed of each recent run, oldest first.
#[derive(Default)]
pub(crate) struct Feeds(Mutex<VecDeque<(Id, Feed)>>);

#[derive(Clone, Default)]
pub(crate) struct Feed {
    pub(crate) entries: VecDeque<Entry>,
    /// How many earlier entries are forgotten.
    pub(crate) dropped: usize,
    pub(crate) download: Option<Download>,
    /// Whether this process drives the run just now.
    pub(crate) is_live: bool,
    count: usize,
    agents: HashMap<Id, String>,
    /// The number of the entry that each task's latest reply goes into.
    replies: HashMap<Id, usize>,
}

/// How far the built-in model has been fetched.
#[derive(Clone, Copy)]
pub(crate) struct Download {
    pub(crate) bytes: u64,
    pub(crate) total: u64,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) number: usize,
    pub(crate) at: Timestamp,
    pub(crate) agent: String,
    pub(crate) deed: Deed,
}

#[derive(Clone)]
pub(crate) enum Deed {
    Started(String),
    Said(String),
    Did(String),
    Edited(FileEdit),
    /// How a command or a check came out.
    Outcome {
        verdict: String,
        is_good: bool,
        output: Excerpt,
    },
    Stopped(Status),
    Notice(String),
}

impl Feeds {
    pub(crate) fn of(&self, run: Id) -> Option<Feed> {
        self.look(run, Feed::clone)
    }

    pub(crate) fn download(&self, run: Id) -> Option<Download> {
        self.look(run, |feed| feed.download).flatten()
    }

    pub(crate) fn begin(&self, run: Id) {
        let mut feeds = self.all();
        let known = feeds.iter().position(|(id, _)| *id == run).and_then(|at| feeds.remove(at));
        let feed = known.map(|(_, feed)| feed).unwrap_or_default();
        if feeds.len() >= MAX_RUNS
            && let Some(oldest) = feeds.iter().position(|(_, feed)| !feed.is_live)
        {
            feeds.remove(oldest);
        }
        feeds.push_back((run, Feed { is_live: true, ..feed }));
    }

    pub(crate) fn end(&self, run: Id) {
        self.change(run, |feed| {
            (feed.is_live, feed.download) = (false, None);
            feed.agents.clear();
            feed.replies.clear();
        });
    }

    pub(crate) fn observe(&self, run: Id, activity: Activity) {
        self.change(run, |feed| feed.observe(activity));
    }

    pub(crate) fn follow(&self, run: Id, update: Update) {
        self.change(run, |feed| feed.follow(update));
    }

    fn look<T>(&self, run: Id, look: impl FnOnce(&Feed) -> T) -> Option<T> {
        self.all().iter().find(|(id, _)| *id == run).map(|(_, feed)| look(feed))
    }

    fn change(&self, run: Id, change: impl FnOnce(&mut Feed)) {
        if let Some((_, feed)) = self.all().iter_mut().find(|(id, _)| *id == run) {
            change(feed);
        }
    }

    fn all(&self) -> MutexGuard<'_, VecDeque<(Id, Feed)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Feed {
    fn observe(&mut self, activity: Activity) {
        match activity {
            Activity::Started { task, agent, title, again } => {
                self.download = None;
                self.agents.insert(task, agent.to_owned());
                let verb = if again { "goes on with" } else { "starts on" };
                self.add(Some(task), Deed::Started(clip(&format!("{verb} {title}"))));
            }
            Activity::Doing { task, what } => self.add(Some(task), Deed::Did(clip(what))),
            Activity::Replying { task, so_far } => self.hear(task, so_far),
            Activity::Stopped { task, status } => {
                if status != Status::Waiting && self.agents.contains_key(&task) {
                    self.add(Some(task), Deed::Stopped(status));
                }
                self.agents.remove(&task);
                self.replies.remove(&task);
            }
            Activity::Downloading { bytes, total } => {
                self.download = Some(Download { bytes, total })
            }
            Activity::Notice(notice) => self.add(None, Deed::Notice(clip(notice))),
            Activity::Counting { .. } => {}
        }
    }

    fn follow(&mut self, update: Update) {
        match update {
            Update::Edited { task, files, more } => {
                files.iter().for_each(|file| self.add(Some(task), Deed::Edited(file.clone())));
                if more > 0 {
                    let others = text::count(more, "more file");
                    self.add(Some(task), Deed::Did(format!("changed {others}")));
                }
            }
            Update::Ran { task, code, output } => {
                let verdict = match code {
                    Some(0) => "The command succeeded".to_owned(),
                    Some(code) => format!("The command failed with code {code}"),
                    None => "The command ran out of time".to_owned(),
                };
                let (is_good, output) = (code == Some(0), output.clone());
                self.add(Some(task), Deed::Outcome { verdict, is_good, output });
            }
            Update::Checked { task, check, has_passed: is_good, output } => {
                let verdict =
                    format!("The check {check} {}", if is_good { "passed" } else { "failed" });
                self.add(Some(task), Deed::Outcome { verdict, is_good, output: output.clone() });
            }
            // The page shows a result in its own place, after what Crewbook has found of it.
            Update::Concluded { task } => {
                let reply = self.replies.remove(&task);
                self.entries.retain(|entry| Some(entry.number) != reply);
            }
            Update::Counted { tally, .. } => self.add(None, Deed::Did(format!("so far {tally}"))),
            Update::Remembering { what } => self.add(None, Deed::Did(what.to_owned())),
            _ => {}
        }
    }

    /// A reply begins empty, and grows in one entry. A small model's call is JSON, and no speech.
    fn hear(&mut self, task: Id, so_far: &str) {
        if so_far.trim().is_empty() || so_far.starts_with('{') {
            self.replies.remove(&task);
            return;
        }
        let (said, number) = (Deed::Said(clip(so_far)), self.replies.get(&task).copied());
        match self.entries.iter_mut().rfind(|entry| Some(entry.number) == number) {
            Some(entry) => entry.deed = said,
            None => {
                self.add(Some(task), said);
                self.replies.insert(task, self.count);
            }
        }
    }

    fn add(&mut self, task: Option<Id>, deed: Deed) {
        let agent = task.and_then(|task| self.agents.get(&task)).map_or("Crewbook", String::as_str);
        self.count += 1;
        let (number, at, agent) = (self.count, Timestamp::now(), agent.to_owned());
        self.entries.push_back(Entry { number, at, agent, deed });
        if self.entries.len() > MAX_ENTRIES {
            self.entries.pop_front();
            self.dropped += 1;
        }
    }
}

fn clip(words: &str) -> String {
    text::clip(words, MAX_CHARS).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_grows_in_place_and_only_the_latest_is_kept() {
        let (feeds, run) = (Feeds::default(), Id::random());
        feeds.begin(run);
        for so_far in ["", "I", "I will", "", "{\"tool\"", "Next"] {
            feeds.observe(run, Activity::Replying { task: run, so_far });
        }
        let entries = feeds.of(run).unwrap().entries;
        assert!(matches!(&entries[0].deed, Deed::Said(said) if said == "I will"));
        assert_eq!(entries.len(), 2);

        (0..MAX_ENTRIES).for_each(|_| feeds.observe(run, Activity::Notice("x")));
        let feed = feeds.of(run).unwrap();
        assert_eq!((feed.entries.len(), feed.dropped), (MAX_ENTRIES, 2));

        feeds.end(run);
        (0..MAX_RUNS).for_each(|_| feeds.begin(Id::random()));
        assert!(feeds.of(run).is_none());
    }
}
