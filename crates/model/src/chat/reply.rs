//! Reads a streamed chat completion, as each compatible server sends it.

use crewbook_folder::price::Usage;
use serde_json::{Map, Value, json};

use crate::http::{DONE, items, number, text};
use crate::stream::Stream;
use crate::{Block, Call, Fault, Stop};

/// The fields in which servers put a model's reasoning, or its signature. Many refuse the next
/// request unless they get these back.
pub(crate) const ATTACHMENTS: [&str; 7] = [
    "reasoning_content",
    "reasoning",
    "reasoning_details",
    "reasoning_opaque",
    "thinking_blocks",
    "extra_content",
    "provider_specific_fields",
];

#[derive(Default)]
struct Draft {
    said: String,
    attached: Map<String, Value>,
    calls: Vec<CallDraft>,
    is_refusal: bool,
}

#[derive(Default)]
struct CallDraft {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    attached: Map<String, Value>,
}

pub(crate) async fn read(stream: &mut Stream<'_>) -> Result<(Vec<Block>, Stop), Fault> {
    let (mut draft, mut stop) = (Draft::default(), None);
    loop {
        let event = match stream.next().await {
            Ok(Some(event)) if event != DONE => event,
            // Some servers send no end event.
            Err(fault) if stop.is_none() => return Err(fault),
            _ => break,
        };
        let choice = &event["choices"][0];
        let reports = [&event["usage"], &choice["usage"], &event["x_groq"]["usage"]];
        stream.usage = reports.into_iter().find_map(usage).unwrap_or(stream.usage);
        draft.extend(choice.get("delta").unwrap_or(&choice["message"]), stream);
        stop = match text(&choice["finish_reason"]) {
            "" => stop,
            "length" | "model_length" => Some(Stop::Length),
            "content_filter" => Some(Stop::Refused),
            reason @ ("error" | "insufficient_system_resource") => {
                return Err(Fault::transient(format!("the reply ended with `{reason}`")));
            }
            _ => Some(Stop::Ended),
        };
    }
    let stop = if draft.is_refusal { Stop::Refused } else { stop.unwrap_or_default() };
    Ok((draft.finish(), stop))
}

fn usage(reported: &Value) -> Option<Usage> {
    let (prompt, details) =
        (reported["prompt_tokens"].as_u64()?, &reported["prompt_tokens_details"]);
    let cached = [
        &details["cached_tokens"],
        &reported["prompt_cache_hit_tokens"],
        &reported["cached_tokens"],
    ];
    let cache_read = cached.into_iter().find_map(Value::as_u64).unwrap_or(0).min(prompt);
    let written = [&details["cache_write_tokens"], &reported["cache_creation_input_tokens"]];
    let cache_write =
        written.into_iter().find_map(Value::as_u64).unwrap_or(0).min(prompt - cache_read);
    // Gemini counts thinking in the total alone.
    let output = number(&reported["completion_tokens"])
        .max(number(&reported["total_tokens"]).saturating_sub(prompt));
    // With the owner's own key for a model, OpenRouter's cost is only its fee.
    let upstream = reported["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = upstream.filter(|_| reported["is_byok"] == true).unwrap_or(0.0);
    let billed = reported["cost"].as_f64().map(|cost| ((cost + upstream) * 1e6).round() as u64);
    let input = prompt - cache_read - cache_write;
    Some(Usage { input, output, cache_read, cache_write, billed, ..Usage::default() })
}

impl Draft {
    fn extend(&mut self, delta: &Value, stream: &mut Stream) {
        let mut prose = vec![text(&delta["content"]), text(&delta["refusal"])];
        self.is_refusal |= !text(&delta["refusal"]).is_empty();
        // Mistral's content is a list, in which thinking and prose stand side by side.
        for part in items(&delta["content"]) {
            prose.push(text(&part["text"]));
            items(&part["thinking"]).iter().for_each(|piece| stream.count(text(&piece["text"])));
            if part["type"] == "thinking" {
                join(self.attached.entry("content").or_insert(Value::Null), &json!([part]));
            }
        }
        for piece in prose {
            self.said.push_str(piece);
            stream.say(piece);
        }
        stream.count(text(delta.get("reasoning_content").unwrap_or(&delta["reasoning"])));
        attach(&mut self.attached, delta);
        for call in items(&delta["tool_calls"]) {
            self.extend_call(call, stream);
        }
    }

    fn extend_call(&mut self, call: &Value, stream: &mut Stream) {
        // Some servers give every call the same index, or none. Then a new id starts the next.
        let (index, id) = (call["index"].as_u64(), text(&call["id"]));
        let continued = self.calls.iter().rposition(|draft| {
            draft.index == index && (id.is_empty() || draft.id.is_empty() || draft.id == id)
        });
        let at = continued.unwrap_or(self.calls.len());
        self.calls.extend(continued.is_none().then(|| CallDraft { index, ..CallDraft::default() }));
        let (draft, function) = (&mut self.calls[at], &call["function"]);
        for (field, value) in [(&mut draft.id, id), (&mut draft.name, text(&function["name"]))] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        let piece = match &function["arguments"] {
            whole @ Value::Object(_) => &whole.to_string(),
            piece => text(piece),
        };
        draft.arguments.push_str(piece);
        stream.count(piece);
        attach(&mut draft.attached, call);
    }

    fn finish(self) -> Vec<Block> {
        let kept = |of: &str, fields: Map<String, Value>| {
            (!fields.is_empty()).then(|| Block::Opaque(json!({ of: fields })))
        };
        let mut blocks = Vec::from_iter(kept("message", self.attached));
        blocks.extend((!self.said.is_empty()).then_some(Block::Text(self.said)));
        for CallDraft { id, name, arguments, attached, .. } in self.calls {
            blocks.extend(kept("call", attached));
            blocks.push(Block::Call(Call::from_text(id, name, &arguments)));
        }
        blocks
    }
}

fn attach(attached: &mut Map<String, Value>, delta: &Value) {
    for name in ATTACHMENTS.into_iter().filter(|name| !delta[name].is_null()) {
        join(attached.entry(name).or_insert(Value::Null), &delta[name]);
    }
}

/// Adds the next piece of a value that is streamed.
fn join(whole: &mut Value, piece: &Value) {
    match (whole, piece) {
        (_, Value::Null) => {}
        (Value::String(whole), Value::String(piece)) => whole.push_str(piece),
        (Value::Array(whole), Value::Array(pieces)) => {
            for piece in pieces {
                let goes_on = |last: &&mut Value| {
                    ["type", "index"].iter().all(|key| last[key] == piece[key])
                        && piece.is_object()
                        && piece["data"].is_null()
                };
                match whole.last_mut().filter(goes_on) {
                    Some(last) => join(last, piece),
                    None => whole.push(piece.clone()),
                }
            }
        }
        (Value::Object(whole), Value::Object(piece)) => {
            for (name, piece) in piece {
                let field = whole.entry(name).or_insert(Value::Null);
                // A label, such as a type or a signature, comes whole and may come again.
                let is_prose = ["text", "thinking", "summary"].contains(&name.as_str());
                if !is_prose && !text(piece).is_empty() {
                    *field = Value::Null;
                }
                join(field, piece);
            }
        }
        (whole, piece) => *whole = piece.clone(),
    }
}
