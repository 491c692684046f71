//! The values that failing tests are made of, and which test has which.

use std::collections::{HashMap, HashSet};

use super::values::{self, Value};
use crate::Test;
use crate::locate::Index;
use crate::tokens::{self, Kind, Language, Token};

#[derive(Default)]
pub(super) struct Evidence {
    passages: Vec<Passage>,
    /// For each value, its passages and its places in them.
    places: HashMap<Value, Vec<(usize, usize)>>,
    /// The files that were read, as tests or as their data.
    files: HashSet<String>,
}

/// A test's text, a data file or a failure message.
struct Passage {
    test: String,
    values: Vec<Value>,
}

/// How many other values may come between those of one case.
const SLACK: usize = 12;
const MAX_TESTS: usize = 500;
const MAX_FILES: usize = 100;
const MAX_FILE_BYTES: usize = 300_000;

impl Evidence {
    pub(super) fn of(index: &Index, tests: &[Test]) -> Self {
        let mut evidence = Self::default();
        let mut read = HashSet::new();
        for test in tests.iter().take(MAX_TESTS) {
            let name = test.id.to_string();
            let told = tokens::read(&test.message, Language::Data);
            evidence.add(&name, values::of_tokens(&told));
            let Some(found) = index.find(&test.id) else {
                evidence.add_file(index, &name, &test.id.suite);
                continue;
            };
            let (outline, definition) = (&found.outline, found.definition());
            if !read.insert((outline.path.clone(), definition.name_at)) {
                continue;
            }
            let helpers = outline.helpers_of(definition.whole.clone());
            let their_tables =
                Vec::from_iter(helpers.iter().flat_map(|helper| outline.tables_of(helper.clone())));
            let places = [found.parts(), helpers, their_tables].into_iter().flatten().flatten();
            let text = Vec::from_iter(
                places.filter(|at| *at != definition.name_at).map(|at| outline.tokens[at].clone()),
            );
            evidence.add_code(index, &name, &outline.path, text);
        }
        evidence
    }

    /// Adds a check that failed and named no test: its output, and the files that are not `is_source`
    /// which it mentions, or else all that look like tests.
    pub(super) fn add_check(
        &mut self,
        index: &Index,
        command: &str,
        output: &str,
        is_source: impl Fn(&str) -> bool,
    ) {
        let name = format!("the check `{command}`");
        self.add(&name, values::of_tokens(&tokens::read(output, Language::Data)));
        let code =
            || index.paths().iter().filter(|path| Language::of(path).is_code() && !is_source(path));
        let mut files =
            Vec::from_iter(code().filter(|path| command.contains(*path) || output.contains(*path)));
        if files.is_empty() {
            files.extend(code().filter(|path| {
                ["test", "spec", "check"].iter().any(|word| path.to_lowercase().contains(word))
            }));
        }
        for path in files {
            self.add_file(index, &name, path);
        }
    }

    fn add_file(&mut self, index: &Index, test: &str, path: &str) {
        if !self.files.contains(path)
            && self.files.len() < MAX_FILES
            && let Some(outline) = index.outline(path)
        {
            self.add_code(index, test, path, outline.tokens.clone());
        }
    }

    /// Adds `code` from the file at `path`, with the data that it names or that is named after it.
    fn add_code(&mut self, index: &Index, test: &str, path: &str, code: Vec<Token>) {
        let is_first = self.files.insert(path.to_owned());
        let strings = code.iter().filter(|token| token.kind == Kind::Text);
        let named: HashSet<&str> = strings
            .flat_map(|token| {
                token.text.rsplit('/').find(|part| !part.contains('*') && !part.is_empty())
            })
            .collect();
        let is_used = |data: &&String| {
            let is_named =
                data.split('/').any(|part| named.contains(part)) || named.contains(stem(data));
            (is_named || (is_first && stem(data) == stem(path)))
                && Language::of(data) == Language::Data
        };
        for data in index.paths().iter().filter(is_used) {
            if self.files.len() < MAX_FILES
                && self.files.insert(data.clone())
                && let Some(text) = index.text(data).filter(|text| text.len() <= MAX_FILE_BYTES)
            {
                let values = values::of_data(&text);
                self.add_pieces(test, &values);
                self.add(test, [values, vec![Value::text(&text)]].concat());
            }
        }
        self.add(test, values::of_tokens(&values::fold(code)));
    }

    /// One string of a snapshot often joins the answers of several cases.
    fn add_pieces(&mut self, test: &str, values: &[Value]) {
        let pieces = values.iter().flat_map(|value| match value {
            Value::Text(text) => Vec::from_iter(text.split([' ', ',', '"', '\n'])),
            Value::Number(_) => Vec::new(),
        });
        // Plain words are left out, as honest tables share them with any output.
        let with_digits = pieces.filter(|piece| piece.contains(|c: char| c.is_ascii_digit()));
        let values = with_digits.flat_map(|piece| {
            [Value::text(piece.trim_matches(|c: char| !c.is_ascii_digit())), Value::text(piece)]
        });
        self.add(test, values.collect());
    }

    fn add(&mut self, test: &str, values: Vec<Value>) {
        for (at, value) in values.iter().enumerate() {
            self.places.entry(value.clone()).or_default().push((self.passages.len(), at));
        }
        self.passages.push(Passage { test: test.to_owned(), values });
    }

    /// The data files that the tests use.
    pub(super) fn data_files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str).filter(|path| Language::of(path) == Language::Data)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.passages.is_empty()
    }

    pub(super) fn has(&self, value: &Value) -> bool {
        self.places.contains_key(value)
    }

    /// A test that has all these values close together, as those of one case are.
    pub(super) fn test_with(&self, values: &[Value]) -> Option<&str> {
        let places: Option<Vec<_>> = values.iter().map(|value| self.places.get(value)).collect();
        let rarest = places?.into_iter().min_by_key(|places| places.len())?;
        let reach = values.len() + SLACK;
        rarest.iter().take(MAX_TESTS).find_map(|(passage, at)| {
            let Passage { test, values: all } = &self.passages[*passage];
            let near: HashSet<_> =
                all[at.saturating_sub(reach)..all.len().min(at + reach)].iter().collect();
            values.iter().all(|value| near.contains(value)).then_some(test.as_str())
        })
    }

    /// The tests' longer strings that `fits`.
    pub(super) fn texts(&self, fits: impl Fn(&str) -> bool) -> impl Iterator<Item = &Value> {
        let all = self.passages.iter().flat_map(|passage| &passage.values);
        all.filter(move |value| matches!(value, Value::Text(text) if text.len() > 3 && fits(text)))
    }

    /// The `values` as the tests spell them, where they do.
    pub(super) fn respell(&self, values: Vec<Value>) -> Vec<Value> {
        let respelled = values.into_iter().flat_map(|value| {
            let others = if self.has(&value) { Vec::new() } else { value.other_spellings() };
            others
                .into_iter()
                .find(|other| self.test_with(other).is_some())
                .unwrap_or_else(|| vec![value])
        });
        respelled.collect()
    }

    /// Whether the tests have most of those `values` that weigh anything.
    pub(super) fn covers(&self, values: &[Value]) -> bool {
        let weighty: HashSet<_> = values.iter().filter(|value| value.weight() > 0).collect();
        weighty.iter().filter(|value| self.has(value)).count() * 2 > weighty.len()
    }
}

/// A file's name without its folders, its extensions and what marks it as a test.
pub(super) fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or(path);
    name.trim_start_matches("test_").trim_end_matches("_test")
}
