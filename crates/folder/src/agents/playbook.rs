//! `crew/playbooks/NAME.md`: a department's numbered rules, each with its evidence.

use serde::{Deserialize, Serialize};

use crate::profile::Profile;
use crate::{Id, Project, pattern, text};

pub const FOLDER: &str = "crew/playbooks";
const ARCHIVE: &str = "## Archived";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// The department, or an agent that has none.
    pub playbook: String,
    pub text: String,
    pub evidence: String,
    pub confidence: Level,
    pub risk: Level,
    pub episodes: Vec<Id>,
    pub supersedes: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Low,
    Medium,
    High,
}

impl std::fmt::Display for Level {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["low", "medium", "high"][*self as usize])
    }
}

/// The name of the playbook and the rubric that an agent works by.
pub fn name_for(profile: &Profile) -> String {
    text::slug(profile.department.as_ref().unwrap_or(&profile.name))
}

pub struct Playbook {
    /// All that stands before the archive.
    pub in_force: String,
    archive: String,
}

impl Playbook {
    pub fn file(name: &str) -> String {
        format!("{FOLDER}/{}.md", text::slug(name))
    }

    /// `None` if there is none inside the project.
    pub fn load(project: &Project, name: &str) -> Option<Self> {
        Some(Self::parse(&project.read_text(project.locate(Self::file(name))?).ok()??))
    }

    pub fn parse(page: &str) -> Self {
        let (in_force, archive) = page.split_at(
            pattern!(r"(?im)^## archive").find(page).map_or(page.len(), |found| found.start()),
        );
        Self { in_force: in_force.to_owned(), archive: archive.to_owned() }
    }

    pub fn blank(name: &str) -> Self {
        Self::parse(&format!("# Playbook of {name}\n\n## Rules\n"))
    }

    /// The rules in force: each one's number and words.
    pub fn rules(&self) -> Vec<(u32, String)> {
        let words = |entry: &str| {
            entry
                .lines()
                .skip(1)
                .find(|line| !line.trim().is_empty())
                .unwrap_or_default()
                .trim_start_matches("**Rule:**")
                .trim()
                .to_owned()
        };
        entries(&self.in_force)
            .map(|(number, range)| (number, words(&self.in_force[range])))
            .collect()
    }

    /// A number is never used twice.
    pub fn add(&mut self, rule: &Rule, date: jiff::civil::Date) {
        let number = 1 + entries(&self.in_force)
            .chain(entries(&self.archive))
            .map(|(number, _)| number)
            .max()
            .unwrap_or(0);
        rule.supersedes
            .into_iter()
            .for_each(|old| self.archive(old, &format!("Superseded by rule {number} on {date}.")));
        let Rule { text, evidence, confidence, episodes, .. } = rule;
        let entry = format!(
            "### Rule {number} — {date}\n\n**Rule:** {text}\n**Evidence:** \
             {evidence}\n**Confidence:** {confidence}\n**Source episodes:** {}\n\n",
            text::list(episodes)
        );
        self.in_force = format!("{}\n\n{entry}", self.in_force.trim_end());
    }

    pub fn archive(&mut self, number: u32, why: &str) {
        let Some((_, range)) = entries(&self.in_force).find(|(known, _)| *known == number) else {
            return;
        };
        let entry: String = self.in_force.drain(range).collect();
        self.archive = format!(
            "{}\n\n{}\n**Archived:** {why}\n",
            if self.archive.is_empty() { ARCHIVE } else { self.archive.trim_end() },
            entry.trim_end()
        );
    }

    pub fn render(&self) -> String {
        format!("{}{}", self.in_force, self.archive)
    }
}

fn entries(part: &str) -> impl Iterator<Item = (u32, std::ops::Range<usize>)> {
    pattern!(r"(?im)^### rule ([0-9]{1,8})").captures_iter(part).filter_map(|found| {
        let heading = found.get_match();
        Some((
            found[1].parse().ok()?,
            heading.start()
                ..part[heading.end()..]
                    .find("\n#")
                    .map_or(part.len(), |next| heading.end() + next + 1),
        ))
    })
}
