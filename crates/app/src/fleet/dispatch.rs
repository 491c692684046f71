//! Where a task's job runs: on the fleet if it can go there, and otherwise at home.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crewbook_folder::config::{Check, Otherwise};
use crewbook_folder::delay::{Delay, Next};
use crewbook_folder::journal::Fact;
use crewbook_folder::question::Grant;
use crewbook_folder::run::Run;
use crewbook_folder::{Error, Hash, RelPath, Result, text};
use crewbook_team::notes;
use crewbook_workplace::{Job, Ran, Watch};
use jiff::Timestamp;

use super::{Errand, News, link, needs};
use crate::Activity;
use crate::active::ActiveTask;

/// How long a task that waits for the fleet rests between tries.
const RETRY: Duration = Duration::from_secs(1);
/// How long tasks work at home before one tries the fleet again.
const RESPITE: Duration = Duration::from_secs(30);

/// What a job is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// A command that only reads.
    Reading,
    Command {
        step: &'a str,
    },
    /// `trial` tells this run of the check from the others of the same proof.
    Check {
        check: &'a Check,
        trial: Hash,
    },
}

pub(crate) struct Done {
    pub(crate) ran: Ran,
    /// `None` for home.
    pub(crate) machine: Option<String>,
}

impl Done {
    /// Where it ran, for a receipt. No machine can pass for home by its name.
    pub(crate) fn place(&self) -> String {
        match self.machine.as_deref() {
            None => "home".to_owned(),
            Some(name) if name.eq_ignore_ascii_case("home") => format!("a machine named {name}"),
            Some(name) => name.to_owned(),
        }
    }
}

impl ActiveTask {
    /// Runs the job to its end. Dropping the future ends it, wherever it is.
    pub(crate) async fn run(
        &self,
        job: &Job,
        purpose: Purpose<'_>,
        watch: Option<&Watch<'_>>,
    ) -> Result<Done> {
        let sent = if self.can_go(job, purpose) { self.send(job, purpose).await? } else { None };
        if self.is_setup(purpose) && self.crewbook.has_fleet() {
            self.note_lack_of_setup(sent.is_some())?;
        }
        if let Some(mut done) = sent {
            if let Some(watch) = watch {
                done.ran.changes = watch.changes().await?;
            }
            return Ok(done);
        }
        if !matches!(purpose, Purpose::Reading) {
            self.set_up_at_home(job).await?;
        }
        Ok(Done { ran: self.workplace().run(job, watch).await?, machine: None })
    }

    /// Whether this task works in a worktree whose jobs may go out.
    pub(crate) fn uses_fleet(&self) -> bool {
        let is_free = |run: &Run| {
            let order = &run.task(self.assignment.task)?.order;
            let plan = order.parent.and_then(|parent| run.task(parent).ok());
            let kept = plan.and_then(|plan| plan.note(&notes::KEPT_AT_HOME));
            Ok(order.terms.tree.is_some() && order.terms.tree != kept)
        };
        self.crewbook.has_fleet() && self.assignment.with_run(is_free).unwrap_or(false)
    }

    /// How many of this task's jobs the fleet could run at once. None while it is out of reach.
    pub(crate) async fn fleet_slots(&self) -> usize {
        let is_kept = !needs::settings_for_home(&self.crewbook.opened.config).is_empty();
        if !self.uses_fleet() || is_kept || self.crewbook.fleet.missed().is_some() {
            return 0;
        }
        let members = async { self.crewbook.link().await?.members().await }.await;
        let fit = members.into_iter().flatten().filter(|member| member.is_fit);
        fit.fold(0, |all, member| all.saturating_add(member.slots))
    }

