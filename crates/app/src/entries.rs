//! The owner's corrections to what the agents remember.

use crewbook_folder::proposal::Lesson;
use crewbook_folder::{Error, Id, Result, redact, text};
pub use crewbook_memory::notes::Entry;
use crewbook_team::replacements::{Offer, replaced_by};
use crewbook_team::{errand, proposals, revisions};

use crate::Crewbook;

impl Crewbook {
    pub fn entries(&self) -> Vec<Entry> {
        Entry::all(self.project())
    }

    /// By its id or its words.
    pub fn entry(&self, name: &str) -> Result<Entry> {
        Entry::named(self.entries(), name)
    }

    /// Gives the id that undoes it.
    pub fn remove_entry(&self, entry: &Entry) -> Result<Id> {
        self.rewrite(format!("Remove the entry {} from {}", entry.id, entry.file), entry, None)
    }

    /// An entry that was written by hand on several lines may stay so. Gives the id that undoes it.
    pub fn edit_entry(&self, entry: &Entry, typed: &str) -> Result<Id> {
        if typed.trim().is_empty() {
            return Err(Error::usage("the new text is empty, so nothing was changed").hint(
                format!("To take the entry out, use `crewbook memory remove {}`.", entry.id),
            ));
        }
        let new = match entry.text.contains('\n') {
            true => text::harmless(&redact(typed.trim())).into_owned(),
            false => proposals::one_line(typed)?,
        };
        if new == entry.text {
            return Err(Error::failed(format!("the entry {} already says this", entry.id)));
        }
        self.rewrite(format!("Edit the entry {} in {}", entry.id, entry.file), entry, Some(&new))
    }

    fn rewrite(&self, title: String, entry: &Entry, text: Option<&str>) -> Result<Id> {
        let (_, old) = proposals::memory_file(self.project(), &entry.file)?;
        let new = entry.rewritten(&old.unwrap_or_default(), text)?;
        self.enact_files(title, vec![revisions::change(self.project(), &entry.file, Some(&new))?])
    }

    /// Once the lesson is in memory as `id`, offers it in place of an entry that it contradicts.
    pub(crate) fn offer_to_settle(&self, id: Id, lesson: &Lesson) -> Result<()> {
        let opened = &self.opened;
        match Offer::to_settle(opened, id, lesson).filter(|offer| offer.is_new(opened)) {
            Some(offer) => {
                offer.ask(opened, errand::record(opened, "Two memory entries disagree")?).map(drop)
            }
            None => Ok(()),
        }
    }

    /// The inbox's offers of an entry in place of another, each with the old entry.
    pub fn replacements(&self) -> Result<Vec<(Id, Entry)>> {
        self.opened.with_journal(|journal| {
            let runs = journal.recent(0)?;
            let open =
                runs.iter().flat_map(|run| run.open_inquiries().map(move |asked| (*run, asked)));
            Ok(open
                .filter_map(|(run, asked)| Some((asked.question.id, replaced_by(run, asked)?)))
                .collect())
        })
    }
}
