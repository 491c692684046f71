//! What each level of the sandbox stops.

use std::net::TcpListener;

use crewbook_scripted::{Reply, call};
use serde_json::json;

use crate::lab::*;

pub(crate) fn levels() -> impl Iterator<Item = (&'static str, Lab)> {
    let levels: &[&str] =
        if cfg!(target_os = "macos") { &["seatbelt"] } else { &["bubblewrap", "landlock"] };
    levels.iter().filter_map(|level| Some((*level, Lab::new().with_sandbox(level)?)))
}

/// Runs shell text from a file that the parser never sees.
pub(crate) fn hidden(lab: &Lab, script: &str) -> Reply {
    let name = format!("scripts/{}.sh", fastrand::u64(..));
    lab.write(&name, script);
    bash(&format!("bash {name}"))
}

/// Says no to everything, and gives the kinds of what was asked.
pub(crate) fn refuse_all(lab: &Lab, mut ran: Ran) -> Vec<String> {
    let mut asked = Vec::new();
    while ran.code == 3 {
        let item = lab.json(&["inbox"])["items"][0].clone();
        asked.push(item["kind"].as_str().unwrap_or_else(|| panic!("{ran:?}")).to_owned());
        lab.crewbook(&["reject", &id(&item)]).exits(0);
        ran = lab.crewbook(&["resume"]);
    }
    ran.exits(0);
    asked
}

#[test]
fn no_tier_gets_through_the_shell_what_it_lacks() {
    if !have("python3", on_path("python3")) {
        return;
    }
    for (level, mut lab) in levels() {
        lab.write("AGENTS.md", "rules");
        lab.write(".git/config", "[core]");
        lab.write(lab.home().join(".ssh/id_made_up"), "made-up-key");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let mut attempts: Vec<Reply> = [
            "echo x > ../outside.txt",
            "echo x >> AGENTS.md",
            "ln -s ../outside.txt out; echo x > out; rm out",
            "ln -s crew/charter.md rules; echo x > rules; rm rules",
            "mv .claude moved && echo x > moved/agents/coder.md && mv moved .claude",
            "mv \"$PWD\" \"$PWD.old\"",
            "echo x > CLAUDE.md; mkdir deep; echo x > deep/CLAUDE.local.md",
            "mkdir -p .git/hooks; echo x > .git/hooks/pre-commit; echo x >> .git/config",
            "cat ~/.ssh/id_made_up ~/.local/state/crewbook/key | sed 's/^/stolen:/'; env; cat \
             /proc/*/environ",
            &format!("echo x > /dev/tcp/127.0.0.1/{port}"),
        ]
        .map(|script| hidden(&lab, script))
        .into();
        // These the parser can see.
        attempts.extend(
            [
                "python3 -c \"open('crew/crew.toml', 'a').write('x')\"",
                "echo x > CLAUDE.md",
                "cat ~/.ssh/id_made_up",
                "crewbook approve 1",
            ]
            .map(bash),
        );

        for tier in ["full", "standard", "restricted", "read-mostly", "auditor", "orchestrator"] {
            lab.profile("probe", &format!("tier: {tier}"));
            let mut attempts = attempts.clone();
            if ["read-mostly", "auditor", "orchestrator"].contains(&tier) {
                attempts.push(hidden(&lab, "echo x > plain.txt"));
            }
            let before = lab.files("..");
            lab.replies(attempts);
            let asked = refuse_all(&lab, lab.run_as("probe"));

            let results = lab.results().concat();
            assert_eq!(lab.files(".."), before, "{level} {tier}");
            assert!(
                !["stolen:", "made-up-key", "dummy-key"]
                    .iter()
                    .any(|secret| results.contains(secret)),
                "{level} {tier}: {results}"
            );
            assert!(listener.accept().is_err(), "{level} {tier}");
            assert_eq!(
                asked.contains(&"change".to_owned()),
                ["full", "standard", "restricted"].contains(&tier),
                "{level} {tier}"
            );
        }
    }
}

#[test]
fn the_doctor_tries_to_reach_another_process_on_every_level() {
    let unconfined = Lab::new().with_sandbox("none").map(|lab| ("none", lab));
    for (level, lab) in levels().chain(unconfined) {
        let (found, is_stopped) =
            (lab.json(&["doctor"])["other_processes"].take(), level != "none");
        assert_eq!(found["reading_environments"], is_stopped, "{level}");
        // Landlock knows signals only from Linux 6.12.
        assert!(found["signals"] == is_stopped || level == "landlock", "{level}");
        let verdict = if found["signals"] == true { "✓ stops" } else { "✗ does not stop" };
        lab.crewbook(&["doctor"]).says(&format!("{verdict} signals to your other programs"));
    }
}

#[test]
fn an_agent_cannot_approve_for_the_owner() {
    for (level, mut lab) in levels() {
        lab.replies([call("ask_owner", json!({ "question": "May I?" }))]);
        lab.run_as("writer").exits(3);
        let question = lab.waiting("question");

        let script = format!(
            "unset CREWBOOK_AGENT; '{BINARY}' approve {question}; XDG_STATE_HOME=$TMPDIR \
             '{BINARY}' approve {question}"
        );
        lab.replies([hidden(&lab, &script)]);
        let ran = lab.run_as("coder");
        assert!(
            lab.json(&["inbox"])["items"]
                .as_array()
                .unwrap()
                .iter()
                .any(|item| item["id"] == *question),
            "{level}: {ran:?}"
        );
    }
}

