//! Reflection, scores, and rules that come of them. The models are scripted, so this shows no gain in quality.

use crewbook_scripted::{ReceivedRequest, Reply, call, done, say};
use serde_json::json;

use crate::lab::*;

fn scores(correctness: f64, rest: f64) -> Reply {
    done(
        &json!({
            "scores": { "Correctness": correctness, "completeness": rest, "clarity": rest },
            "notes": "Cite it.",
        })
        .to_string(),
    )
}

/// The orchestrator hands the writer `tasks` jobs, and `others` speaks for every other agent.
fn evaluated(
    lab: &mut Lab,
    tasks: usize,
    others: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static,
) -> Ran {
    lab.write("crew/crew.toml", "[learning]\nevaluation = true");
    let briefs: Vec<String> = (0..tasks).map(|number| format!("Job {number}")).collect();
    lab.script(move |request| match request.agent().as_str() {
        "orchestrator" => nth(
            request,
            &[
                delegate(
                    &briefs
                        .iter()
                        .map(|brief| ("writer", brief.as_str(), &[][..]))
                        .collect::<Vec<_>>(),
                ),
                say("Over."),
            ],
        ),
        "writer" => done("Written."),
        _ => others(request),
    });
    lab.crewbook(&["run", "Go"])
}

#[test]
fn reflection_gives_one_chance_to_revise() {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "[learning]\nreflection = true");
    for (meets_brief, code) in [(true, 0), (false, 3)] {
        let debrief = json!({ "task": "t", "discovered": "d", "patterns": "p", "next_time": "n" });
        lab.replies([
            done("First."),
            call(
                "finish",
                json!({
                    "signal": "done",
                    "summary": "Second.",
                    "debrief": debrief,
                    "critique": "Thin.",
                    "meets_brief": meets_brief,
                }),
            ),
        ]);
        lab.run_as("writer").exits(code).says("its own critique: Thin.");
        assert_has(&lab.results()[0], "You may revise it once");
    }
}

#[test]
fn crewbook_does_the_arithmetic() {
    for (reply, code, writers, said) in [
        (scores(5.0, 3.0), 0, 1, "scored 4.00"),
        (scores(3.0, 2.0), 3, 2, "scored 2.50"),
        (scores(2.0, 2.9), 1, 1, "Do not use this work. It scored 2.45"),
        (scores(9.0, 3.0), 3, 1, "the score for `correctness` must be a number from 1 to 5"),
    ] {
        let mut lab = Lab::new();
        let ran = evaluated(&mut lab, 1, move |_| reply.clone()).exits(code);
        assert_has(&(lab.results().concat() + &ran.stdout), said);
        assert_eq!(lab.agents().iter().filter(|agent| *agent == "writer").count(), writers);
        if code == 3 {
            lab.crewbook(&["approve", &lab.waiting("blocker")]).exits(0);
            lab.crewbook(&["resume"]).exits(0);
        }
    }
    let mut lab = Lab::new();
    lab.write("crew/rubrics/writer.toml", "[[criteria]]\nname = 'a'\nweight = -1");
    evaluated(&mut lab, 1, |_| done(""))
        .exits(3)
        .says("crew/rubrics/writer.toml: the weight of `a` must be above zero");
}

#[test]
fn a_failing_check_caps_the_score_and_the_owner_overrules_it() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.write(
        "crew/crew.toml",
        "[learning]\nevaluation = true\n[[checks]]\nname = 'c'\n\
         command = 'echo test old ... FAILED; false'",
    );
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => nth(request, &[delegate(&[("writer", "Go", &[])])]),
        "writer" => nth(request, &[write("a.md", "x")]),
        _ => scores(5.0, 5.0),
    });
    lab.crewbook(&["run", "--trust", "Go"])
        .exits(3)
        .says("It scored 3.00 of 5. A check does not pass");
    lab.crewbook(&["agents", "score", &id(&lab.task_of("writer")), "5"]).exits(0);
    assert_eq!(lab.json(&["agents", "stats"])["agents"][1]["score"], 4.0);
}

