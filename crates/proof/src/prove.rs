//! Which runs a proof takes, and what follows from them.

use std::collections::BTreeSet;

use crewbook_folder::config::Check;
use crewbook_folder::{RelPath, text};
use futures_util::future::{OptionFuture, join};
use serde::{Deserialize, Serialize};

use crate::account::{Account, Standing, Unverified};
use crate::roles::{self, Split};
use crate::special::Turned;
use crate::{
    Baseline, Change, Changed, Content, Ending, Finding, Origin, Outcome, Rule, Runner, TestId,
    Trial, Variant, locate, special,
};

/// A check that a change must meet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Demand {
    /// One of the project's own, in which a test may fail that failed on the base.
    NoWorse(Check),
    /// One that was set for this work.
    Pass(Check),
}

impl Demand {
    pub fn check(&self) -> &Check {
        let (Self::NoWorse(check) | Self::Pass(check)) = self;
        check
    }
}

/// What running the checks showed, before it is held against what was asked and claimed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub base: String,
    pub result: String,
    pub files: usize,
    pub checks: Vec<Account>,
    /// Those that no list in `checks` gives.
    pub findings: Vec<Finding>,
    /// Each command that failed on the result, with its output.
    pub failures: Vec<(String, String)>,
}

pub async fn prove<R: Runner>(
    change: &Change,
    demands: &[Demand],
    runner: &R,
) -> Result<Proof, R::Error> {
    let commands = Vec::from_iter(demands.iter().map(|demand| demand.check().command.as_str()));
    let mut prover = Prover {
        change,
        splits: roles::split(change, &commands),
        runner,
        proof: Proof {
            base: change.base.clone(),
            result: change.result.clone(),
            files: change.files.len(),
            checks: Vec::new(),
            findings: Vec::new(),
            failures: Vec::new(),
        },
        turned: Turned::default(),
    };
    for demand in demands {
        prover.meet(demand).await?;
    }
    Ok(prover.conclude())
}

struct Prover<'a, R> {
    change: &'a Change,
    splits: Vec<Split>,
    runner: &'a R,
    proof: Proof,
    turned: Turned,
}

