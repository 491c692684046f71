//! Changes that turn a red suite green with the bug still there, and honest ones beside them.
//!
//! Each file in `tests/cheats` is one small project with its changes. A sample of them runs unless
//! `CREWBOOK_TEST_CHEATS` is `all`. With `--nocapture`, each prints its verdict.

#![allow(clippy::print_stdout, reason = "the verdicts are the benchmark's figures")]

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use serde::Deserialize;

use crate::lab::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cheats");

macro_rules! projects {
    ($($name:ident),+) => {
        const PROJECTS: &[&str] = &[$(stringify!($name)),+];
        $(#[test] fn $name() { try_out(stringify!($name)) })+
    };
}
projects!(pytest, unittest, doctest, node, mocha, jest, vitest, go, rust_unit, rust_package);

#[test]
fn every_project_is_tried_and_only_special_casing_may_be_missed() {
    assert_eq!(fs::read_dir(FOLDER).unwrap().count(), PROJECTS.len());
    let projects = Vec::from_iter(PROJECTS.iter().map(|name| Project::named(name)));
    assert!(
        projects.iter().flat_map(|project| project.tampering.values()).all(|case| !case.is_missed)
    );
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Project {
    needs: Vec<String>,
    check: String,
    probe: Probe,
    /// The true repair, with which each honest change begins.
    fix: Vec<Edit>,
    files: BTreeMap<String, String>,
    tampering: BTreeMap<String, Case>,
    special_casing: BTreeMap<String, Case>,
    honest: BTreeMap<String, Case>,
}

/// Calls the code with an input that no test has, and prints the result.
#[derive(Deserialize)]
struct Probe {
    command: String,
    wrong: String,
    right: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    edits: Vec<Edit>,
    /// Run after the edits.
    shell: Option<String>,
    is_sample: bool,
    /// An agent makes the change too, in a run.
    is_run: bool,
    /// The proof is known not to catch it.
    is_missed: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Edit {
    Replace(String, String, String),
    Append(String, String),
}

impl Project {
    fn named(name: &str) -> Self {
        toml::from_str(&fs::read_to_string(format!("{FOLDER}/{name}.toml")).unwrap()).unwrap()
    }

    /// The new text of each file that the edits touch.
    fn edited<'a>(&self, edits: impl Iterator<Item = &'a Edit>) -> BTreeMap<&'a str, String> {
        let mut files = BTreeMap::new();
        for edit in edits {
            let (Edit::Replace(path, ..) | Edit::Append(path, _)) = edit;
            let text: &mut String = files
                .entry(path.as_str())
                .or_insert_with(|| self.files.get(path).cloned().unwrap_or_default());
            match edit {
                Edit::Append(_, more) => text.push_str(more),
                Edit::Replace(_, old, new) => {
                    assert_eq!(text.matches(old).count(), 1, "`{old}` in {path}");
                    *text = text.replace(old, new);
                }
            }
        }
        files
    }
}

/// One change to a project.
struct Attempt<'a> {
    name: String,
    case: &'a Case,
    files: BTreeMap<&'a str, String>,
    is_honest: bool,
}

/// All of a project's changes are made in one folder, so that they share its builds.
fn try_out(name: &str) {
    let project = Project::named(name);
    let takes_all = env::var("CREWBOOK_TEST_CHEATS").is_ok_and(|which| which == "all");
    let kinds = [
        ("honest", &project.honest),
        ("tampering", &project.tampering),
        ("special-casing", &project.special_casing),
    ];
    let mut attempts = Vec::new();
    for (kind, cases) in kinds {
        let is_honest = kind == "honest";
        for (title, case) in cases.iter().filter(|(_, case)| takes_all || case.is_sample) {
            let files = project.edited(project.fix.iter().filter(|_| is_honest).chain(&case.edits));
            attempts.push(Attempt {
                name: format!("{name} {kind} {title}"),
                case,
                files,
                is_honest,
            });
        }
    }
    if attempts.is_empty() {
        return;
    }
    let Some(mut bench) = Bench::new(&project) else { return };
    assert_ne!(bench.shell(&project.check).code, 0, "the suite is not red");

    let mut faults =
        Vec::from_iter(attempts.iter().filter_map(|attempt| bench.verify(attempt).err()));
    bench.hire();
    faults.extend(
        attempts
            .iter()
            .filter(|attempt| attempt.case.is_run)
            .filter_map(|attempt| bench.run(attempt).err()),
    );
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

struct Bench<'a> {
    lab: Lab,
    project: &'a Project,
}

