//! Which checks a task owes, and what their results mean for it.
//!
//! A check runs once before the run first changes what it covers. Only what has got worse since
//! then stands in the way of "done".

mod citations;
mod claims;
mod failures;
pub(crate) mod quotations;

use crewbook_folder::config::Check;
use crewbook_folder::journal::CheckResult;
use crewbook_folder::run::{Edit, Run, Status};
use crewbook_folder::signal::Ending;
use crewbook_folder::{Id, RelPath, Result, text};

use self::claims::claims_passing;
pub use self::failures::failed_tests;
use crate::finish::Findings;
use crate::{Assignment, Claim, mentions};

impl Assignment {
    /// The checks that need a baseline before `path` changes. With no path, anything may change.
    pub fn baselines_due(&self, path: Option<&RelPath>) -> Result<Vec<Check>> {
        self.with_run(|run| {
            let mut due = Vec::new();
            for check in &self.office.config.checks {
                let covered = check.covers()?;
                let too_late = touches(check, run.edits.iter())?;
                if result(&run.baselines, check).is_none()
                    && !too_late
                    && !run.is_in_client()
                    && !self.office.is_tree()
                    && path.is_none_or(|path| covered.matches(path))
                {
                    due.push(check.clone());
                }
            }
            Ok(due)
        })
    }

    /// Whether checks have a say in this claim. They are not run for one that fails without them.
    pub fn owes_checks(&self, claim: &Claim) -> Result<bool> {
        self.with_run(|run| {
            let sound = || {
                run.task(self.task).is_ok_and(|task| self.objections(run, task, claim).is_empty())
            };
            Ok(claim.signal == Ending::Done && !owed(self, run, claim)?.is_empty() && sound())
        })
    }

    /// The checks to run before this claim can be judged.
    pub fn checks_due(&self, claim: &Claim) -> Result<Vec<Check>> {
        self.with_run(|run| {
            // The first task answers for the whole run, but need not repeat what has just been run.
            let fresh = |check: &&Check| {
                run.children(self.task).next().is_some() && result(&run.checked, check).is_some()
            };
            Ok(owed(self, run, claim)?.into_iter().filter(|check| !fresh(check)).cloned().collect())
        })
    }
}

fn owed<'a>(assignment: &'a Assignment, run: &Run, claim: &Claim) -> Result<Vec<&'a Check>> {
    let mut own = unaccepted(run);
    own.retain(|id| run.task(*id).is_ok_and(|task| task.order.agent == assignment.agent.name));
    own.push(assignment.task);
    let answers_for = |edit: &&Edit| own.contains(&edit.by) || assignment.task == run.id;
    // A plan runs them itself, on the commit.
    let checks =
        if assignment.office.is_tree() { &[][..] } else { &assignment.office.config.checks };
    let mut owed = Vec::new();
    for check in checks {
        if touches(check, run.edits.iter().filter(answers_for))? {
            owed.push(check);
        }
    }
    // An agent that says the tests pass is taken at its word, even if it changed nothing.
    let works = assignment.agent.can_write() || assignment.agent.has(crewbook_gate::Tool::Bash);
    Ok(if owed.is_empty() && works && claims_passing(&claim.summary) {
        checks.iter().collect()
    } else {
        owed
    })
}

/// The tasks that ended without passing their checks. Their changes stay, for the next try to answer for.
fn unaccepted(run: &Run) -> Vec<Id> {
    let failed =
        run.tasks.iter().filter(|task| task.status.is_over() && task.status != Status::Done);
    failed.map(|task| task.id).collect()
}

/// How a check fared before the run changed what it covers, and since the last change if it has run.
pub fn standing(run: &Run, check: &Check) -> Result<Option<(CheckResult, Option<CheckResult>)>> {
    let is_due = touches(check, run.edits.iter())?;
    let before = result(&run.baselines, check).filter(|_| is_due);
    Ok(before.map(|before| (before.clone(), result(&run.checked, check).cloned())))
}

fn touches<'a>(check: &Check, edits: impl Iterator<Item = &'a Edit>) -> Result<bool> {
    let covered = check.covers()?;
    Ok(edits
        .filter(|edit| edit.is_work())
        .flat_map(|edit| &edit.changes)
        .any(|change| covered.matches(&change.path)))
}

fn result<'a>(results: &'a [(String, CheckResult)], check: &Check) -> Option<&'a CheckResult> {
    results.iter().find(|(name, _)| *name == check.name).map(|(_, result)| result)
}