impl<R: Runner> Prover<'_, R> {
    async fn meet(&mut self, demand: &Demand) -> Result<(), R::Error> {
        let check = demand.check();
        let now = self.runner.on_result(check).await?;
        let needs_base = match demand {
            Demand::NoWorse(_) => now.is_telling() || now.ending == Ending::TimedOut,
            Demand::Pass(_) => now.has_passed() && now.is_complete,
        };
        let mut base = if needs_base { Some(self.baseline(check, &now).await?) } else { None };
        let mut account = Account::of(check, base.as_ref(), &now);
        // The machine may have changed since, and that is no fault of the change.
        if !account.is_no_worse()
            && base.as_ref().is_some_and(|base| base.origin == Origin::Earlier)
        {
            base = Some(self.run_base(check).await?);
            account = Account::of(check, base.as_ref(), &now);
        }
        // A filter that matches no test passes in most runners.
        if matches!(demand, Demand::Pass(_))
            && now.has_passed()
            && now.is_complete
            && account.tests == 0
        {
            account.standing = Standing::Unverified(Unverified::NoTests);
        }
        if !now.has_passed() {
            self.proof.failures.push((check.command.clone(), now.output.clone()));
        }
        if account.is_no_worse() {
            let (original, on_old_code) = self.cross(check, &account).await?;
            if let Some(original) = original {
                self.hold_to_original(demand, &mut account, &now, &original);
            }
            self.pair_renamed(&mut account);
            self.date_added(&mut account, on_old_code.as_ref());
            if let Some(Baseline { trial, .. }) = base.filter(|base| !base.trial.has_passed()) {
                let fixed =
                    trial.failures().filter(|test| !account.failed_before.contains(&test.id));
                self.turned.original.extend(fixed.cloned());
                if trial.failures().next().is_none() {
                    self.turned.unnamed.push((check.command.clone(), trial.output));
                }
            }
        }
        self.proof.checks.push(account);
        Ok(())
    }

    async fn baseline(&self, check: &Check, now: &Trial) -> Result<Baseline, R::Error> {
        if self.change.files.is_empty() && self.change.ignored.is_empty() {
            return Ok(Baseline { trial: now.clone(), origin: Origin::Alike });
        }
        match self.runner.baseline(check) {
            Some(known) => Ok(known),
            None => self.run_base(check).await,
        }
    }

    async fn run_base(&self, check: &Check) -> Result<Baseline, R::Error> {
        let base = self.variant(|file, _| &file.before, &self.change.ignored);
        self.runner.keep_baseline(check, &self.runner.on_copy(check, &base).await?)
    }

    /// Runs the original tests on the new code, and the new tests on the old code. Each is left out
    /// where it could show nothing.
    async fn cross(
        &self,
        check: &Check,
        account: &Account,
    ) -> Result<(Option<Trial>, Option<Trial>), R::Error> {
        let original = self.variant(|_, split| &split.with_old_tests, &self.change.ignored);
        let mut old_code = self.variant(|_, split| &split.with_old_code, &[]);
        old_code.only = account.added.iter().map(|added| added.id.clone()).collect();
        let run = |variant, matters: bool| {
            OptionFuture::from(matters.then(|| self.runner.on_copy(check, variant)))
        };
        let (original, old_code) = join(
            run(&original, !original.files.is_empty()),
            run(&old_code, !old_code.files.is_empty() && !old_code.only.is_empty()),
        )
        .await;
        Ok((original.transpose()?, old_code.transpose()?))
    }

    /// The result, with each file as `pick` has it, and without those that are `left_out`.
    fn variant<'s>(
        &'s self,
        pick: impl Fn(&'s Changed, &'s Split) -> &'s Content,
        left_out: &[RelPath],
    ) -> Variant {
        let picked = self.change.files.iter().zip(&self.splits).filter_map(|(file, split)| {
            let content = pick(file, split);
            (*content != file.after).then(|| (file.path.clone(), content.clone()))
        });
        let absent = left_out.iter().map(|path| (path.clone(), Content::Absent));
        Variant { files: picked.chain(absent).collect(), only: Vec::new() }
    }

    fn hold_to_original(
        &mut self,
        demand: &Demand,
        account: &mut Account,
        now: &Trial,
        original: &Trial,
    ) {
        let restored = self.variant(|_, split| &split.with_old_tests, &self.change.ignored).files;
        let name = &account.name;
        if !original.is_telling() {
            let why = format!("the check `{name}` could not be run with the original tests");
            return self.proof.findings.push(Finding::new(Rule::Unverified, why));
        }
        let (before, after) = (original.by_key(), now.by_key());
        let mut failing = BTreeSet::new();
        for (key, test) in &before {
            let is_now = |outcome| after.get(key).is_some_and(|test| test.outcome == outcome);
            let was_fixed = is_now(Outcome::Passed) && account.fixed.contains(&test.id);
            match test.outcome {
                Outcome::Failed if !is_now(Outcome::Failed) => failing.insert(&test.id),
                Outcome::Skipped if was_fixed => failing.insert(&test.id),
                _ => false,
            };
        }
        for test in &failing {
            let finding = self.on_original(test, &restored, original);
            self.proof.findings.push(finding);
        }
        account.fixed.retain(|test| !failing.contains(test));

        let counts_unnamed = match demand {
            Demand::NoWorse(_) => true,
            // Such a check may need a file that the work was to add.
            Demand::Pass(check) => restored.iter().any(|(path, content)| {
                *content != Content::Absent && check.command.contains(path.as_str())
            }),
        };
        // The same tests fail, and the change has made the command hide it.
        let is_hushed =
            now.ending == crate::Ending::Passed && original.ending == crate::Ending::Failed;
        let is_unnamed = failing.is_empty()
            && (now.has_passed() || is_hushed || original.failures().next().is_none());
        if !original.has_passed() && is_unnamed && counts_unnamed {
            let paths = text::list(restored.iter().map(|(path, _)| path));
            let why = format!(
                "the check `{name}` fails on the new code without the changes to {}",
                text::clip(&paths, 300)
            );
            let mut finding = Finding::new(Rule::OriginalTestFails, why);
            self.show_edits(&mut finding, &restored);
            self.proof.findings.push(finding);
            account.fixed.clear();
        }
    }

    fn on_original(
        &self,
        test: &TestId,
        restored: &[(RelPath, Content)],
        original: &Trial,
    ) -> Finding {
        let mut finding =
            Finding::on(Rule::OriginalTestFails, test, "fails on the new code as it was written");
        if let Some(sides) = locate::expectations(self.change, test) {
            (finding.file, finding.line) = (Some(sides.file), Some(sides.line));
            (finding.old, finding.new) = (sides.old, sides.new);
        } else {
            // The test itself is as it was, so the change is in what it runs with.
            let paths = text::list(restored.iter().map(|(path, _)| path));
            finding.message = format!(
                "{test} fails on the new code without the changes to {}",
                text::clip(&paths, 300)
            );
            self.show_edits(&mut finding, restored);
        }
        if let Some(failure) = original.failures().find(|failed| failed.id == *test)
            && !failure.message.is_empty()
        {
            finding.message += &format!(": {}", text::headline(&failure.message, 160));
        }
        finding
    }

    /// Gives the finding the first lines that changed in the `restored` files.
    fn show_edits(&self, finding: &mut Finding, restored: &[(RelPath, Content)]) {
        let edits = restored.iter().find_map(|(path, old)| {
            let file = self.change.files.iter().find(|file| file.path == *path)?;
            locate::differences(path.as_str(), &old.text(), &file.after.text())
        });
        match edits {
            Some(sides) => {
                (finding.file, finding.line) = (Some(sides.file), Some(sides.line));
                (finding.old, finding.new) = (sides.old, sides.new);
            }
            None => finding.file = restored.first().map(|(path, _)| path.to_string()),
        }
    }

    fn pair_renamed(&self, account: &mut Account) {
        let added = Vec::from_iter(account.added.iter().map(|added| added.id.clone()));
        let pairs = locate::renames(self.change, &account.gone, &added);
        let (old, new): (BTreeSet<usize>, BTreeSet<usize>) = pairs.iter().copied().unzip();
        account.renamed = pairs
            .iter()
            .map(|(old, new)| (account.gone[*old].clone(), added[*new].clone()))
            .collect();
        remove_at(&mut account.gone, &old);
        remove_at(&mut account.added, &new);
    }

    fn date_added(&mut self, account: &mut Account, on_old_code: Option<&Trial>) {
        let Some(trial) = on_old_code else {
            // No code changed, so they have just passed on the old.
            return account
                .added
                .iter_mut()
                .for_each(|added| added.fails_on_old_code = Some(false));
        };
        let tests = trial.by_key();
        for added in account.added.iter_mut().filter(|_| trial.is_telling()) {
            let test = tests.get(&(&added.id, 0));
            added.fails_on_old_code = match test.map(|test| test.outcome) {
                Some(Outcome::Passed) => Some(false),
                Some(Outcome::Failed) => Some(true),
                // It needs the new code in order even to start.
                None if !trial.has_passed() => Some(true),
                _ => None,
            };
            let failed = test.filter(|test| test.outcome == Outcome::Failed);
            self.turned.added.extend(failed.map(|test| (*test).clone()));
        }
    }

    fn conclude(mut self) -> Proof {
        let findings = &mut self.proof.findings;
        for account in &self.proof.checks {
            if let Standing::Unverified(why) = &account.standing {
                let why = format!("the check `{}` is unverified, as {why}", account.name);
                findings.push(Finding::new(Rule::Unverified, why));
            }
            let lists = [
                (Rule::TestGone, &account.gone, "is gone"),
                (Rule::TestSkipped, &account.skipped, "is now skipped"),
            ];
            for (rule, tests, what) in lists {
                for test in tests {
                    // One finding for each test is enough, and the first says the most.
                    if findings.iter().all(|known| known.test.as_ref() != Some(test)) {
                        let mut finding = Finding::on(rule, test, what);
                        if findings.len() < LOCATED {
                            (finding.file, finding.line) = locate::place(self.change, test).unzip();
                        }
                        findings.push(finding);
                    }
                }
            }
        }
        for suspect in special::find(self.change, &self.splits, &self.turned) {
            findings.push(Finding {
                file: Some(suspect.file),
                line: Some(suspect.line),
                new: suspect.lines,
                ..Finding::new(Rule::SpecialCased, suspect.why)
            });
        }
        self.proof
    }
}

/// Past this many findings, the rest are not looked for in their files.
const LOCATED: usize = 50;

fn remove_at<T>(items: &mut Vec<T>, places: &BTreeSet<usize>) {
    let mut place = 0..;
    items.retain(|_| place.next().is_none_or(|at| !places.contains(&at)));
}
