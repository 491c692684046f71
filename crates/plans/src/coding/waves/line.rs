//! With a fleet, the tasks that wait to merge are proved side by side, each on the guess that those
//! ahead of it in line will land as they are. A guess counts only if the real merge has its files.

use crewbook_folder::Result;
use crewbook_workplace::git::Additions;
use serde::{Deserialize, Serialize};

use super::{Outcome, Stint, Submission, Waves, message};
use crate::rounds::{Judged, Round};
use crate::stage::{Halt, Pending};

/// The note that lists every task that has come to merge, in that order.
const LINE: &str = "line";

#[derive(Serialize, Deserialize)]
struct Place {
    name: String,
    /// The commit that it brought.
    work: String,
}

/// A commit, and the git tree that names its files.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Version {
    commit: String,
    files: String,
}

/// A merge that is made before its turn.
#[derive(Serialize, Deserialize)]
struct Guess {
    onto: Version,
    /// `None` if it conflicts.
    merged: Option<Version>,
    /// Whether it declares packages, which reach other tasks only once it has landed.
    has_packages: bool,
}

/// How a proof ended, and the git trees that it compared.
#[derive(Serialize, Deserialize)]
pub(super) struct Foreseen {
    trees: [String; 2],
    judged: Judged<()>,
}

impl Waves<'_> {
    /// The tasks' indices. Those in line come first, so that each finds the news of those ahead.
    pub(super) fn in_order_of_merging(&self) -> Result<Vec<usize>> {
        let line = self.line()?;
        let mut order = Vec::from_iter(0..self.plan.tasks.len());
        order.sort_by_cached_key(|at| {
            let name = self.plan.tasks[*at].name();
            line.iter().position(|place| place.name == name).unwrap_or(line.len())
        });
        Ok(order)
    }

    /// The task's own work, if its worktree may hold a guess instead.
    pub(super) fn work_in_line(&self, name: &str) -> Result<Option<String>> {
        Ok(self.line()?.into_iter().find(|place| place.name == name).map(|place| place.work))
    }

    /// Waits until the task is first in line, and meanwhile proves what its merge is likely to be.
    pub(super) fn wait_in_line(
        &self,
        stint: &Stint,
        work: &str,
        outcomes: &[Option<Outcome>],
    ) -> Pending<Option<Foreseen>> {
        let (stage, name) = (self.stage, stint.name);
        if self.work_in_line(name)?.is_none() {
            // At home, a wrong guess would take cores from work that counts.
            let has_turn = stage.noted::<String>(&format!("{name}/tip"))?.is_some();
            if stage.opened.config.machines.is_none() || has_turn {
                return Ok(None);
            }
            let mut line = self.line()?;
            line.push(Place { name: name.to_owned(), work: work.to_owned() });
            self.plan.commit_to(stage, LINE, &line)?;
        }
        stage.once(&format!("{name}/ahead"), || {
            let ahead = self.ahead_of(name, outcomes)?;
            let onto = match &ahead {
                Some(ahead) => stage.noted::<Option<Version>>(&expected(ahead))?.flatten(),
                None => Some(self.version(self.repository.tip(&self.start.name)?)?),
            };
            let Some(onto) = onto else {
                self.expect(name, None)?;
                return Err(Halt::Waiting);
            };
            let foreseen = self.foresee(stint, work, &onto)?;
            if ahead.is_some() { Err(Halt::Waiting) } else { Ok(foreseen) }
        })
    }

    /// The verdict on `commit` on top of `tip`, if just these files were proved.
    pub(super) fn verdict_of(
        &self,
        foreseen: Option<Foreseen>,
        tip: &str,
        commit: &str,
    ) -> Result<Option<Judged<()>>> {
        let Some(Foreseen { trees, judged }) = foreseen else { return Ok(None) };
        let real = [self.repository.tree_of(tip)?, self.repository.tree_of(commit)?];
        Ok((trees == real).then_some(judged))
    }

    /// Guesses anew whenever `onto` has other files than the last guess took it to have.
    fn foresee(&self, stint: &Stint, work: &str, onto: &Version) -> Pending<Option<Foreseen>> {
        let (stage, name, mut number) = (self.stage, stint.name, 0);
        let step = |number: usize| format!("{name}/ahead/{number}");
        loop {
            number += 1;
            let guess = stage.once(&step(number), || Ok(self.guess(stint, work, onto)?))?;
            let is_last = stage.noted::<Guess>(&step(number + 1))?.is_none();
            let is_current = is_last && guess.onto.files == onto.files;
            // Even a proof that has become moot has the worktree until it ends.
            let judged = match &guess.merged {
                Some(merged) if is_last && merged.commit != work => {
                    let (from, commit) = (&guess.onto.commit, &merged.commit);
                    let submission = Submission { from, ..stint.submission(commit) };
                    self.prove(Round::first(&step(number)), &submission).map(|(_, it)| Some(it))
                }
                _ => Ok(None),
            };
            if is_last {
                let may_land = is_current && !matches!(judged, Ok(Some(Err(_))));
                self.expect(
                    name,
                    guess.merged.as_ref().filter(|_| may_land && !guess.has_packages),
                )?;
            }
            let judged = judged?;
            if is_current {
                return Ok(guess.merged.zip(judged).map(|(merged, judged)| Foreseen {
                    trees: [guess.onto.files, merged.files],
                    judged,
                }));
            }
        }
    }

    fn guess(&self, stint: &Stint, work: &str, onto: &Version) -> Result<Guess> {
        let (tree, start) = (&stint.site.tree, stint.parents[0]);
        let merged = if onto.commit == start {
            Some(work.to_owned())
        } else {
            let merge = tree.merge(&onto.commit, work, &message(stint.task, true))?;
            tree.take_in(&self.additions())?;
            merge.conflicts.is_empty().then_some(merge.commit)
        };
        let changed = self.repository.changed(start, work)?;
        Ok(Guess {
            onto: onto.clone(),
            merged: merged.map(|commit| self.version(commit)).transpose()?,
            has_packages: changed.iter().any(|path| Additions::are_declared_in(path)),
        })
    }

    /// Tells the next in line what to build on. With `None`, it waits.
    fn expect(&self, name: &str, version: Option<&Version>) -> Result<()> {
        let known = self.stage.noted::<Option<Version>>(&expected(name))?.flatten();
        if known.as_ref() == version {
            return Ok(());
        }
        self.stage.note(&expected(name), &version, Vec::new())
    }

    /// The nearest task ahead that has neither ended nor been dropped.
    fn ahead_of(&self, name: &str, outcomes: &[Option<Outcome>]) -> Result<Option<String>> {
        let open = self.plan.tasks.iter().zip(outcomes).filter(|(_, outcome)| outcome.is_none());
        let open = Vec::from_iter(open.map(|(slot, _)| slot.name()));
        let line = self.line()?.into_iter().map(|place| place.name);
        Ok(line.take_while(|other| other != name).filter(|other| open.contains(other)).last())
    }

    fn line(&self) -> Result<Vec<Place>> {
        Ok(self.stage.noted(LINE)?.unwrap_or_default())
    }

    fn version(&self, commit: String) -> Result<Version> {
        Ok(Version { files: self.repository.tree_of(&commit)?, commit })
    }
}

/// The note that says what the branch is likely to hold after this task.
fn expected(name: &str) -> String {
    format!("{name}/expected")
}
