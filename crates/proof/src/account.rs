//! Accounts for every test: what became of each between the base and the result.

use std::fmt;

use crewbook_folder::config::Check;
use crewbook_folder::pattern;
use serde::{Deserialize, Serialize};

use crate::{Baseline, Ending, Origin, Outcome, Test, TestId, Trial};

/// What a change did to one check.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub command: String,
    pub standing: Standing,
    /// Where it ran on the result, if the project has a fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// How many its runner reported on the result.
    pub tests: usize,
    pub fixed: Vec<TestId>,
    pub added: Vec<Added>,
    /// They fail, and did not on the base.
    pub broken: Vec<TestId>,
    pub gone: Vec<TestId>,
    /// They ran on the base.
    pub skipped: Vec<TestId>,
    /// Each as it was, and as it is.
    pub renamed: Vec<(TestId, TestId)>,
    /// They fail on both.
    pub failed_before: Vec<TestId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Added {
    #[serde(flatten)]
    pub id: TestId,
    /// `None` if that could not be tried.
    pub fails_on_old_code: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", content = "why", rename_all = "kebab-case")]
pub enum Standing {
    Passed,
    /// Only the tests fail that failed on the base.
    NoWorse,
    Failed,
    TimedOut,
    Unverified(Unverified),
}

/// Why a check shows nothing either way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unverified {
    Forbidden,
    Obstructed(String),
    SlowBefore,
    Unnamed,
    NoTests,
    /// This suite fails as a whole on both sides, and hides its tests.
    Unstarted(TestId),
    /// This test fails on both sides, but not in the same way.
    FailsOtherwise(TestId),
}

impl Account {
    /// With no `base`, no failure is excused.
    pub(crate) fn of(check: &Check, base: Option<&Baseline>, now: &Trial) -> Self {
        let mut account = Self {
            name: check.name.clone(),
            command: check.command.clone(),
            standing: Standing::Passed,
            machine: now.machine.clone(),
            tests: now.tests.iter().filter(|test| !test.id.is_suite()).count(),
            fixed: Vec::new(),
            added: Vec::new(),
            broken: Vec::new(),
            gone: Vec::new(),
            skipped: Vec::new(),
            renamed: Vec::new(),
            failed_before: Vec::new(),
        };
        match base.filter(|base| base.trial.is_telling()) {
            _ if !now.is_telling() => {}
            Some(base) => account.compare(&base.trial, now),
            None => account.broken = now.failures().map(|test| test.id.clone()).collect(),
        }
        account.standing = account.standing(base, now);
        if !account.is_no_worse() {
            // Tests that never got to run have not vanished.
            account.gone.clear();
        }
        account
    }

    pub fn is_no_worse(&self) -> bool {
        matches!(self.standing, Standing::Passed | Standing::NoWorse)
    }

    fn compare(&mut self, base: &Trial, now: &Trial) {
        let (before, after) = (base.by_key(), now.by_key());
        for (key, test) in &after {
            let id = test.id.clone();
            match (before.get(key).map(|test| test.outcome), test.outcome) {
                (Some(Outcome::Failed), Outcome::Failed) => self.failed_before.push(id),
                (_, Outcome::Failed) => self.broken.push(id),
                (Some(Outcome::Failed), Outcome::Passed) => self.fixed.push(id),
                (Some(Outcome::Failed | Outcome::Passed), Outcome::Skipped) => {
                    self.skipped.push(id)
                }
                (None, Outcome::Passed) if could_not_start(base, &id) => self.fixed.push(id),
                (None, Outcome::Passed) if base.is_complete || base.has_passed() => {
                    self.added.push(Added { id, fails_on_old_code: None });
                }
                _ => {}
            }
        }
        for (_, test) in before.iter().filter(|(key, _)| !after.contains_key(key)) {
            match test.outcome {
                Outcome::Skipped => {}
                // One that could not start was mended, or else the original tests will show it.
                _ if test.id.is_suite() => {}
                _ if base.is_complete => self.gone.push(test.id.clone()),
                _ if now.has_passed() || now.failures().next().is_some() => {
                    self.fixed.push(test.id.clone());
                }
                _ => {}
            }
        }
    }

    fn standing(&self, base: Option<&Baseline>, now: &Trial) -> Standing {
        let unverified = Standing::Unverified;
        let base = match (&now.ending, base) {
            _ if now.has_passed() => return Standing::Passed,
            (Ending::Forbidden, _) => return unverified(Unverified::Forbidden),
            (Ending::Obstructed(why), _) => return unverified(Unverified::Obstructed(why.clone())),
            (Ending::TimedOut, Some(base)) if base.trial.ending == Ending::TimedOut => {
                return unverified(Unverified::SlowBefore);
            }
            (Ending::TimedOut, _) => return Standing::TimedOut,
            (_, Some(base)) if !base.trial.has_passed() => base,
            _ => return Standing::Failed,
        };
        if base.trial.failures().next().is_none() {
            return match base.trial.ending {
                // Named tests passed there, so it was something else that failed.
                _ if base.trial.is_complete && !self.broken.is_empty() => Standing::Failed,
                Ending::Obstructed(_) => Standing::Failed,
                _ => unverified(Unverified::Unnamed),
            };
        }
        // No test named where some were before means that they no longer even start.
        if !self.broken.is_empty() || self.failed_before.is_empty() {
            return Standing::Failed;
        }
        if let Some(suite) = self.failed_before.iter().find(|id| id.is_suite()) {
            return unverified(Unverified::Unstarted(suite.clone()));
        }
        let before = base.trial.by_key();
        let differs = now.by_key().into_iter().find(|(key, test)| {
            test.outcome == Outcome::Failed
                && before.get(key).is_some_and(|old| gist(old) != gist(test))
        });
        match differs {
            // Another machine may be another platform, where a test fails for reasons of its own.
            Some((_, test))
                if base.origin != Origin::Alike || base.trial.machine != now.machine =>
            {
                unverified(Unverified::FailsOtherwise(test.id.clone()))
            }
            _ => Standing::NoWorse,
        }
    }
}

/// Runners name a failure to start after a file, a package or the whole project.
fn could_not_start(trial: &Trial, test: &TestId) -> bool {
    let has_run = |known: &Test| !known.id.is_suite() && known.id.suite == test.suite;
    trial.failures().any(|failed| failed.id.is_suite()) && !trial.tests.iter().any(has_run)
}

/// The words of a failure, without the paths and numbers that differ from run to run.
fn gist(test: &Test) -> Vec<&str> {
    let words = test.message.split_whitespace();
    words.filter(|word| !pattern!(r"[/\d]").is_match(word)).collect()
}

/// It follows "unverified, as".
impl fmt::Display for Unverified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forbidden => f.write_str("the owner did not let it run"),
            Self::Obstructed(cause) => write!(f, "it cannot run in the sandbox: {cause}"),
            Self::SlowBefore => f.write_str("it ran out of time before this work too"),
            Self::Unnamed => f.write_str(
                "it fails, failed before, and the failures cannot be compared: run it to see why",
            ),
            Self::NoTests => f.write_str("it runs no test"),
            Self::Unstarted(suite) => {
                write!(f, "{suite} fails, as it did before, and that may hide new failures")
            }
            Self::FailsOtherwise(test) => {
                write!(f, "{test} failed before too, but not in the same way")
            }
        }
    }
}
