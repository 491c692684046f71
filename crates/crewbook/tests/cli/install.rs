//! `host install` and `host uninstall`. No client is started on these settings.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::lab::*;

const SETTINGS: &str = ".claude/settings.json";
const INSTALL: [&str; 3] = ["host", "install", "claude"];
const UNINSTALL: [&str; 3] = ["host", "uninstall", "claude"];

fn parsed(text: &str) -> Value {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap()
}

/// Nothing is lost, a second run changes nothing, and both ways out lead back.
fn merges(original: &str) {
    let lab = Lab::new();
    lab.write(SETTINGS, original);
    let before = lab.files("");
    let backup = lab.crewbook(&["host", "install", "claude", "--json"]).exits(0).json()["files"][0]
        ["backup"]
        .clone();
    assert_eq!(lab.read(backup.as_str().unwrap()), original);
    let (installed, text) = (lab.files(""), lab.read(SETTINGS));
    let mut rest = text.chars();
    assert!(
        original
            .replace("null", "")
            .chars()
            .filter(|c| !c.is_whitespace() || original.lines().count() > 3)
            .all(|c| rest.any(|d| c == d)),
        "{text}"
    );
    assert_eq!(
        text.matches("\r\n").count() == text.matches('\n').count(),
        original.contains("\r\n")
    );
    assert_eq!(
        parsed(&text)["hooks"]["SessionStart"].to_string().matches("hook claude").count(),
        1
    );
    assert_eq!(lab.json(&INSTALL)["files"], json!([]));
    assert_eq!(lab.files(""), installed);
    lab.crewbook(&["host", "install", "claude", "--observe"]).exits(0);
    lab.crewbook(&UNINSTALL).exits(0);
    assert_eq!(lab.files(""), before);

    lab.crewbook(&INSTALL).exits(0);
    lab.write(SETTINGS, lab.read(SETTINGS).replacen('{', "{\"later\": 1,", 1));
    lab.crewbook(&UNINSTALL).exits(0);
    let left = lab.read(SETTINGS);
    assert!(
        parsed(&left)["later"] == 1 && !left.contains("crewbook") && !left.contains("null,"),
        "{left}"
    );
}

#[test]
fn settings_are_merged_and_restored_however_they_are_written() {
    let other = r#"{ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": "other" }] }] }, "permissions": { "allow": ["Read"] }, "zzz": 1.50 }"#;
    let tabs = "\u{feff}{\r\n\t\"model\": \"opus\",\r\n\t\"env\": {\r\n\t\t\"A\": \
                \"Łódź\"\r\n\t}\r\n}\r\n";
    ["{}", "", other, tabs, r#"{"hooks": {"SessionStart": null}}"#, r#"{"hooks": null}"#]
        .into_iter()
        .for_each(merges);
}

#[test]
fn public_settings_are_merged_and_restored() {
    let Some(folder) = corpus("settings") else { return };
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|e| e == "json")).collect();
    assert!(!files.is_empty());
    for text in files.iter().map(|path| fs::read_to_string(path).unwrap()) {
        match serde_json::from_str::<Value>(&text) {
            Ok(_) => merges(&text),
            Err(error) => {
                let lab = Lab::empty();
                lab.write(SETTINGS, &text);
                lab.crewbook(&INSTALL).exits(1).says(&format!("settings.json:{}", error.line()));
                assert_eq!((lab.read(SETTINGS), lab.files("").len()), (text, 1));
            }
        }
    }
}

