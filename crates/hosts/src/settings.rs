//! Reading a client's settings.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use crewbook_folder::{Context, Error, Result};
use serde_json::{Map, Value};

use crate::Client;

/// What says how the owner's client reaches its model: the login, a gateway or a cloud.
#[derive(Default)]
pub struct Kept {
    pub(crate) settings: Map<String, Value>,
    /// They may hold a key, so they are passed as variables and written to no file.
    pub variables: BTreeMap<String, String>,
}

impl Kept {
    /// `own` is the user's folder for the client. A file that cannot be read is an error, since
    /// work would otherwise go round their gateway.
    pub fn load(client: Client, own: &Path) -> Result<Self> {
        let (wanted, file) = (client.describe().worker.kept_settings, own.join("settings.json"));
        if wanted.is_empty() || !file.exists() {
            return Ok(Self::default());
        }
        let name = file.display().to_string();
        let all =
            parse(&name, &std::fs::read_to_string(&file).cannot(format_args!("read {name}"))?)?;
        let settings =
            wanted.iter().filter_map(|&key| Some((key.to_owned(), all.get(key)?.clone())));
        let variables = all["env"].as_object().into_iter().flatten();
        let variables =
            variables.filter(|(name, _)| !name.starts_with("CREWBOOK_")).map(|(name, value)| {
                (name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            });
        Ok(Self { settings: settings.collect(), variables: variables.collect() })
    }
}

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.settings.keys().chain(self.variables.keys())).finish()
    }
}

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
