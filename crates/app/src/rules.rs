//! No agent works under rules that an agent has changed.

use std::time::Duration;

use crewbook_folder::accepted::AcceptedRules;
use crewbook_folder::question::Subject;
use crewbook_folder::{Project, RelPath, Result};

use crate::{Crewbook, Machine};

/// For before any rule is read. A failure shows when an agent is to start, and must not keep the
/// owner from looking into it.
pub(crate) fn recover(project: &Project, machine: &Machine) {
    let _ = AcceptedRules::of(project, &machine.state).recover();
}

impl Crewbook {
    /// Waits for the end of a command during which a rule was touched. Fails if one cannot be put back.
    pub(crate) async fn await_accepted_rules(&self) -> Result<()> {
        let rules = self.opened.accepted_rules();
        loop {
            rules.require()?;
            if !rules.are_disturbed()? {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// The subject's details, with each file of a held change that is not as it was before.
    pub(crate) fn details_of(&self, subject: &Subject) -> String {
        let mut details = subject.details();
        let Subject::Change { changes, .. } = subject else { return details };
        match self.opened.accepted_rules().unrestored() {
            Ok(files) => {
                let is_meant = |path: &RelPath| changes.iter().any(|change| change.path == *path);
                for file in files.iter().filter(|file| is_meant(&file.path)) {
                    details += &format!("\n\n{} is NOT put back yet: {}", file.path, file.cause);
                }
            }
            Err(error) => details += &format!("\n\nIt is not known whether they are back: {error}"),
        }
        details
    }
}
