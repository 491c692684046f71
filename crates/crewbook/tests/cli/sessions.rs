//! Capturing conversations.

use std::fs;

use crewbook_scripted::say;
use serde_json::{Value, json};

use crate::clients::*;
use crate::lab::*;

const FILE: &str = "../t/a.jsonl";

fn import(lab: &Lab) -> Value {
    lab.crewbook(&["sessions", "import", "../t", "--json"]).exits(0).json()
}

fn said(lab: &Lab, name: &str) -> Vec<String> {
    let shown = lab.json(&["sessions", "show", name]);
    shown["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|m| format!("{}: {}", m["role"].as_str().unwrap(), m["text"].as_str().unwrap()))
        .collect()
}

fn installed() -> Lab {
    let lab = Lab::new();
    lab.crewbook(&["host", "install", "claude"]).exits(0);
    lab
}

/// Whether any file of the team's holds this text.
fn is_stored(lab: &Lab, text: &str) -> bool {
    lab.program("grep").args(["-rqaF", text, "crew"]).status().unwrap().success()
}

#[test]
fn every_phrase_in_the_public_transcripts_finds_its_file_first() {
    let Some(folder) = corpus("transcripts") else { return };
    let expected: Value =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let lab = Lab::new();
    assert_eq!(
        lab.json(&["sessions", "import", folder.to_str().unwrap()])["sessions"],
        expected.as_object().unwrap().len()
    );
    for (file, known) in expected.as_object().unwrap() {
        for phrase in known["phrases"].as_array().unwrap() {
            let found = lab.found(&["--in", "sessions", phrase.as_str().unwrap()]);
            assert!(file.ends_with(&format!("/{}", found[0])), "{phrase}: {found:?}");
        }
    }
}

#[test]
fn a_growing_transcript_is_read_once_whatever_state_its_last_line_is_in() {
    let (lab, second) = (Lab::new(), line("assistant", "Żubr"));
    let cut = second.find('Ż').unwrap() + 1;
    lab.append(FILE, [line("user", "one").as_bytes(), &second.as_bytes()[..cut]].concat());
    import(&lab);
    assert_eq!(said(&lab, "a"), ["user: one"]);

    let rest = [
        &second.as_bytes()[cut..],
        b"{broken\n",
        line("user", "walrus ? plan ! 😀")
            .replace('?', r"\ud83d")
            .replace('!', r"\udcb2")
            .trim_end()
            .as_bytes(),
    ]
    .concat();
    lab.append(FILE, rest);
    assert_has(import(&lab)["warnings"][0].as_str().unwrap(), "not JSON");
    let queued = json!({
        "type": "attachment",
        "attachment": { "type": "queued_command", "prompt": "use the heron schema" },
    });
    let last = format!("\n{queued}\n");
    lab.append(FILE, &last);
    assert_eq!(import(&lab)["bytes_read"], last.len());
    assert_eq!(
        said(&lab, "a"),
        [
            "user: one",
            "assistant: Żubr",
            "user: walrus \u{fffd} plan \u{fffd} 😀",
            "user: use the heron schema"
        ]
    );
    assert_eq!([lab.found(&["walrus"]), lab.found(&["heron"])], [["a.jsonl"]; 2]);

    // A file that is written anew is read from its start.
    lab.write(FILE, line("user", "one") + &line("user", &"again ".repeat(200)));
    assert_eq!(import(&lab)["messages"], 1);
}

#[test]
fn a_reply_over_several_lines_counts_once() {
    let lab = Lab::new();
    let blocks = [
        json!({ "type": "thinking", "thinking": "hidden" }),
        json!({ "type": "text", "text": "otter" }),
        json!({ "type": "tool_use", "name": "Bash", "input": { "command": "make" } }),
    ];
    for (block, output) in blocks.into_iter().zip([1, 1, 384]) {
        let message = json!({
            "id": "m1",
            "content": [block],
            "usage": { "input_tokens": 7, "output_tokens": output },
        });
        lab.append(FILE, format!("{}\n", json!({ "type": "assistant", "message": message })));
        import(&lab);
    }
    let session = &lab.json(&["sessions"])["sessions"][0];
    assert_eq!([&session["input_tokens"], &session["output_tokens"]], [7, 384]);
    assert_eq!(said(&lab, "a"), ["assistant: otter", "command: make"]);
}

#[test]
fn codexs_messages_count_once_and_an_unknown_file_is_reported() {
    let lab = Lab::new();
    let item = |text: &str| {
        json!({
            "type": "response_item",
            "payload": {
                "type": "message",
                "role": "user",
                "content": [{ "type": "input_text", "text": text }],
            },
        })
    };
    let event =
        json!({ "type": "event_msg", "payload": { "type": "user_message", "message": "stoat" } });
    lab.append(
        FILE,
        format!(
            "{}\n{}\n{event}\n",
            item("<environment_context>x</environment_context>"),
            item("stoat")
        ),
    );
    lab.append("../t/other.jsonl", "{\"type\":\"order\"}\n");
    assert_has(import(&lab)["warnings"][0].as_str().unwrap(), "other.jsonl is not a transcript");
    assert_eq!(said(&lab, "a"), ["user: stoat"]);
    lab.crewbook(&["sessions", "import", "../t/other.jsonl"]).exits(1);
    lab.crewbook(&["sessions", "import", "nowhere"]).exits(2);
}

#[test]
fn a_line_past_the_limit_is_skipped_with_a_warning() {
    let lab = Lab::new();
    lab.append(
        FILE,
        line("user", "before") + &line("user", &"x".repeat(17 << 20)) + &line("user", "after"),
    );
    assert_has(import(&lab)["warnings"][0].as_str().unwrap(), "over 16 MB");
    assert_eq!(said(&lab, "a"), ["user: before", "user: after"]);
}

#[test]
fn a_project_finds_its_own_history_by_the_folder_in_the_records() {
    let mut lab = Lab::empty();
    let (base, home) = (lab.project.clone(), lab.home());
    for (number, name) in ["w/新聞", "w/暫存", "w/my_app.v2"].iter().enumerate() {
        let (folder, word) = (base.join(name), format!("word{number}"));
        let mangled: String = folder
            .to_str()
            .unwrap()
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        let record = json!({ "type": "user", "cwd": folder, "message": { "content": word } });
        lab.append(
            home.join(format!(".claude/projects/{mangled}/{word}.jsonl")),
            format!("{{\"type\":\"mode\"}}\n{record}\n"),
        );
        let meta = json!({ "type": "session_meta", "payload": { "cwd": folder } });
        lab.append(
            home.join(format!(".codex/sessions/2026/r{number}.jsonl")),
            format!(
                "{meta}\n{}\n",
                json!({
                    "type": "event_msg",
                    "payload": { "type": "user_message", "message": word },
                })
            ),
        );
    }
    for (number, name) in ["w/新聞", "w/暫存", "w/my_app.v2"].iter().enumerate() {
        lab.project = base.join(name);
        fs::create_dir_all(&lab.project).unwrap();
        lab.crewbook(&["sessions", "import"]).exits(0);
        let mut found = lab.found(&["word0 word1 word2"]);
        found.sort();
        assert_eq!(found, [format!("r{number}.jsonl"), format!("word{number}.jsonl")]);
    }
}

#[test]
fn sixteen_hooks_at_once_store_everything_once() {
    let lab = installed();
    for round in ["new", "existing"] {
        let shared = lab.append("../t/shared.jsonl", line("user", round));
        std::thread::scope(|scope| {
            for number in 0..16 {
                let own = lab.append(
                    format!("../t/{number}.jsonl"),
                    line("user", &format!("{round} {number}")),
                );
                let (lab, path) = (&lab, if number < 12 { own } else { shared.clone() });
                scope.spawn(move || {
                    assert_eq!(
                        lab.hook("Stop", json!({ "transcript_path": path })).exits(0).stderr,
                        ""
                    )
                });
            }
        });
    }
    let sessions = lab.json(&["sessions"])["sessions"].clone();
    assert!(
        sessions.as_array().unwrap().iter().map(|session| &session["messages"]).eq([2; 13].iter())
    );
}

#[test]
fn an_import_that_is_killed_loses_nothing_and_goes_on() {
    let lab = Lab::new();
    lab.append(FILE, line("user", "early heron"));
    import(&lab);
    let filler = json!({ "type": "system", "content": "x".repeat(2000) });
    lab.append(
        FILE,
        (0..8000)
            .map(|number| format!("{}{filler}\n", line("user", &format!("turn {number}"))))
            .collect::<String>(),
    );
    let mut child = lab.spawn(&["sessions", "import", "../t"]);
    wait_until("a part is read", || lab.json(&["sessions"])["sessions"][0]["messages"] != 1);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(lab.found(&["heron"]), ["a.jsonl"]);
    import(&lab);
    assert_eq!(lab.json(&["sessions"])["sessions"][0]["messages"], 8001);
}

#[test]
fn the_next_start_catches_up_and_a_late_reply_is_kept_once() {
    let lab = installed();
    let path = lab.path(FILE);
    lab.hook("SessionStart", json!({ "transcript_path": path })).exits(0);
    lab.append(FILE, line("user", "before the crash"));
    lab.hook("SessionStart", json!({ "transcript_path": lab.path("../t/next.jsonl") })).exits(0);
    lab.hook("Stop", json!({ "transcript_path": path, "last_assistant_message": "late" })).exits(0);
    lab.append(FILE, line("assistant", "late") + &line("user", "more"));
    assert_eq!(lab.hook("PreCompact", json!({ "transcript_path": path })).exits(0).stdout, "");
    assert_eq!(said(&lab, "a"), ["user: before the crash", "assistant: late", "user: more"]);
}

#[test]
fn secrets_are_never_stored_and_a_forgotten_conversation_is_gone_for_good() {
    let (lab, key) = (Lab::new(), format!("sk-ant-{}", "a1".repeat(20)));
    lab.append(FILE, line("user", &format!("Never mention the platypus again. The key is {key}")));
    lab.append("../t/b.jsonl", line("user", "an echidna"));
    import(&lab);
    assert!(!is_stored(&lab, &key) && is_stored(&lab, "platypus"));
    lab.crewbook(&["sessions", "forget", "a.jsonl"]).exits(0).says("transcript is still at");
    assert_eq!(import(&lab)["messages"], 0);
    assert_eq!(lab.found(&["platypus echidna"]), ["b.jsonl"]);
    assert!(!is_stored(&lab, "platypus"));
}

#[test]
fn a_run_is_a_conversation_and_cited_ids_are_links() {
    let mut lab = Lab::new();
    lab.replies([write("tides.md", "x"), crewbook_scripted::done("Charted the estuary.")]);
    let run = lab.json(&["run", "--agent", "writer", "Chart the tides"])["task"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        said(&lab, &run),
        ["user: Chart the tides", "changed: tides.md", "assistant: Charted the estuary."]
    );

    lab.append(FILE, line("user", &format!("See task {run}, claim CLM-0843 and commit 1234abcd")));
    import(&lab);
    lab.append("crew/crew.toml", "[memory]\nids = ['CLM-\\d+']\n");
    for (id, count) in [(run.as_str(), 1), ("clm-0843", 1), ("1234abcd", 0)] {
        assert_eq!(
            lab.json(&["sessions", "list", "--cites", id])["sessions"].as_array().unwrap().len(),
            count,
            "{id}"
        );
    }
    let page = lab.read("crew/sessions/002_2026-03-31.md");
    ["## Summary", "## Topics", "- claim\n", "## Milestones", "- CLM-0843"]
        .iter()
        .for_each(|part| assert_has(&page, part));
}

#[test]
fn a_model_extends_a_page_from_the_new_part_only() {
    let mut lab = Lab::new();
    let reply = |summary: &str| {
        say(&format!(
            "```json\n{}\n```",
            json!({ "summary": summary, "topics": [summary], "milestones": [format!("{summary}!")] })
        ))
    };
    for (words, summary) in [("about herons", "Herons"), ("about otters", "Otters")] {
        lab.append(FILE, line("user", words));
        import(&lab);
        lab.replies([reply(summary)]);
        lab.crewbook(&["sessions", "save"]).exits(0).says(summary);
    }
    let prompt = lab.requests()[0].task();
    assert!(
        prompt.contains("Herons")
            && prompt.contains("about otters")
            && !prompt.contains("about herons")
    );
    assert_has(
        &lab.read("crew/sessions/001_2026-03-31.md"),
        "- Herons\n- Otters\n\n## Milestones\n\n- Herons!\n- Otters!",
    );
    lab.crewbook(&["sessions", "save"]).exits(0).says("nothing new");
    assert_eq!(lab.requests().len(), 1);
}

#[test]
fn a_newer_database_is_refused_untouched() {
    let lab = Lab::new();
    lab.append(FILE, line("user", "one"));
    import(&lab);
    let mut bytes = fs::read(lab.path("crew/.local/sessions.db")).unwrap();
    // The last byte of SQLite's `user_version`.
    bytes[63] = 9;
    lab.write("crew/.local/sessions.db", &bytes);
    lab.crewbook(&["search", "one"]).exits(1).says("Upgrade Crewbook");
    assert_eq!(fs::read(lab.path("crew/.local/sessions.db")).unwrap(), bytes);
}

#[test]
fn a_real_client_is_captured_without_crewbooks_words_and_a_worker_is_not_doubled() {
    on_each_client(|mut lab, client| {
        lab.crewbook(&["host", "install", client]).exits(0);
        lab.crewbook(&["memory", "add", "Mind the kingfisher."]).exits(0);
        lab.replies([bash("echo marmot; exit 3"), say("The badger is fine.")]);
        in_client(&lab, client, "Check the badger");
        assert_has(&lab.requests()[0].body.to_string(), "kingfisher");
        let said = said(&lab, "1");
        assert_eq!(
            [&said[0], &said[1], &said[3]],
            [
                "user: Check the badger",
                "command: echo marmot; exit 3",
                "assistant: The badger is fine."
            ]
        );
        assert!(said[2].starts_with("error: ") && said.len() == 4, "{said:?}");

        lab.replies([]);
        lab.run_as("writer").exits(0);
        assert_eq!(lab.json(&["sessions", "import"])["messages"], 0);
    });
}

fn typed_at(second: u8, content: Value, result: Value) -> String {
    let line = json!({
        "type": "user",
        "timestamp": format!("2026-01-01T00:00:0{second}Z"),
        "message": { "content": content },
        "toolUseResult": result,
    });
    format!("{line}\n")
}

#[test]
fn the_owners_answers_and_repeated_words_are_kept() {
    let lab = Lab::new();
    let input = json!({ "questions": [{ "question": "Which store?" }] });
    let asks = json!([{ "type": "tool_use", "name": "AskUserQuestion", "input": input }]);
    let lines = [
        typed_at(1, json!("yes"), Value::Null),
        format!("{}\n", json!({ "type": "assistant", "message": { "content": asks } })),
        typed_at(2, json!([]), json!({ "answers": { "Which store?": "Postgres" } })),
        typed_at(3, json!("yes"), Value::Null),
    ];
    lab.write(FILE, lines.concat());
    import(&lab);
    assert_eq!(
        said(&lab, "a"),
        ["user: yes", "assistant: Which store?", "user: Postgres", "user: yes"]
    );
}

#[test]
fn forgetting_a_conversation_forgets_its_subagents() {
    let lab = Lab::new();
    let write = |file: &str, words: &str| lab.write(file, typed_at(1, json!(words), Value::Null));
    write(FILE, "Ask them");
    write("../t/a/subagents/agent-1.jsonl", "about the walrus");
    write("../t/b.jsonl", "about the heron");
    import(&lab);
    assert!(is_stored(&lab, "walrus"));
    lab.crewbook(&["sessions", "forget", "a"]).exits(0);
    write("../t/a/subagents/agent-2.jsonl", "more of the walrus");
    import(&lab);
    assert!(!is_stored(&lab, "walrus") && is_stored(&lab, "heron"));
}

#[test]
fn an_agent_gets_a_secret_in_its_brief_and_its_task_file_does_not() {
    let mut lab = Lab::new();
    let (request, secret) = ("DB_PASSWORD=swordfish is new", "swordfish");
    lab.replies([progress(5, request), crewbook_scripted::done(request)]);
    lab.crewbook(&["run", "--agent", "researcher", request]).exits(0);
    assert_has(&lab.requests()[0].task(), request);
    let found = lab.program("grep").args(["-rlF", "--exclude-dir=.*", secret, "crew"]).output();
    assert_eq!(String::from_utf8(found.unwrap().stdout).unwrap(), "");
}
