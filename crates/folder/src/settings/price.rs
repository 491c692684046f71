//! What model calls use, and what that costs.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::catalog;
use crate::spec::ModelSpec;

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
    /// Millionths of a dollar, where the provider says what the call cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billed: Option<u64>,
    /// The provider left a count out, and Crewbook's high estimate stands in for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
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
            ..Self::default()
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

    /// The list price of a short prompt, where this build knows it.
    pub fn listed(spec: &ModelSpec) -> Option<Self> {
        catalog::listing(spec).price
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

/// A model's prices, for a prompt of any length.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Tariff {
    pub price: Price,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_prompt: Option<LongPrompt>,
}

/// The price of a whole call whose prompt has more than `above` tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongPrompt {
    pub above: u64,
    pub price: Price,
}

impl Tariff {
    pub const FREE: Self = Self { price: Price::FREE, long_prompt: None };

    pub fn at(&self, prompt: u64) -> Price {
        self.long_prompt.filter(|long| prompt > long.above).map_or(self.price, |long| long.price)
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
        let micros = usage.billed.or(price.map(|price| price.of(usage)));
        Self {
            turns: 1,
            tokens: usage.total(),
            micros: micros.unwrap_or(0),
            unpriced: micros.is_none(),
        }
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
