//! Everything that can refuse a workflow before any spend.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use crewbook_folder::journal::Kind;
use crewbook_folder::tally::Tally;
use crewbook_folder::workflow::{self, Failure, Severity, Step, Team, Then, WorkflowFile};
use crewbook_folder::{Error, Hash, Id, Result, pattern, text};
use crewbook_gate::Agent;
use crewbook_team::{OpenProject, may_produce};

use super::items::{self, Item, Spared};
use super::{Execution, program, step};
use crate::rounds::Judged;
use crate::{Plan, spec_of};

/// `REDO=all` also does the items that have not changed since an earlier run.
pub const REDO: &str = "REDO";

pub struct Start<'a> {
    pub name: &'a str,
    pub values: BTreeMap<String, String>,
    /// Only this step.
    pub step: Option<usize>,
}

/// The `KEY=VALUE` among `lines`.
pub fn values<'a>(lines: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, String> {
    let pairs = lines
        .into_iter()
        .filter_map(|line| pattern!(r"(?s)^\s*\[?(\w+)\]?\s*=(.*)").captures(line));
    pairs.map(|pair| (pair[1].to_uppercase(), pair[2].trim().to_owned())).collect()
}

/// The page, held also against what its roles may do.
pub fn check(team: Team, file: &Path, values: &BTreeMap<String, String>) -> WorkflowFile {
    let mut page = WorkflowFile::load(team, file, values);
    for step in page.workflow.steps.clone() {
        let Some(agent) = team.roster.get(&step.role).filter(|_| !step.gate).map(Agent::from)
        else {
            continue;
        };
        let outputs = step
            .writes
            .iter()
            .filter(|output| !workflow::is_open(&output.path))
            .filter_map(|output| team.project.locate(&output.path));
        for path in outputs.filter(|path| {
            path.protection().is_none() && (path.is_root() || !may_produce(&agent, path))
        }) {
            page.error(
                step.line,
                "deliverables",
                format!("the profile of {} does not let it write {path}", agent.name),
            );
        }
    }
    page.problems.sort();
    page
}

pub fn prepare(opened: &OpenProject, Start { name, values, step }: Start) -> Result<Execution> {
    let team = opened.team();
    let file = workflow::locate(team.project, name)?;
    let mut blank = WorkflowFile::load(team, &file, &BTreeMap::new()).workflow;
    let page = check(team, &file, &values);
    if !page.is_sound() {
        let errors =
            page.problems.iter().filter(|problem| problem.severity == Severity::Error).take(10);
        let errors: Vec<String> = errors
            .map(|problem| format!("{}:{}: {}", page.file, problem.line, problem.message))
            .collect();
        return Err(Error::failed(errors.join("\n")).hint(format!(
            "Nothing was started. `crewbook workflow check {}` shows how it was read.",
            blank.name
        )));
    }
    opened.require_cleared(&page.file)?;
    let checks = blank
        .steps
        .iter()
        .filter_map(|step| step.check.as_ref())
        .map(|command| format!("run the check {command:?}"));
    let powers: Vec<String> = checks
        .chain(
            blank.automation.then(|| "run whatever the sandbox confines without asking".to_owned()),
        )
        .collect();
    // The automation protocol trusts every word of the steps, and not only their commands.
    let agreement = format!(
        "workflow {}",
        Hash::of(if blank.automation {
            team.project.read_text(&file)?.unwrap_or_default()
        } else {
            powers.join("\n")
        })
    );

    let mut known = blank.placeholders();
    known.extend(program::optional_values(&blank));
    if let Some(key) = values.keys().find(|key| !known.contains(*key) && *key != REDO) {
        return Err(Error::usage(format!("{} has no [{key}]", blank.name)).hint(
            if known.is_empty() {
                "It takes no values.".to_owned()
            } else {
                format!("It takes {}.", text::list(known))
            },
        ));
    }
    let redo = values.get(REDO).filter(|_| !known.contains(REDO));
    if redo.is_some_and(|what| !what.eq_ignore_ascii_case("all")) {
        return Err(Error::usage(format!("{REDO} takes only `all`")));
    }
    let redoes_all = redo.is_some();
    let mut workflow = page.workflow;
    if let Some(number) = step {
        workflow.step(number).ok_or_else(|| {
            Error::usage(format!("{} has no step {number}", blank.name))
                .hint("`crewbook workflow check` lists them.")
        })?;
        [&mut workflow, &mut blank]
            .into_iter()
            .for_each(|workflow| workflow.steps.retain(|step| step.number == number));
        workflow
            .steps
            .iter_mut()
            .for_each(|step| (step.after, step.condition, step.repeat) = (Vec::new(), None, None));
    }
    let open: Vec<String> = blank
        .placeholders()
        .into_iter()
        .filter(|key| values.get(key).is_none_or(String::is_empty))
        .collect();
    if !open.is_empty() {
        let example: Vec<String> = open.iter().map(|key| format!("{key}=…")).collect();
        return Err(Error::usage(format!(
            "{} needs a value for {}",
            blank.name,
            text::list(open.iter().map(|key| format!("[{key}]")))
        ))
        .hint(format!("Add {}", example.join(" "))));
    }
    program::give_values(&mut workflow, &values)?;
    let values = values.iter().map(|(key, value)| format!("{key}={value}")).collect();
    Ok(Execution {
        workflow,
        values,
        untrusted: (!powers.is_empty()).then_some((powers, agreement)),
        outcomes: Vec::new(),
        addition: String::new(),
        redoes_all,
        batches: Default::default(),
    })
}

