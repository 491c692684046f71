//! The turn in which a small model writes an output.
//!
//! Inside a JSON call, and among tool results, such a model mostly copies its input. So it is asked
//! in a plain chat, and its reply becomes the content of `Write`.

use crewbook_folder::{RelPath, markdown};
use crewbook_gate::Tool;
use crewbook_model::{Block, Call, CallResult, Message};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Mould;

pub(super) struct Draft {
    output: RelPath,
    /// What follows the examples.
    chat: Vec<Message>,
    pub(super) pattern: Option<String>,
    pub(super) schema: Option<Value>,
}

/// Shows that the reply is the result alone, with no remarks.
#[derive(Deserialize)]
struct Example {
    prompt: String,
    reply: String,
}

impl Draft {
    pub(super) fn new(
        brief: &str,
        output: &RelPath,
        exchanges: &[(&Call, &CallResult)],
        mould: &Mould,
    ) -> Self {
        let mut sources: Vec<(&str, String)> = Vec::new();
        for (call, result) in exchanges
            .iter()
            .filter(|(call, result)| call.name == Tool::Read.name() && !result.is_error)
        {
            let name = call.input["file_path"].as_str().unwrap_or_default();
            // The last line says how much was read.
            let text = result.text.rsplit_once('\n').map_or("", |(text, _)| text);
            match sources.last_mut() {
                Some((last, so_far)) if *last == name => so_far.extend(["\n", text]),
                _ => sources.push((name, text.to_owned())),
            }
        }
        // Told of a file to write, the model explains how one would do that.
        let ask = brief.replace(output.as_str(), "your reply");
        let prompt = match &sources[..] {
            [(name, text)] => format!("Text:\n{text}\n\n{}", ask.replace(name, "the text")),
            several => several
                .iter()
                .map(|(name, text)| format!("{name}:\n{text}\n\n"))
                .chain([ask])
                .collect(),
        };
        let any_json = || json!({ "anyOf": [{ "type": "object" }, { "type": "array" }] });
        Self {
            output: output.clone(),
            chat: vec![Message::User(prompt)],
            pattern: mould.pattern.clone(),
            schema: mould.is_json.then(any_json),
        }
    }

    pub(super) fn correcting(mut self, earlier: &str, misfit: &str) -> Self {
        self.chat.extend([
            Message::Assistant(vec![Block::Text(earlier.to_owned())]),
            Message::User(format!("That {misfit}. Write it again, and put that right.")),
        ]);
        self
    }

    pub(super) fn messages(&self) -> Vec<Message> {
        let examples: Vec<Example> =
            serde_json::from_str(include_str!("../../assets/drafts.json")).unwrap_or_default();
        let exchange = |Example { prompt, reply }| {
            [Message::User(prompt), Message::Assistant(vec![Block::Text(reply)])]
        };
        examples.into_iter().flat_map(exchange).chain(self.chat.iter().cloned()).collect()
    }

    /// The input of `Write`, without a code fence around the whole. `None` for an empty reply.
    pub(super) fn input(&self, reply: &str) -> Option<Value> {
        let content = markdown::unfenced(reply).unwrap_or(reply).trim();
        (!content.is_empty()).then(|| json!({ "file_path": self.output, "content": content }))
    }
}
