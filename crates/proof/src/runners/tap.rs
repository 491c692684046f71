//! The Test Anything Protocol, as tape, node-tap, bats and others print it.

use crewbook_folder::{Regex, pattern};

use super::{Reading, failed, test};
use crate::{Outcome, Test};

/// Subtests that lie deeper than this keep a shorter name.
const MAX_INDENT: usize = 40;

/// From one version line or plan to the next.
#[derive(Default)]
struct Document<'a> {
    has_version: bool,
    plan: Option<usize>,
    points: usize,
    /// tape prints a test's name as a comment, and then a point for each assertion.
    comment: &'a str,
    /// Each with its indentation.
    tests: Vec<(usize, Test)>,
    in_details: bool,
}

pub(super) fn read(reading: &mut Reading) {
    let mut document = Document::default();
    for line in reading.output.lines() {
        let is_version = line.starts_with("TAP version ");
        let plan = plan_pattern().captures(line).and_then(|plan| plan[1].parse().ok());
        if is_version || plan.is_some() && document.plan.is_some() {
            reading.tests.extend(std::mem::take(&mut document).end());
        }
        document.has_version |= is_version;
        document.plan = document.plan.or(plan);
        document.line(line);
    }
    reading.tests.extend(document.end());
}

impl<'a> Document<'a> {
    fn line(&mut self, line: &'a str) {
        let text = line.trim();
        if self.in_details && line.starts_with(' ') || text == "---" {
            self.in_details = text != "...";
            let is_gist = ["expected:", "actual:", "error:", "message:", "found:", "wanted:"]
                .iter()
                .any(|key| text.starts_with(key) && !text.ends_with("|-"));
            if is_gist && let Some((_, test)) = self.tests.last_mut() {
                test.message.extend([text, "\n"]);
            }
        } else if let Some(comment) = line.strip_prefix("# ") {
            let is_name = self.has_version && self.plan.is_none();
            self.comment = if is_name && !comment.starts_with("Subtest") { comment } else { "" };
        } else if let Some(point) = point_pattern().captures(line) {
            self.in_details = false;
            self.point(&point);
        }
    }

    fn point(&mut self, point: &regex::Captures<'_>) {
        let text = |at| point.get(at).map_or("", |found| found.as_str());
        let indent = text(1).len().min(MAX_INDENT);
        let outcome =
            match directive_pattern().captures(text(4)).and_then(|directive| directive.get(1)) {
                Some(_) => Outcome::Skipped,
                None if text(2).is_empty() => Outcome::Passed,
                None => Outcome::Failed,
            };
        let description = directive_pattern().replace(text(4), "");
        let name = match (self.comment, description.trim()) {
            ("", "") => format!("test {}", text(3)),
            (name, "") | ("", name) => name.to_owned(),
            (comment, name) => format!("{comment:.200} > {name}"),
        };
        // Subtests come before the point that sums them up.
        for (depth, child) in self.tests.iter_mut().rev().take_while(|(depth, _)| *depth > indent) {
            child.id.name = format!("{name:.200} > {}", child.id.name);
            *depth = indent;
        }
        self.points += usize::from(indent == 0);
        self.tests.push((indent, test("", &name, outcome)));
    }

    fn end(self) -> Vec<Test> {
        // With neither, a line that starts with "ok" is only a line.
        if !self.has_version && self.plan.is_none() {
            return Vec::new();
        }
        let mut tests: Vec<_> = self.tests.into_iter().map(|(_, test)| test).collect();
        if self.plan != Some(self.points) {
            tests.push(failed(".", "", "The tests that ran are not those of its TAP plan."));
        }
        tests
    }
}

fn directive_pattern() -> &'static Regex {
    pattern!(r"(?i)(?:^| )# *(?:(skip|todo)|time=).*")
}

fn plan_pattern() -> &'static Regex {
    pattern!(r"^1\.\.([0-9]+)(?: +#.*)?$")
}

fn point_pattern() -> &'static Regex {
    pattern!(r"^( *)(not )?ok(?: +([0-9]+))?(?: +-)?(?: +(.*))?$")
}
