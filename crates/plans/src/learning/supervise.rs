//! What happens to delegated work before its parent hears of it: further attempts, a review and a score.
//! It is a plan that runs inside the parent's own call of `delegate`.

use crewbook_folder::finding::Report;
use crewbook_folder::journal::{Fact, Terms};
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::question::{Decision, Reply};
use crewbook_folder::rubric::Rubric;
use crewbook_folder::run::{Status, Task};
use crewbook_folder::signal::Ending;
use crewbook_folder::step::Step;
use crewbook_folder::workflow::Failure;
use crewbook_folder::{Id, Result, blobs, playbook, text};
use crewbook_gate::{Agent, Outcome};
use crewbook_team::checks::Standing;
use crewbook_team::escalation;
use crewbook_team::notes::verdict_on;
use crewbook_team::{Assignment, undo};
use crewbook_workplace::git::Workshop;
use serde_json::{Value, json};

use super::stats::{self, Episode};
use crate::rounds::{Fault, Judged, Round, Settled, passed, rounds};
use crate::stage::{Halt, Job, Pending, Stage, json_in, so_far};

/// The most that work can score while a check on it fails.
const CAPPED: f64 = 3.0;
const SCORE_FORM: &str =
    r#"Your summary is JSON and nothing else: {"scores": {"NAME": 4}, "notes": "what to improve"}"#;

/// For the child of `step`, which has ended. `None` if it is none of this module's business.
pub fn supervise(parent: &Assignment, workshop: Workshop, step: &str) -> Result<Option<Outcome>> {
    let (opened, learning) = (parent.opened(), &parent.opened().config.learning);
    let first = parent.with_run(|run| {
        Ok(run
            .child(parent.task, step)
            .filter(|child| {
                child.signal.is_some() && (learning.evaluation || child.order.post.is_some())
            })
            .cloned())
    })?;
    let Some((profile, first)) =
        first.and_then(|first| Some((opened.roster().get(&first.order.agent)?, first)))
    else {
        return Ok(None);
    };
    let judges = matches!(Agent::from(profile).tier, Tier::Full | Tier::Auditor)
        || profile.is_called(&learning.evaluator);
    let stage = Stage { opened: opened.clone(), workshop, run: parent.run, task: parent.task };
    let supervision =
        Supervision { stage, step, profile, is_scored: learning.evaluation && !judges, first };
    Ok(Some(so_far(supervision.perform())?.map_or(Outcome::Waiting, Outcome::Done)))
}

struct Supervision<'a> {
    stage: Stage,
    step: &'a str,
    profile: &'a Profile,
    is_scored: bool,
    first: Task,
}

