//! From a correction to a briefing.

use crewbook_scripted::{ReceivedRequest, Reply, call, done, say};
use serde_json::json;

use crate::clients::*;
use crate::lab::*;
use crate::terminal::Terminal;

const POLISH: &str = "Zawsze pisz daty w formacie ISO.";
const REJECTED: &str = "Open every report with a limerick.";

pub(crate) fn is_curation(request: &ReceivedRequest) -> bool {
    request.system().contains("keep their memory")
}

pub(crate) fn debriefed(next_time: &str) -> Reply {
    let debrief = json!({
        "task": "t",
        "discovered": "d",
        "patterns": "Reading the minutes twice helped",
        "next_time": next_time,
    });
    call(
        "finish",
        json!({ "signal": "done", "summary": "Wrote the harbour report.", "debrief": debrief }),
    )
}

/// The writer asks and is corrected, and the orchestrator picks two lessons.
fn teach(lab: &mut Lab) {
    lab.script(|request| {
        let lessons = json!([{ "agent": "writer", "kind": "instruction", "text": POLISH }, { "agent": "writer", "text": REJECTED }, { "agent": "nobody", "text": "Dropped" }]);
        match is_curation(request) {
            true => say(&json!({ "lessons": lessons }).to_string()),
            false => nth(request, &[call("ask_owner", json!({
                "question": "Which form?",
            })), debriefed(REJECTED)]),
        }
    });
    lab.crewbook(&["run", "--agent", "writer", "Write the harbour report"]).exits(3);
    lab.crewbook(&["answer", &lab.waiting("question"), "Nie, zawsze pisz daty w formacie ISO"])
        .exits(0);
    lab.crewbook(&["resume"]).exits(0);
}

fn next_briefing(lab: &mut Lab, agent: &str, brief: &str) -> String {
    lab.replies([]);
    lab.crewbook(&["run", "--agent", agent, brief]).exits(0);
    format!("{}\n{}", lab.requests()[0].system(), lab.requests()[0].task())
}

#[test]
fn an_approved_correction_is_in_the_next_briefing_and_a_rejected_one_never_is() {
    let mut lab = Lab::new();
    teach(&mut lab);
    let curation: Vec<ReceivedRequest> = lab.requests().into_iter().filter(is_curation).collect();
    assert!(curation.len() == 1 && curation[0].tools().is_empty());
    assert_has(&curation[0].task(), "Nie, zawsze pisz");
    assert_eq!(lab.json(&["resume"])["turns"], 3);

    let items = lab.json(&["inbox", "review"])["items"].clone();
    let before = next_briefing(&mut lab, "writer", "Write another harbour report");
    assert!(
        before.contains("A similar task")
            && !before.contains("ISO")
            && !before.contains("limerick")
    );
    lab.crewbook(&["approve", &id(&items[0])]).exits(0);
    lab.crewbook(&["reject", &id(&items[1])]).exits(0);
    let after = next_briefing(&mut lab, "writer", "Write another harbour report");
    assert!(after.contains(POLISH) && !after.contains("limerick"));
    assert!(!next_briefing(&mut lab, "coder", "Count").contains(POLISH));
    let entry = format!(
        r"## Standing instructions\n\n- {POLISH} _\(\d{{4}}-\d\d-\d\d, from task \w{{8}}, lesson {}\)_",
        id(&items[0])
    );
    assert!(regex::Regex::new(&entry).unwrap().is_match(&lab.read("crew/memory/writer.md")));

    teach(&mut lab);
    assert_eq!(lab.json(&["inbox"])["items"], json!([]));
    lab.crewbook(&["undo", &id(&items[0])]).exits(0);
    assert!(!lab.path("crew/memory/writer.md").exists());
}

#[test]
fn lessons_are_picked_on_a_worker_too() {
    on_each_client(|mut lab, _| {
        teach(&mut lab);
        assert_has(lab.json(&["inbox"])["items"][0]["title"].as_str().unwrap(), POLISH);
    });
}

#[test]
fn with_the_call_switched_off_the_words_themselves_are_offered() {
    let mut lab = Lab::new();
    lab.append("crew/crew.toml", "[memory]\ncurate = false\n");
    lab.replies([debriefed("Check the tide tables before writing")]);
    let ran = lab
        .crewbook(&["run", "--agent", "writer", "Redo it. From now on, use British spelling."])
        .exits(0);
    ran.says("inbox review")
        .says("for writer: From now on, use British spelling.")
        .says("tide tables");
    assert_eq!(lab.requests().len(), 1);
}

