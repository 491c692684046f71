//! How the checks went, for those who judge the work and for whoever asked for it.

use crewbook_folder::config::Check;
use crewbook_folder::journal::{CheckResult, Kind, Terms};
use crewbook_folder::run::Task;
use crewbook_folder::{Result, blobs};
use crewbook_team::briefing::{check_line, latest_checks};
use serde::Deserialize;

use crate::stage::{CHECK_RESULT, Stage};

/// A line for each check that has run on the work as it stands, in the place that `terms` name.
pub(super) fn of(stage: &Stage, terms: &Terms) -> Result<Vec<String>> {
    let mut lines = run_by_plan(stage, terms)?;
    if terms.tree.is_none() {
        lines.extend(stage.look(|run| Ok(latest_checks(run)))?);
    }
    Ok(lines)
}

/// A paragraph of a reviewer's brief. The project's checks in the owner's folder are in every briefing.
pub(super) fn told(stage: &Stage, terms: &Terms) -> Result<String> {
    Ok(match &run_by_plan(stage, terms)?[..] {
        [] => String::new(),
        lines => format!(
            "Crewbook has run the checks on this work, so you need not. Any that fails also \
             failed before it.\n- {}\n\n",
            lines.join("\n- ")
        ),
    })
}

fn run_by_plan(stage: &Stage, terms: &Terms) -> Result<Vec<String>> {
    let configured = &stage.office.config.checks;
    let line = |task: &Task| {
        let result = CheckResult::deserialize(task.notes.get(CHECK_RESULT)?).ok()?;
        let spec = blobs::get(stage.project(), task.order.terms.spec?)?;
        let check: Check = serde_json::from_slice(&spec).ok()?;
        let is_setup = stage.office.config.worktrees.setup.as_ref() == Some(&check.command);
        let name = if configured.contains(&check) { &check.name } else { &check.command };
        (!is_setup).then(|| check_line(name, &result))
    };
    stage.look(|run| {
        let here = run.children(stage.task).filter(|task| task.order.terms.tree == terms.tree);
        let mut lines = Vec::new();
        for task in here {
            match task.order.kind {
                Kind::Check => lines.extend(line(task).filter(|line| !lines.contains(line))),
                // What was checked before a coder's turn has changed since.
                _ if !task.order.terms.read_only => lines.clear(),
                _ => {}
            }
        }
        Ok(lines)
    })
}
