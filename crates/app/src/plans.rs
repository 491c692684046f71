//! Starting plans, and the worktrees that their tasks work in.

use crewbook_folder::Result;
use crewbook_folder::journal::Terms;
use crewbook_gate::Outcome;
use crewbook_plans::Plan;
use crewbook_plans::coding::{self, Lane};
use crewbook_plans::governance::Hire;
use crewbook_plans::workflow::{self, Start};
use crewbook_team::Assignment;
use serde_json::Value;

use crate::{Crewbook, Flags, RunLock};

impl Crewbook {
    /// `plan` is the content of a plan's file.
    pub fn start_in_lane(
        &self,
        text: &str,
        lane: Lane,
        plan: Option<&str>,
        flags: Flags,
    ) -> Result<RunLock> {
        let plan = plan.map(coding::Blueprint::parse).transpose()?;
        let text = plan
            .as_ref()
            .filter(|_| text.trim().is_empty())
            .map_or_else(|| text.to_owned(), |_| "Carry out the plan.".to_owned());
        let request = coding::CodingRequest { text, lane, plan }.checked(&self.opened)?;
        self.launch(
            Plan::Coding(request).order(&self.opened)?,
            self.opened.roster().require(lane.roles()[0])?,
            flags,
        )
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
                plan(kind, &crewbook_folder::text::slug(name.trim_end_matches(".md")))?
                    .order(&self.opened)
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
