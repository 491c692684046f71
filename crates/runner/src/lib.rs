//! Runs one stretch of one agent, on the built-in loop or on a worker, with the work tools and the
//! processes that they start.
//!
//! A stretch knows nothing of the scheduler. It reaches the team only through a [`Desk`].

mod ask;
mod conversation;
mod deprecated;
mod desk;
mod guide;
pub mod mcp;
mod stretch;
mod tools;
pub mod worker;

pub use deprecated::*;
pub use desk::{Desk, Job, Opening, Search};
pub use stretch::{Rest, Stretch};
pub use tools::{Toolbox, is_private, specs, target};
