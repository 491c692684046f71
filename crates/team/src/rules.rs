//! Where the record of the accepted rules meets the journal and the inbox.

use crewbook_folder::change::Change;
use crewbook_folder::journal::Fact;
use crewbook_folder::question::{Question, Subject};
use crewbook_folder::{RelPath, Result, instructions};

use crate::{OpenProject, errand};

/// Asks the owner about the rules that were changed by a command of which the journal knows nothing,
/// as after one that removed the records.
pub(crate) fn report_strays(opened: &OpenProject) -> Result<()> {
    let changes = opened.accepted_rules().unreported()?;
    if changes.is_empty() {
        return Ok(());
    }
    let run = errand::record(opened, "Rules that a command changed")?;
    let subject = Subject::Change { command: "a command that left no record".to_owned(), changes };
    let asked = Fact::Asked { question: Question::new("", subject) };
    opened.with_journal(|journal| journal.commit(run, vec![asked.on(run)]))?;
    opened.accepted_rules().reported(&[])
}

/// The ignore files among `changes` that bring an instruction file into force which was hidden.
pub(crate) fn uncovering(opened: &OpenProject, changes: &[Change]) -> Vec<RelPath> {
    let paths = changes.iter().map(|change| &change.path);
    let mut paths = Vec::from_iter(paths.filter(|path| path.can_hide_folders()).cloned());
    if !paths.is_empty() {
        let mut new = instructions::nested_in(opened.workplace());
        new.retain(|path| {
            !opened.instructions().nested().contains(path)
                && !changes.iter().any(|change| path.contains(&change.path))
        });
        paths.retain(|path| {
            let folder = path.as_ref().parent().unwrap_or(path.as_ref());
            new.iter().any(|new| new.as_ref().starts_with(folder))
        });
    }
    paths
}

/// Those of the held changes that are still in place, and those that were put back.
pub(crate) fn split_unrestored(
    opened: &OpenProject,
    held: &[Change],
) -> Result<(Vec<Change>, Vec<Change>)> {
    let unrestored = opened.accepted_rules().unrestored()?;
    let stands = |change: &Change| unrestored.iter().any(|file| file.path == change.path);
    Ok(held.iter().cloned().partition(stands))
}

/// Lets changes that could not be put back stay.
pub(crate) fn accept(opened: &OpenProject, standing: &[Change]) -> Result<()> {
    if standing.is_empty() {
        return Ok(());
    }
    let paths = Vec::from_iter(standing.iter().map(|change| change.path.clone()));
    opened.accepted_rules().accept(&paths)
}
