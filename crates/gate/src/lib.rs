//! What an agent may do: one pure function, [`decide`], and the sandbox that makes its answers
//! hold for the shell.

mod agent;
mod outlook;
pub mod owner;
mod place;
mod policy;
pub mod sandbox;
pub mod shell;
mod tool;
mod verdict;

pub use agent::Agent;
pub use outlook::Outlook;
pub use place::{Map, Place};
pub use policy::{Action, Scope, decide};
pub use tool::{Outcome, Tool};
pub use verdict::{Refusal, Verdict};
