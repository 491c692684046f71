//! What model calls use, and what that costs.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::spec::{ModelSpec, Provider};

/// Token counts. `input` leaves out what was read from or written to the provider's cache.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Web searches that the provider ran and bills for.
    pub searches: u64,
}

impl Usage {
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }

    /// Applies `combine` to each kind of count.
    #[must_use]
    pub fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            output: combine(self.output, other.output),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
            searches: combine(self.searches, other.searches),
        }
    }
}

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// The input price, if not given.
    pub cache_read: Option<f64>,
    /// The input price, if not given.
    pub cache_write: Option<f64>,
}

impl Price {
    pub const FREE: Self = Self { input: 0.0, output: 0.0, cache_read: None, cache_write: None };
    const MICROS_A_SEARCH: f64 = 10_000.0;

    /// The list price, where this build knows it. A date at the end of the id is ignored.
    pub fn listed(spec: &ModelSpec) -> Option<Self> {
        let undated = spec.id.split_once("-20").map_or(spec.id.as_str(), |(id, _)| id);
        let (input, output, cache_read) = match undated {
            "claude-fable-5-2" => (8.0, 40.0, 0.2),
            "claude-sonnet-5-6" => (2.0, 10.0, 0.1),
            "claude-haiku-5-5" => (0.1, 0.5, 0.01),
            "claude-fable-5-1" => (10.0, 50.0, 0.25),
            "claude-opus-5-6" | "claude-opus-5-5" => (4.0, 20.0, 0.2),
            "claude-opus-5" | "claude-opus-4-7" | "claude-opus-4-6" | "claude-opus-4-5" => {
                (5.0, 25.0, 0.5)
            }
            "claude-sonnet-5-5" | "claude-sonnet-5" => (2.0, 10.0, 0.2),
            "claude-sonnet-4-6" | "claude-sonnet-4-5" => (3.0, 15.0, 0.3),
            "claude-haiku-4-5" => (1.0, 5.0, 0.1),
            "gpt-5" => (1.25, 10.0, 0.125),
            "gpt-5-mini" => (0.25, 2.0, 0.025),
            "gpt-4.1" => (2.0, 8.0, 0.5),
            "gpt-4o" => (2.5, 10.0, 1.25),
            "gpt-4o-mini" => (0.15, 0.6, 0.075),
            _ => return None,
        };
        let cache_write =
            matches!(spec.provider, Provider::Anthropic | Provider::Claude).then_some(input * 1.25);
        Some(Self { input, output, cache_read: Some(cache_read), cache_write })
    }

    /// The cost in millionths of a dollar.
    pub fn of(&self, usage: &Usage) -> u64 {
        let micros = usage.input as f64 * self.input
            + usage.output as f64 * self.output
            + usage.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write as f64 * self.cache_write.unwrap_or(self.input)
            + usage.searches as f64 * Self::MICROS_A_SEARCH;
        micros.ceil() as u64
    }

    /// The most that a prompt token can cost.
    pub fn dearest_input(&self) -> f64 {
        self.cache_write.unwrap_or(0.0).max(self.input)
    }
}

/// A sum over model calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spend {
    pub turns: u64,
    pub tokens: u64,
    /// Millionths of a dollar, for the calls whose price is known.
    pub micros: u64,
    /// Whether any call had no known price.
    pub unpriced: bool,
}

impl Spend {
    /// One call.
    pub fn of(usage: &Usage, price: Option<&Price>) -> Self {
        let micros = price.map_or(0, |price| price.of(usage));
        Self { turns: 1, tokens: usage.total(), micros, unpriced: price.is_none() }
    }

    /// `None` if a price was unknown.
    pub fn dollars(&self) -> Option<f64> {
        (!self.unpriced).then(|| self.micros as f64 / 1e6)
    }

    /// The cost for a person to read.
    pub fn cost(&self) -> String {
        let known = self.micros as f64 / 1e6;
        let places = if known > 0.0 && known < 0.1 { 4 } else { 2 };
        match (self.unpriced, self.micros) {
            (false, _) => format!("${known:.places$}"),
            (true, 0) => "cost unknown".to_owned(),
            (true, _) => format!("${known:.places$} and an unknown cost"),
        }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.turns = self.turns.saturating_add(other.turns);
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.micros = self.micros.saturating_add(other.micros);
        self.unpriced = self.unpriced || other.unpriced;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_tokens_have_their_own_price() {
        let price = Price::listed(&"anthropic:claude-sonnet-4-5-20250929".parse().unwrap());
        let usage = Usage { input: 1000, output: 100, cache_read: 10_000, ..Usage::default() };
        assert_eq!(Spend::of(&usage, price.as_ref()).cost(), "$0.0075");
    }

    #[test]
    fn a_newer_model_does_not_inherit_a_price() {
        let price = Price::listed(&"anthropic:claude-opus-5-9".parse().unwrap());
        assert_eq!(Spend::of(&Usage::default(), price.as_ref()).cost(), "cost unknown");
    }
}
