//! The checks and the proof that a task owes: journalled, and with the owner asked where need be.

use std::collections::HashMap;

use crewbook_folder::change::Change as FileChange;
use crewbook_folder::config::Check;
use crewbook_folder::journal::{CheckResult, Fact};
use crewbook_folder::question::Grant;
use crewbook_folder::signal::{self, Payload};
use crewbook_folder::step::Step;
use crewbook_folder::{Context, Error, Id, RelPath, Result};
use crewbook_gate::Outcome;
use crewbook_gate::sandbox::Level;
use crewbook_gate::shell::Script;
use crewbook_plans::{CHECK_RESULT, CheckOrder};
use crewbook_proof::{Baseline, Change, Ending, Proof, Runner, Trial, Variant, Verdict, prove};
use crewbook_runner::Rest;
use crewbook_team::checks::{self, Obligation, Proved, Standing, WAY_OUT, Work};
use crewbook_team::watch::WriteAccess;
use crewbook_team::{Claim, Clearance, Consent, notes};
use crewbook_workplace::Installs;
use crewbook_workplace::git::Repository;
use jiff::Timestamp;

use super::baselines::{Baselines, Place};
use super::bench::{Attempt, Bench, Setting};
use super::change;
use crate::active::ActiveTask;

/// Why a proof stops short.
enum Halt {
    /// For the owner's answer.
    Waiting,
    Trouble(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Trouble(error)
    }
}

/// `None` while it waits.
fn so_far<T>(outcome: Result<T, Halt>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Halt::Waiting) => Ok(None),
        Err(Halt::Trouble(error)) => Err(error),
    }
}

impl ActiveTask {
    /// Runs the checks that have no baseline yet, before `path` changes. `Some` means that the owner
    /// must first allow one.
    pub(crate) async fn take_baselines(
        &self,
        access: &WriteAccess,
        path: &RelPath,
    ) -> Result<Option<Outcome>> {
        let (baselines, run) = (self.baselines(), self.assignment.run);
        for check in self.assignment.completion().baselines_due(Some(path))? {
            let mut tree = access.lock.digest().await?.to_string();
            let mut events = Vec::new();
            if baselines.get(&check, &tree).is_none() {
                let Some((trial, changes)) =
                    so_far(self.check(access, &check, "for a baseline").await)?
                else {
                    return Ok(Some(Outcome::Waiting));
                };
                // The next run will meet the tree with the files that the check leaves in it.
                if only_creates(&changes) {
                    tree = access.lock.digest().await?.to_string();
                }
                baselines.put(&check, &tree, &trial, Place::Checkout);
                let fact = Fact::Baseline { check: check.name.clone(), result: (&trial).into() };
                events.push(fact.on(self.assignment.task));
            }
            events.push(notes::base_of(&check).fact(&tree).on(run));
            self.assignment.with_journal(|journal| journal.commit(run, events))?;
        }
        Ok(None)
    }

    pub(crate) async fn finish(&self, step: &str, mut claim: Claim) -> Result<Outcome> {
        if let Clearance::Stopped(instead) = self.assignment.completion().clear(step, &mut claim)? {
            return Ok(instead);
        }
        // Settles what an interrupted command changed.
        WriteAccess::try_take(&self.crewbook.opened)?;
        if self.assignment.completion().obligation(&claim)?.is_none() {
            self.note_ignored().await?;
        }
        if self.assignment.completion().obligation(&claim)?.is_none() {
            return self.assignment.completion().finish(step, claim, "");
        }
        // Held until the claim is judged, so that no other task changes what was checked.
        let access = self.crewbook.write_access().await?;
        let mut failures = String::new();
        if let Some(owed) = self.assignment.completion().obligation(&claim)? {
            // A server that the agent left running could hold a port that the tests need.
            self.crewbook.dismiss(|task| task == self.assignment.task);
            let Some(proof) = so_far(self.prove(&access, &owed).await)? else {
                return Ok(Outcome::Waiting);
            };
            failures = self.outputs_of(&proof)?;
            self.assignment.with_journal(|journal| {
                let record = Proved::record(journal.run(self.assignment.run)?, proof);
                journal.commit(self.assignment.run, vec![record])
            })?;
        }
        self.assignment.completion().finish(step, claim, &failures)
    }

