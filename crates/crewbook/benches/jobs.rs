//! `cargo bench --bench jobs`: small text jobs, through the orchestrator, on the built-in model.
//!
//! The jobs in `jobs.json` are model-written. `CREWBOOK_JOBS` names another such file, and
//! `CREWBOOK_MODEL` another model. Models go to the usual cache. `CREWBOOK_AGENT` names an agent
//! that gets the jobs in the orchestrator's place, and numbers as arguments choose among the jobs.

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
use serde_json::Value;

use self::lab::{BINARY, Lab, on_path};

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
    let chosen: Vec<usize> = env::args().filter_map(|number| number.parse().ok()).collect();
    let jobs = (1..).zip(&jobs).filter(|(number, _)| chosen.is_empty() || chosen.contains(number));
    let verdicts = Vec::from_iter(jobs.map(|(_, job)| passes(job)));
    println!("{} of {} passed", verdicts.iter().filter(|passed| **passed).count(), verdicts.len());
}

/// The run's report, and what it took. Where GNU time is at hand, that has CPU time and memory.
fn run(lab: &Lab, request: &str) -> (Value, String) {
    let agent = env::var("CREWBOOK_AGENT").ok();
    let mut arguments = vec!["run", "--json", request];
    arguments.extend(agent.iter().flat_map(|agent| ["--agent", agent.as_str()]));
    if !cfg!(target_os = "linux") || !on_path("time") {
        let report = lab.crewbook(&arguments).json();
        let cost = format!("{:.0} s", report["seconds"].as_f64().unwrap_or(0.0));
        return (report, cost);
    }
    let mut timed = lab.program("time");
    timed.args(["-q", "-o", "../cost", "-f", "%e s, CPU %U + %S s, %M kB", BINARY]).args(arguments);
    let ran = timed.output().unwrap();
    (serde_json::from_slice(&ran.stdout).unwrap(), lab.read("../cost").trim().to_owned())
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

    let (report, cost) = run(&lab, &job.request);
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
    let verdict = if passed { "pass" } else { "FAIL" };
    println!("{verdict} {cost}  {}\n     {} {output:?}", job.request, report["status"]);
    passed
}
