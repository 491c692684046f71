//! The real binary, in an emptied environment, against a scripted model on loopback.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod acp;
mod administrator;
mod architecture;
mod audit;
mod brain;
mod branches;
mod briefings;
mod budgets;
#[cfg(feature = "local")]
mod built_in;
mod ceilings;
mod chat;
mod cheats;
mod checks;
mod claims;
mod claude_rules;
mod clients;
mod code_map;
mod commits;
mod conflicts;
mod copies;
mod crashes;
mod dashboard;
mod departments;
mod documents;
mod drill;
mod extraction;
mod faults;
mod file_forms;
mod finishing;
#[cfg(feature = "fleet")]
mod fleet;
mod follow_ups;
mod for_each;
mod fuzzed;
mod gate_files;
mod github;
mod hiring;
mod hooks;
mod hosted;
mod images;
mod install;
mod instructions;
mod lab;
mod lanes;
mod learning;
mod manual;
mod mcp;
mod memory;
mod notifying;
mod other_hands;
mod other_servers;
mod outages;
mod privacy;
mod profiles;
mod proof;
mod providers;
mod pull_requests;
mod questions;
mod quotations;
mod random_folders;
mod reach;
mod read_only;
mod real_model;
mod released;
mod released_items;
mod resuming;
mod retention;
mod rules;
mod running;
mod sandbox;
mod search;
mod sessions;
mod showing;
mod small_models;
mod steering;
mod terminal;
mod tiers;
mod translation;
mod typing;
mod undo;
mod venue;
mod verify;
mod waves;
mod web;
mod word_edits;
mod worker_endings;
mod worker_setup;
mod workers;
mod workflow_pages;
mod workflows;
mod worktrees;
mod writing;
