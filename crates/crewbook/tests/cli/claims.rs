//! The base of claims: mining, citing, and what becomes of a claim when its source changes.

use std::collections::HashSet;

use crewbook_scripted::{Reply, done};
use serde_json::json;

use crate::documents::{page, pdf};
use crate::lab::*;

const DANCE: &str = "Foragers dance on the comb to show the way.";
const SLEEP: &str = "Older bees do not sleep during the day.";
const HANDOFF: &str = "crew/projects/mine-papers/Bees (1967) & co.claims.yaml";
const PAPER: &str = "papers/Bees (1967) & co.pdf";

fn handing_in(claims: &[(&str, &str, usize)]) -> Reply {
    let entries = claims.iter().map(|(claim, words, page)| {
        format!("  - claim: {claim}\n    quotation: >-\n      {words}\n    page: {page}\n")
    });
    rewrite(HANDOFF, &format!("source: {PAPER}\nclaims:\n{}", String::from_iter(entries)))
}

/// With `CLM-0001` on dancing and `CLM-0002` on sleep.
fn mined() -> Lab {
    let mut lab = Lab::new();
    lab.write(PAPER, pdf(&[page(DANCE), page(SLEEP)]));
    lab.replies([handing_in(&[
        ("Bees give directions.", DANCE, 1),
        ("Bees keep awake.", SLEEP, 2),
    ])]);
    lab.crewbook(&MINE_PAPERS).exits(0).says("2 claims added to crew/claims.md");
    lab
}

#[test]
fn three_hundred_files_are_each_mined_once_through_kills() {
    let lab = Lab::with_papers(300);
    assert_eq!(lab.json(&["workflow", "check", "mine-papers"])["problems"], json!([]));
    let mut dice = fastrand::Rng::with_seed(25);
    assert!(lab.kill_after(&MINE_PAPERS, 200_000));
    for _ in 0..8 {
        assert!(lab.kill_after(&["resume"], dice.u64(20_000..200_000)));
    }
    let report = lab.crewbook(&["resume", "--json"]).exits(0).json();
    let all = 300 * CLAIMS_A_PAPER;
    assert_eq!(report["claims"], json!({ "added": all, "duplicates": 0, "marked_stale": 0 }));
    let expected = Vec::from_iter((1..=all).map(|number| format!("CLM-{number:04}")));
    assert_eq!(lab.claim_ids(), expected);
    let claims = lab.read("crew/claims.md");
    let sources: HashSet<&str> = claims.lines().filter(|line| line.starts_with("> — ")).collect();
    assert_eq!((sources.len(), lab.events("created").len()), (300, 301));
    // A copy for each append would be 150 times the file.
    assert!(lab.stored_bytes() < 20 * claims.len() as u64, "{}", lab.stored_bytes());

    lab.crewbook(&["undo"]).exits(0);
    assert!(!lab.path("crew/claims.md").exists());
}

#[test]
fn undo_takes_claims_back_and_their_ids_stay_used() {
    let lab = Lab::with_papers(4);
    let run = lab.json(&MINE_PAPERS);
    lab.crewbook(&["verify", "crew/claims.md"]).exits(0).says("20 quotations found");
    let (calls, ids) = (lab.requests().len(), lab.claim_ids());
    let last = lab.events("finished").into_iter().rev().nth(1).unwrap();
    let last = last["task"].as_str().unwrap();
    lab.crewbook(&["tasks", "diff", last]).exits(0).says("+## CLM-0016");
    let undone = lab.json(&["undo", last]);
    assert_eq!(lab.claim_ids(), ids[..15]);
    lab.crewbook(&["undo", &id(&undone)]).exits(0);
    lab.crewbook(&["undo", run["task"].as_str().unwrap()]).exits(0);
    assert!(!lab.path("crew/claims.md").exists());

    lab.crewbook(&MINE_PAPERS).exits(0);
    assert_eq!((lab.claim_ids()[0].as_str(), lab.requests().len()), ("CLM-0021", 2 * calls));
    lab.crewbook(&MINE_PAPERS).exits(0);
    assert_eq!((lab.claim_ids().len(), lab.requests().len()), (20, 2 * calls));
}

