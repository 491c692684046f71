//! What adding a task's claims puts into the transaction that ends it.

use crewbook_folder::change::Change;
use crewbook_folder::claims::{Added, Addition, Base, FILE, Mined};
use crewbook_folder::journal::Fact;
use crewbook_folder::run::Run;
use crewbook_folder::{Hash, Project, Result, blobs, text};

use crate::notes;

const STEP: &str = "claims";

#[derive(Debug, Default)]
pub(crate) struct Filing {
    pub(crate) facts: Vec<Fact>,
    pub(crate) writes: Vec<Change>,
    /// For the owner.
    pub(crate) notes: Vec<String>,
    /// The copy of the file that this run stored last, and the one that follows it.
    copies: Option<(Hash, Hash)>,
}

impl Filing {
    /// The caller holds the journal's lock until it has committed this.
    pub(crate) fn new(project: &Project, run: &Run, mined: &[Mined]) -> Result<Self> {
        if mined.is_empty() {
            return Ok(Self::default());
        }
        let Addition { added, claims, last_id } = Base::load(project)?.adding(mined)?;
        let changed = claims.iter().map(|change| Fact::Changed {
            step: STEP.to_owned(),
            changes: vec![change.clone()],
            by_command: false,
        });
        // Copies are cleaned up by run, so only this run's own may rest on a later one.
        let mut earlier = run.edits.iter().rev().flat_map(|edit| &edit.changes);
        let latest = earlier.find(|change| change.path.as_str() == FILE);
        let copies = claims.as_ref().zip(latest).and_then(|(change, latest)| {
            let before = change.before.filter(|_| change.before == latest.after)?;
            before.blob().zip(change.after?.blob())
        });
        Ok(Self {
            facts: changed.chain([notes::CLAIMS_ADDED.fact(&added)]).collect(),
            notes: in_words(&added),
            // No id may be seen before it is noted as given.
            writes: last_id.into_iter().chain(claims).collect(),
            copies,
        })
    }

    /// After the commit. It keeps a run of many appends from storing the file once for each.
    pub(crate) fn tidy(&self, project: &Project) {
        if let Some((earlier, later)) = self.copies {
            blobs::keep_as_edit_of(project, earlier, later);
        }
    }
}

fn in_words(Added { new, repeated, stale }: &Added) -> Vec<String> {
    let mut lines = vec![match &new[..] {
        [] => format!("added no claim to {FILE}"),
        [only] => format!("added {only} to {FILE}"),
        [first, .., last] => format!("added {first}–{last} to {FILE}"),
    }];
    if !repeated.is_empty() {
        let count = text::count(repeated.len(), "duplicate");
        lines.push(format!("left out {count}, of {}", text::list(repeated)));
    }
    if !stale.is_empty() {
        lines.push(format!("marked {} stale, as the source has changed", text::list(stale)));
    }
    lines
}
