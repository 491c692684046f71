//! The tools of the project's MCP servers.

use crewbook_folder::{Result, text};
use crewbook_gate::{Action, Clearance, Outcome};
use crewbook_model::ToolSpec;
use serde_json::Value;

use super::{BLIND, Made, coerce};
use crate::mcp::Said;
use crate::{Desk, Toolbox};

impl<'a, D: Desk> Toolbox<'a, D> {
    /// Each server's tools that the agent is offered. A server that does not start is left out.
    pub(crate) async fn server_tools(&self) -> Vec<(&'a str, Vec<ToolSpec>)> {
        let (agent, mut offered) = (self.desk.agent(), Vec::new());
        for server in self.job.servers.iter().filter(|server| agent.wants_server(&server.name)) {
            match self.connections.to(server, self.tether, &self.resolver.project).await {
                Ok(connection) => {
                    for flaw in &connection.left_out {
                        self.desk.show(&format!("goes on without an MCP tool: {flaw}"));
                    }
                    let tools = connection.tools().filter(|tool| agent.is_offered(&tool.name));
                    offered.push((server.name.as_str(), tools.collect()));
                }
                Err(error) => self.desk.show(&format!("goes on without an MCP server: {error}")),
            }
        }
        offered
    }

    /// Any name that is not one of Crewbook's tools comes here, and the gate refuses the unknown.
    pub(super) async fn call_server(&self, step: &str, name: &str, input: &Value) -> Result<Made> {
        let shown = text::headline(&input.to_string(), 2000);
        if let Clearance::Stopped(outcome) =
            self.desk.clear(step, name, &shown, &Action::Other(name))?
        {
            return Ok(outcome.into());
        }
        let serves = |server: &str| name.starts_with(&format!("mcp__{server}__"));
        let Some(server) = self.job.servers.iter().rfind(|server| serves(&server.name)) else {
            return Ok(
                Outcome::Failed(format!("No trusted server in .mcp.json has {name}.")).into()
            );
        };
        let mut pictures = Vec::new();
        let work = async {
            self.desk.show(name);
            let connection = self.connections.to(server, self.tether, &self.resolver.project).await;
            let Said { text: mut said, pictures: shown, ok } = match connection {
                Ok(connection) => {
                    connection.call(name, &coerce::to_schema(input, connection.schema(name))).await
                }
                Err(error) => Said::failure(error),
            };
            if self.sees() {
                pictures = shown;
            } else if !shown.is_empty() {
                said = format!("[It gave an image. {BLIND}]\n{said}");
            }
            let kept = text::within_tokens(&said, self.job.part_tokens());
            let said = if kept.len() < said.len() {
                format!("{kept}\n[the rest is left out]")
            } else {
                said
            };
            if ok { Outcome::Done(said) } else { Outcome::Failed(said) }
        };
        let outcome = self.desk.once(step, &format!("{name} {shown}"), work).await?;
        Ok(Made { pictures, ..outcome.into() })
    }
}
