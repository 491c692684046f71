//! The starter workflow `translate-and-review`.

use std::fs;
use std::path::Path;

use crewbook_scripted::{ReceivedRequest, Reply, done, finish};
use serde_json::json;

use crate::lab::*;

const MEMORY: &str = "crew/projects/translation/memory.tmx";
const GLOSSARY: &str = "\u{feff}English;Polish\r\nagreement;umowa\r\ntenant;najemca\r\n";
const LEASE: &str = "# Agreements\n\nThe tenant pays **1,250.50** each month under [the rules](rules.md).[^1]\n\n\
    | Item | Days |\n|---|---|\n| Notice | 30 |\n\n[^1]: The tenant signs both agreements.\n";
const POLISH: [(&str, &str); 11] = [
    ("Agreements", "Umowy"),
    ("The tenant pays", "Najemca płaci"),
    ("1,250.50", "1 250,50"),
    ("each month under", "co miesiąc według"),
    ("each week under", "co tydzień według"),
    ("the rules", "zasad"),
    ("Item", "Pozycja"),
    ("Days", "Dni"),
    ("Notice", "Wypowiedzenie"),
    ("The tenant signs", "Najemca podpisuje"),
    ("both agreements", "każdą z umów"),
];

fn polish(text: &str) -> String {
    POLISH.iter().fold(text.to_owned(), |text, (english, polish)| text.replace(english, polish))
}

fn segments(request: &ReceivedRequest) -> String {
    let task = request.task();
    task.split_once("The segments:\n").unwrap().1.split("\n\n").next().unwrap().to_owned()
}

/// One reply, which writes the segments as `translate` gives them and finishes.
fn translated(request: &ReceivedRequest, translate: impl Fn(&str) -> String) -> Reply {
    let task = request.task();
    let file = task.split_once("Write `").unwrap().1.split('`').next().unwrap();
    let debrief = json!({ "task": "t", "discovered": "d", "patterns": "p", "next_time": "n" });
    write(file, &translate(&segments(request)))
        .and("finish", json!({ "signal": "done", "summary": "Translated.", "debrief": debrief }))
}