#[test]
fn only_true_quotations_on_their_pages_get_in() {
    let mut lab = Lab::new();
    lab.write(PAPER, pdf(&[page(DANCE), page(SLEEP)]));
    let tries = [
        rewrite(HANDOFF, "- claim: Bees dance.\n"),
        handing_in(&[("Bees nap.", "Older bees do sleep during the day.", 2)]),
        handing_in(&[("Bees give directions.", DANCE, 2)]),
        handing_in(&[("Bees exist.", "bees", 2)]),
        write("crew/claims.md", "## CLM-0007\n\nBees talk.\n"),
    ];
    let mut replies = Vec::from_iter(tries.into_iter().flat_map(|reply| [reply, done("Mined.")]));
    replies.pop();
    replies
        .push(handing_in(&[("Bees give directions.", DANCE, 1), ("They dance.", &DANCE[9..], 1)]));
    lab.replies(replies);
    lab.crewbook(&MINE_PAPERS)
        .exits(0)
        .says("1 claim added to crew/claims.md, 1 duplicate left out");
    let results = lab.results().join("\n");
    for refusal in [
        "is not a file of claims",
        "those words are not in it",
        "it is on page 1, not on page 2",
        "too short to support a claim",
        "is written only by Crewbook",
    ] {
        assert_has(&results, refusal);
    }
    assert_eq!(lab.claim_ids(), ["CLM-0001"]);
    assert_has(&lab.read("crew/claims.md"), &format!("> {DANCE}\n> — {PAPER}, p. 1\n"));
}

#[test]
fn claims_are_found_one_by_one_and_cited_by_id() {
    let mut lab = mined();
    let hits = |lab: &Lab, query| lab.json(&["search", "--in", "claims", query])["hits"].clone();
    assert_eq!(hits(&lab, "bees").as_array().unwrap().len(), 2);
    assert_eq!(hits(&lab, "CLM-0001")[0]["id"], "CLM-0001");
    assert_eq!(hits(&lab, "sleeping")[0]["place"], format!("CLM-0002 from {PAPER}, p. 2"));

    lab.replies([
        write("draft.md", "Bees talk (CLM-0843)."),
        done("Written."),
        rewrite("draft.md", "They \"do sleep during the day\" (CLM-0002)."),
        done("Written."),
        rewrite("draft.md", "They \"do not sleep during the day\" (CLM-0002)."),
    ]);
    lab.run_as("writer").exits(0).says("1 quotation found");
    let results = lab.results().join("\n");
    assert_has(&results, "draft.md:1: no claim has the id CLM-0843");
    assert_has(&results, "those words are not in it");
    let citing =
        |id| lab.json(&["sessions", "list", "--cites", id])["sessions"].as_array().unwrap().len();
    assert_eq!(["CLM-0001", "clm-2", "CLM-0003"].map(citing), [1, 2, 0]);

    lab.write("mine.md", "They \"do not sleep during the day\" (CLM-0001, CLM-0002).");
    lab.crewbook(&["verify", "mine.md"]).exits(0).says("1 quotation found");
    lab.write("crew/claims.md", lab.read("crew/claims.md").replace("CLM-0002", "CLM-0001"));
    lab.crewbook(&["verify", "mine.md"])
        .exits(1)
        .says("CLM-0001 stands more than once")
        .says("no claim has the id CLM-0002");
}

#[test]
fn a_project_without_claims_may_number_other_things_so() {
    let mut lab = Lab::new();
    lab.replies([write("letter.md", "Your insurance case is CLM-2291.")]);
    lab.run_as("writer").exits(0).says("CLM-2291 was not checked");
}

#[test]
fn a_claim_whose_source_has_changed_is_stale() {
    let mut lab = mined();
    lab.write(PAPER, pdf(&[page("A correction."), page(DANCE)]));
    lab.replies([write("draft.md", "Bees dance [CLM-0001] and keep awake [CLM-0002].")]);
    let stale = |number| {
        format!("CLM-000{number} ({PAPER}, p. {number}) is stale, as its source has changed")
    };
    lab.run_as("writer").exits(0).says(&stale(1)).says(&stale(2));
    lab.crewbook(&["search", "keep awake", "--in", "memory"])
        .says("stale, as its source has changed");

    lab.replies([handing_in(&[("Bees show the way.", DANCE, 2)])]);
    lab.crewbook(&MINE_PAPERS).exits(0).says("1 marked stale");
    let claims = lab.read("crew/claims.md");
    assert_has(&claims, &format!("{DANCE}\n> — {PAPER}, p. 2"));
    assert!(claims.ends_with("- Status: stale\n") && claims.matches("stale").count() == 1);
    let verified = lab.crewbook(&["verify", "draft.md", "--json"]).exits(3).json();
    assert_eq!(
        verified["findings"],
        json!([{ "rule": "doubtful-claim", "file": "draft.md", "line": 1, "message": stale(2) }])
    );
}
