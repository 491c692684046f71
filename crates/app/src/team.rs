//! Who is on the team.

use crewbook_folder::config::Config;
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::roster::{Problem, Roster};
use crewbook_folder::{Project, Result};
use crewbook_gate::Agent;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Team {
    pub agents: Vec<AgentRow>,
    /// The files that did not load.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct AgentRow {
    pub name: String,
    pub file: String,
    /// As written, or as the gate infers it.
    pub tier: Tier,
    /// As written.
    pub tools: Option<Vec<String>>,
    /// As written.
    pub model: Option<String>,
    pub description: String,
    pub department: Option<String>,
}

pub fn team(project: &Project) -> Result<Team> {
    Config::load(project)?;
    let Roster { profiles, problems, .. } = Roster::load(project);
    let row = |profile: Profile| {
        let agent = Agent::from(&profile);
        let (tier, department) = (agent.tier, agent.post().map(|post| post.department));
        let Profile { name, file, tools, model, description, .. } = profile;
        AgentRow { name, file, tier, tools, model, description, department }
    };
    Ok(Team { agents: profiles.into_iter().map(row).collect(), problems })
}

impl crate::Crewbook {
    /// The profiles that did not load.
    pub fn problems(&self) -> &[Problem] {
        &self.office.roster().problems
    }
}
