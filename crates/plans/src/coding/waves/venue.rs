//! Before any coder starts: do the project's checks fare in a worktree as they do in the checkout?

use crewbook_folder::journal::{CheckResult, Terms};
use crewbook_folder::question::{Decision, Reply};
use crewbook_folder::run::Task;
use crewbook_folder::{Result, text};
use crewbook_team::checks;
use serde::{Deserialize, Serialize};

use super::{Start, Waves};
use crate::coding::BRANCH;
use crate::stage::Pending;

/// Where the plan's tasks are to work.
#[derive(Serialize, Deserialize)]
pub(in crate::coding) enum Venue {
    Worktrees,
    Checkout,
    /// The owner gave the plan up, over this.
    Nowhere(String),
}

impl Venue {
    pub(in crate::coding) const NOTE: &str = "venue";
}

/// A check that fails only in a worktree.
#[derive(Serialize, Deserialize)]
struct Mismatch {
    check: String,
    account: String,
}

impl Waves<'_> {
    pub(in crate::coding) fn venue(&mut self) -> Pending<Venue> {
        let stage = self.stage;
        stage.once(Venue::NOTE, || {
            // An earlier release began this plan without the trial.
            let is_at_work = |task: &Task| task.model.is_some() && task.order.terms.tree.is_some();
            if stage.look(|run| Ok(run.children(stage.task).any(is_at_work)))? {
                return Ok(Venue::Worktrees);
            }
            for round in 1.. {
                let name = format!("venue/{round}");
                let Some(Mismatch { check, account }) = stage.once(&name, || self.mismatch(&name))?
                else {
                    break;
                };
                let decision = Decision {
                    label: "worktree".to_owned(),
                    title: format!("The check `{check}` fails in a worktree, and not in your checkout"),
                    text: format!(
                        "{account}\n\nApprove to do the tasks in your checkout, one at a time and \
                         with no branch. Or mend it and answer \"again\". Reject to give the plan up."
                    ),
                    ..Decision::default()
                };
                match stage.ask(&name, decision)?.reply {
                    Reply::Text(_) => stage.once(&format!("{name}/again"), || Ok(self.start_again()?))?,
                    Reply::Approved { .. } => return Ok(self.leave().map(|()| Venue::Checkout)?),
                    Reply::Rejected { .. } => {
                        let why = format!("The check `{check}` fails only in a worktree. {account}");
                        return Ok(self.leave().map(|()| Venue::Nowhere(why))?);
                    }
                }
            }
            Ok(Venue::Worktrees)
        })
    }

    /// Takes each check's baseline on the way.
    fn mismatch(&self, round: &str) -> Pending<Option<Mismatch>> {
        let stage = self.stage;
        for check in &stage.opened.config.checks {
            let site = self.site("base", &self.start.base)?;
            let name = format!("{round}/{}", check.name);
            let (in_tree, output) = stage.baseline(
                &name,
                check,
                &site.terms,
                self.repository.tree_of(&self.start.base)?,
            )?;
            // The owner has been asked already about one that the sandbox fails.
            if matches!(in_tree, CheckResult::Failed { .. } | CheckResult::TimedOut) {
                let (at_home, _) =
                    stage.check(&format!("{name}/checkout"), check, &Terms::default())?;
                if checks::Comparison::of(Some(&at_home), &in_tree).is_worse() {
                    let shortfall = self.repository.shortfall(&site.tree.project_folder())?;
                    let end =
                        &output[output.ceil_char_boundary(output.len().saturating_sub(1500))..];
                    let account = format!("{shortfall}\n\n{}", text::harmless(end));
                    return Ok(Some(Mismatch { check: check.name.clone(), account }));
                }
            }
        }
        Ok(None)
    }

    /// From the owner's last commit, which may be the mend.
    fn start_again(&mut self) -> Result<()> {
        self.tree("base").remove()?;
        if self.repository.delete_if_at(&self.start.name, &self.start.base)
            && let Some(start) = Start::on(self.repository, self.stage.task, None)?
        {
            self.start = start;
        }
        self.stage.note(BRANCH, &self.start, Vec::new())
    }

    fn leave(&self) -> Result<()> {
        self.tree("base").remove()?;
        self.repository.delete_if_at(&self.start.name, &self.start.base);
        Ok(())
    }
}
