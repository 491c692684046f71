//! Runs the checks that a task owes.

use std::time::Duration;

use crewbook_folder::config::Check;
use crewbook_folder::journal::{CheckResult, Fact};
use crewbook_folder::question::Grant;
use crewbook_folder::run::Edit;
use crewbook_folder::signal::{Ending, Payload};
use crewbook_folder::{Id, RelPath, Result};
use crewbook_gate::Outcome;
use crewbook_gate::sandbox::Level;
use crewbook_plans::CHECK_RESULT;
use crewbook_runner::{Desk, Rest};
use crewbook_team::watch::Turn;
use crewbook_team::{Claim, checks, solved};
use crewbook_workplace::Job;
use crewbook_workplace::process::Finished;

use crate::desk::TeamDesk;

/// How much of a failed check's output an agent is shown, in bytes.
const SHOWN: usize = 7000;

impl TeamDesk {
    /// Runs the checks that have no baseline yet. `Some` means that the owner must first allow one.
    pub(crate) async fn take_baselines(
        &self,
        turn: &Turn,
        path: Option<&RelPath>,
    ) -> Result<Option<Outcome>> {
        for check in self.assignment.baselines_due(path)? {
            let baseline = |check, result| Fact::Baseline { check, result };
            if self.check(turn, &check, "for a baseline", baseline).await? == Outcome::Waiting {
                return Ok(Some(Outcome::Waiting));
            }
        }
        Ok(None)
    }

    pub(crate) async fn finish(&self, step: &str, mut claim: Claim) -> Result<Outcome> {
        if let Some(instead) = self.assignment.defer(step, &mut claim)? {
            return Ok(instead);
        }
        // Settles what an interrupted command changed.
        Turn::try_take(&self.crewbook.office)?;
        // Held until the claim is judged, so that no other task changes what was checked.
        let turn = if self.assignment.owes_checks(&claim)? {
            Some(self.crewbook.turn().await?)
        } else {
            None
        };
        let mut failures = String::new();
        if let Some(turn) = &turn {
            // A server that the agent left running could hold a port that the tests need.
            self.crewbook.dismiss(|task| task == self.assignment.task);
            for check in self.assignment.checks_due(&claim)? {
                match self
                    .check(turn, &check, "on its work", |check, result| Fact::Checked {
                        check,
                        result,
                    })
                    .await?
                {
                    Outcome::Waiting => return Ok(Outcome::Waiting),
                    Outcome::Failed(output) => {
                        failures.push_str(&format!("\n\n$ {}\n{output}", check.command))
                    }
                    Outcome::Done(_) | Outcome::Finished => {}
                }
            }
        }
        self.assignment.finish(step, claim, &failures)
    }

    /// A check that is a task of its own.
    pub(crate) async fn check_alone(&self, check: &Check) -> Result<Rest> {
        let turn = self.crewbook.turn().await?;
        let noted = |_, result| Fact::Noted {
            name: CHECK_RESULT.to_owned(),
            value: serde_json::json!(result),
        };
        let (ending, summary) = match self.check(&turn, check, "", noted).await? {
            Outcome::Waiting => return Ok(Rest::Waiting),
            Outcome::Failed(output) => {
                (Ending::Blocked, format!("`{}` failed.\n{output}", check.command))
            }
            Outcome::Done(_) | Outcome::Finished => {
                (Ending::Done, format!("`{}` passed.", check.command))
            }
        };
        self.assignment.with_book(|book| {
            let run = book.run(self.assignment.run)?;
            let end = crewbook_team::finished(
                run,
                run.task(self.assignment.task)?,
                ending,
                Payload { summary, ..Payload::default() },
                None,
            );
            book.commit(self.assignment.run, vec![end]).map(|()| Rest::Finished)
        })
    }

    async fn check(
        &self,
        turn: &Turn,
        check: &Check,
        why: &str,
        fact: fn(String, CheckResult) -> Fact,
    ) -> Result<Outcome> {
        // With no sandbox, even a trusted check would run the agent's code with the owner's rights.
        if self.sandbox().level == Level::None {
            let unconfined = Grant::Script(check.command.clone());
            let reason = "no sandbox confines checks on this machine";
            if let Some(outcome) = self.assignment.forbids_check(check, unconfined, reason)? {
                return Ok(outcome);
            }
        }
        self.show(&format!("runs the check `{}` {why}", check.name));
        let Some((result, finished)) = self.run_check(turn, check).await? else {
            return Ok(Outcome::Waiting);
        };
        self.assignment.record(fact(check.name.clone(), result))?;
        Ok(if finished.code == Some(0) {
            Outcome::Done(String::new())
        } else {
            let output = finished.excerpt(SHOWN);
            // Its first failure is the one that the task is there to fix.
            let name = format!("{}{}", solved::FAILED, check.name);
            if self
                .assignment
                .with_run(|run| Ok(!run.task(self.assignment.task)?.notes.contains_key(&name)))?
            {
                self.assignment.record(Fact::Noted { name, value: output.as_str().into() })?;
            }
            Outcome::Failed(format!("{output}{}", self.assignment.advise(&output)?))
        })
    }

    /// Runs it until it has all that the owner will allow. `None` while the owner is asked.
    async fn run_check(
        &self,
        turn: &Turn,
        check: &Check,
    ) -> Result<Option<(CheckResult, Finished)>> {
        let mut job =
            Job::new(&check.command, self.confinement()?, Duration::from_secs(check.seconds));
        job.confinement.network = self
            .assignment
            .with_run(|run| Ok(run.task(self.assignment.task)?.order.terms.network))?;
        let mut grants = self.assignment.opened_for_check(check)?;
        loop {
            job.confinement.open(&grants);
            let step = format!("{}{}", Edit::CHECK, Id::random());
            let watch = turn.watch(self.launch_of(&step, &job), None)?;
            let map = &self.crewbook.office.map;
            let (ran, obstacle) = self.workplace().check(&job, Some(&watch.tree), map).await?;
            watch.record(ran.changes, None)?;
            let Some(obstacle) = obstacle else {
                return Ok(Some((result_of(&ran.finished), ran.finished)));
            };
            let is_news = obstacle.grants.iter().any(|grant| !grants.contains(grant));
            match self.assignment.ask_about_obstacle(check, &obstacle)? {
                None => return Ok(None),
                Some(true) if is_news => grants.extend(obstacle.grants),
                Some(_) => {
                    let cause = obstacle.to_string();
                    return Ok(Some((CheckResult::Obstructed { cause }, ran.finished)));
                }
            }
        }
    }
}

pub(crate) fn result_of(finished: &Finished) -> CheckResult {
    match finished.code {
        Some(0) => CheckResult::Passed,
        Some(_) => CheckResult::Failed { tests: checks::failed_tests(&finished.output) },
        None => CheckResult::TimedOut,
    }
}
