use crewbook_scripted::{done, finish};
use serde_json::{Value, json};

use crate::documents::{docx, page, pdf};
use crate::lab::*;

const TRUE: &str = "Meadows held twice as many bees";
const FALSE: &str = "Meadows held half as many bees";

/// The bibliography was exported on another machine.
fn with_sources(lab: Lab) -> Lab {
    let second = "Meadows held twice as many bees, in all 14 plots, as the lawns did.";
    lab.write("papers/Moss 2019.pdf", pdf(&[page("We counted bees."), page(second)]));
    lab.write(
        "refs.bib",
        "@article{moss2019, author = {Moss, A. and Reed, B.}, title = {Bees and lawns}, year = {2019},
          file = {Full Text:/Users/ann/Zotero/storage/AB12/Moss 2019.pdf:application/pdf}}",
    );
    lab
}

fn rules(verified: &Value) -> Vec<(&str, u64)> {
    let findings = verified["findings"].as_array().unwrap().iter();
    findings
        .map(|found| (found["rule"].as_str().unwrap(), found["line"].as_u64().unwrap_or(0)))
        .collect()
}

#[test]
fn a_refusal_shows_the_passage_and_the_run_counts_every_quotation() {
    let mut lab = with_sources(Lab::new());
    let last = "\"Meadows held twice as many bees … as the lawns did\" (Moss & Reed, 2019, p. 2).\n\n\
                \"Wasps are quite another matter\" (Stone, 2001).\n\n\
                \"Hives are warm in winter\" (https://example.org/hives).";
    let drafts =
        [&format!("\"{FALSE}\" (Moss & Reed, 2019, p. 2)."), "Bees thrive [@mos2019].", last];
    lab.replies(drafts.iter().flat_map(|draft| [write("brief.md", draft), done("Written.")]));
    let report = lab.crewbook(&["run", "--agent", "writer", "--json", "Write."]).exits(0).json();
    for said in ["brief.md:1: ", TRUE, "on page 2"] {
        assert_has(&lab.results()[1], said);
    }
    assert_has(&lab.results()[3], "Did you mean `moss2019`?");
    assert_eq!(report["quotations"], json!({ "found": 1, "refused": 0, "not_checked": 2 }));
    for said in ["in all 14 plots", "no bibliography has a work", "1 quotation unverified"] {
        assert_has(&report["tasks"][0]["notes"].to_string(), said);
    }
}

