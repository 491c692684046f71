//! Search results a page at a time, and the records that they lead to.

use crewbook_folder::claims::{self, Base, Claim, ClaimId, Doubt};
use crewbook_folder::front_matter::field_and_body;
use crewbook_folder::{Error, Id, Result, playbook, text};
use crewbook_memory::brain::Brain;
pub use crewbook_memory::brain::{Entry as Solution, State as SolutionState};
pub use crewbook_memory::sessions::Message;
use crewbook_memory::sessions::Sessions;

use crate::search::{Search, look};
use crate::{Crewbook, Hit, Kind, unobserved};

/// The folders whose files are records, and not the owner's documents.
const FOLDERS: [&str; 4] = ["crew/tasks", "crew/memory", "crew/brain", playbook::FOLDER];

#[derive(Debug)]
pub struct Results {
    pub matches: Vec<Match>,
    /// Whether further matches follow these.
    pub has_more: bool,
    /// Why each document that could not be searched is left out.
    pub unread: Vec<String>,
}

#[derive(Debug)]
pub struct Match {
    pub hit: Hit,
    /// What a person would call it: a task's title, say, and not its file's name.
    pub title: String,
    pub destination: Destination,
}

/// What shows a search result in full.
#[derive(Debug)]
pub enum Destination {
    /// The run that has this task.
    Run(Id),
    Conversation,
    Document,
    /// The entries of a memory file.
    Memory,
    /// The brain's entry with this id.
    Solution(String),
    Claim,
    /// A playbook, or the file of a task that came with the folder and so has no run here.
    Record,
}

impl Crewbook {
    /// By keyword: the `search.limit` matches that follow the `skipped` best.
    pub fn results(&self, search: &Search, skipped: usize) -> Result<Results> {
        let end = skipped.saturating_add(search.limit);
        let (found, index) = look(
            self.project(),
            &self.machine,
            &self.opened.config,
            &Search { limit: end.saturating_add(1), ..search.clone() },
            &|_| true,
            (None, None),
            &unobserved(),
        )?;
        let unread = index.unread(search.kinds())?;
        drop(index);
        let has_more = found.hits.len() > end;
        let hits = found.hits.into_iter().take(end).skip(skipped);
        Ok(Results { matches: hits.map(|hit| self.trace(hit)).collect(), has_more, unread })
    }

    fn trace(&self, hit: Hit) -> Match {
        let task = || {
            let id = hit.id.parse().ok()?;
            let title = self
                .opened
                .with_journal(|journal| Ok(journal.run_of(id)?.task(id)?.order.title.clone()));
            Some((Destination::Run(id), Some(title.ok()?)))
        };
        let solution = || {
            let found =
                self.solutions().into_iter().find(|it| Brain::file_of(&it.id) == hit.source);
            found.map(|it| (Destination::Solution(it.id), Some(text::headline(&it.problem, 120))))
        };
        let conversation = || {
            let sessions = Sessions::find(self.project(), &self.opened.config.memory).ok()??;
            Some(sessions.get(&hit.id).ok()?.digest.title)
        };
        let (destination, title) = match hit.kind {
            Kind::Sessions => (Destination::Conversation, conversation()),
            Kind::Projects | Kind::Documents => (Destination::Document, None),
            Kind::Tasks => task().unwrap_or((Destination::Record, None)),
            Kind::Memory if hit.source == claims::FILE => {
                (Destination::Claim, Some(hit.id.clone()))
            }
            Kind::Memory if self.entries().iter().any(|entry| entry.file == hit.source) => {
                (Destination::Memory, None)
            }
            Kind::Memory => solution().unwrap_or((Destination::Record, None)),
        };
        let title = title.filter(|title| !title.is_empty()).unwrap_or_else(|| hit.source.clone());
        Match { hit, title, destination }
    }

    /// The brain's entries, oldest first.
    pub fn solutions(&self) -> Vec<Solution> {
        self.opened.brain().entries()
    }

    /// The claim with this id, and why it cannot simply be relied on.
    pub fn claim(&self, id: &str) -> Result<(Claim, Option<Doubt>)> {
        let base = Base::load(self.project())?;
        let entry = ClaimId::all_in(id).find_map(|(id, _)| base.with_id(id).next());
        let entry = entry.ok_or_else(|| Error::usage(format!("the project has no claim {id}")))?;
        Ok((entry.claim.clone(), base.doubt(&entry.claim)))
    }

    /// The text of one of the team's own files, without its front matter.
    pub fn record(&self, path: &str) -> Result<String> {
        let inside = self.project().locate(path).filter(|inside| {
            FOLDERS.iter().any(|folder| std::path::Path::new(inside.as_str()).starts_with(folder))
        });
        let page = inside.map(|inside| self.project().read_text(inside)).transpose()?.flatten();
        let page = page.ok_or_else(|| {
            Error::usage(format!("{path} is not among the team's records"))
                .hint("It may have moved. Search for it again.")
        })?;
        Ok(field_and_body(&page, "id").1.to_owned())
    }
}
