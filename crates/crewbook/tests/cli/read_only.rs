//! A project that cannot be written to, such as a backup or a mounted share.

use std::fs;

use crewbook_scripted::call;
use serde_json::json;

use crate::lab::*;

/// By a mount, and by permissions for a user who cannot override them.
const WAYS: [&str; 2] = [
    r#"mount --bind . . && mount -o remount,bind,ro "$PWD" && cd "$PWD" && "$@""#,
    r#"chmod -R a-w .; setpriv --bounding-set -all --inh-caps -all "$@"; code=$?; chmod -R u+w .; exit $code"#,
];

const READING: &str = "tasks, log, log --verify, inbox, doctor, agents, agents --tree, agents stats, \
    audit, search roof, sessions, sessions list --cites x, memory show, memory sweep, brain list, \
    brief mend, index status, index routes, workflow list, workflow check research-brief, \
    workflow graph research-brief, workflow run research-brief --dry-run \
    OUTPUT_FILE=a.md QUESTION=Why SOURCE_FILE=roof.py";

fn read_only(lab: &Lab, way: &str, command: &str) -> Ran {
    let mut shell = lab.program("unshare");
    shell.args(["-rm", "sh", "-c", way, "sh", BINARY]).args(command.split(' '));
    Ran::from(shell.spawn().unwrap())
}

#[track_caller]
fn assert_all_work<'a>(lab: &Lab, commands: impl Iterator<Item = &'a str>, way: &str) {
    let ran = commands.map(|command| (command, read_only(lab, way, command)));
    let failed = Vec::from_iter(ran.filter(|(_, ran)| ran.code != 0));
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn commands_that_only_read_work_and_the_others_say_why_not() {
    let mut lab = Lab::new();
    if !have("a mount namespace", lab.can_mount() && on_path("setpriv")) {
        return;
    }
    lab.write("roof.py", "def mend(): pass\n");
    // As a fresh clone is.
    ["crew/.local", "crew/.cache"]
        .iter()
        .for_each(|name| fs::remove_dir_all(lab.path(name)).unwrap());
    assert_all_work(&lab, READING.split(", "), WAYS[0]);

    lab.replies([write("a.txt", "roof"), call("ask_owner", json!({ "question": "Which roof?" }))]);
    lab.run_as("writer").exits(3);
    ["search roof", "index"]
        .iter()
        .for_each(|command| _ = lab.crewbook(&Vec::from_iter(command.split(' '))));
    let (task, question) = (id(&lab.task_of("writer")), lab.waiting("question"));
    // The indexes are behind, and a crash has left work for the next process.
    lab.write("gutter.py", "def drain(): pass\n");
    lab.append("crew/.local/journal.jsonl", r#"{"hash":"#);
    lab.write("crew/.local/pending-writes", "");

    let more = format!("tasks show {task}, tasks diff {task}, sessions show {task}");
    for way in WAYS {
        let commands = READING.split(", ").chain(more.split(", "));
        assert_all_work(&lab, commands.filter(|c| !["audit", "log --verify"].contains(c)), way);
        read_only(&lab, way, "brief drain").says("gutter.py");
        read_only(&lab, way, "inbox").says("Which roof?");
        read_only(&lab, way, "log --verify").exits(1).says("not a journal entry");
        let writing =
            format!("resume, answer {question} red, undo, sessions forget {task}, run Go");
        for command in writing.split(", ") {
            read_only(&lab, way, command).exits(1).says("is read-only");
        }
    }
}
