//! The Model Context Protocol, both ways.

mod client;
mod said;
mod server;

pub(crate) use self::client::Connections;
pub(crate) use self::said::Said;
pub use self::server::{Content, Invocation, serve};
