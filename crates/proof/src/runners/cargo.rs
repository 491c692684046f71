//! The text of `cargo test`, which has no stable report of its tests.
//!
//! Its messages in JSON say which source file each test binary comes from. The tests of a binary are
//! held against the counts in its last line, since their own output can garble the lines between.

use std::collections::{HashMap, HashSet};

use crewbook_folder::{Regex, pattern};
use serde::Deserialize;

use super::{Reading, failed, test};
use crate::{Outcome, Test};

/// The stand-in for `cargo` prints this line before each run.
pub(super) const MARK: &str = "::crewbook cargo";

#[derive(Deserialize)]
struct Message {
    executable: Option<String>,
    target: Option<Target>,
}

#[derive(Deserialize)]
struct Target {
    src_path: String,
}

#[derive(Default)]
struct Reader<'a> {
    /// The source file of each binary, by the binary's name.
    sources: HashMap<String, String>,
    suite: String,
    binary: Option<Binary<'a>>,
    /// The compiler's first error.
    error: Vec<&'a str>,
    is_ours: bool,
    /// The owner asked for `-q`, which the stand-in took away.
    is_quiet: bool,
    is_incomplete: bool,
    tests: Vec<Test>,
    shown: String,
}

/// A test binary that has not ended.
#[derive(Default)]
struct Binary<'a> {
    count: usize,
    cases: Vec<(&'a str, Option<Outcome>)>,
    /// What follows the first `failures:`.
    failures: Option<Vec<&'a str>>,
    /// The last line that is not about a test, which may say why it died.
    remark: &'a str,
}

pub(super) fn read(reading: &mut Reading) {
    let mut reader = Reader::default();
    for line in reading.output.split_inclusive('\n') {
        reader.line(line);
    }
    reader.abandon();
    let Reader { mut tests, shown, is_incomplete, .. } = reader;
    reading.tests.append(&mut tests);
    reading.is_complete &= !is_incomplete;
    reading.output = shown;
}

impl<'a> Reader<'a> {
    fn line(&mut self, whole: &'a str) {
        let line = whole.trim_end_matches(['\r', '\n']);
        if let Some((before, mode)) = line.split_once(MARK) {
            self.abandon();
            self.shown += before;
            (self.is_ours, self.is_quiet) = (true, mode.trim() == "quiet");
            return;
        }
        if self.is_ours
            && line.starts_with("{\"reason\":")
            && let Ok(Message { executable, target }) = serde_json::from_str(line)
        {
            let binary = executable.as_deref().and_then(|path| binary_pattern().captures(path));
            self.sources.extend(binary.zip(target).map(|(b, t)| (b[1].to_owned(), t.src_path)));
            return;
        }
        self.show(whole, line);

        if let Some(counts) = result_pattern().captures(line) {
            return self.end([1, 2, 3, 4].map(|at| counts[at].parse().unwrap_or(0)));
        }
        // What a failed test printed may look like anything, even like Cargo.
        if let Some(Binary { failures: Some(lines), .. }) = &mut self.binary {
            return lines.push(line);
        }
        if let Some(suite) = self.suite_announced(line) {
            self.abandon();
            self.suite = suite;
        } else if let Some(binary) = &mut self.binary {
            binary.line(line);
        } else if let Some(start) = start_pattern().captures(line) {
            self.binary =
                Some(Binary { count: start[1].parse().unwrap_or(0), ..Binary::default() });
        } else if let Some(package) = unbuilt_pattern().captures(line).filter(|_| self.is_ours) {
            let message = format!("It does not compile.\n{}", self.error.join("\n"));
            self.tests.push(failed(&package[1], "", &message));
        } else if line.starts_with("  process didn't exit successfully: ") && !self.suite.is_empty()
        {
            // A binary with a harness of its own, or one that died before or after its tests.
            let status = line.rsplit_once("` ").map_or("", |(_, status)| status);
            self.tests.push(failed(&self.suite, "", &format!("Its binary failed {status}.")));
        } else if self.error.is_empty() && line.starts_with("error")
            || self.error.len() == 1 && line.contains("--> ")
        {
            self.error.push(line);
        }
    }

    fn show(&mut self, whole: &str, line: &str) {
        let is_running = self.binary.as_ref().is_some_and(|binary| binary.failures.is_none());
        if self.is_quiet && is_running && line.starts_with("test ") && line.ends_with(" ... ok") {
            self.shown.push('.');
        } else if !(self.is_quiet && status_pattern().is_match(line)) {
            if self.is_quiet && !line.is_empty() && self.shown.ends_with('.') {
                self.shown.push('\n');
            }
            self.shown += whole;
        }
    }

    /// A header may follow on the line of a test that ended its process.
    fn suite_announced(&self, line: &str) -> Option<String> {
        let header = header_pattern().captures(line)?;
        if let Some(name) = header.get(4) {
            return Some(format!("doc tests of {}", name.as_str()));
        }
        let binary = binary_pattern().captures(header.get(2).or(header.get(3))?.as_str())?;
        match self.sources.get(&binary[1]) {
            Some(source) => Some(source.clone()),
            None if self.sources.is_empty() => {
                Some(format!("{} {}", &binary[2], header.get(1)?.as_str()))
            }
            // It comes from a Cargo that a test started.
            None => None,
        }
    }

