//! Tasks that no agent of Crewbook's does, and that are only a place in the journal.

use crewbook_folder::journal::{Fact, Kind, LockedJournal, Order, Terms};
use crewbook_folder::signal::{Ending, Payload};
use crewbook_folder::task_file::TaskFile;
use crewbook_folder::{Id, Project, Result, blobs};

use crate::OpenProject;
use crate::completion::signal;

/// The name under which Crewbook's own errands are listed.
pub const CREWBOOK: &str = "crewbook";

/// A task of Crewbook's own, which is over from the start. Questions and spend can still be put on it.
pub fn record(opened: &OpenProject, title: &str) -> Result<Id> {
    let id = Id::random();
    opened
        .with_journal(|journal| record_as(opened.project(), journal, id, CREWBOOK, title, title))
        .map(|()| id)
}

pub fn record_as(
    project: &Project,
    journal: &mut LockedJournal,
    id: Id,
    agent: &str,
    title: &str,
    summary: &str,
) -> Result<()> {
    let order = bare_order(project, Kind::Program, id, agent, title)?;
    let payload = Payload { summary: summary.to_owned(), ..Payload::default() };
    let end = signal(id, agent, None, Ending::Done, payload, None);
    journal.commit(id, vec![Fact::Created(order).on(id), end])
}

/// A task with no parent, no outputs and no claims.
pub fn bare_order(
    project: &Project,
    kind: Kind,
    id: Id,
    agent: &str,
    brief: &str,
) -> Result<Order> {
    Ok(Order {
        kind,
        agent: agent.to_owned(),
        parent: None,
        step: None,
        title: TaskFile::title(brief),
        brief: blobs::put(project, brief.as_bytes())?,
        file: TaskFile::name(agent, brief, id),
        outputs: Vec::new(),
        claims: Vec::new(),
        after: Vec::new(),
        terms: Terms::default(),
        post: None,
    })
}
