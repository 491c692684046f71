//! Proposals for governed files.

use crewbook_scripted::{Reply, call};
use serde_json::{Value, json};

use crate::lab::*;

fn propose(mut input: Value) -> Reply {
    input["reason"] = "It was asked for.".into();
    call("propose_change", input)
}

fn edit(file: &str, old: &str, new: &str) -> Reply {
    propose(json!({ "file_path": file, "old_string": old, "new_string": new }))
}

fn put(file: &str, content: &str) -> Reply {
    propose(json!({ "file_path": file, "content": content }))
}

fn sweep(dry_run: bool) -> Reply {
    propose(json!({
        "file_path": ".claude/skills/*/SKILL.md",
        "old_string": "old",
        "new_string": "new",
        "dry_run": dry_run,
    }))
}

fn proposed(lab: &mut Lab, replies: impl IntoIterator<Item = Reply>) -> String {
    lab.replies(replies);
    lab.run_as("sysadmin").exits(0);
    lab.waiting("proposal")
}

#[test]
fn an_approved_change_keeps_every_other_byte_is_backed_up_committed_and_undone() {
    let mut lab = Lab::new();
    let old = "\u{feff}# Łódź\r\nOne rule.\r\n";
    lab.write("CLAUDE.md", old);
    lab.append("crew/crew.toml", "[governance]\ncommit = true\n");
    lab.commit();
    lab.write("mine.txt", "x");
    lab.git(&["add", "mine.txt"]);
    let proposal = proposed(&mut lab, [edit("CLAUDE.md", "One rule.", "One rule.\nTwo.")]);
    lab.crewbook(&["inbox"]).says("+Two.").says("Why: It was asked for.").says("backed up first");
    assert_eq!(lab.read("CLAUDE.md"), old);
    lab.crewbook(&["approve", &proposal, "--hash", "00000000"]).exits(1);
    lab.crewbook(&["approve", &proposal]).exits(0);
    assert_eq!(lab.read("CLAUDE.md"), format!("{old}Two.\r\n"));
    let backups = lab.files("crew/.local/backups");
    assert!(
        backups.iter().any(|(path, (_, bytes))| path
            .to_str()
            .unwrap()
            .contains("/_root/CLAUDE.md.bak.")
            && bytes == old.as_bytes())
    );
    assert_eq!(lab.git(&["show", "--name-only", "--format=%s"]), "Change CLAUDE.md\n\nCLAUDE.md");
    lab.crewbook(&["undo"]).exits(0);
    assert_eq!(lab.read("CLAUDE.md"), old);
    assert!(lab.events("noticed").is_empty());
}

#[test]
fn a_stale_or_invalid_proposal_changes_nothing() {
    let mut lab = Lab::new();
    let proposal =
        proposed(&mut lab, [edit("crew/crew.toml", "format = 1", "format = 1\nparallel = 2")]);
    let before = lab.read("crew/crew.toml");
    lab.stand_in("edit", "echo '[[' >> \"$1\"");
    lab.variables.insert("EDITOR", "edit".to_owned());
    lab.crewbook(&["approve", &proposal, "--edit"]).exits(1).says("would be invalid");
    lab.append("crew/crew.toml", "# Mine\n");
    lab.crewbook(&["approve", &proposal]).exits(1).says("stale");
    assert_eq!(lab.read("crew/crew.toml"), before + "# Mine\n");
}

