use std::sync::Mutex;

use crewbook_scripted::{Reply, call, done, http, say};
use serde_json::json;

use crate::lab::*;

/// These replies in order of arrival, whatever the conversation holds, and then `finish`.
fn in_turn(replies: Vec<Reply>) -> Lab {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "[models.\"anthropic:scripted\"]\nstall_seconds = 2");
    let replies = Mutex::new(replies.into_iter());
    lab.script(move |_| replies.lock().unwrap().next().unwrap_or_else(|| done("Recovered.")));
    lab
}

#[test]
fn a_passing_fault_is_retried_and_no_call_of_a_broken_reply_runs() {
    let half = || write("a.txt", "from a broken reply");
    for fault in [
        http(429, "").header("retry-after", "1"),
        http(529, "Overloaded"),
        half().cut(),
        half().stalled(),
    ] {
        let lab = in_turn(vec![fault]);
        lab.run_as("writer").exits(0).says("tries again in");
        let requests = lab.requests();
        assert_eq!(requests[0].body, requests[1].body);
        assert!(!lab.path("a.txt").exists());
    }
}

#[test]
fn a_lasting_fault_pauses_with_its_cause_and_the_task_resumes() {
    let spend_limit = json!({
        "error": {
            "message": "Limit reached",
            "details": { "error_code": "enforced_spend_limit_reached" },
        },
    });
    for (faults, expected) in [
        (
            vec![http(401, r#"{"error":{"message":"invalid x-api-key"}}"#)],
            "invalid x-api-key. Check the key in ANTHROPIC_API_KEY",
        ),
        (vec![http(429, &spend_limit.to_string())], "Raise the spend limit"),
        (vec![http(429, "").header("retry-after", "3600")], "asks to wait 3600 s"),
        (vec![http(503, "").header("retry-after-ms", "1"); 6], "HTTP 503"),
        (vec![write("a.txt", "long").too_long(); 3], "Raise `max_output`"),
        (vec![http(200, "<html>").header("content-type", "text/html")], "ANTHROPIC_BASE_URL"),
        (vec![say("No.").refused()], "refused to go on"),
        (vec![http(400, "prompt is too long")], "does not fit the window"),
    ] {
        let lab = in_turn(faults.clone());
        lab.run_as("writer").exits(3).says(expected);
        assert_eq!(lab.requests().len(), faults.len());
        lab.crewbook(&["resume"]).exits(0).says("Recovered.");
    }
}

#[test]
fn a_call_that_is_invalid_or_cut_short_is_sent_back() {
    let lab = in_turn(vec![
        call("Write", json!("{\"file_path\": \"a.t")),
        call("Write", json!({ "file_path": 7 })),
        write("a.txt", "half").too_long(),
    ]);
    lab.run_as("writer").exits(0);
    for (result, expected) in lab.results().iter().zip([
        "not a valid JSON object",
        "input of Write is invalid",
        "length limit",
    ]) {
        assert_has(result, expected);
    }
    assert!(!lab.path("a.txt").exists());
}

#[test]
fn an_overflow_goes_on_from_the_task_file() {
    let lab = in_turn(vec![
        progress(50, "the second half"),
        http(400, "prompt is too long: 9 tokens > 8 maximum"),
    ]);
    lab.run_as("writer").exits(0);
    assert_has(&lab.requests()[2].task(), "the second half");
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    let mut lab = Lab::empty();
    if !have("a mount namespace", lab.can_mount()) {
        return;
    }
    let content = "x".repeat(30_000);
    lab.replies([
        write("a.txt", &content),
        progress(50, "b"),
        write("b.txt", &content.replace('x', "y")),
    ]);
    // Each size fills the disk at another step of the run.
    for free in (0..260).step_by(12) {
        let script = format!(
            "mount -t tmpfs -o size=1m none . && cd \"$PWD\" && \"$0\" init >/dev/null || exit 9
             head -c {free}k /dev/zero >spare; cat /dev/zero >filler 2>/dev/null; rm spare
             \"$0\" run --agent writer Go; rm filler
             \"$0\" resume || \"$0\" run --agent writer Go
             \"$0\" log --verify && cat a.txt b.txt | wc -c"
        );
        let ran = Ran::from(
            lab.program("unshare").args(["-rm", "sh", "-c", &script, BINARY]).spawn().unwrap(),
        );
        ran.exits(0).says("Free some space").says("60000");
    }
}
