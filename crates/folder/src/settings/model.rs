//! The `[models]` table of `crew.toml`.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::price::{LongPrompt, Price, Tariff};
use crate::spec::{ModelSpec, Provider};

/// Stands for every `openai:` model, in whose name `api` can be set directly under `[models]`.
pub(super) const ANY_OPENAI: ModelSpec =
    ModelSpec { provider: Provider::OpenAi, id: String::new() };

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// The context window, in tokens.
    pub context: Option<u64>,
    /// The longest reply, in tokens.
    pub max_output: Option<u64>,
    /// Whether to guide the model through one constrained call a turn.
    pub small: Option<bool>,
    /// How long a reply may stay silent before it counts as stalled.
    pub stall_seconds: Option<u64>,
    pub price: Option<Price>,
    pub long_prompt: Option<LongPrompt>,
    /// Whether it can see images.
    pub images: Option<bool>,
    pub api: Option<OpenAiApi>,
}

/// Which of OpenAI's two APIs a server is spoken to in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OpenAiApi {
    Responses,
    Chat,
}

impl ModelSettings {
    pub fn tariff(&self) -> Option<Tariff> {
        self.price.map(|price| Tariff { price, long_prompt: self.long_prompt })
    }

    pub(super) fn mistake(&self) -> Option<&'static str> {
        let prices = self.price.into_iter().chain(self.long_prompt.map(|long| long.price));
        let rates =
            prices.flat_map(|p| [Some(p.input), Some(p.output), p.cache_read, p.cache_write]);
        if rates.flatten().any(|rate| !rate.is_finite() || rate < 0.0) {
            Some("a price must be zero or more")
        } else if self.long_prompt.is_some() && self.price.is_none() {
            Some("`long_prompt` needs a `price` beside it, for shorter prompts")
        } else if self.context.is_some_and(|size| !(2048..=100_000_000).contains(&size)) {
            Some("`context` must be between 2048 and 100000000")
        } else if self.max_output == Some(0) || self.stall_seconds == Some(0) {
            Some("`max_output` and `stall_seconds` must be above zero")
        } else {
            None
        }
    }
}

/// Every key is a model's spec, but for `api`.
pub(super) fn table<'de, D: Deserializer<'de>>(
    table: D,
) -> Result<BTreeMap<ModelSpec, ModelSettings>, D::Error> {
    table.deserialize_map(Table)
}

struct Table;

#[derive(Deserialize)]
#[serde(try_from = "String")]
enum Key {
    Api,
    Model(ModelSpec),
}

impl TryFrom<String> for Key {
    type Error = crate::Error;

    fn try_from(key: String) -> crate::Result<Self> {
        if key == "api" { Ok(Self::Api) } else { key.parse().map(Self::Model) }
    }
}

impl<'de> Visitor<'de> for Table {
    type Value = BTreeMap<ModelSpec, ModelSettings>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table for each model")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut models = BTreeMap::new();
        while let Some(key) = entries.next_key()? {
            match key {
                Key::Model(spec) => models.insert(spec, entries.next_value()?),
                Key::Api => {
                    let api = Some(entries.next_value()?);
                    models.insert(ANY_OPENAI, ModelSettings { api, ..ModelSettings::default() })
                }
            };
        }
        Ok(models)
    }
}
