//! The journal owns every status, spend, question and approval.
//!
//! One locked append commits a transaction. The file writes that belong to it come after, and are
//! replayed if the process dies in between. Any number of processes may append.

mod chain;
mod index;
pub mod spool;
mod state;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;

use jiff::Timestamp;

pub use self::chain::{Damage, Decoded, Line, Lines, Link, Verification, verify};
use self::index::{Doubt, Head, Index};
use self::state::State;
pub use super::fact::*;
use crate::change::{self, Change};
pub use crate::deprecated::journal::*;
use crate::files::ignoring::{Occasion, keep_records_ignored};
use crate::owner::Owner;
use crate::records::updates::Updates;
use crate::run::Run;
use crate::{Context, Error, ErrorKind, Hash, Id, Project, Result, views};

/// Holds an entry's hash while its writes may be incomplete.
const PENDING: &str = "pending-writes";

/// A project's journal, and the runs that it describes.
pub struct Journal {
    project: Project,
    owner: Owner,
    lock: File,
    /// `None` until it is first needed, and after a failed commit left it ahead of the file.
    state: Option<State>,
    notices: Vec<String>,
    /// The runs that this has committed to, each with the place of its first entry.
    written: HashMap<Id, u64>,
}

impl Journal {
    pub fn open(project: &Project, owner: &Owner) -> Result<Self> {
        keep_records_ignored(project, Occasion::Opening);
        let lock = project.lock_file("journal")?;
        let (project, owner) = (project.clone(), owner.clone());
        let (notices, written) = Default::default();
        let mut journal = Self { project, owner, lock, state: None, notices, written };
        journal.lock()?.save();
        Ok(journal)
    }

    /// Whether a crash cut a transaction's writes short. Opening the journal completes them.
    pub fn is_unsettled(project: &Project) -> bool {
        project.local(PENDING).exists()
    }

    /// Waits for other writers, and catches up with what they wrote.
    pub fn lock(&mut self) -> Result<LockedJournal<'_>> {
        // A lock whose file was removed keeps nobody out.
        if self.lock.metadata().is_ok_and(|file| file.nlink() == 0) {
            (self.lock, self.state) = (self.project.lock_file("journal")?, None);
        }
        self.lock.lock().cannot("lock the journal")?;
        let state = self.state.take();
        let mut journal = LockedJournal { journal: self, state: State::default(), sound: false };
        match state
            .map_or_else(|| State::open(&journal.journal.project, &journal.journal.owner), Ok)
        {
            Ok(state) => journal.state = state,
            Err(Doubt) => journal.start_over()?,
        }
        if journal.catch_up()? == CatchUp::IndexInDoubt {
            journal.rebuild()?;
        }
        journal.sound = true;
        journal.replay_writes()?;
        Ok(journal)
    }

    /// What was repaired or skipped since this was last called, for the owner to read.
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }
}

/// The journal, locked and up to date: what is read here still holds when it is committed.
pub struct LockedJournal<'a> {
    journal: &'a mut Journal,
    state: State,
    /// Whether `state` agrees with the file.
    sound: bool,
}

/// How reading the entries that are new went.
#[derive(PartialEq)]
enum CatchUp {
    Done,
    IndexInDoubt,
}

