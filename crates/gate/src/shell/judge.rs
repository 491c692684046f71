//! The gate's rules for the shell.

use std::path::Path;

use crewbook_folder::question::Grant;

use super::parse::parse;
use super::programs::{self, Effect};
use super::survey::{Script, Step};
use crate::policy::{self, Scope};
use crate::{Agent, Place, Refusal, Tool, Verdict};

pub(crate) fn judge(agent: &Agent, scope: &Scope, script: &Script) -> Result<Verdict, Refusal> {
    let steps = script.steps.as_ref().map_err(|why| {
        let instead = "Write it more simply, or put it in a script file.";
        Refusal::new("shell-syntax", format!("the command cannot be judged: {why}"), instead)
    })?;
    let mut verdict = Verdict::Allow;
    for step in steps {
        refuse_forbidden(agent, scope, step)?;
        verdict = verdict.and(permission(scope, script, step));
    }
    for grant in script.openings() {
        let reason = match grant {
            Grant::Network(_) => "it uses the network",
            _ => "it reaches outside the project",
        };
        verdict = verdict.and(scope.require(grant, reason));
    }
    Ok(verdict)
}

impl Script {
    /// Whether it is expected to reach another machine.
    pub fn connects(&self) -> bool {
        let connects = |step: &Step| matches!(step.effect, Effect::Installs | Effect::Browses);
        self.wants_network || !self.hosts.is_empty() || self.steps.iter().flatten().any(connects)
    }

    /// What the sandbox must open for it. These always need the owner's word.
    pub fn openings(&self) -> Vec<Grant> {
        let steps = self.steps.as_deref().unwrap_or_default();
        let mut grants = Vec::new();
        if self.connects() {
            grants = self.network_grants();
        }
        let shown = |path: &Path| path.display().to_string();
        for step in steps {
            grants.extend(outside(&step.reads).map(|path| Grant::Read(shown(path))));
            let folders =
                outside(&step.writes).filter_map(|path| path.ancestors().find(|p| p.is_dir()));
            grants.extend(folders.map(|folder| Grant::Write(shown(folder))));
        }
        grants.sort();
        grants.dedup();
        grants
    }

    /// The network is opened for a whole script, so each part that could use it needs a grant.
    pub fn network_grants(&self) -> Vec<Grant> {
        let steps = self.steps.iter().flatten().filter(|step| !step.only_reads());
        steps
            .map(|step| Grant::Network(prefix(step).unwrap_or_else(|| self.text.clone())))
            .collect()
    }
}

fn outside(places: &[Place]) -> impl Iterator<Item = &Path> {
    places.iter().filter_map(|place| match place {
        Place::Outside(path) => Some(path.as_path()),
        _ => None,
    })
}

fn refuse_forbidden(agent: &Agent, scope: &Scope, step: &Step) -> Result<(), Refusal> {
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

fn permission(scope: &Scope, script: &Script, step: &Step) -> Verdict {
    let written: Vec<&str> = step.words.iter().map(|word| word.text.as_str()).collect();
    let grant = prefix(step).map_or_else(|| Grant::Script(script.text.clone()), Grant::Command);
    let canonical = programs::canonical(&step.words);
    if scope.rules.is_some_and(|rules| rules.ask.iter().any(|rule| starts_with(&canonical, rule))) {
        return scope.require(grant, "the owner's settings ask before it");
    }
    let is_check = || {
        let mut parts = scope.checks.iter().flat_map(|check| parse(&check.command)).flatten();
        parts.any(|part| part.words == step.words && step.writes.is_empty() && step.plain)
    };
    let allowed =
        scope.rules.is_some_and(|rules| rules.allow.iter().any(|rule| starts_with(&written, rule)));
    if step.only_reads() || (allowed && step.plain && step.writes.is_empty()) {
        Verdict::Allow
    } else if !scope.confined {
        scope.require(grant, "no sandbox confines commands on this machine")
    } else if scope.auto || is_check() {
        Verdict::Allow
    } else {
        scope.require(grant, "it can change files or run code")
    }
}

/// The first words that "always" would allow, such as `cargo build`. `None` where they would say
/// too little, as for `python -c`, `rm` or a redirection.
fn prefix(step: &Step) -> Option<String> {
    let is_name = |text: &&str| {
        !text.starts_with('-') && text.chars().all(|c| c.is_alphanumeric() || "-_./:".contains(c))
    };
    let wrapped = programs::unwrapped(&step.words).len() != step.words.len();
    let says_enough =
        step.plain && step.writes.is_empty() && !wrapped && step.words.iter().all(|w| !w.dynamic);
    let words: Vec<&str> = step.words.iter().map(|word| word.text.as_str()).collect();
    let length = match words.as_slice() {
        ["eval", ..] => return None,
        [_, "run" | "exec" | "-m", _, ..] => 3,
        _ => 2,
    };
    let start = &words[..length.min(words.len())];
    let named = start.iter().all(|word| *word == "-m" || is_name(word));
    // A bare program with no arguments must not stand for every use of it.
    (says_enough && named && start.len() > 1).then(|| start.join(" "))
}

/// Whether `words` begin with `rule`'s, which may end in Claude Code's `:*` or ` *`.
fn starts_with(words: &[&str], rule: &str) -> bool {
    let rule: Vec<&str> =
        rule.trim_end_matches('*').trim_end_matches(':').split_whitespace().collect();
    words.starts_with(&rule)
}
