//! What is enforced on this machine, and how to get the rest.

mod checks;
mod clients;
mod model;

use std::path::PathBuf;

use crewbook_folder::config::{Check, Config};
use crewbook_folder::question::Grant;
use crewbook_folder::roster::{Problem, Roster};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Project, Result};
use crewbook_gate::sandbox::{Level, Probe, ProcessFindings};
use crewbook_hosts::Client;
use serde::Serialize;

pub use self::checks::{CheckTrial, CheckTrials};
pub use self::clients::{ClientCheck, check_clients};
pub use self::model::{ModelTrial, try_model};
use crate::fleet::FleetCheck;
use crate::install::{Health, health};
use crate::{Crewbook, Machine, models};

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub sandbox: Probe,
    /// How to get a stronger sandbox.
    pub advice: Option<&'static str>,
    /// The model of a run that is given none.
    pub model: Option<ModelSpec>,
    pub found_models: Vec<ModelSpec>,
    pub checks: Vec<Check>,
    pub untrusted_settings: Vec<String>,
    /// What the owner has allowed with "always".
    pub always: Vec<Grant>,
    /// Deleting a line there takes it back.
    pub agreements_file: Option<PathBuf>,
    pub problems: Vec<Problem>,
    /// The clients that Crewbook is installed in.
    pub hosts: Vec<Health>,
}

/// All that `crewbook doctor` reports.
#[derive(Debug, Serialize)]
pub struct Checkup {
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// What the sandbox stops a command from doing to other processes.
    pub other_processes: ProcessFindings,
    pub clients: Vec<ClientCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet: Option<FleetCheck>,
}

pub async fn checkup(project: &Project, machine: &Machine) -> Result<Checkup> {
    let diagnosis = doctor(project, machine).await?;
    let fleet = match Crewbook::find(project, machine)? {
        Some(crewbook) => crewbook.check_fleet().await,
        None => None,
    };
    let other_processes = machine.probe_processes(diagnosis.sandbox.level);
    Ok(Checkup {
        diagnosis,
        other_processes,
        clients: check_clients(machine, project).await,
        fleet,
    })
}

pub async fn doctor(project: &Project, machine: &Machine) -> Result<Diagnosis> {
    let config = Config::load(project)?;
    let (_, sandbox) = machine.probe(&Default::default());
    let opened = Crewbook::find(project, machine)?.map(|crewbook| crewbook.opened);
    let opened = opened.as_deref();
    let has_bubblewrap = machine.tether().variables.find("bwrap", project.root()).is_some();
    let mut hosts = Vec::new();
    for client in Client::ALL {
        hosts.extend(health(project, machine, client).await);
    }
    Ok(Diagnosis {
        hosts,
        advice: advice(&sandbox, has_bubblewrap),
        sandbox,
        model: models::configured(machine, &config)?,
        found_models: models::found_models(machine, project).await,
        checks: config.checks,
        untrusted_settings: opened
            .map(|opened| opened.untrusted_settings())
            .transpose()?
            .unwrap_or_default(),
        always: opened.map(|opened| opened.standing_grants()).transpose()?.unwrap_or_default(),
        agreements_file: opened.map(|opened| opened.owner.agreements_file(project)).transpose()?,
        problems: Roster::load(project).problems,
    })
}

impl Crewbook {
    /// A trial asks no question, so `trust` must answer for settings that are not yet trusted.
    fn require_trust(&self, trust: bool) -> Result<()> {
        self.trust_if(trust)?;
        if self.opened.untrusted_settings()?.is_empty() {
            return Ok(());
        }
        Err(Error::failed("you have not yet trusted the settings in crew/crew.toml")
            .hint("`crewbook doctor` lists them. Add --trust to accept them."))
    }
}

fn advice(probe: &Probe, has_bubblewrap: bool) -> Option<&'static str> {
    Some(match probe.unavailable.first() {
        _ if matches!(probe.level, Level::Bubblewrap | Level::Seatbelt) => return None,
        None => "Unset CREWBOOK_SANDBOX, which chose this level.",
        Some((Level::Bubblewrap, _)) if !has_bubblewrap => {
            "Install bubblewrap, for example with `sudo apt install bubblewrap`."
        }
        Some((Level::Bubblewrap, _)) => {
            "Bubblewrap needs user namespaces. On Ubuntu 24.04, add an AppArmor profile that gives \
             /usr/bin/bwrap `userns`. In a container, allow them when you start it."
        }
        Some(_) => "Run Crewbook outside any other sandbox, or on Linux with bubblewrap.",
    })
}
