//! A new department: its head, its playbook and its rubric, as one proposal.

use std::collections::BTreeMap;

use crewbook_folder::front_matter::with_field;
use crewbook_folder::playbook::Playbook;
use crewbook_folder::profile::Tier;
use crewbook_folder::proposal::Revision;
use crewbook_folder::rubric::{Criterion, Rubric};
use crewbook_folder::{Context, Error, Project, Result, servers, text};
use crewbook_gate::Agent;
use crewbook_team::{OpenProject, revisions};
use serde::Deserialize;

const TRACKER: &str = "tracker-sync";

pub struct Department {
    pub name: String,
    /// With none, the one of that name, or else the blank one.
    pub template: Option<String>,
    pub members: Vec<String>,
    /// One of the project's MCP servers, for its head.
    pub server: Option<String>,
}

#[derive(Deserialize)]
struct Template {
    purpose: String,
    criteria: Vec<Criterion>,
}

impl Department {
    pub fn revision(&self, opened: &OpenProject) -> Result<Revision> {
        let (project, name) = (opened.project(), text::slug(&self.name));
        let mut templates: BTreeMap<String, Template> =
            toml::from_str(include_str!("../../assets/departments.toml"))
                .map_err(std::io::Error::other)
                .cannot("load the templates")?;
        let choices = format!("Use one of {}.", text::list(templates.keys()));
        let chosen = self
            .template
            .as_deref()
            .map(text::slug)
            .or(templates.contains_key(&name).then(|| name.clone()))
            .unwrap_or_else(|| "blank".to_owned());
        let Template { purpose, criteria } = templates.remove(&chosen).ok_or_else(|| {
            Error::usage(format!("there is no template `{chosen}`")).hint(choices)
        })?;
        if name.is_empty() || name.len() > 60 {
            return Err(
                Error::usage("that is not a name for a department").hint("Use a word or two.")
            );
        }
        let leads = |profile: &&_| {
            Agent::from(*profile).post().is_some_and(|post| post.is_head && post.department == name)
        };
        if let Some(head) = opened
            .roster()
            .profiles
            .iter()
            .find(leads)
            .or(opened.roster().get(&format!("{name}-head")))
        {
            return Err(Error::failed(format!("{name} already has a head, {}", head.name))
                .hint(format!("To add a member, put `department: {name}` in its profile.")));
        }
        let head = include_str!("../../assets/head.md")
            .replace("{name}", &name)
            .replace("{purpose}", &purpose);
        let mut head = with_field(&head, "color", &super::hire::colour(opened, &name));
        if self.server.is_some() || chosen == TRACKER {
            let known: Vec<String> =
                servers::load(project)?.into_iter().map(|server| server.name).collect();
            let server = self.server.as_ref().filter(|server| known.contains(server));
            let server = server.ok_or_else(|| {
                Error::usage("it needs one of the MCP servers in .mcp.json").hint(format!(
                    "Add it there, and name it with --server. There are: {}.",
                    if known.is_empty() { "none".to_owned() } else { text::list(&known) }
                ))
            })?;
            head = with_field(&head, "tools", &format!("Agent, Read, Glob, Grep, mcp__{server}"));
        }
        let files = [
            (format!("{}/{name}-head.md", Project::AGENTS), head),
            (Playbook::file(&name), Playbook::blank(&name).render()),
            (Rubric::file(&name), Rubric { criteria }.render()),
        ];
        let new = files.iter().filter(|(file, _)| !project.path(file).exists());
        let mut changes = new
            .map(|(file, page)| revisions::change(project, file, Some(page.as_bytes())))
            .collect::<Result<Vec<_>>>()?;
        for member in self.members.iter().map(|member| opened.roster().require(member)) {
            let member = member?;
            if matches!(Agent::from(member).tier, Tier::Full | Tier::Orchestrator | Tier::Auditor) {
                return Err(Error::usage(format!(
                    "{} cannot be a member: members do not delegate, and the auditor answers to \
                     no head",
                    member.name
                )));
            }
            let saved = std::fs::read(project.path(&member.file))
                .ok()
                .and_then(|bytes| text::Decoded::new(&bytes));
            let page = saved
                .and_then(|saved| saved.encode(&with_field(&saved.text, "department", &name)))
                .ok_or_else(|| Error::failed(format!("cannot edit {}", member.file)))?;
            changes.extend(
                Some(revisions::change(project, &member.file, Some(&page))?)
                    .filter(|change| !changes.contains(change)),
            );
        }
        revisions::validate(opened, &changes)?;
        Ok(Revision {
            label: "department".to_owned(),
            title: format!("Add the department {name}"),
            changes,
            ..Revision::default()
        })
    }
}
