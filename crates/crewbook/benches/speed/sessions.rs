//! Capture and search beside ripgrep. `CREWBOOK_BENCH_TRANSCRIPTS` names folders of transcripts, with a
//! colon between them.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crewbook_memory::sessions::history;
use serde_json::{Value, json};

use crate::hooks::beside_true;
use crate::lab::*;
use crate::{process, row};

pub(crate) fn measure() {
    stop_hook();
    match std::env::var_os("CREWBOOK_BENCH_TRANSCRIPTS").filter(|_| on_path("rg")) {
        Some(folders) => std::env::split_paths(&folders).for_each(|folder| search(&folder)),
        None => skipped("ripgrep and CREWBOOK_BENCH_TRANSCRIPTS"),
    }
}

fn stop_hook() {
    for megabytes in [0, 75] {
        let lab = Lab::new();
        let turn = |number: usize| {
            line("user", &format!("Question {number} about the parser"))
                + &line("assistant", &format!("Answer {number}, at some length. ").repeat(30))
        };
        let path =
            lab.append("../t.jsonl", (1000..=1000 + megabytes * 900).map(turn).collect::<String>());
        lab.crewbook(&["sessions", "import", &path]).exits(0);
        let payload = |number| {
            lab.append(&path, turn(number));
            json!({ "hook_event_name": "Stop", "cwd": lab.project, "transcript_path": path })
        };
        let what = format!(
            "Stop, one new turn, a transcript of {} MB",
            fs::metadata(&path).unwrap().len() / 1_000_000
        );
        beside_true(&lab, lab.command(&["hook", "claude"]), payload, Some(&what));
    }
}

fn search(folder: &Path) {
    let (lab, files) = (Lab::new(), history::below(folder));
    let words = words_by_frequency(&files[..files.len().min(50)]);
    let (rare, count) = (&words[words.len() - 1], files.len());
    let mut ripgrep = lab.program("rg");
    ripgrep.args(["-l", rare]).arg(folder);
    let peer = process(ripgrep);

    let start = Instant::now();
    let (mut import, mut peak) =
        (lab.spawn(&["sessions", "import", folder.to_str().unwrap()]), 0.0);
    while import.try_wait().unwrap().is_none() {
        peak = crate::peak_megabytes(import.id()).max(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    row(
        &format!("first import of {count}, at {peak:.0} MB resident"),
        start.elapsed().as_secs_f64() * 1000.0,
        "`rg -l`",
        peer,
        "ms",
    );
    let spread =
        [0, 5, 30, 200, 1000, 3000].map(|rank: usize| words[rank.min(words.len() - 1)].as_str());
    for (what, query) in [
        ("a rare word", rare.clone()),
        ("six words", spread.join(" ")),
        ("the six commonest words", words[..6].join(" ")),
    ] {
        assert!(!lab.found(&[&query]).is_empty());
        row(
            &format!("{what} in {count}"),
            process(lab.command(&["search", &query])),
            "`rg -l`",
            peer,
            "ms",
        );
    }
}

/// Of the prompts.
fn words_by_frequency(files: &[std::path::PathBuf]) -> Vec<String> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for text in files.iter().map(|file| fs::read_to_string(file).unwrap()) {
        for record in text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            let words = record["message"]["content"]
                .as_str()
                .unwrap_or_default()
                .split(|c: char| !c.is_ascii_alphabetic());
            words
                .filter(|word| word.len() > 3)
                .for_each(|word| *counts.entry(word.to_owned()).or_default() += 1);
        }
    }
    let mut words: Vec<(String, usize)> = counts.into_iter().collect();
    words.sort_by(|a, b| b.1.cmp(&a.1).then(a.0.len().cmp(&b.0.len())).then(a.0.cmp(&b.0)));
    words.into_iter().map(|(word, _)| word).collect()
}
