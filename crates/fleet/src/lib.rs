//! Runs a worktree's commands and checks on other machines.
//!
//! At home, a [`Fleet`] puts an [`Errand`] and its files in the [`Store`], and hands Temporal the
//! hash. A machine that has called [`join`] takes it from a queue, runs it in a replica of the tree
//! and in its own sandbox, and answers with the hash of what came of it. Temporal does the queueing,
//! the heartbeats and the cancelling.
//!
//! This crate knows no journal, and does not decide what is sent out.

mod activity;
mod connection;
pub mod files;
mod home;
mod member;
mod order;
mod roll;
mod store;

pub use self::connection::{Address, Tls};
pub use self::home::{Errand, Fleet, Progress, Returned};
pub use self::member::join;
pub use self::roll::Member;
pub use self::store::{Store, Swept};

/// What could not be reached, as the cause of an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreachable {
    Server,
    Store,
    Machine,
}

impl Unreachable {
    /// What `error` could not reach, if that is why it failed.
    pub fn of(error: &crewbook_folder::Error) -> Option<Self> {
        error.cause.as_deref()?.downcast_ref().copied()
    }
}

impl std::fmt::Display for Unreachable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Server => "the Temporal server cannot be reached",
            Self::Store => "the store cannot be reached",
            Self::Machine => "no fit machine has joined",
        })
    }
}

impl std::error::Error for Unreachable {}
