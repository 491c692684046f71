//! Rules for a client's settings.

use crewbook_folder::finding::Severity;
use crewbook_folder::{pattern, text};
use serde_json::Value;

use crate::Sheet;

/// What a client can call a hook on.
pub const HOOK_EVENTS: [&str; 14] = [
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "PermissionRequest",
    "UserPromptSubmit",
    "Notification",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "PostCompact",
    "SessionStart",
    "SessionEnd",
];

pub(crate) fn json(sheet: &mut Sheet) {
    let faults = match serde_json::from_str::<Value>(sheet.text) {
        Err(error) => {
            let why = format!("it is not valid JSON, so the client ignores it: {error}");
            vec![(Severity::Red, error.line().max(1), why)]
        }
        Ok(settings) if settings["disableAllHooks"] == true => {
            let why = "`disableAllHooks` switches every hook off".to_owned();
            vec![(Severity::Red, sheet.line_of("\"disableallhooks"), why)]
        }
        Ok(settings) => {
            let events = settings["hooks"].as_object().into_iter().flatten();
            let faults = events.flat_map(|(event, hooks)| {
                let line = sheet.line_of(&format!("\"{}\"", event.to_lowercase()));
                silent(sheet, event, hooks).into_iter().map(move |why| (Severity::Amber, line, why))
            });
            faults.collect()
        }
    };
    let mut rule = if sheet.file == ".mcp.json" {
        sheet.rule("settings", "Correct the file.")
    } else {
        sheet.rule("hooks-off", "`crewbook doctor` says whether the hooks fire.")
    };
    faults.into_iter().for_each(|(severity, line, why)| rule(severity, line, why));
}

/// Why the hooks on an event would do nothing. A client may know more events, so only a slip counts.
fn silent(sheet: &Sheet, event: &str, hooks: &Value) -> Vec<String> {
    let is_meant = |known: &&str| known.eq_ignore_ascii_case(event) || text::is_typo(event, known);
    let meant = HOOK_EVENTS.into_iter().find(is_meant).filter(|_| !HOOK_EVENTS.contains(&event));
    let commands = hooks.to_string();
    let scripts = pattern!(
        r#"(~|\$HOME|/(?:home|Users)/[^/]+|)/?(\.claude/[\w./-]+\.(?:sh|py|[cm]?[jt]s))\b"#
    )
    .captures_iter(&commands);
    let lacking = scripts.filter_map(|script| match &script[1] {
        "" if sheet.team.project.path(&script[2]).exists() => None,
        "" => Some(format!("a hook on {event} runs {}, which does not exist", &script[2])),
        _ if sheet.file.contains(".local.") => None,
        _ => Some(format!("a hook on {event} runs {}, which only one machine has", &script[0])),
    });
    meant
        .map(|meant| format!("`{event}` is no event: did you mean `{meant}`?"))
        .into_iter()
        .chain(lacking)
        .collect()
}

pub(crate) fn toml(sheet: &mut Sheet) {
    let (page, mut rule) = (sheet.text, sheet.rule("settings", "Correct the file."));
    if let Err(error) = page.parse::<toml::Table>() {
        let why = format!("it is not valid TOML: {}", error.message());
        rule(Severity::Red, text::line_of(page, error.span()), why);
    }
}
