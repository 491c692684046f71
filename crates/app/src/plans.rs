//! Starting plans, and the worktrees that their tasks work in.

use crewbook_folder::journal::{Order, Terms};
use crewbook_folder::profile::Profile;
use crewbook_folder::{Id, Result};
use crewbook_gate::Outcome;
use crewbook_plans::Plan;
use crewbook_plans::coding::{self, Branching, Lane, Origin};
use crewbook_plans::governance::Hire;
use crewbook_plans::workflow::{self, Start};
use crewbook_team::Assignment;
use serde_json::Value;

use crate::{Crewbook, Flags, RunLock, RunRequest};

impl Crewbook {
    /// `plan` is the content of a plan's file.
    pub fn start_in_lane(
        &self,
        text: &str,
        lane: Lane,
        plan: Option<&str>,
        flags: Flags,
    ) -> Result<RunLock> {
        let request = coding_request(text, lane, plan)?.checked(&self.opened)?;
        self.launch(
            Plan::Coding(request).order(&self.opened)?,
            self.opened.roster().require(lane.roles()[0])?,
            flags,
        )
    }

    /// As [`Self::start_in_lane`], in a worktree. With no lane, the work goes to the agent that
    /// `request` names, or else through the small lane.
    pub fn start_on_branch(
        &self,
        request: &RunRequest,
        lane: Option<Lane>,
        plan: Option<&str>,
        from: Option<&Origin>,
        flags: Flags,
    ) -> Result<RunLock> {
        let lane = lane.unwrap_or(Lane::Small);
        if lane == Lane::Answer {
            return self.start_in_lane(&request.text, lane, plan, flags);
        }
        let branching = Branching { from: from.cloned(), ..Branching::default() };
        let (order, lead) = self.order_on_branch(request, lane, plan, branching)?;
        self.launch(order, lead, flags)
    }

    /// Gives the first agent that will need a model too.
    pub(crate) fn order_on_branch(
        &self,
        request: &RunRequest,
        lane: Lane,
        plan: Option<&str>,
        branching: Branching,
    ) -> Result<((Id, Order), &Profile)> {
        let roster = self.opened.roster();
        let named = request.agent.as_ref().or(branching.agent.as_ref());
        let named = named.map(|name| roster.require(name)).transpose()?;
        // The lanes that the orchestrator starts would not be in its worktree.
        let named = named.filter(|profile| !profile.is_called(Profile::ORCHESTRATOR));
        let lead = named.map_or_else(|| roster.require(lane.roles()[0]), Ok)?;
        let agent = named.map(|profile| profile.name.clone());
        let coding = coding_request(&request.text, lane, plan)?;
        let branching = Branching { agent, outputs: request.outputs.clone(), ..branching };
        Ok((branching.order(&self.opened, &self.machine.workshop(), coding)?, lead))
    }

    /// The project as a task on these terms sees it.
    pub(crate) fn at_work(&self, terms: &Terms) -> Result<Self> {
        let Some(tree) = &terms.tree else { return Ok(self.clone()) };
        let workplace = self.project().in_tree(&self.machine.workshop().folder.join(tree))?;
        let resolver =
            self.machine.resolver_of_tree(self.project(), &workplace, &self.opened.config);
        Ok(Self { opened: self.opened.in_tree(resolver).into(), ..self.clone() })
    }

    /// The `delegate` tool, whose `agent` may name a plan.
    pub(crate) fn delegate(
        &self,
        assignment: &Assignment,
        step: &str,
        input: &Value,
    ) -> Result<Outcome> {
        let [agent, brief] =
            ["agent", "brief"].map(|field| input[field].as_str().unwrap_or_default().trim());
        assignment.tools().heed_fresh(step, input)?;
        let plan = |kind: &str, name: &str| match kind {
            "workflow" => {
                let execution = workflow::prepare(
                    &self.opened,
                    Start { name, values: workflow::values(brief.lines()), step: None },
                )?
                .told(brief);
                execution.require_ready(&self.opened).map(|()| Plan::Workflow(execution))
            }
            "hire" => {
                Hire { need: brief.to_owned(), found: None }.checked(&self.opened).map(Plan::Hire)
            }
            "lane" => {
                coding::CodingRequest { text: brief.to_owned(), lane: name.parse()?, plan: None }
                    .checked(&self.opened)
                    .map(Plan::Coding)
            }
            _ => Err(crewbook_folder::Error::usage(format!("there is no plan named {agent}"))),
        };
        match agent
            .split_once(':')
            .or((agent == "hire").then_some((agent, "")))
            .filter(|_| self.opened.roster().get(agent).is_none())
        {
            // A path would let an agent run a page that it had written itself.
            Some((kind, name)) => assignment.tools().delegate_to_plan(step, agent, || {
                match (kind, &*crewbook_folder::text::slug(name.trim_end_matches(".md"))) {
                    ("lane", "branch") => Branching::default().order(
                        &self.opened,
                        &self.machine.workshop(),
                        coding_request(brief, Lane::Small, None)?,
                    ),
                    (kind, name) => plan(kind, name)?.order(&self.opened),
                }
            }),
            None => match assignment.tools().delegate(step, input)? {
                ended @ Outcome::Done(_) => Ok(crewbook_plans::learning::supervise(
                    assignment,
                    self.machine.workshop(),
                    step,
                )?
                .unwrap_or(ended)),
                other => Ok(other),
            },
        }
    }
}

fn coding_request(text: &str, lane: Lane, plan: Option<&str>) -> Result<coding::CodingRequest> {
    let plan = plan.map(coding::Blueprint::parse).transpose()?;
    let text = if plan.is_some() && text.trim().is_empty() { "Carry out the plan." } else { text };
    Ok(coding::CodingRequest { text: text.to_owned(), lane, plan })
}
