//! Which stored copies a fact needs.

use serde_json::Value;

use super::{Basis, Fact};
use crate::Hash;
use crate::change::Change;
use crate::proposal::Amendment;
use crate::question::Subject;

impl Fact {
    /// The hashes that may name a blob. Cleaning up keeps those, so a new fact must list its own.
    pub fn blobs(&self) -> Vec<Hash> {
        match self {
            Self::Created(order) => order.terms.spec.into_iter().chain([order.brief]).collect(),
            Self::Briefed(Basis { profile, playbook }) => {
                playbook.iter().map(|(hash, _)| *hash).chain([*profile]).collect()
            }
            Self::Noted { value, .. } => in_note(value),
            Self::Finished { debrief, .. } => Vec::from_iter(*debrief),
            Self::Called { read, .. } => read.iter().filter_map(|read| read.copy).collect(),
            Self::Ran { output, .. } => vec![*output],
            Self::Editing { before, .. } => {
                before.iter().filter_map(|(_, version)| (*version)?.blob()).collect()
            }
            Self::Changed { changes, .. }
            | Self::Applied { changes, .. }
            | Self::Undone { changes, .. } => in_changes(changes),
            Self::Asked { question } => in_subject(&question.subject),
            Self::Answered { answer, .. } => Vec::from_iter(answer.edited),
            Self::Declared { .. }
            | Self::Driven { .. }
            | Self::Rested
            | Self::Started { .. }
            | Self::Scored { .. }
            | Self::Woken
            | Self::Waiting
            | Self::Paused { .. }
            | Self::Cancelled
            | Self::Accepted
            | Self::Progress(_)
            | Self::Reserved { .. }
            | Self::Spent { .. }
            | Self::Delayed(_)
            | Self::Recovered
            | Self::Refused { .. }
            | Self::Launched { .. }
            | Self::Noticed { .. }
            | Self::Withdrawn { .. }
            | Self::Baseline { .. }
            | Self::Checked { .. } => Vec::new(),
        }
    }
}

fn in_subject(subject: &Subject) -> Vec<Hash> {
    match subject {
        Subject::Change { changes, .. } => in_changes(changes),
        Subject::Proposal(proposal) => match &proposal.amendment {
            Amendment::Files(revision) => in_changes(&revision.changes),
            Amendment::Memory(_) | Amendment::Rule(_) => Vec::new(),
        },
        Subject::Decision(decision) => decision.draft.iter().map(|(_, draft)| *draft).collect(),
        Subject::Report(report) => report.findings.iter().filter_map(|found| found.basis).collect(),
        Subject::Question { .. }
        | Subject::Permission { .. }
        | Subject::Rerun { .. }
        | Subject::Trust { .. }
        | Subject::Server { .. }
        | Subject::Branch(_)
        | Subject::Proof { .. } => Vec::new(),
    }
}

fn in_changes(changes: &[Change]) -> Vec<Hash> {
    let versions = changes.iter().flat_map(|change| [change.before, change.after]);
    versions.filter_map(|version| version?.blob()).collect()
}

/// Only a note's owner knows its type, so each value in it that is a hash counts.
fn in_note(value: &Value) -> Vec<Hash> {
    match value {
        Value::String(text) => Vec::from_iter(Hash::from_hex(text)),
        Value::Array(items) => items.iter().flat_map(in_note).collect(),
        Value::Object(fields) => fields.values().flat_map(in_note).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
