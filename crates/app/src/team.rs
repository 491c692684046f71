//! Who is on the team.

use crewbook_folder::config::Config;
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::question::Grant;
use crewbook_folder::roster::{Problem, Roster, files_ending};
use crewbook_folder::{Error, Id, Project, Result};
use crewbook_gate::Agent;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Team {
    pub agents: Vec<AgentRow>,
    /// The files that did not load.
    pub problems: Vec<Problem>,
    /// What looks like a slip, and is ignored.
    pub warnings: Vec<Problem>,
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
    let warning = |file: String, (line, message)| Problem { file, line, message, name: None };
    let mut warnings: Vec<Problem> = files_ending(project, Project::AGENTS, ".md.txt")
        .iter()
        .map(|file| {
            warning(
                file.display().to_string(),
                (1, "a profile's name ends in .md: take off the .txt".to_owned()),
            )
        })
        .collect();
    for profile in &profiles {
        let tools: Vec<_> =
            Agent::from(profile).misspelt_tools().map(|message| (1, message)).collect();
        warnings.extend(
            profile
                .doubts
                .iter()
                .cloned()
                .chain(tools)
                .map(|doubt| warning(profile.file.clone(), doubt)),
        );
    }
    let row = |profile: Profile| {
        let agent = Agent::from(&profile);
        let (tier, department) = (agent.tier, agent.post().map(|post| post.department));
        let Profile { name, file, tools, model, description, .. } = profile;
        AgentRow { name, file, tier, tools, model, description, department }
    };
    Ok(Team { agents: profiles.into_iter().map(row).collect(), problems, warnings })
}

impl crate::Crewbook {
    /// What the owner has allowed with "always", oldest first, each with an id to take it back by.
    pub fn standing_permissions(&self) -> Result<Vec<(Id, Grant)>> {
        let named = |grant: Grant| (Id::derived(&serde_json::json!(grant).to_string()), grant);
        Ok(self.opened.standing_grants()?.into_iter().map(named).collect())
    }

    /// Agents must ask for it again, also in the runs that are under way.
    pub fn take_back_permission(&self, id: Id) -> Result<()> {
        let found = self.standing_permissions()?.into_iter().find(|(known, _)| *known == id);
        let (_, grant) =
            found.ok_or_else(|| Error::failed("this permission has been taken back already"))?;
        self.opened.take_back(&grant)
    }

    /// The profiles that did not load.
    pub fn problems(&self) -> &[Problem] {
        &self.opened.roster().problems
    }
}
