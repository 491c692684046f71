//! Gives a proof what it cannot have by itself: a change to judge, and places to run checks in.
//!
//! [`Bench`] runs one check once. A task's checks reach it through the journal and may ask the
//! owner. Those of `verify`, of a client's hooks and of `doctor` go straight there.

mod aside;
mod baselines;
mod bench;
mod change;
mod rebased;
mod scratch;
mod spread;
mod task;
mod verify;

pub(crate) use self::bench::{Bench, Setting};
pub(crate) use self::scratch::{Scratch, wait_for};
pub use self::verify::{Verification, verify};
