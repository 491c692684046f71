//! A workflow as a plan: each step starts once those before it are over.

mod each;
mod gate;
mod items;
mod listing;
mod prepare;
mod program;
mod step;

use crewbook_folder::caveat::{Caveat, SKIPPED_GATES};
use crewbook_folder::change::Change;
use crewbook_folder::question::{Decision, Reply};
use crewbook_folder::run::Status;
use crewbook_folder::signal::Ending;
use crewbook_folder::workflow::{Condition, Failure, Step, Then, Workflow};
use crewbook_folder::{Result, text};
use crewbook_team::{lack, mentions};
use serde::{Deserialize, Serialize};

use self::each::{Account, Batches};
pub use self::prepare::{REDO, Start, check, prepare, values};
pub use self::program::optional_values;
use crate::rounds::{Fault, Judged, Round, Settled, passed, rounds};
use crate::stage::{Halt, Pending, Stage, Verdict, so_far};

const NOTHING_APPROVED: &str = "the owner approved nothing";

#[derive(Serialize, Deserialize)]
pub struct Execution {
    pub workflow: Workflow,
    /// `KEY=VALUE`, as they were given.
    values: Vec<String>,
    /// What the owner must trust first, and the agreement that says so.
    untrusted: Option<(Vec<String>, String)>,
    /// The steps that are over, in the workflow's order. They spare a pass over a long one.
    #[serde(skip)]
    outcomes: Vec<Option<Outcome>>,
    /// What the orchestrator's brief says besides the values.
    #[serde(default)]
    addition: String,
    /// Whether it also does the items that have not changed.
    #[serde(default)]
    redoes_all: bool,
    #[serde(skip)]
    batches: Batches,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Outcome {
    Done(String),
    Skipped(String),
    /// Skipped, with empty lists for its outputs.
    Emptied(String),
    Failed(Fault, Then),
}

/// One pass over a workflow.
struct Pass<'a> {
    stage: &'a Stage,
    workflow: &'a Workflow,
    outcomes: &'a [Option<Outcome>],
    auto: bool,
    addition: &'a str,
    redoes_all: bool,
    batches: &'a Batches,
}

impl Execution {
    pub(crate) fn heading(&self) -> (String, String) {
        let Workflow { name, purpose, .. } = &self.workflow;
        (
            format!("workflow:{name}"),
            format!(
                "Run the workflow {name}. {purpose}\n{}\n{}",
                self.values.join("\n"),
                self.addition
            )
            .trim()
            .to_owned(),
        )
    }

    /// Tells its runs apart on the board.
    pub(crate) fn title(&self) -> String {
        let values = self.values.iter().filter_map(|pair| Some(pair.split_once('=')?.1));
        let title = format!("{}: {}", self.workflow.name, values.collect::<Vec<_>>().join(" · "));
        text::headline(title.trim_end_matches([':', ' ']), 100)
    }

    pub(crate) fn perform(&mut self, stage: &Stage) -> Pending<Verdict> {
        let is_trusted = self.is_trusted(stage)?;
        if !is_trusted && self.workflow.steps.iter().any(|step| step.check.is_some()) {
            return Ok(Verdict::new(
                Ending::Blocked,
                "Not started: the owner does not trust its checks.",
            ));
        }
        let steps = &self.workflow.steps;
        if self.outcomes.is_empty() {
            self.outcomes = steps
                .iter()
                .map(|step| stage.noted(&step.number.to_string()))
                .collect::<Result<_>>()?;
        }
        // A step may wait for one with a higher number, so go round until nothing moves.
        let mut moved = true;
        while std::mem::take(&mut moved) && self.halt().is_none() {
            for (at, step) in steps.iter().enumerate() {
                let pass = Pass {
                    stage,
                    workflow: &self.workflow,
                    outcomes: &self.outcomes,
                    auto: self.workflow.automation && is_trusted,
                    addition: &self.addition,
                    redoes_all: self.redoes_all,
                    batches: &self.batches,
                };
                if self.outcomes[at].is_some()
                    || step.after.iter().any(|number| pass.outcome(*number).is_none())
                {
                    continue;
                }
                if let Some((outcome, writes)) = so_far(pass.settle(step))? {
                    stage.note(&step.number.to_string(), &outcome, writes)?;
                    (self.outcomes[at], moved) = (Some(outcome), true);
                    if self.halt().is_some() {
                        break;
                    }
                }
            }
        }
        if self.halt().is_none() && self.outcomes.iter().any(Option::is_none) {
            return Err(Halt::Waiting);
        }
        let verdict = self.verdict(stage)?;
        // Below an orchestrator, the run's other work may be under way, and it answers for the whole.
        let is_last = verdict.ending != Ending::Blocked && stage.task == stage.run;
        Ok(verdict.with(if is_last {
            stage.prove_in_place("")?
        } else {
            stage.with_parts(None)?
        }))
    }