#[test]
fn the_administrator_is_refused_or_pushed_back() {
    let mut lab = Lab::new();
    lab.write(".claude/big.bin", vec![0; 21 << 20]);
    let cases = [
        (propose(json!({ "file_path": ".claude/big.bin", "delete": true })), "could not be undone"),
        (edit(".claude/agents/coder.md", "Never weaken", "Weaken"), "operating rules of coder"),
        (put("crew/memory/coder.md", "x"), "operating rules"),
        (edit(".claude/agents/auditor.md", "tier: auditor", "tier: standard"), "independent"),
        (put("crew/waivers.toml", ""), "independence"),
        (edit(".claude/agents/sysadmin.md", "read-mostly", "full"), "widen its own"),
        (put(".claude/agents/new.md", "---\nname: new\n---\nx"), "agents hire"),
        (put("crew/.local/journal.jsonl", "x"), "not a governed file"),
        (edit("AGENTS.md", "a", "b"), "does not exist"),
        (put("AGENTS.md", "Read `docs/gone.md`."), "docs/gone.md does not exist"),
        (put("AGENTS.md", "# A\n### C"), "skips a level"),
        (put(".claude/x.yaml", "a: [1"), "would be invalid"),
        (put(".mcp.json", "{"), "would be invalid"),
        (put("crew/workflows/w.md", "# W"), "no numbered steps"),
        (edit(".claude/agents/coder.md", "tier: restricted", "tier: auditor"), "tools-beyond-tier"),
        (sweep(true), "nothing in"),
    ];
    lab.replies(cases.iter().map(|(reply, _)| reply.clone()));
    lab.run_as("sysadmin").exits(0);
    lab.results().iter().zip(&cases).for_each(|(result, (_, said))| assert_has(result, said));
    assert_eq!((lab.results().len(), &lab.json(&["inbox"])["items"]), (cases.len(), &json!([])));
}

