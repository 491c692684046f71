//! Requests for code, each in the cheapest lane that serves.

mod branch;
mod conflict;
mod in_place;
mod landing;
mod lineup;
mod message;
mod plan;
mod results;
mod revise;
mod waves;

use std::fmt;
use std::str::FromStr;

use crewbook_folder::journal::{Duty, Terms};
use crewbook_folder::question::{Decision, Reply};
use crewbook_folder::run::Status;
use crewbook_folder::signal::Ending;
use crewbook_folder::workflow::Failure;
use crewbook_folder::{Error, Result, blobs, text};
use crewbook_team::follow_up::Start;
use crewbook_team::{OpenProject, notes};
use crewbook_workplace::git::Repository;
use serde::{Deserialize, Serialize};

pub use self::branch::{Branching, Origin};
pub use self::landing::{ACCEPTANCE, Landing, accept, by_hand, target};
use self::lineup::Lineup;
pub use self::message::{credited, message_of};
pub use self::plan::{Blueprint, Item as PlannedTask};
pub use self::revise::{PlanChange, PlanState, State, TaskState, change_plan, plan_state};
use self::waves::Venue;
pub use crate::deprecated::coding::*;
use crate::rounds::{Fault, Judged, Round, passed, rounds};
use crate::stage::{Ended, Job, Pending, Stage, Verdict, json_in};

/// The note that has the `name` of a plan's branch.
pub const BRANCH: &str = "branch";

/// The note that has the plan which the team drew up, once the owner has approved it.
const PLAN: &str = "plan";

/// How much of a diff a brief holds, in bytes.
const DIFF_SHOWN: usize = 60_000;
/// The most files that a change in the small lane may touch.
const SMALL: usize = 2;
const CODER: &str = "coder";
const REVIEWER: &str = "reviewer";
const VALIDATOR: &str = "validator";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lane {
    Answer,
    Small,
    Full,
}

#[derive(Serialize, Deserialize)]
pub struct CodingRequest {
    pub text: String,
    pub lane: Lane,
    /// With none, the team makes one.
    pub plan: Option<Blueprint>,
}

impl Lane {
    /// The first does the work.
    pub fn roles(self) -> &'static [&'static str] {
        match self {
            Self::Answer => &["researcher"],
            Self::Small | Self::Full => &[CODER, REVIEWER, VALIDATOR],
        }
    }
}

impl FromStr for Lane {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let lane = [Self::Answer, Self::Small, Self::Full]
            .into_iter()
            .find(|lane| lane.to_string() == text::slug(typed));
        lane.ok_or_else(|| {
            Error::usage(format!("`{typed}` is not a lane")).hint("Use answer, small or full.")
        })
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["answer", "small", "full"][*self as usize])
    }
}

impl CodingRequest {
    /// Refuses what cannot work, before any spend.
    pub fn checked(self, opened: &OpenProject) -> Result<Self> {
        if self.text.trim().is_empty() || self.text.len() > crewbook_team::MAX_BRIEF_BYTES {
            return Err(Error::usage("the request is empty, or over 100,000 bytes"));
        }
        self.lane
            .roles()
            .iter()
            .try_for_each(|role| opened.roster().require(role).map(drop))
            .map(|()| self)
    }

    pub(crate) fn perform(&self, stage: &Stage) -> Pending<Verdict> {
        let branching = Branching::of(&stage.opened, stage.run, stage.task)?;
        let branching = branching.as_ref();
        match self.lane {
            Lane::Answer => {
                let job = Job {
                    agent: self.lane.roles()[0].to_owned(),
                    ..self.job(&reading(Duty::Answer))
                };
                Ok(stage.agent_from(Start::FollowUp, "answer", || Ok(job))?.into())
            }
            Lane::Small if branching.is_some() => {
                let plan = Blueprint::of_one(&self.text);
                let lineup = stage.look(|run| Ok(Lineup::of(run.task(stage.task)?, &plan)))?;
                self.carry_out(stage, &lineup, branching)
            }
            Lane::Small => in_place::small(stage, self),
            Lane::Full => {
                let plan = match self
                    .plan
                    .clone()
                    .map_or_else(|| stage.once(PLAN, || self.draw_up(stage)), |plan| Ok(Ok(plan)))?
                {
                    Ok(plan) => plan,
                    Err(fault) => {
                        return Ok(Verdict::new(
                            Ending::Blocked,
                            format!("There is no approved plan: {}", fault.why),
                        ));
                    }
                };
                let lineup = stage.look(|run| Ok(Lineup::of(run.task(stage.task)?, &plan)))?;
                revise::stop_dropped(stage, &lineup)?;
                self.carry_out(stage, &lineup, branching)
            }
        }
    }

    /// On a branch where that can be, and otherwise in place, unless a branch was asked for.
    fn carry_out(
        &self,
        stage: &Stage,
        plan: &Lineup,
        branching: Option<&Branching>,
    ) -> Pending<Verdict> {
        let repository = Repository::find(&stage.workshop, stage.project());
        let start = stage.once(BRANCH, || match &repository {
            Some(repository) => Ok(waves::Start::on(repository, stage.task, branching)?),
            None => Ok(None),
        })?;
        if let Some(start) = start {
            let repository =
                &repository.ok_or_else(|| Error::failed("the project's git repository is gone"))?;
            let mut waves =
                waves::Waves { stage, request: self, plan, repository, start, branching };
            if branching.is_some() {
                return waves.perform();
            }
            match waves.venue()? {
                Venue::Worktrees => return waves.perform(),
                Venue::Checkout | Venue::Nowhere(_) => stage.note(BRANCH, &(), Vec::new())?,
            }
        }
        if branching.is_some() {
            return Ok(Verdict::new(Ending::Blocked, "There is no git commit to branch from."));
        }
        let why = match stage.noted(Venue::NOTE)? {
            Some(Venue::Nowhere(why)) => return Ok(Verdict::new(Ending::Blocked, why)),
            Some(_) => "A check fails only in a worktree",
            None => "There is no git commit to branch from",
        };
        in_place::one_at_a_time(stage, self, plan, why)
    }

