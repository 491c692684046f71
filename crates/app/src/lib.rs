//! The typed operations that every front end calls, and the driver that carries a run out.
//!
//! A front end opens a [`Crewbook`] for a project and a [`Machine`]. Starting or resuming a run gives
//! a [`RunLock`], and [`Crewbook::drive`] takes that to a [`Report`], telling an [`Observer`] of each
//! [`Activity`] and a [`Follower`] of each [`Update`]. The driver gives each task to a runner with a
//! desk, which joins the task's assignment in `team` to the workplace and the budget. What waits for
//! the owner is an [`Item`].
//!
//! This crate knows no terminal and no browser, and the front ends decide nothing.

mod active;
mod activity;
mod administrator;
mod alerts;
mod attachments;
pub mod audit;
mod budget;
#[cfg(feature = "local")]
mod built_in;
mod cards;
pub mod code;
mod committing;
mod consult;
pub mod costs;
mod deprecated;
mod desk;
mod doctor;
pub mod drill;
mod driver;
pub mod entries;
pub mod files;
pub mod fleet;
mod follow_up;
pub mod forge;
mod hook_test;
pub mod hosted;
mod inbox;
pub mod learning;
mod log;
mod mcp;
pub mod memory;
mod model_choice;
mod models;
mod outages;
mod overview;
mod owner;
mod plans;
mod proving;
pub mod quotations;
pub mod records;
mod report;
pub mod review;
mod revisions;
mod rules;
mod runs;
pub mod search;
pub mod sessions;
mod shell;
mod steering;
pub mod sweep;
mod tasks;
mod team;
mod tell;
mod updates;
pub mod workflows;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use self::committing::Committed;
pub use self::deprecated::*;
pub use crewbook_clients::install;
use crewbook_folder::config::Config;
use crewbook_folder::owner::Owner;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Error, Project, Result, starter};
use crewbook_hosts::Client;
pub use crewbook_plans::coding::{Blueprint, Lane, Origin, PlanChange, PlanState};
pub use crewbook_runner::worker::relay;
use crewbook_team::OpenProject;
pub use crewbook_team::attachments::Attachments;
pub use crewbook_team::inbox::Response;
pub use crewbook_team::undo::{Fate, FileState, LaterEdits, UndoState, Undone};
pub use crewbook_workplace::Machine;
use crewbook_workplace::Workplace;
use tokio::sync::Mutex;

pub use self::activity::{Activity, Observer, unobserved};
pub use self::alerts::{Alert, Occasion};
pub use self::cards::{Card, CardState, InboxMark};
pub use self::doctor::{
    CheckTrial, CheckTrials, Checkup, ClientCheck, Diagnosis, ModelTrial, check_clients, checkup,
    doctor, try_model,
};
pub use self::inbox::Item;
pub use self::log::{LogLine, LogPage};
pub use self::mcp::serve_mcp;
pub use self::model_choice::{ModelChoice, ModelOrigin};
pub use self::models::found_models;
pub use self::overview::{Objection, Overview};
pub use self::owner::{Route, asks_for_automation};
pub use self::proving::{Verification, verify};
pub use self::report::{Cost, FileRow, Report, TaskRow};
pub use self::runs::{Flags, RunLock, RunRequest, Unfinished};
pub use self::tasks::{Diff, TaskDetail, TaskList};
pub use self::team::{AgentRow, Team, team};
pub use self::tell::Told;
pub use self::updates::{Excerpt, FileEdit, Follower, Update};
pub use crewbook_memory::search::{Hit, Kind};

/// One project, open. Clones share it.
#[derive(Clone)]
pub struct Crewbook {
    opened: Arc<OpenProject>,
    machine: Arc<Machine>,
    /// Probed when the first command needs it.
    workplace: Arc<OnceLock<Workplace>>,
    fleet: Arc<fleet::Contact>,
    engines: Arc<Mutex<BTreeMap<ModelSpec, Arc<models::Engine>>>>,
    follower: Option<Follower>,
    /// Set by a [`ModelChoice`].
    chosen_model: Option<ModelSpec>,
}

/// Adds `crew/` and the starter roles that are missing, and lists what it added.
pub fn init(project: &Project, machine: &Machine) -> Result<Vec<String>> {
    rules::recover(project, machine);
    Config::load(project)?;
    starter::init(project, &machine.owner()?)
}

impl Crewbook {
    /// `None` if the folder has no `crew/`. Nothing is created in that case.
    pub fn find(project: &Project, machine: &Machine) -> Result<Option<Self>> {
        rules::recover(project, machine);
        let config = Config::load(project)?;
        if ![Project::CONFIG, Project::JOURNAL].iter().any(|path| project.path(path).exists()) {
            return Ok(None);
        }
        let owner: Owner = machine.owner()?;
        let opened = OpenProject::open(machine.resolver(project, &config), config, owner)?
            .with_claude_settings(crewbook_clients::own_folder(machine, Client::Claude));
        crewbook_team::hosted::take_in(&opened)?;
        Ok(Some(Self::of(opened, machine)))
    }

    fn of(opened: OpenProject, machine: &Machine) -> Self {
        Self {
            opened: Arc::new(opened),
            machine: Arc::new(machine.clone()),
            workplace: Arc::default(),
            fleet: Arc::default(),
            engines: Arc::default(),
            follower: None,
            chosen_model: None,
        }
    }

    pub fn open(project: &Project, machine: &Machine) -> Result<Self> {
        Self::find(project, machine)?.ok_or_else(|| {
            Error::failed(format!("{} has no team yet", project.root().display()))
                .hint("`crewbook run \"…\"` sets one up.")
        })
    }

    /// The same project, with its settings and its team as they are now.
    pub fn reopened(&self) -> Result<Self> {
        let Self { opened, mut fleet, .. } = Self::open(self.project(), &self.machine)?;
        if opened.config.machines == self.opened.config.machines {
            fleet = Arc::clone(&self.fleet);
        }
        Ok(Self { opened, fleet, ..self.clone() })
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn project(&self) -> &Project {
        self.opened.project()
    }

    /// What was repaired or skipped since this was last called.
    pub fn take_notices(&self) -> Vec<String> {
        self.opened.take_notices()
    }
}
