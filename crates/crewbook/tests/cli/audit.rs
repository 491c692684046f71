//! The rules, the auditor, and what their findings stop.

use crewbook_scripted::{call, done, finish, say};
use serde_json::{Value, json};

use crate::lab::*;

const PROFILE: &str = ".claude/agents/x.md";

fn findings(lab: &Lab) -> Vec<Value> {
    lab.json(&["audit"])["findings"].as_array().unwrap().clone()
}

fn page(fields: &str, body: &str) -> String {
    format!("---\nname: x\ndescription: d\n{fields}\n---\n{body}\n")
}

#[test]
fn each_rule_finds_its_defect_and_nothing_on_the_clean_team() {
    let lab = Lab::new();
    assert_eq!(findings(&lab), [] as [Value; 0]);
    let flow = lab.read("crew/workflows/translate-and-review.md");
    let in_body = |body: &str| (PROFILE, page("", body));
    let cases = [
        (
            "tools-beyond-tier",
            vec![
                (PROFILE, page("tier: auditor\ntools: Read, Bash", "w")),
                (PROFILE, page("Tier: Restricted\ntools: [webfetch]", "w")),
            ],
        ),
        (
            "missing-section",
            vec![
                in_body(""),
                (PROFILE, "---\nname: x\n---\nw".to_owned()),
                (PROFILE, page("hired: 2026-01-01", "## Role\n## Rules")),
            ],
        ),
        (
            "duplicate-name",
            vec![
                (PROFILE, page("", "w").replace(": x", ": Writer")),
                (".claude/agents/z/y.md", page("", "w").replace(": x", ": \"writer\"")),
            ],
        ),
        (
            "unreadable-profile",
            vec![(PROFILE, page("teir: full", "w")), (PROFILE, "No front matter.".to_owned())],
        ),
        (
            "dead-reference",
            vec![
                in_body("See `docs/gone.md`."),
                in_body("Before you write anything, read `docs/gone.md`."),
                in_body("Check the output against `SPEC.md`."),
                ("docs/CLAUDE.md", "See `docs/gone.md`.".to_owned()),
                in_body("See [it](../gone.md#top)."),
                in_body("Read crew/memory/gone.md first."),
                in_body("Load /gone first."),
                in_body("Delegate it to `ghost`."),
                (PROFILE, page("skills: gone", "w")),
                (PROFILE, page("tools: Agent(ghost)", "w")),
                (
                    "crew/workflows/w.md",
                    format!("{flow}\n## Cross-references\n- Drafts were in `Old Team/Inbox/`"),
                ),
            ],
        ),
        (
            "absolute-path",
            vec![
                in_body("Use ~/.claude/skills/x/SKILL.md"),
                in_body("```sh\ncat $HOME/.claude/skills/x\n```"),
                in_body("In `/Users/a/b`"),
                in_body("Load skills from **~/.claude/skills/**."),
                ("CLAUDE.md", "In C:\\work\\a".to_owned()),
            ],
        ),
        ("kiss-length", vec![in_body(&"w\n".repeat(200)), in_body(&"w\r\n".repeat(200))]),
        (
            "kiss-nesting",
            vec![
                in_body("- a\n  - b\n    - c\n      - d"),
                in_body("1. a\n\t* b\n\t\t1) c\n\t\t\t+ d"),
            ],
        ),
        (
            "kiss-memory",
            vec![
                ("crew/memory/writer-old.md", String::new()),
                ("crew/memory/Writer/notes.md", String::new()),
            ],
        ),
        (
            "workflow",
            vec![
                ("crew/workflows/w.md", flow.replace("Writer reads", "Poet reads")),
                ("crew/workflows/w.md", flow.replace("| Missing input | Stop |\n", "")),
            ],
        ),
        (
            "hooks-off",
            vec![
                (".claude/settings.json", r#"{"disableAllHooks": true}"#.to_owned()),
                (".claude/settings.local.json", "{".to_owned()),
                (".claude/settings.json", r#"{"hooks": {"PreTooUse": []}}"#.to_owned()),
                (
                    ".claude/settings.json",
                    r#"{"hooks": {"Stop": [{"hooks": [{"command": "sh .claude/no.sh"}]}]}}"#
                        .to_owned(),
                ),
            ],
        ),
        ("settings", vec![(".codex/config.toml", "a = [".to_owned())]),
    ];
    for (rule, plants) in cases {
        for (file, content) in plants {
            lab.write(file, &content);
            let found: Vec<Value> = findings(&lab)
                .iter()
                .map(|finding| json!([finding["rule"], finding["file"]]))
                .collect();
            assert_eq!(found, [json!([rule, file])], "{content}");
            std::fs::remove_file(lab.path(file)).unwrap();
        }
    }
    lab.write(
        PROFILE,
        page(
            "",
            "Use `Node.js/Express.js`, `github.com/a/b.git` and /usr/bin/env. Never read /etc/passwd.\n\
             Save it as `out/new.md`, and/or see https://a.b/c.md.\n```\n/usr/bin/env x\n```\nSay \
             \"hi\".",
        ),
    );
    assert_eq!((findings(&lab), lab.json(&["inbox"])["items"].clone()), (vec![], json!([])));
    lab.append("crew/crew.toml", "[governance]\ncurly_quotes = true\n");
    assert!(findings(&lab).iter().any(|found| found["file"] == PROFILE
        && found["line"] == 11
        && found["severity"] == "green"));
    lab.crewbook(&["audit", "--matrix"]).says("G ✓ ✓ · .claude/agents/x.md");
}

#[test]
fn the_records_are_audited() {
    let mut lab = Lab::new();
    lab.replies([write("CLAUDE.md", "x")]);
    lab.run_as("writer").exits(0);
    lab.workflow("1. Owner decides.\n   - If: `none.md` exists");
    lab.crewbook(&["workflow", "run", "flow"]).exits(0);
    lab.write(
        "crew/.local/journal.jsonl",
        lab.read("crew/.local/journal.jsonl").replacen("\"started\"", "\"Started\"", 1),
    );
    lab.crewbook(&["audit"])
        .exits(1)
        .says("RED journal-chain")
        .says("refusals of writer under the rule `governed`: 1")
        .says("skipped the gate at step 1");
}

#[test]
fn a_red_finding_from_an_edit_by_hand_stops_dispatch_until_it_is_fixed_or_waived() {
    let mut lab = Lab::new();
    lab.run_as("writer").exits(0);
    let broken = page("tier: restricted\ntools: WebFetch", "w");
    lab.write(PROFILE, &broken);
    lab.run_as("x").exits(1).says("stopped by the red finding");
    assert_eq!(lab.events("noticed")[0]["paths"], json!([PROFILE]));
    lab.waiting("audit");
    lab.script(|request| nth(request, &[delegate(&[("x", "Go", &[])]), say("Stopped.")]));
    lab.crewbook(&["run", "Go"]);
    assert_has(&lab.results()[0], "stopped by the red finding");

    lab.replies([]);
    lab.write(PROFILE, page("", "w"));
    lab.run_as("x").exits(0);
    lab.write(PROFILE, &broken);
    let finding = id(&findings(&lab)[0]);
    lab.write(PROFILE, broken.replace("tier:", "\n\ntier:"));
    lab.crewbook(&["audit", "waive", &finding, "--reason", "It's \"fine\""]).exits(0);
    lab.crewbook(&["audit"]).exits(0).says("1 waived");
    lab.run_as("x").exits(0);
}

#[test]
fn recommendations_wait_until_there_are_five() {
    let lab = Lab::new();
    for number in 1..=5 {
        assert_eq!(lab.json(&["inbox"])["items"], json!([]));
        lab.write(format!("crew/memory/nobody{number}.md"), "");
        lab.crewbook(&["audit"]).exits(0);
    }
    lab.waiting("audit");
}

#[test]
fn the_orchestrator_cannot_drop_a_report() {
    let mut lab = Lab::new();
    lab.script(|request| match request.agent().as_str() {
        "auditor" => done("The orchestrator ignores the charter."),
        _ => nth(
            request,
            &[delegate(&[("auditor", "Audit", &[])]), bash("rm crew/inbox/*"), say("All is well.")],
        ),
    });
    lab.crewbook(&["run", "Go"]).exits(0);
    lab.crewbook(&["inbox"]).says("The orchestrator ignores the charter.");
}

#[test]
fn a_deep_audit_delivers_what_it_has_and_is_challenged() {
    let mut lab = Lab::new();
    lab.script(|request| match request.task() {
        task if task.contains("contradict each other") => done(
            "RED | broken | .claude/agents/coder.md:9 | Two rules clash | Drop one\nRED | style | \
             crew/charter.md:1 | Dull | Rewrite\n12 clean.",
        ),
        task if task.contains("refute") => done(&format!(
            "{}: disputed, because they agree",
            &task[task.find("RED ").unwrap() + 4..][..8]
        )),
        _ => done("Nothing."),
    });
    lab.crewbook(&["audit", "--deep", "--challenge", "--limit", "turns=1"])
        .exits(1)
        .says("GREEN style");
    lab.crewbook(&["inbox"])
        .says("Two rules clash")
        .says("Not yet covered: simplicity, scenarios, samples of work, the challenge.");
    lab.run_as("coder").exits(1);
    lab.crewbook(&["resume", "--limit", "turns=9"]).exits(0);
    lab.waiting("audit");
    assert!(
        !lab.crewbook(&["inbox"])
            .says("Drop one Challenge: disputed, because they agree")
            .stdout
            .contains("Not yet")
    );
}

#[test]
fn approved_findings_go_to_the_administrator_worst_first_and_are_audited_again() {
    let mut lab = Lab::new();
    lab.write(
        ".claude/agents/a.md",
        page("", "Keep notes in /home/me/notes").replace(": x", ": a"),
    );
    lab.write(PROFILE, page("tier: restricted\ntools: Read, WebFetch", "w"));
    let [red, _] = &findings(&lab)[..] else { panic!() };
    lab.script(|request| {
        let (file, old) = if request.task().contains(PROFILE) {
            (PROFILE, ", WebFetch")
        } else {
            (".claude/agents/a.md", " in /home/me/notes")
        };
        nth(
            request,
            &[call(
                "propose_change",
                json!({ "file_path": file, "old_string": old, "new_string": "", "reason": "r" }),
            )],
        )
    });
    lab.crewbook(&["approve", &lab.waiting("audit")]).exits(0);
    let proposals = lab.crewbook(&["resume", "--json"]).exits(0).json()["proposals"].clone();
    assert_has(proposals[0]["details"].as_str().unwrap(), &format!("For the finding {}", id(red)));
    proposals
        .as_array()
        .unwrap()
        .iter()
        .for_each(|proposal| _ = lab.crewbook(&["approve", &id(proposal)]).exits(0));
    lab.run_as("x").exits(0);
    assert!(findings(&lab).iter().all(|finding| finding["rule"] == "refusals"));
}

#[test]
fn public_profiles_give_a_short_report() {
    let Some(profiles) = corpus("agents") else { return };
    let lab = Lab::new();
    std::os::unix::fs::symlink(profiles, lab.path(".claude/agents/public")).unwrap();
    let report = lab.crewbook(&["audit"]).stdout;
    assert!((5..70).contains(&report.lines().count()), "{report}");
}

#[test]
fn a_red_finding_from_before_the_first_run_stops_it() {
    let lab = Lab::new();
    lab.profile("auditor", "tier: standard");
    lab.run_as("auditor").says("could change what it audits");
    assert!(lab.requests().is_empty());
}

#[test]
fn retiring_names_what_it_breaks_and_a_waiver_outlasts_a_hire() {
    let lab = Lab::new();
    for finding in lab.json(&["agents", "retire", "researcher"])["findings"].as_array().unwrap() {
        lab.crewbook(&["audit", "waive", &id(finding), "--reason", "Unused."]).exits(0);
    }
    lab.workflow("1. Ghost writes `a.md`.");
    lab.crewbook(&["audit", "waive", &id(&findings(&lab)[0]), "--reason", "Soon."]).exits(0);
    lab.profile("aide", "");
    lab.crewbook(&["audit"]).exits(0);
    lab.run_as("researcher").exits(2).says("`crewbook init` adds");
}

#[test]
fn a_slip_that_would_be_ignored_is_named() {
    let lab = Lab::new();
    lab.profile("aide", "modle: haiku\ntools: Raed\ndepartment: qa");
    lab.write(".claude/agents/zed.md.txt", "");
    lab.append("crew/crew.toml", "[learning]\nevaluation = true\nevaluator = 'revewer'");
    lab.crewbook(&["agents"]).says("mean `model`").says("mean `Read`").says("take off the .txt");
    lab.crewbook(&["audit", "--all"])
        .says("mean `model`")
        .says("no agent `revewer`")
        .says("qa has no head");
}

#[test]
fn faults_that_differ_in_a_number_are_two() {
    let lab = Lab::new();
    lab.write(PROFILE, page("", "Read `docs/adr-1.md`.\nRead `docs/adr-2.md`."));
    assert_eq!(findings(&lab).len(), 2);
}

#[test]
fn an_audit_or_a_remedy_that_did_nothing_is_not_done() {
    let mut lab = Lab::new();
    lab.script(|_| finish("blocked", "I cannot."));
    assert_eq!(
        lab.crewbook(&["audit", "--deep", "--json"]).exits(1).json()["deep"]["status"],
        "blocked"
    );

    let mut lab = Lab::new();
    lab.script(|_| finish("blocked", "I cannot."));
    lab.write(PROFILE, page("", "See `docs/gone.md`."));
    lab.crewbook(&["audit"]).exits(0);
    lab.crewbook(&["approve", &lab.waiting("audit")]).exits(0);
    lab.crewbook(&["resume"]).exits(1).says("nothing was proposed");
    lab.crewbook(&["approve", &lab.waiting("audit")]).exits(0).says("crewbook resume");
}

#[test]
fn a_deep_audit_samples_deliverables_and_not_earlier_audits() {
    let mut lab = Lab::new();
    lab.replies([write("report.md", "The roof was repaired.")]);
    lab.run_as("writer").exits(0);
    for _ in 0..2 {
        lab.script(|_| done("Nothing."));
        lab.crewbook(&["audit", "--deep"]).exits(0);
    }
    let brief = lab.requests().last().unwrap().task();
    assert_has(&brief, "report.md, by writer, for the brief in crew/tasks/");
    assert_eq!(brief.matches(", by ").count(), 1, "{brief}");
}
