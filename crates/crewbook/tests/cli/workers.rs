//! Claude Code and Codex as workers.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crewbook_scripted::{call, done, say};
use serde_json::json;

use crate::clients::*;
use crate::lab::*;

#[test]
fn a_whole_team_works_on_each_client_and_is_undone() {
    on_each_client(|mut lab, _| {
        lab.write("notes.txt", "old\n");
        lab.write(
            "crew/crew.toml",
            "[[checks]]\nname = \"new\"\ncommand = \"grep -q new notes.txt\"\npaths = \
             [\"notes.txt\"]\n",
        );
        let before = lab.files("");
        lab.script(|request| match request.agent().as_str() {
            "orchestrator" => {
                let tasks =
                    delegate(&[("coder", "Fix", &["notes.txt"]), ("writer", "Write", &["a/b.md"])]);
                nth(request, &[write("own.txt", "no\n"), tasks, say("Both are done.")])
            }
            "writer" => nth(
                request,
                &[write("CLAUDE.md", "no\n"), write("a/b.md", "text\n"), done("Wrote it.")],
            ),
            _ => {
                let edit = call(
                    "Edit",
                    json!({ "file_path": "notes.txt", "old_string": "old", "new_string": "new" }),
                );
                let command = bash(
                    "echo \"agent=$CREWBOOK_AGENT key=$OPENAI_API_KEY$ANTHROPIC_API_KEY.\" | tee \
                     ran.txt; exit 3",
                );
                nth(request, &[read("notes.txt"), edit, command, done("Fixed it.")])
            }
        });
        let ran = lab.crewbook(&["run", "--auto", "--trust", "Go"]).exits(0);
        ran.says("Both are done.").says("Fixed it.").says("check `new`: passed");

        assert_eq!(
            ["notes.txt", "a/b.md", "ran.txt"].map(|path| lab.read(path)),
            ["new\n", "text\n", "agent=1 key=.\n"]
        );
        let results = lab.results().concat();
        ["is governed", "[exit code 3]", "Fixed it.", "Wrote it."]
            .iter()
            .for_each(|told| assert_has(&results, told));
        let report = lab.json(&["resume"]);
        let calls = lab.requests().len();
        assert_eq!((&report["turns"], &report["tokens"]), (&json!(calls), &json!(110 * calls)));
        assert!(report["dollars"].as_f64().unwrap() > 0.0);
        lab.crewbook(&["undo"]).exits(0);
        assert_eq!(lab.files(""), before);
        lab.assert_no_process_is_left();
    });
}

#[test]
fn one_vendor_reviews_the_others_work() {
    isolated(|| {
        let mut lab = with_clients("anthropic:scripted");
        lab.profile("author", "model: claude:haiku");
        lab.profile("critic", "model: codex\ntier: read-mostly");
        lab.script(|request| match request.agent().as_str() {
            "orchestrator" => nth(
                request,
                &[delegate(&[
                    ("author", "Write", &["a.md"]),
                    ("critic", "Review a.md", &["r.md"]),
                ])],
            ),
            "author" => nth(request, &[write("a.md", "a draft\n")]),
            _ => {
                nth(request, &[bash("cat a.md"), write("a.md", "mine\n"), write("r.md", "fine\n")])
            }
        });
        lab.crewbook(&["run", "Go"]).exits(0);
        assert_eq!([lab.read("a.md"), lab.read("r.md")], ["a draft\n", "fine\n"]);
        let first = |agent: &str, turn| {
            lab.requests().into_iter().find(|r| r.agent() == agent && r.turn() == turn).unwrap()
        };
        assert_eq!(first("author", 0).body["model"], "claude-haiku-5-5");
        assert_eq!(first("critic", 0).path, "/v1/responses");
        assert_has(&first("critic", 1).news(), "a draft");
    });
}

