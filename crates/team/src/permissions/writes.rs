//! Changes to files, by Crewbook's own tools or a client's.

use crewbook_folder::change::{Change, Version};
use crewbook_folder::journal::Fact;
use crewbook_folder::{ErrorKind, Hash, RelPath, Result};
use crewbook_gate::{Action, Outcome, Place, Tool, Verdict};
use jiff::Timestamp;

use super::{Clearance, Permissions};
use crate::Call;

impl Permissions<'_> {
    /// Changes one file and journals it, in one transaction. The gate is asked again here, since
    /// another task may have started on the path while this one waited for its turn.
    pub fn write(
        &self,
        call: Call,
        tool: Tool,
        path: &RelPath,
        change: impl FnOnce() -> Result<Change>,
    ) -> Result<Outcome> {
        self.with_journal(|journal| {
            let done = Outcome::Done(format!("Wrote {path}."));
            let run = journal.run(self.run)?;
            if let Some(edit) =
                run.edits.iter().find(|edit| edit.by == self.task && edit.step == call.step)
            {
                // The journal replays only its writes to the owner's files.
                for change in edit.changes.iter().filter(|_| edit.in_tree) {
                    if change.is_current(self.opened().workplace())? {
                        change.apply(self.opened().workplace())?;
                    }
                }
                return Ok(done);
            }
            if let Verdict::Deny(refusal) =
                self.decide(run, &Action::Write(tool, Place::Inside(path.clone())), &[], false)?
            {
                return self.refuse(journal, call, &refusal);
            }
            let change = match change()
                .and_then(|change| change.check(self.opened().workplace()).map(|()| change))
            {
                Ok(change) => change,
                Err(error) if error.kind == ErrorKind::DiskFull => return Err(error),
                Err(error) => return Ok(Outcome::Failed(error.to_string())),
            };
            let seen = run.task(self.task)?.seen.get(path.as_str()).copied();
            if tool == Tool::Write
                && let Some(why) = would_lose_unseen(&change, seen)
            {
                return Ok(Outcome::Failed(format!("{path} {why}")));
            }
            let fact = Fact::Changed {
                step: call.step.to_owned(),
                changes: vec![change.clone()],
                by_command: false,
            };
            self.opened()
                .commit_work(journal, self.run, vec![fact.on(self.task)], vec![change])
                .map(|()| done)
        })
    }

    /// Journals the files as they are before a client edits them. [`crate::edits::close`] follows.
    pub fn open_edit(&self, step: &str, files: &[(Tool, RelPath)]) -> Result<Clearance> {
        self.with_journal(|journal| {
            let mut before: Vec<(RelPath, Option<Version>)> = Vec::new();
            for (tool, path) in files {
                let write = Action::Write(*tool, Place::Inside(path.clone()));
                if let Verdict::Deny(refusal) =
                    self.decide(journal.run(self.run)?, &write, &[], false)?
                {
                    let call = Call { step, tool: tool.name(), target: path.as_str() };
                    return self.refuse(journal, call, &refusal).map(Clearance::Stopped);
                }
                if before.iter().all(|(known, _)| known != path) {
                    before.push((path.clone(), Version::capture(self.opened().workplace(), path)?));
                }
            }
            let fact = Fact::Editing { step: step.to_owned(), since: Timestamp::now(), before };
            journal.commit(self.run, vec![fact.on(self.task)]).map(|()| Clearance::Allowed)
        })
    }
}

/// Why a whole file may not be replaced by an agent that last saw `seen` in it.
fn would_lose_unseen(change: &Change, seen: Option<Hash>) -> Option<&'static str> {
    let found = change.before.filter(|_| change.before != change.after)?.blob()?;
    match seen {
        Some(seen) if seen != found => Some("has changed since you read it. Read it again."),
        None if found != Hash::of("") => Some(
            "already exists, and you have not read it. Read it first, and keep what should stay.",
        ),
        _ => None,
    }
}
