//! YAML, JSON and CSV as records. The quotes that their syntax puts round a string are gone.

use serde_json::Value;

use super::{Block, Kind, find_lines};
use crate::words::{Field, field};

pub(super) fn of_yaml(text: &str) -> Option<Vec<Block>> {
    Some(of_values(serde_saphyr::from_multiple(text).ok()?, text))
}

pub(super) fn of_json(text: &str) -> Option<Vec<Block>> {
    let values = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>();
    Some(of_values(values.ok()?, text))
}

/// The header's commonest delimiter is the table's.
pub(super) fn of_table(text: &str, delimiters: &[u8]) -> Option<Vec<Block>> {
    let header = text.lines().next()?;
    let delimiter = delimiters.iter().rev().max_by_key(|d| header.matches(char::from(**d)).count());
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.delimiter(*delimiter?).flexible(true).from_reader(text.as_bytes());
    let head = reader.headers().ok()?.clone();
    let rows = reader.records().map(|row| {
        let row = row.ok()?;
        let fields = head.iter().zip(&row).map(|(name, cell)| (name.to_owned(), cell.to_owned()));
        let line = usize::try_from(row.position()?.line()).ok()?;
        Some(Block { kind: Kind::Record(fields.collect()), text: String::new(), line })
    });
    rows.collect()
}

fn of_values(values: Vec<Value>, text: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    walk("", &Value::Array(values), &[], &mut blocks);
    find_lines(&mut blocks, text);
    blocks
}

/// Each string becomes a record, with the source and page of the nearest mapping that gives them.
fn walk(name: &str, value: &Value, sources: &[(String, String)], blocks: &mut Vec<Block>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| walk(name, item, sources, blocks)),
        Value::Object(map) => {
            let is_source = |name: &str| matches!(field(name), Some(Field::Source | Field::Page));
            let own = map.iter().filter(|(name, _)| is_source(name));
            let mut own = Vec::from_iter(own.map(|(name, value)| (name.clone(), flat(value))));
            let inherited = sources.iter().filter(|(outer, _)| {
                own.iter()
                    .all(|(name, _)| ![field(outer), Some(Field::Source)].contains(&field(name)))
            });
            own.extend(Vec::from_iter(inherited.cloned()));
            for (inner, value) in map {
                let is_text = field(name) == Some(Field::Quotation) && inner == "text";
                walk(if is_text { name } else { inner }, value, &own, blocks);
            }
        }
        Value::String(text) => {
            let mut fields = vec![(name.to_owned(), text.clone())];
            if field(name) != Some(Field::Source) {
                fields.extend_from_slice(sources);
            }
            blocks.push(Block { kind: Kind::Record(fields), text: text.clone(), line: 0 });
        }
        _ => {}
    }
}

fn flat(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => Vec::from_iter(items.iter().take(20).map(flat)).join("; "),
        Value::Object(map) => {
            let parts = map.iter().map(|(name, value)| match field(name) {
                Some(Field::Page) => format!("p. {}", flat(value)),
                Some(Field::Quotation) => String::new(),
                _ => flat(value),
            });
            Vec::from_iter(parts).join(", ")
        }
        _ => String::new(),
    }
}
