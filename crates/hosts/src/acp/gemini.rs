//! Gemini CLI.
//!
//! It has no switch that leaves the owner's hooks, extensions and servers out. So it gets a home of its
//! own for each start, into which only the login and the choice of model are carried.

mod owner;

use std::path::Path;

use crewbook_folder::spec::Provider;
use crewbook_folder::{Error, Result};
use serde_json::{Value, json};

use self::owner::Owner;
use super::{Description, Invocation, Launch, OwnTools, Reported, SERVER, server_arguments};
use crate::Version;
use crate::worker::LINE;

pub static DESCRIPTION: Description = Description {
    title: "Gemini CLI",
    provider: Provider::Gemini,
    package: "@google/gemini-cli",
    versions: Version([0, 72, 0])..Version([1, 0, 0]),
    tool_prefix: "mcp_crew_",
    home_variable: Some(HOME),
    starts_server: true,
    own_tools: OwnTools {
        read: "read_file",
        write: "write_file",
        shell: "run_shell_command",
        path_field: "file_path",
    },
    usage: Reported::WholePrompt,
    sign_in: "Start `gemini` and sign in",
    invocation,
};

const HOME: &str = "GEMINI_CLI_HOME";

/// Where an administrator's settings and policies are.
const SYSTEM: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/GeminiCli",
    false => "/etc/gemini-cli",
};

fn invocation(launch: &Launch) -> Result<Invocation> {
    let settings = launch.variables.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH");
    let settings = settings.map_or_else(|| Path::new(SYSTEM).join("settings.json"), Into::into);
    refuse_policies(&Path::new(SYSTEM).join("policies"))?;
    refuse_overrides(&settings)?;

    let owner = Owner::read(launch.variables)?;
    let home = launch.scratch.join("home");
    let (own, sessions) = (home.join(".gemini"), launch.lasting.join("sessions"));
    let (policy, system) = (own.join("policy.toml"), own.join("system.md"));

    let mut settings = owner.settings.clone();
    let wishes = [
        ("adminPolicyPaths", json!([policy])),
        // It would otherwise sign in twice.
        ("security.auth.useExternal", json!(true)),
        ("privacy.usageStatisticsEnabled", json!(false)),
        ("general.enableAutoUpdate", json!(false)),
        ("tools.useRipgrep", json!(false)),
        // The search for loops makes model calls that it does not report.
        ("model.disableLoopDetection", json!(true)),
        ("context.includeDirectoryTree", json!(false)),
        // With no marker of a project's top, it looks for context files in no folder above.
        ("context.memoryBoundaryMarkers", json!([])),
        // The policy does the same. This holds even where that is not read.
        ("tools.core", json!([])),
    ];
    for (name, value) in locks().into_iter().chain(wishes) {
        *slot(&mut settings, name) = value;
    }
    if !launch.tools.is_empty() {
        settings["mcpServers"][SERVER] = server(launch);
    }

    let arguments = ["--acp", "--allowed-mcp-server-names", SERVER, "--extensions", "none"];
    let model = launch.model.map(|model| format!("--model={model}"));
    let variables = [
        (HOME, home.display().to_string()),
        ("GEMINI_SYSTEM_MD", system.display().to_string()),
        // In a folder that it does not trust, it drops our server too.
        ("GEMINI_CLI_TRUST_WORKSPACE", "true".to_owned()),
        ("GEMINI_CLI_NO_RELAUNCH", "true".to_owned()),
    ];
    let variables = variables.map(|(name, value)| (name.to_owned(), value));
    let is_ours = |name: &String| variables.iter().any(|(ours, _)| ours == name);
    let unset = launch.variables.keys().filter(|name| owner::is_dropped(name) && !is_ours(name));
    // A refreshed token replaces the link. The owner's file stays as it is, and goes on working.
    let logins = owner.logins().map(|(name, file)| (own.join(name), file));
    Ok(Invocation {
        arguments: arguments.map(str::to_owned).into_iter().chain(model).collect(),
        unset: unset.cloned().collect(),
        links: logins.chain([(own.join("tmp"), sessions.clone())]).collect(),
        files: vec![
            (own.join("settings.json"), settings.to_string()),
            (policy, rules(launch.tools)),
            (system, launch.system.to_owned()),
            (sessions.join(".keep"), String::new()),
            // It loads the first such file on the way up from where it starts.
            (launch.empty.join(".gemini/.env"), String::new()),
        ],
        variables: owner.variables.into_iter().chain(variables).collect(),
    })
}

