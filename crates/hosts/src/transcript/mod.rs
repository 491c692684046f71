//! A client's transcript, a line at a time. Only what is listed here is read: most of a file is
//! bookkeeping, and some of that holds the system prompt.

mod claude;
mod codex;

use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use crate::{Client, PREFACE};

/// What one line holds.
#[derive(Debug, Default, PartialEq)]
pub struct Record {
    pub at: Option<Timestamp>,
    /// The folder that the client was in.
    pub folder: Option<String>,
    /// The client's own name for the conversation.
    pub title: Option<String>,
    pub said: Vec<(Voice, String)>,
    pub usage: Option<Tokens>,
    /// The conversation is a subagent's, so its prompts are not the owner's words.
    pub is_subagent: bool,
}

/// A later count under the same name takes the place of an earlier one.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Tokens {
    pub name: String,
    pub input: u64,
    pub output: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    Owner,
    Agent,
    /// A prompt that no person typed: a subagent's brief, or a summary after compaction.
    Brief,
    Command,
    Error,
    Read,
    Changed,
}

impl Voice {
    pub const ALL: [Self; 7] = [
        Self::Owner,
        Self::Agent,
        Self::Brief,
        Self::Command,
        Self::Error,
        Self::Read,
        Self::Changed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Owner => "user",
            Self::Agent => "assistant",
            Self::Brief => "brief",
            Self::Command => "command",
            Self::Error => "error",
            Self::Read => "read",
            Self::Changed => "changed",
        }
    }
}

/// `None` for a line that is neither client's.
pub fn read(line: &Value) -> Option<(Client, Record)> {
    let (client, mut record) = match line.get("payload") {
        Some(payload) => (Client::Codex, codex::read(line["type"].as_str()?, payload)?),
        None => (Client::Claude, claude::read(line)?),
    };
    record.at = line["timestamp"].as_str().and_then(|at| at.parse().ok());
    record
        .said
        .retain(|(_, text)| !text.trim().is_empty() && !text.trim_start().starts_with(PREFACE));
    Some((client, record))
}

/// The start of the name of Claude Code's folder for a project. Other projects may share it.
pub fn claude_folder(project: &Path) -> String {
    let units = project.to_string_lossy().encode_utf16().collect::<Vec<_>>();
    let plain = |unit: &u16| {
        char::from_u32((*unit).into()).filter(char::is_ascii_alphanumeric).unwrap_or('-')
    };
    units.iter().take(200).map(plain).collect()
}

/// The text of a string or of a list of blocks.
fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        blocks => crate::worker::items(blocks)
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
    }
}

/// `text` without the elements that a client adds to a prompt.
fn without_tags(text: &str, tags: &str) -> String {
    let mut text = text.to_owned();
    for tag in tags.split_whitespace().take(if text.contains('<') { usize::MAX } else { 0 }) {
        let close = format!("</{tag}>");
        while let Some(start) = text.find(&format!("<{tag}>")) {
            let Some(length) = text[start..].find(&close) else { break };
            text.replace_range(start..start + length + close.len(), "");
        }
    }
    text.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(line: Value) -> Vec<(&'static str, String)> {
        read(&line).unwrap().1.said.into_iter().map(|(voice, text)| (voice.name(), text)).collect()
    }

    #[test]
    fn only_a_persons_words_are_the_owners() {
        let user = |content: &str, mut line: Value| {
            (line["type"], line["message"]) = ("user".into(), json!({ "content": content }));
            said(line)
        };
        assert_eq!(
            user("Hi<system-reminder>rules</system-reminder>", json!({})),
            [("user", "Hi".into())]
        );
        assert_eq!(user("Go", json!({ "isSidechain": true })), [("brief", "Go".into())]);
        assert_eq!(
            user("<command-name>/fix</command-name><command-args>it</command-args>", json!({})),
            [("user", "/fix it".into())]
        );
        for (content, line) in [
            ("caveat", json!({ "isMeta": true })),
            ("its words", json!({ "origin": { "kind": "task-notification" } })),
            ("<local-command-stdout>x</local-command-stdout>", json!({})),
            ("[Crewbook] Unfinished", json!({})),
        ] {
            assert_eq!(user(content, line), []);
        }
    }

    #[test]
    fn codexs_calls_are_read_in_each_of_their_forms() {
        let item = |payload: Value| said(json!({ "type": "response_item", "payload": payload }));
        let call = json!({
            "type": "function_call",
            "name": "shell",
            "arguments": r#"{"command":["bash","-lc","make"]}"#,
        });
        assert_eq!(item(call), [("command", "make".into())]);
        assert_eq!(
            item(
                json!({ "type": "function_call_output", "output": "Exit code: 0\nOutput:\nfine" })
            ),
            []
        );
        assert_eq!(
            item(json!({ "type": "function_call_output", "output": "Exit code: 2\nOutput:\nbad" })),
            [("error", "bad".into())]
        );
    }
}
