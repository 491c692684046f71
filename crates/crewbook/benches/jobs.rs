//! `cargo bench --bench jobs`: small text jobs, through the orchestrator, on the built-in model.
//!
//! The jobs in `jobs.json` are model-written. `CREWBOOK_JOBS` names another such file, and
//! `CREWBOOK_MODEL` another model. Models go to the usual cache.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

#[expect(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/lab/mod.rs"]
mod lab;

use std::collections::BTreeMap;
use std::{env, fs};

use regex::Regex;
use serde::Deserialize;

use self::lab::Lab;

#[derive(Deserialize)]
struct Job {
    request: String,
    inputs: BTreeMap<String, String>,
    output: String,
    must_match: Vec<String>,
    must_not_match: Vec<String>,
    max_words: usize,
}

fn main() {
    let jobs = env::var("CREWBOOK_JOBS")
        .map_or(include_str!("jobs.json").to_owned(), |path| fs::read_to_string(path).unwrap());
    let jobs: Vec<Job> = serde_json::from_str(&jobs).unwrap();
    let passed = jobs.iter().filter(|job| passes(job)).count();
    println!("{passed} of {} passed", jobs.len());
}

fn passes(job: &Job) -> bool {
    let mut lab = Lab::empty();
    let cache = env::var("XDG_CACHE_HOME")
        .unwrap_or_else(|_| format!("{}/.cache", env::var("HOME").unwrap()));
    lab.variables.insert("XDG_CACHE_HOME", cache);
    lab.variables.insert(
        "CREWBOOK_MODEL",
        env::var("CREWBOOK_MODEL").unwrap_or_else(|_| "local".to_owned()),
    );
    job.inputs.iter().for_each(|(path, text)| lab.write(path, text));

    let report = lab.json(&["run", &job.request]);
    let (done, output) =
        (report["status"] == "done", fs::read_to_string(lab.path(&job.output)).unwrap_or_default());
    assert!(
        job.inputs.iter().all(|(path, text)| lab.read(path) == *text),
        "an input was damaged: {}",
        job.request
    );
    assert!(!done || !output.trim().is_empty(), "done without its output: {}", job.request);

    let matches =
        |pattern: &String| Regex::new(&format!("(?i){pattern}")).unwrap().is_match(&output);
    let fits = job.must_match.iter().all(matches) && !job.must_not_match.iter().any(matches);
    let passed = done && fits && output.split_whitespace().count() <= job.max_words;
    let (verdict, seconds) =
        (if passed { "pass" } else { "FAIL" }, report["seconds"].as_f64().unwrap_or(0.0));
    println!(
        "{verdict} {seconds:3.0} s  {}\n           {} {output:?}",
        job.request, report["status"]
    );
    passed
}
