//! The owner's and the administrator's settings for OpenCode, read as it would read them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crewbook_folder::{Context, Error, Result};
use jsonc_parser::ParseOptions;
use serde_json::{Value, json};

const NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const MANAGED_FOLDERS: [&str; 2] = ["etc/opencode", "Library/Application Support/opencode"];
/// The managed settings that neither start a program nor give the model a tool or instructions.
const HARMLESS: &str = "$schema provider enabled_providers disabled_providers small_model share \
    autoupdate username logLevel theme keybinds tui";
const OTHER_MODEL: &str = "Choose another model with --model.";

pub(super) struct OwnSettings<'a> {
    variables: &'a BTreeMap<String, String>,
    home: &'a Path,
}

impl<'a> OwnSettings<'a> {
    pub(super) fn of(variables: &'a BTreeMap<String, String>) -> Self {
        Self { variables, home: Path::new(variables.get("HOME").map_or("/", String::as_str)) }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&'a str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// All of the owner's settings. Each `{file:PATH}` is left for [`read_files_into`].
    pub(super) fn merged(&self) -> Result<Value> {
        let folder = self.folder("XDG_CONFIG_HOME", ".config");
        let usual = ["config.json"].into_iter().chain(NAMES).map(|name| folder.join(name));
        // A relative path could name a file of the project's.
        let named = self.variable("OPENCODE_CONFIG").map(PathBuf::from);
        let mut merged = json!({});
        for file in usual.chain(named.filter(|file| file.is_absolute())) {
            merge(&mut merged, self.read(&file)?);
        }
        if let Some(text) = self.variable("OPENCODE_CONFIG_CONTENT") {
            merge(&mut merged, self.parse("OPENCODE_CONFIG_CONTENT", text, &folder)?);
        }
        Ok(merged)
    }

    /// The model last picked in OpenCode's own interface, which its protocol server ignores.
    pub(super) fn last_model(&self) -> Option<String> {
        let state = self.read(&self.folder("XDG_STATE_HOME", ".local/state").join("model.json"));
        let last = &state.ok()?["recent"][0];
        Some(format!("{}/{}", last["providerID"].as_str()?, last["modelID"].as_str()?))
    }

    /// Fails if OpenCode would load settings that we cannot switch off. `root` is the disk's top.
    pub(super) fn refuse_overrides(&self, root: &Path) -> Result<()> {
        let refuse = |why: String| {
            Err(Error::failed(format!("OpenCode cannot be held to the rules here: {why}"))
                .hint(OTHER_MODEL))
        };
        let files = MANAGED_FOLDERS.map(|folder| NAMES.map(|name| root.join(folder).join(name)));
        for file in files.as_flattened() {
            let managed = self.read(file)?;
            let mut keys = managed.as_object().into_iter().flat_map(|all| all.keys());
            if let Some(key) = keys.find(|key| !HARMLESS.split_whitespace().any(|it| it == *key)) {
                return refuse(format!("`{key}` in {} beats Crewbook's settings", file.display()));
            }
        }
        let preferences = root.join("Library/Managed Preferences");
        let profiles = [self.variable("USER").unwrap_or_default(), ""]
            .map(|user| preferences.join(user).join("ai.opencode.managed.plist"));
        if let Some(profile) = profiles.iter().find(|profile| profile.exists()) {
            return refuse(format!("{} beats Crewbook's settings", profile.display()));
        }
        match self.logins().into_iter().find(|(_, login)| login["type"] == "wellknown") {
            Some((site, _)) => refuse(format!("your login at {site} loads settings from there")),
            None => Ok(()),
        }
    }

    /// Like OpenCode, takes what it cannot parse for no login.
    fn logins(&self) -> BTreeMap<String, Value> {
        let given = self.variable("OPENCODE_AUTH_CONTENT");
        let stored = || {
            let file = self.folder("XDG_DATA_HOME", ".local/share").join("auth.json");
            serde_json::from_slice(&fs::read(file).ok()?).ok()
        };
        given.and_then(|text| serde_json::from_str(text).ok()).or_else(stored).unwrap_or_default()
    }

    fn folder(&self, variable: &str, usual: &str) -> PathBuf {
        self.home.join(self.variable(variable).unwrap_or(usual)).join("opencode")
    }

    fn read(&self, file: &Path) -> Result<Value> {
        if !file.exists() {
            return Ok(Value::Null);
        }
        let name = file.display().to_string();
        let text = fs::read_to_string(file).cannot(format_args!("read {name}"))?;
        self.parse(&name, &text, file.parent().unwrap_or(file))
    }

    /// Fills in variables, and makes the paths of files absolute.
    fn parse(&self, name: &str, text: &str, folder: &Path) -> Result<Value> {
        let text = fill(text.trim_start_matches('\u{feff}'), "{env:", |name| {
            Ok(self.variable(name).unwrap_or_default().to_owned())
        })?;
        let text = fill(&text, "{file:", |path| {
            let path = match path.strip_prefix("~/") {
                Some(below) => self.home.join(below),
                None => folder.join(path),
            };
            Ok(format!("{{file:{}}}", path.display()))
        })?;
        jsonc_parser::parse_to_serde_value(&text, &ParseOptions::default()).map_err(|error| {
            Error::failed(format!("{name} is not valid: {error}")).hint("Mend it, and try again.")
        })
    }
}

/// Replaces each `{file:PATH}` in the strings of `value` with that file's text.
pub(super) fn read_files_into(value: &mut Value) -> Result<()> {
    match value {
        Value::String(text) => {
            *text = fill(text, "{file:", |path| {
                let attempt = format!("read {path}, which OpenCode's settings name");
                Ok(fs::read_to_string(path).cannot(attempt)?.trim().to_owned())
            })?;
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(read_files_into),
        Value::Object(fields) => fields.values_mut().try_for_each(read_files_into),
        _ => Ok(()),
    }
}

/// Replaces what runs from each `opening` to the next closing brace.
fn fill(mut text: &str, opening: &str, with: impl Fn(&str) -> Result<String>) -> Result<String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once(opening)
        && let Some((inside, after)) = rest.split_once('}')
    {
        filled.push_str(before);
        filled.push_str(&with(inside)?);
        text = after;
    }
    Ok(filled + text)
}

fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (_, Value::Null) => {}
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (earlier, later) => *earlier = later,
    }
}
