//! The rules that need no model, held against a team's files and its records.
//!
//! [`Audit::of`] takes a [`Team`], reads each of its [`governed`] files, and gives an [`Audit`]:
//! the [`Finding`]s, and which rules each file was held to. [`Audit::of_text`] does so for one file
//! that is not yet written. [`journal`] and [`tasks`] give findings on what has happened.
//!
//! This crate changes nothing, and does not know how findings reach the owner.

mod conflicts;
mod pages;
mod profiles;
mod records;
mod references;
mod settings;

use std::collections::{BTreeMap, HashSet};

use crewbook_folder::config::Config;
use crewbook_folder::finding::{Finding, Severity};
use crewbook_folder::roster::markdown_files;
use crewbook_folder::rubric::{self, Rubric};
use crewbook_folder::workflow::{self, Team, WorkflowFile};
use crewbook_folder::{Project, conflict, text};
use rayon::prelude::*;
use serde::Serialize;

pub use self::records::{journal, tasks};
pub use self::settings::HOOK_EVENTS;

/// The files of instructions at a project's top.
const INSTRUCTIONS: [&str; 5] =
    [Project::CHARTER, "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md"];
const RULES: &str = ".claude/rules";
const FOLDERS: [&str; 7] = [
    Project::AGENTS,
    Project::SKILLS,
    ".claude/commands",
    RULES,
    Project::WORKFLOWS,
    "crew/memory",
    "crew/playbooks",
];
const SETTINGS: [&str; 7] = [
    Project::CONFIG,
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".mcp.json",
    ".gitignore",
];

#[derive(Debug, Default, Serialize)]
pub struct Audit {
    /// The worst first.
    pub findings: Vec<Finding>,
    /// For each file, the rules that were held against it.
    pub matrix: BTreeMap<String, Vec<&'static str>>,
}

/// The governed files that exist.
pub fn governed(project: &Project) -> Vec<String> {
    let pages = FOLDERS
        .iter()
        .flat_map(|folder| markdown_files(project, folder))
        .map(|path| path.display().to_string());
    let rubrics = std::fs::read_dir(project.path(rubric::FOLDER))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| format!("{}/{}", rubric::FOLDER, entry.file_name().display()));
    let pages = pages.chain(rubrics);
    INSTRUCTIONS
        .into_iter()
        .chain(SETTINGS)
        .filter(|file| project.path(file).is_file())
        .map(str::to_owned)
        .chain(pages)
        .collect()
}

/// Those below the top. Finding them takes a walk of the project, which only an audit is worth.
fn nested_instructions(project: &Project) -> impl Iterator<Item = String> {
    let mut walk = ignore::WalkBuilder::new(project.root());
    walk.require_git(false)
        .git_global(false)
        .filter_entry(|entry| entry.file_name() != "node_modules");
    let pages = walk.build().flatten().filter(|entry| {
        entry.depth() > 1 && INSTRUCTIONS.iter().any(|name| entry.file_name() == *name)
    });
    pages.filter_map(|entry| Some(project.relative(entry.path())?.to_string()))
}

fn twin_skills(team: Team) -> impl Iterator<Item = Finding> {
    team.skills.iter().enumerate().filter_map(move |(at, skill)| {
        let first = team.skills[..at].iter().find(|other| other.name == skill.name)?;
        let message = format!("the skill in {} is also named `{}`", first.folder, skill.name);
        let file = format!("{}/SKILL.md", skill.folder);
        Some(Finding::new(Severity::Amber, "duplicate-name", (&file, 1), message, "Rename one."))
    })
}

/// One file under audit.
struct Sheet<'a> {
    team: Team<'a>,
    file: &'a str,
    text: &'a str,
    audit: &'a mut Audit,
}

impl Audit {
    pub fn of(team: Team) -> Self {
        let (mut audit, project) = (Self::default(), team.project);
        let config = Config::load(project).unwrap_or_else(|error| {
            audit.findings.push(Finding::new(
                Severity::Red,
                "settings",
                (Project::CONFIG, 1),
                error.message,
                "Correct the file.",
            ));
            Config::default()
        });
        let curly_quotes = config.governance.curly_quotes;
        let deliverables = curly_quotes
            .then(|| markdown_files(project, "crew/projects"))
            .into_iter()
            .flatten()
            .map(|path| path.display().to_string());
        let files: Vec<String> = governed(project)
            .into_iter()
            .chain(nested_instructions(project))
            .chain(deliverables)
            .filter(|file| !conflict::is_marked(file.as_ref()))
            .collect();
        let of_file = |file: &String| {
            let (text, mut audit) =
                (project.read_text(file).ok().flatten().unwrap_or_default(), Self::default());
            let mut sheet = Sheet { team, file, text: &text, audit: &mut audit };
            if curly_quotes && file.ends_with(".md") {
                pages::quotes(&mut sheet);
            }
            sheet.apply_rules();
            audit
        };
        for part in files.par_iter().map(of_file).collect::<Vec<_>>() {
            audit.findings.extend(part.findings);
            audit.matrix.extend(part.matrix);
        }
        profiles::team(team, &mut audit);
        audit.findings.extend(profiles::vacancies(team, &config));
        audit.findings.extend(twin_skills(team).chain(conflicts::copies(project)));
        audit.sort();
        audit
    }

