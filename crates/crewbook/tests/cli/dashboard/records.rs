//! Costs, Audit, Search, Memory and Team.

use std::sync::{Mutex, mpsc};

use crewbook_scripted::{call, done, http, say};
use serde_json::json;

use super::in_browser;
use crate::lab::*;

#[test]
fn every_dollar_is_counted_by_day_model_agent_and_run() {
    in_browser(|| {
        let mut lab = Lab::new();
        // A token of output costs a cent, and the prompt is free.
        let priced =
            |model| format!("[models.'{model}']\nprice = {{ input = 0, output = 10000 }}\n");
        let prices = ["anthropic:scripted", "openai:spare"].map(priced).concat();
        let settings = "fallback = ['openai:spare']\n[limits]\ndollars = 100000\n";
        lab.write("crew/crew.toml", format!("{settings}{prices}"));
        lab.script(|request| {
            let is_spare = request.body["model"] == "spare";
            let ask = call("ask_owner", json!({ "question": "Go on?" }));
            match (request.agent().as_str(), request.turn()) {
                ("orchestrator", _) => delegate(&[("writer", "Draft it", &[])]).using(10, 21),
                ("writer", _) => ask.using(10, 100),
                ("reviewer", _) if is_spare => ask.using(10, 50),
                ("reviewer", 0) => progress(10, "Look").using(10, 30),
                ("reviewer", _) => http(429, "").header("retry-after", "7200"),
                _ => done("Done."),
            }
        });
        lab.crewbook(&["run", "--trust", "Write the report"]).exits(3);
        lab.crewbook(&["tasks", "cancel", &id(&lab.task_of("orchestrator"))]).exits(0);
        lab.crewbook(&["run", "--agent", "reviewer", "Change models"]).exits(3);
        lab.browse("records", "everyDollarIsCounted");
        assert_eq!(lab.json(&["agents", "stats"])["total"]["dollars"], 2.01);
    });
}

#[test]
fn a_call_that_was_cut_off_is_counted_too() {
    let mut lab = Lab::new();
    lab.append(
        "crew/crew.toml",
        "[models.'anthropic:scripted']\nprice = { input = 100, output = 1 }\n",
    );
    lab.replies([say("…").stalled()]);
    let mut run = lab.spawn(&["run", "--trust", "--agent", "writer", "Go"]);
    wait_until("the model is called", || !lab.requests().is_empty());
    lab.crewbook(&["tasks", "cancel", &id(&lab.task_of("writer"))]).exits(0);
    run.wait().unwrap();

    let dollars = lab.json(&["agents", "stats"])["total"]["dollars"].as_f64().unwrap();
    assert!(dollars >= 0.1, "{dollars}");
    let (_server, url) = lab.serving(lab.command(&["serve"]));
    let (start, [cookie, _]) = super::start_form(&url);
    let page = fetch(&format!("{}costs", start.split("start").next().unwrap()), &["GET", &cookie]);
    // Its run, its model, its agent and its day.
    assert_eq!(page.matches(&format!("\"amount\">${dollars:.2}<")).count(), 4, "{page}");
}

#[test]
fn the_audit_says_only_what_it_found() {
    in_browser(|| {
        let lab = Lab::new();
        lab.browse("records", "theAuditIsTruthful");
        assert!(!lab.read("crew/waivers.toml").contains("Kept for later"));
    });
}

#[test]
fn a_red_finding_stops_work_again_once_its_waiver_is_taken_back() {
    in_browser(|| {
        let mut lab = Lab::new();
        lab.replies([done(
            "RED | broken | .claude/agents/coder.md:3 | It contradicts the charter | Remove it",
        )]);
        lab.crewbook(&["audit", "--deep"]).exits(1);
        lab.browse("records", "aRedWaiverIsTakenBack");
        lab.run_as("coder").exits(1).says("stopped by the red finding");
    });
}

