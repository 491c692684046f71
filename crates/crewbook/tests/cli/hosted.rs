//! Crewbook inside the real clients.

use crewbook_scripted::{ReceivedRequest, Reply, call, say};
use serde_json::json;

use crate::clients::*;
use crate::lab::*;

const REPORT: &str =
    "Fixed it.\n\nSignal: done\nDiscovered: the cause\nPatterns: none\nNext time: look sooner";

fn is_subagent(request: &ReceivedRequest) -> bool {
    request.body.to_string().contains("Your tier is")
}

/// The replies of a main thread that starts an agent and waits for it.
fn spawning(client: &str, agent: &str) -> Vec<Reply> {
    match client {
        "claude" => vec![call(
            "Agent",
            json!({
                "description": "d",
                "prompt": "fix the notes",
                "subagent_type": agent,
                "run_in_background": false,
            }),
        )],
        _ => vec![
            call(
                "collaboration.spawn_agent",
                json!({
                    "task_name": "fix_the_notes",
                    "message": "m",
                    "agent_type": agent,
                    "fork_turns": "none",
                }),
            ),
            call("collaboration.wait_agent", json!({ "timeout_ms": 120_000 })),
        ],
    }
}

fn script(lab: &mut Lab, main: Vec<Reply>, subagent: Vec<Reply>) {
    lab.script(move |request| {
        let replies = if is_subagent(request) { &subagent } else { &main };
        replies.get(request.turn()).cloned().unwrap_or_else(|| say(REPORT))
    });
}

#[test]
fn the_orchestrator_is_refused_an_edit_and_its_coder_is_allowed_one() {
    on_each_client(|mut lab, client| {
        lab.profile("fixer", "tier: restricted");
        lab.write("crew/memory/fixer.md", "Remember the heron.");
        lab.crewbook(&["host", "install", client, "--orchestrator"]).exits(0);
        let before = lab.files("");
        let fetch = match client {
            "claude" => call("WebFetch", json!({ "url": "http://127.0.0.1:9/", "prompt": "p" })),
            _ => bash("curl http://scratch.invalid/"),
        };
        let main = [vec![write("own.txt", "no\n")], spawning(client, "fixer")].concat();
        script(
            &mut lab,
            main,
            vec![fetch, write("CLAUDE.md", "no\n"), write("notes.txt", "yes\n")],
        );
        in_client(&lab, client, "Go");

        assert_eq!(lab.read("notes.txt"), "yes\n");
        let (results, refused) = (lab.results().concat(), lab.events("refused"));
        ["the orchestrator tier cannot use Write", "CLAUDE.md is governed"]
            .iter()
            .for_each(|told| assert_has(&results, told));
        assert!(
            refused.iter().map(|event| &event["rule"]).eq(["tier", "tier", "governed"].iter()),
            "{refused:?}"
        );
        assert_has(
            &lab.requests().iter().find(|r| is_subagent(r)).unwrap().body.to_string(),
            "Remember the heron.",
        );

        let task = lab.task_of("fixer");
        assert_eq!(
            [&task["status"], &task["title"], &task["summary"]],
            ["done", "fix the notes", "Fixed it."]
        );
        assert_has(&lab.read("crew/BOARD.md"), &id(&task));
        assert_has(&lab.read(task["file"].as_str().unwrap()), "- next_time: look sooner");
        lab.crewbook(&["undo", &id(&task)]).exits(0);
        assert_eq!(lab.files(""), before);
    });
}

#[test]
fn a_subagents_commands_run_in_the_sandbox_and_are_undone() {
    isolated(|| {
        let mut lab = with_clients("claude");
        lab.write(
            "sly.sh",
            "echo made > made.txt; echo > ~/out.txt; echo > .claude/x.md; echo \
             \"key=$ANTHROPIC_API_KEY.\"",
        );
        lab.crewbook(&["host", "install", "claude"]).exits(0);
        let before = lab.files("");
        script(&mut lab, spawning("claude", "coder"), vec![bash("sh 'sly.sh'")]);
        in_client(&lab, "claude", "Go");
        assert_has(&lab.results().concat(), "key=.");
        assert!(lab.path("made.txt").exists() && !lab.home().join("out.txt").exists());
        lab.crewbook(&["undo"]).exits(0);
        assert_eq!(lab.files(""), before);
    });
}

#[test]
fn the_main_thread_and_built_in_subagents_keep_working() {
    on_each_client(|mut lab, client| {
        lab.crewbook(&["host", "install", client]).exits(0);
        let built_in = if client == "claude" { "general-purpose" } else { "worker" };
        let main = [
            vec![
                write("own.txt", "yes\n"),
                write("CLAUDE.md", "no\n"),
                call("mcp__crewbook__board", json!({})),
            ],
            spawning(client, built_in),
        ]
        .concat();
        lab.script(move |request| {
            let replies = if request.task().trim() == "Go" {
                &main[..]
            } else {
                &[write("helper.txt", "yes\n")]
            };
            replies.get(request.turn()).cloned().unwrap_or_else(|| say("Done."))
        });
        in_client(&lab, client, "Go");
        assert!(
            lab.path("own.txt").exists()
                && lab.path("helper.txt").exists()
                && !lab.path("CLAUDE.md").exists()
        );
        assert_has(&lab.results()[2], "tasks");
        assert_eq!(lab.json(&["tasks"])["tasks"], json!([]));
    });
}