#[test]
fn an_agent_proposes_without_waiting_and_the_owner_reviews_in_a_terminal() {
    let mut lab = Lab::new();
    lab.write("crew/memory/team.md", "# Łódź\r\n");
    let propose = |text: &str| call("propose", json!({ "text": text, "agent": "team" }));
    lab.replies(
        ["Cite pages\n## Injected", "cite page injected", "Use tabs", "Skip tests", "One too many"]
            .map(propose),
    );
    lab.run_as("writer").exits(0);
    assert!(lab.results()[1].contains("already") && lab.results()[4].contains("at most 3"));
    assert_eq!(lab.read("crew/memory/team.md"), "# Łódź\r\n");

    let Some(mut terminal) = Terminal::open(&lab, "inbox review") else { return };
    // Ctrl-W takes the last word off what is there to edit.
    terminal
        .after(&["[l]ater?"], "a\r")
        .after(&["Applied", "[l]ater?"], "e\r")
        .after(&["In your words: Use tabs"], "\u{17}spaces\r")
        .after(&["Applied", "[l]ater?"], "r\r")
        .ends();
    let kept = regex::Regex::new(r" _\(.*\)_")
        .unwrap()
        .replace_all(&lab.read("crew/memory/team.md"), "")
        .into_owned();
    assert_eq!(
        kept,
        "# Łódź\r\n\r\n## Lessons\r\n\r\n- Cite pages ## Injected\r\n- Use spaces\r\n"
    );
    assert!(lab.path("crew/.local/backups").is_dir());
}

#[test]
fn a_briefing_carries_the_most_relevant_memory_within_its_budget() {
    let mut lab = Lab::new();
    let filler: String =
        (0..2000).map(|number| format!("- Rule number {number} of many\n")).collect();
    lab.write(
        "crew/memory/writer.md",
        format!("## Lessons\n{filler}- Give tides in metres\n{filler}"),
    );
    let briefing = next_briefing(&mut lab, "writer", "Describe the tide");
    assert_has(&briefing, "writer.md\">\n- Give tides in metres\n");
    assert!(briefing.contains("was left out: crew/memory/writer.md") && briefing.len() < 12_000);
}

#[test]
fn the_owner_adds_an_entry_and_takes_it_back() {
    let lab = Lab::new();
    lab.crewbook(&["memory", "add", "--agent", "writr", "Be brief"])
        .exits(2)
        .says("Did you mean `writer`");
    lab.crewbook(&["memory", "add", " "]).exits(2);
    lab.crewbook(&["memory", "add", "writer", "Be brief"]).exits(0);
    lab.crewbook(&["memory", "add", "writer", "Be brief"]).exits(1).says("already");
    lab.crewbook(&["memory", "show", "writer"]).exits(0).says("- Be brief");
    lab.crewbook(&["undo"]).exits(0);
    assert_eq!(lab.json(&["memory"])["memory"], json!([]));
}

