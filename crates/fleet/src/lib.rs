//! Runs a worktree's commands and checks on other machines.

pub mod files;
mod store;

pub use self::store::{Store, Swept};

/// What could not be reached, as the cause of an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreachable {
    Server,
    Store,
    Machine,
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
