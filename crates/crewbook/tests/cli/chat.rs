//! The conversation, in a real terminal.

use std::io::{Read, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::{Arc, Mutex};

use crewbook_scripted::{call, say};
use serde_json::json;

use crate::lab::*;

struct Terminal {
    child: Child,
    keyboard: ChildStdin,
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn open(lab: &Lab) -> Option<Self> {
        have("util-linux's script", cfg!(target_os = "linux") && on_path("script")).then_some(())?;
        let mut script = lab.program("script");
        script.args(["-qefc", "stty cols 100 rows 40; exec \"$CREWBOOK\"", "/dev/null"]).envs([
            ("CREWBOOK", BINARY),
            ("TERM", "xterm"),
            ("NO_COLOR", "1"),
        ]);
        let mut child = script.stdin(Stdio::piped()).spawn().unwrap();
        let (keyboard, output, screen) = (
            child.stdin.take().unwrap(),
            child.stdout.take().unwrap(),
            Arc::<Mutex<Vec<u8>>>::default(),
        );
        let shown = Arc::clone(&screen);
        std::thread::spawn(move || {
            std::io::BufReader::new(output)
                .bytes()
                .flatten()
                .for_each(|byte| shown.lock().unwrap().push(byte))
        });
        Some(Self { child, keyboard, screen })
    }

    /// Waits for each of `texts` in turn, and then types.
    #[track_caller]
    fn after(&mut self, texts: &[&str], typed: &str) -> &mut Self {
        for text in texts {
            wait_until(&format!("the screen shows {text}"), || {
                let mut screen = self.screen.lock().unwrap();
                let found = screen.windows(text.len()).position(|window| window == text.as_bytes());
                found.map(|at| screen.drain(..at + text.len()).count()).is_some()
            });
        }
        self.keyboard.write_all(typed.as_bytes()).unwrap();
        self
    }

    fn ends(&mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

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
    let Some(mut terminal) = Terminal::open(&lab) else { return };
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
    Terminal::open(&lab)
        .unwrap()
        .after(&["›"], "\u{1b}[A\u{1b}[A\u{1b}[A\r")
        .after(&["We have met.", "›"], "/quit\r")
        .ends();
}

#[test]
fn work_streams_pauses_asks_in_place_and_is_undone() {
    let mut lab = Lab::new();
    lab.script(|_| say("Let me think").stalled());
    let Some(mut terminal) = Terminal::open(&lab) else { return };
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
    let mut terminal = Terminal::open(&lab).unwrap();
    terminal
        .after(&["Unfinished: \"Write a note\"", "›"], "/resume\r")
        .after(&["For whom?", "later:"], "Me\n")
        .after(&["It is written.", "note.md", "›"], "/cost\r");
    terminal
        .after(&["episodes", "›"], "/board\r")
        .after(&["writer", "›"], "/undo\r")
        .after(&["removed", "›"], "\u{4}")
        .ends();
    assert!(!lab.path("note.md").exists());
}
