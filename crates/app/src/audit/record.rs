//! What the last audit found. The inbox gets only what is worth an interruption, and this keeps the rest.

use crewbook_audit::Audit;
use crewbook_folder::finding::{Finding, WAIVERS, Waiver, Waivers};
use crewbook_folder::{Hash, Result};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Crewbook;

const FILE: &str = "last-audit";

#[derive(Debug)]
pub struct AuditRecord {
    /// `None` if the whole team was never audited.
    pub last: Option<LastAudit>,
    /// Those of the last audit and those reported since, unless they are waived. The worst first.
    pub findings: Vec<Finding>,
    pub waivers: Vec<Waiver>,
}

#[derive(Debug)]
pub struct LastAudit {
    pub at: Timestamp,
    /// How many checks of a rule against a file found nothing.
    pub clean: usize,
    /// How many findings it had, the waived ones included.
    pub found: usize,
    /// Whether a governed file has changed since.
    pub is_outdated: bool,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    at: Timestamp,
    clean: usize,
    findings: Vec<Finding>,
    rules: Hash,
}

impl AuditRecord {
    /// Whether an audit of the rules as they are now found nothing, not even what is waived.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
            && self.last.as_ref().is_some_and(|last| last.found == 0 && !last.is_outdated)
    }
}

impl Crewbook {
    pub fn audit_record(&self) -> Result<AuditRecord> {
        let (mut findings, waivers) =
            (self.opened.open_findings()?, Waivers::load(self.project())?);
        let last = self.load_sealed(FILE).map(|kept: Kept| {
            let found = kept.findings.len();
            // An agent's finding counts only while it is open.
            let of_rules = kept.findings.into_iter().filter(|finding| finding.basis.is_none());
            for finding in of_rules {
                findings.retain(|open| open.id != finding.id);
                findings.push(finding);
            }
            let is_outdated = kept.rules != self.hash_of_rules();
            LastAudit { at: kept.at, clean: kept.clean, found, is_outdated }
        });
        findings.retain(|finding| !waivers.cover(finding));
        findings.sort_by(|a, b| (a.severity, &a.file, a.line).cmp(&(b.severity, &b.file, b.line)));
        Ok(AuditRecord { last, findings, waivers: waivers.waived })
    }

    pub(super) fn keep_audit(&self, audit: &Audit) -> Result<()> {
        let (clean, findings) = (audit.clean(), audit.findings.clone());
        self.save_sealed(
            FILE,
            &Kept { at: Timestamp::now(), clean, findings, rules: self.hash_of_rules() },
        )
    }

    fn hash_of_rules(&self) -> Hash {
        let files = crewbook_audit::governed(self.project());
        let hashed = files.iter().filter(|file| *file != WAIVERS).map(|file| {
            let page = self.project().read_text(file).ok().flatten().unwrap_or_default();
            format!("{} {file}", Hash::of(page))
        });
        Hash::of(hashed.collect::<Vec<_>>().join("\n"))
    }

    pub(super) fn load_sealed<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&self.opened.owner.load(self.project(), name)?).ok()
    }

    pub(super) fn save_sealed(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.opened.owner.save(
            self.project(),
            name,
            serde_json::json!(value).to_string().as_bytes(),
        )
    }
}
