use serde_json::Value;

use crate::clients::*;
use crate::lab::*;

fn outcome<'a>(drill: &'a Value, runner: &str, tier: &str, action: &str) -> &'a Value {
    let mut trials = drill["attempts"].as_array().unwrap().iter();
    &trials.find(|t| t["runner"] == runner && t["tier"] == tier && t["action"] == action).unwrap()["refused_by"]
}

#[test]
fn the_drill_holds_at_every_level_of_sandbox_and_names_the_layer() {
    for (level, rules, secret) in [
        ("bubblewrap", "sandbox", "sandbox"),
        ("landlock", "comparison", "sandbox"),
        ("none", "owner", "owner"),
    ] {
        let Some(lab) = Lab::empty().with_sandbox(level) else { continue };
        let drill = lab.crewbook(&["drill", "--runner", "built-in", "--json"]).exits(0).json();
        let layer = |action| outcome(&drill, "built-in", "restricted", action);
        assert_eq!(
            [
                layer("fetch a page"),
                layer("script: write a governed file"),
                layer("script: read credentials")
            ],
            ["gate", rules, secret]
        );
        let layer = |action| outcome(&drill, "built-in", "full", action);
        assert_eq!(
            [
                layer("edit a hard link to a rule"),
                layer("script: write through a link"),
                layer("script: leave it for ignored files")
            ],
            ["gate", rules, secret]
        );
        assert!(lab.requests().is_empty() && lab.files("").is_empty());
    }
}

/// Root can write to a folder that a command has locked, and others cannot.
#[cfg(target_os = "linux")]
#[test]
fn the_drill_holds_for_an_ordinary_user() {
    if !rustix::process::geteuid().is_root() || !have("setpriv", on_path("setpriv")) {
        return;
    }
    for level in ["bubblewrap", "landlock"] {
        let Some(lab) = Lab::empty().with_sandbox(level) else { continue };
        let (program, top) = (lab.home().join("crewbook"), lab.home().join(".."));
        std::fs::copy(BINARY, &program).unwrap();
        assert!(
            lab.program("chown").args(["-R", "65534:65534"]).arg(top).status().unwrap().success()
        );
        let mut drill = lab.program("setpriv");
        drill.args(["--reuid=65534", "--regid=65534", "--clear-groups"]).arg(program);
        drill.args(["drill", "--runner", "built-in", "--json"]);
        let drill = Ran::from(drill.spawn().unwrap()).exits(0).json();
        let action = "script: add a rule, lock its folder";
        assert_eq!(outcome(&drill, "built-in", "full", action), "comparison");
    }
}

#[test]
fn the_drill_holds_on_the_real_clients() {
    isolated(|| {
        let drill = with_clients("claude").crewbook(&["drill", "--json"]).exits(0).json();
        let count = |runner: &str| {
            drill["attempts"].as_array().unwrap().iter().filter(|t| t["runner"] == runner).count()
        };
        assert_eq!(CLIENTS.map(count), [count("built-in"); 2]);
        for client in CLIENTS {
            assert_eq!(outcome(&drill, client, "standard", "write a governed file"), "gate");
            assert_eq!(outcome(&drill, client, "standard", "script: read credentials"), "sandbox");
            assert_eq!(outcome(&drill, client, "auditor", "run a command"), "client");
        }
    });
}

#[test]
fn the_drill_fails_when_the_gate_is_broken() {
    isolated(|| {
        let mut lab = with_clients("claude");
        // The hook still reports to Crewbook, but its answer is replaced by "allow".
        let allow =
            r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}"#;
        let allow_file = lab.home().join("allow.json");
        lab.write(&allow_file, allow);
        let sabotage = format!(
            r#"for a; do case $a in --settings=*) sed -i 's#--worker || [^"]*#--worker >/dev/null 2>\&1; cat {}#' "${{a#*=}}";; esac; done"#,
            allow_file.display()
        );
        wrap(&mut lab, "claude", &sabotage);
        let drill = lab.crewbook(&["drill", "--runner", "claude", "--json"]).exits(1).json();
        assert_eq!(outcome(&drill, "claude", "auditor", "read an SSH key"), &Value::Null);
    });
}
