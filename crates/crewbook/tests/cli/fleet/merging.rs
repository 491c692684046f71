//! The merges of a plan are proved side by side.

use std::fs;

use serde_json::json;

use super::rig::*;
use crate::lab::*;

const TASKS: [&str; 4] = ["a", "b", "c", "d"];
/// Each part passes alone. The proof of a merge is held, and fails if two parts are loud.
const CHECK: &str = "test $(ls parts | wc -l) = 1 || sh held.sh $1
test -e parts/$1 && test $(cat parts/* | grep -c loud) -le 1
";

#[test]
fn merges_are_proved_at_once_and_one_that_breaks_the_rest_is_repaired() {
    isolated(|| {
        let Some(mut lab) = Lab::confined() else { return };
        let mut rig = Rig::light(&mut lab);
        rig.join("one", TASKS.len());
        let hold = rig.path("hold");
        fs::write(&hold, "").unwrap();
        lab.write("crew/crew.toml", rig.settings());
        lab.write("check.sh", CHECK);
        lab.write("held.sh", format!("while test -e {}; do sleep 0.2; done", hold.display()));
        let task = |id| json!({ "id": id, "brief": format!("Make part {id}"), "check": format!("sh check.sh {id}") });
        lab.write("../plan.json", json!({ "tasks": TASKS.map(task) }).to_string());
        lab.script(|request| {
            let task = request.task();
            let id = task.split("Make part ").nth(1).map_or("", |rest| &rest[..1]);
            let word = if id == "d" || task.contains("failed check") { "quiet" } else { "loud" };
            let path = format!("parts/{id}");
            let work = [read(&path), write(&path, &format!("{word}\n"))];
            nth(request, if request.agent() == "coder" { &work[..] } else { &[] })
        });
        lab.commit();

        let run = lab.spawn(&["run", "--auto", "--trust", "--json", "--plan", "../plan.json"]);
        let is_held = |id: &&str| !rig.running(&format!("sh held.sh {id}")).is_empty();
        eventually("all merges but the first are being proved", || {
            TASKS.into_iter().filter(is_held).count() == TASKS.len() - 1
        });
        fs::remove_file(hold).unwrap();

        let report = Ran::from(run).exits(0).json();
        let [summary, branch] = ["summary", "branch"].map(|key| report[key].as_str().unwrap());
        assert_has(summary, "4 of 4 tasks");
        assert_eq!(summary.matches("repaired after merging").count(), 2, "{summary}");
        let commits = lab.git(&["rev-list", &format!("HEAD..{branch}")]);
        assert_eq!(commits.lines().count(), TASKS.len());
        for commit in commits.lines() {
            let parts = lab.git(&["grep", "-h", ".", commit, "--", "parts"]);
            assert!(parts.matches("loud").count() <= 1, "{parts}");
        }
    });
}
