//! One entry in CSL's terms, whichever format it came in.

use crewbook_folder::RelPath;
use crewbook_quotations::Work;
use hayagriva::citationberg::json::Item;
use serde_json::{Map, Value, json};
use unicode_normalization::UnicodeNormalization;

use crate::attachments;

/// An entry or the reason why it cannot be used, with the line on which it starts.
pub(crate) type Located = (usize, Result<Entry, String>);

pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) fields: Map<String, Value>,
    pub(crate) files: Vec<String>,
}

impl Entry {
    pub(crate) fn finish(mut self, bibliography: &RelPath) -> Result<(Work, Item), String> {
        let key = self.key;
        if key.is_empty() || key.contains(|it: char| it.is_control() || it == '}') {
            return Err("the entry has no key that can be cited. Give it one".to_owned());
        }
        self.fields.insert("id".to_owned(), json!(key));
        // A style puts the resolver's address before a DOI.
        if let Some(Value::String(doi)) = self.fields.get_mut("DOI") {
            doi.drain(..doi.find("10.").unwrap_or_default());
        }
        let text = |field: &str| self.fields.get(field)?.as_str().map(str::to_owned);
        let names = ["author", "editor"].iter().find_map(|role| self.fields.get(*role)?.as_array());
        let year = self.fields.get("issued").and_then(|date| date["date-parts"][0][0].as_i64());
        let work = Work {
            authors: names.into_iter().flatten().filter_map(family_name).collect(),
            year: year.and_then(|year| year.try_into().ok()),
            title: text("title").unwrap_or_default(),
            files: self.files.iter().map(|file| attachments::beside(bibliography, file)).collect(),
            url: text("URL").or_else(|| Some(format!("https://doi.org/{}", text("DOI")?))),
            key,
        };
        // Styles change the capitals of English titles only, and would spoil these.
        if ["title", "container-title"].into_iter().filter_map(text).any(|it| has_own_capitals(&it))
        {
            self.fields.insert("language".to_owned(), json!("und"));
        }
        let item = serde_json::from_value(Value::Object(self.fields));
        let item = item.map_err(|error| format!("{} cannot be read: {error}", work.key))?;
        Ok((work, item))
    }
}

/// Such as `fMRI`, `McCoy` or the `A` of `Physical Review A`.
fn has_own_capitals(title: &str) -> bool {
    let is_mixed = |word: &str| {
        word.contains(char::is_lowercase) && word.chars().skip(1).any(char::is_uppercase)
    };
    title.ends_with(" A") || title.contains(" A:") || title.split([' ', '-', '/']).any(is_mixed)
}

fn family_name(name: &Value) -> Option<String> {
    let family = name["literal"].as_str().or(name["family"].as_str())?;
    Some(match name["non-dropping-particle"].as_str() {
        Some(particle) => format!("{particle} {family}"),
        None => family.to_owned(),
    })
}

/// A CSL date from `2020-05-17` or from any text with a year in it. Of a range, it is the start.
pub(crate) fn date(text: &str) -> Option<Value> {
    let text = text.trim();
    let start = text.split(['/', 'T', ' ']).next().unwrap_or_default();
    let numbers = Vec::from_iter(start.split('-').map_while(|part| part.parse().ok()));
    if numbers.first().is_some_and(|year| *year > 31) {
        return date_of(&numbers);
    }
    let year = text.split(|it: char| !it.is_ascii_digit()).find(|digits| digits.len() == 4);
    date_of(&[year.unwrap_or(text).parse().ok()?])
}

/// From a year, a month and a day, as far as they make sense.
pub(crate) fn date_of(parts: &[i64]) -> Option<Value> {
    let sound = parts.iter().zip([-9999..=9999, 1..=12, 1..=31]);
    let sound =
        Vec::from_iter(sound.map_while(|(part, range)| range.contains(part).then_some(part)));
    (!sound.is_empty()).then(|| json!({ "date-parts": [sound] }))
}

/// On one line, and with nothing that a terminal would obey.
pub(crate) fn tidy(text: &str) -> String {
    let words = text.split(|it: char| it.is_control() || it == ' ').filter(|it| !it.is_empty());
    Vec::from_iter(words).join(" ").nfc().collect()
}
