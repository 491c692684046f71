//! What `host install` puts into a project, and how it is taken out again. Nothing here touches a file.

mod merge;

use std::path::Path;

use crewbook_folder::profile::Profile;
use crewbook_folder::{Result, text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::description::{Description, ServerFile};
use crate::hook::{Event, registration};
use crate::shell::{failing_closed, quote};
use crate::{Client, SERVER};

/// In each file that is wholly Crewbook's.
const SIGNATURE: &str = "crewbook host install wrote this file.";
/// Ends each hook's command, so that it is known again whatever else has changed.
const TAG: &str = " # crewbook";

const EDITS_AND_AGENTS: &str = "Write|Edit|MultiEdit|NotebookEdit|apply_patch|Agent";

const COMMANDS: [(&str, &str); 5] = [
    ("crew-board", include_str!("../../assets/board.md")),
    ("crew-inbox", include_str!("../../assets/inbox.md")),
    ("crew-save", include_str!("../../assets/save.md")),
    ("crew-review", include_str!("../../assets/review.md")),
    ("crew-sweep", include_str!("../../assets/sweep.md")),
];

const ABSENT: &str = "This project runs its agents under Crewbook, which is not installed here. \
                      Everything works, but the rules in crew/ are not enforced until you install \
                      it.";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Mode {
    /// Record what the gate would refuse, and refuse nothing.
    pub observe: bool,
    /// The main thread is the orchestrator.
    pub orchestrator: bool,
    /// The main thread's work is proved when it stops, as a subagent's is.
    pub verify: bool,
}

impl Mode {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..8).map(|set| Self {
            observe: set & 4 != 0,
            orchestrator: set & 2 != 0,
            verify: set & 1 != 0,
        })
    }
}

/// How a client is to find Crewbook.
#[derive(Debug, Clone)]
pub struct Program {
    name: String,
    /// Shell text that puts its folder on the `PATH`, if it is not there.
    preamble: String,
}

impl Program {
    /// A teammate whose Crewbook is elsewhere still finds theirs.
    pub fn new(path: &Path, is_on_path: bool, project: &Path) -> Self {
        let folder = path.parent().unwrap_or(path);
        let preamble = match folder.strip_prefix(project) {
            _ if is_on_path => String::new(),
            Ok(inside) => {
                format!("PATH=\"${{CLAUDE_PROJECT_DIR:-.}}\"/{}:\"$PATH\"; ", quote(inside))
            }
            Err(_) => format!("PATH={}:\"$PATH\"; ", quote(folder)),
        };
        Self { name: quote(path.file_name().unwrap_or_default()), preamble }
    }

    /// Without Crewbook the hook says so once, at the start, and otherwise does nothing.
    pub fn hook(&self, client: Client, mode: Mode, event: Event) -> String {
        let Self { name, preamble } = self;
        let flag = |set: bool, flag: &'static str| if set { flag } else { "" };
        let flags = [
            flag(mode.observe, " --observe"),
            flag(mode.orchestrator, " --orchestrator"),
            flag(mode.verify, " --verify"),
        ]
        .concat();
        let run = format!("{name} hook {}{flags}", client.name());
        let run = if event == Event::PreToolUse && !mode.observe {
            failing_closed(&run)
        } else {
            format!("{run} --never-block || exit 1")
        };
        let otherwise = match event {
            Event::SessionStart => format!(
                "{{ echo {}; exit 0; }}",
                quote(json!({ "systemMessage": ABSENT }).to_string())
            ),
            _ => "exit 0".to_owned(),
        };
        format!("{preamble}command -v {name} >/dev/null || {otherwise}; {run}{TAG}")
    }

    fn server(&self) -> Value {
        let Self { name, preamble } = self;
        if preamble.is_empty() && name == SERVER {
            return json!({ "command": name, "args": ["mcp"] });
        }
        // Claude Code fills in `${…}` itself, and starts a server in the project.
        let preamble = preamble.replace("\"${CLAUDE_PROJECT_DIR:-.}\"", ".");
        json!({ "command": "sh", "args": ["-c", format!("{preamble}exec {name} mcp")] })
    }
}

impl Client {
    /// The project's file that holds its hooks.
    pub fn hooks_file(self) -> &'static str {
        self.describe().files.hooks
    }

    pub fn hooked_events(self) -> Vec<Event> {
        use Event::*;
        let mut events = vec![
            SessionStart,
            PreToolUse,
            PostToolUse,
            SubagentStart,
            SubagentStop,
            Stop,
            PreCompact,
            SessionEnd,
        ];
        let hooks = &self.describe().hooks;
        events.extend(hooks.reports_failures.then_some(PostToolUseFailure));
        events.extend(hooks.has_batches.then_some(PostToolBatch));
        events
    }
}

/// One file's share of an installation.
#[derive(Debug)]
pub struct Part {
    /// Relative to the project.
    pub path: String,
    content: Content,
}

#[derive(Debug)]
enum Content {
    Hooks(Vec<(String, Value)>),
    JsonServer(Value),
    TomlServer(Value),
    Whole(String),
}

