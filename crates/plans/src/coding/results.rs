//! How the checks went, for those who judge the work.

use crewbook_folder::Result;
use crewbook_folder::journal::Terms;
use crewbook_team::checks::Standing;

use crate::stage::Stage;

/// A paragraph of a reviewer's brief, on the work as it stands in the place that `terms` name.
pub(super) fn told(stage: &Stage, terms: &Terms) -> Result<String> {
    let receipt = stage.look(|run| {
        let here = run.children(stage.task).filter(|task| task.order.terms.tree == terms.tree);
        let last = here.filter(|task| !task.order.terms.read_only).last();
        Ok(last.and_then(Standing::of).map(|standing| standing.receipt))
    })?;
    Ok(match receipt.filter(|receipt| !receipt.checks.is_empty()) {
        Some(receipt) => {
            format!("Crewbook has run the checks on this work, so you need not: {receipt}\n\n")
        }
        None => String::new(),
    })
}
