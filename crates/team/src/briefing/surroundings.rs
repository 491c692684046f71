//! Where an agent is: the day, the machine, the folder, its checks and its git state.

use std::env::consts::{ARCH, OS};
use std::fs;

use crewbook_folder::config::Check;
use crewbook_folder::journal::CheckResult;
use crewbook_folder::profile::Tier;
use crewbook_folder::run::Run;
use crewbook_folder::{RelPath, Result, redact, text};
use crewbook_gate::{Place, Tool};
use crewbook_workplace::git::{Repository, State, Tree, Workshop};

use super::Briefer;
use crate::checks::WAY_OUT;

const FILES_TOKENS: u64 = 200;
const CHANGES_TOKENS: u64 = 120;

pub(super) fn today() -> String {
    format!("Today is {}.", jiff::ZonedDateTime::now().date())
}

/// One line on how a check went.
pub fn check_line(name: &str, result: &CheckResult) -> String {
    let outcome = match result {
        CheckResult::Passed => "passed".to_owned(),
        CheckResult::TimedOut => "ran out of time".to_owned(),
        CheckResult::Obstructed { .. } => {
            "unverified, as Crewbook could not run it properly".to_owned()
        }
        CheckResult::Failed { tests } if tests.is_empty() => "fails".to_owned(),
        CheckResult::Failed { tests } => format!("fails: {}", text::clip(&text::list(tests), 300)),
    };
    format!("check `{}`: {outcome}", text::headline(name, 200))
}

/// How the project's checks went on the owner's files as they are now.
pub fn latest_checks(run: &Run) -> Vec<String> {
    let line = |(name, now): &(String, CheckResult)| {
        let before = run.baselines.iter().find(|(known, _)| known == name);
        let is_old = *now != CheckResult::Passed && before.is_some_and(|(_, then)| then == now);
        format!("{}{}", check_line(name, now), if is_old { ", as before this work" } else { "" })
    };
    run.checked.iter().map(line).collect()
}

impl Briefer<'_> {
    /// What seldom changes from one task to the next.
    pub(super) fn surroundings(&self) -> String {
        let mut lines = vec![format!("{} The platform is {OS} on {ARCH}.", today())];
        let checks = &self.opened().config.checks;
        if self.agent.has(Tool::Bash) || self.agent.can_write() || self.agent.has(Tool::Delegate) {
            lines.push(if checks.is_empty() {
                "The project has no checks, so Crewbook runs no tests by itself.".to_owned()
            } else {
                "Crewbook runs these checks on changed work before it counts as done:".to_owned()
            });
            lines.extend(checks.iter().map(described));
            if !checks.is_empty() && self.agent.can_write() {
                lines.push(format!(
                    "It runs the tests as they were before your work too. {WAY_OUT}"
                ));
            }
        }
        let files = self.top_files();
        lines.push(match &files[..] {
            [] => "The top folder has no files yet.".to_owned(),
            files => format!("The top folder has: {}", as_many_as_fit(files, FILES_TOKENS)),
        });
        inert(&lines.join("\n"))
    }

    /// Folders first, and last the hidden names, which say least.
    fn top_files(&self) -> Vec<String> {
        let entries =
            fs::read_dir(self.opened().workplace().root()).into_iter().flatten().flatten();
        let shown = |entry: fs::DirEntry| {
            let Place::Inside(path) = self.opened().resolver().classify(entry.path()) else {
                return None;
            };
            let is_own = [".git", ".claude", "crew"].contains(&path.as_str());
            let is_seen = self.agent.tier == Tier::Orchestrator || self.agent.may_see(&path);
            let slash = if entry.path().is_dir() { "/" } else { "" };
            (!is_own && is_seen).then(|| format!("{}{slash}", text::headline(path.as_str(), 80)))
        };
        let mut names: Vec<String> = entries.filter_map(shown).collect();
        names
            .sort_by_cached_key(|name| (name.starts_with('.'), !name.ends_with('/'), name.clone()));
        names
    }

    /// What differs from one task to the next. Empty if there is nothing to say.
    pub(super) fn situation(&self, workshop: &Workshop) -> Result<String> {
        let (tree, checked) = self.with_run(|run| {
            Ok((run.task(self.task)?.order.terms.tree.clone(), latest_checks(run)))
        })?;
        let project = self.opened().project();
        let repository = project
            .root()
            .ancestors()
            .find(|folder| folder.join(".git").exists())
            .and_then(|_| Repository::find(workshop, project));
        let mut lines = match (&repository, &tree) {
            (Some(repository), Some(tree)) => self.in_worktree(repository, tree),
            (Some(repository), None) => self.in_checkout(repository.state()),
            (None, _) => Vec::new(),
        };
        if tree.is_none() && !checked.is_empty() {
            lines.push("Crewbook has run the checks on the files as they are now:".to_owned());
            lines.extend(checked.iter().map(|line| format!("- {line}")));
        }
        if lines.is_empty() {
            return Ok(String::new());
        }
        Ok(format!("\n\n<state note=\"As of your start\">\n{}\n</state>", inert(&lines.join("\n"))))
    }

    fn in_checkout(&self, State { branch, changes, commits }: State) -> Vec<String> {
        let mut lines = vec![branch.map_or_else(
            || "Git is on a detached HEAD.".to_owned(),
            |branch| format!("Git is on the branch {branch}."),
        )];
        lines.extend(changes.filter(|_| !self.agent.reads_selectively()).map(|changes| {
            match &changes[..] {
                [] => "Nothing is uncommitted.".to_owned(),
                changes => format!("Uncommitted: {}", as_many_as_fit(changes, CHANGES_TOKENS)),
            }
        }));
        lines.extend(history(&commits));
        lines
    }

    fn in_worktree(&self, repository: &Repository, place: &RelPath) -> Vec<String> {
        let name = place.as_str().split('/').next().unwrap_or_default();
        let branch = Tree::new(repository, name.to_owned()).branch();
        let mut lines = vec![format!(
            "You are in a git worktree, on the branch {branch}. It is a copy of the project \
             without the owner's uncommitted changes, so use relative paths."
        )];
        if self.agent.tier != Tier::ReadMostly {
            lines.push(
                "When you finish, Crewbook commits your changes, has them reviewed and merges \
                 them. Files that git ignores are not kept."
                    .to_owned(),
            );
        }
        lines.extend(history(&repository.last_commits(&format!("refs/heads/{branch}"))));
        lines
    }
}

fn described(Check { name, command, paths, .. }: &Check) -> String {
    // A long list is for a whole language, and half of it would mislead.
    let listed = Some(text::list(paths)).filter(|listed| (1..=80).contains(&listed.len()));
    let when = listed.map(|listed| format!(" (for {listed})")).unwrap_or_default();
    format!("- {name}{when}: `{}`", text::clip(command, 400))
}

fn history(commits: &[String]) -> Option<String> {
    let lines = commits.iter().map(|commit| format!("\n- {}", text::headline(commit, 90)));
    (!commits.is_empty()).then(|| format!("The last commits:{}", String::from_iter(lines)))
}

fn as_many_as_fit(names: &[String], tokens: u64) -> String {
    let mut used = 0;
    let fits = |name: &&String| {
        used += text::tokens(name) + 1;
        used <= tokens
    };
    let shown = names.iter().take_while(fits).count();
    let more = (shown < names.len()).then(|| format!("and {} more", names.len() - shown));
    text::list(names[..shown].iter().chain(&more))
}

/// Names and subjects come from whoever made the repository, and must not close their section.
fn inert(text: &str) -> String {
    redact(text).replace("</s", "<\\/s")
}
