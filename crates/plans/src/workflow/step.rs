//! One step of an agent's: its brief, and what its work must pass.

use std::collections::BTreeMap;
use std::fmt::Write;

use crewbook_folder::journal::Terms;
use crewbook_folder::run::Status;
use crewbook_folder::skill::{self, Skill};
use crewbook_folder::workflow::{Failure, Output, Step, Workflow, files_matching};
use crewbook_folder::{Hash, Result, blobs, text};
use crewbook_team::{MAX_ATTEMPTS, lack};

use super::program::Translation;
use super::{Outcome, Pass, label, listing};
use crate::rounds::{Fault, Judged, Round, passed, rounds};
use crate::stage::{Ended, Job, Pending};

impl Pass<'_> {
    /// Gives the step's summary.
    pub(super) fn attempt(&self, step: &Step, round: Round) -> Pending<Judged<String>> {
        if let Some(each) = step.each() {
            return self.for_each(step, &each, round);
        }
        let project = self.stage.project();
        let is_there = |path: &str| {
            project.path(path).exists()
                || (path.contains('*')
                    && !files_matching(project, path).is_ok_and(|files| files.is_empty()))
        };
        let is_left_over = |path: &str| {
            self.makers(path)
                .map(|outcome| matches!(outcome, Outcome::Skipped(_)))
                .reduce(|a, b| a && b)
                == Some(true)
        };
        let is_missing = |path: &&String| {
            !step.writes.iter().any(|output| output.appends && output.path == **path)
                && (!is_there(path) || is_left_over(path))
        };
        if !step.reads.is_empty() {
            let missing: Vec<String> = self.stage.once(&round.step("inputs"), || {
                Ok(step.reads.iter().filter(is_missing).cloned().collect())
            })?;
            if !missing.is_empty() {
                return Ok(Err(Fault::new(
                    Failure::MissingInput,
                    format!("there is no {}", text::list(missing)),
                )));
            }
        }
        if step.gate {
            return self.gate(step, round);
        }
        let repairs = |failure| match (failure, &step.review) {
            (Failure::FailedReview, Some(review)) => review.rounds - 1,
            _ => step.response(failure).retries,
        };
        let terms = Terms { auto: self.auto, ..Terms::default() };
        if let Some(translation) = Translation::of(step) {
            let said = passed!(self.translate(&translation, round)?);
            let (name, check) = (round.step("proof"), step.check.as_slice());
            return Ok(self.stage.prove_part(&name, &label(step), check, &terms)?.map(|_| said));
        }
        let held = self.held(step, round)?;
        rounds(round, repairs, |round| {
            let worked = self.stage.work(round, || Ok(self.job(step, &terms)))?;
            let ended = passed!(
                self.stage
                    .once(&round.step("handoff"), || Ok(
                        self.delivery(step, round, &worked, &held)?
                    ))?
                    .and(worked)
            );
            passed!(self.stage.prove_part(
                &round.step("proof"),
                &label(step),
                step.check.as_slice(),
                &terms
            )?);
            if let Some(review) = &step.review {
                let brief = || {
                    format!(
                        "Review what {} did for this task. It says: {}\n\n{}",
                        step.role,
                        ended.payload.summary,
                        self.brief(step, &[])
                    )
                };
                let title = format!("Review: {}", label(step));
                passed!(self.stage.review(round, || Ok(Job {
                    agent: review.role.clone(),
                    title,
                    brief: brief(),
                    outputs: Vec::new(),
                    terms: terms.clone()
                }))?);
            }
            Ok(Ok(ended.payload.summary))
        })
    }

    /// What the files that the step is to append to hold before it starts.
    fn held(&self, step: &Step, round: Round) -> Pending<BTreeMap<String, Hash>> {
        // "Edits" and "corrects" keep the file too, but not its every line.
        if !step.text.to_lowercase().contains("append") {
            return Ok(BTreeMap::new());
        }
        self.stage.once(&round.step("held"), || {
            let copy = |Output { path, .. }: &Output| {
                Ok((path.clone(), blobs::put(self.stage.project(), self.text_of(path).as_bytes())?))
            };
            step.writes.iter().filter(|output| output.appends).map(copy).collect()
        })
    }

    pub(super) fn brief(&self, step: &Step, skills: &[Skill]) -> String {
        let mut page = brief(self.workflow, step, skills);
        if !self.addition.is_empty() {
            let _ = write!(page, "\n\nThe orchestrator adds, for every step:\n{}", self.addition);
        }
        page
    }

    fn job(&self, step: &Step, terms: &Terms) -> Job {
        let mut brief = self.brief(step, self.stage.opened.skills());
        let has_items = |number| self.workflow.step(number).is_some_and(|it| it.each().is_some());
        for number in step.after.iter().take(20) {
            let said = match self.outcome(*number) {
                Some(Outcome::Done(said)) => said,
                Some(Outcome::Failed(fault, _)) => &fault.why,
                _ => continue,
            };
            let said = match (has_items(*number), has_items(step.number)) {
                (true, true) => continue,
                (true, false) => text::clip(said, 60_000),
                (false, _) => text::clip(said, 4000),
            };
            let _ = write!(brief, "\n\nThe result of step {number}: {said}");
        }
        // With no entries to add, a file to add them to need not exist.
        let has_nothing =
            step.reads.iter().any(|path| listing::is_empty(path, &self.text_of(path)));
        let outputs = step
            .writes
            .iter()
            .filter(|output| !(output.appends && has_nothing))
            .map(|output| output.path.clone())
            .collect();
        Job {
            agent: step.role.clone(),
            title: format!("{}: {}", label(step), step.text),
            brief,
            outputs,
            terms: terms.clone(),
        }
    }

    /// Whether the agent kept claiming "done" without an output, until Crewbook blocked it.
    fn never_delivered(&self, round: Round) -> Result<bool> {
        self.stage.look(|run| {
            Ok(run.child(self.stage.task, &round.step("work")).is_some_and(|task| {
                task.status == Status::Blocked
                    && task.refused_finishes.len() >= MAX_ATTEMPTS
                    && task
                        .order
                        .outputs
                        .iter()
                        .any(|path| lack(self.stage.project(), path).is_some())
            }))
        })
    }

    /// Names the failure, where it is more than that the agent did not finish.
    fn delivery(
        &self,
        step: &Step,
        round: Round,
        worked: &Judged<Ended>,
        held: &BTreeMap<String, Hash>,
    ) -> Result<Judged<()>> {
        let said = worked.as_ref().map_or_else(|fault| &fault.why, |ended| &ended.payload.summary);
        let marked = step.responses.iter().find(|(_, response)| {
            response.marker.as_ref().is_some_and(|marker| {
                marker.contains(' ') && text::slug(said).contains(&text::slug(marker))
            })
        });
        let ended = match (worked, marked) {
            (_, Some((failure, _))) => return Ok(Err(Fault::new(*failure, said))),
            (Err(_), _) if self.never_delivered(round)? => {
                return Ok(Err(Fault::new(Failure::EmptyOutput, said)));
            }
            (Err(fault), _) => return Ok(Err(fault.clone())),
            (Ok(ended), _) => ended,
        };
        for Output { path, appends, fields, .. } in &step.writes {
            let Some(inside) = self.stage.project().locate(path) else { continue };
            let was_written = self.stage.look(|run| {
                Ok(run.edits.iter().rev().any(|edit| {
                    edit.by == ended.id
                        && edit.changes.iter().any(|change| inside.contains(&change.path))
                }))
            })?;
            let was_touched = || {
                self.stage
                    .project()
                    .path(path)
                    .metadata()
                    .and_then(|file| file.modified())
                    .is_ok_and(|at| {
                        jiff::Timestamp::try_from(at).is_ok_and(|at| at > ended.created)
                    })
            };
            let text = self.text_of(path);
            let empty = match lack(self.stage.project(), &inside) {
                _ if *appends || step.reads.contains(path) => None,
                None if !was_written && !was_touched() => {
                    Some(format!("{path} was there before, and was not written"))
                }
                None => listing::is_empty(path, &text).then(|| format!("{path} has no entries")),
                lack => lack,
            };
            if let Some(why) = empty {
                return Ok(Err(Fault::new(Failure::EmptyOutput, why)));
            }
            let earlier =
                held.get(path).and_then(|held| blobs::get_text(self.stage.project(), *held));
            if let Some(earlier) = earlier.filter(|earlier| !listing::keeps(path, earlier, &text)) {
                let why = format!("{path} has lost some of what it held, which was:\n{earlier}");
                return Ok(Err(Fault::new(Failure::MalformedHandoff, why)));
            }
            if let Some(why) = listing::flaw(path, &text, fields) {
                return Ok(Err(Fault::new(Failure::MalformedHandoff, format!("{path} {why}"))));
            }
        }
        Ok(Ok(()))
    }
}

pub(super) fn brief(workflow: &Workflow, step: &Step, skills: &[Skill]) -> String {
    let mut page = format!("{} of the workflow {}.\n{}\n", label(step), workflow.name, step.text);
    for path in &step.reads {
        let _ = write!(page, "\nInput: `{path}`");
    }
    for Output { path, appends, fields, format } in &step.writes {
        let _ = write!(
            page,
            "\nOutput: `{path}`{}",
            if *appends { " (keep what it already holds)" } else { "" }
        );
        page.extend((!format.is_empty()).then(|| format!("\n  Its handoff: {format}")));
        page.extend(
            (!fields.is_empty()).then(|| format!("\n  Every entry needs: {}", fields.join(", "))),
        );
    }
    page.extend(step.check.iter().map(|command| format!("\nThis must then pass: `{command}`")));
    if !workflow.advice.is_empty() {
        let _ = write!(
            page,
            "\n\nWhat the workflow says about errors:\n- {}",
            workflow.advice.join("\n- ")
        );
    }
    for skill in step.skills.iter().filter_map(|name| skill::find(skills, name)) {
        let _ = write!(
            page,
            "\n\nThe skill /{}, whose files are in {}:\n{}",
            skill.name, skill.folder, skill.body
        );
    }
    page
}
