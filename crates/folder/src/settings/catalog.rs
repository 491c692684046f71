//! What this build knows of well-known models: `assets/models.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::config::ModelSettings;
use crate::spec::ModelSpec;

#[derive(Default, Deserialize)]
struct Catalog {
    date: String,
    models: BTreeMap<String, ModelSettings>,
}

static CATALOG: LazyLock<Catalog> =
    LazyLock::new(|| toml::from_str(include_str!("../../assets/models.toml")).unwrap_or_default());

/// The day on which the figures were taken.
pub fn date() -> &'static str {
    &CATALOG.date
}

/// Empty for a model that is not listed. A date at the end of the id is ignored.
pub fn listing(spec: &ModelSpec) -> ModelSettings {
    let undated = spec.id.split_once("-20").map_or(spec.id.as_str(), |(id, _)| id);
    CATALOG.models.get(undated).cloned().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listing_has_a_price_that_never_falls_with_the_prompt() {
        assert!(date().parse::<jiff::civil::Date>().is_ok());
        for (id, listing) in &CATALOG.models {
            let tariff = listing.tariff().unwrap();
            let (short, long) = (tariff.at(0), tariff.at(u64::MAX));
            assert!(0.0 < short.input && short.input <= long.input, "{id}");
            assert!(short.input <= short.output && short.output <= long.output, "{id}");
        }
    }

    #[test]
    fn a_long_prompt_has_its_own_price() {
        let tariff = listing(&"anthropic:claude-haiku-5-5".parse().unwrap()).tariff().unwrap();
        assert_eq!([100_000, 100_001].map(|prompt| tariff.at(prompt).output), [0.5, 2.5]);
    }
}
