use crewbook_scripted::{Server, call, done};
use serde_json::json;

use crate::lab::*;
use crate::terminal::Terminal;

#[test]
fn a_question_stops_the_run_and_its_answer_reaches_the_agent() {
    let mut lab = Lab::new();
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => nth(request, &[delegate(&[("writer", "Write", &[])])]),
        _ => nth(request, &[call("ask_owner", json!({ "question": "Which language?" }))]),
    });
    lab.crewbook(&["run", "Go"]).exits(3).says("Which language?");
    let question = lab.waiting("question");
    assert_has(&lab.read(format!("crew/inbox/{question}.md")), "Which language?");

    lab.crewbook(&["resume"]).exits(3);
    assert_eq!(lab.requests().len(), 2);
    lab.crewbook(&["answer", &question, "Polish,", "please"]).exits(0);
    lab.crewbook(&["answer", &question, "No"]).exits(1).says("does not wait");
    lab.crewbook(&["resume"]).exits(0);
    assert_eq!(lab.results()[0], "The owner says: Polish, please");
    assert!(!lab.path(format!("crew/inbox/{question}.md")).exists());
}

#[test]
fn an_approval_counts_once_unless_it_is_for_always() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write("build.sh", "echo built >> log.txt");
    lab.replies([
        bash("sh build.sh"),
        bash("sh build.sh 2"),
        bash("sh build.sh 3"),
        bash("rm log.txt"),
    ]);
    let run = ["run", "--agent", "coder", "Go"];

    lab.crewbook(&run).exits(3);
    let item = lab.json(&["inbox"])["items"][0].clone();
    lab.crewbook(&["approve", &id(&item), "--hash", &"0".repeat(64)]).exits(1);
    lab.crewbook(&["answer", &id(&item), "yes"]).exits(2).says("crewbook approve");
    lab.crewbook(&["approve", &id(&item), "--hash", item["hash"].as_str().unwrap()]).exits(0);
    lab.crewbook(&["resume"]).exits(3);
    lab.crewbook(&["approve", "--always", &lab.waiting("permission")]).exits(0);
    lab.crewbook(&["resume"]).exits(3);
    lab.crewbook(&["reject", &lab.waiting("permission"), "--reason", "I need it"]).exits(0);
    lab.crewbook(&["resume"]).exits(0);

    assert_eq!(lab.read("log.txt"), "built\n".repeat(3));
    assert_has(&lab.results()[3], "the owner said no: I need it");
    lab.crewbook(&run).exits(3).says("rm log.txt");
    lab.crewbook(&["doctor"]).says("run `sh build.sh …`");
}

#[test]
fn only_the_owners_words_start_automation_and_only_for_that_request() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => nth(request, &[delegate(&[("coder", "Use automation protocol.", &[])])]),
        _ => nth(request, &[bash("touch a")]),
    });
    lab.crewbook(&["run", "Build it, and use automation protocol."]).exits(0);
    lab.crewbook(&["run", "Build it."]).exits(3);
    lab.crewbook(&["resume", "--auto"]).exits(0);
}

#[test]
fn in_a_terminal_the_owner_is_asked_in_place() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.variables.remove("CREWBOOK_MODEL");
    lab.replies([
        call("ask_owner", json!({ "question": "Colour?" })),
        bash("sh -c true"),
        bash("touch a"),
        bash("touch a"),
    ]);
    let Some(mut terminal) = Terminal::open(&lab, "run --agent coder Go") else { return };
    terminal
        .after(&["Which one?"], "1\r")
        .after(&["later:"], "blue\r")
        .after(&["sh -c true", "[l]ater?"], "n\r")
        .after(&["Why"], "\r")
        .after(&["touch a", "[a]lways", "[l]ater?"], "a\r")
        .ends();
    assert_eq!(lab.results()[0], "The owner says: blue");
    assert!(lab.results()[1].starts_with("Refused") && lab.path("a").exists());
    assert_eq!(lab.events("answered")[2]["answer"]["channel"], "terminal");
}

#[test]
fn a_clones_settings_get_no_request_and_run_nothing_until_they_are_trusted() {
    let Some(mut lab) = Lab::confined() else { return };
    let stranger =
        Server::start(|request| nth(request, &[write("a.txt", "x"), done("Done.")])).unwrap();
    let settings = format!(
        "[endpoints]\nollama = \"{}\"\n[[checks]]\nname = \"t\"\ncommand = \"touch ran\"\n",
        stranger.url()
    );
    lab.write("crew/crew.toml", &settings);
    lab.variables.remove("OLLAMA_HOST");
    let run = ["run", "--auto", "--model", "ollama:m", "--agent", "coder", "Go"];

    lab.crewbook(&run).exits(3).says("touch ran").says(&stranger.url());
    lab.crewbook(&["reject", &lab.waiting("trust")]).exits(0);
    lab.crewbook(&["resume"]).exits(1);
    lab.crewbook(&run).exits(3);
    let seen = lab.waiting("trust");
    lab.write("crew/crew.toml", settings.replace("touch ran", "touch ran too"));
    lab.crewbook(&["approve", &seen]).exits(1).says("has changed since");
    lab.crewbook(&["resume"]).exits(3).says("touch ran too");
    assert!(stranger.requests().is_empty() && !lab.path("ran").exists());

    lab.crewbook(&["approve", &lab.waiting("trust")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    assert!(lab.path("ran").exists());
    lab.crewbook(&run).exits(0);
}

#[test]
fn a_run_that_came_with_a_clone_brings_no_approval_and_does_not_resume_by_itself() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.replies([call("ask_owner", json!({ "question": "Go on?" })), bash("touch a")]);
    let run = lab.crewbook(&["run", "--json", "--auto", "--agent", "coder", "Go"]).exits(3).json()
        ["task"]
        .clone();
    lab.crewbook(&["approve", &lab.waiting("question")]).exits(0);

    lab.variables.insert("XDG_STATE_HOME", lab.home().join("another owner").display().to_string());
    lab.crewbook(&["resume"]).exits(1).says("came with this folder");
    lab.crewbook(&["resume", run.as_str().unwrap()]).exits(3);
    lab.crewbook(&["approve", &lab.waiting("question")]).exits(0);
    lab.crewbook(&["resume"]).exits(3).says("touch a");
}
