//! A check that fails only in a worktree excuses nothing.

use crate::lab::*;

/// The check needs a file that the owner has not committed.
fn stopped(file: &'static str) -> Option<Lab> {
    let mut lab = Lab::confined()?;
    lab.write("crew/crew.toml", "[[checks]]\nname = \"unit\"\ncommand = \"sh check.sh\"");
    lab.write("check.sh", "test -e data && ! test -e broken || ! echo 'test it ... FAILED'");
    lab.commit();
    lab.write("data", "x");
    lab.write("../plan.json", r#"{"tasks": [{"id": "a", "brief": "Change it"}]}"#);
    lab.script(move |request| match request.agent().as_str() {
        "coder" => nth(request, &[write(file, "x")]),
        _ => nth(request, &[]),
    });
    let ran = lab.crewbook(&["run", "--auto", "--trust", "--plan", "../plan.json", "Go"]);
    ran.exits(3).says("lacks your uncommitted changes to data");
    assert!(lab.requests().is_empty());
    Some(lab)
}

#[test]
fn the_doctor_says_what_the_run_says() {
    let Some(lab) = stopped("fine") else { return };
    lab.crewbook(&["reject", &lab.waiting("worktree")]).exits(0);
    lab.crewbook(&["resume"]).exits(1).says("fails only in a worktree");
    lab.crewbook(&["doctor", "--checks"]).exits(1).says("lacks your uncommitted changes to data");
    assert_eq!(lab.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(lab.git(&["branch"]).lines().count(), 1);
    lab.commit();
    lab.crewbook(&["doctor", "--checks"]).exits(0).says("passes in a worktree");
}

#[test]
fn a_yes_moves_the_work_to_the_checkout() {
    for (file, is_done) in [("fine", true), ("broken", false)] {
        let Some(lab) = stopped(file) else { return };
        lab.crewbook(&["approve", &lab.waiting("worktree")]).exits(0);
        let report = lab.json(&["resume"]);
        assert_eq!(report["status"] == "done", is_done, "{report}");
        assert!(report["branch"].is_null() && lab.path(file).exists());
    }
}

#[test]
fn once_it_is_mended_the_plan_starts_from_the_mend() {
    let Some(lab) = stopped("fine") else { return };
    lab.git(&["add", "data"]);
    lab.git(&["commit", "-qm", "Add the data"]);
    lab.crewbook(&["answer", &lab.waiting("worktree"), "again"]).exits(0);
    let report = lab.crewbook(&["resume", "--json"]).exits(0).json();
    assert_eq!(
        lab.git(&["diff", "--name-only", "HEAD", report["branch"].as_str().unwrap()]),
        "fine"
    );
}