impl Supervision<'_> {
    /// Gives the signal for the parent.
    fn perform(&self) -> Pending<String> {
        let (stage, config) = (&self.stage, &self.stage.opened.config);
        // It never started for want of a sibling's output, which may yet come to stand.
        for earlier in self.first.order.after.iter().filter(|_| self.first.model.is_none()) {
            let is_supervised = stage.look(|run| {
                let Task { order, signal, .. } = run.task(*earlier)?;
                let is_known = stage.opened.roster().get(&order.agent).is_some();
                Ok((config.learning.evaluation || order.post.is_some())
                    && signal.is_some()
                    && is_known)
            })?;
            match stage.noted(verdict_on(*earlier).name())? {
                None if is_supervised => return Err(Halt::Waiting),
                Some(true) => {}
                _ => return Ok(json!(self.first.signal).to_string()),
            }
        }
        let (is_member, mut last) =
            (self.first.order.post.as_ref().is_some_and(|post| !post.is_head), self.first.id);
        let repairs = |failure| match failure {
            Failure::FailedAgent if is_member => config.departments.attempts - 1,
            Failure::FailedReview => 1,
            _ => 0,
        };
        let mut attempt = |round: Round| {
            if round.fault.is_some() || self.first.model.is_none() {
                last = stage
                    .agent_from(round.start(), &round.step("work"), || {
                        Ok(Job { brief: round.brief(&self.job().brief), ..self.job() })
                    })?
                    .id;
            }
            self.judge(round, &stage.look(|run| run.task(last).cloned())?)
        };
        let asks = |fault: &Fault| {
            matches!(fault.failure, Failure::FailedReview | Failure::MalformedHandoff)
        };
        let about = format!(
            "The work of {} on \"{}\"",
            self.profile.name,
            text::headline(&self.first.order.title, 60)
        );
        let settled = stage.escalating(Round::first(self.step), &about, asks, |round| {
            rounds(round, repairs, &mut attempt)
        })?;

        let family: Vec<Task> = stage.look(|run| {
            Ok(run
                .children(stage.task)
                .filter(|child| {
                    child.id == self.first.id
                        || child
                            .order
                            .step
                            .as_ref()
                            .is_some_and(|step| Step::named(step).is_part_of(self.step))
                })
                .cloned()
                .collect())
        })?;
        let (tried, stands): (Vec<&Task>, _) = (
            family
                .iter()
                .filter(|task| task.order.agent == self.first.order.agent && task.model.is_some())
                .collect(),
            !matches!(settled, Settled::Failed(_)),
        );
        // The first stands for them all.
        for task in &family {
            stage.once(verdict_on(task.id).name(), || Ok(stands || task.id != self.first.id))?;
        }
        let Some(mut signal) =
            tried.last().and_then(|task| task.signal.clone()).or(self.first.signal.clone())
        else {
            return Ok(String::new());
        };
        let (ending, note) = match settled {
            Settled::Passed(note) => (Ending::Done, note),
            Settled::Overruled(_) => (Ending::Done, "The owner passed it.".to_owned()),
            Settled::Failed(fault)
                if fault.failure == Failure::FailedAgent
                    && signal.signal == Ending::NeedsReview =>
            {
                (Ending::NeedsReview, String::new())
            }
            Settled::Failed(fault) if fault.failure == Failure::FailedAgent => {
                (Ending::Blocked, escalation::account(stage.project(), &tried))
            }
            Settled::Failed(fault) => {
                (Ending::Blocked, format!("Do not use this work. {}", fault.why))
            }
        };
        (signal.signal, signal.payload.review_notes) =
            (ending, format!("{}\n{note}", signal.payload.review_notes).trim().to_owned());
        Ok(json!(signal).to_string())
    }

    fn job(&self) -> Job {
        let order = &self.first.order;
        let brief = blobs::get_text(self.stage.project(), order.brief)
            .unwrap_or_else(|| order.title.clone());
        Job {
            agent: order.agent.clone(),
            title: order.title.clone(),
            brief,
            outputs: order.outputs.iter().map(ToString::to_string).collect(),
            terms: order.terms.clone(),
        }
    }

    /// Gives a note on how it passed.
    fn judge(&self, round: Round, work: &Task) -> Pending<Judged<String>> {
        let (stage, reviewer) = (&self.stage, &self.stage.opened.config.departments.reviewer);
        let mut note = String::new();
        match work.status {
            Status::Done => {}
            Status::NeedsReview if work.order.post.is_none() => {
                return Ok(Err(Fault {
                    status: Status::Cancelled,
                    ..Fault::new(Failure::FailedAgent, work.summary())
                }));
            }
            Status::NeedsReview
                if stage
                    .opened
                    .roster()
                    .get(reviewer)
                    .is_some_and(|other| other.name != self.profile.name) =>
            {
                passed!(stage.review(round, || Ok(self.judging(
                    reviewer,
                    "Review",
                    format!("Its author asks for a review.\n\n{}", self.account(work)?)
                )))?);
                note = format!("Passed by {reviewer}. ");
            }
            Status::NeedsReview => {
                let text = format!(
                    "{}\n\nIts changes are those of task {}. Approve it, reject it, or answer \
                     with what to change.",
                    work.summary(),
                    work.id
                );
                let decision = Decision {
                    label: "review".to_owned(),
                    title: format!("{} asks for a review: {}", work.order.agent, work.order.title),
                    text,
                    ..Decision::default()
                };
                match stage.ask(&round.step("review"), decision)?.reply {
                    Reply::Approved { .. } => note = "Passed by the owner. ".to_owned(),
                    Reply::Text(said) => {
                        return Ok(Err(Fault::new(
                            Failure::FailedReview,
                            format!("The owner says: {said}"),
                        )));
                    }
                    Reply::Rejected { reason } => {
                        return Ok(Err(Fault::new(
                            Failure::OwnerRejection,
                            format!("The owner rejected it. {reason}"),
                        )));
                    }
                }
            }
            status => {
                return Ok(Err(Fault {
                    status,
                    ..Fault::new(Failure::FailedAgent, work.summary())
                }));
            }
        }
        if self.is_scored {
            note += &passed!(self.evaluate(round, work)?);
        }
        Ok(Ok(note))
    }

    fn evaluate(&self, round: Round, work: &Task) -> Pending<Judged<String>> {
        let (stage, learning) = (&self.stage, &self.stage.opened.config.learning);
        let scored: Judged<(f64, String)> = stage.once(&round.step("score"), || {
            let (mut score, reply) = passed!(self.ask_for_scores(round, work)?);
            let mut notes = text::headline(reply["notes"].as_str().unwrap_or_default(), 2000);
            let mut checks =
                Standing::of(work).into_iter().flat_map(|standing| standing.receipt.checks);
            if score > CAPPED
                && checks.any(|check| check.standing != crewbook_proof::Standing::Passed)
            {
                (score, notes) =
                    (CAPPED, format!("A check does not pass, which caps the score. {notes}"));
            }
            self.record(
                work.id,
                score,
                text::headline(&format!("{} {notes}", reply["scores"]), 600),
            )?;
            Ok(Ok((score, notes)))
        })?;
        let (score, notes) = passed!(scored);
        let said = format!("It scored {score:.2} of 5. {notes}");
        Ok(match score {
            _ if score >= learning.pass => Ok(said),
            _ if score >= learning.reject => Err(Fault::new(Failure::FailedReview, said)),
            _ => Err(Fault::new(Failure::FailedCheck, said)),
        })
    }

    /// The weighted score, and the evaluator's whole reply.
    fn ask_for_scores(&self, round: Round, work: &Task) -> Pending<Judged<(f64, Value)>> {
        let (stage, evaluator) = (&self.stage, &self.stage.opened.config.learning.evaluator);
        let rubric = Rubric::load(stage.project(), &playbook::name_for(self.profile))?;
        let criteria: String = rubric
            .criteria
            .iter()
            .map(|criterion| format!("\n- {}: {}", criterion.name, criterion.about))
            .collect();
        let ask = |round: Round| {
            let job = || {
                let brief = format!(
                    "Score this work from 1 to 5 on each of:{criteria}\n{SCORE_FORM}\n\n{}",
                    self.account(work)?
                );
                Ok(self.judging(evaluator, "Score", round.brief(&brief)))
            };
            let said = stage.agent(&round.step("work"), job)?.payload.summary;
            let reply: Value = serde_json::from_str(json_in(&said)).unwrap_or_default();
            let refused = |why| {
                Fault::new(Failure::MalformedHandoff, format!("The score was refused: {why}."))
            };
            Ok(rubric.score(&reply["scores"]).map(|score| (score, reply)).map_err(refused))
        };
        rounds(Round::first(&round.step("score")), |_| 1, ask)
    }

    /// Also tells the owner if the agent's scores have taken a turn for the worse.
    fn record(&self, work: Id, score: f64, critique: String) -> Result<()> {
        let (stage, opened) = (&self.stage, &self.stage.opened);
        stage.with_journal(|journal| {
            journal.commit(
                stage.run,
                vec![
                    Fact::Scored { score, by: opened.config.learning.evaluator.clone(), critique }
                        .on(work),
                ],
            )?;
            let runs = journal.recent(200)?;
            let scores: Vec<f64> = Episode::all(&runs)
                .into_iter()
                .filter(|episode| episode.agent == self.profile.name)
                .filter_map(|episode| episode.score)
                .collect();
            let flag = |scores: &[f64]| stats::flag(scores, opened.config.learning.reject);
            let Some(raised) =
                flag(&scores).filter(|_| flag(&scores[..scores.len() - 1]).is_none())
            else {
                return Ok(());
            };
            let notes = format!(
                "{raised}. `crewbook agents improve {}` looks for the cause.",
                self.profile.name
            );
            let report = Report {
                title: format!("The scores of {} have fallen", self.profile.name),
                findings: Vec::new(),
                notes,
            };
            journal.commit(stage.run, vec![opened.delivery("", report)?.on(work)])
        })
    }

    fn judging(&self, agent: &str, verb: &str, brief: String) -> Job {
        Job {
            terms: Terms { read_only: true, ..self.first.order.terms.clone() },
            ..Job::new(agent, format!("{verb}: {}", self.first.order.title), brief)
        }
    }

    fn account(&self, work: &Task) -> Result<String> {
        let diff = self.stage.look(|run| {
            Ok(undo::diff(self.stage.project(), &run.changes(&[self.first.id, work.id])))
        })?;
        Ok(format!(
            "The brief of {}:\n{}\n\nIt says: {}\n\n{}",
            work.order.agent,
            text::clip(&self.job().brief, 20_000),
            work.summary(),
            text::clip(&diff, 40_000)
        ))
    }
}
