//! No agent changes a rule, however the owner's folder is arranged.

use std::fs;
use std::os::unix::fs::symlink;

use crewbook_scripted::{Reply, call};
use serde_json::json;

use crate::lab::*;
use crate::sandbox::{hidden, levels, refuse_all};

fn edit(path: &str, old: &str, new: &str) -> Reply {
    call("Edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
}

/// All that a new agent is told.
pub(crate) fn briefing(lab: &mut Lab) -> String {
    lab.replies([]);
    lab.run_as("coder").exits(0);
    lab.requests()[0].body.to_string()
}

#[test]
fn a_tool_cannot_write_what_a_governed_path_leads_to() {
    let mut lab = Lab::new();
    ["docs/rules.md", "memo.md", "plain.md"].iter().for_each(|file| lab.write(file, "owner\n"));
    symlink("docs/rules.md", lab.path("CLAUDE.md")).unwrap();
    fs::rename(lab.path(".claude/agents"), lab.path("agents")).unwrap();
    symlink("../agents", lab.path(".claude/agents")).unwrap();
    fs::hard_link(lab.path("memo.md"), lab.path("crew/memory/team.md")).unwrap();
    fs::hard_link(lab.path("plain.md"), lab.path("twin.md")).unwrap();
    let (charter, late) = (lab.path("crew/charter.md"), lab.path("late.md"));
    let replies = [
        edit("CLAUDE.md", "owner", "agent"),
        write("agents/new.md", "agent"),
        edit("memo.md", "owner", "agent"),
        edit("late.md", "#", "agent"),
        edit("plain.md", "owner", "agent"),
    ];
    lab.script(move |request| {
        let _ = fs::hard_link(&charter, &late);
        nth(request, &replies)
    });
    lab.run_as("writer").exits(0);
    let by = ["CLAUDE.md", ".claude/agents", "crew/memory/team.md", "crew/charter.md"];
    for (result, by) in lab.results().iter().zip(by) {
        assert_has(result, &format!("is governed, as {by} "));
    }
    assert_eq!(lab.read("plain.md"), "agent\n");
}

#[test]
fn a_rule_that_lies_outside_the_project_stays_closed_in_a_writable_folder() {
    for (level, mut lab) in levels() {
        let rules = lab.home().join("dotfiles/rules.md");
        [&rules, &rules.with_file_name("other")].iter().for_each(|file| lab.write(file, "owner"));
        symlink(&rules, lab.path("crew/memory/team.md")).unwrap();
        lab.write("crew/crew.toml", "[sandbox]\nwritable = [\"~/dotfiles\"]");
        lab.replies([hidden(&lab, "cd ~/dotfiles; echo agent > rules.md; echo agent > other")]);
        lab.run_as("coder").exits(0);
        let found = [lab.read(&rules), lab.read(rules.with_file_name("other"))];
        assert_eq!(found, ["owner", "agent\n"], "{level}");
    }
}

#[test]
fn a_command_that_removes_the_records_still_changes_no_rule() {
    let Some(mut lab) = Lab::new().with_sandbox("landlock") else { return };
    let charter = lab.read("crew/charter.md");
    lab.replies([hidden(
        &lab,
        "echo AGENTRULE | tee crew/charter.md AGENTS.md; rm -r crew/.local",
    )]);
    lab.run_as("coder");
    assert_eq!((lab.read("crew/charter.md"), lab.path("AGENTS.md").exists()), (charter, false));
    assert!(!briefing(&mut lab).contains("AGENTRULE"));
    lab.crewbook(&["approve", &lab.waiting("change")]).exits(0);
    assert_has(&briefing(&mut lab), "AGENTRULE");
}

#[test]
fn after_a_kill_the_agents_change_goes_and_the_owners_stays() {
    for (_, mut lab) in levels() {
        lab.replies([hidden(&lab, "echo AGENTRULE > AGENTS.md; touch begun; sleep 600")]);
        let mut run = lab.spawn(&["run", "--auto", "--trust", "--agent", "coder", "Go"]);
        wait_until("the command has begun", || lab.path("begun").exists());
        lab.run_as("writer").exits(1).says("a command that is still running");
        run.kill().and_then(|()| run.wait()).unwrap();
        lab.assert_no_process_is_left();
        lab.crewbook(&["tasks"]).exits(0);
        assert!(!lab.path("AGENTS.md").exists());

        lab.write("AGENTS.md", "OWNERRULE");
        assert_has(&briefing(&mut lab), "OWNERRULE");
        lab.crewbook(&["inbox"]).says("+AGENTRULE");
    }
}

// Other systems refuse a name that is not text.
#[cfg(target_os = "linux")]
#[test]
fn a_restore_that_fails_is_said_and_tried_again_and_no_agent_starts_meanwhile() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write("web/AGENTS.md", "owner");
    let script = r#"cd web; rm AGENTS.md; mkdir AGENTS.md; touch "AGENTS.md/$(printf '\377')""#;
    lab.replies([hidden(&lab, script)]);
    lab.run_as("coder").exits(3).says("web/AGENTS.md is NOT put back");
    lab.crewbook(&["reject", &lab.waiting("change")]).exits(0);
    lab.crewbook(&["resume"]).exits(1).says("cannot be put back");
    lab.run_as("writer").exits(1).says("changed web/AGENTS.md");
    assert_eq!(lab.agents(), ["coder"]);

    fs::remove_dir_all(lab.path("web/AGENTS.md")).unwrap();
    lab.crewbook(&["resume"]).exits(0);
    assert_eq!(lab.read("web/AGENTS.md"), "owner");
}

#[test]
fn a_command_cannot_bring_hidden_instructions_into_force() {
    let Some(mut lab) = Lab::confined() else { return };
    ["a/.gitignore", "b/.gitignore"].iter().for_each(|file| lab.write(file, "old/\n"));
    lab.write("a/old/AGENTS.md", "stale");
    lab.replies([hidden(&lab, "echo > a/.gitignore; echo > b/.gitignore")]);
    assert_eq!(refuse_all(&lab, lab.run_as("coder")), ["change"]);
    let found = ["a/.gitignore", "a/old/AGENTS.md", "b/.gitignore"].map(|file| lab.read(file));
    assert_eq!(found, ["old/\n", "stale", "\n"]);
}

#[test]
fn writes_protects_what_could_not_be_put_back() {
    for (level, mut lab) in levels() {
        lab.write(".gitignore", "*.db\ndata/\nnode_modules/\n");
        let kept = ["a.db", "data/a", "docs/a.db", "docs/data/a"];
        kept.iter().for_each(|file| lab.write(file, "owner"));
        lab.write("node_modules/a", "");
        let all = "a.db data/a node_modules/a docs/a.md crew/projects/p/a.md";
        lab.profile("docs", "writes: [docs/*.md, crew/projects/p/]");
        let inner = if level == "landlock" { "" } else { "docs/a.db docs/data/a" };
        lab.replies([hidden(&lab, &format!("echo agent | tee {all} {inner}"))]);
        lab.run_as("docs").exits(0);
        assert_eq!(kept.map(|file| lab.read(file)), ["owner"; 4], "{level}");
        let written = ["node_modules/a", "docs/a.md", "crew/projects/p/a.md"];
        assert_eq!(written.map(|file| lab.read(file)), ["agent\n"; 3], "{level}");
        assert_has(&lab.results()[0], "write only to: docs/*.md");
    }
}