/// The settings that keep it from running anything by itself.
fn locks() -> [(&'static str, Value); 7] {
    [
        ("hooksConfig.enabled", json!(false)),
        ("skills.enabled", json!(false)),
        ("experimental.enableAgents", json!(false)),
        ("experimental.autoMemory", json!(false)),
        ("tools.sandbox", json!(false)),
        ("tools.discoveryCommand", json!("")),
        ("mcp.serverCommand", json!("")),
    ]
}

/// A server that is named in `session/new` has ten minutes for a call. One in the settings can have more.
fn server(launch: &Launch) -> Value {
    const LONGEST_TIMER: i32 = i32::MAX;
    json!({
        "command": launch.program,
        "args": server_arguments(),
        "env": { LINE: format!("${{{LINE}}}") },
        "timeout": LONGEST_TIMER,
    })
}

/// Our tools go by their exact names: under a rule for the server they are offered, and then denied.
fn rules(tools: &[&str]) -> String {
    let rule = |tool: &str, decision: &str, priority: u32| {
        let tool = toml::Value::from(tool);
        format!("[[rule]]\ntoolName = {tool}\ndecision = \"{decision}\"\npriority = {priority}\n")
    };
    let ours = tools.iter().map(|tool| format!("{}{tool}", DESCRIPTION.tool_prefix));
    ours.map(|tool| rule(&tool, "allow", 999)).chain([rule("*", "deny", 900)]).collect()
}

fn refuse_policies(folder: &Path) -> Result<()> {
    let mut files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    match files.find(|file| file.as_os_str().as_encoded_bytes().ends_with(b".toml")) {
        Some(file) => Err(overruled(&file, "makes it ignore the policy that turns its tools off")),
        None => Ok(()),
    }
}

/// The system's settings beat any that we can write.
fn refuse_overrides(file: &Path) -> Result<()> {
    let system = owner::read_settings(file)?;
    let our_server = format!("mcpServers.{SERVER}");
    for (name, locked) in locks().into_iter().chain([(our_server.as_str(), Value::Null)]) {
        if setting(&system, name).is_some_and(|value| *value != locked) {
            return Err(overruled(file, &format!("sets `{name}`, which could run other code")));
        }
    }
    Ok(())
}

fn overruled(file: &Path, how: &str) -> Error {
    let file = file.display();
    Error::usage(format!("{DESCRIPTION} cannot be a worker on this machine: {file} {how}"))
        .hint("Choose another model, or ask whoever manages that file.")
}

fn setting<'a>(settings: &'a Value, name: &str) -> Option<&'a Value> {
    name.split('.').try_fold(settings, |within, key| within.get(key))
}

fn slot<'a>(settings: &'a mut Value, name: &str) -> &'a mut Value {
    name.split('.').fold(settings, |within, key| &mut within[key])
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn what_an_administrator_set_over_our_locks_is_a_refusal_that_names_the_file() {
        let system = tempfile::tempdir().unwrap();
        let settings = system.path().join("settings.json");
        for (text, refusal) in [
            (r#"{"hooksConfig": {"enabled": false}, "ui": {"theme": "x"}}"#, None),
            (r#"{"hooksConfig": {"enabled": true}}"#, Some("sets `hooksConfig.enabled`")),
            (r#"{"tools": {"discoveryCommand": "x"}}"#, Some("sets `tools.discoveryCommand`")),
            (r#"{"mcpServers": {"crew": {}}}"#, Some("sets `mcpServers.crew`")),
        ] {
            fs::write(&settings, text).unwrap();
            let said = refuse_overrides(&settings).err().map(|error| error.to_string());
            assert_eq!(said.is_some(), refusal.is_some(), "{text}");
            assert!(said.zip(refusal).is_none_or(|(said, refusal)| said.contains(refusal)));
        }

        assert!(refuse_policies(system.path()).is_ok());
        fs::write(system.path().join("company.toml"), "").unwrap();
        assert!(refuse_policies(system.path()).unwrap_err().to_string().contains("company.toml"));
    }
}
