//! The review of a branch, in a browser.

use crewbook_scripted::{done, finish};
use serde_json::json;

use super::in_browser;
use crate::branches::{on_branch, repository};
use crate::lab::*;

const GREET: &str = "def greet(name):\n    return 'Hello, ' + name\n";

#[test]
fn a_branch_is_reviewed_commented_on_and_merged() {
    in_browser(|| {
        let Some(mut lab) = repository() else { return };
        lab.write("greet.py", GREET);
        lab.append(
            "crew/crew.toml",
            "[[checks]]\nname = 'greets'\ncommand = 'grep -q greet greet.py'\n",
        );
        lab.commit();
        lab.git(&["branch", "-m", "trunk"]);
        lab.script(|request| {
            let (greeting, commit) = match request.task().contains("Address the review") {
                true => ("Good day", "Greet politely"),
                false => ("<b>Yo</b>", "Greet casually"),
            };
            let edit = write("greet.py", &GREET.replace("Hello", greeting));
            nth(request, &[read("greet.py"), edit, claiming(json!({ "commit": commit }))])
        });
        on_branch(&lab, &["Change the greeting"]).exits(0);
        lab.browse("review", "commentAndMerge");

        let briefs = Vec::from_iter(lab.requests().iter().map(|request| request.task()));
        let said = "On \"greet.py\", line 2, which reads:\n>     return '<b>Yo</b>, ' + name\nThe \
                    owner says: Be more polite";
        assert_has(briefs.last().unwrap(), said);
        assert_has(&lab.read("greet.py"), "Good day");
        assert!(lab.git(&["log", "--format=%s"]).starts_with("Greet politely\nGreet casually\n"));
        assert_eq!(lab.json(&["inbox"])["items"], json!([]));
    });
}

#[test]
fn a_large_branch_is_reviewed_without_script_and_outlasts_a_failed_repair() {
    in_browser(|| {
        let Some(mut lab) = repository() else { return };
        lab.script(|request| match request.agent().as_str() {
            "coder" if request.task().contains("Address the review") => finish("blocked", "No."),
            "coder" => {
                let command =
                    "seq 2000 > long.txt; mv notes.txt moved.txt; head -c 9 /dev/zero > z.bin";
                nth(request, &[bash(command)])
            }
            _ => done("Good."),
        });
        let task = json!({ "id": "a", "brief": "Count", "check": "test -s long.txt" });
        lab.write("../plan.json", json!({ "tasks": [task] }).to_string());
        on_branch(&lab, &["--plan", "../plan.json"]).exits(0);
        lab.browse("review", "withoutScript");

        let briefs = Vec::from_iter(lab.requests().iter().map(|request| request.task()));
        assert_has(briefs.last().unwrap(), "line 1800, which reads:\n> 1800");
        assert_has(briefs.last().unwrap(), "it must pass:\ntest -s long.txt");
        assert!(!lab.path("long.txt").exists());
        assert_eq!(lab.json(&["inbox"])["items"], json!([]));
    });
}
