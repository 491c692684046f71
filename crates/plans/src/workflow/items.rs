//! The items of a `For each:` step: which there are, what each is called, and which are done already.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::Path;

use crewbook_folder::price::Usage;
use crewbook_folder::run::Run;
use crewbook_folder::tally::Tally;
use crewbook_folder::workflow::{Each, Failure, Step, Workflow, files_matching};
use crewbook_folder::{Error, Hash, Id, Project, Result, text};
use crewbook_gate::{Agent, Place};
use crewbook_team::{OpenProject, may_produce};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{label, listing};
use crate::rounds::Fault;

/// A file that is larger is known by its size and time.
const MAX_HASHED_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Item {
    /// The file's path, or the row on one line.
    pub(super) key: String,
    /// Its `[FILE_NAME]`, which no other item of the step has.
    pub(super) name: String,
    /// Its other values.
    values: BTreeMap<String, String>,
    /// Whether its `[FILE]` is one.
    is_file: bool,
    /// Of the step's words and of what the item reads.
    pub(super) stamp: Hash,
    pub(super) state: State,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum State {
    Due,
    /// With what was said of it then.
    Unchanged(String),
    /// No task could do it.
    Refused(Fault),
}

/// How an item ended. The latest is what a later run goes by.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) key: String,
    pub(super) name: String,
    pub(super) stamp: Hash,
    pub(super) round: String,
    pub(super) outputs: Vec<String>,
    pub(super) result: Result<String, Fault>,
}

impl Record {
    /// Starts the names of the notes that hold a step's records.
    pub(super) fn prefix(step: &Step) -> String {
        format!("item of {} ", step.number)
    }
}

/// Whose records spare an item.
#[derive(Clone, Copy)]
pub(super) enum Spared {
    ByAnyRun,
    ByTask(Id),
    Never,
}

impl Item {
    /// The ordinary step that does it.
    pub(super) fn step(&self, step: &Step, place: &str) -> Step {
        let mut values = self.values.clone();
        values.insert("FILE_NAME".to_owned(), self.name.clone());
        let mut in_outputs = values.clone();
        // A cell may hold anything, and must not lead to another folder.
        for (_, value) in in_outputs.iter_mut().filter(|(name, _)| *name != "FILE" || !self.is_file)
        {
            *value = plain_name(&text::slug(value));
        }
        step.for_item(&format!("{place}{}", text::clip(&self.key, 4000)), &values, &in_outputs)
    }

    /// As the files are now.
    pub(super) fn stamp(&self, project: &Project, step: &Step, each: &Each) -> Hash {
        let filled = self.step(step, "");
        let own = step.reads.iter().zip(&filled.reads).filter(|(path, _)| each.varies(path));
        let contents = Vec::from_iter(own.map(|(_, path)| content(project, path)));
        let outputs = Vec::from_iter(filled.writes.iter().map(|it| (&it.path, &it.fields)));
        Hash::of(serde_json::json!([filled.text, outputs, contents]).to_string())
    }
}

fn content(project: &Project, path: &str) -> Option<Hash> {
    let full = project.path(project.locate(path)?);
    let file = full.metadata().ok().filter(fs::Metadata::is_file)?;
    Some(match file.len() {
        ..=MAX_HASHED_BYTES => Hash::of(fs::read(full).ok()?),
        size => Hash::of(format!("{size} {:?}", file.modified().ok())),
    })
}

/// Fit to be part of an output's name.
fn plain_name(name: &str) -> String {
    let name = name.replace(|c: char| c.is_control() || "/\\*`".contains(c), "-");
    let name = name[..name.floor_char_boundary(160)].trim_matches([' ', '.']);
    if name.is_empty() { "item" } else { name }.to_owned()
}

