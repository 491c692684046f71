//! Which languages a text is in, besides English, and a word's stems in them.
//!
//! Every word is indexed by its English stem whatever its language, so a wrong guess here only adds
//! terms. A text that could be in several languages is therefore taken to be in all of them. The clues
//! belong to single words, so that the index works them out once for a word and not for each passage.

use std::collections::HashMap;
use std::sync::LazyLock;

use frostem::Stemmer;
use unicode_normalization::UnicodeNormalization;

use crate::terms::{folded, is_common};

/// Stands between a language and a stem in a term. No word has it.
pub(crate) const MARK: char = ':';

/// A set of languages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Languages(u32);

/// What one word says of its text's language.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clue {
    languages: Languages,
    is_english: bool,
}

/// The clues of one text, added up.
#[derive(Default)]
pub(crate) struct Votes {
    words: usize,
    english: usize,
    others: [usize; 32],
}

struct Language {
    name: &'static str,
    stemmer: Stemmer,
    changes: Vec<(&'static str, &'static str)>,
}

#[derive(Default)]
struct Table {
    languages: Vec<Language>,
    letters: HashMap<char, u32>,
    /// By their last letter.
    endings: HashMap<char, Vec<(&'static str, u32)>>,
    words: HashMap<&'static str, u32>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for line in include_str!("../assets/languages.txt").lines() {
        let mut items = line.split(' ');
        let (Some(name), Some(kind)) = (items.next(), items.next()) else { continue };
        let Ok(stemmer) = Stemmer::try_from_name(name) else { continue };
        if table.languages.last().is_none_or(|last| last.name != name) {
            table.languages.push(Language { name, stemmer, changes: Vec::new() });
        }
        let at = table.languages.len() - 1;
        for item in items {
            match kind {
                "letters" => {
                    item.chars().for_each(|c| *table.letters.entry(c).or_default() |= 1 << at)
                }
                "endings" => {
                    let last = item.chars().next_back().unwrap_or_default();
                    table.endings.entry(last).or_default().push((item, 1 << at));
                }
                "words" => *table.words.entry(item).or_default() |= 1 << at,
                _ => table.languages[at].changes.extend(item.split_once('>')),
            }
        }
    }
    table
});

fn lower(word: &str) -> String {
    if word.is_ascii() { word.to_ascii_lowercase() } else { word.to_lowercase().nfc().collect() }
}

/// The languages in which it is one of the commonest words. "MIT" is a name, and not German.
fn common_in(word: &str, lower: &str) -> u32 {
    let is_name = word.chars().nth(1).is_some_and(char::is_uppercase);
    if is_name { 0 } else { TABLE.words.get(lower).copied().unwrap_or(0) }
}

impl Clue {
    pub(crate) fn of(word: &str) -> Self {
        let lower = lower(word);
        if is_common(&lower) {
            return Self { is_english: true, ..Self::default() };
        }
        let letters = lower.chars().filter(|c| !c.is_ascii()).filter_map(|c| TABLE.letters.get(&c));
        let endings = lower.chars().next_back().and_then(|last| TABLE.endings.get(&last));
        let endings = endings
            .into_iter()
            .flatten()
            .filter(|(ending, _)| lower.len() > ending.len() + 1 && lower.ends_with(ending));
        let all = letters.chain(endings.map(|(_, languages)| languages));
        let languages = all.fold(common_in(word, &lower), |all, more| all | more);
        Self { languages: Languages(languages), is_english: false }
    }
}

impl Votes {
    pub(crate) fn of(text: &str) -> Self {
        let mut votes = Self::default();
        crate::terms::words(text, |word| votes.add(Clue::of(&text[word])));
        votes
    }

    pub(crate) fn add(&mut self, clue: Clue) {
        self.words += 1;
        self.english += usize::from(clue.is_english);
        clue.languages.places().for_each(|at| self.others[at] += 1);
    }

    /// Those with about the most clues, unless that is a stray word in English or in code.
    pub(crate) fn likely(&self) -> Languages {
        let most = self.others.into_iter().max().unwrap_or(0);
        if most == 0 || most * 2 < self.english || most * 10 < self.words {
            return Languages::default();
        }
        let close = self.others.iter().enumerate().filter(|(_, votes)| **votes * 4 >= most * 3);
        Languages(close.fold(0, |all, (at, _)| all | 1 << at))
    }

    /// As [`Self::likely`], but never on the evidence of one word.
    pub(crate) fn certain(&self) -> Languages {
        if self.others.iter().any(|votes| *votes > 1) { self.likely() } else { Languages(0) }
    }

    /// Whether nothing speaks for any language, as in a heading or a short reply.
    pub(crate) fn are_silent(&self) -> bool {
        self.english == 0 && self.others == [0; 32]
    }
}

impl Languages {
    pub(crate) fn of(text: &str) -> Self {
        Votes::of(text).likely()
    }

    /// Those whose name passes.
    pub(crate) fn such_that<E>(mut test: impl FnMut(&str) -> Result<bool, E>) -> Result<Self, E> {
        let mut all = TABLE.languages.iter().enumerate();
        all.try_fold(0, |all, (at, language)| Ok(all | u32::from(test(language.name)?) << at))
            .map(Self)
    }

    pub(crate) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn have_as_common(self, word: &str) -> bool {
        !self.is_empty() && common_in(word, &lower(word)) & self.0 != 0
    }

    fn places(self) -> impl Iterator<Item = usize> {
        let sets = std::iter::successors(Some(self.0), |set| Some(set & set.wrapping_sub(1)));
        sets.take_while(|set| *set != 0).map(|set| set.trailing_zeros() as usize)
    }

    /// The word's terms in these languages, such as `polish:umow`. A stemmer needs the accents, so they
    /// come off afterwards. People also type without them, so the bare word is stemmed too.
    pub(crate) fn stems(self, word: &str) -> Vec<String> {
        if self.is_empty() || word.contains(char::is_numeric) {
            return Vec::new();
        }
        let (lower, bare, mut terms) = (lower(word), folded(word), Vec::new());
        for Language { name, stemmer, changes } in self.places().map(|at| &TABLE.languages[at]) {
            let changed = changes.iter().find_map(|(from, to)| {
                bare.strip_suffix(from)
                    .filter(|start| start.len() > 2)
                    .map(|start| [start, to].concat())
            });
            let stems = [&lower, &bare].map(|word| folded(&stemmer.stem(word)));
            terms
                .extend(stems.into_iter().chain(changed).map(|stem| format!("{name}{MARK}{stem}")));
        }
        terms.sort_unstable();
        terms.dedup();
        terms
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_in_the_table_has_its_stemmer() {
        let lines = include_str!("../assets/languages.txt").lines();
        for (name, _) in lines.filter_map(|line| line.split_once(' ')) {
            assert!(
                name == "#" || TABLE.languages.iter().any(|known| known.name == name),
                "{name}"
            );
        }
        assert!(TABLE.languages.len() <= 32);
    }

    #[test]
    fn english_and_code_are_in_no_other_language() {
        for text in
            ["We met at a café, and it was the de facto office.", "cargo test", "MIT license"]
        {
            assert!(Languages::of(text).is_empty(), "{text}");
        }
    }
}
