//! A reply as each provider streams it.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::reply::Ending;
use crate::{ReceivedRequest, Reply, google};

pub(crate) fn encode(request: &ReceivedRequest, reply: &Reply) -> String {
    // Clients take replies and calls that share an id for one.
    static SERIAL: AtomicUsize = AtomicUsize::new(0);
    let (turn, serial) = (request.turn(), SERIAL.fetch_add(1, Ordering::Relaxed));
    let calls = reply.calls.iter().enumerate();
    let calls: Vec<Call> = calls
        .map(|(at, (name, arguments))| Call {
            id: format!("call_{turn}_{at}_{serial}"),
            name,
            arguments,
        })
        .collect();
    let mut events = match request.path.split('?').next().unwrap_or_default() {
        "/v1/messages" => named(&anthropic(reply, &calls, serial, &request.body["model"])),
        "/v1/responses" if request.is_from("codex") => named(&codex(reply, &calls, serial)),
        "/v1/responses" => named(&responses(reply, &calls, serial, &request.body["model"])),
        "/v1/chat/completions" => openai(reply, &calls),
        path if path.ends_with(":streamGenerateContent") => google::encode(reply, &calls),
        _ => ollama(reply, &calls),
    };
    if matches!(reply.ending, Ending::Cut | Ending::Stalled) {
        events.pop();
    }
    events.concat()
}

pub(crate) struct Call<'a> {
    pub(crate) id: String,
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a str,
}