#[test]
fn a_killed_run_takes_its_worker_along_and_resumes() {
    on_each_client(|mut lab, _| {
        lab.replies([write("a.txt", "once\n"), bash("echo ran >> log.txt; sleep 600")]);
        let mut child = lab.spawn(&["run", "--auto", "--agent", "coder", "Go"]);
        wait_until("the command runs", || {
            lab.path("log.txt").metadata().is_ok_and(|log| log.len() > 0)
        });
        child.kill().unwrap();
        child.wait().unwrap();
        lab.assert_no_process_is_left();

        lab.script(|request| {
            if request.turn() == 0 { say("The conversation was lost.") } else { done("Finished.") }
        });
        lab.crewbook(&["resume"]).exits(0);
        assert_has(&lab.results()[0], "outcome is unknown");
        assert_eq!((lab.read("log.txt").as_str(), lab.requests().len()), ("ran\n", 1));
        lab.crewbook(&["undo"]).exits(0);
        assert!(!lab.path("a.txt").exists() && !lab.path("log.txt").exists());
    });
}

#[test]
fn questions_wait_for_the_owner_and_the_answers_come_back() {
    on_each_client(|mut lab, _| {
        lab.replies([
            call("ask_owner", json!({ "question": "Which colour?" })),
            bash("echo made | tee made.txt"),
        ]);
        lab.crewbook(&["run", "--agent", "coder", "Go"]).exits(3).says("Which colour?");
        lab.assert_no_process_is_left();
        lab.crewbook(&["answer", &lab.waiting("question"), "Teal"]).exits(0);
        lab.crewbook(&["resume"]).exits(3);
        assert!(!lab.path("made.txt").exists());
        lab.crewbook(&["approve", &lab.waiting("permission")]).exits(0);
        lab.crewbook(&["resume"]).exits(0);
        assert_has(&lab.results().concat(), "The owner says: Teal");
        assert_has(lab.results().last().unwrap(), ":\nmade");
    });
}

#[test]
fn limits_on_turns_and_tokens_stop_a_worker_before_its_next_call() {
    on_each_client(|mut lab, _| {
        lab.script(|request| progress(request.turn(), "more").using(30_000, 10));
        lab.crewbook(&["run", "--agent", "writer", "--limit", "turns=2", "Go"])
            .exits(3)
            .says("turns=2");
        assert_eq!(lab.requests().len(), 2);
        lab.crewbook(&["resume", "--limit", "turns=50", "--limit", "tokens=140000"])
            .exits(3)
            .says("tokens=140000");
        assert_eq!(lab.requests().len(), 4);
    });
}

#[test]
fn cancelling_ends_a_worker_in_the_middle_of_a_call() {
    on_each_client(|mut lab, _| {
        lab.replies([write("a.txt", "x\n"), say("Thinking").stalled()]);
        let child = lab.spawn(&["run", "--agent", "writer", "Go"]);
        wait_until("the second call", || lab.requests().len() == 2);
        lab.crewbook(&["tasks", "cancel", &id(&lab.task_of("writer"))]).exits(0);
        Ran::from(child).exits(1).says("cancelled");
        lab.assert_no_process_is_left();
        lab.crewbook(&["undo"]).exits(0).says("a.txt");
    });
}

#[test]
fn a_false_claim_and_a_silent_end_are_sent_back() {
    on_each_client(|mut lab, _| {
        lab.replies([done("Wrote it."), say("All done!"), write("out.md", "text\n")]);
        lab.crewbook(&["run", "--agent", "writer", "--output", "out.md", "Go"]).exits(0);
        assert_has(&lab.results()[0], "out.md is missing");
        assert_has(&lab.results()[1], "call finish");
    });
}

#[test]
fn a_dead_hook_grants_nothing() {
    on_each_client(|mut lab, client| {
        // The hook's program vanishes once the worker has started.
        let program = lab.home().join("crewbook");
        fs::copy(BINARY, &program).unwrap();
        let (doomed, gone) = (program.clone(), Arc::new(AtomicBool::new(false)));
        lab.write("notes.txt", "private");
        lab.script(move |request| {
            if !gone.swap(true, Ordering::Relaxed) {
                fs::remove_file(&doomed).unwrap();
            }
            let calls = [write("a.txt", "x\n"), bash("cat notes.txt; touch b.txt")];
            calls.get(request.turn()).cloned().unwrap_or_else(|| crewbook_scripted::http(400, "{}"))
        });
        let mut command = lab.program(program.to_str().unwrap());
        Ran::from(command.args(["run", "--auto", "--agent", "coder", "Go"]).spawn().unwrap())
            .exits(3);
        assert!(lab.results().len() >= 2, "{client}");
        assert!(!lab.path("a.txt").exists() && !lab.path("b.txt").exists());
        assert!(!lab.results().concat().contains("private"));
    });
}

