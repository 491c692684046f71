//! What the owner sets, in `crew.toml` and `.mcp.json`, and what they have agreed to.

pub mod catalog;
pub mod ceilings;
pub mod config;
pub mod detect;
mod documents;
pub mod domain;
mod edit;
pub mod limits;
mod machines;
mod model;
mod notify;
pub mod owner;
pub mod price;
pub mod servers;
pub mod spec;
