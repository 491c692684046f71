//! `run --branch`, and how a branch reaches a checkout that has moved on.

use crewbook_scripted::{ReceivedRequest, Reply, done, say};
use serde_json::{Value, json};

use crate::lab::*;

/// Whoever is asked to "Make a b" writes `a.txt` and `b.txt`.
pub(crate) fn maker(request: &ReceivedRequest) -> Reply {
    let task = request.task();
    let names = task.rsplit("Make ").next().unwrap().lines().next().unwrap_or_default();
    let writes = names.split(' ').map(|name| write(&format!("{name}.txt"), "made\n"));
    let end = claiming(json!({ "commit": format!("Add {names}\n\nIt was missing.") }));
    match request.agent().as_str() {
        "orchestrator" => nth(request, &[delegate(&[("lane:branch", "Make a", &[])]), say("Ok.")]),
        "coder" | "writer" => nth(request, &Vec::from_iter(writes.chain([end]))),
        _ => done("Good."),
    }
}

pub(crate) fn repository() -> Option<Lab> {
    let mut lab = Lab::confined()?;
    lab.write("notes.txt", "old\n");
    lab.commit();
    lab.git(&["config", "user.name", "Ada"]);
    lab.git(&["config", "user.email", "ada@example.com"]);
    lab.script(maker);
    Some(lab)
}

const RUN: [&str; 5] = ["run", "--auto", "--trust", "--json", "--branch"];

pub(crate) fn on_branch(lab: &Lab, arguments: &[&str]) -> Ran {
    lab.crewbook(&[&RUN, arguments].concat())
}

pub(crate) fn branch_of(report: &Value) -> &str {
    report["branch"].as_str().unwrap()
}

#[test]
fn each_way_to_a_branch_leaves_the_checkout_alone() {
    for (arguments, agents) in [
        (&["--branch", "Make a"][..], &["coder"][..]),
        (&["--branch", "--agent", "writer", "--output", "a.txt", "Make a"], &["writer"]),
        (&["--branch", "--lane", "small", "Make a b c"], &["coder", "reviewer", "validator"]),
        (&["Commit the new file"], &["orchestrator", "coder"]),
    ] {
        let Some(lab) = repository() else { return };
        lab.write("notes.txt", "mine\n");
        let before = lab.git(&["status", "--short", ":!crew"]);
        let report = lab.crewbook(&[&RUN[..4], arguments].concat()).exits(0).json();
        assert_eq!(lab.agents(), agents);
        assert_eq!(lab.git(&["status", "--short", ":!crew"]), before);
        assert_eq!(lab.git(&["worktree", "list"]).lines().count(), 1);
        let log = lab.git(&["log", "--format=%an %cn %B", &format!("..{}", branch_of(&report))]);
        assert!(log.starts_with("Ada Ada Add a"), "{log}");
        assert_has(&log, "\n\nIt was missing.\n\nAssisted-by: Crewbook (");
        lab.crewbook(&["approve", &lab.waiting("branch")]).exits(0);
        assert_eq!([lab.read("a.txt"), lab.read("notes.txt")], ["made\n", "mine\n"]);
    }
}

#[test]
fn there_is_no_branch_without_a_commit_or_without_a_change() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.crewbook(&["run", "--branch", "Make a"]).exits(2).says("no git commit to branch from");
    assert!(lab.requests().is_empty());
    lab.commit();
    lab.replies([done("It is right as it is.")]);
    let report = on_branch(&lab, &["Look"]).exits(0).json();
    assert_eq!(
        [&report["branch"], &report["summary"]],
        [&json!(null), &json!("It is right as it is.")]
    );
    assert_eq!(lab.json(&["inbox"])["items"], json!([]));
    assert_eq!(lab.git(&["branch", "--list", "crewbook/*"]), "");
}

#[test]
fn runs_side_by_side_end_in_one_line_of_history() {
    let Some(lab) = repository() else { return };
    let runs = ["Make a", "Make b", "Make c"].map(|text| lab.spawn(&[&RUN[..], &[text]].concat()));
    runs.into_iter().for_each(|run| _ = Ran::from(run).exits(0));
    for item in lab.json(&["inbox"])["items"].as_array().unwrap() {
        lab.crewbook(&["approve", &id(item)]).exits(0);
    }
    let log = lab.git(&["log", "--format=%s"]);
    let mut subjects = Vec::from_iter(log.lines());
    subjects.sort_unstable();
    assert_eq!(subjects, ["Add a", "Add b", "Add c", "Work"]);
    assert_eq!(lab.git(&["branch", "--no-merged"]), "");
}

#[test]
fn rebased_work_is_proved_again_before_it_is_merged() {
    let Some(lab) = repository() else { return };
    let check = "test ! -e a.txt -o ! -e rival.txt";
    lab.append("crew/crew.toml", format!("[[checks]]\nname = 'alone'\ncommand = '{check}'\n"));
    lab.commit();
    let task = json!({ "id": "a", "brief": "Make a", "check": "grep -q old notes.txt" });
    lab.write("../plan.json", json!({ "tasks": [task] }).to_string());
    on_branch(&lab, &["--plan", "../plan.json"]).exits(0);
    let item = lab.waiting("branch");
    for (file, check) in [("rival.txt", "alone"), ("notes.txt", "acceptance")] {
        lab.write(file, "new\n");
        lab.commit();
        lab.crewbook(&["approve", &item]).exits(1).says("does not pass on top of them").says(check);
        assert!(!lab.path("a.txt").exists());
        lab.git(&["revert", "--no-edit", "HEAD"]);
    }
    let head = lab.git(&["rev-parse", "HEAD"]);
    lab.crewbook(&["approve", &item]).exits(0);
    assert_eq!(lab.git(&["log", "-1", "--format=%P %an %s"]), format!("{head} Ada Add a"));
    assert_eq!(lab.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_follow_up_goes_on_from_the_branch_that_waits() {
    let Some(mut lab) = repository() else { return };
    on_branch(&lab, &["Make a"]).exits(0);
    lab.replies([write("b.txt", "b\n")]);
    let report = lab.crewbook(&["run", "--json", "--continue", "Add b"]).exits(0).json();
    assert!(!lab.path("b.txt").exists());
    lab.crewbook(&["approve", &id(&report["proposals"][0])]).exits(0);
    assert_eq!(lab.git(&["log", "--format=%s"]), "Add b\nAdd a\nWork");
}
