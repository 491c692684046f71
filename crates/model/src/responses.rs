//! OpenAI's Responses API. Nothing is stored there, so each request carries the earlier reasoning.
//!
//! A reasoning item is kept whole in an opaque block. For a message or a call, such a block has the
//! item's other fields, since the API matches reasoning to the ids of what followed it.

use crewbook_folder::price::Usage;
use serde_json::{Value, json};

use crate::http::{items, number, text};
use crate::stream::Stream;
use crate::{Block, Call, CallResult, Fault, Image, Message, Request, Stop, ToolSpec};

/// The API refuses a lower limit.
const SHORTEST_REPLY: u64 = 16;

pub(crate) fn body(model: &str, request: &Request) -> Value {
    let mut input = Vec::new();
    for (at, message) in request.messages.iter().enumerate() {
        match message {
            Message::User(text) => input.push(json!({ "role": "user", "content": text })),
            Message::Assistant(blocks) => input.extend(sent_back(blocks)),
            Message::Results(results) => input.extend(request.results(at, results).map(result)),
        }
    }
    let mut body = json!({
        "model": model,
        "instructions": request.system,
        "input": input,
        "max_output_tokens": request.max_output.max(SHORTEST_REPLY),
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
    });
    if !request.tools.is_empty() {
        // In the strict mode, which is the default, no field can be optional.
        let offer = |ToolSpec { name, description, schema }: &ToolSpec| {
            json!({
                "type": "function",
                "name": name,
                "description": description,
                "parameters": schema,
                "strict": false,
            })
        };
        body["tools"] = request.tools.iter().map(offer).collect();
    }
    if let Some(schema) = request.schema {
        body["text"]["format"] =
            json!({ "type": "json_schema", "name": "call", "schema": schema, "strict": false });
    }
    if let Some(effort) = request.effort {
        body["reasoning"]["effort"] = json!(effort);
    }
    body
}

fn sent_back(blocks: &[Block]) -> Vec<Value> {
    let (mut sent, mut fields) = (Vec::new(), None);
    for block in blocks {
        match block {
            Block::Opaque(item) if item["type"] == "reasoning" => sent.push(item.clone()),
            Block::Opaque(item) => {
                fields = Some(item.clone()).filter(|item| item["type"].is_string())
            }
            Block::Text(text) => sent.push(match fields.take() {
                Some(mut item) => {
                    item["content"] =
                        json!([{ "type": "output_text", "text": text, "annotations": [] }]);
                    item
                }
                None => json!({ "role": "assistant", "content": text }),
            }),
            Block::Call(call) => {
                let mut item = fields.take().unwrap_or_else(|| json!({ "type": "function_call" }));
                (item["call_id"], item["name"]) = (json!(call.id), json!(call.name));
                item["arguments"] = call.object().to_string().into();
                sent.push(item);
            }
        }
    }
    // Reasoning that led to nothing is refused.
    while sent.pop_if(|item| item["type"] == "reasoning").is_some() {}
    sent
}

fn result((result, images): (&CallResult, Vec<&Image>)) -> Value {
    let shown =
        images.iter().map(|image| json!({ "type": "input_image", "image_url": image.url() }));
    let output = if images.is_empty() {
        json!(result.text)
    } else {
        [json!({ "type": "input_text", "text": result.text })].into_iter().chain(shown).collect()
    };
    json!({ "type": "function_call_output", "call_id": result.id, "output": output })
}

pub(crate) async fn read(stream: &mut Stream<'_>) -> Result<(Vec<Block>, Stop), Fault> {
    let (mut output, mut stop) = (Vec::new(), Stop::Ended);
    while let Some(mut event) = stream.next().await? {
        let response = &event["response"];
        stream.usage = usage(&response["usage"]).unwrap_or(stream.usage);
        match text(&event["type"]) {
            "response.output_text.delta" => stream.say(text(&event["delta"])),
            "response.output_item.done" => output.push(event["item"].take()),
            "error" => return Err(Fault::from_event(&event)),
            "response.failed" => return Err(Fault::from_event(response)),
            end @ ("response.completed" | "response.incomplete") => {
                stop = match text(&response["incomplete_details"]["reason"]) {
                    _ if end == "response.completed" => Stop::Ended,
                    "content_filter" => Stop::Refused,
                    _ => Stop::Length,
                };
                // A gateway may seal the reasoning only here.
                if let whole @ [_, ..] = items(&response["output"]) {
                    output = whole.to_vec();
                }
                break;
            }
            _ => stream.count(text(&event["delta"])),
        }
    }
    let mut parts = output.iter().flat_map(|item| items(&item["content"]));
    let stop = if parts.any(|part| part["type"] == "refusal") { Stop::Refused } else { stop };
    Ok((output.into_iter().flat_map(blocks_of).collect(), stop))
}

fn blocks_of(mut item: Value) -> Vec<Block> {
    let Some(fields) = item.as_object_mut() else { return Vec::new() };
    // The API takes no null where it gives one.
    fields.retain(|_, value| !value.is_null());
    let kind = fields.get("type").map_or("", text).to_owned();
    let mut take = |name: &str| fields.shift_remove(name).unwrap_or_default();
    let block = match kind.as_str() {
        "reasoning" => return vec![Block::Opaque(item)],
        "message" => {
            let content = take("content");
            let words = items(&content).iter().flat_map(|part| [&part["text"], &part["refusal"]]);
            Block::Text(words.map(text).collect())
        }
        "function_call" => {
            let [id, name, arguments] = ["call_id", "name", "arguments"].map(take);
            Block::Call(Call::from_text(text(&id).into(), text(&name).into(), text(&arguments)))
        }
        _ => return Vec::new(),
    };
    vec![Block::Opaque(item), block]
}

fn usage(reported: &Value) -> Option<Usage> {
    let (prompt, details) = (reported["input_tokens"].as_u64()?, &reported["input_tokens_details"]);
    let cache_read = number(&details["cached_tokens"]).min(prompt);
    let cache_write = number(&details["cache_write_tokens"]).min(prompt - cache_read);
    let (input, output) = (prompt - cache_read - cache_write, number(&reported["output_tokens"]));
    Some(Usage { input, output, cache_read, cache_write, ..Usage::default() })
}
