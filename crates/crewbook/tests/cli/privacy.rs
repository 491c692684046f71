//! Private records stay out of git, and keys out of the files that are made from the journal.

use std::fs;

use crewbook_scripted::call;
use serde_json::json;

use crate::lab::*;

#[test]
fn records_stay_ignored_when_their_rules_leave_the_checkout() {
    for leave in [&["stash", "-u"][..], &["checkout", "-q", "HEAD~"]] {
        let mut lab = Lab::empty();
        lab.write("a.txt", "old");
        lab.commit();
        lab.project.push("the [team]");
        fs::create_dir(&lab.project).unwrap();
        lab.replies([call("ask_owner", json!({ "question": "Which?" }))]);
        lab.run_as("writer").exits(3);
        lab.crewbook(&["workflow", "list"]).exits(0);
        // As an earlier release left it.
        lab.write("../.git/info/exclude", "mine");
        for folder in [".local", ".cache", "inbox", "sessions"] {
            fs::remove_file(lab.path(format!("crew/{folder}/.gitignore"))).unwrap();
        }
        lab.crewbook(&["tasks"]).exits(0);

        if leave[0] == "checkout" {
            lab.git(&["add", "-A"]);
            lab.git(&["commit", "-qm", "Team"]);
        }
        lab.git(leave);
        assert!(!lab.path("crew/.gitignore").exists() && lab.path("crew/BOARD.md").exists());
        assert_eq!(lab.git(&["status", "--porcelain", "-uall"]), "");
        assert!(lab.read("../.git/info/exclude").starts_with("mine\n"));
    }
}

#[test]
fn the_owner_can_still_choose_to_commit_a_record() {
    let mut lab = Lab::empty();
    lab.write("crew/.gitignore", "/.local/\n/.cache/\n");
    lab.commit();
    lab.replies([]);
    lab.run_as("writer").exits(0);
    let new = lab.git(&["status", "--porcelain", "-uall"]);
    assert!(new.contains("BOARD.md") && new.contains("crew/sessions/") && !new.contains(".local"));
}

#[test]
fn a_key_in_any_words_of_an_agent_stays_in_the_private_records() {
    let (mut lab, key) = (Lab::new(), format!("sk-ant-{}", "a1".repeat(20)));
    let said = format!("It is:\n{key}");
    let debrief = json!({ "task": said, "discovered": said, "patterns": said, "next_time": said });
    let writer = [
        call("progress", json!({ "percent": 5, "notes": said, "next_step": said })),
        call("propose", json!({ "text": said, "reason": said })),
        call(
            "finish",
            json!({ "signal": "blocked", "summary": said, "blockers": [said], "debrief": debrief }),
        ),
    ];
    let lead = [delegate(&[("writer", &said, &[])])];
    let (command, question) = (format!("make {key}"), json!({ "question": said }));
    lab.script(move |request| match request.agent().as_str() {
        "writer" => nth(request, &writer),
        "coder" => nth(request, &[bash(&command)]),
        "researcher" => nth(request, &[call("ask_owner", question.clone())]),
        _ => nth(request, &lead),
    });
    lab.write("crew/.cache/runs-3.db", &said);
    lab.crewbook(&["run", &said]);
    for agent in ["coder", "researcher"] {
        lab.crewbook(&["run", "--agent", agent, &said]).exits(3);
    }
    lab.crewbook(&["search", "it"]).exits(0);

    let grep = lab.program("grep").args(["-rl", "--exclude-dir=.local", &key, "."]).spawn();
    assert_eq!(Ran::from(grep.unwrap()).stdout, "");
    let inbox = lab.json(&["inbox"]);
    let shows_key = |kind: &str| {
        let item = inbox["items"].as_array().unwrap().iter().find(|item| item["kind"] == kind);
        item.unwrap_or_else(|| panic!("no {kind} in {inbox}")).to_string().contains(&key)
    };
    // The owner must see all of a command to approve it.
    assert_eq!(["question", "memory", "permission"].map(shows_key), [false, false, true]);
}
