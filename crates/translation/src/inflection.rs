//! Whether two words are forms of one: they are if they share a key.
//!
//! Snowball takes endings off, but does not undo what they do to the stem, as in umowa and umów,
//! spółka and spółce, or najem and najmu. So a word has more keys than its Snowball stem.

use crewbook_folder::pattern;
use frostem::Stemmer;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::Language;

const SLAVIC: &str = "pl cs sk sl hr sr ru uk be bg mk";
/// An ending that has softened the stem's last consonant, and that consonant. Without accents.
const SOFTENED: [(&str, &str); 21] = [
    ("ce", "k"),
    ("cy", "k"),
    ("ci", "k"),
    ("dze", "g"),
    ("dzy", "g"),
    ("cie", "t"),
    ("ci", "t"),
    ("dzie", "d"),
    ("dzi", "d"),
    ("rze", "r"),
    ("rzy", "r"),
    ("sze", "ch"),
    ("ze", "h"),
    ("se", "ch"),
    ("iescie", "iast"),
    ("iecie", "iat"),
    ("iedzie", "iad"),
    ("iedzi", "iad"),
    ("ці", "к"),
    ("зі", "г"),
    ("сі", "х"),
];

pub(crate) struct Inflection<'a> {
    language: &'a Language,
    stemmer: Option<Stemmer>,
}

impl<'a> Inflection<'a> {
    pub(crate) fn of(language: &'a Language) -> Self {
        // Snowball has none for these, whose endings are much like a neighbour's.
        let code = match language.code() {
            "hr" | "sl" => "sr",
            "sk" => "cs",
            code => code,
        };
        Self { language, stemmer: Stemmer::try_from_name(code).ok() }
    }

    /// For a source, where a false match would demand a term that does not belong. English stems
    /// would make "provided" a form of "Provider".
    pub(crate) fn strict_keys(&self, word: &str) -> Vec<String> {
        if !self.language.is_one_of("en und") {
            return self.keys(word);
        }
        let word = word.to_lowercase();
        let plurals = [("ies", "y"), ("ses", "s"), ("xes", "x"), ("hes", "h"), ("s", "")];
        let singulars = plurals.iter().filter_map(|(plural, singular)| {
            Some(word.strip_suffix(plural).filter(|rest| rest.len() > 1)?.to_owned() + singular)
        });
        singulars.chain([word.clone()]).collect()
    }

    pub(crate) fn keys(&self, word: &str) -> Vec<String> {
        let word: String = word.to_lowercase().nfc().collect();
        let mut keys = vec![word.clone()];
        keys.extend(self.stemmer.map(|stemmer| stemmer.stem(&word).into_owned()));
        if self.stemmer.is_none() || self.language.is_one_of(SLAVIC) {
            let ending = pattern!(
                r"^(.{2,}?)(?:ami|ach|owi|om|ów|i?em|ами|ах|ам|ом|ов",
                r"|[aąeęiouyáéíýěůаеиіоуыьюя]+)$"
            );
            keys.extend(ending.captures(&word).map(|found| found[1].to_owned()));
        }
        if self.language.is_one_of(SLAVIC) {
            let bare = unaccented(&word);
            keys = keys.iter().map(|key| unaccented(key)).collect();
            let hard =
                |(soft, hard): &(&str, &str)| Some(bare.strip_suffix(soft)?.to_owned() + hard);
            keys.extend(SOFTENED.iter().filter_map(hard));
            // A vowel that is there only while no ending follows: spółek, najem, ціна.
            let fleeting = pattern!(r"^(.*[^aeiouyаеиіоуыя])(?:i?e|[еоі])([^aeiouyаеиіоуыя])ь?$");
            if let Some(found) = fleeting.captures(&bare) {
                keys.push(format!("{}{}", &found[1], &found[2]));
                if self.language.is_one_of("uk") {
                    keys.extend(["о", "е"].map(|it| format!("{}{it}{}", &found[1], &found[2])));
                }
            }
        }
        // A stem of two letters, as Snowball leaves of "umów", would match too much.
        keys.retain(|key| key.chars().count() > 2);
        keys.push(word);
        keys
    }

    /// Whether a translation's `word`, which has these `keys`, may stand for the word of a term.
    pub(crate) fn fits(&self, (word, keys): (&str, &[String]), term: &[String]) -> bool {
        let long = || term.iter().filter(|key| key.chars().count() > 3);
        // These join a term to other words, or to particles that Snowball does not know.
        let joins = self.language.is_one_of("de nl af sv da no is fi et hu tr az ko ar he");
        keys.iter().any(|key| term.contains(key))
            || (joins && long().any(|key| word.contains(key.as_str())))
            || (joins && long().any(|key| keys.iter().any(|own| own.ends_with(key.as_str()))))
            || (self.language.is_one_of("ko") && term.iter().any(|key| word.starts_with(key)))
    }
}

/// Polish ą and ę take turns in a stem, and so are one letter here.
fn unaccented(word: &str) -> String {
    let word = word.replace('ą', "ę").replace('ł', "l");
    word.nfd().filter(|c| !is_combining_mark(*c)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fits(language: &str, term: &str, word: &str) -> bool {
        let language = Language::named(language);
        let inflection = Inflection::of(&language);
        inflection.fits((&word.to_lowercase(), &inflection.keys(word)), &inflection.keys(term))
    }

    #[test]
    fn every_form_fits_even_where_the_stem_changes() {
        let paradigms = [
            ("pl", "umowa umowy umowie umowę umową umów umowom umowami umowach"),
            ("pl", "spółka spółki spółce spółkę spółek spółkami"),
            ("pl", "najem najmu najmem najmie"),
            ("pl", "pracownik pracownika pracownicy pracowników pracownikiem"),
            ("pl", "błąd błędu błędzie błędów"),
            ("pl", "opłata opłacie opłat"),
            ("pl", "miasto mieście miast"),
            ("pl", "faktura fakturze faktur"),
            ("pl", "usługa usłudze usług"),
            ("pl", "wniosek wniosku wnioskiem wniosków"),
            ("pl", "wynajmujący wynajmującego wynajmującemu wynajmującym"),
            ("pl", "nagłówek nagłówka nagłówkach"),
            ("cs", "smlouva smlouvy smlouvě smlouvou"),
            ("uk", "договір договору договором"),
            ("ru", "сделка сделки сделок"),
            ("de", "Vertrag Verträge Vertrages Mietverträgen"),
            ("fr", "contrat contrats"),
        ];
        let mut misfits = Vec::new();
        for (language, forms) in paradigms {
            let term = forms.split(' ').next().unwrap();
            misfits.extend(forms.split(' ').filter(|form| !fits(language, term, form)));
        }
        assert_eq!(misfits, [""; 0]);
    }

    #[test]
    fn another_word_does_not_fit() {
        for (term, word) in [
            ("umowa", "kontrakt"),
            ("umowa", "umysł"),
            ("najemca", "najem"),
            ("praca", "pracownik"),
        ] {
            assert!(!fits("pl", term, word), "{word}");
        }
    }
}
