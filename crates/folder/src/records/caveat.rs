//! What a task left undone or unproven, though it may have ended done.

use std::fmt;

use crate::note::NoteKey;
use crate::records::legacy;
use crate::run::Task;
use crate::text;

/// The numbers of a workflow's gates that were not put to the owner.
pub const SKIPPED_GATES: NoteKey<Vec<usize>> = NoteKey::new("skipped gates");
/// The names of the checks that proved nothing either way.
pub const UNVERIFIED_CHECKS: NoteKey<Vec<String>> = NoteKey::new("unverified checks");
/// How many quotations are from pages that were not fetched.
pub const UNVERIFIED_QUOTATIONS: NoteKey<usize> = NoteKey::new("unverified quotations");

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caveat {
    SkippedGate {
        step: usize,
    },
    UnverifiedCheck {
        name: String,
    },
    UnverifiedQuotations {
        count: usize,
    },
    /// From a record that has only the sentence.
    Worded(String),
}

impl Caveat {
    pub fn all_of(task: &Task) -> Vec<Self> {
        let gates = task.note(&SKIPPED_GATES).into_iter().flatten();
        let checks = task.note(&UNVERIFIED_CHECKS).into_iter().flatten();
        let noted = Vec::from_iter(
            gates
                .map(|step| Self::SkippedGate { step })
                .chain(checks.map(|name| Self::UnverifiedCheck { name }))
                .chain(
                    task.note(&UNVERIFIED_QUOTATIONS)
                        .map(|count| Self::UnverifiedQuotations { count }),
                ),
        );
        match &task.signal {
            Some(signal) if noted.is_empty() => legacy::caveats_in(&signal.payload.review_notes)
                .map(|line| Self::Worded(line.to_owned()))
                .collect(),
            _ => noted,
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SkippedGate { step } => write!(f, "skipped the gate at step {step}"),
            Self::UnverifiedCheck { name } => write!(f, "check `{name}`: unverified"),
            Self::UnverifiedQuotations { count } => {
                write!(
                    f,
                    "{} unverified, as the page was not fetched",
                    text::count(*count, "quotation")
                )
            }
            Self::Worded(sentence) => f.write_str(sentence),
        }
    }
}
