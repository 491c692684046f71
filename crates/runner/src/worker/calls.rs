//! The order of a worker's calls: what waits, what may follow it, and where the stretch ends.

use std::time::Duration;

use crewbook_folder::{Id, Result};
use crewbook_gate::{Outcome, Tool};
use crewbook_hosts::Client;
use serde_json::Value;
use tokio::time::Instant;

use super::shift::{SLOWEST, Shift, State};
use crate::stretch::{MAX_REPEATS, goes_in_circles, repeating};
use crate::{Desk, Rest};

const QUEUED: &str = "Queued. End your turn now, and you will be given the result.";
const WAITING: &str = "Not run: an earlier call has no result yet. End your turn now.";
const OVER: &str = "Your task is over. End your turn now.";

impl<D: Desk> Shift<'_, D> {
    /// Makes a call with Crewbook's own tools, and gives what to tell the agent.
    pub(super) async fn make(&self, tool: &str, input: &Value) -> Result<Result<String, String>> {
        // What is checked, or run, must include the edits before it.
        self.until(SLOWEST, |state| state.edits.is_empty()).await;
        // Codex lets its agent go on while a command runs.
        while Tool::named(tool) == Some(Tool::Finish)
            && !self.until(SLOWEST, |state| state.commands == 0).await
        {}
        let (step, memo) = (Id::random().to_string(), &self.worker.memo);
        memo.owe(&step, tool, input)?;
        let outcome = self.worker.toolbox.call(&step, tool, input).await?;
        if let Outcome::Done(text) | Outcome::Failed(text) = &outcome {
            memo.answer(&step, text)?;
        }
        Ok(self.in_words(outcome))
    }

    pub(super) fn in_words(&self, outcome: Outcome) -> Result<String, String> {
        let mut state = self.state();
        match outcome {
            Outcome::Done(text) => Ok(text),
            Outcome::Failed(text) => Err(text),
            Outcome::Waiting => {
                state.waiting_since = state.waiting_since.or(Some(state.meter.replies));
                Ok(QUEUED.to_owned())
            }
            Outcome::Finished => {
                state.outcome = Some(Ok(Rest::Finished));
                Ok(OVER.to_owned())
            }
        }
    }

    /// Why no call can be made now. Delegations wait side by side.
    pub(super) fn out_of_turn(&self, tool: &str, input: &Value) -> Result<Option<&'static str>> {
        let (mut state, call) = (self.state(), format!("{tool}{input}"));
        state.history.push_front(call);
        state.history.truncate(2 * MAX_REPEATS + 1);
        if state.outcome.is_none()
            && state.waiting_since.is_some()
            && Tool::named(tool) != Some(Tool::Delegate)
        {
            return Ok(Some(WAITING));
        }
        if state.outcome.is_none() && goes_in_circles(state.history.iter().skip(1).cloned()) {
            self.desk.give_up(&repeating(tool, input))?;
            state.outcome = Some(Ok(Rest::Finished));
        }
        Ok(state.outcome.is_some().then_some(OVER))
    }

    /// The last point before the client's next model call. Claude Code can be told to stop there.
    /// Codex cannot, so this does not return before it has been ended.
    pub(super) async fn ends_before_next_reply(&self) -> Result<bool> {
        let on_claude = self.client == Client::Claude;
        if on_claude || self.state().outcome.is_some() {
            // The count of the last reply comes another way, and may be a moment behind.
            self.until(Duration::from_secs(1), |state| !state.meter.reserved).await;
        }
        if on_claude {
            self.worker.memo.delivered()?;
        }
        // More delegations of the same reply may follow on Codex, so it gets to end its own turn.
        let has_waited = |state: &State| {
            state.waiting_since.is_some_and(|since| on_claude || state.meter.replies > since + 1)
        };
        let known = {
            let state = self.state();
            state.outcome.is_some() || has_waited(&state)
        };
        let outcome = if known {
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
            Some(Instant::now() + if on_claude { SLOWEST } else { Duration::ZERO });
        if !on_claude {
            std::future::pending::<()>().await;
        }
        Ok(true)
    }
}
