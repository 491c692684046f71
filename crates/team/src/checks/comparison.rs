//! How a check fares against its earlier result.

use std::fmt;

use crewbook_folder::journal::CheckResult;
use crewbook_folder::text;

/// It goes by the names of failed tests alone, and a proof does better.
#[derive(Debug, Clone, PartialEq)]
pub enum Comparison {
    Passes,
    /// Only tests that failed before fail now.
    FailsAsBefore(Vec<String>),
    TimesOutAsBefore,
    /// It fails and failed before, but the earlier failures have no names.
    Incomparable,
    /// With the tests that are new to fail, if they are known.
    Fails(Vec<String>),
    TimesOut,
    Obstructed {
        cause: String,
    },
}

impl Comparison {
    pub fn of(before: Option<&CheckResult>, now: &CheckResult) -> Self {
        use CheckResult::*;
        match (before, now) {
            (_, Passed) => Self::Passes,
            (_, Obstructed { cause }) => Self::Obstructed { cause: cause.clone() },
            (Some(TimedOut), TimedOut) => Self::TimesOutAsBefore,
            (_, TimedOut) => Self::TimesOut,
            (None | Some(Passed | Obstructed { .. }), Failed { tests }) => {
                Self::Fails(tests.clone())
            }
            (Some(Failed { tests: old }), Failed { tests }) if !old.is_empty() => {
                let new = Vec::from_iter(tests.iter().filter(|test| !old.contains(test)).cloned());
                // No test named where some were before means that they no longer even start.
                if tests.is_empty() || !new.is_empty() {
                    Self::Fails(new)
                } else {
                    Self::FailsAsBefore(tests.clone())
                }
            }
            (Some(_), Failed { .. }) => Self::Incomparable,
        }
    }

    pub fn is_worse(&self) -> bool {
        matches!(self, Self::Fails(_) | Self::TimesOut | Self::Obstructed { .. })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passes => f.write_str("passed"),
            Self::FailsAsBefore(tests) => {
                let names = text::list(tests);
                write!(f, "the same {} failed before ({})", tests.len(), text::clip(&names, 300))
            }
            Self::TimesOutAsBefore => {
                f.write_str("unverified, as it ran out of time before this work too")
            }
            Self::Incomparable => f.write_str(
                "unverified, as it fails, failed before, and the failures cannot be compared: run \
                 it to see why",
            ),
            Self::Fails(tests) if tests.is_empty() => f.write_str("fails"),
            Self::Fails(tests) => write!(f, "fails: {}", text::clip(&text::list(tests), 500)),
            Self::TimesOut => f.write_str("ran out of time"),
            Self::Obstructed { cause } => write!(f, "cannot run in the sandbox: {cause}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_got_worse_is_an_objection() {
        let failed = |tests: &[&str]| CheckResult::Failed {
            tests: tests.iter().map(|&test| test.into()).collect(),
        };
        for (before, now, expected) in [
            (Some(failed(&["a", "b", "c"])), failed(&["a", "b"]), Ok("the same 2 failed before")),
            (Some(failed(&[])), failed(&["a"]), Ok("unverified")),
            (Some(failed(&["a"])), failed(&["b"]), Err("fails: b")),
            (Some(failed(&["a"])), failed(&[]), Err("fails")),
            (Some(CheckResult::Passed), CheckResult::TimedOut, Err("ran out of time")),
            (None, failed(&[]), Err("fails")),
        ] {
            let found = Comparison::of(before.as_ref(), &now);
            let (Ok(start) | Err(start)) = expected;
            assert_eq!(found.is_worse(), expected.is_err(), "{before:?} to {now:?}");
            assert!(found.to_string().starts_with(start), "{found}");
        }
    }
}
