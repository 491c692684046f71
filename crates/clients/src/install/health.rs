//! Whether the hooks in a client's settings really fire. Clients switch them off without a word.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crewbook_folder::{Project, text};
use crewbook_hosts::hook::Event;
use crewbook_hosts::install::{Mode, is_installed_in, is_ours, registered};
use crewbook_hosts::{Client, HookFault, settings};
use crewbook_runner::worker::Installed;
use crewbook_workplace::Machine;
use serde::Serialize;
use serde_json::{Value, json};

use crate::hook::PROOF;
use crate::own_folder;

#[derive(Debug, Serialize)]
pub struct Health {
    pub client: Client,
    /// `None` if the registered command is not the one that this Crewbook writes.
    pub mode: Option<Mode>,
    /// A made-up call went through the registered command, and the gate answered.
    pub fires: bool,
    /// Each with its remedy.
    pub problems: Vec<String>,
}

#[derive(Default)]
struct Examination {
    mode: Option<Mode>,
    fires: bool,
    faults: Vec<HookFault>,
}

/// `None` if Crewbook is not installed in this client.
pub async fn health(project: &Project, machine: &Machine, client: Client) -> Option<Health> {
    let Examination { mode, fires, faults } = examine(project, machine, client).await?;
    Some(Health { client, mode, fires, problems: faults.iter().map(ToString::to_string).collect() })
}

/// What lies behind the problems of [`health`].
pub async fn faults(project: &Project, machine: &Machine, client: Client) -> Vec<HookFault> {
    examine(project, machine, client).await.unwrap_or_default().faults
}

async fn examine(project: &Project, machine: &Machine, client: Client) -> Option<Examination> {
    let file = client.hooks_file();
    let text = project.read_text(file).ok()?.filter(|text| is_installed_in(text))?;
    let mut found = Examination::default();
    let ours = match settings::parse(file, &text) {
        Ok(ours) => ours,
        Err(error) => {
            found.faults.push(HookFault::Unreadable { client, cause: error.message });
            return Some(found);
        }
    };
    let mut events = client.hooked_events();
    events.retain(|event| registered(&ours, *event).is_empty());
    if !events.is_empty() {
        found.faults.push(HookFault::Missing { client, events });
    }
    if let Some(command) = registered(&ours, Event::PreToolUse).first() {
        // The file may have come from a stranger, so only Crewbook's own command is run.
        let program = super::program(project, machine);
        found.mode =
            Mode::all().find(|mode| program.hook(client, *mode, Event::PreToolUse) == *command);
        match found.mode.map(|_| prove(project, machine, command)) {
            None => found.faults.push(HookFault::Foreign(client)),
            Some(Err(said)) => found.faults.push(HookFault::Silent { client, said }),
            Some(Ok(())) => found.fires = true,
        }
    }
    found.faults.extend(in_surroundings(project, machine, client).await);
    Some(found)
}

/// Has the command judge a change to the charter, which no caller may make unasked.
fn prove(project: &Project, machine: &Machine, command: &str) -> Result<(), String> {
    let payload = json!({
        "hook_event_name": Event::PreToolUse,
        "session_id": PROOF,
        "cwd": project.root().to_string_lossy(),
        "tool_name": "Write",
        "tool_input": { "file_path": Project::CHARTER },
    });
    let run = || {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).env_clear().envs(&machine.tether().variables.all);
        shell.env("CLAUDE_PROJECT_DIR", project.root()).current_dir(project.root());
        let mut child =
            shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let _ = child.stdin.take().map(|mut input| input.write_all(payload.to_string().as_bytes()));
        child.wait_with_output()
    };
    let output = run().map_err(|error| error.to_string())?;
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    if answer["hookSpecificOutput"]["permissionDecisionReason"] == PROOF {
        return Ok(());
    }
    let said = text::headline(&String::from_utf8_lossy(&output.stderr), 300);
    Err(format!("{}. {said}", output.status))
}

/// What the client's other settings, and the environment, do to the hooks.
async fn in_surroundings(project: &Project, machine: &Machine, client: Client) -> Vec<HookFault> {
    let about = client.describe();
    let read = |path: PathBuf| {
        let content = settings::parse("", &fs::read_to_string(&path).ok()?).ok()?;
        Some((path.strip_prefix(project.root()).unwrap_or(&path).display().to_string(), content))
    };
    let paths = (about.files.settings)(project.root(), &own_folder(machine, client));
    let settings: Vec<(String, Value)> = paths.into_iter().filter_map(read).collect();

    let mut faults = (about.hooks.faults_in)(&settings);
    let is_set =
        |name: &&str| machine.variable(name).is_some_and(|value| !["0", "false"].contains(&value));
    let variables = about.hooks.off_variables.iter().copied();
    faults.extend(variables.filter(is_set).map(HookFault::OffByVariable));
    if about.hooks.trusted_by_hash {
        faults.extend(untrusted(project, machine, client).await);
    }
    let registrations = settings.iter().flat_map(|(file, content)| {
        registered(content, Event::SessionStart).into_iter().map(|_| file.clone())
    });
    let files: Vec<String> = registrations.collect();
    if files.len() > 1 {
        faults.push(HookFault::Twice { files });
    }
    faults
}

/// Only the client knows which hooks it trusts.
async fn untrusted(project: &Project, machine: &Machine, client: Client) -> Option<HookFault> {
    let tether = machine.tether();
    let listed = async {
        Installed::find(client, &tether, project).await?.hooks(&tether, project, None).await
    };
    let hooks = match listed.await {
        Ok((hooks, _)) => hooks,
        Err(error) => return Some(HookFault::Untrusted { client, cause: Some(error.to_string()) }),
    };
    let runs = hooks.iter().filter(|hook| {
        hook.command.as_deref().is_some_and(is_ours)
            && hook.enabled
            && hook.trust_status == "trusted"
    });
    (runs.count() < client.hooked_events().len())
        .then_some(HookFault::Untrusted { client, cause: None })
}
