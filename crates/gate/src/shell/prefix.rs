//! The first words of a command that "always" allows.

use super::programs::{self, Effect, among};
use super::survey::Step;

/// Programs that have no subcommands to tell apart, and that are not there to remove or move files.
const TOOLS: &str = "pytest mypy pyright ruff black flake8 isort pylint node tsx tsc eslint \
                     prettier mocha jest vitest ruby rspec rubocop php gofmt rustc rustfmt cc gcc \
                     g++ clang clang++ javac java shellcheck";

/// Programs whose first words do not show what they would destroy.
const DESTRUCTIVE: &str = "rm rmdir mv find dd shred truncate rsync kill pkill killall";

/// What the owner is offered. `None` means the exact text.
pub(super) fn offered(step: &Step, confined: bool) -> Option<String> {
    if among(programs::canonical(&step.words).first()?, DESTRUCTIVE) {
        return None;
    }
    confined.then(|| wide(step)).flatten().or_else(|| narrow(step))
}

/// Such as `pytest` or `python -c`, which only a sandbox makes reasonable.
fn wide(step: &Step) -> Option<String> {
    let words = telling_words(step).filter(|_| step.effect == Effect::Runs)?;
    let program = *words.first().filter(|program| is_name(program))?;
    let name = program.rsplit('/').next()?;
    match words.get(1) {
        Some(mode @ (&"-c" | &"-")) if programs::is_python(name) => {
            Some(format!("{program} {mode}"))
        }
        _ => among(name, TOOLS).then(|| program.to_owned()),
    }
}

/// Such as `cargo build`. `None` where they would say too little, as for `python -c`, `rm` or a
/// redirection.
pub(super) fn narrow(step: &Step) -> Option<String> {
    let words = telling_words(step)?;
    let length = match words.as_slice() {
        ["eval", ..] => return None,
        [_, "run" | "exec" | "-m", _, ..] => 3,
        _ => 2,
    };
    let start = &words[..length.min(words.len())];
    let named = start.iter().all(|word| *word == "-m" || is_name(word));
    // A bare program with no arguments must not stand for every use of it.
    (named && start.len() > 1).then(|| start.join(" "))
}

/// The step's words, if they say all that it does.
fn telling_words(step: &Step) -> Option<Vec<&str>> {
    let wrapped = programs::unwrapped(&step.words).len() != step.words.len();
    let says_enough =
        step.plain && step.writes.is_empty() && !wrapped && step.words.iter().all(|w| !w.dynamic);
    says_enough.then(|| step.words.iter().map(|word| word.text.as_str()).collect())
}

fn is_name(text: &str) -> bool {
    !text.starts_with('-') && text.chars().all(|c| c.is_alphanumeric() || "-_./:".contains(c))
}
