//! The numbers of a cited sentence that its source does not have.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Source;
use crate::{PageRange, pattern};

pub(super) static NUMBER: LazyLock<Regex> =
    pattern!(r"\d{1,3}(?:[,. \u{a0}\u{202f}]\d{3})+\b(?:[.,]\d+)?|\d*[.,]?\d+");

impl Source {
    /// `sentence` has no citation in it. With no pages cited, the whole source counts.
    pub fn missing_numbers(&self, sentence: &str, cited: Option<&PageRange>) -> Vec<String> {
        let cited = cited.filter(|cited| self.can_place(cited));
        let is_cited = |at: usize| {
            cited.zip(self.pages.get(at)).is_none_or(|(cited, (page, _))| cited.includes(page))
        };
        let pages = self.texts.iter().flat_map(|text| text.pages().enumerate());
        let mut known = HashSet::new();
        for number in
            pages.filter(|(at, _)| is_cited(*at)).flat_map(|(_, page)| NUMBER.find_iter(page))
        {
            // A table's cells are apart by no more than a space.
            known.extend(number.as_str().split([' ', ',']).chain([number.as_str()]).map(value));
        }
        let mut numbers = Vec::from_iter(NUMBER.find_iter(sentence).map(|number| number.as_str()));
        numbers.retain(|number| known.insert(value(number)));
        numbers.into_iter().map(str::to_owned).collect()
    }
}

/// The same for `1,200` and `1 200`, and for `0.5`, `0,50` and `.5`.
fn value(number: &str) -> String {
    let digits = |text: &str| String::from_iter(text.chars().filter(|c| c.is_numeric()));
    let is_fraction =
        |(whole, part): &(&str, &str)| part.len() != 3 || whole.trim_matches('0').is_empty();
    let (whole, part) = number.rsplit_once(['.', ',']).filter(is_fraction).unwrap_or((number, ""));
    format!("{}.{}", digits(whole).trim_start_matches('0'), part.trim_end_matches('0'))
}
