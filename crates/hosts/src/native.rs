use std::path::{Path, PathBuf};

use serde_json::Value;

/// What a call of one of a client's own tools would do.
#[derive(Debug, PartialEq)]
pub enum Native<'a> {
    /// By `Read`, `Glob` or `Grep`. A relative path starts where the client is.
    Reads(&'static str, PathBuf),
    /// Each file with `Write`, or with `Edit` if only part of it changes.
    Writes(Vec<(&'static str, PathBuf)>),
    Shell(&'a str),
    Fetch(&'a str),
    WebSearch,
    Skill,
    /// Starts a subagent, of this profile if it names one.
    Spawn(Option<&'a str>),
    /// Talks to a subagent that has been started.
    Steer,
    Mcp {
        server: &'a str,
        tool: &'a str,
    },
    /// Touches nothing outside the conversation.
    Harmless,
    /// Also a known tool whose input cannot be read.
    Unknown,
}

const HARMLESS: &str = "ToolSearch StructuredOutput TodoWrite TaskCreate TaskUpdate TaskList TaskGet \
    TaskOutput TaskStop ListAgents AskUserQuestion ReportFindings EnterPlanMode ExitPlanMode update_plan clockcurr_time \
    clocksleep collaborationwait_agent collaborationlist_agents CronList ListMcpResourcesTool \
    RefreshMcpTools ReadNotifications ShowOnboardingRolePicker list_mcp_resources list_mcp_resource_templates \
    request_user_input";

impl<'a> Native<'a> {
    pub fn of(tool: &'a str, input: &'a Value) -> Self {
        Self::read(tool, input).unwrap_or(Self::Unknown)
    }

    fn read(tool: &'a str, input: &'a Value) -> Option<Self> {
        let text = |field: &str| input[field].as_str();
        let path = |field: &str| text(field).map(PathBuf::from);
        let folder = || path("path").unwrap_or_else(|| ".".into());
        Some(match tool {
            "Read" => Self::Reads("Read", path("file_path")?),
            "view_image" => Self::Reads("Read", path("path")?),
            "Glob" => Self::Reads("Glob", folder().join(reach(text("pattern")?)?)),
            "Grep" => Self::Reads("Grep", folder()),
            "Write" => Self::Writes(vec![("Write", path("file_path")?)]),
            "Edit" | "MultiEdit" => Self::Writes(vec![("Edit", path("file_path")?)]),
            "NotebookEdit" => Self::Writes(vec![("Edit", path("notebook_path")?)]),
            "apply_patch" => Self::Writes(patched(text("command")?)?),
            "Bash" | "Monitor" => Self::Shell(text("command")?),
            "WebFetch" => Self::Fetch(text("url")?),
            "WebSearch" => Self::WebSearch,
            "Skill" => Self::Skill,
            "Agent" | "Task" => Self::Spawn(text("subagent_type")),
            "collaborationspawn_agent" | "spawn_agent" => Self::Spawn(text("agent_type")),
            "SendMessage"
            | "collaborationsend_message"
            | "collaborationfollowup_task"
            | "collaborationinterrupt_agent" => Self::Steer,
            _ if HARMLESS.split_whitespace().any(|known| known == tool) => Self::Harmless,
            _ => {
                let (server, tool) = tool.strip_prefix("mcp__")?.split_once("__")?;
                Self::Mcp { server, tool }
            }
        })
    }
}

/// The folders that a pattern spells out. `None` if it could climb out of them.
fn reach(pattern: &str) -> Option<&Path> {
    let fixed = pattern.split(['*', '?', '[', '{']).next().unwrap_or_default();
    let (folder, rest) = pattern.split_at(fixed.rfind('/').map_or(0, |slash| slash + 1));
    (!rest.contains("..")).then(|| Path::new(folder))
}

/// The files of a Codex patch. Codex forgives space around a header, so a line of context that
/// looks like one counts too: naming a file too many can only lead to a refusal.
fn patched(patch: &str) -> Option<Vec<(&'static str, PathBuf)>> {
    let mut files: Vec<(&'static str, PathBuf)> = Vec::new();
    for header in patch.lines().filter_map(|line| line.trim().strip_prefix("*** ")) {
        match header.split_once(':') {
            Some(("Add File" | "Delete File" | "Move to", path)) => {
                files.push(("Write", path.trim().into()));
            }
            Some(("Update File", path)) => files.push(("Edit", path.trim().into())),
            _ => {}
        }
    }
    (!files.is_empty()).then_some(files)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_names_every_file_that_it_touches() {
        let patch = "*** Begin Patch\r\n  *** Update File: a b.md\r\n*** Move to: ../c\n@@\n\
                     +*** Add File: content\n*** Delete File: d\n*** End Patch";
        let files = [("Edit", "a b.md"), ("Write", "../c"), ("Write", "d")];
        assert_eq!(
            Native::of("apply_patch", &json!({ "command": patch })),
            Native::Writes(files.map(|(tool, path)| (tool, path.into())).into())
        );
    }

    #[test]
    fn a_glob_reads_where_its_pattern_leads() {
        let input = json!({ "path": "src", "pattern": "/etc/*.conf" });
        assert_eq!(Native::of("Glob", &input), Native::Reads("Glob", "/etc".into()));
    }

    #[test]
    fn what_cannot_be_read_is_unknown() {
        for (tool, input) in [
            ("Glob", json!({ "pattern": "*/../../*" })),
            ("Write", json!({ "file_path": 3 })),
            ("apply_patch", json!({ "command": "rm -rf" })),
            ("Workflow", json!({})),
        ] {
            assert_eq!(Native::of(tool, &input), Native::Unknown, "{tool}");
        }
    }
}
