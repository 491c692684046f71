//! The proof that a commit must pass.

use crewbook_folder::RelPath;
use crewbook_folder::config::Check;
use crewbook_proof::{Demand, Receipt};
use crewbook_team::checks::{self, Work};
use jiff::Timestamp;

use super::{Site, Waves};
use crate::rounds::{Judged, Round};
use crate::stage::Pending;

/// A commit that a worktree holds, and what it is to show.
#[derive(Clone, Copy)]
pub(super) struct Submission<'a> {
    pub(super) site: &'a Site<'a>,
    pub(super) from: &'a str,
    pub(super) commit: &'a str,
    pub(super) asked: &'a str,
    /// These must pass. The project's own checks need only be no worse than on `from`.
    pub(super) commands: &'a [&'a String],
}

impl Waves<'_> {
    pub(super) fn prove(
        &self,
        round: Round,
        work: &Submission,
    ) -> Pending<(Option<Receipt>, Judged<()>)> {
        let (stage, Submission { site, from, commit, asked, commands }) = (self.stage, *work);
        let name = round.step("proof");
        let proved = stage.prove(&name, &site.terms, asked, || {
            let changed = self.repository.changed(from, commit)?;
            let changed = Vec::from_iter(changed.into_iter().flat_map(RelPath::try_from));
            let own =
                commands.iter().map(|command| Demand::Pass(Check::new("acceptance", command)));
            let mut demands: Vec<Demand> = Vec::new();
            for demand in
                own.chain(checks::demands(&stage.opened.config.checks, &Vec::from_iter(&changed)))
            {
                if demands.iter().all(|known| known.check().command != demand.check().command) {
                    demands.push(demand);
                }
            }
            let (from, to) = (from.to_owned(), commit.to_owned());
            Ok((demands, Work::Commits { from, to, since: self.first_worked_in(site)? }))
        })?;
        stage.once(&format!("{name}/restore"), || Ok(site.tree.restore(commit)?))?;
        Ok(proved)
    }

    fn first_worked_in(&self, site: &Site) -> crewbook_folder::Result<Option<Timestamp>> {
        self.stage.look(|run| {
            let mut here = run
                .children(self.stage.task)
                .filter(|task| task.order.terms.tree == site.terms.tree);
            Ok(here.find(|task| task.model.is_some()).map(|task| task.created))
        })
    }
}
