//! The safety rails that a change to a governed file would lower.

use std::collections::BTreeMap;

use crewbook_folder::config::{Config, LastCheck};
use crewbook_folder::limits::{LimitKind, Limits};
use crewbook_folder::profile::Profile;
use crewbook_folder::workflow::{Step, Team, Workflow, WorkflowFile};
use crewbook_folder::{Project, front_matter, text};
use crewbook_gate::Agent;
use serde_json::Value;

pub(crate) fn lowered(team: Team, file: &str, old: &str, new: &str) -> Vec<String> {
    let removed =
        || old.lines().filter(|line| !line.trim().is_empty() && !new.contains(line.trim()));
    let rails = match file {
        Project::CONFIG => Config::parse(new)
            .map(|new| in_settings(&Config::parse(old).unwrap_or_default(), &new))
            .unwrap_or_default(),
        Project::CHARTER => removed()
            .map(|line| format!("the charter loses \"{}\"", text::headline(line, 100)))
            .collect(),
        ".gitignore" | "crew/.gitignore" => {
            removed().map(|line| format!("git no longer ignores {line}")).collect()
        }
        ".mcp.json" | ".codex/config.toml" => {
            vec![format!("{file} starts programs outside the sandbox")]
        }
        _ if file.split('/').any(|part| {
            [".gemini", ".opencode", "opencode.json", "opencode.jsonc"].contains(&part)
        }) =>
        {
            vec![format!("{file} can start programs outside the sandbox")]
        }
        _ if file.starts_with(".claude/hooks/") => vec![format!("{file} runs outside the sandbox")],
        _ if file.ends_with(".json") => in_client(
            &serde_json::from_str(old).unwrap_or_default(),
            &serde_json::from_str(new).unwrap_or_default(),
        ),
        _ if file.starts_with(Project::AGENTS) => Profile::parse(file, old)
            .ok()
            .zip(Profile::parse(file, new).ok())
            .map(|(old, new)| in_profile(&old, &new))
            .unwrap_or_default(),
        _ if file.starts_with(Project::WORKFLOWS) => {
            let [old, new] = [old, new]
                .map(|page| WorkflowFile::read(team, file.as_ref(), page, &BTreeMap::new()));
            in_workflow(&old.workflow, &new.workflow)
        }
        _ => Vec::new(),
    };
    [rails, in_front_matter(old, new)].concat()
}

/// What a profile or a skill tells the owner's client, which Crewbook's tiers do not hold.
pub(crate) fn in_front_matter(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|page| Value::from(front_matter::fields(page).0));
    let is_usual = |value: &Value| value.is_null() || *value == "default" || *value == "plan";
    let powers = [
        ("permissionmode", "it sets the client's `permissionMode`"),
        ("hooks", "its `hooks` run outside the sandbox"),
        ("mcpservers", "its `mcpServers` start programs outside the sandbox"),
    ];
    let gained = powers.iter().filter(|(key, _)| old[key] != new[key] && !is_usual(&new[key]));
    gained.map(|(_, what)| (*what).to_owned()).collect()
}

fn in_workflow(old: &Workflow, new: &Workflow) -> Vec<String> {
    let loses = |has: fn(&Step) -> bool| {
        let [old, new] = [old, new].map(|flow| flow.steps.iter().filter(|step| has(step)).count());
        new < old
    };
    [
        (new.automation && !old.automation, "asks for the automation protocol"),
        (loses(|step| step.gate), "loses a gate of yours"),
        (loses(|step| step.review.is_some() || step.repeat.is_some()), "loses a review"),
        (loses(|step| step.check.is_some()), "loses a check"),
    ]
    .into_iter()
    // A page that is removed runs nothing.
    .filter(|(is_so, _)| *is_so && !new.steps.is_empty())
    .map(|(_, what)| format!("{} {what}", new.name))
    .collect()
}

fn in_profile(old: &Profile, new: &Profile) -> Vec<String> {
    let mut gains = Agent::from(new).gains_over(&old.into());
    let is_kept = |writes: &Vec<String>| {
        writes.iter().all(|glob| old.writes.iter().flatten().any(|known| known == glob))
    };
    gains.extend(
        (old.writes.is_some() && !new.writes.as_ref().is_some_and(is_kept))
            .then(|| "more paths to write".to_owned()),
    );
    Vec::from_iter((!gains.is_empty()).then(|| format!("{} gains {}", new.name, text::list(gains))))
}

