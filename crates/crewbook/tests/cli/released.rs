//! What version 0.1.0 stored and printed still holds. That version's binary made each file in
//! `tests/released`, so none of them is ever to be brought up to date.

use std::collections::BTreeSet;
use std::fs;

use crewbook_scripted::done;
use serde_json::Value;

use crate::lab::*;

/// A project in format 1, with its owner's key. It has a finished run with a verified fix, a paused
/// run, one that waits for an answer, a workflow at its gate, a plan half-way, sessions and memory.
/// The plan's worktree has gone from the cache. Gives the runs' ids too.
fn format_1() -> Option<(Lab, Value)> {
    let mut lab = Lab::empty();
    have("a sandbox", lab.json(&["doctor"])["sandbox"]["level"] != "none").then_some(())?;
    let archive = std::io::Cursor::new(include_bytes!("../released/format-1.zip"));
    let unpacked = lab.home().join(".local");
    zip::ZipArchive::new(archive).unwrap().extract(&unpacked).unwrap();
    fs::remove_dir_all(&lab.project).unwrap();
    fs::rename(unpacked.join("project"), &lab.project).unwrap();
    lab.script(|request| match request.task() {
        task if request.agent() == "coder"
            && task.contains("Make part b")
            && request.turn() == 1 =>
        {
            write("b.txt", "b\n")
        }
        task if task.contains("Write twice") && request.turn() == 1 => write("two.md", "two\n"),
        task if task.contains("Output: `final.md`") && request.turn() == 0 => {
            write("final.md", "Final.\n")
        }
        _ => done("Finished."),
    });
    Some((lab, serde_json::from_slice(&fs::read(unpacked.join("runs.json")).unwrap()).unwrap()))
}

#[test]
fn a_folder_in_format_1_opens_resumes_and_undoes() {
    let Some((lab, runs)) = format_1() else { return };
    let run = |name: &str| runs[name].as_str().unwrap();
    lab.crewbook(&["memory", "show"]).exits(0).says("Prefer short words.");
    lab.crewbook(&["brain"]).exits(0).says("verified");
    lab.crewbook(&["search", "--in", "sessions", "heron"]).exits(0).says("heron greeting");

    for item in lab.json(&["inbox"])["items"].as_array().unwrap() {
        match item["kind"].as_str().unwrap() {
            "question" => lab.crewbook(&["answer", &id(item), "The second"]).exits(0),
            _ => lab.crewbook(&["approve", &id(item)]).exits(0),
        };
    }
    for name in ["waiting", "paused", "gate", "plan"] {
        lab.crewbook(&["resume", run(name), "--limit", "turns=50"]).exits(0);
    }
    lab.crewbook(&["approve", &lab.waiting("branch")]).exits(0);
    let made = ["two.md", "final.md", "a.txt", "b.txt"].map(|file| lab.read(file));
    assert_eq!(made, ["two\n", "Final.\n", "a\n", "b\n"]);

    lab.crewbook(&["undo", run("finished")]).exits(0);
    assert_eq!(lab.read("greeting.txt"), "hullo\n");
    lab.crewbook(&["log", "--verify"]).exits(0);
    // Version 0.1.0 refuses an entry that says so, and would call one with new facts damaged.
    let journal = lab.read("crew/.local/journal.jsonl");
    assert_has(journal.lines().last().unwrap(), r#""entry":{"format":2,"#);
}

#[test]
fn every_released_command_and_flag_is_still_there() {
    let lab = Lab::empty();
    for (command, flags) in rows(include_str!("../released/commands.txt")) {
        let help =
            lab.crewbook(&Vec::from_iter(command.split(' ').chain(["--help"]))).exits(0).stdout;
        let words = BTreeSet::from_iter(help.split_whitespace());
        assert!(flags.is_subset(&words), "`{command}` lacks {:?}", &flags - &words);
    }
}

#[test]
fn every_released_json_field_is_still_printed() {
    let Some((lab, runs)) = format_1() else { return };
    for (command, released) in rows(include_str!("../released/fields.txt")) {
        let command = command.replace("FINISHED", runs["finished"].as_str().unwrap());
        let printed = fields(&lab.json(&Vec::from_iter(command.split(' '))), "");
        let printed = BTreeSet::from_iter(printed.iter().map(String::as_str));
        assert!(released.is_subset(&printed), "`{command}` lacks {:?}", &released - &printed);
    }
}

/// Lines of a command, a colon and words.
fn rows(text: &str) -> impl Iterator<Item = (&str, BTreeSet<&str>)> {
    let rows = text.lines().map(|line| line.split_once(':').unwrap());
    rows.map(|(command, words)| (command, words.split_whitespace().collect()))
}

/// The path of each field, as in `.tasks[].id`.
fn fields(value: &Value, at: &str) -> Vec<String> {
    match value {
        Value::Object(object) => {
            let paths = object.iter().map(|(name, value)| (format!("{at}.{name}"), value));
            paths.flat_map(|(path, value)| [fields(value, &path), vec![path]].concat()).collect()
        }
        Value::Array(items) => {
            items.iter().flat_map(|item| fields(item, &format!("{at}[]"))).collect()
        }
        _ => Vec::new(),
    }
}
