//! Hiring and retiring.

use crewbook_scripted::{ReceivedRequest, Reply, done, finish, say};

use crate::lab::*;
use crate::terminal::Terminal;

const FILE: &str = ".claude/agents/poet.md";

fn team(request: &ReceivedRequest) -> Reply {
    let draft = |tools: &str| {
        format!(
            "Here:\n```\n---\nname: poet\ndescription: Writes verse.\ntier: full\ntools: \
             {tools}\nmodel: haiku\ncolor: red\n---\n## Role\nVerse.\n## Rules\nRhyme.\n## \
             Reporting\nSay so.\n```"
        )
    };
    match (request.agent().as_str(), request.task()) {
        ("orchestrator", _) => nth(
            request,
            &[
                delegate(&[("hire", "A poet", &[])]),
                delegate(&[("poet", "Write", &[])]),
                say("Written."),
            ],
        ),
        ("researcher", _) => done("Poets count syllables."),
        ("hr", task) if task.contains("No web") => done(&draft("Read, Write")),
        ("hr", _) => done(&draft("Read, WebFetch")),
        ("auditor", task) if task.contains("WebFetch") => {
            finish("needs-review", "No web is needed.")
        }
        _ => done("Fine."),
    }
}

#[test]
fn a_hire_is_rejected_once_then_approved_and_the_waiting_task_goes_on() {
    let mut lab = Lab::new();
    lab.profile("quick", "model: haiku");
    lab.script(team);
    lab.crewbook(&["run", "A poem"]).exits(3).says("+tier: restricted").says("+model: sonnet");
    assert_eq!(lab.agents(), ["orchestrator", "researcher", "hr", "auditor", "hr", "auditor"]);
    assert_has(&lab.requests()[2].task(), "Poets count syllables.");
    assert!(!lab.path(FILE).exists() && !lab.path("crew/memory/poet.md").exists());
    lab.crewbook(&["approve", &lab.waiting("hire")]).exits(0);
    lab.crewbook(&["resume"]).exits(0).says("Written.");
    assert_has(&lab.read(FILE), "color: \"#");
    assert!(lab.path("crew/memory/poet.md").exists());
    lab.crewbook(&["audit"]).exits(0).says("0 red, 0 amber");

    let retired = lab.json(&["agents", "retire", "Poet"]);
    assert_has(&lab.read(format!("{}/profile.md", retired["archive"].as_str().unwrap())), "Rhyme.");
    lab.run_as("poet").exits(2);
    lab.crewbook(&["undo", &id(&retired)]).exits(0);
    lab.run_as("poet").exits(0);
}

#[test]
fn a_hire_approved_in_a_terminal_works_at_once() {
    let mut lab = Lab::new();
    lab.script(team);
    let Some(mut terminal) = Terminal::open(&lab, "run 'A poem'") else { return };
    terminal.after(&["[l]ater?"], "y\r").after(&["poet"], "").ends();
}

#[test]
fn a_draft_goes_back_a_bounded_number_of_times() {
    let mut lab = Lab::new();
    lab.script(|request| {
        if request.agent() == "auditor" { finish("blocked", "Never.") } else { team(request) }
    });
    lab.crewbook(&["agents", "hire", "A poet"]).exits(1).says("Nobody was hired");
    assert_eq!(lab.agents().iter().filter(|agent| *agent == "hr").count(), 3);
}

#[test]
fn a_downloaded_profile_gets_the_same_review() {
    let mut lab = Lab::new();
    lab.script(team);
    lab.write("found.md", "---\nname: writer\n---\nx");
    lab.crewbook(&["agents", "hire", "--from", "found.md"]).exits(2).says("is taken");
    lab.write(
        "found.md",
        "---\r\nname: poet\r\ndescription: Verse from Łódź\r\ntools: Read\r\n---\r\nRhyme.",
    );
    lab.crewbook(&["agents", "hire", "--from", "found.md"]).exits(3).says("+tier: read-mostly");
    assert_eq!(lab.agents(), ["auditor"]);
    lab.crewbook(&["reject", &lab.waiting("hire")]).exits(0);
    lab.crewbook(&["resume"]).exits(1);
    assert!(!lab.path(FILE).exists());
}

#[test]
fn a_hire_on_its_own_ends_with_the_answer() {
    let mut lab = Lab::new();
    lab.script(team);
    lab.crewbook(&["agents", "hire", "A poet"]).exits(3);
    lab.crewbook(&["approve", &lab.waiting("hire")]).exits(0);
    assert_eq!(lab.task_of("hire")["status"], "done");
    lab.crewbook(&["resume"]).exits(0).says("Hired `poet`");
}

#[test]
fn a_template_is_hired_after_the_same_review() {
    let mut lab = Lab::new();
    lab.script(team);
    lab.crewbook(&["agents", "hire", "--template", "poet"]).exits(2).says("academic-writer");
    for named in [&["--template", "academic-writer"][..], &["Synthesizer"]] {
        lab.crewbook(&[&["agents", "hire"], named].concat()).exits(3);
        lab.crewbook(&["approve", &lab.waiting("hire")]).exits(0);
    }
    assert!(lab.agents().iter().all(|agent| agent == "auditor"));
    lab.run_as("synthesiser").exits(0);
    lab.crewbook(&["audit"]).exits(0).says("0 red, 0 amber");
    for thinker in ["academic-writer", "researcher", "auditor"] {
        assert_has(&lab.read(format!(".claude/agents/{thinker}.md")), "effort: high");
    }
}

#[test]
fn an_edited_hire_is_validated_like_the_first() {
    let mut lab = Lab::new();
    lab.script(team);
    lab.crewbook(&["run", "A poem"]).exits(3);
    let hire = lab.waiting("hire");
    lab.variables.insert("EDITOR", "edit".to_owned());
    for (edit, refusal) in [
        ("s/name: poet/name: Writer/", "the name `Writer` is taken"),
        ("s/^Rhyme./Read `docs\\/gone.md`./", "docs/gone.md does not exist"),
        ("s/^model:/permissionMode: bypassPermissions\\nmodel:/", "lowers a safety rail"),
    ] {
        lab.stand_in("edit", &format!("sed -i '{edit}' \"$1\""));
        lab.crewbook(&["approve", &hire, "--edit"]).exits(1).says(refusal);
        assert!(!lab.path(FILE).exists());
    }
    lab.stand_in("edit", "sed -i 's/name: poet/name: bard/' \"$1\"");
    lab.crewbook(&["approve", &hire, "--edit"]).exits(0);
    lab.run_as("bard").exits(0);
    lab.crewbook(&["approve", &hire]).exits(1).says("it was approved from the command line");
}
