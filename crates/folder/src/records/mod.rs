//! The journal, the facts in it, and the views that follow from them.
//!
//! Imports go one way. The parts of a fact (`step`, `delay`, `signal`, `finding`, `proposal`,
//! `question`, `remark`) come first, and then `fact`. `run` folds facts, `task_file` and `views` show a run,
//! and `journal` stores the facts and keeps the views up to date.

pub mod caveat;
pub mod claims;
pub mod delay;
mod fact;
pub mod finding;
pub mod handoff;
pub mod journal;
pub mod legacy;
pub mod note;
pub mod pause;
pub mod picks;
pub mod proposal;
pub mod question;
pub mod remark;
pub mod run;
pub mod signal;
pub mod step;
pub mod tally;
pub mod task_file;
mod updates;
pub mod views;

#[cfg(test)]
mod tests;
