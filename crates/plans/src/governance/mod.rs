//! Changes to the team itself: the administrator's proposals, hires and audits.

pub mod administrator;
mod audit;
mod hire;
mod rails;

pub use self::audit::{DeepAudit, Remedy};
pub use self::hire::Hire;
