//! The events that the hooks for Python and Node write, a line of JSON each.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use serde::Deserialize;

use super::{MAX_BYTES, failed};
use crate::{Outcome, Test, TestId};

#[derive(Deserialize)]
struct Line {
    /// Tells apart runners that write at the same time.
    run: String,
    #[serde(flatten)]
    event: Event,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Event {
    Start { runner: String, suite: String },
    Enter { suite: String, name: String },
    Test { suite: String, name: String, outcome: Outcome, message: String },
    End,
}

/// A runner that has started and not ended.
struct Running {
    runner: String,
    at: TestId,
}

pub(super) fn read(file: impl Read) -> Vec<Test> {
    let mut tests = Vec::new();
    let mut running = BTreeMap::new();
    let mut reader = BufReader::new(file).take(MAX_BYTES);
    for line in reader.by_ref().split(b'\n').map_while(Result::ok) {
        let Ok(Line { run, event }) = serde_json::from_slice(&line) else { continue };
        match event {
            Event::Start { runner, suite } => {
                running.insert(run, Running { runner, at: TestId::new(suite, "") });
            }
            Event::Enter { suite, name } => {
                running.entry(run).and_modify(|running| running.at = TestId { suite, name });
            }
            Event::Test { suite, name, outcome, message } => {
                tests.push(Test { id: TestId { suite, name }, outcome, message });
            }
            Event::End => _ = running.remove(&run),
        }
    }
    if reader.limit() == 0 {
        tests.push(failed(".", "", "The tests' report is too large to read."));
        return tests;
    }
    tests.extend(running.into_values().map(|Running { runner, at }| {
        let place = if at.is_suite() { String::new() } else { format!(", at {}", at.name) };
        failed(&at.suite, "", &format!("{runner} stopped before it had finished{place}."))
    }));
    tests
}
