//! The days that a query names: "2026-03-31", "31 March 2026", "March 31", "in March 2026".

use std::collections::HashMap;
use std::sync::LazyLock;

use jiff::civil::Date;

use crate::terms::folded;

/// What may stand before a month that has neither a day nor a year.
const LEADS: &str = "in last this since until during from early mid late w we od im en";

/// From 1, for a month's whole name in one of the languages that the table has.
pub(crate) fn month_called(word: &str) -> Option<i8> {
    static MONTHS: LazyLock<HashMap<String, i8>> = LazyLock::new(|| {
        let months = (1..).zip(include_str!("../../assets/months.txt").lines());
        months
            .flat_map(|(month, names)| names.split(' ').map(move |name| (folded(name), month)))
            .collect()
    });
    MONTHS.get(&folded(word)).copied()
}

/// The month's English name.
fn english(month: usize) -> &'static str {
    let names = include_str!("../../assets/months.txt").lines().nth(month - 1);
    names.and_then(|names| names.split(' ').next()).unwrap_or_default()
}

/// A flag, a setting, a path or a name in a program: `-march`, `port=2024`, `june.rs`.
fn is_code(word: &str) -> bool {
    let joins_names = |three: &[u8]| b"./:".contains(&three[1]) && three[2].is_ascii_alphabetic();
    word.starts_with('-')
        || word.contains(['=', '_', '\\', '$', '@', '#', '`'])
        || word.contains("()")
        || word.as_bytes().windows(3).any(joins_names)
}

#[derive(Debug, PartialEq)]
pub(super) struct Named {
    year: Option<i16>,
    month: Option<i8>,
    day: Option<i8>,
}

impl Named {
    pub(super) fn find(query: &str) -> Option<Self> {
        if let Some(date) =
            query.split_whitespace().find_map(|word| word.get(..10)?.parse::<Date>().ok())
        {
            return Some(Self {
                year: Some(date.year()),
                month: Some(date.month()),
                day: Some(date.day()),
            });
        }
        let typed: Vec<&str> = query
            .split_whitespace()
            .filter(|word| !is_code(word))
            .flat_map(|word| word.split(|c: char| !c.is_alphanumeric()))
            .filter(|word| !["", "of", "de"].contains(word))
            .collect();
        let words: Vec<String> = typed.iter().map(|word| word.to_lowercase()).collect();
        let year = words
            .iter()
            .find_map(|word| word.parse().ok().filter(|year| (1990..2100).contains(year)));
        let month = words.iter().enumerate().find_map(|(at, word)| {
            let short =
                || (1..=12).find(|month| word.len() == 3 && english(*month).starts_with(word));
            let month = month_called(word).map(|month| month as usize).or_else(short)?;
            let beside = |step: isize| words.get(at.checked_add_signed(step)?);
            let number = |word: &String| {
                word.trim_end_matches(char::is_alphabetic)
                    .parse()
                    .ok()
                    .filter(|day| (1..=31).contains(day))
            };
            let day = beside(-1).and_then(number).or(beside(1).and_then(number));
            // "may", "march", "mar" and "Maja" are words too.
            let is_plain = word == english(month) && word != "may" && typed[at] != "march";
            let is_date = is_plain
                || day.is_some()
                || year.is_some()
                || beside(-1).is_some_and(|before| LEADS.split(' ').any(|lead| lead == before));
            is_date.then_some((month as i8, day))
        });
        (year.is_some() || month.is_some()).then(|| Self {
            year,
            month: month.map(|(month, _)| month),
            day: month.and_then(|(_, day)| day),
        })
    }

    /// From 0 to 1. People also speak of a day in the week or two after it.
    pub(super) fn closeness(&self, (first, last): (Date, Date)) -> f32 {
        let Ok(start) = Date::new(
            self.year.unwrap_or(last.year()),
            self.month.unwrap_or(1),
            self.day.unwrap_or(1),
        ) else {
            return 0.0;
        };
        let (end, precision) = match (self.month, self.day) {
            (_, Some(_)) => (start, 1.0),
            (Some(_), None) => (start.last_of_month(), 0.7),
            (None, None) => (start.last_of_year(), 0.2),
        };
        let [early, late] = [start - last, first - end].map(|gap| gap.get_days() as f32);
        precision * (1.0 - (early / 3.0).max(late / 14.0)).clamp(0.0, 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_found_however_it_is_written() {
        for query in ["on 2026-03-31?", "31st of March, 2026", "Mar 31 2026", "31 marca 2026"] {
            assert_eq!(
                Named::find(query),
                Some(Named { year: Some(2026), month: Some(3), day: Some(31) }),
                "{query}"
            );
        }
        for query in [
            "it may fail on port 8080",
            "march=native",
            "gcc -march native",
            "march native",
            "src/june.rs port=2024 AUGUST_RATE",
        ] {
            assert_eq!(Named::find(query), None, "{query}");
        }
        for query in ["in march", "the March release", "w marcu"] {
            assert_eq!(Named::find(query).and_then(|named| named.month), Some(3), "{query}");
        }
        assert_eq!(Named::find("30 February").unwrap().closeness((Date::ZERO, Date::ZERO)), 0.0);
    }
}
