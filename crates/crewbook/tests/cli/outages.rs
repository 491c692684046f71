//! A model that is limited, down or silent.

use std::sync::atomic::{AtomicBool, Ordering};

use crewbook_scripted::{Reply, done, http, say};

use crate::lab::*;

fn limited(seconds: &str) -> Reply {
    http(429, r#"{"error":{"message":"The quota is used up"}}"#).header("retry-after", seconds)
}

fn once(lab: &mut Lab, first: Reply) {
    let is_first = AtomicBool::new(true);
    lab.script(
        move |_| {
            if is_first.swap(false, Ordering::Relaxed) { first.clone() } else { done("Done.") }
        },
    );
}

#[test]
fn a_usage_limit_pauses_with_the_time_that_it_lifts() {
    let mut lab = Lab::new();
    let words = "You have reached your API usage limits. You will regain access on 2099-01-01 at 00:00 UTC.";
    once(&mut lab, http(400, &serde_json::json!({ "error": { "message": words } }).to_string()));
    lab.variables.insert("TZ", "UTC".to_owned());
    lab.run_as("writer").exits(3).says("lifts at 00:0").says("UTC on 1 January").says("--wait");
    assert_has(lab.task_of("writer")["delay"]["until"].as_str().unwrap(), "2099-01-01T00:0");
    lab.crewbook(&["resume"]).exits(0);
}

#[test]
fn with_wait_the_run_goes_on_by_itself_and_its_clock_stands_still() {
    let mut lab = Lab::new();
    once(&mut lab, limited("4"));
    lab.crewbook(&["run", "--wait", "--agent", "writer", "Go"])
        .exits(0)
        .says("goes on by itself at");
    let events = lab.json(&["log"])["events"].take();
    let kinds: Vec<&str> =
        events.as_array().unwrap().iter().map(|it| it["type"].as_str().unwrap()).collect();
    assert_has(&kinds.join(" "), "paused delayed rested driven started");
}

#[test]
fn a_run_that_waits_can_be_seen_and_cancelled() {
    let mut lab = Lab::new();
    lab.script(|_| limited("7200"));
    let child = lab.spawn(&["run", "--wait", "--agent", "writer", "Go"]);
    wait_until("it waits", || lab.json(&["tasks"])["tasks"][0]["delay"]["next"] == "wait");
    lab.crewbook(&["tasks"]).says("The quota is used up");
    lab.crewbook(&["tasks", "cancel", &id(&lab.task_of("writer"))]).exits(0);
    Ran::from(child).exits(1);
    assert_eq!(lab.requests().len(), 1);
}

#[test]
fn a_trusted_fallback_takes_the_task_over_and_later_tasks_start_on_it() {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "fallback = ['ollama:down', 'openai:spare']");
    lab.script(|request| {
        match (request.body["model"].as_str().unwrap(), request.agent().as_str()) {
            ("scripted", _) if request.turn() == 0 => progress(10, "Delegate it."),
            ("scripted", _) => limited("7200"),
            ("down", _) => http(503, "").header("retry-after-ms", "1"),
            (_, "orchestrator") => nth(request, &[delegate(&[("reviewer", "Look", &[])])]),
            _ => done("Looked."),
        }
    });
    lab.crewbook(&["run", "Go"]).exits(3).says("send work to openai:spare");
    assert!(lab.requests().is_empty());

    let ran = lab.crewbook(&["resume", "--trust"]).exits(0);
    ran.says("The task moves to openai:spare").says("starts on openai:spare");
    let requests = lab.requests();
    let models: Vec<&str> = requests.iter().map(|it| it.body["model"].as_str().unwrap()).collect();
    assert_eq!(models.join(" "), "scripted scripted down down down spare spare spare");
    assert_has(&requests[5].task(), "Delegate it.");
}

#[test]
fn a_fault_of_the_request_moves_no_task() {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "fallback = ['openai:spare']");
    once(&mut lab, http(401, "No such key"));
    lab.run_as("writer").exits(3).says("No such key");
    assert_eq!(lab.requests().len(), 1);
}

#[test]
fn a_silence_and_the_retry_after_it_are_recorded_as_they_happen() {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "[models.'anthropic:scripted']\nstall_seconds = 2");
    once(&mut lab, say("…").stalled());
    lab.run_as("writer").exits(0);
    let delays = lab.events("delayed");
    assert_eq!([&delays[0]["next"], &delays[1]["next"]], ["listen", "retry"]);
    assert!(delays[0]["since"].is_string() && delays[0]["until"].is_string());
    assert!(lab.task_of("writer")["delay"].is_null());
}
