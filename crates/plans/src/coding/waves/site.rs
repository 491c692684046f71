//! A task's worktree: making it, making it again, and losing nothing with it.

use std::collections::BTreeSet;

use crewbook_folder::config::Check;
use crewbook_folder::journal::{CheckResult, Terms};
use crewbook_folder::run::Edit;
use crewbook_folder::workflow::Failure;
use crewbook_folder::{Error, RelPath, Result, text};
use crewbook_workplace::git::Tree;

use super::Waves;
use crate::coding::plan::Item;
use crate::rounds::{Fault, Judged};
use crate::stage::Pending;

/// A worktree that is ready for work.
pub(super) struct Site<'a> {
    pub(super) tree: Tree<'a>,
    pub(super) terms: Terms,
}

impl Waves<'_> {
    pub(super) fn tree(&self, name: &str) -> Tree<'_> {
        Tree::new(self.repository, format!("{}-{name}", self.stage.task))
    }

    /// A worktree that has gone from the cache is made again from its branch.
    pub(super) fn site(&self, name: &str, start: &str) -> Pending<Site<'_>> {
        let (stage, tree, setup) =
            (self.stage, self.tree(name), &self.stage.office.config.worktrees.setup);
        let made = format!("{name}/made");
        let mut times: usize = stage.noted(&made)?.unwrap_or(0);
        if times == 0 || !tree.exists() {
            tree.create(start, setup.is_none())?;
            self.replay_edits(&tree)?;
            times += 1;
            stage.note(&made, &times, Vec::new())?;
        }
        tree.repair()?;
        let terms = Terms { tree: Some(tree.place()?), ..Terms::default() };
        if let Some(command) = setup.as_ref().filter(|_| {
            stage.noted::<()>(&format!("{made}/{times}")).is_ok_and(|done| done.is_none())
        }) {
            let name = format!("{made}/{times}/{command}");
            if let (
                CheckResult::Failed { .. } | CheckResult::TimedOut | CheckResult::Obstructed { .. },
                output,
            ) = stage.check(
                &name,
                &Check::new("setup", command),
                &Terms { network: true, ..terms.clone() },
            )? {
                return Err(Error::failed(format!("the set-up of a worktree failed: {output}"))
                    .hint("Change `worktrees.setup` in crew/crew.toml, then run `crewbook resume`.")
                    .into());
            }
            tree.restore("HEAD").and_then(|()| self.replay_edits(&tree))?;
            stage.note(&format!("{made}/{times}"), &(), Vec::new())?;
        }
        Ok(Site { tree, terms })
    }

    /// What git ignores would go with the worktree. Of what commands made, only the plan can tell
    /// work from build output.
    pub(super) fn all_committed(
        &self,
        site: &Site,
        task: &Item,
        commit: &str,
    ) -> Result<Judged<()>> {
        let written: BTreeSet<RelPath> = self.stage.look(|run| {
            let is_here = |edit: &&Edit| {
                !edit.by_command
                    && run.task(edit.by).is_ok_and(|task| task.order.terms.tree == site.terms.tree)
            };
            Ok(run
                .edits
                .iter()
                .filter(is_here)
                .flat_map(|edit| &edit.changes)
                .map(|change| change.path.clone())
                .chain(task.files.iter().filter_map(|file| file.clone().try_into().ok()))
                .collect())
        })?;
        let folder = self.stage.workshop.folder.join(site.tree.place()?);
        let lost: Vec<&RelPath> = written
            .iter()
            .filter(|path| {
                folder.join(path).is_file() && !self.repository.has(commit, path.as_str())
            })
            .collect();
        Ok(if lost.is_empty() {
            Ok(())
        } else {
            Err(Fault::new(
                Failure::FailedCheck,
                format!(
                    "Git ignores {}, which would be lost. Move or remove it.",
                    text::list(lost)
                ),
            ))
        })
    }

    /// Puts back what a coder that is still at work had changed in a worktree that has gone.
    fn replay_edits(&self, tree: &Tree) -> Result<()> {
        let place = tree.place()?;
        let workplace = self.stage.project().in_tree(&self.stage.workshop.folder.join(&place))?;
        self.stage.look(|run| {
            let is_open = |id| {
                run.task(id).is_ok_and(|task| {
                    !task.status.is_over() && task.order.terms.tree.as_ref() == Some(&place)
                })
            };
            let edits = run.edits.iter().filter(|edit| is_open(edit.by) && !edit.is_by_check());
            edits
                .flat_map(|edit| &edit.changes)
                .filter(|change| change.after.is_none_or(|after| after.blob().is_some()))
                .try_for_each(|change| change.apply(&workplace))
        })
    }
}
