//! Done is checked, not claimed.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crewbook_folder::finding::{Finding, Report};
use crewbook_folder::journal::{Duty, Event, Fact, Kind, LockedJournal};
use crewbook_folder::profile::Tier;
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::signal::{Debrief, Ending, Payload, Signal};
use crewbook_folder::{Hash, Id, Project, RelPath, Result, blobs, pattern, text};
use crewbook_gate::{Outcome, Refusal, Tool};
use crewbook_proof::{Claims, Dispute, Receipt};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::assignment::{Call, MAX_NOTE_BYTES, parse};
use crate::checks::{Standing, WAY_OUT};
use crate::{Assignment, checks, mentions, notes, setbacks};

/// The attempt at `finish` on which a task is blocked, if that too is refused.
const MAX_ATTEMPTS: usize = 5;

/// What an agent says of its work.
#[derive(Debug, Deserialize)]
pub struct Claim {
    pub(crate) signal: Ending,
    #[serde(default)]
    pub(crate) summary: String,
    #[serde(default)]
    artifacts: Vec<String>,
    #[serde(default)]
    blockers: Vec<String>,
    #[serde(default)]
    debrief: Debrief,
    /// What it thinks of its own work, where reflection is on.
    pub(crate) meets_brief: Option<bool>,
    #[serde(default)]
    critique: String,
    #[serde(flatten)]
    pub(crate) tests: Claims,
    /// Files that the summary names, and that it knows do not exist.
    #[serde(default)]
    absent: Vec<String>,
    /// Only a planner's is looked at.
    plan: Option<Value>,
    /// It is the orchestrator's plain text, which has no debrief and gets no second try.
    #[serde(skip)]
    plain: bool,
}

/// What Crewbook makes of a claim.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// Any of these rules out "done".
    pub(crate) objections: Vec<String>,
    /// The agent cannot put these right. Any of them leaves the work for the owner to review.
    pub(crate) doubts: Vec<String>,
    /// For the owner.
    pub(crate) notes: Vec<String>,
}

impl Claim {
    pub fn from_call(input: &Value) -> Result<Self, Outcome> {
        parse(Tool::Finish, input)
    }

    /// The plan that it hands in as done, in JSON. Some models send an object as a string.
    pub fn plan(&self) -> Option<String> {
        let plan = self.plan.as_ref().filter(|_| self.signal == Ending::Done)?;
        Some(plan.as_str().map_or_else(|| plan.to_string(), str::to_owned))
    }

    fn plain(signal: Ending, summary: &str) -> Self {
        let summary = text::clip(summary.trim(), MAX_NOTE_BYTES).into_owned();
        Self {
            signal,
            summary,
            artifacts: Vec::new(),
            blockers: Vec::new(),
            debrief: Debrief::default(),
            meets_brief: None,
            critique: String::new(),
            tests: Claims::default(),
            absent: Vec::new(),
            plan: None,
            plain: true,
        }
    }
}

impl Assignment {
    /// Only the orchestrator may end with plain text.
    pub fn claim_in(&self, reply: &str) -> Option<Claim> {
        (self.agent.tier == Tier::Orchestrator && !reply.trim().is_empty())
            .then(|| Claim::plain(Ending::Done, reply))
    }

