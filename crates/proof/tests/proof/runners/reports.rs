use super::*;

const JUNIT: &str = r#"<?xml version="1.0"?>
<testsuites><testsuite name="all">
  <testcase classname="Sums" name="a &amp; b" time="0.1"><system-out>error</system-out></testcase>
  <testcase classname="Sums" name="wrong"><failure message="sum">want &lt;42&gt;
     at Sums.wrong(Sums.java:3)</failure></testcase>
  <testcase name="later" file="spec/a.rb"><skipped/></testcase>
  <error message="no database"/>
</testsuite></testsuites>"#;

fn reported(project: &Project, command: &str, report: &str) -> Ran {
    project.check(&Check { report: Some(report.into()), ..Check::new("tests", command) }, &[])
}

#[test]
fn junit_counts_only_what_the_run_wrote() {
    let project = Project::with(&[("made", JUNIT), ("out/old.xml", JUNIT)]);
    let expected =
        ["pass Sums | a & b", "FAIL Sums | wrong", "skip spec/a.rb | later", "FAIL all |"];
    for report in ["out/*.xml", "./out/new.xml", "**/*.xml", "out/"] {
        let ran =
            reported(&project, "rm -f out/new.xml; cp made out/new.xml; date > out/log", report);
        ran.has(0, &expected).says("wrong", &["sum\nwant <42>"]);
    }
    reported(&project, "true", "out/old.xml")
        .has(0, &["FAIL out/old.xml |"])
        .says("out/old.xml", &["wrote no report", "from before"]);
    assert!(project.root().join("out/old.xml").exists());
}

#[test]
fn a_bad_junit_report_fails_and_says_why() {
    for (command, why) in [
        ("head -n 3 made > r.xml", "cut short"),
        ("echo '<a></b>' > r.xml", "not well-formed"),
        ("echo '<html/>' > r.xml", "no <testsuite>"),
        ("ln -s made r.xml", "wrote no report"),
        ("mkfifo r.xml", "wrote no report"),
    ] {
        let project = Project::with(&[("made", JUNIT)]);
        reported(&project, command, "r.xml").has(0, &["FAIL r.xml |"]).says("r.xml", &[why]);
    }
}

#[test]
fn tap_is_held_to_its_plan() {
    let tape = "TAP version 13\n# sums\nok 1 adds\nnot ok 2 carries\n  ---\n    expected: 42\n    \
        actual: 41\n  ...\nok 3 later # SKIP\n\n1..3\n# tests 3\n";
    let nested = "1..2\n    ok 1 - inner\n    1..1\nok 1 - outer # time=3ms\n";
    let project = Project::with(&[("tape", tape), ("nested", nested)]);
    project
        .run("cat tape")
        .has(0, &["pass  | sums > adds", "FAIL  | sums > carries", "skip  | sums > later"])
        .says("sums > carries", &["expected: 42\nactual: 41"]);
    project.run("cat nested").has(0, &["pass  | outer > inner", "pass  | outer", "FAIL . |"]);
}

#[test]
fn an_unknown_runner_keeps_its_output_and_exit_code() {
    let ran = Project::with(&[]).run("echo 'ok then'\necho '✖ sums (2ms)'; exit 7 # why");
    assert_eq!((ran.code, ran.reading.is_complete), (Some(7), false));
    assert_eq!(ran.reading.output, "ok then\n✖ sums (2ms)\n");
    assert_eq!(Vec::from_iter(ran.reading.tests.iter().map(|t| &t.id)), [&TestId::new("", "sums")]);
}

#[test]
fn events_are_read_from_no_other_file_and_stay_plain_text() {
    let event = r#"{"run":"1","event":"test","suite":"s","name":"a\u001b[31m\nb","outcome":"passed","message":""}"#;
    let project = Project::with(&[("event", &format!("not JSON\n{event}\n"))]);
    project.run(r#"cat event >> "$CREWBOOK_REPORT/events""#).has(0, &["pass s | a b"]);
    let linked = project.run(r#"ln -sf "$PWD/event" "$CREWBOOK_REPORT/events""#);
    assert_eq!((linked.code, linked.reading.tests), (Some(0), Vec::new()));
}
