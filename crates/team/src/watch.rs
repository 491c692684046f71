//! Journals what a command changed, and holds for the owner what it had no right to change.

use std::path::Path;
use std::sync::Arc;

use crewbook_folder::accepted::Guard;
use crewbook_folder::change::{Change, Version};
use crewbook_folder::journal::Fact;
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::snapshot::Snapshot;
use crewbook_folder::step::Step;
use crewbook_folder::{ErrorKind, Hash, Result, text};
use crewbook_gate::{Action, Place, Tool, Verdict};
use crewbook_workplace::{self as workplace, CutOff, WriteLock};

pub use crate::deprecated::watch::*;
use crate::{Assignment, OpenProject, mentions, rules};

/// A tree's write lock, with the journal in which its holder answers for changes.
pub struct WriteAccess {
    opened: Arc<OpenProject>,
    pub lock: WriteLock,
}

/// A command whose changes are yet to be journalled.
pub struct Watch<'a> {
    access: &'a WriteAccess,
    pub tree: workplace::Watch<'a>,
    /// `None` in a worktree, whose rules are in force nowhere.
    guard: Option<Guard>,
}

impl Watch<'_> {
    /// Puts back what the command changed in the rules. A later write there is not taken for its own.
    pub fn conclude(&mut self, changes: &[Change]) -> Result<()> {
        self.guard.take().map_or(Ok(()), |guard| guard.conclude(changes))
    }

    /// Journals the command's changes, and `outcome` in the same transaction.
    pub fn record(mut self, changes: Vec<Change>, outcome: Option<Fact>) -> Result<()> {
        self.conclude(&changes)?;
        self.access.record(&self.tree.launch, changes, outcome)
    }

    #[deprecated = "use `record`, with the changes that the workplace gave"]
    pub fn close(self, outcome: Fact) -> Result<()> {
        let changes = self.tree.changes_now()?;
        self.record(changes, Some(outcome))
    }
}

impl WriteAccess {
    /// `None` while another task has it. What a command that was cut off left is settled first.
    pub fn try_take(opened: &Arc<OpenProject>) -> Result<Option<Self>> {
        let Some(lock) = WriteLock::try_take(opened.workplace(), &opened.owner)? else {
            return Ok(None);
        };
        let access = Self { opened: Arc::clone(opened), lock };
        opened.accepted_rules().recover()?;
        if let Some(CutOff { launch, mut changes, touched_since }) = access.lock.cut_off()? {
            changes.retain_mut(|change| {
                if !touched_since.contains(&change.path) {
                    return true;
                }
                // Perhaps the command touched it too. Undo will ask for `--force`.
                change.after =
                    change.after.map(|_| Version::Unkept { stamp: Hash::of("in doubt") });
                change.path.protection().is_none() && may_have_changed(&launch.command, change)
            });
            access.record(&launch, changes, None)?;
        }
        if !opened.is_tree() {
            rules::report_strays(opened)?;
        }
        Ok(Some(access))
    }