#[test]
fn each_kind_of_output_is_checked() {
    for (name, form) in [
        ("a.docx", "\"WORDS\" (Moss & Reed, 2019)."),
        ("a.pdf", "\"WORDS\" (Moss & Reed, 2019)."),
        ("a.tex", "``WORDS'' \\cite{moss2019}."),
        ("a.html", "<p>“WORDS” (Moss &amp; Reed, 2019).</p>"),
        ("a.yaml", "- quotation: WORDS\n  source: papers/Moss 2019.pdf\n"),
        ("a.json", r#"[{"quotation": "WORDS", "source": "papers/Moss 2019.pdf"}]"#),
        ("a.csv", "quotation,source\nWORDS,papers/Moss 2019.pdf\n"),
    ] {
        let mut lab = with_sources(Lab::new());
        lab.replies([
            write(name, &form.replace("WORDS", FALSE)),
            done("Written."),
            finish("blocked", "No."),
        ]);
        lab.run_as("writer").exits(1);
        assert_has(&lab.results()[1], "those words are not in it");
    }
}

#[test]
fn a_task_answers_only_for_what_it_added() {
    let mut lab = with_sources(Lab::new());
    let old = format!("\"{FALSE}\" [@moss2019], and more [@gone].\n");
    lab.write("draft.md", &old);
    let new = format!("\"{TRUE}\" [@moss2019].\n\n{old}");
    lab.replies([read("draft.md"), write("draft.md", &new), done("Added.")]);
    lab.run_as("writer").exits(0).says("1 quotation found in the sources cited, 0 refused, 0 not");
}

#[test]
fn a_coders_quoted_strings_make_no_noise() {
    let mut lab = Lab::new();
    lab.replies([
        write("app.py", "print(\"hello there my friend\")\n"),
        write("tests/case.md", "\"words that are nowhere\" (missing.txt)\n"),
        write("strings.json", r#"{"quote": "words that are nowhere", "source": "missing.txt"}"#),
        write("README.md", "Press \"Save and go on\" to leave, and thank [@ann].\n"),
        done("In app.py, \"the old greeting text\" is gone, as is \"no such file here\" (config.json)."),
    ]);
    let report = lab.crewbook(&["run", "--agent", "coder", "--json", "Greet."]).json();
    assert_eq!(report["status"], "done", "{report}");
    assert!(!report["tasks"].to_string().contains("quotation") && report["quotations"].is_null());
}

#[test]
fn a_refusal_shows_nothing_that_the_agent_may_not_read() {
    let mut lab = Lab::new();
    lab.profile("narrow", "tools: Read(open/**), Write");
    lab.write("closed/pay.txt", "The director is paid nine apples a day.");
    lab.replies([done("\"The director is paid ten apples\" (closed/pay.txt)")]);
    let ran = lab.run_as("narrow").exits(0).says("this agent may not read it");
    assert!(!ran.stdout.contains("nine"));
}

#[test]
fn verify_needs_no_team_and_leaves_none() {
    let lab = with_sources(Lab::empty());
    lab.write(
        "good.docx",
        docx(&format!("<w:p><w:r><w:t>“{TRUE}” (Moss &amp; Reed, 2019, p. 2).</w:t></w:r></w:p>")),
    );
    lab.write("open.md", "# Title\n\n\"Wasps are quite another matter\" (Stone, 2001).\n\nThere were 41 plots [@moss2019].\n");
    lab.write("bad.md", format!("\"{TRUE}\" [@moss2019, p. 1].\n"));
    lab.crewbook(&["verify", "good.docx"]).exits(0).says("proved · 1 quotation found");

    let open = lab.crewbook(&["verify", "--json", "good.docx", "open.md"]).exits(3).json();
    assert_eq!(open["verdict"], "doubtful");
    assert_eq!(rules(&open), [("not-checked", 3), ("missing-number", 5)]);
    assert_eq!(open["counts"], json!({ "found": 1, "refused": 0, "not_checked": 1 }));
    assert_eq!(open["quotations"][0]["source"], "papers/Moss 2019.pdf");
    assert_eq!(open["quotations"][0]["passage"]["page"]["position"], 2);

    let bad = lab.crewbook(&["verify", "--json", "bad.md", "gone.md"]).exits(1).json();
    assert_eq!(rules(&bad), [("refused", 1), ("unreadable", 0)]);
    lab.crewbook(&["verify", "gone.md"]).exits(2).says("there is no such file");
    assert!(!lab.path("crew").exists());
}

#[test]
fn verify_follows_a_bibliography_out_of_the_project_and_an_agent_does_not() {
    let mut lab = Lab::new();
    let paper = lab.home().join("moss.txt");
    std::fs::write(&paper, TRUE).unwrap();
    lab.write(
        "refs.bib",
        format!("@book{{moss, title = {{Bees}}, file = {{{}}}}}", paper.display()),
    );
    lab.replies([write("a.md", &format!("\"{TRUE}\" [@moss]")), done("Written.")]);
    lab.run_as("writer").exits(0).says("outside the project");
    lab.crewbook(&["verify", "a.md"]).exits(0).says("1 quotation found");
}

#[test]
fn a_source_that_is_unclear_or_too_long_is_not_checked() {
    let lab = Lab::empty();
    lab.write("one/same.txt", TRUE);
    lab.write("two/same.txt", TRUE);
    lab.write("long.txt", "bees ".repeat(2_200_000));
    lab.write(
        "a.md",
        ["same.txt", "long.txt", "a.md"].map(|name| format!("\"{TRUE}\" ({name})\n\n")).concat(),
    );
    let ran = lab.crewbook(&["verify", "a.md"]).exits(3).says("3 not checked");
    ran.says("several files have that name").says("limit of 10 MB").says("the document itself");
}

#[test]
fn the_page_stands_alone_and_replaces_no_draft() {
    let lab = Lab::empty();
    lab.write("notes.txt", format!("<script>alert(1)</script> {TRUE}."));
    lab.write("a.md", format!("\"{TRUE}\" (notes.txt)\n\n\"{FALSE}\" (notes.txt)\n"));
    lab.crewbook(&["verify", "a.md", "--html", "page.html"]).exits(1);
    let page = lab.read("page.html");
    for part in
        [&format!("<mark>{TRUE}</mark>"), FALSE, "those words are not in it", "&lt;script&gt;"]
    {
        assert_has(&page, part);
    }
    assert!(!page.contains("<script") && !page.contains("<link"));
    lab.crewbook(&["verify", "--html", "a.md", "notes.txt"]).exits(2).says("would replace a.md");
    assert_has(&lab.read("a.md"), FALSE);
}
