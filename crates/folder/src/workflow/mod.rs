//! Workflows: Markdown pages in `crew/workflows`, read into steps.

mod checklist;
mod directions;
mod each;
mod failures;
mod graph;
mod outline;
mod parse;
mod prose;
mod rules;
mod step;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::each::{Each, files_matching};
pub use self::graph::order;
pub use self::rules::{Condition, Failure, Response, Then};
pub use crate::deprecated::workflow::*;
use crate::roster::{Roster, markdown_files};
use crate::skill::Skill;
use crate::{Context, Error, Project, Result, starter, text, views};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Workflow {
    /// Its file's name, without `.md`.
    pub name: String,
    pub title: String,
    pub purpose: String,
    pub trigger: String,
    /// Whether it asks for the automation protocol.
    pub automation: bool,
    /// In order of number.
    pub steps: Vec<Step>,
    /// The error handling as it is written, for the agents to read.
    pub advice: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Step {
    pub number: usize,
    pub line: usize,
    pub title: String,
    pub text: String,
    /// As written.
    pub role: String,
    /// Whether it is the owner's.
    pub gate: bool,
    pub reads: Vec<String>,
    pub writes: Vec<Output>,
    pub skills: Vec<String>,
    /// The numbers of the steps that it waits for.
    pub after: Vec<usize>,
    pub condition: Option<Condition>,
    pub repeat: Option<Repeat>,
    pub review: Option<Review>,
    pub check: Option<String>,
    pub responses: BTreeMap<Failure, Response>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Output {
    pub path: String,
    /// It adds to a file that lasts, and so may leave it as it is.
    pub appends: bool,
    /// What every entry must have.
    pub fields: Vec<String>,
    /// What its handoff says of it.
    pub format: String,
}

/// The steps from `from` to this one are done again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Repeat {
    pub from: usize,
    /// With none, until this step is done.
    pub until: Option<Condition>,
    /// In all, the first included.
    pub rounds: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Review {
    pub role: String,
    pub rounds: usize,
}

/// A workflow's file: what was understood of it, and what is wrong with it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct WorkflowFile {
    pub file: String,
    #[serde(flatten)]
    pub workflow: Workflow,
    /// In order of line.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub line: usize,
    pub severity: Severity,
    /// Which of the ten points of the checklist it fails.
    pub point: &'static str,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It cannot run.
    Error,
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Error { "error" } else { "warning" })
    }
}

/// What a page's names are looked up in.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    pub project: &'a Project,
    pub roster: &'a Roster,
    pub skills: &'a [Skill],
}

impl WorkflowFile {
    pub const POINTS: [&str; 10] = [
        "purpose",
        "trigger",
        "deliverables",
        "handoffs",
        "errors",
        "termination",
        "gates",
        "references",
        "paths",
        "version",
    ];

    /// `values` fill its placeholders. They go in after the page is read, so none can add a step.
    pub fn load(team: Team, file: &Path, values: &BTreeMap<String, String>) -> Self {
        let text = team
            .project
            .read_text(file)
            .and_then(|text| text.ok_or_else(|| Error::failed("there is no such file")));
        text.map(|text| Self::read(team, file, &text, values)).unwrap_or_else(|error| {
            let mut page = Self::blank(file);
            page.error(1, "references", error.message);
            page
        })
    }

    pub fn read(team: Team, file: &Path, text: &str, values: &BTreeMap<String, String>) -> Self {
        Self::read_by(Roster::require, team, file, text, values)
    }

    /// Its problems do not guess which agent was meant, so a hire does not reword them.
    pub fn read_without_guesses(team: Team, file: &Path, text: &str) -> Self {
        Self::read_by(Roster::require_without_guess, team, file, text, &BTreeMap::new())
    }

    fn read_by(
        lookup: checklist::Lookup,
        team: Team,
        file: &Path,
        text: &str,
        values: &BTreeMap<String, String>,
    ) -> Self {
        let (mut page, outline) = (Self::blank(file), outline::Outline::of(text));
        parse::read(&mut page, &outline, team);
        page.workflow.fill(values);
        graph::check(&mut page);
        checklist::apply(&mut page, &outline, team, lookup);
        if let Some(line) = crate::conflict::first_marker(text) {
            page.error(line, "references", "it has the markers of an unresolved merge");
        }
        page.problems.sort();
        page.problems.dedup();
        page
    }

    fn blank(file: &Path) -> Self {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self {
            file: file.display().to_string(),
            workflow: Workflow { name, ..Workflow::default() },
            problems: Vec::new(),
        }
    }

    pub fn is_sound(&self) -> bool {
        self.problems.iter().all(|problem| problem.severity == Severity::Warning)
    }

    pub fn error(&mut self, line: usize, point: &'static str, message: impl Into<String>) {
        self.problems.push(Problem {
            line,
            severity: Severity::Error,
            point,
            message: message.into(),
        });
    }

    fn warn(&mut self, line: usize, point: &'static str, message: impl Into<String>) {
        self.problems.push(Problem {
            line,
            severity: Severity::Warning,
            point,
            message: message.into(),
        });
    }
}

impl Workflow {
    pub fn step(&self, number: usize) -> Option<&Step> {
        self.steps.get(self.index(number)?)
    }

    pub fn index(&self, number: usize) -> Option<usize> {
        self.steps.binary_search_by_key(&number, |step| step.number).ok()
    }

    /// The names in brackets that still need a value.
    pub fn placeholders(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for mut step in self.steps.iter().cloned() {
            let of_items = step.item_placeholders();
            step.each_text(|text, _| {
                let found = prose::placeholders(text).map(str::to_owned);
                names.extend(found.filter(|name| !of_items.contains(name)));
            });
        }
        names
    }

