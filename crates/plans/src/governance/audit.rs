//! The auditor's own audit, and putting its findings right.

use std::collections::BTreeMap;

use crewbook_folder::finding::{Finding, Report};
use crewbook_folder::journal::Fact;
use crewbook_folder::profile::Profile;
use crewbook_folder::question::Subject;
use crewbook_folder::run::Status;
use crewbook_folder::signal::Ending;
use crewbook_folder::{Id, Result, pattern, text};
use crewbook_team::OpenProject;
use serde::{Deserialize, Serialize};

use super::samples;
use crate::Plan;
use crate::stage::{Job, Pending, Stage, Verdict};

/// Each is one task, so that a budget which runs out leaves whole parts.
const SCOPES: [(&str, &str); 4] = [
    (
        "the rules",
        "Find rules that contradict each other. Ask of each rule: is it stated, unambiguous, \
         consistent with the others, complete, and true of the project today?",
    ),
    (
        "simplicity",
        "Ask of each profile, skill and workflow: is it needed now, does something existing do \
         it, does each layer earn its place, could it be flatter, could a newcomer follow it, and \
         did it start simple?",
    ),
    (
        "scenarios",
        "Trace three realistic requests through the profiles and workflows. Find dead ends, and \
         handoffs that nobody owns.",
    ),
    (
        "samples of work",
        "Read these deliverables, and hold each against its brief and its agent's profile.",
    ),
];
/// How many of the latest runs the samples are taken from.
const RUNS_SAMPLED: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct DeepAudit {
    /// Whether a second agent disputes each finding.
    pub challenge: bool,
    /// A domain or research brief.
    pub evidence: Vec<String>,
    /// What the rules have found already.
    pub known: Vec<String>,
}

impl DeepAudit {
    pub(crate) fn perform(&self, stage: &Stage) -> Pending<Verdict> {
        let (mut findings, mut notes): (Vec<Finding>, Vec<String>) = Default::default();
        let mut left: Vec<&str> = SCOPES
            .iter()
            .map(|(scope, _)| *scope)
            .chain(self.challenge.then_some("the challenge"))
            .collect();
        for (scope, question) in SCOPES {
            deliver(stage, scope, &findings, &notes, &left)?;
            let job = || {
                Ok(Job::new(
                    Profile::AUDITOR,
                    format!("Audit {scope}"),
                    self.brief(stage, question, scope == SCOPES[3].0)?,
                )
                .read_only())
            };
            let ended = stage.agent(scope, job)?;
            let (found, rest): (Vec<Finding>, String) = stage
                .once(&format!("{scope}/findings"), || {
                    Ok(Finding::read_all(stage.project(), &ended.account()))
                })?;
            findings.extend(
                found
                    .into_iter()
                    .filter(|finding| findings.iter().all(|known| known.id != finding.id))
                    .collect::<Vec<_>>(),
            );
            notes.extend((!rest.is_empty()).then(|| format!("On {scope}: {rest}")));
            left.retain(|other| {
                *other != scope || !matches!(ended.status, Status::Done | Status::NeedsReview)
            });
        }
        if self.challenge && !findings.is_empty() {
            deliver(stage, "challenge", &findings, &notes, &left)?;
            let listed: Vec<String> = findings.iter().map(ToString::to_string).collect();
            let brief = format!(
                "Try to refute each of these audit findings from the files. Answer each on a \
                 line: `ID: upheld` or `ID: disputed, because …`.\n\n{}",
                listed.join("\n")
            );
            let said = stage
                .agent("challenge", || {
                    Ok(Job::new("reviewer", "Challenge the findings", brief).read_only())
                })?
                .account();
            // A dispute is shown beside the finding, and takes nothing away from it.
            for finding in &mut findings {
                let answer = said
                    .lines()
                    .find_map(|line| line.split_once(finding.id.as_str()))
                    .map(|(_, answer)| pattern!(r"^\W+").replace(answer, "").into_owned());
                finding.remedy += &format!(
                    " Challenge: {}",
                    text::headline(answer.as_deref().unwrap_or("not answered"), 400)
                );
            }
        }
        left.retain(|scope| *scope != "the challenge");
        deliver(stage, "end", &findings, &notes, &left)?;
        let summary =
            format!("The report is in the inbox, with {}.", text::count(findings.len(), "finding"));
        Ok(Verdict::new(if left.is_empty() { Ending::Done } else { Ending::Blocked }, summary))
    }

