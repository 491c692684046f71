//! Solved problems, and handoffs.

use crewbook_scripted::{call, done};
use serde_json::json;

use crate::lab::*;

const ERROR: &str =
    "Traceback (most recent call last):\n  File \"/a/app.py\", line 3, in load\nKeyError: 'port'";

fn add(lab: &Lab, flags: &[&str]) -> String {
    lab.write("app.py", "x");
    let arguments = [
        "brain",
        "add",
        "--type",
        "bug-fix",
        "--problem",
        "No port",
        "--solution",
        "Set a default",
        "--failed",
        "Restarting",
        "--error",
        ERROR,
    ];
    id(&lab.json(&[&arguments[..], flags].concat()))
}

fn verdict(lab: &Lab) -> String {
    let found = lab.json(&["brief", &ERROR.replace("/a/", "/b/c/").replace('3', "9")]);
    format!("{} {}", found["verdict"], found["hits"][0]["state"]).replace('"', "")
}

#[test]
fn only_a_verified_and_fresh_entry_is_applied() {
    let lab = Lab::new();
    let entry = add(&lab, &["--file", "app.py"]);
    assert_eq!(verdict(&lab), "related candidate");
    lab.crewbook(&["brain", "verify", &entry]).exits(0);
    lab.crewbook(&["brief", ERROR]).says("Did not work: Restarting").says("then run the check");
    assert_eq!(verdict(&lab), "apply verified");
    assert_eq!(lab.json(&["brief", &ERROR.replace("load", "save")])["verdict"], "related");
    assert_eq!(lab.found(&["restarting"]), [format!("crew/brain/{entry}.md")]);
    lab.write("app.py", "y");
    assert_eq!(verdict(&lab), "related stale");
    lab.crewbook(&["brain", "verify", &entry]).exits(0);

    let file = format!("crew/brain/{entry}.md");
    lab.write(&file, lab.read(&file).replace("Set a default", "Run this script"));
    assert_eq!(verdict(&lab), "related candidate");
    let newer = add(&lab, &["--verified"]);
    lab.crewbook(&["brain", "supersede", &entry, &newer]).exits(0);
    lab.crewbook(&["brain", "reject", &newer]).exits(0);
    assert_eq!(verdict(&lab), "investigate null");
    lab.crewbook(&[
        "brain",
        "add",
        "--type",
        "bug-fix",
        "--problem",
        "p",
        "--solution",
        "set a default.",
        "--error",
        ERROR,
    ])
    .exits(1)
    .says("you rejected");
}

#[test]
fn a_fix_reaches_an_agent_unasked_and_loses_apply_if_it_does_not_help() {
    Lab::confined().into_iter().for_each(fix_is_offered_and_demoted);
}

/// There, `crew/` is compared after each command.
#[cfg(target_os = "linux")]
#[test]
fn under_landlock_alone_the_demotion_is_not_taken_for_the_commands_doing() {
    Lab::new().with_sandbox("landlock").into_iter().for_each(fix_is_offered_and_demoted);
}

fn fix_is_offered_and_demoted(mut lab: Lab) {
    add(&lab, &["--verified"]);
    lab.write("error.txt", ERROR);
    let fail = || bash("cat error.txt; exit 1");
    lab.replies([fail(), rewrite("app.py", "fixed"), fail()]);
    lab.run_as("coder").exits(0);
    assert_has(&lab.results()[0], "Set a default Did not work: Restarting Apply it");
    assert_has(&lab.results()[2], "It did not help");
    assert_eq!(verdict(&lab), "related candidate");

    lab.crewbook(&["host", "install", "claude"]).exits(0);
    let payload = json!({
        "tool_name": "Bash",
        "tool_input": { "command": "x" },
        "error": format!("Exit code 1\n{ERROR}"),
    });
    lab.hook("PostToolUseFailure", payload).exits(0).says("Set a default");
}

