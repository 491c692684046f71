//! As many segments as one reply can hold, on their way through translation, checks and review.

use crewbook_folder::Result;
use crewbook_folder::journal::Terms;
use crewbook_folder::run::Status;
use crewbook_folder::workflow::{Failure, Step};
use crewbook_team::follow_up::Start;
use crewbook_translation::{Document, Mark, Worksheet};

use crate::rounds::{Fault, Judged, Round, passed, rounds};
use crate::stage::{Job, Pending};
use crate::workflow::{Pass, label};

pub(super) struct Part<'a> {
    pub(super) pass: &'a Pass<'a>,
    pub(super) step: &'a Step,
    /// Why the whole step is being done again.
    pub(super) guidance: Option<&'a Fault>,
    pub(super) number: usize,
    /// The numbers of its segments.
    pub(super) part: Vec<usize>,
    /// Where the translator writes.
    pub(super) file: String,
    pub(super) sheet: &'a mut Worksheet,
}

impl Part<'_> {
    pub(super) fn settle(
        &mut self,
        round: Round,
        document: &dyn Fn() -> Result<Document>,
    ) -> Pending<Judged<()>> {
        let step = self.step;
        let retries = |failure| step.response(failure).retries;
        let reviews = |failure| match (failure, &step.review) {
            (Failure::FailedReview, Some(review)) => review.rounds - 1,
            _ => 0,
        };
        let unless = |failure, lines: Vec<String>| {
            if lines.is_empty() { Ok(()) } else { Err(Fault::new(failure, lines.join("\n"))) }
        };
        rounds(round, reviews, |round| {
            let checked = rounds(round, retries, |round| {
                passed!(self.draft(round, document)?);
                Ok(unless(Failure::FailedCheck, self.sheet.faults(&self.part)))
            })?;
            // A check can be wrong. The owner who is to judge that needs the review too.
            if checked.as_ref().is_err_and(|fault| fault.failure != Failure::FailedCheck) {
                return Ok(checked);
            }
            passed!(rounds(Round::first(&round.step("mqm")), retries, |round| self.review(round))?);
            Ok(unless(Failure::FailedReview, self.sheet.objections(&self.part)).and(checked))
        })
    }

    fn draft(
        &mut self,
        round: Round,
        document: &dyn Fn() -> Result<Document>,
    ) -> Pending<Judged<()>> {
        let (stage, asked) = (self.pass.stage, self.sheet.to_translate(&self.part));
        let file = &self.file;
        let ended = stage.agent_from(round.start(), &round.step("work"), || {
            let brief = self.sheet.translators_brief(&asked, file);
            Ok(Job { outputs: vec![file.clone()], ..self.job(&self.step.role, "", &brief) })
        })?;
        if !ended.stands() {
            return Ok(Err(Fault::of(Failure::FailedAgent, &ended)));
        }
        let drafts = self.pass.kept(&round.step("drafts"), || {
            Ok(self.sheet.drafts(&document()?, &asked, &self.pass.text_of(file)))
        })?;
        self.sheet.take_drafts(drafts);
        Ok(Ok(()))
    }

    fn review(&mut self, round: Round) -> Pending<Judged<()>> {
        let asked = self.sheet.to_review(&self.part);
        let Some(review) = self.step.review.as_ref().filter(|_| !asked.is_empty()) else {
            return Ok(Ok(()));
        };
        let ended = self.pass.stage.agent_from(Start::Afresh, &round.step("review"), || {
            let brief = round.brief(&self.sheet.reviewers_brief(&asked));
            Ok(self.job(&review.role, "Review: ", &brief))
        })?;
        if !matches!(ended.status, Status::Done | Status::NeedsReview) {
            return Ok(Err(Fault::of(Failure::FailedAgent, &ended)));
        }
        let marks = Mark::read_all(&ended.payload.summary, &asked);
        let marks = passed!(marks.map_err(|why| Fault::new(Failure::MalformedHandoff, why)));
        self.sheet.take_marks(&asked, &marks);
        Ok(Ok(()))
    }

    /// Its agent can write nothing but its outputs.
    fn job(&self, agent: &str, kind: &str, brief: &str) -> Job {
        let title = format!("{kind}{}, part {}", label(self.step), self.number);
        let mut page = self.pass.brief(
            &Step { reads: Vec::new(), writes: Vec::new(), check: None, ..self.step.clone() },
            self.pass.stage.opened.skills(),
        );
        page.extend(
            self.guidance.map(|fault| format!("\n\nAn earlier try was sent back: {}", fault.why)),
        );
        let terms = Terms { auto: self.pass.auto, ..Terms::default() };
        Job { terms, ..Job::new(agent, title, format!("{}\n\n{brief}", page.trim_end())) }
            .read_only()
    }
}
