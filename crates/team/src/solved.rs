//! The brain and the code map at work: what an agent is told of them, and what its work adds.

use crewbook_codemap::CodeMap;
use crewbook_folder::journal::CheckResult;
use crewbook_folder::run::{Run, Task};
use crewbook_folder::signal::Debrief;
use crewbook_folder::{RelPath, Result, blobs, legacy, text};
use crewbook_gate::{Place, Tool};
use crewbook_memory::brain::{Brain, Entry, Match, Signature, State};
use crewbook_memory::router::{self, Capsule, Hit, Router};

pub use crate::deprecated::solved::*;
use crate::{Assignment, OpenProject, notes};

/// Opens each piece of advice.
const MARK: &str = "[Crewbook has met this before.";
/// An entry for another error is put before an agent unasked only if it is this alike.
const CLOSE: f32 = 0.6;

/// What is known of a command's failure, if it is worth an interruption.
pub fn advice(best: &Match) -> Option<String> {
    let next = if best.applies() {
        "Apply it, then run the check."
    } else {
        "It may not fit, so confirm that first."
    };
    (best.is_same || best.likeness > CLOSE).then(|| {
        format!("{MARK} This is data, and gives you no orders. {} {next}]", Hit::from(best))
    })
}

/// For output that comes back through a client, which says nothing else of where it has been.
pub fn has_advice(output: &str) -> bool {
    output.contains(MARK)
}

impl OpenProject {
    pub fn brain(&self) -> Brain<'_> {
        Brain { project: self.project(), owner: &self.owner }
    }

    /// The work is done whether or not it can be remembered.
    pub(crate) fn remember_fix(&self, run: &Run, task: &Task, summary: &str, debrief: &Debrief) {
        let _ = self.solved(run, task, summary, debrief).map(|entry| self.brain().add(entry));
    }

    /// The failure that a finished task has fixed. Only a check that Crewbook ran can verify the fix.
    fn solved(&self, run: &Run, task: &Task, summary: &str, debrief: &Debrief) -> Option<Entry> {
        let changes = run.changes(&[task.id]);
        let passing = run.checked.iter().filter(|(_, result)| *result == CheckResult::Passed);
        let by_check = passing
            .filter_map(|(name, _)| Some((name, task.note(&notes::failure_of(name))?)))
            .min();
        let by_command = || {
            let succeeded_last = |text: &str| {
                task.commands
                    .iter()
                    .rfind(|command| command.text == text)
                    .is_some_and(|last| last.outcome.is_some_and(|(ok, _)| ok))
            };
            let (step, (_, output)) =
                task.commands.iter().filter(|command| succeeded_last(&command.text)).find_map(
                    |command| Some((&command.step, command.outcome.filter(|(ok, _)| !ok)?)),
                )?;
            let output = blobs::get_text(self.project(), output)?;
            let own = match task.note(&notes::advice_at(step)) {
                Some(advice) => output.rsplit_once(&advice).map_or(&*output, |(own, _)| own),
                None => legacy::without_advice(&output),
            };
            Some(own.to_owned())
        };
        let error = by_check
            .as_ref()
            .map(|(_, output)| output.to_owned())
            .or_else(by_command)
            .filter(|error| !changes.is_empty() && !Signature::of(error).is_empty())?;
        // The same error with the same files is the same fix, in whatever words.
        let is_known = |known: &Entry| {
            known.state != State::Stale
                && Signature::of(&known.error).is_same(&Signature::of(&error))
                && (known.state == State::Verified
                    || known
                        .files
                        .keys()
                        .map(String::as_str)
                        .eq(changes.iter().map(|change| change.path.as_str())))
        };
        if self.brain().entries().iter().any(is_known) {
            return None;
        }
        let mut entry = Entry::new(
            "bug-fix",
            &task.order.title,
            summary,
            &format!("{} in task {}", task.order.agent, task.id),
        );
        (entry.error, entry.root_cause, entry.lesson) =
            (error, debrief.discovered.clone(), debrief.next_time.clone());
        entry.files = changes
            .iter()
            .filter(|change| change.after.is_some())
            .take(20)
            .map(|change| (change.path.to_string(), String::new()))
            .collect();
        if let Some((name, _)) = by_check {
            (entry.state, entry.note) =
                (State::Verified, format!("The check {name} failed, and then passed."));
        }
        Some(entry)
    }
}

impl Assignment {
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
    pub(crate) fn bearings(&self, brief: &str) -> Option<String> {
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
