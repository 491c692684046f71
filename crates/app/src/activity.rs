//! Who is doing what, for a front end to show.

use std::sync::Arc;

use crewbook_folder::Id;
use crewbook_folder::run::Status;

/// What happens during a run, for a front end to show.
#[derive(Debug, Clone, Copy)]
pub enum Activity<'a> {
    Started {
        task: Id,
        agent: &'a str,
        title: &'a str,
        again: bool,
    },
    Doing {
        task: Id,
        what: &'a str,
    },
    /// A reply is arriving.
    Replying {
        task: Id,
        so_far: &'a str,
    },
    Stopped {
        task: Id,
        status: Status,
    },
    /// The built-in model is being fetched.
    Downloading {
        bytes: u64,
        total: u64,
    },
    /// A slow step outside a run has come this far.
    Counting {
        what: &'static str,
        done: usize,
        total: usize,
    },
    Notice(&'a str),
}

pub type Observer = Arc<dyn Fn(Activity) + Send + Sync>;

pub fn unobserved() -> Observer {
    Arc::new(|_| {})
}
