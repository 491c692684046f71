//! Reading a client's settings.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crewbook_folder::{Error, Result};
use serde_json::Value;

/// Strictly, as the clients do. An empty file has no settings.
pub fn parse(file: &str, text: &str) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    match serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }) {
        Ok(settings @ Value::Object(_)) => Ok(settings),
        Ok(_) => Err(invalid(&format!("{file}:1"), "it is not a JSON object")),
        Err(error) => Err(invalid(
            &format!("{file}:{}", error.line()),
            format!("it is not valid JSON: {error}"),
        )),
    }
}

pub(crate) fn invalid(place: &str, why: impl Display) -> Error {
    Error::failed(format!("{place}: {why}"))
        .hint("Nothing was changed. Correct the file, and try again.")
}

/// Where Claude Code's settings are, the weakest first. `own` is the user's `~/.claude`.
pub fn claude_files(project: &Path, own: &Path) -> [PathBuf; 4] {
    let managed = if cfg!(target_os = "macos") {
        "/Library/Application Support/ClaudeCode"
    } else {
        "/etc/claude-code"
    };
    [
        own.join("settings.json"),
        project.join(".claude/settings.json"),
        project.join(".claude/settings.local.json"),
        Path::new(managed).join("managed-settings.json"),
    ]
}

/// The first setting whose type is wrong. Claude Code then ignores the whole file, and says nothing.
pub fn mistyped(settings: &Value) -> Option<String> {
    type Test = fn(&Value) -> bool;
    let kinds: [(&str, Test, &str); 5] = [
        ("cleanupPeriodDays", Value::is_u64, "a whole number"),
        (
            "model agent outputStyle apiKeyHelper language permissions/defaultMode",
            Value::is_string,
            "text",
        ),
        (
            "env permissions hooks statusLine enabledPlugins sandbox attribution",
            Value::is_object,
            "an object",
        ),
        (
            "permissions/allow permissions/deny permissions/ask permissions/additionalDirectories \
             enabledMcpjsonServers disabledMcpjsonServers",
            Value::is_array,
            "a list",
        ),
        (
            "disableAllHooks includeCoAuthoredBy enableAllProjectMcpServers alwaysThinkingEnabled \
             autoMemoryEnabled respectGitignore spinnerTipsEnabled",
            Value::is_boolean,
            "true or false",
        ),
    ];
    let known = kinds
        .iter()
        .flat_map(|(keys, fits, kind)| keys.split_whitespace().map(move |key| (key, fits, kind)));
    let mut wrong = known.filter(|(key, fits, _)| {
        settings.pointer(&format!("/{key}")).is_some_and(|value| !fits(value))
    });
    wrong
        .next()
        .map(|(key, _, kind)| format!("`{}` must be {kind}", key.replace('/', ".")))
        .or_else(|| {
            let (event, _) =
                settings["hooks"].as_object()?.iter().find(|(_, groups)| !groups.is_array())?;
            Some(format!("`hooks.{event}` must be a list"))
        })
}
