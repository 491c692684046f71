//! How the driver takes a task round a model that is down or limited.

use std::time::Duration;

use crewbook_folder::delay::{Delay, Next, Outage, clock};
use crewbook_folder::journal::Fact;
use crewbook_folder::note::MOVED;
use crewbook_folder::pause::Pause;
use crewbook_folder::run::{Status, Task};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Id, Result};
use jiff::Timestamp;

use super::{Activity, Driver};
use crate::models;
use crate::outages::Ways;

impl Driver<'_> {
    /// The model for a task that is meant for `wanted`. One that has begun stays with the model
    /// that has its conversation, until that fails.
    pub(super) fn route(&self, task: Id, wanted: ModelSpec) -> Result<(ModelSpec, Ways)> {
        let (models, now) = (self.choices(&wanted), Timestamp::now());
        let (has_begun, moved) =
            self.with_task(task, |it| (it.model.is_some(), it.note(&MOVED)))?;
        let model = match (moved, self.outages.next(&models, false, now)) {
            (Some((from, to)), _) if from == wanted && models.contains(&to) => to,
            (_, Next::Move { to }) if !has_begun && to != wanted => {
                let what = &format!("starts on {to}, as {wanted} is down or limited");
                (self.observer)(Activity::Notice(&format!("Task {task} {what}.")));
                self.commit(task, MOVED.fact(&(wanted, to.clone())))?;
                to
            }
            _ => wanted,
        };
        let has_fallback = models.iter().any(|it| *it != model && self.outages.is_up(it, now));
        Ok((model, Ways { has_fallback, waits: self.options.wait }))
    }

    pub(super) fn failed(&mut self, task: Id, error: Error) -> Result<()> {
        let (model, moved) = self.with_task(task, |it| (it.model.clone(), it.note(&MOVED)))?;
        let (Some(outage), Some(model)) = (Outage::behind(&error), model) else {
            return self.pause(task, error);
        };
        let wanted = moved.filter(|(_, to)| *to == model).map_or(model.clone(), |(from, _)| from);
        let since = Timestamp::now();
        self.outages.add(model, outage, since);
        let next = self.outages.next(&self.choices(&wanted), self.options.wait, since);
        let delay = Delay { since, cause: error.message.clone(), next };

        let mut events = match &delay.next {
            Next::Move { to } => {
                vec![MOVED.fact(&(wanted, to.clone())).on(task), Fact::Waiting.on(task)]
            }
            Next::Pause { until: Some(end) } => {
                let hint = "`crewbook resume --wait` goes on by itself then.";
                Pause::new(format!("{error} The limit lifts at {}. {hint}", clock(*end)))
                    .events(task)
            }
            _ => Pause::from(error).events(task),
        };
        if !matches!(delay.next, Next::Pause { .. }) {
            (self.observer)(Activity::Notice(&delay.to_string()));
        }
        events.push(Fact::Delayed(delay).on(task));
        self.crewbook.opened.with_journal(|journal| journal.commit(self.run, events))
    }

    /// Lets the tasks go on whose wait is over, while others are still at work.
    pub(super) fn wake_the_due(&self) -> Result<()> {
        let due = self.waits()?.into_iter().filter(|(until, _)| *until <= Timestamp::now());
        due.into_iter().try_for_each(|(_, task)| self.commit(task, Fact::Waiting))
    }

    /// With nothing at work, stops the run's clock until a wait is over. False if no task waits.
    pub(super) async fn wait_for_a_model(&mut self) -> Result<bool> {
        if self.waits()?.is_empty() {
            return Ok(false);
        }
        self.commit(self.run, Fact::Rested)?;
        self.crewbook.opened.tidy()?;
        // By the wall clock, since a timer stands still while a laptop sleeps.
        while self.waits()?.iter().min().is_some_and(|(until, _)| *until > Timestamp::now()) {
            tokio::time::sleep(Duration::from_millis(500)).await;
            self.try_now_if_asked()?;
        }
        self.commit(self.run, Fact::Driven { options: self.options.clone() }).map(|()| true)
    }

    /// The tasks that go on by themselves, each with its time.
    fn waits(&self) -> Result<Vec<(Timestamp, Id)>> {
        let waiting = |task: &Task| match task.delay.as_ref()?.next {
            Next::Wait { until } if task.status == Status::Paused => Some((until, task.id)),
            _ => None,
        };
        self.crewbook
            .opened
            .with_run(self.run, |run| Ok(run.tasks.iter().filter_map(waiting).collect()))
    }

    /// `wanted`, and each fallback that this machine has a key or a client for.
    fn choices(&self, wanted: &ModelSpec) -> Vec<ModelSpec> {
        let (crewbook, config) = (self.crewbook, &self.crewbook.opened.config);
        let is_usable = |spec: &&ModelSpec| {
            models::check(spec, &crewbook.machine, crewbook.project(), config).is_ok()
        };
        [wanted].into_iter().chain(config.fallback.iter().filter(is_usable)).cloned().collect()
    }

    /// Says at the start which fallbacks would be of no use.
    pub(super) fn warn_of_fallbacks(&self) {
        let (crewbook, config) = (self.crewbook, &self.crewbook.opened.config);
        for spec in &config.fallback {
            if let Err(why) = models::check(spec, &crewbook.machine, crewbook.project(), config) {
                (self.observer)(Activity::Notice(&format!("{spec} is no fallback here: {why}")));
            }
        }
    }

    fn with_task<T>(&self, task: Id, look: impl FnOnce(&Task) -> T) -> Result<T> {
        self.crewbook.opened.with_run(self.run, |run| run.task(task).map(look))
    }
}
