//! The project's MCP servers: `.mcp.json`, in Claude Code's format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Hash, Project, Result};

pub const FILE: &str = ".mcp.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    /// As it stands in its tools' names.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// It starts nothing, so it is no part of what the owner trusts.
    #[serde(rename = "type", skip_serializing)]
    pub transport: Option<String>,
}

/// In order of name.
pub fn load(project: &Project) -> Result<Vec<Server>> {
    #[derive(Deserialize)]
    struct File {
        #[serde(rename = "mcpServers")]
        servers: Option<BTreeMap<String, Server>>,
    }
    let Some(text) = project.read_text(FILE)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(Vec::new());
    };
    let file: File = serde_json::from_str(&text).map_err(|error| {
        Error::failed(format!("{FILE}: {error}"))
            .hint("Agents get no MCP server until it is corrected.")
    })?;
    // `host install` puts Crewbook itself there, for the owner's client.
    let servers = file.servers.into_iter().flatten().filter(|(name, _)| name != "crewbook");
    Ok(servers.map(|(name, server)| Server { name: tool_name(&name), ..server }).collect())
}

/// `name` with only the characters that providers allow in a tool's name.
pub fn tool_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

impl Server {
    /// All that decides what runs, for the owner to read.
    pub fn definition(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// What the owner's record holds once a [`Self::definition`] is trusted.
    pub fn agreement(definition: &str) -> String {
        format!("server {}", Hash::of(definition))
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`.
pub fn expand(text: &str, variables: &BTreeMap<String, String>) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, (inner, after))) =
        rest.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(n, d)| (n, Some(d)));
        let value = variables.get(name).map(String::as_str).or(default);
        expanded
            .extend([before, value.ok_or_else(|| Error::failed(format!("{name} is not set")))?]);
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let variables = [("A".to_owned(), "${B}".to_owned())].into();
        assert_eq!(expand("x${A}/${B:-b}${", &variables).unwrap(), "x${B}/b${");
        assert_eq!(expand("${B}", &variables).unwrap_err().message, "B is not set");
    }
}
