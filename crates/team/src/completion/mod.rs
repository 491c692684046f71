//! Done is checked, not claimed.

mod answer;
mod claims;
mod deferral;
mod objections;
mod outputs;
mod proof;
mod quotations;
mod shape;

use std::ops::Deref;

use crewbook_folder::claims::Mined;
use crewbook_folder::finding::{Finding, Report};
use crewbook_folder::journal::{Duty, Event, Fact, Kind, LockedJournal};
use crewbook_folder::profile::Tier;
use crewbook_folder::run::{Run, Status, Task};
use crewbook_folder::signal::{Debrief, Ending, Payload, Signal};
use crewbook_folder::{Hash, Id, RelPath, Result, blobs, redact, text};
use crewbook_gate::{Outcome, Refusal, Tool};
use crewbook_proof::{Claims, Dispute, Receipt};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::answer::Answer;
pub use self::outputs::lack;
pub use self::shape::Shape;
use crate::assignment::{Call, MAX_NOTE_BYTES};
use crate::checks::{Standing, WAY_OUT};
use crate::claims::Filing;
use crate::tools::parse;
use crate::{Assignment, checks, notes, setbacks};

/// The attempt at `finish` on which a task is blocked, if that too is refused.
pub const MAX_ATTEMPTS: usize = 5;

/// Judges what the agent of an [`Assignment`] claims, and ends its task.
#[derive(Clone, Copy)]
pub struct Completion<'a>(pub(crate) &'a Assignment);

impl Deref for Completion<'_> {
    type Target = Assignment;

    fn deref(&self) -> &Assignment {
        self.0
    }
}

/// What an agent says of its work.
#[derive(Debug, Deserialize)]
pub struct Claim {
    signal: Ending,
    #[serde(default)]
    summary: String,
    #[serde(default)]
    artifacts: Vec<String>,
    #[serde(default)]
    blockers: Vec<String>,
    #[serde(default)]
    debrief: Debrief,
    /// What it thinks of its own work, where reflection is on.
    meets_brief: Option<bool>,
    #[serde(default)]
    critique: String,
    #[serde(flatten)]
    tests: Claims,
    /// Files that the summary names, and that it knows do not exist.
    #[serde(default)]
    absent: Vec<String>,
    /// Only a planner's is looked at.
    plan: Option<Value>,
    /// The message for a commit of its work. Anything but text is passed over.
    commit: Option<Value>,
    /// It is the orchestrator's plain text, which has no debrief and gets no second try.
    #[serde(skip)]
    plain: bool,
}

/// What Crewbook makes of a claim.
#[derive(Debug, Default)]
struct Findings {
    /// Any of these rules out "done".
    objections: Vec<String>,
    /// The agent cannot put these right. Any of them leaves the work for the owner to review.
    doubts: Vec<String>,
    /// For the owner.
    notes: Vec<String>,
    /// What the journal keeps of the notes, for code to read.
    facts: Vec<Fact>,
    /// What it hands in for the project's base of claims.
    mined: Vec<Mined>,
    /// Set once nothing is held against it.
    filing: Filing,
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
            commit: None,
            plain: true,
        }
    }
}

impl Completion<'_> {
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
            quotations::check(self, &claim.summary, &mut findings)?;
        }
        let call = Call { step, tool: Tool::Finish.name(), target: "done" };
        self.with_journal(|journal| {
            let run = journal.run(self.run)?;
            let task = run.task(self.task)?;
            // The owner may have spoken while the checks ran.
            if let Some(unheard) = crate::remarks::unheard(run, task) {
                return Ok(unheard);
            }
            let mut receipt = self.receipt(run, task, &claim);
            if claim.signal != Ending::Done {
                let standing = receipt.map(|receipt| Standing { receipt, is_held: false });
                return self.end(journal, claim, findings, standing);
            }
            findings.objections.splice(0..0, self.objections(run, task, &claim));
            receipt.iter().for_each(|receipt| proof::judge(receipt, &mut findings));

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
                return self.end(journal, claim, findings, standing);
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
            findings.filing = Filing::new(self.opened().project(), run, &findings.mined)?;
            let is_held = !findings.doubts.is_empty();
            claim.signal = if is_held { Ending::NeedsReview } else { Ending::Done };
            claim.blockers.append(&mut findings.doubts);
            self.end(journal, claim, findings, receipt.map(|receipt| Standing { receipt, is_held }))
        })
    }

    /// Ends the task as blocked, on Crewbook's own word.
    pub fn give_up(&self, reason: &str) -> Result<()> {
        let claim = Claim {
            blockers: vec![text::headline(reason, 200)],
            ..Claim::plain(Ending::Blocked, reason)
        };
        self.with_journal(|journal| self.end(journal, claim, Findings::default(), None)).map(drop)
    }

    fn end(
        &self,
        journal: &mut LockedJournal,
        claim: Claim,
        Findings { mut notes, mut facts, mut filing, .. }: Findings,
        standing: Option<Standing>,
    ) -> Result<Outcome> {
        let (project, run) = (self.opened().workplace(), journal.run(self.run)?);
        let task = run.task(self.task)?;
        notes.append(&mut filing.notes);
        facts.append(&mut filing.facts);
        let below: Vec<_> = run.subtree(self.task).iter().map(|(_, task)| task.id).collect();
        let changed = run.changes(&below);
        let plan = claim.plan().filter(|_| self.agent.duty() == Some(Duty::Plan));
        let plan = plan.map(|plan| notes::PLAN.fact(&plan));
        let commit = claim.commit.as_ref().and_then(Value::as_str);
        let commit = commit.map(|message| notes::COMMIT.fact(&redact(message).into_owned()));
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
            .chain(commit)
            .chain(facts)
            .chain(checks::claims_fact(&claim.tests))
            .chain(standing.iter().flat_map(|standing| standing.facts(run, self.task)))
            .map(|fact| fact.on(self.task))
            .chain([finished(run, task, claim.signal, payload, debrief)])
            .collect();
        journal.commit_with(self.run, events, std::mem::take(&mut filing.writes))?;
        filing.tidy(self.opened().project());
        Ok(Outcome::Finished)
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
