//! Languages by name or by code, and how each writes its numbers and words.

use crewbook_folder::{pattern, text};
use serde::{Deserialize, Serialize};

/// A code, its decimal mark, and its names in English and in itself.
const KNOWN: &str = include_str!("../assets/languages.txt");
const UNDETERMINED: &str = "und";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Language {
    /// As the owner gave it.
    pub(crate) name: String,
    /// As in BCP 47.
    pub(crate) tag: String,
}

fn known() -> impl Iterator<Item = Vec<&'static str>> {
    KNOWN.lines().map(|line| line.split(' ').collect())
}

fn code_of(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase();
    known().find(|row| row[2..].contains(&word.as_str())).map(|row| row[0])
}

impl Language {
    /// Any words will do. "Brazilian Portuguese" gets a tag of its own, and so a memory of its own.
    pub fn named(name: &str) -> Self {
        let name = name.trim();
        if pattern!(r"^[A-Za-z]{2}(?:[-_][A-Za-z0-9]{2,8})*$").is_match(name) {
            let tag = name[..2].to_lowercase() + &name[2..].replace('_', "-");
            let row = known().find(|row| row[0] == &tag[..2]);
            let name = row.map_or_else(|| tag.clone(), |row| format!("{} ({tag})", title(row[2])));
            return Self { name, tag };
        }
        let words = pattern!(r"[\pL\pM]+").find_iter(name).map(|word| word.as_str());
        let (named, others): (Vec<&str>, Vec<&str>) =
            words.partition(|word| code_of(word).is_some());
        let code = named.first().and_then(|word| code_of(word));
        let private = named.iter().skip(1).chain(&others).map(|word| match word.is_ascii() {
            true => format!("-{:.8}", word.to_lowercase()),
            false => format!("-{:.8}", crewbook_folder::Hash::of(word).to_string()),
        });
        let tag = match (code.unwrap_or(UNDETERMINED), private.collect::<String>()) {
            (code, private) if private.is_empty() => code.to_owned(),
            (code, private) => format!("{code}-x{private}"),
        };
        Self { name: text::headline(name, 200), tag }
    }

    /// Undetermined, unless the text leaves little doubt.
    pub(crate) fn of_text(text: &str) -> Self {
        let found = whatlang::detect(text).filter(whatlang::Info::is_reliable);
        found.map_or_else(
            || Self { name: "its language".to_owned(), tag: UNDETERMINED.to_owned() },
            |found| Self::named(found.lang().eng_name()),
        )
    }

    pub(crate) fn code(&self) -> &str {
        self.tag.split('-').next().unwrap_or_default()
    }

    pub(crate) fn is_known(&self) -> bool {
        known().any(|row| row[0] == self.code())
    }

    pub(crate) fn is_one_of(&self, codes: &str) -> bool {
        codes.split(' ').any(|code| code == self.code())
    }

    /// `pl` takes what is stored as `pl-PL`. `pt-BR` takes nothing but its own.
    pub(crate) fn covers(&self, tag: &str) -> bool {
        let (own, tag) = (self.tag.to_lowercase(), tag.to_lowercase().replace('_', "-"));
        tag == own || (tag.starts_with(&format!("{own}-")) && !tag.contains("-x-"))
    }

    /// `None` where it is not known, or differs by country.
    pub(crate) fn decimal_mark(&self) -> Option<char> {
        let row = known().find(|row| row[0] == self.code())?;
        row[1].chars().next().filter(|mark| *mark != '?')
    }
}

fn title(name: &str) -> String {
    name[..1].to_uppercase() + &name[1..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_language_is_named_in_any_way() {
        for (name, tag) in [
            ("Polish", "pl"),
            (" polski ", "pl"),
            ("PL", "pl"),
            ("pt_BR", "pt-BR"),
            ("Українська", "uk"),
            ("Brazilian Portuguese", "pt-x-brazilia"),
            ("Klingon", "und-x-klingon"),
        ] {
            assert_eq!(Language::named(name).tag, tag);
        }
        assert!(Language::named("Polish").covers("PL-pl"));
        assert!(!Language::named("Portuguese").covers("pt-x-brazilia"));
        assert!(!Language::named("pt-BR").covers("pt-PT"));
    }
}