    fn can_go(&self, job: &Job, purpose: Purpose) -> bool {
        if !self.uses_fleet() {
            return false;
        }
        let opened = &self.crewbook.opened;
        let settings = needs::settings_for_home(&opened.config);
        if !settings.is_empty() {
            if !self.crewbook.fleet.has_explained_settings.swap(true, Ordering::Relaxed) {
                let settings = text::list(settings);
                self.notify(&format!("Commands stay at home, because of {settings}."));
            }
            return false;
        }
        let is_free = match purpose {
            Purpose::Reading => false,
            Purpose::Command { .. } => !self.workplace().serves(self.assignment.task),
            // Git usually ignores a report, so it would not come home.
            Purpose::Check { check, .. } => check.report.is_none(),
        };
        is_free && !needs::needs_home(job, &opened.resolver().home)
    }

    /// `None` if the fleet is out of reach, and the owner would rather have it run at home.
    async fn send(&self, job: &Job, purpose: Purpose<'_>) -> Result<Option<Done>> {
        let config = &self.crewbook.opened.config;
        let is_repeatable =
            matches!(purpose, Purpose::Check { .. }) || !job.confinement.is_online();
        let (step, was_sent) = match purpose {
            Purpose::Command { step } => {
                (Some(step), self.assignment.permissions().is_sent_out(step)?)
            }
            Purpose::Reading | Purpose::Check { .. } => (None, false),
        };
        // What an earlier process sent may have run, and then must not run at home as well.
        let may_stay = (is_repeatable || !was_sent)
            && config.machines.as_ref().is_some_and(|fleet| fleet.otherwise == Otherwise::Home);
        let missed = *self.crewbook.fleet.missed();
        if may_stay && !was_sent && missed.is_some_and(|at| at.elapsed() < RESPITE) {
            return Ok(None);
        }

        // The machine sets each replica up by itself, before the first job in it.
        let idle = self.is_setup(purpose).then(|| Job { script: ":".to_owned(), ..job.clone() });
        let errand = Errand {
            name: &self.name_of(purpose)?,
            job: idle.as_ref().unwrap_or(job),
            setup: config.worktrees.setup.as_deref(),
            is_repeatable,
        };
        let mut record = step.map(|step| SentOut { task: self, step, stands: is_repeatable });
        if let Some(step) = step.filter(|_| !was_sent) {
            self.assignment.record(notes::sent_out_at(step).fact(&Some(Timestamp::now())))?;
        }
        let done = self.persist(&errand, may_stay).await;
        if let Some(record) = &mut record {
            record.stands = !matches!(done, Ok(None));
        }
        done
    }

