mod compatible;

use std::time::Duration;

use crewbook_folder::config::OpenAiApi;
use crewbook_folder::price::Usage;
use crewbook_folder::profile::Effort;
use crewbook_scripted::{self as scripted, Server};
use serde_json::{Value, json};

use super::*;

const PROVIDERS: [&str; 4] = ["anthropic", "openai", "responses", "ollama"];

fn api(provider: &str, server: &Server) -> Api {
    let endpoint = Endpoint {
        base_url: Some(server.url()),
        key: Some("dummy".into()),
        stall: Some(Duration::from_secs(1)),
        api: (provider == "responses").then_some(OpenAiApi::Responses),
        ..Endpoint::default()
    };
    let provider = provider.replace("responses", "openai");
    Api::new(format!("{provider}:m").parse().unwrap(), endpoint).unwrap()
}

async fn ask(provider: &str, reply: scripted::Reply) -> Result<Reply, Fault> {
    let server = Server::start(move |_| reply.clone()).unwrap();
    let request =
        Request { system: "s", messages: &[Message::User("hi".into())], ..Request::default() };
    api(provider, &server).complete(&request, &|_| {}).await
}

#[tokio::test]
async fn text_and_calls_survive_any_split_of_the_stream() {
    for provider in PROVIDERS {
        let script = scripted::say("Łódź 🦀")
            .and("Read", json!({ "file_path": "é.txt" }))
            .and("Glob", json!({}));
        let reply = ask(provider, script.using(100, 7)).await.unwrap();
        let calls: Vec<_> =
            Block::calls_of(&reply.blocks).map(|c| (c.name.as_str(), c.input.clone())).collect();
        assert_eq!(Block::text_of(&reply.blocks), "Łódź 🦀");
        assert_eq!(calls, [("Read", json!({ "file_path": "é.txt" })), ("Glob", json!({}))]);
        assert_eq!((reply.usage.prompt(), reply.usage.output), (100, 7));
    }
}

#[tokio::test]
async fn a_stream_without_its_end_event_has_failed() {
    for provider in PROVIDERS {
        for reply in [scripted::say("hi").cut(), scripted::say("hi").stalled()] {
            assert_eq!(
                ask(provider, reply).await.unwrap_err().kind,
                FaultKind::Transient { wait: None }
            );
        }
    }
}

