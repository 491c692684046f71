//! The days that a query names: "2026-03-31", "31 March 2026", "March 31", "in March 2026".

use jiff::civil::Date;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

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
        let words: Vec<String> = query
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty() && *word != "of")
            .map(str::to_lowercase)
            .collect();
        let year = words
            .iter()
            .find_map(|word| word.parse().ok().filter(|year| (1990..2100).contains(year)));
        let month = words.iter().enumerate().find_map(|(at, word)| {
            let month =
                MONTHS.iter().position(|month| month == word || month.get(..3) == Some(word))?;
            let beside = |step: isize| words.get(at.checked_add_signed(step)?);
            let number = |word: &String| {
                word.trim_end_matches(char::is_alphabetic)
                    .parse()
                    .ok()
                    .filter(|day| (1..=31).contains(day))
            };
            let day = beside(-1).and_then(number).or(beside(1).and_then(number));
            // "may" and "mar" are words too.
            let is_date = word.len() > 3
                || day.is_some()
                || year.is_some()
                || beside(-1).is_some_and(|before| before == "in");
            is_date.then_some((month as i8 + 1, day))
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
        for query in ["on 2026-03-31?", "31st of March, 2026", "Mar 31 2026"] {
            assert_eq!(
                Named::find(query),
                Some(Named { year: Some(2026), month: Some(3), day: Some(31) }),
                "{query}"
            );
        }
        assert_eq!(Named::find("it may fail on port 8080"), None);
        assert_eq!(Named::find("30 February").unwrap().closeness((Date::ZERO, Date::ZERO)), 0.0);
    }
}
