//! Pausing a run, and cutting its wait for a model short, from any process.
//!
//! The owner's wish is a sealed note on the run's first task. Whichever process drives the run finds it there.

use std::time::{Duration, Instant};

use crewbook_folder::note::NoteKey;
use crewbook_folder::{Error, Id, Result};

use crate::Crewbook;

/// Each holds its own place in the journal, so that a driver can tell a new wish from an old one.
pub(crate) const PAUSE: NoteKey<u64> = NoteKey::new("pause asked");
pub(crate) const TRY_NOW: NoteKey<u64> = NoteKey::new("try asked");

/// How long a driver gets to end its commands and let go.
const PATIENCE: Duration = Duration::from_secs(10);

impl Crewbook {
    /// Has the process that drives the run pause it, and waits for that.
    pub fn pause(&self, run: Id) -> Result<()> {
        let run = self.ask_driver(run, &PAUSE)?;
        let deadline = Instant::now() + PATIENCE;
        while self.opened.with_run(run, |run| Ok(self.is_taken(run)))? {
            if Instant::now() > deadline {
                return Err(Error::failed(
                    "the process that works on this run has not paused it yet",
                )
                .hint("It pauses as soon as it can. You can also cancel the run."));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    /// Has each task of the run whose model is silent, failing or limited call it again at once.
    pub fn try_now(&self, run: Id) -> Result<()> {
        self.ask_driver(run, &TRY_NOW).map(drop)
    }

    fn ask_driver(&self, id: Id, wish: &NoteKey<u64>) -> Result<Id> {
        self.project().require_writable()?;
        self.opened.with_journal(|journal| {
            let number = journal.seq() + 1;
            let run = journal.run_of(id)?;
            if run.is_in_client() {
                return Err(Error::failed("a subagent in your own client is working on this run")
                    .hint("Stop it in that client."));
            } else if !self.is_taken(run) {
                return Err(Error::failed("nobody is at work on this run any more"));
            }
            let run = run.id;
            journal.commit(run, vec![wish.fact(&number).on(run)]).map(|()| run)
        })
    }

    /// Where in the journal the owner last asked this of the run's driver.
    pub(crate) fn last_asked(&self, run: Id, wish: &NoteKey<u64>) -> Result<Option<u64>> {
        self.opened.with_run(run, |run| Ok(run.root().note(wish)))
    }
}
