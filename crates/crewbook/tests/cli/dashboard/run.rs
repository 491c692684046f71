//! A run's page, and its card on the board.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crewbook_scripted::{Reply, done, http, say};
use serde_json::json;

use super::{in_browser, start_form};
use crate::lab::*;
use crate::proof::{FIX, calendar};

#[test]
fn a_model_that_fails_or_hangs_is_explained_and_can_be_hurried_paused_or_replaced() {
    in_browser(|| {
        let (mut lab, calls) = (Lab::new(), AtomicUsize::new(0));
        lab.script(move |request| match calls.fetch_add(1, Ordering::SeqCst) {
            _ if !request.is_model_call() => http(404, "{}"),
            0 | 1 => http(529, "Overloaded").header("retry-after", "280"),
            _ if request.body["model"] == "scripted" => say("Let me think").stalled(),
            _ => done("Written at last."),
        });
        lab.browse("run", "outages");

        let options = &lab.events("driven").pop().unwrap()["options"];
        assert_eq!(options["limits"], json!({ "turns": 77.0 }));
        assert_ne!(options["model"], "anthropic:scripted");
    });
}

/// Presses Try now for a run in another process, whose model gives `trouble` until then.
fn try_now_after(mut lab: Lab, trouble: Reply) -> Lab {
    let is_back = Arc::new(AtomicBool::new(false));
    let mended = Arc::clone(&is_back);
    lab.script(
        move |_| if mended.load(Ordering::SeqCst) { done("Back.") } else { trouble.clone() },
    );
    let (_server, url) = lab.serving(lab.command(&["serve"]));
    let (start, [cookie, origin]) = start_form(&url);
    let driver = lab.spawn(&["run", "--wait", "--agent", "writer", "Go"]);
    wait_until("the delay", || !lab.events("delayed").is_empty());
    is_back.store(true, Ordering::SeqCst);
    let retry = start.replace("/start", &format!("/run/{}/retry", id(&lab.task_of("writer"))));
    assert_has(&fetch(&retry, &["POST", &cookie, &origin]), "303 See Other");
    Ran::from(driver).exits(0).says("Back.");
    lab
}

#[test]
fn try_now_ends_a_wait_for_a_usage_limit() {
    try_now_after(Lab::new(), http(429, "Slow down").header("retry-after", "3000"));
}

#[test]
fn try_now_gives_up_a_silent_call() {
    let lab = Lab::new();
    lab.write("crew/crew.toml", "[models.'anthropic:scripted']\nstall_seconds = 20");
    let lab = try_now_after(lab, say("…").stalled());
    assert_eq!(lab.events("paused")[0]["reason"], "You asked it to try again at once.");
}

#[test]
fn a_run_is_watched_and_told_something_and_is_paused_after_a_kill() {
    in_browser(|| {
        let (mut lab, stalls) = (Lab::new(), AtomicUsize::new(0));
        lab.script(move |request| match (request.agent().as_str(), request.turn()) {
            ("orchestrator", 0) => delegate(&[("coder", "Draft the notice", &["notice.md"])]),
            ("orchestrator", _) => say("The notice is drafted."),
            (_, 0) => say("I will draft it first.")
                .and("Write", json!({ "file_path": "notice.md", "content": "Closed on Monday.\n" }))
                .and("Bash", json!({ "command": "cat notice.md" })),
            _ if stalls.fetch_add(1, Ordering::SeqCst) == 0 => say("Now the hours").stalled(),
            _ => done("Drafted."),
        });
        lab.browse("run", "watching");

        let last = lab.requests().into_iter().rfind(|request| request.agent() == "coder");
        assert_has(&last.unwrap().news(), "Mention the holiday");
    });
}

#[test]
fn another_process_is_shown_by_its_journal_and_can_be_paused() {
    in_browser(|| {
        let mut lab = Lab::new();
        lab.replies([write("a.md", "A"), say("…").stalled()]);
        let driver = lab.spawn(&["run", "--agent", "writer", "Write from elsewhere"]);
        lab.browse("run", "elsewhere");
        Ran::from(driver).exits(3).says("You paused it.");
    });
}

#[test]
fn the_finding_comes_before_a_false_claim() {
    in_browser(|| {
        let mut lab = Lab::new();
        lab.script(|request| match request.agent().as_str() {
            "orchestrator" => nth(
                request,
                &[delegate(&[("writer", "Write the report", &["report.md"])]), say("All done")],
            ),
            _ => done("All done"),
        });
        lab.crewbook(&["run", "Report on the roof"]);
        lab.browse("run", "falseClaim");
        assert_eq!(lab.task_of("orchestrator")["status"], "blocked");
    });
}

#[test]
fn an_undo_says_what_it_restored_and_what_it_left() {
    in_browser(|| {
        let mut lab = Lab::new();
        lab.write("a.md", "old\n");
        let calls = AtomicUsize::new(0);
        lab.script(move |_| match calls.fetch_add(1, Ordering::SeqCst) {
            0 => rewrite("a.md", "first\n")
                .and("Write", json!({ "file_path": "b.md", "content": "first\n" })),
            2 => rewrite("a.md", "second\n")
                .and("Write", json!({ "file_path": "b.md", "content": "second\n" })),
            _ => done("Written."),
        });
        lab.append("crew/crew.toml", "[memory]\nsummarise = false\n");
        lab.browse("run", "undoing");
        assert_eq!([lab.read("a.md"), lab.read("b.md")], ["mine\n", "first\n"]);
    });
}

#[test]
fn a_branch_has_its_receipt_and_a_way_to_its_review() {
    in_browser(|| {
        let Some(mut lab) = calendar() else { return };
        lab.script(|request| match request.agent().as_str() {
            "coder" => nth(request, &[rewrite("app.py", FIX)]),
            _ => done("Agreed."),
        });
        let how = ["run", "--auto", "--trust", "--branch", "--agent", "coder"];
        let report = lab.json(&[&how[..], &["test_century fails. Fix it."]].concat());
        assert_eq!(report["receipt"]["verdict"], "proved");
        lab.browse("run", "receipt");
    });
}
