//! The Anthropic Messages API.

use std::collections::BTreeMap;

use crewbook_folder::price::Usage;
use serde_json::{Map, Value, json};

use crate::http::{items, number, text};
use crate::stream::Stream;
use crate::{Block, Call, CallResult, Fault, FaultKind, Image, Message, Reply, Request, Stop};

/// The longest reply to a search. A model that thinks spends much of it before it searches.
pub const SEARCH_OUTPUT: u64 = 8000;

pub(crate) fn body(model: &str, request: &Request) -> Value {
    let cached = json!({ "type": "ephemeral" });
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for at in 0..request.messages.len() {
        let (role, content) = message(request, at);
        match messages.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(content),
            _ if content.is_empty() => {}
            _ => messages.push((role, content)),
        }
    }
    // One mark keeps the tools and the briefing for other tasks, and one the conversation so far.
    if let Some(last) =
        messages.iter_mut().rfind(|(role, _)| *role == "user").and_then(|(_, c)| c.last_mut())
    {
        last["cache_control"] = cached.clone();
    }
    let messages =
        messages.into_iter().map(|(role, content)| json!({ "role": role, "content": content }));
    let mut body = json!({
        "model": model,
        "max_tokens": request.max_output,
        "stream": true,
        "system": [{ "type": "text", "text": request.system, "cache_control": cached }],
        "messages": messages.collect::<Value>(),
    });
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools
            .map(|t| {
                json!({
                    "name": t.name,
                    "description": t.description,
                    "input_schema": t.schema,
                })
            })
            .collect();
    }
    if let Some(schema) = request.schema {
        body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
    }
    match request.effort {
        Some(effort) if !needs_thinking_budget(model) => {
            body["thinking"] = json!({ "type": "adaptive" });
            body["output_config"]["effort"] = json!(effort);
        }
        Some(_) if request.max_output >= 2048 => {
            body["thinking"] =
                json!({ "type": "enabled", "budget_tokens": request.max_output / 2 });
        }
        _ => {}
    }
    body
}

/// Models before 4.6 take a budget, and later ones reject it.
fn needs_thinking_budget(model: &str) -> bool {
    ["claude-3", "-4-0", "-4-1", "-4-5", "-4-2025"].iter().any(|old| model.contains(old))
}

fn message(request: &Request, at: usize) -> (&'static str, Vec<Value>) {
    let block = |block: &Block| match block {
        Block::Text(text) if text.trim().is_empty() => None,
        Block::Text(text) => Some(json!({ "type": "text", "text": text })),
        Block::Call(call) => Some(
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.object() }),
        ),
        Block::Opaque(block) => Some(block.clone()),
    };
    match &request.messages[at] {
        Message::User(text) => ("user", vec![json!({ "type": "text", "text": text })]),
        Message::Assistant(blocks) => ("assistant", blocks.iter().filter_map(block).collect()),
        Message::Results(results) => ("user", request.results(at, results).map(result).collect()),
    }
}

fn result((result, images): (&CallResult, Vec<&Image>)) -> Value {
    let shown = images.iter().map(|Image { media_type, base64, .. }| {
        let source = json!({ "type": "base64", "media_type": media_type, "data": base64 });
        json!({ "type": "image", "source": source })
    });
    let content = if images.is_empty() {
        json!(result.text)
    } else {
        [json!({ "type": "text", "text": result.text })].into_iter().chain(shown).collect()
    };
    json!({
        "type": "tool_result",
        "tool_use_id": result.id,
        "content": content,
        "is_error": result.is_error,
    })
}