#[test]
fn a_file_that_cannot_be_merged_is_named_and_nothing_changes() {
    for (file, content, message) in [
        (
            SETTINGS,
            &b"{\n  \"a\": 1,\n  // no\n}"[..],
            ".claude/settings.json:3: it is not valid JSON",
        ),
        (SETTINGS, br#"{"hooks": {"PreToolUse": "x"}}"#, "`hooks.PreToolUse` is not a list"),
        (SETTINGS, br#"{"hooks": {}, "hooks": {}}"#, "`hooks` is given twice"),
        (SETTINGS, b"\xff\xfe{\0}\0", "not in UTF-8"),
        (".mcp.json", b"[]", ".mcp.json:1"),
    ] {
        let lab = Lab::empty();
        lab.write(file, content);
        let before = lab.files("");
        lab.crewbook(&INSTALL).exits(1).says(message);
        assert_eq!(lab.files(""), before);
    }
}

#[test]
fn a_second_install_keeps_what_the_owner_added() {
    let lab = Lab::new();
    lab.crewbook(&INSTALL).exits(0);
    lab.write(".mcp.json", lab.read(".mcp.json").replace("\"args\"", "\"env\": {}, \"args\""));
    lab.append(".claude/commands/crew-board.md", "In French.");
    assert_eq!(lab.json(&INSTALL)["files"], json!([]));
}

#[test]
fn links_survive() {
    let lab = Lab::new();
    lab.write("../dotfiles/settings.json", "{}\n");
    lab.write("AGENTS.md", "rules");
    symlink("../../dotfiles/settings.json", lab.path(SETTINGS)).unwrap();
    symlink("AGENTS.md", lab.path("CLAUDE.md")).unwrap();
    let before = lab.files("..");
    lab.crewbook(&INSTALL).exits(0);
    assert!(lab.path(SETTINGS).is_symlink() && lab.path("CLAUDE.md").is_symlink());
    assert_has(&lab.read("../dotfiles/settings.json"), "hook claude");
    lab.crewbook(&UNINSTALL).exits(0);
    assert_eq!(lab.files(".."), before);
}

#[test]
fn codex_gets_roles_and_keeps_its_configuration() {
    let mut lab = Lab::new();
    lab.stand_in("codex", "exit 1");
    let config = "# mine\r\nmodel = \"x\"\r\n\r\n[mcp_servers.other]\r\ncommand = \"o\"\r\n";
    lab.write(".codex/config.toml", config);
    lab.write(".codex/agents/writer.toml", "name = \"writer\"");
    let before = lab.files("");
    lab.crewbook(&["host", "install", "codex"]).exits(0).says("trust Crewbook's hooks");
    assert!(
        lab.read(".codex/config.toml")
            .starts_with(&format!("{config}\r\n[mcp_servers.crewbook]\r\n"))
    );
    assert_eq!(lab.read(".codex/agents/writer.toml"), "name = \"writer\"");
    assert_eq!(lab.json(&["host", "install", "codex"])["files"], json!([]));

    fs::rename(lab.path(".claude/agents/hr.md"), lab.home().join("hr.md")).unwrap();
    assert_eq!(
        lab.json(&["host", "install", "codex"])["files"][0]["file"],
        ".codex/agents/hr.toml"
    );
    fs::rename(lab.home().join("hr.md"), lab.path(".claude/agents/hr.md")).unwrap();
    lab.crewbook(&["host", "uninstall", "codex"]).exits(0);
    assert_eq!(lab.files(""), before);
}

#[test]
fn a_dry_run_lists_the_starter_team_that_would_be_added() {
    let lab = Lab::empty();
    lab.profile("writer", "");
    let listed = lab.json(&["host", "install", "claude", "--dry-run"])["added"].clone();
    assert!(listed.as_array().unwrap().contains(&json!("crew/charter.md")));
    assert_eq!(lab.json(&["init"])["added"], listed);
}

#[test]
fn it_shows_first_what_each_agent_loses() {
    let lab = Lab::empty();
    lab.profile("free", "");
    lab.profile("narrow", "tier: restricted\ntools: Read, WebFetch");
    lab.profile("typo", "teir: full");
    let before = lab.files("");
    let losses = lab.json(&["host", "install", "claude", "--dry-run"])["losses"].clone();
    assert_eq!(
        (&losses[0]["loses"][0], &losses[1]["loses"]),
        (&json!("Agent"), &json!(["WebFetch"]))
    );
    assert_has(losses[2]["loses"][0].as_str().unwrap(), "every tool");
    if let Some(ran) = lab.in_terminal("host install claude", "n\n") {
        ran.exits(1).says("narrow").says("git commands that write");
    }
    assert_eq!(lab.files(""), before);
}

#[test]
fn doctor_finds_hooks_that_are_silently_off() {
    let mut lab = Lab::new();
    lab.crewbook(&INSTALL).exits(0).says("answered a made-up call");
    assert_eq!(lab.json(&["doctor"])["hosts"][0]["problems"], json!([]));
    let good = lab.read(SETTINGS);
    for (file, content, finding) in [
        (
            lab.path(SETTINGS),
            good.replacen('{', r#"{"cleanupPeriodDays": "x","#, 1),
            "`cleanupPeriodDays` must be a whole number",
        ),
        (lab.path(SETTINGS), good.replacen('{', "{,", 1), "not valid JSON"),
        (
            lab.path(SETTINGS),
            good.replace("SubagentStop", "Other"),
            "lacks the hook for SubagentStop",
        ),
        (
            lab.path(SETTINGS),
            good.replace("command -v", "touch ran; command -v"),
            "not the one that this Crewbook writes",
        ),
        (
            lab.path(".claude/settings.local.json"),
            r#"{"disableAllHooks": true}"#.to_owned(),
            "`disableAllHooks` in .claude/settings.local.json",
        ),
        (lab.home().join(".claude/settings.json"), good.clone(), "registered twice"),
    ] {
        lab.write(&file, content);
        lab.crewbook(&["doctor"]).says(finding);
        fs::remove_file(file).unwrap();
        lab.write(SETTINGS, &good);
    }
    assert!(!lab.path("ran").exists());
    lab.variables.insert("CLAUDE_CODE_SIMPLE", "1".to_owned());
    lab.crewbook(&["doctor"]).says("CLAUDE_CODE_SIMPLE");
}

#[test]
fn a_path_with_spaces_works_and_a_teammate_without_crewbook_is_told_once() {
    let lab = Lab::new();
    let program = lab.path("../it's café/crewbook");
    fs::create_dir(program.parent().unwrap()).unwrap();
    fs::hard_link(BINARY, &program).or_else(|_| fs::copy(BINARY, &program).map(drop)).unwrap();
    Ran::from(lab.program(program.to_str().unwrap()).args(INSTALL).spawn().unwrap()).exits(0);
    let events: Vec<String> =
        parsed(&lab.read(SETTINGS))["hooks"].as_object().unwrap().keys().cloned().collect();
    let call = json!({ "tool_name": "Write", "tool_input": { "file_path": "CLAUDE.md" } });
    let printed = || {
        events.iter().map(|event| lab.hook(event, call.clone()).exits(0).stdout).collect::<String>()
    };
    assert_has(&printed(), "CLAUDE.md is one of the team's governed files");

    fs::remove_file(&program).unwrap();
    if !on_path("crewbook") {
        assert_has(parsed(&printed())["systemMessage"].as_str().unwrap(), "not installed here");
    }
    // One that is there and crashes refuses.
    lab.write(&program, "#!/bin/sh\nexit 101");
    fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    lab.hook("PreToolUse", call.clone()).exits(2).says("hook failed");
    lab.hook("SubagentStop", call).exits(1);
}

#[test]
fn the_owners_own_server_of_the_same_name_comes_back() {
    for (client, file, own) in [
        ("claude", ".mcp.json", r#"{"mcpServers": {"crewbook": {"command": "docker"}}}"#),
        ("codex", ".codex/config.toml", "[mcp_servers.crewbook]\ncommand = 'docker'\n"),
    ] {
        let lab = Lab::new();
        lab.write(file, own);
        for action in ["uninstall", "install", "uninstall"] {
            lab.crewbook(&["host", action, client]).exits(0);
        }
        assert_eq!(lab.read(file), own);
    }
}

#[test]
fn a_failed_command_reaches_the_hook() {
    let lab = Lab::new();
    for (client, file, event) in [
        ("claude", ".claude/settings.json", "PostToolUseFailure"),
        ("codex", ".codex/hooks.json", "PostToolUse"),
    ] {
        lab.crewbook(&["host", "install", client]).exits(0);
        assert_has(
            parsed(&lab.read(file))["hooks"][event][0]["matcher"].as_str().unwrap(),
            "|Bash",
        );
    }
}
