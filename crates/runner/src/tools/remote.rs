//! The tools of the project's MCP servers.

use crewbook_folder::{Result, text};
use crewbook_gate::{Action, Clearance, Outcome};
use crewbook_model::ToolSpec;
use serde_json::Value;

use crate::{Desk, Toolbox};

impl<'a, D: Desk> Toolbox<'a, D> {
    /// Each server's tools that the agent is offered. A server that does not start is left out.
    pub(crate) async fn server_tools(&self) -> Vec<(&'a str, Vec<ToolSpec>)> {
        let (agent, mut offered) = (self.desk.agent(), Vec::new());
        for server in self.job.servers.iter().filter(|server| agent.wants_server(&server.name)) {
            match self.connections.to(server, self.tether, &self.resolver.project).await {
                Ok(connection) => {
                    let tools = connection.tools().filter(|tool| agent.is_offered(&tool.name));
                    offered.push((server.name.as_str(), tools.collect()));
                }
                Err(error) => self.desk.show(&format!("goes on without an MCP server: {error}")),
            }
        }
        offered
    }

    /// Any name that is not one of Crewbook's tools comes here, and the gate refuses the unknown.
    pub(super) async fn call_server(
        &self,
        step: &str,
        name: &str,
        input: &Value,
    ) -> Result<Outcome> {
        let shown = text::headline(&input.to_string(), 2000);
        if let Clearance::Stopped(outcome) =
            self.desk.clear(step, name, &shown, &Action::Other(name))?
        {
            return Ok(outcome);
        }
        let serves = |server: &str| name.starts_with(&format!("mcp__{server}__"));
        let Some(server) = self.job.servers.iter().rfind(|server| serves(&server.name)) else {
            return Ok(Outcome::Failed(format!("No trusted server in .mcp.json has {name}.")));
        };
        let work = async {
            self.desk.show(name);
            let connection = self.connections.to(server, self.tether, &self.resolver.project).await;
            let (said, ok) = match connection {
                Ok(connection) => connection.call(name, input).await,
                Err(error) => (error.to_string(), false),
            };
            let kept = text::within_tokens(&said, self.job.part_tokens());
            let said = if kept.len() < said.len() {
                format!("{kept}\n[the rest is left out]")
            } else {
                said
            };
            if ok { Outcome::Done(said) } else { Outcome::Failed(said) }
        };
        self.desk.once(step, &format!("{name} {shown}"), work).await
    }
}