/// The step's items as the files are now. The error says why there is no list.
pub(super) fn list(
    opened: &OpenProject,
    workflow: &Workflow,
    step: &Step,
    each: &Each,
    spared: Spared,
) -> Result<Result<Vec<Item>, Fault>> {
    let (project, earlier) = (opened.project(), records(opened, workflow, step)?);
    let mut items = match found(opened, step, each) {
        Ok(items) => items,
        Err(error) => return Ok(Err(Fault::new(Failure::MissingInput, error.to_string()))),
    };
    // A pattern may also match what an earlier run made of its files.
    let later = workflow.steps.iter().filter(|other| workflow.precedes(step.number, other));
    let made: HashSet<&String> = (earlier.values())
        .flat_map(|(_, record)| record.outputs.iter().filter(|path| **path != record.key))
        .chain(later.chain([step]).flat_map(|step| &step.writes).map(|output| &output.path))
        .collect();
    items.retain(|item| !made.contains(&item.key));
    name(&mut items, &earlier);

    let agent = opened.roster().get(&step.role).map(Agent::from);
    let mut owners: HashMap<String, String> =
        items.iter().map(|item| (item.key.to_lowercase(), item.key.clone())).collect();
    for item in &mut items {
        item.stamp = item.stamp(project, step, each);
        let filled = item.step(step, "");
        let outputs = step.writes.iter().zip(&filled.writes);
        let own = Vec::from_iter(outputs.filter(|(it, _)| each.varies(&it.path)).map(|(_, it)| it));
        let is_closed = |path: &&String| !matches!(opened.resolver().place(path), Place::Inside(_));
        let mut refusal = filled.reads.iter().find(is_closed).map(|path| {
            Fault::new(Failure::MissingInput, format!("{path} leads outside the project"))
        });
        for output in &own {
            let path = &output.path;
            let owner = owners.entry(path.to_lowercase()).or_insert_with(|| item.key.clone());
            let is_allowed = project.locate(path).is_some_and(|inside| {
                !path.contains(['*', '\n'])
                    && !opened.instructions().imports().iter().any(|import| import.is(&inside))
                    && agent.as_ref().is_none_or(|agent| may_produce(agent, &inside))
            });
            let why = match is_allowed {
                false => format!("{} may not write {path}", step.role),
                true if output.appends || *owner == item.key || item.values["FILE"] == *path => {
                    continue;
                }
                true => format!("its output {path} belongs to {owner}"),
            };
            refusal = refusal.or(Some(Fault::new(Failure::MalformedHandoff, why)));
        }
        let stands = |(task, record): &&(Option<Id>, Record)| {
            let counts = match spared {
                Spared::ByAnyRun => task.is_some(),
                Spared::ByTask(own) => *task == Some(own),
                Spared::Never => false,
            };
            counts
                && record.stamp == item.stamp
                && record.outputs.iter().all(|path| project.path(path).exists())
        };
        let said = earlier.get(&item.key).filter(stands).and_then(|(_, it)| it.result.clone().ok());
        item.state =
            refusal.map(State::Refused).or(said.map(State::Unchanged)).unwrap_or(State::Due);
    }
    Ok(Ok(items))
}

/// The items, before each has a name of its own.
pub(super) fn found(opened: &OpenProject, step: &Step, each: &Each) -> Result<Vec<Item>> {
    let (project, source) = (opened.project(), each.source());
    let item = |key: String, file: String, mut values: BTreeMap<String, String>| {
        let is_file = matches!(each, Each::File(_)) || project.path(&file).is_file();
        let stem = Path::new(&file).file_stem().unwrap_or_default().to_string_lossy();
        let name = plain_name(&if is_file { stem.into_owned() } else { text::slug(&file) });
        values.insert("FILE".to_owned(), file);
        Item { key, name, values, is_file, stamp: Hash::of(""), state: State::Due }
    };
    if matches!(each, Each::File(_)) {
        let files = files_matching(project, source)?;
        if files.is_empty() {
            return Err(Error::failed(format!("no file matches {source}")));
        }
        return Ok(files.into_iter().map(|it| item(it.clone(), it, BTreeMap::new())).collect());
    }
    let Place::Inside(inside) = opened.resolver().place(source) else {
        return Err(Error::failed(format!("{source} leads outside the project")));
    };
    let page = project.read_text(&inside)?;
    let page = page.ok_or_else(|| Error::failed(format!("there is no {source}")))?;
    let rows =
        listing::rows(source, &page).map_err(|why| Error::failed(format!("{source} {why}")))?;
    if rows.len() > Each::MAX_ITEMS {
        return Err(Error::failed(format!("{source} has over {} rows", Each::MAX_ITEMS)));
    }
    let (mut items, mut seen, mut columns) = (Vec::new(), HashSet::new(), HashSet::new());
    for row in &rows {
        let cells = Vec::from_iter(row.as_object().into_iter().flatten());
        let first = listing::line(cells.first().map_or(row, |(_, cell)| cell));
        let named = |(column, cell): &(&String, &Value)| {
            let name = text::slug(column).replace('-', "_").to_uppercase();
            (format!("ROW_{name}"), listing::line(cell))
        };
        let mut values: BTreeMap<String, String> = cells.iter().map(named).collect();
        let is_blank = first.is_empty() && values.values().all(String::is_empty);
        let key = listing::line(row);
        values.insert("ROW".to_owned(), key.clone());
        columns.extend(values.keys().cloned());
        if !is_blank && seen.insert(key.clone()) {
            items.push(item(key, first, values));
        }
    }
    for name in step.item_placeholders().into_iter().filter(|name| name.starts_with("ROW_")) {
        if !items.is_empty() && !columns.contains(&name) {
            return Err(Error::failed(format!("{source} has no column for [{name}]")));
        }
        items.iter_mut().for_each(|item| _ = item.values.entry(name.clone()).or_default());
    }
    Ok(items)
}

