//! Whole runs on the clients that speak the Agent Client Protocol.

use crewbook_scripted::{call, done, http, say};
use serde_json::json;

use super::*;
use crate::mcp::with_sdk;
use crate::memory::{debriefed, is_curation};

#[test]
fn a_team_delegates_within_its_tiers_and_is_undone() {
    on_each(|mut lab, _| {
        let before = lab.files("");
        script(&mut lab, |request| match request.agent().as_str() {
            "orchestrator" => {
                nth(request, &[delegate(&[("coder", "Fix", &["a.txt"])]), say("It is done.")])
            }
            _ => {
                let command = bash("echo \"key=$GEMINI_API_KEY.\" | tee ran.txt; exit 3");
                let own = call("run_shell_command", json!({ "command": "touch own.txt" }));
                let writes = [write("CLAUDE.md", "no\n"), write("a.txt", "new\n")];
                nth(request, &[&writes[..], &[own, command, done("Fixed it.")]].concat())
            }
        });
        lab.crewbook(&["run", "--auto", "Go"]).exits(0).says("It is done.").says("Fixed it.");

        assert_eq!(["a.txt", "ran.txt"].map(|path| lab.read(path)), ["new\n", "key=.\n"]);
        let results = lab.results().concat();
        for told in ["is governed", "[exit code 3]", "Fixed it."] {
            assert_has(&results, told);
        }
        let report = lab.json(&["resume"]);
        // The call that the client refused by itself may pass uncounted.
        let (turns, calls) = (report["turns"].as_u64().unwrap(), lab.requests().len() as u64);
        assert!((calls - 1..=calls).contains(&turns), "{turns} turns for {calls} calls");
        assert!(report["tokens"].as_u64().unwrap() > 110 * calls);
        lab.crewbook(&["undo"]).exits(0);
        assert_eq!(lab.files(""), before);
        assert_all_have_ended(&lab);
    });
}

#[test]
fn a_kill_during_a_command_resumes_with_nothing_doubled_and_a_remark_arrives() {
    on_each(|mut lab, _| {
        replies(&mut lab, [write("a.txt", "once\n"), bash("echo ran >> log.txt; sleep 600")]);
        let mut child = lab.spawn(&["run", "--auto", "--agent", "coder", "Go"]);
        wait_until("the command runs", || {
            lab.path("log.txt").metadata().is_ok_and(|log| log.len() > 0)
        });
        child.kill().unwrap();
        child.wait().unwrap();
        assert_all_have_ended(&lab);

        script(&mut lab, |request| match request.news().contains("Stop there.") {
            true => done("Finished."),
            false => bash("touch began; until [ -e go ]; do sleep 0.1; done"),
        });
        let child = lab.spawn(&["resume"]);
        wait_until("the next command runs", || lab.path("began").exists());
        lab.crewbook(&["tell", &id(&lab.task_of("coder")), "Stop there."]).exits(0);
        lab.write("go", "");
        Ran::from(child).exits(0).says("Finished.");
        assert_eq!(lab.requests().len(), 2, "the remark comes before the next model call");
        assert_eq!(["a.txt", "log.txt"].map(|path| lab.read(path)), ["once\n", "ran\n"]);
        let resumed = &lab.requests()[0];
        assert!(resumed.turn() > 0, "the conversation was lost");
        assert_has(&resumed.news(), "The result of your call `Bash echo ran");
    });
}