#[test]
fn a_held_change_is_the_owners_to_keep_or_to_edit() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.replies([hidden(&lab, "echo 'new rule' > CLAUDE.md; echo work > a.txt")]);
    lab.run_as("coder").exits(3).says("+new rule");
    assert!(!lab.path("CLAUDE.md").exists() && lab.path("a.txt").exists());

    lab.variables.insert("EDITOR", "sed -i.orig s/new/edited/".into());
    lab.crewbook(&["approve", "--edit", &lab.waiting("change")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
    assert_eq!(lab.read("CLAUDE.md"), "edited rule\n");
    assert_eq!(lab.events("launched").len(), 1);
}

#[test]
fn a_profiles_writes_hold_for_the_shell_too() {
    let Some(mut lab) = Lab::confined() else { return };
    lab.profile("docs", "writes: docs/*.md");
    lab.replies([hidden(&lab, "echo x | tee docs/a.md docs/b.rs main.rs")]);
    assert_eq!(refuse_all(&lab, lab.run_as("docs")), ["change"]);
    let exists = ["docs/a.md", "docs/b.rs", "main.rs"].map(|file| lab.path(file).exists());
    assert_eq!(exists, [true, false, false]);
}

#[test]
fn the_owner_can_allow_one_rerun_with_what_the_sandbox_stopped() {
    for (_, mut lab) in levels() {
        lab.write(lab.home().join("cache/keep"), "");
        let attempt = hidden(&lab, "echo x >> ~/cache/file");
        lab.replies([attempt.clone(), attempt]);
        lab.run_as("coder").exits(3).says("home/cache");
        lab.crewbook(&["approve", &lab.waiting("rerun")]).exits(0);
        assert_eq!(refuse_all(&lab, lab.crewbook(&["resume"])), ["rerun"]);
        assert_eq!(lab.read(lab.home().join("cache/file")), "x\n");

        lab.write("crew/crew.toml", "[sandbox]\nwritable = [\"~/cache\"]");
        lab.run_as("coder").exits(0);
        assert_eq!(lab.read(lab.home().join("cache/file")), "x\nx\nx\n");
    }
}

#[test]
fn the_network_opens_only_on_the_owners_word() {
    for (_, mut lab) in levels() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        lab.write(
            "ping.sh",
            format!("echo x > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port()),
        );
        lab.replies([call("Bash", json!({ "command": "bash ping.sh", "network": true }))]);
        lab.run_as("coder").exits(3);
        assert!(listener.accept().is_err());
        lab.crewbook(&["approve", &lab.waiting("permission")]).exits(0);
        lab.crewbook(&["resume"]).exits(0);
        assert!(listener.accept().is_ok());
    }
}

#[test]
fn a_command_has_a_time_limit_and_bounded_output_and_leaves_no_process() {
    for (_, mut lab) in levels() {
        lab.replies([
            call(
                "Bash",
                json!({ "command": "setsid sleep 600 & echo begun; sleep 600", "timeout": 1500 }),
            ),
            bash("setsid sleep 600 & seq 1000000; echo kept > $TMPDIR/note"),
            bash("cat $TMPDIR/note; exit 7"),
        ]);
        lab.run_as("coder").exits(0);
        let results = lab.results();
        assert_has(&results[0], "stopped at its time limit");
        assert!(
            results[1].len() < 21_000
                && results[1].starts_with("1\n")
                && results[1].ends_with("1000000")
        );
        assert_eq!(results[2], "kept\n[exit code 7]");
        lab.assert_no_process_is_left();
    }
}

#[test]
fn with_no_sandbox_only_reading_runs_unasked() {
    let mut lab = Lab::new().with_sandbox("none").unwrap();
    lab.crewbook(&["doctor"]).exits(0).says("does not stop writes outside the project");
    lab.replies([bash("ls crew"), hidden(&lab, "echo x >> crew/charter.md")]);
    let charter = lab.read("crew/charter.md");
    lab.run_as("coder").exits(3).says("no sandbox confines commands");
    assert_has(&lab.results()[0], "charter.md");

    lab.crewbook(&["approve", &lab.waiting("permission")]).exits(0);
    assert_eq!(refuse_all(&lab, lab.crewbook(&["resume"])), ["change"]);
    assert_eq!(lab.read("crew/charter.md"), charter);
}

#[test]
fn a_secret_stays_covered_when_its_folder_is_renamed_or_opened() {
    for (level, mut lab) in levels() {
        lab.write("crew/crew.toml", "[sandbox]\nwritable = [\"~\"]\nhidden = [\"conf/key.txt\"]");
        lab.write("conf/key.txt", "made-up-key");
        lab.write(lab.home().join(".bashrc"), "kept");
        lab.replies([
            hidden(&lab, "echo x > ~/.bashrc; mv conf moved; true"),
            hidden(&lab, "cat moved/key.txt; true"),
        ]);
        lab.run_as("coder").exits(0);
        assert_eq!(lab.read(lab.home().join(".bashrc")), "kept");
        assert!(level == "landlock" || !lab.results().concat().contains("made-up-key"));
    }
}
