use std::sync::Barrier;

use crewbook_scripted::{call, done, say};
use serde_json::json;

use crate::lab::*;

fn summarising(lab: &mut Lab) {
    lab.write("notes.txt", "The roof leaks.\n");
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => nth(
            request,
            &[
                delegate(&[("Writer", "Summarise notes.txt", &["out/résumé.md"])]),
                say("It is written."),
            ],
        ),
        _ => nth(
            request,
            &[
                read("notes.txt"),
                write("out/résumé.md", "Leak.\n"),
                done("One line,\nword for word."),
            ],
        ),
    });
}

#[test]
fn a_request_goes_through_the_team_on_every_wire_format() {
    for model in ["anthropic:claude-sonnet-4-5", "openai:scripted", "ollama:scripted"] {
        let mut lab = Lab::empty();
        summarising(&mut lab);
        let ran = lab
            .crewbook(&["run", "--json", "--model", model, "Summarise my notes"])
            .exits(0)
            .says(".claude/agents/writer.md");

        let report = ran.json();
        assert_eq!(
            (&report["status"], &report["summary"], &report["tokens"]),
            (&json!("done"), &json!("It is written."), &json!(550))
        );
        assert_eq!(report["tasks"][1]["parent"], report["task"]);
        assert_eq!(lab.read("out/résumé.md"), "Leak.\n");
        assert_has(&lab.results()[0], "The roof leaks.");
        assert_has(&lab.requests()[1].task(), "Summarise my notes");
        assert_has(&lab.results()[2], r#""signal":"done","agent_id":"writer""#);
    }
}

#[test]
fn the_owner_sees_who_did_what_and_at_what_cost() {
    let mut lab = Lab::new();
    summarising(&mut lab);
    let ran = lab
        .crewbook(&["run", "--model", "anthropic:claude-sonnet-4-5", "Summarise my notes"])
        .exits(0);

    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"(· |task )[0-9a-z]{8}\b", "$1[id]");
    settings.add_filter(r"[\d.]+ s\n", "[time]\n");
    settings.bind(|| {
        insta::assert_snapshot!(format!("{}---{}", ran.stderr, ran.stdout), @r"
        orchestrator  Summarise my notes · [id]
              writer  Summarise notes.txt · [id]
              writer  Read notes.txt
              writer  Write out/résumé.md
              writer  created out/résumé.md (+1 -0)
                      │ +Leak.
              writer  done
        orchestrator  goes on
        orchestrator  done
        ---
        writer · done · [id]
        One line,
        word for word.

        orchestrator · done · [id]
        It is written.

        Files
          created  out/résumé.md

        done · task [id] · 550 tokens · $0.0022 · [time]
        ");
    });

    let writer = lab.task_of("writer");
    let file = lab.read(writer["file"].as_str().unwrap());
    let signal: serde_json::Value =
        serde_json::from_str(file.split("```").nth(1).unwrap().trim_start_matches("json")).unwrap();
    let payload = json!({
        "summary": "One line,\nword for word.",
        "artifacts": ["out/résumé.md"],
        "blockers": [],
        "review_notes": "",
    });
    assert_eq!(
        (&signal["task_id"], &signal["parent_id"], &signal["payload"]),
        (&writer["id"], &json!("orchestrator"), &payload)
    );
    assert_has(&lab.read("crew/BOARD.md"), &id(&writer));
    lab.crewbook(&["tasks", "show", &id(&writer)]).exits(0).says("next_time");
    lab.crewbook(&["log"]).exits(0).says("Read notes.txt");
}

#[test]
fn init_overwrites_nothing_and_changes_nothing_the_second_time() {
    let lab = Lab::empty();
    lab.write(".claude/agents/team/mine.md", "---\nname: Writer\n---\nMine.");
    lab.write("crew/charter.md", "My charter");
    let added = lab.json(&["init"])["added"].to_string();
    assert!(
        added.contains("coder.md") && !added.contains("writer.md") && !added.contains("charter")
    );

    let before = lab.files("");
    assert_eq!(lab.json(&["init"])["added"], json!([]));
    assert_eq!(lab.files(""), before);
    assert_eq!(lab.read("crew/charter.md"), "My charter");
}

#[test]
fn looking_at_a_new_folder_leaves_it_empty() {
    let lab = Lab::empty();
    for command in ["tasks", "inbox", "log", "agents", "doctor"] {
        lab.crewbook(&[command]).exits(0);
    }
    assert_eq!(std::fs::read_dir(&lab.project).unwrap().count(), 0);
}

#[test]
fn a_briefing_has_its_sections_in_order_and_says_what_was_left_out() {
    let lab = Lab::new();
    lab.write("AGENTS.md", format!("Use tabs.\n{}", "filler ".repeat(100_000)));
    lab.write("crew/memory/writer.md", "\u{feff}The owner likes short words.\r\n");
    lab.write("../private.txt", "not for prompts");
    std::os::unix::fs::symlink("../private.txt", lab.path("CLAUDE.md")).unwrap();
    lab.run_as("writer").exits(0);

    let system = lab.requests()[0].system();
    let order = [
        "Invent nothing",
        "Read the sources first",
        "Use tabs.",
        "short words",
        "left out: AGENTS.md",
    ]
    .map(|part| system.find(part).unwrap());
    assert!(order.is_sorted() && system.len() < 80_000 && !system.contains("not for prompts"));
}

#[test]
fn the_orchestrators_prompt_is_bounded_however_large_the_team() {
    let lab = Lab::new();
    for number in 0..500 {
        lab.write(
            format!(".claude/agents/a{number}.md"),
            format!(
                "---\nname: a{number}\ndescription: {}\n---\n",
                "Does many things. ".repeat(50)
            ),
        );
    }
    lab.write(".claude/agents/z.md", "---\nname: zoe\ndescription: Translator for Polish\n---\n");
    lab.write("crew/memory/orchestrator.md", "Ask zoe nicely.");
    lab.crewbook(&["run", "Translate this into Polish"]).exits(0);

    let request = &lab.requests()[0];
    assert_has(&request.system(), "- zoe: Translator");
    assert_has(&request.system(), "Ask zoe nicely.");
    assert_eq!(
        request.tools(),
        ["delegate", "search", "propose", "progress", "ask_owner", "finish"]
    );
    let tokens = request.body.to_string().len() / 3;
    assert!(tokens < 2500, "{tokens} tokens");
}

#[test]
fn tasks_run_at_once_only_if_their_files_differ() {
    let mut lab = Lab::new();
    let together = Barrier::new(2);
    lab.script(move |request| match (request.task().lines().next().unwrap(), request.turn()) {
        ("Go", 0) => delegate(&[
            ("writer", "a", &["a.md"]),
            ("writer", "b", &["b.md"]),
            ("writer", "again", &["a.md"]),
            ("writer", "Use b.md", &["c.md"]),
        ]),
        (name @ ("a" | "b"), 0) => {
            together.wait();
            write(&format!("{name}.md"), name)
        }
        ("again", 0) => {
            call("Edit", json!({ "file_path": "a.md", "old_string": "a", "new_string": "a2" }))
        }
        ("Use b.md", 0) => {
            read("b.md").and("Write", json!({ "file_path": "c.md", "content": "c" }))
        }
        _ => done("Finished."),
    });
    lab.crewbook(&["run", "Go"]).exits(0);
    assert_eq!(lab.read("a.md"), "a2");
    assert!(lab.events("called").iter().all(|event| event["ok"] == true));
}

#[test]
fn a_conversation_that_outgrows_its_window_goes_on_from_its_task_file() {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "[models.\"anthropic:scripted\"]\ncontext = 8000");
    lab.script(|request| match request.news() {
        news if news.contains("write the ending") && request.turn() == 0 => done("Went on."),
        news if news.contains("nearly full") => progress(60, "write the ending").using(7000, 10),
        _ => call("Glob", json!({ "pattern": "*" })).using(5000, 10),
    });
    lab.run_as("writer").exits(0).says("Went on.");
    assert_eq!(lab.requests().len(), 3);
}

