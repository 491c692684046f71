//! What a hook asks of the rest of Crewbook.

use std::sync::Arc;

use crewbook_folder::snapshot::Snapshot;
use crewbook_folder::{Id, Project, Result};
use crewbook_proof::{Claims, Receipt};
use crewbook_team::OpenProject;
use crewbook_workplace::Machine;
use jiff::Timestamp;

/// Opens the project. A hook before a tool call never does, as that would read the journal.
pub type Open = fn(&Project, &Machine) -> Result<Box<dyn Operations>>;

pub trait Operations {
    fn opened(&self) -> &Arc<OpenProject>;

    fn news(&self) -> Result<News>;

    /// Runs the project's checks on the work. `None` if nothing has changed.
    fn prove(&self, work: Work) -> Result<Option<ProvedWork>>;

    /// Removes what only the run's unfinished tasks need.
    fn clean_up(&self, run: Id) -> Result<()>;
}

/// What a new session is told.
pub struct News {
    /// A line for each run, the latest first.
    pub unfinished: Vec<String>,
    /// A line for each item in the inbox.
    pub waiting: Vec<String>,
    pub is_sweep_due: bool,
    /// What the whole team is to remember, if that is kept in the project.
    pub team_memory: Option<String>,
}

pub struct Work<'a> {
    /// The files when it began. With none, all that is uncommitted counts as the work.
    pub start: Option<&'a (Snapshot, Timestamp)>,
    pub asked: String,
    pub claims: Claims,
}

pub struct ProvedWork {
    pub receipt: Receipt,
    /// The command and the output of each check that failed.
    pub failures: Vec<(String, String)>,
}
