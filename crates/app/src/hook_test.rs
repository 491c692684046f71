//! The test that a proposed hook must pass: it is well-formed, gets a made-up payload through its exact
//! command, tolerates a broken one, and is seen to fire.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use crewbook_audit::HOOK_EVENTS;
use crewbook_folder::change::Change;
use crewbook_folder::{Context, Regex, Result, front_matter, text};
use crewbook_gate::Tool;
use crewbook_gate::sandbox::Level;
use crewbook_plans::governance::administrator::{Hook, hooks_in};
use crewbook_team::revisions::text_of;
use crewbook_workplace::process;
use serde_json::json;

use crate::active::ActiveTask;

/// What a matcher may name besides Crewbook's own tools.
const MATCHED: &str =
    "Agent Task MultiEdit NotebookEdit apply_patch startup resume clear compact manual auto";
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) enum HookTest {
    /// With a note for each new hook.
    Passed(Vec<String>),
    Failed(String),
}

impl ActiveTask {
    pub(crate) async fn test_hooks(&self, changes: &[Change]) -> Result<HookTest> {
        let mut notes = Vec::new();
        for change in changes {
            let [old, new] = [change.before, change.after].map(|version| {
                let page = text_of(self.crewbook.project(), version);
                // A profile or a skill has them in its front matter.
                let settings = serde_json::from_str(&page);
                hooks_in(&settings.unwrap_or_else(|_| front_matter::fields(&page).0.into()))
            });
            for hook in new.iter().filter(|hook| !old.contains(hook)) {
                if let Some(why) = self.fault_of(hook).await? {
                    return Ok(HookTest::Failed(format!("the hook on {} {why}", hook.event)));
                }
                notes.push(format!("The hook on {} passed its test in the sandbox.", hook.event));
            }
        }
        Ok(HookTest::Passed(notes))
    }

    async fn fault_of(&self, Hook { event, matcher, command }: &Hook) -> Result<Option<String>> {
        if command.is_empty() || !HOOK_EVENTS.contains(&event.as_str()) {
            return Ok(Some(
                "is malformed: it needs a known event, and a list of {\"hooks\": [{\"type\": \
                 \"command\", \"command\": …}]}"
                    .to_owned(),
            ));
        }
        let pattern = Regex::new(&format!(
            "^(?:{})$",
            if ["", "*"].contains(&matcher.as_str()) { ".*" } else { matcher }
        ));
        let mut names = Tool::ALL.map(Tool::name).into_iter().chain(MATCHED.split(' ')).chain(
            Some(matcher.as_str())
                .filter(|name| name.starts_with("mcp__") || !event.contains("Tool")),
        );
        let Some(name) = pattern.ok().and_then(|pattern| names.find(|name| pattern.is_match(name)))
        else {
            return Ok(Some(format!("would never fire: `{matcher}` matches no tool")));
        };
        if self.sandbox().level == Level::None {
            return Ok(Some("cannot be tested, as no sandbox works on this machine".to_owned()));
        }
        let mut confinement = self.confinement()?;
        confinement.read_only = true;
        // A stand-in for the project, in which a hook can leave a log and change nothing.
        let stand_in = confinement.temp.join("hook");
        let _ = fs::remove_dir_all(&stand_in);
        let furnish = || {
            for folder in ["", ".claude"] {
                fs::create_dir_all(stand_in.join(folder))?;
                let entries = fs::read_dir(self.crewbook.project().path(folder))
                    .into_iter()
                    .flatten()
                    .flatten();
                entries
                    .filter(|entry| {
                        entry.file_name() != ".claude"
                            && !entry.file_name().to_string_lossy().ends_with(".log")
                    })
                    .try_for_each(|entry| {
                        symlink(entry.path(), stand_in.join(folder).join(entry.file_name()))
                    })?;
            }
            let input = json!({ "file_path": "notes.txt", "command": "true", "content": "" });
            let payload = json!({
                "hook_event_name": event,
                "session_id": "test",
                "cwd": ".",
                "transcript_path": "",
                "prompt": "Hello",
                "tool_name": name,
                "tool_input": input,
                "tool_response": {},
            });
            fs::write(confinement.temp.join("payload.json"), payload.to_string())?;
            fs::write(confinement.temp.join("hook.sh"), command)
        };
        furnish().cannot("set up the hook's test")?;
        let run = async |feed: &str| {
            let script = format!(
                "cd \"$TMPDIR/hook\" && export CLAUDE_PROJECT_DIR=\"$PWD\" && {feed} | {{ sh \
                 ../hook.sh && touch fired; }}"
            );
            process::run(self.sandbox().command(&script, &confinement)?, PATIENCE).await
        };
        let whole = run("cat ../payload.json").await.cannot("test the hook")?;
        if whole.code != Some(0) || !stand_in.join("fired").exists() {
            return Ok(Some(format!(
                "failed on a made-up payload: {}",
                text::headline(&whole.output, 500)
            )));
        }
        let broken = run("echo '{'").await.cannot("test the hook")?;
        Ok(matches!(broken.code, Some(2) | None).then(|| {
            "blocks the client or hangs on a broken payload: make it tolerate one".to_owned()
        }))
    }
}