    /// Judges the claim, by the proof that was due for it. `failures` has the output of the checks
    /// that failed, for the agent to read.
    pub fn finish(&self, step: &str, mut claim: Claim, failures: &str) -> Result<Outcome> {
        let mut findings = Findings::default();
        if claim.signal == Ending::Done {
            checks::quotations::check(self, &claim.summary, &mut findings)?;
        }
        let call = Call { step, tool: Tool::Finish.name(), target: "done" };
        self.with_journal(|journal| {
            let run = journal.run(self.run)?;
            let task = run.task(self.task)?;
            let mut receipt = self.receipt(run, task, &claim);
            if claim.signal != Ending::Done {
                let standing = receipt.map(|receipt| Standing { receipt, is_held: false });
                return self.end(journal, claim, findings.notes, standing);
            }
            findings.objections.splice(0..0, self.objections(run, task, &claim));
            receipt.iter().for_each(|receipt| checks::judge(receipt, &mut findings));

            if !findings.objections.is_empty() {
                let earlier = task.refused_finishes.iter().filter(|known| *known != step).count();
                let failed = setbacks(run, self.task);
                let failed = Vec::from_iter(failed.iter().filter(|child| !Standing::holds_back(child)));
                let only_review = findings.objections.len() == failed.len()
                    && failed.iter().all(|child| child.status == Status::NeedsReview);
                if !claim.plain {
                    let has_checks = receipt.as_ref().is_some_and(|receipt| !receipt.findings.is_empty());
                    let way_out = if has_checks { format!(" {WAY_OUT}") } else { String::new() };
                    let instead = format!(
                        "Put that right and finish again, or finish as blocked and say \
                         why.{way_out}{failures}"
                    );
                    let refusal = Refusal::new("not-done", findings.objections.join("; "), instead);
                    let outcome = self.refuse(journal, call, &refusal)?;
                    if earlier + 1 < MAX_ATTEMPTS {
                        return Ok(outcome);
                    }
                }
                claim.signal = if only_review { Ending::NeedsReview } else { Ending::Blocked };
                claim.blockers.append(&mut findings.objections);
                let standing = receipt.map(|receipt| Standing { receipt, is_held: false });
                return self.end(journal, claim, findings.notes, standing);
            }

            let is_author = run.edits.iter().any(|edit| edit.by == self.task && edit.is_work());
            if is_author && receipt.as_ref().is_some_and(Receipt::lacks_a_reason) {
                if task.note(&notes::WARNED).is_none_or(|warned_at| warned_at == step) {
                    let warned = notes::WARNED.fact(&step.to_owned());
                    journal.commit(self.run, vec![warned.on(self.task)])?;
                    let instead = format!("As it is, the owner would have to review this. Mend it, or explain it. {WAY_OUT}");
                    return self.refuse(journal, call, &Refusal::new("in-doubt", findings.doubts.join("; "), instead));
                }
                // It has given no other reason.
                claim.tests.wrong_tests.push(Dispute { test: String::new(), reason: claim.summary.clone() });
                receipt = self.receipt(run, task, &claim);
            }
            let is_held = !findings.doubts.is_empty();
            claim.signal = if is_held { Ending::NeedsReview } else { Ending::Done };
            claim.blockers.append(&mut findings.doubts);
            self.end(journal, claim, findings.notes, receipt.map(|receipt| Standing { receipt, is_held }))
        })
    }

    /// Ends the task as blocked, on Crewbook's own word.
    pub fn give_up(&self, reason: &str) -> Result<()> {
        let claim = Claim {
            blockers: vec![text::headline(reason, 200)],
            ..Claim::plain(Ending::Blocked, reason)
        };
        self.with_journal(|journal| self.end(journal, claim, Vec::new(), None)).map(drop)
    }

