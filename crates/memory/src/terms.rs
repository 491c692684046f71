//! Text as the terms that it is found by. A query and the index go through the same function, and a
//! query has no syntax.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use frostem::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::language::{Languages, Votes};

/// Longer words are hashes and encoded data.
const MAX_WORD_BYTES: usize = 80;

/// Calls `found` with each word's place. `parseHttpUrl` is a word and so are its parts. Scripts that are
/// written without spaces give each character and each pair.
pub(crate) fn words(text: &str, mut found: impl FnMut(Range<usize>)) {
    let (mut start, mut part, mut last_unspaced, mut was_lower) = (None, 0, None, false);
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        let unspaced = is_unspaced(c);
        if !unspaced
            && (c.is_alphanumeric() || (start.is_some() && !c.is_ascii() && is_combining_mark(c)))
        {
            if start.is_none() {
                (start, part) = (Some(at), at);
            } else if was_lower && c.is_uppercase() {
                found(part..at);
                part = at;
            }
            (was_lower, last_unspaced) = (c.is_lowercase(), None);
            continue;
        }
        if let Some(start) = start.take() {
            if part > start {
                found(part..at);
            }
            if at - start <= MAX_WORD_BYTES {
                found(start..at);
            }
        }
        if unspaced {
            found(at..at + c.len_utf8());
            last_unspaced.into_iter().for_each(|last| found(last..at + c.len_utf8()));
        }
        last_unspaced = unspaced.then_some(at);
    }
}

/// Chinese, Japanese, Korean, Thai, Lao, Burmese and Khmer.
fn is_unspaced(c: char) -> bool {
    !c.is_ascii()
        && matches!(c,
            '\u{e01}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17d3}'
            | '\u{3041}'..='\u{30fa}' | '\u{30fc}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}'
            | '\u{ff66}'..='\u{ff9d}' | '\u{20000}'..='\u{323af}')
}

/// In lower case, and without accents.
pub(crate) fn folded(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    let bare = word.nfkd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}')).nfc();
    let mut folded = String::with_capacity(word.len());
    for c in bare.flat_map(char::to_lowercase) {
        // Unicode does not take these apart.
        match c {
            'ł' => folded.push('l'),
            'ø' => folded.push('o'),
            'đ' | 'ð' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            other => folded.push(other),
        }
    }
    folded
}

/// The form under which any word is indexed: "Wrote" and "writing" are both "write".
pub(crate) fn term(word: &str) -> String {
    static IRREGULAR: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let verbs =
            include_str!("../assets/irregular.txt").lines().filter_map(|line| line.split_once(' '));
        verbs.flat_map(|(plain, forms)| forms.split(' ').map(move |form| (form, plain))).collect()
    });
    let word = folded(word);
    if !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word;
    }
    // The stemmer needs a vowel, which "PDFs" lacks.
    if word.len() > 3 && !word.contains(['a', 'e', 'i', 'o', 'u', 'y']) {
        return word.trim_end_matches('s').to_owned();
    }
    Stemmer::new(Algorithm::English)
        .stem(IRREGULAR.get(word.as_str()).copied().unwrap_or(&word))
        .into_owned()
}

/// `word` must be [`folded`].
pub(crate) fn is_common(word: &str) -> bool {
    static COMMON: LazyLock<HashSet<&str>> =
        LazyLock::new(|| include_str!("../assets/stop-words.txt").split_whitespace().collect());
    COMMON.contains(word)
}

pub fn all(text: &str) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    words(text, |word| _ = terms.insert(term(&text[word])));
    terms
}

/// The terms that say what `text` is about. If it has only common words, those.
pub fn telling(text: &str) -> BTreeSet<String> {
    telling_words(text).into_iter().map(term).collect()
}

fn telling_words(text: &str) -> Vec<&str> {
    let (mut all, languages) = (Vec::new(), Votes::of(text).certain());
    words(text, |word| all.push(&text[word]));
    let is_telling = |word: &&str| {
        let is_lone = word.chars().nth(1).is_none() && word.starts_with(is_unspaced);
        !is_lone && !is_common(&folded(word)) && !languages.have_as_common(word)
    };
    let telling: Vec<&str> = all.iter().copied().filter(is_telling).collect();
    if telling.is_empty() { all } else { telling }
}

/// The telling words of a query. A few words do not show their language, so each is looked for as a
/// word of every language that the texts are in.
pub(crate) struct Wanted {
    /// Each word's terms.
    pub(crate) words: Vec<BTreeSet<String>>,
    /// The word that each term belongs to.
    places: HashMap<String, usize>,
}

impl Wanted {
    pub(crate) fn new(query: &str, languages: Languages) -> Self {
        let mut words: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for word in telling_words(query) {
            let term = term(word);
            words.entry(term.clone()).or_insert([term].into()).extend(languages.stems(word));
        }
        let words: Vec<_> = words.into_values().collect();
        let places = words
            .iter()
            .enumerate()
            .flat_map(|(at, terms)| terms.iter().map(move |term| (term.clone(), at)))
            .collect();
        Self { words, places }
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    /// Whether no word has a term in another language.
    pub(crate) fn is_english(&self) -> bool {
        self.places.len() == self.words.len()
    }

    /// Which of them `word` is a form of, in a text in these languages.
    pub(crate) fn place_of(&self, word: &str, languages: Languages) -> Option<usize> {
        let mut terms = [term(word)].into_iter().chain(languages.stems(word));
        terms.find_map(|term| self.places.get(&term).copied())
    }

    /// Which of them `text` has.
    pub(crate) fn among(&self, text: &str, languages: Languages) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        words(text, |word| found.extend(self.place_of(&text[word], languages)));
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_meets_the_text_however_either_is_written() {
        for (text, queries) in [
            (
                "call atomic_write_json()",
                &["atomic_write_json", "atomic write json", "Writing"][..],
            ),
            ("修复用户登录authflow问题", &["用户", "用户登录", "authflow", "修"]),
            ("parseHttpUrl in Łódź, cafe\u{301}", &["parsehttpurl", "http url", "łodz", "CAFÉ"]),
            ("she wrote: don't", &["write", "don't"]),
        ] {
            for query in queries {
                assert!(
                    !telling(query).is_empty() && telling(query).is_subset(&all(text)),
                    "{query}"
                );
            }
        }
    }

    #[test]
    fn a_word_is_found_in_any_inflection_of_its_texts_language() {
        let every = Languages::such_that(|_| Ok::<_, ()>(true)).unwrap();
        for (text, queries) in [
            ("Spotkanie odbyło się w Łodzi.", "Lodzi Łódź lodz spotkania spotkaniach"),
            ("Umowa najmu lokalu", "umowy umów umowie umową lokal lokalach"),
            ("W raporcie są wnioski z badań", "raport raportów raportow wniosek badanie"),
            ("Die Häuser stehen an der Straße", "Haus Hauses strassen"),
            ("Las canciones de la ciudad", "canción cancion ciudades"),
            ("Мы обсудили новые договоры", "договор договорами новый"),
        ] {
            for query in queries.split(' ') {
                assert_eq!(
                    Wanted::new(query, every).among(text, Languages::of(text)).len(),
                    1,
                    "{query}"
                );
            }
        }
        let english = "the plan";
        assert!(Wanted::new("plane", every).among(english, Languages::of(english)).is_empty());
    }
}
