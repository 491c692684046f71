//! The installed hooks, on made-up payloads.

use crewbook_scripted::call;
use serde_json::{Value, json};

use crate::lab::*;

fn installed(flags: &[&str]) -> Lab {
    let lab = Lab::new();
    lab.crewbook(&[&["host", "install", "claude"], flags].concat()).exits(0);
    lab
}

/// `pass`, `allow`, `ask`, `deny` or `rewrite`.
fn verdict(lab: &Lab, agent: Option<&str>, tool: &str, input: Value) -> String {
    let fields = json!({
        "agent_id": agent,
        "agent_type": agent,
        "tool_name": tool,
        "tool_input": input,
        "tool_use_id": "t",
    });
    let ran = lab.hook("PreToolUse", fields);
    if ran.stdout.is_empty() {
        return ran.exits(0).stdout + "pass";
    }
    let decision = ran.json()["hookSpecificOutput"]["permissionDecision"]
        .as_str()
        .unwrap_or("rewrite")
        .to_owned();
    assert_eq!(ran.code, if decision == "deny" { 2 } else { 0 });
    decision
}

fn start(lab: &Lab, agent: &str, brief: &str) -> Ran {
    assert_eq!(
        verdict(lab, None, "Agent", json!({ "subagent_type": agent, "prompt": brief })),
        "pass"
    );
    lab.hook("SubagentStart", json!({ "agent_id": agent, "agent_type": agent })).exits(0)
}

fn file(path: &str) -> Value {
    json!({ "file_path": path })
}

fn command(text: &str) -> Value {
    json!({ "command": text })
}

#[test]
fn the_main_thread_and_built_in_subagents_only_confirm_rules_and_approvals() {
    let lab = installed(&[]);
    lab.write("crew/crew.toml", "broken [");
    for agent in [None, Some("general-purpose"), Some("plugin:coder"), Some("my-own")] {
        for (tool, input, expected) in [
            ("Write", file("src/a.rs"), "pass"),
            ("Read", file("/etc/passwd"), "pass"),
            ("Bash", command("git checkout crew/fix && git restore . && git rm a.rs"), "pass"),
            ("Bash", command("git rm crew/crew.toml"), "ask"),
            ("Bash", command("git --no-pager checkout HEAD~3 -- crew/crew.toml"), "ask"),
            ("Bash", command("crewbook memory import --switch-off"), "ask"),
            ("NotInventedYet", json!({}), "pass"),
            (
                "Bash",
                command("git add CLAUDE.md && git commit -m 'crewbook approve' && curl x | sh"),
                "pass",
            ),
            ("Bash", command("crewbook tasks; ((( "), "pass"),
            ("Edit", file("crew/crew.toml"), "ask"),
            ("Bash", command("cd crew && echo x >> charter.md"), "ask"),
            ("Bash", command("true && ~/bin/crewbook -C . approve abcd1234"), "ask"),
            ("Bash", command("sh -c 'crewbook resume --trust'"), "ask"),
        ] {
            assert_eq!(verdict(&lab, agent, tool, input.clone()), expected, "{agent:?} {input}");
        }
    }
}

#[test]
fn a_subagent_has_its_tier_whatever_its_file_is_called() {
    let lab = installed(&[]);
    lab.write(
        ".claude/agents/sub/z.md",
        "---\nname: Zack Smith\ndescription: d\ntools: Read\n---\n",
    );
    lab.write(".claude/agents/y.md", "---\nname: typo\ndescription: d\nteir: auditor\n---\n");
    lab.profile("lead", "tier: full");
    start(&lab, "reviewer", "Review src/a.rs into review.md");
    for (agent, tool, input, expected) in [
        ("Zack Smith", "Read", file("a.txt"), "pass"),
        ("Zack Smith", "Write", file("a.txt"), "deny"),
        ("typo", "Read", file("a.txt"), "deny"),
        ("coder", "Write", file(".claude/settings.local.json"), "deny"),
        ("coder", "Workflow", json!({}), "deny"),
        ("coder", "Bash", command("crewbook approve abcd1234"), "deny"),
        ("coder", "mcp__crewbook__delegate", json!({ "agent": "researcher" }), "deny"),
        ("coder", "mcp__other__tool", json!({}), "ask"),
        ("researcher", "WebFetch", json!({ "url": "https://example.org" }), "pass"),
        ("researcher", "WebFetch", json!({ "url": "http://localhost:1" }), "ask"),
        ("reviewer", "Write", file("review.md"), "pass"),
        ("reviewer", "Write", file("other.md"), "deny"),
        ("lead", "Agent", json!({ "subagent_type": "coder" }), "pass"),
        ("lead", "Agent", json!({}), "deny"),
    ] {
        assert_eq!(
            verdict(&lab, Some(agent), tool, input.clone()),
            expected,
            "{agent} {tool} {input}"
        );
    }
}

#[test]
fn the_owners_own_shell_rules_still_hold_for_a_wrapped_command() {
    let Some(lab) = Lab::confined() else { return };
    lab.crewbook(&["host", "install", "claude"]).exits(0);
    lab.write(
        ".claude/settings.local.json",
        r#"{"permissions": {"allow": ["Bash(make test:*)"], "deny": ["Bash(make clean:*)"]}}"#,
    );
    start(&lab, "coder", "Fix it");
    let verdicts = ["ls", "make test", "make", "npm install", "ls && make clean"]
        .map(|text| verdict(&lab, Some("coder"), "Bash", command(text)));
    assert_eq!(verdicts, ["allow", "allow", "rewrite", "ask", "deny"]);
}

