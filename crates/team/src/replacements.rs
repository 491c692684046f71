//! A memory entry that is offered in place of another.
//!
//! It is an ordinary proposal of a lesson, with a sealed note of the old entry beside it. So approving
//! another entry for the same file first does not make it stale.

use crewbook_folder::note::{NoteKey, REPLACES};
use crewbook_folder::proposal::{Amendment, Lesson, Proposal};
use crewbook_folder::run::{Inquiry, Run};
use crewbook_folder::{Id, Result, text};
use crewbook_memory::notes::{self, Entry};
use serde::Deserialize;
use serde_json::Value;

use crate::OpenProject;
use crate::proposals::{self, Draft};

/// A draft, and the id or the words of the entry that its author means it to replace.
#[derive(Debug)]
pub struct Candidate {
    pub draft: Draft,
    pub replaces: Option<String>,
}

/// A valid proposal of a lesson, and the entry that approving it removes.
#[derive(Debug)]
pub struct Offer {
    proposal: Proposal,
    old: Option<Entry>,
}

pub(crate) fn key(question: Id) -> NoteKey<Entry> {
    NoteKey::about(REPLACES, question)
}

/// The entry that approving this removes.
pub fn replaced_by(run: &Run, asked: &Inquiry) -> Option<Entry> {
    run.task(asked.task).ok()?.note(&key(asked.question.id))
}

impl From<Draft> for Candidate {
    fn from(draft: Draft) -> Self {
        Self { draft, replaces: None }
    }
}

impl<'de> Deserialize<'de> for Candidate {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let fields = Value::deserialize(input)?;
        let replaces = fields["replaces"].as_str().filter(|name| !name.trim().is_empty());
        let draft = Draft::deserialize(&fields).map_err(serde::de::Error::custom)?;
        Ok(Self { draft, replaces: replaces.map(str::to_owned) })
    }
}

impl Candidate {
    /// With no entry named, it replaces one that it contradicts. With no agent named, it is for
    /// `usual`, unless it replaces what the whole team is told.
    pub fn validated(self, opened: &OpenProject, usual: &str, origin: &str) -> Result<Offer> {
        let (project, is_addressed) = (opened.project(), self.draft.agent.is_some());
        let mut proposal = self.draft.validated(opened, usual, origin)?;
        let Amendment::Memory(lesson) = &mut proposal.amendment else {
            return Ok(Offer { proposal, old: None });
        };
        let entries = Entry::beside(project, &lesson.agent);
        let old = match &self.replaces {
            Some(name) => Some(Entry::named(entries, name)?),
            None => notes::contradicted(entries, &lesson.text),
        };
        if !is_addressed
            && old.as_ref().is_some_and(|old| old.file == notes::file(project, notes::TEAM))
        {
            notes::TEAM.clone_into(&mut lesson.agent);
        }
        Ok(Offer { proposal, old })
    }
}

impl Offer {
    /// For a lesson that is already in memory as `id`, if it contradicts another entry.
    pub fn to_settle(opened: &OpenProject, id: Id, lesson: &Lesson) -> Option<Self> {
        let mut entries = Entry::beside(opened.project(), &lesson.agent);
        let added = entries.remove(entries.iter().position(|entry| entry.id == id)?);
        let old = notes::contradicted(entries, &added.text)?;
        let amendment = Amendment::Memory(Lesson { text: added.text, ..lesson.clone() });
        Some(Self { proposal: Proposal { amendment, reason: String::new() }, old: Some(old) })
    }

    /// Whether it would change anything, and the owner has not been asked about it.
    pub fn is_new(&self, opened: &OpenProject) -> bool {
        match (self.proposal.lesson(), &self.old) {
            (Some(lesson), Some(old)) => {
                lesson.text != old.text
                    && !notes::was_offered_for(opened.project(), lesson, Some(old.id))
            }
            _ => proposals::is_new(opened, &self.proposal),
        }
    }

    /// Puts it in the inbox.
    pub fn ask(mut self, opened: &OpenProject, task: Id) -> Result<Id> {
        if let Some(Entry { id, file, text }) = &self.old {
            self.proposal.reason = format!(
                "Approving it removes the entry {id} from {file}: \"{}\" {}",
                text::headline(text, 400),
                self.proposal.reason
            );
        }
        proposals::ask_in_place_of(opened, task, self.proposal, self.old.as_ref())
    }
}
