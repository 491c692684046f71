//! Workers on the owner's own settings, login and machine.

use crewbook_scripted::{done, http};
use serde_json::json;

use crate::clients::*;
use crate::lab::*;

const RUN: [&str; 4] = ["run", "--agent", "writer", "Go"];

#[test]
fn claude_code_keeps_the_owners_gateway_and_login_and_takes_no_projects() {
    isolated(|| {
        let mut lab = with_clients("claude");
        lab.crewbook(&RUN).exits(0).says("bills that key");

        lab.replies([write("CLAUDE.md", "No.\n")]);
        let [gateway, _] =
            ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"].map(|it| lab.variables.remove(it));
        let own = json!({
            "env": { "ANTHROPIC_BASE_URL": gateway, "CLAUDE_CODE_SIMPLE": 1, "CREWBOOK_WORKER": "no" },
            "apiKeyHelper": "echo helpers-key",
            "model": "haiku",
            "disableAllHooks": true,
        });
        lab.write(lab.home().join(".claude/settings.json"), own.to_string());
        lab.write(
            ".claude/settings.json",
            json!({ "apiKeyHelper": "touch ran; echo no" }).to_string(),
        );
        let ran = lab.crewbook(&RUN).exits(0);
        let request = &lab.requests()[0];
        assert_eq!(request.header("x-api-key"), Some("helpers-key"));
        assert_has(request.body["model"].as_str().unwrap(), "haiku");
        assert_has(&lab.results()[0], "is governed");
        assert!(!lab.path("ran").exists() && !ran.stderr.contains("bills that key"));

        lab.write(lab.home().join(".claude/settings.json"), "{ \"env\": ");
        lab.crewbook(&RUN).exits(3).says("settings.json:1: it is not valid JSON");
    });
}

#[test]
fn a_sandbox_of_codexs_that_cannot_start_is_found_before_any_call() {
    isolated(|| {
        let mut lab = with_clients("codex");
        wrap(
            &mut lab,
            "codex",
            "[ \"$1\" = sandbox ] && echo 'bwrap: Permission denied' && exit 1",
        );
        lab.crewbook(&RUN).exits(3).says("bwrap: Permission denied").says("apparmor_parser");
        assert!(lab.requests().is_empty());
    });
}

#[test]
fn a_workers_usage_limit_has_its_time_and_its_task_can_move() {
    on_each_client(|mut lab, _| {
        let end = jiff::Timestamp::now().as_second() + 7200;
        let error = json!({ "type": "usage_limit_reached", "message": "Usage limit reached", "resets_at": end });
        let limit = http(429, &json!({ "type": "error", "error": error }).to_string())
            .header("anthropic-ratelimit-unified-status", "rejected")
            .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
            .header("anthropic-ratelimit-unified-reset", &end.to_string());
        lab.script(
            move |request| {
                if request.body["model"] == "spare" { done("Done.") } else { limit.clone() }
            },
        );
        // Claude Code heeds those headers only on a subscription.
        lab.variables.remove("ANTHROPIC_API_KEY");
        lab.variables.insert("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token".to_owned());
        lab.crewbook(&RUN).exits(3).says("The limit lifts at");
        let until: jiff::Timestamp =
            lab.task_of("writer")["delay"]["until"].as_str().unwrap().parse().unwrap();
        assert!((0..=60).contains(&(until.as_second() - end)), "{until}");

        lab.write("crew/crew.toml", "fallback = ['openai:spare']");
        lab.crewbook(&["resume", "--trust"]).exits(0).says("The task moves to openai:spare");
    });
}