    /// The journal does not see what a command does inside ignored folders.
    async fn note_ignored(&self) -> Result<()> {
        let (opened, assignment) = (&self.crewbook.opened, &self.assignment);
        let (has_run_commands, began) = assignment.with_run(|run| {
            let task = run.task(assignment.task)?;
            Ok((!task.commands.is_empty() && !task.order.terms.read_only, task.created))
        })?;
        let may_owe = assignment.agent.can_write() && !opened.config.checks.is_empty();
        if !has_run_commands || !may_owe || opened.is_tree() {
            return Ok(());
        }
        let nothing = change::from_journal(opened.workplace(), &[]);
        if self.with_ignored(nothing, began).await?.ignored.is_empty() {
            return Ok(());
        }
        assignment.record(notes::CHANGED_IGNORED.fact(&true))
    }

    async fn with_ignored(&self, mut change: Change, since: Timestamp) -> Result<Change> {
        let (tree, installs) = (self.crewbook.opened.workplace().clone(), self.installs()?);
        let look = move || {
            change::add_ignored(&mut change, &tree, since, installs);
            change
        };
        tokio::task::spawn_blocking(look).await.cannot("look at ignored files")
    }

    /// A check or a proof that is a task of its own.
    pub(crate) async fn check_alone(&self, order: &CheckOrder) -> Result<Rest> {
        let access = self.crewbook.write_access().await?;
        let Some((fact, has_passed, summary)) = so_far(self.carry_out(&access, order).await)?
        else {
            return Ok(Rest::Waiting);
        };
        self.assignment.with_journal(|journal| {
            let (run, task) = (journal.run(self.assignment.run)?, self.assignment.task);
            let ending = if has_passed { signal::Ending::Done } else { signal::Ending::Blocked };
            let payload = Payload { summary, ..Payload::default() };
            let end = crewbook_team::finished(run, run.task(task)?, ending, payload, None);
            journal.commit(self.assignment.run, vec![fact.on(task), end]).map(|()| Rest::Finished)
        })
    }

    /// Gives what to keep of it, whether it passed, and its summary.
    async fn carry_out(
        &self,
        access: &WriteAccess,
        order: &CheckOrder,
    ) -> Result<(Fact, bool, String), Halt> {
        let check = match order {
            CheckOrder::Prove(owed) => {
                let proof = self.prove(access, owed).await?;
                let receipt = proof.receipt(&owed.asked, &owed.claims);
                let (has_passed, mut summary) =
                    (receipt.verdict != Verdict::Failed, receipt.to_string());
                if !has_passed {
                    summary += &format!("\n\n{WAY_OUT}{}", self.outputs_of(&proof)?);
                }
                return Ok((Standing { receipt, is_held: false }.fact(), has_passed, summary));
            }
            CheckOrder::Baseline { check, .. } | CheckOrder::Run(check) => check,
        };
        let (trial, _) = self.check(access, check, "").await?;
        if let CheckOrder::Baseline { tree, .. } = order {
            self.baselines().put(check, tree, &trial, Place::Worktree);
        }
        let value = serde_json::json!(CheckResult::from(&trial));
        let summary = match trial.has_passed() {
            true => format!("`{}` passed.", check.command),
            false => format!("`{}` failed.\n{}", check.command, trial.output),
        };
        Ok((Fact::Noted { name: CHECK_RESULT.to_owned(), value }, trial.has_passed(), summary))
    }

    /// The failed checks' output for an agent to read, with what is known of each failure.
    fn outputs_of(&self, proof: &Proof) -> Result<String> {
        let shown = |(command, output): &(String, String)| {
            Ok(format!("\n\n$ {command}\n{output}{}", self.assignment.briefer().advise(output)?))
        };
        proof.failures.iter().map(shown).collect()
    }

