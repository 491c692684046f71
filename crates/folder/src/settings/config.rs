//! `crew/crew.toml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use super::documents::Documents;
pub use super::machines::{LastCheck, Machines, Otherwise, WeakestSandbox};
use super::model;
pub use super::model::{ModelSettings, OpenAiApi};
pub use super::notify::Notify;
use crate::ceilings::Ceilings;
use crate::limits::Limits;
use crate::price::Price;
use crate::spec::{ModelSpec, Provider};
use crate::{Error, FORMAT, Hash, PathSet, Project, RelPath, Result, domain, pattern, text};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub format: u32,
    pub model: Option<ModelSpec>,
    /// The models that a task moves to, in order, when its own is down or limited.
    pub fallback: Vec<ModelSpec>,
    /// How many agents work at once.
    pub parallel: usize,
    /// Whether `.env` files are hidden from agents. Checks see them either way.
    pub hide_dotenv: bool,
    /// What a profile's `model: opus` and the like mean.
    pub aliases: BTreeMap<String, ModelSpec>,
    #[serde(deserialize_with = "model::table")]
    pub models: BTreeMap<ModelSpec, ModelSettings>,
    /// Base URLs, for providers whose variable is not set.
    pub endpoints: BTreeMap<Provider, String>,
    pub limits: Limits,
    pub web: Web,
    pub shell: Shell,
    pub sandbox: Sandbox,
    pub memory: Memory,
    pub worktrees: Worktrees,
    pub machines: Option<Machines>,
    pub governance: Governance,
    pub departments: Departments,
    pub learning: Learning,
    pub notify: Notify,
    pub documents: Documents,
    pub checks: Vec<Check>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Web {
    /// The base URL of a SearXNG instance.
    pub searxng: Option<String>,
    /// Whether the provider searches. By default only its official endpoint is thought to.
    pub provider_search: Option<bool>,
}

/// Rules for commands, each the first words of one: `git push`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shell {
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// More folders that commands may write to, such as a build cache. `~` is the home folder.
    pub writable: Vec<String>,
    /// More paths to hide from commands.
    pub hidden: Vec<String>,
    /// More variables to pass to commands.
    pub env: Vec<String>,
    /// The ports on this machine's loopback that commands may connect to.
    pub ports: Vec<u16>,
    /// The hosts that commands may reach through the proxy: `pypi.org`, `*.example.com`, `db:8080`.
    pub domains: Vec<String>,
    /// Read these three with [`Self::ceilings`].
    pub memory_percent: Option<f64>,
    pub processes: Option<u64>,
    pub file_mb: Option<u64>,
}

