//! Tries each check where a run would, and says whether Crewbook itself makes it fail.

use crewbook_folder::journal::CheckResult;
use crewbook_folder::{Error, Result};
use crewbook_gate::sandbox::Level;
use crewbook_team::checks;
use crewbook_workplace::git::Repository;
use serde::Serialize;

use crate::Crewbook;
use crate::rehearsal::Rehearsal;

#[derive(Debug, Serialize)]
pub struct CheckTrials {
    pub sandbox: Level,
    pub checks: Vec<CheckTrial>,
}

#[derive(Debug, Serialize)]
pub struct CheckTrial {
    pub name: String,
    pub command: String,
    pub checkout: CheckResult,
    /// `None` where there is no commit to make a worktree of.
    pub worktree: Option<CheckResult>,
    /// Why it does not run as it does for the owner, and what mends that.
    pub problem: Option<String>,
    /// The end of its output, where it failed.
    pub output: Option<String>,
}

impl Crewbook {
    /// `announce` is given each command before it runs.
    pub async fn try_checks(&self, trust: bool, announce: impl Fn(&str)) -> Result<CheckTrials> {
        self.trust_if(trust)?;
        let (office, project) = (&self.office, self.project());
        if !office.untrusted_settings()?.is_empty() {
            return Err(Error::failed("you have not yet trusted the settings in crew/crew.toml")
                .hint("`crewbook doctor` lists them. Add --trust to accept them."));
        }
        let rehearsal =
            Rehearsal::new(project, &self.host, &office.config, office.standing_grants()?);
        let workshop = self.host.workshop();
        let repository = Repository::find(&workshop, project);
        let head = repository.as_ref().and_then(|found| Some((found, found.commit_of("HEAD")?)));
        let scratch = match head.filter(|(found, head)| found.has(head, "")) {
            Some((found, head)) if !office.config.checks.is_empty() => {
                Some((found, rehearsal.worktree(found, &head).await?))
            }
            _ => None,
        };

        let mut trials = Vec::new();
        for check in &office.config.checks {
            announce(&check.command);
            // What it writes must not be taken for a running task's work.
            let turn = self.turn().await?;
            let (checkout, mut said) = rehearsal.check(project, check).await?;
            drop(turn);
            let (mut worktree, mut problem) = (None, cause_of(&checkout));
            if let Some((repository, scratch)) = &scratch {
                let (result, there) = rehearsal.check(&rehearsal.inside(scratch)?, check).await?;
                if problem.is_none() && checks::compare(Some(&checkout), &result).is_err() {
                    let shortfall = repository.shortfall(&scratch.tree.project_folder())?;
                    (problem, said) = (cause_of(&result).or(Some(shortfall.to_string())), there);
                }
                worktree = Some(result);
            }
            trials.push(CheckTrial {
                name: check.name.clone(),
                command: check.command.clone(),
                output: (said.code != Some(0)).then(|| said.excerpt(1500)),
                checkout,
                worktree,
                problem,
            });
        }
        Ok(CheckTrials { sandbox: rehearsal.level(), checks: trials })
    }
}

fn cause_of(result: &CheckResult) -> Option<String> {
    match result {
        CheckResult::Obstructed { cause } => Some(format!("The sandbox fails it: {cause}")),
        _ => None,
    }
}
