//! Released names for what has moved, or is no longer used.

use crewbook_folder::Result;
use crewbook_folder::config::Check;
use crewbook_folder::journal::{CheckResult, LockedJournal};
use crewbook_folder::run::Run;

use crate::checks::{changes_in_place, covers};
use crate::{Assignment, Claim, OpenProject};

#[deprecated = "use `OpenProject`"]
pub type Office = OpenProject;

pub(crate) mod checks {
    use crewbook_folder::journal::CheckResult;

    /// A note for the owner, or the objection.
    #[deprecated = "use `Comparison::of`"]
    pub fn compare(before: Option<&CheckResult>, now: &CheckResult) -> Result<String, String> {
        let found = crate::checks::Comparison::of(before, now);
        if found.is_worse() { Err(found.to_string()) } else { Ok(found.to_string()) }
    }
}

pub(crate) mod escalation {
    #[deprecated = "use `notes::verdict_on`"]
    pub fn verdict_on(child: crewbook_folder::Id) -> String {
        crate::notes::verdict_on(child).name().to_owned()
    }
}

pub(crate) mod solved {
    #[deprecated = "use `notes::failure_of`"]
    pub const FAILED: &str = "failed ";
}

pub(crate) mod watch {
    #[deprecated = "use `WriteAccess`"]
    pub type Turn = crate::watch::WriteAccess;

    #[deprecated = "use `crewbook_workplace::Launch`"]
    pub type Launch = crewbook_workplace::Launch;
}

#[deprecated = "use `crewbook_proof::runners::failed_tests`"]
pub fn failed_tests(output: &str) -> Vec<String> {
    crewbook_proof::runners::failed_tests(output)
}

/// How a check fared before the run changed what it covers, and since the last change if it has run.
#[deprecated = "use `checks::Standing::of`, which has the whole receipt"]
pub fn standing(run: &Run, check: &Check) -> Result<Option<(CheckResult, Option<CheckResult>)>> {
    let among = |results: &[(String, CheckResult)]| {
        results.iter().find(|(name, _)| *name == check.name).map(|(_, result)| result.clone())
    };
    let is_due = covers(check, changes_in_place(run).iter().map(|change| &change.path));
    Ok(among(&run.baselines).filter(|_| is_due).map(|before| (before, among(&run.checked))))
}

impl OpenProject {
    #[deprecated = "use `with_journal`"]
    pub fn with_book<T>(&self, work: impl FnOnce(&mut LockedJournal) -> Result<T>) -> Result<T> {
        self.with_journal(work)
    }
}

impl Assignment {
    #[deprecated = "use `with_journal`"]
    pub fn with_book<T>(&self, work: impl FnOnce(&mut LockedJournal) -> Result<T>) -> Result<T> {
        self.with_journal(work)
    }

    #[deprecated = "use `obligation`"]
    pub fn owes_checks(&self, claim: &Claim) -> Result<bool> {
        Ok(self.obligation(claim)?.is_some_and(|owed| !owed.demands.is_empty()))
    }

    #[deprecated = "use `obligation`"]
    pub fn checks_due(&self, claim: &Claim) -> Result<Vec<Check>> {
        let demands = self.obligation(claim)?.into_iter().flat_map(|owed| owed.demands);
        Ok(demands.map(|demand| demand.check().clone()).collect())
    }
}
