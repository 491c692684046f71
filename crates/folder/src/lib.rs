//! The files of a Crewbook project, and their formats.
//!
//! A [`Project`] is the folder, and a [`RelPath`] names a file in it. The source has five parts:
//! `files` reads and changes files and keeps copies of them, `settings` has the owner's
//! [`Config`](config::Config), `agents` has each [`Profile`](profile::Profile) and what it is told,
//! [`workflow`] is the language of workflow pages, and `records` has the
//! [`Journal`](journal::Journal), whose facts fold into one [`Run`](run::Run) for each request.
//!
//! This crate knows no policy and no model. It never prints and never reads the environment.

mod agents;
mod deprecated;
mod error;
mod files;
mod id;
mod records;
mod settings;
pub mod workflow;

pub use crewbook_documents::docx;
pub use regex::Regex;

pub use self::agents::{
    front_matter, instructions, playbook, profile, roster, rubric, skill, starter, validate,
};
pub use self::error::{Context, Error, ErrorKind, Result};
pub use self::files::backup::backup;
pub use self::files::path::{PathSet, Protection, RelPath, plain_brackets};
pub use self::files::project::Project;
pub use self::files::redact::redact;
pub use self::files::replacement::{Replacement, rewrite};
pub use self::files::{
    accepted, blobs, change, conflict, db, document, dotenv, git, markdown, snapshot, text,
};
pub use self::id::{Hash, Id};
pub use self::records::{
    caveat, claims, delay, finding, handoff, journal, legacy, note, pause, picks, proposal,
    question, remark, run, signal, step, tally, task_file, views,
};
pub use self::settings::{
    catalog, ceilings, config, detect, domain, limits, owner, price, servers, spec,
};

/// The newest format of `crew.toml` that this build reads, and the one that it writes. The journal
/// has [its own](journal::FORMAT).
pub const FORMAT: u32 = 1;
