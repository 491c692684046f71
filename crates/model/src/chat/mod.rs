//! OpenAI's chat completions, which most other servers also speak.
//!
//! What a server attaches to a reply is kept in opaque blocks: `{"message": …}` has the fields of
//! the whole message, and `{"call": …}` those of the call that follows it.

mod reply;

use serde_json::{Value, json};

pub(crate) use self::reply::{ATTACHMENTS, read};
use crate::http::items;
use crate::{Block, Call, CallResult, Image, Message, Request, ToolSpec};

/// How the servers that share this form of conversation differ.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// A result is text, so its images follow in a user's message.
    OpenAi,
    /// A result has its own images, and no user's message may follow it.
    Mistral,
    Ollama,
}

pub(crate) fn body(model: &str, request: &Request, dialect: Dialect) -> Value {
    let mut body = json!({
        "model": model,
        "max_completion_tokens": request.max_output,
        "stream": true,
        "stream_options": { "include_usage": true },
    });
    add_conversation(&mut body, request, dialect);
    if let Some(schema) = request.schema {
        body["response_format"] =
            json!({ "type": "json_schema", "json_schema": { "name": "call", "schema": schema } });
    }
    if let Some(effort) = request.effort {
        body["reasoning_effort"] = json!(effort);
    }
    // Behind a gateway such as OpenRouter, Claude still caches only up to a mark.
    if model.contains("claude")
        && let Some([first, .., last]) = body["messages"].as_array_mut().map(Vec::as_mut_slice)
    {
        [first, last].into_iter().for_each(mark_for_cache);
    }
    body
}

pub(crate) fn add_conversation(body: &mut Value, request: &Request, dialect: Dialect) {
    let mut messages = vec![json!({ "role": "system", "content": request.system })];
    for (at, message) in request.messages.iter().enumerate() {
        match message {
            Message::User(text) => add_words(&mut messages, text),
            Message::Assistant(blocks) => messages.push(assistant(blocks, dialect)),
            Message::Results(results) => {
                let mut shown = Vec::new();
                for (result, images) in request.results(at, results) {
                    messages.push(tool(result, &images, dialect));
                    if dialect == Dialect::OpenAi && !images.is_empty() {
                        shown
                            .extend(parts(&format!("The image from call {}:", result.id), &images));
                    }
                }
                if !shown.is_empty() {
                    messages.push(json!({ "role": "user", "content": shown }));
                }
            }
        }
    }
    body["messages"] = messages.into();
    if !request.tools.is_empty() {
        let offer = |ToolSpec { name, description, schema }: &ToolSpec| {
            let function =
                json!({ "name": name, "description": description, "parameters": schema });
            json!({ "type": "function", "function": function })
        };
        body["tools"] = request.tools.iter().map(offer).collect();
    }
}

/// Some servers refuse a user's message after a result, and some after another user's message.
fn add_words(messages: &mut Vec<Value>, text: &str) {
    let last = messages.last_mut().filter(|last| last["role"] == "user" || last["role"] == "tool");
    match last.map(|last| &mut last["content"]) {
        Some(Value::String(earlier)) => earlier.extend(["\n\n", text]),
        Some(Value::Array(earlier)) => earlier.extend(parts(text, &[])),
        _ => messages.push(json!({ "role": "user", "content": text })),
    }
}

fn assistant(blocks: &[Block], dialect: Dialect) -> Value {
    let (mut attached, mut of_call, mut calls) = (&Value::Null, &Value::Null, Vec::new());
    for block in blocks {
        match block {
            Block::Opaque(kept) if kept["message"].is_object() => attached = &kept["message"],
            Block::Opaque(kept) => of_call = &kept["call"],
            Block::Call(made) => {
                calls.push(with(call(made, dialect), of_call));
                of_call = &Value::Null;
            }
            Block::Text(_) => {}
        }
    }
    let said = match Block::text_of(blocks) {
        // Several servers refuse a message that has nothing in it.
        said if said.is_empty() && calls.is_empty() => "[no reply]".to_owned(),
        said => said,
    };
    let mut message = with(json!({ "role": "assistant", "content": said }), attached);
    if let Value::Array(thinking) = &mut message["content"] {
        thinking.extend(parts(&said, &[]).filter(|_| !said.is_empty()));
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

fn call(call: &Call, dialect: Dialect) -> Value {
    let arguments = match dialect {
        Dialect::Ollama => call.object(),
        Dialect::OpenAi | Dialect::Mistral => call.object().to_string().into(),
    };
    let function = json!({ "name": call.name, "arguments": arguments });
    json!({ "id": call.id, "type": "function", "function": function })
}

fn tool(result: &CallResult, images: &[&Image], dialect: Dialect) -> Value {
    let mut message = json!({ "role": "tool", "tool_call_id": result.id, "content": result.text });
    if dialect == Dialect::Ollama {
        message["tool_name"] = json!(result.name);
    }
    match dialect {
        _ if images.is_empty() => {}
        Dialect::OpenAi => {}
        Dialect::Mistral => message["content"] = parts(&result.text, images).collect(),
        Dialect::Ollama => {
            message["images"] = images.iter().map(|image| image.base64.as_str()).collect()
        }
    }
    message
}

fn parts<'a>(text: &str, images: &'a [&Image]) -> impl Iterator<Item = Value> + 'a {
    let image =
        |image: &&Image| json!({ "type": "image_url", "image_url": { "url": image.url() } });
    [json!({ "type": "text", "text": text })].into_iter().chain(images.iter().map(image))
}

fn with(mut object: Value, fields: &Value) -> Value {
    for (name, value) in fields.as_object().into_iter().flatten() {
        object[name] = value.clone();
    }
    object
}

fn mark_for_cache(message: &mut Value) {
    let mut content = match &message["content"] {
        Value::String(text) => parts(text, &[]).collect(),
        content => items(content).to_vec(),
    };
    if let Some(last) = content.last_mut() {
        last["cache_control"] = json!({ "type": "ephemeral" });
    }
    message["content"] = content.into();
}
