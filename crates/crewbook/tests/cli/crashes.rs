//! `kill -9` at seeded points of a run with nested and parallel tasks.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use crewbook_scripted::{ReceivedRequest, Reply, call, say};
use serde_json::json;

use crate::lab::*;

const RUN: [&str; 3] = ["run", "--auto", "Go"];
const KILLS_A_RUN: usize = 4;

/// An edit and a command that each show if they are made twice.
fn script(request: &ReceivedRequest) -> Reply {
    let name = request.task().lines().next().unwrap().to_owned();
    let file = format!("{name}.txt");
    match request.agent().as_str() {
        "orchestrator" => {
            let first = delegate(&[
                ("lead", "lead", &["c.txt", "d.txt"]),
                ("coder", "a", &["a.txt"]),
                ("coder", "b", &["b.txt"]),
            ]);
            nth(request, &[first, delegate(&[("coder", "e", &["e.txt"])]), say("All written.")])
        }
        "lead" => {
            nth(request, &[delegate(&[("coder", "c", &["c.txt"]), ("coder", "d", &["d.txt"])])])
        }
        _ if request.news().contains("outcome is unknown") => {
            bash(&format!("grep -q ran {file} || echo ran >> {file} # turn {}", request.turn()))
        }
        _ => {
            let edit =
                call("Edit", json!({ "file_path": file, "old_string": "x", "new_string": "xy" }));
            nth(
                request,
                &[
                    write(&file, "x\n"),
                    edit,
                    progress(50, "run it"),
                    bash(&format!("echo ran >> {file}")),
                ],
            )
        }
    }
}

fn team() -> Option<Lab> {
    let mut lab = Lab::confined()?;
    lab.profile("lead", "tier: full");
    lab.script(script);
    Some(lab)
}

fn journal_length(lab: &Lab) -> u64 {
    fs::metadata(lab.path("crew/.local/journal.jsonl")).map_or(0, |file| file.len())
}

/// `CREWBOOK_TEST_KILLS` sets the number of points. CI uses 200.
#[test]
fn a_run_killed_anywhere_resumes_to_the_same_result() {
    let Some(reference) = team() else { return };
    reference.crewbook(&RUN).exits(0);
    let (length, requests) = (journal_length(&reference), reference.requests().len());
    let wanted: usize =
        std::env::var("CREWBOOK_TEST_KILLS").map_or(12, |kills| kills.parse().unwrap());
    let (mut dice, mut kills) = (fastrand::Rng::with_seed(9), 0);

    while kills < wanted {
        let lab = team().unwrap();
        // A point is how far the journal has grown, and a further moment.
        let mut points: Vec<(u64, u64)> =
            (0..KILLS_A_RUN).map(|_| (dice.u64(..length), dice.u64(..8000))).collect();
        points.sort_unstable();
        let next = || if journal_length(&lab) > 0 { &["resume"][..] } else { &RUN };
        for &(bytes, micros) in &points {
            let mut child = lab.spawn(next());
            while journal_length(&lab) < bytes && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(200));
            }
            std::thread::sleep(Duration::from_micros(micros));
            child.kill().unwrap();
            kills += usize::from(child.wait().unwrap().code().is_none());
            lab.assert_no_process_is_left();
        }
        lab.crewbook(next()).exits(0).says("All written.");

        for name in ["a", "b", "c", "d", "e"] {
            assert_eq!(lab.read(format!("{name}.txt")), "xy\nran\n", "{name} after {points:?}");
        }
        let mut finished = HashSet::new();
        for event in lab.json(&["log"])["events"].as_array().unwrap() {
            let works =
                ["started", "reserved", "finished"].iter().any(|kind| event["type"] == *kind);
            assert!(!(works && finished.contains(&event["task"])), "{event} after {points:?}");
            finished.extend((event["type"] == "finished").then(|| event["task"].clone()));
        }
        assert_eq!((finished.len(), lab.events("created").len()), (7, 7), "{points:?}");
        assert!(lab.requests().len() <= requests + 5 * KILLS_A_RUN);
        assert_eq!(fs::read_dir(lab.path("crew/tasks/completed")).unwrap().count(), 7);
        lab.crewbook(&["log", "--verify"]).exits(0);
        lab.crewbook(&["undo"]).exits(0);
        assert!(!lab.path("a.txt").exists());
    }
}

