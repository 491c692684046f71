//! Where commands and checks run.

pub mod git;
pub mod process;