#[test]
fn one_plan_has_its_coder_on_one_client_and_its_reviewer_on_another() {
    isolated(|| {
        let mut lab = with_clients("opencode");
        lab.profile("reviewer", "model: gemini\ntier: read-mostly");
        let task = json!({ "id": "a", "brief": "Write a.txt", "check": "grep -q new a.txt" });
        lab.write("../plan.json", json!({ "tasks": [task] }).to_string());
        lab.commit();
        script(&mut lab, |request| match request.agent().as_str() {
            "coder" => nth(request, &[write("a.txt", "new\n")]),
            _ => done("It is right."),
        });
        let run = ["run", "--json", "--auto", "--trust", "--plan", "../plan.json", "Build it"];
        let report = lab.crewbook(&run).exits(0).json();

        let file = format!("{}:a.txt", report["branch"].as_str().unwrap());
        assert_eq!(lab.git(&["show", &file]).trim(), "new");
        let first = |agent| lab.requests().into_iter().find(|it| it.agent() == agent).unwrap();
        assert_has(&first("coder").path, "/chat/completions");
        assert_has(&first("reviewer").path, "gemini");
        assert_has(&first("reviewer").task(), "+new");
    });
}

#[test]
fn a_limit_a_remark_and_a_refused_login_each_come_before_the_next_model_call() {
    on_each(|mut lab, _| {
        replies(&mut lab, [write("a.txt", "a\n"), write("b.txt", "b\n"), write("c.txt", "c\n")]);
        lab.crewbook(&["run", "--agent", "coder", "--limit", "turns=2", "Go"]).exits(3);
        assert_eq!((lab.requests().len(), lab.path("c.txt").exists()), (2, false));

        lab.crewbook(&["tell", &id(&lab.task_of("coder")), "Leave c.txt out."]).exits(0);
        script(&mut lab, |_| http(401, r#"{"error":{"code":401,"message":"Invalid API key"}}"#));
        let refused = lab.crewbook(&["resume", "--limit", "turns=20"]).exits(3);
        refused.says(", then go on with `crewbook resume`");
        assert_has(&lab.requests()[0].news(), "Leave c.txt out.");
    });
}

#[test]
fn a_projects_server_a_question_and_the_picking_of_lessons_work() {
    on_each(|lab, _| {
        let mut lab = with_sdk(lab).unwrap();
        script(&mut lab, |request| {
            let lesson = json!({ "agent": "clerk", "kind": "instruction", "text": "Use teal" });
            let add = |text| call("mcp__notes__add", json!({ "text": text }));
            let ask = call("ask_owner", json!({ "question": "Which colour?" }));
            match is_curation(request) {
                true => say(&json!({ "lessons": [lesson] }).to_string()),
                false => nth(request, &[add("one"), ask, debriefed("Ask for the colour first")]),
            }
        });
        let run = ["run", "--trust", "--agent", "clerk", "Go"];
        lab.crewbook(&run).exits(3).says("Which colour?");
        assert_all_have_ended(&lab);
        lab.crewbook(&["answer", &lab.waiting("question"), "No, always use teal"]).exits(0);
        lab.crewbook(&["resume"]).exits(0);

        assert_eq!(lab.read("notes.txt"), "one\n");
        assert_has(&lab.results().concat(), "The owner says: No, always use teal");
        assert!(lab.requests().into_iter().find(is_curation).unwrap().tools().is_empty());
        assert_has(&lab.json(&["inbox"]).to_string(), "Use teal");
    });
}

#[test]
fn an_outage_pauses_a_lost_conversation_begins_again_and_a_cancel_ends_the_client() {
    on_each(|mut lab, client| {
        lab.write("crew/crew.toml", format!("[models.{client}]\nstall_seconds = 15\n"));
        replies(&mut lab, [http(503, r#"{"error":{"code":503,"message":"Overloaded"}}"#)]);
        let run = ["run", "--auto", "--trust", "--agent", "coder", "Go"];
        lab.crewbook(&run).exits(3).says("`crewbook resume`");

        let task = id(&lab.task_of("coder"));
        let (path, (_, record)) = lab
            .files("crew/.local/conversations")
            .into_iter()
            .find(|(path, _)| path.to_string_lossy().contains(&task))
            .unwrap();
        let mut record: serde_json::Value = serde_json::from_slice(&record).unwrap();
        record["session"] = "ses_gone".into();
        lab.write(path, record.to_string());
        lab.write("crew/crew.toml", "");
        replies(&mut lab, [bash("echo ran > log.txt; sleep 600")]);
        let child = lab.spawn(&["resume"]);
        wait_until("the command runs", || lab.path("log.txt").exists());
        lab.crewbook(&["tasks", "cancel", &task]).exits(0);
        Ran::from(child).says("as its conversation is gone");
        assert_eq!(lab.task_of("coder")["status"], "cancelled");
        assert_all_have_ended(&lab);
    });
}

/// How each made-up client begins. `answer` replies to the next request.
const PRELUDE: &str = r#"
[ "$1" = --version ] && exec echo 1.19.5
answer() {
    read -r line
    id=$(echo "$line" | sed -E 's/.*"id":("[^"]*"|[0-9]+).*/\1/')
    echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}"
}
answer '{"protocolVersion":1}'
answer '{"sessionId":"s"}'
read -r prompt
"#;

/// A client that asks for what it must not get, and then runs a tool of its own.
const UNRULY: &str = r#"
ask() {
    echo "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"$1\",\"params\":{\"sessionId\":\"s\",$2}}"
    read -r line
    echo "$line" >> "$HOME/answers"
}
ask fs/read_text_file '"path":"/a.txt"'
ask terminal/create '"command":"true"'
ask session/request_permission '"toolCall":{"toolCallId":"1"},"options":[{"optionId":"yes","name":"Yes","kind":"allow_once"},{"optionId":"no","name":"No","kind":"reject_once"}]'
echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":"2","title":"grep","status":"completed"}}}'
cat > /dev/null
"#;

#[test]
fn a_client_is_refused_what_it_asks_and_stopped_when_its_own_tool_runs() {
    let mut lab = Lab::new();
    let run = ["run", "--model", "opencode:made/up", "--agent", "coder", "Go"];
    lab.stand_in("opencode", &format!("{PRELUDE}{UNRULY}"));
    lab.crewbook(&run).exits(3).says("OpenCode ran a tool of its own (`grep`)");
    let answers = fs::read_to_string(lab.home().join("answers")).unwrap();
    assert_eq!(answers.matches("-32601").count(), 2, "{answers}");
    assert_has(&answers, r#""optionId":"no""#);

    lab.stand_in("opencode", "echo 0.1.0");
    lab.crewbook(&["resume"]).says("OpenCode 0.1.0 cannot be used");
}

/// A client that gives up a call while its command runs. At its next start it notes what it finds.
const IMPATIENT: &str = r#"
if [ -e "$PROJECT/log.txt" ]; then
    flock -w 20 "$PROJECT/held" printf '%s' "$prompt" > "$HOME/prompt"
    exit 1
fi
export CREWBOOK_WORKER="$(printf '%s' "$line" | sed -E 's/.*"value":"([^"]*)".*/\1/')"
{
    echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}'
    echo '{"jsonrpc":"2.0","method":"notifications/initialized"}'
    echo '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"Bash","arguments":{"command":"flock held sh slow.sh"}}}'
    until [ -s "$PROJECT/log.txt" ]; do sleep 0.1; done
    echo '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}'
    sleep 600
} | "$CREWBOOK" mcp --worker=crew > /dev/null
"#;

#[test]
fn a_call_that_the_client_gives_up_ends_its_command() {
    let Some(mut lab) = Lab::confined().filter(|_| have("flock", on_path("flock"))) else { return };
    lab.write("slow.sh", "echo ran >> log.txt; sleep 600\n");
    let paths = format!("PROJECT='{}' CREWBOOK='{BINARY}'", lab.project.display());
    lab.stand_in("opencode", &format!("{paths}{PRELUDE}{IMPATIENT}"));
    let run = ["run", "--auto", "--model", "opencode:made/up", "--agent", "coder", "Go"];
    lab.crewbook(&run).exits(3).says("OpenCode stopped: it exited with code 1");
    let prompt = fs::read_to_string(lab.home().join("prompt")).unwrap();
    assert_has(&prompt, "The result of your call `Bash flock");
    assert_eq!(lab.read("log.txt"), "ran\n");
    assert_all_have_ended(&lab);
}
