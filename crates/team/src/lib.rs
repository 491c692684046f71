//! The team's rules of work: the scheduler, the budget, the briefing, the team tools and what
//! decides "done".
//!
//! An [`OpenProject`] has a project's settings, agents and journal. [`schedule`] says which task of a
//! run starts next, and [`budget`] whether a model call fits the run's limits. An [`Assignment`] is
//! one agent on one such task, and has four views: its [`Briefer`] writes what the agent is told, its
//! [`Permissions`] take each call through the gate, its [`TeamTools`] delegate and report, and its
//! [`Completion`] judges the agent's [`Claim`] and ends the task. Any of them may [`Ask`] the owner,
//! who answers through the [`inbox`], and may keep [`notes`] on the task. [`watch`] and [`edits`]
//! journal what changed in the files, so that [`undo`] can take it back.
//!
//! Everything here is synchronous, and calls no model. It decides, and commits to the journal.

mod ask;
mod assignment;
pub mod attachments;
pub mod briefing;
pub mod budget;
pub mod checks;
pub mod claims;
mod completion;
mod deprecated;
pub mod edits;
pub mod errand;
pub mod escalation;
pub mod findings;
pub mod follow_up;
pub mod hosted;
pub mod inbox;
pub mod lessons;
pub mod mentions;
pub mod notes;
mod opened;
mod permissions;
pub mod proposals;
pub mod quotations;
pub mod remarks;
pub mod replacements;
pub mod retention;
pub mod revisions;
mod rules;
pub mod schedule;
pub mod solved;
mod tools;
pub mod undo;
pub mod watch;

pub use ask::Ask;
pub use assignment::{Assignment, Call};
pub use briefing::Briefer;
pub use completion::{Claim, Completion, MAX_ATTEMPTS, Shape, finished, lack};
pub use deprecated::*;
pub use opened::{OpenProject, standing_grants_in};
pub use permissions::{Clearance, Consent, Permissions, commands};
pub use tools::TeamTools;
pub use tools::delegate::{MAX_BRIEF_BYTES, may_produce, order, setbacks};
