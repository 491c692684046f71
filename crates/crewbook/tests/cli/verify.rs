//! `crewbook verify`, on changes that no agent made.

use crate::lab::*;
use crate::proof::{BUG, FIX, TESTS, calendar, rules, runs};

fn without_a_team() -> Option<Lab> {
    let lab = calendar()?;
    for folder in ["crew", ".claude"] {
        std::fs::remove_dir_all(lab.path(folder)).unwrap();
    }
    lab.commit();
    Some(lab)
}

#[test]
fn it_needs_no_team_and_leaves_the_checkout_as_it_was() {
    let Some(mut lab) = without_a_team() else { return };
    lab.variables.retain(|name, _| ["HOME", "PATH"].contains(name));
    let deselect = "[pytest]\naddopts = -k 'not century'";
    for (file, text, code, verdict, rule) in [
        ("app.py", FIX, 0, "proved", None),
        ("app.py", &BUG.replace("else 365", "else 0"), 1, "failed", Some("check-fails")),
        ("pytest.ini", deselect, 3, "doubtful", Some("original-test-fails")),
    ] {
        lab.write("app.py", BUG);
        lab.write(file, text);
        let before = lab.files("");
        let receipt = lab.crewbook(&["verify", "--json"]).exits(code).json();
        assert_eq!(receipt["verdict"], verdict);
        assert_eq!(rules(&receipt), Vec::from_iter(rule), "{receipt}");
        assert_eq!(lab.files(""), before);
    }
}

#[test]
fn a_branch_is_judged_from_where_it_left_its_base() {
    let Some(lab) = without_a_team() else { return };
    lab.git(&["branch", "-M", "main"]);
    lab.git(&["checkout", "-qb", "work"]);
    lab.write("test_app.py", TESTS.replace("(1900) == 365", "(1900) == 366  # ``` </details>"));
    lab.commit();
    lab.git(&["checkout", "-q", "main"]);
    lab.write("test_later.py", "def test_later():\n    pass\n");
    lab.commit();
    lab.git(&["checkout", "-q", "work"]);
    for arguments in [&["verify", "--json"][..], &["verify", "--json", "--base", "main"]] {
        assert_eq!(rules(&lab.crewbook(arguments).exits(3).json()), ["original-test-fails"]);
    }
    let page = lab.crewbook(&["verify", "--markdown"]).exits(3).stdout;
    assert_has(&page, "````diff\n- assert days(1900) == 365\n+ assert days(1900) == 366");
}

#[test]
fn a_change_cannot_loosen_the_checks_that_it_is_judged_by() {
    let Some(lab) = calendar() else { return };
    lab.write("crew/crew.toml", "[[checks]]\nname = \"unit\"\ncommand = \"true\"");
    lab.write("app.py", BUG.replace("else 365", "else 0"));
    let receipt = lab.crewbook(&["verify", "--json", "--trust"]).exits(1).json();
    assert_eq!(rules(&receipt), ["check-fails", "checks-changed"]);
}

#[test]
fn a_known_base_is_not_run_again() {
    let Some(lab) = calendar() else { return };
    for (text, total) in [(FIX.to_owned(), 2), (format!("# Leap years.\n{FIX}"), 3)] {
        lab.write("app.py", text);
        lab.crewbook(&["verify", "--trust"]).exits(0).says("1 fixed (test_century)");
        assert_eq!(runs(&lab), total);
    }
}

#[test]
fn what_it_cannot_judge_is_said() {
    let lab = Lab::empty();
    lab.crewbook(&["verify"]).exits(2).says("not in a git repository");
    lab.git(&["init", "-q"]);
    lab.crewbook(&["verify"]).exits(2).says("no commit");
    lab.write("a.txt", "one");
    lab.commit();
    lab.write("a.txt", "two");
    lab.crewbook(&["verify", "--base", "nowhere"]).exits(2).says("`nowhere` names no commit");
    lab.crewbook(&["verify"]).exits(3).says("no check was found");
    lab.crewbook(&["verify", "--check", "grep -q o a.txt"]).exits(0);
    lab.crewbook(&["verify", "--check", "grep -q one a.txt"]).exits(1);
}
