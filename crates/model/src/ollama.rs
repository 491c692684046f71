//! Ollama's native API, the only one of its APIs that can set the context size.

use serde_json::{Value, json};

use crate::chat::{self, Dialect};
use crate::http::{items, number, text};
use crate::stream::Stream;
use crate::{Block, Call, Fault, Request, Stop, Traits};

/// `OLLAMA_HOST` may leave out the scheme and the port.
pub(crate) fn base_url(host: &str) -> String {
    match host.trim() {
        host if host.contains("://") => host.to_owned(),
        "ollama.com" => "https://ollama.com".to_owned(),
        host if host.starts_with(':') => format!("http://127.0.0.1{host}"),
        host if host.rsplit(']').next().is_some_and(|end| end.contains(':')) => {
            format!("http://{host}")
        }
        host => format!("http://{host}:11434"),
    }
}

pub(crate) fn body(model: &str, request: &Request) -> Value {
    let mut body = json!({
        "model": model,
        "stream": true,
        // Otherwise it drops the oldest messages without a word.
        "truncate": false,
        "shift": false,
        "options": { "num_ctx": request.context, "num_predict": request.max_output },
    });
    chat::add_conversation(&mut body, request, Dialect::Ollama);
    if let Some(schema) = request.schema {
        body["format"] = schema.clone();
        body["options"]["temperature"] = 0.into();
        body["options"]["repeat_penalty"] = 1.into();
        body["think"] = false.into();
    }
    if request.effort.is_some() {
        body["think"] = true.into();
    }
    body
}

pub(crate) async fn read(stream: &mut Stream<'_>) -> Result<(Vec<Block>, Stop), Fault> {
    let (mut said, mut thinking, mut calls) = (String::new(), String::new(), Vec::new());
    let mut stop = Stop::Ended;
    while let Some(event) = stream.next().await? {
        let message = &event["message"];
        said.push_str(text(&message["content"]));
        stream.say(text(&message["content"]));
        thinking.push_str(text(&message["thinking"]));
        stream.count(text(&message["thinking"]));
        for call in items(&message["tool_calls"]) {
            let (name, arguments) = (&call["function"]["name"], &call["function"]["arguments"]);
            let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
            stream.count(&arguments);
            calls.push(Call::from_text(text(&call["id"]).into(), text(name).into(), &arguments));
        }
        if event["done"] == true {
            stream.usage.input = number(&event["prompt_eval_count"]);
            stream.usage.output = number(&event["eval_count"]);
            stop = if event["done_reason"] == "length" { Stop::Length } else { Stop::Ended };
            break;
        }
    }
    let thought = || Block::Opaque(json!({ "message": { "thinking": thinking } }));
    let blocks = (!thinking.is_empty()).then(thought).into_iter();
    let blocks = blocks.chain((!said.is_empty()).then_some(Block::Text(said)));
    Ok((blocks.chain(calls.into_iter().map(Block::Call)).collect(), stop))
}

/// `None` if `/api/show` has not said.
pub(crate) fn can(shown: &Value, what: &str) -> Option<bool> {
    shown["capabilities"].as_array().map(|all| all.iter().any(|can| can == what))
}

/// What `/api/show` says, and `guess` where it says nothing.
pub(crate) fn traits(shown: &Value, guess: Traits, small_billions: f64, local: bool) -> Traits {
    let info = &shown["model_info"];
    let size = info["general.parameter_count"].as_f64();
    let small = can(shown, "tools") == Some(false)
        || size.map_or(guess.small, |size| size <= small_billions * 1e9);
    // A window costs memory on the owner's machine, whether or not it is filled.
    let affordable = match (small, local) {
        (true, _) => 8192,
        (false, true) => 32_768,
        (false, false) => 128_000,
    };
    let longest = info[format!("{}.context_length", text(&info["general.architecture"]))].as_u64();
    let context = longest.map_or(guess.context, |longest| longest.clamp(2048, affordable));
    Traits {
        context,
        max_output: (context / 4).min(16_000),
        small,
        thinks: can(shown, "thinking").unwrap_or(guess.thinks),
    }
}

pub(crate) fn search_results(found: &Value) -> Vec<Block> {
    let result = |r: &Value| {
        let excerpt = crewbook_folder::text::headline(text(&r["content"]), 400);
        Block::Text(format!("{}\n{}\n{excerpt}\n\n", text(&r["title"]), text(&r["url"])))
    };
    items(&found["results"]).iter().map(result).collect()
}
