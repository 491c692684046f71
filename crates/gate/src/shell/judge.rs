//! The gate's rules for the shell.

use std::path::Path;

use crewbook_folder::question::Grant;

use super::parse::parse;
use super::programs::{self, Effect};
use super::survey::{Script, Step};
use super::{network, prefix, runners};
use crate::policy::{self, Scope};
use crate::{Agent, Place, Refusal, Tool, Verdict};

/// What the owner's Claude Code settings say of one part of a script.
#[derive(Debug, Clone, PartialEq)]
pub enum Ruling {
    Allow,
    /// Allowed once the owner has given any one of these. With none, the settings say nothing.
    AllowWith(Vec<Grant>),
    Ask,
    Deny,
}

pub(crate) fn judge(agent: &Agent, scope: &Scope, script: &Script) -> Result<Verdict, Refusal> {
    let steps = script.steps.as_ref().map_err(|why| {
        let instead = "Write it more simply, or put it in a script file.";
        Refusal::new("shell-syntax", format!("the command cannot be judged: {why}"), instead)
    })?;
    let mut verdict = Verdict::Allow;
    for (at, step) in steps.iter().enumerate() {
        let ruling = scope.rulings.get(at);
        refuse_forbidden(agent, scope, step, ruling)?;
        verdict = verdict.and(permission(scope, script, step, ruling));
    }
    verdict = verdict.and(network::judge(scope, script)?);
    for grant in script.path_openings() {
        verdict = verdict.and(scope.require(grant, "it reaches outside the project"));
    }
    Ok(verdict)
}

impl Script {
    /// What the sandbox must open for it. These always need the owner's word.
    pub fn openings(&self) -> Vec<Grant> {
        let mut grants = [self.network_openings(), self.path_openings()].concat();
        grants.sort();
        grants.dedup();
        grants
    }

    fn path_openings(&self) -> Vec<Grant> {
        let shown = |path: &Path| path.display().to_string();
        let mut grants = Vec::new();
        for step in self.steps.iter().flatten() {
            grants.extend(outside(&step.reads).map(|path| Grant::Read(shown(path))));
            let folders =
                outside(&step.writes).filter_map(|path| path.ancestors().find(|p| p.is_dir()));
            grants.extend(folders.map(|folder| Grant::Write(shown(folder))));
        }
        grants
    }
}

fn outside(places: &[Place]) -> impl Iterator<Item = &Path> {
    places.iter().filter_map(|place| match place {
        Place::Outside(path) => Some(path.as_path()),
        _ => None,
    })
}

fn refuse_forbidden(
    agent: &Agent,
    scope: &Scope,
    step: &Step,
    ruling: Option<&Ruling>,
) -> Result<(), Refusal> {
    let words = programs::canonical(&step.words);
    let shown = format!("`{}`", words.iter().take(2).copied().collect::<Vec<_>>().join(" "));
    let refuse =
        |rule, why: &str, instead| Err(Refusal::new(rule, format!("{shown} {why}"), instead));
    match step.effect {
        Effect::Usurps => {
            return refuse(
                "owner-only",
                "is for the owner alone",
                "Use ask_owner if you need a decision.",
            );
        }
        Effect::WritesGit => {
            let instead =
                "Leave your changes in the working files. git status, diff, log and show work.";
            return refuse("git", "writes to .git, which is read-only for agents", instead);
        }
        Effect::Sweeps => {
            return refuse(
                "records",
                "would remove the team's own files",
                "Remove the files that you mean by name.",
            );
        }
        Effect::Browses if !agent.tier_has(Tool::WebFetch) => {
            return refuse(
                "tier",
                "reaches the web, which your tier cannot",
                policy::otherwise(agent),
            );
        }
        _ => {}
    }
    if scope.rules.is_some_and(|rules| rules.deny.iter().any(|rule| starts_with(&words, rule))) {
        return refuse(
            "shell-deny",
            "is forbidden by the owner's settings",
            policy::otherwise(agent),
        );
    }
    if ruling == Some(&Ruling::Deny) {
        let why = "is forbidden here by the owner's settings in Claude Code";
        return refuse("shell-deny", why, policy::otherwise(agent));
    }
    let fits = |rule: &str| starts_with(&words, rule);
    if !words.is_empty() && words[0] != "cd" && !agent.admits(Tool::Bash, fits) {
        return Err(policy::narrowed(agent, Tool::Bash, shown));
    }
    for place in step.reads.iter().chain(&step.writes) {
        if let Place::Secret(_) = place {
            return Err(policy::secret(place));
        }
    }
    // A folder may hold both what the agent can write and what it cannot. Such a command is left
    // to the comparison that follows it.
    for place in &step.writes {
        match (place, policy::write(agent, scope, Tool::Bash, place)) {
            (Place::Inside(path), Err(refusal))
                if path.name().contains('.')
                    || !matches!(refusal.rule, "profile-writes" | "claimed") =>
            {
                return Err(refusal);
            }
            _ => {}
        }
    }
    Ok(())
}

fn permission(scope: &Scope, script: &Script, step: &Step, ruling: Option<&Ruling>) -> Verdict {
    let grant = |words: Option<String>| {
        words.map_or_else(|| Grant::Script(script.text.clone()), Grant::Command)
    };
    let narrow = grant(prefix::narrow(step));
    if ruling == Some(&Ruling::Ask) {
        let reason = "the owner's settings in Claude Code ask before it each time";
        return scope.require(grant(None), reason);
    }
    let canonical = programs::canonical(&step.words);
    if scope.rules.is_some_and(|rules| rules.ask.iter().any(|rule| starts_with(&canonical, rule))) {
        return scope.require(narrow, "the owner's settings ask before it");
    }
    let ruling = ruling.filter(|_| step.plain && !step.redirects);
    let trust = match ruling {
        Some(Ruling::AllowWith(trust)) => trust.as_slice(),
        _ => &[],
    };
    let offer = grant(prefix::offered(step, scope.confined));
    let reason = if scope.confined {
        "it can change files or run code"
    } else {
        "no sandbox confines commands on this machine"
    };
    let is_allowed = step.only_reads()
        || ruling == Some(&Ruling::Allow)
        || is_listed(scope, step)
        || trust.iter().chain([&narrow, &offer]).any(|grant| scope.grants.contains(grant))
        || (scope.confined && (scope.auto || is_test(scope, step)));
    if is_allowed {
        Verdict::Allow
    } else {
        scope.require(trust.first().cloned().unwrap_or(offer), reason)
    }
}

/// Whether `shell.allow` has it.
fn is_listed(scope: &Scope, step: &Step) -> bool {
    let written: Vec<&str> = step.words.iter().map(|word| word.text.as_str()).collect();
    let mut rules = scope.rules.iter().flat_map(|rules| &rules.allow);
    step.plain && step.writes.is_empty() && rules.any(|rule| starts_with(&written, rule))
}

/// Whether it is a trusted check, or such a check's test runner.
fn is_test(scope: &Scope, step: &Step) -> bool {
    let mut parts = scope.checks.iter().flat_map(|check| parse(&check.command)).flatten();
    step.plain
        && step.writes.is_empty()
        && (runners::is_trusted(&step.runners, scope.checks)
            || parts.any(|part| part.words == step.words))
}

/// Whether `words` begin with `rule`'s, which may end in Claude Code's `:*` or ` *`.
fn starts_with(words: &[&str], rule: &str) -> bool {
    let rule: Vec<&str> =
        rule.trim_end_matches('*').trim_end_matches(':').split_whitespace().collect();
    words.starts_with(&rule)
}
