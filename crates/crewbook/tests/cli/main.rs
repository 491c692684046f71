//! The real binary, in an emptied environment, against a scripted model on loopback.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod architecture;
mod budgets;
#[cfg(feature = "local")]
mod built_in;
mod checks;
mod crashes;
mod documents;
mod faults;
mod finishing;
mod lab;
mod other_hands;
mod profiles;
mod questions;
mod real_model;
mod resuming;
mod running;
mod sandbox;
mod small_models;
mod tiers;
mod undo;
mod web;
