use std::collections::BTreeSet;
use std::ops::Range;

use crate::language::Languages;
use crate::terms::{self, Wanted};

/// In bytes.
const LENGTH: usize = 260;
const LEAD: usize = 60;

/// The part of `passage` with the most of the `wanted` terms, on one line, and where those are in it.
pub(super) fn of(passage: &str, wanted: &Wanted) -> (String, Vec<Range<usize>>) {
    let line = passage.split_whitespace().collect::<Vec<_>>().join(" ");
    let languages = if wanted.is_english() { Languages::default() } else { Languages::of(&line) };
    let all = matches(&line, wanted, languages);
    let variety = |first: &&Range<usize>| {
        let near = all
            .iter()
            .filter(|word| word.start >= first.start && word.end <= first.start + LENGTH - LEAD);
        near.map(|word| terms::term(&line[word.clone()])).collect::<BTreeSet<_>>().len()
    };
    let first = all.iter().rev().max_by_key(variety).map_or(0, |word| word.start);
    let start =
        line.floor_char_boundary(first.saturating_sub(LEAD).min(line.len().saturating_sub(LENGTH)));
    let start = line[start..first.max(start)]
        .find(' ')
        .filter(|_| start > 0)
        .map_or(start, |space| start + space + 1);
    let end = line.floor_char_boundary(start + LENGTH);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    let snippet = [mark(start > 0), &line[start..end], mark(end < line.len())].concat();
    let highlights = matches(&snippet, wanted, languages);
    (snippet, highlights)
}

/// In order, and apart.
fn matches(text: &str, wanted: &Wanted, languages: Languages) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    terms::words(text, |word| {
        found.extend(wanted.place_of(&text[word.clone()], languages).map(|_| word))
    });
    found.sort_by_key(|word| word.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    found
}

/// Only the letters and digits, to compare phrases by.
pub(super) fn bare(text: &str) -> String {
    terms::folded(text).replace(|c: char| !c.is_alphanumeric(), "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_match_is_shown_whatever_surrounds_it(before in "[a─😀用 ]{0,300}", after in "[a─😀用 ]{0,300}") {
            let (snippet, highlights) = of(&format!("{before} Herons {after}"), &Wanted::new("heron", Languages::default()));
            prop_assert_eq!(&snippet[highlights[0].clone()], "Herons");
            prop_assert!(snippet.len() <= LENGTH + 6);
        }
    }
}
