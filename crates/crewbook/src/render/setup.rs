use crewbook_app::{CheckTrials, Diagnosis, Team};
use crewbook_folder::journal::CheckResult;
use crewbook_folder::roster::Problem;
use crewbook_folder::text;
use crewbook_gate::sandbox::Level;

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN};

pub(crate) fn added(page: &mut Page, files: &[String]) {
    page.line(PLAIN, if files.is_empty() { "Nothing is missing." } else { "Added:" });
    for file in files {
        page.line(PLAIN, format_args!("  {file}"));
    }
}

pub(crate) fn team(page: &mut Page, team: &Team) {
    if team.agents.is_empty() {
        page.line(
            PLAIN,
            "There are no profiles in .claude/agents. `crewbook init` adds the starter team.",
        );
    }
    let width =
        team.agents.iter().map(|agent| agent.name.chars().count()).max().unwrap_or(0).min(48);
    for agent in &team.agents {
        page.put(BOLD, format_args!("{:<width$}  ", agent.name))
            .put(DIM, format_args!("{:<12}  ", agent.tier));
        page.line(PLAIN, text::headline(&agent.description, 90));
    }
    if !team.warnings.is_empty() {
        page.end().line(BOLD, "Ignored");
    }
    for warning in &team.warnings {
        page.put(WARN, format_args!("  {}: ", warning.file)).line(PLAIN, &warning.message);
    }
    problems(page, &team.problems);
}

fn problems(page: &mut Page, problems: &[Problem]) {
    if !problems.is_empty() {
        page.end().line(BOLD, "Not loaded");
    }
    for problem in problems {
        page.put(BAD, format_args!("  {}: ", problem.file)).line(PLAIN, &problem.message);
    }
}

pub(crate) fn diagnosis(page: &mut Page, found: &Diagnosis) {
    let (level, stops) = (found.sandbox.level, found.sandbox.findings);
    page.put(BOLD, "Sandbox: ").line(PLAIN, level);
    for (stopped, what, otherwise) in [
        (
            stops.writes_outside,
            "writes outside the project",
            "nothing stops a command that you approve",
        ),
        (
            stops.writes_to_protected,
            "writes to .git, crew/ and governed files",
            "a changed rule or git hook is put back and held for you",
        ),
        (
            stops.reading_secrets,
            "reading your keys and credentials",
            "only commands that name them are refused",
        ),
        (
            stops.connections,
            "connections to this machine and the network",
            "servers on this machine can be reached",
        ),
    ] {
        if stopped {
            page.put(GOOD, "  ✓ stops ").line(PLAIN, what);
        } else {
            page.put(WARN, "  ✗ does not stop ").line(PLAIN, format_args!("{what}: {otherwise}"));
        }
    }
    match level {
        Level::Landlock => page.line(
            WARN,
            "  A test's own server needs its port in `sandbox.ports`, or your permission for the \
                 network. An open port is open on every address.",
        ),
        Level::None => page
            .line(WARN, "  Every command that does more than read asks first, even with --auto."),
        Level::Bubblewrap | Level::Seatbelt => {
            page.line(DIM, "  A governed file that a command creates is removed and held for you.")
        }
    };
    for (level, why) in &found.sandbox.unavailable {
        page.line(DIM, format_args!("  {level} is unavailable: {why}"));
    }
    if let Some(advice) = found.advice {
        page.line(PLAIN, format_args!("  To get the rest: {advice}"));
    }

    let or_none = |list: String| if list.is_empty() { "none".to_owned() } else { list };
    page.end().put(BOLD, "Model: ").line(PLAIN, or_none(text::list(&found.model)));
    page.line(
        PLAIN,
        format_args!("  found on this machine: {}", or_none(text::list(&found.found_models))),
    );
    page.end().put(BOLD, "Checks: ").line(
        PLAIN,
        or_none(text::list(found.checks.iter().map(|check| format!("`{}`", check.command)))),
    );
    if !found.untrusted_settings.is_empty() {
        page.end().line(BOLD, "Not yet trusted, so the next run asks");
    }
    for setting in &found.untrusted_settings {
        page.line(WARN, format_args!("  {setting}"));
    }
    if let Some(file) = found.agreements_file.as_ref().filter(|_| !found.always.is_empty()) {
        page.end().line(BOLD, "Always allowed");
        for grant in &found.always {
            page.line(PLAIN, format_args!("  {grant}"));
        }
        page.line(DIM, format_args!("  To take one back, delete its line in {}", file.display()));
    }
    found.hosts.iter().for_each(|health| super::health(page.end(), health));
    problems(page, &found.problems);
}

pub(crate) fn check_trials(page: &mut Page, trials: &CheckTrials) {
    if trials.checks.is_empty() {
        page.line(PLAIN, "There are no checks. Add one under [[checks]] in crew/crew.toml.");
    }
    for trial in &trials.checks {
        page.put(BOLD, format_args!("{}: ", trial.name)).line(PLAIN, &trial.command);
        let places =
            [("your checkout", Some(&trial.checkout)), ("a worktree", trial.worktree.as_ref())];
        for (place, result) in places {
            let (style, how) = match result {
                None => continue,
                Some(CheckResult::Passed) => (GOOD, "✓ passes".to_owned()),
                Some(CheckResult::TimedOut) => (BAD, "✗ runs out of time".to_owned()),
                Some(CheckResult::Failed { tests }) if !tests.is_empty() => {
                    (BAD, format!("✗ fails {}", text::count(tests.len(), "test")))
                }
                Some(_) => (BAD, "✗ fails".to_owned()),
            };
            page.put(style, format_args!("  {how}")).line(PLAIN, format_args!(" in {place}"));
        }
        for line in trial.output.iter().flat_map(|output| output.lines()) {
            page.line(DIM, format_args!("  │ {line}"));
        }
        match (&trial.problem, &trial.output) {
            (Some(problem), _) => _ = page.line(WARN, format_args!("  {problem}")),
            (None, Some(_)) => {
                page.line(
                    PLAIN,
                    "  Nothing shows that Crewbook is the cause. Try it in your own shell.",
                );
            }
            (None, None) => {}
        }
    }
}
