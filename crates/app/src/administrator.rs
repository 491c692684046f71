//! The `propose_change` tool.

use crewbook_folder::journal::Fact;
use crewbook_folder::proposal::{Amendment, Proposal};
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::{Id, Result, text};
use crewbook_gate::{Outcome, Refusal, Tool};
use crewbook_plans::governance::Remedy;
use crewbook_plans::governance::administrator::Request;
use crewbook_team::{Call, undo};
use serde::Deserialize;
use serde_json::Value;

use crate::desk::TeamDesk;

/// So that the inbox is not buried.
const MAX_A_TASK: usize = 30;

impl TeamDesk {
    pub(crate) async fn propose_change(&self, step: &str, input: &Value) -> Result<Outcome> {
        let (assignment, office) = (&self.assignment, &self.assignment.office);
        let request = match Request::deserialize(input) {
            Ok(request) => request,
            Err(error) => return Ok(Outcome::Failed(format!("The input is invalid: {error}."))),
        };
        let offered = |ids: Vec<Id>| {
            Outcome::Done(format!(
                "It waits for the owner as {}, and is not in force until they approve it.",
                text::list(ids)
            ))
        };
        let (made, count, is_rehearsed) = assignment.with_run(|run| {
            let made: Vec<Id> =
                assignment.inquiries(run, step).map(|asked| asked.question.id).collect();
            let count = run.inquiries.iter().filter(|asked| asked.task == assignment.task).count();
            Ok((made, count, run.task(assignment.task)?.notes.contains_key(&request.signature())))
        })?;
        if !made.is_empty() {
            return Ok(offered(made));
        }
        let call = Call { step, tool: Tool::ProposeChange.name(), target: &request.file_path };
        let refuse =
            |refusal: Refusal| assignment.with_book(|book| assignment.refuse(book, call, &refusal));
        let mut revisions = match request
            .review(office, &Remedy::of_task(office, assignment.run, assignment.task)?)
        {
            Ok(revisions) if count + revisions.len() > MAX_A_TASK => {
                return refuse(Refusal::new(
                    "push-back",
                    format!("a task may make at most {MAX_A_TASK} proposals"),
                    "Narrow the sweep, and say what is left.",
                ));
            }
            Ok(revisions) => revisions,
            Err(refusal) => return refuse(refusal),
        };
        if request.dry_run {
            assignment.record(Fact::Noted { name: request.signature(), value: true.into() })?;
            let diff: String = revisions
                .iter()
                .map(|revision| undo::diff(office.project(), &revision.changes))
                .collect();
            return Ok(Outcome::Done(format!(
                "Nothing was proposed. It would be:\n{}",
                text::clip(&diff, 20_000)
            )));
        }
        if request.is_sweep() && !is_rehearsed {
            return refuse(Refusal::new(
                "push-back",
                "a sweep needs a dry run",
                "Make the same call with dry_run first, and read its diff.",
            ));
        }
        for revision in &mut revisions {
            match self.test_hooks(&revision.changes).await? {
                Ok(passed) => revision.review.extend(passed),
                Err(why) => return refuse(Refusal::new("push-back", why, "Correct the hook.")),
            }
        }
        let question = |revision| Question {
            id: Id::random(),
            step: step.to_owned(),
            subject: Subject::Proposal(Proposal {
                amendment: Amendment::Files(revision),
                reason: request.reason.clone(),
            }),
        };
        let questions: Vec<Question> = revisions.into_iter().map(question).collect();
        let ids = questions.iter().map(|question| question.id).collect();
        assignment.with_book(|book| {
            book.commit(
                assignment.run,
                questions
                    .into_iter()
                    .map(|question| Fact::Asked { question }.on(assignment.task))
                    .collect(),
            )
        })?;
        Ok(offered(ids))
    }
}