#[test]
fn skills_load_with_or_without_front_matter() {
    let mut lab = Lab::new();
    lab.write(
        ".claude/skills/tone/SKILL.md",
        "---\ndescription: House tone\n---\nBe brief about $ARGUMENTS.",
    );
    lab.write(".claude/skills/bare/skill.md", "Just text.");
    lab.replies(
        [
            json!({ "skill": "/Tone", "args": "bees" }),
            json!({ "skill": "bare" }),
            json!({ "skill": "../x" }),
        ]
        .map(|input| call("Skill", input)),
    );
    lab.run_as("writer").exits(0);
    assert_has(&lab.requests()[0].system(), "- tone: House tone");
    for (result, expected) in
        lab.results().iter().zip(["Be brief about bees.", "Just text.", "There are: bare, tone"])
    {
        assert_has(result, expected);
    }
}

#[test]
fn a_profile_chooses_its_model_and_its_thinking() {
    let lab = Lab::new();
    for (fields, path, model) in [
        ("model: openai:other\neffort: low", "/v1/chat/completions", "other"),
        ("model: Haiku\nthinking: true", "/v1/messages", "claude-haiku-5-5"),
        ("model: Claude Sonnet 4.5 (copilot)", "/v1/messages", "claude-x"),
    ] {
        lab.profile("a", fields);
        lab.crewbook(&["run", "--model", "anthropic:claude-x", "--agent", "a", "Go"]).exits(0);
        let request = lab.requests().pop().unwrap();
        assert_eq!((request.path.as_str(), &request.body["model"]), (path, &json!(model)));
        assert_eq!(
            request.body.get("thinking").or(request.body.get("reasoning_effort")).is_some(),
            fields.contains('\n')
        );
    }
}

#[test]
fn bad_usage_names_the_next_step_and_spends_nothing() {
    let mut lab = Lab::new();
    let long = "x".repeat(100_001);
    for (arguments, expected) in [
        (&["run", "--agent", "wrtier", "Go"][..], "Did you mean `writer`?"),
        (&["run", " "], "the request is empty"),
        (&["run", &long], "at most 100000 bytes"),
        (&["run", "--limit", "cents=3", "Go"], "tokens, dollars, turns"),
        (&["run", "--model", "gpt", "Go"], "ollama:ID"),
        (&["run", "--output", "../x", "Go"], "outside the project"),
        (&["-C", "nowhere", "tasks"], "is not a folder"),
        (&["tasks", "show", "00000000"], "nothing has the id"),
    ] {
        lab.crewbook(arguments).exits(2).says(expected);
    }
    lab.variables.remove("CREWBOOK_MODEL");
    lab.crewbook(&["run", "Go"]).exits(2).says("anthropic:ID");
    assert_eq!((lab.requests().len(), lab.json(&["tasks"])), (0, json!({ "tasks": [] })));
}

#[test]
fn escape_codes_in_a_summary_do_not_reach_the_terminal() {
    let mut lab = Lab::new();
    lab.variables.insert("CLICOLOR_FORCE", "1".into());
    lab.replies([read("\x1b]0;x\x07"), done("a\x1b[2Jb")]);
    for ran in [lab.run_as("writer"), lab.crewbook(&["log"])] {
        let shown = ran.says("a\u{fffd}[2Jb");
        assert!(
            ![shown.stdout, shown.stderr]
                .iter()
                .any(|text| text.contains("\x1b[2J") || text.contains("\x1b]"))
        );
    }
}
