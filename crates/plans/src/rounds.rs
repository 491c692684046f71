//! Work, review, repair, at most so many rounds: the one loop that every plan uses.

use crewbook_folder::Result;
use crewbook_folder::question::{Decision, Reply};
use crewbook_folder::run::Status;
use crewbook_folder::step::Step;
use crewbook_folder::workflow::Failure;
use crewbook_folder::{pattern, text};
use crewbook_team::follow_up::Start;
use serde::{Deserialize, Serialize};

use crate::stage::{Ended, Job, Pending, Stage};

/// What is wrong with a piece of work.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub(crate) failure: Failure,
    pub(crate) why: String,
    /// How the task that found it ended.
    pub(crate) status: Status,
}

impl Fault {
    pub(crate) fn new(failure: Failure, why: impl AsRef<str>) -> Self {
        Self { failure, why: text::clip(why.as_ref(), 8000).into_owned(), status: Status::Blocked }
    }

    pub(crate) fn of(failure: Failure, task: &Ended) -> Self {
        Self { status: task.status, ..Self::new(failure, task.account()) }
    }
}

pub(crate) type Judged<T> = Result<T, Fault>;

/// Gives up on the round at a fault, as `?` gives up on the pass.
macro_rules! passed {
    ($judged:expr) => {
        match $judged {
            Ok(value) => value,
            Err(fault) => return Ok(Err(fault)),
        }
    };
}
pub(crate) use passed;

#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    /// Starts the name of all that is done in it.
    pub(crate) name: &'a str,
    /// What the last round got wrong.
    pub(crate) fault: Option<&'a Fault>,
}

impl<'a> Round<'a> {
    pub(crate) fn first(name: &'a str) -> Self {
        Self { name, fault: None }
    }

    pub(crate) fn step(&self, part: &str) -> String {
        Step::named(self.name).part(part).into()
    }

    /// A repair goes back to the agent's conversation.
    pub(crate) fn start(&self) -> Start {
        if self.fault.is_some() { Start::Repair } else { Start::Afresh }
    }

    /// The brief, with what there is to repair.
    pub(crate) fn brief(&self, brief: &str) -> String {
        match self.fault {
            Some(Fault { failure, why, .. }) => format!(
                "{brief}\n\nAn earlier attempt was not accepted ({failure}). Its files are still \
                 there. Put this right:\n{why}"
            ),
            None => brief.to_owned(),
        }
    }
}

/// Makes attempts until one passes. `repairs` says how many more each kind of failure is worth.
pub(crate) fn rounds<T>(
    outer: Round,
    repairs: impl Fn(Failure) -> usize,
    mut attempt: impl FnMut(Round) -> Pending<Judged<T>>,
) -> Pending<Judged<T>> {
    let mut faults: Vec<Fault> = Vec::new();
    loop {
        let name = outer.step(&(faults.len() + 1).to_string());
        let fault = match attempt(Round { name: &name, fault: faults.last().or(outer.fault) })? {
            Ok(value) => return Ok(Ok(value)),
            Err(fault) => fault,
        };
        let used = faults.iter().filter(|earlier| earlier.failure == fault.failure).count();
        if used >= repairs(fault.failure) || fault.status == Status::Cancelled {
            return Ok(Err(fault));
        }
        faults.push(fault);
    }
}

/// How work ends that the owner has the last word on.
pub(crate) enum Settled<T> {
    Passed(T),
    /// The owner takes it as it is.
    Overruled(Fault),
    Failed(Fault),
}

const VERDICT: &str = "Finish as done only if the work passes. Otherwise finish as needs-review, \
                       with each fault and its remedy in your summary.";

