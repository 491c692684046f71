//! OpenCode.

use crewbook_folder::Result;
use crewbook_folder::spec::Provider;
use serde_json::json;

use super::{Description, Invocation, Launch, OwnTools, Reported};
use crate::Version;

pub static DESCRIPTION: Description = Description {
    title: "OpenCode",
    provider: Provider::OpenCode,
    package: "opencode-ai",
    versions: Version([1, 19, 5])..Version([2, 0, 0]),
    tool_prefix: "crew_",
    starts_server: false,
    own_tools: OwnTools { read: "read", write: "write", shell: "bash", path_field: "filePath" },
    usage: Reported::LastCall,
    sign_in: "Run `opencode auth login`",
    invocation,
};

const DISABLED: [&str; 7] = [
    "PROJECT_CONFIG",
    "AUTOUPDATE",
    "MODELS_FETCH",
    "LSP_DOWNLOAD",
    "DEFAULT_PLUGINS",
    "CLAUDE_CODE",
    "EXTERNAL_SKILLS",
];

fn invocation(launch: &Launch) -> Result<Invocation> {
    let permission = json!({ "*": "deny", "crew_*": "allow" });
    // The owner's own, for its providers.
    let own = launch.variables.get("OPENCODE_CONFIG_CONTENT");
    let own: serde_json::Value =
        own.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let mut config = json!({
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
        "experimental": { "mcp_timeout": 86_400_000 },
        "tool_output": { "max_bytes": 1_000_000, "max_lines": 100_000 },
    });
    for kept in ["provider", "model"].into_iter().filter(|key| !own[key].is_null()) {
        config[kept] = own[kept].clone();
    }
    if let Some(model) = launch.model {
        config["model"] = model.into();
    }
    let set = [
        ("OPENCODE_CONFIG_CONTENT", config.to_string()),
        ("OPENCODE_PURE", "1".to_owned()),
        ("OPENCODE_SERVER_PASSWORD", launch.secret.to_owned()),
        ("XDG_CONFIG_HOME", launch.scratch.join("config").display().to_string()),
    ];
    let off = DISABLED.map(|name| (format!("OPENCODE_DISABLE_{name}"), "1".to_owned()));
    Ok(Invocation {
        arguments: vec!["acp".to_owned()],
        variables: set
            .map(|(name, value)| (name.to_owned(), value))
            .into_iter()
            .chain(off)
            .collect(),
        ..Invocation::default()
    })
}
