//! What a specialist says in plain text just before it finishes. That is usually its answer, so it
//! is kept, and need not be written twice.

use crewbook_folder::journal::Duty;
use crewbook_folder::run::Run;
use crewbook_folder::step::Step;
use crewbook_folder::{Result, text};
use serde::{Deserialize, Serialize};

use super::Completion;
use crate::assignment::MAX_NOTE_BYTES;
use crate::{Claim, notes};

#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    text: String,
    /// How much the task had done by then. More work makes it a remark along the way.
    after: usize,
}

impl Completion<'_> {
    /// Of two replies in a row, the longer is the answer.
    pub fn keep_answer(&self, reply: &str) -> Result<()> {
        let text = text::clip(reply.trim(), MAX_NOTE_BYTES).into_owned();
        let (known, after) = self.with_run(|run| Ok((self.answer(run)?, self.work_done(run)?)))?;
        if known.is_some_and(|known| known.len() >= text.len()) {
            return Ok(());
        }
        self.record(notes::ANSWER.fact(&Answer { text, after }))
    }

    /// The claim with the kept answer in its summary, unless that is as full an account itself.
    pub fn with_answer(&self, mut claim: Claim) -> Result<Claim> {
        let Some(answer) = self.with_run(|run| self.answer(run))? else { return Ok(claim) };
        let summary = claim.summary.trim();
        // A plan in the summary is read as JSON, which more text could spoil.
        let is_plan = self.agent.duty() == Some(Duty::Plan) && summary.contains('{');
        if summary.len() < answer.len() && !is_plan {
            // A reviewer's verdict is looked for at the start.
            claim.summary = format!("{summary}\n\n{answer}").trim().to_owned();
        }
        Ok(claim)
    }

    fn answer(&self, run: &Run) -> Result<Option<String>> {
        let (answer, now) = (run.task(self.task)?.note(&notes::ANSWER), self.work_done(run)?);
        Ok(answer.filter(|answer| answer.after == now).map(|answer| answer.text))
    }

    fn work_done(&self, run: &Run) -> Result<usize> {
        let task = run.task(self.task)?;
        let read: usize = task.sources.iter().map(|source| source.read()).sum();
        let edits = run.edits.iter().filter(|edit| edit.by == task.id && !edit.is_by_check());
        let commands = task.commands.iter().filter(|ran| !Step::named(&ran.step).is_check());
        Ok(read + edits.count() + commands.count() + run.children(task.id).count())
    }
}
