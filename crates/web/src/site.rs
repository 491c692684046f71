//! What every request is answered from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crewbook_app::{Crewbook, Flags, Machine, ModelChoice, RunLock};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Project, Result};
use tokio::sync::{Mutex, mpsc};

use crate::feed::Feeds;
use crate::form::Recent;

/// Nothing signals that another process was killed, or that a file was edited by hand.
const LOOK_AGAIN_SECONDS: i64 = 20;

pub(crate) struct Site {
    pub(crate) project: Project,
    pub(crate) machine: Machine,
    /// For the runs that start here. They have no model, since [`Self::open`] sees to that.
    pub(crate) flags: Flags,
    pub(crate) model: ModelChoice,
    pub(crate) found_models: Mutex<Option<Vec<ModelSpec>>>,
    pub(crate) port: u16,
    /// It is only ever in memory, where no agent can read it.
    pub(crate) token: String,
    /// Every page is below this. A browser sends a cookie to every port of a host, but only below its path.
    pub(crate) base: String,
    pub(crate) runs: mpsc::UnboundedSender<(Crewbook, RunLock)>,
    pub(crate) recent: Recent,
    pub(crate) feeds: Arc<Feeds>,
    /// Counts the changes that the journal does not show.
    pub(crate) changes: AtomicU64,
}

impl Site {
    /// Anew for each request, since the team and its settings change while the dashboard stays up.
    pub(crate) fn open(&self) -> Result<Crewbook> {
        self.model.apply(Crewbook::open(&self.project, &self.machine)?)
    }

    /// Has the run carried out, and gives the address of its page.
    pub(crate) fn drive(&self, crewbook: Crewbook, run_lock: RunLock) -> String {
        let page = format!("run/{}", run_lock.run);
        let _ = self.runs.send((crewbook, run_lock));
        page
    }

    /// Works on a blocking thread, since the runtime's one thread drives the runs.
    pub(crate) async fn aside<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let site = Arc::clone(self);
        tokio::task::spawn_blocking(move || work(&site))
            .await
            .unwrap_or_else(|error| Err(Error::failed(error.to_string())))
    }

    /// Makes every open page look again.
    pub(crate) fn changed(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    /// Differs whenever anything that a page shows may have changed.
    pub(crate) fn pulse(&self) -> String {
        let journal = self.project.path(Project::JOURNAL).metadata().map_or(0, |file| file.len());
        let period = jiff::Timestamp::now().as_second() / LOOK_AGAIN_SECONDS;
        format!("{journal}.{}.{period}", self.changes.load(Ordering::Relaxed))
    }
}
