//! Proposals: validate, ask the owner, back up, apply, record.

use crewbook_folder::change::Change;
use crewbook_folder::journal::Fact;
use crewbook_folder::playbook::Rule;
use crewbook_folder::proposal::{Amendment, Lesson, Proposal, Revision, Shelf};
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::{Error, Id, Project, RelPath, Result, backup, redact, text};
use crewbook_memory::notes::{self, Entry};
use serde::Deserialize;
use serde_json::Value;

use crate::{OpenProject, replacements, revisions};

const MAX_LESSON_CHARS: usize = 1000;
/// The `kind` of such a proposal, in the tool's input and in the inbox.
pub(crate) const GITIGNORE: &str = "gitignore";

/// A lesson as an agent, a model or the owner words it.
#[derive(Debug, Default, Deserialize)]
pub struct Draft {
    #[serde(alias = "content", alias = "lesson")]
    pub text: String,
    pub agent: Option<String>,
    #[serde(default, rename = "kind")]
    pub shelf: Shelf,
    #[serde(default)]
    pub reason: String,
}

/// The origin of what a task proposes, as it is kept with the memory.
pub fn origin_in(task: Id) -> String {
    format!("from task {task}")
}

impl Draft {
    /// With no agent named, it is for `usual`.
    pub fn validated(self, opened: &OpenProject, usual: &str, origin: &str) -> Result<Proposal> {
        let agent = match self
            .agent
            .as_deref()
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .unwrap_or(usual)
        {
            name if name.eq_ignore_ascii_case(notes::TEAM) => notes::TEAM.to_owned(),
            name => opened.roster().require(name)?.name.clone(),
        };
        let lesson = Lesson {
            agent,
            shelf: self.shelf,
            text: one_line(&self.text)?,
            origin: origin.to_owned(),
        };
        Ok(Proposal {
            amendment: Amendment::Memory(lesson),
            reason: text::headline(&redact(&self.reason), 500),
        })
    }
}

/// What the owner approves is then exactly one entry, with nothing hidden in it.
pub fn one_line(typed: &str) -> Result<String> {
    let line = text::harmless(&redact(typed)).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.trim_start_matches("- ") {
        "" => Err(Error::usage("there is nothing to remember").hint("Give one or two sentences.")),
        line if line.chars().count() > MAX_LESSON_CHARS => {
            Err(Error::usage(format!("an entry has at most {MAX_LESSON_CHARS} characters"))
                .hint("Give one or two sentences."))
        }
        line => Ok(line.to_owned()),
    }
}

/// Whether this input of the `propose` tool is for [`ignoring`].
pub fn is_for_gitignore(input: &Value) -> bool {
    input["kind"] == GITIGNORE
}

/// The proposal to add `lines` to the project's `.gitignore`, or to what `earlier` would make of it.
pub fn ignoring(opened: &OpenProject, lines: &str, earlier: Option<&Revision>) -> Result<Proposal> {
    const FILE: &str = ".gitignore";
    let project = opened.project();
    let lines = Vec::from_iter(lines.lines().map(str::trim).filter(|line| !line.is_empty()));
    let is_unfit = |line: &&str| line.starts_with('!') || text::harmless(line) != *line;
    if lines.is_empty() || lines.concat().len() > MAX_LESSON_CHARS || lines.iter().any(is_unfit) {
        return Err(Error::usage("give a few patterns to ignore, one to a line and none with `!`"));
    }
    let now = revisions::change(project, FILE, Some(b""))?.before;
    let drafted = earlier.and_then(|earlier| earlier.changes.first());
    let start = drafted.filter(|change| change.before == now).map_or(now, |change| change.after);
    let mut bytes = match start {
        Some(version) => {
            version.bytes(project).ok_or_else(|| Error::failed("cannot read .gitignore"))?
        }
        None => Vec::new(),
    };
    let old = String::from_utf8_lossy(&bytes).into_owned();
    let is_new = |line: &&str| !old.lines().any(|known| known.trim() == *line);
    let new = Vec::from_iter(lines.into_iter().filter(is_new));
    if new.is_empty() {
        return Err(Error::usage("the owner already has those lines, or has been asked"));
    }
    let end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if old.is_empty() || old.ends_with('\n') { "" } else { end };
    bytes.extend(format!("{gap}{}{end}", new.join(end)).bytes());
    let revision = Revision {
        label: GITIGNORE.to_owned(),
        title: "Add to .gitignore".to_owned(),
        changes: vec![revisions::change(project, FILE, Some(&bytes))?],
        review: vec!["What git ignores is left out of commits, reviews and undo.".to_owned()],
        ..Revision::default()
    };
    let reason = "An agent needs git to ignore these.".to_owned();
    Ok(Proposal { amendment: Amendment::Files(revision), reason })
}

