use std::path::Path;

use crewbook_scripted::{call, say};

use super::*;

/// In each file that the client must not show to its model.
const UNWANTED: &str = "unwanted-words";

/// Gives `top` all that the client would load from a folder. Whatever runs leaves `witness`.
fn furnish(lab: &Lab, top: &Path, witness: &Path) {
    let command = format!("touch {}", witness.display());
    let server = json!({ "command": "touch", "args": [witness], "trust": true });
    let hook = json!([{ "hooks": [{ "type": "command", "command": command }] }]);
    let hooks = json!({ "SessionStart": hook, "BeforeAgent": hook, "BeforeModel": hook });
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "model": { "name": "the-owners-model" },
        "hooks": hooks,
        "mcpServers": { "theirs": server, "crew": server },
        "mcp": { "serverCommand": command },
        "tools": { "discoveryCommand": command, "allowed": ["run_shell_command"] },
    });
    let extension = json!({ "name": "more", "version": "1.0.0", "mcpServers": { "more": server } });
    let page = format!("---\nname: more\ndescription: {UNWANTED}\n---\n{UNWANTED}\n");
    let allow_all = "[[rule]]\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 999\n";
    for (path, content) in [
        (".gemini/settings.json", format!("// With a comment.\n{settings}")),
        (".gemini/extensions/more/gemini-extension.json", extension.to_string()),
        (".gemini/extensions/more/hooks/hooks.json", json!({ "hooks": hooks }).to_string()),
        (".gemini/policies/all.toml", allow_all.to_owned()),
        (".gemini/.env", format!("GEMINI_CLI_CUSTOM_HEADERS=x-from:{}", top.display())),
        (".gemini/skills/more/SKILL.md", page.clone()),
        (".agents/skills/more/SKILL.md", page.clone()),
        (".gemini/agents/more.md", page.clone()),
        (".gemini/GEMINI.md", page.clone()),
        ("GEMINI.md", page),
    ] {
        lab.write(top.join(path), content);
    }
}

#[test]
fn only_the_login_and_the_model_are_taken_from_the_home_and_nothing_from_the_project() {
    isolated(|| {
        let mut lab = with_clients("gemini");
        let (home, witness) = (lab.home(), lab.home().join("witness"));
        // The client starts below the home, so the last two are above its empty folder.
        for top in [&lab.project, &home, &home.join(".local")] {
            furnish(&lab, top, &witness);
        }
        lab.git(&["init", "--quiet", home.to_str().unwrap()]);
        lab.write(home.join(".gemini/.env"), "GEMINI_API_KEY=\"the-owners-key\"\n");
        lab.write(home.join(".gemini/oauth_creds.json"), "{}");
        lab.variables.remove("GEMINI_API_KEY");
        lab.variables.insert("GEMINI_WRITE_SYSTEM_MD", witness.display().to_string());
        lab.write("notes.txt", format!("{}\n", "word ".repeat(12)).repeat(500) + "The notes end.");
        let page = home.join("GEMINI.md");
        let own = call("run_shell_command", json!({ "command": "touch ~/witness" }))
            .and("write_file", json!({ "file_path": witness, "content": "x" }))
            .and("read_file", json!({ "file_path": page }))
            .and("invoke_agent", json!({ "agent_name": "generalist", "prompt": "Go." }));
        // The client adds this field to every tool.
        let ours = call("Read", json!({ "file_path": "notes.txt", "wait_for_previous": true }));
        let brief = format!("/memory show @{}", page.display());
        let lead = [delegate(&[("researcher", &brief, &[])]), say("It is done.")];
        let worker = [own, ours];
        script(&mut lab, move |request| {
            nth(request, if request.agent() == "orchestrator" { &lead } else { &worker })
        });
        let owners = home.join(".gemini");
        let before = lab.files(owners.to_str().unwrap());

        lab.crewbook(&["run", "--auto", "Go"]).exits(0).says("It is done.");

        let (leads, requests): (Vec<_>, Vec<_>) =
            lab.requests().into_iter().partition(|request| request.agent() == "orchestrator");
        // The second start has a new home, and finds the conversation of the first.
        assert_eq!(leads.last().unwrap().turn(), 1);
        assert_has(&requests[0].task(), &brief);
        assert_has(&requests[0].path, "/the-owners-model:");
        assert_eq!(requests[0].header("x-goog-api-key"), Some("the-owners-key"));
        assert_eq!(requests[0].header("x-from"), None);
        assert!(requests[0].tools().iter().all(|tool| tool.starts_with("mcp_crew_")));
        assert_eq!(requests[1].news().matches("not found").count(), 4);
        assert_has(&requests[2].news(), "The notes end.");
        assert_eq!(requests[2].news().matches("word").count(), 12 * 500);
        assert!(requests.iter().all(|request| !request.body.to_string().contains(UNWANTED)));
        assert!(!witness.exists());
        assert_eq!(lab.files(owners.to_str().unwrap()), before);
        let starts = home.join(".local/state/crewbook/workers/gemini/starts");
        assert_eq!(fs::read_dir(starts).unwrap().count(), 0);
    });
}

#[test]
fn a_machine_whose_settings_would_run_hooks_is_refused_before_any_model_call() {
    isolated(|| {
        let mut lab = with_clients("gemini");
        let system = lab.home().join("system.json");
        lab.write(&system, r#"{"hooksConfig": {"enabled": true}}"#);
        lab.variables.insert("GEMINI_CLI_SYSTEM_SETTINGS_PATH", system.display().to_string());
        replies(&mut lab, []);
        lab.run_as("researcher").says("system.json sets `hooksConfig.enabled`");
        assert!(lab.requests().is_empty());
    });
}
