use serde_json::{Value, json};

use super::{Record, Tokens, Voice, text_of, without_tags};
use crate::Native;
use crate::worker::{items, text};

const ADDED: &str = "environment_context user_instructions INSTRUCTIONS skill turn_aborted \
                     subagent_notification recommended_plugins user_shell_command";

/// Versions differ in where they put a message, and many put it in two places. All are read, and
/// whoever stores them drops the repeats.
pub(super) fn read(kind: &str, payload: &Value) -> Option<Record> {
    let mut record = Record::default();
    let (item, said) = (&payload["item"], &mut record.said);
    match (kind, payload["type"].as_str().unwrap_or_default()) {
        ("session_meta", _) => {
            record.folder = payload["cwd"].as_str().map(str::to_owned);
            record.is_subagent = payload["source"].get("subagent").is_some();
        }
        ("response_item", "message") if payload["role"] == "user" => {
            said.push(prompt(&payload["content"]))
        }
        ("response_item", "message") if payload["role"] == "assistant" => {
            said.push((Voice::Agent, text_of(&payload["content"])))
        }
        ("response_item", "function_call") => {
            let input: Value =
                serde_json::from_str(payload["arguments"].as_str().unwrap_or_default())
                    .unwrap_or_default();
            said.extend(input.get("cmd").or(input.get("command")).map(command));
        }
        ("response_item", "custom_tool_call") if payload["name"] == "apply_patch" => {
            if let Native::Writes(files) =
                Native::of("apply_patch", &json!({ "command": payload["input"] }))
            {
                said.extend(
                    files.iter().map(|(_, path)| (Voice::Changed, path.display().to_string())),
                );
            }
        }
        ("response_item", "function_call_output") => {
            said.extend(failure(&text_of(&payload["output"])))
        }
        ("event_msg", "user_message") => said.push(prompt(&payload["message"])),
        ("event_msg", "agent_message") => said.push((Voice::Agent, text(&payload["message"]))),
        ("event_msg", "error") => said.push((Voice::Error, text(&payload["message"]))),
        ("event_msg", "thread_name_updated") => {
            record.title = payload["thread_name"].as_str().map(str::to_owned)
        }
        ("event_msg", "token_count") => {
            let total = &payload["info"]["total_token_usage"];
            let counts = total["input_tokens"].as_u64().zip(total["output_tokens"].as_u64());
            record.usage =
                counts.map(|(input, output)| Tokens { name: "total".to_owned(), input, output });
        }
        ("event_msg", "item_completed") => match item["type"].as_str().unwrap_or_default() {
            "UserMessage" => said.push(prompt(&item["content"])),
            "AgentMessage" => said.push((Voice::Agent, text_of(&item["content"]))),
            "FileChange" => said.extend(
                item["changes"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(path, _)| (Voice::Changed, path.clone())),
            ),
            "CommandExecution" => {
                said.push(command(&item["command"]));
                let failed = item["exit_code"].as_i64().is_some_and(|code| code != 0);
                said.extend(failed.then(|| (Voice::Error, text(&item["aggregated_output"]))));
            }
            _ => {}
        },
        (
            "response_item" | "event_msg" | "turn_context" | "compacted" | "world_state"
            | "token_usage_record",
            _,
        ) => {}
        _ => return None,
    }
    Some(record)
}

fn prompt(content: &Value) -> (Voice, String) {
    let blocks = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
    let parts = blocks.iter().filter_map(|block| block.as_str().or(block["text"].as_str()));
    let typed = parts
        .filter(|part| !part.starts_with("# AGENTS.md instructions"))
        .map(|part| without_tags(part, ADDED));
    (Voice::Owner, typed.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n"))
}

/// A string, or words such as `bash -lc SCRIPT`.
fn command(command: &Value) -> (Voice, String) {
    let words: Vec<&str> =
        items(command).filter_map(Value::as_str).chain(command.as_str()).collect();
    match words[..] {
        [_, "-c" | "-lc", script] => (Voice::Command, script.to_owned()),
        _ => (Voice::Command, words.join(" ")),
    }
}

fn failure(output: &str) -> Option<(Voice, String)> {
    let (head, rest) = output.split_once("Output:\n")?;
    let code = head.lines().find_map(|line| {
        line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code "))
    })?;
    (code.trim() != "0").then(|| (Voice::Error, rest.to_owned()))
}
