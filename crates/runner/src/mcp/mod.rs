//! The Model Context Protocol, both ways.

mod client;
mod server;

pub(crate) use self::client::Connections;
pub use self::server::{Invocation, serve};
