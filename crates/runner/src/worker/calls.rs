//! The order of a worker's calls: what waits, what may follow it, and where the stretch ends.

use std::time::Duration;

use crewbook_folder::Result;
use crewbook_gate::{Outcome, Tool};
use serde_json::Value;
use tokio::time::Instant;

use super::process::{ClientProcess, SLOWEST, State};
use crate::dialogue::{QUEUED, WAITING};
use crate::mcp::Said;
use crate::stuck::Move;
use crate::tools::Made;
use crate::{Desk, Rest};

const OVER: &str = "Your task is over. End your turn now.";

impl<D: Desk> ClientProcess<'_, D> {
    /// Makes a call with Crewbook's own tools, and gives what to tell the agent.
    pub(super) async fn make(&self, tool: &str, input: &Value) -> Result<Said> {
        // What is checked, or run, must include the edits before it.
        self.until(SLOWEST, |state| state.edits.is_empty()).await;
        // A client may let its agent go on while a command runs.
        while Tool::named(tool) == Some(Tool::Finish)
            && !self.until(SLOWEST, |state| state.commands == 0).await
        {}
        let Made { outcome, pictures, .. } = self.worker.dialogue.make(tool, input).await?;
        Ok(Said { pictures, ..self.in_words(outcome) })
    }

    pub(super) fn in_words(&self, outcome: Outcome) -> Said {
        let (mut state, ok) = (self.state(), !matches!(outcome, Outcome::Failed(_)));
        let text = match outcome {
            Outcome::Done(text) | Outcome::Failed(text) => text,
            Outcome::Waiting => {
                state.waiting_since = state.waiting_since.or(Some(state.meter.replies));
                QUEUED.to_owned()
            }
            Outcome::Finished => {
                state.outcome = Some(Ok(Rest::Finished));
                OVER.to_owned()
            }
        };
        Said { text, ok, pictures: Vec::new() }
    }

    /// Why no call can be made now. Delegations wait side by side.
    pub(super) fn out_of_turn(&self, tool: &str, input: &Value) -> Result<Option<&'static str>> {
        self.worker.dialogue.prompt_arrived()?;
        let (mut state, stuck) = (self.state(), self.worker.dialogue.stuck());
        self.worker.dialogue.note(Move::Calls(vec![(tool.to_owned(), input.clone())]));
        if state.outcome.is_none()
            && state.waiting_since.is_some()
            && Tool::named(tool) != Some(Tool::Delegate)
        {
            return Ok(Some(WAITING));
        }
        if let (None, Some(stuck)) = (&state.outcome, stuck) {
            self.desk.give_up(&stuck.to_string())?;
            state.outcome = Some(Ok(Rest::Finished));
        }
        Ok(state.outcome.is_some().then_some(OVER))
    }

    /// The last point before the client's next model call. A client that has batches can be told
    /// to stop there. For any other, this does not return before the client has been ended.
    pub(super) async fn ends_before_next_reply(&self) -> Result<bool> {
        let can_halt = self.about.hooks.has_batches;
        if can_halt || self.state().outcome.is_some() {
            // The count of the last reply comes another way, and may be a moment behind.
            self.until(Duration::from_secs(1), |state| !state.meter.reserved).await;
        }
        if can_halt {
            self.worker.dialogue.record.delivered()?;
        }
        // More delegations of the same reply may follow where there are no batches, so the agent gets
        // to end its own turn.
        let has_waited = |state: &State| {
            state.waiting_since.is_some_and(|since| can_halt || state.meter.replies > since + 1)
        };
        let known = {
            let state = self.state();
            state.outcome.is_some() || has_waited(&state)
        };
        // The next stretch starts at once, with the owner's words as a message of their own.
        let outcome = if known || self.desk.remarks()?.unheard().is_some() {
            Ok(Rest::Waiting)
        } else {
            match self.admit(0).await {
                Ok(()) => return Ok(false),
                Err(_) if self.state().waiting_since.is_some() => Ok(Rest::Waiting),
                Err(limit) => Err(limit),
            }
        };
        self.state().outcome.get_or_insert(outcome);
        self.state().deadline =
            Some(Instant::now() + if can_halt { SLOWEST } else { Duration::ZERO });
        if !can_halt {
            std::future::pending::<()>().await;
        }
        Ok(true)
    }
}
