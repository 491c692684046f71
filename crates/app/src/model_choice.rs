//! The model of a front end that stays up, where the owner may choose another at any time.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crewbook_folder::Result;
use crewbook_folder::spec::ModelSpec;

use crate::{Crewbook, models};

/// The record of the value of `CREWBOOK_MODEL` that the owner has chosen against.
const OVERRULED: &str = "overruled-model";

/// The owner's latest word wins. A choice made in the front end overrules the model that it was
/// started with until it stops, and overrules `CREWBOOK_MODEL` for as long as that keeps its value.
#[derive(Debug)]
pub struct ModelChoice {
    given: Mutex<Option<ModelSpec>>,
}

/// Where the model of new runs comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelOrigin {
    /// The front end was started with it.
    Given,
    Environment,
    Settings,
}

impl ModelChoice {
    pub fn new(given: Option<ModelSpec>) -> Self {
        Self { given: Mutex::new(given) }
    }

    /// The same project, in which a run that is given no model gets the current one.
    pub fn apply(&self, crewbook: Crewbook) -> Result<Crewbook> {
        Ok(Crewbook { chosen_model: self.current(&crewbook)?.map(|(model, _)| model), ..crewbook })
    }

    pub fn current(&self, crewbook: &Crewbook) -> Result<Option<(ModelSpec, ModelOrigin)>> {
        if let Some(given) = self.given().clone() {
            return Ok(Some((given, ModelOrigin::Given)));
        }
        let saved = crewbook.saved_model().map(|model| (model.clone(), ModelOrigin::Settings));
        let is_overruled = |value: &str| {
            let record = crewbook.opened.owner.load(crewbook.project(), OVERRULED);
            saved.is_some() && record.is_some_and(|record| record == value.as_bytes())
        };
        match crewbook.machine.variable(models::VARIABLE) {
            Some(value) if !is_overruled(value) => {
                Ok(Some((value.parse()?, ModelOrigin::Environment)))
            }
            _ => Ok(saved),
        }
    }

    /// Saves it in the project's settings, unless its key or its client is missing.
    pub fn choose(&self, crewbook: &Crewbook, model: &ModelSpec) -> Result<()> {
        let (project, machine) = (crewbook.project(), crewbook.machine());
        models::check(model, machine, project, &crewbook.opened.config)?;
        if crewbook.saved_model() != Some(model) {
            crewbook.set_model(model)?;
        }
        let overruled = machine.variable(models::VARIABLE).unwrap_or_default();
        crewbook.opened.owner.save(project, OVERRULED, overruled.as_bytes())?;
        *self.given() = None;
        Ok(())
    }

    fn given(&self) -> MutexGuard<'_, Option<ModelSpec>> {
        self.given.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Crewbook {
    /// The one in the project's settings, whether or not another overrides it.
    pub fn saved_model(&self) -> Option<&ModelSpec> {
        self.opened.config.model.as_ref()
    }
}