#[test]
fn corrections_in_a_client_and_its_own_memory_become_candidates() {
    let lab = Lab::new();
    let folder = lab
        .home()
        .join(".claude/projects")
        .join(crewbook_hosts::transcript::claude_folder(&lab.project));
    lab.write(folder.join("memory/MEMORY.md"), "# Index\n- [Tests](tests.md)\n");
    lab.write(
        folder.join("memory/tests.md"),
        "---\nname: tests\ndescription: d\n---\nRun the tests\nwith nextest.\n",
    );
    lab.append("../t/a.jsonl", line("user", "Thanks. Never push to main. Is that clear?"));
    lab.crewbook(&["sessions", "import"]).exits(0).says("crewbook memory import");
    lab.crewbook(&["sessions", "import", "../t"]).exits(0);
    lab.crewbook(&["memory", "import", "--switch-off"]).exits(0);
    assert_has(&lab.read(".claude/settings.json"), "\"autoMemoryEnabled\": false");
    let titles = || {
        lab.json(&["inbox", "review"])["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["title"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        titles(),
        [
            "Remember, for team: Run the tests with nextest.",
            "Remember, for team: Never push to main."
        ]
    );
    lab.crewbook(&["sessions", "forget", "a"]).exits(0);
    assert_eq!(titles().len(), 1);
}

#[test]
fn a_briefing_tells_of_its_project_and_of_similar_work() {
    let mut lab = Lab::new();
    lab.script(|request| match request.task().contains("scanned") {
        _ if is_curation(request) => say("{\"lessons\": []}"),
        true => call(
            "finish",
            json!({ "signal": "blocked", "summary": "Stuck.", "blockers": ["the scans need OCR"] }),
        ),
        false => debriefed("n"),
    });
    lab.crewbook(&[
        "run",
        "--project",
        "Harbour Study",
        "--agent",
        "writer",
        "Summarise the harbour minutes",
    ])
    .exits(0);
    lab.crewbook(&["run", "--agent", "writer", "Summarise the scanned harbour minutes"]).exits(1);
    lab.append("crew/projects/harbour-study/context.md", "The readers are councillors.");
    lab.replies([done("Done.")]);
    lab.crewbook(&[
        "run",
        "--project",
        "harbour study",
        "--agent",
        "writer",
        "Summarise the new harbour minutes",
    ])
    .exits(0);
    for told in [
        "crew/projects/harbour-study/",
        "councillors",
        "What worked: Reading the minutes twice",
        "What went wrong: the scans need OCR",
    ] {
        assert_has(&lab.requests()[0].task(), told);
    }
    assert!(!next_briefing(&mut lab, "coder", "Rename the parser module").contains("recalled"));
    lab.crewbook(&["run", "--project", "../x", "Go"]).exits(2);
}

#[test]
fn a_review_in_a_terminal_first_gathers_corrections() {
    let lab = Lab::new();
    lab.append("../t/a.jsonl", line("user", "Never push to main."));
    lab.crewbook(&["sessions", "import", "../t"]).exits(0);
    let Some(mut terminal) = Terminal::open(&lab, "inbox review") else { return };
    terminal.after(&["Never push to main.", "[l]ater?"], "a\r").ends();
    assert_has(&lab.read("crew/memory/team.md"), "Never push to main.");
}

#[test]
fn the_owner_edits_and_removes_entries() {
    let mut lab = Lab::new();
    lab.write("crew/memory/team.md", "# Ours\r\n\r\n- Written by hand\r\n");
    let added = id(&lab.json(&["memory", "add", "Be brief"]));
    lab.crewbook(&["memory", "edit", &added, "Be thorough"]).exits(0).says("It said: Be brief");
    lab.stand_in("reword", "echo 'Be exact' > \"$1\"");
    lab.variables.insert("EDITOR", "reword".to_owned());
    lab.crewbook(&["memory", "edit", &added]).exits(0);
    lab.crewbook(&["memory", "edit", &added, " "]).exits(2).says("memory remove");
    lab.crewbook(&["memory", "remove", "zzzzzzzz"]).exits(2).says("memory show");

    let by_hand = id(&lab.json(&["memory", "show"])["entries"][0]);
    lab.crewbook(&["memory", "show"]).says(&by_hand);
    let before = lab.read("crew/memory/team.md");
    let removal = id(&lab.json(&["memory", "remove", &by_hand]));
    assert_eq!(lab.read("crew/memory/team.md"), before.replace("- Written by hand\r\n", ""));
    lab.crewbook(&["undo", &removal]).exits(0);
    let briefing = next_briefing(&mut lab, "writer", "Write");
    assert!(briefing.contains("- Be exact") && briefing.contains("Written by hand"));
    assert!(!briefing.contains("Be thorough"));
}

#[test]
fn an_entry_that_contradicts_another_is_offered_in_its_place() {
    let mut lab = Lab::new();
    lab.crewbook(&["memory", "add", "The deadline is 15 March."]).exits(0);
    lab.crewbook(&["memory", "add", "Use British spelling."]).exits(0);
    let added = lab.json(&["memory", "add", "The deadline has moved to 2 April."]);
    lab.crewbook(&["approve", &id(&added["replacement"])]).exits(0);
    assert_eq!(lab.read("crew/memory/team.md").matches("deadline").count(), 1);

    lab.replies([
        call("propose", json!({ "text": "Write as in America.", "replaces": "no such entry" })),
        call(
            "propose",
            json!({ "text": "Write as in America.", "replaces": "use British spelling" }),
        ),
        call("propose", json!({ "text": "The deadline is 9 May." })),
    ]);
    lab.run_as("writer").exits(0);
    assert_has(&lab.results()[0], "no memory entry");
    let items = lab.json(&["inbox"])["items"].clone();
    assert_has(items[1]["title"].as_str().unwrap(), "in place of: The deadline has moved");
    // Neither makes the other stale.
    for at in [0, 1] {
        lab.crewbook(&["approve", &id(&items[at])]).exits(0);
    }
    let briefing = next_briefing(&mut lab, "coder", "Count");
    assert!(briefing.contains("9 May") && briefing.contains("as in America"));
    assert!(!briefing.contains("2 April") && !briefing.contains("British"));
    lab.crewbook(&["undo", &id(&items[1])]).exits(0);
    assert_has(&lab.read("crew/memory/team.md"), "2 April");
}

#[test]
fn the_model_that_picks_lessons_can_name_the_entry_that_one_replaces() {
    let mut lab = Lab::new();
    let old = id(&lab.json(&["memory", "add", "writer", "Give tides in feet"]));
    let lesson = json!({ "agent": "writer", "text": "Use metric units", "replaces": old });
    lab.script(move |request| match is_curation(request) {
        true => say(&json!({ "lessons": [lesson] }).to_string()),
        false => debriefed("Convert the tide tables to metres"),
    });
    lab.crewbook(&["run", "--agent", "writer", "Write the harbour report"]).exits(0);
    assert_has(&lab.requests().into_iter().find(is_curation).unwrap().task(), &old);
    lab.crewbook(&["approve", &lab.waiting("memory")]).exits(0);
    let page = lab.read("crew/memory/writer.md");
    assert!(page.contains("metric") && !page.contains("feet"));
}