    fn is_trusted(&self, stage: &Stage) -> Pending<bool> {
        let Some((powers, agreement)) = &self.untrusted else { return Ok(true) };
        stage.once("trusted", || {
            let owner = &stage.opened.owner;
            if owner.agreements(stage.project())?.contains(agreement) {
                return stage.withdraw("trust").map(|()| true).map_err(Halt::from);
            }
            let (title, text) = (
                format!("Trust the workflow {}", self.workflow.name),
                format!("It would:\n- {}", powers.join("\n- ")),
            );
            let answer = stage.ask(
                "trust",
                Decision { label: "trust".to_owned(), title, text, ..Decision::default() },
            )?;
            let approved = matches!(answer.reply, Reply::Approved { .. });
            if approved {
                owner.agree(stage.project(), agreement)?;
            }
            Ok(approved)
        })
    }

    /// What ended the workflow early.
    fn halt(&self) -> Option<Then> {
        self.outcomes.iter().find_map(|outcome| match outcome {
            Some(Outcome::Failed(_, then @ (Then::Stop | Then::End))) => Some(*then),
            _ => None,
        })
    }

    fn verdict(&self, stage: &Stage) -> Result<Verdict> {
        let ending = if self.halt() == Some(Then::Stop) { Ending::Blocked } else { Ending::Done };
        let (mut verdict, mut lines) = (Verdict::new(ending, ""), Vec::new());
        let mut skipped_gates = Vec::new();
        // In a long workflow, only what did not simply go well is news.
        let is_long = self.outcomes.len() > 30;
        for (step, outcome) in self.workflow.steps.iter().zip(&self.outcomes) {
            let label = label(step);
            let line = match outcome {
                Some(Outcome::Done(said))
                    if step.gate || program::Translation::of(step).is_some() =>
                {
                    format!("{label}: {said}")
                }
                Some(Outcome::Done(_)) => format!("{label}: done"),
                Some(Outcome::Skipped(why) | Outcome::Emptied(why)) => {
                    format!("{label}: skipped, as {why}")
                }
                Some(Outcome::Failed(fault, then)) => format!(
                    "{label}: {}, so {then}: {}",
                    fault.failure,
                    text::headline(&fault.why, 500)
                ),
                None => format!("{label}: not run"),
            };
            let is_news = match outcome {
                Some(Outcome::Done(_)) => step.gate,
                other => other.is_some(),
            };
            let account = step.each().map(|_| Account::of(stage, step)).transpose()?.flatten();
            if let Some(Account { headline, failures }) = account {
                let then = match outcome {
                    Some(Outcome::Failed(_, then)) => format!(", so {then}"),
                    _ => String::new(),
                };
                lines.push(format!("{label}: {headline}{then}"));
                lines.extend(failures.iter().map(|failure| format!("- {failure}")));
                // Unless the page or the owner has said what then, the owner is yet to know.
                if !failures.is_empty() && then.is_empty() && ending == Ending::Done {
                    verdict.ending = Ending::NeedsReview;
                }
            } else if is_news || !is_long {
                lines.push(line);
            }
            if step.gate && matches!(outcome, Some(Outcome::Skipped(_))) {
                verdict.payload.review_notes +=
                    &format!("{}\n", Caveat::SkippedGate { step: step.number });
                skipped_gates.push(step.number);
            }
            if matches!(outcome, Some(Outcome::Done(_))) {
                verdict.payload.artifacts.extend(
                    step.writes
                        .iter()
                        .map(|output| output.path.clone())
                        .filter(|path| stage.project().path(path).exists()),
                );
            }
        }
        if !skipped_gates.is_empty() {
            verdict.notes.push(SKIPPED_GATES.fact(&skipped_gates));
        }
        if is_long {
            let done = self
                .outcomes
                .iter()
                .filter(|outcome| matches!(outcome, Some(Outcome::Done(_))))
                .count();
            lines.insert(0, format!("{done} of {} steps are done.", self.outcomes.len()));
        }
        verdict.payload.summary = lines.join("\n");
        Ok(verdict)
    }
}

fn label(step: &Step) -> String {
    format!(
        "Step {} ({})",
        step.number,
        if step.title.is_empty() { &step.role } else { &step.title }
    )
}

