//! The journal, the facts in it, and the views that follow from them.

pub mod finding;
pub mod handoff;
pub mod journal;
pub mod proposal;
pub mod question;
pub mod run;
pub mod signal;
pub mod task_file;
pub mod views;
