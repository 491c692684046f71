use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crewbook_scripted::call;
use serde_json::json;

use crate::lab::*;

fn age(path: impl AsRef<Path>, days: u64) {
    File::open(path)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_hours(24 * days + 1))
        .unwrap();
}

fn due(lab: &Lab, flags: &[&str]) -> Vec<String> {
    let sweep = lab.json(&[&["memory", "sweep"], flags].concat());
    sweep["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["path"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn each_kind_goes_after_its_time_and_only_when_confirmed() {
    let lab = Lab::new();
    let files = [
        ("crew/tasks/completed/old.md", 30),
        ("crew/tasks/scratch.md", 7),
        ("crew/tasks/a_manifest.md", 14),
        ("crew/.local/backups/2026-01-01/_root/a.bak.1", 7),
    ];
    for shortfall in [1, 0] {
        for (path, days) in files {
            lab.write(path, "text");
            age(lab.path(path), days - shortfall);
        }
        assert_eq!(due(&lab, &[]), files.map(|(path, _)| path)[..4 - 4 * shortfall as usize]);
    }
    lab.write("crew/tasks/completed/kept.md", "---\r\nRetain: true\r\n---\r\n");
    age(lab.path("crew/tasks/completed/kept.md"), 99);
    lab.run_as("writer").exits(0).says("due for `crewbook memory sweep`");
    lab.crewbook(&["memory", "sweep"]).exits(0).says("Nothing was removed");
    assert_eq!(due(&lab, &["--yes"]).len(), 4);
    assert!(
        files.iter().all(|(path, _)| !lab.path(path).exists())
            && lab.path("crew/tasks/completed/kept.md").exists()
    );
}

#[test]
fn a_task_file_stays_until_its_lessons_are_reviewed_and_an_abandoned_run_is_cancelled() {
    let mut lab = Lab::new();
    lab.replies([call("propose", json!({ "text": "Cite the page" }))]);
    lab.run_as("writer").exits(0);
    let lesson = lab.waiting("memory");
    lab.replies([progress(10, "more")]);
    for agent in ["coder", "researcher"] {
        lab.crewbook(&["run", "--limit", "turns=1", "--agent", agent, "Go"]).exits(3);
    }
    let [completed, abandoned, retained] = ["writer", "coder", "researcher"]
        .map(|agent| lab.task_of(agent)["file"].as_str().unwrap().to_owned());
    lab.write(&retained, lab.read(&retained).replacen("---\n", "---\nretain: true\n", 1));
    [&completed, &abandoned, &retained].iter().for_each(|file| age(lab.path(file), 31));
    assert_eq!(due(&lab, &[]), [abandoned.as_str()]);
    lab.crewbook(&["reject", &lesson]).exits(0);
    assert_eq!(due(&lab, &["--yes"]), [completed, abandoned]);
    assert_eq!(lab.task_of("coder")["status"], "cancelled");

    lab.crewbook(&["resume", "--limit", "turns=9"]).exits(0);
    assert_has(&lab.read(lab.task_of("researcher")["file"].as_str().unwrap()), "retain: true");
}

#[test]
fn an_old_snapshot_stays_while_a_recent_run_needs_it() {
    let mut lab = Lab::new();
    lab.write("a.txt", "before");
    lab.replies([write("a.txt", "after")]);
    lab.run_as("writer").exits(0);
    let project = crewbook_folder::Project::at(&lab.project).unwrap();
    let orphan = crewbook_folder::blobs::put(&project, b"of a run long ago").unwrap();
    crewbook_folder::blobs::all(&project).for_each(|(_, path)| age(path, 8));
    due(&lab, &["--yes"]);
    assert_eq!(crewbook_folder::blobs::get(&project, orphan), None);
    lab.crewbook(&["undo"]).exits(0);
    assert_eq!(lab.read("a.txt"), "before");
}

#[test]
fn a_transcript_goes_only_on_the_flag_when_old_fully_captured_and_on_a_page() {
    let lab = Lab::new();
    let names = ["goes", "recent", "grown", "pageless", "damaged"];
    let paths = names
        .map(|name| lab.append(lab.home().join(format!("t/{name}.jsonl")), line("user", name)));
    lab.append(&paths[4], "junk\n");
    lab.crewbook(&["sessions", "import", lab.home().join("t").to_str().unwrap()]).exits(0);
    lab.append(&paths[2], line("user", "more"));
    std::fs::remove_file(
        lab.path(lab.json(&["sessions", "show", "pageless"])["session"]["page"].as_str().unwrap()),
    )
    .unwrap();
    names
        .iter()
        .zip(&paths)
        .for_each(|(name, path)| age(path, if *name == "recent" { 6 } else { 7 }));
    age(lab.path("crew/.local/sessions.db"), 999);

    assert_eq!(due(&lab, &["--yes"]), [""; 0]);
    assert_eq!(due(&lab, &["--yes", "--transcripts"]), paths[..1]);
    assert_eq!(lab.found(&["goes"]), ["goes.jsonl"]);
}
