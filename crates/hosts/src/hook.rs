//! What a client gives a hook, and how a hook answers. Codex uses Claude Code's shapes.

use std::path::PathBuf;

use crewbook_folder::text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Client, Native};

/// Larger input is refused unread.
pub const MAX_PAYLOAD_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    /// Claude Code only: every call of a reply has its result, and the next request is due.
    PostToolBatch,
    SubagentStart,
    SubagentStop,
    PreCompact,
    Stop,
    SessionEnd,
    #[serde(other)]
    Other,
}

impl Event {
    /// How many seconds its hook may take. At a stop, the project's checks run.
    pub fn seconds(self) -> u64 {
        if matches!(self, Self::Stop | Self::SubagentStop) { 3600 } else { 30 }
    }

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// The event that a payload names, even if the rest of it cannot be read.
    pub fn named_in(bytes: &[u8]) -> Option<Self> {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1 << 16)]);
        let (_, rest) = start.split_once("\"hook_event_name\"")?;
        serde_json::from_value(rest.split('"').nth(1)?.into()).ok()
    }
}

#[derive(Debug, Deserialize)]
pub struct Payload {
    #[serde(rename = "hook_event_name")]
    pub event: Event,
    #[serde(default)]
    pub session_id: String,
    pub transcript_path: Option<PathBuf>,
    pub agent_transcript_path: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    /// Set inside a subagent.
    pub agent_id: Option<String>,
    /// A profile's name: a subagent's, or that of a main thread started with one.
    pub agent_type: Option<String>,
    #[serde(default)]
    pub tool_name: String,
    #[serde(default)]
    pub tool_input: Value,
    #[serde(default)]
    pub tool_use_id: String,
    #[serde(default)]
    pub tool_response: Value,
    /// Claude Code only: why a tool failed.
    pub error: Option<String>,
    /// Claude Code only, at a stop.
    pub background_tasks: Option<Vec<Value>>,
    pub permission_mode: Option<String>,
    pub last_assistant_message: Option<String>,
    /// What the owner has typed.
    pub prompt: Option<String>,
}

impl Payload {
    pub fn native(&self) -> Native<'_> {
        Native::of(&self.tool_name, &self.tool_input)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// The client's own rules decide.
    Pass,
    /// The call runs, with this input in place of its own if one is given.
    Allow(Option<Value>),
    /// The client's own rules decide on this input.
    Rewrite(Value),
    /// The person at the client decides, on this input if one is given.
    Ask(String, Option<Value>),
    Deny(String),
    /// Text for the model.
    Context(String),
    /// Claude Code ends its turn.
    Halt,
    /// The agent does not stop, and is told why.
    Block(String),
    /// Text for the person at the client.
    Tell(String),
}

/// What the hook's process leaves.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

impl Answer {
    pub fn printed(self, client: Client, event: Event) -> Printed {
        let specific = |mut fields: Value| {
            fields["hookEventName"] = event.name().into();
            json!({ "hookSpecificOutput": fields })
        };
        let decision = |decision: &str, reason: &str| {
            specific(json!({ "permissionDecision": decision, "permissionDecisionReason": reason }))
        };
        let hooks = &client.describe().hooks;
        let output = match self {
            Self::Pass => return Printed::default(),
            Self::Allow(None) if hooks.allows_only_with_input => return Printed::default(),
            Self::Allow(None) => decision("allow", "Crewbook's gate allows it."),
            Self::Rewrite(input) if !hooks.allows_only_with_input => {
                specific(json!({ "updatedInput": input }))
            }
            Self::Allow(Some(input)) | Self::Rewrite(input) => {
                specific(json!({ "permissionDecision": "allow", "updatedInput": input }))
            }
            Self::Ask(reason, input) if hooks.can_ask => {
                let mut asked = decision("ask", &reason);
                if let Some(input) = input {
                    asked["hookSpecificOutput"]["updatedInput"] = input;
                }
                asked
            }
            // A client that cannot ask runs the tool on "ask".
            Self::Ask(reason, _) | Self::Deny(reason) => {
                let stdout = decision("deny", &reason).to_string();
                return Printed { stdout, stderr: reason, code: 2 };
            }
            Self::Context(text) => specific(json!({ "additionalContext": text })),
            Self::Block(reason) => json!({ "decision": "block", "reason": reason }),
            Self::Tell(text) => json!({ "systemMessage": text::harmless(&text) }),
            Self::Halt => json!({ "continue": false }),
        };
        Printed { stdout: output.to_string(), ..Printed::default() }
    }
}

impl Printed {
    /// For input that could not be dealt with. A tool call is refused, and so is what might be one.
    /// No other event is ever blocked.
    pub fn failure(client: Client, payload: &[u8], why: &str) -> Self {
        match Event::named_in(payload) {
            Some(Event::PreToolUse) | None => {
                let reason = format!("Refused: Crewbook cannot judge this call: {why}");
                Answer::Deny(reason).printed(client, Event::PreToolUse)
            }
            Some(_) => Self { stderr: format!("crewbook: {why}"), ..Self::default() },
        }
    }
}

/// An event's entry in a client's settings. `blocks` has a failure of the hook block the event.
pub(crate) fn registration(command: &str, seconds: u64, blocks: bool) -> Value {
    let mut handler = json!({ "type": "command", "command": command, "timeout": seconds });
    if blocks {
        handler["onFailure"] = "block".into();
    }
    json!({ "hooks": [handler] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn junk_blocks_only_what_may_be_a_tool_call() {
        let code =
            |payload: &str| Printed::failure(Client::Claude, payload.as_bytes(), "junk").code;
        assert_eq!(code(r#"{"hook_event_name": "PreToolUse", "tool_in"#), 2);
        assert_eq!(code("\0\0"), 2);
        assert_eq!(code(r#"{"hook_event_name":"PreCompact", "#), 0);
        assert_eq!(code(r#"{"hook_event_name":"NotInventedYet"}"#), 0);
    }

    #[test]
    fn a_question_is_a_refusal_on_codex() {
        let code = |client| Answer::Ask("why".into(), None).printed(client, Event::PreToolUse).code;
        assert_eq!(Client::ALL.map(code), [0, 2]);
    }
}
