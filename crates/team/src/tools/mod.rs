//! The team tools, other than `finish`.

pub(crate) mod delegate;

use std::ops::Deref;

use crewbook_folder::journal::{Fact, Progress};
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::run::Inquiry;
use crewbook_folder::{ErrorKind, Result, skill, text};
use crewbook_gate::{Outcome, Tool, input};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Assignment;
use crate::assignment::{MAX_NOTE_BYTES, in_words};
use crate::proposals::{self, GITIGNORE, origin_in};
use crate::replacements::Candidate;

/// So that no agent buries the inbox.
const MAX_PROPOSALS: usize = 3;

/// The calls with which the agent of an [`Assignment`] reaches its team and the owner.
#[derive(Clone, Copy)]
pub struct TeamTools<'a>(pub(crate) &'a Assignment);

impl Deref for TeamTools<'_> {
    type Target = Assignment;

    fn deref(&self) -> &Assignment {
        self.0
    }
}

impl TeamTools<'_> {
    pub fn progress(&self, input: &Value) -> Result<Outcome> {
        let input::Progress { percent, notes, next_step } = match parse(Tool::Progress, input) {
            Ok(input) => input,
            Err(outcome) => return Ok(outcome),
        };
        let progress = Progress { percent: percent.clamp(0.0, 100.0) as u8, notes, next_step };
        match progress.flaw() {
            Some(flaw) => Ok(Outcome::Failed(format!(
                "Not saved: {flaw}. Say briefly where the work stands, and the exact next step."
            ))),
            None => {
                self.record(Fact::Progress(progress)).map(|()| Outcome::Done("Saved.".to_owned()))
            }
        }
    }

    pub fn ask_owner(&self, step: &str, input: &Value) -> Result<Outcome> {
        let text = match parse::<input::AskOwner>(Tool::AskOwner, input) {
            Ok(input) if input.question.trim().is_empty() => {
                return Ok(Outcome::Failed("The question is empty.".to_owned()));
            }
            Ok(input) => input.question,
            Err(outcome) => return Ok(outcome),
        };
        let reply =
            self.with_journal(|journal| self.ask(journal, step, Subject::Question { text }))?;
        Ok(reply.map_or(Outcome::Waiting, |reply| Outcome::Done(in_words(&reply))))
    }

    pub fn skill(&self, input: &Value) -> Outcome {
        let input::Skill { skill: name, args } = &parse(Tool::Skill, input).unwrap_or_default();
        let skills = &self.opened().skills_for_agents();
        match skill::find(skills, name) {
            Some(skill) => {
                let body = skill.body.replace("$ARGUMENTS", args);
                Outcome::Done(format!(
                    "{}\n\n[The skill's files are in {}.]",
                    text::clip(&body, 60_000),
                    skill.folder
                ))
            }
            None if skill::find(self.opened().skills(), name).is_some() => {
                Outcome::Failed("Only the owner may start that skill. Go on without it.".to_owned())
            }
            None if skills.is_empty() => Outcome::Failed("This project has no skills.".to_owned()),
            None => Outcome::Failed(format!(
                "There is no such skill. There are: {}.",
                text::list(skills.iter().take(50).map(|s| &s.name))
            )),
        }
    }

    pub fn propose(&self, input: &Value) -> Result<Outcome> {
        if proposals::is_for_gitignore(input) {
            return self.propose_ignoring(input["text"].as_str().unwrap_or_default());
        }
        let draft: Candidate = match parse(Tool::Propose, input) {
            Ok(draft) => draft,
            Err(outcome) => return Ok(outcome),
        };
        let offer = match draft.validated(self.opened(), &self.agent.name, &origin_in(self.task)) {
            Err(error) if error.kind != ErrorKind::DiskFull => {
                return Ok(Outcome::Failed(error.to_string()));
            }
            other => other?,
        };
        let is_own = |asked: &&Inquiry| {
            asked.task == self.task && asked.question.subject.proposal().is_some()
        };
        if self.with_run(|run| Ok(run.inquiries.iter().filter(is_own).count()))? >= MAX_PROPOSALS {
            return Ok(Outcome::Failed(format!(
                "A task may propose at most {MAX_PROPOSALS} things."
            )));
        }
        if !offer.is_new(self.opened()) {
            return Ok(Outcome::Done("The owner already has this, or has been asked.".to_owned()));
        }
        let id = offer.ask(self.opened(), self.task)?;
        Ok(Outcome::Done(format!(
            "It waits for the owner as {id}, and is not in force until they approve it."
        )))
    }

    /// It takes in the run's earlier one, since approving either would make the other stale.
    fn propose_ignoring(&self, lines: &str) -> Result<Outcome> {
        self.with_journal(|journal| {
            let earlier = journal.run(self.run)?.open_inquiries().find_map(|asked| {
                let revision = asked.question.subject.proposal()?.revision()?;
                let withdrawal = Fact::Withdrawn { question: asked.question.id }.on(asked.task);
                (revision.label == GITIGNORE).then_some((withdrawal, revision))
            });
            let (withdrawal, earlier) = earlier.unzip();
            let question = match proposals::ignoring(self.opened(), lines, earlier) {
                Err(error) if error.kind != ErrorKind::DiskFull => {
                    return Ok(Outcome::Failed(error.to_string()));
                }
                other => Question::new("", Subject::Proposal(other?)),
            };
            let said = format!(
                "It waits for the owner as {}. Until then git does not ignore those files, so \
                 leave none behind.",
                question.id
            );
            let events = withdrawal.into_iter().chain([Fact::Asked { question }.on(self.task)]);
            journal.commit(self.run, events.collect()).map(|()| Outcome::Done(said))
        })
    }
}

/// A team tool's input, or what to tell the agent about it.
pub(crate) fn parse<T: DeserializeOwned>(tool: Tool, input: &Value) -> Result<T, Outcome> {
    let limit = if tool == Tool::Delegate { 2 * crate::MAX_BRIEF_BYTES } else { MAX_NOTE_BYTES };
    if input.to_string().len() > limit {
        return Err(Outcome::Failed(format!(
            "The input of {tool} is over {limit} bytes. Put long text in a file."
        )));
    }
    // Models often send null for a field that they mean to leave out.
    let mut input = input.clone();
    input.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    T::deserialize(input)
        .map_err(|error| Outcome::Failed(format!("The input of {tool} is invalid: {error}.")))
}
