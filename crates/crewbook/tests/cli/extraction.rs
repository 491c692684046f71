//! What surrounds the readers of documents: their process, recognition, outputs and diffs.

use crewbook_scripted::{call, done};
use serde_json::json;

use crate::documents::{docx, page, pdf};
use crate::lab::*;

fn memo(text: &str) -> Vec<u8> {
    docx(&format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"))
}

#[test]
fn other_formats_are_read_and_searched() {
    let mut lab = Lab::new();
    lab.write("a.RTF", r"{\rtf1\ansi Count 10{\super 6} b\'65es.\par}");
    let cells = json!({ "cells": [{ "cell_type": "code", "source": ["bees = \"many\"\n"] }] });
    lab.write("b.ipynb", format!("\u{feff}{cells}"));
    lab.write("c.ipynb", "<<<<<<< ours");
    lab.replies([read("b.ipynb"), read("c.ipynb"), call("Grep", json!({ "pattern": "bees" }))]);
    lab.run_as("researcher").exits(0);
    let results = lab.results();
    assert_has(&results[0], "1\t[cell 1: code]\n2\tbees = \"many\"\n");
    assert_has(&results[1], "<<<<<<< ours");
    assert_has(&results[2], "a.RTF:1:Count 10⁶ bees.\nb.ipynb:2:bees = \"many\"");
    lab.crewbook(&["search", "--in", "documents", "bees"]).says("a.RTF").says("b.ipynb");
}

#[test]
fn a_document_that_runs_out_of_memory_is_reported_and_remembered() {
    if !have("prlimit", on_path("prlimit")) {
        return;
    }
    let lab = Lab::new();
    lab.write("huge.rtf", format!("{{\\rtf1 {}}}", "a\\par ".repeat(2_000_000)));
    lab.write("notes.md", "bees");
    let mut capped = lab.program("prlimit");
    capped.args(["--data=100000000", env!("CARGO_BIN_EXE_crewbook"), "--json", "search", "bees"]);
    let output = capped.output().unwrap();
    assert!(output.status.success());
    let said = String::from_utf8(output.stdout).unwrap();
    assert_has(&said, "notes.md");
    assert_has(&said, "huge.rtf is unreadable: it needs more memory");

    std::fs::rename(lab.path("huge.rtf"), lab.path("moved.rtf")).unwrap();
    let notes = lab.json(&["search", "bees"])["notes"].to_string();
    assert_has(&notes, "moved.rtf is unreadable: it needs more memory");
}

#[cfg(target_os = "linux")]
#[test]
fn the_reader_ends_with_crewbook() {
    use std::io::Write;
    use std::process::Stdio;

    let lab = Lab::new();
    lab.write("long.rtf", format!("{{\\rtf1 {}}}", "a\\par ".repeat(2_000_000)));
    let mut search = lab.spawn(&["search", "bees"]);
    wait_until("the reader starts", || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", search.id())).unwrap();
        let mut names =
            threads.flatten().flat_map(|it| std::fs::read_to_string(it.path().join("comm")));
        names.any(|name| name.trim() == crewbook_folder::document::READER_THREAD)
    });
    search.kill().unwrap();
    search.wait().unwrap();
    lab.assert_no_process_is_left();

    // Nor does it wait for the rest of a request that broke off.
    let mut reader = lab.command(&["__extract"]).stdin(Stdio::piped()).spawn().unwrap();
    reader.stdin.take().unwrap().write_all(b"half").unwrap();
    assert!(!reader.wait().unwrap().success());
}

#[test]
fn pages_are_shown_as_pictures() {
    let mut lab = Lab::new();
    lab.write("a.pdf", pdf(&[page("One"), page("Two"), page("Three")]));
    lab.write("a.txt", "text");
    let look =
        |path, pages| call("Read", json!({ "file_path": path, "pages": pages, "image": true }));
    lab.replies([look("a.pdf", "9"), look("a.txt", "1"), look("a.pdf", "2-7")]);
    lab.run_as("researcher").exits(0).says("read 2 of the 3 pages of a.pdf");
    let results = lab.results();
    assert_has(&results[0], "a.pdf has only 3 pages");
    assert_has(&results[1], "a.txt is not a PDF");
    assert_has(&results[2], "[a.pdf: pictures of pages 2-3 of 3, to the end]");
    assert_eq!(lab.requests().last().unwrap().body.to_string().matches("image/png").count(), 2);
}

#[test]
fn a_scan_is_recognised_and_marked() {
    if !have("tesseract", on_path("tesseract")) {
        return;
    }
    // The word HILL, drawn as rectangles.
    let strokes = "0 0 4 30 re 18 0 4 30 re 0 13 22 4 re 29 0 4 30 re \
                   40 0 4 30 re 40 0 18 4 re 63 0 4 30 re 63 0 18 4 re f";
    let words = [100, 150, 200].map(|left| format!("q 0.5 0 0 0.5 {left} 600 cm {strokes} Q "));
    let mut lab = Lab::new();
    lab.write("scan.pdf", pdf(&[words.concat()]));
    lab.replies([read("scan.pdf"), call("Grep", json!({ "pattern": "HILL" }))]);
    lab.run_as("researcher").exits(0);
    let results = lab.results();
    assert_has(
        &results[0],
        "[page 1: recognised in a picture, so letters and figures may be wrong]\nHILL",
    );
    assert_has(&results[1], "scan.pdf:page 1:HILL");
    assert_has(&results[1], "[may be misread: 1 page of scan.pdf");
}

#[test]
fn an_output_must_open_as_what_its_name_says() {
    for (name, content, fault) in [
        ("out.docx", b"# Brief".to_vec(), Some("its content is of another kind")),
        ("out.XLSX", memo("a"), Some("it is a .docx file")),
        ("out.pdf", b"%PDF-1.4 junk".to_vec(), Some("the PDF is damaged")),
        ("out.png", b"<svg/>".to_vec(), Some("its content is of another kind")),
        ("out.ipynb", b"print(1)".to_vec(), Some("it is not JSON with a list of cells")),
        ("out.docx", memo("a"), None),
        ("out.pdf", pdf(&[String::new()]), None),
    ] {
        let mut lab = Lab::new();
        lab.write(name, content);
        lab.script(|_| done("Made."));
        let ran = lab.crewbook(&["run", "--agent", "writer", "--output", name, "Make it"]);
        match fault {
            Some(fault) => {
                ran.exits(1);
                assert_has(&lab.results()[0], &format!("the output {name} does not open as"));
                assert_has(&lab.results()[0], fault);
            }
            None => drop(ran.exits(0)),
        }
    }
}

#[test]
fn a_diff_shows_a_document_as_text() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write("lease.docx", memo("Rent is 900."));
    lab.write("new", memo("Rent is 950."));
    lab.replies([bash("cp new lease.docx")]);
    let run = lab.json(&["run", "--auto", "--agent", "coder", "Raise it"]);
    let diff = lab.crewbook(&["tasks", "diff", run["task"].as_str().unwrap()]);
    diff.exits(0).says("-Rent is 900.\n+Rent is 950.");
}
