//! Whether the hooks in a client's settings really fire. Both clients switch them off without a word.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crewbook_folder::{Project, text};
use crewbook_hosts::hook::Event;
use crewbook_hosts::install::{Mode, is_ours, registered};
use crewbook_hosts::{Client, settings};
use crewbook_runner::worker::Installed;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Machine;
use crate::hosted::PROOF;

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

/// `None` if Crewbook is not installed in this client.
pub async fn health(project: &Project, machine: &Machine, client: Client) -> Option<Health> {
    let (file, again) =
        (client.hooks_file(), format!("Run `crewbook host install {}`.", client.name()));
    let text = project.read_text(file).ok()?.filter(|text| text.contains("# crewbook"))?;
    let mut health = Health { client, mode: None, fires: false, problems: Vec::new() };
    let ours = match settings::parse(file, &text) {
        Ok(ours) => ours,
        Err(error) => {
            health.problems.push(format!(
                "{}. {client} ignores the file until it is corrected.",
                error.message
            ));
            return Some(health);
        }
    };
    let missing: Vec<Event> = client
        .hooked_events()
        .into_iter()
        .filter(|event| registered(&ours, *event).is_empty())
        .collect();
    if !missing.is_empty() {
        health.problems.push(format!(
            "{file} lacks the hook for {}. {again}",
            text::list(missing.iter().map(|e| e.name()))
        ));
    }
    if let Some(command) = registered(&ours, Event::PreToolUse).first() {
        // The file may have come from a stranger, so only Crewbook's own command is run.
        let program = super::program(project, machine);
        health.mode =
            Mode::all().find(|mode| program.hook(client, *mode, Event::PreToolUse) == *command);
        match health.mode.map(|_| prove(project, machine, command)) {
            None => health.problems.push(format!(
                "The hook in {file} is not the one that this Crewbook writes. {again}"
            )),
            Some(Err(said)) => health
                .problems
                .push(format!("The hook in {file} did not answer a made-up call: {said}")),
            Some(Ok(())) => health.fires = true,
        }
    }
    health.problems.extend(match client {
        Client::Claude => in_claude(project, machine),
        Client::Codex => in_codex(project, machine).await,
    });
    Some(health)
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
    match answer["hookSpecificOutput"]["permissionDecisionReason"].as_str() {
        Some(reason) if !reason.contains("cannot judge") => Ok(()),
        _ => Err(format!(
            "{}. {}",
            output.status,
            text::headline(&String::from_utf8_lossy(&output.stderr), 300)
        )),
    }
}

fn in_claude(project: &Project, machine: &Machine) -> Vec<String> {
    let (mut problems, mut switch, mut registrations) = (Vec::new(), None, Vec::new());
    for path in settings::claude_files(project.root(), &machine.folder_of(Client::Claude)) {
        let Some(read) = read(&path) else { continue };
        let file = path.strip_prefix(project.root()).unwrap_or(&path).display().to_string();
        if let Some(wrong) =
            settings::mistyped(&read).filter(|_| file == Client::Claude.hooks_file())
        {
            problems.push(format!(
                "In {file}, {wrong}. Until it is, Claude Code may ignore the file and its hooks."
            ));
        }
        if read["allowManagedHooksOnly"] == true && file.ends_with("managed-settings.json") {
            problems.push(format!("{file} allows only managed hooks. Ask your administrator."));
        }
        registrations.extend(registered(&read, Event::SessionStart).iter().map(|_| file.clone()));
        switch = read["disableAllHooks"].as_bool().map(|off| (off, file)).or(switch);
    }
    if let Some((true, file)) = switch {
        problems.push(format!("`disableAllHooks` in {file} switches every hook off. Remove it."));
    }
    let modes = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"].into_iter();
    let set = modes.filter(|name| {
        machine.variable(name).is_some_and(|value| !["0", "false"].contains(&value))
    });
    problems.extend(set.map(|name| format!("{name} switches every hook off. Unset it.")));
    problems.extend(twice(&registrations));
    problems
}

/// Only Codex knows which hooks it trusts.
async fn in_codex(project: &Project, machine: &Machine) -> Vec<String> {
    const TRUST: &str = "Codex skips hooks that you have not trusted. Start `codex` here, trust \
                         the folder, and trust Crewbook's hooks under /hooks.";
    let files = [
        project.path(Client::Codex.hooks_file()),
        machine.folder_of(Client::Codex).join("hooks.json"),
    ];
    let has_ours = |path: &&std::path::PathBuf| {
        read(path).is_some_and(|read| !registered(&read, Event::SessionStart).is_empty())
    };
    let registrations: Vec<String> =
        files.iter().filter(has_ours).map(|path| path.display().to_string()).collect();
    let tether = machine.tether();
    let listed = async {
        Installed::find(Client::Codex, &tether, project).await?.hooks(&tether, project, None).await
    };
    let trouble = match listed.await {
        Err(error) => Some(format!("{error} {TRUST}")),
        Ok((hooks, _)) => {
            let runs = hooks.iter().filter(|hook| {
                hook.command.as_deref().is_some_and(is_ours)
                    && hook.enabled
                    && hook.trust_status == "trusted"
            });
            (runs.count() < Client::Codex.hooked_events().len()).then(|| TRUST.to_owned())
        }
    };
    trouble.into_iter().chain(twice(&registrations)).collect()
}

fn twice(registrations: &[String]) -> Option<String> {
    (registrations.len() > 1).then(|| {
        format!(
            "The hooks are registered twice, in {}. Remove all but one.",
            text::list(registrations)
        )
    })
}

fn read(path: &Path) -> Option<Value> {
    settings::parse("", &fs::read_to_string(path).ok()?).ok()
}
