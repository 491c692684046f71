use serde_json::Value;

use super::{Record, Tokens, Voice, text_of, without_tags};
use crate::Native;
use crate::worker::{items, text};

const ADDED: &str = "system-reminder local-command-stdout local-command-stderr \
                     local-command-caveat task-notification command-message ide_opened_file \
                     ide_selection bash-stdout bash-stderr user-prompt-submit-hook";

const BOOKKEEPING: &str = "system progress queue-operation file-history-snapshot last-prompt mode \
                           permission-mode cost-state";

pub(super) fn read(line: &Value) -> Option<Record> {
    let mut record = Record {
        folder: line["cwd"].as_str().map(str::to_owned),
        is_subagent: line["isSidechain"] == true,
        ..Record::default()
    };
    let (message, kind) = (&line["message"], line["type"].as_str()?);
    let content = message.get("content").unwrap_or(message);
    match kind {
        "user" if line["isMeta"] == true || line["origin"]["kind"] == "task-notification" => {}
        "user" => {
            let typed = !record.is_subagent && line["isCompactSummary"] != true;
            record.said.push((if typed { Voice::Owner } else { Voice::Brief }, prompt(content)));
            let answers = line["toolUseResult"]["answers"].as_object().into_iter().flatten();
            record.said.extend(answers.map(|(_, answer)| (Voice::Owner, text(answer))));
            let failed = items(content)
                .filter(|block| block["type"] == "tool_result" && block["is_error"] == true);
            let errors = failed.map(|block| without_tags(&text_of(&block["content"]), ADDED));
            record.said.extend(
                errors
                    .filter(|error| !error.starts_with("PreToolUse:"))
                    .map(|error| (Voice::Error, error)),
            );
        }
        "assistant" if message["model"] == "<synthetic>" && line["isApiErrorMessage"] != true => {}
        "assistant" => {
            record.said.push((Voice::Agent, text_of(content)));
            record
                .said
                .extend(items(content).filter(|block| block["type"] == "tool_use").flat_map(call));
            record.usage = message.get("usage").map(|usage| {
                let count = |name: &str| usage[name].as_u64().unwrap_or(0);
                let input =
                    ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
                        .map(count);
                Tokens {
                    name: text(&message["id"]),
                    input: input.into_iter().fold(0, u64::saturating_add),
                    output: count("output_tokens"),
                }
            });
        }
        // What is typed while the agent works arrives this way.
        "attachment" if line["attachment"]["type"] == "queued_command" => {
            record.said.push((Voice::Owner, prompt(&line["attachment"]["prompt"])));
        }
        "attachment" => {}
        "custom-title" => record.title = line["customTitle"].as_str().map(str::to_owned),
        "ai-title" => record.title = line["aiTitle"].as_str().map(str::to_owned),
        "summary" => record.title = line["summary"].as_str().map(str::to_owned),
        _ if line.get("sessionId").is_some()
            || BOOKKEEPING.split(' ').any(|known| known == kind) => {}
        _ => return None,
    }
    Some(record)
}

fn prompt(content: &Value) -> String {
    let typed = without_tags(&text_of(content), ADDED);
    let inside = |tag: &str| {
        Some(typed.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
    };
    match (inside("command-name"), inside("command-args").unwrap_or_default()) {
        // A command with no words, such as /clear, says nothing.
        (Some(_), "") => String::new(),
        (Some(name), words) => format!("{name} {words}"),
        _ if typed.starts_with("[Request interrupted") => String::new(),
        _ => typed,
    }
}

fn call(block: &Value) -> Vec<(Voice, String)> {
    let (tool, input) = (block["name"].as_str().unwrap_or_default(), &block["input"]);
    match Native::of(tool, input) {
        Native::Shell(command) => vec![(Voice::Command, command.to_owned())],
        Native::Reads("Read", path) => vec![(Voice::Read, path.display().to_string())],
        Native::Fetch(url) => vec![(Voice::Read, url.to_owned())],
        Native::Writes(files) => {
            files.iter().map(|(_, path)| (Voice::Changed, path.display().to_string())).collect()
        }
        Native::Spawn(_) => vec![(Voice::Brief, text(&input["prompt"]))],
        _ if tool == "AskUserQuestion" => items(&input["questions"])
            .map(|asked| (Voice::Agent, text(&asked["question"])))
            .collect(),
        _ if tool == "ExitPlanMode" => vec![(Voice::Agent, text(&input["plan"]))],
        _ => Vec::new(),
    }
}