/// A client that does not read `profiles` gets a role for each.
pub fn parts(client: Client, program: &Program, mode: Mode, profiles: &[&Profile]) -> Vec<Part> {
    let Description { files, hooks, .. } = client.describe();
    let hook = |event: Event| {
        let blocks = event == Event::PreToolUse && !mode.observe;
        let seconds = match hooks.session_end_seconds {
            Some(most) if event == Event::SessionEnd => most,
            _ => event.seconds(),
        };
        let mut entry = registration(&program.hook(client, mode, event), seconds, blocks);
        match event {
            Event::PostToolUse if hooks.reports_failures => {
                entry["matcher"] = EDITS_AND_AGENTS.into()
            }
            // A command that failed is then reported as any other is.
            Event::PostToolUse => entry["matcher"] = format!("{EDITS_AND_AGENTS}|Bash").into(),
            Event::PostToolUseFailure => entry["matcher"] = "Agent|Bash".into(),
            _ => {}
        }
        (event.name(), entry)
    };
    let part = |path: &str, content| Part { path: path.to_owned(), content };
    let mut parts = vec![part(
        client.hooks_file(),
        Content::Hooks(
            client
                .hooked_events()
                .into_iter()
                .chain(mode.verify.then_some(Event::UserPromptSubmit))
                .map(hook)
                .collect(),
        ),
    )];
    parts.push(match files.servers {
        ServerFile::Json(path) => part(path, Content::JsonServer(program.server())),
        ServerFile::Toml(path) => part(path, Content::TomlServer(program.server())),
    });
    parts.extend(
        COMMANDS.map(|(name, page)| part(&(files.command)(name), Content::Whole(page.to_owned()))),
    );
    let Some(roles) = files.roles else { return parts };
    parts.extend(profiles.iter().map(|profile| {
        let name = text::slug(&profile.name);
        let [quoted, description] = [&name, &text::headline(&profile.description, 160)]
            .map(|text| toml::Value::from(if text.is_empty() { &name } else { text }.as_str()));
        let role = format!(
            "# {SIGNATURE}\nname = {quoted}\ndescription = {description}\ndeveloper_instructions \
             = \"Work as your profile in .claude/agents says.\"\n"
        );
        part(&format!("{roles}/{name}.toml"), Content::Whole(role))
    }));
    parts
}

/// Codex's roles.
pub const ROLES: &str = ".codex/agents";

impl Part {
    /// A file that an earlier installation may have written whole, and that is no longer wanted.
    pub fn leftover(path: String) -> Self {
        Self { path, content: Content::Whole(String::new()) }
    }

    /// Whether the file is wholly Crewbook's.
    pub fn is_whole(&self) -> bool {
        matches!(self.content, Content::Whole(_))
    }

    /// `text` with this part in it, once. `None` is a file that does not exist.
    pub fn added_to(&self, text: Option<&str>) -> Result<Option<String>> {
        let old = text.unwrap_or_default();
        Ok(Some(match &self.content {
            Content::Hooks(entries) => merge::set_hooks(&self.path, old, entries)?,
            Content::JsonServer(server) => merge::set_json_server(&self.path, old, Some(server))?,
            Content::TomlServer(server) => merge::set_toml_server(&self.path, old, Some(server))?,
            // The owner's own file of the same name stays.
            Content::Whole(_) if text.is_some_and(|text| !text.contains(SIGNATURE)) => {
                old.to_owned()
            }
            Content::Whole(page) if page.is_empty() => return Ok(None),
            Content::Whole(page) => page.clone(),
        }))
    }

    /// `text` without this part. `None` if nothing else was in it.
    pub fn taken_from(&self, text: &str) -> Result<Option<String>> {
        let rest = match &self.content {
            Content::Hooks(_) => merge::set_hooks(&self.path, text, &[])?,
            Content::JsonServer(_) => merge::set_json_server(&self.path, text, None)?,
            Content::TomlServer(_) => merge::set_toml_server(&self.path, text, None)?,
            Content::Whole(_) if text.contains(SIGNATURE) => return Ok(None),
            Content::Whole(_) => text.to_owned(),
        };
        let is_empty = rest.chars().all(|c| c.is_whitespace() || "{}\u{feff}".contains(c));
        Ok((rest == text || !is_empty).then_some(rest))
    }
}

/// Claude Code's settings, with its own memory switched off.
pub fn without_auto_memory(text: &str) -> Result<String> {
    merge::set_false(Client::Claude.hooks_file(), text, "autoMemoryEnabled")
}

/// Crewbook's commands for `event` in a settings file.
pub fn registered(settings: &Value, event: Event) -> Vec<&str> {
    let groups = crate::worker::items(&settings["hooks"][event.name()]);
    let handlers = groups.flat_map(|group| crate::worker::items(&group["hooks"]));
    handlers
        .filter_map(|handler| handler["command"].as_str())
        .filter(|command| is_ours(command))
        .collect()
}

/// Whether a settings file, even one that cannot be parsed, has a hook of Crewbook's.
pub fn is_installed_in(text: &str) -> bool {
    text.contains(TAG.trim_start())
}

pub fn is_ours(command: &str) -> bool {
    command.ends_with(TAG)
}

/// Whether an entry is one that [`Program::server`] gives, and not the owner's own of the same name.
fn is_our_server(entry: &Value) -> bool {
    match crate::worker::items(&entry["args"]).filter_map(Value::as_str).collect::<Vec<_>>()[..] {
        ["mcp"] => entry["command"] == SERVER,
        ["-c", script] => entry["command"] == "sh" && script.ends_with(" mcp"),
        _ => false,
    }
}
