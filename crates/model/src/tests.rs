use std::time::Duration;

use crewbook_folder::price::Usage;
use crewbook_folder::profile::Effort;
use crewbook_scripted::{self as scripted, Server};
use serde_json::json;

use super::*;

const PROVIDERS: [&str; 3] = ["anthropic", "openai", "ollama"];

fn api(provider: &str, server: &Server) -> Api {
    let endpoint = Endpoint {
        base_url: Some(server.url()),
        key: Some("dummy".into()),
        stall: Some(Duration::from_secs(1)),
        ..Endpoint::default()
    };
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
    let api = api("anthropic", &server);
    let mut messages = vec![Message::User("hi".into())];
    for _ in 0..2 {
        let request = Request {
            system: "s",
            messages: &messages,
            effort: Some(Effort::XHigh),
            ..Request::default()
        };
        let blocks = api.complete(&request, &|_| {}).await.unwrap().blocks;
        let result = |call: &Call| CallResult {
            id: call.id.clone(),
            name: call.name.clone(),
            text: "ok".into(),
            is_error: false,
        };
        let results = Block::calls_of(&blocks).map(result).collect();
        messages.extend([Message::Assistant(blocks), Message::Results(results)]);
    }

    let body = &server.requests()[1].body;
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
