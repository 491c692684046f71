//! What a change did to a project's tests, shown by running them. It calls no model.
//!
//! [`prove`] takes a [`Change`] and the [`Demand`]s on it, and has a [`Runner`] run each check on
//! the result and on up to three [`Variant`]s of it: the base, the original tests with the new code,
//! and the new tests with the old code. [`roles`] says which part of a file is a test, and
//! [`runners`] reads each run into a [`Trial`]. The [`Proof`] has an [`Account`] of each check's
//! tests. Held against what was asked and claimed, it gives the [`Receipt`], whose [`Finding`]s
//! decide the [`Verdict`].
//!
//! This crate starts no process, and knows neither the journal nor the sandbox.

mod account;
mod file;
mod finding;
mod locate;
mod naming;
mod prove;
mod receipt;
pub mod roles;
pub mod runners;
mod special;
mod test;
mod tokens;
mod trial;
mod wording;

pub use crewbook_folder::change::Content;

pub use self::account::{Account, Added, Standing, Unverified};
pub use self::file::{Change, Changed, is_code};
pub use self::finding::{Finding, Rule, Verdict};
pub use self::naming::may_name_a_test;
pub use self::prove::{Demand, Proof, prove};
pub use self::receipt::{Claims, Dispute, Receipt};
pub use self::test::{Outcome, Test, TestId};
pub use self::trial::{Baseline, Ending, Origin, Runner, Trial, Variant};
