//! Changes to the team itself: the administrator's proposals, hires and audits.

pub mod administrator;
mod audit;
pub mod department;
mod edits;
mod hire;
pub(crate) mod rails;
mod samples;

pub use self::audit::{DeepAudit, Remedy};
pub use self::edits::vet;
pub use self::hire::Hire;
