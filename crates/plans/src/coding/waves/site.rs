//! A task's worktree: making it, making it again, and losing nothing with it.

use std::collections::BTreeSet;
use std::time::Duration;

use crewbook_folder::config::Check;
use crewbook_folder::journal::{CheckResult, Terms};
use crewbook_folder::run::Edit;
use crewbook_folder::workflow::Failure;
use crewbook_folder::{Error, RelPath, Result, text};
use crewbook_workplace::WriteLock;
use crewbook_workplace::git::{Additions, Furnishing, Tree};

use super::{Waves, message};
use crate::coding::lineup::Slot;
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
            (self.stage, self.tree(name), &self.stage.opened.config.worktrees.setup);
        let made = format!("{name}/made");
        let mut times: usize = stage.noted(&made)?.unwrap_or(0);
        if times == 0 || !tree.exists() {
            let hidden = &stage.opened.resolver().secrets;
            tree.create(start, &Furnishing { hidden, packages: setup.is_none() })?;
            // The base is to show how things were before the plan.
            if start != self.start.base {
                tree.take_in(&self.additions())?;
            }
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
                    .hint("Change `worktrees.setup` in crew/crew.toml, then go on with `crewbook resume`.")
                    .into());
            }
            tree.restore("HEAD").and_then(|()| self.replay_edits(&tree))?;
            stage.note(&format!("{made}/{times}"), &(), Vec::new())?;
        }
        Ok(Site { tree, terms })
    }

    pub(super) fn additions(&self) -> Additions {
        Additions::new(&self.stage.workshop, self.stage.task.as_str())
    }

    /// Keeps what a task installed for later worktrees, if its work declares a dependency. With a
    /// set-up command, each worktree installs for itself.
    pub(super) fn hand_on_packages(&self, site: &Site, from: &str, commit: &str) -> Result<()> {
        let changed = self.repository.changed(from, commit)?;
        if self.stage.opened.config.worktrees.setup.is_none()
            && changed.iter().any(|path| Additions::are_declared_in(path))
        {
            site.tree.hand_on(&self.additions())?;
        }
        Ok(())
    }

    /// Removes a merged task's worktree, unless it holds work that no commit does.
    pub(super) fn clear_away(&self, name: &str) -> Result<()> {
        let tree = self.tree(name);
        if tree.exists() && !self.work_in_submodules(&tree)?.is_empty() {
            return Ok(());
        }
        tree.remove()
    }

    /// Commits what there is of a dropped task's work, and gives its line in the report.
    pub(super) fn clear_dropped(&self, slot: &Slot) -> Pending<String> {
        let (stage, name) = (self.stage, slot.name());
        let kept: String = stage.once(&format!("{name}/dropped"), || {
            let tree = self.tree(&name);
            let Some(start) = stage.noted::<String>(&format!("{name}/start"))? else {
                return Ok(String::new());
            };
            let _lock = tree.exists().then(|| self.when_still(&tree)).transpose()?;
            if tree.exists() {
                self.work_in_line(&name)?.map_or(Ok(()), |work| tree.restore(&work))?;
                tree.commit(&[&start], &message(&slot.task, false))?;
            }
            let kept = self.keep_unless_empty(&tree, &start)?;
            if tree.exists() && self.work_in_submodules(&tree)?.is_empty() {
                tree.erase();
            }
            Ok(kept)
        })?;
        Ok(format!("- {}: {}{kept}", slot.task.id, self.plan.fate(slot)))
    }

    /// Waits for the end of a cancelled task's command, which holds the lock until then.
    fn when_still(&self, tree: &Tree) -> Result<WriteLock> {
        let workplace = self.stage.project().in_tree(&tree.project_folder())?;
        loop {
            match WriteLock::try_take(&workplace, &self.stage.opened.owner)? {
                Some(lock) => return Ok(lock),
                None => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    /// Removes a tree and its branch if they hold no work. Otherwise says where that is.
    pub(super) fn keep_unless_empty(&self, tree: &Tree, start: &str) -> Result<String> {
        let is_changed = match self.repository.tip(&tree.branch()) {
            Ok(tip) => !self.repository.changed(start, &tip)?.is_empty(),
            Err(_) => false,
        };
        // An edit may be where no commit holds it: in a submodule, or in what git ignores.
        if is_changed || !self.edited(tree, |edit| !edit.is_by_check())?.is_empty() {
            return Ok(format!(", and kept on {}", tree.branch()));
        }
        tree.remove().map(|()| String::new())
    }

    /// What agents changed in submodules, as opposed to what checks left there.
    fn work_in_submodules(&self, tree: &Tree) -> Result<BTreeSet<RelPath>> {
        let changes = tree.changes_in_submodules()?;
        if changes.is_empty() {
            return Ok(BTreeSet::new());
        }
        let mut edited = self.edited(tree, |edit| !edit.is_by_check())?;
        edited.retain(|path| changes.iter().any(|changed| path.as_ref().starts_with(changed)));
        Ok(edited)
    }

    fn edited(&self, tree: &Tree, counts: fn(&Edit) -> bool) -> Result<BTreeSet<RelPath>> {
        let place = Some(tree.place()?);
        self.stage.look(|run| {
            let is_here =
                |edit: &Edit| run.task(edit.by).is_ok_and(|task| task.order.terms.tree == place);
            let edits = run.edits.iter().filter(|edit| counts(edit) && is_here(edit));
            Ok(edits.flat_map(|edit| &edit.changes).map(|change| change.path.clone()).collect())
        })
    }

    /// What git ignores would go with the worktree. Of what commands made, only the plan can tell
    /// work from build output.
    pub(super) fn all_committed(
        &self,
        site: &Site,
        task: &Item,
        commit: &str,
    ) -> Result<Judged<()>> {
        let folder = site.tree.project_folder();
        let stranded = self.work_in_submodules(&site.tree)?;
        if !stranded.is_empty() {
            let why = format!(
                "A submodule holds {}, so this repository cannot commit the change. Take it back, \
                 or make it outside the submodule. Until then it stays in {}.",
                text::list(stranded),
                folder.display()
            );
            return Ok(Err(Fault::new(Failure::FailedCheck, why)));
        }
        let mut written = self.edited(&site.tree, |edit| !edit.by_command)?;
        written.extend(task.files.iter().filter_map(|file| file.clone().try_into().ok()));
        let submodules = site.tree.submodule_folders()?;
        written.retain(|path| !submodules.iter().any(|folder| path.as_ref().starts_with(folder)));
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
