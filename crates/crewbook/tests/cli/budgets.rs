use std::sync::atomic::{AtomicUsize, Ordering};

use crewbook_scripted::{done, say};
use serde_json::json;

use crate::lab::*;

fn never_finishing(lab: &mut Lab) {
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => delegate(&["a", "b", "c", "d"].map(|name| ("reviewer", name, &[][..]))),
        _ => {
            let output = request.body["max_tokens"].as_u64().unwrap().min(3000);
            progress(request.turn(), "go on").using(1000 + 3000 * request.turn() as u64, output)
        }
    });
}

#[test]
fn agents_that_never_finish_stop_at_the_limit_across_resumes() {
    let mut lab = Lab::new();
    never_finishing(&mut lab);
    lab.crewbook(&["run", "--limit", "turns=10", "Go"]).exits(3).says("--limit turns=20`");
    assert_eq!(lab.requests().len(), 10);
    lab.crewbook(&["resume"]).exits(3);
    assert_eq!(lab.requests().len(), 10);
    lab.crewbook(&["resume", "--limit", "turns=17"]).exits(3);
    assert_eq!(lab.requests().len(), 17);
}

#[test]
fn parallel_agents_do_not_pass_a_limit_on_tokens_or_dollars() {
    for (kind, limit) in [("tokens", 60_000.0), ("dollars", 0.75)] {
        let mut lab = Lab::new();
        never_finishing(&mut lab);
        let arguments = [
            "run",
            "--json",
            "--model",
            "anthropic:claude-sonnet-4-5",
            "--limit",
            &format!("{kind}={limit}"),
            "Go",
        ];
        let report = lab.crewbook(&arguments).exits(3).says(&format!("{kind}={limit}")).json();
        let spent = report[kind].as_f64().unwrap();
        assert!(limit * 0.8 < spent && spent <= limit, "{kind}: {spent}");
    }
}

#[test]
fn an_agent_that_delegates_without_end_stops_at_the_default_limit() {
    let mut lab = Lab::new();
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => delegate(&[("reviewer", &format!("Job {}", request.turn()), &[])]),
        _ => done("Done."),
    });
    lab.crewbook(&["run", "Go"]).exits(3).says("spawns=30");
    assert_eq!(lab.requests().len(), 61);
    lab.crewbook(&["resume", "--limit", "spawns=32"]).exits(3);
    assert_eq!(lab.requests().len(), 65);
}

#[test]
fn delegation_stops_at_the_depth_limit() {
    let mut lab = Lab::new();
    lab.profile("lead", "tier: full");
    lab.script(|request| {
        delegate(&[(if request.agent() == "lead" { "writer" } else { "lead" }, "Again", &[])])
    });
    lab.crewbook(&["run", "--limit", "depth=1", "Go"]).exits(3).says("depth=1");
    assert_eq!(lab.requests().len(), 2);
}

#[test]
fn the_time_limit_ends_a_call_that_is_under_way() {
    let mut lab = Lab::new();
    let calls = AtomicUsize::new(0);
    lab.script(move |_| {
        if calls.fetch_add(1, Ordering::Relaxed) == 0 {
            say("…").stalled()
        } else {
            done("Done.")
        }
    });
    lab.crewbook(&["run", "--limit", "minutes=0.03", "Go"]).exits(3).says("minutes=0.03");
    let before = lab.requests().len();
    lab.crewbook(&["resume"]).exits(3);
    assert_eq!(lab.requests().len(), before);
}

#[test]
fn an_unknown_price_is_not_zero_and_the_owner_can_supply_it() {
    let lab = Lab::new();
    lab.crewbook(&["run", "Go"]).exits(0).says("cost unknown");
    assert_eq!(lab.task_of("orchestrator")["dollars"], json!(null));

    lab.crewbook(&["run", "--limit", "dollars=1", "Go"])
        .exits(3)
        .says("the price of anthropic:scripted is unknown");
    lab.write(
        "crew/crew.toml",
        "[models.\"anthropic:scripted\"]\nprice = { input = 10, output = 20 }",
    );
    assert_eq!(lab.crewbook(&["resume", "--json"]).exits(0).json()["dollars"], 0.0012);
}

#[test]
fn a_server_that_reports_no_usage_still_meets_the_limit() {
    let mut lab = Lab::new();
    lab.script(|request| progress(request.turn(), "go on").using(0, 0));
    lab.crewbook(&["run", "--model", "openai:scripted", "--limit", "tokens=10000", "Go"])
        .exits(3)
        .says("tokens=10000");
    assert!(lab.requests().len() < 10);
}
