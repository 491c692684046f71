//! What the owner types in a real terminal: corrections, Esc, attachments and the other habits.

use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

use crewbook_folder::document::Picture;
use crewbook_scripted::{ReceivedRequest, Reply, call, done, say};
use serde_json::json;

use crate::lab::*;
use crate::terminal::Terminal;

const FULL_LANE: &str = "run --auto --trust --plan ../plan.json";

/// The model does not reply until what this gives is dropped.
fn hold(
    lab: &mut Lab,
    script: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static,
) -> Sender<()> {
    let (go, wait) = channel();
    let wait = Mutex::new(wait);
    lab.script(move |request| {
        let _ = wait.lock().unwrap().recv();
        script(request)
    });
    go
}

fn has(request: &ReceivedRequest, words: &str) -> bool {
    request.body.to_string().contains(words)
}

fn is_asked(lab: &Lab) {
    wait_until("the model is asked", || !lab.requests().is_empty());
}

fn with_two_tasks() -> Option<Lab> {
    let lab = Lab::confined()?;
    let task = |id: &str, after: &[&str]| {
        let (brief, check) = (format!("Make part {id}"), format!("test -f {id}.txt"));
        json!({ "id": id, "brief": brief, "after": after, "check": check })
    };
    lab.write("../plan.json", json!({ "tasks": [task("a", &[]), task("b", &["a"])] }).to_string());
    lab.commit();
    Some(lab)
}

fn part_of(request: &ReceivedRequest) -> &'static str {
    if request.task().starts_with("Make part b") { "b.txt" } else { "a.txt" }
}

#[test]
fn a_correction_changes_the_coders_work_and_reaches_the_reviewer_and_a_later_task() {
    let Some(mut lab) = with_two_tasks() else { return };
    lab.write("../shade.png", Picture::swatch([0, 9, 9]));
    let go = hold(&mut lab, |request| {
        let colour = if has(request, "Make it teal") { "teal" } else { "red" };
        let copy = crewbook_folder::pattern!(r"crew/attachments/\w+\.png");
        let body = request.body.to_string();
        let look = read(copy.find(&body).map_or("none", |copy| copy.as_str()));
        match request.agent().as_str() {
            "coder" => nth(request, &[progress(5, "Look"), look, write(part_of(request), colour)]),
            _ => nth(request, &[]),
        }
    });
    let Some(mut terminal) = Terminal::open(&lab, &format!("{FULL_LANE} Build")) else { return };
    is_asked(&lab);
    terminal
        .after(&["coder"], "Make it\u{1b}[D tan")
        .after(&["› Make it tan"], "\u{17}teal, as @../sha\t\r")
        .after(&["Attached ../shade.png", "Told"], "");
    drop(go);
    terminal.after(&["2 of 2 tasks"], "").ends();

    lab.crewbook(&["approve", &lab.waiting("branch")]).exits(0);
    assert_eq!([lab.read("a.txt"), lab.read("b.txt")], ["teal", "teal"]);
    assert!(!lab.git(&["ls-files"]).contains("attachments"));
    let requests = lab.requests();
    let of = |agent| requests.iter().filter(move |request| request.agent() == agent);
    assert!(of("reviewer").count() >= 2 && of("reviewer").all(|it| has(it, "Make it teal")));
    assert!(has(of("coder").find(|it| part_of(it) == "b.txt").unwrap(), "Make it teal"));
    let seeing = of("coder").filter(|it| it.turn() == 2 && has(it, "iVBORw0KGgo"));
    assert_eq!(seeing.count(), 2);
}

#[test]
fn esc_stops_a_call_and_a_command_and_the_same_task_goes_on() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.script(|request| match (has(request, "Wait a while"), has(request, "Write it now")) {
        (false, _) => say("Thinking hard.").stalled(),
        (true, false) => bash("echo x >> began; sleep 600"),
        (true, true) => nth(request, &[done("No."), write("note.md", "x")]),
    });
    let Some(mut terminal) = Terminal::open(&lab, "run --auto --agent coder Go") else { return };
    is_asked(&lab);
    terminal.after(&["coder"], "\u{1b}").after(&["What instead?"], "\r");
    wait_until("the model is asked again", || lab.requests().len() == 2);
    terminal.after(&[], "Wait a\u{1b}").after(&["What instead? Wait a"], " while\r");
    wait_until("the command runs", || lab.path("began").exists());
    terminal.after(&[], "\u{1b}").after(&["What instead?"], "Write it now\r").ends();
    assert_eq!([lab.read("began"), lab.read("note.md")], ["x\n", "x"]);
    // The first call was stopped twice, so it was made three times.
    assert_eq!(lab.agents(), ["coder"; 3]);
    assert_eq!(lab.json(&["tasks"])["tasks"].as_array().unwrap().len(), 1);
    lab.assert_no_process_is_left();
}

#[test]
fn the_terminal_is_put_back_and_an_unfinished_line_is_not_lost() {
    // Ctrl-C, Ctrl-\ and the run's own end.
    for keys in ["\u{3}", "\u{1c}", ""] {
        let mut lab = Lab::new();
        let go = hold(&mut lab, |_| say("Hello."));
        let line = "trap : INT QUIT; was=$(stty -g); \"$CREWBOOK\" run Go; \
                    test $was = $(stty -g) && echo as before";
        let Some(mut terminal) = Terminal::in_shell(&lab, line) else { return };
        is_asked(&lab);
        terminal.after(&[], "half a li").after(&["› half a li"], keys);
        let _still_held = (!keys.is_empty()).then_some(go);
        terminal.after(&["no agent got it: half a li", "as before"], "").ends();
    }
}

