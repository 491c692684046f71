//! Crewbook's own questions to a model: one call, with no tools, within a run's budget.

use std::sync::Arc;

use crewbook_folder::profile::Profile;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Id, Result, text};
use crewbook_runner::{Consultation, Job, worker};
use crewbook_team::replacements::Candidate;
use serde::Deserialize;
use serde_json::Value;

use crate::budget::RunBudget;
use crate::models::{self, Engine};
use crate::{Crewbook, Observer};

pub(crate) struct Adviser {
    spec: ModelSpec,
    pub(crate) engine: Arc<Engine>,
}

impl Crewbook {
    /// The model for memory, given the owner's `usual` one.
    pub(crate) async fn adviser(
        &self,
        usual: Option<&ModelSpec>,
        observer: &Observer,
    ) -> Result<Adviser> {
        let config = &self.opened.config;
        let cheap = Profile { model: Some("haiku".to_owned()), ..Profile::default() };
        let spec = config
            .memory
            .model
            .clone()
            .or_else(|| models::for_profile(&cheap, usual, config))
            .ok_or_else(models::none_chosen)?;
        Ok(Adviser { engine: self.engine(&spec, usual, observer).await?, spec })
    }

    /// Gives the JSON object in the reply. The call is charged to `run`.
    pub(crate) async fn consult(
        &self,
        adviser: &Adviser,
        run: Id,
        system: &str,
        prompt: &str,
    ) -> Result<Value> {
        let Adviser { spec, engine } = adviser;
        let budget = RunBudget {
            opened: Arc::clone(&self.opened),
            run,
            task: run,
            model: spec.clone(),
            tariff: engine.tariff.into(),
            settled: Arc::default(),
        };
        let job = Job {
            task: Id::random(),
            model: spec.clone(),
            traits: engine.traits,
            effort: None,
            tools: Vec::new(),
            search: None,
            servers: Vec::new(),
        };
        let (resolver, tether) = (self.opened.resolver(), &self.machine.tether());
        let asked = Consultation { job: &job, system, prompt, budget: &budget, resolver, tether };
        let said = engine.runner.consult(asked).await;
        if let Some(session) = worker::session_of(self.project(), job.task) {
            self.opened.sessions()?.ignore(&session)?;
        }
        let said = said?;
        let json = said
            .find('{')
            .zip(said.rfind('}'))
            .and_then(|(start, end)| serde_json::from_str(said.get(start..=end)?).ok());
        json.ok_or_else(|| {
            Error::failed(format!("{spec} did not reply with JSON: {}", text::headline(&said, 100)))
        })
    }
}

/// Those that can be read.
pub(crate) fn lessons_in(reply: &Value) -> Vec<Candidate> {
    reply["lessons"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|lesson| Candidate::deserialize(lesson).ok())
        .collect()
}
