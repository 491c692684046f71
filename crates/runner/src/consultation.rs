//! One question from Crewbook itself to a model. It has a budget, and no task and no tools.

use std::ops::RangeInclusive;

use crewbook_folder::change::Change;
use crewbook_folder::journal::Reading;
use crewbook_folder::price::Usage;
use crewbook_folder::profile::Profile;
use crewbook_folder::{Error, RelPath, Result};
use crewbook_gate::sandbox::Tether;
use crewbook_gate::{Action, Agent, Clearance, Outcome, Outlook, PathResolver, Tool};
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::{Desk, Job, Opening, Toolbox};

pub struct Consultation<'a> {
    pub job: &'a Job,
    pub system: &'a str,
    pub prompt: &'a str,
    pub budget: &'a dyn Budget,
    /// Where a worker is started, and how.
    pub resolver: &'a PathResolver,
    pub tether: &'a Tether,
}

/// What pays for model calls. Its methods mean what those of a [`Desk`] do.
pub trait Budget: Send + Sync {
    fn admit(&self, prompt: u64, output: RangeInclusive<u64>) -> BoxFuture<'_, Result<u64>>;

    fn settle(&self, usage: Option<Usage>) -> Result<()>;

    fn served_by(&self, model: &str);
}

impl<'a> Consultation<'a> {
    pub(crate) fn toolbox<D>(&self, desk: &'a D) -> Toolbox<'a, D> {
        Toolbox::new(self.job, self.resolver, desk, self.tether)
    }
}

/// A desk that pays for model calls and refuses everything else.
pub(crate) struct NoTools<'a> {
    budget: &'a dyn Budget,
    agent: Agent,
}

impl<'a> NoTools<'a> {
    pub(crate) fn new(budget: &'a dyn Budget) -> Self {
        let agent = Agent::from(&Profile::with_no_tools());
        Self { budget, agent }
    }
}

fn refusal() -> Outcome {
    Outcome::Failed("Refused: you have no tools. Reply with your answer.".to_owned())
}

impl Desk for NoTools<'_> {
    fn agent(&self) -> &Agent {
        &self.agent
    }

    fn opening(&self, _: u64) -> Result<Opening> {
        Err(Error::failed("a consultation has no briefing"))
    }

    fn amendment(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn outlook(&self) -> Result<Outlook> {
        Ok(Outlook::default())
    }

    async fn admit(&self, prompt: u64, output: RangeInclusive<u64>) -> Result<u64> {
        self.budget.admit(prompt, output).await
    }

    fn settle(&self, usage: Option<Usage>) -> Result<()> {
        self.budget.settle(usage)
    }

    fn served_by(&self, model: &str) {
        self.budget.served_by(model);
    }

    fn clear(&self, _: &str, _: &str, _: &str, _: &Action) -> Result<Clearance> {
        Ok(Clearance::Stopped(refusal()))
    }

    fn readable(&self, _: Tool) -> impl Fn(&RelPath) -> bool + Send + 'static {
        |_: &RelPath| false
    }

    fn record(&self, _: &str, _: &str, _: bool, _: Option<Reading>) -> Result<()> {
        Ok(())
    }

    async fn write(
        &self,
        _: &str,
        _: Tool,
        _: &RelPath,
        _: impl FnOnce() -> Result<Change> + Send,
    ) -> Result<Outcome> {
        Ok(refusal())
    }

    async fn lend(
        &self,
        _: &str,
        _: &[(Tool, RelPath)],
        _: impl Future<Output = ()> + Send,
    ) -> Result<Option<Outcome>> {
        Ok(Some(refusal()))
    }

    async fn once(
        &self,
        _: &str,
        _: &str,
        _: impl Future<Output = Outcome> + Send,
    ) -> Result<Outcome> {
        Ok(refusal())
    }

    async fn call(&self, _: &str, _: Tool, _: &Value) -> Result<Outcome> {
        Ok(refusal())
    }

    async fn conclude(&self, _: &str, _: &str) -> Result<Option<Outcome>> {
        Ok(None)
    }

    fn give_up(&self, reason: &str) -> Result<()> {
        Err(Error::failed(reason))
    }

    fn show(&self, _: &str) {}

    fn show_reply(&self, _: &str) {}
}
