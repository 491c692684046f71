//! Front matter as people write it, which is often not quite YAML.

use serde_json::{Map, Value};

/// One field of a page's front matter as text, and the page's body.
pub fn field_and_body<'a>(text: &'a str, key: &str) -> (Option<String>, &'a str) {
    MarkdownFile::parse(text)
        .map_or((None, text.trim()), |page| (page.text(key).ok().flatten(), page.body))
}

/// Whether the owner has marked a page `retain: true`, which keeps it from being swept.
pub fn is_retained(text: &str) -> bool {
    field_and_body(text, "retain")
        .0
        .is_some_and(|value| ["true", "yes"].contains(&value.to_lowercase().as_str()))
}

/// A Markdown file's fields and body.
#[derive(Debug)]
pub(crate) struct MarkdownFile<'a> {
    pub(crate) fields: Vec<Field>,
    pub(crate) body: &'a str,
}

#[derive(Debug)]
pub(crate) struct Field {
    /// In lower case, with no `-` or `_`.
    pub(crate) key: String,
    pub(crate) value: Value,
    pub(crate) line: usize,
}

/// A mistake, and the line that it is on.
pub type Mistake = (usize, String);

impl<'a> MarkdownFile<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Mistake> {
        let mut lines = text.split_inclusive('\n').zip(1..);
        let opening = lines.by_ref().find(|(line, _)| !line.trim().is_empty());
        let Some((_, first)) = opening.filter(|(line, _)| is_fence(line.trim_start())) else {
            return Err((1, "no front matter: the file must start with a `---` line".to_owned()));
        };
        let head: Vec<(&str, usize)> = lines.clone().take_while(|(l, _)| !is_fence(l)).collect();
        if lines.nth(head.len()).is_none() {
            return Err((first, "the front matter is never closed: add a `---` line".to_owned()));
        }
        let body = &text[text.len() - lines.map(|(line, _)| line.len()).sum::<usize>()..];

        let blocks = blocks(&head);
        let fields = match yaml(&head.iter().map(|(line, _)| *line).collect::<String>()) {
            Some(map) => map
                .into_iter()
                .map(|(key, value)| {
                    let key = normal(&key);
                    let line = blocks.iter().find(|b| b.key == key).map_or(first, |b| b.line);
                    Field { key, value, line }
                })
                .collect(),
            None => blocks.into_iter().map(Block::into_field).collect(),
        };
        Ok(Self { fields, body: body.trim() })
    }

    /// The field with one of these keys. Two are a mistake, since either could be the one meant.
    pub(crate) fn field(&self, keys: &[&str]) -> Result<Option<&Field>, Mistake> {
        let mut found = self.fields.iter().filter(|field| keys.contains(&field.key.as_str()));
        match (found.next(), found.next()) {
            (_, Some(second)) => Err((second.line, format!("`{}` is given twice", second.key))),
            (first, None) => Ok(first),
        }
    }

    pub(crate) fn text(&self, key: &str) -> Result<Option<String>, Mistake> {
        Ok(self.field(&[key])?.map(Field::text).filter(|text| !text.is_empty()))
    }
}

impl Field {
    pub(crate) fn text(&self) -> String {
        match &self.value {
            Value::Null => String::new(),
            Value::String(text) => text.trim().to_owned(),
            other => other.to_string(),
        }
    }

    /// A YAML list, or items separated by commas.
    pub(crate) fn list(&self) -> Result<Vec<String>, Mistake> {
        let mistake = || (self.line, format!("`{}` must be a list of names", self.key));
        match &self.value {
            Value::Null => Ok(Vec::new()),
            Value::String(text) => Ok(split(text)),
            Value::Array(items) => {
                let names = items.iter().map(|item| item.as_str().map(|s| s.trim().to_owned()));
                names.collect::<Option<_>>().ok_or_else(mistake)
            }
            _ => Err(mistake()),
        }
    }
}