#[tokio::test]
async fn faults_are_told_apart() {
    use FaultKind::*;
    let after = |millis| Transient { wait: Some(Duration::from_millis(millis)) };
    let error = |status, body: &str| scripted::http(status, body);
    for (reply, expected) in [
        (error(429, "").header("retry-after", "2"), after(2000)),
        (error(429, "").header("retry-after", "2").header("retry-after-ms", "250"), after(250)),
        (error(503, "").header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"), after(0)),
        (error(529, "Overloaded"), Transient { wait: None }),
        (error(500, "").header("x-should-retry", "false"), Fatal),
        (
            error(429, r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#),
            SpendLimit,
        ),
        (error(429, r#"{"error":{"code":"insufficient_quota"}}"#), SpendLimit),
        (
            error(400, r#"{"error":{"message":"request exceeds the available context size"}}"#),
            Overflow,
        ),
        (error(401, ""), Unauthorised),
        (error(307, "").header("location", "/elsewhere"), Fatal),
        (
            error(200, "data: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}\n\n"),
            Transient { wait: None },
        ),
    ] {
        assert_eq!(ask("anthropic", reply).await.unwrap_err().kind, expected);
    }
}

#[tokio::test]
async fn thinking_goes_back_as_it_came_and_the_prefix_is_cached() {
    let server =
        Server::start(|_| scripted::call("Read", json!({})).thinking("hmm", "signed")).unwrap();
    let body = second_request(&api("anthropic", &server), &server, &[]).await;
    assert_eq!(
        body["messages"][1]["content"][0],
        json!({ "type": "thinking", "thinking": "hmm", "signature": "signed" })
    );
    assert_eq!(
        (&body["thinking"]["type"], &body["output_config"]["effort"]),
        (&json!("adaptive"), &json!("xhigh"))
    );
    assert_eq!(body["system"][0]["cache_control"]["type"], "ephemeral");
    assert_eq!(body["messages"][2]["content"][0]["cache_control"]["type"], "ephemeral");
}

#[tokio::test]
async fn cached_tokens_are_not_counted_twice() {
    let stream = "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":100,\"completion_tokens\":5,\
        \"prompt_tokens_details\":{\"cached_tokens\":80}}}\r\n\r\ndata: [DONE]";
    let usage = ask("openai", scripted::http(200, stream)).await.unwrap().usage;
    assert_eq!(usage, Usage { input: 20, output: 5, cache_read: 80, ..Usage::default() });
}

#[tokio::test]
async fn ollama_is_given_the_context_size_and_the_key_and_may_drop_nothing() {
    let server = Server::start(|_| scripted::say("hi")).unwrap();
    let request = Request { context: 4096, ..Request::default() };
    api("ollama", &server).complete(&request, &|_| {}).await.unwrap();
    let sent = &server.requests()[0];
    assert_eq!(
        (&sent.body["options"]["num_ctx"], &sent.body["truncate"]),
        (&json!(4096), &json!(false))
    );
    assert_eq!(sent.header("authorization"), Some("Bearer dummy"));
}

#[tokio::test]
async fn a_reply_that_ignores_its_limit_is_cut_off_and_charged() {
    for provider in PROVIDERS {
        let reply = ask(provider, scripted::say(&"word ".repeat(2000))).await.unwrap();
        assert_eq!(reply.stop, Stop::Length, "{provider}");
        assert!(reply.usage.estimated && (1000..2000).contains(&reply.usage.output), "{provider}");
    }
}

#[tokio::test]
async fn reasoning_items_go_back_with_the_ids_of_what_followed_them() {
    let script = scripted::say("Looking.").and("Read", json!({ "a": 1 })).thinking("", "sealed");
    let server = Server::start(move |_| script.clone()).unwrap();
    let input = &second_request(&api("responses", &server), &server, &[]).await["input"];
    let fields = |name: &str| Value::from_iter((1..5).map(|at| input[at][name].clone()));
    assert_eq!(
        fields("type"),
        json!(["reasoning", "message", "function_call", "function_call_output"])
    );
    assert!((1..4).all(|at| input[at]["id"].is_string()));
    assert_eq!(input[1]["encrypted_content"], "sealed");
    assert_eq!(input[2]["content"][0]["text"], "Looking.");
    assert_eq!(
        (&input[3]["arguments"], &input[3]["call_id"]),
        (&json!("{\"a\":1}"), &input[4]["call_id"])
    );
}

#[tokio::test]
async fn ollama_gets_its_thinking_and_each_tools_name_back() {
    let server = Server::start(|_| scripted::call("Read", json!({})).thinking("hmm", "")).unwrap();
    let messages = &second_request(&api("ollama", &server), &server, &[]).await["messages"];
    assert_eq!([&messages[2]["thinking"], &messages[3]["tool_name"]], ["hmm", "Read"]);
}

/// Answers each call of a first reply, and gives the body of the request that carries the results.
async fn second_request(api: &Api, server: &Server, images: &[Image]) -> Value {
    let mut messages = vec![Message::User("hi".into())];
    for images in [&[], images] {
        let (max_output, effort) = (9000, Some(Effort::XHigh));
        let request =
            Request { messages: &messages, images, max_output, effort, ..Request::default() };
        let blocks = api.complete(&request, &|_| {}).await.unwrap().blocks;
        let result = |Call { id, name, .. }: &Call| CallResult {
            id: id.clone(),
            name: name.clone(),
            text: "ok".into(),
            is_error: false,
        };
        let results = Block::calls_of(&blocks).map(result).collect();
        messages.extend([Message::Assistant(blocks), Message::Results(results)]);
    }
    server.requests().pop().unwrap().body
}