#[test]
fn a_command_killed_as_it_starts_and_again_as_it_runs_can_be_undone() {
    for _ in 0..5 {
        let Some(mut lab) = Lab::confined() else { return };
        lab.script(|request| match request.turn() {
            0 => write("a.txt", "x\n"),
            turn => bash(&format!("echo ran {turn} >> a.txt; sleep 600")),
        });
        let mut child = lab.spawn(&["run", "--auto", "--agent", "coder", "Go"]);
        let marker = lab.path("crew/.local/command");
        // No sleep: the moment after the marker appears is a fraction of a millisecond long.
        while !marker.exists() {
            assert!(child.try_wait().unwrap().is_none(), "the run ended before its command");
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        lab.assert_no_process_is_left();

        let so_far = lab.read("a.txt");
        let mut child = lab.spawn(&["resume"]);
        wait_until("a command has written", || lab.read("a.txt") != so_far);
        child.kill().and_then(|()| child.wait()).unwrap();
        lab.assert_no_process_is_left();

        lab.crewbook(&["undo"]).exits(0);
        assert!(!lab.path("a.txt").exists());
    }
}

#[test]
fn what_the_owner_does_after_a_crash_hides_nothing_that_the_command_did() {
    let Some(mut lab) = Lab::confined() else { return };
    ["data.txt", "both.txt", "mine.txt"].iter().for_each(|file| lab.write(file, "old"));
    lab.replies([bash("rm data.txt; echo agent > both.txt; sleep 600")]);
    let mut child = lab.spawn(&["run", "--auto", "--agent", "coder", "Go"]);
    wait_until("the command has written", || lab.read("both.txt") == "agent\n");
    child.kill().and_then(|()| child.wait()).unwrap();
    lab.assert_no_process_is_left();

    // As if the crash were long ago, so that every change counts as a later one.
    let marker = fs::File::options().write(true).open(lab.path("crew/.local/command")).unwrap();
    marker.set_modified(std::time::UNIX_EPOCH).unwrap();
    ["both.txt", "mine.txt"].iter().for_each(|file| lab.write(file, "owner"));
    let ran = lab.crewbook(&["undo"]).exits(1).says("skipped   both.txt");
    assert!(!ran.stdout.contains("mine.txt"));
    assert_eq!(["data.txt", "both.txt"].map(|file| lab.read(file)), ["old", "owner"]);
}

#[test]
fn the_time_after_a_kill_is_not_time_at_work() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.replies([bash("echo 1 > a.txt; sleep 600")]);
    let mut child = lab.spawn(&["run", "--auto", "--agent", "coder", "Go"]);
    wait_until("the command has written", || lab.path("a.txt").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    lab.assert_no_process_is_left();

    let times = || {
        let time = |line: &str| {
            let line: serde_json::Value = serde_json::from_str(line).unwrap();
            line["entry"]["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
        };
        Vec::from_iter(lab.read("crew/.local/journal.jsonl").lines().map(time))
    };
    let span = |times: &[jiff::Timestamp]| times[times.len() - 1].duration_since(times[0]);
    let before_the_kill = times();
    lab.crewbook(&["tasks", "diff", &id(&lab.task_of("coder"))]).says("a.txt");
    let settled = times().len();
    assert!(settled > before_the_kill.len());

    let seconds = lab.json(&["resume"])["seconds"].as_f64().unwrap();
    let driven = span(&before_the_kill) + span(&times()[settled..]);
    assert!(seconds > 0.0 && seconds <= driven.as_secs_f64(), "{seconds} s of {driven}");
}
