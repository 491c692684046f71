//! What an agent knows of where it is, and what it need not say twice.

use crewbook_folder::text;
use crewbook_scripted::{ReceivedRequest, Reply, call, done, say};
use serde_json::{Value, json};

use crate::lab::*;

/// A repository with a check, on a branch, with one file changed.
fn repository() -> Lab {
    let lab = Lab::new();
    lab.write("crew/crew.toml", "[[checks]]\nname = \"unit\"\ncommand = \"test -s src/a.txt\"\n");
    lab.write("src/a.txt", "old\n");
    lab.write("notes.txt", "old\n");
    lab.commit();
    lab.git(&["checkout", "-qb", "heron"]);
    lab.write("notes.txt", "new\n");
    lab
}

fn first_of(lab: &Lab, agent: &str) -> ReceivedRequest {
    lab.requests().into_iter().find(|request| request.agent() == agent).unwrap()
}

fn planned(plan: Value) -> Reply {
    let debrief = json!({ "task": "t", "discovered": "d", "patterns": "p", "next_time": "n" });
    call("finish", json!({ "signal": "done", "summary": "One", "plan": plan, "debrief": debrief }))
}

#[test]
fn what_seldom_changes_is_in_the_system_prompt_and_the_git_state_is_not() {
    let lab = repository();
    lab.run_as("coder").exits(0);
    lab.commit();
    lab.run_as("coder").exits(0);
    let [dirty, clean] = &lab.requests()[..] else { panic!("each run makes one call") };
    for part in ["Today is 20", std::env::consts::OS, "unit: `test -s", "has: src/, notes.txt"] {
        assert_has(&dirty.system(), part);
    }
    for part in ["the branch heron", "Uncommitted: M notes.txt\n", " Work\n"] {
        assert_has(&dirty.task(), part);
    }
    assert_has(&clean.task(), "Nothing is uncommitted");
    let timeless = |request: &ReceivedRequest| request.system().replace(char::is_numeric, "");
    assert_eq!(timeless(dirty), timeless(clean));
}

#[test]
fn reading_the_git_state_runs_nothing_that_the_repository_names() {
    let lab = repository();
    lab.write(".gitattributes", "*.txt filter=mine\n");
    lab.write("notes.txt", "odd\n");
    for setting in ["filter.mine.clean", "core.fsmonitor"] {
        lab.git(&["config", setting, "touch ran; cat"]);
    }
    lab.git(&["config", "filter.mine.required", "true"]);
    lab.crewbook(&["run", "--trust", "--agent", "coder", "Mend parse_all"]).exits(0);
    assert_has(&lab.requests()[0].task(), "M notes.txt");
    assert!(!lab.path("ran").exists());
}

#[test]
fn the_orchestrators_fixed_prompt_is_under_2500_tokens() {
    let mut lab = repository();
    (0..300).for_each(|file| lab.write(format!("a-file-with-a-long-name-{file}.txt"), ""));
    lab.replies([say("Hello.")]);
    lab.crewbook(&["run", "--trust", "Hello"]).exits(0);
    let request = &lab.requests()[0];
    assert_has(&request.system(), "No agent can commit");
    let tokens = text::tokens(&request.system()) + text::tokens(&request.body["tools"].to_string());
    assert!(tokens < 2500, "{tokens}");
}

