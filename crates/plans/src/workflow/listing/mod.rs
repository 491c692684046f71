//! Handoffs that are lists: YAML, JSON, CSV, and Markdown's tables and lists.

mod formulas;
mod numbers;
mod write;

use crewbook_folder::{pattern, text};
use serde_json::{Map, Value};

pub(super) use self::formulas::defused;
pub(super) use self::write::{joined, render, render_like};

/// What a Markdown file with no entries holds.
const NONE: &str = "No entries.\n";
const SEPARATOR: &str = " | ";

#[derive(PartialEq)]
enum Format {
    Yaml,
    Json,
    Csv,
    Markdown,
}

impl Format {
    fn of(path: &str) -> Self {
        match path.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
            "yaml" | "yml" => Self::Yaml,
            "json" => Self::Json,
            "csv" => Self::Csv,
            _ => Self::Markdown,
        }
    }
}

/// `Null` for Markdown that is no table or list.
fn parse(path: &str, page: &str) -> Result<Value, String> {
    let value = match Format::of(path) {
        Format::Json => {
            numbers::from_json(page).map_err(|error| format!("is not valid JSON: {error}"))?
        }
        Format::Yaml => numbers::from_yaml(page).map_err(|error| {
            format!("is not valid YAML: {}", text::headline(&error.to_string(), 200))
        })?,
        Format::Csv => {
            table(&csv_rows(page).map_err(|error| format!("is not valid CSV: {error}"))?)
        }
        Format::Markdown => markdown(page),
    };
    // A list is often put under one key.
    Ok(match value {
        Value::Object(fields) if fields.len() == 1 && fields.values().all(Value::is_array) => {
            fields.into_values().collect::<Vec<_>>().remove(0)
        }
        other => other,
    })
}

fn csv_rows(page: &str) -> csv::Result<Vec<Vec<String>>> {
    let rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter(page))
        .from_reader(page.as_bytes())
        .into_records();
    rows.map(|row| Ok(row?.iter().map(str::to_owned).collect())).collect()
}

/// Spreadsheets in much of the world save with semicolons.
fn delimiter(page: &str) -> u8 {
    let head = page.lines().next().unwrap_or_default();
    let count =
        |mark: &u8| head.split('"').step_by(2).flat_map(str::bytes).filter(|b| b == mark).count();
    b"\t;,".iter().copied().max_by_key(count).unwrap_or(b',')
}

/// A column with no name of its own is given one, so that no cell is lost.
fn table(rows: &[Vec<String>]) -> Value {
    let Some((head, rows)) = rows.split_first() else { return Value::Array(Vec::new()) };
    let name = |at: usize| match head.get(at) {
        Some(name) if head[..at].contains(name) => format!("{name} {}", at + 1),
        Some(name) => name.clone(),
        None => format!("column {}", at + 1),
    };
    let entry = |row: &Vec<String>| {
        row.iter().enumerate().map(|(at, cell)| (name(at), cell.as_str())).collect::<Value>()
    };
    rows.iter().map(entry).collect()
}

fn item_in(line: &str) -> Option<&str> {
    Some(pattern!(r"^(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?(.*)").captures(line)?.get(1)?.as_str())
}

/// What a Markdown page says before its first entry, and what else it says.
pub(super) fn frame(path: &str, page: &str) -> [String; 2] {
    let listed = entries(path, page).filter(|_| Format::of(path) == Format::Markdown);
    let Some(is_table) = listed.and_then(|listed| listed.first().map(Value::is_object)) else {
        return Default::default();
    };
    let (mut parts, mut has_begun) = ([String::new(), String::new()], false);
    for line in page.lines() {
        let is_entry = match is_table {
            true => line.contains('|'),
            false => item_in(line).is_some() || (has_begun && line.starts_with([' ', '\t'])),
        };
        has_begun |= is_entry;
        parts[usize::from(has_begun)].extend((!is_entry).then(|| format!("{line}\n")));
    }
    parts
}

fn markdown(page: &str) -> Value {
    let lines: Vec<&str> =
        page.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).collect();
    let is_rule = |line: &str| {
        line.contains('|') && line.contains('-') && line.chars().all(|c| "|-: \t".contains(c))
    };
    let cells = |line: &&str| {
        let line = line.trim().replace("\\|", "\0");
        let line = line.strip_prefix('|').unwrap_or(&line);
        line.strip_suffix('|')
            .unwrap_or(line)
            .split('|')
            .map(|cell| cell.trim().replace('\0', "|"))
            .collect::<Vec<_>>()
    };
    let mut entries = Vec::new();
    for block in lines
        .chunk_by(|a, b| a.contains('|') && b.contains('|'))
        .filter(|block| block.get(1).is_some_and(|line| is_rule(line)))
    {
        // Tables that follow each other repeat their head.
        let rows = block.iter().enumerate().filter(|(at, line)| {
            !is_rule(line) && (*at == 0 || !block.get(at + 1).is_some_and(|next| is_rule(next)))
        });
        entries.push(table(&rows.map(|(_, line)| cells(line)).collect::<Vec<_>>()));
    }
    let mut items: Vec<String> = Vec::new();
    let mut prose = 0;
    for line in &lines {
        match (item_in(line), items.last_mut()) {
            (Some(item), _) => items.push(item.to_owned()),
            (None, Some(last)) if line.starts_with([' ', '\t']) => {
                *last += &format!(" {}", line.trim())
            }
            _ => prose += usize::from(!line.contains('|')) * line.len(),
        }
    }
    // A document that has a list in it is still a document.
    let is_mostly = |listed: usize| prose <= 200 || listed > 2 * prose;
    if !entries.is_empty() && is_mostly(page.len() - prose.min(page.len())) {
        entries.iter().flat_map(Value::as_array).flatten().cloned().collect()
    } else if page == NONE
        || (!items.is_empty()
            && prose < items.iter().map(String::len).sum()
            && page.lines().filter(|line| line.starts_with('#')).count() < 2)
    {
        items.into()
    } else {
        Value::Null
    }
}

