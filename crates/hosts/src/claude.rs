//! Claude Code, and `claude -p` as a worker.

use crewbook_folder::journal::{Reading, Unit};
use crewbook_folder::price::Usage;
use crewbook_folder::spec::Provider;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use crate::description::{Description, Files, Hooks, Protocol, ServerFile, Tools};
use crate::hook::Event;
use crate::settings::Kept;
use crate::worker::{self, Ending, Invocation, Launch, PATIENCE_SECONDS, Report, items, text};
use crate::{Client, HookFault, Version, settings};

pub(crate) static DESCRIPTION: Description = Description {
    title: "Claude Code",
    provider: Provider::Claude,
    package: "@anthropic-ai/claude-code",
    oldest: Version([2, 1, 281]),
    built_in_agents: &["general-purpose", "Explore", "Plan", "claude", "statusline-setup", "fork"],
    default_model: Some("opus"),
    sign_in: "Sign in again with `claude auth login`, or correct ANTHROPIC_API_KEY if it is set. \
              Then go on with",
    caveat: Some(
        "Start Claude Code in the project's top folder. Started below it, it runs no hook, and no \
         rule holds.",
    ),
    repeats_messages: false,
    files: Files {
        own_folder_variable: "CLAUDE_CONFIG_DIR",
        plans: Some("plans"),
        instructions: &["CLAUDE.md", ".claude/CLAUDE.md"],
        hooks: ".claude/settings.json",
        servers: ServerFile::Json(".mcp.json"),
        command: |name| format!(".claude/commands/{name}.md"),
        roles: None,
        settings: |project, own| settings::claude_files(project, own).into(),
        has_auto_memory: true,
    },
    hooks: Hooks {
        project_variable: Some("CLAUDE_PROJECT_DIR"),
        can_ask: true,
        allows_only_with_input: false,
        has_batches: true,
        reports_failures: true,
        links_subagents: true,
        trusted_by_hash: false,
        session_end_seconds: None,
        off_variables: &["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"],
        faults_in,
    },
    tools: Tools {
        can_read: true,
        has_one_edit_tool: false,
        takes_timeout: true,
        has_own_sandbox: false,
    },
    worker: Protocol {
        invocation,
        reports,
        usage_in_transcript: None,
        server_name: |name, _| name.to_owned(),
        kept_settings: &[
            "apiKeyHelper",
            "awsAuthRefresh",
            "awsCredentialExport",
            "gcpAuthRefresh",
            "forceLoginMethod",
            "forceLoginOrgUUID",
            "model",
            "modelOverrides",
            "otelHeadersHelper",
        ],
        key_variable: "ANTHROPIC_API_KEY",
        cloud_variables: &[
            "CLAUDE_CODE_USE_BEDROCK",
            "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_CODE_USE_FOUNDRY",
        ],
        sandbox_trial: None,
    },
};

fn faults_in(files: &[(String, Value)]) -> Vec<HookFault> {
    let (client, mut faults, mut switched_off) = (Client::Claude, Vec::new(), None);
    for (file, read) in files {
        if file == client.hooks_file()
            && let Some(setting) = settings::mistyped(read)
        {
            faults.push(HookFault::Mistyped { client, setting });
        }
        if read["allowManagedHooksOnly"] == true && file.ends_with("managed-settings.json") {
            faults.push(HookFault::OnlyManaged { file: file.clone() });
        }
        if let Some(is_off) = read["disableAllHooks"].as_bool() {
            switched_off = is_off.then(|| HookFault::SwitchedOff { file: file.clone() });
        }
    }
    faults.extend(switched_off);
    faults
}

/// In `dontAsk` a tool that changes anything runs only on a hook's word. With no setting sources,
/// no hook runs but these.
fn invocation(launch: &Launch, kept: &Kept) -> Invocation {
    use Event::*;
    let events = [SessionStart, PreToolUse, PostToolUse, PostToolUseFailure, PostToolBatch];
    let hidden = launch.hidden.iter().flat_map(|path| {
        ["", "/**"].map(|below| format!("Read(/{}{below})", literal(&path.to_string_lossy())))
    });
    let mut settings = json!({
        "hooks": worker::hooks(Client::Claude, launch.program, &events),
        "disableAllHooks": false,
        "autoMemoryEnabled": false,
        "permissions": { "deny": hidden.collect::<Vec<_>>() },
    });
    for (key, value) in &kept.settings {
        settings[key] = value.clone();
    }
    let servers: Map<String, Value> =
        launch.servers.iter().map(|&name| (name.to_owned(), launch.server(name))).collect();

    let fixed = "-p --output-format stream-json --verbose --include-partial-messages \
                 --permission-mode dontAsk --setting-sources= --strict-mcp-config \
                 --disable-slash-commands";
    let mut arguments: Vec<String> = fixed.split_whitespace().map(Into::into).collect();
    let mut files = Vec::new();
    for (flag, content) in [
        ("settings", settings.to_string()),
        ("mcp-config", json!({ "mcpServers": servers }).to_string()),
        ("system-prompt-file", launch.system.to_owned()),
    ] {
        let path = launch.scratch.join(flag);
        arguments.push(format!("--{flag}={}", path.display()));
        files.push((path, content));
    }
    arguments.push(format!("--tools={}", launch.tools.join(",")));
    arguments.extend(launch.model.map(|model| format!("--model={model}")));
    arguments.extend(launch.effort_name().map(|effort| format!("--effort={effort}")));
    arguments.extend(launch.session.map(|session| format!("--resume={session}")));

    let patience = (PATIENCE_SECONDS * 1000).to_string();
    let variables = [
        // An `@file` in a brief would be read with no hook.
        ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
        ("CLAUDE_CODE_SIMPLE", "0"),
        ("CLAUDE_CODE_SAFE_MODE", "0"),
        ("ENABLE_TOOL_SEARCH", "false"),
        ("BASH_DEFAULT_TIMEOUT_MS", &patience),
        ("BASH_MAX_TIMEOUT_MS", &patience),
        ("MCP_TOOL_TIMEOUT", &patience),
    ];
    Invocation {
        arguments,
        variables: variables.map(|(name, value)| (name, value.to_owned())).into(),
        files,
    }
}

