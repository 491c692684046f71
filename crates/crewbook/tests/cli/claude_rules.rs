use serde_json::{Value, json};

use crate::lab::*;

const RUN: [&str; 4] = ["run", "--agent", "coder", "Go"];

fn permit(lab: &Lab, file: impl AsRef<std::path::Path>, permissions: Value) {
    lab.write(file, json!({ "permissions": permissions }).to_string());
}

#[test]
fn a_projects_allow_rules_count_once_trusted_and_until_they_change() {
    let Some(mut lab) = Lab::confined() else { return };
    permit(&lab, ".claude/settings.json", json!({ "allow": ["Bash(touch:*)", "Bash(make)"] }));
    lab.replies([bash("ls")]);
    lab.crewbook(&RUN).exits(0);

    lab.replies([bash("touch a"), bash("touch b"), bash("touch c")]);
    lab.crewbook(&RUN).exits(3);
    let question = lab.waiting("permission");
    let details = lab.read(format!("crew/inbox/{question}.md"));
    assert_has(&details, "run what .claude/settings.json allows (`touch:*`, `make`)");
    lab.crewbook(&["approve", &question]).exits(0);
    lab.crewbook(&["resume"]).exits(3);
    lab.crewbook(&["approve", "--always", &lab.waiting("permission")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    assert!(lab.path("c").exists());

    permit(&lab, ".claude/settings.json", json!({ "allow": ["Bash"] }));
    lab.crewbook(&RUN).exits(3);
    lab.crewbook(&["resume", "--trust"]).exits(0);
}

#[test]
fn the_owners_own_rules_need_no_trust_and_deny_and_ask_win() {
    let Some(mut lab) = Lab::confined() else { return };
    permit(&lab, lab.home().join(".claude/settings.json"), json!({ "allow": ["Bash(touch *)"] }));
    let limits = json!({ "deny": ["Bash(touch never)"], "ask": ["Bash(touch maybe)"] });
    permit(&lab, ".claude/settings.local.json", limits);
    lab.write(".claude/settings.json", "{ not json");
    lab.replies([bash("touch a"), bash("touch never"), bash("touch maybe"), bash("touch maybe")]);

    lab.crewbook(&RUN).exits(3).says("touch maybe");
    assert!(lab.path("a").exists() && !lab.path("never").exists());
    lab.crewbook(&["approve", "--always", &lab.waiting("permission")]).exits(0);
    lab.crewbook(&["resume", "--auto"]).exits(3).says("touch maybe");
    assert!(lab.path("maybe").exists());
}