    /// What can be held against "done" without running anything.
    pub(crate) fn objections(&self, run: &Run, task: &Task, claim: &Claim) -> Vec<String> {
        let project = self.opened().workplace();
        let mut found: Vec<String> =
            task.order.outputs.iter().filter_map(|path| lack(project, path)).collect();
        let changed = |path: &RelPath| {
            run.edits.iter().flat_map(|edit| &edit.changes).any(|change| change.path == *path)
        };
        for artifact in claim.artifacts.iter().filter(|artifact| !artifact.contains("://")) {
            let path = project.locate(artifact.trim());
            if !path.is_some_and(|path| {
                project.path(&path).exists() || changed(&path) || task.order.outputs.contains(&path)
            }) {
                found.push(format!(
                    "the artifact {} is not a file in the project",
                    text::headline(artifact, 200)
                ));
            }
        }
        if claim.summary.trim().is_empty() {
            found.push("the summary is empty".to_owned());
        }
        let empty = claim
            .debrief
            .fields()
            .into_iter()
            .filter(|(_, text)| text.trim().is_empty() && !claim.plain);
        found.extend(empty.map(|(field, _)| format!("the debrief's `{field}` is empty")));
        // A later task may have ruined what an earlier one delivered.
        let is_said_absent = |path: &RelPath| {
            claim.absent.iter().any(|absent| project.locate(absent.trim()).as_ref() == Some(path))
        };
        for path in self.delivered(run) {
            // Plain text has no field in which to say so.
            let is_said_gone = claim.plain
                && pattern!(r"(?i)\b(?:delet|remov|renam|mov|merg|replac)(?:e|ing)")
                    .is_match(&claim.summary);
            let is_promised = mentions::names(&claim.summary, path.as_str())
                && !is_said_absent(path)
                && !is_said_gone;
            found
                .extend(lack(project, path).filter(|_| project.path(path).exists() || is_promised));
        }
        if run.edits.iter().all(|edit| edit.changes.is_empty() || edit.is_by_check()) {
            let mut invented = self.absent_files(run, task);
            // One that could have written the file must account for it, however it words its summary.
            let could_write = self.agent.can_write() && self.agent.tier != Tier::ReadMostly;
            invented.retain(|path| !is_said_absent(path));
            found.extend(invented.iter().filter_map(|path| {
                let who = if mentions::names(&claim.summary, path.as_str()) {
                    "the summary speaks of"
                } else {
                    could_write.then_some("the request names")?
                };
                Some(format!("{who} {path}, which does not exist and is not listed in `absent`"))
            }));
        }
        // The doubts of one that is held back come up through its receipt.
        let failed =
            setbacks(run, self.task).into_iter().filter(|child| !Standing::holds_back(child));
        found.extend(failed.map(|child| match child.status {
            Status::Done => {
                format!("the work of {} in task {} did not pass", child.order.agent, child.id)
            }
            status => format!("the task {} of {} ended {status}", child.id, child.order.agent),
        }));
        found
    }

    /// The outputs of the tasks below this one that are done.
    fn delivered<'a>(&self, run: &'a Run) -> BTreeSet<&'a RelPath> {
        let below = run.subtree(self.task).into_iter().skip(1).map(|(_, task)| task);
        below
            .filter(|task| task.status == Status::Done)
            .flat_map(|task| &task.order.outputs)
            .collect()
    }

    /// The files that the owner's request names, and that neither exist nor were removed by the run.
    fn absent_files(&self, run: &Run, task: &Task) -> Vec<RelPath> {
        let project = self.opened().workplace();
        let request = task
            .order
            .parent
            .is_none()
            .then(|| blobs::get_text(project, task.order.brief))
            .flatten();
        let mut named = self.named_files(&request.unwrap_or_default());
        // A bare name may mean a file in any folder.
        let is_known = |path: &RelPath| {
            let read =
                run.tasks.iter().flat_map(|task| &task.sources).map(|source| source.name.as_str());
            let changed =
                run.edits.iter().flat_map(|edit| &edit.changes).map(|change| change.path.as_str());
            read.chain(changed).any(|known| known.ends_with(path.as_str()))
        };
        named.retain(|path| {
            !project.path(path).exists() && !task.order.outputs.contains(path) && !is_known(path)
        });
        named
    }

    fn end(
        &self,
        journal: &mut LockedJournal,
        claim: Claim,
        mut notes: Vec<String>,
        standing: Option<Standing>,
    ) -> Result<Outcome> {
        let (project, run) = (self.opened().workplace(), journal.run(self.run)?);
        let task = run.task(self.task)?;
        let below: Vec<_> = run.subtree(self.task).iter().map(|(_, task)| task.id).collect();
        let changed = run.changes(&below);
        let plan = claim.plan().filter(|_| self.agent.duty() == Some(Duty::Plan));
        let plan = plan.map(|plan| notes::PLAN.fact(&plan));
        if claim.signal == Ending::Done {
            self.opened().remember_fix(run, task, &claim.summary, &claim.debrief);
            let stale = task
                .order
                .outputs
                .iter()
                .filter(|path| !changed.iter().any(|change| path.contains(&change.path)));
            notes.extend(stale.map(|path| format!("{path} was there before, and is unchanged")));
            let gone = self.delivered(run).into_iter().filter(|path| !project.path(path).exists());
            notes.extend(gone.take(10).map(|path| format!("{path} was delivered, and is gone")));
            notes.extend(
                self.absent_files(run, task)
                    .iter()
                    .take(5)
                    .map(|path| format!("the request names {path}, which does not exist")),
            );
        }
        notes.extend(
            (!claim.critique.is_empty())
                .then(|| format!("its own critique: {}", text::headline(&claim.critique, 500))),
        );
        let partly = task.sources.iter().filter(|source| source.read() < source.total);
        let more = partly.clone().count().saturating_sub(10);
        notes.extend(
            partly
                .take(10)
                .map(|s| format!("read {} of the {} {} of {}", s.read(), s.total, s.unit, s.name)),
        );
        notes.extend((more > 0).then(|| format!("read only part of {more} more")));

        // Only what exists is recorded as an artifact, whatever was claimed.
        let claimed = claim.artifacts.iter().filter_map(|artifact| project.locate(artifact.trim()));
        let mut artifacts: Vec<RelPath> =
            task.order.outputs.iter().cloned().chain(claimed).collect();
        artifacts.retain(|path| project.path(path).exists());
        artifacts.sort();
        artifacts.dedup();
        let payload = Payload {
            summary: claim.summary,
            artifacts: artifacts.iter().map(RelPath::to_string).collect(),
            blockers: claim.blockers,
            review_notes: notes.join("\n"),
        };
        let debrief = if claim.debrief == Debrief::default() {
            None
        } else {
            Some(blobs::put(project, json!(claim.debrief).to_string().as_bytes())?)
        };
        // Whoever asked for the audit does not get to pass it on.
        let mut report = None;
        if let Some(asker) = task.order.parent
            && run.task(asker)?.order.kind != Kind::Plan
            && self.agent.tier == Tier::Auditor
        {
            let (findings, notes) = Finding::read_all(self.opened().project(), &payload.summary);
            let title = format!("The {}'s report: {}", self.agent.name, task.order.title);
            report = Some(self.opened().delivery("", Report { title, findings, notes })?);
        }
        let events = report
            .into_iter()
            .chain(plan)
            .chain(checks::claims_fact(&claim.tests))
            .chain(standing.iter().flat_map(|standing| standing.facts(run, self.task)))
            .map(|fact| fact.on(self.task))
            .chain([finished(run, task, claim.signal, payload, debrief)])
            .collect();
        journal.commit(self.run, events).map(|()| Outcome::Finished)
    }
}