impl Execution {
    /// Passes the lines of the orchestrator's brief that give no value on to every step.
    #[must_use]
    pub fn told(self, brief: &str) -> Self {
        let lines = Vec::from_iter(brief.lines().filter(|line| values([*line]).is_empty()));
        Self { addition: lines.join("\n").trim().to_owned(), ..self }
    }

    /// What a `For each:` step would take on if it started now.
    pub fn forecast(&self, opened: &OpenProject, step: &Step) -> Option<Tally> {
        let items = self.items(opened, step).ok()??.ok()?;
        Some(items::tally(opened.project(), step, &step.each()?, &items))
    }

    fn items(&self, opened: &OpenProject, step: &Step) -> Result<Option<Judged<Vec<Item>>>> {
        let spared = if self.redoes_all { Spared::Never } else { Spared::ByAnyRun };
        step.each().map(|each| items::list(opened, &self.workflow, step, &each, spared)).transpose()
    }

    /// Refuses a run that cannot start as things are.
    pub fn require_ready(&self, opened: &OpenProject) -> Result<()> {
        self.require_inputs(opened)?;
        self.require_room(opened)
    }

    /// Refuses a run that is bound to stop for lack of a file which no step writes.
    fn require_inputs(&self, opened: &OpenProject) -> Result<()> {
        let written: HashSet<&String> = self
            .workflow
            .steps
            .iter()
            .flat_map(|step| &step.writes)
            .map(|output| &output.path)
            .collect();
        let is_made = |path: &String| {
            written.iter().any(|made| Path::new(made).starts_with(path))
                // A pattern is matched when its step starts.
                || path.contains('*')
                || Path::new(path)
                    .ancestors()
                    .any(|folder| written.contains(&folder.display().to_string()))
        };
        for step in self.workflow.steps.iter().filter(|step| {
            step.condition.is_none() && step.response(Failure::MissingInput).then == Then::Stop
        }) {
            let each = step.each();
            if step.after.is_empty()
                && let Some(Err(why)) = each.as_ref().map(|each| items::found(opened, step, each))
            {
                return Err(Error::failed(format!("missing input: step {}: {why}", step.number))
                    .hint("Nothing was started. Paths start at the project's top."));
            }
            if let Some(path) = step
                .reads
                .iter()
                .filter(|path| !each.as_ref().is_some_and(|each| each.varies(path)))
                .find(|path| !is_made(path) && !opened.project().path(path).exists())
            {
                return Err(Error::failed(format!(
                    "missing input: step {} reads {path}, which does not exist",
                    step.number
                ))
                .hint("Nothing was started. Paths start at the project's top."));
            }
        }
        Ok(())
    }

    /// Refuses to write over the files of a workflow that is still under way.
    fn require_room(&self, opened: &OpenProject) -> Result<()> {
        let open: Vec<(Id, Id)> = opened.with_journal(|journal| {
            let runs = journal.recent(0)?.into_iter().filter(|run| run.own);
            let tasks = runs.flat_map(|run| run.tasks.iter().map(move |task| (run.id, task)));
            let plans =
                tasks.filter(|(_, task)| task.order.kind == Kind::Plan && !task.status.is_over());
            Ok(plans.map(|(run, task)| (run, task.id)).collect())
        })?;
        for (run, task) in open {
            let Ok(Plan::Workflow(other)) = spec_of(opened, run, task) else { continue };
            if let Some(path) = self.made().find(|path| other.made().any(|theirs| theirs == *path))
            {
                return Err(Error::failed(format!(
                    "\"{}\" is unfinished, and this run would write over its {path}",
                    other.title()
                ))
                .hint(format!(
                    "Nothing was started. Finish it with `crewbook resume {run}`, or give it up \
                     with `crewbook tasks cancel {task}`."
                )));
            }
        }
        Ok(())
    }

    fn made(&self) -> impl Iterator<Item = &String> {
        let outputs = self.workflow.steps.iter().flat_map(|step| &step.writes);
        outputs.filter(|output| !output.appends).map(|output| &output.path)
    }

    /// What `--trust` agrees to.
    pub fn agreement(&self) -> Option<&str> {
        self.untrusted.as_ref().map(|(_, agreement)| agreement.as_str())
    }

    /// What each step would be told, in an order that they can run in.
    pub fn briefs(&self, opened: &OpenProject) -> Vec<(usize, String)> {
        let steps = self
            .workflow
            .order()
            .unwrap_or_default()
            .into_iter()
            .map(|at| &self.workflow.steps[at]);
        steps
            .map(|step| {
                // The first item stands for them all.
                let items = self.items(opened, step).ok().flatten().and_then(Result::ok);
                let first = items.and_then(|items| Some(items.first()?.step(step, "For ")));
                let shown = first.as_ref().unwrap_or(step);
                (step.number, step::brief(&self.workflow, shown, opened.skills()))
            })
            .collect()
    }
}
