//! How far a step has come that runs for each file or row.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::note::NoteKey;
use crate::price::Usage;
use crate::records::fact::Kind;
use crate::run::{Run, Task};

/// On a plan's task, by the name of the round that each is of.
pub const TALLIES: NoteKey<BTreeMap<String, Tally>> = NoteKey::new("tallies");

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// The step, for a person to read.
    pub label: String,
    /// Who does it.
    pub agent: String,
    /// `file` or `row`.
    pub noun: String,
    /// The items to do in this run.
    pub total: usize,
    /// The others, which were done before.
    pub unchanged: usize,
    /// How many of the total have ended, the failed ones included.
    pub over: usize,
    pub failed: usize,
    /// The agents' tasks that it takes if nothing is sent back.
    pub tasks: usize,
    /// A rough guess at what they will use.
    pub forecast: Usage,
}

impl Tally {
    pub fn all_of(task: &Task) -> BTreeMap<String, Self> {
        task.note(&TALLIES).unwrap_or_default()
    }

    /// How many items the run's plans have taken on.
    pub fn items_in(run: &Run) -> usize {
        let plans = run.tasks.iter().filter(|task| task.order.kind == Kind::Plan);
        plans.flat_map(Self::all_of).map(|(_, tally)| tally.total).fold(0, usize::saturating_add)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} of {}", self.label, self.over, self.total)?;
        if self.failed > 0 { write!(f, ", {} failed", self.failed) } else { Ok(()) }
    }
}
