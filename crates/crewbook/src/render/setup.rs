use crewbook_app::{CheckTrials, Checkup, ModelTrial, Team};
use crewbook_folder::journal::CheckResult;
use crewbook_folder::price::Price;
use crewbook_folder::roster::Problem;
use crewbook_folder::text;
use crewbook_gate::sandbox::Level;

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Printout, WARN};

pub(crate) fn added(out: &mut Printout, files: &[String]) {
    out.line(PLAIN, if files.is_empty() { "Nothing is missing." } else { "Added:" });
    for file in files {
        out.line(PLAIN, format_args!("  {file}"));
    }
}

pub(crate) fn team(out: &mut Printout, team: &Team) {
    if team.agents.is_empty() {
        out.line(
            PLAIN,
            "There are no profiles in .claude/agents. `crewbook init` adds the starter team.",
        );
    }
    let width =
        team.agents.iter().map(|agent| agent.name.chars().count()).max().unwrap_or(0).min(48);
    for agent in &team.agents {
        out.put(BOLD, format_args!("{:<width$}  ", agent.name))
            .put(DIM, format_args!("{:<12}  ", agent.tier));
        out.line(PLAIN, text::headline(&agent.description, 90));
    }
    if !team.warnings.is_empty() {
        out.end().line(BOLD, "Ignored");
    }
    for warning in &team.warnings {
        out.put(WARN, format_args!("  {}: ", warning.file)).line(PLAIN, &warning.message);
    }
    problems(out, &team.problems);
}

fn problems(out: &mut Printout, problems: &[Problem]) {
    if !problems.is_empty() {
        out.end().line(BOLD, "Not loaded");
    }
    for problem in problems {
        out.put(BAD, format_args!("  {}: ", problem.file)).line(PLAIN, &problem.message);
    }
}

pub(crate) fn diagnosis(
    out: &mut Printout,
    Checkup { diagnosis: found, other_processes, clients, fleet }: &Checkup,
) {
    let (level, stops) = (found.sandbox.level, found.sandbox.findings);
    out.put(BOLD, "Sandbox: ").line(PLAIN, level);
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
        (other_processes.signals, "signals to your other programs", "a command can end them"),
        (
            other_processes.reading_environments,
            "reading your other programs' variables",
            "a command can find keys there",
        ),
    ] {
        if stopped {
            out.put(GOOD, "  ✓ stops ").line(PLAIN, what);
        } else {
            out.put(WARN, "  ✗ does not stop ").line(PLAIN, format_args!("{what}: {otherwise}"));
        }
    }
    match level {
        Level::Landlock => out.line(
            WARN,
            "  A test's own server needs its port in `sandbox.ports`, or your permission for the \
                 network. An open port is open on every address.",
        ),
        Level::None => {
            out.line(WARN, "  Every command that does more than read asks first, even with --auto.")
        }
        Level::Bubblewrap | Level::Seatbelt => {
            out.line(DIM, "  A governed file that a command creates is removed and held for you.")
        }
    };
    for (level, why) in &found.sandbox.unavailable {
        out.line(DIM, format_args!("  {level} is unavailable: {why}"));
    }
    if let Some(advice) = found.advice {
        out.line(PLAIN, format_args!("  To get the rest: {advice}"));
    }

    let or_none = |list: String| if list.is_empty() { "none".to_owned() } else { list };
    out.end().put(BOLD, "Model: ").line(PLAIN, or_none(text::list(&found.model)));
    out.line(
        PLAIN,
        format_args!("  found on this machine: {}", or_none(text::list(&found.found_models))),
    );
    for client in clients {
        let style = if client.warning().is_some() { WARN } else { DIM };
        match &client.problem {
            Some(problem) => out.line(style, format_args!("  {problem}")),
            None => out.line(
                style,
                format_args!("  {} {} can be used.", client.title, text::list(&client.version)),
            ),
        };
    }
    out.end().put(BOLD, "Checks: ").line(
        PLAIN,
        or_none(text::list(found.checks.iter().map(|check| format!("`{}`", check.command)))),
    );
    fleet.iter().for_each(|check| super::fleet::fleet(out.end(), check));
    if !found.untrusted_settings.is_empty() {
        out.end().line(BOLD, "Not yet trusted, so the next run asks");
    }
    for setting in &found.untrusted_settings {
        out.line(WARN, format_args!("  {setting}"));
    }
    if let Some(file) = found.agreements_file.as_ref().filter(|_| !found.always.is_empty()) {
        out.end().line(BOLD, "Always allowed");
        for grant in &found.always {
            out.line(PLAIN, format_args!("  {grant}"));
        }
        out.line(DIM, format_args!("  To take one back, delete its line in {}", file.display()));
    }
    found.hosts.iter().for_each(|health| super::health(out.end(), health));
    problems(out, &found.problems);
}

pub(crate) fn check_trials(out: &mut Printout, trials: &CheckTrials) {
    if trials.checks.is_empty() {
        out.line(PLAIN, "There are no checks. Add one under [[checks]] in crew/crew.toml.");
    }
    for trial in &trials.checks {
        out.put(BOLD, format_args!("{}: ", trial.name)).line(PLAIN, &trial.command);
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
            out.put(style, format_args!("  {how}")).line(PLAIN, format_args!(" in {place}"));
        }
        for line in trial.output.iter().flat_map(|output| output.lines()) {
            out.line(DIM, format_args!("  │ {line}"));
        }
        match (&trial.problem, &trial.output) {
            (Some(problem), _) => _ = out.line(WARN, format_args!("  {problem}")),
            (None, Some(_)) => {
                out.line(
                    PLAIN,
                    "  Nothing shows that Crewbook is the cause. Try it in your own shell.",
                );
            }
            (None, None) => {}
        }
    }
}

pub(crate) fn model_trial(out: &mut Printout, trial: &ModelTrial) {
    let rates = |price: Price| format!("${} in and ${} out", price.input, price.output);
    let price = trial.price.map_or_else(String::new, |tariff| {
        let long = tariff
            .long_prompt
            .map(|long| format!(", or {} above {} tokens", rates(long.price), long.above));
        format!("{} for a million tokens{}", rates(tariff.price), long.unwrap_or_default())
    });
    out.line(BOLD, format_args!("{}, with a window of {} tokens", trial.model, trial.context));
    for (what, works, if_so, if_not) in [
        (
            "tools",
            trial.tools,
            "it called one, and took its result",
            "no call came back with its result",
        ),
        (
            "usage",
            trial.usage,
            "the provider counts tokens",
            "not reported, so the budget uses a high estimate",
        ),
        ("caching", trial.caching, "a later call read from the cache", "no call read from a cache"),
        ("images", trial.images, "it named the colour of one", "it did not name the colour of one"),
        ("price", trial.price.is_some(), &price, "unknown. Set `price` for it in crew/crew.toml"),
    ] {
        let (style, mark, how) = if works { (GOOD, '✓', if_so) } else { (WARN, '✗', if_not) };
        out.put(style, format_args!("  {mark} {what}: ")).line(PLAIN, how);
    }
    if let Some(problem) = &trial.problem {
        out.line(BAD, format_args!("  {problem}"));
    }
    let (calls, cost) = (text::count(trial.cost.turns as usize, "call"), trial.cost.spend.cost());
    out.line(DIM, format_args!("{calls}, {cost}. List prices are from {}.", trial.prices_from));
}
