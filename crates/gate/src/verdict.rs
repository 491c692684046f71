use std::fmt;

use crewbook_folder::question::Grant;

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Allow,
    /// It may go ahead once the owner has given all of `grants`.
    Ask {
        reason: String,
        grants: Vec<Grant>,
    },
    Deny(Refusal),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Refusal {
    /// A stable name, for the journal.
    pub rule: &'static str,
    pub reason: String,
    /// What the agent can do.
    pub instead: String,
}

impl Refusal {
    pub fn new(rule: &'static str, reason: impl Into<String>, instead: impl Into<String>) -> Self {
        Self { rule, reason: reason.into(), instead: instead.into() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Refused: {}. {}", self.reason.trim_end_matches('.'), self.instead)
    }
}

impl Verdict {
    /// The strictest of the two. Two questions become one.
    #[must_use]
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (deny @ Self::Deny(_), _) | (_, deny @ Self::Deny(_)) => deny,
            (Self::Allow, other) | (other, Self::Allow) => other,
            (Self::Ask { mut reason, mut grants }, Self::Ask { reason: also, grants: more }) => {
                if !reason.contains(&also) {
                    reason = format!("{reason}; {also}");
                }
                grants.extend(more);
                grants.sort();
                grants.dedup();
                Self::Ask { reason, grants }
            }
        }
    }
}
