//! How many quotations came to each end.

use std::fmt;
use std::iter::Sum;

use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::text;
use crewbook_quotations::{Outcome, Report};
use serde::{Deserialize, Serialize};

use crate::notes;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub found: usize,
    pub refused: usize,
    pub not_checked: usize,
}

impl Tally {
    pub fn of(report: &Report) -> Self {
        let mut tally = Self::default();
        for quotation in &report.quotations {
            match quotation.outcome {
                Outcome::Found(_) => tally.found += 1,
                Outcome::Refused { .. } => tally.refused += 1,
                Outcome::NotChecked { .. } => tally.not_checked += 1,
            }
        }
        tally
    }

    /// `None` if the run quoted nothing. Each try answers for the quotations of the failed ones
    /// before it, so only the last of those counts, and only if the run never made up for it.
    pub fn of_run(run: &Run) -> Option<Self> {
        let noted = |task: &Task| task.note(&notes::QUOTATIONS);
        let (done, failed): (Vec<&Task>, Vec<&Task>) =
            run.tasks.iter().partition(|task| task.status == Status::Done);
        let last_try = failed.into_iter().rev().find_map(noted);
        let last_try = last_try.filter(|_| run.status() != Status::Done);
        Some(done.into_iter().filter_map(noted).chain(last_try).sum::<Self>())
            .filter(|tally| tally.total() > 0)
    }

    pub fn total(self) -> usize {
        self.found + self.refused + self.not_checked
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, next| Self {
            found: sum.found + next.found,
            refused: sum.refused + next.refused,
            not_checked: sum.not_checked + next.not_checked,
        })
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { found, refused, not_checked } = *self;
        let found = text::count(found, "quotation");
        write!(
            f,
            "{found} found in the sources cited, {refused} refused, {not_checked} not checked"
        )
    }
}
