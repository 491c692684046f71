//! Why a task stops short of its end.

use std::error::Error as _;
use std::fmt;

use crate::limits::Limit;
use crate::note::WANTED_LIMIT;
use crate::records::fact::{Event, Fact};
use crate::{Error, Id};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pause {
    pub reason: String,
    /// The higher limit that would let the task go on.
    pub wanted_limit: Option<Limit>,
}

/// The cause of an error that a higher limit would mend.
#[derive(Debug, Clone, Copy)]
pub struct LimitReached {
    pub wanted: Limit,
}

impl Pause {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), wanted_limit: None }
    }

    /// To be committed together.
    pub fn events(&self, task: Id) -> Vec<Event> {
        let wanted = self.wanted_limit.iter().map(|limit| WANTED_LIMIT.fact(limit));
        let paused = Fact::Paused { reason: self.reason.clone() };
        wanted.chain([paused]).map(|fact| fact.on(task)).collect()
    }
}

impl From<Error> for Pause {
    fn from(error: Error) -> Self {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        let reached = causes.find_map(|cause| cause.downcast_ref::<LimitReached>());
        Self { reason: error.to_string(), wanted_limit: reached.map(|reached| reached.wanted) }
    }
}

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the limit of {} is reached", self.wanted.kind)
    }
}

impl std::error::Error for LimitReached {}
