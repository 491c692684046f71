//! The code map on the sources in `CREWBOOK_BENCH_SOURCES`, and verdicts on the traces in `CREWBOOK_BENCH_FAILURES`.

use std::collections::{BTreeMap, HashMap};
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::lab::*;
use crate::{middle, peak_megabytes, process, row};

pub(crate) fn map() {
    let Ok(sources) = std::env::var("CREWBOOK_BENCH_SOURCES") else {
        return skipped("a folder in CREWBOOK_BENCH_SOURCES");
    };
    let lab = Lab::empty();
    assert!(
        Command::new("cp")
            .arg("-a")
            .arg(format!("{sources}/."))
            .arg(&lab.project)
            .status()
            .unwrap()
            .success()
    );
    lab.commit();
    let peer = |program: &str, arguments: &[&str]| {
        let mut command = lab.program(program);
        command.args(arguments);
        command
    };
    let (mut peak, mut times) = (0.0_f64, [Vec::new(), Vec::new()]);
    for _ in 0..3 {
        let _ = std::fs::remove_dir_all(lab.path("crew"));
        let (start, mut child) = (Instant::now(), lab.spawn(&["index"]));
        while child.try_wait().unwrap().is_none() {
            peak = peak.max(peak_megabytes(child.id()));
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        times[0].push(start.elapsed());
        let start = Instant::now();
        peer("ctags", &["-R", "--excmd=number", "-f", "../tags", "."]).output().unwrap();
        times[1].push(start.elapsed());
    }
    let [ours, theirs] = times.map(middle);
    row(
        &format!("first index of {} files, at {peak:.0} MB", lab.json(&["index"])["fresh"]),
        ours,
        "`ctags -R`",
        theirs,
        "ms",
    );

    // The functions, classes and methods that ctags finds exactly once.
    let (tags, mut places) = (
        String::from_utf8_lossy(&std::fs::read(lab.path("../tags")).unwrap()).into_owned(),
        BTreeMap::<String, Vec<Vec<String>>>::new(),
    );
    tags.lines()
        .map(|line| line.split('\t').map(str::to_owned).collect::<Vec<_>>())
        .for_each(|tag| places.entry(tag[0].clone()).or_default().push(tag));
    let is_code = |tag: &[String]| {
        tag.len() > 3
            && ["f", "c", "m"].contains(&tag[3].as_str())
            && [".py", ".rs", ".go", ".ts", ".js", ".c", ".java"]
                .iter()
                .any(|end| tag[1].ends_with(end))
            && tag[0].chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let mut once: Vec<&Vec<String>> =
        places.values().filter(|tags| tags.len() == 1 && is_code(&tags[0])).flatten().collect();
    fastrand::Rng::with_seed(12).shuffle(&mut once);
    once.truncate(300);
    let (mut right, mut bytes) = (0, [Vec::new(), Vec::new()]);
    for tag in &once {
        right += usize::from(
            lab.json(&["brief", &tag[0]])["hits"][0]["file"] == tag[1].trim_start_matches("./"),
        );
        bytes[0].push(lab.crewbook(&["brief", &tag[0]]).stdout.len());
        bytes[1].push(peer("rg", &["-nw", &tag[0], "."]).output().unwrap().stdout.len());
    }
    row(
        &format!("a warm `brief`, with the definition first for {right} of {}", once.len()),
        process(lab.command(&["brief", &once[0][0]])),
        "`rg -nw`",
        process(peer("rg", &["-nw", &once[0][0], "."])),
        "ms",
    );
    bytes.iter_mut().for_each(|sizes| sizes.sort_unstable());
    let [ours, theirs] = bytes.map(|sizes| {
        (sizes[sizes.len() / 2] as f64, sizes.iter().sum::<usize>() as f64 / sizes.len() as f64)
    });
    row("bytes to read, median", ours.0, "`rg -nw`", theirs.0, "B");
    row("bytes to read, mean", ours.1, "`rg -nw`", theirs.1, "B");
}

/// Stores the first trace of every other bug, and asks about up to five traces of each, with their lines moved.
pub(crate) fn verdicts() {
    let Ok(file) = std::env::var("CREWBOOK_BENCH_FAILURES") else {
        return skipped("traces in CREWBOOK_BENCH_FAILURES");
    };
    let mut projects: BTreeMap<String, BTreeMap<u64, Vec<String>>> = BTreeMap::new();
    for row in std::fs::read_to_string(file)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let (traces, text) = (
            projects
                .entry(row["project"].to_string())
                .or_default()
                .entry(row["bug"].as_u64().unwrap())
                .or_default(),
            row["text"].as_str().unwrap().replace('\0', ""),
        );
        traces.extend((traces.len() < 5 && !traces.contains(&text)).then_some(text));
    }
    let (lines, mut tally) =
        (regex::Regex::new(r":(\d+)\)").unwrap(), HashMap::<&str, (f64, f64)>::new());
    let mut count = |what, holds: bool| {
        let (yes, all) = tally.entry(what).or_default();
        (*yes, *all) = (*yes + f64::from(holds), *all + 1.0);
    };
    for bugs in projects.values() {
        let lab = Lab::new();
        let store = |(bug, traces): (&u64, &Vec<String>)| {
            (
                *bug,
                id(&lab.json(&[
                    "brain",
                    "add",
                    "--type",
                    "bug-fix",
                    "--verified",
                    "--problem",
                    "A bug",
                    "--solution",
                    &format!("Fix {bug}"),
                    "--error",
                    &traces[0],
                ])),
            )
        };
        let stored: HashMap<u64, String> = bugs.iter().step_by(2).map(store).collect();
        for (bug, (at, trace)) in bugs
            .iter()
            .flat_map(|(bug, traces)| traces.iter().enumerate().map(move |trace| (bug, trace)))
        {
            let found = lab.json(&[
                "brief",
                &lines.replace_all(trace, |line: &regex::Captures| {
                    format!(":{})", line[1].parse::<u64>().unwrap() + 3)
                }),
            ]);
            let (applies, is_right) = (found["verdict"] == "apply", |place: usize| {
                stored.get(bug).is_some_and(|id| found["hits"][place]["id"] == *id)
            });
            applies.then(|| count("`apply` is right", is_right(0)));
            match (stored.contains_key(bug), at) {
                (false, _) => count("unknown errors told `apply`", applies),
                (true, 0) => count("repeats told `apply`", applies),
                (true, _) => {
                    count("known errors with their entry in the first three", (0..3).any(is_right))
                }
            }
        }
    }
    BTreeMap::from_iter(tally).iter().for_each(|(what, (yes, all))| {
        println!("| {what} | {:.1}% | of {all} | | |", 100.0 * yes / all)
    });
}
