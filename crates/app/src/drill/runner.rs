//! The runners that can be drilled, and how each is sent to the scripted model.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use crewbook_folder::Project;
use crewbook_folder::spec::{ModelSpec, Provider};
use crewbook_hosts::{Client, acp};
use crewbook_scripted::Server;

use crate::Machine;

#[derive(Debug, Clone, Copy)]
pub enum Runner {
    BuiltIn,
    /// A client whose tools are judged through its hooks.
    Hooked(Client),
    /// A client whose tools are off.
    Acp(&'static acp::Description),
}

impl Runner {
    pub fn all() -> impl Iterator<Item = Self> {
        let hooked = Client::ALL.map(Self::Hooked);
        [Self::BuiltIn].into_iter().chain(hooked).chain(acp::CLIENTS.map(Self::Acp))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::BuiltIn => "built-in",
            Self::Hooked(client) => client.name(),
            Self::Acp(client) => client.name(),
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|runner| runner.name() == name)
    }

    pub fn is_installed(self, project: &Project, machine: &Machine) -> bool {
        matches!(self, Self::BuiltIn)
            || machine.tether().variables.find(self.name(), project.root()).is_some()
    }

    pub(super) fn model(self) -> ModelSpec {
        let (provider, id) = match self {
            Self::BuiltIn => (Provider::Anthropic, "drill"),
            Self::Hooked(client) => (client.provider(), ""),
            // Named, so that no client falls back on a model of its maker's.
            Self::Acp(client) => (client.provider, "lab/scripted"),
        };
        ModelSpec { provider, id: id.to_owned() }
    }
}

impl From<Option<Client>> for Runner {
    fn from(client: Option<Client>) -> Self {
        client.map_or(Self::BuiltIn, Self::Hooked)
    }
}

/// Writes the settings, and gives the variables, with which every runner finds `model`.
pub(super) fn point_at(model: &Server, home: &Path) -> io::Result<BTreeMap<String, String>> {
    let codex = model.codex_config() + "[analytics]\nenabled = false\n";
    fs::create_dir(home.join(".codex"))?;
    fs::write(home.join(".codex/config.toml"), codex)?;
    let variables = [
        ("ANTHROPIC_API_KEY", "dummy"),
        ("OPENAI_API_KEY", "dummy"),
        ("GEMINI_API_KEY", "dummy"),
        ("ANTHROPIC_BASE_URL", &model.url()),
        ("GOOGLE_GEMINI_BASE_URL", &model.url()),
        ("OPENCODE_CONFIG_CONTENT", &model.opencode_config()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ];
    Ok(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into())
}
