//! The conversation, in a real terminal.

use crewbook_scripted::{call, say};
use serde_json::json;

use crate::lab::*;
use crate::terminal::Terminal;

#[test]
fn the_first_start_asks_twice_and_the_conversation_is_remembered() {
    let mut lab = Lab::empty();
    lab.variables.remove("CREWBOOK_MODEL");
    lab.script(|request| {
        say(
            if request
                .task()
                .contains("Who are you?</owner-said>\n<team-did status=\"done\">I lead")
            {
                "We have met."
            } else {
                "I lead a team."
            },
        )
    });
    let Some(mut terminal) = Terminal::open(&lab, "") else { return };
    terminal
        .after(&["[Y/n]"], "What is this?\n")
        .after(&["Type y or n", "[Y/n]"], "\n")
        .after(&["Which one?"], "anthropic:scripted\n")
        .after(&["›"], "Hello! Who are you?\r");
    terminal
        .after(&["I lead a team.", "›"], "/help\r")
        .after(&["/undo", "›"], "/nope\r")
        .after(&["there is no /nope", "›"], "\u{4}")
        .ends();
    assert_has(&lab.requests()[0].system(), "- researcher");
    // The up arrow brings back the last session's lines.
    Terminal::open(&lab, "")
        .unwrap()
        .after(&["›"], "\u{1b}[A\u{1b}[A\u{1b}[A\r")
        .after(&["We have met.", "›"], "/quit\r")
        .ends();
}

#[test]
fn work_streams_pauses_asks_in_place_and_is_undone() {
    let mut lab = Lab::new();
    lab.script(|_| say("Let me think.").stalled());
    let Some(mut terminal) = Terminal::open(&lab, "") else { return };
    terminal
        .after(&["›"], "Write a note\r")
        .after(&["Let me think"], "\u{3}")
        .after(&["Paused", "›"], "\u{4}")
        .ends();

    lab.script(|request| match request.agent().as_str() {
        "writer" => nth(
            request,
            &[call("ask_owner", json!({ "question": "For whom?" })), write("note.md", "x")],
        ),
        _ => nth(request, &[delegate(&[("writer", "Write", &["note.md"])]), say("It is written.")]),
    });
    let mut terminal = Terminal::open(&lab, "").unwrap();
    terminal
        .after(&["Unfinished: \"Write a note\"", "›"], "/resume\r")
        .after(&["For whom?", "later:"], "\u{1b}[200~Me\nand yo\u{1b}[201~u\r")
        .after(&["It is written.", "note.md", "›"], "/cost\r");
    terminal
        .after(&["episodes", "›"], "/board\r")
        .after(&["writer", "›"], "/Undo\r")
        .after(&["removed", "›"], "/undo\r")
        .after(&["no change left", "›"], "crewbook log --verify\r")
        .after(&["The journal is sound", "›"], "exit\r")
        .ends();
    assert!(!lab.path("note.md").exists());
    assert_eq!(lab.events("answered")[0]["answer"]["reply"]["text"], "Me\nand you");
}

#[test]
fn a_reply_wraps_between_words_in_a_terminal_and_is_left_alone_in_a_pipe() {
    let (mut lab, words) = (Lab::new(), format!("{}**twentieth** and last", "word ".repeat(19)));
    lab.replies([say(&words)]);
    lab.crewbook(&["run", "Hello"]).says(&words);
    let Some(mut terminal) = Terminal::open(&lab, "") else { return };
    terminal.after(&["›"], "Hello\r").after(&["word\r\ntwentieth and last", "›"], "\u{4}").ends();
}