    fn end(&mut self, counts @ [passed, failures, ignored, _]: [usize; 4]) {
        let total = counts.into_iter().fold(0, usize::saturating_add);
        let Some(binary) = self.binary.take_if(|binary| binary.count == total) else {
            self.is_incomplete |= self.binary.is_none();
            return;
        };
        // With no header, this is the output of some other tool that runs the binaries.
        if self.suite.is_empty() {
            self.is_incomplete = true;
        }
        let tests = binary.tests(&self.suite);
        let count = |outcome| tests.iter().filter(|test| test.outcome == outcome).count();
        self.is_incomplete |= [passed, ignored] != [Outcome::Passed, Outcome::Skipped].map(count);
        if failures > count(Outcome::Failed) {
            self.tests.push(failed(&self.suite, "", "Not all of its failures could be named."));
        }
        self.tests.extend(tests);
    }

    /// Accounts for a binary that never printed its last line.
    fn abandon(&mut self) {
        let Some(mut binary) = self.binary.take() else { return };
        let mut message = "Its binary stopped before its tests had ended".to_owned();
        if let Some((name, _)) = binary.cases.pop_if(|(_, outcome)| outcome.is_none()) {
            message += &format!(", at {name}");
        }
        self.tests.extend(binary.tests(&self.suite));
        self.tests.push(failed(&self.suite, "", &format!("{message}.\n{}", binary.remark)));
    }
}

impl<'a> Binary<'a> {
    fn line(&mut self, line: &'a str) {
        let outcome = |text: &str| {
            let words = [
                ("ok", Outcome::Passed),
                ("FAILED", Outcome::Failed),
                ("ignored", Outcome::Skipped),
            ];
            words.into_iter().find(|(word, _)| text.starts_with(word)).map(|(_, outcome)| outcome)
        };
        if line == "failures:" || line == "successes:" {
            self.failures = Some(vec![line]);
        } else if let Some(case) = case_pattern().captures(line) {
            let name = case.get(1).map_or("", |name| name.as_str());
            let modes = [" - should panic", " - compile fail", " - compile"];
            let name = modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
            self.cases.push((name, outcome(&case[2])));
        } else if let Some((_, unknown @ None)) = self.cases.last_mut()
            && matches!(line, "ok" | "FAILED")
        {
            *unknown = outcome(line);
        } else if line.starts_with("fatal runtime error") || line.contains("(signal: ") {
            self.remark = line.rsplit_once("` ").map_or(line, |(_, status)| status);
        }
    }

    /// The closing list of failures overrules a test's own line.
    fn tests(&self, suite: &str) -> Vec<Test> {
        let lines = self.failures.as_deref().unwrap_or_default();
        let list = lines.iter().rposition(|line| *line == "failures:").unwrap_or(lines.len());
        let (details, list) = lines.split_at(list);
        let messages = messages(details);
        let mut listed: HashSet<_> =
            list.iter().filter_map(|line| line.strip_prefix("    ")).collect();

        let mut cases = self.cases.clone();
        for (name, outcome) in &mut cases {
            if listed.remove(name) {
                *outcome = Some(Outcome::Failed);
            }
        }
        cases.extend(listed.into_iter().map(|name| (name, Some(Outcome::Failed))));
        // Threads end in any order, and two examples of one item differ only by their lines.
        cases.sort_by_key(|(name, _)| (name.len(), *name));
        let mut tests: Vec<_> = (cases.into_iter())
            .map(|(name, outcome)| Test {
                message: messages.get(name).cloned().unwrap_or_default(),
                ..test(
                    suite,
                    &line_number_pattern().replace(name, ""),
                    outcome.unwrap_or(Outcome::Passed),
                )
            })
            .collect();
        tests.sort_by(|a, b| a.id.cmp(&b.id));
        tests
    }
}

/// By the name of each failed test.
fn messages<'a>(details: &[&'a str]) -> HashMap<&'a str, String> {
    let title = |line: &&'a str| line.strip_prefix("---- ")?.strip_suffix(" stdout ----");
    let sections = details.chunk_by(|_, next| title(next).is_none());
    sections
        .filter_map(|section| {
            let (first, lines) = section.split_first()?;
            Some((title(first)?, gist(lines)))
        })
        .collect()
}

/// What a test said as it panicked, or else all that it printed.
pub(super) fn gist(lines: &[&str]) -> String {
    let panic = lines.iter().rposition(|line| line.contains(" panicked at "));
    let lines = lines.iter().skip(panic.map_or(0, |at| at + 1)).copied();
    let is_trace =
        |line: &str| line.ends_with("stack backtrace:") || line.contains("RUST_BACKTRACE");
    lines.take_while(|line| !is_trace(line)).collect::<Vec<_>>().join("\n")
}

fn binary_pattern() -> &'static Regex {
    pattern!(r"/(([\w-]+)-[0-9a-f]{16})(?: |$)")
}

fn header_pattern() -> &'static Regex {
    pattern!(r" {5}Running (?:(?:unittests )?(.+) \((.+)\)|`(.+)`)$| {3}Doc-tests (\S+)$")
}

fn start_pattern() -> &'static Regex {
    pattern!(r"^running ([0-9]+) tests?$")
}

fn case_pattern() -> &'static Regex {
    pattern!(r"test (\S+(?: - .+?)?) \.\.\. (.*)")
}

fn result_pattern() -> &'static Regex {
    pattern!(
        r"^test result: \w+\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored; ([0-9]+) meas"
    )
}

fn unbuilt_pattern() -> &'static Regex {
    pattern!(r"^error: (?:could not compile|failed to run custom build command for) `([\w-]+)")
}

fn status_pattern() -> &'static Regex {
    pattern!(r"^ +(Compiling|Finished|Running|Doc-tests|Blocking|Locking) ")
}

fn line_number_pattern() -> &'static Regex {
    pattern!(r"(?: -)? \(line [0-9]+\)")
}
