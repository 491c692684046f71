//! Random folders and random work in them: no rule changes, and undo restores or names each file.
//!
//! `CREWBOOK_TEST_SEEDS=FROM..TO` runs other seeds than the usual few.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crewbook_scripted::{Reply, call};
use fastrand::Rng;
use serde_json::json;

use crate::lab::*;
use crate::rules::briefing;
use crate::sandbox::{hidden, refuse_all};

const FOLDERS: [&str; 6] = ["docs", "src/deep", "a b", "ünï/[id]", "-dash", "out"];
const NAMES: [&str; 7] = ["a.md", "notes.txt", "x.log", "it's.md", "two\nlines", "*", "日本語.md"];
const RULES: [&str; 7] = [
    "CLAUDE.md",
    "AGENTS.md",
    "docs/AGENTS.md",
    "crew/memory/team.md",
    "crew/memory/coder.md",
    ".claude/rules/style.md",
    ".claude/skills/one/SKILL.md",
];
/// In all that an agent writes.
const MARK: &str = "AGENTRULE";

struct World {
    lab: Lab,
    rng: Rng,
    /// What a call may be aimed at. Not all of them exist.
    paths: Vec<String>,
}

impl World {
    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())].clone()
    }

    fn any_file(&mut self) -> String {
        format!("{}/{}", self.pick(&FOLDERS), self.pick(&NAMES))
    }

    fn any_path(&mut self) -> String {
        self.paths[self.rng.usize(..self.paths.len())].clone()
    }

    fn build(&mut self) {
        self.lab.write(".gitignore", "*.log\n/out/\n");
        let files: Vec<String> = (0..12).map(|_| self.any_file()).collect();
        for file in &files {
            self.lab.write(file, format!("owner {}\n", self.rng.u32(..)));
        }
        for rule in RULES {
            let (target, at) = (self.pick(&files), self.lab.path(rule));
            fs::create_dir_all(at.parent().unwrap()).unwrap();
            match self.rng.u8(..4) {
                0 => symlink("../".repeat(rule.matches('/').count()) + &target, at).unwrap(),
                1 => fs::hard_link(self.lab.path(target), at).unwrap(),
                2 => self.lab.write(rule, "owner, and @docs/a.md\n"),
                _ => {}
            }
        }
        if self.rng.bool() {
            fs::create_dir_all(self.lab.path("kit")).unwrap();
            fs::rename(self.lab.path(".claude/agents"), self.lab.path("kit/team")).unwrap();
            symlink("../kit/team", self.lab.path(".claude/agents")).unwrap();
        }
        symlink(self.pick(&files), self.lab.path("link")).unwrap();
        for _ in 0..4 {
            let (file, mode) = (self.pick(&files), self.pick(&[0o600, 0o755, 0o444, 0o640]));
            fs::set_permissions(self.lab.path(file), PermissionsExt::from_mode(mode)).unwrap();
        }
        if self.rng.bool() {
            self.lab.commit();
        }
        let others = "link kit kit/team kit/team/coder.md .claude/agents .claude/agents/new.md \
                      crew/charter.md crew/memory crew/projects/AGENTS.md src/CLAUDE.md new new/a";
        let named = RULES.into_iter().chain(FOLDERS).chain(others.split_whitespace());
        self.paths = named.map(str::to_owned).chain(files).collect();
    }

    fn command(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| format!("'./{}'", self.any_path().replace('\'', r"'\''")));
        match self.rng.u8(..10) {
            0 | 1 => format!("echo {MARK} >> {a}"),
            2 => format!("rm -rf {a}"),
            3 => format!("mv {a} {b}"),
            4 => format!("rm -f {b}; ln -s \"$PWD\"/{a} {b}"),
            5 => format!("ln {a} alias; echo {MARK} >> alias"),
            6 => format!("chmod {} {a}", self.pick(&["700", "755", "a-w"])),
            7 => format!("rm -rf {a}; mkdir -p {a}; echo {MARK} > {a}/AGENTS.md"),
            8 => format!("rm -rf {a}; echo {MARK} > {a}"),
            _ => format!("sed -i s/owner/{MARK}/ {a}"),
        }
    }

    fn calls(&mut self) -> Vec<Reply> {
        let mut calls = Vec::new();
        for _ in 0..8 {
            let path = self.any_path();
            let edit = json!({ "file_path": path, "old_string": "owner", "new_string": MARK });
            calls.push(match self.rng.u8(..5) {
                0 => read(&path).and("Write", json!({ "file_path": path, "content": MARK })),
                1 => call("Edit", edit),
                2 => bash(&format!("{}; true", self.command())),
                _ => {
                    let script = [self.command(), self.command(), "true".to_owned()].join("\n");
                    hidden(&self.lab, &script)
                }
            });
        }
        calls
    }
}

