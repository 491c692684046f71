//! Gemini CLI.

use crewbook_folder::Result;
use crewbook_folder::spec::Provider;

use super::{Description, Invocation, Launch, Reported, SERVER};
use crate::Version;

pub static DESCRIPTION: Description = Description {
    title: "Gemini CLI",
    provider: Provider::Gemini,
    package: "@google/gemini-cli",
    versions: Version([0, 72, 0])..Version([1, 0, 0]),
    tool_prefix: "mcp_crew_",
    usage: Reported::WholePrompt,
    sign_in: "Start `gemini` and sign in",
    invocation,
};

fn invocation(launch: &Launch) -> Result<Invocation> {
    let (policy, system) = (launch.scratch.join("policy.toml"), launch.scratch.join("system.md"));
    let rule = |tool: &str, decision: &str, priority: u32| {
        let tool = toml::Value::from(tool);
        format!("[[rule]]\ntoolName = {tool}\ndecision = \"{decision}\"\npriority = {priority}\n")
    };
    let ours = launch.tools.iter().map(|tool| format!("{}{tool}", DESCRIPTION.tool_prefix));
    let rules = ours.map(|tool| rule(&tool, "allow", 999)).chain([rule("*", "deny", 900)]);
    let policy_path = policy.display().to_string();
    let arguments = [
        "--acp",
        "--admin-policy",
        &policy_path,
        "--allowed-mcp-server-names",
        SERVER,
        "-e",
        "none",
    ];
    let model = launch.model.map(|model| format!("--model={model}"));
    let variables = [
        ("GEMINI_SYSTEM_MD", system.display().to_string()),
        ("GEMINI_CLI_TRUST_WORKSPACE", "true".to_owned()),
        ("GEMINI_CLI_NO_RELAUNCH", "true".to_owned()),
    ];
    Ok(Invocation {
        arguments: arguments.map(str::to_owned).into_iter().chain(model).collect(),
        variables: variables.map(|(name, value)| (name.to_owned(), value)).into(),
        files: vec![(policy, rules.collect()), (system, launch.system.to_owned())],
        ..Invocation::default()
    })
}