    /// What the rules would find in `file` if it held `text`.
    pub fn of_text(team: Team, file: &str, text: &str) -> Vec<Finding> {
        let mut audit = Self::default();
        Sheet { team, file, text, audit: &mut audit }.apply_rules();
        audit.sort();
        audit.findings
    }

    pub fn sort(&mut self) {
        let mut seen = HashSet::new();
        self.findings.sort_by(|a, b| {
            (a.severity, &a.rule, &a.file, a.line).cmp(&(b.severity, &b.rule, &b.file, b.line))
        });
        self.findings.retain(|finding| seen.insert(finding.id));
    }

    /// How many pairs of a rule and a file gave nothing.
    pub fn clean(&self) -> usize {
        let found: HashSet<(&str, &str)> = self
            .findings
            .iter()
            .map(|finding| (finding.file.as_str(), finding.rule.as_str()))
            .collect();
        self.matrix
            .iter()
            .flat_map(|(file, rules)| rules.iter().map(move |rule| (file.as_str(), *rule)))
            .filter(|pair| !found.contains(pair))
            .count()
    }
}

impl Sheet<'_> {
    fn apply_rules(&mut self) {
        let file = self.file;
        let is_in =
            |folder: &str| file.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
        let (is_profile, is_workflow) = (is_in(Project::AGENTS), is_in(Project::WORKFLOWS));
        let is_page =
            self.file.to_lowercase().ends_with(".md") && !is_in("crew/projects") && !is_in(RULES);
        conflicts::markers(self);
        if self.file.ends_with(".json") {
            settings::json(self);
        } else if self.file == ".codex/config.toml" {
            settings::toml(self);
        } else if is_in(rubric::FOLDER) {
            let (parsed, mut rule) =
                (Rubric::parse(self.text), self.rule("settings", "Correct the file."));
            parsed.err().into_iter().for_each(|why| rule(Severity::Red, 1, why));
        } else if is_page {
            let outputs = if is_workflow { self.workflow() } else { Vec::new() };
            if is_profile {
                profiles::one(self);
            }
            references::dead(self, &outputs);
            references::absolute(self);
            pages::nesting(self);
        }
    }

    /// Gives the files that its steps write.
    fn workflow(&mut self) -> Vec<String> {
        // A list of the team would give a finding a new id at each hire, and end its waiver.
        let page = WorkflowFile::read_without_guesses(self.team, self.file.as_ref(), self.text);
        let mut rule = self.rule("workflow", "`crewbook workflow check` shows how it is read.");
        for problem in &page.problems {
            let severity = match (problem.severity, problem.point) {
                (workflow::Severity::Error, _) => Severity::Red,
                // The rules for every page say these.
                (_, "references" | "paths") => continue,
                (_, "handoffs" | "gates" | "errors") => Severity::Amber,
                _ => Severity::Green,
            };
            rule(severity, problem.line, problem.message.clone());
        }
        page.workflow
            .steps
            .into_iter()
            .flat_map(|step| step.writes)
            .map(|output| output.path)
            .collect()
    }

    /// Notes that a rule is applied, and gives the way to report under it.
    fn rule(
        &mut self,
        name: &'static str,
        remedy: &'static str,
    ) -> impl FnMut(Severity, usize, String) + '_ {
        self.audit.matrix.entry(self.file.to_owned()).or_default().push(name);
        let (findings, file) = (&mut self.audit.findings, self.file);
        move |severity, line, message| {
            findings.push(Finding::new(
                severity,
                name,
                (file, line),
                text::clip(&message, 400),
                remedy,
            ))
        }
    }

    /// The line of a field in the front matter.
    fn line_of(&self, key: &str) -> usize {
        (1..)
            .zip(self.text.lines())
            .find(|(_, line)| line.to_lowercase().trim_start().starts_with(key))
            .map_or(1, |(number, _)| number)
    }
}