impl LockedJournal<'_> {
    /// The run that has a task, question or undo with this id.
    pub fn run_of(&mut self, id: Id) -> Result<&Run> {
        let run = self.ask(|state| state.run_of(id))?;
        run.and_then(|run| self.state.get(run)).ok_or_else(|| {
            Error::usage(format!("nothing has the id {id}"))
                .hint("`crewbook tasks` and `crewbook inbox` list the ids.")
        })
    }

    pub fn run(&mut self, id: Id) -> Result<&Run> {
        self.load(id)?;
        self.state.get(id).ok_or_else(|| Error::failed(format!("run {id} is not in the journal")))
    }

    /// A run must not go on without its past, which has its spend, its answers and its changes.
    fn load(&mut self, id: Id) -> Result<()> {
        self.ask(|state| state.load(id))?;
        let first = self.state.get(id).map(|run| run.first_seq);
        if self.journal.written.get(&id).is_none_or(|known| first == Some(*known)) {
            return Ok(());
        }
        Err(Error::failed(format!(
            "run {id} has stopped, because its records were removed from crew/.local, as \
             `git clean -x` does"
        ))
        .hint(
            "What it changed is still in your files, but it cannot be resumed or undone. Look \
             those over, and start a new run.",
        ))
    }

    /// The runs that are unfinished or have a question open, and the `latest` newest. Oldest first.
    pub fn recent(&mut self, latest: usize) -> Result<Vec<&Run>> {
        let ids = self.ask(|state| state.recent(latest))?;
        Ok(ids.into_iter().filter_map(|id| self.state.get(id)).collect())
    }

    /// Grows with every entry.
    pub fn seq(&self) -> u64 {
        self.state.head.seq
    }

    pub fn commit(&mut self, run: Id, events: Vec<Event>) -> Result<()> {
        self.commit_with(run, events, Vec::new())
    }

    /// Commits `events` and makes `writes`, with the task and inbox files that follow from them.
    pub fn commit_with(&mut self, run: Id, events: Vec<Event>, writes: Vec<Change>) -> Result<()> {
        self.journal.project.require_writable()?;
        self.load(run)?;
        let Head { offset, seq, last } = self.state.head;
        let (seq, prev) = (seq.saturating_add(1), last.map(|(_, hash)| hash));
        let mut entry =
            Entry { format: FORMAT, seq, prev, at: Timestamp::now(), run, events, writes };

        self.sound = false;
        self.state.apply(&entry, true).map_err(|Doubt| unusable_index())?;
        let updates = self.updates_for(&entry)?;
        let Journal { project, owner, .. } = &*self.journal;
        let own_writes = entry.writes.len();
        entry.writes.extend_from_slice(&updates.writes);
        let (hash, line) = chain::encode(&entry, owner)?;
        if !entry.writes.is_empty() {
            fs::write(project.local(PENDING), hash.to_string()).cannot("write to crew/.local")?;
        }
        append(project, offset, &line)?;
        self.state.head =
            Head { offset: offset + line.len() as u64, seq, last: Some((offset, hash)) };
        self.sound = true;
        self.journal.written.extend(self.state.get(run).map(|run| (run.id, run.first_seq)));

        let (own, views) = entry.writes.split_at(own_writes);
        let outcome = change::apply_all(&self.journal.project, own);
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::DiskFull) {
            return outcome;
        }
        if !entry.writes.is_empty() {
            self.complete(views, &updates)?;
        }
        outcome
    }

    fn updates_for(&self, entry: &Entry) -> Result<Updates> {
        let follow = |run| views::follow(&self.journal.project, run, &entry.events);
        self.state.get(entry.run).map_or(Ok(Updates::default()), follow)
    }

    /// Brings the index up to date, so that the next start has nothing to replay.
    pub fn save(&mut self) {
        if self.sound {
            self.state.save();
        }
    }

    /// Asks the state, and once more after rebuilding it if the index turns out to be damaged.
    fn ask<T>(&mut self, question: impl Fn(&mut State) -> Result<T, Doubt>) -> Result<T> {
        question(&mut self.state).or_else(|Doubt| {
            self.rebuild()?;
            question(&mut self.state).map_err(|Doubt| unusable_index())
        })
    }

    fn start_over(&mut self) -> Result<()> {
        let Journal { project, owner, .. } = &*self.journal;
        // A newer format must be refused before anything is removed.
        Lines::from(project, 0)?.next().transpose()?;
        Index::discard(project);
        let fresh = (!project.is_read_only()).then(|| State::open(project, owner).ok());
        self.state = fresh.flatten().unwrap_or_default();
        Ok(())
    }

    fn rebuild(&mut self) -> Result<()> {
        self.start_over()?;
        match self.catch_up()? {
            CatchUp::Done => Ok(()),
            CatchUp::IndexInDoubt => Err(unusable_index()),
        }
    }

    fn catch_up(&mut self) -> Result<CatchUp> {
        let path = self.journal.project.path(Project::JOURNAL);
        let length = fs::metadata(&path).map_or(0, |file| file.len());
        if length <= self.state.head.offset {
            return Ok(if length == self.state.head.offset {
                CatchUp::Done
            } else {
                CatchUp::IndexInDoubt
            });
        }
        let mut damaged = false;
        for line in Lines::from(&self.journal.project, self.state.head.offset)? {
            let Line { start, mut end, complete, link } = line?;
            match link {
                Ok(link) => {
                    if !complete && !self.journal.project.is_read_only() {
                        append(&self.journal.project, end, b"\n")?;
                        end += 1;
                    }
                    if link.entry.seq > self.state.head.seq {
                        let own = link.is_sealed_by(&self.journal.owner);
                        if self.state.apply(&link.entry, own).is_err() {
                            return Ok(CatchUp::IndexInDoubt);
                        }
                        self.state.head.seq = link.entry.seq;
                        self.state.head.last = Some((start, link.hash));
                    }
                }
                Err(_) if complete => damaged = true,
                Err(_) if self.journal.project.is_read_only() => break,
                Err(_) => {
                    self.set_aside_torn_line(start)?;
                    break;
                }
            }
            self.state.head.offset = end;
        }
        if damaged {
            let notice =
                "Damaged journal entries were skipped. `crewbook log --verify` names the first.";
            self.journal.notices.push(notice.to_owned());
        }
        Ok(CatchUp::Done)
    }

    /// A line that was cut off was never committed.
    fn set_aside_torn_line(&mut self, start: u64) -> Result<()> {
        let project = &self.journal.project;
        let cut = || {
            let mut file =
                File::options().read(true).write(true).open(project.path(Project::JOURNAL))?;
            let mut torn = Vec::new();
            file.seek(SeekFrom::Start(start))?;
            file.read_to_end(&mut torn)?;
            // The copy is a courtesy, which a full disk must not turn into an obstacle.
            let _ = project.replace(&project.local("journal.torn"), &torn);
            file.set_len(start)
        };
        cut().cannot("repair the journal")?;
        let notice =
            "The journal's last line was cut off, and is set aside in crew/.local/journal.torn.";
        self.journal.notices.push(notice.to_owned());
        Ok(())
    }

    /// Only this owner's entry is replayed, and never over a file that has changed since.
    fn replay_writes(&mut self) -> Result<()> {
        let Journal { project, owner, .. } = &*self.journal;
        let pending = fs::read(project.local(PENDING)).ok().filter(|_| !project.is_read_only());
        let Some(pending) = pending else { return Ok(()) };
        let (mut due, mut updates) = (Vec::new(), Updates::default());
        if let Some((start, _)) = self.state.head.last
            && let Some(Ok(link)) = Lines::from(project, start)?.next().transpose()?.map(|l| l.link)
            && link.is_sealed_by(owner)
            && Hash::from_hex(pending) == Some(link.hash)
        {
            if self.state.load(link.entry.run).is_ok() {
                updates = self.updates_for(&link.entry)?;
            }
            for write in link.entry.writes {
                if write.is_current(project)? {
                    due.push(write);
                }
            }
        }
        self.complete(&due, &updates)
    }

    /// Makes the last writes of a transaction. Only a full disk is worth trying again.
    fn complete(&mut self, writes: &[Change], updates: &Updates) -> Result<()> {
        for write in writes {
            match updates.apply(&self.journal.project, write) {
                Err(error) if error.kind == ErrorKind::DiskFull => return Err(error),
                Err(error) => self.journal.notices.push(error.to_string()),
                Ok(()) => {}
            }
        }
        fs::remove_file(self.journal.project.local(PENDING)).cannot("write to crew/.local")
    }
}

impl Drop for LockedJournal<'_> {
    fn drop(&mut self) {
        self.journal.state = self.sound.then(|| std::mem::take(&mut self.state));
        let _ = self.journal.lock.unlock();
    }
}

/// Appends durably, or leaves the file at its old `length`.
fn append(project: &Project, length: u64, bytes: &[u8]) -> Result<()> {
    let file = File::options().create(true).append(true).open(project.path(Project::JOURNAL));
    let mut file = file.cannot("open the journal")?;
    let outcome = file.write_all(bytes).and_then(|()| file.sync_data());
    if outcome.is_err() {
        let _ = file.set_len(length);
    }
    outcome.cannot("write to the journal")
}

fn unusable_index() -> Error {
    Error::failed("the journal's index cannot be built").hint("Delete crew/.cache and try again.")
}

#[cfg(test)]
mod tests;
