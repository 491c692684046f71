//! The events of `go test -json`, and the text that `go test` would have printed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Deserialize;

use super::{Reading, failed, test};
use crate::{Outcome, Test, TestId};

/// The stand-in for `go` prints this line before each run.
pub(super) const MARK: &str = "::crewbook go";
/// Well under the limit on one argument of a program.
const MAX_SELECTION: usize = 30_000;

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Event {
    action: Option<Action>,
    package: String,
    test: String,
    output: String,
    import_path: String,
    failed_build: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Run,
    Output,
    BuildOutput,
    Pass,
    Fail,
    Skip,
    #[serde(other)]
    Other,
}

/// A package whose tests have not ended.
#[derive(Default)]
struct Package {
    /// In the order in which they started.
    cases: Vec<Case>,
    latest: HashMap<String, usize>,
    /// What it printed outside any test.
    output: String,
}

struct Case {
    name: String,
    outcome: Option<Outcome>,
    output: String,
}

#[derive(Default)]
struct Reader {
    packages: BTreeMap<String, Package>,
    build_errors: HashMap<String, String>,
    is_verbose: bool,
    tests: Vec<Test>,
    shown: String,
}

/// A pattern for `-run` that takes in these tests, or nothing if all have to run.
pub(super) fn selection(only: &[TestId]) -> String {
    if only.iter().any(TestId::is_suite) {
        return String::new();
    }
    let functions = only.iter().filter_map(|id| id.name.split('/').next());
    let functions = functions.filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
    let names = Vec::from_iter(functions.collect::<BTreeSet<_>>()).join("|");
    if names.is_empty() || names.len() > MAX_SELECTION {
        String::new()
    } else {
        format!("^({names})$")
    }
}

pub(super) fn read(reading: &mut Reading) {
    let mut reader = Reader::default();
    for line in reading.output.split_inclusive('\n') {
        reader.line(line);
    }
    for (name, package) in std::mem::take(&mut reader.packages) {
        reader.end(&name, &package, None);
    }
    reading.tests.append(&mut reader.tests);
    reading.output = reader.shown;
}

impl Reader {
    fn line(&mut self, line: &str) {
        if let Some((before, mode)) = line.split_once(MARK) {
            self.shown += before;
            self.is_verbose = mode.trim() == "verbose";
            return;
        }
        let event = line.starts_with("{\"").then(|| serde_json::from_str::<Event>(line).ok());
        let Some(event @ Event { action: Some(action), .. }) = event.flatten() else {
            return self.shown.push_str(line);
        };
        if action == Action::BuildOutput {
            self.shown += &event.output;
            *self.build_errors.entry(event.import_path).or_default() += &event.output;
        } else if !event.package.is_empty() {
            self.event(action, event);
        } else if event.import_path.is_empty() {
            self.shown += line;
        }
    }

    fn event(&mut self, action: Action, event: Event) {
        if self.is_verbose {
            self.shown += &event.output;
        }
        let outcome = match action {
            Action::Pass => Some(Outcome::Passed),
            Action::Fail => Some(Outcome::Failed),
            Action::Skip => Some(Outcome::Skipped),
            _ => None,
        };
        if event.test.is_empty() && outcome.is_some() {
            let mut package = self.packages.remove(&event.package).unwrap_or_default();
            let errors = self.build_errors.get(&event.failed_build);
            return match errors.filter(|_| !event.failed_build.is_empty()) {
                Some(errors) => {
                    self.tests.push(failed(&event.package, "", &gist(errors)));
                    if !self.is_verbose {
                        self.shown += &std::mem::take(&mut package.output);
                    }
                }
                None => self.end(&event.package, &package, outcome),
            };
        }
        let package = self.packages.entry(event.package).or_default();
        // A benchmark is never said to have passed.
        if action == Action::Run && !event.test.starts_with("Benchmark") {
            package.latest.insert(event.test.clone(), package.cases.len());
            package.cases.push(Case { name: event.test, outcome: None, output: String::new() });
            return;
        }
        match package.latest.get(&event.test).and_then(|at| package.cases.get_mut(*at)) {
            Some(case) => {
                case.outcome = outcome.or(case.outcome);
                if !event.output.starts_with("=== ") {
                    case.output += &event.output;
                }
            }
            None => package.output += &event.output,
        }
    }

    fn end(&mut self, name: &str, package: &Package, outcome: Option<Outcome>) {
        let Package { cases, output, .. } = package;
        for case in cases {
            self.tests.push(match case.outcome {
                Some(Outcome::Failed) | None => failed(name, &case.name, &gist(&case.output)),
                Some(outcome) => test(name, &case.name, outcome),
            });
        }
        let failures = || cases.iter().filter(|case| case.has_failed());
        // The test binary's last word, which it does not reach after a panic or an exit.
        let has_finished = |word| output.lines().any(|line| line == word);
        let is_whole = match outcome {
            Some(Outcome::Failed) => has_finished("FAIL") && failures().next().is_some(),
            // A `TestMain` may decide to run nothing, as for want of a database.
            Some(Outcome::Passed) => has_finished("PASS") || cases.is_empty(),
            Some(Outcome::Skipped) => true,
            None => false,
        };
        if !is_whole {
            let last = failures().next_back().map_or("", |case| &case.output);
            let panic =
                [last, output].into_iter().find_map(|text| text.get(text.find("panic: ")?..));
            let cause = gist(panic.unwrap_or(output));
            self.tests.push(failed(
                name,
                "",
                &format!("Its tests did not run to their end.\n{cause}"),
            ));
        }

        if self.is_verbose {
            return;
        }
        if matches!(outcome, Some(Outcome::Passed | Outcome::Skipped)) {
            self.shown.extend(output.split_inclusive('\n').next_back());
        } else {
            failures().for_each(|case| case.show(&mut self.shown));
            self.shown += output;
        }
    }
}

impl Case {
    fn has_failed(&self) -> bool {
        matches!(self.outcome, Some(Outcome::Failed) | None)
    }

    /// Without `-v`, a test's verdict comes before its log, and a subtest is indented.
    fn show(&self, shown: &mut String) {
        let indent = "    ".repeat(self.name.matches('/').count().min(8));
        let (verdict, log): (Vec<_>, Vec<_>) =
            self.output.split_inclusive('\n').partition(|line| line.starts_with("--- FAIL: "));
        shown.extend(verdict.into_iter().chain(log).flat_map(|line| [indent.as_str(), line]));
    }
}

/// Without Go's own remarks, which hold timings, and without stacks.
fn gist(output: &str) -> String {
    let lines = output.lines().map(str::trim).take_while(|line| !line.starts_with("goroutine "));
    let remarks = ["--- ", "FAIL", "PASS", "ok ", "# "];
    let lines = lines.filter(|line| !remarks.iter().any(|remark| line.starts_with(remark)));
    lines.collect::<Vec<_>>().join("\n")
}
