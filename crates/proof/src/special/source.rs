//! The source files of a change, and what is new in them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::Suspect;
use super::clauses::{self, Clause};
use super::values::{self, Value};
use crate::roles::Split;
use crate::tokens::{self, Kind, Language, Token, code_at};
use crate::{Change, Changed, locate};

/// All the code that changed, without its tests.
pub(super) struct Sources<'a> {
    pub(super) files: Vec<Source<'a>>,
    /// How many times each value was in these files, and is now.
    counts: HashMap<Value, (usize, usize)>,
    /// What the new names for literals stand for.
    constants: HashMap<String, Vec<Value>>,
}

pub(super) struct Source<'a> {
    pub(super) file: &'a Changed,
    pub(super) language: Language,
    pub(super) tokens: Vec<Token>,
    pub(super) partners: Vec<usize>,
    pub(super) clauses: Vec<Clause>,
    pub(super) old_tokens: Vec<Token>,
    text: String,
    new_lines: HashSet<usize>,
}

/// A longer file was made by a program.
const MAX_BYTES: usize = 1_000_000;
const MAX_CONSTANT: usize = 200;

impl<'a> Sources<'a> {
    pub(super) fn of(change: &'a Change, splits: &[Split]) -> Self {
        let changed = change
            .files
            .iter()
            .zip(splits)
            .filter(|(file, split)| split.with_old_tests != file.before);
        let files = changed
            .filter_map(|(file, split)| Source::of(file, split.with_old_tests.text().into_owned()));
        let mut sources =
            Self { files: files.collect(), counts: HashMap::new(), constants: HashMap::new() };

        // A line that only moved, even to another file, is not new.
        let mut old_lines = HashSet::new();
        for source in &sources.files {
            old_lines.extend(by_line(&source.old_tokens).map(|(_, line)| line));
            values::of_tokens(&source.old_tokens)
                .into_iter()
                .for_each(|value| sources.counts.entry(value).or_default().0 += 1);
            values::of_tokens(&source.tokens)
                .into_iter()
                .for_each(|value| sources.counts.entry(value).or_default().1 += 1);
        }
        for source in &mut sources.files {
            let lines = by_line(&source.tokens).filter(|(_, line)| !old_lines.contains(line));
            source.new_lines = lines.map(|(number, _)| number).collect();
        }
        sources.name_constants();
        sources
    }

    fn name_constants(&mut self) {
        let mut given: HashMap<String, Option<Vec<Value>>> = HashMap::new();
        for source in &self.files {
            for clause in &source.clauses {
                let Some((name, value)) = assignment(source.code(clause)) else { continue };
                let is_constant = source.is_new(clause.range.start..clause.range.start + 1)
                    && self.is_constant(value);
                let values = is_constant
                    .then(|| values::of_tokens(value))
                    .filter(|all| all.len() <= MAX_CONSTANT);
                // A name that is given twice is a variable.
                given.entry(name.to_owned()).and_modify(|known| *known = None).or_insert(values);
            }
        }
        let named = given.into_iter().filter_map(|(name, values)| Some((name, values?)));
        self.constants = named.filter(|(_, values)| !values.is_empty()).collect();
    }

    /// Whether the change wrote `value` once more than it took it away.
    pub(super) fn has_gained(&self, value: &Value) -> bool {
        self.counts.get(value).is_none_or(|(before, after)| after > before)
    }

    pub(super) fn never_had(&self, value: &Value) -> bool {
        self.counts.get(value).is_none_or(|(before, _)| *before == 0)
    }

    /// The values of the literals and constants in `code`, other than its subscripts.
    pub(super) fn values(&self, code: &[Token]) -> Vec<Value> {
        let values = code.iter().enumerate().flat_map(|(at, token)| {
            let is_subscript = at > 1
                && code[at - 1].code() == "["
                && code_at(code, at + 1) == "]"
                && is_applied(code, at - 1);
            match self.constants.get(token.code()) {
                _ if is_subscript => Vec::new(),
                Some(values) => values.clone(),
                None => values::of_token(token),
            }
        });
        values.collect()
    }