impl Pass<'_> {
    fn outcome(&self, number: usize) -> Option<&Outcome> {
        self.outcomes.get(self.workflow.index(number)?)?.as_ref()
    }

    /// How the step ends, and the files that Crewbook then writes for it.
    fn settle(&self, step: &Step) -> Pending<(Outcome, Vec<Change>)> {
        let name = step.number.to_string();
        let holds =
            |condition| self.stage.once(&format!("{name}/if"), || Ok(self.holds(condition, None)));
        if let Some(skipped) = self.skipped(step)? {
            return Ok(skipped);
        }
        if let Some(condition) = &step.condition
            && !holds(condition)?
        {
            return Ok((
                Outcome::Skipped(format!("its condition does not hold: {condition}")),
                Vec::new(),
            ));
        }
        let (about, asks) =
            (format!("{} of {}", label(step), self.workflow.name), |fault: &Fault| {
                self.then(step, fault) == Then::Ask
            });
        let (then, fault) =
            match self
                .stage
                .escalating(Round::first(&name), &about, asks, |round| self.repeated(step, round))?
            {
                Settled::Passed(said) => return Ok((Outcome::Done(said), Vec::new())),
                Settled::Overruled(fault) => (Then::Continue, fault),
                Settled::Failed(fault) => {
                    (if asks(&fault) { Then::Stop } else { self.then(step, &fault) }, fault)
                }
            };
        let writes = if fault.failure == Failure::EmptyOutput && then != Then::Stop {
            self.empty_sets(step)?
        } else {
            Vec::new()
        };
        Ok((Outcome::Failed(fault, then), writes))
    }

    fn then(&self, step: &Step, fault: &Fault) -> Then {
        let is_recorded = fault.failure == Failure::OwnerRejection
            && step.writes.iter().any(gate::takes_rejected);
        match step.responses.get(&fault.failure).map(|response| response.then) {
            _ if fault.status == Status::Cancelled => Then::Stop,
            // The steps that log what was rejected still have their work to do.
            None | Some(Then::End) if is_recorded => Then::Continue,
            _ if matches!(fault.failure, Failure::FailedAgent | Failure::OwnerRejection)
                && self.is_watched(step) =>
            {
                Then::Continue
            }
            then => then.unwrap_or_default(),
        }
    }

    fn skipped(&self, step: &Step) -> Result<Option<(Outcome, Vec<Change>)>> {
        for (earlier, outcome) in self.workflow.steps.iter().zip(self.outcomes) {
            let Some(Outcome::Failed(fault, then)) = outcome else { continue };
            if let Then::SkipTo(target) = then
                && step.number < *target
                && self.workflow.precedes(earlier.number, step)
            {
                let why = format!("step {} had {}", earlier.number, fault.failure);
                return Ok(Some(match fault.failure {
                    Failure::EmptyOutput => (Outcome::Emptied(why), self.empty_sets(step)?),
                    _ => (Outcome::Skipped(why), Vec::new()),
                }));
            }
            // Unless the page says to go on, only what deals with the rejection is left to do.
            let goes_on = earlier
                .responses
                .get(&fault.failure)
                .is_some_and(|response| response.then != Then::End)
                || self.is_watched(earlier);
            let reads = |rejected: bool| {
                earlier.writes.iter().any(|output| {
                    gate::takes_rejected(output) == rejected && step.reads.contains(&output.path)
                })
            };
            let is_moot = || {
                if goes_on {
                    reads(false)
                } else {
                    !reads(true) && self.workflow.precedes(earlier.number, step)
                }
            };
            if fault.failure == Failure::OwnerRejection && step.condition.is_none() && is_moot() {
                return Ok(Some((Outcome::Skipped(NOTHING_APPROVED.to_owned()), Vec::new())));
            }
        }
        let is_unapproved = |path: &String| {
            self.makers(path).last().is_some_and(
                |outcome| matches!(outcome, Outcome::Skipped(why) if why == NOTHING_APPROVED),
            )
        };
        Ok(step
            .reads
            .iter()
            .any(is_unapproved)
            .then(|| (Outcome::Skipped(NOTHING_APPROVED.to_owned()), Vec::new())))
    }

    /// How the steps that were to write this file have ended so far.
    fn makers(&self, path: &str) -> impl Iterator<Item = &Outcome> {
        let makes = move |step: &Step| {
            step.writes.iter().any(|output| output.path == path && !output.appends)
        };
        self.workflow
            .steps
            .iter()
            .zip(self.outcomes)
            .filter(move |(step, _)| makes(step))
            .filter_map(|(_, outcome)| outcome.as_ref())
    }

    fn is_watched(&self, step: &Step) -> bool {
        self.workflow
            .steps
            .iter()
            .any(|later| later.condition.as_ref().and_then(Condition::step) == Some(step.number))
    }

    /// So that a later step finds no entries, and not those of an earlier run.
    fn empty_sets(&self, step: &Step) -> Result<Vec<Change>> {
        let is_handoff = |path: &String| {
            !step.reads.contains(path)
                && step.each().is_none()
                && self.workflow.steps.iter().any(|other| other.reads.contains(path))
        };
        let handoffs =
            step.writes.iter().filter(|output| !output.appends && is_handoff(&output.path));
        handoffs
            .map(|output| self.writing(&output.path, listing::render(&output.path, &[]).as_bytes()))
            .collect()
    }

    /// The step, and the loop that it closes.
    fn repeated(&self, step: &Step, round: Round) -> Pending<Judged<String>> {
        let Some(repeat) = &step.repeat else { return self.attempt(step, round) };
        let repairs = |failure| match failure {
            Failure::FailedReview | Failure::OwnerRejection => repeat.rounds - 1,
            _ => 0,
        };
        rounds(round, repairs, |round| {
            for earlier in self.workflow.body(step).filter(|earlier| {
                round.fault.is_some()
                    && !matches!(self.outcome(earlier.number), Some(Outcome::Skipped(_)))
            }) {
                passed!(self.attempt(
                    earlier,
                    Round { name: &round.step(&format!("step-{}", earlier.number)), ..round }
                )?);
            }
            let judged = self.attempt(
                step,
                Round { fault: round.fault.filter(|_| repeat.from == step.number), ..round },
            )?;
            let status = judged.as_ref().map_or_else(|fault| fault.status, |_| Status::Done);
            let holds = |until| {
                self.stage.once(&round.step("until"), || {
                    Ok(self.holds(until, Some((step.number, status))))
                })
            };
            Ok(match (judged, &repeat.until) {
                (Err(fault), _) if fault.failure == Failure::FailedAgent => {
                    Err(Fault { failure: Failure::FailedReview, ..fault })
                }
                (Ok(said), Some(until)) if !holds(until)? => {
                    let reports = text::list(step.writes.iter().map(|output| &output.path));
                    Err(Fault::new(
                        Failure::FailedReview,
                        format!("This does not hold yet: {until}. See {reports}\n{said}"),
                    ))
                }
                (judged, _) => judged,
            })
        })
    }

    /// `own` is how a step that is not yet settled has just ended.
    fn holds(&self, condition: &Condition, own: Option<(usize, Status)>) -> bool {
        let project = self.stage.project();
        match condition {
            Condition::Not(condition) => !self.holds(condition, own),
            Condition::Ended { step, ending } => {
                let settled = self.outcome(*step).and_then(|outcome| match outcome {
                    Outcome::Done(_) => Some(Status::Done),
                    Outcome::Failed(fault, _) => Some(fault.status),
                    Outcome::Skipped(_) | Outcome::Emptied(_) => None,
                });
                own.filter(|(number, _)| number == step).map(|(_, status)| status).or(settled)
                    == Some((*ending).into())
            }
            Condition::Filled { path } => {
                project.locate(path).is_some_and(|inside| lack(project, &inside).is_none())
                    && !listing::is_empty(path, &self.text_of(path))
            }
            // A model that is asked for UNSUPPORTED may well write "Unsupported".
            Condition::Contains { path, text } => {
                let page = self.text_of(path);
                page.contains(text) || mentions::names(&page.to_lowercase(), &text.to_lowercase())
            }
        }
    }

    /// Empty if it is no text in the project.
    fn text_of(&self, path: &str) -> String {
        self.bytes_of(path).and_then(|bytes| text::decode(&bytes)).unwrap_or_default()
    }

    fn bytes_of(&self, path: &str) -> Option<Vec<u8>> {
        let crewbook_gate::Place::Inside(inside) = self.stage.opened.resolver().place(path) else {
            return None;
        };
        let full = self.stage.project().path(inside);
        full.metadata()
            .ok()
            .filter(|file| file.is_file() && file.len() <= crewbook_folder::change::MAX_KEPT_BYTES)
            .and_then(|_| std::fs::read(full).ok())
    }

    /// A link may have been put in the path since the workflow was checked.
    fn writing(&self, path: &str, bytes: &[u8]) -> Result<Change> {
        let inside =
            self.stage.project().locate(path).filter(|inside| inside.protection().is_none());
        Change::writing(
            self.stage.project(),
            inside.ok_or_else(|| {
                crewbook_folder::Error::failed(format!("no step may write where {path} leads"))
            })?,
            bytes,
        )
    }
}
