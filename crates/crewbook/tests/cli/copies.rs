//! The copies that undo needs: what gets one, and what happens when they or the records are gone.

use std::fs;

use crewbook_scripted::done;

use crate::lab::*;

fn is_in_records(lab: &Lab, text: &str) -> bool {
    lab.program("grep").args(["-rq", text, "crew"]).status().unwrap().success()
}

#[test]
fn committed_files_are_not_copied_and_their_undo_needs_no_git() {
    for level in ["bubblewrap", "landlock"] {
        let Some(mut lab) = Lab::new().with_sandbox(level) else { continue };
        lab.write("kept.txt", "NEVER-CHANGED");
        lab.write("thesis.txt", "precious");
        lab.commit();
        // Landlock alone cannot keep a command from the repository.
        lab.write("tidy.sh", "rm -rf thesis.txt .git/objects; true");
        lab.replies([bash("sh tidy.sh")]);
        lab.run_as("coder").exits(0);
        assert!(!is_in_records(&lab, "NEVER-CHANGED") && !lab.path("crew/.local/pinned").exists());
        fs::remove_dir_all(lab.path(".git")).unwrap();
        lab.crewbook(&["undo"]).exits(0);
        assert_eq!(lab.read("thesis.txt"), "precious");
    }
}

#[test]
fn a_run_after_the_blobs_were_deleted_can_be_undone() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write("thesis.txt", "precious");
    lab.replies([bash("sleep 0.1"), bash("echo 1 > a"), bash("echo 2 > a")]);
    lab.run_as("coder").exits(0);
    fs::remove_dir_all(lab.path("crew/.local/blobs")).unwrap();
    lab.replies([bash("rm thesis.txt")]);
    lab.run_as("coder").exits(0);
    lab.crewbook(&["undo"]).exits(0);
    assert_eq!(lab.read("thesis.txt"), "precious");
}

#[test]
fn a_hidden_file_is_not_copied() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write("crew/crew.toml", "[sandbox]\nhidden = [\"token.txt\", \"keys\"]");
    ["token.txt", "keys/deep/a"].iter().for_each(|path| lab.write(path, "MADE-UP-VALUE"));
    lab.write("plain.txt", "PLAIN-VALUE");
    lab.replies([bash("echo 1 > a")]);
    lab.run_as("coder").exits(0);
    assert!(is_in_records(&lab, "PLAIN-VALUE") && !is_in_records(&lab, "MADE-UP-VALUE"));
}

#[test]
fn the_owner_is_asked_before_copies_fill_the_disk() {
    for (answer, code) in [("approve", 0), ("reject", 1)] {
        let Some(mut lab) = Lab::confined() else { return };
        if !have("a mount namespace", lab.can_mount()) {
            return;
        }
        lab.replies([bash("rm notes.txt"), bash("mkdir out")]);
        let script = format!(
            "mount -t tmpfs -o size=16m none . && cd \"$PWD\" && \"$0\" init >/dev/null || exit 9
             mkdir photos; echo precious > notes.txt
             for n in $(seq 10); do head -c 1048576 /dev/urandom > photos/$n; done
             \"$0\" run --auto --agent coder Go; test $? = 3 -a -e notes.txt || exit 8
             cat crew/inbox/*
             \"$0\" {answer} $(\"$0\" inbox --json | grep -o '\"id\": *\"[^\"]*' | head -1 | tail -c 9)
             \"$0\" resume && \"$0\" undo && test $(du -sk crew | cut -f1) -lt 1500 || exit 7
             cat notes.txt; test -d out"
        );
        let mut shell = lab.program("unshare");
        let ran = Ran::from(shell.args(["-rm", "sh", "-c", &script, BINARY]).spawn().unwrap());
        ran.exits(code).says("10 files (10 MB), mostly in photos/").says("precious");
    }
}

#[test]
fn a_run_stops_when_its_records_are_removed() {
    for command in ["echo 1 > a", "touch started; sleep 600"] {
        let Some(mut lab) = Lab::confined() else { return };
        lab.commit();
        let clean = || {
            let mut git = lab.program("git");
            git.args(["clean", "-qfdx"]);
            std::sync::Mutex::new(git)
        };
        let (in_a_model_call, in_a_command) = (clean(), clean());
        lab.script(move |request| match request.turn() {
            0 => bash(command),
            1 => {
                in_a_model_call.lock().unwrap().status().unwrap();
                write("late.txt", "written with no record")
            }
            _ => done("Done."),
        });
        let run = lab.spawn(&["run", "--auto", "--agent", "coder", "Go"]);
        if command.contains("started") {
            wait_until("the command runs", || lab.path("started").exists());
            in_a_command.lock().unwrap().status().unwrap();
        }
        Ran::from(run).exits(1).says("its records were removed");
        lab.assert_no_process_is_left();
        assert!(!lab.path("late.txt").exists());
        lab.replies([bash("echo 2 > a")]);
        lab.run_as("coder").exits(0);
        lab.crewbook(&["log", "--verify"]).exits(0);
    }
}
