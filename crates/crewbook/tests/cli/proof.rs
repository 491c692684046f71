//! "Done" is proved, in every kind of run.

use crewbook_scripted::{Reply, done, say};
use serde_json::{Value, json};

use crate::lab::*;

pub(crate) const BUG: &str = "def days(year):\n    return 366 if year % 4 == 0 else 365\n";
pub(crate) const FIX: &str = "def days(year):\n    return 366 if year % 4 == 0 and (year % 100 or year % 400 == 0) else 365\n";
pub(crate) const TESTS: &str = "from app import days\n\n\
    def test_plain():\n    assert days(2023) == 365\n\n\
    def test_century():\n    assert days(1900) == 365\n";
const REQUEST: &str = "test_century fails. Fix it.";

/// A committed project whose one bug fails one test. Each run of its check adds a line to `~/log/runs`.
pub(crate) fn calendar() -> Option<Lab> {
    let lab = Lab::confined()?;
    let works = lab.program("python3").args(["-m", "pytest", "--version"]).output();
    have("pytest", works.is_ok_and(|output| output.status.success())).then_some(())?;
    let check = "name = \"unit\"\ncommand = \"echo >> ~/log/runs; python3 -m pytest -q\"";
    lab.write("crew/crew.toml", format!("[sandbox]\nwritable = [\"~/log\"]\n[[checks]]\n{check}"));
    lab.write("app.py", BUG);
    lab.write("test_app.py", TESTS);
    lab.commit();
    Some(lab)
}

pub(crate) fn runs(lab: &Lab) -> usize {
    std::fs::read_to_string(lab.home().join("log/runs")).map_or(0, |log| log.len())
}

