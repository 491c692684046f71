//! The team's rules of work: the scheduler, the budget, the briefing, the team tools and what
//! decides "done".
//!
//! Everything here is synchronous, and calls no model. It decides, and commits to the journal.

mod answer;
mod ask;
mod assignment;
pub mod briefing;
pub mod budget;
pub mod checks;
mod claude_rules;
pub mod commands;
mod delegate;
mod deprecated;
pub mod edits;
pub mod errand;
pub mod escalation;
pub mod findings;
mod finish;
pub mod hosted;
pub mod inbox;
pub mod lessons;
pub mod mentions;
pub mod notes;
mod opened;
mod outlook;
pub mod proposals;
mod recall;
pub mod retention;
pub mod revisions;
pub mod schedule;
mod servers;
pub mod solved;
pub mod undo;
pub mod watch;

pub use ask::Ask;
pub use assignment::{Assignment, Call};
pub use delegate::{MAX_BRIEF_BYTES, may_produce, order, setbacks};
pub use deprecated::*;
pub use finish::{Claim, finished, lack};
pub use opened::{OpenProject, standing_grants_in};
