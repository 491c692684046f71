//! The inbox, in a browser.

use crewbook_scripted::{call, done};
use serde_json::json;

use super::in_browser;
use crate::lab::*;

#[test]
fn a_card_stays_where_it_is_and_says_how_it_was_answered() {
    in_browser(|| {
        let mut lab = Lab::new();
        lab.write("thesis.txt", "Years of work.");
        lab.script(|request| {
            let task = request.task();
            let first = match ["first", "second"].iter().position(|word| task.contains(word)) {
                Some(0) => bash("touch *a* notes.txt"),
                Some(_) => bash("rm thesis.txt"),
                None => {
                    call("ask_owner", json!({ "question": "Which **format**?\n\n- Word\n- PDF" }))
                }
            };
            nth(request, &[first])
        });
        for request in ["The first job", "The second job"] {
            lab.crewbook(&["run", "--trust", "--agent", "coder", request]).exits(3);
        }
        lab.browse("inbox", "aCardStays");
        assert!(lab.path("thesis.txt").exists());
        assert_eq!(lab.events("answered").len(), 3);
        assert!(lab.results().iter().any(|news| news.contains("Keep the notes short")));
    });
}

#[test]
fn words_and_edits_are_used_or_asked_about() {
    in_browser(|| {
        let mut lab = Lab::new();
        lab.write("minutes.txt", "The roof was repaired.");
        let profile = "---\nname: poet\ndescription: Writes verse.\ntools: Read\n---\n## Role\n\
                       Verse.\n## Rules\nRhyme.\n## Reporting\nSay so.\n";
        lab.script(move |request| match request.agent().as_str() {
            "hr" => done(profile),
            "sysadmin" => {
                let change = json!({
                    "file_path": "crew/crew.toml",
                    "old_string": "hide_dotenv = true",
                    "new_string": "hide_dotenv = false",
                    "reason": "The tests need **.env**.",
                });
                let lesson = json!({ "text": "Cite `page` numbers", "agent": "team" });
                nth(request, &[call("propose_change", change), call("propose", lesson)])
            }
            "coder" => {
                let mut tasks =
                    vec![json!({ "id": "f", "brief": "Do **f**", "check": "ls *a* *b*" })];
                if !request.task().contains("Leave out part g") {
                    tasks.push(
                        json!({ "id": "g", "brief": "Do g", "after": "f", "files": "g.txt" }),
                    );
                }
                done(&json!({ "tasks": tasks }).to_string())
            }
            _ => done("Fine."),
        });
        lab.crewbook(&["run", "--lane", "full", "Build the parts"]).exits(3);
        lab.crewbook(&["agents", "hire", "A poet"]).exits(3);
        lab.crewbook(&["run", "--agent", "sysadmin", "Open the settings"]).exits(0);
        lab.write("AGENTS.md", "Read `docs/gone.md`.\n");
        lab.crewbook(&["audit"]);
        let writer = lab.read(".claude/agents/writer.md");
        lab.browse("inbox", "wordsAndEdits");
        assert_has(&lab.read(".claude/agents/poet.md"), "name: bard");
        assert_eq!(lab.read(".claude/agents/writer.md"), writer);
        assert_has(&lab.read("crew/crew.toml"), "hide_dotenv = false");
    });
}
