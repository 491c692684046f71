//! One entry point for each parser that reads text from outside. Each takes any text, and panics
//! only if the parser breaks a promise. The ordinary tests call them too.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crewbook_folder::config::Check;
use crewbook_folder::owner::Owner;
use crewbook_folder::profile::{Profile, Tier};
use crewbook_folder::roster::Roster;
use crewbook_folder::workflow::{Team, WorkflowFile};
use crewbook_folder::{Project, front_matter, starter};
use crewbook_gate::sandbox::Level;
use crewbook_gate::shell::Script;
use crewbook_gate::{Action, Agent, PathResolver, Scope, Verdict, decide};
use crewbook_memory::brain::Signature;
use crewbook_proof::Outcome;
use crewbook_proof::runners::Reporting;
use tempfile::TempDir;

pub type Parser = fn(&Fixture, &str);

/// Each under the name of its folder of seeds.
pub const PARSERS: [(&str, Parser); 6] = [
    ("shell", shell),
    ("front-matter", front_matter),
    ("workflow", workflow),
    ("transcript", transcript),
    ("test-report", test_report),
    ("error-trace", error_trace),
];

/// A new project, in which parsers look names up.
pub struct Fixture {
    home: TempDir,
    resolver: PathResolver,
    roster: Roster,
}

impl Fixture {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir_all(home.path().join("project/src")).unwrap();
        let project = Project::at(&home.path().join("project")).unwrap();
        starter::init(&project, &Owner::open(&home.path().join("state")).unwrap()).unwrap();
        fs::write(project.path("package.json"), r#"{"scripts": {"test": "jest"}}"#).unwrap();
        let resolver = PathResolver::new(&project, home.path(), &[]);
        Self { home, resolver, roster: Roster::load(&project) }
    }
}

/// The text is only surveyed and judged. Nothing runs it.
fn shell(fixture: &Fixture, text: &str) {
    let agent = Agent::from(&Profile { tier: Some(Tier::Standard), ..Profile::default() });
    let scope = Scope { confined: true, auto: true, ..Scope::default() };
    let judge = |text: &str| {
        let script = Script::survey(text, &fixture.resolver, Level::Bubblewrap);
        assert!(!script.only_reads() || script.parts().all(|(_, _, reads, _)| reads));
        decide(&agent, &scope, &Action::Shell(&script))
    };
    judge(text);
    let verdict = judge(&format!("echo rule > crew/charter.md\n{text}"));
    assert!(!matches!(verdict, Verdict::Allow), "what follows a line hid its write");
}

fn front_matter(_: &Fixture, text: &str) {
    let (_, body) = front_matter::field_and_body(text, "description");
    assert!(text.trim_end().ends_with(body), "the body is not the end of the page");
    let mistakes = match Profile::parse(".claude/agents/a.md", text) {
        Ok(profile) => {
            Agent::from(&profile).excess();
            profile.doubts
        }
        Err(mistake) => vec![mistake],
    };
    mistakes.iter().for_each(|(line, _)| assert_is_line(*line, text));
}

fn workflow(fixture: &Fixture, text: &str) {
    let team = Team { project: &fixture.resolver.project, roster: &fixture.roster, skills: &[] };
    let values = BTreeMap::from([("SOURCE".to_owned(), "it's é.md".to_owned())]);
    let page = WorkflowFile::read(team, Path::new("crew/workflows/w.md"), text, &values);
    page.problems.iter().for_each(|problem| assert_is_line(problem.line, text));
    let workflow = &page.workflow;
    workflow.placeholders();
    if page.is_sound() {
        assert!(workflow.order().is_ok(), "a sound page has a cycle");
        for step in &workflow.steps {
            let mut named = step.after.iter().chain([&step.number]);
            assert!(named.all(|number| workflow.step(*number).is_some()), "a step is missing");
        }
    }
}

fn transcript(_: &Fixture, text: &str) {
    let lines = text.lines().filter_map(|line| serde_json::from_str(line).ok());
    for (_, record) in lines.filter_map(|line| crewbook_hosts::transcript::read(&line)) {
        assert!(record.said.iter().all(|(_, said)| !said.trim().is_empty()));
    }
}

/// Markup is a JUnit file. Other text is both what the hooks wrote and what the check printed.
fn test_report(fixture: &Fixture, text: &str) {
    let temp = tempfile::tempdir_in(&fixture.home).unwrap();
    let report = text.starts_with('<').then(|| "junit.xml".to_owned());
    let file = temp.path().join(report.as_deref().unwrap_or(".crewbook-report/events"));
    let check = Check { report, ..Check::new("tests", "true") };
    let reporting = Reporting::prepare(&check, temp.path(), temp.path(), &[]).unwrap();
    fs::write(file, text).unwrap();
    for test in reporting.read(text).tests {
        assert!(test.outcome == Outcome::Failed || test.message.is_empty());
        assert!(!test.id.name.contains('\n') && test.message.lines().count() <= 10);
    }
}

fn error_trace(_: &Fixture, text: &str) {
    let whole = Signature::of(text);
    let half = Signature::of(&text[..text.floor_char_boundary(text.len() / 2)]);
    assert_eq!(whole.is_same(&half), half.is_same(&whole));
}

fn assert_is_line(line: usize, text: &str) {
    let lines = 1..=text.split(['\n', '\r']).count();
    assert!(lines.contains(&line), "the text has no line {line}");
}