impl Sandbox {
    pub fn ceilings(&self) -> Ceilings {
        let usual = Ceilings::default();
        Ceilings {
            memory_percent: self.memory_percent.unwrap_or(usual.memory_percent),
            processes: self.processes.unwrap_or(usual.processes),
            file_mb: self.file_mb.unwrap_or(usual.file_mb),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// Whether hooks and runs keep their conversations.
    pub capture: bool,
    /// Whether one model call after a run picks what is worth remembering.
    pub curate: bool,
    /// Whether a model extends the latest conversations' pages after a run.
    #[serde(alias = "summarize")]
    pub summarise: bool,
    /// For both of those. With none, a cheap relative of the run's model, or that model itself.
    pub model: Option<ModelSpec>,
    /// Regular expressions for the owner's own ids, which become links.
    pub ids: Vec<String>,
    /// Whether `search --semantic` uses the multilingual model.
    pub multilingual: bool,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            capture: true,
            curate: true,
            summarise: false,
            model: None,
            ids: Vec::new(),
            multilingual: false,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worktrees {
    /// Run in each new one, with the network.
    pub setup: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Governance {
    /// Whether each applied proposal is committed to git.
    pub commit: bool,
    /// Whether prose must use them.
    pub curly_quotes: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Departments {
    /// How many departments work at once, and how many members of each.
    pub at_once: usize,
    pub members_at_once: usize,
    /// How often a member tries before its head hears of a blocker.
    pub attempts: usize,
    /// How often the head may then send the work out again.
    pub cycles: usize,
    /// Whether a blocker that the orchestrator cannot solve goes to the owner.
    pub ask_owner: bool,
    /// Who passes work that needs review: an agent, or `owner`.
    pub reviewer: String,
}

impl Default for Departments {
    fn default() -> Self {
        Self {
            at_once: 4,
            members_at_once: 3,
            attempts: 2,
            cycles: 1,
            ask_owner: true,
            reviewer: "reviewer".to_owned(),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Learning {
    pub reflection: bool,
    pub evaluation: bool,
    pub evaluator: String,
    /// From this score work passes, and below that it is rejected.
    pub pass: f64,
    pub reject: f64,
    /// How many episodes `agents improve` needs.
    pub episodes: usize,
}

impl Default for Learning {
    fn default() -> Self {
        Self {
            reflection: false,
            evaluation: false,
            evaluator: "reviewer".to_owned(),
            pass: 4.0,
            reject: 2.5,
            episodes: 10,
        }
    }
}

/// A command that must pass before a task that changed its paths is done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: String,
    pub command: String,
    /// With none, every change is covered.
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(default = "Check::default_seconds")]
    pub seconds: u64,
    /// The JUnit XML that it writes, as a path or a glob in the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

impl Check {
    /// For every path, with the usual time limit.
    pub fn new(name: &str, command: &str) -> Self {
        Self {
            name: name.to_owned(),
            command: command.to_owned(),
            paths: Vec::new(),
            seconds: Self::default_seconds(),
            report: None,
        }
    }

    fn default_seconds() -> u64 {
        600
    }

    fn validate_report(glob: &str) -> Result<()> {
        let path =
            RelPath::try_from(glob.trim_start_matches("./").trim_end_matches('/').to_owned())?;
        if path.as_str().trim().is_empty() {
            return Err(Error::failed("it names no file"));
        }
        PathSet::new(&[glob]).map(drop)
    }

    pub fn covers(&self) -> Result<PathSet> {
        if self.paths.is_empty() { PathSet::new(&["**"]) } else { PathSet::new(&self.paths) }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            format: FORMAT,
            model: None,
            fallback: Vec::new(),
            parallel: 20,
            hide_dotenv: false,
            aliases: BTreeMap::new(),
            models: BTreeMap::new(),
            endpoints: BTreeMap::new(),
            limits: Limits::default(),
            web: Web::default(),
            shell: Shell::default(),
            sandbox: Sandbox::default(),
            memory: Memory::default(),
            worktrees: Worktrees::default(),
            machines: None,
            governance: Governance::default(),
            departments: Departments::default(),
            learning: Learning::default(),
            notify: Notify::default(),
            documents: Documents::default(),
            checks: Vec::new(),
        }
    }
}

impl Config {
    /// The defaults, if the project has no settings.
    pub fn load(project: &Project) -> Result<Self> {
        project.read_text(Project::CONFIG)?.map_or(Ok(Self::default()), |text| Self::parse(&text))
    }

    pub fn parse(text: &str) -> Result<Self> {
        // A newer format may have keys that this build would call mistakes.
        let table: toml::Table = toml::from_str(text).map_err(|error| located(text, &error))?;
        if let Some(format) = table.get("format").and_then(toml::Value::as_integer)
            && format > FORMAT.into()
        {
            return Err(Error::newer_format(Project::CONFIG, format, FORMAT));
        }
        let config: Self = toml::from_str(text).map_err(|error| located(text, &error))?;
        match config.mistake() {
            Some(mistake) => Err(invalid(format!("{}: {mistake}", Project::CONFIG))),
            None => Ok(config),
        }
    }

    fn mistake(&self) -> Option<String> {
        if !(1..=200).contains(&self.parallel) {
            return Some("`parallel` must be between 1 and 200".to_owned());
        }
        let (Departments { at_once, members_at_once, attempts, .. }, Learning { pass, reject, .. }) =
            (&self.departments, &self.learning);
        if [at_once, members_at_once, attempts].contains(&&0) {
            return Some(
                "`at_once`, `members_at_once` and `attempts` must be at least 1".to_owned(),
            );
        }
        if ![1.0, *reject, *pass, 5.0].is_sorted() {
            return Some("`reject` and `pass` must be in that order, from 1 to 5".to_owned());
        }
        if self.sandbox.ports.contains(&0) {
            return Some("each of `sandbox.ports` must be from 1 to 65535".to_owned());
        }
        if let Some(mistake) = self.sandbox.domains.iter().find_map(|host| domain::mistake(host)) {
            return Some(mistake);
        }
        if let Some(mistake) = self.sandbox.ceilings().mistake() {
            return Some(mistake);
        }
        if let Some(mistake) = self.machines.as_ref().and_then(|fleet| fleet.mistake("machines.")) {
            return Some(mistake);
        }
        if let Some(mistake) = self.notify.mistake() {
            return Some(mistake.to_owned());
        }
        for (at, check) in self.checks.iter().enumerate() {
            let name = &check.name;
            if let Err(error) = check.covers() {
                return Some(format!("check `{name}`: {error}"));
            }
            if let Some(Err(error)) = check.report.as_deref().map(Check::validate_report) {
                return Some(format!(
                    "check `{name}`: `report` must be a path or glob such as `build/junit.xml`: {error}"
                ));
            }
            if check.command.trim().is_empty() || !(1..=86_400).contains(&check.seconds) {
                return Some(format!("check `{name}` needs a command, and 1 to 86400 seconds"));
            }
            if self.checks[..at].iter().any(|earlier| earlier.name == *name) {
                return Some(format!("two checks are named `{name}`"));
            }
        }
        self.models.iter().find_map(|(spec, model)| Some(format!("{spec}: {}", model.mistake()?)))
    }

    /// What the owner has set for a model.
    pub fn settings_of(&self, spec: &ModelSpec) -> ModelSettings {
        let own = self.models.get(spec).cloned().unwrap_or_default();
        let api = own.api.or_else(|| self.models.get(&model::ANY_OPENAI)?.api);
        ModelSettings { api, ..own }
    }

    /// The settings that take effect only once the owner trusts them, a line each.
    pub fn sensitive(&self) -> Vec<String> {
        let mut lines = Vec::new();
        lines.extend(
            self.checks.iter().map(|c| format!("run the check {:?}: {:?}", c.name, c.command)),
        );
        lines.extend(
            self.endpoints
                .iter()
                .map(|(p, url)| format!("send {} requests and keys to {url:?}", p.name())),
        );
        lines.extend(
            self.worktrees
                .setup
                .iter()
                .map(|setup| format!("run {setup:?} in each worktree, with the network")),
        );
        lines.extend(self.web.searxng.iter().map(|url| format!("send searches to {url:?}")));
        lines.extend(self.notify.sensitive());
        lines.extend(self.machines.iter().flat_map(Machines::sensitive));
        lines.extend(self.shell.allow.iter().map(|rule| format!("run {rule:?} without asking")));
        lines.extend(
            self.sandbox.writable.iter().map(|path| format!("let commands write to {path:?}")),
        );
        lines.extend(self.sandbox.env.iter().map(|name| format!("pass {name:?} to commands")));
        lines.extend(
            self.sandbox.ports.iter().map(|port| format!("let commands connect to port {port}")),
        );
        lines.extend(
            self.sandbox.domains.iter().map(|host| format!("let commands connect to {host:?}")),
        );
        let raised = self.sandbox.ceilings().above(Ceilings::default());
        lines.extend(raised.map(|ceiling| format!("let a command use {ceiling}")));
        let raised = self.limits.iter().filter(|limit| limit.is_above_default());
        lines.extend(raised.map(|limit| format!("raise the limit to {limit}")));
        if self.parallel > Self::default().parallel {
            lines.push(format!("run {} agents at once", self.parallel));
        }
        lines.extend(
            self.memory
                .summarise
                .then(|| "send your conversations to a model, to be summarised".to_owned()),
        );
        lines.extend(
            self.memory.model.iter().map(|spec| format!("send what is to be remembered to {spec}")),
        );
        lines.extend(
            self.fallback.iter().map(|spec| format!("send work to {spec} when a model is down")),
        );
        let is_download = |spec: &&ModelSpec| {
            spec.provider == Provider::Local && !spec.is_file() && spec.id != ModelSpec::BUILT_IN
        };
        lines.extend(
            self.model
                .iter()
                .chain(self.aliases.values())
                .filter(is_download)
                .map(|spec| format!("download {:?}", spec.id)),
        );
        // A price below the list price loosens the limit on dollars.
        for (spec, model) in &self.models {
            if let (Some(price), Some(_)) = (model.price, Price::listed(spec)) {
                lines.push(format!("price {spec} at {}", serde_json::json!(price)));
                let long = model.long_prompt.map(|long| serde_json::json!(long));
                lines.extend(long.map(|long| format!("price {spec}'s long prompts at {long}")));
            }
        }
        lines
    }

    /// What the owner's record holds once [`Self::sensitive`] is trusted.
    pub fn agreement(sensitive: &[String]) -> String {
        format!("settings {}", Hash::of(sensitive.join("\n")))
    }
}

fn located(text: &str, error: &toml::de::Error) -> Error {
    let line = text::line_of(text, error.span());
    let message = pattern!(r"\b(f64|usize|u32|u64)$").replace(error.message(), "a number");
    let message =
        pattern!(r"\bu16$").replace(&message, "a port, which is a number from 1 to 65535");
    invalid(format!("{}:{line}: {message}{}", Project::CONFIG, text::paste_note(text, line)))
}

fn invalid(message: String) -> Error {
    Error::failed(message).hint("Correct the file. docs/configuration.md lists the settings.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("format = 1\n\nmodle = \"x\"", "crew/crew.toml:3: unknown field `modle`"),
            ("[limits]\nturns = -1", "crew/crew.toml:2: a limit must be zero or more"),
            (
                "[limits]\nturns = \"5\"",
                "crew/crew.toml:2: invalid type: string \"5\", expected a number",
            ),
            (
                "model = “local”",
                "crew/crew.toml:1: string values must be quoted, expected literal string (that \
                 line has curly",
            ),
            ("```toml\nformat = 1", "crew/crew.toml:1: key with no value, expected `=` (take out"),
            ("model = \"gpt\"", "crew/crew.toml:1: `gpt` does not name a model"),
            (
                "[[checks]]\nname = \"t\"\ncommand = \"t\"\nreport = \"../r.xml\"",
                "crew/crew.toml: check `t`: `report` must be a path or glob",
            ),
            ("[sandbox]\nports = [0]", "crew/crew.toml: each of `sandbox.ports` must be from 1"),
            (
                "[sandbox]\nports = [70000]",
                "crew/crew.toml:2: invalid value: integer `70000`, expected a port",
            ),
            ("[sandbox]\ndomains = [\"*\"]", "crew/crew.toml: `sandbox.domains` has \"*\""),
            ("[sandbox]\nfile_mb = 0", "crew/crew.toml: `sandbox.file_mb` must be a number above"),
            ("[sandbox]\nmemory_percent = nan", "crew/crew.toml: `sandbox.memory_percent` must"),
            ("format = 2\nnew_key = 1", "crew/crew.toml is in format 2"),
            (
                "[[checks]]\nname = \"t\"\ncommand = \"x\"\npaths = [\"[\"]",
                "crew/crew.toml: check `t`",
            ),
        ] {
            let message = Config::parse(text).unwrap_err().message;
            assert!(message.starts_with(expected), "{message}");
        }
    }

    #[test]
    fn the_api_is_chosen_for_one_model_or_for_all() {
        let config =
            Config::parse("[models]\napi = 'responses'\n[models.'openai:a']\napi = 'chat'")
                .unwrap();
        let chosen =
            ["openai:a", "openai:b"].map(|id| config.settings_of(&id.parse().unwrap()).api);
        assert_eq!(chosen, [Some(OpenAiApi::Chat), Some(OpenAiApi::Responses)]);
    }

    #[test]
    fn only_loosening_needs_trust() {
        let sensitive = |text| Config::parse(text).unwrap().sensitive();
        assert!(sensitive("[limits]\nturns = 5\n[shell]\ndeny = [\"rm\"]").is_empty());
        assert_eq!(sensitive("[limits]\ndollars = 500"), ["raise the limit to dollars=500"]);
        assert_eq!(
            sensitive("[sandbox]\nmemory_percent = 50\nprocesses = 5000"),
            ["let a command use 5000 processes"]
        );
    }
}