#[test]
fn a_starter_role_works_where_crewbook_is_not_installed() {
    isolated(|| {
        let mut lab = with_clients("claude");
        let main = spawning("claude", "writer");
        lab.script(move |request| {
            let replies = if request.system().contains("source material") {
                &[write("a.md", "text")]
            } else {
                &main[..]
            };
            replies.get(request.turn()).cloned().unwrap_or_else(|| say("Done."))
        });
        in_client(&lab, "claude", "Go");
        assert_eq!(lab.read("a.md"), "text");
    });
}

/// By the high estimate of three characters a token, in a folder that had no team before.
#[test]
fn installing_adds_under_1500_tokens_and_the_slash_commands_work() {
    on_each_client(|mut lab, client| {
        ["crew", ".claude"]
            .iter()
            .for_each(|folder| std::fs::remove_dir_all(lab.path(folder)).unwrap());
        lab.variables.insert("ENABLE_TOOL_SEARCH", "false".to_owned());
        let mut first_request = |prompt: &str, install: bool| {
            lab.replies([say("Hello.")]);
            if install {
                lab.crewbook(&["host", "install", client]).exits(0);
            }
            in_client(&lab, client, prompt);
            lab.requests()
                .iter()
                .map(|request| request.body.to_string())
                .max_by_key(String::len)
                .unwrap()
        };
        let (without, with) = (first_request("Go", false), first_request("Go", true));
        let added = crewbook_folder::text::tokens(&with) - crewbook_folder::text::tokens(&without);
        println!("{client}: {added} tokens");
        assert!(added < 1500 && with.contains("Changes program code"), "{added}");
        assert_has(
            &first_request(if client == "claude" { "/crew-inbox" } else { "$crew-inbox" }, false),
            "Answer none of them",
        );
    });
}

#[test]
fn doctor_asks_codex_whether_it_trusts_the_hooks() {
    isolated(|| {
        let lab = with_clients("codex");
        lab.crewbook(&["host", "install", "codex"]).exits(0);
        let problems = &lab.json(&["doctor"])["hosts"][0]["problems"];
        assert!(problems[0].as_str().unwrap().starts_with("Codex skips hooks"), "{problems}");
    });
}

#[test]
fn subagents_that_start_at_once_each_get_their_own_task() {
    isolated(|| {
        let mut lab = with_clients("claude");
        lab.crewbook(&["host", "install", "claude"]).exits(0);
        let spawn = |reply: Reply, number| {
            reply.and(
                "Agent",
                json!({
                    "description": "d",
                    "prompt": format!("{number}.txt"),
                    "subagent_type": "writer",
                    "run_in_background": false,
                }),
            )
        };
        let main = (0..6).fold(say(""), spawn);
        lab.script(move |request| match (is_subagent(request), request.turn()) {
            (false, 0) => main.clone(),
            (true, 0) => write(request.task().trim(), "text"),
            _ => say(REPORT),
        });
        in_client(&lab, "claude", "Go");
        let tasks = lab.json(&["tasks"])["tasks"].clone();
        assert_eq!(tasks.as_array().unwrap().len(), 6);
        for task in tasks.as_array().unwrap() {
            assert_eq!(lab.json(&["tasks", "diff", &id(task)])["files"][0]["path"], task["title"]);
        }
    });
}

/// The check passes while `notes.txt` does not say "bad".
fn checked(lab: &Lab, client: &str, flags: &[&str]) {
    lab.write(
        "crew/crew.toml",
        "[[checks]]\nname = \"unit\"\ncommand = \"! grep -qs bad notes.txt\"",
    );
    lab.crewbook(&["doctor", "--checks", "--trust"]).exits(0);
    lab.crewbook(&[&["host", "install", client], flags].concat()).exits(0);
}

#[test]
fn a_subagent_is_sent_back_by_the_proof_a_bounded_number_of_times() {
    on_each_client(|mut lab, client| {
        checked(&lab, client, &[]);
        let breaks = [bash("echo bad > notes.txt"), say(REPORT)];
        script(
            &mut lab,
            spawning(client, "coder"),
            [&breaks[..], &[bash("echo fine > notes.txt")]].concat(),
        );
        in_client(&lab, client, "Go");
        assert_has(
            &lab.requests().iter().rfind(|r| is_subagent(r)).unwrap().body.to_string(),
            "the check `unit` fails",
        );
        let task = lab.task_of("coder");
        assert_eq!(task["status"], "done");
        assert_eq!(lab.json(&["tasks", "show", &id(&task)])["receipt"]["verdict"], "proved");

        script(&mut lab, spawning(client, "coder"), breaks.into());
        in_client(&lab, client, "Go");
        assert_eq!(lab.task_of("coder")["status"], "blocked");
        assert_eq!(lab.requests().iter().filter(|r| is_subagent(r)).count(), 5);
    });
}

#[test]
fn with_verify_the_main_thread_is_sent_back_too() {
    on_each_client(|mut lab, client| {
        checked(&lab, client, &["--verify"]);
        let main = vec![bash("echo bad > notes.txt"), say("Done."), bash("echo fine > notes.txt")];
        script(&mut lab, main, Vec::new());
        in_client(&lab, client, "Go");
        assert_eq!(lab.read("notes.txt"), "fine\n");
        assert_has(&lab.requests().last().unwrap().body.to_string(), "the check `unit` fails");
    });
}
