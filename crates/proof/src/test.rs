//! One test, as its runner reported it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub id: TestId,
    pub outcome: Outcome,
    /// Why it failed, in a few lines. Empty if it did not.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// The same in every copy of a project, and however its lines move. Two tests may share one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId {
    /// Its file, relative to the project, or else its package. Empty if the runner does not say.
    pub suite: String,
    /// With the classes, modules or groups that it is in. Empty for the suite itself, which is
    /// listed only when it fails outside any test: it cannot start, or it crashes.
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Failed,
    /// Also one that is expected to fail, or is yet to be written.
    Skipped,
}

impl TestId {
    pub fn new(suite: impl Into<String>, name: impl Into<String>) -> Self {
        Self { suite: suite.into(), name: name.into() }
    }

    pub fn is_suite(&self) -> bool {
        self.name.is_empty()
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.suite.as_str(), self.name.as_str()) {
            ("", name) => f.write_str(name),
            (suite, "") => write!(f, "{suite} as a whole"),
            (suite, name) if suite.ends_with(".py") => write!(f, "{suite}::{name}"),
            (suite, name) => write!(f, "{name} ({suite})"),
        }
    }
}