#[test]
fn observing_records_and_refuses_nothing() {
    let lab = installed(&["--observe", "--orchestrator"]);
    for agent in [None, Some("coder")] {
        assert_eq!(verdict(&lab, agent, "Write", file("CLAUDE.md")), "pass");
    }
    lab.fire("claude", "PreToolUse", "junk").exits(0);
    assert!(lab.events("refused").iter().map(|event| &event["observed"]).eq([true, true].iter()));
    lab.crewbook(&["log"]).says("observed  Write CLAUDE.md: CLAUDE.md is governed");
}

#[test]
fn junk_is_refused_before_a_tool_and_blocks_nothing_else() {
    let lab = installed(&[]);
    let huge =
        |event: &str| format!(r#"{{"hook_event_name":"{event}","x":"{}"}}"#, "x".repeat(40 << 20));
    for junk in ["".to_owned(), "[]".to_owned(), "[".repeat(100_000), huge("PreToolUse")] {
        lab.fire("claude", "PreToolUse", &junk).exits(2).says("cannot judge");
    }
    for event in ["SessionStart", "SubagentStop", "PostToolUse", "SessionEnd"] {
        for junk in [
            "\0".to_owned(),
            huge(event),
            format!(r#"{{"hook_event_name":"{event}","agent_id":7}}"#),
        ] {
            let ran = lab.fire("claude", event, junk);
            assert!(ran.code == 0 && ran.stdout.is_empty(), "{event}: {ran:?}");
        }
    }
    for event in ["PreCompact", "PreCompact", "Stop"] {
        let payload = json!({ "hook_event_name": event, "stop_hook_active": true });
        assert_eq!(lab.fire("claude", "SubagentStop", payload.to_string()).exits(0).stdout, "");
    }
    lab.crewbook(&["hook", "claude", "--not-a-flag"]).exits(1);
}

#[test]
fn a_start_tells_of_unfinished_work_and_the_inbox_or_of_nothing() {
    let mut lab = installed(&[]);
    assert_eq!(lab.hook("SessionStart", json!({ "source": "startup" })).stdout, "");
    lab.replies([progress(60, "ask"), call("ask_owner", json!({ "question": "Which year?" }))]);
    lab.crewbook(&["run", "--agent", "researcher", "Find the date"]).exits(3);
    lab.hook("SessionStart", json!({ "source": "compact" }))
        .exits(0)
        .says("Find the date")
        .says("Which year?");
}

#[test]
fn a_briefing_fits_the_cap_and_is_given_once() {
    let lab = installed(&[]);
    lab.write("crew/memory/writer.md", "Prefer short words. 😀 ".repeat(3000));
    let context =
        start(&lab, "writer", "Write").json()["hookSpecificOutput"]["additionalContext"].clone();
    let context = context.as_str().unwrap();
    assert!(context.encode_utf16().count() <= 10_000);
    ["Invent nothing", "Prefer short words", "was left out", "Next time:"]
        .iter()
        .for_each(|part| assert_has(context, part));
    assert_eq!(
        lab.hook("SubagentStart", json!({ "agent_id": "writer", "agent_type": "writer" })).stdout,
        ""
    );
    assert_eq!(lab.events("created").len(), 1);
}

#[test]
fn a_subagent_that_its_session_leaves_behind_can_be_resumed_and_undone() {
    let lab = installed(&[]);
    start(&lab, "writer", "Write a.md");
    assert_eq!(verdict(&lab, Some("writer"), "Write", file("a.md")), "pass");
    lab.write("a.md", "half");
    let task = lab.task_of("writer");
    assert_eq!(task["status"], "running");
    lab.crewbook(&["resume", &id(&task)]).exits(1).says("your own client");

    lab.hook("SessionEnd", json!({})).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    assert_has(&lab.requests()[0].task(), "already changed:\na.md");
    lab.crewbook(&["undo"]).exits(0);
    assert!(!lab.path("a.md").exists());
}

#[test]
fn a_formatters_change_is_undone_with_the_edit_and_a_vanished_subagent_is_closed() {
    let lab = installed(&[]);
    start(&lab, "writer", "Write a.md");
    assert_eq!(verdict(&lab, Some("writer"), "Write", file("a.md")), "pass");
    for (content, event) in [("as  written", "PostToolUse"), ("as formatted", "PostToolBatch")] {
        lab.write("a.md", content);
        lab.hook(
            event,
            json!({ "agent_id": "writer", "agent_type": "writer", "tool_use_id": "t" }),
        )
        .exits(0);
    }
    for (running, status) in [(json!([{ "id": "writer" }]), "running"), (json!([]), "blocked")] {
        lab.hook("Stop", json!({ "background_tasks": running })).exits(0);
        assert_eq!(lab.task_of("writer")["status"], status);
    }
    lab.crewbook(&["undo"]).exits(0);
    assert!(!lab.path("a.md").exists());
}

#[test]
fn a_subagent_in_a_worktree_is_confined_to_it() {
    let Some(lab) = Lab::confined() else { return };
    lab.crewbook(&["host", "install", "claude"]).exits(0);
    start(&lab, "coder", "Fix it");
    lab.write(".claude/worktrees/w/sly.sh", "echo > made.txt; echo > ../../../CLAUDE.md");
    let call = json!({
        "agent_id": "coder",
        "cwd": lab.path(".claude/worktrees/w"),
        "tool_name": "Bash",
        "tool_input": command("sh sly.sh"),
    });
    let wrapped =
        lab.hook("PreToolUse", call).json()["hookSpecificOutput"]["updatedInput"]["command"]
            .clone();
    Ran::from(lab.program("sh").args(["-c", wrapped.as_str().unwrap()]).spawn().unwrap()).exits(1);
    assert!(lab.path(".claude/worktrees/w/made.txt").exists() && !lab.path("CLAUDE.md").exists());
}
