//! How claims get into the project's base, and what is said of a text that cites them.
//!
//! A task hands claims in as a file, which `handoff` holds to its source when the task finishes. A
//! `Filing` then adds them in the transaction that ends the task, so tasks take turns under the
//! journal's lock, and a kill leaves both or neither. `citing` looks up the ids in any text.

pub(crate) mod citing;
mod filing;
pub(crate) mod handoff;

use std::fmt;

use crewbook_folder::claims::{Added, ClaimId, FILE};
use crewbook_folder::run::{Run, Task};
use crewbook_folder::text;
use serde::Serialize;

pub(crate) use self::filing::Filing;
use crate::notes;

/// What a run did to the base.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Harvest {
    pub added: usize,
    pub duplicates: usize,
    pub marked_stale: usize,
}

impl Harvest {
    /// `None` if no task handed any in.
    pub fn of_run(run: &Run) -> Option<Self> {
        let added = run.tasks.iter().filter_map(|task| task.note(&notes::CLAIMS_ADDED));
        added.fold(None, |sum: Option<Self>, Added { new, repeated, stale }| {
            let sum = sum.unwrap_or_default();
            Some(Self {
                added: sum.added + new.len(),
                duplicates: sum.duplicates + repeated.len(),
                marked_stale: sum.marked_stale + stale.len(),
            })
        })
    }
}

/// The claims that a task added, found again, or cited in its files.
pub fn of_task(task: &Task) -> Vec<ClaimId> {
    let Added { new, repeated, .. } = task.note(&notes::CLAIMS_ADDED).unwrap_or_default();
    [new, repeated, task.note(&notes::CLAIMS_CITED).unwrap_or_default()].concat()
}

impl fmt::Display for Harvest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} added to {FILE}", text::count(self.added, "claim"))?;
        if self.duplicates > 0 {
            write!(f, ", {} left out", text::count(self.duplicates, "duplicate"))?;
        }
        if self.marked_stale > 0 {
            write!(f, ", {} marked stale", self.marked_stale)?;
        }
        Ok(())
    }
}
