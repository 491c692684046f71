//! What the file tools keep of the owner's files, and what they keep from agents.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use crewbook_scripted::call;
use serde_json::json;

use crate::lab::*;

#[test]
fn a_file_keeps_its_form_and_its_other_names_through_a_write_and_an_undo() {
    let mut lab = Lab::new();
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    lab.write("app.rc", utf16("\u{feff}café\r\nold\r\n"));
    fs::hard_link(lab.path("app.rc"), lab.path("copy.rc")).unwrap();
    let before = lab.files("");
    lab.replies([read("app.rc"), write("app.rc", "café\nnew\n")]);
    lab.run_as("writer").exits(0);
    assert_has(&lab.results()[0], "1\tcafé\n2\told\n");
    assert_has(&lab.results()[0], "encoding seems to be UTF-16LE");
    assert_eq!(fs::read(lab.path("copy.rc")).unwrap(), utf16("\u{feff}café\r\nnew\r\n"));
    lab.crewbook(&["undo"]).exits(0);
    assert_eq!(lab.files(""), before);
}

#[test]
fn a_file_is_not_replaced_unread() {
    let mut lab = Lab::new();
    lab.write("list.txt", "one\n");
    lab.write("empty.txt", "");
    let edit = json!({ "file_path": "list.txt", "old_string": "one", "new_string": "1" });
    lab.replies([
        write("list.txt", "two\n"),
        call("Edit", edit),
        write("list.txt", "two\n"),
        write("empty.txt", "first\n"),
        write("empty.txt", "second\n"),
    ]);
    lab.run_as("writer").exits(0);
    for refused in [0, 2] {
        assert_has(&lab.results()[refused], "you have not read it");
    }
    assert_eq!(["list.txt", "empty.txt"].map(|path| lab.read(path)), ["1\n", "second\n"]);
}

#[test]
fn a_new_file_follows_the_umask() {
    let mut lab = Lab::new();
    lab.replies([write("private.md", "Mine.\n")]);
    let script = format!("umask 077; exec '{BINARY}' run --agent writer 'Write it.'");
    assert!(lab.program("sh").args(["-c", &script]).status().unwrap().success());
    assert_eq!(lab.path("private.md").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn dotenv_files_are_for_checks_alone_until_the_owner_shows_them() {
    let Some(mut lab) = Lab::confined() else { return };
    for path in [".env", "web/.env.local", "keys.txt"] {
        lab.write(path, "KEY=made-up\n");
    }
    symlink("../keys.txt", lab.path("web/.env")).unwrap();
    lab.write(".env.example", "KEY=sample\n");
    lab.append("crew/crew.toml", "[[checks]]\nname = 'keys'\ncommand = 'grep -q made-up .env'\n");
    let mut calls = vec![
        read(".env"),
        read("web/.env"),
        call("Grep", json!({ "pattern": "KEY", "glob": ".env*" })),
        bash("cat web/.env.local"),
        write("a.txt", "A change, so that the check runs.\n"),
    ];
    // Landlock alone cannot hide a file of the project from a command that finds it by itself.
    if lab.json(&["doctor"])["sandbox"]["level"] != "landlock" {
        calls.push(bash("for f in .e*v web/.e*; do cat $f; done"));
    }
    let run = ["run", "--auto", "--trust", "--agent", "coder", "Look."];
    lab.replies(calls);
    lab.crewbook(&run).exits(0);
    let told = lab.results().concat();
    assert!(told.contains("KEY=sample") && !told.contains("KEY=made-up"), "{told}");
    assert!(!lab.events("checked").is_empty());

    let shown = lab.read("crew/crew.toml").replace("hide_dotenv = true", "hide_dotenv = false");
    lab.write("crew/crew.toml", shown);
    lab.replies([read(".env")]);
    lab.crewbook(&run).exits(0);
    assert_has(&lab.results()[0], "KEY=made-up");
}
