//! Runs one stretch of one agent: the loop, the work tools and the processes that they start.
//!
//! A stretch knows nothing of the scheduler. It reaches the team only through a [`Desk`].

mod ask;
mod conversation;
mod desk;
mod guide;
pub mod process;
mod stretch;
mod tools;

pub use desk::{Desk, Job, Opening, Search};
pub use stretch::{Rest, Stretch};
