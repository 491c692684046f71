//! Running workflows.

use std::sync::Barrier;

use crewbook_scripted::{ReceivedRequest, Reply, done, finish, say};

use crate::lab::*;
use crate::terminal::Terminal;

const RUN: [&str; 3] = ["workflow", "run", "flow"];
const TABLE: &str =
    "| Fact | Page |\n|---|---|\n| Owls hunt | 1 |\n| Owls swim | 2 |\n| Owls nest | 3 |\n";
const GATED: &str = "1. **Find.** Researcher reads `[SOURCE_FILE]` and writes `found.md`.
2. **Pick.** Owner reviews `found.md` and writes `kept.yaml` and `rejected.yaml`.
3. **Use.** Writer reads `kept.yaml` and appends entries to `brief.md`.
4. **Log.** Coder reads `rejected.yaml` and appends entries to `log.md`.
## Handoffs
- Researcher → Owner: `Work Files/found.md`, a table with columns Fact, Page
## Error handling
| Scenario | Action |
|---|---|
| No entries found | Researcher returns `NONE AT ALL`; skip to step 4 |
| Owner rejects everything | The workflow ends normally |";
const START: [&str; 4] = ["workflow", "run", "flow", "source_file=in.txt"];

/// Writes `content` to each output that the brief names.
fn deliver(request: &ReceivedRequest, content: &str) -> Reply {
    let task = request.task();
    let outputs = task.lines().filter_map(|line| line.strip_prefix("Output: `")?.split('`').next());
    nth(request, &outputs.map(|path| rewrite(path, content)).collect::<Vec<_>>())
}

fn lab(steps: &str, script: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static) -> Lab {
    let mut lab = Lab::new();
    lab.workflow(steps);
    lab.write("in.txt", "Owls.");
    lab.script(script);
    lab
}

fn at_the_gate() -> (Lab, String) {
    let lab = lab(GATED, |request| deliver(request, TABLE));
    lab.crewbook(&START).exits(3).says("2. Fact: Owls swim | Page: 2");
    let gate = lab.waiting("gate");
    (lab, gate)
}

#[test]
fn the_owner_picks_items_at_a_gate_and_a_later_edit_changes_nothing() {
    let (lab, gate) = at_the_gate();
    lab.workflow("1. Coder writes `other.md`.");
    lab.crewbook(&["approve", &gate, "--only", "4"]).exits(2).says("has no item 4");
    lab.crewbook(&["approve", &gate, "--only", "1,3"]).exits(0);
    lab.crewbook(&["resume"]).exits(0).says("approved 2 of 3");
    assert_eq!(
        lab.read("kept.yaml"),
        "- Fact: \"Owls hunt\"\n  Page: \"1\"\n- Fact: \"Owls nest\"\n  Page: \"3\"\n"
    );
    assert_has(&lab.read("rejected.yaml"), "Owls swim");
    assert_eq!(lab.agents(), ["researcher", "writer", "coder"]);
    lab.crewbook(&["undo"]).exits(0);
    assert!(!lab.path("kept.yaml").exists() && !lab.path("Work Files").exists());
}

