//! Whether two entries cannot both hold, as far as their words show it.
//!
//! That is when they are about the same thing, and either give other figures or one denies the other.
//! What takes understanding is left to the agent or the model that proposes the entry.

use std::collections::BTreeSet;

use super::Entry;
use crate::language::Languages;
use crate::search::month_called;
use crate::terms::{self, Wanted};

const NEGATIONS: &str = "not no t never nie nigdy nicht kein keine niemals nunca pas jamais не";
/// They add nothing to what a rule is about.
const EMPHASES: &str = "always now zawsze teraz immer siempre toujours всегда";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday poniedzialek \
                        wtorek sroda czwartek piatek sobota niedziela";
const NUMBERS: &str = "zero one two three four five six seven eight nine ten";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// A number, a month or a weekday, in one spelling.
fn figure(word: &str) -> Option<String> {
    let folded = terms::folded(word);
    if folded.contains(|c: char| c.is_ascii_digit()) {
        return Some(
            folded.trim_start_matches('0').trim_end_matches(char::is_alphabetic).to_owned(),
        );
    }
    let month = month_called(word).filter(|_| word != "may").map(|month| format!("month {month}"));
    let number = NUMBERS.split(' ').position(|number| number == folded);
    month
        .or(number.map(|number| number.to_string()))
        .or(is_among(WEEKDAYS, &folded).then_some(folded))
}

/// What an entry says, taken apart.
#[derive(Default)]
pub(super) struct Statement {
    pub(super) figures: BTreeSet<String>,
    pub(super) is_denial: bool,
    /// The other words.
    subject: String,
}

impl Statement {
    pub(super) fn of(text: &str) -> Self {
        let mut statement = Self::default();
        terms::words(text, |word| {
            let (word, folded) = (&text[word.clone()], terms::folded(&text[word]));
            match figure(word) {
                Some(figure) => _ = statement.figures.insert(figure),
                None if is_among(NEGATIONS, &folded) => statement.is_denial = true,
                None if is_among(EMPHASES, &folded) => {}
                None => statement.subject.extend([word, " "]),
            }
        });
        statement
    }
}

/// The one of `entries` that `text` contradicts most plainly.
pub fn contradicted(entries: Vec<Entry>, text: &str) -> Option<Entry> {
    let (new, own) = (Statement::of(text), Languages::of(text));
    let weighed = entries.into_iter().filter_map(|entry| {
        let old = Statement::of(&entry.text);
        let differs = !old.figures.is_subset(&new.figures) && !new.figures.is_subset(&old.figures);
        let denies = old.is_denial != new.is_denial;
        // "Not on the 5th" agrees with "on the 6th".
        if differs == denies {
            return None;
        }
        let languages = own.with(Languages::of(&entry.text));
        let [a, b] = [&new, &old].map(|said| Wanted::new(&said.subject, languages));
        let shared = a.among(&old.subject, languages).len().min(b.len());
        let (fewer, more) = (a.len().min(b.len()), a.len().max(b.len()));
        let likeness = shared as f32 / (fewer + more - shared).max(1) as f32;
        // A new figure often comes with more words: "has moved to".
        let is_same = if differs {
            likeness > 0.6 || (shared == fewer && likeness > 0.3)
        } else {
            likeness > 0.75
        };
        is_same.then_some((likeness, entry))
    });
    weighed.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, entry)| entry)
}

#[cfg(test)]
mod tests {
    use crewbook_folder::Id;

    use super::*;

    #[test]
    fn another_figure_or_a_denial_contradicts_and_another_subject_does_not() {
        for (old, new, expected) in [
            ("The deadline is 15 March.", "The deadline has moved to 2 April.", true),
            ("The report is due on Friday", "Reports are due on Monday", true),
            ("Termin oddania raportu to 15 marca.", "Nowy termin oddania raportów: 30 marca", true),
            ("Always push to main.", "Never push to main.", true),
            ("Używaj przypisów dolnych", "Nie używaj przypisów dolnych", true),
            ("The grant deadline is 15 March.", "The thesis deadline is 2 April.", false),
            ("The deadline is 15 March.", "The deadline is March 15th, 2027.", false),
            ("Push to main.", "Never push secrets to main.", false),
            ("Use Python 3.12", "Do not use Python 2.7", false),
        ] {
            let entry = Entry { id: Id::random(), file: String::new(), text: old.to_owned() };
            assert_eq!(contradicted(vec![entry], new).is_some(), expected, "{new}");
        }
    }
}