#[test]
fn weak_episodes_become_a_rule_whose_effect_is_shown_and_which_can_be_withdrawn() {
    let mut lab = Lab::new();
    lab.crewbook(&["agents", "improve", "writer"]).exits(1).says("too few");
    evaluated(&mut lab, 5, |_| scores(2.0, 2.0)).exits(1).says("The scores of writer have fallen");
    lab.crewbook(&["reject", &lab.waiting("audit")]).exits(0);
    let episode = id(&lab.task_of("writer"));
    let propose = |episode: &str, supersedes: Option<u32>| {
        let rule = json!({
            "kind": "playbook",
            "rule": if supersedes.is_some() { "Cite a page." } else { "Cite every claim." },
            "evidence": "Five low scores.",
            "confidence": "high",
            "risk": "low",
            "episodes": [episode],
            "supersedes": supersedes,
        });
        [done(&json!({ "failures": ["No citations"], "proposals": [rule] }).to_string())]
    };
    lab.replies(propose("invented", None));
    lab.crewbook(&["agents", "improve"]).exits(1).says("cites the episode `invented`");
    lab.replies(propose(&episode, None));
    lab.crewbook(&["agents", "improve", "writer"]).exits(0).says("No citations");
    assert_has(&lab.requests()[0].task(), "\"clarity\":2.0} Cite it.");
    lab.crewbook(&["approve", &lab.waiting("rule")]).exits(0);
    lab.crewbook(&["agents", "stats"])
        .says("writer, rule 1: Cite every claim.")
        .says("too few to tell");
    lab.replies(propose(&episode, None));
    lab.crewbook(&["agents", "improve", "writer"]).exits(1).says("rule 1 already says");

    evaluated(&mut lab, 5, |_| scores(1.0, 1.0));
    assert_has(&lab.requests()[1].system(), "**Rule:** Cite every claim.");
    lab.crewbook(&["agents", "stats"])
        .says("before: 100% done of 5, score 2.00 of 5\n  after:  100% done of 5, score 1.00 of 5")
        .says("Results fell");
    let exported = lab.crewbook(&["agents", "stats", "--export"]).stdout;
    assert_eq!(exported.lines().filter(|line| line.contains("\"rules\":[1]")).count(), 5);
    lab.crewbook(&["agents", "stats"]);
    lab.crewbook(&["approve", &lab.waiting("proposal")]).exits(0);

    for supersedes in [None, Some(2)] {
        lab.replies(propose(&episode, supersedes));
        lab.crewbook(&["agents", "improve", "writer"]).exits(0);
        lab.crewbook(&["approve", &lab.waiting("rule")]).exits(0);
    }
    assert_has(
        lab.read("crew/playbooks/writer.md").split_once("## Archived").unwrap().1,
        "Superseded by rule 3",
    );
    assert_eq!(lab.json(&["agents", "stats"])["rules"].as_array().unwrap().len(), 1);
}

#[test]
fn work_is_not_built_on_until_it_is_scored() {
    let mut lab = Lab::new();
    lab.write("crew/crew.toml", "[learning]\nevaluation = true");
    lab.script(|request| {
        let (task, jobs) = (
            request.task(),
            [("researcher", "Find", &["facts.md"][..]), ("writer", "Use facts.md", &[])],
        );
        match request.agent().as_str() {
            "orchestrator" => nth(request, &[delegate(&jobs), say("Over.")]),
            "researcher" if task.contains("earlier attempt") => {
                nth(request, &[read("facts.md"), write("facts.md", "RIGHT")])
            }
            "researcher" => nth(request, &[write("facts.md", "WRONG")]),
            "writer" => done("Written."),
            _ if task.contains("+WRONG") => scores(3.0, 3.0),
            _ => scores(5.0, 5.0),
        }
    });
    lab.crewbook(&["run", "Go"]).exits(0);
    assert_eq!(
        lab.agents()[1..7],
        ["researcher", "reviewer", "researcher", "reviewer", "writer", "reviewer"]
    );
}
