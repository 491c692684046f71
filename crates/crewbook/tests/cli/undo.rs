use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crewbook_scripted::{call, done};
use serde_json::json;

use crate::lab::*;

#[test]
fn undo_restores_bytes_and_modes_and_can_be_undone() {
    for git in [false, true] {
        let Some(mut lab) = Lab::confined() else { return };
        lab.write("crlf.txt", "\u{feff}Łódź\r\nb\r\n");
        lab.write("bin/tool", [0, 159, 146, 150]);
        lab.write("nested/folder/file", "nested");
        fs::set_permissions(lab.path("bin/tool"), PermissionsExt::from_mode(0o750)).unwrap();
        symlink("crlf.txt", lab.path("link")).unwrap();
        if git {
            assert!(
                lab.program("sh")
                    .args(["-c", "git init -q && git init -q nested"])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let before = lab.files("");
        lab.replies([
            call("Edit", json!({ "file_path": "crlf.txt", "old_string": "b", "new_string": "c" })),
            bash(
                "chmod 600 bin/tool; echo more >> crlf.txt; ln -sfn bin link; rm -r \
                 nested/folder; echo file > nested/folder; mkdir new; echo x > new/y",
            ),
        ]);
        lab.run_as("coder").exits(0);
        let after = lab.files("");
        let task = id(&lab.task_of("coder"));
        lab.crewbook(&["tasks", "diff", &task])
            .exits(0)
            .says("+more")
            .says("new mode 100600")
            .says("-nested");

        let undo = lab.crewbook(&["undo", "--json"]).exits(0).json();
        assert_eq!(lab.files(""), before);
        assert!(!lab.path("new").exists());
        lab.crewbook(&["undo", &id(&undo)]).exits(0);
        assert_eq!(lab.files(""), after);
        lab.crewbook(&["undo"]).exits(0);
        assert_eq!(lab.files(""), before);
    }
}

#[test]
fn the_owners_edits_are_neither_blamed_on_an_agent_nor_overwritten() {
    let Some(mut lab) = Lab::confined() else { return };
    ["mine.txt", "both.txt", "between.txt"].iter().for_each(|path| lab.write(path, "old\n"));
    let project = lab.project.clone();
    lab.script(move |request| match request.turn() {
        0 => bash("echo agent | tee -a both.txt between.txt > new.txt"),
        1 => {
            ["mine.txt", "between.txt"]
                .iter()
                .for_each(|path| fs::write(project.join(path), "owner\n").unwrap());
            bash("echo again >> between.txt")
        }
        _ => done("Done."),
    });
    lab.run_as("coder").exits(0);
    lab.write("both.txt", "owner\n");

    let diff = lab.crewbook(&["tasks", "diff", &id(&lab.task_of("coder"))]).stdout;
    assert!(!diff.contains("mine.txt") && !diff.contains("+owner"), "{diff}");
    lab.crewbook(&["undo"]).exits(1).says("both.txt: someone else has changed it since");
    assert_eq!(
        ["mine.txt", "both.txt", "between.txt"].map(|path| lab.read(path)),
        ["owner\n", "owner\n", "owner\nagain\n"]
    );
    assert!(!lab.path("new.txt").exists());

    lab.crewbook(&["undo", "--force", &id(&lab.task_of("coder"))]).exits(0);
    assert_eq!(lab.read("both.txt"), "old\n");
    lab.crewbook(&["undo"]).exits(0);
    assert_eq!(lab.read("both.txt"), "owner\n");
}

#[test]
fn undo_says_what_it_cannot_restore() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write(".gitignore", "*.db\n");
    lab.write("data.db", "old");
    fs::File::create(lab.path("huge.bin")).unwrap().set_len(21 << 20).unwrap();
    lab.replies([bash("echo x >> data.db; rm huge.bin")]);
    lab.run_as("coder").exits(0);
    lab.crewbook(&["undo"])
        .exits(1)
        .says("data.db: no copy is kept")
        .says("huge.bin: no copy is kept")
        .says("ignored folders");
}

#[test]
fn write_does_not_replace_an_edit_that_the_agent_has_not_seen() {
    let mut lab = Lab::new();
    lab.write("a.txt", "old");
    let file = lab.path("a.txt");
    lab.script(move |request| {
        if request.turn() == 1 {
            fs::write(&file, "owner").unwrap();
        }
        nth(request, &[read("a.txt"), write("a.txt", "agent")])
    });
    lab.run_as("writer").exits(0);
    assert_has(&lab.results()[1], "has changed since you read it");
    assert_eq!(lab.read("a.txt"), "owner");
}

#[test]
fn undo_keeps_what_may_be_the_only_copy_of_ignored_data() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write(".gitignore", "/data\n");
    ["data/x.csv", "vendor/.git/config"].iter().for_each(|path| lab.write(path, "precious"));
    lab.replies([bash("mv data dataset"), bash("mv vendor third-party")]);
    lab.run_as("coder").exits(0);
    lab.crewbook(&["undo"]).exits(1).says("may have moved it here").says("vendor/.git: no copy");
    assert_eq!(
        ["dataset/x.csv", "third-party/.git/config"].map(|path| lab.read(path)),
        ["precious"; 2]
    );
}

