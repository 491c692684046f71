use std::fs;

use rustix::process::Signal;

use crate::lab::*;
use crate::resuming::interrupted;

#[test]
fn several_processes_at_once_lose_nothing() {
    let mut lab = Lab::empty();
    lab.script(|request| {
        nth(request, &[write(&format!("{}.txt", request.task()), "x"), progress(50, "end")])
    });
    let children: Vec<_> = (0..6)
        .map(|number| lab.spawn(&["run", "--agent", "writer", &format!("job{number}")]))
        .collect();
    children.into_iter().for_each(|child| _ = Ran::from(child).exits(0));

    assert_eq!((lab.events("finished").len(), lab.events("changed").len()), (6, 6));
    assert_eq!(lab.json(&["tasks"])["tasks"].as_array().unwrap().len(), 6);
    assert_eq!(lab.read("crew/BOARD.md").matches("| done |").count(), 6);
    lab.crewbook(&["log", "--verify"]).exits(0);
}

#[test]
fn a_task_file_that_was_edited_deleted_or_left_with_merge_markers_is_survived() {
    let edited = |text: &str| {
        Some(
            text.replace("count the wasps", "count the ants")
                .replace("running", "done")
                .replace('\n', "\r\n"),
        )
    };
    let merged =
        |text: &str| Some(format!("<<<<<<< ours\n{text}=======\nmy note\n>>>>>>> theirs\n"));
    type Change = fn(&str) -> Option<String>;
    let cases: [(Change, &str); 3] =
        [(edited, "count the ants"), (|_| None, "count the wasps"), (merged, "count the wasps")];
    for (change, next_step) in cases {
        let (lab, _) = interrupted(Signal::KILL);
        let file = lab.task_of("researcher")["file"].as_str().unwrap().to_owned();
        let changed = change(&lab.read(&file));
        match &changed {
            Some(text) => lab.write(&file, text),
            None => fs::remove_file(lab.path(&file)).unwrap(),
        }
        fs::remove_dir_all(lab.path("crew/.local/conversations")).unwrap();
        assert_eq!(lab.task_of("researcher")["status"], "paused");

        lab.crewbook(&["resume"]).exits(0);
        assert_has(&lab.requests()[0].task(), next_step);
        assert_has(&lab.read(lab.task_of("researcher")["file"].as_str().unwrap()), next_step);
        if let Some(text) = changed.filter(|text| text.contains("my note")) {
            assert!(
                lab.files("crew/.local/backups")
                    .into_values()
                    .any(|(_, backup)| backup == text.as_bytes())
            );
        }
    }
}

#[test]
fn a_torn_line_a_deleted_cache_and_a_moved_folder_are_survived() {
    let (mut lab, _) = interrupted(Signal::KILL);
    let journal = "crew/.local/journal.jsonl";
    lab.write(journal, lab.read(journal) + "{\"hash\":\"12");
    fs::remove_dir_all(lab.path("crew/.cache")).unwrap();
    let (old, moved) = (lab.project.clone(), lab.home().join("renamed"));
    fs::rename(&old, &moved).unwrap();
    lab.project = moved;

    lab.crewbook(&["resume"]).exits(0).says("last line was cut off");
    lab.crewbook(&["log", "--verify"]).exits(0);
    lab.crewbook(&["undo"]).exits(0);
    assert!(!lab.path("a.md").exists() && !old.exists());
    assert!(
        lab.files("crew/.local")
            .values()
            .all(|(_, content)| !String::from_utf8_lossy(content).contains("My Projects"))
    );
}

#[test]
fn verify_names_the_first_damaged_entry() {
    let (lab, _) = interrupted(Signal::INT);
    let journal = lab.read("crew/.local/journal.jsonl");
    let line = journal.lines().position(|line| line.contains("count the wasps")).unwrap() + 1;
    lab.write("crew/.local/journal.jsonl", journal.replace("wasps", "moths"));
    lab.crewbook(&["log", "--verify"]).exits(1).says(&format!("Entry {line} "));
    lab.crewbook(&["resume"]).exits(0);
}

#[test]
fn a_folder_in_a_newer_format_is_refused_untouched() {
    let lab = Lab::empty();
    lab.write("crew/crew.toml", "format = 2\nsetting_of_the_future = true");
    for arguments in [
        &["init"][..],
        &["run", "Go"],
        &["tasks"],
        &["resume"],
        &["agents"],
        &["log"],
        &["undo"],
        &["doctor"],
    ] {
        lab.crewbook(arguments).exits(1).says("Upgrade Crewbook");
    }
    assert_eq!(["", "crew"].map(|folder| fs::read_dir(lab.path(folder)).unwrap().count()), [1, 1]);
}

#[test]
fn a_clone_cannot_link_the_records_to_another_place() {
    let lab = Lab::new();
    fs::remove_dir(lab.path("crew/tasks")).unwrap();
    std::os::unix::fs::symlink(lab.home(), lab.path("crew/tasks")).unwrap();
    lab.crewbook(&["run", "Go"]).exits(1).says("crew/tasks is a symbolic link");
}
