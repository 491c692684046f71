//! How the driver does what the owner has asked of it through the journal.

use crewbook_folder::delay::Next;
use crewbook_folder::journal::Fact;
use crewbook_folder::pause::Pause;
use crewbook_folder::run::Status;
use crewbook_folder::{Id, Result};

use super::{Driver, TICK};
use crate::Crewbook;
use crate::outages::Outages;
use crate::steering::{PAUSE, TRY_NOW};

impl Crewbook {
    pub(super) async fn until_asked_to_pause(&self, run: Id, earlier: Option<u64>) -> Result<()> {
        loop {
            tokio::time::sleep(TICK).await;
            if self.last_asked(run, &PAUSE)? != earlier {
                return Ok(());
            }
        }
    }
}

impl Driver<'_> {
    /// Only the tasks that are held up by their model start again. The others work on.
    pub(super) fn try_now_if_asked(&mut self) -> Result<()> {
        let asked = self.crewbook.last_asked(self.run, &TRY_NOW)?;
        if std::mem::replace(&mut self.tried_now, asked) == asked {
            return Ok(());
        }
        self.outages = Outages::default();
        let delayed = self.crewbook.opened.with_run(self.run, |run| {
            let open = run.tasks.iter().filter(|task| !task.status.is_over());
            let held = open.filter(|task| {
                task.delay.as_ref().is_some_and(|delay| delay.next != Next::AwaitFleet)
            });
            Ok(Vec::from_iter(held.map(|task| task.id)))
        })?;
        for task in delayed {
            match self.running.get(&task) {
                Some(stretch) => {
                    stretch.abort();
                    self.hurried.insert(task);
                }
                None => self.start_again(task)?,
            }
        }
        Ok(())
    }

    pub(super) fn start_again(&self, task: Id) -> Result<()> {
        self.crewbook.opened.with_journal(|journal| {
            // A pause is what settles the cost of a call that was cut off.
            let mut events = match journal.run(self.run)?.task(task)?.status {
                Status::Running => Pause::new("You asked it to try again at once.").events(task),
                _ => Vec::new(),
            };
            events.extend([Fact::Recovered, Fact::Waiting].map(|fact| fact.on(task)));
            journal.commit(self.run, events)
        })
    }
}
