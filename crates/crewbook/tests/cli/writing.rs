//! `Write` to the name of a document.

use std::fs;

use crewbook_folder::document::Picture;
use crewbook_scripted::{call, done};
use serde_json::json;

use crate::clients::on_each_client;
use crate::lab::*;

const BRIEF: &str = "# Zażółć gęślą\n\nΚαλημέρα, Привет.[^a] Keep <w:b/> & (this) as text.\n\n\
    3. third\n   - inner\n\n| Site | Bees |\n|---|--:|\n| Lawn | 41 |\n\n![A red square](red.png)\n\n\
    [^a]: Counted in June.\n";

fn bytes(lab: &Lab, path: &str) -> Vec<u8> {
    fs::read(lab.path(path)).unwrap()
}

#[test]
fn other_programs_open_what_is_written() {
    if !have("LibreOffice and pdftotext", on_path("soffice") && on_path("pdftotext")) {
        return;
    }
    let mut lab = Lab::new();
    lab.write("out/red.png", Picture::swatch([200, 0, 0]));
    lab.replies([write("out/word.DOCX", BRIEF), write("out/brief.pdf", BRIEF)]);
    lab.run_as("writer").exits(0);
    let convert = ["--headless", "--convert-to", "pdf", "--outdir", "out", "out/word.DOCX"];
    assert!(lab.program("soffice").args(convert).output().unwrap().status.success());
    for pdf in ["out/word.pdf", "out/brief.pdf"] {
        let read = lab.program("pdftotext").args(["-layout", pdf, "-"]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&read.stderr), "");
        let text = String::from_utf8(read.stdout).unwrap();
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        for part in [
            "Zażółć gęślą Καλημέρα, Привет.1 Keep <w:b/> & (this) as text.",
            "3. third – inner Site Bees Lawn 41 A red square 1 Counted in June. 1",
        ] {
            assert_has(&text, part);
        }
    }
}

#[test]
fn only_a_document_that_is_as_write_left_it_is_replaced() {
    let mut lab = Lab::new();
    lab.write("old.docx", "# Saved as text\n");
    lab.replies([write("a.docx", "One\n"), write("b.docx", "One\n"), write("b.pdf", "One\n")]);
    lab.run_as("writer").exits(0);
    lab.append("b.docx", " ");
    lab.append("b.pdf", "\n% signed\n");
    lab.write("lease", bytes(&lab, "a.docx"));
    let before = lab.files("");
    let names = ["a.docx", "old.docx", "b.docx", "b.pdf", "lease"];
    let calls = names.into_iter().flat_map(|name| [read(name), write(name, "Two\n")]);
    lab.replies(calls.chain([write("sums.xlsx", "a,b\n"), read("a.docx")]));
    lab.run_as("writer");
    let results = lab.results();
    assert_has(&results[5], "Change a passage with Edit, or write to a new name.");
    assert_has(&results[7], "Write would flatten it");
    assert_has(&results[9], "which Write would flatten");
    assert_has(&results[10], "Write a .csv");
    assert_has(&results[11], "Two");
    assert!(bytes(&lab, "old.docx").starts_with(b"PK") && !lab.path("sums.xlsx").exists());
    lab.crewbook(&["undo"]).exits(0);
    assert!(lab.files("") == before);
}

#[test]
fn what_cannot_be_set_is_named_and_nothing_is_written() {
    let mut lab = Lab::new();
    let outside = lab.home().join("private.png");
    fs::write(&outside, Picture::swatch([0, 0, 0])).unwrap();
    std::os::unix::fs::symlink(&outside, lab.path("link.png")).unwrap();
    lab.replies([
        write("a.pdf", "Sum: 合\n"),
        write("a.docx", &format!("![]({})\n", outside.display())),
        write("a.docx", "![](link.png)\n"),
        write("web.docx", "![Chart](http://127.0.0.1:9/chart.png)\n"),
    ]);
    lab.run_as("writer");
    let results = lab.results();
    assert_has(&results[0], "lack 合 (U+5408)");
    assert_has(&results[1], "no such file that you may read");
    assert_has(&results[2], "no such file that you may read");
    assert_has(&results[3], "are not fetched");
    assert!(!lab.path("a.pdf").exists() && !lab.path("a.docx").exists());
}

#[test]
fn a_reference_that_cannot_be_used_is_not_passed_over() {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "[documents]\nreference = \"house.docx\"\n");
    for said in ["house.docx", "is unusable"] {
        lab.replies([write("a.docx", "Text\n")]);
        lab.run_as("writer");
        assert_has(&lab.results()[0], said);
        assert!(!lab.path("a.docx").exists());
        lab.write("house.docx", "not Word");
    }
}

#[test]
fn a_worker_is_sent_to_crewbooks_own_write() {
    on_each_client(|mut lab, _| {
        let served = json!({ "file_path": "b.docx", "content": "# Brief\n" });
        lab.script(move |request| {
            let served = call("mcp__crewbook__Write", served.clone());
            nth(request, &[write("a.docx", "# Brief\n"), served, done("Wrote it.")])
        });
        lab.run_as("writer").exits(0);
        assert!(!lab.path("a.docx").exists() && bytes(&lab, "b.docx").starts_with(b"PK"));
        lab.crewbook(&["undo"]).exits(0);
        assert!(!lab.path("b.docx").exists());
    });
}

#[test]
fn keys_become_citations_in_the_owner_s_style() {
    let entry = "@book{lee2021, author = {Lee, Ann}, year = 2021, title = {Bees <b> & more}, \
        publisher = {Pine}, file = {Text:files/1/lee.txt:text/plain}}";
    for (setting, citation, reference) in [
        ("", "Bees rest (Lee, 2021, p. 3).", "Lee, A. (2021)."),
        ("[documents]\ncitation_style = \"chicago-notes\"\n", "(Pine, 2021), 3.", "Lee, Ann."),
    ] {
        let mut lab = Lab::new();
        lab.append("crew/crew.toml", format!("\n{setting}"));
        lab.write("lit/library.bib", entry);
        lab.write("lit/files/1/lee.txt", "Bees rest.\n");
        lab.replies([
            read("lit/files/1/lee.txt"),
            write("wrong.docx", "Bees rest [@lee2012].\n"),
            write("a.docx", "Bees rest [@lee2021, p. 3].\n"),
            read("a.docx"),
        ]);
        lab.run_as("writer");
        assert_has(&lab.requests()[0].system(), "- @lee2021: Bees");
        let results = lab.results();
        assert_has(&results[0], "Cite this source as [@lee2021]");
        assert_has(&results[1], "no bibliography has @lee2012 (the nearest key is @lee2021)");
        assert_has(&results[1], "add an entry to a .bib file");
        assert!(!lab.path("wrong.docx").exists());
        for part in [citation, reference, "& "] {
            assert_has(&results[3].replace('\u{a0}', " "), part);
        }
    }
}
