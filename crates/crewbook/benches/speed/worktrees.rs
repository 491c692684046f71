//! A check in a worktree, beside the same check in the owner's shell.
//!
//! `CREWBOOK_BENCH_PROJECT` and `CREWBOOK_BENCH_CHECK` name a real repository and its check.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use crewbook_folder::Project;
use crewbook_gate::PathResolver;
use crewbook_gate::sandbox::{Confinement, Level, Probe, Sandbox, Variables};
use crewbook_workplace::git::{Furnishing, Repository, Tree, Workshop};

use crate::lab::*;
use crate::{middle, row};

pub(crate) fn measure() {
    let lab = Lab::empty();
    let (folder, check) = match env::var_os("CREWBOOK_BENCH_PROJECT") {
        Some(folder) => (PathBuf::from(folder), env::var("CREWBOOK_BENCH_CHECK").unwrap()),
        None => (sample(&lab), "cargo test --offline".to_owned()),
    };
    let variables = Variables { all: env::vars().collect(), also_passed: Vec::new() };
    let workshop = Workshop { folder: lab.home().join("worktrees"), variables: variables.clone() };
    let project = Project::at(&folder).unwrap();
    let repository = Repository::find(&workshop, &project).unwrap();
    let tree = Tree::scratch(&repository, format!("bench-{}", std::process::id()));
    let create = || {
        let start = Instant::now();
        tree.create("HEAD", &Furnishing { hidden: &[], packages: true }).unwrap();
        start.elapsed().as_secs_f64() * 1000.0
    };
    let first = create();
    tree.remove().unwrap();
    row("a later worktree", create(), "a project's first", first, "ms");

    let mut sandbox = Sandbox { level: Level::Bubblewrap, program: BINARY.into(), variables };
    sandbox.level = Probe::run(&sandbox, &lab.home()).level;
    let resolver =
        PathResolver::new(&project.in_tree(&tree.project_folder()).unwrap(), &lab.home(), &[]);
    let (temp, cache) = (lab.home().join("temp"), workshop.build_caches(&project));
    [&temp, &cache].iter().for_each(|folder| lab.write(folder.join("keep"), ""));
    let confinement = Confinement { cache: Some(cache), ..Confinement::new(&resolver, &temp) };
    let time = |command: &mut Command| {
        let start = Instant::now();
        let quiet = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = quiet.spawn().unwrap();
        let _lifeline = child.stdin.take();
        child.wait().unwrap().success().then(|| start.elapsed())
    };
    let pair = |_| {
        let ours = time(&mut sandbox.command(&check, &confinement).unwrap())?;
        Some((ours, time(Command::new("bash").args(["-c", &check]).current_dir(&folder))?))
    };
    let pairs: Option<Vec<_>> = (0..8).map(pair).collect();
    tree.remove().unwrap();
    // The first pair warms the caches.
    let (ours, theirs) =
        pairs.unwrap_or_else(|| panic!("`{check}` fails")).into_iter().skip(1).unzip();
    row("a check in a worktree", middle(ours), "in the owner's shell", middle(theirs), "ms");
}

/// A crate whose documentation has tests, which are compiled on each run.
pub(crate) fn sample(lab: &Lab) -> PathBuf {
    lab.write(
        "Cargo.toml",
        "[package]\nname = \"sample\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
    );
    let function = |n| {
        format!(
            "/// ```\n/// assert_eq!(sample::f{n}(), {n});\n/// ```\npub fn f{n}() -> u8 {{ {n} }}\n"
        )
    };
    lab.write("src/lib.rs", (0..5).map(function).collect::<String>());
    lab.write(".gitignore", "/target\n/Cargo.lock\n");
    lab.commit();
    lab.project.clone()
}