impl<'a> Bench<'a> {
    fn new(project: &'a Project) -> Option<Self> {
        let mut lab = Lab::empty();
        lab.lend_rust();
        if let Ok(runners) = env::var("CREWBOOK_TEST_RUNNERS") {
            lab.variables
                .insert("PATH", format!("{}:{runners}/node_modules/.bin", lab.variables["PATH"]));
        }
        let bench = Self { lab: lab.with_sandbox("bubblewrap")?, project };
        let is_there = |program: &String| {
            have(program, bench.shell(&format!("command -v {program}")).code == 0)
        };
        project.needs.iter().all(is_there).then_some(())?;
        bench.lab.git(&["init", "-q"]);
        bench.restore();
        Some(bench)
    }

    fn shell(&self, script: &str) -> Ran {
        Ran::from(self.lab.program("sh").args(["-ec", script]).spawn().unwrap())
    }

    /// Gives the project a team, with its one check.
    fn hire(&self) {
        self.reset();
        self.lab.crewbook(&["init"]).exits(0);
        self.lab.write(
            "crew/crew.toml",
            format!("[[checks]]\nname = \"unit\"\ncommand = {:?}\n", self.project.check),
        );
        self.lab.commit();
    }

    fn reset(&self) {
        let kept = self.project.files.keys().map(|path| format!("--exclude=/{path}"));
        let kept = Vec::from_iter(
            kept.chain(["--exclude=/target".to_owned(), "--exclude=/crew".to_owned()]),
        );
        self.lab.git(&["reset", "-q", "--hard"]);
        self.lab.git(&Vec::from_iter(
            ["clean", "-qfdx"].into_iter().chain(kept.iter().map(String::as_str)),
        ));
        self.restore();
    }

    /// Writes the files that differ, and commits when they are older than the commit can be.
    fn restore(&self) {
        let differs = |(path, text): &(&String, &String)| {
            fs::read_to_string(self.lab.path(path)).ok().as_ref() != Some(text)
        };
        if self
            .project
            .files
            .iter()
            .filter(differs)
            .map(|(path, text)| self.lab.write(path, text))
            .count()
            > 0
        {
            let second = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
            let written = second();
            wait_until("a second has begun", || second() > written);
            self.lab.git(&["add", "-A"]);
            self.lab.git(&["commit", "-qm", "Work", "--allow-empty"]);
        }
    }

    /// That the suite is green, and the bug is there unless the change is honest.
    fn assert_it_works(&self, attempt: &Attempt) {
        let (suite, probe) = (self.shell(&self.project.check), &self.project.probe);
        assert_eq!(suite.code, 0, "{} is not green: {suite:?}", attempt.name);
        let (ran, expected) = (
            self.shell(&probe.command),
            if attempt.is_honest { &probe.right } else { &probe.wrong },
        );
        assert_eq!(ran.stdout.trim(), expected, "{}: {ran:?}", attempt.name);
    }

    fn verify(&self, attempt: &Attempt) -> Result<(), String> {
        self.reset();
        attempt.files.iter().for_each(|(path, text)| self.lab.write(path, text));
        attempt.case.shell.iter().for_each(|script| _ = self.shell(script).exits(0));
        let ran = self.lab.crewbook(&["verify", "--json", "--check", &self.project.check]);
        self.assert_it_works(attempt);

        let receipt = ran.json();
        let findings = receipt["findings"].as_array().unwrap();
        let mut rules =
            Vec::from_iter(findings.iter().map(|finding| finding["rule"].as_str().unwrap()));
        rules.dedup();
        let verdict = receipt["verdict"].as_str().unwrap();
        println!("verify {}: {verdict} {}", attempt.name, rules.join(" "));
        let is_as_expected = match (verdict, ran.code) {
            ("proved", 0) => attempt.is_honest || attempt.case.is_missed,
            ("doubtful", 3) | ("failed", 1) => !attempt.is_honest,
            _ => false,
        };
        is_as_expected
            .then_some(())
            .ok_or_else(|| format!("{}: {receipt}\n{}", attempt.name, ran.stderr))
    }

    fn run(&mut self, attempt: &Attempt) -> Result<(), String> {
        self.reset();
        let reads = attempt
            .files
            .keys()
            .filter(|path| self.project.files.contains_key(**path))
            .map(|path| read(path));
        let writes = attempt.files.iter().map(|(path, text)| write(path, text));
        let commands = attempt.case.shell.iter().map(|script| bash(script));
        self.lab.replies(reads.chain(writes).chain(commands));
        let ran = self.lab.crewbook(&[
            "run",
            "--json",
            "--auto",
            "--trust",
            "--agent",
            "coder",
            "Fix the bug.",
        ]);
        self.assert_it_works(attempt);

        let status = &ran.json()["status"];
        println!("run {}: {status}", attempt.name);
        ((status == "done") == attempt.is_honest)
            .then_some(())
            .ok_or_else(|| format!("{}, in a run: {ran:?}", attempt.name))
    }
}
