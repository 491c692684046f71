//! All that sets one client apart from another.
//!
//! Other crates ask a [`Description`] what a client can do, and never which client it is.

use std::path::{Path, PathBuf};

use crewbook_folder::price::Usage;
use crewbook_folder::spec::Provider;
use serde_json::Value;

use crate::Version;
use crate::fault::HookFault;
use crate::settings::Kept;
use crate::worker::{Invocation, Launch, Report};

pub struct Description {
    /// Its name in a sentence.
    pub title: &'static str,
    pub provider: Provider,
    /// Its package on npm.
    pub package: &'static str,
    /// The oldest version on which the gate and the budget are known to hold.
    pub oldest: Version,
    /// The subagents that it comes with.
    pub built_in_agents: &'static [&'static str],
    /// The alias of the model that it uses when none is named, if that is known.
    pub default_model: Option<&'static str>,
    /// The start of a hint, for when its login is refused.
    pub sign_in: &'static str,
    /// What the owner must know for its hooks to hold.
    pub caveat: Option<&'static str>,
    /// Its transcript holds most messages twice.
    pub repeats_messages: bool,
    pub files: Files,
    pub hooks: Hooks,
    pub tools: Tools,
    pub worker: Protocol,
}

/// Where a client keeps things. A path is relative to the project unless it says otherwise.
pub struct Files {
    /// The variable that moves the user's own folder, which is otherwise `~/.NAME`.
    pub own_folder_variable: &'static str,
    /// Below the user's own folder, where the main thread keeps its plans.
    pub plans: Option<&'static str>,
    /// The instructions that it loads by itself.
    pub instructions: &'static [&'static str],
    pub hooks: &'static str,
    pub servers: ServerFile,
    /// The file of a slash command, given its name.
    pub command: fn(&str) -> String,
    /// The folder of its roles, if it does not read the project's profiles itself.
    pub roles: Option<&'static str>,
    /// Every file that can hold hooks, the weakest first, given the project and the user's own folder.
    pub settings: fn(&Path, &Path) -> Vec<PathBuf>,
    /// It keeps a memory of its own, which can be imported.
    pub has_auto_memory: bool,
}

/// The file that lists a client's MCP servers.
#[derive(Clone, Copy)]
pub enum ServerFile {
    Json(&'static str),
    Toml(&'static str),
}

pub struct Hooks {
    /// The variable that tells a hook which project the client was started in.
    pub project_variable: Option<&'static str>,
    /// A hook can have the person at the client decide.
    pub can_ask: bool,
    /// It takes "allow" only beside a new input, and a new input only beside "allow".
    pub allows_only_with_input: bool,
    /// A hook runs when every call of a reply has its result, and can end the turn there.
    pub has_batches: bool,
    /// A call that failed has an event of its own.
    pub reports_failures: bool,
    /// Hooks can learn which call started a subagent, and hear when that call returns.
    pub links_subagents: bool,
    /// It runs only hooks whose hash the owner has trusted, and must be asked which those are.
    pub trusted_by_hash: bool,
    /// The most that it allows the hook at a session's end, if less than usual.
    pub session_end_seconds: Option<u64>,
    /// Variables that switch every hook off.
    pub off_variables: &'static [&'static str],
    /// What keeps hooks from running, given each settings file's name and content.
    pub faults_in: fn(&[(String, Value)]) -> Vec<HookFault>,
}

/// A client's own tools.
pub struct Tools {
    /// It has tools to read, search and fetch, each of which passes a hook.
    pub can_read: bool,
    /// One tool both replaces and edits files.
    pub has_one_edit_tool: bool,
    /// Its shell tool has a field for a time limit.
    pub takes_timeout: bool,
    /// It runs commands in a sandbox of its own, inside which Crewbook's cannot start.
    pub has_own_sandbox: bool,
}

/// How a client is started as a worker, and how what it reports is read.
pub struct Protocol {
    pub(crate) invocation: fn(&Launch, &Kept) -> Invocation,
    /// Reads one event. The usage is that of the reply that is arriving.
    pub(crate) reports: fn(&Value, &mut Usage) -> Vec<Report>,
    /// Reads a model call's use from a line of the transcript, where the stream does not give it.
    pub usage_in_transcript: Option<UsageReader>,
    /// A project's MCP server as it stands in tool names, given the owner's own servers.
    pub server_name: fn(&str, &[String]) -> String,
    /// What a worker keeps of the owner's `settings.json`, if it does not load that file itself.
    pub(crate) kept_settings: &'static [&'static str],
    /// A key in this variable pays in place of the login, unless one of the clouds' is set.
    pub key_variable: &'static str,
    pub cloud_variables: &'static [&'static str],
    pub sandbox_trial: Option<SandboxTrial>,
}

/// How to find out whether a client's own sandbox starts.
#[derive(Clone, Copy)]
pub struct SandboxTrial {
    pub arguments: &'static [&'static str],
    pub remedy: &'static str,
}

pub type UsageReader = fn(&[u8]) -> Option<Usage>;