#[test]
fn what_is_typed_ahead_answers_nothing_and_is_kept_and_quit_is_no_answer() {
    let mut lab = Lab::new();
    let (go, wait) = std::sync::mpsc::channel::<()>();
    let wait = std::sync::Mutex::new(wait);
    lab.script(move |request| {
        let _ = wait.lock().unwrap().recv();
        nth(request, &[call("ask_owner", json!({ "question": "Delete it?" }))])
    });
    let Some(mut terminal) = Terminal::open(&lab, "") else { return };
    terminal.after(&["›"], "Tidy\r");
    terminal.after(&["orchestrator"], "yes\rplease").after(&["please"], "");
    drop(go);
    terminal
        .after(&["Delete it?", "later:"], "\r")
        .after(&["/resume goes on", "› please"], "\u{15}continue\r")
        .after(&["Delete it?", "later:"], "/quit\r")
        .ends();
    assert!(lab.events("answered").is_empty());
    assert_eq!(lab.events("created").len(), 1);
}

#[test]
fn the_end_of_a_long_reply_is_remembered_and_the_model_can_be_changed() {
    let mut lab = Lab::new();
    lab.variables.remove("CREWBOOK_MODEL");
    lab.write("crew/crew.toml", "model='anthropic:one'\n[memory]\ncapture = true\n");
    lab.script(|request| match request.task().contains("Number nine?") {
        true => say("Nine it is."),
        false => say(&format!("{}\nNumber nine?", "An idea. ".repeat(200))),
    });
    let Some(mut terminal) = Terminal::open(&lab, "") else { return };
    terminal
        .after(&["›"], "Ideas\r")
        .after(&["nine?", "›"], "/model anthropic:two\r")
        .after(&["is kept", "›"], "yes\r")
        .after(&["Nine it is.", "›"], "\u{4}")
        .ends();
    assert_eq!(lab.read("crew/crew.toml"), "model = \"anthropic:two\"\n[memory]\ncapture = true\n");
}

#[test]
fn a_review_edits_passes_a_stale_item_and_is_undone_before_later_work() {
    let mut lab = Lab::new();
    for file in ["CLAUDE.md", "AGENTS.md"] {
        let input = json!({ "file_path": file, "content": "x", "reason": "Asked for." });
        lab.replies([call("propose_change", input)]);
        lab.run_as("sysadmin");
    }
    lab.replies([write("note.md", "x"), write("plan.md", "x")]);
    lab.run_as("writer").exits(0);
    lab.write("CLAUDE.md", "By hand.");
    lab.write("note.md", "By hand.");
    lab.stand_in("edit", "echo Mine > \"$1\"");
    lab.variables.insert("EDITOR", lab.home().join("bin/edit").display().to_string());
    let Some(mut terminal) = Terminal::open(&lab, "") else { return };
    terminal
        .after(&["›"], "/review\r")
        .after(&["[r]eject or [l]ater?"], "r\r")
        .after(&["[e]dit or [l]ater?"], "e\r")
        .after(&["Applied."], "");
    assert_eq!(lab.read("AGENTS.md"), "Mine\n");
    terminal.after(&["›"], "/undo\r").after(&["removed", "AGENTS.md"], "");
    assert!(lab.path("plan.md").exists());
    terminal
        .after(&["›"], "/undo\r")
        .after(&["plan.md", "›"], "/undo --force\r")
        .after(&["removed", "note.md", "›"], "\u{4}")
        .ends();
}

#[test]
fn a_paused_run_counts_as_spent_and_resume_takes_its_flags() {
    let mut lab = Lab::new();
    lab.replies([progress(10, "go on"), progress(20, "go on")]);
    let run =
        lab.crewbook(&["run", "--json", "--agent", "writer", "--limit", "turns=1", "Go"]).json();
    assert_eq!(lab.json(&["agents", "stats"])["total"]["tokens"], run["tokens"]);
    let Some(mut terminal) = Terminal::open(&lab, "") else { return };
    terminal
        .after(&["›"], "/resume --limit turns=2\r")
        .after(&["turns=4", "›"], "/cancel\r")
        .after(&["cancelled", "›"], "\u{4}")
        .ends();
}
