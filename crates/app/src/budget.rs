//! Charges a task's model calls to its run.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crewbook_folder::journal::Fact;
use crewbook_folder::limits::LimitKind;
use crewbook_folder::price::{Spend, Tariff, Usage};
use crewbook_folder::run::Status;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Id, Result, catalog};
use crewbook_runner::Budget;
use crewbook_team::OpenProject;
use crewbook_team::budget::{self, Admission, ModelCall};
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use tokio::sync::Notify;

pub(crate) struct RunBudget {
    pub(crate) opened: Arc<OpenProject>,
    pub(crate) run: Id,
    pub(crate) task: Id,
    pub(crate) model: ModelSpec,
    /// A worker may change models as it goes.
    pub(crate) tariff: Mutex<Option<Tariff>>,
    /// Signalled when any call of the run is settled.
    pub(crate) settled: Arc<Notify>,
}

impl RunBudget {
    fn tariff(&self) -> MutexGuard<'_, Option<Tariff>> {
        self.tariff.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` while the call must wait for others to be settled.
    fn reserve(&self, call: &ModelCall) -> Result<Option<u64>> {
        let Self { run: id, task, .. } = *self;
        self.opened.with_journal(|journal| {
            let run = journal.run(id)?;
            // A task that has ended still pays for what is asked about it afterwards.
            if run.task(task)?.status == Status::Cancelled {
                return Err(Error::failed(format!("task {task} is cancelled")));
            }
            let limits = budget::limits(&self.opened.config, run);
            if call.price.is_none() && limits.is_set(LimitKind::Dollars) {
                let model = &self.model;
                return Err(Error::failed(format!(
                    "the limit on dollars cannot be held, because the price of {model} is unknown"
                ))
                .hint(format!(
                    "Add `price = {{ input = …, output = … }}` under [models.\"{model}\"] in \
                     crew/crew.toml, then go on with `crewbook resume`."
                )));
            }
            match budget::admit(run, &limits, call, Timestamp::now()) {
                Admission::Granted { output, most, least } => journal
                    .commit(id, vec![Fact::Reserved { most, least }.on(task)])
                    .map(|()| Some(output)),
                Admission::Wait => Ok(None),
                Admission::Reached(kind) => Err(budget::reached(kind, &limits, id)),
            }
        })
    }
}

impl Budget for RunBudget {
    fn admit(&self, prompt: u64, output: RangeInclusive<u64>) -> BoxFuture<'_, Result<u64>> {
        let call = ModelCall { prompt, output, price: self.tariff().map(|it| it.at(prompt)) };
        Box::pin(async move {
            loop {
                let settled = self.settled.notified();
                match self.reserve(&call)? {
                    Some(output) => return Ok(output),
                    None => settled.await,
                }
            }
        })
    }

    fn settle(&self, usage: Option<Usage>) -> Result<()> {
        let price = |usage: &Usage| self.tariff().map(|tariff| tariff.at(usage.prompt()));
        let spend =
            usage.map(|usage| Spend::of(&usage, price(&usage).as_ref())).unwrap_or_default();
        let spent =
            Fact::Spent { model: self.model.clone(), usage: usage.unwrap_or_default(), spend };
        self.opened.with_journal(|journal| journal.commit(self.run, vec![spent.on(self.task)]))?;
        self.settled.notify_waiters();
        Ok(())
    }

    fn served_by(&self, model: &str) {
        // Claude Code marks a larger window as in `claude-opus-5-6[1m]`.
        let serving =
            ModelSpec { id: model.split('[').next().unwrap_or(model).to_owned(), ..self.model };
        let set = |spec| self.opened.config.models.get(spec)?.tariff();
        *self.tariff() = set(&serving).or(set(&self.model)).or(catalog::listing(&serving).tariff());
    }
}