pub(super) fn entries(path: &str, page: &str) -> Option<Vec<Value>> {
    parse(path, page).ok()?.as_array().cloned()
}

/// The entries that a step runs for. In plain text, each line is one.
pub(super) fn rows(path: &str, page: &str) -> Result<Vec<Value>, String> {
    let name = path.to_lowercase();
    match parse(if name.ends_with(".tsv") { ".csv" } else { path }, page)? {
        Value::Array(entries) => Ok(entries),
        _ if name.ends_with(".txt") || page.trim().is_empty() => {
            Ok(page.lines().map(Value::from).collect())
        }
        _ => Err("is not a list or a table".to_owned()),
    }
}

pub(super) fn is_empty(path: &str, page: &str) -> bool {
    !page.is_empty() && entries(path, page).is_some_and(|entries| entries.is_empty())
}

/// Whether `page` still has all that `earlier` said.
pub(super) fn keeps(path: &str, earlier: &str, page: &str) -> bool {
    match entries(path, earlier).zip(entries(path, page)) {
        Some((old, new)) => old.iter().all(|entry| new.contains(entry)),
        None => is_empty(path, earlier) || earlier.lines().all(|line| page.contains(line.trim())),
    }
}

/// What keeps the file from being the handoff that was asked for.
pub(super) fn flaw(path: &str, page: &str, fields: &[String]) -> Option<String> {
    if fields.is_empty() {
        return None;
    }
    let lacking = |has: &dyn Fn(&str) -> bool| {
        Some(text::list(fields.iter().filter(|field| !has(&text::slug(field)))))
            .filter(|list| !list.is_empty())
    };
    let of_entry = |entry: &Value| {
        lacking(&|field| {
            entry.as_object().is_some_and(|entry| entry.keys().any(|key| text::slug(key) == field))
        })
    };
    match parse(path, page) {
        Err(why) => Some(why),
        Ok(Value::Array(entries))
            if Format::of(path) != Format::Markdown || entries.iter().all(Value::is_object) =>
        {
            (1..).zip(&entries).find_map(|(number, entry)| {
                Some(format!("lacks {} in entry {number}", of_entry(entry)?))
            })
        }
        Ok(_) if Format::of(path) == Format::Markdown => {
            let labels: Vec<String> = page
                .lines()
                .filter_map(|line| line.strip_prefix('#').or(Some(line.split_once(':')?.0)))
                .map(text::slug)
                .collect();
            lacking(&|field| labels.iter().any(|label| label == field))
                .map(|list| format!("has no column, heading or label for {list}"))
        }
        Ok(other) => of_entry(&other).map(|list| format!("lacks {list}")),
    }
}

fn plain(value: &Value) -> String {
    let text = numbers::text_of(value);
    if value.is_string() { text.split_whitespace().collect::<Vec<_>>().join(" ") } else { text }
}

/// An entry on one line, for the owner.
pub(super) fn line(entry: &Value) -> String {
    let fields = |fields: &Map<String, Value>| {
        fields
            .iter()
            .map(|(key, value)| format!("{key}: {}", plain(value)))
            .collect::<Vec<_>>()
            .join(SEPARATOR)
    };
    entry.as_object().map_or_else(|| plain(entry), fields).trim().to_owned()
}

/// The entry as the owner has left its [`line`]. Text under no known key stays with the field before it.
pub(super) fn edited(entry: &Value, typed: &str) -> Value {
    let Some(known) = entry.as_object().filter(|_| line(entry) != typed) else {
        return if line(entry) == typed { entry.clone() } else { typed.into() };
    };
    let mut parts: Vec<(&String, String)> = Vec::new();
    for part in typed.split(SEPARATOR) {
        let keyed = known.keys().find_map(|key| {
            Some((key, part.strip_prefix(key.as_str())?.strip_prefix(':')?.trim().to_owned()))
        });
        match (keyed, parts.last_mut()) {
            (Some(keyed), _) => parts.push(keyed),
            (None, Some((_, last))) => *last += &format!("{SEPARATOR}{part}"),
            (None, None) => parts.extend(known.keys().next().map(|key| (key, part.to_owned()))),
        }
    }
    let mut fields = known.clone();
    fields.extend(
        parts
            .into_iter()
            .filter(|(key, text)| plain(&known[*key]) != *text)
            .map(|(key, text)| (key.clone(), text.into())),
    );
    fields.into()
}

pub(super) fn with_reason(entry: Value, why: &str) -> Value {
    let mut fields = if let Value::Object(fields) = entry {
        fields
    } else {
        Map::from_iter([("item".to_owned(), entry)])
    };
    fields.insert("rationale".to_owned(), if why.is_empty() { "none given" } else { why }.into());
    fields.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edited_line_changes_only_its_field() {
        let entry = json!({ "fact": "a | b", "page": 2 });
        assert_eq!(edited(&entry, "fact: a | c | page: 2"), json!({ "fact": "a | c", "page": 2 }));
    }

    #[test]
    fn a_document_with_a_list_is_no_list() {
        assert_eq!(
            entries("a.md", "# T\n\nA long paragraph of running prose.\n\n- one\n- two\n"),
            None
        );
    }
}