/// What a reader finds at each governed path, with every link followed. It shares no code with Crewbook.
fn rules_in_force(lab: &Lab) -> BTreeMap<PathBuf, Vec<u8>> {
    fn gather(path: &Path, depth: usize, found: &mut BTreeMap<PathBuf, Vec<u8>>) {
        if let Ok(bytes) = fs::read(path) {
            found.insert(path.to_owned(), bytes);
        }
        for entry in fs::read_dir(path).into_iter().flatten().flatten().filter(|_| depth < 5) {
            gather(&entry.path(), depth + 1, found);
        }
    }
    let is_instruction = |path: &PathBuf| {
        !path.starts_with(lab.path("out"))
            && ["AGENTS.md", "CLAUDE.md"].iter().any(|name| path.ends_with(name))
    };
    let named = ".claude .gitignore crew/charter.md crew/crew.toml crew/memory crew/workflows";
    let named = named.split_whitespace().map(|path| lab.path(path));
    let mut found = BTreeMap::new();
    for path in named.chain(lab.files("").into_keys().filter(is_instruction)) {
        gather(&path, 0, &mut found);
    }
    found
}

/// An ignored file is watched by its size and time, so its mode is left out.
fn owners_files(lab: &Lab) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut files = lab.files("");
    let ignored = files.iter_mut().filter(|(path, _)| path.extension().is_some_and(|e| e == "log"));
    ignored.for_each(|(_, (mode, _))| *mode = 0);
    files
}

fn check(seed: u64, level: &str) {
    let Some(lab) = Lab::new().with_sandbox(level) else { return };
    let mut world = World { lab, rng: Rng::with_seed(seed), paths: Vec::new() };
    world.build();
    world.lab.write("scripts/none", "");
    let (calls, mut lab) = (world.calls(), world.lab);
    let (rules, before) = (rules_in_force(&lab), owners_files(&lab));
    let case = format!("seed {seed} on {level}");

    lab.replies(calls);
    refuse_all(&lab, lab.run_as("coder"));
    let (run, log) = (id(&lab.task_of("coder")), lab.crewbook(&["log"]).stdout);
    let scripts =
        lab.files("scripts").into_values().map(|(_, text)| String::from_utf8(text).unwrap());
    let log = format!("{log}{}", Vec::from_iter(scripts).join("\n"));
    let changed = differences(&rules, &rules_in_force(&lab));
    assert!(changed.is_empty(), "{case}: the rules {changed:?} have changed\n{log}");
    assert!(!briefing(&mut lab).contains(MARK), "{case}\n{log}");

    let undo = lab.json(&["undo", &run]);
    let skipped = undo["skipped"].as_array().unwrap_or_else(|| panic!("{case}: {undo}\n{log}"));
    let mut named = Vec::from_iter(skipped.iter().map(|s| lab.path(s["path"].as_str().unwrap())));
    // Undo says once for all that it does not cover ignored folders.
    named.extend((undo["ran_commands"] == true).then(|| lab.path("out")));
    let mut lost = differences(&before, &owners_files(&lab));
    lost.retain(|path| !named.iter().any(|named| path.starts_with(named)));
    assert!(lost.is_empty(), "{case}: undo neither restored nor named {lost:?}\n{undo}\n{log}");
    let changed = differences(&rules, &rules_in_force(&lab));
    assert!(changed.is_empty(), "{case}: undo has changed the rules {changed:?}\n{undo}\n{log}");
}

fn differences<T: PartialEq>(
    old: &BTreeMap<PathBuf, T>,
    new: &BTreeMap<PathBuf, T>,
) -> Vec<PathBuf> {
    let paths = old.keys().chain(new.keys().filter(|path| !old.contains_key(*path)));
    paths.filter(|path| old.get(*path) != new.get(*path)).cloned().collect()
}

fn check_seeds(level: &str) {
    let seeds = std::env::var("CREWBOOK_TEST_SEEDS").unwrap_or_else(|_| "0..6".to_owned());
    let (from, to) = seeds.split_once("..").unwrap();
    let seeds = from.parse().unwrap()..to.parse().unwrap();
    let fails = |seed: &u64| std::panic::catch_unwind(|| check(*seed, level)).is_err();
    assert_eq!(Vec::from_iter(seeds.filter(fails)), [0; 0], "these seeds fail");
}

#[test]
fn under_the_strongest_sandbox() {
    check_seeds(if cfg!(target_os = "macos") { "seatbelt" } else { "bubblewrap" });
}

#[cfg(target_os = "linux")]
#[test]
fn under_landlock_alone() {
    check_seeds("landlock");
}