#[test]
fn a_list_is_edited_in_an_editor_or_item_by_item_in_a_terminal() {
    let (mut lab, gate) = at_the_gate();
    lab.stand_in("edit", r#"sed -e 's/hunt/hunt mice/' -e 's/\[x\] 2\(.*\)/[ ] 2\1/' "$1" | awk '1; /swim/ { print "Why: untrue" }' > "$1.new"; mv "$1.new" "$1""#);
    lab.variables.insert("EDITOR", "edit".to_owned());
    lab.crewbook(&["approve", &gate, "--edit"]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    assert_has(&lab.read("kept.yaml"), "\"Owls hunt mice\"");
    assert_has(&lab.read("rejected.yaml"), "rationale: \"untrue\"");

    let (lab, _) = at_the_gate();
    let Some(mut terminal) = Terminal::open(&lab, "resume") else { return };
    terminal
        .after(&["[l]ater?"], "i\re\r")
        .after(&["In your words:"], "\u{15}Owls fly\rr\rwet\ra\r")
        .after(&["approved 2 of 3"], "")
        .ends();
    assert_has(&lab.read("kept.yaml"), "- Fact: \"Owls fly\"\n  Page: \"1\"");
}

#[test]
fn rejecting_everything_is_logged_and_ends_normally() {
    let (lab, gate) = at_the_gate();
    lab.crewbook(&["reject", &gate, "--reason", "all wrong"]).exits(0);
    lab.crewbook(&["resume"]).exits(0).says("the owner approved nothing");
    assert_eq!(lab.read("rejected.yaml").matches("all wrong").count(), 3);
    assert_eq!(lab.agents(), ["researcher", "coder"]);
    assert!(!lab.path("brief.md").exists());
}

#[test]
fn a_list_that_changed_while_it_waited_is_asked_about_again() {
    let (lab, gate) = at_the_gate();
    lab.write("Work Files/found.md", TABLE.replace("swim", "sleep"));
    lab.crewbook(&["approve", &gate]).exits(0);
    lab.crewbook(&["resume"]).exits(3).says("Owls sleep");
}

#[test]
fn an_empty_result_skips_ahead_with_empty_sets() {
    let by_marker = |request: &ReceivedRequest| {
        if request.agent() == "researcher" {
            finish("blocked", "None at all.")
        } else {
            deliver(request, "x")
        }
    };
    let by_table = |request: &ReceivedRequest| deliver(request, "| Fact | Page |\n|---|---|\n");
    for lab in [lab(GATED, by_marker), lab(GATED, by_table)] {
        lab.write("rejected.yaml", "- from an earlier run");
        lab.crewbook(&START).exits(0).says("empty output, so skip to step 4");
        assert_eq!(
            (lab.read("rejected.yaml"), lab.agents()),
            ("[]\n".to_owned(), vec!["researcher".to_owned(), "coder".to_owned()])
        );
    }
}

#[test]
fn each_failure_ends_as_the_workflow_says() {
    type Script = fn(&ReceivedRequest) -> Reply;
    let cases: [(&str, Script, i32, &str, usize); 7] = [
        ("", |_| finish("blocked", "No luck."), 1, "failed agent, so stop: No luck.", 1),
        (
            "- On error: retry twice, then continue",
            |_| finish("blocked", "No luck."),
            1,
            "missing input, so stop",
            3,
        ),
        (
            "- On empty output: end normally",
            |_| done("Did nothing."),
            0,
            "empty output, so end normally",
            1,
        ),
        (
            "- Fields: fact, source",
            |request| deliver(request, TABLE),
            1,
            "a.md lacks source in entry 1",
            2,
        ),
        (
            "- Fields: fact",
            |request| {
                deliver(
                    request,
                    if request.task().contains("no column") { TABLE } else { "Prose." },
                )
            },
            0,
            "Step 2 (Coder): done",
            3,
        ),
        (
            "- On error: ask the owner",
            |_| finish("blocked", "No luck."),
            3,
            "answer with what another try should do",
            1,
        ),
        (
            "- Review: Reviewer, at most 3 rounds",
            |request| {
                if request.agent() == "reviewer" {
                    done("REJECTED: too short")
                } else {
                    deliver(request, "x")
                }
            },
            1,
            "failed review, so stop",
            6,
        ),
    ];
    for (option, script, code, said, conversations) in cases {
        let lab = lab(
            &format!(
                "1. Writer writes `a.md`.\n   {option}\n2. Coder reads `a.md` and writes `b.md`."
            ),
            script,
        );
        lab.crewbook(&RUN).exits(code).says(said);
        assert_eq!(lab.agents().len(), conversations, "{option}");
    }
}

#[test]
fn an_output_left_by_an_earlier_run_is_not_a_delivery() {
    let lab = lab("1. Writer writes `in.txt`.", |_| done("It is there."));
    lab.crewbook(&RUN).exits(1).says("was there before, and was not written");
}

#[test]
fn what_cannot_work_is_refused_before_any_spend() {
    for (steps, values, code, said) in [
        (
            "1. Writer reads `gone.txt` and writes `a.md`.",
            &[][..],
            1,
            "missing input: step 1 reads gone.txt",
        ),
        ("1. Writer writes `a.md` on [TOPIC].", &[], 2, "needs a value for [TOPIC]"),
        ("1. Writer writes `a.md` on [TOPIC].", &["TOPIK=x"], 2, "has no [TOPIK]"),
        (
            "1. Writer writes `[OUT_FILE]`.",
            &["OUT_FILE=CLAUDE.md"],
            1,
            "no step may write CLAUDE.md",
        ),
        (
            "1. Writer writes `a.md`.\n2. [ROLE_NAME] writes `b.md`.",
            &["ROLE_NAME=poet"],
            1,
            "no agent is named `poet`",
        ),
        (
            "1. Writer writes `a.md`.\n   - After: 2\n2. Coder writes `b.md`.",
            &[],
            1,
            "there is a cycle",
        ),
    ] {
        let lab = lab(steps, |_| done(""));
        lab.crewbook(&[&RUN[..], values].concat()).exits(code).says(said);
        assert!(lab.requests().is_empty() && lab.events("created").is_empty());
    }
}

#[test]
fn branches_run_at_once_and_a_condition_chooses() {
    let both = Barrier::new(2);
    let steps = "1. Writer writes `a.md`.\n2. Coder writes `b.md`.\n   - After: none\n3. Coder \
                 reads `b.md` and writes `c.md`.\n   - After: 2
4. Researcher writes `yes.md`.\n   - If: `c.md` contains “Owls”\n5. Researcher writes `no.md`.\n   \
                 - If: step 1 is blocked";
    let lab = lab(steps, move |request| {
        // Step 3 must start while step 1 is still at work.
        if request.turn() == 0
            && ["Step 1", "Step 3"].iter().any(|step| request.task().starts_with(step))
        {
            both.wait();
        }
        deliver(request, "Owls")
    });
    lab.crewbook(&RUN).exits(0).says("Step 5 (Researcher): skipped");
    assert!(lab.path("yes.md").exists());
}

#[test]
fn a_gate_can_send_the_work_back() {
    let lab = lab(
        "1. Writer writes `a.md`.\n2. Owner reviews `a.md`.\n   - Repeat: from step 1, at most 2 \
         rounds",
        |request| {
            deliver(request, if request.task().contains("shorter") { "Short." } else { "Long." })
        },
    );
    lab.crewbook(&RUN).exits(3).says("Long.");
    lab.crewbook(&["answer", &lab.waiting("gate"), "Make it shorter"]).exits(0);
    lab.crewbook(&["resume"]).exits(3).says("Short.");
    lab.crewbook(&["reject", &lab.waiting("gate")]).exits(0);
    lab.crewbook(&["resume"]).exits(1).says("owner rejection, so stop");
}

#[test]
fn checks_and_automation_count_only_once_trusted() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.workflow(
        "1. Coder writes `a.md`.\n   - Check: `grep -q [WORD] a.md`\n\n## Notes\nAutomation \
         protocol: active for this task",
    );
    lab.script(|request| {
        nth(
            request,
            &[bash(if request.task().contains("failed check") {
                "echo 'a b' > a.md"
            } else {
                "echo no > a.md"
            })],
        )
    });
    let run = [&RUN[..], &["WORD=a b"]].concat();
    lab.crewbook(&run).exits(3).says("without asking");
    assert!(lab.requests().is_empty());
    lab.crewbook(&["resume", "--trust"]).exits(0);
    assert_eq!((lab.read("a.md").as_str(), lab.agents().len()), ("a b\n", 2));
    lab.crewbook(&["run", "--agent", "coder", "Go"]).exits(3);
}

#[test]
fn a_dry_run_and_one_step_alone() {
    let lab = lab(
        "1. Writer writes `a.md`.\n2. Coder loads /tidy, reads `in.txt` and writes `b.md`.",
        |request| deliver(request, "x"),
    );
    lab.write(".claude/skills/tidy/SKILL.md", "# /tidy\nSort the lines.");
    lab.crewbook(&[&RUN[..], &["--dry-run"]].concat()).exits(0).says("Sort the lines.");
    assert!(lab.requests().is_empty() && lab.events("created").is_empty());
    lab.crewbook(&[&RUN[..], &["--step", "2"]].concat()).exits(0);
    assert_eq!(lab.agents(), ["coder"]);
    assert_has(&lab.requests()[0].task(), "Sort the lines.");
}

#[test]
fn the_orchestrator_sees_the_triggers_and_starts_a_workflow() {
    let lab = lab("1. Writer writes `[OUT_FILE]`.", |request| match request.agent().as_str() {
        "orchestrator" => nth(
            request,
            &[
                delegate(&[("workflow:flow", "Go", &[])]),
                delegate(&[("workflow:flow", "OUT_FILE=a b.md", &[])]),
                say("Ran it."),
            ],
        ),
        _ => deliver(request, "x"),
    });
    lab.write(
        "crew/workflows/morning.md",
        "# M\n**Trigger:** Session start\n## Steps\n1. Writer writes `m.md`.",
    );
    lab.crewbook(&["run", "Go"]).exits(0).says("`crewbook workflow run morning`");
    assert_has(
        &lab.requests()[0].system(),
        "- workflow:flow: A test asks. Brief, a line each: OUT_FILE=…",
    );
    assert_has(&lab.results()[0], "needs a value for [OUT_FILE]");
    assert_has(&lab.read("crew/INDEX.md"), "| morning | Session start |");
    assert!(lab.path("a b.md").exists());
}

#[test]
fn a_run_killed_anywhere_resumes() {
    let mut dice = fastrand::Rng::with_seed(9);
    for _ in 0..4 {
        let lab = lab(GATED, |request| deliver(request, TABLE));
        let mut kill = |arguments: &[&str]| lab.kill_after(arguments, dice.u64(2000..9000));
        kill(&START);
        lab.crewbook(&["resume"]).exits(3);
        kill(&["resume"]);
        lab.crewbook(&["approve", &lab.waiting("gate")]).exits(0);
        kill(&["resume"]);
        lab.crewbook(&["resume"]).exits(0).says("approved 3 of 3");
        assert_eq!((lab.events("created").len(), lab.events("asked").len()), (4, 1));
    }
}

#[test]
fn the_shipped_workflows_run_on_the_starter_team() {
    let table = "| Finding | Quotation | Source | Claim | Verdict | Evidence \
                 |\n|---|---|---|---|---|---|\n| a | b | c | d | VERDICT | e |\n";
    let drafts = std::sync::atomic::AtomicUsize::new(0);
    let lab = lab("", move |request| {
        let is_first_check = request.task().starts_with("Step 2 (Check)")
            && drafts.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0;
        if request.agent() == "reviewer" {
            done("Faithful.")
        } else {
            deliver(
                request,
                &table.replace("VERDICT", if is_first_check { "UNSUPPORTED" } else { "supported" }),
            )
        }
    });
    for (name, value, code) in [
        ("write-and-fact-check", "BRIEF=a note", 0),
        ("translate-and-review", "LANGUAGE=Polish", 0),
        ("research-brief", "QUESTION=Why?", 3),
    ] {
        assert_eq!(lab.json(&["workflow", "check", name])["problems"], serde_json::json!([]));
        lab.crewbook(&[
            "workflow",
            "run",
            name,
            value,
            "SOURCE_FILE=in.txt",
            &format!("OUTPUT_FILE={name}.md"),
        ])
        .exits(code);
    }
    lab.crewbook(&["approve", &lab.waiting("gate")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    for request in lab.requests() {
        assert!(!crewbook_folder::workflow::is_open(&request.task()), "{}", request.task());
    }
    assert_eq!(
        lab.agents(),
        [
            "writer",
            "researcher",
            "writer",
            "researcher",
            "writer",
            "reviewer",
            "researcher",
            "writer"
        ]
    );
}

#[test]
fn a_document_is_approved_whole_and_a_rejected_one_goes_no_further() {
    const NOTES: &str = "# Notes\n## New\n- a\n## Removed\n- b\n";
    let steps = "1. Writer writes `a.md`.\n2. Owner reads `in.txt`, reviews `a.md` and writes \
                 `ok.md` and `rejected.md`.\n3. Coder reads `a.md` and writes `out.md`.";
    for reply in ["approve", "reject"] {
        let lab = lab(steps, |request| deliver(request, NOTES));
        lab.crewbook(&RUN).exits(3);
        lab.crewbook(&[reply, &lab.waiting("gate")]).exits(0);
        lab.crewbook(&["resume"]).exits(0);
        assert_eq!(
            std::fs::read_to_string(lab.path("ok.md")).ok().as_deref(),
            (reply == "approve").then_some(NOTES)
        );
        assert_eq!(lab.path("out.md").exists(), reply == "approve");
    }
}

#[test]
fn a_second_run_may_not_write_over_the_handoffs_of_one_that_waits() {
    let (lab, _) = at_the_gate();
    lab.crewbook(&START).exits(1).says("would write over its Work Files/found.md");
    lab.crewbook(&["tasks", "cancel", &id(&lab.task_of("workflow:flow"))]).exits(0);
    lab.crewbook(&START).exits(3);
}

#[test]
fn a_gate_shows_and_keeps_the_words_around_a_list() {
    let lab = lab("1. Owner reviews `in.md` and writes `out.md`.", |_| done("Unused."));
    lab.write("in.md", format!("We will pay 9000.\n\n{TABLE}"));
    lab.crewbook(&RUN).exits(3).says("We will pay 9000.");
    lab.crewbook(&["approve", &lab.waiting("gate"), "--only", "1"]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    assert_eq!(
        lab.read("out.md"),
        "We will pay 9000.\n\n| Fact | Page |\n|---|---|\n| Owls hunt | 1 |\n"
    );
}

#[test]
fn a_step_that_appends_may_not_erase() {
    let lab = lab("1. Writer appends a line to `log.md`.", |request| {
        nth(request, &[read("log.md"), write("log.md", "new\n")])
    });
    lab.write("log.md", "old\n");
    lab.crewbook(&RUN).exits(1).says("log.md has lost some of what it held");
}

#[test]
fn a_condition_finds_its_word_in_any_case() {
    let steps = "1. Writer writes `a.md`.\n   - Only if: `in.txt` contains \"OWLS\"\n2. Coder \
                 writes `b.md`.\n   - If: `in.txt` contains \"OWL\"";
    let lab = lab(steps, |request| deliver(request, "x"));
    lab.crewbook(&RUN).exits(0);
    assert_eq!(lab.agents(), ["writer"]);
    lab.workflow("1. Writer writes `a.md` about [CLIENT NAME].");
    lab.crewbook(&RUN).exits(1).says("write [CLIENT_NAME]");
}
