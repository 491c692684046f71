//! The project's files as such: paths, text, changes, and the copies that make an undo possible.

pub mod accepted;
pub(crate) mod backup;
pub mod blobs;
pub mod change;
pub mod conflict;
pub mod db;
pub mod document;
pub mod dotenv;
pub(crate) mod encoding;
pub mod git;
pub(crate) mod ignoring;
pub mod markdown;
pub(crate) mod path;
pub(crate) mod project;
mod put;
pub(crate) mod redact;
pub(crate) mod replacement;
pub mod snapshot;
pub mod text;
