//! The words by which citations are known, in the languages that are covered.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::pattern;

pub(crate) static OWN_TRANSLATION: LazyLock<Regex> = pattern!(
    r"(?i)\b(?:(?:my|our|own|authors?['’]s?) trans(?:lation|l?\.)|trans(?:lation|l?\.) (?:is )?(?:mine|ours)|translat(?:ed|ion) by (?:me|us|the authors?)|(?:tłum(?:\.|aczenie)|przekł(?:\.|ad)) (?:własn|moje|mój|aut)|(?:eigene|meine) Übers|Übers(?:\.|etzung) (?:d\.|des|der|durch d\w+) (?:Verf|Autor)|(?:ma|notre) traduction|traduction (?:personnelle|libre)|nous traduisons|traducción (?:propia|mía|nuestra)|mi traducción|traduzione (?:mia|nostra)|tradução (?:nossa|minha|livre)|(?:eigen|mijn) vertaling|перевод (?:мой|наш|автора)|vlastní překlad)"
);
pub(crate) static IBID: LazyLock<Regex> = pattern!(
    r"(?i)^\W*(?:(?:see|cf|vgl|zob|por)\.? )?(?:ibid|ibidem|ib\.|id\.|ebd|ebenda|tamże|там же)"
);
/// The end of what comes before a source that is named in running text.
pub(crate) static ACCORDING_TO: LazyLock<Regex> = pattern!(
    r"(?i)\b(?:according to|in the words of|quot(?:ing|ed from|ed in)|to quote|says|writes|source:|według|wg|zdaniem|jak (?:podaje|pisze)|laut|gemäß|selon|d['’]après|según|secondo|segundo|volgens|согласно)\s+(?:the\s+)?$"
);
/// The start of what comes after one.
pub(crate) static SAYS: LazyLock<Regex> = pattern!(
    r"(?i)^,?\s*(?:also\s+)?(?:says|said|states?|stated|notes|noted|reports|reported|writes|reads|argues|claims|concludes|finds|found|observes|explains|warns|puts it|mówi|podaje|stwierdza|pisze|sagt|schreibt|heißt es|zufolge|dit|affirme|indique|dice|afirma)\b"
);

const CONJUNCTIONS: &str = "and i und et y e en og och a u и";
const PARTICLES: &str =
    "al in inni oraz др van von de der den del da di la le du ed eds see also cf vgl zob por";
const REFERENCES: &str = "references bibliography sources literature works bibliografia literatura \
    zrodla pismiennictwo przypisy literatur literaturverzeichnis quellen quellenverzeichnis \
    bibliographie referencias bibliografie литература notes endnotes footnotes reference";
const QUOTATION: &str = "quotation quotations quote quotes quoted excerpt excerpts verbatim cytat \
    cytaty zitat zitate cita citas citazione citacao citaat citat extrait цитата 引用 引文";
const SOURCE: &str = "source sources citation cite citekey reference ref zrodlo zrodla quelle beleg \
    fuente fonte bron kalla kilde zdroj источник 出典 来源";
const PAGE: &str = "page pages p pp strona strony str s seite seiten pagina paginas страница 页";

/// What a column or a field holds, by its name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Field {
    Quotation,
    Source,
    Page,
}

pub(crate) fn field(name: &str) -> Option<Field> {
    let words = folded(name);
    let has = |list| words.len() <= 4 && words.iter().any(|word| is_in(list, word));
    let is_page = words.iter().rev().take(2).any(|word| word.len() > 2 && is_in(PAGE, word));
    match &words[..] {
        [word] if is_in(PAGE, word) => Some(Field::Page),
        [_, _] if is_page && !words.contains(&"url".to_owned()) => Some(Field::Page),
        [.., last] if is_in(SOURCE, last) => Some(Field::Source),
        _ if has(QUOTATION) => Some(Field::Quotation),
        _ if has(SOURCE) => Some(Field::Source),
        [word] if is_in("file url doi document paper key", word) => Some(Field::Source),
        _ => None,
    }
}

/// Whether a source field's name says that it cites, as `file` or `key` does not.
pub(crate) fn names_a_source(name: &str) -> bool {
    folded(name).iter().any(|word| is_in(SOURCE, word))
}

pub(crate) fn heads_references(heading: &str) -> bool {
    let mut words = folded(heading);
    words.retain(|word| !word.starts_with(char::is_numeric) && !is_in("cited list of", word));
    matches!(&words[..], [word] if is_in(REFERENCES, word))
}

pub(crate) fn is_conjunction(word: &str) -> bool {
    word == "&" || is_in(CONJUNCTIONS, word)
}

/// A lower-case word that may stand among authors' names.
pub(crate) fn joins_names(word: &str) -> bool {
    is_conjunction(word) || is_in(PARTICLES, word)
}

pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

pub(crate) fn split(text: &str) -> impl Iterator<Item = &str> {
    let is_apart = |c: char| !c.is_alphanumeric() && c != '&' && !is_combining_mark(c);
    text.split(is_apart).filter(|word| !word.is_empty())
}

/// Without case or accents.
pub(crate) fn fold(word: &str) -> String {
    let letters = word.nfkd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase);
    letters.map(|c| if c == 'ł' { 'l' } else { c }).collect()
}

pub(crate) fn folded(text: &str) -> Vec<String> {
    split(text).map(fold).collect()
}

pub(crate) fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
