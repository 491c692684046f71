//! Codex, and `codex exec` as a worker.

use std::path::Path;

use crewbook_folder::price::Usage;
use crewbook_folder::spec::Provider;
use serde_json::{Map, Value, json};

use crate::description::{Description, Files, Hooks, Protocol, SandboxTrial, ServerFile, Tools};
use crate::hook::Event;
use crate::install::ROLES;
use crate::settings::Kept;
use crate::worker::{
    self, Ending, Invocation, LINE, Launch, PATIENCE_SECONDS, Report, items, text,
};
use crate::{Client, Version};

pub(crate) static DESCRIPTION: Description = Description {
    title: "Codex",
    provider: Provider::Codex,
    package: "@openai/codex",
    oldest: Version([0, 170, 0]),
    built_in_agents: &["default", "explorer", "worker"],
    default_model: None,
    sign_in: "Sign in again with `codex login`, then go on with",
    caveat: None,
    repeats_messages: true,
    files: Files {
        own_folder_variable: "CODEX_HOME",
        plans: None,
        instructions: &["AGENTS.md"],
        hooks: HOOKS_FILE,
        servers: ServerFile::Toml(".codex/config.toml"),
        command: |name| format!(".codex/skills/{name}/SKILL.md"),
        roles: Some(ROLES),
        settings: |project, own| vec![project.join(HOOKS_FILE), own.join("hooks.json")],
        has_auto_memory: false,
    },
    hooks: Hooks {
        project_variable: None,
        can_ask: false,
        allows_only_with_input: true,
        has_batches: false,
        reports_failures: false,
        links_subagents: false,
        trusted_by_hash: true,
        session_end_seconds: Some(3),
        off_variables: &[],
        faults_in: |_| Vec::new(),
    },
    tools: Tools {
        can_read: false,
        has_one_edit_tool: true,
        takes_timeout: false,
        has_own_sandbox: true,
    },
    worker: Protocol {
        invocation,
        reports: |event, _| report(event).into_iter().collect(),
        usage_in_transcript: Some(usage_in),
        server_name,
        kept_settings: &[],
        key_variable: "CODEX_API_KEY",
        cloud_variables: &[],
        sandbox_trial: Some(SandboxTrial {
            arguments: &["sandbox", "--", "true"],
            remedy: "It needs user namespaces. On Ubuntu 24.04, run `sudo apt install bubblewrap \
                     apparmor-profiles`, copy /usr/share/apparmor/extra-profiles/bwrap-userns-restrict \
                     to /etc/apparmor.d, and load it with `sudo apparmor_parser -r`. In a container, \
                     allow them when you start it. Then run `crewbook resume`.",
        }),
    },
};

const HOOKS_FILE: &str = ".codex/hooks.json";

const EVENTS: [Event; 3] = [Event::SessionStart, Event::PreToolUse, Event::PostToolUse];

/// Tools that would act outside the gate, and a retry that would never end.
const SWITCHED_OFF: &str = "apps browser_use computer_use goals image_generation memories multi_agent \
    plugins shell_snapshot sleep_tool tool_suggest unbounded_connection_retries";

fn invocation(launch: &Launch, _: &Kept) -> Invocation {
    let has = |tool| launch.tools.contains(&tool);
    let writes = has("Write") || has("Edit") || has("Bash");
    let mut settings = json!({
        "approval_policy": "never",
        "sandbox_mode": if writes { "workspace-write" } else { "read-only" },
        "sandbox_workspace_write": {
            "writable_roots": [launch.scratch.to_string_lossy()],
            "network_access": false,
        },
        "web_search": if has("WebSearch") { "live" } else { "disabled" },
        "developer_instructions": launch.system,
        // The briefing already holds AGENTS.md.
        "project_doc_max_bytes": 0,
        "allow_login_shell": false,
        "notify": [],
        "agents.enabled": false,
        "features.shell_tool": has("Bash"),
    });
    for feature in SWITCHED_OFF.split_whitespace() {
        settings[format!("features.{feature}")] = false.into();
    }
    let mut servers: Value =
        launch.own_servers.iter().map(|name| (name.clone(), json!({ "enabled": false }))).collect();
    for name in launch.servers {
        let mut server = launch.server(name);
        server["env_vars"] = [LINE].into();
        server["required"] = true.into();
        server["tool_timeout_sec"] = PATIENCE_SECONDS.into();
        // Crewbook's gate judges each call as it arrives.
        server["default_tools_approval_mode"] = "approve".into();
        server["enabled"] = true.into();
        servers[server_name(name, launch.own_servers)] = server;
    }
    settings["mcp_servers"] = servers;
    if let Some(effort) = launch.effort_name() {
        settings["model_reasoning_effort"] = effort.into();
    }

    let mut arguments: Vec<String> =
        ["exec", "--json", "--skip-git-repo-check", "--ignore-rules"].map(Into::into).into();
    arguments.extend(overrides(&settings));
    arguments.extend(hook_overrides(launch.program));
    arguments.extend(launch.trust.map(|trust| format!("--config=hooks.state={trust}")));
    arguments.extend(launch.model.map(|model| format!("--model={model}")));
    arguments.extend(launch.session.into_iter().flat_map(|id| ["resume".into(), id.into()]));
    arguments.push("-".into());
    Invocation { arguments, ..Invocation::default() }
}

