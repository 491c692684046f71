//! What an agent may do: one pure function, [`decide`], and the sandbox that makes its answers hold
//! for the shell.
//!
//! [`decide`] takes an [`Agent`], which is a profile's permissions, the [`Scope`] of its task, and
//! the [`Action`] that a call of a [`Tool`] would take. Its [`Verdict`] allows, asks the owner, or
//! gives a [`Refusal`] for the agent to read. Whatever needs the disk is done first: a
//! [`PathResolver`] turns paths into [`Place`]s, and shell text becomes a
//! [`Script`](shell::Script). An allowed command then runs in the [`Sandbox`](sandbox::Sandbox),
//! under a [`Confinement`](sandbox::Confinement). [`owner`] has the few rules for the owner's own
//! thread in a client.
//!
//! This crate knows no journal.

mod agent;
mod deprecated;
pub mod input;
mod outlook;
pub mod owner;
mod place;
mod policy;
pub mod sandbox;
pub mod shell;
mod spelling;
mod tool;
mod verdict;

pub use agent::Agent;
#[allow(deprecated, reason = "it is kept for others")]
pub use deprecated::Map;
pub use outlook::Outlook;
pub use place::{PathResolver, Place};
pub use policy::{Action, Scope, decide};
pub use tool::{Clearance, Outcome, Tool};
pub use verdict::{Refusal, Verdict};
