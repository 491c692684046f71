//! One run of one check, and who runs it.

use std::collections::BTreeMap;

use crewbook_folder::RelPath;
use crewbook_folder::config::Check;
use crewbook_folder::journal::CheckResult;
use serde::{Deserialize, Serialize};

use crate::{Content, Outcome, Test, TestId};

/// Runs checks for a proof. It may stop the proof with an error, as when the owner must be asked.
pub trait Runner: Sync {
    type Error: Send;

    /// On the result, as it is.
    fn on_result(&self, check: &Check) -> impl Future<Output = Result<Trial, Self::Error>> + Send;

    /// On a copy of the result, away from it.
    fn on_copy(
        &self,
        check: &Check,
        variant: &Variant,
    ) -> impl Future<Output = Result<Trial, Self::Error>> + Send;

    /// How the check fared on the base, if that is known.
    fn baseline(&self, check: &Check) -> Option<Baseline>;

    /// Keeps what [`Self::on_copy`] gave for the base.
    fn keep_baseline(&self, check: &Check, trial: &Trial) -> Result<Baseline, Self::Error>;
}

/// How a copy differs from the result.
#[derive(Debug, Clone, Default)]
pub struct Variant {
    pub files: Vec<(RelPath, Content)>,
    /// The tests that matter. The others may be left out.
    pub only: Vec<TestId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    pub ending: Ending,
    pub tests: Vec<Test>,
    /// Whether `tests` has those that passed too. Of an unknown runner, only failures are named.
    pub is_complete: bool,
    /// Both ends of its output, if it failed.
    pub output: String,
    /// Where it ran, if the project has a fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Passed,
    Failed,
    TimedOut,
    /// The sandbox failed it, for this cause.
    Obstructed(String),
    /// The owner did not let it run.
    Forbidden,
}

pub struct Baseline {
    pub trial: Trial,
    pub origin: Origin,
}

/// Where and when a baseline was run. A copy, or another day, may fail a test for reasons of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    /// For this work, in the same kind of place as the result.
    Alike,
    /// For this work, in another kind of place.
    Elsewhere,
    Earlier,
}

/// A test, and how many before it have the same name.
pub(crate) type Key<'a> = (&'a TestId, usize);

impl Trial {
    /// One that names no test.
    pub fn bare(ending: Ending) -> Self {
        Self { ending, tests: Vec::new(), is_complete: false, output: String::new(), machine: None }
    }

    /// A failed test counts whatever the exit code says.
    pub fn has_passed(&self) -> bool {
        self.ending == Ending::Passed && self.failures().next().is_none()
    }

    /// Whether it says something of the project, and not of the sandbox or the clock.
    pub fn is_telling(&self) -> bool {
        matches!(self.ending, Ending::Passed | Ending::Failed)
    }

    pub(crate) fn failures(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter().filter(|test| test.outcome == Outcome::Failed)
    }

    pub(crate) fn by_key(&self) -> BTreeMap<Key<'_>, &Test> {
        let mut seen = BTreeMap::<&TestId, usize>::new();
        let mut keyed = BTreeMap::new();
        for test in &self.tests {
            let earlier = seen.entry(&test.id).or_default();
            keyed.insert((&test.id, *earlier), test);
            *earlier += 1;
        }
        keyed
    }
}

/// The short form that the journal keeps.
impl From<&Trial> for CheckResult {
    fn from(trial: &Trial) -> Self {
        match &trial.ending {
            _ if trial.has_passed() => Self::Passed,
            Ending::Passed | Ending::Failed => {
                Self::Failed { tests: trial.failures().map(|test| test.id.to_string()).collect() }
            }
            Ending::TimedOut => Self::TimedOut,
            Ending::Obstructed(cause) => Self::Obstructed { cause: cause.clone() },
            Ending::Forbidden => Self::Obstructed { cause: "the owner did not let it run".into() },
        }
    }
}
