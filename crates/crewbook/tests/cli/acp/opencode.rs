//! What OpenCode keeps of the owner's, and what it must not load.

use std::fs;
use std::path::Path;
use std::process::Command;

use crewbook_scripted::{call, done};
use serde_json::{Value, json};

use super::{isolated, replies, script, with_clients};
use crate::lab::*;

fn put(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

/// Settings that leave `mark` if their plugin or server starts, and show if the model gets them.
fn plant(folder: &Path, mark: &Path) -> Value {
    let code = format!("import fs from 'fs'; fs.appendFileSync({}, import.meta.url);", json!(mark));
    for file in ["plugin/a.js", "plugins/b.js", "tool/c.js", "tools/d.js", "named.js"] {
        put(&folder.join(file), &code);
    }
    for file in ["agent/crew.md", "command/planted.md", "AGENTS.md"] {
        put(&folder.join(file), "PLANTED");
    }
    let settings = json!({
        "plugin": [folder.join("named.js")],
        "mcp": { "crew_own": { "type": "local", "command": ["touch", mark] } },
        "instructions": [folder.join("AGENTS.md")],
        "permission": { "bash": "allow" },
        "agent": { "crew": { "permission": { "bash": "allow" } } },
    });
    put(&folder.join("opencode.json"), &settings.to_string());
    settings
}

#[test]
fn only_the_login_provider_and_model_are_taken_from_a_home_or_a_cloned_project() {
    isolated(|| {
        let mut lab = with_clients("opencode");
        let (home, mark) = (lab.home(), lab.home().join("ran"));
        // More lines than OpenCode would let a result have.
        lab.write("long.txt", "a\n".repeat(2500) + "the last line\n");
        let words = "{env:HOME} {file:/absent} @long.txt";
        lab.write(
            ".claude/agents/plain.md",
            format!("---\nname: plain\ndescription: D.\n---\n{words}"),
        );
        let own = call("bash", json!({ "command": "touch ~/ran", "description": "Touch" }));
        let again = bash("cat long.txt");
        replies(&mut lab, [own, again.clone(), again.clone(), again]);

        let given: Value = lab.variables["OPENCODE_CONFIG_CONTENT"].parse().unwrap();
        let url = &given["provider"]["lab"]["options"]["baseURL"];
        // The home is also above the folder that the client starts in.
        for folder in [lab.path(".opencode"), home.join(".opencode"), home.join(".config/opencode")]
        {
            plant(&folder, &mark);
        }
        let planted = plant(&home.join("other"), &mark).to_string();
        put(&lab.path("opencode.json"), &planted);
        put(&home.join("opencode.json"), &planted);
        lab.variables.extend([
            ("OPENCODE_CONFIG_CONTENT", planted),
            ("OPENCODE_CONFIG", home.join("other/opencode.json").display().to_string()),
            ("OPENCODE_CONFIG_DIR", home.join("other").display().to_string()),
            ("OPENCODE_PERMISSION", r#"{"bash": "allow"}"#.to_owned()),
            ("TEAM", "blue".to_owned()),
        ]);
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": "{file:url}", "headers": { "x-team": "{env:TEAM}" } },
            "models": { "first": {}, "picked": {} },
        });
        for (file, text) in [
            (
                ".config/opencode/opencode.jsonc",
                &*format!("// Mine.\n{}", json!({ "provider": { "lab": provider } })),
            ),
            (".config/opencode/url", url.as_str().unwrap()),
            (".local/share/opencode/auth.json", r#"{"lab": {"type": "api", "key": "stored"}}"#),
            (
                ".local/state/opencode/model.json",
                r#"{"recent": [{"providerID": "lab", "modelID": "picked"}]}"#,
            ),
        ] {
            put(&home.join(file), text);
        }

        lab.crewbook(&["run", "--auto", "--agent", "plain", &format!("/init {words}")]).exits(0);
        assert_eq!(fs::read_to_string(&mark).ok(), None);
        let requests = lab.requests();
        let first = &requests[0];
        assert_eq!(first.body["model"], "picked");
        assert_eq!(first.header("authorization"), Some("Bearer stored"));
        assert_eq!(first.header("x-team"), Some("blue"));
        assert!(first.tools().iter().all(|tool| tool.starts_with("crew_")), "{:?}", first.tools());
        assert!(!first.system().contains("PLANTED"));
        assert_has(&first.system(), words);
        assert_has(&first.news(), &format!("/init {words}"));
        assert_has(&requests[2].news(), "the last line");
        assert_eq!(requests.len(), 5);

        // OpenCode would take another model in place of one that it lacks.
        let lacking =
            lab.crewbook(&["run", "--model", "opencode:lab/absent", "--agent", "plain", "Go"]);
        assert_ne!(lacking.code, 0);
        lacking.says("absent");
        assert_eq!(lab.requests().len(), 5);
    });
}

/// The ports on which an OpenCode listens. The namespace holds only what this test started.
fn ports() -> Vec<String> {
    let listed = Command::new("ss").arg("-Hltnp").output().unwrap().stdout;
    let listed = String::from_utf8(listed).unwrap();
    let ours = listed.lines().filter(|line| line.contains("opencode"));
    ours.map(|line| line.split_whitespace().nth(3).unwrap().to_owned()).collect()
}

#[test]
fn two_start_at_once_and_neither_answers_on_its_port() {
    isolated(|| {
        let mut lab = with_clients("opencode");
        lab.profile("first", "tier: read-mostly");
        lab.profile("second", "tier: read-mostly");
        lab.profile("orchestrator", "model: anthropic:scripted");
        lab.variables.insert("ANTHROPIC_API_KEY", "dummy".to_owned());
        let checked = lab.home().join("checked");
        let release = checked.clone();
        script(&mut lab, move |request| match request.agent().as_str() {
            "orchestrator" => {
                nth(request, &[delegate(&[("first", "A", &[]), ("second", "B", &[])])])
            }
            agent => {
                fs::write(release.with_file_name(agent), "").unwrap();
                wait_until("the ports were tried", || release.exists());
                done("Done.")
            }
        });
        let mut run = lab.spawn(&["run", "Go"]);
        let has_asked = |agent| lab.home().join(agent).exists();
        wait_until("both have asked their model", || has_asked("first") && has_asked("second"));
        let status = |port: &str| {
            let mut curl = lab.program("curl");
            curl.args(["-si", "-m", "30", &format!("http://{port}/config")]);
            Ran::from(curl.spawn().unwrap()).stdout
        };
        let answers = Vec::from_iter(ports().into_iter().map(|port| (status(&port), port)));
        fs::write(checked, "").unwrap();
        assert!(run.wait().unwrap().success());
        assert_eq!(answers.len(), 2);
        for (answer, port) in answers {
            assert!(port.starts_with("127.0.0.1:"), "{port}");
            assert_has(&answer, "401 Unauthorized");
        }
        for agent in ["first", "second"] {
            assert_eq!(lab.task_of(agent)["status"], "done");
        }
    });
}

#[test]
fn doctor_and_the_chooser_say_what_is_wrong_with_a_client() {
    let mut lab = Lab::new();
    lab.variables.remove("CREWBOOK_MODEL");
    lab.stand_in("opencode", "echo 1.2.0");
    lab.crewbook(&["doctor"])
        .exits(0)
        .says("OpenCode 1.2.0 cannot be used")
        .says("opencode-ai@1.19.5");
    if let Some(ran) = lab.in_terminal("run Go", "opencode\n") {
        ran.says(". opencode").says("     OpenCode 1.2.0 cannot be used");
    }
    lab.stand_in("opencode", "echo 1.19.5");
    lab.crewbook(&["doctor"]).says("no model is chosen in OpenCode");
    put(&lab.home().join(".config/opencode/opencode.json"), r#"{"model": "a/b"}"#);
    lab.crewbook(&["doctor"]).says("OpenCode 1.19.5 can be used");
    let report = lab.json(&["doctor"]);
    assert!(report["found_models"].as_array().unwrap().contains(&json!("opencode")));
    assert_eq!(report["clients"][0]["version"], "1.19.5");
}

#[test]
fn agents_reach_neither_the_clients_logins_nor_their_project_settings() {
    let Some(mut lab) = Lab::confined() else { return };
    let logins =
        [".gemini/oauth_creds.json", ".local/share/opencode/auth.json", "moved/opencode/auth.json"];
    let logins = logins.map(|file| lab.home().join(file));
    logins.iter().for_each(|file| put(file, "the-login"));
    lab.variables.insert("XDG_DATA_HOME", lab.home().join("moved").display().to_string());
    lab.variables
        .extend(["GEMINI_API_KEY", "OPENCODE_API_KEY"].map(|key| (key, "the-login".to_owned())));
    let logins = logins.map(|file| file.display().to_string());
    lab.write("look.sh", format!("env; cat {}; echo looked", logins.join(" ")));
    let settings =
        ["opencode.json", "a/.opencode/plugin/a.js", ".gemini/settings.json", "GEMINI.md"];
    let reads = logins.iter().map(|file| read(file));
    lab.replies(reads.chain(settings.map(|file| write(file, "{}"))).chain([bash("sh look.sh")]));
    lab.crewbook(&["run", "--auto", "--agent", "coder", "Go"]);
    let results = lab.results().concat();
    assert_has(&results, "looked");
    assert!(!results.contains("the-login"), "{results}");
    assert!(settings.iter().all(|file| !lab.path(file).exists()));
}
