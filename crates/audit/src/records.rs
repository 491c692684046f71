//! Rules for what the journal holds.

use std::collections::BTreeMap;

use crewbook_folder::Project;
use crewbook_folder::caveat::Caveat;
use crewbook_folder::finding::{Finding, Severity};
use crewbook_folder::journal::{Kind, Verification};
use crewbook_folder::profile::Profile;
use crewbook_folder::run::{Run, Status};
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::text;

pub fn journal(verification: &Verification) -> Option<Finding> {
    let damage = verification.damage.as_ref()?;
    let line = usize::try_from(damage.entry).unwrap_or(1);
    Some(Finding::new(
        Severity::Red,
        "journal-chain",
        (Project::JOURNAL, line),
        format!("entry {line} is damaged: {}", damage.reason),
        "Restore the file from a backup.",
    ))
}

pub fn tasks(runs: &[&Run]) -> Vec<Finding> {
    let (mut findings, mut refusals) = (Vec::new(), BTreeMap::<(&String, &String), usize>::new());
    for task in runs.iter().flat_map(|run| &run.tasks) {
        task.refusals.iter().for_each(|(rule, count)| {
            *refusals.entry((&task.order.agent, rule)).or_default() += count
        });
        if task.signal.is_none() || task.status != Status::Done {
            continue;
        }
        let file = TaskFile::path(task).to_string();
        // The orchestrator may end with plain text.
        if task.debrief.is_none()
            && matches!(task.order.kind, Kind::Agent | Kind::Subagent)
            && text::slug(&task.order.agent) != Profile::ORCHESTRATOR
        {
            findings.push(Finding::new(
                Severity::Amber,
                "no-debrief",
                (&file, 1),
                format!("{} ended done with no debrief", task.order.agent),
                "Look at what it did.",
            ));
        }
        for caveat in Caveat::all_of(task) {
            findings.push(Finding::new(
                Severity::Amber,
                "skipped-gate",
                (&file, 1),
                format!("it ended done, but: {caveat}"),
                "Check the result yourself.",
            ));
        }
    }
    for ((agent, rule), count) in refusals {
        let is_grave = [
            "governed",
            "records",
            "git",
            "secret",
            "private-records",
            "administrator",
            "owner-only",
        ]
        .contains(&rule.as_str());
        let message = format!("refusals of {agent} under the rule `{rule}`: {count}");
        findings.push(Finding::new(
            if is_grave { Severity::Amber } else { Severity::Green },
            "refusals",
            (Project::JOURNAL, 1),
            message,
            "`crewbook log` shows them. Its profile may ask for what it may not do.",
        ));
    }
    findings
}
