//! Audits, and getting their findings to the owner.

mod record;
mod waivers;

use std::collections::BTreeMap;

use crewbook_audit::Audit;
use crewbook_folder::config::Config;
use crewbook_folder::finding::{Finding, Report, Severity, Waivers};
use crewbook_folder::journal::{Fact, Options};
use crewbook_folder::profile::Profile;
use crewbook_folder::question::Subject;
use crewbook_folder::roster::Roster;
use crewbook_folder::workflow::Team;
use crewbook_folder::{Error, Id, Project, Protection, RelPath, Result, skill, text};
use crewbook_hosts::{Client, HookFault};
use crewbook_plans::Plan;
use crewbook_plans::governance::{DeepAudit, Remedy};
use crewbook_team::errand;
use serde::Serialize;

pub use self::record::{AuditRecord, LastAudit};
use crate::{Crewbook, Flags, Machine, RunLock};

/// How many recommendations wait for each other.
const GREEN_BATCH: usize = 5;
/// How many of the latest runs are looked at.
const RUNS: usize = 100;

#[derive(Debug, Serialize)]
pub struct Audited {
    /// The worst first.
    pub findings: Vec<Finding>,
    /// How many checks of a rule against a file found nothing.
    pub clean: usize,
    pub waived: usize,
    /// For each file, the rules that were held against it.
    pub matrix: BTreeMap<String, Vec<&'static str>>,
    /// The auditor's own run, if there was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deep: Option<crate::Report>,
}

fn of_files(project: &Project) -> Audit {
    Audit::of(Team { project, roster: &Roster::load(project), skills: &skill::load_all(project) })
}

/// Works in any folder, also one with no team or with broken settings, and calls no model.
pub async fn audit(project: &Project, machine: &Machine) -> Result<Audited> {
    let crewbook = match Config::load(project) {
        Ok(_) => Crewbook::find(project, machine)?,
        Err(_) => None,
    };
    let recorder = crewbook.as_ref().filter(|_| !project.is_read_only());
    if let Some(crewbook) = recorder {
        crewbook.notice_changes(&[])?;
    }
    let mut audit = crewbook
        .as_ref()
        .map_or_else(|| of_files(project), |crewbook| Audit::of(crewbook.opened.team()));
    for client in Client::ALL {
        for fault in crate::install::faults(project, machine, client).await {
            let severity = match fault {
                // The rules for files report it.
                HookFault::SwitchedOff { .. } => continue,
                HookFault::Missing { .. } => Severity::Red,
                // These depend on this machine, and so must not fail a build.
                _ => Severity::Amber,
            };
            let place = (client.hooks_file(), 1);
            audit.findings.push(Finding::new(severity, "hooks-off", place, fault.to_string(), ""));
        }
    }
    if let Some(crewbook) = &crewbook {
        audit.findings.extend(crewbook_audit::journal(&crewbook.verify()?));
        audit.findings.extend(
            crewbook
                .opened
                .with_journal(|journal| Ok(crewbook_audit::tasks(&journal.recent(RUNS)?)))?,
        );
        audit.findings.extend(
            crewbook.opened.open_findings()?.into_iter().filter(|finding| finding.basis.is_some()),
        );
    }
    audit.sort();
    if let Some(crewbook) = recorder {
        crewbook.keep_audit(&audit)?;
    }
    let (waivers, clean) = (Waivers::load(project)?, audit.clean());
    let (waived, findings): (Vec<_>, Vec<_>) =
        audit.findings.into_iter().partition(|finding| waivers.cover(finding));
    if let Some(crewbook) = recorder {
        crewbook.deliver(&findings, |_| true, |_| true)?;
    }
    Ok(Audited { findings, clean, waived: waived.len(), matrix: audit.matrix, deep: None })
}

fn is_governed(finding: &Finding) -> bool {
    RelPath::try_from(finding.file.clone())
        .is_ok_and(|path| path.protection() == Some(Protection::Governed))
}

impl Crewbook {
    /// Reports only what neither the gate nor a refusal to load makes up for. The rest of a new team's
    /// faults wait until the owner asks.
    pub(crate) fn audit_at_first_sight(&self) -> Result<()> {
        let mut findings = self.unwaived()?;
        findings.retain(|finding| {
            finding.severity == Severity::Red && finding.rule == "auditor-independence"
        });
        self.deliver(&findings, |_| false, |_| true)
    }

