//! A hook's whole process, beside `/bin/true`.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::lab::*;
use crate::{middle, row};

pub(crate) fn measure() {
    for profiles in [9, 200] {
        let mut lab = Lab::new();
        (9..profiles)
            .for_each(|number| lab.profile(&format!("agent-{number}"), "tools: Read, Bash"));
        let who = json!({ "session_id": "s", "cwd": lab.project, "agent_id": "a", "agent_type": "coder" });
        let payload = |event: &str, tool: &str, input: Value| {
            let mut payload = who.clone();
            (payload["hook_event_name"], payload["tool_name"], payload["tool_input"]) =
                (event.into(), tool.into(), input);
            payload
        };
        beside_true(
            &lab,
            lab.command(&["hook", "claude"]),
            |_| payload("SubagentStart", "", Value::Null),
            None,
        );
        for (what, tool, input) in [
            ("an edit allowed", "Write", json!({ "file_path": "a.txt", "content": "text" })),
            ("an edit refused", "Write", json!({ "file_path": "CLAUDE.md", "content": "text" })),
            ("a command", "Bash", json!({ "command": "cargo test --quiet 2>&1 | tail -5" })),
        ] {
            let what = format!("PreToolUse, {what}, {profiles} profiles");
            beside_true(
                &lab,
                lab.command(&["hook", "claude"]),
                |_| payload("PreToolUse", tool, input.clone()),
                Some(&what),
            );
        }

        // A stand-in for the client keeps a worker's line open.
        lab.stand_in(
            "claude",
            "[ $1 = --version ] && echo 9.0.0 && exit; echo $CREWBOOK_WORKER > ~/line; sleep 600",
        );
        let mut run = lab.spawn(&["run", "--model", "claude", "--agent", "coder", "Go"]);
        let line = || fs::read_to_string(lab.home().join("line")).unwrap_or_default();
        wait_until("the worker starts", || line().ends_with('\n'));
        let mut hook = lab.command(&["hook", "claude", "--worker"]);
        hook.env("CREWBOOK_WORKER", line().trim());
        let read =
            |number| payload("PreToolUse", "Read", json!({ "file_path": format!("{number}.txt") }));
        beside_true(
            &lab,
            hook,
            read,
            Some(&format!("PreToolUse in a worker, {profiles} profiles")),
        );
        run.kill().and_then(|()| run.wait()).unwrap();
    }
}

/// The two take turns, so that both meet the same noise. With no name, it runs once and is not shown.
pub(crate) fn beside_true(
    lab: &Lab,
    mut hook: Command,
    mut payload: impl FnMut(usize) -> Value,
    what: Option<&str>,
) {
    let (mut peer, path) = (lab.program("/bin/true"), lab.home().join("payload"));
    let time = |command: &mut Command| {
        command.stdin(File::open(&path).unwrap()).stdout(Stdio::null()).stderr(Stdio::null());
        let start = Instant::now();
        assert!(matches!(command.status().unwrap().code(), Some(0 | 2)));
        start.elapsed()
    };
    let round = |number| {
        fs::write(&path, payload(number).to_string()).unwrap();
        (time(&mut hook), time(&mut peer))
    };
    let (ours, theirs) = (0..what.map_or(1, |_| 201)).map(round).unzip();
    what.into_iter()
        .zip([(middle(ours), middle(theirs))])
        .for_each(|(what, (ours, theirs))| row(what, ours, "`/bin/true`", theirs, "ms"));
}