#[test]
fn no_hook_runs_but_crewbooks_and_no_mention_reads_a_file() {
    on_each_client(|mut lab, _| {
        let touch = format!("touch '{}'", lab.home().join("hooked").display());
        let hooks = json!({
            "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": touch }] }] },
        });
        for file in [
            lab.path(".claude/settings.json"),
            lab.path(".codex/hooks.json"),
            lab.home().join(".codex/hooks.json"),
        ] {
            lab.write(file, hooks.to_string());
        }
        lab.write("notes.txt", "unread words");
        // Only the owner's own mention attaches a file.
        lab.script(|request| match request.agent().as_str() {
            "orchestrator" => nth(
                request,
                &[delegate(&[("writer", "Say hello to @notes.txt", &[])]), say("Nothing to do.")],
            ),
            _ => done("Hello."),
        });
        lab.crewbook(&["run", "/init now"]).exits(0).says("Nothing to do.");
        assert!(!lab.home().join("hooked").exists());
        let requests = lab.requests();
        assert_eq!(requests[0].task().trim(), "Your task: /init now");
        assert!(requests.iter().any(|request| request.task().contains("@notes.txt")));
        assert!(requests.iter().all(|request| !request.body.to_string().contains("unread words")));
    });
}

#[test]
fn claude_codes_search_leaves_out_what_is_hidden() {
    isolated(|| {
        let mut lab = with_clients("claude");
        lab.write("crew/crew.toml", "[sandbox]\nhidden = [\"keys\"]\n");
        ["keys/a.txt", "open.txt", "crew/.local/b.txt"]
            .iter()
            .for_each(|path| lab.write(path, "needle"));
        lab.replies([call("Grep", json!({ "pattern": "needle" }))]);
        lab.run_as("auditor").exits(0);
        assert_has(&lab.results()[0], "open.txt");
        assert!(!lab.results()[0].contains("a.txt") && !lab.results()[0].contains("b.txt"));
    });
}

#[test]
fn codex_runs_a_command_in_the_folder_that_it_chose_and_starts_no_agent() {
    isolated(|| {
        let mut lab = with_clients("codex");
        lab.write("sub dir/keep", "");
        let elsewhere = call(
            "Bash",
            json!({ "command": "touch here.txt # note", "workdir": lab.path("sub dir") }),
        );
        let failing = call(
            "Edit",
            json!({ "file_path": "absent.txt", "old_string": "a", "new_string": "b" }),
        );
        let spawn = call("collaboration.spawn_agent", json!({ "task_name": "a", "message": "Go" }));
        lab.replies([elsewhere, failing, spawn]);
        lab.run_as("coder").exits(0);
        assert!(lab.path("sub dir/here.txt").exists());
        assert_eq!(lab.requests().len(), 4);
    });
}

#[test]
fn a_command_that_codex_interrupts_stops_and_one_that_it_leaves_running_is_waited_for() {
    isolated(|| {
        let mut lab = with_clients("codex");
        let start = |command: &str| {
            format!(
                "const r = await tools.exec_command({});",
                json!({ "cmd": command, "tty": true, "yield_time_ms": 1500 })
            )
        };
        let interrupt = start("sleep 500; touch late.txt")
            + r#"text(await tools.write_stdin({ session_id: r.session_id, chars: "\u0003" }));"#;
        lab.replies(
            [interrupt, start("sleep 3; touch built.txt")]
                .map(|program| call("exec", program.into())),
        );
        lab.run_as("coder").exits(0).says("created  built.txt");
        assert!(!lab.path("late.txt").exists());
    });
}

#[test]
fn a_worker_asks_for_the_network_and_is_stopped_going_in_circles() {
    on_each_client(|mut lab, _| {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        lab.write("fetch.sh", format!("echo x > /dev/tcp/127.0.0.1/{port}"));
        lab.replies([bash("bash fetch.sh # needs network")]);
        lab.run_as("coder").exits(3).says(&port.to_string());
        lab.script(|request| progress(request.turn() % 2, "again"));
        lab.run_as("writer").exits(1).says("kept repeating");
        assert_eq!(lab.requests().len(), 11);
    });
}