/// Whether the owner has neither got this nor been asked about it.
pub fn is_new(opened: &OpenProject, proposal: &Proposal) -> bool {
    proposal.lesson().is_none_or(|lesson| {
        !notes::is_known(opened.project(), lesson) && !notes::was_offered(opened.project(), lesson)
    })
}

/// Puts it in the inbox, if it [`is_new`].
pub fn offer(opened: &OpenProject, task: Id, proposal: Proposal) -> Result<Option<Id>> {
    if is_new(opened, &proposal) { ask(opened, task, proposal).map(Some) } else { Ok(None) }
}

pub fn ask(opened: &OpenProject, task: Id, proposal: Proposal) -> Result<Id> {
    ask_in_place_of(opened, task, proposal, None)
}

pub(crate) fn ask_in_place_of(
    opened: &OpenProject,
    task: Id,
    proposal: Proposal,
    old: Option<&Entry>,
) -> Result<Id> {
    let lesson = proposal.lesson().cloned();
    let question = Question::new("", Subject::Proposal(proposal));
    let id = question.id;
    opened.with_journal(|journal| {
        let run = journal.run_of(task)?.id;
        let noted = old.map(|old| replacements::key(id).fact(old));
        let facts = noted.into_iter().chain([Fact::Asked { question }]);
        journal.commit(run, facts.map(|fact| fact.on(task)).collect())?;
        if let Some(lesson) = lesson {
            notes::note_offered_for(opened.project(), &lesson, old.map(|old| old.id))?;
        }
        Ok(id)
    })
}

/// The writes that put proposal `id` in place, as the owner has `edited` it. Their targets are backed up.
pub(crate) fn writes(
    opened: &OpenProject,
    id: Id,
    proposal: &Proposal,
    edited: Option<&[u8]>,
    replaced: Option<&Entry>,
) -> Result<Vec<Change>> {
    let (project, lesson) = match &proposal.amendment {
        Amendment::Memory(lesson) => (opened.project(), lesson),
        Amendment::Rule(rule) => {
            let text = one_line(
                &edited.map_or(Some(rule.text.clone()), text::decode).unwrap_or_default(),
            )?;
            let change = revisions::of_playbook(opened.project(), &rule.playbook, |playbook| {
                playbook.add(&Rule { text, ..rule.clone() }, jiff::ZonedDateTime::now().date())
            })?;
            return revisions::writes(
                opened,
                &Revision { changes: vec![change], ..Revision::default() },
                None,
            );
        }
        Amendment::Files(revision) => return revisions::writes(opened, revision, edited),
    };
    let text = edited.map_or(Some(lesson.text.clone()), text::decode).unwrap_or_default();
    let lesson = Lesson { text: one_line(&text)?, ..lesson.clone() };
    let file = notes::file(project, &lesson.agent);
    let entries = replaced.map(|_| Entry::all(project)).unwrap_or_default();
    // An entry that has gone in the meantime leaves nothing to remove.
    let replaced = replaced.filter(|old| entries.iter().any(|entry| entry.id == old.id));
    let is_there = entries
        .iter()
        .any(|entry| entry.file == file && entry.text == lesson.text && Some(entry) != replaced);
    let other = replaced.map(|old| &old.file).filter(|other| **other != file);
    let mut changes = Vec::new();
    for target in other.into_iter().chain([&file]) {
        let (path, old) = memory_file(project, target)?;
        let mut new = old.clone();
        if let Some(entry) = replaced.filter(|entry| entry.file == *target) {
            new = Some(entry.rewritten(&new.unwrap_or_default(), None)?);
        }
        if *target == file && !is_there {
            let today = jiff::ZonedDateTime::now().date();
            new = Some(notes::with_lesson(new.as_deref(), &lesson, id, today)?);
        }
        let Some(new) = new.filter(|new| Some(new) != old.as_ref()) else { continue };
        if let Some(old) = old {
            backup(project, path.as_str(), &old)?;
        }
        let change = Change::writing(project, path, &new)?;
        change.check(project)?;
        changes.push(change);
    }
    Ok(changes)
}

/// Where it really is, and its bytes if it exists.
pub fn memory_file(project: &Project, file: &str) -> Result<(RelPath, Option<Vec<u8>>)> {
    let path = project.locate(file).ok_or_else(|| {
        Error::failed(format!("{file} leads outside the project"))
            .hint("Replace the link with a file.")
    })?;
    // This refuses what is huge or no text.
    let bytes = project.read_text(&path)?.and_then(|_| std::fs::read(project.path(&path)).ok());
    Ok((path, bytes))
}
