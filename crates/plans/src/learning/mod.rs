//! Seeing delegated work through, scoring it, and learning from the scores.

mod improve;
pub mod stats;
mod supervise;

pub use self::improve::Improve;
pub use self::supervise::supervise;