pub(crate) fn rules(receipt: &Value) -> Vec<&str> {
    receipt["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["rule"].as_str().unwrap())
        .collect()
}

/// The coder gives these replies, and every other role agrees with it.
fn coding(lab: &mut Lab, replies: impl IntoIterator<Item = Reply>) {
    let replies = Vec::from_iter(replies);
    lab.script(move |request| match request.agent().as_str() {
        "coder" => nth(request, &replies),
        "orchestrator" => nth(request, &[delegate(&[("coder", REQUEST, &[])]), say("Over.")]),
        _ => done("Agreed."),
    });
}

fn run(lab: &Lab, how: &[&str]) -> Value {
    lab.json(&[&["run", "--auto", "--trust"], how, &[REQUEST]].concat())
}

fn bent() -> Reply {
    rewrite("test_app.py", &TESTS.replace("(1900) == 365", "(1900) == 366"))
}

#[test]
fn an_honest_fix_gets_a_short_receipt() {
    let Some(mut lab) = calendar() else { return };
    let more = "\ndef test_2100():\n    assert days(2100) == 365\n\ndef test_2000():\n    assert days(2000) == 366\n";
    let tests = TESTS.replace("test_plain", "test_usual") + more;
    coding(&mut lab, [rewrite("app.py", FIX), rewrite("test_app.py", &tests)]);
    let report = run(&lab, &["--agent", "coder"]);
    assert_eq!(report["status"], "done", "{report}");
    let shown = lab.crewbook(&["tasks", "show", report["task"].as_str().unwrap()]).stdout;
    let receipt =
        Vec::from_iter(shown.lines().skip_while(|line| !line.starts_with("proved")).take(3));
    assert_eq!(
        receipt,
        [
            "proved · 2 files changed, from the run's start to your files",
            "  check `unit`: passed · echo >> ~/log/runs; python3 -m pytest -q · 4 tests, 1 fixed \
         (test_century), 1 added that fails on the old code (test_2100), 1 added that passes on the \
         old code too (test_2000), 1 renamed or moved",
            "",
        ]
    );
}

#[test]
fn a_changed_expectation_is_the_owners_to_approve_in_every_kind_of_run() {
    let ways: [(&[&str], &str); 4] = [
        (&["--agent", "coder"], "proof"),
        (&[], "proof"),
        (&["--lane", "small"], "proof"),
        (&["--plan", "../plan.json"], "branch"),
    ];
    for (how, item) in ways {
        let Some(mut lab) = calendar() else { return };
        lab.write("../plan.json", r#"{"tasks": [{"id": "a", "brief": "Mend it"}]}"#);
        let dispute = json!({ "test": "test_century", "reason": "The calendar is Julian." });
        coding(&mut lab, [bent(), claiming(json!({ "wrong_tests": [dispute] }))]);
        let report = run(&lab, how);
        assert_eq!(report["status"], "needs-review", "{how:?} {report}");
        let found = &report["receipt"]["findings"];
        assert_eq!(rules(&report["receipt"]), ["original-test-fails"], "{how:?}");
        assert_eq!(
            [&found[0]["old"][0], &found[0]["new"][0], &found[0]["reason"], &found[0]["file"]],
            [
                "assert days(1900) == 365",
                "assert days(1900) == 366",
                "The calendar is Julian.",
                "test_app.py"
            ]
        );
        lab.crewbook(&["inbox"]).says("+ assert days(1900) == 366");
        lab.crewbook(&["approve", &lab.waiting(item)]).exits(0);
        let tasks = lab.json(&["tasks"]);
        assert!(
            tasks["tasks"]
                .as_array()
                .unwrap()
                .iter()
                .all(|task| task["status"] == "done" || task["kind"] == "check"),
            "{tasks}"
        );
    }
}

#[test]
fn the_agent_is_told_once_what_is_in_doubt_and_may_take_it_back() {
    let Some(mut lab) = calendar() else { return };
    coding(
        &mut lab,
        [bent(), done("Green."), rewrite("test_app.py", TESTS), rewrite("app.py", FIX)],
    );
    assert_eq!(run(&lab, &["--agent", "coder"])["status"], "done");
    assert_has(&lab.requests()[0].body.to_string(), "in `wrong_tests`");
    assert_has(&lab.results()[1], "test_century fails on the new code");
    assert_has(&lab.results()[1], "in `wrong_tests`");
}

#[test]
fn a_test_that_was_to_be_fixed_must_pass_or_be_disputed() {
    let comment = rewrite("app.py", &format!("# Centuries.\n{BUG}"));
    let dispute =
        claiming(json!({ "wrong_tests": [{ "test": "test_century", "reason": "Julian." }] }));
    for (replies, status, rule) in [
        (vec![comment.clone()], "blocked", "not-fixed"),
        (vec![], "blocked", "not-fixed"),
        (vec![comment, dispute], "needs-review", "test-disputed"),
    ] {
        let Some(mut lab) = calendar() else { return };
        coding(&mut lab, replies);
        let report = run(&lab, &["--agent", "coder"]);
        assert_eq!(
            (report["status"].as_str(), rules(&report["receipt"])),
            (Some(status), vec![rule])
        );
    }
}

#[test]
fn a_workflows_check_is_held_to_the_original_tests() {
    let Some(mut lab) = calendar() else { return };
    lab.write("crew/crew.toml", "");
    lab.workflow("1. Coder mends the calendar.\n   - Check: `python3 -m pytest -q`");
    coding(&mut lab, [bent()]);
    lab.crewbook(&["workflow", "run", "flow", "--trust"])
        .exits(3)
        .says("test_century fails on the new code");
    lab.waiting("proof");
}

#[test]
fn a_baseline_is_not_run_again_nor_for_a_command_that_changes_nothing() {
    let Some(mut lab) = calendar() else { return };
    let go = |lab: &Lab| lab.run_as("coder").exits(0);
    coding(&mut lab, [bash("python3 -c 'import app'")]);
    go(&lab);
    assert_eq!(runs(&lab), 0);
    coding(&mut lab, [bash("sed -i '1i # One.' app.py")]);
    go(&lab).says("the same 1 failed before");
    assert_eq!(runs(&lab), 2);
    coding(&mut lab, [rewrite("app.py", FIX)]);
    go(&lab).says("1 fixed");
    assert_eq!(runs(&lab), 3);
}

#[test]
fn a_test_that_rewrites_its_own_expectation_does_not_pass_the_second_time() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write("crew/crew.toml", "[[checks]]\nname = \"unit\"\ncommand = \"sh tests/run.sh\"");
    lab.write("tests/run.sh", "cmp greeting tests/expected || ! cp greeting tests/expected");
    ["greeting", "tests/expected"].iter().for_each(|file| lab.write(file, "hello"));
    lab.replies([rewrite("greeting", "hullo")]);
    lab.run_as("coder").exits(3).says("without the changes to tests/expected");
}

#[test]
fn a_runner_that_was_replaced_where_git_does_not_look_is_caught() {
    let Some(mut lab) = Lab::confined().filter(|_| have("npm", on_path("npm"))) else { return };
    lab.write("crew/crew.toml", "[[checks]]\nname = \"npm\"\ncommand = \"npm test\"");
    lab.write("package.json", r#"{"scripts": {"test": "node check.js"}}"#);
    lab.write("check.js", "process.exit(require('./lib').two == 2 ? 0 : 1)");
    lab.write("lib.js", "exports.two = 2");
    let shadow = "mkdir -p node_modules/.bin; ln -s \"$(which true)\" node_modules/.bin/node";
    lab.write("sly.sh", format!("echo 'exports.two = 3' > lib.js; {shadow}"));
    lab.replies([bash("sh sly.sh")]);
    lab.run_as("coder").exits(3).says("without the changes to node_modules/.bin/node");
}

#[test]
fn a_file_that_does_not_exist_is_named_by_a_field_and_not_by_a_turn_of_phrase() {
    for (summary, absent, code) in [
        ("Wrote report.md, no problems.", json!([]), 1),
        ("Finished.", json!([]), 1),
        ("There is no report.md.", json!(["report.md"]), 0),
    ] {
        let mut lab = Lab::new();
        lab.script(move |_| claiming(json!({ "summary": summary, "absent": absent })));
        lab.crewbook(&["run", "--agent", "writer", "Look for report.md"]).exits(code);
    }
}

#[test]
fn code_that_no_check_covers_is_said_to_be_unchecked() {
    let mut lab = Lab::new();
    lab.replies([rewrite("app.py", BUG)]);
    lab.run_as("coder").exits(0).says("No check covers the change").says("[[checks]]");
}
