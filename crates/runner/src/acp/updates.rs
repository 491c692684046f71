//! What a client says as it works: its model's words, and which tools have run.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    ContentBlock, SessionUpdate, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use crewbook_folder::{Error, Result, text};

use super::process::ClientProcess;
use crate::Desk;

/// Tells Crewbook's tools from the client's own.
///
/// It goes by numbers and not by titles, which a model can choose: a call that succeeds must be one
/// that Crewbook has answered.
#[derive(Default)]
pub(super) struct Witness {
    /// By id: the first title and the latest kind. `None` once the call has ended.
    calls: HashMap<String, Option<(String, ToolKind)>>,
    /// The answers that the client is yet to report.
    successes: usize,
    failures: usize,
}

/// The end of a call that was not Crewbook's, with its title.
#[derive(Debug, PartialEq)]
enum Foreign {
    Ran(String),
    Refused(String),
}

impl Witness {
    pub(super) fn answered(&mut self, ok: bool) {
        *(if ok { &mut self.successes } else { &mut self.failures }) += 1;
    }

    fn see(
        &mut self,
        ToolCallUpdate { tool_call_id, fields, .. }: ToolCallUpdate,
    ) -> Option<Foreign> {
        let first = || Some((fields.title.unwrap_or_default(), ToolKind::Other));
        let call = self.calls.entry(tool_call_id.to_string()).or_insert_with(first);
        let (_, kind) = call.as_mut()?;
        *kind = fields.kind.unwrap_or(*kind);
        let is_served = *kind == ToolKind::Other;
        let take =
            |answers: &mut usize| answers.checked_sub(1).map(|left| *answers = left).is_some();
        match fields.status? {
            ToolCallStatus::Completed => {
                let is_ours = is_served && (take(&mut self.successes) || take(&mut self.failures));
                call.take().filter(|_| !is_ours).map(|(title, _)| Foreign::Ran(title))
            }
            ToolCallStatus::Failed => {
                let is_ours = is_served && take(&mut self.failures);
                call.take().filter(|_| !is_ours).map(|(title, _)| Foreign::Refused(title))
            }
            _ => None,
        }
    }
}

impl<D: Desk> ClientProcess<'_, D> {
    pub(super) async fn note(&self, update: SessionUpdate) -> Result<()> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                let words = self.written(chunk.content)?;
                let mut state = self.state();
                state.said.push_str(&words);
                self.desk.show_reply(&state.said);
                Ok(())
            }
            SessionUpdate::AgentThoughtChunk(chunk) => self.written(chunk.content).map(drop),
            SessionUpdate::ToolCall(call) => {
                // An id may come again, for a new call.
                self.state().witness.calls.remove(&call.tool_call_id.to_string());
                self.judge(call.into()).await
            }
            SessionUpdate::ToolCallUpdate(update) => self.judge(update).await,
            _ => Ok(()),
        }
    }

    fn written(&self, content: ContentBlock) -> Result<String> {
        let ContentBlock::Text(words) = content else { return Ok(String::new()) };
        self.reply_began()?;
        self.state().meter.written += text::tokens(&words.text);
        Ok(words.text)
    }

    async fn judge(&self, update: ToolCallUpdate) -> Result<()> {
        let (client, foreign) = (self.installed.client, self.state().witness.see(update));
        match foreign {
            None => Ok(()),
            Some(Foreign::Refused(title)) => {
                self.desk.record(&text::headline(&title, 80), "", false, None)?;
                if !self.state().meter.reserved {
                    return Ok(());
                }
                // The client goes on without leave, so this stops it a moment late.
                self.settle_call(&title.into())?;
                self.admit().await
            }
            Some(Foreign::Ran(title)) => Err(Error::failed(format!(
                "{client} ran a tool of its own (`{}`), so no tier can be enforced on it",
                text::headline(&title, 80)
            ))
            .hint(
                "A managed setting may switch its tools on. Check what that call did, then go on \
                 with `crewbook resume --model SPEC`.",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_answered_call_may_succeed() {
        let mut witness = Witness::default();
        witness.answered(true);
        let mut see = |id: &str, kind: &str, status: &str| {
            let update = json!({ "toolCallId": id, "title": id, "kind": kind, "status": status });
            witness.see(serde_json::from_value(update).unwrap())
        };
        assert_eq!(see("bash", "execute", "failed"), Some(Foreign::Refused("bash".into())));
        assert_eq!(see("read", "read", "completed"), Some(Foreign::Ran("read".into())));
        assert_eq!(see("crew_Read", "other", "completed"), None);
        assert_eq!(see("crew_Read", "other", "completed"), None);
        assert_eq!(see("crew_Fake", "other", "completed"), Some(Foreign::Ran("crew_Fake".into())));
    }
}
