//! A client's calls, made one at a time. Each result is the last stop before a model call.

use crewbook_folder::{Result, text};
use crewbook_gate::{Outcome, Tool};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use super::meter::Meter;
use super::process::ClientProcess;
use crate::dialogue::{Exit, QUEUED, WAITING};
use crate::mcp::{Invocation, Said};
use crate::stretch::INSTRUCTION_TOKENS;
use crate::stuck::Move;
use crate::tools::Made;
use crate::{Desk, Rest};

/// How many calls are turned away while one waits, before the client is ended.
const MAX_OUT_OF_TURN: usize = 3;

impl<D: Desk> ClientProcess<'_, D> {
    /// Returns when the prompt is to be cancelled. The call in `current` then has no answer.
    pub(super) async fn make_calls(
        &self,
        called: &mut UnboundedReceiver<Invocation<Said>>,
        current: &mut Option<Invocation<Said>>,
    ) -> Result<Exit> {
        let mut out_of_turn = 0;
        loop {
            let Some(call) = called.recv().await else { return std::future::pending().await };
            let Invocation { name, input, reply } = current.insert(call);
            self.settle_call(input)?;
            // Delegations wait side by side.
            let said = if self.state().is_waiting && Tool::named(name) != Some(Tool::Delegate) {
                out_of_turn += 1;
                Some(Said::failure(WAITING))
            } else {
                tokio::select! {
                    biased;
                    // Its command ends here, and the next prompt says so.
                    () = reply.closed() => return Ok(Exit::Said(String::new())),
                    said = self.make(name, input) => said?,
                }
            };
            let Some(said) = said else { return Ok(Exit::Rest(Rest::Finished)) };
            let pictures = said.pictures.len() as u64 * Meter::PICTURE_TOKENS;
            self.state().meter.context += text::tokens(&said.text) + pictures;

            // The next stretch starts at once, with the owner's words as a message of their own.
            if out_of_turn > MAX_OUT_OF_TURN || self.desk.remarks()?.unheard().is_some() {
                return Ok(Exit::Rest(Rest::Waiting));
            }
            // No model call comes before the other calls of this reply have their results.
            if called.is_empty()
                && let Err(limit) = self.admit().await
            {
                let is_waiting = self.state().is_waiting;
                return if is_waiting { Ok(Exit::Rest(Rest::Waiting)) } else { Err(limit) };
            }
            self.state().witness.answered(said.ok);
            if let Some(Invocation { reply, .. }) = current.take() {
                let _ = reply.send(if said.ok { Ok(said) } else { Err(said.text) });
            }
        }
    }

    /// `None` once the task is over.
    async fn make(&self, tool: &str, input: &Value) -> Result<Option<Said>> {
        if let Some(stuck) = self.dialogue.stuck() {
            return self.desk.give_up(&stuck.to_string()).map(|()| None);
        }
        self.dialogue.note(Move::Calls(vec![(tool.to_owned(), input.clone())]));
        let Made { outcome, pictures, .. } = self.dialogue.make(tool, input).await?;
        let ok = !matches!(outcome, Outcome::Failed(_));
        let text = match outcome {
            Outcome::Done(text) | Outcome::Failed(text) => {
                let untold = self.dialogue.untold(INSTRUCTION_TOKENS)?;
                if untold.is_empty() { text } else { format!("{text}\n\n{untold}") }
            }
            Outcome::Waiting => {
                self.state().is_waiting = true;
                QUEUED.to_owned()
            }
            Outcome::Finished => return Ok(None),
        };
        Ok(Some(Said { text, pictures, ok }))
    }
}
