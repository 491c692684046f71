//! The chart, its limits, and signals on their way up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crewbook_scripted::{done, finish, say};

use crate::lab::*;

fn staffed(departments: usize) -> Lab {
    let lab = Lab::new();
    for number in 0..departments {
        lab.profile(&format!("head{number}"), &format!("tier: full\ndepartment: d{number}"));
        lab.profile(
            &format!("member{number}"),
            &format!("tier: read-mostly\ndepartment: D{number}"),
        );
    }
    lab
}

#[test]
fn a_department_is_one_proposal_and_every_template_is_clean() {
    let lab = Lab::new();
    lab.crewbook(&["agents", "department", "add", "tracker sync"]).exits(2).says("--server");
    lab.crewbook(&["agents", "department", "add", "x", "--member", "auditor"]).exits(2);
    lab.write(".mcp.json", r#"{"mcpServers": {"tickets": {"command": "true"}}}"#);
    let templates = ["research", "architecture", "design", "QA", "growth", "reporting", "legal"]
        .map(|name| vec![name]);
    for arguments in
        [vec!["Build", "--member", "coder"], vec!["tracker-sync", "--server", "tickets"]]
            .into_iter()
            .chain(templates)
    {
        lab.crewbook(&[&["agents", "department", "add"], &arguments[..]].concat()).exits(0);
        lab.crewbook(&["approve", &lab.waiting("department")]).exits(0);
    }
    lab.crewbook(&["audit"]).exits(0).says("0 red, 0 amber, 0 green");
    lab.crewbook(&["agents", "--tree"]).says("├── build-head  build\n│   └── coder\n");
    assert!(
        lab.path("crew/playbooks/build.md").exists()
            && lab.read("crew/rubrics/qa.toml").contains("reproducibility")
    );
    lab.crewbook(&["agents", "department", "add", "build"]).exits(1).says("already has a head");
}

#[test]
fn each_forbidden_spawn_is_refused() {
    let mut lab = staffed(2);
    lab.profile("deputy", "tier: full\ndepartment: d0");
    lab.profile("free", "tier: full");
    for (from, to) in [
        ("head0", "head1"),
        ("head0", "deputy"),
        ("head0", "member1"),
        ("head0", "writer"),
        ("head0", "orchestrator"),
        ("member0", "member0"),
        ("member0", "head0"),
        ("free", "head0"),
    ] {
        lab.replies([delegate(&[(to, "Go", &[])])]);
        lab.run_as(from).exits(0);
        assert_has(&lab.results()[0], "Refused");
        assert_eq!(lab.agents(), [from]);
    }
}

#[test]
fn the_limits_hold_under_fifty_queued_tasks() {
    let mut lab = staffed(5);
    let floor = Arc::new(Mutex::new((HashMap::<String, usize>::new(), 0, 0)));
    let seen = Arc::clone(&floor);
    lab.script(move |request| {
        let agent = request.agent();
        let each = |names: Vec<String>| {
            nth(
                request,
                &[delegate(
                    &names
                        .iter()
                        .zip(["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"])
                        .map(|(name, brief)| (name.as_str(), brief, &[][..]))
                        .collect::<Vec<_>>(),
                )],
            )
        };
        match agent.strip_prefix("head") {
            Some(number) => each(vec![format!("member{number}"); 10]),
            None if agent == "orchestrator" => {
                each((0..5).map(|number| format!("head{number}")).collect())
            }
            None => {
                let count = |change: isize| {
                    let (working, members, departments) = &mut *seen.lock().unwrap();
                    let own = working.entry(agent.clone()).or_default();
                    *own = own.checked_add_signed(change).unwrap();
                    (*members, *departments) = (
                        (*members).max(*own),
                        (*departments).max(working.values().filter(|count| **count > 0).count()),
                    );
                };
                count(1);
                std::thread::sleep(std::time::Duration::from_millis(100));
                count(-1);
                done("Done.")
            }
        }
    });
    lab.crewbook(&["run", "--limit", "spawns=60", "Go"]).exits(0);
    let (_, members, departments) = *floor.lock().unwrap();
    assert!(
        (2..=3).contains(&members) && (2..=4).contains(&departments),
        "{members} {departments}"
    );
    assert_eq!(lab.agents().len(), 56);
}

#[test]
fn a_blocker_climbs_to_the_owner_and_the_answer_comes_back_down() {
    let mut lab = staffed(1);
    lab.script(|request| {
        let (answered, again) =
            (request.task().contains("The owner says: Use the test key"), |agent, brief| {
                delegate(&[(agent, brief, &[])])
            });
        match request.agent().as_str() {
            "member0" if answered => done("Deployed."),
            "member0" => finish("blocked", "There is no key."),
            "head0" if answered => nth(request, &[again("member0", "Deploy")]),
            "head0" => nth(
                request,
                &[
                    again("member0", "Deploy"),
                    again("member0", "Try harder"),
                    again("member0", "Once more"),
                    finish("blocked", "We lack a key."),
                ],
            ),
            _ => nth(
                request,
                &[
                    again("head0", "Deploy"),
                    say("It is stuck."),
                    again("head0", "Deploy now"),
                    say("Deployed."),
                ],
            ),
        }
    });
    lab.crewbook(&["run", "Deploy"])
        .exits(3)
        .says("Reason: We lack a key.")
        .says("- member0: There is no key.")
        .says("Suggested way out: n");
    assert_eq!(lab.agents(), ["orchestrator", "head0", "member0", "member0", "member0", "member0"]);
    assert_has(&lab.results()[2], "has been blocked on this 2 times");
    lab.crewbook(&["answer", &lab.waiting("blocker"), "Use the test key"]).exits(0);
    lab.crewbook(&["resume"]).exits(0).says("Deployed.");
}

#[test]
fn work_that_needs_review_is_not_used_until_it_is_passed() {
    for reviewer in ["reviewer", "owner"] {
        let mut lab = staffed(1);
        lab.append("crew/crew.toml", format!("[departments]\nreviewer = '{reviewer}'"));
        lab.script(|request| {
            match (request.agent().as_str(), request.task().starts_with("Draft")) {
                ("head0", _) => nth(
                    request,
                    &[delegate(&[("member0", "Draft", &["a.md"]), ("member0", "Use a.md", &[])])],
                ),
                ("member0", true) => {
                    nth(request, &[write("a.md", "x"), finish("needs-review", "Unsure.")])
                }
                _ => done("Good."),
            }
        });
        let mut ran = lab.run_as("head0");
        if reviewer == "owner" {
            assert_eq!(lab.agents(), ["head0", "member0"]);
            lab.crewbook(&["approve", &lab.waiting("review")]).exits(0);
            ran = lab.crewbook(&["resume"]);
        }
        ran.exits(0);
        assert_eq!(lab.agents().last().unwrap(), "member0");
        assert_has(lab.results().last().unwrap(), "Passed by");
    }
}
