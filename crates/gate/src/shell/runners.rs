//! Recognises a test runner, however it is started. Tests run whatever an agent has written, so
//! once the owner trusts a check, other arguments to its runner give the agent nothing more.

use std::path::Path;

use crewbook_folder::Project;
use crewbook_folder::config::Check;
use serde_json::Value;

use super::parse::{Word, parse};
use super::programs::{among, is_python};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Runner {
    /// A package's `test` script, through any package manager.
    PackageScript,
    /// Such as `pytest` or `cargo`.
    Named(&'static str),
}

/// Programs that do nothing but run tests.
const TESTERS: &str = "pytest mocha vitest jest ava tap uvu jasmine rspec phpunit ctest";
/// Programs with a `test` subcommand.
const TOOLCHAINS: &str = "cargo go deno dotnet swift mix playwright";

/// Whether one of `checks` starts one of `runners`.
pub(super) fn is_trusted(runners: &[Runner], checks: &[Check]) -> bool {
    let parts = checks.iter().flat_map(|check| parse(&check.command)).flatten();
    !runners.is_empty() && parts.filter_map(|part| of(&part.words)).any(|r| runners.contains(&r))
}

/// The runners that `words` stand for in `folder`: the one that they start, and the package's test
/// script if that starts the same one.
pub(super) fn started_by(words: &[Word], folder: &Path, project: &Project) -> Vec<Runner> {
    let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    if matches!(texts[..], ["source" | ".", file] if file.ends_with("/bin/activate")) {
        return ["pytest", "unittest", "django"].map(Runner::Named).into();
    }
    let Some(runner) = of(words) else { return Vec::new() };
    let mut packages = folder.ancestors().take_while(|folder| folder.starts_with(project.root()));
    let is_scripted =
        packages.any(|folder| test_scripts(folder, project).any(|s| uses(&s, runner)));
    [runner].into_iter().chain(is_scripted.then_some(Runner::PackageScript)).collect()
}

/// `test`, and those such as `test:unit` that it usually calls.
fn test_scripts(folder: &Path, project: &Project) -> impl Iterator<Item = String> + use<> {
    let text = project.read_text(folder.join("package.json")).ok().flatten().unwrap_or_default();
    let package: Value = serde_json::from_str(&text).unwrap_or_default();
    let scripts = package["scripts"].as_object().cloned().into_iter().flatten();
    scripts
        .filter(|(name, _)| name.starts_with("test"))
        .filter_map(|(_, script)| script.as_str().map(str::to_owned))
}

/// Anywhere in it, since a script often wraps its runner: `nyc mocha`.
fn uses(script: &str, runner: Runner) -> bool {
    let words: Vec<&str> = script.split([' ', ';', '&', '|']).take(200).collect();
    (0..words.len()).any(|at| recognise(&words[at..]) == Some(runner))
}

fn of(words: &[Word]) -> Option<Runner> {
    let known = words.iter().take_while(|word| !word.dynamic);
    recognise(&known.map(|word| word.text.as_str()).collect::<Vec<_>>())
}

fn recognise(mut words: &[&str]) -> Option<Runner> {
    let named = |name, list: &'static str| list.split(' ').find(|n| *n == name).map(Runner::Named);
    loop {
        let (program, rest) = words.split_first()?;
        // Only an installed program is what its name says.
        let name = match program.rsplit_once('/') {
            Some((folder, name)) if folder.ends_with("bin") => name,
            _ => program,
        };
        words = match (name, after_options(name, rest)) {
            ("time" | "npx" | "bunx", command)
            | ("timeout", [_, command @ ..])
            | ("uv" | "poetry" | "pipenv" | "pdm", ["run", command @ ..])
            | ("npm" | "pnpm" | "yarn" | "bundle", ["exec", command @ ..]) => {
                after_options(name, command)
            }
            ("bun", ["test", ..]) => return Some(Runner::Named("bun")),
            ("npm" | "pnpm" | "yarn" | "bun", ["run" | "run-script", script @ ..]) => {
                let is_test = after_options(name, script).first() == Some(&"test");
                return is_test.then_some(Runner::PackageScript);
            }
            ("npm" | "pnpm" | "yarn", ["test" | "t", ..])
            | ("yarn", ["workspace", _, "test", ..] | ["workspaces", .., "run", "test"]) => {
                return Some(Runner::PackageScript);
            }
            ("pnpm" | "yarn", [tool, ..]) => return named(*tool, TESTERS),
            ("node", _) => {
                return (rest.first() == Some(&"--test")).then_some(Runner::Named("node"));
            }
            ("cargo", ["nextest", "run", ..]) => return Some(Runner::Named("cargo")),
            (_, ["manage.py", "test", ..]) if is_python(name) => {
                return Some(Runner::Named("django"));
            }
            (_, [module, ..]) if is_python(name) => {
                let options = &rest[..rest.iter().position(|word| word == module)?];
                return named(*module, "pytest unittest").filter(|_| options.last() == Some(&"-m"));
            }
            (_, ["test", ..]) if among(name, TOOLCHAINS) => return named(name, TOOLCHAINS),
            _ => return named(name, TESTERS),
        };
    }
}

/// Skips the options that choose a package or a mode. Any other might name a program to run.
fn after_options<'a, 'b>(program: &str, mut words: &'a [&'b str]) -> &'a [&'b str] {
    let (flags, with_value) = match program {
        "npm" => ("-- -s --silent --workspaces --if-present", "-w --workspace --prefix"),
        "pnpm" => ("-- -s --silent -r --recursive -w --no-bail --color", "-F --filter -C --dir"),
        "yarn" | "bun" => ("-s --silent", "--cwd --filter"),
        "npx" => ("-- --no --no-install", ""),
        "uv" => ("-- -q --frozen --locked --offline --no-sync", "--group --extra"),
        "cargo" => ("-q --quiet --offline --locked", ""),
        "go" => ("", "-C"),
        _ if is_python(program) => ("-m -u -B", "-W -X"),
        _ => return words,
    };
    loop {
        words = match words {
            [option, _, rest @ ..] if among(option, with_value) => rest,
            [option, rest @ ..]
                if among(option, flags)
                    || option.split_once('=').is_some_and(|(name, _)| among(name, with_value)) =>
            {
                rest
            }
            _ => return words,
        };
    }
}