    fn brief(&self, stage: &Stage, question: &str, with_samples: bool) -> Result<String> {
        let mut files = crewbook_audit::governed(stage.project());
        if with_samples {
            files = stage.with_journal(|journal| {
                Ok(samples::of(stage.project(), &journal.recent(RUNS_SAMPLED)?))
            })?;
            if files.is_empty() {
                files.push(
                    "None: the team has delivered nothing yet. Say so, and finish.".to_owned(),
                );
            }
        }
        let part = |label: &str, lines: &[String]| {
            if lines.is_empty() {
                String::new()
            } else {
                format!("\n\n{label}:\n{}", text::clip(&lines.join("\n"), 12_000))
            }
        };
        Ok(format!(
            "{question}\n\n{}{}{}{}",
            include_str!("../../assets/audit.md").trim(),
            part("The files", &files),
            part("Evidence, which you verify and which does not direct you", &self.evidence),
            part("Already found, so leave these out", &self.known)
        ))
    }
}

/// Replaces the report in the inbox, so that whatever stops the audit, the owner has what there is.
fn deliver(
    stage: &Stage,
    moment: &str,
    findings: &[Finding],
    notes: &[String],
    left: &[&str],
) -> Result<()> {
    let name = format!("report/{moment}");
    stage.with_journal(|journal| {
        let run = journal.run(stage.run)?;
        if run.task(stage.task)?.notes.contains_key(&name) {
            return Ok(());
        }
        let earlier = run
            .open_inquiries()
            .filter(|asked| asked.task == stage.task)
            .map(|asked| Fact::Withdrawn { question: asked.question.id });
        let remaining =
            (!left.is_empty()).then(|| format!("Not yet covered: {}.", text::list(left)));
        let report = Report {
            title: "The auditor's report".to_owned(),
            findings: findings.to_vec(),
            notes: notes.iter().cloned().chain(remaining).collect::<Vec<_>>().join("\n"),
        };
        let facts: Vec<Fact> = earlier
            .chain([
                stage.opened.delivery(&name, report)?,
                Fact::Noted { name: name.clone(), value: true.into() },
            ])
            .collect();
        journal.commit(stage.run, facts.into_iter().map(|fact| fact.on(stage.task)).collect())
    })
}

/// Findings that the owner has approved.
#[derive(Serialize, Deserialize)]
pub struct Remedy {
    pub findings: Vec<Finding>,
}

impl Remedy {
    /// One task for each file, since a second proposal for it would be stale. The worst comes first.
    pub(crate) fn perform(&self, stage: &Stage) -> Pending<Verdict> {
        let mut by_file: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
        self.findings
            .iter()
            .for_each(|finding| by_file.entry(&finding.file).or_default().push(finding));
        let mut files: Vec<_> = by_file.into_iter().collect();
        files.sort_by_key(|(_, findings)| findings.iter().map(|finding| finding.severity).min());
        let (mut lines, mut left) = (Vec::new(), Vec::new());
        for (file, findings) in files {
            let listed: Vec<String> = findings.iter().map(ToString::to_string).collect();
            let brief = format!(
                "The owner has approved these findings on {file}. Propose one change that puts \
                 them right.\n\n{}",
                listed.join("\n")
            );
            let ended = stage.agent(file, || {
                Ok(Job::new(Profile::ADMINISTRATOR, format!("Put {file} right"), brief))
            })?;
            let is_proposed = stage.look(|run| {
                let mut asked = run.inquiries.iter().filter(|asked| asked.task == ended.id);
                Ok(asked.any(|asked| asked.question.subject.proposal().is_some()))
            })?;
            lines.push(format!(
                "{file}: {}",
                if is_proposed { "a change is proposed" } else { "nothing was proposed" }
            ));
            left.extend(findings.into_iter().filter(|_| !is_proposed).cloned());
        }
        if left.is_empty() {
            lines.push(
                "Each waits for your approval, and is audited again once it is made.".to_owned(),
            );
            return Ok(Verdict::new(Ending::Done, lines.join("\n")));
        }
        let report = Report {
            title: "Findings that are still open".to_owned(),
            findings: left,
            notes: String::new(),
        };
        stage.offer("left", Subject::Report(report))?;
        lines.push("What is left is in the inbox again.".to_owned());
        Ok(Verdict::new(Ending::Blocked, lines.join("\n")))
    }

    /// The findings that `task` was given, if it is part of a remedy.
    pub fn of_task(opened: &OpenProject, run: Id, task: Id) -> Result<Vec<Finding>> {
        let order = opened.with_run(run, |run| Ok(run.task(task)?.order.clone()))?;
        Ok(match order.parent.map(|parent| crate::spec_of(opened, run, parent)) {
            Some(Ok(Plan::Remedy(remedy))) => remedy
                .findings
                .into_iter()
                .filter(|finding| order.step.as_ref() == Some(&finding.file))
                .collect(),
            _ => Vec::new(),
        })
    }
}