#[test]
fn the_orchestrator_hears_how_the_small_lanes_checks_went() {
    for files in [1, 3] {
        let mut lab = repository();
        let writes = Vec::from_iter((0..files).map(|file| write(&format!("{file}.txt"), "x")));
        lab.script(move |request| match request.agent().as_str() {
            "orchestrator" => nth(request, &[delegate(&[("lane:small", "Fix", &[])]), say("Ok.")]),
            "coder" => nth(request, &writes),
            _ => done("Good."),
        });
        lab.crewbook(&["run", "--auto", "--trust", "Fix it"]).exits(0);
        assert_has(lab.results().last().unwrap(), r#""review_notes":"check `unit`: passed"#);
        for judge in ["reviewer", "validator"].iter().filter(|_| files == 3) {
            assert_has(&first_of(&lab, judge).task(), "check `unit`: passed");
        }
    }
}

#[test]
fn each_part_of_the_full_lane_knows_its_place() {
    let mut lab = repository();
    let task = |after| json!({ "tasks": [{ "id": "a", "brief": "Do", "after": after, "check": "test -s b" }] });
    lab.script(move |request| match request.agent().as_str() {
        "orchestrator" => nth(request, &[delegate(&[("lane:full", "Build", &[])]), say("Built.")]),
        "coder" if request.task().starts_with("Plan") => {
            nth(request, &[planned(task(json!(["x"]))), planned(task(json!([])))])
        }
        "coder" => nth(request, &[write("b", "x")]),
        _ => done("Good."),
    });
    lab.crewbook(&["run", "--auto", "--trust", "Build it"]).exits(3);
    let planner = first_of(&lab, "coder");
    assert_has(&planner.system(), "you are the planner");
    assert!(!planner.system().contains("smallest change") && !planner.tools().contains(&"Edit"));
    assert_has(&lab.results()[0], "unknown id `x`");

    lab.crewbook(&["approve", &lab.waiting("plan")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    for request in lab.requests() {
        let is_offered = request.body["tools"].to_string().contains("\"plan\":");
        assert_eq!(is_offered, request.task().starts_with("Plan"));
    }
    let coder = lab.requests().into_iter().rfind(|request| request.agent() == "coder").unwrap();
    assert_has(&coder.task(), "You are in a git worktree, on the branch crewbook/");
    let results = ["reviewer", "validator"].map(|judge| first_of(&lab, judge).task());
    for told in results.iter().chain(lab.results().last()) {
        assert_has(told, "check `acceptance`: passed");
        assert_has(told, "check `unit`: passed");
    }
}

#[test]
fn a_plain_answer_is_kept_unless_work_follows_it() {
    const ANSWER: &str = "Weeks start on Monday.";
    for (replies, expected) in [
        (vec![say(ANSWER), done("")], ANSWER),
        (vec![say(ANSWER), say("Done."), done("As said.")], "As said.\n\nWeeks start on Monday."),
        (vec![say("Let me look at the notes."), read("notes.txt"), done("New.")], "New."),
    ] {
        let mut lab = repository();
        lab.replies(replies);
        lab.run_as("researcher").exits(0);
        assert_has(&lab.results()[0], "do not repeat it");
        assert_eq!(lab.task_of("researcher")["summary"], expected);
    }
}

#[test]
fn the_answer_lane_runs_only_commands_that_read() {
    let mut lab = repository();
    lab.replies([bash("git log --format=by-%an"), bash("python3 -c 'print(1)'")]);
    lab.crewbook(&["run", "--trust", "--lane", "answer", "Who wrote it?"]).exits(0);
    assert_has(&lab.results()[0], "by-Owner");
    assert_has(&lab.results()[1], "only commands that read");
}

#[test]
fn brackets_in_a_pattern_can_be_a_folders_name() {
    let mut lab = Lab::new();
    lab.write("app/[id]/page.tsx", "heron\n");
    lab.replies([
        call("Glob", json!({ "pattern": "app/[id]/*.tsx" })),
        call("Grep", json!({ "pattern": "heron", "glob": "app/[id]/**" })),
    ]);
    lab.run_as("coder").exits(0);
    assert_eq!(lab.results(), ["app/[id]/page.tsx", "app/[id]/page.tsx:1:heron"]);
}

#[test]
fn a_call_in_a_sentence_leads_to_its_definition() {
    let lab = Lab::new();
    lab.write("size.py", "def file():\n    pass\n\ndef naturalsize(value):\n    return value\n");
    for query in ["naturalsize(999999) is wrong for file(s)", "ValueError: size.naturalsize(-1)"] {
        let hits = lab.json(&["brief", query])["hits"].clone();
        assert_eq!(Vec::from_iter(hits.as_array().unwrap().iter().map(id)), ["naturalsize"]);
    }
}