pub(crate) async fn read(stream: &mut Stream<'_>) -> Result<(Vec<Block>, Stop), Fault> {
    let (mut drafts, mut reason) = (BTreeMap::<u64, Draft>::new(), String::new());
    while let Some(event) = stream.next().await? {
        match text(&event["type"]) {
            "message_start" => count(&mut stream.usage, &event["message"]["usage"]),
            "content_block_start" => {
                let block = event["content_block"].as_object().cloned().unwrap_or_default();
                drafts.insert(number(&event["index"]), Draft { block, input: String::new() });
            }
            "content_block_delta" => {
                let delta = &event["delta"];
                drafts.entry(number(&event["index"])).and_modify(|draft| draft.extend(delta));
                stream.say(text(&delta["text"]));
                stream.count(text(&delta["thinking"]));
                stream.count(text(&delta["partial_json"]));
            }
            "message_delta" => {
                count(&mut stream.usage, &event["usage"]);
                reason = text(&event["delta"]["stop_reason"]).to_owned();
            }
            "message_stop" => break,
            _ => {}
        }
    }
    let failed = |kind, message| Err(Fault::new(kind, message));
    let stop = match reason.as_str() {
        "max_tokens" => Stop::Length,
        "pause_turn" => Stop::Paused,
        "refusal" => Stop::Refused,
        "model_context_window_exceeded" => {
            return failed(FaultKind::Overflow, "the context window is full");
        }
        "schema_enforcement_failed" => {
            return failed(FaultKind::Transient { wait: None }, "the reply broke its schema");
        }
        _ => Stop::Ended,
    };
    Ok((drafts.into_values().map(Draft::finish).collect(), stop))
}

/// Counts are cumulative, and an event has only those that it knows.
fn count(usage: &mut Usage, reported: &Value) {
    for (field, value) in [
        (&mut usage.input, &reported["input_tokens"]),
        (&mut usage.output, &reported["output_tokens"]),
        (&mut usage.cache_read, &reported["cache_read_input_tokens"]),
        (&mut usage.cache_write, &reported["cache_creation_input_tokens"]),
        (&mut usage.searches, &reported["server_tool_use"]["web_search_requests"]),
    ] {
        *field = value.as_u64().unwrap_or(*field);
    }
}

struct Draft {
    block: Map<String, Value>,
    input: String,
}

impl Draft {
    fn extend(&mut self, delta: &Value) {
        self.input.push_str(text(&delta["partial_json"]));
        for field in ["text", "thinking", "signature"] {
            if let Some(piece) = delta[field].as_str()
                && let Value::String(so_far) = self.block.entry(field).or_insert_with(|| "".into())
            {
                so_far.push_str(piece);
            }
        }
    }

    fn finish(self) -> Block {
        let mut block = Value::Object(self.block);
        let input = if self.input.is_empty() { block["input"].to_string() } else { self.input };
        match text(&block["type"]) {
            "text" => Block::Text(text(&block["text"]).to_owned()),
            "tool_use" => Block::Call(Call::from_text(
                text(&block["id"]).into(),
                text(&block["name"]).into(),
                &input,
            )),
            _ => {
                if let Ok(input @ Value::Object(_)) = serde_json::from_str(&input) {
                    block["input"] = input;
                }
                Block::Opaque(block)
            }
        }
    }
}

/// A search is a call of its own, so that it passes the gate and the budget like any other.
pub(crate) fn search_body(model: &str, query: &str) -> Value {
    json!({
        "model": model,
        "max_tokens": SEARCH_OUTPUT,
        "stream": true,
        "system": "Search the web once for the user's query, and say briefly what each result holds.",
        "messages": [{ "role": "user", "content": query }],
        "tools": [{ "type": "web_search_20250305", "name": "web_search", "max_uses": 1 }],
    })
}

pub(crate) fn search_results(reply: Reply) -> Reply {
    let readable = |block: Block| match block {
        Block::Opaque(found) => {
            let results = items(&found["content"]).iter();
            Block::Text(
                results
                    .map(|r| format!("\n{}\n{}\n", text(&r["title"]), text(&r["url"])))
                    .collect(),
            )
        }
        other => other,
    };
    Reply { blocks: reply.blocks.into_iter().map(readable).collect(), ..reply }
}
