//! The files of a Crewbook project: their formats, the journal that owns all state, and the
//! documents that agents read.
//!
//! This crate knows no policy and no model. It never prints and never reads the environment.

mod backup;
pub mod blobs;
pub mod change;
pub mod config;
pub mod db;
mod deprecated;
pub mod detect;
pub mod document;
pub mod domain;
mod error;
pub mod finding;
pub mod front_matter;
pub mod handoff;
mod id;
pub mod instructions;
pub mod journal;
pub mod limits;
pub mod owner;
mod path;
pub mod playbook;
pub mod price;
pub mod profile;
mod project;
pub mod proposal;
pub mod question;
mod redact;
mod replacement;
pub mod roster;
pub mod rubric;
pub mod run;
pub mod servers;
pub mod signal;
pub mod skill;
pub mod snapshot;
pub mod spec;
pub mod starter;
pub mod task_file;
pub mod text;
pub mod validate;
pub mod views;
pub mod workflow;

pub use backup::backup;
pub use error::{Context, Error, ErrorKind, Result};
pub use id::{Hash, Id};
pub use path::{PathSet, Protection, RelPath, plain_brackets};
pub use project::Project;
pub use redact::redact;
pub use regex::Regex;
pub use replacement::Replacement;

/// The newest format of `crew.toml` that this build reads, and the one that it writes. The journal
/// has [its own](journal::FORMAT).
pub const FORMAT: u32 = 1;
