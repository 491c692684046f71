use crewbook_scripted::{call, done, finish, say};
use serde_json::json;

use crate::lab::*;

#[test]
fn done_is_refused_with_the_reason_until_it_is_true() {
    let mut lab = Lab::new();
    let debrief = json!({ "task": "t", "discovered": "d", "patterns": " ", "next_time": "n" });
    let hollow = call(
        "finish",
        json!({ "signal": "done", "summary": "s", "artifacts": ["ghost.md"], "debrief": debrief }),
    );
    lab.replies([
        done("Early."),
        write("a.md", " \n"),
        done("Blank."),
        write("a.md", "text"),
        hollow,
    ]);
    lab.crewbook(&["run", "--agent", "writer", "--output", "a.md", "Go"]).exits(0);

    let results = lab.results();
    assert_has(&results[0], "the output a.md is missing");
    assert_has(&results[2], "the output a.md is empty");
    assert_has(
        &results[4],
        "the artifact ghost.md is not a file in the project; the debrief's `patterns` is empty",
    );
}

#[test]
fn a_false_claim_ends_blocked_and_the_orchestrator_cannot_cover_for_it() {
    for last_word in [say("All done!"), done("All done!")] {
        let mut lab = Lab::new();
        lab.script(move |request| match (request.agent().as_str(), request.turn()) {
            ("orchestrator", 0) => delegate(&[("writer", "Write", &["a.md"])]),
            ("orchestrator", _) => last_word.clone(),
            (_, turn) => done(&format!("Written, try {turn}.")),
        });
        lab.crewbook(&["run", "Go"]).exits(1).says("the output a.md is missing");
        assert_eq!(
            [&lab.task_of("writer")["status"], &lab.task_of("orchestrator")["status"]],
            ["blocked"; 2]
        );
        assert_eq!(lab.task_of("writer")["turns"], 5);
    }
}

#[test]
fn a_second_attempt_makes_up_for_a_blocked_one() {
    let mut lab = Lab::new();
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => {
            let first =
                delegate(&[("writer", "Write", &["a.md"]), ("reviewer", "Review a.md", &[])]);
            nth(request, &[first, delegate(&[("coder", "Write", &["a.md"])])])
        }
        "writer" => finish("blocked", "Cannot."),
        _ => nth(request, &[write("a.md", "text")]),
    });
    lab.crewbook(&["run", "Go"]).exits(0).says("Not started: it needs the output");
    assert!(lab.requests().iter().all(|request| request.agent() != "reviewer"));
}

#[test]
fn needs_review_reaches_the_owner() {
    let mut lab = Lab::new();
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => {
            nth(request, &[delegate(&[("writer", "Write", &[])]), say("Have a look.")])
        }
        _ => finish("needs-review", "Unsure."),
    });
    assert_eq!(lab.crewbook(&["run", "--json", "Go"]).exits(3).json()["status"], "needs-review");
}

#[test]
fn an_agent_that_gets_nowhere_is_blocked() {
    for (cycle, requests, reason) in [
        (vec![say("")], 3, "without a tool call"),
        (vec![say("I have finished.")], 3, "Its last words: I have finished."),
        (vec![read("x")], 5, "kept repeating the same call: Read x"),
        (vec![read("x"), read("y")], 10, "kept repeating"),
    ] {
        let mut lab = Lab::new();
        let calls = std::sync::atomic::AtomicUsize::new(0);
        lab.script(move |_| {
            cycle[calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % cycle.len()].clone()
        });
        lab.run_as("writer").exits(1).says(reason);
        assert_eq!(lab.requests().len(), requests);
    }
}

#[test]
fn finish_does_not_count_beside_a_call_that_failed() {
    let mut lab = Lab::new();
    let debrief = json!({ "task": "t", "discovered": "d", "patterns": "p", "next_time": "n" });
    lab.replies([
        write("CLAUDE.md", "x")
            .and("finish", json!({ "signal": "done", "summary": "Wrote it.", "debrief": debrief })),
        finish("blocked", "No."),
    ]);
    lab.run_as("writer").exits(1);
    assert_has(&lab.results()[0], "read the results of your other calls");
}

#[test]
fn a_run_is_not_done_on_the_strength_of_something_else() {
    let cases = [
        (vec![], "the summary speaks of summary.md, which does not exist"),
        (
            vec![
                delegate(&[("coder", "Fix the bug", &[])]),
                delegate(&[("hr", "Add two and two", &[])]),
            ],
            "of coder ended blocked",
        ),
        (
            vec![
                delegate(&[("writer", "Write", &["summary.md"])]),
                delegate(&[("researcher", "Tidy", &[])]),
            ],
            "the output summary.md is empty",
        ),
    ];
    for (delegations, reason) in cases {
        let mut lab = Lab::new();
        lab.script(move |request| match request.agent().as_str() {
            "orchestrator" => {
                nth(request, &[&delegations[..], &[say("I wrote summary.md.")]].concat())
            }
            "coder" => finish("blocked", "Stuck."),
            "writer" => nth(request, &[write("summary.md", "text")]),
            "researcher" => nth(request, &[rewrite("summary.md", "")]),
            _ => done("Four."),
        });
        lab.crewbook(&["run", "Write summary.md"]).exits(1).says(reason);
    }
}

#[test]
fn an_output_that_is_gone_is_not_promised() {
    for (last_word, code, said) in [
        ("The report is in r.md.", 1, "the output r.md is missing"),
        ("I had r.md removed.", 0, "r.md was delivered, and is gone"),
    ] {
        let mut lab = Lab::new();
        let file = lab.path("r.md");
        lab.script(move |request| match (request.agent().as_str(), request.turn()) {
            ("orchestrator", 0) => delegate(&[("writer", "Write", &["r.md"])]),
            ("orchestrator", _) => {
                let _ = std::fs::remove_file(&file);
                say(last_word)
            }
            _ => nth(request, &[write("r.md", "x")]),
        });
        lab.crewbook(&["run", "Go"]).exits(code).says(said);
    }
}

#[test]
fn neither_notes_nor_an_empty_file_in_a_folder_make_an_output() {
    let mut lab = Lab::new();
    lab.replies([say("I wrote report.md with notes on the budget.")]);
    lab.crewbook(&["run", "Write report.md"]).exits(1).says("which does not exist");
    lab.replies([write("o/a.md", "")]);
    lab.crewbook(&["run", "--agent", "writer", "--output", "o", "Go"]).exits(1).says("o is empty");
}
