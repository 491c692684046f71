//! What keeps a task's model or the fleet from answering, and what Crewbook does about it.

use std::error::Error as _;
use std::fmt;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::spec::ModelSpec;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delay {
    /// When the model was last heard from, or first failed.
    pub since: Timestamp,
    /// In the provider's words, where it gave any.
    pub cause: String,
    #[serde(flatten)]
    pub next: Next,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "next", rename_all = "kebab-case")]
pub enum Next {
    /// The call is still open, and is given up if it stays silent.
    Listen {
        until: Timestamp,
    },
    Retry {
        until: Timestamp,
    },
    /// The task is paused, and goes on by itself.
    Wait {
        until: Timestamp,
    },
    /// The task is paused until the owner resumes it. `until` is when the limit lifts.
    Pause {
        until: Option<Timestamp>,
    },
    Move {
        to: ModelSpec,
    },
    /// A command is sent as soon as the fleet can take it.
    AwaitFleet,
}

/// The cause of an error that time, or another model, would mend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outage {
    Until(Timestamp),
    /// The provider has named no end.
    Indefinite,
    /// Waiting does not help.
    NoCredit,
}

impl Outage {
    pub fn behind(error: &Error) -> Option<Self> {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        causes.find_map(|cause| cause.downcast_ref().copied())
    }

    pub fn end(self) -> Option<Timestamp> {
        match self {
            Self::Until(end) => Some(end),
            Self::Indefinite | Self::NoCredit => None,
        }
    }
}

/// A moment on the owner's clock. Its date is left out if it is today.
pub fn clock(moment: Timestamp) -> String {
    let zone = TimeZone::system();
    let is_today = zone.to_datetime(moment).date() == zone.to_datetime(Timestamp::now()).date();
    let format = if is_today { "%H:%M:%S %Z" } else { "%H:%M %Z on %-d %B" };
    moment.to_zoned_datetime(zone).strftime(format).to_string()
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. ", self.cause.trim_end_matches('.'))?;
        match &self.next {
            Next::Listen { until } => write!(f, "The call is given up at {}.", clock(*until)),
            Next::Retry { until } => write!(f, "The next try is at {}.", clock(*until)),
            Next::Wait { until } => write!(f, "The run goes on by itself at {}.", clock(*until)),
            Next::Pause { until: Some(end) } => write!(f, "The limit lifts at {}.", clock(*end)),
            Next::Pause { until: None } => f.write_str("The task is paused."),
            Next::Move { to } => write!(f, "The task moves to {to}."),
            Next::AwaitFleet => f.write_str("The task waits for the fleet, and goes on by itself."),
        }
    }
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Until(end) => write!(f, "the model is limited until {end}"),
            Self::Indefinite => f.write_str("the model is down or limited"),
            Self::NoCredit => f.write_str("the account has no credit"),
        }
    }
}

impl std::error::Error for Outage {}
