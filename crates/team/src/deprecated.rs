//! Released names for what has moved, or is no longer used.

use crewbook_folder::change::Change;
use crewbook_folder::config::Check;
use crewbook_folder::journal::{Basis, CheckResult, LockedJournal, Order};
use crewbook_folder::profile::Profile;
use crewbook_folder::question::Grant;
use crewbook_folder::run::Run;
use crewbook_folder::servers::Server;
use crewbook_folder::{Id, RelPath, Result};
use crewbook_gate::sandbox::Level;
use crewbook_gate::shell::Script;
use crewbook_gate::{Action, Outcome, Outlook, Tool};
use crewbook_memory::router::Capsule;
use serde_json::Value;

use crate::briefing::Briefing;
use crate::checks::{changes_in_place, covers};
use crate::commands::{Next, Past};
use crate::{Assignment, Call, Claim, Clearance, Consent, OpenProject};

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

impl crate::watch::WriteAccess {
    #[deprecated = "use `begin`, with a snapshot that is taken off the runtime"]
    pub fn watch(
        &self,
        launch: crewbook_workplace::Launch,
        launched: Option<crewbook_folder::journal::Fact>,
    ) -> Result<crate::watch::Watch<'_>> {
        self.begin(self.lock.snapshot()?, launch, launched)
    }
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

    #[deprecated = "use `completion().obligation`"]
    pub fn owes_checks(&self, claim: &Claim) -> Result<bool> {
        Ok(self.completion().obligation(claim)?.is_some_and(|owed| !owed.demands.is_empty()))
    }

    #[deprecated = "use `completion().obligation`"]
    pub fn checks_due(&self, claim: &Claim) -> Result<Vec<Check>> {
        let demands =
            self.completion().obligation(claim)?.into_iter().flat_map(|owed| owed.demands);
        Ok(demands.map(|demand| demand.check().clone()).collect())
    }

    #[deprecated = "use `permissions().consent_to`"]
    pub fn is_granted(&self, grant: &Grant) -> Result<Option<bool>> {
        let consent = self.permissions().consent_to(grant)?;
        Ok((consent != Consent::Pending).then_some(consent == Consent::Given))
    }

    #[deprecated = "use `permissions().clear`"]
    pub fn forbids(&self, call: Call, action: &Action, confined: bool) -> Result<Option<Outcome>> {
        self.permissions().clear(call, action, confined).map(Clearance::stopped)
    }

    #[deprecated = "use `permissions().taken`"]
    pub fn taken(&self, run: &Run) -> Vec<RelPath> {
        self.permissions().taken(run)
    }

    #[deprecated = "use `permissions().ask_permission`"]
    pub fn ask_permission(
        &self,
        journal: &mut LockedJournal,
        call: Call,
        reason: String,
        grants: Vec<Grant>,
    ) -> Result<Option<Outcome>> {
        self.permissions().ask_permission(journal, call, reason, grants).map(Clearance::stopped)
    }

    #[deprecated = "use `permissions().write`"]
    pub fn write(
        &self,
        call: Call,
        tool: Tool,
        path: &RelPath,
        change: impl FnOnce() -> Result<Change>,
    ) -> Result<Outcome> {
        self.permissions().write(call, tool, path, change)
    }

    #[deprecated = "use `permissions().open_edit`"]
    pub fn open_edit(&self, step: &str, files: &[(Tool, RelPath)]) -> Result<Option<Outcome>> {
        self.permissions().open_edit(step, files).map(Clearance::stopped)
    }

    #[deprecated = "use `permissions().past`"]
    pub fn past(&self, step: &str) -> Result<Past> {
        self.permissions().past(step)
    }

    #[deprecated = "use `permissions().next_for_command`"]
    pub fn next_for_command(&self, step: &str, script: &Script, level: Level) -> Result<Next> {
        self.permissions().next_for_command(step, script, level)
    }

    #[deprecated = "use `permissions().clear_check`"]
    pub fn forbids_check(
        &self,
        check: &Check,
        grant: Grant,
        reason: &str,
    ) -> Result<Option<Outcome>> {
        self.permissions().clear_check(check, grant, reason).map(Clearance::stopped)
    }

    #[deprecated = "use `permissions().trusted_servers`"]
    pub fn trusted_servers(&self, servers: Vec<Server>) -> Result<Option<Vec<Server>>> {
        self.permissions().trusted_servers(servers)
    }

    #[deprecated = "use `tools().progress`"]
    pub fn progress(&self, input: &Value) -> Result<Outcome> {
        self.tools().progress(input)
    }

    #[deprecated = "use `tools().ask_owner`"]
    pub fn ask_owner(&self, step: &str, input: &Value) -> Result<Outcome> {
        self.tools().ask_owner(step, input)
    }

    #[deprecated = "use `tools().skill`"]
    pub fn skill(&self, input: &Value) -> Outcome {
        self.tools().skill(input)
    }

    #[deprecated = "use `tools().propose`"]
    pub fn propose(&self, input: &Value) -> Result<Outcome> {
        self.tools().propose(input)
    }

    #[deprecated = "use `tools().delegate`"]
    pub fn delegate(&self, step: &str, input: &Value) -> Result<Outcome> {
        self.tools().delegate(step, input)
    }

    #[deprecated = "use `tools().delegate_to_plan`"]
    pub fn delegate_to_plan(
        &self,
        step: &str,
        name: &str,
        draw: impl FnOnce() -> Result<(Id, Order)>,
    ) -> Result<Outcome> {
        self.tools().delegate_to_plan(step, name, draw)
    }

    #[deprecated = "use `briefer().briefing`"]
    pub fn briefing(&self, budget: u64) -> Result<Briefing> {
        self.briefer().briefing(budget)
    }

    #[deprecated = "use `briefer().briefing_without`"]
    pub fn briefing_without(&self, loaded: &[&str], brief: &str, budget: u64) -> Result<String> {
        self.briefer().briefing_without(loaded, brief, budget)
    }

    #[deprecated = "use `briefer().amendment`"]
    pub fn amendment(&self) -> Result<Option<String>> {
        self.briefer().amendment()
    }

    #[deprecated = "use `briefer().members`"]
    pub fn members(&self, brief: &str) -> Vec<&Profile> {
        self.briefer().members(brief)
    }

    #[deprecated = "use `briefer().basis`"]
    pub fn basis(&self) -> Basis {
        self.briefer().basis()
    }

    #[deprecated = "use `briefer().outlook`"]
    pub fn outlook(&self) -> Result<Outlook> {
        self.briefer().outlook()
    }

    #[deprecated = "use `briefer().capsule`"]
    pub fn capsule(&self, query: &str) -> Result<Capsule> {
        self.briefer().capsule(query)
    }

    #[deprecated = "use `briefer().advise`"]
    pub fn advise(&self, output: &str) -> Result<String> {
        self.briefer().advise(output)
    }

    #[deprecated = "use `completion().baselines_due`"]
    pub fn baselines_due(&self, path: Option<&RelPath>) -> Result<Vec<Check>> {
        self.completion().baselines_due(path)
    }

    #[deprecated = "use `completion().clear`"]
    pub fn defer(&self, step: &str, claim: &mut Claim) -> Result<Option<Outcome>> {
        self.completion().clear(step, claim).map(Clearance::stopped)
    }

    #[deprecated = "use `completion().claim_in`"]
    pub fn claim_in(&self, reply: &str) -> Option<Claim> {
        self.completion().claim_in(reply)
    }

    #[deprecated = "use `completion().finish`"]
    pub fn finish(&self, step: &str, claim: Claim, failures: &str) -> Result<Outcome> {
        self.completion().finish(step, claim, failures)
    }

    #[deprecated = "use `completion().give_up`"]
    pub fn give_up(&self, reason: &str) -> Result<()> {
        self.completion().give_up(reason)
    }

    #[deprecated = "use `completion().declare_outputs`"]
    pub fn declare_outputs(&self) -> Result<bool> {
        self.completion().declare_outputs()
    }
}
