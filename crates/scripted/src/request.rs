use std::io::{self, Read};

use serde_json::Value;

/// A request as it arrived. The accessors read every format.
#[derive(Debug, Clone)]
pub struct ReceivedRequest {
    pub path: String,
    headers: Vec<(String, String)>,
    pub body: Value,
    /// The body in a shape that the accessors read, if it came in another.
    translated: Option<Value>,
}

impl ReceivedRequest {
    pub(crate) fn read(stream: &mut impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        let (mut request, start) = loop {
            let mut chunk = [0; 8192];
            match stream.read(&mut chunk)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                length => bytes.extend_from_slice(&chunk[..length]),
            }
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut head = httparse::Request::new(&mut headers);
            if let httparse::Status::Complete(start) =
                head.parse(&bytes).map_err(io::Error::other)?
            {
                let pair = |h: &httparse::Header| {
                    (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into_owned())
                };
                let headers = head.headers.iter().map(pair).collect();
                break (
                    Self {
                        path: head.path.unwrap_or_default().to_owned(),
                        headers,
                        body: Value::Null,
                        translated: None,
                    },
                    start,
                );
            }
        };
        let length: usize =
            request.header("content-length").and_then(|n| n.parse().ok()).unwrap_or(0);
        stream.take((start + length).saturating_sub(bytes.len()) as u64).read_to_end(&mut bytes)?;
        if length > 0 {
            request.body = serde_json::from_slice(&bytes[start..])?;
            request.translated = crate::google::translate(&request.body);
        }
        Ok(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn is_from(&self, client: &str) -> bool {
        self.header("user-agent").is_some_and(|agent| agent.starts_with(client))
    }

    pub fn is_model_call(&self) -> bool {
        let is_aside = ["count_tokens", ":countTokens", ":generateContent"]
            .iter()
            .any(|call| self.path.contains(call));
        self.messages().len() > 0 && !is_aside
    }

    pub fn system(&self) -> String {
        let instructions =
            self.messages().filter(|m| m["role"] == "system" || m["role"] == "developer");
        let parts = ["system", "instructions"]
            .iter()
            .filter_map(|name| self.readable().get(name))
            .chain(instructions.map(|m| &m["content"]));
        parts.map(text_of).collect::<Vec<_>>().join("\n")
    }

    /// The name that the briefing gives the agent.
    pub fn agent(&self) -> String {
        let system = self.system();
        let named = system.split_once("You are `").and_then(|(_, rest)| rest.split_once('`'));
        named.map_or("", |(name, _)| name).to_owned()
    }

    /// The first user message, which holds the task, or the one with which a follow-up took over.
    pub fn task(&self) -> String {
        if let Some((_, task)) = self.next_task() {
            return task;
        }
        // Clients put notes of their own before it, each in a tag.
        let said = self.messages().filter(|m| m["role"] == "user").map(|m| &m["content"]);
        let mut parts = said
            .flat_map(|content| {
                content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
            })
            .map(text_of);
        parts
            .find(|text| {
                !["<system-reminder>", "<environment_context>", "<session_context>"]
                    .iter()
                    .any(|tag| text.starts_with(tag))
            })
            .unwrap_or_default()
    }

    /// Whether the task goes on with an earlier one's conversation.
    pub fn is_follow_up(&self) -> bool {
        self.next_task().is_some()
    }

    /// The position and the words of the latest follow-up.
    fn next_task(&self) -> Option<(usize, String)> {
        let mut said = self.messages().enumerate().filter(|(_, m)| m["role"] == "user").rev();
        said.find_map(|(at, message)| {
            let text = text_of(&message["content"]);
            Some((at, text[text.find("<next-task>")?..].to_owned()))
        })
    }

    /// How many of the script's replies the task already has.
    pub fn turn(&self) -> usize {
        let start = self.next_task().map_or(0, |(at, _)| at);
        // In the Responses API, a reply's words and each of its calls are items of their own.
        let parts = Vec::from_iter(self.messages().skip(start));
        let is_one = |a: &&Value, b: &&Value| {
            let joins = match self.is_from("codex") {
                true => a["type"] == "message",
                false => self.body["instructions"].is_string(),
            };
            joins && is_scripted(a) == is_scripted(b)
        };
        parts.chunk_by(is_one).filter(|reply| is_scripted(reply[0])).count()
    }

    /// All that follows the last reply: tool results, and reminders.
    pub fn news(&self) -> String {
        let since = self
            .messages()
            .rev()
            .take_while(|m| !is_scripted(m))
            .filter(|m| m["role"] != "system" && m["role"] != "developer");
        let mut news: Vec<String> =
            since.map(|m| text_of(m.get("output").unwrap_or(&m["content"]))).collect();
        news.reverse();
        news.join("\n")
    }

    /// The names of the tools that are offered.
    pub fn tools(&self) -> Vec<&str> {
        list(&self.readable()["tools"])
            .filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()))
            .collect()
    }

    fn messages(&self) -> std::slice::Iter<'_, Value> {
        list(self.body.get("input").unwrap_or(&self.readable()["messages"]))
    }

    fn readable(&self) -> &Value {
        self.translated.as_ref().unwrap_or(&self.body)
    }

    /// The real APIs reject a conversation that has one.
    pub(crate) fn unanswered_call(&self) -> Option<&str> {
        let parts = || {
            self.messages()
                .flat_map(|m| list(&m["content"]).chain(list(&m["tool_calls"])).chain([m]))
        };
        let answered: std::collections::HashSet<&str> = parts()
            .filter_map(|part| part["tool_use_id"].as_str().or(part["tool_call_id"].as_str()))
            .collect();
        let calls = parts().filter(|part| part["type"] == "tool_use" || part["type"] == "function");
        calls.filter_map(|call| call["id"].as_str()).find(|id| !answered.contains(id))
    }
}

/// Claude Code makes up a reply where a resumed conversation lacks one.
fn is_scripted(message: &Value) -> bool {
    let is_filler = || {
        [crate::dialect::WAITING, "No response requested."]
            .contains(&text_of(&message["content"]).as_str())
    };
    (message["role"] == "assistant" && !is_filler())
        || message["type"] == "custom_tool_call"
        || message["type"] == "function_call"
}

pub(crate) fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        block => block.get("text").or(block.get("content")).map(text_of).unwrap_or_default(),
    }
}
