//! Runs the checks that a task owes.

use std::time::Duration;

use crewbook_folder::config::Check;
use crewbook_folder::journal::{CheckResult, Fact};
use crewbook_folder::question::Grant;
use crewbook_folder::run::Edit;
use crewbook_folder::signal::{Ending, Payload};
use crewbook_folder::{Id, RelPath, Result};
use crewbook_gate::Outcome;
use crewbook_gate::sandbox::{Level, Stoppage, diagnose};
use crewbook_plans::CHECK_RESULT;
use crewbook_runner::{Desk, Rest};
use crewbook_team::watch::Turn;
use crewbook_team::{Claim, checks, solved};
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
        let level = self.sandbox().level;
        // With no sandbox, even a trusted check would run the agent's code with the owner's rights.
        if level == Level::None {
            let unconfined = Grant::Script(check.command.clone());
            if let Some(outcome) = self.assignment.forbids_check(
                check,
                unconfined,
                "no sandbox confines checks on this machine",
            )? {
                return Ok(outcome);
            }
        }
        let network = Grant::Network(check.command.clone());
        let granted = self.assignment.is_granted(&network)?;
        let mut confinement = self.confinement()?;
        confinement.network = granted == Some(true)
            || self
                .assignment
                .with_run(|run| Ok(run.task(self.assignment.task)?.order.terms.network))?;

        // Landlock alone has no loopback. Tests that fail for that reason say nothing about the work.
        let lacks_loopback = |finished: &Finished| {
            let stoppage = || {
                diagnose(&finished.output, &self.crewbook.office.map).map(|(stoppage, _)| stoppage)
            };
            level == Level::Landlock
                && !confinement.network
                && finished.code != Some(0)
                && stoppage() == Some(Stoppage::Network)
        };
        let outcome = |finished: &Finished| {
            let result = match (finished.code, lacks_loopback(finished)) {
                (_, true) if granted.is_none() => {
                    return Ok(Fact::Called {
                        tool: "Check".to_owned(),
                        target: check.name.clone(),
                        ok: false,
                        read: None,
                    });
                }
                (_, true) => CheckResult::Failed { tests: Vec::new() },
                (Some(0), _) => CheckResult::Passed,
                (Some(_), _) => {
                    CheckResult::Failed { tests: checks::failed_tests(&finished.output) }
                }
                (None, _) => CheckResult::TimedOut,
            };
            Ok(fact(check.name.clone(), result))
        };
        self.show(&format!("runs the check `{}` {why}", check.name));
        let launch =
            self.plan(&format!("{}{}", Edit::CHECK, Id::random()), &check.command, &confinement);
        let finished = self
            .execute(
                Some(turn),
                launch,
                &confinement,
                Duration::from_secs(check.seconds),
                None,
                outcome,
            )
            .await?;
        if lacks_loopback(&finished) && granted.is_none() {
            let reason = "it opens a socket, and this sandbox cannot keep that to the machine";
            return Ok(self
                .assignment
                .forbids_check(check, network, reason)?
                .unwrap_or(Outcome::Waiting));
        }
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
}
