//! Ollama's native API, the only one of its APIs that can set the context size.

use crewbook_folder::price::Usage;
use serde_json::{Value, json};

use crate::http::{Events, items, number, text};
use crate::{Block, Call, Fault, OnText, Reply, Request, Stop, Traits, openai};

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
    openai::add_conversation(&mut body, request, Call::object);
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

pub(crate) async fn read(mut events: Events, on_text: OnText<'_>) -> Result<Reply, Fault> {
    let (mut content, mut calls) = (String::new(), Vec::new());
    let last = loop {
        let event = events.next().await?;
        let message = &event["message"];
        content.push_str(text(&message["content"]));
        on_text(text(&message["content"]));
        calls.extend(items(&message["tool_calls"]).iter().map(|call| {
            let (name, arguments) = (&call["function"]["name"], &call["function"]["arguments"]);
            let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
            Block::Call(Call::from_text(text(&call["id"]).into(), text(name).into(), &arguments))
        }));
        if event["done"] == true {
            break event;
        }
    };
    let content = (!content.is_empty()).then_some(Block::Text(content));
    Ok(Reply {
        blocks: content.into_iter().chain(calls).collect(),
        stop: if last["done_reason"] == "length" { Stop::Length } else { Stop::Ended },
        usage: Usage {
            input: number(&last["prompt_eval_count"]),
            output: number(&last["eval_count"]),
            ..Usage::default()
        },
    })
}

/// What `/api/show` says, and `guess` where it says nothing.
pub(crate) fn traits(shown: &Value, guess: Traits, small_billions: f64, local: bool) -> Traits {
    let info = &shown["model_info"];
    let can =
        |what: &str| shown["capabilities"].as_array().map(|all| all.iter().any(|c| c == what));
    let size = info["general.parameter_count"].as_f64();
    let small = can("tools") == Some(false)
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
        thinks: can("thinking").unwrap_or(guess.thinks),
    }
}

pub(crate) fn search_results(found: &Value) -> Vec<Block> {
    let result = |r: &Value| {
        let excerpt = crewbook_folder::text::headline(text(&r["content"]), 400);
        Block::Text(format!("{}\n{}\n{excerpt}\n\n", text(&r["title"]), text(&r["url"])))
    };
    items(&found["results"]).iter().map(result).collect()
}