impl Stage {
    /// Leaves a fault to the owner if `asks` says so. Each further try is one that the owner has asked for.
    pub(crate) fn escalating<T>(
        &self,
        outer: Round,
        about: &str,
        asks: impl Fn(&Fault) -> bool,
        mut attempt: impl FnMut(Round) -> Pending<Judged<T>>,
    ) -> Pending<Settled<T>> {
        let (mut guidance, mut tries) = (None, 0);
        loop {
            tries += 1;
            let name = outer.step(&format!("try-{tries}"));
            let fault =
                match attempt(Round { name: &name, fault: guidance.as_ref().or(outer.fault) })? {
                    Ok(value) => return Ok(Settled::Passed(value)),
                    Err(fault) if fault.status == Status::Cancelled || !asks(&fault) => {
                        return Ok(Settled::Failed(fault));
                    }
                    Err(fault) => fault,
                };
            let text = format!(
                "{}\n\nApprove to go on with it as it is, reject to give it up, or answer with \
                 what another try should do.",
                fault.why
            );
            match self
                .ask(
                    &name,
                    Decision {
                        label: "blocker".to_owned(),
                        title: format!("{about}: {}", fault.failure),
                        text,
                        ..Decision::default()
                    },
                )?
                .reply
            {
                Reply::Approved { .. } => return Ok(Settled::Overruled(fault)),
                Reply::Rejected { .. } => return Ok(Settled::Failed(fault)),
                Reply::Text(said) => {
                    guidance = Some(Fault::new(
                        fault.failure,
                        format!("The owner says: {said}\n\n{}", fault.why),
                    ))
                }
            }
        }
    }

    pub(crate) fn work(
        &self,
        round: Round,
        job: impl FnOnce() -> Result<Job>,
    ) -> Pending<Judged<Ended>> {
        let ended = self.agent_from(round.start(), &round.step("work"), || {
            job().map(|job| Job { brief: round.brief(&job.brief), ..job })
        })?;
        Ok(if ended.stands() { Ok(ended) } else { Err(Fault::of(Failure::FailedAgent, &ended)) })
    }

    /// The reviewer can change nothing, whatever its profile allows.
    pub(crate) fn review(
        &self,
        round: Round,
        job: impl FnOnce() -> Result<Job>,
    ) -> Pending<Judged<Ended>> {
        let ended = self.agent(&round.step("review"), || {
            job().map(|job| Job { brief: format!("{VERDICT}\n\n{}", job.brief), ..job }.read_only())
        })?;
        let objects = !ended.payload.blockers.is_empty() || turns_down(&ended.payload.summary);
        Ok(if ended.status == Status::Done && !objects {
            Ok(ended)
        } else {
            Err(Fault::of(Failure::FailedReview, &ended))
        })
    }
}

/// Models often take "done" to mean that the review is, and give their verdict in words.
fn turns_down(summary: &str) -> bool {
    let opening = pattern!(
        r"(?i)^\W*(?:verdict\W+)?(?:changes (?:requested|required|needed)|not approved",
        r"|needs[- ](?:review|work|changes)|(?<verb>(?:reject|fail)(?:ed|s)?))\b(?<rest>(?s).*)"
    );
    let Some(found) = opening.captures(summary) else { return false };
    let rest = &found["rest"];
    // The word only begins a longer one, as in "fail-fast", `fail.rs` and `reject()`.
    if pattern!(r"^(?:[-/]\pL|\.\p{Ll}|::|\(\))").is_match(rest) {
        return false;
    }
    if pattern!(r"(?i)^\s*(?:[.,:(*—–-]|because|$)").is_match(rest) {
        return true;
    }
    // The sentence runs on, and may be about the work: "Fails as it should. Approved."
    let may_be_verdict =
        found.name("verb").is_none() || pattern!(r"(?i)^\s*(?:as\b|since)").is_match(rest);
    may_be_verdict && !pattern!(r"(?i)[.!\n]\s+\W*(?:verdict\W+)?approved[.!*\s]*$").is_match(rest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_verdict_in_words_counts() {
        for summary in [
            "Rejected because it is wrong.",
            "FAIL (2 faults)",
            "FAIL - off by one",
            "**Rejected**",
            "needs-review: off by one",
            "Changes requested in a.rs",
            "Fails as the list is empty. Not approved.",
            "Rejected. The plan was:\n\nApproved.",
        ] {
            assert!(super::turns_down(summary), "{summary}");
        }
    }

    #[test]
    fn a_sentence_that_only_starts_like_a_verdict_does_not() {
        for summary in [
            "Rejected input is now logged. It passes.",
            "Fail-fast handling is correct. Approved.",
            "Fail-safe defaults are kept.",
            "`fail.rs` is covered.",
            "reject() now logs its reason.",
            "Needs workers to be started, and starts them.",
            "Fails as it should on bad input. Approved.",
            "Changes required by the brief are all there. Approved.",
        ] {
            assert!(!super::turns_down(summary), "{summary}");
        }
    }
}