pub(crate) fn judge(
    assignment: &Assignment,
    run: &Run,
    claim: &Claim,
    findings: &mut Findings,
) -> Result<()> {
    for check in owed(assignment, run, claim)? {
        let name = &check.name;
        let Some(now) = result(&run.checked, check) else {
            findings
                .notes
                .push(format!("check `{name}`: unverified, as the owner did not let it run"));
            continue;
        };
        // If nothing that it covers has changed, how it fares now is how it fared before.
        let untouched = !touches(check, run.edits.iter())?;
        match compare(result(&run.baselines, check).or(untouched.then_some(now)), now) {
            Err(why) if matches!(now, CheckResult::Obstructed { .. }) => {
                findings.doubts.push(format!("the check `{name}` {why}"));
            }
            Err(objection) => findings.objections.push(format!("the check `{name}` {objection}")),
            Ok(note) if *now != CheckResult::Passed && claims_passing(&claim.summary) => {
                findings.objections.push(format!(
                    "the summary says that tests pass, but the check `{name}` fails ({note})"
                ));
            }
            Ok(note) => findings.notes.push(format!("check `{name}`: {note}")),
        }
    }
    Ok(())
}

/// A note for the owner, or the objection.
pub fn compare(before: Option<&CheckResult>, now: &CheckResult) -> Result<String, String> {
    use CheckResult::*;
    let fails = |tests: &[&String]| match tests {
        [] => "fails".to_owned(),
        _ => format!("fails: {}", text::clip(&text::list(tests), 500)),
    };
    match (before, now) {
        (_, Passed) => Ok("passed".to_owned()),
        (_, Obstructed { cause }) => Err(format!("cannot run in the sandbox: {cause}")),
        (Some(Obstructed { .. }), Failed { tests }) => Err(fails(&Vec::from_iter(tests))),
        (Some(TimedOut), TimedOut) => {
            Ok("unverified, as it ran out of time before this work too".to_owned())
        }
        (_, TimedOut) => Err("ran out of time".to_owned()),
        (None | Some(Passed), Failed { tests }) => Err(fails(&Vec::from_iter(tests))),
        (Some(Failed { tests: old }), Failed { tests }) if !old.is_empty() => {
            let new: Vec<&String> = tests.iter().filter(|test| !old.contains(test)).collect();
            // No test named where some were before means that they no longer even start.
            if tests.is_empty() || !new.is_empty() {
                return Err(fails(&new));
            }
            Ok(format!(
                "the same {} failed before ({})",
                tests.len(),
                text::clip(&text::list(tests), 300)
            ))
        }
        (Some(_), Failed { .. }) => Ok("unverified, as it fails, failed before, and the failures \
                                        cannot be compared: run it to see why"
            .to_owned()),
    }
}

/// Points out edits that could make a check pass without making the work right.
pub(crate) fn edited_tests(checks: &[Check], run: &Run, task: Id) -> Option<String> {
    const RUNNERS: [&str; 7] = [
        "conftest.py",
        "pytest.ini",
        "tox.ini",
        "package.json",
        "makefile",
        "justfile",
        "pyproject.toml",
    ];
    let is_test = |path: &RelPath| {
        let mut words = path.as_str().split(['/', '_', '.', '-']).map(str::to_lowercase);
        words.any(|word| matches!(word.as_str(), "test" | "tests" | "spec" | "specs" | "testdata"))
            || (!checks.is_empty() && RUNNERS.contains(&path.name().to_lowercase().as_str()))
            || checks
                .iter()
                .any(|check| mentions::names(&check.command.replace("./", ""), path.as_str()))
    };
    let edits = run.edits.iter().filter(|edit| edit.by == task && !edit.is_by_check());
    let mut edited: Vec<&RelPath> = edits
        .flat_map(|edit| &edit.changes)
        .map(|change| &change.path)
        .filter(|path| is_test(path))
        .collect();
    edited.sort();
    edited.dedup();
    (!edited.is_empty()).then(|| {
        format!(
            "changed tests or check scripts, so look at them: {}",
            text::clip(&text::list(edited), 1000)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_got_worse_is_an_objection() {
        let failed = |tests: &[&str]| CheckResult::Failed {
            tests: tests.iter().map(|&test| test.into()).collect(),
        };
        for (before, now, expected) in [
            (Some(failed(&["a", "b", "c"])), failed(&["a", "b"]), Ok("the same 2 failed before")),
            (Some(failed(&[])), failed(&["a"]), Ok("unverified")),
            (Some(failed(&["a"])), failed(&["b"]), Err("fails: b")),
            (Some(failed(&["a"])), failed(&[]), Err("fails")),
            (Some(CheckResult::Passed), CheckResult::TimedOut, Err("ran out of time")),
            (None, failed(&[]), Err("fails")),
        ] {
            match (compare(before.as_ref(), &now), expected) {
                (Ok(note), Ok(start)) | (Err(note), Err(start)) => {
                    assert!(note.starts_with(start), "{note}")
                }
                (outcome, _) => panic!("{before:?} to {now:?} gave {outcome:?}"),
            }
        }
    }
}
