//! What the gate is asked about a call of one of a client's own tools.

use std::path::Path;

use crewbook_gate::{Action, Agent, Place, Tool};
use crewbook_hosts::hook::Payload;
use crewbook_hosts::{Client, Native};

/// The actions that the call amounts to. `place` says where a path leads.
///
/// A command, a fetch and a delegation need more than the tool itself, and whoever knows the
/// script, the address or the agent asks about that too.
pub fn actions_of<'a>(
    payload: &'a Payload,
    client: Client,
    agent: &Agent,
    place: impl Fn(&Path) -> Place,
) -> Vec<Action<'a>> {
    let writer = |name: &str| match Tool::named(name) {
        Some(tool) if agent.has(tool) || !client.describe().tools.has_one_edit_tool => tool,
        // Whoever may replace a file may change part of it.
        _ => Tool::Write,
    };
    vec![match payload.native() {
        Native::Harmless => return Vec::new(),
        Native::Writes(files) => {
            return files
                .iter()
                .map(|(tool, path)| Action::Write(writer(tool), place(path)))
                .collect();
        }
        Native::Reads(tool, path) => {
            Action::Read(Tool::named(tool).unwrap_or(Tool::Read), place(&path))
        }
        Native::Shell(_) => Action::Use(Tool::Bash),
        Native::Fetch(_) => Action::Use(Tool::WebFetch),
        Native::WebSearch => Action::Use(Tool::WebSearch),
        Native::Skill => Action::Use(Tool::Skill),
        Native::Spawn(_) | Native::Steer => Action::Use(Tool::Delegate),
        Native::Mcp { .. } | Native::Unknown => Action::Other(&payload.tool_name),
    }]
}
