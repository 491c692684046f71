//! The commits that the owner keeps: their messages, hooks and signatures, and what they hold.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crewbook_scripted::{call, done};
use serde_json::json;

use crate::branches::{branch_of, on_branch, repository};
use crate::lab::*;

fn hook(lab: &Lab, file: &str, script: &str) {
    lab.write(file, format!("#!/bin/sh\nset -e\n{script}\n"));
    fs::set_permissions(lab.path(file), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn the_log_in_the_walk_through_is_what_its_plan_leaves() {
    let page = include_str!("../../../../docs/walk-coding.md");
    let block = |start: &str| page.split(start).nth(1).unwrap().split("\n```").next().unwrap();
    let Some(mut lab) = repository() else { return };
    lab.write("../plan.json", block("```json\n"));
    lab.script(|request| {
        let work = [
            ("Explain how", "Explain how weeks are numbered\n\nReaders took week 1 to start on 1 January."),
            ("Correct notes", "Say that a week starts on Monday\n\nThe notes said Sunday, and the code follows ISO 8601."),
            ("Add an example", "Show a week that spans two years"),
        ];
        match work.iter().find(|(brief, _)| request.task().starts_with(brief)) {
            Some((brief, commit)) if request.agent() == "coder" => {
                let edit = bash(&format!("mkdir -p notes; echo {brief} >> notes/week.md"));
                nth(request, &[edit, claiming(json!({ "commit": commit }))])
            }
            _ => done("Good."),
        }
    });
    lab.crewbook(&["run", "--auto", "--plan", "../plan.json"]).exits(0);
    let coder = &lab.requests()[0];
    assert_has(&coder.task(), " Work\n");
    assert_has(&coder.body["tools"].to_string(), "in the style of the last commits");
    lab.crewbook(&["approve", &lab.waiting("branch")]).exits(0);
    let log = lab.git(&["log", "-3", "--graph", "--format=%an: %B"]);
    let log = Vec::from_iter(log.lines().map(str::trim_end)).join("\n");
    assert_eq!(log, block("```text\n"));
}

#[test]
fn hooks_run_in_the_sandbox_and_what_they_refuse_goes_back_to_the_coder() {
    let Some(mut lab) = repository() else { return };
    let outside = lab.home().join("escaped");
    let tidy = format!(
        "touch '{}' 2>/dev/null || true; touch litter; test \"$(git diff --cached --name-only)\" = a.txt\n\
         echo tidied >> a.txt; git add a.txt; echo unstaged > notes.txt",
        outside.display()
    );
    hook(&lab, "hooks/pre-commit", &tidy);
    let style = "grep -q '^feat: ' \"$1\" || { echo Start with feat; exit 1; }; echo 'Change-Id: I1' >> \"$1\"";
    hook(&lab, "hooks/commit-msg", style);
    lab.commit();
    lab.git(&["config", "core.hooksPath", "hooks"]);
    lab.script(|request| match request.body.to_string().contains("Start with feat") {
        true => claiming(json!({ "commit": "feat: add a's `file` $HOME" })),
        false => nth(request, &[write("a.txt", "a\n"), claiming(json!({ "commit": "Add a" }))]),
    });
    let report = on_branch(&lab, &["Make a"]).exits(0).json();
    let branch = branch_of(&report);
    assert_eq!(
        lab.git(&["log", "--format=%B", "--name-only", &format!("..{branch}")]),
        "feat: add a's `file` $HOME\n\nAssisted-by: Crewbook (coder)\nChange-Id: I1\n\n\na.txt"
    );
    assert_has(&lab.git(&["show", &format!("{branch}:a.txt")]), "a\ntidied");
    assert!(!outside.exists());
}

#[test]
fn commits_are_signed_if_the_owners_are() {
    let Some(lab) = repository().filter(|_| have("ssh-keygen", on_path("ssh-keygen"))) else {
        return;
    };
    let key = lab.home().join("signing-key").display().to_string();
    for (name, value) in
        [("gpg.format", "ssh"), ("user.signingKey", &key), ("commit.gpgSign", "yes")]
    {
        lab.git(&["config", name, value]);
    }
    on_branch(&lab, &["Make a"]).exits(3).says("your commits are signed");
    let mut keygen = lab.program("ssh-keygen");
    Ran::from(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f", &key]).spawn().unwrap()).exits(0);
    let report = lab.crewbook(&["resume", "--json"]).exits(0).json();
    assert_has(&lab.git(&["cat-file", "commit", branch_of(&report)]), "SSH SIGNATURE");
    lab.write("notes.txt", "new\n");
    lab.commit();
    lab.crewbook(&["approve", &lab.waiting("branch")]).exits(0);
    assert_has(&lab.git(&["cat-file", "commit", "HEAD"]), "SSH SIGNATURE-----\n\nAdd a");
}

#[test]
fn work_in_place_is_committed_without_the_owners_changes() {
    let Some(lab) = repository() else { return };
    lab.write("notes.txt", "mine\n");
    lab.write("staged.txt", "staged\n");
    lab.git(&["add", "staged.txt"]);
    let before = lab.git(&["status", "--short", ":!crew"]);
    let ran = lab.crewbook(&["run", "--agent", "coder", "Make a b"]).exits(0);
    let run = id(&lab.task_of("coder"));
    ran.says(&format!("`crewbook tasks commit {run}`"));
    assert_eq!(lab.json(&["inbox"])["items"], json!([]));

    let commit = || lab.crewbook(&["tasks", "commit", &run]);
    lab.write("b.txt", "made\nand mine\n");
    commit().exits(1).says("b.txt is mixed with another");
    lab.write("b.txt", "made\n");
    hook(&lab, ".git/hooks/pre-commit", "echo Not today; false");
    commit().exits(1).says("Not today");
    hook(&lab, ".git/hooks/pre-commit", "test ! -e staged.txt");
    commit().exits(0).says("Committed 2 files");
    assert_eq!(lab.git(&["show", "--format=%an %s", "--name-only"]), "Ada Add a b\n\na.txt\nb.txt");
    assert_eq!(lab.git(&["status", "--short", ":!crew"]), before);
    commit().exits(1).says("nothing in your files to commit");
}

#[test]
fn a_file_that_the_owner_had_changed_is_not_offered() {
    let Some(mut lab) = repository() else { return };
    lab.write("notes.txt", "mine\n");
    lab.replies([read("notes.txt"), write("notes.txt", "mine\nmore\n")]);
    assert!(!lab.run_as("coder").exits(0).stderr.contains("tasks commit"));
    let commit = ["tasks", "commit", &id(&lab.task_of("coder")), "-m", "Say more"];
    lab.crewbook(&commit).exits(1).says("notes.txt is mixed");
    lab.git(&["checkout", "notes.txt"]);
    lab.replies([bash("rm notes.txt")]);
    let report = lab.json(&["run", "--auto", "--agent", "coder", "Remove it"]);
    lab.crewbook(&["tasks", "commit", report["task"].as_str().unwrap(), "-m", "Drop"]).exits(0);
    assert_eq!(lab.git(&["show", "--format=%s", "--name-status"]), "Drop\n\nD\tnotes.txt");
}

#[test]
fn lines_for_gitignore_go_to_the_owner_as_one_proposal() {
    let mut lab = Lab::new();
    lab.write(".gitignore", "*.log\r\n.env");
    let propose = |text: &str| call("propose", json!({ "kind": "gitignore", "text": text }));
    lab.replies([
        write(".gitignore", "x"),
        propose("!.env"),
        propose("dist/\n*.log"),
        propose("out/"),
    ]);
    lab.run_as("coder").exits(0);
    assert_has(&lab.results()[0], "call propose with the kind `gitignore`");
    assert_has(&lab.results()[1], "none with `!`");
    assert_eq!(lab.read(".gitignore"), "*.log\r\n.env");
    lab.crewbook(&["approve", &lab.waiting("gitignore")]).exits(0);
    assert_eq!(lab.read(".gitignore"), "*.log\r\n.env\r\ndist/\r\nout/\r\n");
}
