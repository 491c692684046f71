//! CSL JSON, as Zotero and Better BibTeX export it.

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::attachments;
use crate::entry::{self, Entry, Located};

const DATES: [&str; 6] =
    ["issued", "accessed", "original-date", "event-date", "submitted", "available-date"];
const NAME_PARTS: [&str; 6] =
    ["family", "given", "literal", "suffix", "non-dropping-particle", "dropping-particle"];

pub(crate) fn read(text: &str) -> Vec<Located> {
    let items: Vec<&RawValue> = match serde_json::from_str(text) {
        Ok(items) => items,
        Err(error) => return vec![(error.line(), Err(format!("it is not valid JSON: {error}")))],
    };
    let (mut line, mut counted) = (1, 0);
    let located = |item: &RawValue| {
        let start = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let fields = serde_json::from_str(item.get());
        (line, fields.map(entry).map_err(|_| "the entry is not a JSON object".to_owned()))
    };
    items.into_iter().map(located).collect()
}

fn entry(given: Map<String, Value>) -> Entry {
    let text = |field: &str| given.get(field).and_then(scalar).filter(|text| !text.is_empty());
    let pinned = text("note").and_then(|note| {
        note.lines().find_map(|line| Some(line.strip_prefix("Citation Key:")?.trim().to_owned()))
    });
    let key = text("citation-key").or(pinned).or_else(|| text("id")).unwrap_or_default();
    let files = match given.get("file") {
        Some(Value::Array(files)) => files.iter().filter_map(scalar).collect(),
        _ => Vec::from_iter(text("file")),
    };
    let files = files.iter().flat_map(|field| attachments::paths(field)).collect();
    let field = |(name, value): (&String, &Value)| {
        let value = match (name.as_str(), value) {
            ("abstract" | "note" | "file", _) => return None,
            (name, _) if DATES.contains(&name) => date(value)?,
            (_, Value::Array(names)) => {
                let names = Vec::from_iter(names.iter().filter_map(person));
                (!names.is_empty()).then_some(Value::Array(names))?
            }
            _ => json!(Some(untagged(&scalar(value)?)).filter(|text| !text.is_empty())?),
        };
        Some((name.clone(), value))
    };
    Entry { key, fields: given.iter().filter_map(field).collect(), files }
}

fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

fn date(value: &Value) -> Option<Value> {
    let parts = value["date-parts"][0].as_array().into_iter().flatten();
    let parts = Vec::from_iter(
        parts.map_while(|part| scalar(part)?.trim().trim_end_matches(".0").parse().ok()),
    );
    let written = [value, &value["raw"], &value["literal"]].into_iter().find_map(scalar);
    entry::date_of(&parts).or_else(|| entry::date(&written?))
}

fn person(name: &Value) -> Option<Value> {
    let part = |part: &&str| {
        let text = untagged(name[*part].as_str()?);
        (!text.is_empty()).then(|| ((*part).to_owned(), json!(text)))
    };
    let parts = Map::from_iter(NAME_PARTS.iter().filter_map(part));
    match parts.values().next()? {
        only if parts.len() == 1 => Some(json!({ "literal": only })),
        _ => Some(Value::Object(parts)),
    }
}

/// Without the few tags that CSL allows in a field.
fn untagged(text: &str) -> String {
    let tags = "<i>|</i>|<b>|</b>|<sup>|</sup>|<sub>|</sub>|<sc>|</sc>|</span>|<span class=\"nocase\">\
        |<span style=\"font-variant:small-caps;\">";
    match text.contains('<') {
        true => {
            entry::tidy(&tags.split('|').fold(text.to_owned(), |text, tag| text.replace(tag, "")))
        }
        false => entry::tidy(text),
    }
}
