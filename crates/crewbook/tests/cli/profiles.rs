use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::lab::*;

#[test]
fn a_bad_file_is_named_with_its_line_and_hides_no_other() {
    let lab = Lab::new();
    lab.write(".claude/agents/typo.md", "---\nname: typo\n\nteir: auditor\n---\n");
    lab.write(".claude/agents/z/twin.md", "---\nname: Coder\n---\n");
    lab.write(".claude/agents/junk.md", b"\0\x01\x02\0\0");
    let utf16: Vec<u8> = "\u{feff}---\r\nname: Zoë Smith\r\nTools: Read\r\n---\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    lab.write(".claude/agents/my team/Zoë.MD", utf16);

    let team = lab.json(&["agents"]);
    let problems: Vec<String> = team["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|p| format!("{} {}", p["file"], p["message"]))
        .collect();
    insta::assert_snapshot!(problems.join("\n"), @r#"
    ".claude/agents/junk.md" "line 1: .claude/agents/junk.md is not a text file"
    ".claude/agents/typo.md" "line 4: `teir` is not a setting: did you mean `tier`?"
    ".claude/agents/z/twin.md" "line 1: .claude/agents/coder.md is also named `Coder`: rename one"
    "#);
    assert_eq!(
        (&team["agents"][9]["tools"], &team["agents"][9]["tier"]),
        (&json!(["Read"]), &json!("read-mostly"))
    );
    lab.run_as("zoë-smith").exits(0);
    lab.run_as("typo").exits(1).says("typo.md: line 4");
}

/// The corpus has public profiles, with an `expected.json` that gives
/// each file's name, tools and model. They belong to their authors, and are not in this repository.
#[test]
fn public_profiles_load_as_their_authors_meant() {
    let Some(folder) = corpus("agents") else { return };
    let expected: Value =
        serde_json::from_slice(&fs::read(Path::new(&folder).join("expected.json")).unwrap())
            .unwrap();
    let lab = Lab::empty();
    for name in expected.as_object().unwrap().keys() {
        lab.write(
            format!(".claude/agents/{name}"),
            fs::read(Path::new(&folder).join(name)).unwrap(),
        );
    }

    let team = lab.json(&["agents"]);
    for (name, meant) in expected.as_object().unwrap() {
        let list = &team[if meant["name"].is_null() { "problems" } else { "agents" }];
        let found = list
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["file"] == format!(".claude/agents/{name}"));
        let found = found.unwrap_or_else(|| panic!("{name}: {}", team["problems"]));
        assert_eq!(
            ["name", "tools", "model"].map(|field| &found[field]),
            ["name", "tools", "model"].map(|field| &meant[field]),
            "{name}"
        );
    }
}
