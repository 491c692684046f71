use std::io::{Cursor, Write};

use crewbook_scripted::{call, done};
use serde_json::json;

use crate::lab::*;

/// A PDF with this content stream on each page. Each page also has a form, `/Loop`, that draws itself.
pub(crate) fn pdf(pages: &[String]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|at| format!("{} 0 R ", 5 + 2 * at)).collect();
    let resources = "/Resources << /Font << /F 3 0 R >> /XObject << /Loop 4 0 R >> >>";
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
        "<< /Subtype /Form /Length 8 >>\nstream\n/Loop Do\nendstream".to_owned(),
    ];
    for content in pages {
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] {resources} /Contents {} 0 R >>",
            objects.len() + 2
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), String::new());
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    format!(
        "{file}xref\n0 {size}\n0000000000 65535 f \n{table}trailer\n<< /Size {size} /Root 1 0 R \
         >>\nstartxref\n{start}\n%%EOF"
    )
    .into_bytes()
}

pub(crate) fn page(text: &str) -> String {
    format!("BT /F 12 Tf 50 700 Td ({text}) Tj ET")
}

pub(crate) fn docx(body: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("word/document.xml", zip::write::SimpleFileOptions::default()).unwrap();
    write!(zip, "<w:document xmlns:w=\"w\"><w:body>{body}</w:body></w:document>").unwrap();
    zip.finish().unwrap().into_inner()
}

fn library() -> Lab {
    let lab = Lab::new();
    lab.write(
        "Report.PDF",
        pdf(&[
            page("Bees like native flowers."),
            String::new(),
            page("Lawns had half as many bees."),
        ]),
    );
    lab.write("scan.pdf", pdf(&[String::new()]));
    lab.write(
        "odd.pdf",
        pdf(&["/Loop Do".into(), "BT /Missing 9 Tf (x) Tj ET".into(), page("Sound page.")]),
    );
    lab.write("torn.pdf", "%PDF-1.4\njunk");
    let cell = |text| format!("<w:tc><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>");
    let table = format!("<w:tbl><w:tr>{}{}</w:tr></w:tbl>", cell("a"), cell("b"));
    lab.write(
        "memo.docx",
        docx(&format!(
            "<w:p><w:r><w:t>Be</w:t></w:r><w:del><w:delText>x</w:delText></w:del><w:r><w:t>es \
             &amp; wasps</w:t></w:r></w:p>{table}"
        )),
    );
    lab
}

#[test]
fn read_and_grep_see_into_pdf_and_docx() {
    let mut lab = library();
    lab.replies([
        call("Read", json!({ "file_path": "Report.PDF", "pages": "2-3" })),
        call("Read", json!({ "file_path": "Report.PDF", "pages": 9 })),
        read("scan.pdf"),
        read("odd.pdf"),
        read("memo.docx"),
        read("report.pdf.txt"),
        call("Grep", json!({ "pattern": "bees", "-i": true, "glob": "*.{PDF,pdf,docx}" })),
    ]);
    let ran = lab.run_as("researcher").exits(0).says("read 2 of the 3 pages of Report.PDF");
    assert!(!ran.stderr.contains("panicked"));
    insta::assert_snapshot!(lab.results().join("\n---\n"), @r"
    [page 2 is unreadable: it is a scan, or blank]
    [page 3]
    Lawns had half as many bees.
    [Report.PDF: pages 2-3 of 3, to the end]
    ---
    Report.PDF has only 3 pages.
    ---
    scan.pdf is unreadable: no page has text that can be extracted, so it is probably a scan. Read its `pages` with `image`, or install tesseract
    ---
    [page 1 is unreadable: it is a scan, or blank]
    [page 2]
    x
    [page 3]
    Sound page.
    [odd.pdf: pages 1-3 of 3, to the end]
    ---
    1	Bees & wasps
    2	| a | b |
    3	| --- | --- |
    [memo.docx: lines 1-3 of 3, to the end]
    ---
    report.pdf.txt does not exist. Did you mean Report.PDF?
    ---
    Report.PDF:page 1:Bees like native flowers.
    Report.PDF:page 3:Lawns had half as many bees.
    memo.docx:1:Bees & wasps
    [not searched: 1 page of Report.PDF, scanned or blank]
    [not searched: 1 page of odd.pdf, scanned or blank]
    [not searched: scan.pdf is unreadable: no page has text that can be extracted, so it is probably a scan. Read its `pages` with `image`, or install tesseract]
    [not searched: torn.pdf is unreadable: the PDF is damaged]
    ");
}

#[test]
fn long_text_comes_in_parts() {
    let mut lab = Lab::new();
    lab.write("long.txt", "line\n".repeat(5000));
    lab.replies([
        read("long.txt"),
        call("Read", json!({ "file_path": "long.txt", "offset": 4001 })),
    ]);
    lab.run_as("writer").exits(0).says("read 3000 of the 5000 lines of long.txt");
    assert!(
        lab.results()[0]
            .ends_with(r#"[long.txt: lines 1-2000 of 5000. Go on with {"offset":2001}]"#)
    );
}

#[test]
fn a_quotation_must_be_in_its_source_and_on_its_page() {
    let mut lab = library();
    let drafts = [
        "\"Lawns had twice as many bees\" (Report.PDF, p. 3)",
        "\"Lawns had half as many bees\" (Report.PDF, p. 1)",
        "\"Lawns had half as many bees\" (Invented.pdf, p. 3)",
        "“Lawns had half as many bees” (Report.PDF, p. 3), and\n\n> Bees & wasps, a\n> — memo.docx",
    ];
    lab.replies(drafts.iter().flat_map(|draft| [write("brief.md", draft), done("Written.")]));
    lab.run_as("researcher").exits(0).says("2 quotations found in the sources cited");
    for (at, reason) in [
        (1, "those words are not in it"),
        (3, "it is on page 3, not on page 1"),
        (5, "there is no such file"),
    ] {
        assert_has(&lab.results()[at], reason);
    }
}

#[test]
fn no_result_counts_as_read_unless_the_agent_can_see_it() {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "[models.\"anthropic:scripted\"]\ncontext = 12000");
    lab.write("cafe\u{301}.txt", "some words\n".repeat(200));
    lab.replies([(0..19).fold(read("café.txt"), |reply, _| {
        reply.and("Read", json!({ "file_path": "café.txt" }))
    })]);
    lab.run_as("writer").exits(0);
    let seen = lab.results()[0].matches("to the end]").count();
    assert!((1..20).contains(&seen) && lab.events("called").len() == seen, "{seen}");
}
