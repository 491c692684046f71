//! What the project's agents can do in a client today, and could not under the gate.

use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::roster::Roster;
use crewbook_folder::{Project, front_matter, starter};
use crewbook_gate::{Agent, Tool};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Loss {
    pub agent: String,
    /// `None` if its profile cannot be read.
    pub tier: Option<Tier>,
    /// Besides what every agent loses.
    pub loses: Vec<String>,
}

impl Loss {
    pub const FOR_ALL: &str = "Every agent on the team loses files outside the project, changes \
                               to governed files such as CLAUDE.md and .claude/, git commands \
                               that write, and commands in the background. Installs and the \
                               network ask first. A command starts afresh, so `cd` does not carry \
                               over, and of your environment it gets only toolchain settings and \
                               what `sandbox.env` in crew/crew.toml names.";
}

/// Leaves out the starter roles that are as Crewbook wrote them.
pub fn losses(project: &Project) -> Vec<Loss> {
    let Roster { profiles, problems, .. } = Roster::load(project);
    let is_starter = |profile: &&Profile| {
        let text = project.read_text(&profile.file).ok().flatten();
        starter::ROLES.iter().any(|(_, role)| Some(*role) == text.as_deref())
    };
    let broken =
        problems.into_iter().filter(|problem| problem.name.is_some()).map(|problem| Loss {
            agent: problem.file,
            tier: None,
            loses: vec![format!(
                "every tool, until its profile is corrected ({})",
                problem.message
            )],
        });
    profiles
        .iter()
        .filter(|profile| !is_starter(profile))
        .map(|profile| loss(project, profile))
        .chain(broken)
        .collect()
}

fn loss(project: &Project, profile: &Profile) -> Loss {
    const USUAL: &str = "Read Glob Grep Write Edit Bash WebFetch WebSearch Skill Agent Workflow \
                         CronCreate EnterWorktree";
    const OF_CLIENT: &str = "Workflow CronCreate CronDelete CronList ScheduleWakeup EnterWorktree \
                             ExitWorktree Monitor LSP";
    let agent = Agent::from(profile);
    let listed = profile.tools.as_ref().filter(|tools| !tools.iter().any(|tool| tool == "*"));
    let had: Vec<&str> = listed.map_or_else(
        || USUAL.split(' ').collect(),
        |tools| tools.iter().map(String::as_str).collect(),
    );
    let is_lost = |entry: &&str| {
        let name = entry.split('(').next().unwrap_or_default().trim();
        let never_had = profile.disallowed_tools.iter().any(|barred| barred == name);
        let is_unknown = OF_CLIENT.split(' ').any(|known| known == name);
        !never_had && (is_unknown || Tool::meant_by(name).iter().any(|tool| !agent.has(*tool)))
    };
    let mut loses: Vec<String> = had.into_iter().filter(is_lost).map(str::to_owned).collect();
    let page = project.read_text(&profile.file).ok().flatten().unwrap_or_default();
    let narrowed = [
        (
            agent.tier == Tier::Orchestrator && agent.has(Tool::Read),
            "reading anything but its memory and the board",
        ),
        (
            agent.tier == Tier::ReadMostly && agent.can_write(),
            "writing anything but the new files that its brief names",
        ),
        (agent.tier == Tier::ReadMostly && agent.has(Tool::Bash), "changing files from the shell"),
        (
            agent.has(Tool::Bash) && matches!(agent.tier, Tier::Restricted | Tier::ReadMostly),
            "curl, gh and ssh",
        ),
        (
            front_matter::field_and_body(&page, "memory").0.is_some(),
            "writing its own `memory` unapproved",
        ),
        (profile.writes.is_some(), "writing outside its `writes`"),
    ];
    loses.extend(narrowed.into_iter().filter(|(holds, _)| *holds).map(|(_, what)| what.to_owned()));
    Loss { agent: profile.name.clone(), tier: Some(agent.tier), loses }
}
