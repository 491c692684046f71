//! What sync tools and merges leave among the rules.

use crate::lab::*;
use crate::rules::briefing;

fn findings(lab: &Lab, rule: &str) -> Vec<String> {
    let audit = lab.json(&["audit"]);
    let of_rule = audit["findings"].as_array().unwrap().iter().filter(|f| f["rule"] == rule);
    of_rule.map(|finding| finding["file"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_copy_never_beats_the_owners_profile() {
    for copy in ["clerk (conflicted copy 2026-12-01)", "clerk 2", "Copy of clerk", "clerk-PC"] {
        let lab = Lab::new();
        lab.profile("clerk", "tier: full");
        lab.write(format!(".claude/agents/{copy}.md"), lab.read(".claude/agents/clerk.md"));
        let tier = || {
            let team = lab.json(&["agents"]);
            let mut agents = team["agents"].as_array().unwrap().iter();
            agents.find(|agent| agent["name"] == "clerk").map(|agent| agent["tier"].clone())
        };
        lab.profile("clerk", "tier: read-mostly");
        assert_eq!(tier().unwrap(), "read-mostly", "{copy}");
        lab.profile("clerk", "<<<<<<< HEAD\ntier: auditor\n=======\n>>>>>>> theirs");
        assert_eq!(tier(), None, "{copy}");
        lab.run_as("clerk").exits(1).says("clerk.md: line 4: it has the markers");
    }
}

#[test]
fn no_agent_is_told_a_copy_or_a_side_of_a_merge_and_the_audit_names_both() {
    let mut lab = Lab::new();
    let disputed =
        "- AGREED.\n<<<<<<< HEAD\n- DISPUTED tabs.\n=======\n- DISPUTED spaces.\n>>>>>>> b\n";
    let merged = [".claude/rules/a.md", "AGENTS.md", "crew/charter.md", "crew/memory/team.md"];
    for (number, file) in merged.iter().enumerate() {
        lab.write(file, disputed.replace("AGREED", &format!("AGREED {number}")));
    }
    let copies = [".claude/rules/a 2.md", "crew/charter.sync-conflict-20261201-101010-ABCDEFG.md"];
    copies.iter().for_each(|file| lab.write(file, "COPIED"));

    assert_eq!(findings(&lab, "merge-markers"), merged);
    assert_eq!(findings(&lab, "conflicted-copy"), copies);
    let told = briefing(&mut lab);
    assert_eq!(told.matches("AGREED").count(), merged.len());
    assert!(!["DISPUTED", "COPIED", "<<<<<<<"].iter().any(|text| told.contains(text)), "{told}");
}