pub(crate) fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn anthropic(reply: &Reply, calls: &[Call], serial: usize, model: &Value) -> Vec<Value> {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if let Some((thinking, signature)) = &reply.thinking {
        let deltas = vec![
            json!({ "type": "thinking_delta", "thinking": thinking }),
            json!({ "type": "signature_delta", "signature": signature }),
        ];
        blocks.push((json!({ "type": "thinking", "thinking": "", "signature": "" }), deltas));
    }
    if !reply.text.is_empty() {
        let deltas = halves(&reply.text).map(|text| json!({ "type": "text_delta", "text": text }));
        blocks.push((json!({ "type": "text", "text": "" }), deltas.into()));
    }
    for Call { id, name, arguments } in calls {
        let deltas = halves(arguments)
            .map(|part| json!({ "type": "input_json_delta", "partial_json": part }));
        blocks.push((
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            deltas.into(),
        ));
    }

    let usage = json!({ "input_tokens": reply.usage.0, "output_tokens": 1 });
    let message = json!({
        "id": format!("msg_{serial}"),
        "model": model,
        "type": "message",
        "role": "assistant",
        "content": [],
        "usage": usage,
    });
    let mut events =
        vec![json!({ "type": "message_start", "message": message }), json!({ "type": "ping" })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas
                .into_iter()
                .map(|d| json!({ "type": "content_block_delta", "index": index, "delta": d })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let reason = match reply.ending {
        Ending::Length => "max_tokens",
        Ending::Refusal => "refusal",
        _ if calls.is_empty() => "end_turn",
        _ => "tool_use",
    };
    events.push(json!({
        "type": "message_delta",
        "delta": { "stop_reason": reason },
        "usage": { "output_tokens": reply.usage.1 },
    }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn responses(reply: &Reply, calls: &[Call], serial: usize, model: &Value) -> Vec<Value> {
    let mut output = Vec::new();
    if let Some((_, signature)) = &reply.thinking {
        output.push(json!({ "type": "reasoning", "summary": [], "encrypted_content": signature }));
    }
    if !reply.text.is_empty() {
        let part = match reply.ending {
            Ending::Refusal => json!({ "type": "refusal", "refusal": reply.text }),
            _ => json!({ "type": "output_text", "text": reply.text, "annotations": [] }),
        };
        output.push(json!({ "type": "message", "role": "assistant", "content": [part] }));
    }
    output.extend(calls.iter().map(|Call { id, name, arguments }| {
        json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments })
    }));
    for (at, item) in output.iter_mut().enumerate() {
        (item["id"], item["status"]) = (format!("item_{serial}_{at}").into(), "completed".into());
    }
    let usage = json!({ "input_tokens": reply.usage.0, "output_tokens": reply.usage.1 });
    let mut response = json!({ "id": format!("resp_{serial}"), "model": model, "usage": usage });
    let end = if reply.ending == Ending::Length {
        response["incomplete_details"]["reason"] = "max_output_tokens".into();
        "response.incomplete"
    } else {
        "response.completed"
    };
    let pieces =
        halves(&reply.text).map(|it| json!({ "type": "response.output_text.delta", "delta": it }));
    let items =
        output.iter().map(|item| json!({ "type": "response.output_item.done", "item": item }));
    pieces.into_iter().chain(items).chain([json!({ "type": end, "response": response })]).collect()
}

/// The Responses API as Codex uses it. A call named `SPACE.NAME` is a function, and any other
/// takes free text.
fn codex(reply: &Reply, calls: &[Call], serial: usize) -> Vec<Value> {
    let content = json!([{ "type": "output_text", "text": reply.text }]);
    let said = json!({
        "type": "message",
        "role": "assistant",
        "id": format!("msg_{serial}"),
        "content": content,
    });
    let call = |Call { id, name, arguments }: &Call| match name.split_once('.') {
        Some((space, name)) => {
            json!({
                "type": "function_call",
                "call_id": id,
                "namespace": space,
                "name": name,
                "arguments": arguments,
            })
        }
        None => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": arguments })
        }
    };
    let said = (calls.is_empty() || !reply.text.is_empty()).then_some(said);
    let items = said.into_iter().chain(calls.iter().map(call));
    let (id, (input, output)) = (format!("resp_{serial}"), reply.usage);
    let usage =
        json!({ "input_tokens": input, "output_tokens": output, "total_tokens": input + output });
    [json!({ "type": "response.created", "response": { "id": id } })]
        .into_iter()
        .chain(items.map(|item| json!({ "type": "response.output_item.done", "item": item })))
        .chain([json!({ "type": "response.completed", "response": { "id": id, "usage": usage } })])
        .collect()
}

fn named(events: &[Value]) -> Vec<String> {
    events
        .iter()
        .map(|event| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
        })
        .collect()
}

fn openai(reply: &Reply, calls: &[Call]) -> Vec<String> {
    let mut deltas: Vec<Value> = halves(&reply.text).map(|text| json!({ "content": text })).into();
    if let Some((thinking, _)) = &reply.thinking {
        deltas.splice(..0, halves(thinking).map(|text| json!({ "reasoning_content": text })));
    }
    for (index, Call { id, name, arguments }) in calls.iter().enumerate() {
        let [start, rest] = halves(arguments);
        let function = json!({ "name": name, "arguments": start });
        deltas.push(json!({
            "tool_calls": [{ "index": index, "id": id, "type": "function", "function": function }],
        }));
        deltas
            .push(json!({ "tool_calls": [{ "index": index, "function": { "arguments": rest } }] }));
    }
    let reason = match reply.ending {
        Ending::Cut | Ending::Stalled => None,
        Ending::Length => Some("length"),
        Ending::Refusal => Some("content_filter"),
        Ending::Whole if calls.is_empty() => Some("stop"),
        Ending::Whole => Some("tool_calls"),
    };
    let chunks = deltas
        .into_iter()
        .map(|delta| {
            json!({
                "choices": [{ "index": 0, "delta": delta }],
            })
        })
        .chain([
            json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }),
            json!({
                "choices": [],
                "usage": { "prompt_tokens": reply.usage.0, "completion_tokens": reply.usage.1 },
            }),
        ]);
    chunks
        .map(|chunk| format!("data: {chunk}\n\n"))
        .chain(["data: [DONE]\n\n".to_owned()])
        .collect()
}

fn ollama(reply: &Reply, calls: &[Call]) -> Vec<String> {
    let call = |Call { id, name, arguments }: &Call| {
        let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(*arguments));
        json!({
            "role": "assistant",
            "content": "",
            "tool_calls": [{ "id": id, "function": { "name": name, "arguments": arguments } }],
        })
    };
    let texts = halves(&reply.text).map(|text| json!({ "role": "assistant", "content": text }));
    let thinking =
        reply.thinking.iter().map(|(text, _)| json!({ "role": "assistant", "thinking": text }));
    let lines = thinking
        .chain(texts)
        .chain(calls.iter().map(call))
        .map(|message| json!({ "message": message, "done": false }));
    let reason = if reply.ending == Ending::Length { "length" } else { "stop" };
    let last = json!({
        "done": true,
        "done_reason": reason,
        "prompt_eval_count": reply.usage.0,
        "eval_count": reply.usage.1,
    });
    lines.chain([last]).map(|line| format!("{line}\n")).collect()
}
