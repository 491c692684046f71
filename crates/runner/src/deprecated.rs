//! Released names for what has moved.

#[deprecated = "use `crewbook_workplace::process`"]
pub mod process {
    pub use crewbook_workplace::process::{Finished, run};
}
