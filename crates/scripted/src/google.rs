//! Google's wire, as Gemini CLI speaks it.

use serde_json::{Value, json};

use crate::reply::Ending;
use crate::request::list;
use crate::wire::{Call, halves};
use crate::{ReceivedRequest, Reply, http};

/// The request's body in the shape of Anthropic's, which the accessors read.
pub(crate) fn translate(body: &Value) -> Option<Value> {
    let block = |part: &Value| match (part.get("functionCall"), part.get("functionResponse")) {
        (Some(call), _) => json!({ "type": "tool_use", "id": call["id"] }),
        (_, Some(result)) => {
            let said = result["response"].get("output").unwrap_or(&result["response"]["error"]);
            let bare = said.as_str().and_then(|text| {
                text.strip_prefix("<untrusted_context>\n")?.strip_suffix("\n</untrusted_context>")
            });
            let said = bare.map_or_else(|| said.clone(), Value::from);
            json!({ "tool_use_id": result["id"], "content": said })
        }
        _ => part.clone(),
    };
    let messages = list(body.get("contents")?).map(|content| {
        let role = if content["role"] == "model" { "assistant" } else { "user" };
        json!({ "role": role, "content": Vec::from_iter(list(&content["parts"]).map(block)) })
    });
    let tools = list(&body["tools"]).flat_map(|group| list(&group["functionDeclarations"]));
    Some(json!({
        "system": body["systemInstruction"]["parts"],
        "messages": Vec::from_iter(messages),
        "tools": Vec::from_iter(tools),
    }))
}

/// The answer to what the client asks on its own account: a count, or which model should work.
pub(crate) fn side_call(request: &ReceivedRequest) -> Option<Reply> {
    let body = match request.path.rsplit_once(':')?.1 {
        "countTokens" => json!({ "totalTokens": 100 }),
        "generateContent" => {
            let verdict = json!({
                "reasoning": "Scripted.",
                "model_choice": "flash",
                "complexity_reasoning": "Scripted.",
                "complexity_score": 1,
            });
            let mut whole = chunk(json!([{ "text": verdict.to_string() }]));
            whole["candidates"][0]["finishReason"] = "STOP".into();
            whole
        }
        _ => return None,
    };
    Some(http(200, &body.to_string()).header("content-type", "application/json"))
}

pub(crate) fn encode(reply: &Reply, calls: &[Call]) -> Vec<String> {
    let thought = reply.thinking.iter().map(|(text, _)| json!({ "text": text, "thought": true }));
    let texts = halves(&reply.text).into_iter().filter(|text| !text.is_empty());
    let parts = thought.chain(texts.map(|text| json!({ "text": text })));
    let calls = calls.iter().map(|Call { id, name, arguments }| {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_else(|_| json!({}));
        json!({ "functionCall": { "id": id, "name": name, "args": arguments } })
    });
    let mut last = chunk(calls.collect());
    last["candidates"][0]["finishReason"] = match reply.ending {
        Ending::Length => "MAX_TOKENS".into(),
        Ending::Refusal => "SAFETY".into(),
        _ => "STOP".into(),
    };
    let (input, output) = reply.usage;
    last["usageMetadata"] = json!({
        "promptTokenCount": input,
        "candidatesTokenCount": output,
        "totalTokenCount": input + output,
    });
    let chunks = parts.map(|part| chunk(json!([part]))).chain([last]);
    chunks.map(|chunk| format!("data: {chunk}\n\n")).collect()
}

fn chunk(parts: Value) -> Value {
    json!({ "candidates": [{ "index": 0, "content": { "role": "model", "parts": parts } }] })
}
