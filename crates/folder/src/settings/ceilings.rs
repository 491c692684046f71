//! The most that one command may use of the machine.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Each covers a command with all that it starts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Ceilings {
    /// A share, so that one committed setting suits every machine.
    pub memory_percent: f64,
    pub processes: u64,
    /// Of any one file that it writes.
    pub file_mb: u64,
}

impl Default for Ceilings {
    fn default() -> Self {
        Self { memory_percent: 75.0, processes: 2000, file_mb: 10_000 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Memory,
    Processes,
    FileSize,
}

impl Resource {
    pub const ALL: [Self; 3] = [Self::Memory, Self::Processes, Self::FileSize];

    pub fn setting(self) -> &'static str {
        match self {
            Self::Memory => "sandbox.memory_percent",
            Self::Processes => "sandbox.processes",
            Self::FileSize => "sandbox.file_mb",
        }
    }
}

impl Ceilings {
    pub fn of(self, resource: Resource) -> Ceiling {
        let amount = match resource {
            Resource::Memory => self.memory_percent,
            Resource::Processes => self.processes as f64,
            Resource::FileSize => self.file_mb as f64,
        };
        Ceiling { resource, amount }
    }

    /// Those that allow more than `other` does.
    pub fn above(self, other: Self) -> impl Iterator<Item = Ceiling> {
        let all = Resource::ALL.into_iter().map(move |resource| self.of(resource));
        all.filter(move |own| own.amount > other.of(own.resource).amount)
    }

    pub(crate) fn mistake(self) -> Option<String> {
        let is_valid = |amount: f64| amount.is_finite() && amount > 0.0;
        let invalid =
            Resource::ALL.into_iter().find(|resource| !is_valid(self.of(*resource).amount));
        invalid.map(|resource| format!("`{}` must be a number above zero", resource.setting()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ceiling {
    pub resource: Resource,
    amount: f64,
}

impl Ceiling {
    /// What the output of a command that reached it ends with.
    pub fn notice(self) -> String {
        self.told("reached")
    }

    /// As [`Self::notice`], where only the command's own words suggest it.
    pub fn suspicion(self) -> String {
        self.told("may have reached")
    }

    fn told(self, verb: &str) -> String {
        let setting = self.resource.setting();
        format!(
            "[It {verb} its limit of {self}. The owner can raise `{setting}` in crew/crew.toml.]"
        )
    }
}

impl fmt::Display for Ceiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = match self.resource {
            Resource::Memory => "% of this machine's memory",
            Resource::Processes => " processes",
            Resource::FileSize => " MB for one file",
        };
        write!(f, "{}{unit}", self.amount)
    }
}
