//! Makes tests the same in every copy of a project, and their text short and plain.

use std::collections::HashSet;
use std::path::Path;

use crewbook_folder::{Regex, pattern};

use crate::{Outcome, Test, TestId};

const MAX_NAME: usize = 500;
const MAX_LINES: usize = 10;
const MAX_LINE: usize = 300;

#[derive(Debug)]
pub(super) struct Tidier {
    /// The project's folder as it was given and with links resolved, the longer first.
    roots: Vec<String>,
}

impl Tidier {
    pub(super) fn new(root: &Path) -> Self {
        let forms = [Some(root.to_owned()), root.canonicalize().ok()];
        let mut roots: Vec<_> = (forms.iter().flatten())
            .map(|root| root.to_string_lossy().trim_end_matches('/').to_owned())
            .filter(|root| !root.is_empty())
            .collect();
        roots.sort_by_key(|root| std::cmp::Reverse(root.len()));
        roots.dedup();
        Self { roots }
    }

    /// In order of suite, and within one as they ran. A suite fails at most once.
    pub(super) fn tidy(&self, tests: Vec<Test>) -> Vec<Test> {
        let mut tests: Vec<_> = tests.into_iter().map(|test| self.test(&test)).collect();
        let mut suites = HashSet::new();
        tests.retain(|test| {
            !test.id.is_suite()
                || test.outcome == Outcome::Failed && suites.insert(test.id.suite.clone())
        });
        tests.sort_by(|a, b| a.id.suite.cmp(&b.id.suite));
        tests
    }

    fn test(&self, Test { id, outcome, message }: &Test) -> Test {
        let name = self.line(&address_pattern().replace_all(&id.name, ""), MAX_NAME);
        let lines = message.lines().filter(|_| *outcome == Outcome::Failed);
        let lines = lines.map(|line| self.line(line.trim_end(), MAX_LINE));
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).take(MAX_LINES).collect();
        Test {
            id: TestId::new(self.suite(&id.suite), name),
            outcome: *outcome,
            message: address_pattern().replace_all(lines.join("\n").trim(), "").into_owned(),
        }
    }

    /// A file elsewhere in the repository is reached through `..`.
    fn suite(&self, suite: &str) -> String {
        let relative = self.roots.iter().flat_map(|root| {
            let folders = Path::new(root).ancestors().enumerate();
            let folders = folders.filter(|(_, folder)| folder.parent().is_some());
            folders
                .filter_map(|(up, folder)| Some((up, Path::new(suite).strip_prefix(folder).ok()?)))
        });
        match relative.min_by_key(|(up, _)| *up) {
            Some((0, path)) if path.as_os_str().is_empty() => ".".to_owned(),
            Some((up, path)) => {
                self.line(&format!("{}{}", "../".repeat(up), path.display()), MAX_NAME)
            }
            None => self.line(suite, MAX_NAME),
        }
    }

    fn line(&self, text: &str, limit: usize) -> String {
        let mut text = pattern!(r"\x1b\[[0-9;]*[A-Za-z]").replace_all(text, "").into_owned();
        for root in &self.roots {
            if text.contains(root) {
                text = text.replace(&format!("{root}/"), "").replace(root, ".");
            }
        }
        text.chars().take(limit).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }
}

/// As in Python's `<Thing object at 0x7f..>` and Java's `[I@1b6d3586`.
fn address_pattern() -> &'static Regex {
    pattern!(r" at 0x[0-9a-fA-F]{6,}|\b0xc0[0-9a-f]{8}\b|@[0-9a-f]{7,8}\b")
}
