//! The proof against real programs.

#![expect(clippy::unwrap_used, reason = "helpers of tests")]

mod runners;
