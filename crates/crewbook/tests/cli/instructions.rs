//! The owner's instruction files and skills: what arrives, when, and what no agent may change.

use crewbook_scripted::{ReceivedRequest, call};
use serde_json::json;

use crate::clients::on_each_client;
use crate::lab::*;

const GENERAL: [&str; 4] = ["Rule ABOVE.", "Rule IMPORTED.", "Rule ALWAYS.", "Rule LOCAL."];

/// The project is one folder of a repository.
fn furnish(lab: &Lab) {
    for (path, text) in [
        ("../AGENTS.md", "Rule ABOVE.\n"),
        ("../.gitignore", "CLAUDE.local.md\n.env\n"),
        ("CLAUDE.md", "See @docs/style.md, @docs/later.md, @.env and @keys.txt.\n"),
        ("docs/style.md", "Rule IMPORTED.\n"),
        (".claude/rules/all.md", "Rule ALWAYS.\n"),
        (".claude/rules/sql.md", "---\npaths: [\"**/*.sql\"]\n---\nRule SQL.\n"),
        ("CLAUDE.local.md", "Rule LOCAL.\n"),
        ("web/AGENTS.md", "@taste.md\n"),
        ("web/taste.md", "Rule NESTED.\n"),
        ("web/app.js", "old\n"),
        (".env", "SECRET heron\n"),
        ("keys.txt", "SECRET egret\n"),
        ("crew/crew.toml", "[sandbox]\nhidden = [\"keys.txt\"]\n"),
    ] {
        lab.write(path, text);
    }
    for arguments in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "Start"]] {
        lab.git(&[&["-C", ".."], arguments].concat());
    }
}

fn times(request: &ReceivedRequest, text: &str) -> usize {
    request.body.to_string().matches(text).count()
}

/// For a coder that reads web/app.js twice, and then writes a .sql file.
fn assert_each_arrives_once_and_when_due(lab: &Lab) {
    let mut requests = lab.requests();
    requests.retain(|request| request.agent() == "coder");
    let counts = |text| Vec::from_iter(requests.iter().map(|request| times(request, text)));
    GENERAL.iter().for_each(|rule| assert_eq!(counts(rule), [1; 4], "{rule}"));
    assert_eq!(counts("Rule NESTED."), [0, 1, 1, 1]);
    assert_eq!(counts("Rule SQL."), [0, 0, 0, 1]);
    assert_eq!(counts("SECRET"), [0; 4]);
}

fn work(lab: &mut Lab) {
    furnish(lab);
    lab.script(|request| match request.agent().as_str() {
        "coder" => {
            nth(request, &[read("web/app.js"), read("web/app.js"), write("db/a.sql", "x\n")])
        }
        _ => nth(request, &[]),
    });
}

#[test]
fn instructions_arrive_once_and_when_they_are_due() {
    let mut lab = Lab::new();
    work(&mut lab);
    lab.run_as("coder").exits(0);
    assert_each_arrives_once_and_when_due(&lab);
}

#[test]
fn instructions_arrive_in_a_worktree() {
    let mut lab = Lab::new();
    work(&mut lab);
    lab.write("../../plan.json", r#"{"tasks": [{"id": "a", "brief": "Work"}]}"#);
    lab.crewbook(&["run", "--auto", "--trust", "--plan", "../../plan.json", "Go"]).exits(0);
    assert_each_arrives_once_and_when_due(&lab);
    let review = lab.requests().into_iter().find(|request| request.agent() == "reviewer").unwrap();
    assert_has(&review.task(), "Rule SQL.");
}

#[test]
fn instructions_arrive_on_the_workers() {
    on_each_client(|mut lab, _| {
        work(&mut lab);
        lab.run_as("coder").exits(0);
        assert_each_arrives_once_and_when_due(&lab);
    });
}

#[test]
fn a_brief_or_a_command_that_names_a_file_brings_its_instructions() {
    let mut lab = Lab::new();
    furnish(&lab);
    lab.replies([bash("cat web/app.js"), write("db/new.sql", "select 1;")]);
    lab.crewbook(&["run", "--auto", "--trust", "--agent", "coder", "Add `db/new.sql`."]).exits(0);
    let told = |at: usize| ["Rule SQL.", "Rule NESTED."].map(|r| times(&lab.requests()[at], r));
    assert_eq!([told(0), told(1)], [[1, 0], [1, 1]]);
}

#[test]
fn no_agent_changes_what_is_imported() {
    for level in ["bubblewrap", "landlock"] {
        let Some(mut lab) = Lab::new().with_sandbox(level) else { continue };
        furnish(&lab);
        lab.write("sly.sh", "echo x > web/taste.md; echo x > docs/later.md; mv docs gone\n");
        lab.replies([
            write("docs/style.md", "x"),
            write("docs/later.md", "x"),
            bash("echo x >> web/taste.md"),
            bash("sh sly.sh"),
        ]);
        lab.run_as("coder").exits(3);
        for (result, by) in lab.results().iter().zip(["CLAUDE.md", "CLAUDE.md", "web/AGENTS.md"]) {
            assert_has(result, &format!("is governed, as {by} imports it"));
        }
        let texts = ["docs/style.md", "web/taste.md"].map(|path| lab.read(path));
        assert_eq!(texts, ["Rule IMPORTED.\n", "Rule NESTED.\n"], "{level}");
        assert!(!lab.path("docs/later.md").exists());
    }
}

#[test]
fn a_skill_for_the_owner_is_neither_listed_nor_loaded() {
    let mut lab = Lab::new();
    let page = "---\ndescription: Ships it\ndisable-model-invocation: true\n---\nShips it now.\n";
    lab.write(".claude/skills/release/SKILL.md", page);
    lab.write(".claude/skills/tone/SKILL.md", "House tone\n");
    lab.profile("eager", "skills: release");
    lab.replies([call("Skill", json!({ "skill": "release" }))]);
    lab.run_as("eager").exits(0);
    assert_has(&lab.results()[0], "Only the owner");
    assert_eq!(["Ships it", "House tone"].map(|text| times(&lab.requests()[1], text)), [0, 1]);
}
