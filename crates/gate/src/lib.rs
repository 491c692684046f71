//! What an agent may do: one pure function, [`decide`], and the sandbox that makes its answers
//! hold for the shell.

mod agent;
mod deprecated;
pub mod input;
mod outlook;
pub mod owner;
mod place;
mod policy;
pub mod sandbox;
pub mod shell;
mod tool;
mod verdict;

pub use agent::Agent;
pub use deprecated::*;
pub use outlook::Outlook;
pub use place::{PathResolver, Place};
pub use policy::{Action, Scope, decide};
pub use tool::{Clearance, Outcome, Tool};
pub use verdict::{Refusal, Verdict};