    /// `before` is the latest snapshot. `launched` is journalled before the command can change anything.
    pub fn begin(
        &self,
        before: Snapshot,
        launch: workplace::Launch,
        launched: Option<Fact>,
    ) -> Result<Watch<'_>> {
        let (run, task) = (launch.run, launch.task);
        let opened = &self.opened;
        opened.load_rules();
        let guard = || opened.accepted_rules().guard(opened.instructions(), &launch.shielded);
        let guard = (!opened.is_tree()).then(guard).transpose()?;
        let announce = || match launched {
            Some(fact) => {
                self.opened.with_journal(|journal| journal.commit(run, vec![fact.on(task)]))
            }
            None => Ok(()),
        };
        Ok(Watch { access: self, tree: self.lock.watch(before, launch, announce)?, guard })
    }

    fn record(
        &self,
        workplace::Launch { run, task, step, command, .. }: &workplace::Launch,
        mut changes: Vec<Change>,
        outcome: Option<Fact>,
    ) -> Result<()> {
        let (opened, project) = (&self.opened, self.opened.workplace());
        // The guard has dealt with these already.
        let to_rules =
            if opened.is_tree() { Vec::new() } else { opened.accepted_rules().unreported()? };
        changes.retain(|change| to_rules.iter().all(|rule| rule.path != change.path));
        let uncovering = rules::uncovering(opened, &changes);
        opened.with_journal(|journal| {
            // The journal may have been removed since the command was cut off.
            let Ok(state) = journal.run(*run) else { return Ok(()) };
            if outcome.is_none()
                && state.edits.iter().any(|edit| edit.by == *task && edit.step == *step)
            {
                return Ok(());
            }
            let profile =
                state.task(*task).ok().and_then(|task| opened.roster().get(&task.order.agent));
            let agent = profile
                .filter(|_| !Step::named(step).is_check())
                .map(|profile| Assignment::new(opened, *run, *task, profile));
            let forbidden = |change: &Change| {
                let write = Action::Write(Tool::Bash, Place::Inside(change.path.clone()));
                let denied = || {
                    agent.as_ref().is_some_and(|agent| {
                        !matches!(
                            agent.permissions().decide(state, &write, &[], true),
                            Ok(Verdict::Allow)
                        )
                    })
                };
                let is_kept = |version: Option<Version>| {
                    version.is_none_or(|version| version.blob().is_some())
                };
                is_kept(change.before)
                    && (change.path.protection().is_some()
                        || opened.instructions().depend_on(&change.path)
                        || uncovering.contains(&change.path)
                        || (is_kept(change.after) && denied()))
            };
            let (barred, changes): (Vec<Change>, Vec<Change>) =
                changes.into_iter().partition(forbidden);
            let mut held = [to_rules, barred.clone()].concat();
            held.sort_by(|a, b| a.path.cmp(&b.path));

            let mut restore: Vec<Change> = barred.iter().map(Change::reversed).collect();
            restore.sort_by_key(|change| change.after.is_some());
            let mut facts = vec![Fact::Changed { step: step.clone(), changes, by_command: true }];
            if !held.is_empty() && project.home().is_some() {
                // The owner could only approve it into a worktree that is soon gone.
                let (target, reason) = (
                    text::headline(command, 200),
                    format!(
                        "its change to {} was taken back",
                        text::list(held.iter().map(|change| &change.path))
                    ),
                );
                facts.push(Fact::Refused {
                    step: step.clone(),
                    tool: Tool::Bash.name().to_owned(),
                    target,
                    rule: "governed".to_owned(),
                    reason,
                    observed: false,
                });
            } else if !held.is_empty() {
                let subject = Subject::Change {
                    command: text::clip(command, 2000).into_owned(),
                    changes: held,
                };
                facts.push(Fact::Asked { question: Question::new(step, subject) });
            }
            let events = facts.into_iter().chain(outcome).map(|fact| fact.on(*task)).collect();
            let seq = journal.seq();
            let made = opened.commit_work(journal, *run, events, restore);
            if opened.is_tree() || journal.seq() == seq {
                return made;
            }
            // It is committed. A restore that failed is tried again from here on.
            opened.accepted_rules().reported(if made.is_ok() { &[] } else { &barred })?;
            made.or_else(
                |error| if error.kind == ErrorKind::DiskFull { Err(error) } else { Ok(()) },
            )
        })?;
        self.lock.settle()
    }
}

/// Whether the command names the file or, for one that is gone, its folder or a pattern.
fn may_have_changed(command: &str, Change { path, after, .. }: &Change) -> bool {
    let mut places = path.as_ref().ancestors().filter_map(Path::to_str).filter(|at| !at.is_empty());
    mentions::names(command, path.name())
        || mentions::names(command, path.as_str())
        || (after.is_none()
            && (command.contains('*') || places.any(|folder| mentions::names(command, folder))))
}