/// A path as a pattern that matches only itself.
fn literal(path: &str) -> String {
    path.chars().flat_map(|c| "*?[]\\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn reports(event: &Value, usage: &mut Usage) -> Vec<Report> {
    let blocks = || items(&event["message"]["content"]);
    match (event["type"].as_str().unwrap_or_default(), event["subtype"].as_str()) {
        ("system", Some("init")) => {
            vec![Report::Session(text(&event["session_id"])), Report::Model(text(&event["model"]))]
        }
        ("system", Some("model_fallback")) => vec![Report::Model(text(&event["fallback_model"]))],
        ("system", Some("api_retry")) => {
            let wait =
                event["retry_delay_ms"].as_f64().map(|ms| SignedDuration::from_millis(ms as i64));
            let next = wait.and_then(|wait| Timestamp::now().checked_add(wait).ok());
            next.map(Report::NextTry)
                .into_iter()
                .chain([Report::Retrying(text(&event["error"]))])
                .collect()
        }
        ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
            let end = event["rate_limit_info"]["resetsAt"].as_i64();
            Vec::from_iter(
                end.and_then(|end| Timestamp::from_second(end).ok()).map(Report::NextTry),
            )
        }
        ("stream_event", _) => streamed(&event["event"], usage).into_iter().collect(),
        ("assistant", _) => blocks()
            .filter_map(|block| match block["type"].as_str()? {
                "text" => Some(Report::Said(text(&block["text"]))),
                "tool_use" => {
                    Some(Report::Calls { id: Some(text(&block["id"])), tool: text(&block["name"]) })
                }
                _ => None,
            })
            .collect(),
        ("user", _) => blocks()
            .filter(|block| block["type"] == "tool_result")
            .map(|block| Report::Returned {
                id: text(&block["tool_use_id"]),
                ok: block["is_error"] != true,
            })
            .collect(),
        ("result", _) => vec![Report::Total(total(event)), Report::Ended(ending(event))],
        _ => Vec::new(),
    }
}

/// Only the raw events hold a reply's true length.
fn streamed(event: &Value, usage: &mut Usage) -> Option<Report> {
    let update = |usage: &mut Usage, counts: &Value| {
        for (field, name) in [
            (&mut usage.input, "input_tokens"),
            (&mut usage.output, "output_tokens"),
            (&mut usage.cache_read, "cache_read_input_tokens"),
            (&mut usage.cache_write, "cache_creation_input_tokens"),
        ] {
            *field = counts[name].as_u64().unwrap_or(*field);
        }
    };
    match event["type"].as_str()? {
        "message_start" => {
            *usage = Usage::default();
            update(usage, &event["message"]["usage"]);
            Some(Report::Replying)
        }
        "content_block_delta" => event["delta"]["text"].as_str().map(Into::into).map(Report::Piece),
        "message_delta" => {
            update(usage, &event["usage"]);
            None
        }
        "message_stop" => Some(Report::Used(*usage)),
        _ => None,
    }
}

fn total(result: &Value) -> Usage {
    let models = || result["modelUsage"].as_object().into_iter().flat_map(Map::values);
    let sum =
        |name: &str| models().filter_map(|model| model[name].as_u64()).fold(0, u64::saturating_add);
    Usage {
        input: sum("inputTokens"),
        output: sum("outputTokens"),
        cache_read: sum("cacheReadInputTokens"),
        cache_write: sum("cacheCreationInputTokens"),
        searches: sum("webSearchRequests"),
        ..Usage::default()
    }
}

/// An API error has the subtype `success`.
fn ending(result: &Value) -> Ending {
    match result["subtype"].as_str() {
        Some("error_max_turns") => Ending::Turns,
        Some("error_max_budget_usd") => Ending::Budget,
        Some("success") if result["is_error"] != true => Ending::Completed,
        _ => {
            let said = items(&result["errors"]).chain([&result["result"]]).map(text);
            Ending::Failed(said.collect::<Vec<_>>().join(" ").trim().to_owned())
        }
    }
}

/// The lines of a text file that its `Read` returned.
pub fn reading(source: &str, response: &Value) -> Option<Reading> {
    let number = |name: &str| usize::try_from(response["file"][name].as_u64()?).ok();
    let (first, total) = (number("startLine")?.max(1), number("totalLines")?);
    let last = first.saturating_add(number("numLines")?) - 1;
    Some(Reading { source: source.to_owned(), unit: Unit::Lines, first, last, total, copy: None })
}
