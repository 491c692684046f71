//! Waiving a finding, and taking that back.

use crewbook_folder::finding::{Finding, WAIVERS, Waivers};
use crewbook_folder::{Error, Id, Result};
use crewbook_team::revisions;

use crate::Crewbook;

/// Holds the waived findings that an agent made, since no rule could find them again.
const SET_ASIDE: &str = "waived-findings";

impl Crewbook {
    /// Gives the id that undoes it.
    pub fn waive(&self, finding: &Finding, reason: &str) -> Result<Id> {
        if reason.trim().is_empty() {
            return Err(Error::usage("a waiver needs a reason"));
        }
        if finding.basis.is_some() {
            let mut set_aside = self.set_aside();
            set_aside.retain(|known| known.id != finding.id);
            set_aside.push(finding.clone());
            self.save_sealed(SET_ASIDE, &set_aside)?;
        }
        let known =
            self.project().read_text(WAIVERS)?.map(|known| known + "\n").unwrap_or_default();
        let page = known + &Waivers::entry(finding, reason);
        self.write_waivers(format!("Waive the finding {}", finding.id), &page)
    }

    /// The finding is open again if its fault is still there, and a red one stops work again.
    pub async fn take_back_waiver(&self, finding: Id) -> Result<()> {
        if Waivers::load(self.project())?.waived.iter().all(|waiver| waiver.id != finding) {
            return Err(Error::failed(format!("the finding {finding} is no longer waived")));
        }
        let page = self.project().read_text(WAIVERS)?.unwrap_or_default();
        let title = format!("Take back the waiver of the finding {finding}");
        self.write_waivers(title, &Waivers::page_without(&page, finding)?)?;
        let mut reopened = self.set_aside();
        reopened.retain(|known| known.id == finding);
        let mut open = self.opened.open_findings()?;
        open.retain(|known| known.id != finding);
        self.opened.keep_findings(&[open, reopened].concat())?;
        super::audit(self.project(), &self.machine).await.map(drop)
    }

    /// Those whose file is as the agent saw it.
    fn set_aside(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = self.load_sealed(SET_ASIDE).unwrap_or_default();
        findings.retain(|finding| finding.stands(self.project()));
        findings
    }

    fn write_waivers(&self, title: String, page: &str) -> Result<Id> {
        let change = revisions::change(self.project(), WAIVERS, Some(page.as_bytes()))?;
        self.enact_files(title, vec![change])
    }
}
