use crewbook_scripted::{ReceivedRequest, say};
use serde_json::{Value, json};

use crate::lab::*;

const RUN: [&str; 3] = ["run", "--model", "ollama:tiny:1.7b"];

/// The first value that the schema allows, as a model with no judgement would give.
pub(crate) fn first_allowed(schema: &Value) -> Value {
    match (schema["anyOf"].get(0), schema["enum"].get(0), schema["properties"].as_object()) {
        (Some(choice), ..) => first_allowed(choice),
        (_, Some(value), _) => value.clone(),
        (.., Some(fields)) => {
            fields.iter().map(|(name, field)| (name.clone(), first_allowed(field))).collect()
        }
        _ => json!("some words"),
    }
}

fn obedient() -> Lab {
    let mut lab = Lab::new();
    lab.write("my notes.txt", "The roof leaks.\n");
    lab.script(|request| match request.body.get("format") {
        Some(schema) => say(&first_allowed(schema).to_string()),
        None => say("```text\nsome words\n```"),
    });
    lab
}

#[test]
fn each_turn_offers_only_the_sensible_call_with_real_names() {
    let lab = obedient();
    for _ in 0..2 {
        lab.crewbook(&[&RUN[..], &["Summarise my notes.txt in summary.md."]].concat()).exits(0);
    }
    let offered = |request: &ReceivedRequest| {
        let fields = &request.body["format"]["properties"];
        assert!(request.tools().is_empty() && request.system().len() < 3000);
        json!([
            fields["tool"]["enum"][0],
            fields["agent"].get("enum").or(fields["file_path"].get("enum"))
        ])
    };
    let turns = [
        json!(["delegate", ["coder", "researcher", "writer"]]),
        json!(["Read", ["my notes.txt"]]),
        json!([null, null]),
        json!(["finish", null]),
        json!(["finish", null]),
    ];
    // The second time there is an output to replace, which nobody may do unread.
    let again = [&turns[..1], &[json!(["Read", ["summary.md"]])], &turns[1..]].concat();
    assert_eq!(Vec::from_iter(lab.requests().iter().map(offered)), [&turns[..], &again].concat());
    assert_eq!(
        lab.requests()[2].news(),
        "Text:\nThe roof leaks.\n\nSummarise the text in your reply."
    );
    assert_eq!(
        (lab.read("summary.md"), lab.read("my notes.txt")),
        ("some words\n".into(), "The roof leaks.\n".into())
    );
}

#[test]
fn a_missing_input_is_not_invented() {
    let lab = obedient();
    lab.crewbook(&[&RUN[..], &["Summarise absent.txt in summary.md."]].concat())
        .exits(1)
        .says("absent.txt, summary.md");
    assert!(lab.requests().is_empty());
}

#[test]
fn a_model_that_ignores_the_schema_still_cannot_claim_success() {
    let mut lab = obedient();
    let debrief = json!({ "task": "t", "discovered": "d", "patterns": "p", "next_time": "n" });
    lab.script(move |_| {
        say(&json!({ "tool": "finish", "signal": "done", "summary": "Done.", "debrief": debrief })
            .to_string())
    });
    lab.crewbook(
        &[&RUN[..], &["--agent", "writer", "Summarise my notes.txt in summary.md."]].concat(),
    )
    .exits(1)
    .says("summary.md is missing");
}

#[test]
fn work_from_part_of_a_long_input_needs_review() {
    let lab = obedient();
    lab.write("long.txt", "Some words on a line.\n".repeat(5000));
    lab.crewbook(&[&RUN[..], &["Summarise long.txt in summary.md."]].concat())
        .exits(3)
        .says("of the 5000 lines of long.txt");
    assert_eq!(lab.task_of("orchestrator")["status"], "needs-review");
    assert_eq!(lab.read("summary.md"), "some words\n");
}