#[test]
fn a_search_says_what_it_left_out_and_every_result_opens() {
    in_browser(|| {
        let mut lab = Lab::new();
        for number in 0..30 {
            lab.write(format!("notes/{number}.txt"), format!("The roof leaked {number} times."));
        }
        lab.write("survey.pdf", b"%PDF-1.7\n\0\x01 cut short");
        lab.write("birds & bees #1.md", "A heron fished all day.");
        lab.write(
            "crew/claims.md",
            "## CLM-0001\n\nHerons wade.\n\n> A heron stood in the pond\n> — notes/0.txt\n",
        );
        lab.write("crew/memory/writer.md", "- Call a heron a heron.\n");
        lab.write("crew/playbooks/birds.md", "# Birds\n\nCount each heron once.\n");
        lab.write("crew/tasks/2020-01-01_writer_old_00000000.md", "A heron came with the clone.");
        let talk: String = (0..150).map(|at| line("user", &format!("Remark {at}"))).collect();
        lab.write("talk.jsonl", talk + &line("assistant", "The heron <b>flew</b> away."));
        lab.crewbook(&["sessions", "import", "talk.jsonl"]).exits(0);
        let solved = ["--problem", "The heron eats the fish", "--solution", "Cover the pond"];
        lab.crewbook(&[&["brain", "add", "--type", "decision"][..], &solved].concat()).exits(0);
        lab.replies([done("Counted one heron.")]);
        lab.run_as("writer").exits(0);
        // The damage is said also when an earlier search has met it.
        lab.crewbook(&["search", "roof"]).says("survey.pdf");
        lab.browse("records", "everyResultOpens");
    });
}

#[test]
fn memory_is_edited_entry_by_entry() {
    in_browser(|| {
        let lab = Lab::new();
        lab.write(
            "crew/memory/writer.md",
            "# Mine\n- Be brief.\n- Use <b>commas</b>.\n- Cite pages.\n",
        );
        lab.browse("records", "memoryIsEdited");
        assert_eq!(lab.read("crew/memory/writer.md"), "# Mine\n- Be very brief.\n- Cite pages.\n");
        assert_has(&lab.read("crew/memory/team.md"), "- Use Irish spelling");
    });
}

#[test]
fn a_permission_that_is_taken_back_is_asked_for_again_in_a_run_that_is_working() {
    in_browser(|| {
        let Some(mut lab) = Lab::confined() else { return };
        lab.profile("typist", "tools: Raed");
        lab.write(".claude/agents/broken.md", "---\nname: broken\nteir: full\n---\nWork.\n");
        lab.write("crew/crew.toml", "[[checks]]\nname = 'unit'\ncommand = 'bash check.sh'\n");
        // It fails after the first build, so that the run goes on and checks again.
        lab.write("check.sh", "set -u; test \"$DATABASE_URL\" && test $(wc -l < log.txt) != 1");
        lab.write("log.txt", "");
        lab.write("build.sh", "echo built >> log.txt");
        lab.variables.insert("DATABASE_URL", "made-up".into());
        let (release, released) = mpsc::channel::<()>();
        let released = Mutex::new(released);
        lab.script(move |request| {
            if request.turn() == 2 {
                _ = released.lock().unwrap().recv();
            }
            nth(request, &[bash("sh build.sh"), done("Built."), bash("sh build.sh 2")])
        });
        lab.crewbook(&["run", "--trust", "--agent", "coder", "Go"]).exits(3);
        lab.crewbook(&["approve", "--always", &lab.waiting("permission")]).exits(0);
        lab.crewbook(&["resume"]).exits(3).says("DATABASE_URL");
        lab.crewbook(&["approve", "--always", &lab.waiting("permission")]).exits(0);
        let working = lab.spawn(&["resume"]);
        wait_until("the check has failed", || lab.events("refused").len() == 1);

        lab.browse("records", "permissionsAreTakenBack");
        drop(release);

        Ran::from(working).exits(3).says("sh build.sh 2");
        assert_eq!(lab.read("log.txt"), "built\n");
        lab.crewbook(&["approve", &lab.waiting("permission")]).exits(0);
        lab.crewbook(&["resume"]).exits(3).says("DATABASE_URL");
    });
}
