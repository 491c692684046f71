//! Learns every test's outcome from the runner that a check happens to use.
//!
//! The owner's command stays as it is. Its environment gets hooks for Python and Node, which append
//! events to one file, and stand-ins for `go` and `cargo`, whose output is read. Whatever comes back
//! was written by the code under test, so it is bounded and tidied before anyone sees it.

mod cargo;
mod events;
mod go;
mod hooks;
mod junit;
mod nextest;
mod tap;
mod tidy;
mod unknown;

use std::fs::File;
use std::io;
use std::path::Path;

use crewbook_folder::config::Check;

use self::tidy::Tidier;
pub use self::unknown::failed_tests;
use crate::{Outcome, Test, TestId};

/// The most that is read of a check's reports.
const MAX_BYTES: u64 = 128 << 20;

/// One run of a check, from before it starts until its tests are known.
#[derive(Debug)]
pub struct Reporting {
    script: String,
    source: Source,
    tidier: Tidier,
}

#[derive(Debug)]
enum Source {
    /// The file of events. It is held open, so nothing that takes its name is ever read.
    Hooks(File),
    JUnit(junit::Reports),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub tests: Vec<Test>,
    /// Whether the tests that passed are listed too.
    pub is_complete: bool,
    /// As a person would have seen it.
    pub output: String,
}

impl Reporting {
    /// `temp` is a fresh folder that the command sees as `$TMPDIR`, perhaps at another path. `root`
    /// is the project's folder where it runs. If `only` is not empty, other tests may be left out.
    pub fn prepare(check: &Check, root: &Path, temp: &Path, only: &[TestId]) -> io::Result<Self> {
        let (script, source) = match &check.report {
            Some(glob) => (check.command.clone(), Source::JUnit(junit::Reports::at(root, glob)?)),
            None => {
                (hooks::script(&check.command), Source::Hooks(hooks::install(root, temp, only)?))
            }
        };
        Ok(Self { script, source, tidier: Tidier::new(root) })
    }

    /// Text for `sh -c` or `bash -c` that runs the check's command and ends with its exit code.
    pub fn script(&self) -> String {
        self.script.clone()
    }

    /// `output` is all of stdout and stderr, interleaved and without colour codes.
    pub fn read(self, output: &str) -> Reading {
        let mut reading = Reading { tests: Vec::new(), is_complete: true, output: output.into() };
        match self.source {
            Source::JUnit(reports) => reading.tests = reports.read(),
            Source::Hooks(file) => {
                reading.tests = events::read(file);
                // Where a hook reported, other runners' words are likely a test's own output.
                let is_unreported = reading.tests.is_empty();
                if is_unreported || output.contains(go::MARK) {
                    go::read(&mut reading);
                }
                if is_unreported || output.contains(cargo::MARK) {
                    cargo::read(&mut reading);
                    nextest::read(&mut reading);
                }
                if reading.tests.is_empty() {
                    tap::read(&mut reading);
                }
            }
        }
        if reading.tests.is_empty() {
            let names = failed_tests(&reading.output);
            reading.tests = names.iter().map(|name| failed("", name, "")).collect();
            // Go and Cargo pass when a filter leaves no test, and that is all there is to know.
            reading.is_complete = names.is_empty()
                && [go::MARK, cargo::MARK].iter().any(|mark| output.contains(mark));
        }
        reading.tests = self.tidier.tidy(reading.tests);
        reading
    }
}

fn test(suite: &str, name: &str, outcome: Outcome) -> Test {
    Test { id: TestId::new(suite, name), outcome, message: String::new() }
}

fn failed(suite: &str, name: &str, message: &str) -> Test {
    Test { message: message.to_owned(), ..test(suite, name, Outcome::Failed) }
}
