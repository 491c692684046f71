//! The checks that a commit must pass.

use crewbook_folder::config::Check;
use crewbook_folder::journal::CheckResult;
use crewbook_folder::workflow::Failure;
use crewbook_team::checks;

use super::{Site, Waves};
use crate::rounds::{Fault, Judged, Round};
use crate::stage::Pending;

impl Waves<'_> {
    /// Runs `commands` on exactly `commit`, and those of the project's checks that cover its changes.
    /// Gives a note on each that fails as it did before.
    pub(super) fn checks(
        &self,
        round: Round,
        site: &Site,
        from: &str,
        commit: &str,
        commands: &[&String],
    ) -> Pending<Judged<Vec<String>>> {
        let mut notes = Vec::new();
        let (stage, configured) = (self.stage, &self.stage.office.config.checks);
        if commands.is_empty() && configured.is_empty() {
            return Ok(Ok(notes));
        }
        let due: Vec<(Check, bool)> = stage.once(&round.step("due"), || {
            let mut due: Vec<(Check, bool)> = Vec::new();
            let changed = self.repository.changed(from, commit)?;
            let covering = configured.iter().filter(|check| {
                check.covers().is_ok_and(|paths| changed.iter().any(|file| paths.matches(file)))
            });
            for (check, is_own) in commands
                .iter()
                .map(|command| (Check::new("acceptance", command), true))
                .chain(covering.map(|check| (check.clone(), false)))
            {
                due.extend(
                    due.iter()
                        .all(|(known, _)| known.command != check.command)
                        .then_some((check, is_own)),
                );
            }
            Ok(due)
        })?;
        for (at, (check, is_own)) in due.iter().enumerate() {
            let name = round.step(&format!("check-{at}"));
            let (result, output) = stage.check(&name, check, &site.terms)?;
            stage.once(&format!("{name}/restore"), || Ok(site.tree.restore(commit)?))?;
            // The project's own tests need only be no worse than they were.
            if result != CheckResult::Passed {
                match (!is_own)
                    .then(|| self.baseline(check))
                    .transpose()?
                    .map(|before| checks::compare(Some(&before), &result))
                {
                    Some(Ok(note)) => notes.push(format!("check `{}`: {note}", check.name)),
                    _ => return Ok(Err(Fault::new(Failure::FailedCheck, output))),
                }
            }
        }
        Ok(Ok(notes))
    }

    fn baseline(&self, check: &Check) -> Pending<CheckResult> {
        let name = baseline_note(check);
        self.stage.once(&name, || {
            Ok(self.stage.check(&name, check, &self.site("base", &self.start.base)?.terms)?.0)
        })
    }
}

pub(super) fn baseline_note(check: &Check) -> String {
    format!("baseline/{}", check.name)
}