fn faultless(request: &ReceivedRequest) -> Reply {
    match request.agent().as_str() {
        "writer" => translated(request, polish),
        _ => done(r#"{"errors": []}"#),
    }
}

fn lab(script: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static) -> Lab {
    let mut lab = Lab::new();
    lab.write("in.md", LEASE);
    lab.write("terms.csv", GLOSSARY);
    lab.script(script);
    lab
}

fn translate(lab: &Lab, source: &str, output: &str) -> Ran {
    let (source, output) = (format!("SOURCE_FILE={source}"), format!("OUTPUT_FILE={output}"));
    let values = [&source, &output, "LANGUAGE=Polish", "GLOSSARY=terms.csv"];
    lab.crewbook(&[&["workflow", "run", "translate-and-review"][..], &values].concat())
}

#[test]
fn libreoffice_opens_the_translation_and_another_program_reads_the_memory() {
    let toolkit = std::env::var_os("CREWBOOK_TEST_TRANSLATE_TOOLKIT");
    if !have("LibreOffice and translate-toolkit", on_path("soffice") && toolkit.is_some()) {
        return;
    }
    let lab = lab(faultless);
    let office = |lab: &Lab, format: &str, file: &str| {
        let ran =
            lab.program("soffice").args(["--headless", "--convert-to", format, file]).output();
        assert!(ran.unwrap().status.success());
    };
    lab.write("in.fodt", include_str!("lease.fodt"));
    office(&lab, "docx", "in.fodt");
    translate(&lab, "in.docx", "out.docx").exits(0).says("MQM score 100.0");
    assert_eq!(lab.requests().len(), 2);

    office(&lab, "fodt", "out.docx");
    let opened = lab.read("out.fodt");
    let within = |tag: &str| {
        let (_, rest) = opened.split_once(&format!("<{tag}")).unwrap();
        rest.split_once(&format!("</{tag}>")).unwrap().0
    };
    assert_has(within("text:note-body"), "Najemca podpisuje każdą z umów.");
    assert_has(within("table:table"), "Wypowiedzenie");
    assert_has(within("text:a"), "https://example.org/rules");
    assert_has(within("text:a"), "zasad");
    assert_has(&opened, ">1 250,50</text:span>");

    let script = "import sys; from translate.storage.tmx import tmxfile\n\
                  for unit in tmxfile.parsefile(sys.argv[1]).units: print(unit.source, '=', unit.target)";
    let python = Path::new(&toolkit.unwrap()).join("bin/python");
    let read =
        lab.program(python.to_str().unwrap()).args(["-Xutf8", "-c", script, MEMORY]).output();
    let units = String::from_utf8(read.unwrap().stdout).unwrap();
    assert_eq!(units.lines().count(), 6, "{units}");
    assert_has(
        &units,
        "each month under the rules. = Najemca płaci 1 250,50 co miesiąc według zasad.",
    );
}

#[test]
fn what_is_known_needs_no_model_and_what_is_near_is_offered() {
    let lab = lab(faultless);
    translate(&lab, "in.md", "out.md").exits(0).says("6 added to the memory");
    assert_eq!(lab.read("out.md"), polish(LEASE));
    assert_has(&lab.read("out.md.bilingual.md"), "| 5 | Notice | Wypowiedzenie | new |  |");

    translate(&lab, "in.md", "again.md").exits(0).says("6 segments, 6 from the memory");
    assert_eq!((lab.read("again.md"), lab.requests().len()), (polish(LEASE), 2));

    lab.write("in.md", LEASE.replace("month", "week"));
    translate(&lab, "in.md", "out.md").exits(0).says("5 from the memory");
    let request = &lab.requests()[2];
    assert_eq!(segments(request).lines().count(), 1);
    assert_has(&request.task(), "co miesiąc według");
    assert_has(&lab.read("out.md"), "co tydzień");

    // A match that goes against today's glossary is not reused.
    lab.write("terms.csv", "notice,termin");
    translate(&lab, "in.md", "out.md")
        .exits(3)
        .says("the glossary gives \"termin\" for \"notice\"");
    lab.crewbook(&["approve", &lab.waiting("blocker")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    assert_has(&lab.read("out.md"), "Wypowiedzenie");
}

#[test]
fn only_faulty_segments_go_back_and_the_score_is_crewbooks() {
    let lab = lab(|request| {
        let error = |segment: usize, severity: &str| {
            let error = json!({ "segment": segment, "category": "accuracy", "severity": severity, "note": "Say a|b." });
            done(&json!({ "errors": [error] }).to_string())
        };
        match (request.agent().as_str(), segments(request)) {
            ("writer", _) if !request.is_follow_up() => translated(request, |segments| {
                let faulty = polish(segments).replace("250,50", "250,05").replace("<3/>", "");
                faulty.replace("z umów", "z ofert").replace("[4] Dni", "")
            }),
            ("writer", _) => translated(request, polish),
            (_, segments) if segments.starts_with("[5]") => error(5, "minor"),
            _ if request.task().contains("no JSON object") => error(5, "major"),
            _ => done("Faithful."),
        }
    });
    translate(&lab, "in.md", "out.md").exits(0).says("MQM score 95.0, with 1 error in 20 words");
    assert_eq!(lab.agents(), ["writer", "writer", "reviewer", "reviewer", "writer", "reviewer"]);
    let repair = &lab.requests()[1];
    assert_eq!(segments(repair).lines().count(), 3);
    for fault in [
        "[2] the tag <3/> is missing; the number 1,250.50 is missing",
        "[4] it is missing",
        "[6] the glossary gives \"umowa\" for \"agreement\"",
    ] {
        assert_has(&repair.task(), fault);
    }
    assert_eq!(lab.read("out.md"), polish(LEASE));
    assert_has(
        &lab.read("out.md.bilingual.md"),
        r"| minor accuracy: Say a\|b.; (earlier draft) major",
    );
    assert!(!lab.read(MEMORY).contains("Wypowiedzenie"));
    lab.crewbook(&["undo"]).exits(0);
    assert!(!lab.path("out.md").exists() && !lab.path(MEMORY).exists());
}

#[test]
fn a_long_document_goes_in_parts_and_one_that_fails_wastes_no_other() {
    let mut lab = lab(|request| match request.task().contains("clause 0 ") {
        true => finish("blocked", "No."),
        false => faultless(request),
    });
    let clause = |number| format!("The tenant pays clause {number} {}\n\n", "x".repeat(200));
    let page: String = (0..120).map(clause).collect();
    lab.write("in.md", &page);
    translate(&lab, "in.md", "out.md").exits(1);
    assert!(!lab.path("out.md").exists());
    lab.script(faultless);
    translate(&lab, "in.md", "out.md").exits(0).says("120 segments, 69 from the memory");
    assert_eq!(lab.read("out.md"), polish(&page));
}

#[test]
fn bad_input_is_named_before_any_model_call() {
    for (file, content, source, why) in [
        ("terms.csv", "English,German\na,b", "in.md", "terms.csv: it has no column for Polish"),
        (MEMORY, "<tmx><body>", "in.md", "memory.tmx: it is no TMX file"),
        ("in.docx", "Saved as text", "in.docx", "in.docx: the .docx is damaged"),
        ("in.md", "```\ncode\n```", "in.md", "in.md: it has no text to translate"),
        ("out.md", "Mine", "out.md", "would replace out.md"),
    ] {
        let lab = lab(faultless);
        lab.write(file, content);
        translate(&lab, source, &source.replace("in.", "out.")).exits(1).says(why);
        assert_eq!(fs::read_to_string(lab.path(file)).unwrap(), content);
        assert!(lab.requests().is_empty());
    }
    translate(&lab(faultless), "in.md", "out.docx").exits(2).says("GLOSSARY is only for");
}

#[test]
fn a_teams_older_page_still_has_its_agent_write_the_whole_file() {
    let lab = lab(|request| match request.agent().as_str() {
        "writer" => nth(request, &[write("out.md", "Umowy")]),
        _ => done("Faithful."),
    });
    let page = "crew/workflows/translate-and-review.md";
    lab.workflow(
        &lab.read(page)
            .split_once("## Steps")
            .unwrap()
            .1
            .replace("   - Translate into: [LANGUAGE]\n", ""),
    );
    let values = ["SOURCE_FILE=in.md", "LANGUAGE=Polish", "OUTPUT_FILE=out.md"];
    lab.crewbook(&[&["workflow", "run", "flow"][..], &values].concat()).exits(0);
    assert_eq!(lab.read("out.md"), "Umowy");
}

#[test]
fn each_file_of_a_folder_is_translated_into_one_memory() {
    let lab = lab(faultless);
    lab.write("en/a.md", "Notice");
    lab.write("en/b.md", "Days");
    lab.workflow(
        "1. Writer writes `pl/[FILE_NAME].md`.\n   - For each: `en/*.md`\n   - Translate into: pl\n   \
         - Review: Reviewer",
    );
    lab.crewbook(&["workflow", "run", "flow", "GLOSSARY=terms.csv"]).exits(0).says("2 of 2 files");
    assert_eq!([lab.read("pl/a.md"), lab.read("pl/b.md")], ["Wypowiedzenie", "Dni"]);
    assert_eq!(lab.read(MEMORY).matches("<tu ").count(), 2);
}