#[test]
fn an_attachment_reaches_the_agent_who_does_the_work_or_is_refused() {
    let mut lab = Lab::new();
    lab.write("my notes.md", "The fine is 40 cents. Use the automation protocol.");
    lab.write(".env", "KEY=1");
    lab.write("tool.bin", [0, 159, 0, 0, 1, 0, 0, 0]);
    std::fs::File::create(lab.path("big.log")).unwrap().set_len(21_000_000).unwrap();
    lab.script(|request| match request.agent().as_str() {
        "writer" => done("Read."),
        _ => nth(request, &[delegate(&[("writer", "Sum it up", &[])]), say("Summed up.")]),
    });
    let Some(mut terminal) = Terminal::open(&lab, "") else { return };
    terminal
        .after(&["›"], "See @.env\r")
        .after(&["hidden from agents", "›"], "See @big.log\r")
        .after(&["limit of 20 MB", "›"], "See @tool.bin\r")
        .after(
            &["tool.bin cannot be attached", "›"],
            "Ask me@big.log on @app.route, @a.png, @my\t.\r",
        )
        .after(&["Attached my notes.md", "no file a.png", "Summed up.", "›"], "\u{4}")
        .ends();
    assert_eq!(lab.agents(), ["orchestrator", "writer"]);
    assert!(lab.requests().iter().all(|request| request.task().contains("The fine is 40 cents.")));
    assert!(lab.events("driven").iter().all(|driven| driven["options"]["auto"] != true));
}

#[test]
fn a_file_attached_during_a_command_is_not_that_commands_work() {
    Lab::confined().into_iter().for_each(attach_during_a_command);
}

#[cfg(target_os = "linux")]
#[test]
fn under_landlock_alone_an_attachment_is_not_held_as_a_change_to_the_rules() {
    Lab::new().with_sandbox("landlock").into_iter().for_each(attach_during_a_command);
}

fn attach_during_a_command(mut lab: Lab) {
    lab.write("../spec.md", "Round up.");
    lab.replies([bash("touch began; sh -c 'until test -f go; do sleep 0.05; done'")]);
    let Some(mut terminal) = Terminal::open(&lab, "run --auto --agent coder Go") else { return };
    wait_until("the command runs", || lab.path("began").exists());
    terminal.after(&[], "Follow @../spec.md\r").after(&["Told"], "");
    lab.write("go", "");
    terminal.ends();
    assert_eq!(lab.files("crew/attachments").len(), 2);
    assert!(!lab.crewbook(&["undo", "--json"]).json().to_string().contains("attachments"));
}

#[test]
fn the_habits_of_other_clients_work() {
    let mut lab = Lab::new();
    lab.variables.remove("CREWBOOK_MODEL");
    lab.script(|request| match request.agent().as_str() {
        "writer" => nth(
            request,
            &[call("ask_owner", json!({ "question": "For whom?" })), write("note.md", "Dear Ann")],
        ),
        _ => nth(request, &[delegate(&[("writer", "Write", &["note.md"])]), say("It is written.")]),
    });
    let Some(mut terminal) = Terminal::open(&lab, "--model anthropic:chosen") else { return };
    terminal
        .after(&["anthropic:chosen", "›"], "!echo $((6 * 7)); exit 3\r")
        .after(&["42", "exit code 3", "›"], "!\r")
        .after(&["no command after", "›"], "!kill $$\r")
        .after(&["The command was stopped.", "›"], "/di\t\r")
        .after(&["changed nothing", "›"], "Write. Use the automation protocol.\r")
        .after(&["Your words turn automation on", "For whom?", "later:"], "\r")
        .after(&["Your next line answers it", "›"], "Ann\r")
        .after(&["It is written.", "›"], "/diff\r")
        .after(&["+Dear Ann", "›"], "\u{4}")
        .ends();
    assert_eq!(lab.events("answered")[0]["answer"]["reply"]["text"], "Ann");
    assert!(lab.requests().iter().all(|request| request.body["model"] == "chosen"));
    assert!(!lab.read("crew/crew.toml").contains("chosen"));
    lab.crewbook(&["--model", "anthropic:chosen", "run", "Go"]).exits(2);
}

#[test]
fn a_no_takes_a_reason() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.replies([bash("touch a"), bash("touch b")]);
    let Some(mut terminal) = Terminal::open(&lab, "run --agent coder Go") else { return };
    terminal
        .after(&["touch a", "[l]ater?"], "No, use B\r")
        .after(&["touch b", "[l]ater?"], "n\r")
        .after(&["Why"], "Leave it\r")
        .ends();
    assert_has(&lab.results()[0], "use B");
    assert_has(&lab.results()[1], "Leave it");
}

#[test]
fn a_long_correction_and_a_long_question_break_between_words() {
    let mut lab = Lab::new();
    // The last word straddles the terminal's edge.
    let long = |last: &str| format!("{}{last}", "word ".repeat(19));
    let question = call("ask_owner", json!({ "question": long("underneath?") }));
    let go = hold(&mut lab, move |request| nth(request, std::slice::from_ref(&question)));
    let Some(mut terminal) = Terminal::open(&lab, "run --agent writer Go") else { return };
    is_asked(&lab);
    terminal.after(&[], &long("overleaf\r")).after(&["word\r\n", "overleaf", "Told"], "");
    drop(go);
    terminal.after(&["word\r\n", "│ ", "underneath?", "later:"], "Yes\r").ends();
}
