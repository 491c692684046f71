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