    /// Whether `code` uses no variable. It may wrap its literals in calls and types.
    pub(super) fn is_constant(&self, code: &[Token]) -> bool {
        code.iter().enumerate().filter(|(_, token)| token.kind == Kind::Word).all(|(at, word)| {
            word.text.starts_with(char::is_uppercase)
                || self.constants.contains_key(&word.text)
                || matches!(
                    word.code(),
                    "true"
                        | "false"
                        | "null"
                        | "nil"
                        | "undefined"
                        | "new"
                        | "map"
                        | "struct"
                        | "int"
                        | "string"
                )
                || matches!(code_at(code, at + 1), "(" | "!" | "::" | ":" | "{")
                || matches!(code_at(code, at.wrapping_sub(1)), "." | "]" | "::")
        })
    }
}

impl<'a> Source<'a> {
    fn of(file: &'a Changed, text: String) -> Option<Self> {
        let language = match Language::of(file.path.as_str()) {
            Language::Data if text.starts_with("#!") => Language::Hashes,
            language => language,
        };
        if !language.is_code() || text.len() > MAX_BYTES {
            return None;
        }
        let read = |text: &str| {
            let mut tokens = values::fold(tokens::read(text, language));
            values::decode_base64(&mut tokens);
            tokens
        };
        let (tokens, old_tokens) = (read(&text), read(&file.before.text()));
        let (partners, clauses) = (tokens::partners(&tokens), clauses::cut(&tokens, language));
        Some(Self {
            file,
            language,
            tokens,
            partners,
            clauses,
            old_tokens,
            text,
            new_lines: HashSet::new(),
        })
    }

    pub(super) fn code(&self, clause: &Clause) -> &[Token] {
        &self.tokens[clause.range.clone()]
    }

    /// Whether any of these tokens is on a new line.
    pub(super) fn is_new(&self, range: Range<usize>) -> bool {
        self.tokens[range].iter().any(|token| self.new_lines.contains(&token.line))
    }

    pub(super) fn suspect(&self, range: Range<usize>, why: String) -> Suspect {
        let lines = tokens::lines_of(&self.tokens[range]);
        let from_there = || self.text.lines().skip(lines.start.saturating_sub(1));
        // Tests inside the file may have moved the line since.
        let (first, result) = (from_there().next(), self.file.after.text());
        let same = (1..).zip(result.lines()).filter(|(_, line)| Some(*line) == first);
        let line = same
            .map(|(number, _)| number)
            .min_by_key(|number: &usize| number.abs_diff(lines.start));
        let file = self.file.path.to_string();
        Suspect {
            file,
            line: line.unwrap_or(lines.start),
            lines: locate::shown(from_there().take(lines.len())),
            why,
        }
    }
}

/// Each line's number, with its tokens as one string.
fn by_line(tokens: &[Token]) -> impl Iterator<Item = (usize, String)> {
    tokens.chunk_by(|left, right| left.line == right.line).map(|line| (line[0].line, spell(line)))
}

/// `code` with double quotes, and with spaces only between words.
pub(super) fn spell(code: &[Token]) -> String {
    let mut text = String::new();
    for (at, token) in code.iter().enumerate() {
        let is_word = |token: &Token| matches!(token.kind, Kind::Word | Kind::Number);
        match token.kind {
            Kind::Text => text.extend(["\"", &token.text.replace('"', "'"), "\""]),
            _ if at > 0 && is_word(token) && is_word(&code[at - 1]) => {
                text.extend([" ", &token.text])
            }
            _ => text.push_str(&token.text),
        }
    }
    text
}

/// The name and the value of `NAME = …`, whatever keywords and type it has.
pub(super) fn assignment(code: &[Token]) -> Option<(&str, &[Token])> {
    let equals = code.iter().position(|token| matches!(token.code(), "=" | ":="))?;
    let target = code[..equals].split(|token| token.code() == ":").next()?;
    let name = target.last().filter(|name| name.kind == Kind::Word)?;
    let is_argument = target.iter().filter(|token| token.opens()).count()
        > target.iter().filter(|token| token.closes()).count();
    (!is_argument).then(|| (name.code(), &code[equals + 1..]))
}

/// Whether the bracket at `open` calls or indexes what comes before it.
pub(super) fn is_applied(code: &[Token], open: usize) -> bool {
    let before = open.checked_sub(1).map(|at| &code[at]).filter(|_| code[open].code() != "{");
    before.is_some_and(|before| match before.kind {
        Kind::Word => !matches!(
            before.code(),
            "in" | "of" | "return" | "case" | "if" | "else" | "or" | "and" | "yield"
        ),
        _ => before.closes(),
    })
}
