//! Tries each check where a run would, and says whether Crewbook itself makes it fail.

use crewbook_folder::Result;
use crewbook_folder::journal::CheckResult;
use crewbook_folder::question::Grant;
use crewbook_gate::sandbox::Level;
use crewbook_team::checks;
use crewbook_workplace::Workplace;
use crewbook_workplace::git::Repository;
use serde::Serialize;

use crate::Crewbook;
use crate::proving::{Bench, Scratch, Setting};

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
        self.require_trust(trust)?;
        let (opened, project) = (&self.opened, self.project());
        let workplace = Workplace::new(self.machine.probe(&opened.config.sandbox).0);
        let bench = Bench {
            project,
            machine: &self.machine,
            config: &opened.config,
            workplace: &workplace,
            task: None,
        };
        let workshop = self.machine.workshop();
        let repository = Repository::find(&workshop, project);
        let head = repository.as_ref().and_then(|found| Some((found, found.commit_of("HEAD")?)));
        let scratch = match head.filter(|(found, head)| found.has(head, "")) {
            Some((found, head)) if !opened.config.checks.is_empty() => {
                Some((found, Scratch::of(bench, found, &head).await?))
            }
            _ => None,
        };

        let mut trials = Vec::new();
        for check in &opened.config.checks {
            announce(&check.command);
            let mut grants = opened.standing_grants()?;
            grants.retain(|grant| grant.covers_check(check) || matches!(grant, Grant::Write(_)));
            // What it writes must not be taken for a running task's work.
            let access = self.write_access().await?;
            // The tests may be an agent's. No snapshot is taken, so they are judged as if cut off.
            let guard = opened.accepted_rules().guard(opened.instructions(), &[])?;
            let mut shown = bench.run(check, &Setting::new(project, &grants)).await?;
            drop((guard, access));
            opened.accepted_rules().require()?;
            let checkout = CheckResult::from(&shown);
            let (mut worktree, mut problem) = (None, cause_of(&checkout));
            if let Some((repository, scratch)) = &scratch {
                let tree = project.in_tree(&scratch.0.project_folder())?;
                let there = bench.run(check, &Setting::new(&tree, &grants)).await?;
                let result = CheckResult::from(&there);
                if problem.is_none() && checks::Comparison::of(Some(&checkout), &result).is_worse()
                {
                    let shortfall = repository.shortfall(tree.root())?;
                    (problem, shown) = (cause_of(&result).or(Some(shortfall.to_string())), there);
                }
                worktree = Some(result);
            }
            trials.push(CheckTrial {
                name: check.name.clone(),
                command: check.command.clone(),
                output: (!shown.has_passed()).then(|| end_of(&shown.output).to_owned()),
                checkout,
                worktree,
                problem,
            });
        }
        Ok(CheckTrials { sandbox: workplace.sandbox().level, checks: trials })
    }
}

fn end_of(output: &str) -> &str {
    &output[output.ceil_char_boundary(output.len().saturating_sub(1500))..]
}

fn cause_of(result: &CheckResult) -> Option<String> {
    match result {
        CheckResult::Obstructed { cause } => Some(format!("The sandbox fails it: {cause}")),
        _ => None,
    }
}
