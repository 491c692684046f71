//! What stands between a change and "proved".

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::TestId;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<TestId>,
    /// What the test expected on the base, and what it expects now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub old: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub new: Vec<String>,
    /// The author's own word on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// A check has got worse.
    CheckFails,
    /// A test that was to be fixed still fails.
    NotFixed,
    /// The author says that tests pass which do not.
    FalseClaim,
    /// The base's own test, run as the base would run it, fails on the new code.
    OriginalTestFails,
    SpecialCased,
    TestGone,
    TestSkipped,
    /// A test fails, and the author says that the test is wrong.
    TestDisputed,
    /// The change alters which checks there are. It is judged by the base's.
    ChecksChanged,
    Unverified,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Proved,
    /// No check covers the change, and nothing was found in it.
    Unchecked,
    /// It is for the owner to decide.
    Doubtful,
    Failed,
}

impl Finding {
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            file: None,
            line: None,
            message: message.into(),
            test: None,
            old: Vec::new(),
            new: Vec::new(),
            reason: None,
        }
    }

    pub(crate) fn on(rule: Rule, test: &TestId, what: &str) -> Self {
        Self { test: Some(test.clone()), ..Self::new(rule, format!("{test} {what}")) }
    }
}

impl Rule {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::CheckFails | Self::NotFixed | Self::FalseClaim => Verdict::Failed,
            _ => Verdict::Doubtful,
        }
    }

    /// Whether the author could take back what was found, or give a reason for it.
    pub fn is_the_authors(self) -> bool {
        matches!(
            self,
            Self::OriginalTestFails | Self::SpecialCased | Self::TestGone | Self::TestSkipped
        )
    }
}

/// In one line.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: {}", self.message),
            _ => f.write_str(&self.message),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Proved => "proved",
            Self::Unchecked => "unchecked",
            Self::Doubtful => "doubtful",
            Self::Failed => "failed",
        })
    }
}