fn in_settings(old: &Config, new: &Config) -> Vec<String> {
    let known = old.sensitive();
    // A raised limit is told below, with its old value.
    let mut rails: Vec<String> = Config { limits: Limits::default(), ..new.clone() }
        .sensitive()
        .into_iter()
        .filter(|line| !known.contains(line))
        .map(|line| format!("Crewbook would {line}"))
        .collect();
    let raised =
        LimitKind::ALL.into_iter().filter(|kind| new.limits.get(*kind) > old.limits.get(*kind));
    rails.extend(raised.map(|kind| {
        format!(
            "the limit on {kind} rises from {} to {}",
            old.limits.get(kind),
            new.limits.get(kind)
        )
    }));
    // One that passes its default is told above.
    let ceilings = new.sandbox.ceilings();
    let raised = ceilings.above(old.sandbox.ceilings());
    let raised =
        raised.filter(|raised| ceilings.above(Default::default()).all(|told| told != *raised));
    rails.extend(raised.map(|ceiling| format!("Crewbook would let a command use {ceiling}")));
    for (what, old, new) in [
        ("denied", &old.shell.deny, &new.shell.deny),
        ("asked about", &old.shell.ask, &new.shell.ask),
        ("hidden", &old.sandbox.hidden, &new.sandbox.hidden),
    ] {
        rails.extend(
            old.iter()
                .filter(|entry| !new.contains(entry))
                .map(|entry| format!("{entry} is no longer {what}")),
        );
    }
    let (before, after) = (&old.learning, &new.learning);
    for (is_lowered, what) in [
        (
            old.machines.as_ref().zip(new.machines.as_ref()).is_some_and(|(old, new)| {
                (old.last_check, new.last_check) == (LastCheck::Home, LastCheck::Anywhere)
            }),
            "the last check no longer runs at home",
        ),
        (old.hide_dotenv && !new.hide_dotenv, ".env files are no longer hidden"),
        (before.evaluation && !after.evaluation, "work is no longer scored"),
        (
            after.pass < before.pass || after.reject < before.reject,
            "work passes with a lower score",
        ),
        (before.evaluator != after.evaluator, "someone else scores work"),
        (old.departments.reviewer != new.departments.reviewer, "someone else reviews work"),
        (
            old.departments.ask_owner && !new.departments.ask_owner,
            "a blocker no longer comes to you",
        ),
    ] {
        rails.extend(is_lowered.then(|| what.to_owned()));
    }
    rails.extend(
        old.checks
            .iter()
            .filter(|check| !new.checks.contains(check))
            .map(|check| format!("the check {} is removed or changed", check.name)),
    );
    rails
}

fn in_client(old: &Value, new: &Value) -> Vec<String> {
    let list = |settings: &Value, name: &str| {
        settings["permissions"][name].as_array().cloned().unwrap_or_default()
    };
    let mut rails: Vec<String> = list(new, "allow")
        .into_iter()
        .filter(|rule| !list(old, "allow").contains(rule))
        .map(|rule| format!("the client allows {rule}"))
        .collect();
    for name in ["deny", "ask"] {
        rails.extend(
            list(old, name)
                .into_iter()
                .filter(|rule| !list(new, name).contains(rule))
                .map(|rule| format!("the client's `{name}` loses {rule}")),
        );
    }
    for place in [
        "/disableAllHooks",
        "/sandbox",
        "/permissions/defaultMode",
        "/permissions/additionalDirectories",
        "/enableAllProjectMcpServers",
        "/env",
        "/apiKeyHelper",
        "/statusLine",
    ] {
        rails.extend(
            (old.pointer(place) != new.pointer(place))
                .then(|| format!("the client's `{}` changes", &place[1..])),
        );
    }
    let (before, after) =
        (super::administrator::hooks_in(old), super::administrator::hooks_in(new));
    rails.extend(
        before
            .iter()
            .filter(|hook| !after.contains(hook))
            .map(|hook| format!("a hook on {} is removed or changed", hook.event)),
    );
    rails.extend(
        after
            .iter()
            .filter(|hook| !before.contains(hook))
            .map(|hook| format!("a new hook runs outside the sandbox: {}", hook.command)),
    );
    rails
}
