//! Files that the owner attaches to a request, a correction or an answer.

use crewbook_folder::{Id, Result};
use crewbook_team::attachments::{self, Attachments};

use crate::Crewbook;

impl Crewbook {
    /// Takes the files that the owner's own `words` name with `@`, or refuses if one cannot be had.
    pub fn attachments_in(&self, words: &str) -> Result<Attachments> {
        Attachments::take(&self.opened, words)
    }

    /// Gives them to every agent of the run, in whichever tree it works.
    pub fn attach(&self, run: Id, files: &Attachments) -> Result<()> {
        files.record(&self.opened, run)?;
        self.opened.with_run(run, |run| {
            let open = run.tasks.iter().filter(|task| !task.status.is_over());
            let trees = open.filter_map(|task| task.order.terms.tree.as_ref());
            trees
                .map(|tree| self.machine.workshop().folder.join(tree))
                .filter_map(|folder| self.project().in_tree(&folder).ok())
                .try_for_each(|tree| attachments::furnish(self.project(), &tree, run))
        })
    }
}
