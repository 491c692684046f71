//! OpenAI's chat completions, which most other servers also speak.

use crewbook_folder::price::Usage;
use serde_json::{Value, json};

use crate::http::{DONE, Events, items, number, text};
use crate::{Block, Call, Fault, Message, OnText, Reply, Request, Stop};

pub(crate) fn body(model: &str, request: &Request) -> Value {
    let mut body = json!({
        "model": model,
        "max_completion_tokens": request.max_output,
        "stream": true,
        "stream_options": { "include_usage": true },
    });
    add_conversation(&mut body, request, |call| call.object().to_string().into());
    if let Some(schema) = request.schema {
        body["response_format"] =
            json!({ "type": "json_schema", "json_schema": { "name": "call", "schema": schema } });
    }
    if let Some(effort) = request.effort {
        body["reasoning_effort"] = json!(effort);
    }
    body
}

/// Ollama takes the same messages and tools, but for the form of a call's `arguments`.
pub(crate) fn add_conversation(body: &mut Value, request: &Request, arguments: fn(&Call) -> Value) {
    let mut messages = vec![json!({ "role": "system", "content": request.system })];
    for message in request.messages {
        match message {
            Message::User(text) => messages.push(json!({ "role": "user", "content": text })),
            Message::Assistant(blocks) => {
                let mut message = json!({ "role": "assistant", "content": Block::text_of(blocks) });
                let call = |c: &Call| {
                    json!({
                        "id": c.id,
                        "type": "function",
                        "function": { "name": c.name, "arguments": arguments(c) },
                    })
                };
                let calls: Vec<Value> = Block::calls_of(blocks).map(call).collect();
                if !calls.is_empty() {
                    message["tool_calls"] = calls.into();
                }
                messages.push(message);
            }
            Message::Results(results) => {
                messages.extend(
                    results.iter().map(
                        |r| json!({ "role": "tool", "tool_call_id": r.id, "content": r.text }),
                    ),
                );
            }
        }
    }
    body["messages"] = messages.into();
    if !request.tools.is_empty() {
        let function = |t: &crate::ToolSpec| {
            json!({
                "name": t.name,
                "description": t.description,
                "parameters": t.schema,
            })
        };
        body["tools"] = request
            .tools
            .iter()
            .map(|t| json!({ "type": "function", "function": function(t) }))
            .collect();
    }
}

#[derive(Default)]
struct Draft {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

pub(crate) async fn read(mut events: Events, on_text: OnText<'_>) -> Result<Reply, Fault> {
    let mut drafts: Vec<Draft> = Vec::new();
    let (mut content, mut usage, mut stop) = (String::new(), Usage::default(), Stop::Ended);
    loop {
        let event = events.next().await.map_err(|fault| Fault { usage, ..fault })?;
        if event == DONE {
            break;
        }
        if let Some(prompt) = event["usage"]["prompt_tokens"].as_u64() {
            let cache_read =
                number(&event["usage"]["prompt_tokens_details"]["cached_tokens"]).min(prompt);
            let output = number(&event["usage"]["completion_tokens"]);
            usage = Usage { input: prompt - cache_read, output, cache_read, ..usage };
        }
        let (choice, delta) = (&event["choices"][0], &event["choices"][0]["delta"]);
        for piece in [text(&delta["content"]), text(&delta["refusal"])] {
            content.push_str(piece);
            on_text(piece);
        }
        for call in items(&delta["tool_calls"]) {
            // Some servers give every call the same index, or none. Then a new id starts the next.
            let (index, id) = (call["index"].as_u64(), text(&call["id"]));
            let continued = drafts.iter().rposition(|draft| {
                draft.index == index && (id.is_empty() || draft.id.is_empty() || draft.id == id)
            });
            let at = continued.unwrap_or(drafts.len());
            drafts.extend(continued.is_none().then(|| Draft { index, ..Draft::default() }));
            let draft = &mut drafts[at];
            for (field, value) in
                [(&mut draft.id, &call["id"]), (&mut draft.name, &call["function"]["name"])]
            {
                if field.is_empty() {
                    field.push_str(text(value));
                }
            }
            draft.arguments.push_str(text(&call["function"]["arguments"]));
        }
        stop = match text(&choice["finish_reason"]) {
            "length" => Stop::Length,
            "content_filter" => Stop::Refused,
            _ if !text(&delta["refusal"]).is_empty() => Stop::Refused,
            _ => stop,
        };
    }
    let calls =
        drafts.into_iter().map(|d| Block::Call(Call::from_text(d.id, d.name, &d.arguments)));
    let content = (!content.is_empty()).then_some(Block::Text(content));
    Ok(Reply { blocks: content.into_iter().chain(calls).collect(), stop, usage })
}
