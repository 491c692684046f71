//! `cargo bench --bench alarms -- PATH…`: what `crewbook verify` says of real commits.
//!
//! Each repository is copied with what is installed in it. Each of its last commits, by first
//! parent, is then verified against the one before. `CREWBOOK_BINARY` names another build.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;
use serde_json::Value;

#[derive(Parser)]
struct Arguments {
    repositories: Vec<PathBuf>,
    /// How many commits of each
    #[arg(long, default_value_t = 50)]
    last: usize,
    /// Verify only this commit (repeatable)
    #[arg(long)]
    only: Vec<String>,
    /// Run this in place of the checks that Crewbook detects
    #[arg(long)]
    check: Option<String>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let arguments = Arguments::parse();
    let mut all = Vec::new();
    for repository in &arguments.repositories {
        let verdicts = study(repository, &arguments);
        println!("{}: {}", repository.display(), tally(&verdicts));
        all.extend(verdicts);
    }
    println!("All: {}", tally(&all));
}

/// Each commit's verdict, from the oldest.
fn study(repository: &Path, arguments: &Arguments) -> Vec<String> {
    let scratch = tempfile::tempdir().unwrap();
    let (copy, home) = (scratch.path().join("project"), scratch.path().join("home"));
    assert!(
        Command::new("cp")
            .arg("-a")
            .args([&repository.join("."), &copy])
            .status()
            .unwrap()
            .success()
    );
    std::fs::create_dir(&home).unwrap();
    let command = |program: &str| {
        let mut command = Command::new(program);
        let kept = env::vars_os().filter(|(name, _)| name == "PATH");
        command.current_dir(&copy).env_clear().envs(kept).env("HOME", &home).env("LANG", "C.UTF-8");
        command
    };
    let git = |words: &[&str]| {
        let output = command("git").args(words).output().unwrap();
        assert!(
            output.status.success(),
            "git {words:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let binary = env::var("CREWBOOK_BINARY").unwrap_or(env!("CARGO_BIN_EXE_crewbook").to_owned());

    let log = git(&[
        "log",
        "--first-parent",
        "--reverse",
        "--format=%h %s",
        &format!("-{}", arguments.last),
    ]);
    let commits = log.lines().filter_map(|line| line.split_once(' '));
    let is_wanted = |commit: &str| {
        arguments.only.is_empty() || arguments.only.iter().any(|only| only.starts_with(commit))
    };
    let verdicts = commits.filter(|(commit, _)| is_wanted(commit)).map(|(commit, subject)| {
        git(&["checkout", "--quiet", "--force", "--detach", commit]);
        let check = arguments.check.iter().flat_map(|check| ["--check", check]);
        let output = command(&binary)
            .args(["verify", "--base", "HEAD~1", "--json"])
            .args(check)
            .output()
            .unwrap();
        let receipt: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let verdict = receipt["verdict"].as_str().unwrap_or("error");
        println!("{commit} {verdict:8} {subject}");
        for finding in receipt["findings"].as_array().into_iter().flatten() {
            let text = |field: &str| finding[field].as_str().unwrap_or("-");
            println!(
                "    {} {}:{} {}",
                text("rule"),
                text("file"),
                finding["line"],
                text("message")
            );
        }
        if verdict == "error" {
            println!("{receipt}\n{}", String::from_utf8_lossy(&output.stderr));
        }
        verdict.to_owned()
    });
    verdicts.collect()
}

fn tally(verdicts: &[String]) -> String {
    let mut counts = BTreeMap::from([("proved", 0), ("doubtful", 0), ("failed", 0)]);
    verdicts.iter().for_each(|verdict| *counts.entry(verdict).or_default() += 1);
    let counts = Vec::from_iter(counts.iter().map(|(verdict, count)| format!("{count} {verdict}")));
    format!("{} commits, {}", verdicts.len(), counts.join(", "))
}
