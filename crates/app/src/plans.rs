//! Plans that the orchestrator starts.

use crewbook_folder::Result;
use crewbook_gate::Outcome;
use crewbook_plans::Plan;
use crewbook_plans::workflow::{self, Start};
use crewbook_team::Assignment;
use serde_json::Value;

use crate::Crewbook;

impl Crewbook {
    /// The `delegate` tool, whose `agent` may name a plan.
    pub(crate) fn delegate(
        &self,
        assignment: &Assignment,
        step: &str,
        input: &Value,
    ) -> Result<Outcome> {
        let [agent, brief] =
            ["agent", "brief"].map(|field| input[field].as_str().unwrap_or_default().trim());
        let plan = |kind: &str, name: &str| match kind {
            "workflow" => {
                let execution = workflow::prepare(
                    &self.office,
                    Start { name, values: workflow::values(brief.lines()), step: None },
                )?;
                execution.require_inputs(&self.office).map(|()| Plan::Workflow(execution))
            }
            _ => Err(crewbook_folder::Error::usage(format!("there is no plan named {agent}"))),
        };
        match agent.split_once(':').filter(|_| self.office.roster().get(agent).is_none()) {
            // A path would let an agent run a page that it had written itself.
            Some((kind, name)) => assignment.delegate_to_plan(step, agent, || {
                plan(kind, &crewbook_folder::text::slug(name.trim_end_matches(".md")))?
                    .order(&self.office)
            }),
            None => assignment.delegate(step, input),
        }
    }
}
