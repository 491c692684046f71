//! The runs as of the journal's end: what the index has, and the entries since.

use std::collections::{HashMap, HashSet};

use super::chain::Lines;
use super::index::{Doubt, Head, Index};
use crate::owner::Owner;
use crate::records::fact::Entry;
use crate::run::Run;
use crate::{Id, Project};

#[derive(Default)]
pub(super) struct State {
    pub(super) head: Head,
    index: Option<Index>,
    /// Read from the index when first needed.
    runs: HashMap<Id, Run>,
    unsaved: HashSet<Id>,
}

impl State {
    pub(super) fn open(project: &Project, owner: &Owner) -> Result<Self, Doubt> {
        let index = Index::open(project, owner).ok_or(Doubt)?;
        let state = Self { head: index.head()?, index: Some(index), ..Self::default() };
        if state.matches(project) { Ok(state) } else { Err(Doubt) }
    }

    /// Whether the journal still has the entry that was read last, where it was.
    fn matches(&self, project: &Project) -> bool {
        let Some((start, hash)) = self.head.last else { return self.head.offset == 0 };
        let line = Lines::from(project, start).ok().and_then(|mut lines| lines.next()?.ok());
        line.and_then(|line| line.link.ok()).is_some_and(|link| link.hash == hash)
    }

    /// Another process may have saved the run with this entry already in it.
    pub(super) fn apply(&mut self, entry: &Entry, own: bool) -> Result<(), Doubt> {
        self.load(entry.run)?;
        match self.runs.get_mut(&entry.run) {
            Some(run) if run.last_seq >= entry.seq => {}
            Some(run) => run.apply(entry, own),
            None => _ = self.runs.insert(entry.run, Run::begin(entry, own)),
        }
        self.unsaved.insert(entry.run);
        Ok(())
    }

    pub(super) fn load(&mut self, id: Id) -> Result<(), Doubt> {
        if let Some(index) = self.index.as_ref().filter(|_| !self.runs.contains_key(&id)) {
            self.runs.extend(index.run(id)?.map(|run| (id, run)));
        }
        Ok(())
    }

    /// A run that has been loaded.
    pub(super) fn get(&self, id: Id) -> Option<&Run> {
        self.runs.get(&id)
    }

    /// Loads the run that has a task, question or undo with this id.
    pub(super) fn run_of(&mut self, id: Id) -> Result<Option<Id>, Doubt> {
        let mut found =
            self.runs.values().find(|run| run.ids().any(|known| known == id)).map(|r| r.id);
        if let (None, Some(index)) = (found, &self.index) {
            found = index.run_of(id)?;
        }
        found.map(|run| self.load(run).map(|()| run)).transpose()
    }

    /// Loads the open runs and the `latest` newest, and lists them, oldest first.
    pub(super) fn recent(&mut self, latest: usize) -> Result<Vec<Id>, Doubt> {
        if let Some(index) = &self.index {
            let stored = index.recent(latest, |id| self.runs.contains_key(&id))?;
            self.runs.extend(stored.into_iter().map(|run| (run.id, run)));
        }
        let mut runs: Vec<&Run> = self.runs.values().collect();
        runs.sort_by_key(|run| run.first_seq);
        let older = runs.len().saturating_sub(latest);
        let wanted = runs.iter().enumerate().filter(|(at, run)| *at >= older || run.is_open());
        Ok(wanted.map(|(_, run)| run.id).collect())
    }

    /// Brings the index up to date. If that fails, the next start only has more to read.
    pub(super) fn save(&mut self) {
        let Some(index) = self.index.as_ref().filter(|_| !self.unsaved.is_empty()) else { return };
        if index.save(self.head, self.unsaved.iter().filter_map(|id| self.runs.get(id))).is_ok() {
            self.unsaved.clear();
        }
    }
}
