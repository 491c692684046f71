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
        say(if request.task().contains("Owner: Hello! Who are you?\nYou (done): I lead") {
            "We have met."
        } else {
            "I lead a team."
        })
    });
    let Some(mut terminal) = Terminal::open(&lab, "") else { return };
    terminal
        .after(&["[Y/n]"], "\n")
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
