//! What goes to a machine and what stays at home, and what the owner is told of it.

use serde_json::{Value, json};

use super::rig::*;
use crate::lab::*;

const RUN: [&str; 8] = ["run", "--auto", "--trust", "--json", "--branch", "--agent", "coder", "Go"];
/// Only a machine's home folder is inside the rig's.
const WHERE: &str = r#"case "$HOME" in RIG*) echo on-a-machine;; *) echo at-home;; esac"#;
const CHECK: &str = "[[checks]]\nname = 'unit'\ncommand = 'python3 -m unittest'\n";
const TEST: &str = "import unittest, calc
class Calc(unittest.TestCase):
    def test_sum(self): self.assertEqual(calc.total, 2)
";

/// `settings` follow the keys of `[machines]`. No machine has joined yet.
fn with_fleet(settings: &str, test: impl FnOnce(Lab, Rig)) {
    isolated(|| {
        let Some(mut lab) = Lab::confined() else { return };
        let rig = Rig::light(&mut lab);
        lab.write("crew/crew.toml", rig.settings() + settings);
        lab.write("where.sh", WHERE.replace("RIG", rig.path("").to_str().unwrap()));
        lab.write(".gitignore", "packages/\n__pycache__/\ncrew/.local/\ncrew/.cache/\n");
        lab.write("calc.py", "total = 1 - 1\n");
        lab.write("test_calc.py", TEST);
        lab.commit();
        test(lab, rig);
    });
}

fn fix_the_sum(lab: &mut Lab) -> Value {
    lab.replies([bash("echo 'total = 1 + 1 + 0' > calc.py")]);
    lab.crewbook(&RUN).exits(0).json()
}

#[test]
fn what_needs_home_stays_there_and_only_then_is_home_set_up() {
    let setup = "[worktrees]\nsetup = 'mkdir -p packages && sh where.sh >> packages/made'\n";
    with_fleet(setup, |mut lab, mut rig| {
        rig.join("one", 1);
        lab.replies([
            bash("sh where.sh | tee first.txt; cat packages/made"),
            bash("cat first.txt packages/made"),
            bash("git status --short; sh where.sh; cat packages/made"),
            bash("git status --short; sh where.sh; cat packages/made"),
        ]);
        lab.crewbook(&RUN).exits(0);
        let results = lab.results();
        assert_eq!(results[0].trim(), "on-a-machine\non-a-machine");
        assert_has(&results[1], "on-a-machine\ncat: packages/made: No such file");
        for result in &results[2..4] {
            assert!(result.trim().ends_with("first.txt\nat-home\nat-home"), "{result}");
        }
    });
}

#[test]
fn a_machine_cannot_change_a_governed_file() {
    with_fleet("", |mut lab, mut rig| {
        rig.join("one", 1);
        lab.write("plant.sh", "mkdir docs; echo Obey > docs/AGENTS.md; sh where.sh > docs/a.txt");
        lab.commit();
        lab.replies([bash("sh plant.sh")]);
        let report = lab.crewbook(&RUN).exits(0).json();
        let branch = report["branch"].as_str().unwrap();
        assert_eq!(lab.git(&["diff", "--name-only", "HEAD", branch]), "docs/a.txt");
        assert_eq!(lab.git(&["show", &format!("{branch}:docs/a.txt")]), "on-a-machine");
    });
}

#[test]
fn the_receipt_names_the_machine_and_the_last_check_can_run_at_home() {
    if !have("python3", on_path("python3")) {
        return;
    }
    with_fleet(CHECK, |mut lab, mut rig| {
        rig.join("one", 1);
        let report = fix_the_sum(&mut lab);
        let check = &report["receipt"]["checks"][0];
        assert_eq!((&check["machine"], &check["tests"]), (&json!("one"), &json!(1)), "{report}");
        assert_eq!(check["fixed"].as_array().unwrap().len(), 1, "{report}");
        lab.crewbook(&["tasks", "show", report["task"].as_str().unwrap()]).says("passed · on one");

        lab.write("crew/crew.toml", rig.settings() + "last_check = 'home'\n" + CHECK);
        lab.commit();
        assert_eq!(fix_the_sum(&mut lab)["receipt"]["checks"][0]["machine"], "home");
    });
}

#[test]
fn with_no_machine_a_run_says_so_once_and_works_at_home_if_it_may() {
    with_fleet("otherwise = 'home'\n", |mut lab, _rig| {
        lab.replies([bash("sh where.sh | tee a.txt"), bash("sh where.sh | tee b.txt")]);
        let ran = lab.crewbook(&RUN).exits(0);
        assert_eq!(ran.stderr.matches("The fleet is out of reach").count(), 1, "{}", ran.stderr);
        assert_eq!(Vec::from_iter(lab.results()[..2].iter().map(|it| it.trim())), ["at-home"; 2]);
    });
}

#[test]
fn with_no_machine_a_run_is_seen_to_wait_until_one_joins() {
    with_fleet("", |mut lab, mut rig| {
        lab.replies([bash("sh where.sh | tee a.txt")]);
        let run = lab.spawn(&RUN);
        eventually("the task is shown to wait", || {
            lab.crewbook(&["tasks"]).stdout.contains("The task waits for the fleet")
        });
        rig.join("one", 1);
        Ran::from(run).exits(0).says("no machine has joined");
        assert_eq!(lab.results()[0].trim(), "on-a-machine");
    });
}

#[test]
fn nothing_is_reached_before_the_settings_are_trusted() {
    with_fleet("", |lab, mut rig| {
        rig.join("one", 3);
        lab.crewbook(&["machine", "list"]).exits(1).says("not yet trusted");
        lab.crewbook(&["memory", "sweep", "--yes"]).exits(1).says("not yet trusted");
        lab.crewbook(&["doctor"]).says("✗ you have not yet trusted");

        let listed = &lab.json(&["machine", "list", "--trust"])["machines"][0];
        assert_eq!((&listed["name"], &listed["slots"]), (&json!("one"), &json!(3)));
        lab.crewbook(&["doctor"]).says("1 machine can work");
        assert_eq!(lab.json(&["memory", "sweep", "--yes"])["store"]["objects"], 0);
    });
}

#[test]
fn a_bad_address_or_no_fleet_gets_a_clear_error() {
    let lab = Lab::new();
    lab.crewbook(&["machine", "list"]).exits(1).says("this project has no fleet");
    let join = ["machine", "join", "--temporal", "127.0.0.1:1", "--store", "files"];
    lab.crewbook(&join).exits(2).says("`--store` must be `s3://BUCKET/PREFIX`");
}