    fn fill(&mut self, values: &BTreeMap<String, String>) {
        for step in self.steps.iter_mut().filter(|_| !values.is_empty()) {
            step.fill(values);
        }
        // Agents read these too. They ask for no value, as brackets here may only show a format.
        let of_steps = self.steps.iter_mut().flat_map(|step| {
            let outputs = step.writes.iter_mut();
            let handoffs = outputs.flat_map(|it| it.fields.iter_mut().chain([&mut it.format]));
            handoffs.chain([&mut step.title])
        });
        for text in of_steps.chain(&mut self.advice).chain([&mut self.purpose]) {
            *text = prose::fill(text, values);
        }
    }

    pub fn starts_with_a_session(&self) -> bool {
        let trigger = text::slug(&self.trigger);
        [
            "session-start",
            "start-up",
            "startup",
            "start-of-a-session",
            "start-of-each-session",
            "start-of-every-session",
        ]
        .iter()
        .any(|words| trigger.contains(words))
    }
}

impl Step {
    fn fill(&mut self, values: &BTreeMap<String, String>) {
        self.each_text(|text, is_command| {
            *text = if is_command {
                prose::fill_command(text, values)
            } else {
                prose::fill(text, values)
            }
        });
    }

    /// Visits whatever may hold a placeholder, and says whether that is shell text.
    fn each_text(&mut self, mut visit: impl FnMut(&mut String, bool)) {
        let until = self.repeat.iter_mut().flat_map(|repeat| &mut repeat.until);
        let conditions = self.condition.iter_mut().chain(until).flat_map(Condition::texts);
        let paths =
            self.reads.iter_mut().chain(self.writes.iter_mut().map(|output| &mut output.path));
        let reviewer = self.review.iter_mut().map(|review| &mut review.role);
        [&mut self.text, &mut self.role]
            .into_iter()
            .chain(paths)
            .chain(conditions)
            .chain(reviewer)
            .for_each(|text| visit(text, false));
        self.check.iter_mut().for_each(|command| visit(command, true));
    }

    pub fn response(&self, failure: Failure) -> Response {
        self.responses.get(&failure).cloned().unwrap_or_else(|| failure.usual_response())
    }
}

/// Whether this has a placeholder in it, and so cannot be judged yet.
pub fn is_open(text: &str) -> bool {
    prose::placeholders(text).next().is_some()
}

pub fn load_all(project: &Project, roster: &Roster, skills: &[Skill]) -> Vec<WorkflowFile> {
    let team = Team { project, roster, skills };
    files(project).iter().map(|file| WorkflowFile::load(team, file, &BTreeMap::new())).collect()
}

/// `Phase 2` beside `Phase` has a name of its own, so only a marked copy is left out.
fn files(project: &Project) -> Vec<std::path::PathBuf> {
    let mut files = markdown_files(project, Project::WORKFLOWS);
    files.retain(|file| file.to_str().is_some() && !crate::conflict::is_marked(file));
    files
}

/// The file of the workflow with this name, or at this path.
pub fn locate(project: &Project, name: &str) -> Result<std::path::PathBuf> {
    let files = files(project);
    let stem = |file: &Path| file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let is_path = (name.contains('/') || name.ends_with(".md")) && project.path(name).is_file();
    let named = files
        .iter()
        .find(|file| text::slug(&stem(file)) == text::slug(name.trim_end_matches(".md")));
    is_path.then(|| name.into()).or(named.cloned()).ok_or_else(|| {
        let names: Vec<String> = files.iter().map(|file| stem(file)).collect();
        Error::usage(format!("no workflow is named `{}`", text::clip(name, 100))).hint(
            match text::nearest(name, names.iter().map(String::as_str)) {
                Some(nearest) => format!("Did you mean `{nearest}`?"),
                None => "`crewbook workflow list` lists them.".to_owned(),
            },
        )
    })
}

/// Writes a page to start from, and gives its path.
pub fn create(project: &Project, name: &str) -> Result<String> {
    let slug = text::slug(name.trim_end_matches(".md"));
    if slug.is_empty() || slug.len() > 100 {
        return Err(Error::usage("that is not a name for a workflow")
            .hint("Use a few words, such as weekly-report."));
    }
    let file = format!("{}/{slug}.md", Project::WORKFLOWS);
    let today = jiff::ZonedDateTime::now().date().to_string();
    let page = include_str!("../../assets/workflows/template.md")
        .replace("{name}", &slug)
        .replace("{date}", &today);
    match starter::create(project, &file, &page).cannot(format_args!("create {file}"))? {
        true => Ok(file),
        false => Err(Error::failed(format!("{file} already exists"))
            .hint("Edit it, or choose another name.")),
    }
}

/// Brings `crew/INDEX.md` up to date.
pub fn write_index(project: &Project, pages: &[WorkflowFile], skills: &[Skill]) -> Result<()> {
    let row = |name: &str, about: &str| {
        format!("| {} | {} |\n", views::inline(name, 100), views::inline(about, 200))
    };
    let mut index =
        "# Index\n\nCrewbook writes this file.\n\n| workflow | trigger |\n|---|---|\n".to_owned();
    index.extend(pages.iter().map(|page| row(&page.workflow.name, &page.workflow.trigger)));
    index += "\n| skill | about |\n|---|---|\n";
    index.extend(skills.iter().map(|skill| row(&format!("/{}", skill.name), &skill.description)));
    if project.read_text(Project::INDEX).ok().flatten().as_ref() == Some(&index) {
        return Ok(());
    }
    project.replace(&project.path(Project::INDEX), index.as_bytes()).cannot("write crew/INDEX.md")
}