/// A project's server as it stands in Codex's tool names. Codex would merge it with one of the owner's
/// that has the same name.
pub fn server_name(name: &str, own_servers: &[String]) -> String {
    let name = name.replace('-', "_");
    let is_taken =
        name != crate::SERVER && own_servers.iter().any(|own| own.replace('-', "_") == name);
    if is_taken { format!("project_{name}") } else { name }
}

fn hook_overrides(program: &Path) -> Vec<String> {
    let hooks = worker::hooks(Client::Codex, program, &EVENTS).into_iter();
    let mut settings: Value =
        hooks.map(|(event, entry)| (format!("hooks.{event}"), entry)).collect();
    settings["features.hooks"] = true.into();
    overrides(&settings)
}

fn overrides(settings: &Value) -> Vec<String> {
    let settings = settings.as_object().into_iter().flatten();
    settings.map(|(key, value)| format!("--config={key}={}", as_toml(value))).collect()
}

fn as_toml(value: &Value) -> String {
    toml::Value::try_from(value).map(|value| value.to_string()).unwrap_or_default()
}

/// How to ask Codex which hooks and MCP servers it has: the arguments, and the lines for its standard input.
/// `program` adds a worker's hooks.
pub fn hook_query(project: &Path, program: Option<&Path>) -> (Vec<String>, String) {
    let hooks = program.into_iter().flat_map(hook_overrides);
    let about = json!({ "name": crate::SERVER, "version": env!("CARGO_PKG_VERSION") });
    let lines = [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": about } }),
        json!({ "method": "initialized" }),
        json!({ "id": 3, "method": "config/read", "params": { "cwd": project.to_string_lossy() } }),
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [project.to_string_lossy()] } }),
    ];
    (
        ["app-server".to_owned()].into_iter().chain(hooks).collect(),
        lines.map(|l| format!("{l}\n")).concat(),
    )
}

/// A hook as Codex lists it.
#[derive(Debug, Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listed {
    key: String,
    source: String,
    current_hash: String,
    is_managed: bool,
    pub command: Option<String>,
    pub enabled: bool,
    pub trust_status: String,
}

/// `None` if this line is not the answer to [`hook_query`].
pub fn listed_hooks(line: &[u8]) -> Option<Vec<Listed>> {
    let answer = crate::json::parse::<Value>(line).ok().filter(|answer| answer["id"] == 2)?;
    let hooks = items(&answer["result"]["data"]).flat_map(|folder| items(&folder["hooks"]));
    Some(hooks.filter_map(|hook| serde::Deserialize::deserialize(hook).ok()).collect())
}

/// As [`listed_hooks`].
pub fn listed_servers(line: &[u8]) -> Option<Vec<String>> {
    let answer = crate::json::parse::<Value>(line).ok().filter(|answer| answer["id"] == 3)?;
    Some(
        answer["result"]["config"]["mcp_servers"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .cloned()
            .collect(),
    )
}

/// Trusts a worker's own hooks by their hashes, for one start, and switches off the others: one of
/// those could put back a command that ours took away. Codex's flag for this would run every hook,
/// trusted or not. `None` if Codex does not take ours.
pub fn hook_trust(hooks: &[Listed]) -> Option<String> {
    let is_ours = |hook: &Listed| hook.source == "sessionFlags";
    let state = hooks.iter().filter(|hook| !hook.is_managed).map(|hook| {
        let mut state = json!({ "enabled": is_ours(hook) });
        if is_ours(hook) {
            state["trusted_hash"] = hook.current_hash.as_str().into();
        }
        (hook.key.clone(), state)
    });
    let taken = hooks.iter().filter(|hook| is_ours(hook)).count() == EVENTS.len();
    taken.then(|| as_toml(&state.collect::<Map<_, _>>().into()))
}

/// `error` events are retries. Only `turn.failed` is a failure.
fn report(event: &Value) -> Option<Report> {
    let item = &event["item"];
    Some(match (event["type"].as_str()?, item["type"].as_str().unwrap_or_default()) {
        ("thread.started", _) => Report::Session(text(&event["thread_id"])),
        ("item.completed", "agent_message") => Report::Said(text(&item["text"])),
        ("item.completed", "web_search") => Report::Searched(text(&item["query"])),
        ("item.started", tool @ ("command_execution" | "file_change" | "mcp_tool_call")) => {
            Report::Calls { id: None, tool: tool.to_owned() }
        }
        ("error", _) => Report::Retrying(text(&event["message"])),
        ("turn.completed", _) => Report::Ended(Ending::Completed),
        ("turn.failed", _) => Report::Ended(Ending::Failed(text(&event["error"]["message"]))),
        _ => return None,
    })
}

/// One model call's use, if this line of a rollout records it. The stream has only the final sum.
pub fn usage_in(line: &[u8]) -> Option<Usage> {
    let record: Value = crate::json::parse(line).ok()?;
    let count = |name: &str| record["payload"]["usage"][name].as_u64().unwrap_or(0);
    (record["type"] == "token_usage_record").then(|| Usage {
        input: count("input_tokens")
            .saturating_sub(count("cached_input_tokens"))
            .saturating_sub(count("cache_write_input_tokens")),
        cache_write: count("cache_write_input_tokens"),
        cache_read: count("cached_input_tokens"),
        output: count("output_tokens"),
        ..Usage::default()
    })
}