/// Splits at commas and line ends, but not inside `Bash(a, b)` or `*.{md,txt}`.
fn split(text: &str) -> Vec<String> {
    let mut depth = 0_u32;
    let items = text.trim().trim_start_matches('[').trim_end_matches(']').split(|c| {
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && matches!(c, ',' | '\n')
    });
    let items = items.map(|item| unquote(item.trim().trim_start_matches("- ").trim()));
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// A line that starts with a key, and the lines that continue it.
struct Block {
    key: String,
    line: usize,
    text: String,
}

impl Block {
    fn into_field(self) -> Field {
        let parsed = yaml(&format!("key: {}", self.text)).filter(|map| map.len() == 1);
        let value = parsed.and_then(|mut map| map.remove("key"));
        let value = value.unwrap_or_else(|| unquote(self.text.trim()).into());
        Field { key: self.key, value, line: self.line }
    }
}

fn blocks(head: &[(&str, usize)]) -> Vec<Block> {
    // The labels of an example dialogue belong to the description that holds it.
    const DIALOGUE: [&str; 5] = ["user", "assistant", "context", "example", "examples"];
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = head.iter().find(|(l, _)| !l.trim().is_empty()).map_or(0, |(l, _)| indent(l));
    let mut blocks: Vec<Block> = Vec::new();
    for &(text, line) in head {
        // A restriction that is written as in TOML, or slipped in by a space, must not vanish
        // into the description.
        let as_toml =
            text.split_once('=').filter(|(key, _)| is_restriction(key) && !key.contains(':'));
        let key = as_toml.or(text.split_once(':')).filter(|(key, _)| {
            let word = key.trim().trim_matches('"');
            let is_word = word.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
            is_word && word.starts_with(char::is_alphabetic)
        });
        let starts_field = |key: &str| match normal(key).as_str() {
            key if is_restriction(key) => {
                indent(text) <= margin || blocks.last().is_some_and(|b| !b.text.starts_with('\n'))
            }
            key => indent(text) <= margin && !DIALOGUE.contains(&key),
        };
        match key.filter(|(key, _)| starts_field(key)) {
            Some((key, rest)) => blocks.push(Block { key: normal(key), line, text: rest.into() }),
            None if text.starts_with('#') => {}
            None => blocks.last_mut().into_iter().for_each(|block| block.text.push_str(text)),
        }
    }
    blocks
}

/// The keys of a profile that narrow what its agent may do.
pub(crate) const RESTRICTIONS: [&str; 5] =
    ["tools", "allowedtools", "disallowedtools", "tier", "writes"];

fn is_restriction(key: &str) -> bool {
    RESTRICTIONS.contains(&normal(key).as_str())
}

fn yaml(text: &str) -> Option<Map<String, Value>> {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true }).ok()
}

fn is_fence(line: &str) -> bool {
    let line = line.trim_end();
    line.len() >= 3 && line.bytes().all(|byte| byte == b'-')
}

fn normal(key: &str) -> String {
    key.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn unquote(text: &str) -> &str {
    let pairs = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];
    let inner =
        pairs.iter().find_map(|&(open, close)| text.strip_prefix(open)?.strip_suffix(close));
    inner.unwrap_or(text)
}

/// The page with one field set, and every other line as it was.
pub fn with_field(page: &str, key: &str, value: &str) -> String {
    let mut lines: Vec<&str> = page.split_inclusive('\n').collect();
    let fences: Vec<usize> =
        (0..lines.len()).filter(|at| is_fence(lines[*at].trim_start())).take(2).collect();
    let [open, close] = fences[..] else { return page.to_owned() };
    let field =
        format!("{key}: {value}{}", if lines[open].ends_with("\r\n") { "\r\n" } else { "\n" });
    match (open..close).find(|at| {
        lines[*at]
            .split_once(':')
            .is_some_and(|(known, _)| !known.starts_with([' ', '\t']) && normal(known) == key)
    }) {
        Some(at) => lines[at] = &field,
        None => lines.insert(close, &field),
    }
    lines.concat()
}

/// Every field, with its key in lower case and without `-` or `_`, and the body.
pub fn fields(text: &str) -> (Map<String, Value>, &str) {
    MarkdownFile::parse(text).map_or((Map::new(), text.trim()), |page| {
        (page.fields.into_iter().map(|field| (field.key, field.value)).collect(), page.body)
    })
}