/// The event that ends `task`.
pub fn finished(
    run: &Run,
    task: &Task,
    ending: Ending,
    payload: Payload,
    debrief: Option<Hash>,
) -> Event {
    let parent =
        task.order.parent.and_then(|parent| Some(run.task(parent).ok()?.order.agent.clone()));
    signal(task.id, &task.order.agent, parent, ending, payload, debrief)
}

pub(crate) fn signal(
    task: Id,
    agent: &str,
    parent_id: Option<String>,
    ending: Ending,
    payload: Payload,
    debrief: Option<Hash>,
) -> Event {
    let signal = Signal {
        signal: ending,
        agent_id: agent.to_owned(),
        task_id: task,
        parent_id,
        timestamp: Timestamp::now(),
        payload,
    };
    Fact::Finished { signal, debrief }.on(task)
}

/// What is wrong with an output. White space alone is empty, and so is a folder of nothing else.
pub fn lack(project: &Project, path: &RelPath) -> Option<String> {
    match project.locate(path).map(|real| project.path(real)).filter(|full| full.exists()) {
        Some(full) => is_blank(&full).then(|| format!("the output {path} is empty")),
        None => Some(format!("the output {path} is missing")),
    }
}

fn is_blank(path: &Path) -> bool {
    match fs::symlink_metadata(path) {
        Ok(folder) if folder.is_dir() => {
            fs::read_dir(path).into_iter().flatten().flatten().all(|entry| is_blank(&entry.path()))
        }
        Ok(file) if file.is_file() && file.len() < 1 << 16 => fs::read(path)
            .map_or(true, |bytes| text::decode(&bytes).is_some_and(|text| text.trim().is_empty())),
        Ok(other) => !other.is_file() && !other.is_symlink(),
        Err(_) => true,
    }
}