/// An item keeps the name that it once had, so that a newcomer cannot write over its outputs.
fn name(items: &mut [Item], earlier: &HashMap<String, (Option<Id>, Record)>) {
    let known = |item: &Item| earlier.get(&item.key).map(|(_, record)| record.name.clone());
    let mut wanted: HashMap<String, usize> = HashMap::new();
    for item in &*items {
        *wanted.entry(known(item).unwrap_or(item.name.clone()).to_lowercase()).or_default() += 1;
    }
    let mut taken = HashSet::new();
    let (old, new): (Vec<_>, Vec<_>) = items.iter_mut().partition(|item| known(item).is_some());
    for item in old.into_iter().chain(new) {
        let own =
            Some(item.name.clone()).filter(|name| wanted.get(&name.to_lowercase()) == Some(&1));
        let whole = item.is_file.then(|| plain_name(&item.values["FILE"].replace('.', "-")));
        let whole = whole.filter(|name| !wanted.contains_key(&name.to_lowercase()));
        let mut choices = [known(item), own, whole].into_iter().flatten();
        item.name = choices
            .find(|name| taken.insert(name.to_lowercase()))
            .unwrap_or_else(|| format!("{}-{:.8}", item.name, Hash::of(&item.key)));
    }
}

/// The latest record of each item, with the plan's task that made it unless that was undone.
fn records(
    opened: &OpenProject,
    workflow: &Workflow,
    step: &Step,
) -> Result<HashMap<String, (Option<Id>, Record)>> {
    let (plan, prefix) = (format!("workflow:{}", workflow.name), Record::prefix(step));
    opened.with_journal(|journal| {
        let mut latest = HashMap::new();
        for run in journal.recent(usize::MAX)? {
            for task in run.tasks.iter().filter(|task| task.order.agent == plan) {
                let stands = !run.lineage(task.id).any(|id| is_undone(run, id));
                let notes = task.notes.iter().filter(|(name, _)| name.starts_with(&prefix));
                for record in notes.filter_map(|(_, value)| Record::deserialize(value).ok()) {
                    latest.insert(record.key.clone(), (stands.then_some(task.id), record));
                }
            }
        }
        Ok(latest)
    })
}

/// An undo can itself be undone.
fn is_undone(run: &Run, task: Id) -> bool {
    let undo_of = |id: &Id| Some(run.edits.iter().rfind(|edit| edit.undoes == Some(*id))?.by);
    std::iter::successors(undo_of(&task), undo_of).take(run.edits.len()).count() % 2 == 1
}

/// What the items that are due will take, going by the sizes of their inputs.
pub(super) fn tally(project: &Project, step: &Step, each: &Each, items: &[Item]) -> Tally {
    // A task is taken to make three calls, of which two hold its inputs.
    const BRIEFING: u64 = 3000;
    const REPLIES: u64 = 1500;
    const MOST_READ: u64 = 100_000;
    let tokens = |path: &String| {
        let bytes = project.path(path).metadata().map_or(0, |file| file.len());
        let is_packed =
            crewbook_folder::pattern!(r"(?i)\.(pdf|docx|pptx|xlsx|odt|epub|png|jpe?g)$");
        (bytes / if is_packed.is_match(path) { 30 } else { 4 }).min(MOST_READ)
    };
    let each_takes = 1 + usize::from(step.review.is_some());
    let (mut tally, mut input) = (Tally::default(), 0);
    for item in items {
        match item.state {
            State::Unchanged(_) => tally.unchanged += 1,
            State::Refused(_) => tally.total += 1,
            State::Due => {
                (tally.total, tally.tasks) = (tally.total + 1, tally.tasks + each_takes);
                input +=
                    3 * BRIEFING + 2 * item.step(step, "").reads.iter().map(tokens).sum::<u64>();
            }
        }
    }
    let (input, output) = (input * each_takes as u64, REPLIES * tally.tasks as u64);
    tally.forecast = Usage { input, output, ..Usage::default() };
    (tally.label, tally.agent, tally.noun) = (label(step), step.role.clone(), each.noun().into());
    tally
}