    async fn prove(
        &self,
        access: &WriteAccess,
        Obligation { demands, work, .. }: &Obligation,
    ) -> Result<Proof, Halt> {
        let (opened, workshop) = (&self.crewbook.opened, self.crewbook.machine.workshop());
        let tree = opened.workplace();
        let (mut change, trees, since);
        match work {
            Work::InPlace => {
                let (changes, began) = self
                    .assignment
                    .with_run(|run| Ok((checks::changes_in_place(run), run.root().created)))?;
                (change, since) = (change::from_journal(tree, &changes), Some(began));
                trees = Trees::InPlace(changes);
            }
            Work::Commits { from, to, since: moment } => {
                let repository = Repository::find(&workshop, opened.project())
                    .ok_or_else(|| Error::failed("the project's git repository is gone"))?;
                let paths = repository.changed(from, to)?;
                change = change::from_commit(&repository, tree, from, paths, &format!("{to:.8}"))?;
                (trees, since) =
                    (Trees::Commits(repository.tree_of(from)?, repository.tree_of(to)?), *moment);
            }
        }
        if let Some(moment) = since.filter(|_| !demands.is_empty()) {
            change = self.with_ignored(change, moment).await?;
        }
        let passed = self.spread(demands).await?;
        let runner = TaskRunner { active: self, access, change: &change, trees, passed };
        prove(&change, demands, &runner).await
    }

    /// Whether an agent has run an installer in this run.
    fn installs(&self) -> Result<Installs> {
        let commands = self.assignment.with_run(|run| {
            let commands = run.tasks.iter().flat_map(|task| &task.commands);
            Ok(Vec::from_iter(commands.map(|command| command.text.clone())))
        })?;
        let resolver = self.crewbook.opened.resolver();
        let installs =
            commands.iter().any(|text| Script::survey(text, resolver, Level::None).connects());
        Ok(if installs { Installs::Expected } else { Installs::Unexpected })
    }

    pub(super) fn bench(&self) -> Bench<'_> {
        let (opened, machine) = (&self.crewbook.opened, &self.crewbook.machine);
        Bench {
            project: opened.project(),
            machine,
            config: &opened.config,
            workplace: self.workplace(),
            task: Some(self),
        }
    }

    fn baselines(&self) -> Baselines<'_> {
        let place = if self.crewbook.opened.is_tree() { Place::Worktree } else { Place::Checkout };
        Baselines { bench: self.bench(), work: self.assignment.run, place }
    }

    /// Runs it in this task's tree, until it has all that the owner will allow. Gives what it changed too.
    async fn check(
        &self,
        access: &WriteAccess,
        check: &Check,
        why: &str,
    ) -> Result<(Trial, Vec<FileChange>), Halt> {
        // With no sandbox, even a trusted check would run the agent's code with the owner's rights.
        if self.sandbox().level == Level::None {
            let unconfined = Grant::Script(check.command.clone());
            let reason = "no sandbox confines checks on this machine";
            match self.assignment.permissions().clear_check(check, unconfined, reason)? {
                Clearance::Stopped(Outcome::Waiting) => return Err(Halt::Waiting),
                Clearance::Stopped(_) => return Ok((Trial::bare(Ending::Forbidden), Vec::new())),
                Clearance::Allowed => {}
            }
        }
        self.show(format!("runs the check `{}` {why}", check.name).trim_end());
        let (bench, opened) = (self.bench(), &self.crewbook.opened);
        let (mut grants, protected) =
            (self.grants_for(check)?, Vec::from_iter(opened.imported_files()));
        loop {
            let setting =
                Setting { protected: &protected, ..Setting::new(opened.workplace(), &grants) };
            let prepared = bench.prepare(check, &setting)?;
            let mut launch = self.launch_of(&Step::of_check(Id::random()), &prepared.job);
            launch.command.clone_from(&check.command);
            let before = access.lock.snapshot_aside().await?;
            match self.assignment.permissions().clear_shortage(&before)? {
                Clearance::Stopped(Outcome::Waiting) => return Err(Halt::Waiting),
                Clearance::Stopped(_) => return Ok((Trial::bare(Ending::Forbidden), Vec::new())),
                Clearance::Allowed => {}
            }
            let watch = access.begin(before, launch, None)?;
            let Attempt { trial, obstacle, changes } =
                bench.attempt(check, &setting, prepared, Some(&watch.tree)).await?;
            watch.record(changes.clone(), None)?;
            if let Some(obstacle) = obstacle {
                let is_news = obstacle.grants.iter().any(|grant| !grants.contains(grant));
                match self.assignment.permissions().ask_about_obstacle(check, &obstacle)? {
                    Consent::Pending => return Err(Halt::Waiting),
                    Consent::Given if is_news => {
                        grants.extend(obstacle.grants);
                        continue;
                    }
                    Consent::Given | Consent::Refused => {}
                }
            }
            self.show_trial(&check.name, &trial);
            self.note_failure(check, &trial)?;
            return Ok((trial, changes));
        }
    }

    pub(super) fn grants_for(&self, check: &Check) -> Result<Vec<Grant>> {
        let mut grants = self.assignment.permissions().opened_for_check(check)?;
        if self
            .assignment
            .with_run(|run| Ok(run.task(self.assignment.task)?.order.terms.network))?
        {
            grants.push(Grant::Network(check.command.clone()));
        }
        Ok(grants)
    }

    /// A check's first failure is the one that the task is there to fix.
    fn note_failure(&self, check: &Check, trial: &Trial) -> Result<()> {
        let failure = notes::failure_of(&check.name);
        let is_known = |run: &crewbook_folder::run::Run| {
            Ok(run.task(self.assignment.task)?.note(&failure).is_some())
        };
        if trial.has_passed() || !trial.is_telling() || self.assignment.with_run(is_known)? {
            return Ok(());
        }
        self.assignment.record(failure.fact(&trial.output))
    }
}

