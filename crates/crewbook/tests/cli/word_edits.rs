//! `Edit` on Word documents.

use std::fs;
use std::io::{Cursor, Write};

use crewbook_scripted::{Reply, call, done};
use serde_json::json;

use crate::clients::on_each_client;
use crate::lab::*;

const LEASE: &str = "<h1>Lease</h1><p>Rent is <b>900</b> a month.</p><ol><li>Pay on time.</li>\
    <li>Keep no pets.</li></ol><table><tr><td>Deposit</td><td>two months</td></tr></table><p>End.</p>";

fn office(lab: &Lab, format: &str, file: &str) {
    let mut office = lab.program("soffice");
    let ran = office.args(["--headless", "--convert-to", format, file]).output().unwrap();
    assert!(ran.status.success(), "{ran:?}");
}

fn edit(path: &str, old: &str, new: &str, tracked: bool) -> Reply {
    let input =
        json!({ "file_path": path, "old_string": old, "new_string": new, "tracked": tracked });
    call("Edit", input)
}

#[test]
fn an_edited_document_opens_in_libreoffice_and_can_be_undone() {
    if !have("LibreOffice", on_path("soffice")) {
        return;
    }
    let mut lab = Lab::new();
    lab.write("lease.html", LEASE);
    lab.write("notes.md", "old");
    office(&lab, "docx:MS Word 2007 XML", "lease.html");
    let original = fs::read(lab.path("lease.docx")).unwrap();
    lab.replies([
        read("lease.docx"),
        edit("lease.docx", "is 900 a", "is 950 a", true),
        edit("lease.docx", "two months", "one month", false),
        edit("lease.docx", "no pets.", "no pets.\n3. Be quiet.", true),
        edit("lease.docx", "Deposit | one", "one", false),
        edit("notes.md", "old", "new", true),
        read("lease.docx"),
        done("Changed."),
    ]);
    lab.run_as("writer").exits(0);
    let results = lab.results();
    assert_has(&results[4], "which Edit cannot change");
    assert_has(&results[5], "only a .docx has tracked changes");
    for line in ["Rent is {--900--}{++950++} a month.", "3. {++Be quiet.++}", "Deposit | one month"]
    {
        assert_has(&results[6], line);
    }

    office(&lab, "fodt", "lease.docx");
    let opened = lab.read("lease.fodt");
    assert_eq!(opened.matches("<text:deletion>").count(), 1);
    assert_eq!(opened.matches("<text:insertion>").count(), 2);
    for words in ["Crewbook (writer)", "950", "one month", "Be quiet."] {
        assert_has(&opened, words);
    }

    lab.crewbook(&["undo"]).exits(0);
    assert!(fs::read(lab.path("lease.docx")).unwrap() == original);
}

#[test]
fn a_worker_edits_a_document_through_the_gate() {
    on_each_client(|mut lab, _| {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file("word/document.xml", zip::write::SimpleFileOptions::default()).unwrap();
        write!(zip, "<w:document><w:p><w:r><w:t>Rent is 900.</w:t></w:r></w:p></w:document>")
            .unwrap();
        let original = zip.finish().unwrap().into_inner();
        lab.write("lease.docx", &original);
        lab.script(|request| {
            let edit = |path| {
                let input = json!({ "file_path": path, "old_string": "900", "new_string": "950", "tracked": true });
                call("mcp__crewbook__Edit", input)
            };
            let read = || call("mcp__crewbook__Read", json!({ "file_path": "lease.docx" }));
            nth(request, &[read(), edit("CLAUDE.md"), edit("lease.docx"), read(), done("Changed.")])
        });
        lab.run_as("writer").exits(0);
        let results = lab.results().concat();
        assert_has(&results, "is governed");
        assert_has(&results, "Rent is {--900--}{++950++}.");
        lab.crewbook(&["undo"]).exits(0);
        assert!(fs::read(lab.path("lease.docx")).unwrap() == original);
    });
}
