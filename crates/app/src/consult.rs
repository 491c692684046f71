//! Crewbook's own questions to a model: one call, with no tools, within a run's budget.

use std::sync::Arc;

use crewbook_folder::profile::Profile;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Id, Result, text};
use crewbook_runner::worker::{self, Worker};
use crewbook_runner::{Job, Stretch, Toolbox};
use crewbook_team::Assignment;
use crewbook_team::proposals::Draft;
use serde::Deserialize;
use serde_json::Value;

use crate::desk::TeamDesk;
use crate::models::{self, Engine, Runner};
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
        let nobody = Profile { name: Profile::ORCHESTRATOR.to_owned(), ..Profile::default() };
        let desk = TeamDesk::aside(
            self,
            Assignment::new(&self.opened, run, run, &nobody),
            spec.clone(),
            engine.price,
        );
        let job = Job {
            task: Id::random(),
            model: spec.clone(),
            traits: engine.traits,
            effort: None,
            tools: Vec::new(),
            search: None,
            servers: Vec::new(),
        };
        let tether = self.machine.tether();
        let toolbox = Toolbox::new(&job, self.opened.resolver(), &desk, &tether);
        let said = match &engine.runner {
            Runner::Loop(model) => Stretch::new(toolbox, &**model).consult(system, prompt).await,
            Runner::Worker(installed) => {
                Worker::new(toolbox, installed).consult(system, prompt).await
            }
        };
        worker::session_of(self.project(), job.task)
            .map(|session| self.opened.sessions()?.ignore(&session))
            .transpose()?;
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
pub(crate) fn lessons_in(reply: &Value) -> Vec<Draft> {
    reply["lessons"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|lesson| Draft::deserialize(lesson).ok())
        .collect()
}