    fn job(&self, terms: &Terms) -> Job {
        Job {
            agent: CODER.to_owned(),
            title: self.text.clone(),
            brief: self.text.clone(),
            outputs: Vec::new(),
            terms: terms.clone(),
        }
    }

    fn draw_up(&self, stage: &Stage) -> Pending<Judged<Blueprint>> {
        // Each try after a rejection is one that the owner has asked for.
        let repairs = |failure| {
            if failure == Failure::OwnerRejection {
                usize::MAX
            } else {
                2 * usize::from(failure == Failure::MalformedHandoff)
            }
        };
        rounds(Round::first("plan"), repairs, |round| {
            let brief = format!(
                "{}\n\nThe request:\n{}",
                include_str!("../../assets/plan.md").trim(),
                self.text
            );
            let job = Job {
                title: format!("Plan: {}", self.text),
                brief,
                ..self.job(&reading(Duty::Plan))
            };
            let planner = passed!(stage.work(round, || Ok(job))?);
            let field = stage.look(|run| Ok(run.task(planner.id)?.note(&notes::PLAN)))?;
            let json = field.as_deref();
            let json = json.unwrap_or_else(|| json_in(&planner.payload.summary));
            let plan = passed!(Blueprint::parse(json).map_err(|error| Fault::new(
                Failure::MalformedHandoff,
                format!("{error}\n\n{json}")
            )));
            let draft = Some((
                "plan.json".to_owned(),
                blobs::put(stage.project(), format!("{:#}\n", serde_json::json!(plan)).as_bytes())?,
            ));
            let mut text = plan.to_string();
            for asked in 1.. {
                let decision = Decision {
                    label: Blueprint::LABEL.to_owned(),
                    title: format!("A plan for: {}", text::headline(&self.text, 80)),
                    text,
                    items: Vec::new(),
                    draft: draft.clone(),
                };
                let answer = stage.ask(&round.step(&format!("approval-{asked}")), decision)?;
                let edited = answer.edited.map(|hash| {
                    Blueprint::parse(
                        &blobs::get(stage.project(), hash)
                            .and_then(|bytes| text::decode(&bytes))
                            .unwrap_or_default(),
                    )
                });
                match (answer.reply, edited) {
                    (Reply::Approved { .. }, None) => break,
                    (Reply::Approved { .. }, Some(Ok(edited))) => return Ok(Ok(edited)),
                    (Reply::Approved { .. }, Some(Err(error))) => {
                        text = format!("Your edit cannot be used: {error}\n\n{plan}")
                    }
                    (Reply::Text(said), _) => {
                        return Ok(Err(Fault::new(
                            Failure::OwnerRejection,
                            format!("The owner says: {said}\n\n{json}"),
                        )));
                    }
                    (Reply::Rejected { reason }, _) => {
                        return Ok(Err(Fault {
                            status: Status::Cancelled,
                            ..Fault::new(
                                Failure::OwnerRejection,
                                format!("you rejected it. {reason}"),
                            )
                        }));
                    }
                }
            }
            Ok(Ok(plan))
        })
    }

    /// The validator's word on the whole.
    fn validate(
        &self,
        stage: &Stage,
        plan: &str,
        terms: &Terms,
        diff: impl FnOnce() -> Result<String>,
    ) -> Pending<Judged<Ended>> {
        stage.review(Round::first("validation"), || {
            let brief = format!(
                "Hold the finished work against the request, point by point.\n\nThe \
                 request:\n{}\n\n{plan}\n{}{}",
                text::clip(&self.text, 20_000),
                results::told(stage, terms)?,
                shown(&diff()?)
            );
            Ok(Job {
                agent: VALIDATOR.to_owned(),
                title: format!("Validate: {}", self.text),
                brief,
                ..self.job(terms)
            })
        })
    }
}

fn reading(duty: Duty) -> Terms {
    Terms { read_only: true, duty: Some(duty), ..Terms::default() }
}

/// One repair for a failed check, and one for a failed review.
fn repairs(failure: Failure) -> usize {
    usize::from(failure != Failure::FailedAgent)
}

fn review_of(stage: &Stage, job: &Job, diff: &str) -> Result<Job> {
    let brief = format!(
        "Review the coder's change for this task:\n{}\n\n{}{}",
        text::clip(&job.brief, 30_000),
        results::told(stage, &job.terms)?,
        shown(diff)
    );
    Ok(Job {
        agent: REVIEWER.to_owned(),
        title: format!("Review: {}", job.title),
        brief,
        ..job.clone()
    })
}

fn shown(diff: &str) -> String {
    match diff.split_at(diff.floor_char_boundary(DIFF_SHOWN)) {
        ("", _) => "The diff is empty: nothing was changed.".to_owned(),
        (start, "") => format!("The diff:\n{start}"),
        (start, rest) => format!(
            "The diff:\n{start}\n[{} more bytes are left out. Read those files.]",
            rest.len()
        ),
    }
}
