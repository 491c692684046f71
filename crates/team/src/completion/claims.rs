//! The claims that a task hands in, and those that it cites.

use std::collections::BTreeSet;

use crewbook_folder::claims::ClaimId;
use crewbook_folder::{Project, RelPath};
use crewbook_quotations::Report;

use super::Findings;
use crate::claims::{citing, handoff};
use crate::notes;
use crate::quotations::{Finding, Sources};

/// Puts the claims of each sound handoff into `findings`, and gives the report on its quotations.
pub(super) fn handed_in<'a>(
    project: &Project,
    sources: &Sources,
    files: impl Iterator<Item = &'a RelPath>,
    findings: &mut Findings,
) -> Vec<(Option<&'a str>, Report)> {
    let mut reports = Vec::new();
    for path in BTreeSet::from_iter(files.filter(|path| handoff::is_one(path))) {
        // A missing output has an objection of its own.
        let Some(inside) = project.locate(path) else { continue };
        let Some(text) = project.read_text(&inside).transpose() else { continue };
        let text = text.map_err(|error| format!("cannot be read: {}", error.message));
        match text.and_then(|text| handoff::read(project, sources, &text)) {
            Ok((mined, report)) => {
                findings.mined.push(mined);
                reports.push((Some(path.as_str()), report));
            }
            Err(why) => findings.objections.push(format!("{path} {why}")),
        }
    }
    reports
}

/// The ids in a task's texts.
#[derive(Default)]
pub(super) struct Citations {
    ids: BTreeSet<ClaimId>,
    pub(super) findings: Vec<Finding>,
}

impl Citations {
    /// What the text had `before` is not the task's to answer for.
    pub(super) fn add(
        &mut self,
        sources: &Sources,
        file: Option<&str>,
        text: &str,
        before: impl FnOnce() -> String,
    ) {
        let mut cited = citing::cited(text);
        if !cited.is_empty() {
            let old = BTreeSet::from_iter(ClaimId::all_in(&before()).map(|(id, _)| id));
            cited.retain(|(_, id)| !old.contains(id));
        }
        self.ids.extend(cited.iter().map(|(_, id)| *id));
        self.findings.extend(cited.into_iter().filter_map(|cited| sources.doubt_on(file, cited)));
    }

    pub(super) fn record(&self, findings: &mut Findings) {
        if !self.ids.is_empty() {
            findings.facts.push(notes::CLAIMS_CITED.fact(&self.ids.iter().copied().collect()));
        }
    }
}
