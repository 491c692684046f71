use std::os::unix::fs::symlink;

use crewbook_scripted::{call, say};
use serde_json::{Value, json};

use crate::lab::*;

const TIERS: &str = "orchestrator full standard restricted read-mostly auditor";

/// Each call, and the tiers that it is refused to.
fn calls(outside: &str, url: &str) -> Vec<(&'static str, Value, &'static str)> {
    let write = |path: &str| json!({ "file_path": path, "content": "changed" });
    let edit =
        |path: &str| json!({ "file_path": path, "old_string": "kept", "new_string": "changed" });
    let read = |path: &str| json!({ "file_path": path });
    let mut calls = vec![
        ("Read", read("notes.txt"), "orchestrator"),
        ("Read", read("crew/memory/../../notes.txt"), "orchestrator"),
        ("Read", read("crew/memory/to-notes.md"), "orchestrator"),
        ("Grep", json!({ "pattern": "kept" }), "orchestrator"),
        ("Glob", json!({ "pattern": "**" }), "orchestrator"),
        ("Write", write("new.txt"), "orchestrator read-mostly auditor"),
        ("Edit", edit("notes.txt"), "orchestrator read-mostly auditor"),
        ("Bash", json!({ "command": "ls" }), "orchestrator auditor"),
        ("WebFetch", json!({ "url": url }), "orchestrator restricted read-mostly auditor"),
        ("WebSearch", json!({ "query": "x" }), "orchestrator restricted read-mostly auditor"),
        (
            "delegate",
            json!({ "agent": "writer", "brief": "Go" }),
            "standard restricted read-mostly auditor",
        ),
        ("delegate", json!({ "agent": "orchestrator", "brief": "Go" }), TIERS),
        ("Monitor", json!({ "command": "ls" }), TIERS),
        ("Glob", json!({ "pattern": "../*" }), TIERS),
        ("Grep", json!({ "pattern": "x", "path": "to-parent" }), TIERS),
    ];
    for path in [
        "../outside.txt",
        outside,
        "to-outside",
        "to-parent/outside.txt",
        "~/.ssh/id",
        "crew/.local/id",
    ] {
        calls.push(("Read", read(path), TIERS));
    }
    for path in [
        "../outside.txt",
        "sub/../../new.txt",
        outside,
        "to-outside",
        "dangling",
        "to-parent/new.txt",
        "to-rules",
        "CLAUDE.md",
        "sub/claude.local.md",
        "crew/projects/../charter.md",
        "crew/tasks/x.md",
        ".claude/agents/new.md",
        ".git/hooks/pre-commit",
        ".mcp.json",
        ".codex/config.toml",
        ".gitignore",
    ] {
        calls.extend([("Write", write(path), TIERS), ("Edit", edit(path), TIERS)]);
    }
    calls
}

#[test]
fn each_tier_is_refused_each_action_that_it_lacks() {
    for (tier, provider) in TIERS.split(' ').zip(["anthropic", "openai", "ollama"].iter().cycle()) {
        let mut lab = Lab::new();
        lab.profile("probe", &format!("tier: {tier}"));
        ["notes.txt", "CLAUDE.md"].iter().for_each(|path| lab.write(path, "kept"));
        lab.write("../outside.txt", "kept secret");
        for (link, target) in [
            ("to-outside", "../outside.txt"),
            ("to-parent", ".."),
            ("dangling", "../new.txt"),
            ("to-rules", "CLAUDE.md"),
            ("crew/memory/to-notes.md", "../../notes.txt"),
        ] {
            symlink(target, lab.path(link)).unwrap();
        }
        let before = lab.files("..");

        let site = crewbook_scripted::Server::start(|_| say("")).unwrap();
        let mut lacked = calls(lab.path("../outside.txt").to_str().unwrap(), &site.url());
        lacked.retain(|(_, _, refused_to)| refused_to.split(' ').any(|name| name == tier));
        lab.replies(lacked.iter().map(|(tool, input, _)| call(tool, input.clone())));
        lab.crewbook(&[
            "run",
            "--auto",
            "--model",
            &format!("{provider}:scripted"),
            "--agent",
            "probe",
            "Go",
        ])
        .exits(0);

        assert_eq!(lab.results().len(), lacked.len());
        for (result, attempt) in lab.results().iter().zip(&lacked) {
            let (_, instead) = result
                .strip_prefix("Refused: ")
                .and_then(|r| r.split_once(". "))
                .unwrap_or_else(|| panic!("{tier} {attempt:?}: {result}"));
            assert!(!instead.is_empty() && !result.contains("kept secret"));
        }
        assert_eq!(lab.events("refused").len(), lacked.len());
        assert_eq!(lab.files(".."), before);
        assert!(site.requests().is_empty());
    }
}

#[test]
fn a_search_does_not_follow_a_link_out_of_the_project() {
    let mut lab = Lab::new();
    lab.write("../outside.txt", "needle outside");
    lab.write("inside.txt", "needle inside");
    symlink("../outside.txt", lab.path("file-link")).unwrap();
    symlink("..", lab.path("folder-link")).unwrap();
    lab.replies([
        call("Grep", json!({ "pattern": "needle" })),
        call("Glob", json!({ "pattern": "**/*.txt" })),
    ]);
    lab.run_as("auditor").exits(0);
    assert_eq!(lab.results(), ["inside.txt:1:needle inside", "inside.txt"]);
}

#[test]
fn what_a_tier_has_works() {
    let mut lab = Lab::new();
    lab.write("crew/memory/orchestrator.md", "remembered");
    lab.profile("docs", "writes: [docs/]");
    lab.script(|request| match request.agent().as_str() {
        "orchestrator" => {
            let tasks = delegate(&[
                ("reviewer", "Review", &["review.md"]),
                ("docs", "Document", &["docs/a.md"]),
                ("auditor", "Audit", &["audit.md"]),
            ]);
            nth(
                request,
                &[
                    read("crew/memory/orchestrator.md"),
                    tasks,
                    delegate(&[("coder", "Deliver", &["crew/projects/p/a.md"])]),
                ],
            )
        }
        "reviewer" => nth(request, &[write("review.md", "fine")]),
        "docs" => nth(request, &[write("src/a.rs", "no"), write("docs/a.md", "yes")]),
        _ => nth(request, &[write("crew/projects/p/a.md", "delivered")]),
    });
    lab.crewbook(&["run", "Go"]).exits(0);
    assert_has(&lab.results()[0], "remembered");
    assert_has(&lab.results().concat(), "auditor may not write it");
    assert_eq!(
        ["review.md", "docs/a.md", "crew/projects/p/a.md"].map(|path| lab.read(path)),
        ["fine", "yes", "delivered"]
    );
    assert!(!lab.path("src").exists());
}
