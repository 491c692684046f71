//! `cargo bench --features fleet --bench fleet`: what more machines gain, and what a remote command costs.
//!
//! The servers are real, and each machine has a network namespace. The checks wait and do not
//! compute, since all the machines share this one's cores.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

#[expect(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/lab/mod.rs"]
mod lab;
#[expect(dead_code, reason = "shared with the tests")]
#[path = "../tests/cli/fleet/rig.rs"]
mod rig;

use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crewbook_scripted::done;
use serde_json::json;

use self::lab::*;
use self::rig::*;

const ON_A_BRANCH: [&str; 6] = ["run", "--auto", "--trust", "--branch", "--agent", "coder"];
const RUNS: usize = 6;
const TASKS: usize = 12;
const FILES: usize = 20_000;
const SAMPLES: usize = 11;

fn main() -> ExitCode {
    if !is_isolated() {
        let ran = this_program_isolated()
            .map(|mut again| again.args(std::env::args().skip(1)).status().unwrap());
        return ExitCode::from(u8::from(!ran.is_some_and(|status| status.success())));
    }
    // `-- command` or `-- machines` runs one table, and `-- runs` or `-- plan` one row.
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |part: &str| wanted.is_empty() || wanted.iter().any(|word| word == part);
    let mut lab = Lab::empty();
    let mut rig = Rig::full(&mut lab);
    rig.join("one", 1);
    if is_wanted("command") {
        command(&rig);
    }
    let parts = [("runs", RUNS, "runs at once"), ("plan", TASKS, "tasks of a plan")];
    let parts = parts.into_iter().zip([runs, plan]);
    let parts = parts.filter(|((part, ..), _)| is_wanted(part) || is_wanted("machines"));
    let alone = Vec::from_iter(parts.map(|(row, measure)| (row, measure, measure(&rig))));
    if !alone.is_empty() {
        ["two", "three"].iter().for_each(|name| rig.join(name, 1));
        println!("\n| What | One machine | Three machines | Gain |\n|---|---|---|---|");
    }
    for ((_, count, what), measure, one) in alone {
        let three = measure(&rig);
        println!("| {count} {what} | {one:.1} s | {three:.1} s | {:.2}× |", one / three);
    }
    ExitCode::SUCCESS
}

/// A project that uses the rig's machines. `settings` come before their table.
fn home(rig: &Rig, settings: &str) -> Lab {
    let mut lab = Lab::new();
    lab.variables.extend(rig.variables.clone());
    lab.write("crew/crew.toml", format!("{settings}\n{}", rig.settings()));
    lab
}

/// Each coder writes the file that its brief names.
fn script_coders(lab: &mut Lab) {
    lab.script(|request| {
        let task = request.task();
        let file = task.split_whitespace().find(|word| word.starts_with("part-"));
        let file = file.filter(|_| request.agent() == "coder");
        nth(request, &Vec::from_iter(file.map(|file| write(file, "true\n"))))
    });
}

/// The seconds for separate requests, each on its own branch and held to the project's check.
fn runs(rig: &Rig) -> f64 {
    let mut lab = home(rig, "[[checks]]\nname = \"wait\"\ncommand = \"sleep 5\"");
    script_coders(&mut lab);
    lab.commit();
    let start = Instant::now();
    let run = |id| lab.spawn(&[&ON_A_BRANCH[..], &[&format!("part-{id}.sh")]].concat());
    Vec::from_iter((0..RUNS).map(run)).into_iter().for_each(|run| _ = Ran::from(run).exits(0));
    start.elapsed().as_secs_f64()
}

/// The seconds for one plan of independent tasks, each with a check of its own.
fn plan(rig: &Rig) -> f64 {
    let mut lab = home(rig, "");
    script_coders(&mut lab);
    lab.commit();
    let task = |id| {
        let file = format!("part-{id}.sh");
        json!({ "id": id, "brief": file, "check": format!("sleep 3 && sh {file}") })
    };
    lab.write("../plan.json", json!({ "tasks": Vec::from_iter((0..TASKS).map(task)) }).to_string());
    let start = Instant::now();
    lab.crewbook(&["run", "--auto", "--trust", "--plan", "../plan.json"]).exits(0);
    start.elapsed().as_secs_f64()
}

fn command(rig: &Rig) {
    let mut lab = home(rig, "");
    for number in 0..FILES {
        let text = format!("// {number}\n").repeat(100);
        lab.write(format!("src/{}/{}/{number}.txt", number / 1000, number / 50), text);
    }
    lab.commit();
    let there = commands(&mut lab);
    lab.write("crew/crew.toml", "");
    lab.commit();
    let here = commands(&mut lab);
    println!("| On a tree of {FILES} files | At home | On a machine | Added | Objects | Bytes |");
    println!("|---|---|---|---|---|---|");
    for (what, here, there) in
        [("The first command", here.0, there.0), ("A later one", here.1, there.1)]
    {
        println!(
            "| {what} | {:.0} ms | {:.0} ms | {:.0} ms | {} | {} |",
            here.millis,
            there.millis,
            there.millis - here.millis,
            there.objects,
            there.bytes
        );
    }
}

/// What one command took, and what it added to the store.
#[derive(Clone, Copy)]
struct Cost {
    millis: f64,
    objects: u64,
    bytes: u64,
}

/// The first command and a later one. Before each the coder writes a file, and each changes another.
fn commands(lab: &mut Lab) -> (Cost, Cost) {
    let stored = || objects().values().fold((0, 0), |(count, all), size| (count + 1, all + size));
    // When each request came and was answered, and what the store held at three of them.
    let seen = Arc::new(Mutex::new((Vec::new(), Vec::new())));
    let (shared, last) = (Arc::clone(&seen), 2 * (SAMPLES + 1));
    lab.script(move |request| {
        let (came, turn) = (Instant::now(), request.turn());
        if request.agent() != "coder" {
            return done("Good.");
        }
        let (times, stores) = &mut *shared.lock().unwrap();
        stores.extend([0, 2, last].contains(&turn).then(stored));
        times.push((came, Instant::now()));
        match turn {
            _ if turn >= last => done("Done."),
            _ if turn % 2 == 0 => write(&format!("src/0/0/new-{turn}.txt"), &format!("{turn}\n")),
            _ => bash(&format!("echo {turn} >> src/19/399/19999.txt")),
        }
    });
    lab.crewbook(&[&ON_A_BRANCH[..], &["Go"]].concat()).exits(0);

    let (times, stores) = &*seen.lock().unwrap();
    let commands = times[1..].chunks_exact(2).map(|pair| pair[1].0 - pair[0].1);
    let mut millis: Vec<f64> = commands.map(|time| time.as_secs_f64() * 1000.0).collect();
    millis[1..].sort_by(f64::total_cmp);
    let cost = |millis, from: usize, count: u64| Cost {
        millis,
        objects: (stores[from + 1].0 - stores[from].0) / count,
        bytes: (stores[from + 1].1 - stores[from].1) / count,
    };
    (cost(millis[0], 0, 1), cost(millis[1 + SAMPLES / 2], 1, SAMPLES as u64))
}
