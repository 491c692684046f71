//! The clients that speak the Agent Client Protocol, and what keeps one from working.

use crewbook_folder::Project;
use crewbook_folder::spec::ModelSpec;
use crewbook_hosts::acp::{self, Description};
use crewbook_runner::acp::Installed;
use futures_util::future::join_all;
use serde::Serialize;

use crate::Machine;

#[derive(Debug, Serialize)]
pub struct ClientCheck {
    pub title: &'static str,
    /// What runs an agent on it.
    pub model: ModelSpec,
    pub is_installed: bool,
    /// Of one that can be used.
    pub version: Option<String>,
    /// Why it cannot be used as `model`, with the next step.
    pub problem: Option<String>,
}

impl ClientCheck {
    /// What is wrong with a client that the owner has, and so may choose.
    pub fn warning(&self) -> Option<&str> {
        self.problem.as_deref().filter(|_| self.is_installed)
    }
}

/// Asks each client for its version and reads its settings. No model is called.
pub async fn check_clients(machine: &Machine, project: &Project) -> Vec<ClientCheck> {
    join_all(acp::CLIENTS.map(|client| check(client, machine, project))).await
}

async fn check(client: &'static Description, machine: &Machine, project: &Project) -> ClientCheck {
    let tether = machine.tether();
    let found = Installed::find(client, &tether, project, &machine.state).await;
    let version = found.as_ref().ok().map(|installed| installed.version.to_string());
    let refusal = found.and_then(|installed| installed.check_settings(&tether)).err();
    ClientCheck {
        title: client.title,
        model: ModelSpec { provider: client.provider, id: String::new() },
        is_installed: Installed::locate(client, &tether, project).is_ok(),
        version,
        problem: refusal.map(|error| match error.hint {
            Some(hint) => format!("{}. {hint}", error.message),
            None => format!("{}.", error.message),
        }),
    }
}
