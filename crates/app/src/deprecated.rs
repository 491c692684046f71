//! Released names for what has moved or been renamed.

use crate::{Crewbook, Machine, RunLock, RunRequest};

#[deprecated = "use `Machine`"]
pub type Host = Machine;

#[deprecated = "use `RunLock`"]
pub type Charge = RunLock;

#[deprecated = "use `RunRequest`"]
pub type Request = RunRequest;

impl Crewbook {
    #[deprecated = "use `machine`"]
    pub fn host(&self) -> &Machine {
        self.machine()
    }
}
