//! OpenCode.
//!
//! It merges settings from many places, and some of them start programs. So it is shown none of
//! those places, and gets one file of ours, with the providers and the model from the owner's.

mod settings;

use std::path::{Path, PathBuf};

use crewbook_folder::spec::Provider;
use crewbook_folder::{Error, Result};
use serde_json::{Value, json};

use self::settings::OwnSettings;
use super::{Description, Invocation, Launch, OwnTools, Reported};
use crate::Version;

pub static DESCRIPTION: Description = Description {
    title: "OpenCode",
    provider: Provider::OpenCode,
    package: "opencode-ai",
    // Where it looks for plugins is not documented, and may change with any minor version.
    versions: Version([1, 19, 5])..Version([1, 20, 0]),
    tool_prefix: "crew_",
    home_variable: None,
    starts_server: false,
    own_tools: OwnTools { read: "read", write: "write", shell: "bash", path_field: "filePath" },
    usage: Reported::LastCall,
    sign_in: "Run `opencode auth login`",
    invocation,
};

/// Its built-in plugins are not among these: they carry the logins of subscriptions.
const DISABLED: [&str; 7] = [
    "PROJECT_CONFIG",
    "AUTOUPDATE",
    "MODELS_FETCH",
    "LSP_DOWNLOAD",
    "EMBEDDED_WEB_UI",
    "CLAUDE_CODE",
    "EXTERNAL_SKILLS",
];
/// The only variables of its own that it inherits.
const LOGINS: [&str; 2] = ["OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT"];
const DAY_IN_MILLISECONDS: u32 = 86_400_000;

fn invocation(launch: &Launch) -> Result<Invocation> {
    let own = OwnSettings::of(launch.variables);
    own.refuse_overrides(Path::new("/"))?;
    let config = config(launch, &own)?;

    let (file, config_home) = (launch.scratch.join("crew.json"), launch.scratch.join("config"));
    // Two that create one database at once collide. With no tools it is asked once, and not resumed.
    let kept_in = if launch.tools.is_empty() { launch.scratch } else { launch.lasting };
    let database = kept_in.join(format!("{}.db", launch.task));
    let places = [
        ("OPENCODE_CONFIG", file.clone()),
        ("XDG_CONFIG_HOME", config_home.clone()),
        // In place of the home folder, whose `.opencode` it would load.
        ("OPENCODE_TEST_HOME", launch.scratch.to_owned()),
        // Anywhere else, it imports the plugins of every folder above, even with `OPENCODE_PURE`.
        ("OPENCODE_CONFIG_DIR", launch.empty.to_owned()),
        // Or it would adopt a repository above the empty folder, and write into it.
        ("GIT_DIR", launch.scratch.join("no-repository")),
        // The owner's holds their account, whose organisation's settings would beat ours.
        ("OPENCODE_DB", database),
    ];
    // It calls its own server, with the password, and that must not go through a proxy.
    let direct = ["no_proxy", "NO_PROXY"].into_iter().filter_map(|name| own.variable(name));
    let direct = Vec::from_iter(direct.chain(["127.0.0.1"])).join(",");
    let values = [
        ("OPENCODE_PURE", "1"),
        ("OPENCODE_SERVER_PASSWORD", launch.secret),
        ("npm_config_offline", "true"),
        ("no_proxy", &direct),
        ("NO_PROXY", &direct),
    ];
    let variables: Vec<_> = (places.into_iter())
        .map(|(name, path)| (name.to_owned(), path.display().to_string()))
        .chain(values.map(|(name, value)| (name.to_owned(), value.to_owned())))
        .chain(DISABLED.map(|name| (format!("OPENCODE_DISABLE_{name}"), "1".to_owned())))
        .collect();
    let is_unwanted = |name: &&String| {
        name.starts_with("OPENCODE_")
            && !LOGINS.contains(&name.as_str())
            && variables.iter().all(|(ours, _)| ours != *name)
    };
    let mut files = vec![(file, as_plain_text(&config))];
    files.extend(as_if_installed(&config_home.join("opencode")));
    files.extend(as_if_installed(launch.empty));
    Ok(Invocation {
        arguments: ["acp", "--hostname", "127.0.0.1", "--port", "0"].map(str::to_owned).into(),
        unset: launch.variables.keys().filter(is_unwanted).cloned().collect(),
        variables,
        files,
        ..Invocation::default()
    })
}

fn config(launch: &Launch, own: &OwnSettings) -> Result<Value> {
    const CHOOSE: &str = "Name the model as opencode:PROVIDER/MODEL. `opencode models` lists them.";
    let merged = own.merged()?;
    let model = (launch.model.map(str::to_owned))
        .or_else(|| merged["model"].as_str().map(str::to_owned))
        .or_else(|| own.last_model())
        .ok_or_else(|| Error::usage("no model is chosen in OpenCode").hint(CHOOSE))?;
    let (provider, id) = model.split_once('/').ok_or_else(|| {
        Error::usage(format!("OpenCode's model `{model}` names no provider")).hint(CHOOSE)
    })?;
    let mut options = merged["provider"][provider].as_object().cloned().unwrap_or_default();
    // For a model that it lacks, it would silently take any other, first its makers' free one.
    options.insert("whitelist".to_owned(), json!([id]));
    let mut options = Value::Object(options);
    settings::read_files_into(&mut options)?;

    // `doom_loop` is no tool. Denied, it ends a prompt at the third like call.
    let permission = json!({ "*": "deny", "crew_*": "allow", "doom_loop": "allow" });
    Ok(json!({
        "model": model,
        "provider": { provider: options },
        "enabled_providers": [provider],
        "disabled_providers": merged["disabled_providers"].as_array().unwrap_or(&Vec::new()),
        "permission": permission,
        "default_agent": "crew",
        "agent": {
            "title": { "disable": true },
            "crew": { "mode": "primary", "prompt": launch.system, "permission": permission },
        },
        "snapshot": false,
        "lsp": false,
        "formatter": false,
        "share": "disabled",
        "experimental": { "mcp_timeout": DAY_IN_MILLISECONDS },
        "tool_output": { "max_bytes": 10_000_000, "max_lines": 10_000_000 },
    }))
}

/// OpenCode fills in `{env:NAME}` and `{file:PATH}` before it parses, so an escaped brace stays text.
fn as_plain_text(config: &Value) -> String {
    config.to_string().replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:")
}

/// What keeps OpenCode from installing its plugin library into a folder of settings.
fn as_if_installed(folder: &Path) -> [(PathBuf, String); 2] {
    let lock = json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
    [
        (folder.join("node_modules/.keep"), String::new()),
        (folder.join("package-lock.json"), lock.to_string()),
    ]
}

#[cfg(test)]
mod tests;