    fn unwaived(&self) -> Result<Vec<Finding>> {
        let (waivers, mut findings) =
            (Waivers::load(self.project())?, of_files(self.project()).findings);
        findings.retain(|finding| !waivers.cover(finding));
        Ok(findings)
    }

    /// Reports only on these files and those that name them, so that one edit does not bring up a whole
    /// team's faults.
    pub(crate) fn audit_changes(&self, changed: &[String]) -> Result<()> {
        let names: Vec<String> = changed
            .iter()
            .filter_map(|file| {
                file.trim_end_matches("/SKILL.md").trim_end_matches(".md").rsplit('/').next()
            })
            .map(text::slug)
            .collect();
        let concerns = |finding: &Finding| {
            let page = self.project().read_text(&finding.file).ok().flatten().unwrap_or_default();
            let words = format!("-{}-", text::slug(&page));
            changed.contains(&finding.file)
                || names.iter().any(|name| words.contains(&format!("-{name}-")))
        };
        self.deliver(&self.unwaived()?, is_governed, concerns)
    }

    /// Closes the open findings that the audit has `covered` and no longer finds, and
    /// reports those that are new and `wanted`.
    fn deliver(
        &self,
        found: &[Finding],
        covered: impl Fn(&Finding) -> bool,
        wanted: impl Fn(&Finding) -> bool,
    ) -> Result<()> {
        let (mut open, has) =
            (self.opened.open_findings()?, |findings: &[Finding], finding: &Finding| {
                findings.iter().any(|other| other.id == finding.id)
            });
        open.retain(|known| known.basis.is_some() || !covered(known) || has(found, known));
        self.opened.keep_findings(&open)?;
        let new = found.iter().filter(|finding| !has(&open, finding)).cloned();
        let (green, mut findings): (Vec<Finding>, Vec<Finding>) =
            new.partition(|finding| finding.severity == Severity::Green);
        findings.retain(wanted);
        if green.len() >= GREEN_BATCH {
            findings.extend(green);
        }
        for item in self.inbox()? {
            if let Subject::Report(report) = &item.subject
                && report.notes.is_empty()
                && !report.findings.iter().any(|finding| has(&open, finding))
            {
                self.withdraw(item.id)?;
            }
        }
        if !findings.is_empty() {
            let title = format!("The audit has {}", text::count(findings.len(), "new finding"));
            let errand = errand::record(&self.opened, &title)?;
            let delivery =
                self.opened.delivery("", Report { title, findings, notes: String::new() })?;
            self.opened
                .with_journal(|journal| journal.commit(errand, vec![delivery.on(errand)]))?;
        }
        self.opened.tidy()
    }

    pub fn start_deep_audit(
        &self,
        known: &[Finding],
        challenge: bool,
        evidence: Vec<String>,
        flags: Flags,
    ) -> Result<RunLock> {
        if let Some(file) = evidence.iter().find(|file| {
            self.project().locate(file).is_none_or(|inside| !self.project().path(inside).is_file())
        }) {
            return Err(Error::usage(format!("{file} is not a file in the project"))
                .hint("Copy the evidence in."));
        }
        if challenge {
            self.opened.roster().require("reviewer")?;
        }
        let audit = DeepAudit {
            challenge,
            evidence,
            known: known.iter().take(50).map(ToString::to_string).collect(),
        };
        self.launch(
            Plan::Audit(audit).order(&self.opened)?,
            self.opened.roster().require(Profile::AUDITOR)?,
            flags,
        )
    }

    /// Those that you have been told of, the worst first.
    pub fn open_findings(&self) -> Result<Vec<Finding>> {
        let mut open = self.opened.open_findings()?;
        open.sort_by_key(|finding| finding.severity);
        Ok(open)
    }

    /// Queues a run for the findings that are still open and that the administrator can do something about.
    pub(crate) fn queue_remedy(&self, report: &Report) -> Result<Option<Id>> {
        let mut findings = self.opened.open_findings()?;
        findings.retain(|open| {
            is_governed(open) && report.findings.iter().any(|finding| finding.id == open.id)
        });
        if findings.is_empty() {
            return Ok(None);
        }
        let (run, order) = Plan::Remedy(Remedy { findings }).order(&self.opened)?;
        let events =
            [Fact::Created(order), Fact::Driven { options: Options::default() }, Fact::Rested]
                .map(|fact| fact.on(run));
        self.opened.with_journal(|journal| journal.commit(run, events.into())).map(|()| Some(run))
    }
}
