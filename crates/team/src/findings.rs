//! The findings that the owner has been told of and that are still open.

use crewbook_folder::finding::{Finding, Report, Severity, Waivers};
use crewbook_folder::journal::Fact;
use crewbook_folder::owner::Owner;
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::{Error, Project, Result};

use crate::OpenProject;

const FILE: &str = "findings";

impl OpenProject {
    pub fn open_findings(&self) -> Result<Vec<Finding>> {
        open(self.project(), &self.owner)
    }

    pub fn keep_findings(&self, open: &[Finding]) -> Result<()> {
        self.owner.save(self.project(), FILE, serde_json::json!(open).to_string().as_bytes())
    }

    /// Opens the report's findings, and gives the fact that delivers it.
    pub fn delivery(&self, step: &str, mut report: Report) -> Result<Fact> {
        let mut open = self.open_findings()?;
        open.retain(|known| report.findings.iter().all(|finding| finding.id != known.id));
        self.keep_findings(&[open, report.findings.clone()].concat())?;
        report.findings.sort_by_key(|finding| finding.severity);
        Ok(Fact::Asked { question: Question::new(step, Subject::Report(report)) })
    }

    /// Refuses the profile or the workflow in `file` while a red finding on it is open.
    pub fn require_cleared(&self, file: &str) -> Result<()> {
        require_cleared(self.project(), &self.owner, file)
    }
}

fn open(project: &Project, owner: &Owner) -> Result<Vec<Finding>> {
    let Some(stored) = owner.load(project, FILE) else { return Ok(Vec::new()) };
    let (mut open, waivers): (Vec<Finding>, _) =
        (serde_json::from_slice(&stored).unwrap_or_default(), Waivers::load(project)?);
    open.retain(|finding| {
        !waivers.cover(finding) && (finding.basis.is_none() || finding.stands(project))
    });
    Ok(open)
}

/// As [`OpenProject::require_cleared`], for a hook, which opens no journal.
pub fn require_cleared(project: &Project, owner: &Owner, file: &str) -> Result<()> {
    match open(project, owner)?
        .into_iter()
        .find(|finding| finding.severity == Severity::Red && finding.file == file)
    {
        Some(Finding { id, message, .. }) => {
            Err(Error::failed(format!("{file} is stopped by the red finding {id}: {message}"))
                .hint(format!(
                    "The owner can correct it, or run `crewbook audit waive {id} --reason …`."
                )))
        }
        None => Ok(()),
    }
}