    /// Tries until the fleet takes the errand. If it `may_stay` at home, that is once.
    async fn persist(&self, errand: &Errand<'_>, may_stay: bool) -> Result<Option<Done>> {
        let wait = Wait { task: self, is_shown: AtomicBool::new(false) };
        let hear = |news| match news {
            News::Stalled(why) => wait.begin(&why),
            News::Moving(what) => {
                wait.end();
                self.show(&what);
            }
        };
        loop {
            match async { self.crewbook.link().await?.run(errand, &hear).await }.await {
                Ok(done) => {
                    *self.crewbook.fleet.missed() = None;
                    return Ok(Some(done));
                }
                Err(error) if !link::is_outage(&error) => return Err(error),
                Err(error) if may_stay => {
                    self.report_outage(&error.to_string(), "Commands run at home meanwhile.");
                    return Ok(None);
                }
                Err(error) => wait.begin(&error.to_string()),
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// It is the same after a crash, and differs once the task has done anything more to its tree.
    fn name_of(&self, purpose: Purpose) -> Result<String> {
        let (run, task) = (self.assignment.run, self.assignment.task);
        let own = match purpose {
            Purpose::Command { step } => step.to_owned(),
            Purpose::Check { trial, .. } => self.assignment.with_run(|run| {
                let edits = run.edits.iter().filter(|edit| edit.by == task && !edit.is_by_check());
                Ok(format!("{trial}/{}/{}", edits.count(), run.task(task)?.commands.len()))
            })?,
            Purpose::Reading => String::new(),
        };
        let began = self.assignment.with_run(|run| Ok(run.root().created))?;
        Ok(format!("{run}/{began}/{task}/{own}"))
    }

    fn is_setup(&self, purpose: Purpose) -> bool {
        let setup = self.crewbook.opened.config.worktrees.setup.as_ref();
        matches!(purpose, Purpose::Check { check, .. }
            if setup.is_some_and(|command| *check == Check::new("setup", command)))
    }

    /// Runs `worktrees.setup` where `job` is about to run, if only a machine has run it so far.
    pub(crate) async fn set_up_at_home(&self, job: &Job) -> Result<()> {
        let opened = &self.crewbook.opened;
        let (Some(command), Some(tree)) = (&opened.config.worktrees.setup, self.tree()?) else {
            return Ok(());
        };
        let lacks = notes::lacks_setup(&tree);
        if self.assignment.with_run(|run| Ok(run.root().note(&lacks)))? != Some(true) {
            return Ok(());
        }
        self.show("sets its worktree up at home");
        let mut confinement = job.confinement.clone();
        confinement.read_only = false;
        confinement.open(&[Grant::Network(command.clone())]);
        let limit = Duration::from_secs(Check::new("setup", command).seconds);
        let ran = self.workplace().run(&Job::new(command, confinement, limit), None).await?;
        if ran.finished.code != Some(0) {
            let output = ran.finished.excerpt(2000);
            return Err(Error::failed(format!("the set-up of a worktree failed: {output}")).hint(
                "Change `worktrees.setup` in crew/crew.toml, then go on with `crewbook resume`.",
            ));
        }
        // A mirror loses it again when it is next made true to the tree.
        if job.confinement.project == opened.workplace().root() {
            self.note_lack_of_setup(false)?;
        }
        Ok(())
    }

    fn note_lack_of_setup(&self, lacks: bool) -> Result<()> {
        let (Some(tree), run) = (self.tree()?, self.assignment.run) else { return Ok(()) };
        let event = notes::lacks_setup(&tree).fact(&lacks).on(run);
        self.assignment.with_journal(|journal| journal.commit(run, vec![event]))
    }

    fn tree(&self) -> Result<Option<RelPath>> {
        self.assignment.with_run(|run| Ok(run.task(self.assignment.task)?.order.terms.tree.clone()))
    }

    /// The owner hears of each outage once, however many tasks meet it.
    fn report_outage(&self, cause: &str, consequence: &str) {
        if self.crewbook.fleet.missed().replace(Instant::now()).is_none() {
            let cause = cause.trim_end_matches('.');
            self.notify(&format!("The fleet is out of reach: {cause}. {consequence}"));
        }
    }

    fn notify(&self, notice: &str) {
        (self.observer)(Activity::Notice(notice));
    }
}

/// Takes back the journal's note that the fleet has a command, when dropped. A kill leaves the note.
struct SentOut<'a> {
    task: &'a ActiveTask,
    step: &'a str,
    /// Keeps the note. `resume` then runs a cancelled command afresh, so it must be repeatable.
    stands: bool,
}

impl Drop for SentOut<'_> {
    fn drop(&mut self) {
        if !self.stands {
            let _ = self.task.assignment.record(notes::sent_out_at(self.step).fact(&None));
        }
    }
}

/// Shows in the journal that a task waits for the fleet. It is only shown, so failing to is no fault.
struct Wait<'a> {
    task: &'a ActiveTask,
    is_shown: AtomicBool,
}

impl Wait<'_> {
    fn begin(&self, cause: &str) {
        self.task.report_outage(cause, "Tasks wait for it.");
        if !self.is_shown.swap(true, Ordering::Relaxed) {
            self.task.show("waits for the fleet");
            let (since, cause) = (Timestamp::now(), cause.to_owned());
            let delay = Delay { since, cause, next: Next::AwaitFleet };
            let _ = self.task.assignment.record(Fact::Delayed(delay));
        }
    }

    fn end(&self) {
        if self.is_shown.swap(false, Ordering::Relaxed) {
            let _ = self.task.assignment.record(Fact::Recovered);
        }
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.end();
    }
}
