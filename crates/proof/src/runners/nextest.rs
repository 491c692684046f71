//! The status lines of `cargo nextest run`.

use crewbook_folder::pattern;

use super::{Reading, cargo, failed, test};
use crate::{Outcome, Test};

pub(super) fn read(reading: &mut Reading) {
    let lines: Vec<_> = reading.output.lines().collect();
    let starts = |line: &&str| pattern!(r"^    Starting [0-9]+ tests? across ").is_match(line);
    for run in lines.split(starts).skip(1) {
        // The summary repeats the failures.
        let summary = run.iter().enumerate().find_map(|(at, line)| {
            let counts = pattern!(r"^     Summary \[.*\] (?:[0-9]+/)?([0-9]+) tests? run");
            Some((at, counts.captures(line)?[1].parse::<usize>().ok()?))
        });
        let body = &run[..summary.map_or(run.len(), |(at, _)| at)];
        let mut tests: Vec<Test> = Vec::new();
        for section in body.chunk_by(|_, next| status(next).is_none()) {
            let Some((first, output)) = section.split_first() else { continue };
            let Some((is_retry, mut case)) = status(first) else { continue };
            case.message = cargo::gist(output);
            let earlier = || tests.iter().rposition(|earlier| earlier.id == case.id);
            match is_retry.then(earlier).flatten() {
                Some(at) => tests[at] = case,
                None => tests.push(case),
            }
        }
        match summary {
            Some((_, count)) => reading.is_complete &= tests.len() >= count,
            None => tests.push(failed(".", "", "nextest stopped before it had finished.")),
        }
        reading.tests.append(&mut tests);
    }
}

/// The test that a line gives a verdict on, and whether it is one of several tries.
fn status(line: &str) -> Option<(bool, Test)> {
    let found = pattern!(
        r"^ *(TRY [0-9]+ )?(PASS|LEAK|SKIP|FAIL|LEAK-FAIL|TIMEOUT|ABORT|SIG[A-Z]+) \[[^\]]*\] ",
        r"(?:\([^)]*\) )?(\S+) +(\S+)$"
    )
    .captures(line)?;
    let outcome = match &found[2] {
        "PASS" | "LEAK" => Outcome::Passed,
        "SKIP" => Outcome::Skipped,
        _ => Outcome::Failed,
    };
    Some((found.get(1).is_some(), test(&found[3], &found[4], outcome)))
}
