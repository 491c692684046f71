//! Whether commands run although there is no room for the copies that undo needs.

use crewbook_folder::Result;
use crewbook_folder::question::{Decision, Subject};
use crewbook_folder::run::Inquiry;
use crewbook_folder::snapshot::Snapshot;
use crewbook_gate::Outcome;

use super::{Clearance, Consent, Permissions};

/// The step of the question, whichever command or check it holds up.
const STEP: &str = "room";

impl Permissions<'_> {
    /// `before` is the snapshot that a command would start from. One answer holds for the whole run.
    pub fn clear_shortage(&self, before: &Snapshot) -> Result<Clearance> {
        let Some(shortage) = before.shortage() else { return Ok(Clearance::Allowed) };
        let subject = Subject::Decision(Decision {
            label: "room".to_owned(),
            title: "Run commands that cannot be fully undone".to_owned(),
            text: format!(
                "Before a command runs, Crewbook copies the files that git does not hold, for undo. \
                 These are too many, or would take over half of the disk's free space: {shortage}.\n\n\
                 You can commit them, list their folder in .gitignore, or free some space. Then \
                 approve, and whatever still does not fit goes without a copy in this run: a change \
                 to it is listed, but cannot be undone. If you reject this, no command that can \
                 write is run."
            ),
            ..Decision::default()
        });
        // The figures differ from one look to the next, so the question is known by its step.
        let is_same = |asked: &Inquiry| {
            asked.question.step == STEP && (asked.answer.is_some() || asked.task == self.task)
        };
        let ask = self.asking(STEP, subject);
        let answer = self.with_journal(|journal| ask.once_unless(journal, is_same))?;
        Ok(match Consent::of(answer.as_ref().map(|answer| &answer.reply)) {
            Consent::Given => Clearance::Allowed,
            Consent::Pending => Clearance::Stopped(Outcome::Waiting),
            Consent::Refused => Clearance::Stopped(Outcome::Failed(
                "This did not run. There is no room for the copies that undo needs, and the owner \
                 allows no command that can write without them. Write and Edit still work."
                    .to_owned(),
            )),
        })
    }
}
