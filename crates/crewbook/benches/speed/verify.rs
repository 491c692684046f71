//! `verify` on a known base, beside the check itself after the same edit.
//!
//! `CREWBOOK_BENCH_PROJECT` and `CREWBOOK_BENCH_CHECK` name a real repository and its check.
//! `CREWBOOK_BENCH_SOURCE` and `CREWBOOK_BENCH_TESTS` then name a file of each kind there, and
//! `CREWBOOK_BENCH_NEW_TEST` is a passing test to add to the second. Both are put back afterwards.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use crate::lab::*;
use crate::{middle, row, worktrees};

pub(crate) fn measure() {
    let lab = Lab::empty();
    let folder = env::var_os("CREWBOOK_BENCH_PROJECT").map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| worktrees::sample(&lab));
    let setting = |name: &str, usual: &str| {
        env::var(format!("CREWBOOK_BENCH_{name}")).unwrap_or_else(|_| usual.to_owned())
    };
    let (check, new_test) =
        (setting("CHECK", "cargo test --offline"), setting("NEW_TEST", "#[test] fn new() {}"));
    let [source, tests] = [setting("SOURCE", "src/lib.rs"), setting("TESTS", "tests/all.rs")];
    let [source, tests] = [source, tests].map(|file| {
        (folder.join(&file), fs::read_to_string(folder.join(file)).unwrap_or_default())
    });
    let time = |command: &mut Command| {
        let start = Instant::now();
        let quiet = command.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null());
        quiet.status().unwrap().success().then(|| start.elapsed())
    };
    for (what, added) in
        [("`verify`, code changed", ""), ("`verify`, code and tests changed", &new_test)]
    {
        let pair = |round: usize| {
            // A new change each time, so that nothing but the base is known.
            fs::write(&source.0, format!("{}{}", source.1, "\n".repeat(round + 1))).unwrap();
            if !added.is_empty() {
                fs::create_dir_all(tests.0.parent().unwrap()).unwrap();
                fs::write(&tests.0, format!("{}\n{added}\n", tests.1)).unwrap();
            }
            let mut verify = Command::new(BINARY);
            verify
                .args(["verify", "--check", &check])
                .env("XDG_CACHE_HOME", lab.home().join("cache"));
            verify.env("XDG_STATE_HOME", lab.home().join("state"));
            Some((time(&mut verify)?, time(Command::new("bash").args(["-c", &check]))?))
        };
        let pairs: Option<Vec<_>> = (0..6).map(pair).collect();
        for (path, text) in [&source, &tests].into_iter().filter(|(path, _)| path.exists()) {
            fs::write(path, text).unwrap();
        }
        // The first pair runs the base, and warms the caches.
        let (ours, theirs) =
            pairs.unwrap_or_else(|| panic!("`{check}` fails")).into_iter().skip(1).unzip();
        row(what, middle(ours), "the check alone", middle(theirs), "ms");
    }
}