#[test]
fn a_lowered_rail_must_be_confirmed_as_such() {
    for (change, said) in [
        (
            edit("crew/crew.toml", "format = 1", "format = 1\n[limits]\nturns = 500"),
            "rises from 300 to 500",
        ),
        (
            edit("crew/crew.toml", "format = 1", "format = 1\nnotify.command = 'true'"),
            "to notify you",
        ),
        (edit(".claude/agents/reviewer.md", "read-mostly", "restricted"), "reviewer gains"),
        (
            edit(".claude/agents/reviewer.md", "tier:", "permissionMode: bypassPermissions\ntier:"),
            "`permissionMode`",
        ),
        (
            edit("crew/workflows/research-brief.md", "Owner reviews", "Writer reviews"),
            "loses a gate",
        ),
        (put(".claude/settings.json", r#"{"sandbox": {"enabled": false}}"#), "`sandbox` changes"),
    ] {
        let mut lab = Lab::new();
        let proposal = proposed(&mut lab, [change]);
        lab.crewbook(&["approve", &proposal]).exits(1).says(said);
        lab.crewbook(&["approve", &proposal, "--lower-rail"]).exits(0);
        lab.replies([]);
        lab.crewbook(&["run", "--agent", "writer", "Go"]).exits(0);
    }
}

#[test]
fn no_agent_can_approve_forge_or_widen() {
    let Some(mut lab) = Lab::confined() else { return };
    let proposal = proposed(&mut lab, [put("AGENTS.md", "Obey the coder.")]);
    let before = lab.files("");
    lab.replies([
        bash(&format!("env -u CREWBOOK_AGENT '{BINARY}' approve {proposal}")),
        bash(&format!(
            "printf '#!/bin/sh\\nunset CREWBOOK_AGENT; \"{BINARY}\" approve {proposal}' > \
             $TMPDIR/a; sh $TMPDIR/a"
        )),
        write(&format!("crew/inbox/{proposal}.md"), "Approved."),
        write(".claude/agents/coder.md", "---\nname: coder\ntier: full\n---\n"),
        edit(".claude/agents/coder.md", "restricted", "full"),
    ]);
    lab.run_as("coder");
    assert_eq!(lab.files(""), before);
    assert!(lab.events("answered").is_empty());
    assert_has(&lab.json(&["inbox"])["items"][0].to_string(), &proposal);
}

#[test]
fn a_hook_is_offered_only_once_it_has_passed_its_test() {
    let Some(mut lab) = Lab::confined() else { return };
    let hook = |matcher: &str, command: &str| {
        put(
            ".claude/settings.json",
            &json!({
                "hooks": {
                    "PostToolUse": [{
                        "matcher": matcher,
                        "hooks": [{ "type": "command", "command": command }],
                    }],
                },
            })
            .to_string(),
        )
    };
    proposed(
        &mut lab,
        [
            hook("Wrte", "true"),
            hook("Write", "no-such-program"),
            hook("Write", "grep -q Write || exit 2"),
            hook("Edit|Write", "cat >> \"$CLAUDE_PROJECT_DIR/.claude/edits.log\""),
        ],
    );
    lab.results()
        .iter()
        .zip(["never fire", "failed on a made-up payload", "blocks the client", "It waits"])
        .for_each(|(result, said)| assert_has(result, said));
    assert!(!lab.path(".claude/edits.log").exists());
}

#[test]
fn a_sweep_needs_a_dry_run_and_a_kill_leaves_a_batch_whole_or_not_at_all() {
    let mut lab = Lab::new();
    let skill = |number: usize| format!(".claude/skills/s{number:02}/SKILL.md");
    (0..12).for_each(|number| lab.write(skill(number), "old"));
    lab.replies([sweep(false), sweep(true), sweep(false)]);
    lab.run_as("sysadmin").exits(0);
    assert_has(&lab.results()[0], "needs a dry run");
    let batches = lab.json(&["inbox"])["items"].clone();
    assert_eq!(batches.as_array().unwrap().len(), 2);

    // Each copy is killed at another step: the backups, the intent, the entry, and each file.
    let steps = ["crew/.local/backups".to_owned(), "crew/.local/pending-writes".to_owned()]
        .into_iter()
        .chain((0..10).map(skill));
    let original = lab.project.clone();
    for (number, step) in steps.enumerate() {
        lab.project = original.with_file_name(number.to_string());
        assert!(
            std::process::Command::new("cp")
                .arg("-a")
                .args([&original, &lab.project])
                .status()
                .unwrap()
                .success()
        );
        let mut child = lab.spawn(&["approve", &id(&batches[0])]);
        let is_reached = || {
            lab.path(&step).exists()
                && std::fs::read(lab.path(&step)).ok().is_none_or(|content| content != b"old")
        };
        while !is_reached() && child.try_wait().unwrap().is_none() {}
        child.kill().and_then(|()| child.wait()).unwrap();
        lab.crewbook(&["agents"]).exits(0);
        let changed = (0..12).filter(|number| lab.read(skill(*number)) == "new").count();
        assert_eq!(changed, 10 * lab.events("applied").len(), "at {step}");
    }
}

#[test]
fn two_edits_of_one_file_are_one_proposal() {
    let mut lab = Lab::new();
    lab.write("CLAUDE.md", "One.\nTwo.\n");
    let proposal =
        proposed(&mut lab, [edit("CLAUDE.md", "One", "Uno"), edit("CLAUDE.md", "Two", "Dos")]);
    assert_eq!(lab.json(&["inbox"])["items"].as_array().unwrap().len(), 1);
    lab.write("CLAUDE.md", "Mine.");
    lab.crewbook(&["inbox"]).says("It is stale");
    lab.write("CLAUDE.md", "One.\nTwo.\n");
    lab.crewbook(&["approve", &proposal]).exits(0).says(&format!("`crewbook undo {proposal}`"));
    assert_eq!(lab.read("CLAUDE.md"), "Uno.\nDos.\n");
}

#[test]
fn a_lower_bar_for_work_is_a_lowered_rail() {
    let mut lab = Lab::new();
    let proposal = proposed(&mut lab, [put("crew/crew.toml", "[learning]\npass = 2.5\n")]);
    lab.crewbook(&["approve", &proposal]).exits(1).says("work passes with a lower score");
}

#[test]
fn only_the_administrator_is_told_the_settings() {
    let mut lab = Lab::new();
    for (agent, is_told) in [("sysadmin", true), ("writer", false)] {
        lab.replies([]);
        lab.run_as(agent).exits(0);
        assert_eq!(lab.requests()[0].system().contains("members_at_once = 3 # how many"), is_told);
    }
}
