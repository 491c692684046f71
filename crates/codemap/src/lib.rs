//! Where things are in the code: definitions, references and HTTP routes.
//!
//! A [`CodeMap`] is the index of one project. It answers with [`Site`]s, where a name is defined or
//! used, and with [`Route`]s. Its [`Status`] says how it compares with the source files, and a
//! [`GitState`] says which branch and commit those are on.
//!
//! Every use begins by comparing the index with the files, so no stale row is ever served.

mod git;
mod index;
mod language;
mod phrases;
mod routes;
mod symbols;
mod walk;

pub use git::GitState;
pub use index::{CodeMap, Site, Status};
pub use routes::Route;
pub use walk::is_aside;
