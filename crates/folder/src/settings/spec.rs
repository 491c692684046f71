//! How the owner names a model.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// `PROVIDER:ID`, such as `ollama:qwen3:8b`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ModelSpec {
    pub provider: Provider,
    /// Empty for a worker's default model.
    pub id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Anthropic,
    OpenAi,
    Ollama,
    /// The built-in model.
    Local,
    /// Claude Code, as a worker.
    Claude,
    /// Codex, as a worker.
    Codex,
    /// OpenCode, as a worker.
    OpenCode,
    /// Gemini CLI, as a worker.
    Gemini,
}

impl Provider {
    /// The providers of the first release. [`Self::KNOWN`] has today's.
    pub const ALL: [Self; 6] =
        [Self::Anthropic, Self::OpenAi, Self::Ollama, Self::Local, Self::Claude, Self::Codex];

    pub const KNOWN: &[Self] = &[
        Self::Anthropic,
        Self::OpenAi,
        Self::Ollama,
        Self::Local,
        Self::Claude,
        Self::Codex,
        Self::OpenCode,
        Self::Gemini,
    ];

    /// Whether it is a program that Crewbook starts, and that has a model of its own choice.
    pub fn is_client(self) -> bool {
        !matches!(self, Self::Anthropic | Self::OpenAi | Self::Ollama | Self::Local)
    }

    /// The variables that hold its key and its base URL.
    pub fn variables(self) -> (&'static str, &'static str) {
        match self {
            Self::Anthropic | Self::Claude => ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
            Self::OpenAi | Self::Codex => ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
            Self::Ollama => ("OLLAMA_API_KEY", "OLLAMA_HOST"),
            Self::Local => ("HF_TOKEN", "HF_ENDPOINT"),
            Self::OpenCode => ("OPENCODE_API_KEY", "OPENCODE_BASE_URL"),
            Self::Gemini => ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::Ollama => "ollama",
            Self::Local => "local",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Gemini => "gemini",
        }
    }
}

impl ModelSpec {
    /// The forms that a spec takes, for messages.
    pub const CHOICES: &str = "claude, codex, opencode or gemini (on your own login), \
                               anthropic:ID (with ANTHROPIC_API_KEY), openai:ID (with \
                               OPENAI_API_KEY or OPENAI_BASE_URL), ollama:ID (with Ollama running) \
                               or local (built in, with no account)";

    /// The repository that `local` means.
    pub const BUILT_IN: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

    /// Whether the id is the path of a GGUF file.
    pub fn is_file(&self) -> bool {
        self.provider == Provider::Local && self.id.to_lowercase().ends_with(".gguf")
    }
}

impl FromStr for ModelSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (provider, id) = text.split_once(':').unwrap_or((text, ""));
        let known = Provider::KNOWN
            .iter()
            .copied()
            .find(|p| p.name().eq_ignore_ascii_case(provider.trim()));
        match (known, id.trim()) {
            (Some(provider), id) if !id.is_empty() => Ok(Self { provider, id: id.to_owned() }),
            (Some(provider), _) if provider.is_client() => Ok(Self { provider, id: String::new() }),
            (Some(Provider::Local), _) => {
                Ok(Self { provider: Provider::Local, id: Self::BUILT_IN.to_owned() })
            }
            (None, _) if text.to_lowercase().ends_with(".gguf") => {
                Ok(Self { provider: Provider::Local, id: text.to_owned() })
            }
            _ => Err(Error::usage(format!("`{text}` does not name a model"))
                .hint(format!("Use {}.", Self::CHOICES))),
        }
    }
}

impl TryFrom<String> for ModelSpec {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<ModelSpec> for String {
    fn from(spec: ModelSpec) -> Self {
        spec.to_string()
    }
}

impl fmt::Display for ModelSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.id.is_empty() { "" } else { ":" };
        write!(f, "{}{colon}{}", self.provider.name(), self.id)
    }
}
