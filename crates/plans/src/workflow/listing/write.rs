//! Writing a list, as a new file or in the manner of one that exists.

use crewbook_folder::pattern;
use serde_json::{Map, Value};

use super::{Format, NONE, SEPARATOR, delimiter, entries, frame, numbers, plain};

pub(crate) fn render(path: &str, entries: &[Value]) -> String {
    render_like(path, "", entries)
}

/// `page`, with these entries in place of its own. Its delimiter and the words around its list stay.
pub(crate) fn render_like(path: &str, page: &str, entries: &[Value]) -> String {
    match Format::of(path) {
        Format::Json => {
            let mut whole: Value = serde_json::from_str(page).unwrap_or_default();
            match whole.as_object_mut().and_then(|fields| fields.values_mut().next()) {
                Some(list) => *list = entries.into(),
                None => whole = entries.into(),
            }
            numbers::unmarked(&format!("{whole:#}\n"))
        }
        Format::Yaml if entries.is_empty() => "[]\n".to_owned(),
        Format::Yaml => numbers::unmarked(&entries.iter().map(yaml).collect::<String>()),
        Format::Csv => csv(rows(entries, numbers::text_of), delimiter(page)),
        Format::Markdown if entries.is_empty() => NONE.to_owned(),
        Format::Markdown => {
            let [before, after] = frame(path, page);
            let parts = [before.trim(), markdown(entries).trim(), after.trim()].map(str::to_owned);
            Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n") + "\n"
        }
    }
}

/// One list of both, where putting one file after the other would spoil the format.
pub(crate) fn joined(path: &str, kept: &str, more: &str) -> Option<String> {
    let both = [entries(path, kept)?, entries(path, more)?].concat();
    matches!(Format::of(path), Format::Json | Format::Csv).then(|| render_like(path, kept, &both))
}

/// A JSON value is a YAML value too.
fn yaml(entry: &Value) -> String {
    let field = |(key, value): (&String, &Value)| {
        if pattern!(r"^[A-Za-z_][\w-]*$").is_match(key) {
            format!("{key}: {value}")
        } else {
            format!("{}: {value}", Value::from(key.as_str()))
        }
    };
    match entry.as_object().filter(|fields| !fields.is_empty()) {
        Some(fields) => format!("- {}\n", Vec::from_iter(fields.iter().map(field)).join("\n  ")),
        None => format!("- {entry}\n"),
    }
}

pub(super) fn csv(rows: Vec<Vec<String>>, delimiter: u8) -> String {
    let line = |row: Vec<String>| {
        let cells = row.iter().map(|cell| format!("\"{}\"", cell.replace('"', "\"\"")));
        Vec::from_iter(cells).join(&char::from(delimiter).to_string()) + "\n"
    };
    rows.into_iter().map(line).collect()
}

fn markdown(entries: &[Value]) -> String {
    if !entries.iter().any(Value::is_object) {
        return entries.iter().map(|entry| format!("- {}\n", plain(entry))).collect();
    }
    let rows = rows(entries, plain);
    let line = |row: &Vec<String>| {
        let cells = row.iter().map(|cell| cell.replace('|', "\\|"));
        format!("| {} |\n", Vec::from_iter(cells).join(SEPARATOR))
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    lines.insert(1, format!("|{}\n", "---|".repeat(rows[0].len())));
    lines.concat()
}

/// The head comes first, if the entries have fields.
fn rows(entries: &[Value], cell: impl Fn(&Value) -> String) -> Vec<Vec<String>> {
    let mut head: Vec<String> = Vec::new();
    for key in entries.iter().filter_map(Value::as_object).flat_map(Map::keys) {
        head.extend((!head.contains(key)).then(|| key.clone()));
    }
    let row = |entry: &Value| match entry {
        Value::Object(fields) => {
            head.iter().map(|key| fields.get(key).map(&cell).unwrap_or_default()).collect()
        }
        other => vec![cell(other)],
    };
    (!head.is_empty()).then(|| head.clone()).into_iter().chain(entries.iter().map(row)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_format_reads_back_what_it_wrote() {
        let list = [
            json!({ "factId": "a | \"b\": c, Łódź", "Due: date": "2" }),
            json!({ "factId": "- no", "Due: date": "" }),
        ];
        for path in ["a.yaml", "a.json", "a.csv", "a.md"] {
            assert_eq!(entries(path, &render(path, &list)).unwrap(), list, "{path}");
        }
    }

    #[test]
    fn the_first_entry_alone_keeps_all_else() {
        for (path, page, wanted) in [
            ("a.csv", "a;b\nAl;1,50\nBo;2\n", "\"a\";\"b\"\n\"Al\";\"1,50\"\n"),
            ("a.csv", "t,t\n1,\"2\n3\",4\n", "\"t\",\"t 2\",\"column 3\"\n\"1\",\"2\n3\",\"4\"\n"),
            ("a.json", r#"{"all": [1, 2]}"#, "{\n  \"all\": [\n    1\n  ]\n}\n"),
            (
                "a.md",
                "# Offer\nDear Bob\n| a |\n|-|\n| 1 |\n| 2 |\n- Yours",
                "# Offer\nDear Bob\n\n| a |\n|---|\n| 1 |\n\n- Yours\n",
            ),
        ] {
            assert_eq!(render_like(path, page, &entries(path, page).unwrap()[..1]), wanted);
        }
    }

    #[test]
    fn an_addition_leaves_one_list() {
        assert_eq!(joined("a.json", "[1]", "[2]").unwrap(), "[\n  1,\n  2\n]\n");
        assert_eq!(joined("a.csv", "a\n1\n", "a\n2\n").unwrap(), "\"a\"\n\"1\"\n\"2\"\n");
    }
}
