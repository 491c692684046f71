//! The `propose_change` tool.

use crewbook_folder::change::Version;
use crewbook_folder::journal::Fact;
use crewbook_folder::proposal::{Amendment, Proposal};
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::{Id, Result, text};
use crewbook_gate::{Outcome, Refusal, Tool};
use crewbook_plans::governance::Remedy;
use crewbook_plans::governance::administrator::AdminRequest;
use crewbook_team::{Call, undo};
use serde::Deserialize;
use serde_json::Value;

use crate::active::ActiveTask;
use crate::hook_test::HookTest;

/// So that the inbox is not buried.
const MAX_A_TASK: usize = 30;

struct Earlier {
    id: Id,
    draft: Option<Version>,
    reason: String,
}

impl ActiveTask {
    pub(crate) async fn propose_change(&self, step: &str, input: &Value) -> Result<Outcome> {
        let (assignment, opened) = (&self.assignment, self.assignment.opened());
        let request = match AdminRequest::deserialize(input) {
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
        let refuse = |refusal: Refusal| {
            assignment.with_journal(|journal| assignment.refuse(journal, call, &refusal))
        };
        // Of two proposals for one file, approving either would make the other stale.
        let earlier = self.earlier_proposal(&request.file_path)?;
        let reason = match &earlier {
            Some(earlier) if earlier.reason != request.reason => {
                format!("{} {}", earlier.reason, request.reason)
            }
            _ => request.reason.clone(),
        };
        let findings = Remedy::of_task(opened, assignment.run, assignment.task)?;
        let mut revisions = match request.review(
            opened,
            &findings,
            earlier.as_ref().and_then(|earlier| earlier.draft),
        ) {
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
                .map(|revision| undo::diff(opened.project(), &revision.changes))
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
                HookTest::Passed(passed) => revision.review.extend(passed),
                HookTest::Failed(why) => {
                    return refuse(Refusal::new("push-back", why, "Correct the hook."));
                }
            }
        }
        let question = |revision| Question {
            id: Id::random(),
            step: step.to_owned(),
            subject: Subject::Proposal(Proposal {
                amendment: Amendment::Files(revision),
                reason: reason.clone(),
            }),
        };
        let questions: Vec<Question> = revisions.into_iter().map(question).collect();
        let ids = questions.iter().map(|question| question.id).collect();
        let replaced = earlier.map(|earlier| Fact::Withdrawn { question: earlier.id });
        let facts = replaced
            .into_iter()
            .chain(questions.into_iter().map(|question| Fact::Asked { question }));
        assignment.with_journal(|journal| {
            journal.commit(assignment.run, facts.map(|fact| fact.on(assignment.task)).collect())
        })?;
        Ok(offered(ids))
    }

    /// This task's own, for that file alone, if it still waits and is not stale.
    fn earlier_proposal(&self, file: &str) -> Result<Option<Earlier>> {
        let (assignment, project) = (&self.assignment, self.assignment.opened().project());
        let path = project.locate(file.trim());
        assignment.with_run(|run| {
            Ok(run.open_inquiries().filter(|asked| asked.task == assignment.task).find_map(
                |asked| {
                    let proposal = asked.question.subject.proposal()?;
                    let [change] = &proposal.revision()?.changes[..] else { return None };
                    (Some(&change.path) == path.as_ref() && change.is_current(project).ok()?).then(
                        || Earlier {
                            id: asked.question.id,
                            draft: change.after,
                            reason: proposal.reason.clone(),
                        },
                    )
                },
            ))
        })
    }
}
