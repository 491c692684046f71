//! What a change did to a project's tests, shown by running them.

mod file;
pub mod roles;
pub mod runners;
mod test;

pub use crewbook_folder::change::Content;

pub use self::file::{Change, Changed};
pub use self::test::{Outcome, Test, TestId};
