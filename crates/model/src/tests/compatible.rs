//! Servers that differ from OpenAI's chat completions. Each stands in for a report or an SDK.

use super::*;

fn streamed(deltas: &[Value], usage: &Value) -> scripted::Reply {
    let chunks = deltas.iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    let last = json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }], "usage": usage });
    scripted::http(
        200,
        &chunks.chain([last]).map(|it| format!("data: {it}\n\n")).collect::<String>(),
    )
}

fn refusal(words: &str) -> scripted::Reply {
    scripted::http(400, &json!({ "error": { "message": words } }).to_string())
}

fn image() -> [Image; 1] {
    [Image { message: 2, result: 0, media_type: "image/png".into(), base64: "AAAA".into() }]
}

#[tokio::test]
async fn what_a_server_attached_goes_back_whole() {
    let detail = |text: &str, signature: &str| json!([{ "type": "reasoning.text", "index": 0, "text": text, "signature": signature }]);
    let thought = |text: &str| json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": text }] }]);
    let signed = json!({ "google": { "thought_signature": "abc" } });
    let function = json!({ "name": "Read", "arguments": { "a": 1 } });
    let deltas = [
        json!({ "reasoning_content": "He", "reasoning_details": detail("He", ""), "content": thought("He") }),
        json!({ "reasoning_content": "ron", "reasoning_details": detail("ron", "s"), "content": thought("ron") }),
        json!({ "content": "Hi", "tool_calls": [{ "id": "1", "function": function, "extra_content": signed }] }),
    ];
    let server = Server::start(move |_| streamed(&deltas, &Value::Null)).unwrap();
    let sent = &second_request(&api("openai", &server), &server, &[]).await["messages"][2];
    assert_eq!(sent["reasoning_content"], "Heron");
    assert_eq!(sent["reasoning_details"], detail("Heron", "s"));
    assert_eq!(sent["content"], json!([thought("Heron")[0], { "type": "text", "text": "Hi" }]));
    assert_eq!(sent["tool_calls"][0]["extra_content"], signed);
    assert_eq!(sent["tool_calls"][0]["function"]["arguments"], "{\"a\":1}");
}

#[tokio::test]
async fn a_parameter_that_is_refused_by_name_is_not_sent_again() {
    let server = Server::start(|request| {
        let (body, forbid) =
            (&request.body, |name| json!({ "loc": ["body", name], "msg": "Extra" }));
        let extra = ["max_completion_tokens", "stream_options"]
            .into_iter()
            .filter(|it| !body[it].is_null());
        match extra.map(forbid).collect::<Vec<_>>() {
            extra if !extra.is_empty() => {
                scripted::http(422, &json!({ "detail": extra }).to_string())
            }
            _ if body["max_tokens"] == 9000 => refusal("The range of max_tokens is [1, 8192]"),
            _ if body["reasoning_effort"] == "xhigh" => refusal("reasoning_effort cannot be xhigh"),
            _ if !body["messages"][2]["reasoning_content"].is_null() => {
                refusal("messages.2: property 'reasoning_content' is unsupported")
            }
            _ => scripted::call("Read", json!({ "reasoning_content": 1 })).thinking("hmm", ""),
        }
    })
    .unwrap();
    let body = second_request(&api("openai", &server), &server, &[]).await;
    assert_eq!((&body["max_tokens"], &body["reasoning_effort"]), (&json!(8192), &json!("high")));
    assert_eq!(
        body["messages"][2]["tool_calls"][0]["function"]["arguments"],
        "{\"reasoning_content\":1}"
    );
    assert_eq!(server.requests().len(), 7);
}

#[tokio::test]
async fn a_refusal_that_no_change_mends_keeps_its_words() {
    let fault = ask("openai", refusal("stream_options is fine, and your account is not")).await;
    assert_eq!(
        fault.unwrap_err().message,
        "HTTP 400: stream_options is fine, and your account is not"
    );
}

#[tokio::test]
async fn only_the_mcp_tool_that_is_refused_is_left_out() {
    for words in ["tools.1.function.parameters: invalid", "Invalid schema for function 'mcp__a__b'"]
    {
        let server = Server::start(move |request| {
            if request.tools().contains(&"mcp__a__b") {
                refusal(words)
            } else {
                scripted::say("hi")
            }
        })
        .unwrap();
        let tools = &["Read", "mcp__a__b", "mcp__a__bc"].map(|name| ToolSpec {
            name: name.into(),
            description: String::new(),
            schema: json!({}),
        });
        api("openai", &server)
            .complete(&Request { tools, ..Request::default() }, &|_| {})
            .await
            .unwrap();
        assert_eq!(server.requests()[1].tools(), ["Read", "mcp__a__bc"]);
    }
}

#[tokio::test]
async fn an_image_goes_where_the_server_takes_it_or_the_model_is_told() {
    let after = async |refuses: fn(&Value) -> Option<&'static str>| {
        let reply =
            move |body: &Value| refuses(body).map_or(scripted::call("Read", json!({})), refusal);
        let server = Server::start(move |request| reply(&request.body)).unwrap();
        let api = api("openai", &server);
        (second_request(&api, &server, &image()).await["messages"].take(), api.sees())
    };
    let (usual, _) = after(|_| None).await;
    assert_eq!(usual[4]["content"][1]["image_url"]["url"], "data:image/png;base64,AAAA");

    let (ordered, sees) =
        after(|body| body["messages"].get(4).map(|_| "Unexpected role 'user' after role 'tool'"))
            .await;
    assert!(sees && ordered[3]["content"][1] == usual[4]["content"][1]);

    let (blind, sees) =
        after(|body| body["messages"].get(4).map(|_| "unknown variant `image_url`")).await;
    assert!(!sees && blind[3]["content"].as_str().unwrap().contains("cannot see images"));
}

#[tokio::test]
async fn usage_is_read_as_each_server_counts_it() {
    let reported = json!({
        "prompt_tokens": 100,
        "completion_tokens": 5,
        "total_tokens": 140,
        "prompt_cache_hit_tokens": 60,
        "prompt_tokens_details": { "cache_write_tokens": 30 },
        "cost": 0.00125,
    });
    let Usage { input, output, cache_read, cache_write, billed, .. } =
        ask("openai", streamed(&[], &reported)).await.unwrap().usage;
    assert_eq!((input, output, cache_read, cache_write, billed), (10, 40, 60, 30, Some(1250)));
}

#[test]
fn no_users_message_follows_a_result_or_another_and_claude_gets_cache_marks() {
    let result =
        CallResult { id: "1".into(), name: "Read".into(), text: "ok".into(), is_error: false };
    let messages = &[
        Message::User("a".into()),
        Message::User("b".into()),
        Message::Assistant(Vec::new()),
        Message::Results(vec![result]),
        Message::User("c".into()),
    ];
    let request = Request { messages, ..Request::default() };
    let sent =
        chat::body("anthropic/claude-sonnet-5.6", &request, chat::Dialect::OpenAi)["messages"]
            .take();
    let marked =
        json!([{ "type": "text", "text": "ok\n\nc", "cache_control": { "type": "ephemeral" } }]);
    assert_eq!([&sent[1]["content"], &sent[2]["content"]], ["a\n\nb", "[no reply]"]);
    assert_eq!((&sent[3]["content"], sent.get(4)), (&marked, None));
}
