//! Word to an owner who has walked away.

use std::fs;

use crewbook_scripted::{Reply, Server, call, done, http, say};
use serde_json::{Value, json};

use crate::lab::*;
use crate::terminal::Terminal;

const KEEP: &str = "command = 'cat >> events'";

fn notifying(settings: &str) -> Lab {
    let lab = Lab::new();
    lab.write("crew/crew.toml", format!("[notify]\n{settings}\n"));
    lab
}

fn events(lab: &Lab) -> Vec<Value> {
    let kept = fs::read_to_string(lab.home().join("events")).unwrap_or_default();
    kept.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn ask(question: &str) -> Reply {
    call("ask_owner", json!({ "question": question }))
}

#[test]
fn a_question_a_pause_and_the_end_are_each_told_once_without_secrets() {
    let hook = Server::start(|_| http(200, "ok")).unwrap();
    let mut lab = notifying(&format!("{KEEP}\nurl = '{}/topic'", hook.url()));
    lab.replies([ask("For whom?"), done("Told <!channel> that DB_PASSWORD=swordfish")]);
    lab.crewbook(&["run", "--trust", "--agent", "writer", "--limit", "turns=1", "Write"]).exits(3);
    let question = lab.waiting("question");
    lab.crewbook(&["answer", &question, "Me"]).exits(0);
    lab.crewbook(&["resume"]).exits(3);
    lab.crewbook(&["resume", "--limit", "turns=9"]).exits(0);
    lab.crewbook(&["resume"]).exits(0);

    let events = events(&lab);
    let kinds = Vec::from_iter(events.iter().map(|event| &event["event"]));
    assert_eq!(kinds, ["question", "paused", "ended"]);
    assert_eq!(events[0]["questions"], json!([question]));
    assert_eq!(events[0]["summary"], "For whom?");
    assert_eq!(events[2]["summary"], "Told <!channel> that DB_PASSWORD=[redacted]");

    let posts = hook.requests();
    assert_eq!((posts.len(), posts[2].header("x-message")), (3, Some("{{.message}}")));
    assert_has(
        posts[2].body["text"].as_str().unwrap(),
        "Crewbook in café: done\nTold &lt;!channel&gt; that DB_PASSWORD=[redacted]\nWrite",
    );
}

#[test]
fn nothing_is_sent_until_the_settings_are_trusted() {
    let hook = Server::start(|_| http(200, "ok")).unwrap();
    for settings in [KEEP.to_owned(), format!("url = '{}'", hook.url())] {
        let lab = notifying(&settings);
        lab.crewbook(&["run", "Go"]).exits(3);
        lab.waiting("trust");
        assert!(events(&lab).is_empty() && hook.requests().is_empty());
    }
}

#[test]
fn a_question_is_told_while_others_still_work() {
    let mut lab = notifying(KEEP);
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => delegate(&[("writer", "Ask", &["a.md"]), ("coder", "Think", &["b.md"])]),
        "writer" => ask("For whom?"),
        _ => say("Hm").stalled(),
    });
    let mut run = lab.spawn(&["run", "--trust", "Go"]);
    wait_until("word is sent", || !events(&lab).is_empty());
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_eq!(events(&lab)[0]["summary"], "For whom?");
}

#[test]
fn a_notification_approves_nothing_and_its_failure_stops_nothing() {
    let hook = Server::start(|_| http(404, "no_team")).unwrap();
    let answer = format!(r#"{BINARY} -C "$PROJECT" answer $(sed 's/.*\["\(.*\)"\].*/\1/') yes"#);
    let mut lab = notifying(&format!("command = {answer:?}\nurl = '{}/T0/hidden'", hook.url()));
    lab.variables.insert("PROJECT", lab.project.display().to_string());
    lab.replies([ask("Delete it?")]);
    let ran = lab.run_as("writer").exits(3).says("cannot act as the owner").says("answered 404");
    assert!(!ran.stderr.contains("hidden"));
    lab.waiting("question");
}

#[test]
fn one_that_hangs_is_ended() {
    let hook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = hook.local_addr().unwrap();
    let mut lab = notifying(&format!("command = 'cd \"$P\"; sleep 600'\nurl = 'http://{address}'"));
    lab.variables.insert("P", lab.project.display().to_string());
    lab.run_as("writer").exits(0).says("it was stopped after").says("`notify.url` failed");
    lab.assert_no_process_is_left();
}

#[test]
fn a_terminal_rings_even_without_colour() {
    let mut lab = Lab::new();
    lab.replies([ask("For whom?")]);
    let Some(mut terminal) = Terminal::open(&lab, "run --agent writer Go") else { return };
    terminal
        .after(&["\x1b]9;Crewbook in café: needs your answer\x07\x07", "later:"], "Me\r")
        .after(&["\x1b]9;Crewbook in café: done\x07\x07"], "")
        .ends();
}

#[test]
fn a_run_that_the_dashboard_drives_is_told_too() {
    let lab = notifying(KEEP);
    let (_server, url) = lab.serving(lab.command(&["serve", "--trust"]));
    let (start, [cookie, origin]) = crate::dashboard::start_form(&url);
    let (form, kind) =
        ("request=Go&agent=writer", "Content-Type: application/x-www-form-urlencoded");
    let length = format!("Content-Length: {}", form.len());
    assert_has(&send(&start, &["POST", &cookie, &origin, kind, &length], form), "303 See Other");
    wait_until("word is sent", || !events(&lab).is_empty());
    assert_eq!(events(&lab)[0]["status"], "done");
}
