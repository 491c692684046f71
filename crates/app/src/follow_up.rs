//! Following up on an earlier run, with what was said and read in it.

use crewbook_folder::journal::Kind;
use crewbook_folder::question::Subject;
use crewbook_folder::{Error, Id, Result};
use crewbook_plans::Plan;
use crewbook_plans::coding::{Branching, CodingRequest, Origin};

use crate::{Crewbook, Flags, Lane, RunLock, RunRequest, asks_for_automation};

impl Crewbook {
    /// Starts a request that the owner has typed, as the next turn after the run or the task `earlier`.
    /// With none, that is the latest run.
    ///
    /// Unless it names an agent, it goes to whoever had the earlier one. It keeps that run's model and
    /// project, and none of its automation or limits.
    pub fn follow_up(
        &self,
        earlier: Option<Id>,
        request: &RunRequest,
        mut flags: Flags,
    ) -> Result<RunLock> {
        self.project().require_writable()?;
        let earlier = earlier.map_or_else(|| self.latest_request(), Ok)?;
        let (run, task, options) = self.opened.with_journal(|journal| {
            let run = journal.run_of(earlier)?;
            if !run.own {
                return Err(Error::failed(format!(
                    "run {} came with this folder: you did not start it here",
                    run.id
                ))
                .hint("Make your request without --continue."));
            }
            Ok((run.id, run.task(earlier).unwrap_or(run.root()).clone(), run.options.clone()))
        })?;
        flags.auto |= asks_for_automation(&request.text);
        flags.model = flags.model.or(options.model);
        flags.project = flags.project.or(options.project);

        // Its files are not in the checkout, so the work goes on from its branch while that waits.
        if let Ok(Some(branching)) = Branching::of(&self.opened, run, task.id) {
            let waiting = self.opened.with_run(run, |run| {
                Ok(run.open_inquiries().find_map(|asked| match &asked.question.subject {
                    Subject::Branch(branch) if asked.task == task.id => Some(branch.clone()),
                    _ => None,
                }))
            })?;
            let (from, base) = waiting
                .map(|branch| (Origin { commit: branch.commit, branch: None }, branch.base))
                .unzip();
            let goes_on = from.is_some();
            let branching = Branching { from, base, ..branching };
            let (order, lead) = self.order_on_branch(request, Lane::Small, None, branching)?;
            let run_lock = self.launch_after(Some(task.id), order, lead, flags)?;
            if goes_on {
                self.hand_on_issue(run, run_lock.run)?;
            }
            return Ok(run_lock);
        }
        let is_plain = request.agent.is_none() && request.outputs.is_empty();
        if is_plain
            && let Ok(Plan::Coding(CodingRequest { lane, .. })) =
                crewbook_plans::spec_of(&self.opened, run, task.id)
            && task.order.kind == Kind::Plan
            && lane != Lane::Full
        {
            let coding = CodingRequest { text: request.text.clone(), lane, plan: None };
            let order = Plan::Coding(coding.checked(&self.opened)?).order(&self.opened)?;
            let lead = self.opened.roster().require(lane.roles()[0])?;
            return self.launch_after(Some(task.id), order, lead, flags);
        }
        let same = (task.order.kind == Kind::Agent).then_some(task.order.agent);
        let request = RunRequest { agent: request.agent.clone().or(same), ..request.clone() };
        let lead = self.lead(&request)?;
        let order =
            crewbook_team::order(&self.opened, &lead.into(), &request.text, &request.outputs)?;
        self.launch_after(Some(task.id), order, lead, flags)
    }

    fn latest_request(&self) -> Result<Id> {
        self.opened.with_journal(|journal| {
            let runs = journal.recent(50)?;
            let latest = runs
                .iter()
                .rfind(|run| run.own && matches!(run.root().order.kind, Kind::Agent | Kind::Plan));
            latest.map(|run| run.id).ok_or_else(|| {
                Error::usage("there is no run of yours to follow up on")
                    .hint("Make your request without --continue.")
            })
        })
    }
}
