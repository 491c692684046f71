//! Runs one stretch of one agent, with the work tools and the processes that they start.
//!
//! A [`Runner`] is given a [`Toolbox`], which holds the [`Job`] and a [`Desk`], and gives back why
//! the stretch came to [`Rest`]. [`BuiltInLoop`] runs a [`Stretch`], which calls a model itself. An
//! [`Installed`](worker::Installed) client runs a [`Worker`](worker::Worker), whose hooks relay each
//! call to the same toolbox and desk. An [`acp::Installed`] client has no tools but the toolbox's.
//! A [`Consultation`] is one question with no tools.
//!
//! A stretch knows nothing of the scheduler or the journal. It reaches the team only through its desk.

pub mod acp;
mod ask;
mod consultation;
mod conversation;
mod deprecated;
mod desk;
mod dialogue;
mod guide;
pub mod mcp;
mod native;
mod runner;
mod stretch;
mod stuck;
mod takeover;
mod tools;
pub mod worker;

pub use consultation::{Budget, Consultation};
pub use deprecated::*;
pub use desk::{Desk, Job, Mould, Opening, Remarks, Search};
pub use native::actions_of;
pub use runner::{BuiltInLoop, Runner};
pub use stretch::{Rest, Stretch};
pub use takeover::fingerprint;
pub use tools::{Toolbox, is_private, spec, specs, target};
