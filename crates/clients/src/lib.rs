//! Crewbook inside the owner's own Claude Code or Codex.
//!
//! An [`Installer`](install::Installer) puts Crewbook's hooks into a client's settings, and
//! [`install::health`] says whether they fire. The client then starts one process for each event,
//! in which a [`Hook`] gives the answer. What a hook needs from above, such as running the checks,
//! it gets through [`Operations`].
//!
//! `hosts` knows how each client speaks, and this crate decides what to say. A client that Crewbook
//! starts as a worker is the business of `runner`.

mod hook;
pub mod install;
mod operations;

use std::path::PathBuf;

use crewbook_hosts::Client;
use crewbook_workplace::Machine;

pub use self::hook::{Hook, SANDBOXED, Subagent, WORKTREES};
pub use self::operations::{News, Open, Operations, ProvedWork, Work};

/// The user's own folder of a client, such as `~/.claude`.
pub fn own_folder(machine: &Machine, client: Client) -> PathBuf {
    let moved = machine.variable(client.describe().files.own_folder_variable);
    moved.map_or_else(|| machine.home.join(format!(".{}", client.name())), PathBuf::from)
}
