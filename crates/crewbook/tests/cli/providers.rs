//! What every wire must do for a whole task, and `doctor --model`.

use crewbook_scripted::{call, done, http};
use serde_json::json;

use crate::lab::*;

/// A model on each wire.
pub(crate) const WIRES: [&str; 4] =
    ["anthropic:scripted", "openai:chat", "openai:responses", "ollama:scripted"];

pub(crate) fn on_wire(model: &str) -> Lab {
    let mut lab = Lab::new();
    lab.variables.insert("CREWBOOK_MODEL", model.to_owned());
    lab.append("crew/crew.toml", "[models.'openai:responses']\napi = 'responses'\n");
    lab
}

#[test]
fn a_task_with_calls_whose_fields_are_strings_ends_on_every_wire() {
    for model in WIRES {
        let mut lab = on_wire(model);
        lab.write("a.txt", "one\ntwo\ntwo\n");
        let edit = json!({ "file_path": "a.txt", "old_string": "two", "new_string": "2", "replace_all": "true" });
        let first = call("Read", json!({ "file_path": "a.txt", "offset": "2", "limit": "1" }));
        lab.replies([first.thinking("Hmm.", "sealed").and("Edit", edit)]);
        lab.run_as("writer").exits(0);
        assert_has(&lab.results()[0], "lines 2-2 of 3");
        assert_eq!(lab.read("a.txt"), "one\n2\n2\n");
        assert_eq!(lab.requests()[0].path == "/v1/responses", model == "openai:responses");
    }
}

#[test]
fn custom_headers_are_sent_as_the_sdks_send_them() {
    let mut lab = Lab::new();
    lab.variables.extend([
        ("ANTHROPIC_CUSTOM_HEADERS", "anthropic-workspace-id: w1\r\nX-Url: http://a".to_owned()),
        ("OPENAI_PROJECT_ID", "p1".to_owned()),
    ]);
    lab.crewbook(&["run", "Go"]).exits(0);
    lab.crewbook(&["run", "--model", "openai:m", "Go"]).exits(0);
    let requests = lab.requests();
    let sent = |at: usize| {
        ["anthropic-workspace-id", "x-url", "openai-project"].map(|it| requests[at].header(it))
    };
    assert_eq!(
        [sent(0), sent(1)],
        [[Some("w1"), Some("http://a"), None], [None, None, Some("p1")]]
    );

    lab.variables.insert("ANTHROPIC_CUSTOM_HEADERS", "two words: secret".to_owned());
    let ran = lab.crewbook(&["run", "Go"]).exits(2).says("Name: value");
    assert!(!ran.stderr.contains("secret"));
}

#[test]
fn the_arguments_of_calls_are_charged_when_no_usage_is_reported() {
    let mut lab = Lab::new();
    lab.script(|request| {
        write(&format!("{}.md", request.turn()), &"word ".repeat(3000)).using(0, 0)
    });
    let run = [
        "run",
        "--json",
        "--agent",
        "writer",
        "--model",
        "openai:m",
        "--limit",
        "tokens=40000",
        "Go",
    ];
    lab.crewbook(&run).exits(3).says("tokens=40000");
    let spent = lab.events("spent");
    assert!(
        spent[0]["usage"]["estimated"] == true && spent[0]["usage"]["output"].as_u64() > Some(3000)
    );
}

#[test]
fn a_long_prompt_has_its_own_price_and_only_dollars_bound_it_by_default() {
    let mut lab = Lab::new();
    lab.replies((0..12).map(|percent| progress(percent, "Go on.").using(500_000, 0)));
    let run = ["run", "--json", "--agent", "writer", "--model", "anthropic:claude-haiku-5-5", "Go"];
    let report = lab.crewbook(&run).exits(0).json();
    assert!(report["tokens"].as_u64().unwrap() > 6_000_000);
    assert_eq!((report["dollars"].as_f64().unwrap() * 100.0).round(), 300.0);
}

#[test]
fn doctor_says_what_works_on_a_model_and_leaves_the_project_alone() {
    let mut lab = Lab::empty();
    lab.replies([
        read("note.txt"),
        read("card.png"),
        done("lantern, and green, yellow, purple or orange"),
    ]);
    let trial = lab.json(&["doctor", "--model", "anthropic:claude-haiku-5-5"]);
    let works = ["tools", "usage", "caching", "images"].map(|what| trial[what].as_bool().unwrap());
    assert_eq!(
        (works, &trial["price"]["price"]["output"]),
        ([true, true, false, true], &json!(0.5))
    );
    assert!(!lab.path("crew").exists());

    lab.replies([read("note.txt").using(0, 0)]);
    let ran = lab.crewbook(&["doctor", "--model", "openai:m"]).exits(0);
    ran.says("✓ tools").says("✗ usage").says("✗ images").says("✗ price");

    lab.script(|_| http(401, r#"{"error":{"message":"Incorrect API key"}}"#));
    lab.crewbook(&["doctor", "--model", "openai:m"])
        .exits(1)
        .says("✗ tools")
        .says("Incorrect API key");
}