fn only_creates(changes: &[FileChange]) -> bool {
    changes.iter().all(|change| change.before.is_none_or(|before| before.blob().is_none()))
}

/// How to name the base's files and the result's.
enum Trees {
    InPlace(Vec<FileChange>),
    Commits(String, String),
}

struct TaskRunner<'a> {
    active: &'a ActiveTask,
    access: &'a WriteAccess,
    change: &'a Change,
    trees: Trees,
    /// The commands that have already passed on a copy of the result.
    passed: HashMap<String, Trial>,
}

impl TaskRunner<'_> {
    fn base(&self, check: &Check) -> Result<String> {
        match &self.trees {
            Trees::Commits(base, _) => Ok(base.clone()),
            Trees::InPlace(changes) => {
                let noted = self
                    .active
                    .assignment
                    .with_run(|run| Ok(run.root().note(&notes::base_of(check))))?;
                match noted {
                    Some(tree) => Ok(tree),
                    None => {
                        let tree = self.active.crewbook.opened.workplace();
                        Ok(self.access.lock.snapshot()?.digest(tree, changes).to_string())
                    }
                }
            }
        }
    }
}

impl Runner for TaskRunner<'_> {
    type Error = Halt;

    async fn on_result(&self, check: &Check) -> Result<Trial, Halt> {
        if let Some(trial) = self.passed.get(&check.command) {
            self.active.show_trial(&check.name, trial);
            return Ok(trial.clone());
        }
        let (trial, changes) = self.active.check(self.access, check, "on its work").await?;
        let baselines = self.active.baselines();
        // This result is the next change's base.
        if self.change.ignored.is_empty() && only_creates(&changes) && trial.is_telling() {
            let tree = match &self.trees {
                Trees::Commits(_, result) => result.clone(),
                Trees::InPlace(_) => self.access.lock.digest().await?.to_string(),
            };
            baselines.put(check, &tree, &trial, baselines.place);
        }
        if matches!(self.trees, Trees::InPlace(_)) {
            let result = (&trial).into();
            self.active.assignment.record(Fact::Checked { check: check.name.clone(), result })?;
        }
        Ok(trial)
    }

    async fn on_copy(&self, check: &Check, variant: &Variant) -> Result<Trial, Halt> {
        self.active.show(&format!("runs the check `{}` on a copy, to compare", check.name));
        let (tree, grants) =
            (self.active.crewbook.opened.workplace(), self.active.grants_for(check)?);
        Ok(self.active.bench().run_variant(check, tree, variant, &grants).await?)
    }

    fn baseline(&self, check: &Check) -> Option<Baseline> {
        self.active.baselines().get(check, &self.base(check).ok()?)
    }

    fn keep_baseline(&self, check: &Check, trial: &Trial) -> Result<Baseline, Halt> {
        if matches!(self.trees, Trees::InPlace(_)) {
            self.active.note_failure(check, trial)?;
            self.active
                .assignment
                .record(Fact::Baseline { check: check.name.clone(), result: trial.into() })?;
        }
        Ok(self.active.baselines().put(check, &self.base(check)?, trial, Place::Mirror))
    }
}