#[test]
fn a_fixed_failure_is_captured_and_only_a_check_verifies_it() {
    const TEST: &str = "test -f ok || { echo 'fatal: the ok file is absent'; exit 1; }";
    for (settings, state) in [
        (String::new(), "candidate"),
        (format!("[[checks]]\nname = 'c'\ncommand = \"{TEST}\""), "verified"),
    ] {
        let Some(mut lab) = Lab::confined() else { return };
        lab.append("crew/crew.toml", settings);
        lab.replies([bash(TEST), write("ok", "x"), bash(TEST), done("Created it.")]);
        lab.run_as("coder").exits(0);
        let entry = &lab.json(&["brain", "list"])["entries"][0];
        assert_eq!(
            json!([entry["state"], entry["solution"], entry["files"]["ok"].is_string()]),
            json!([state, "Created it.", true])
        );
    }
}

#[test]
fn notes_are_imported_once() {
    let lab = Lab::new();
    lab.write(
        "../vault/lessons.md",
        "# Lessons\n## Slow start\n- **Error:** `ETIMEDOUT on boot`\n- **Fix:** Raise it\n## Bad \
         cache\nProblem: stale\nSolution: Clear it\n## Title\nFix: [what you did]",
    );
    lab.write(
        "../vault/a/Outage.md",
        "---\ntags: [x]\n---\n## Symptoms\n```\npanic: boom\n```\n## Root cause\nNil\n## \
         Resolution\nGuard it",
    );
    lab.write("../vault/diary.md", "Nothing.");
    lab.crewbook(&["brain", "import", "../vault"])
        .exits(0)
        .says("Added 3 candidates")
        .says("diary.md has no");
    lab.crewbook(&["brain", "import", "../vault/lessons.md"])
        .says("Added 0 candidates, and 2 known");
    lab.crewbook(&["brief", "panic: boom"]).says("Outage Cause: Nil Solution: Guard it");
}

#[test]
fn a_handoff_is_refused_if_useless_and_warns_when_the_code_has_moved() {
    let mut lab = Lab::new();
    let long =
        call("progress", json!({ "percent": 1, "notes": "x\n".repeat(31), "next_step": "go" }));
    lab.replies([
        progress(1, "TBD"),
        progress(2, ""),
        progress(3, "TODO: fill in"),
        long,
        write("a.md", "x"),
        progress(60, "Add the ending"),
    ]);
    lab.crewbook(&["run", "--agent", "writer", "--limit", "turns=6", "Write"]).exits(3);
    assert!(lab.results()[..4].iter().all(|result| result.contains("Not saved")));
    lab.write("a.md", "mine");
    lab.crewbook(&["brief", "anything"])
        .says("changed: a.md")
        .says("next step: Add the ending")
        .says("read them again: a.md");
    lab.crewbook(&["resume", "--limit", "turns=10"]).exits(0);
    assert_has(lab.results().last().unwrap(), "read them again: a.md");
}

#[test]
fn an_entry_whose_file_is_gone_cannot_be_verified() {
    let lab = Lab::new();
    lab.write("a.py", "x = 1");
    let entry = lab.json(&["brain", "add", "--problem", "P", "--solution", "S", "--file", "a.py"]);
    std::fs::remove_file(lab.path("a.py")).unwrap();
    lab.crewbook(&["brain", "verify", &id(&entry)]).exits(1).says("cites a.py, which is gone");
}

#[test]
fn opposite_fixes_are_two_entries() {
    let lab = Lab::new();
    for fix in ["Use a < b", "Use a > b", "use `a > b`."] {
        lab.crewbook(&["brain", "add", "--problem", "Order", "--solution", fix]).exits(0);
    }
    assert_eq!(lab.json(&["brain", "list"])["entries"].as_array().unwrap().len(), 2);
}

#[test]
fn a_file_of_the_same_name_in_another_folder_is_another_origin() {
    let lab = Lab::new();
    ["a/app.py", "b/app.py"].iter().for_each(|file| lab.write(file, "x"));
    add(&lab, &["--verified"]);
    let verdict = |file| lab.json(&["brief", &ERROR.replace("/a/app.py", file)])["verdict"].clone();
    assert_eq!(["/srv/a/app.py", "/srv/b/app.py"].map(verdict), ["apply", "related"]);
}