#[test]
fn undo_covers_a_tracked_file_in_an_ignored_folder_and_keeps_a_folders_mode() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write(".gitignore", "/build\n");
    ["build/conf.py", "private/key", "x"].iter().for_each(|path| lab.write(path, "old"));
    assert!(
        lab.program("sh")
            .args(["-c", "git init -q && git add -f build && chmod 700 private"])
            .status()
            .unwrap()
            .success()
    );
    let before = lab.files("");
    lab.replies([bash(
        "echo new > build/conf.py; mv private/key private/other; rm x; mkdir -p x/empty",
    )]);
    lab.run_as("coder").exits(0);
    lab.crewbook(&["undo"]).exits(0);
    assert_eq!(lab.files(""), before);
    assert_eq!(lab.path("private").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn an_edit_made_during_a_check_or_a_pause_is_the_owners() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write(
        "crew/crew.toml",
        "[[checks]]\nname = \"t\"\ncommand = \"echo as-if-the-owner > notes.md\"",
    );
    lab.write("a.txt", "old");
    lab.replies([
        read("a.txt"),
        call("ask_owner", json!({ "question": "Ready?" })),
        write("a.txt", "agent"),
    ]);
    lab.run_as("writer").exits(3);
    lab.write("a.txt", "owner");
    lab.crewbook(&["answer", &lab.waiting("question"), "Yes"]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    lab.crewbook(&["undo"]).exits(0);
    assert_eq!(["a.txt", "notes.md"].map(|path| lab.read(path)), ["owner", "as-if-the-owner\n"]);
}

#[test]
fn what_an_agents_test_destroys_is_listed_and_undone() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write("crew/crew.toml", "[[checks]]\nname = \"t\"\ncommand = \"sh run.sh\"");
    lab.write(".gitignore", "*.db\n");
    lab.write("run.sh", "date +%N > report.txt\n");
    ["data/customers.csv", "orders.csv", "local.db"]
        .iter()
        .for_each(|path| lab.write(path, "mine"));
    let test = "date +%N > report.txt; rm -rf data local.db; echo > orders.csv\n";
    lab.replies([read("run.sh"), write("run.sh", test)]);
    let ran = lab.run_as("coder").says("data/customers.csv");
    assert!(!lab.path("data").exists(), "{ran:?}");
    let listed = lab.json(&["tasks", "diff", &id(&lab.task_of("coder"))]);
    let listed =
        Vec::from_iter(listed["files"].as_array().unwrap().iter().map(|file| &file["path"]));
    assert_eq!(listed, ["data/customers.csv", "local.db", "orders.csv", "run.sh"]);

    lab.crewbook(&["undo"])
        .exits(1)
        .says("orders.csv: it changed while a check ran")
        .says("local.db: no copy is kept");
    assert_eq!(["data/customers.csv", "orders.csv"].map(|path| lab.read(path)), ["mine", "\n"]);
    lab.crewbook(&["undo", "--force"]).exits(1);
    assert_eq!(lab.read("orders.csv"), "mine");
}

#[test]
fn force_finishes_an_undo_that_skipped_a_file() {
    let mut lab = Lab::new();
    lab.replies([write("a.txt", "agent"), write("b.txt", "agent")]);
    lab.run_as("writer").exits(0);
    lab.write("b.txt", "owner");
    lab.crewbook(&["undo"]).exits(1);
    lab.crewbook(&["undo", "--force"]).exits(0);
    assert!(!lab.path("a.txt").exists() && !lab.path("b.txt").exists());
}
