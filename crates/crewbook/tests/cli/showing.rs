//! What the owner sees of the work while it happens.

use std::io::{BufRead, BufReader};
use std::sync::{Barrier, Mutex, mpsc};

use crewbook_scripted::{Reply, done, say};
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::clients::*;
use crate::lab::*;
use crate::terminal::Terminal;

fn mending(narration: &str) -> [Reply; 3] {
    let (old, new) = ("The roof leaks.", "The roof holds.");
    let edit = json!({ "file_path": "notes.txt", "old_string": old, "new_string": new });
    [read("notes.txt"), say(narration).and("Edit", edit), bash("seq 7; exit 3")]
}

#[test]
fn a_pipe_gets_narration_diffs_output_and_checks_by_name() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write("notes.txt", "Notes\nThe roof leaks.\n");
    lab.write("crew/crew.toml", "[[checks]]\nname = 'roof'\ncommand = 'grep holds notes.txt'\n");
    lab.replies([&mending("I will mend it.")[..], &[say("It is mended.")]].concat());
    let ran = lab.run_as("coder");
    assert_has(
        &ran.stderr,
        "       coder  > I will mend it.
       coder  Edit notes.txt
       coder  runs the check `roof` for a baseline
       coder  `roof` did not pass
       coder  modified notes.txt (+1 -1)
              │ @@ -1,2 +1,2 @@
              │  Notes
              │ -The roof leaks.
              │ +The roof holds.
       coder  Bash seq 7; exit 3
              … 2 earlier lines
              │ 3
              │ 4
              │ 5
              │ 6
              │ 7
       coder  exit code 3
",
    );
    assert_has(&ran.stderr, "coder  `roof` passed\n");
    assert!(!ran.stderr.contains(['\x1b', '\x07']) && !ran.stderr.contains("It is mended."));
}

#[test]
fn a_worker_is_shown_like_any_agent() {
    on_each_client(|mut lab, _| {
        lab.write("notes.txt", "The roof leaks.\n");
        lab.replies(mending("I will mend it."));
        let ran = lab.run_as("coder").exits(0).says("│ +The roof holds.").says("│ 7\n");
        assert_eq!(ran.stderr.matches("> I will mend it.").count(), 1, "{}", ran.stderr);
    });
}

#[test]
fn two_agents_of_one_name_are_told_apart_by_their_task() {
    let (mut lab, both) = (Lab::new(), Barrier::new(2));
    lab.script(move |request| {
        if request.agent() == "orchestrator" {
            let tasks = [("writer", "On a.md", &["a.md"][..]), ("writer", "On b.md", &["b.md"])];
            return nth(request, &[delegate(&tasks), say("Done.")]);
        }
        both.wait();
        let file = if request.task().contains("On a.md") { "a.md" } else { "b.md" };
        nth(request, &[write(file, "x\n")])
    });
    let shown = lab.crewbook(&["run", "Write both"]).exits(0).stderr;
    for file in ["a.md", "b.md"] {
        let (before, _) = shown.split_once(&format!("created {file}")).unwrap();
        assert!(before.rsplit("writer  On ").next().unwrap().starts_with(file), "{shown}");
    }
}

#[test]
fn a_terminal_shows_words_as_they_arrive_with_the_time_and_cost() {
    let mut lab = Lab::new();
    lab.replies([progress(10, "go on"), say("Still weighing it").stalled()]);
    let Some(mut terminal) = Terminal::open(&lab, "run --agent writer Go") else { return };
    terminal.after(&["> Still weighing it", " s · 110 tokens"], "\u{3}").after(&["Paused"], "");
}

#[test]
fn progress_fits_eighty_columns() {
    let mut lab = Lab::new();
    let (long, path) = ("屋根 roof\t".repeat(30), format!("{}.md", "a".repeat(90)));
    lab.replies([say(&long).and("Write", json!({ "file_path": path, "content": long }))]);
    // A dumb terminal gets no footer, so every line stays.
    lab.variables.insert("TERM", "dumb".to_owned());
    let run = format!("--version; stty cols 80; \"$CREWBOOK\" run --agent writer '{long}' >out");
    let Some(ran) = lab.in_terminal(&run, "") else { return };
    let shown = anstream::adapter::strip_str(&ran.exits(0).says("│ +屋根").stdout).to_string();
    assert!(shown.lines().all(|line| line.width() <= 80), "{shown}");
}

#[test]
fn the_answer_comes_before_the_lessons_are_picked() {
    let (mut lab, (go, wait)) = (Lab::new(), mpsc::channel::<()>());
    let wait = Mutex::new(wait);
    lab.script(move |request| {
        if !request.system().contains("keep their memory") {
            return done("The answer.");
        }
        let _ = wait.lock().unwrap().recv_timeout(std::time::Duration::from_secs(60));
        say(&json!({ "lessons": [{ "agent": "writer", "text": "Spell it so." }] }).to_string())
    });
    let mut run = lab.spawn(&["run", "--agent", "writer", "From now on, use British spelling."]);
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "The answer."));
    assert_eq!(lab.json(&["inbox"])["items"], json!([]));
    drop(go);
    let rest = Vec::from_iter(lines).join("\n");
    assert!(rest.contains("Spell it so.") && !rest.contains("The answer."), "{rest}");
    Ran::from(run).exits(0).says("is picking lessons");
}
