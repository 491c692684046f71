//! Every way in which a worker's process ends.

use std::fs;

use crewbook_scripted::{http, say};
use serde_json::json;

use crate::clients::*;
use crate::lab::*;

const RUN: [&str; 4] = ["run", "--agent", "writer", "Go"];

fn error(status: u16, kind: &str, message: &str) -> crewbook_scripted::Reply {
    http(
        status,
        &json!({ "type": "error", "error": { "type": kind, "message": message } }).to_string(),
    )
}

#[test]
fn an_api_error_an_expired_login_and_a_usage_limit_pause_with_the_reason() {
    on_each_client(|mut lab, client| {
        lab.replies([error(400, "invalid_request_error", "scripted fault")]);
        lab.crewbook(&RUN).exits(3).says("scripted fault");
        lab.script(|_| error(401, "authentication_error", "OAuth token has expired"));
        lab.crewbook(&["resume"]).exits(3).says("Sign in again").says(&format!("`{client} "));
        lab.script(|_| error(429, "usage_limit_reached", "You have reached your usage limit"));
        lab.crewbook(&["resume"]).exits(3).says("wait until the usage limit resets");
        lab.replies([]);
        lab.crewbook(&["resume"]).exits(0);
    });
}

#[test]
fn claude_codes_own_limits_pause_the_task() {
    isolated(|| {
        for (flag, reason) in [
            ("--max-turns=1", "own limit on turns"),
            ("--max-budget-usd=0.0001", "own limit on dollars"),
        ] {
            let mut lab = with_clients("claude");
            wrap(&mut lab, "claude", &format!("set -- \"$@\" {flag}"));
            lab.replies([progress(10, "go on"), progress(20, "go on")]);
            lab.crewbook(&RUN).exits(3).says(reason);
            wrap(&mut lab, "claude", "");
            lab.crewbook(&["resume"]).exits(0);
        }
    });
}

#[test]
fn a_conversation_that_the_client_has_lost_goes_on_from_the_task_file() {
    on_each_client(|mut lab, _| {
        lab.replies([progress(60, "write the ending")]);
        lab.crewbook(&["run", "--limit", "turns=1", "--agent", "writer", "Go"]).exits(3);
        for folder in [".claude/projects", ".codex/sessions"] {
            let _ = fs::remove_dir_all(lab.home().join(folder));
        }
        lab.replies([]);
        lab.crewbook(&["resume", "--limit", "turns=9"]).exits(0).says("its conversation is gone");
        assert_has(&lab.requests()[0].task(), "write the ending");
    });
}

#[test]
fn a_worker_that_is_terminated_pauses_its_task() {
    on_each_client(|mut lab, client| {
        wrap(&mut lab, client, "echo $$ > ~/pid");
        lab.replies([say("Thinking").stalled()]);
        let child = lab.spawn(&RUN);
        wait_until("the first call", || !lab.requests().is_empty());
        let pid = fs::read_to_string(lab.home().join("pid")).unwrap().trim().parse().unwrap();
        rustix::process::kill_process(
            rustix::process::Pid::from_raw(pid).unwrap(),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        Ran::from(child).exits(3).says("stopped:");
        lab.assert_no_process_is_left();
        lab.replies([]);
        lab.crewbook(&["resume"]).exits(0);
    });
}

#[test]
fn a_client_whose_hooks_are_off_is_refused() {
    isolated(|| {
        let mut lab = with_clients("claude");
        wrap(&mut lab, "claude", "set -- \"$@\" '--settings={\"disableAllHooks\":true}'");
        lab.replies([write("a.txt", "x")]);
        lab.crewbook(&RUN).exits(3).says("no tier can be enforced");
        assert!(!lab.path("a.txt").exists());
    });
}

#[test]
fn a_client_that_is_too_old_is_not_started() {
    let mut lab = Lab::new();
    lab.stand_in("claude", "echo \"$@\" >> ~/calls; echo '2.1.150 (Claude Code)'");
    lab.crewbook(&["run", "--model", "claude", "Go"]).exits(3).says("2.1.150 is too old");
    assert_eq!(fs::read_to_string(lab.home().join("calls")).unwrap(), "--version\n");
}

#[test]
fn a_client_that_is_missing_is_named_before_anything_starts() {
    let mut lab = Lab::new();
    lab.variables.insert("PATH", lab.home().display().to_string());
    lab.crewbook(&["run", "--model", "codex", "Go"]).exits(2).says("npm install -g @openai/codex");
    assert_eq!(lab.json(&["tasks"])["tasks"], json!([]));
}

/// A client that fires the project's hooks as it exits, one of which would start a run.
#[test]
fn a_workers_hooks_start_no_other_worker() {
    let mut lab = Lab::new();
    let script = format!(
        r#"[ "$1" = --version ] && echo 9.0.0 && exit
        echo started >> ~/calls; [ "$(wc -l < ~/calls)" -gt 3 ] && exit
        for event in SessionStart Stop SessionEnd; do
          echo "{{\"hook_event_name\":\"$event\"}}" | '{BINARY}' hook claude
        done
        '{BINARY}' run --model claude Summarise"#
    );
    lab.stand_in("claude", &script);
    lab.crewbook(&["run", "--model", "claude", "Go"])
        .exits(3)
        .says("an agent cannot act as the owner");
    assert_eq!(fs::read_to_string(lab.home().join("calls")).unwrap(), "started\n");
}

#[test]
fn a_refused_key_is_not_tried_for_minutes() {
    isolated(|| {
        let mut lab = with_clients("claude");
        wrap(&mut lab, "claude", "export CLAUDE_CODE_MAX_RETRIES=10");
        lab.script(|_| error(401, "authentication_error", "invalid x-api-key"));
        let ran = lab.crewbook(&RUN).exits(3).says("ANTHROPIC_API_KEY");
        assert!((1..5).contains(&ran.stderr.matches("tries again").count()), "{}", ran.stderr);
    });
}

#[test]
fn an_agent_that_works_between_its_plain_replies_is_not_idle() {
    on_each_client(|mut lab, _| {
        let round =
            |at| [progress(at, &format!("Write part {at} of notes.md")), say("One moment.")];
        lab.replies([10, 20, 30, 40].into_iter().flat_map(round));
        lab.crewbook(&RUN).exits(0);
    });
}
