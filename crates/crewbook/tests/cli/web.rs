use crewbook_scripted::{Server, call, done, http};
use serde_json::json;

use crate::lab::*;

#[test]
fn a_private_address_asks_first_and_so_does_a_redirect_to_another() {
    let page = "<html><head><script>hidden()</script></head><body><h1>Bees</h1><p>They like \
                native flowers.</p></body></html>";
    let second =
        Server::start(move |_| http(200, page).header("content-type", "text/html; charset=utf-8"))
            .unwrap();
    let target = second.url();
    let first = Server::start(move |_| http(302, "").header("location", &target)).unwrap();
    let mut lab = Lab::new();
    let quote = |words: &str| done(&format!("\"{words}\" ({})", first.url()));
    lab.replies([
        call("WebFetch", json!({ "url": first.url() })),
        quote("They like green lawns"),
        quote("They like native flowers"),
    ]);

    lab.run_as("researcher").exits(3);
    for site in [&first, &second] {
        assert!(site.requests().is_empty());
        lab.crewbook(&["inbox"]).says(&format!("fetch from 127.0.0.1:{}", site.port()));
        lab.crewbook(&["approve", &lab.waiting("permission")]).exits(0);
        lab.crewbook(&["resume"]);
    }
    let results = lab.results();
    assert!(
        results[0].contains("They like native flowers.") && !results[0].contains("hidden"),
        "{results:?}"
    );
    assert_has(&results[1], "those words are not in it");
    assert_eq!(lab.task_of("researcher")["status"], "done");
}

#[test]
fn search_is_offered_only_where_there_is_one() {
    let mut lab = Lab::new();
    lab.run_as("researcher").exits(0);
    assert!(!lab.requests()[0].tools().contains(&"WebSearch"));

    let searxng = Server::start(|_| {
        http(
            200,
            r#"{"results":[{"title":"Bees","url":"https://example.org/b","content":"Buzz"}]}"#,
        )
    })
    .unwrap();
    lab.write("crew/crew.toml", format!("[web]\nsearxng = \"{}\"", searxng.url()));
    lab.replies([call("WebSearch", json!({ "query": "bees & wasps" }))]);
    lab.run_as("researcher").exits(0);
    assert!(lab.requests()[0].tools().contains(&"WebSearch"));
    assert_eq!(searxng.requests()[0].path, "/search?q=bees+%26+wasps&format=json");
    assert_eq!(lab.results(), ["Bees\nhttps://example.org/b\nBuzz"]);
}

#[test]
fn the_providers_search_is_a_call_that_counts() {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "[web]\nprovider_search = true");
    let found = json!({
        "type": "web_search_tool_result",
        "content": [{ "title": "Bees", "url": "https://example.org/b" }],
    });
    let stream = format!(
        "data: {}\n\ndata: {}\n\n",
        json!({ "type": "content_block_start", "content_block": found }),
        json!({ "type": "message_stop" })
    );
    lab.script(move |request| match request.tools()[..] {
        ["web_search"] => http(200, &stream),
        _ => nth(request, &[call("WebSearch", json!({ "query": "bees" }))]),
    });
    lab.run_as("researcher").exits(0);
    assert_eq!(lab.results(), ["Bees\nhttps://example.org/b"]);
    assert_eq!(lab.task_of("researcher")["turns"], 3);
}
