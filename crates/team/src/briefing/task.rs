//! The task itself, with what an agent needs to go on from a lost conversation.

use std::fmt::Write;

use crewbook_folder::handoff::Handoff;
use crewbook_folder::question::Subject;
use crewbook_folder::run::{Run, Task};
use crewbook_folder::step::Step;
use crewbook_folder::task_file::{Section as Part, TaskFile};
use crewbook_folder::{Result, blobs, claims, text};

use super::Briefer;
use super::turns::defused;
use crate::assignment::in_words;
use crate::claims::handoff;

const CLAIMS: &str = "The project keeps claims from its sources in crew/claims.md. A search in \
                      `memory` finds them. Cite one by its id, in brackets.";

impl Briefer<'_> {
    /// What the owner has changed in the task file, for an agent that goes on from its conversation.
    pub fn amendment(&self) -> Result<Option<String>> {
        self.with_run(|run| {
            let (project, task) = (self.opened().project(), run.task(self.task)?);
            let file = TaskFile::load(project, task);
            let next_step = task.progress.as_ref().map(|progress| progress.next_step.clone());
            let parts = [
                ("brief", Part::Brief, blobs::get_text(project, task.order.brief)),
                ("next step", Part::NextStep, next_step.or(Some(String::new()))),
            ];
            let edited = parts.iter().filter_map(|(name, part, known)| {
                let now = file.section(*part);
                let same = now.split_whitespace().eq(known.as_deref()?.split_whitespace());
                (!same).then(|| {
                    format!("The owner has edited your task file. Your {name} is now:\n{now}")
                })
            });
            // What its delegates have changed is no news.
            let moved = Handoff::of(project, run, task)
                .and_then(|handoff| handoff.warning())
                .filter(|_| run.children(task.id).next().is_none());
            Ok(edited.chain(moved).reduce(|first, second| format!("{first}\n\n{second}")))
        })
    }

    pub(super) fn task_text(&self, run: &Run, task: &Task, file: &TaskFile, budget: u64) -> String {
        let mut page = file.section(Part::Brief).to_owned();
        let mut add = |label: &str, text: &str| {
            if !text.is_empty() {
                let _ = write!(page, "\n\n{label}:\n{text}");
            }
        };
        let request = TaskFile::load(self.opened().project(), run.root());
        let request = request.section(Part::Brief);
        if task.order.parent.is_some() && !file.section(Part::Brief).contains(request) {
            let start = text::within_tokens(request, budget / 2);
            let rest = if start == request {
                String::new()
            } else {
                format!("… [All of it is in {}.]", TaskFile::path(run.root()))
            };
            add("This is part of the owner's request, which was", &format!("{start}{rest}"));
        }
        let decided = run.inquiries.iter().filter(|asked| {
            asked.task != task.id
                && task.order.post.is_some()
                && Step::named(&asked.question.step).is_blocker()
        });
        let decided = decided.filter_map(|asked| {
            Some(format!(
                "- {}\n  {}",
                asked.question.subject.title(),
                in_words(&asked.answer.as_ref()?.reply)
            ))
        });
        add("What the owner has decided on a blocker", &decided.collect::<Vec<_>>().join("\n"));
        add("Files that must exist when you are done", &text::list(&task.order.outputs));
        match task.order.outputs.iter().find(|output| handoff::is_one(output)) {
            Some(output) => add(&format!("About {}", output.name()), handoff::FORM.trim_end()),
            None if self.opened().project().path(claims::FILE).is_file() => add("Claims", CLAIMS),
            None => {}
        }

        // What follows is empty for a new task. It lets one go on whose conversation is gone.
        let notes = file.section(Part::Progress);
        add(
            "Your progress so far",
            &notes[notes.ceil_char_boundary(notes.len().saturating_sub(6000))..],
        );
        add("Your next step", file.section(Part::NextStep));
        add(
            "Take care",
            &Handoff::of(self.opened().project(), run, task)
                .and_then(|handoff| handoff.warning())
                .unwrap_or_default(),
        );
        add(
            "Files that you have already changed",
            &text::clip(&text::list(run.changes(&[task.id]).iter().map(|c| &c.path)), 2000),
        );
        let delegated = run.children(task.id).map(|c| {
            format!(
                "- {} ({}): {}\n  {}",
                c.order.agent,
                c.status,
                c.order.title,
                text::headline(c.summary(), 500)
            )
        });
        add(
            "Tasks that you have already delegated, and must not repeat",
            &delegated.collect::<Vec<_>>().join("\n"),
        );
        let answered = run.inquiries.iter().filter(|asked| {
            asked.task == task.id
                && !matches!(asked.question.subject, Subject::Trust { .. } | Subject::Proposal(_))
        });
        let answered = answered.filter_map(|asked| {
            Some(format!(
                "- {}\n  {}",
                asked.question.subject.title(),
                in_words(&asked.answer.as_ref()?.reply)
            ))
        });
        add("What the owner has answered", &answered.collect::<Vec<_>>().join("\n"));
        let latest =
            task.commands[task.commands.len().saturating_sub(15)..].iter().map(|command| {
                let outcome = command.outcome.map_or("cut off, with unknown outcome", |(ok, _)| {
                    if ok { "succeeded" } else { "did not succeed" }
                });
                format!("- {} ({outcome})", text::headline(&command.text, 200))
            });
        add("Your last commands", &latest.collect::<Vec<_>>().join("\n"));
        defused(&page)
    }
}
