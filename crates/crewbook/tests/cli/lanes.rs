//! The lane that a request for code takes.

use crewbook_scripted::{ReceivedRequest, done, say};

use crate::lab::*;

fn writing(files: usize) -> Lab {
    let mut lab = Lab::new();
    lab.script(move |request: &ReceivedRequest| match request.agent().as_str() {
        "orchestrator" => {
            nth(request, &[delegate(&[("lane:small", "Fix it", &[])]), say("Fixed.")])
        }
        "coder" | "researcher" => nth(
            request,
            &(0..files).map(|file| write(&format!("{file}.txt"), "x")).collect::<Vec<_>>(),
        ),
        _ => done("Good."),
    });
    lab
}

#[test]
fn the_small_lane_costs_at_most_two_calls_more_than_the_coder_alone() {
    let calls = |flags: &[&str]| {
        let lab = writing(2);
        lab.crewbook(&[&["run", "Fix it"], flags].concat()).exits(0);
        lab.requests().len()
    };
    assert_eq!([calls(&["--agent", "coder"]), calls(&["--lane", "small"]), calls(&[])], [3, 3, 5]);
}

#[test]
fn a_change_that_outgrows_the_small_lane_moves_up() {
    let lab = writing(3);
    lab.crewbook(&["run", "--lane", "small", "Fix it"])
        .exits(0)
        .says("changed 3 files, so it moved up");
    assert_eq!(lab.agents(), ["coder", "reviewer", "validator"]);
}

#[test]
fn the_answer_lane_changes_nothing() {
    let lab = writing(1);
    lab.crewbook(&["run", "--lane", "answer", "Why?"]).exits(0).says("No file was changed");
    assert_has(&lab.results()[0], "Refused");
}

#[test]
fn the_teams_plan_is_repaired_and_waits_for_approval() {
    let mut lab = Lab::new();
    lab.script(|request| match request.task() {
        task if task.contains("The owner says: Rename") => {
            done(r#"{"tasks": [{"id": "two", "brief": "Do it"}]}"#)
        }
        task if task.contains("unknown id") => {
            done(r#"Here: {"tasks": [{"id": "one", "brief": "Do it"}]}"#)
        }
        task if task.starts_with("Plan") => {
            done(r#"{"tasks": [{"id": "one", "brief": "Do it", "after": ["x"]}]}"#)
        }
        _ => done("Good."),
    });
    lab.crewbook(&["run", "--lane", "full", "Build it"]).exits(3).says("- one: Do it");
    lab.crewbook(&["answer", &lab.waiting("plan"), "Rename"]).exits(0);
    lab.crewbook(&["resume"]).exits(3);
    assert_eq!(lab.agents(), ["coder"; 3]);
    lab.crewbook(&["approve", &lab.waiting("plan")]).exits(0);
    lab.crewbook(&["resume"]).exits(0).says("- two: done");
}
