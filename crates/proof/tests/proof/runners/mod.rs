//! Real runners, started by the script that a check gets.

mod compiled;
mod javascript;
mod python;
mod reports;

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crewbook_folder::config::Check;
use crewbook_proof::runners::{Reading, Reporting};
use crewbook_proof::{Outcome, TestId};
use tempfile::TempDir;

struct Project(TempDir);

struct Ran {
    reading: Reading,
    code: Option<i32>,
}

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::with_prefix("a project").unwrap());
        for (path, text) in files {
            let path = project.root().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        project
    }

    fn root(&self) -> &Path {
        self.0.path()
    }

    fn run(&self, command: &str) -> Ran {
        self.check(&Check::new("tests", command), &[])
    }

    fn check(&self, check: &Check, only: &[TestId]) -> Ran {
        let temp = TempDir::with_prefix("a temp").unwrap();
        let reporting = Reporting::prepare(check, self.root(), temp.path(), only).unwrap();
        let (mut reader, writer) = std::io::pipe().unwrap();
        let kept = ["PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
        let mut child = Command::new("sh")
            .args(["-c", &reporting.script()])
            .current_dir(self.root())
            .env_clear()
            .envs(std::env::vars().filter(|(name, _)| kept.contains(&name.as_str())))
            .envs([("NO_COLOR", "1"), ("PYTHONDONTWRITEBYTECODE", "1"), ("GOPROXY", "off")])
            .env("npm_config_update_notifier", "false")
            .env("TMPDIR", temp.path())
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        let mut output = String::new();
        reader.read_to_string(&mut output).unwrap();
        Ran { code: child.wait().unwrap().code(), reading: reporting.read(&output) }
    }
}

impl Ran {
    /// Each line is an outcome, a suite and a name. Their order does not matter.
    #[track_caller]
    fn has(&self, code: i32, expected: &[&str]) -> &Self {
        let lines = self.reading.tests.iter().map(|test| {
            let outcome = match test.outcome {
                Outcome::Passed => "pass",
                Outcome::Failed => "FAIL",
                Outcome::Skipped => "skip",
            };
            format!("{outcome} {} | {}", test.id.suite, test.id.name).trim_end().to_owned()
        });
        let (mut lines, mut expected) = (Vec::from_iter(lines), expected.to_vec());
        lines.sort();
        expected.sort();
        assert_eq!(lines, expected, "{}", self.reading.output);
        assert_eq!(self.code, Some(code), "{}", self.reading.output);
        assert!(self.reading.is_complete, "{}", self.reading.output);
        self
    }

    /// The test, or else the suite, of this name failed with all these words.
    #[track_caller]
    fn says(&self, name: &str, words: &[&str]) -> &Self {
        let mut failures = self.reading.tests.iter().filter(|test| test.outcome == Outcome::Failed);
        let is_it = |id: &TestId| id.name == name || id.is_suite() && id.suite == name;
        let message = &failures.find(|test| is_it(&test.id)).unwrap().message;
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
        self
    }
}

/// Says that a test is skipped unless this command succeeds. CI allows no such skip.
fn have(probe: &str) -> bool {
    let is_there = Command::new("sh").args(["-c", probe]).output().unwrap().status.success();
    if !is_there {
        assert!(std::env::var_os("CREWBOOK_TEST_NO_SKIP").is_none(), "this test needs `{probe}`");
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // Written past the test harness, which would hide it.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs `{probe}`");
    }
    is_there
}
