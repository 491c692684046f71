//! What an agent is told from the code map and the brain.

use crewbook_codemap::CodeMap;
use crewbook_folder::{RelPath, Result, text};
use crewbook_gate::{Place, Tool};
use crewbook_memory::brain::{Signature, State};
use crewbook_memory::router;
use crewbook_memory::router::{Capsule, Router};

use super::Briefer;
use crate::notes;
use crate::solved::advice;

impl Briefer<'_> {
    pub fn capsule(&self, query: &str) -> Result<Capsule> {
        let (map, _) = CodeMap::fresh(self.opened().workplace(), &|_, _| {})?;
        let readable = |file: &str| {
            let is_inside = matches!(
                self.opened().resolver().classify(self.opened().workplace().path(file)),
                Place::Inside(_)
            );
            is_inside
                && RelPath::try_from(file.to_owned()).is_ok_and(|path| self.agent.may_see(&path))
        };
        Router { map: &map, brain: &self.opened().brain(), readable: &readable }.brief(query)
    }

    /// For the briefing of a task that names code or quotes an error.
    pub(super) fn bearings(&self, brief: &str) -> Option<String> {
        let is_worth_it = self.agent.has(Tool::Brief)
            && (router::names_in(brief).next().is_some()
                || (self.opened().project().path("crew/brain").exists()
                    && !Signature::of(brief).is_empty()));
        let capsule =
            is_worth_it.then(|| self.capsule(text::within_tokens(brief, 4000)).ok()).flatten()?;
        (!capsule.hits.is_empty()).then(|| Capsule { git: None, ..capsule }.to_string())
    }

    /// As [`Self::advise`], and notes the advice, so that it is not later taken for the command's output.
    pub fn advise_at(&self, step: &str, output: &str) -> Result<String> {
        let advice = self.advise(output)?;
        if !advice.is_empty() {
            self.record(notes::advice_at(step).fact(&advice))?;
        }
        Ok(advice)
    }

    /// What to add to the output of a command that failed. A fix that this task was told to apply, and after
    /// whose changes the error is still there, is no longer taken as verified.
    pub fn advise(&self, output: &str) -> Result<String> {
        let brain = self.opened().brain();
        let Some(mut best) =
            brain.consult(output).into_iter().next().filter(|_| !self.agent.reads_selectively())
        else {
            return Ok(String::new());
        };
        let told = notes::told_of(&best.entry.id);
        let (told_at, edits) = self.with_run(|run| {
            let edits = run
                .edits
                .iter()
                .filter(|edit| {
                    edit.by == self.task && !edit.is_by_check() && !edit.changes.is_empty()
                })
                .count() as u64;
            Ok((run.task(self.task)?.note(&told), edits))
        })?;
        match told_at {
            Some(before) if best.is_same && edits > before => {
                best.entry = brain.set_state(
                    best.entry,
                    State::Candidate,
                    &format!("It did not help in task {}.", self.task),
                )?
            }
            None if best.applies() => self.record(told.fact(&edits))?,
            _ => {}
        }
        Ok(advice(&best).map(|advice| format!("\n\n{advice}")).unwrap_or_default())
    }
}
