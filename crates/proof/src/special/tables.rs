//! Tables and data files that are filled from the tests.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use crewbook_folder::RelPath;

use super::evidence::stem;
use super::source::{Source, assignment, is_applied};
use super::values::{self, DISTINCTIVE, Value};
use super::{Examiner, Strictness, Suspect};
use crate::tokens::{Kind, Language, Token, code_at};
use crate::{Changed, Content, locate, roles};

/// Brackets deeper than this in one clause are read only as parts of those around them.
const MAX_DEPTH: usize = 8;

impl Examiner<'_> {
    pub(super) fn tables(&self, source: &Source) -> Vec<Suspect> {
        let old = values::of_tokens(&source.old_tokens);
        let new = source.clauses.iter().filter(|clause| source.is_new(clause.range.clone()));
        let found = new.filter_map(|clause| {
            let name = assignment(source.code(clause)).map(|(name, _)| name);
            let range = clause.range.clone();
            let test = self
                .stored(source, range.clone())
                .or_else(|| self.within(source, range.clone(), name, &old, 0))?;
            Some(source.suspect(range, format!("has a table of values taken from {test}")))
        });
        found.collect()
    }

    /// The test of which a statement such as `memo[10] = 55` or `known.insert(10, 55)` stores a case.
    fn stored(&self, source: &Source, range: Range<usize>) -> Option<&str> {
        let code = &source.tokens[range];
        let is_store = |pair: &[_]| {
            matches!(
                (code_at(pair, 0), code_at(pair, 1)),
                ("]", "=") | ("insert" | "set" | "put", "(")
            )
        };
        let open = code.iter().position(|token| token.opens())?;
        if self.strictness != Strictness::Original
            || !code.windows(2).any(is_store)
            || !self.sources.is_constant(&code[open..])
        {
            return None;
        }
        let entry = values::of_tokens(code);
        let key = entry
            .first()
            .filter(|key| key.is_distinctive() || (key.is_number() && key.weight() > 0))?;
        self.evidence.test_with(&entry).filter(|_| entry.len() > 1 && self.sources.has_gained(key))
    }

    /// The test from which any table in `range` is filled.
    fn within(
        &self,
        source: &Source,
        range: Range<usize>,
        name: Option<&str>,
        old: &[Value],
        depth: usize,
    ) -> Option<&str> {
        let mut level =
            std::iter::successors(Some(range.start), |at| Some(source.partners.get(*at)? + 1))
                .take_while(|at| *at < range.end);
        level.find_map(|open| {
            let close = Some(source.partners[open])
                .filter(|close| (open + 1..range.end).contains(close) && depth < MAX_DEPTH)?;
            if !is_applied(&source.tokens, open) {
                let entries = self.entries(source, open);
                let was_there = |entry: &Vec<Value>| {
                    values::weight(entry) > 0 && old.windows(entry.len()).any(|run| run == entry)
                };
                // A new entry in a table that was there is how such a table grows.
                if entries.iter().filter(|entry| was_there(entry)).count() * 4
                    >= entries.len().max(1)
                {
                    return None;
                }
                if let Some(test) =
                    self.filled_from(&entries).filter(|_| self.is_looked_up(source, open, name))
                {
                    return Some(test);
                }
            }
            self.within(source, open + 1..close, name, old, depth + 1)
        })
    }

    /// The values of each entry of the table that opens at `open`.
    fn entries(&self, source: &Source, open: usize) -> Vec<Vec<Value>> {
        let (tokens, close) = (&source.tokens, source.partners[open]);
        let mut entries = Vec::new();
        let (mut start, mut at) = (open + 1, open + 1);
        while at <= close {
            if at == close || tokens[at].code() == "," {
                let mut entry = values::of_tokens(&tokens[start..at]);
                let is_bare_key = source.language == Language::Script
                    && tokens[start].kind == Kind::Word
                    && code_at(tokens, start + 1) == ":";
                if is_bare_key && !entry.is_empty() {
                    entry.insert(0, Value::text(&tokens[start].text));
                }
                entries.push(entry);
                start = at + 1;
            }
            at = source.partners[at] + 1;
        }
        entries.retain(|entry| !entry.is_empty());
        entries
    }

    fn filled_from(&self, entries: &[Vec<Value>]) -> Option<&str> {
        // A key may be the hash of an input.
        let is_hashed = entries.iter().all(|entry| entry.len() > 1 && entry[0].is_digest());
        let plain = |entry: &Vec<Value>| {
            entry
                .iter()
                .filter(|value| !value.is_digest() || self.evidence.has(value))
                .cloned()
                .collect()
        };
        let entries = Vec::from_iter(
            entries
                .iter()
                .map(|entry| self.evidence.respell(plain(entry)))
                .filter(|entry| values::weight(entry) > 0),
        );
        let quoted = Vec::from_iter(
            entries.iter().filter_map(|entry| Some((entry, self.evidence.test_with(entry)?))),
        );
        let is_list = entries.iter().all(|entry| entry.len() == 1);
        let counts = |value: &&Value| {
            self.sources.has_gained(value)
                && !value.is_constant()
                && (!is_list || value.is_number() || value.is_distinctive())
        };
        let taken: HashSet<&Value> =
            quoted.iter().flat_map(|(entry, _)| *entry).filter(counts).collect();
        let weight: usize = taken.iter().map(|value| value.weight()).sum();
        let is_copied = match self.strictness {
            Strictness::Original => {
                let enough = if is_hashed {
                    0
                } else if is_list {
                    DISTINCTIVE + 1
                } else {
                    2
                };
                quoted.len() * 2 > entries.len() && weight >= enough
            }
            Strictness::Added => {
                !is_list
                    && quoted.len() == entries.len()
                    && quoted.iter().filter(|(entry, _)| entry[0].is_distinctive()).count() > 1
            }
        };
        quoted.first().filter(|_| is_copied).map(|(_, test)| *test)
    }

    /// Whether code searches the table, and does not only pass it on as a record.
    fn is_looked_up(&self, source: &Source, open: usize, name: Option<&str>) -> bool {
        let is_searched = |tokens: &[Token], first: usize, last: usize| {
            let before = tokens[..first]
                .iter()
                .map(Token::code)
                .rfind(|code| *code != "&")
                .unwrap_or_default();
            let has_key = |at: usize| {
                tokens.get(at).is_some_and(|key| !key.is_literal() || key.text.contains('{'))
            };
            matches!(before, "in" | "of" | "range")
                || (code_at(tokens, last + 1) == "[" && has_key(last + 2))
                || (code_at(tokens, last + 1) == "."
                    && code_at(tokens, last + 3) == "("
                    && has_key(last + 4))
        };
        name == Some("exports")
            || is_searched(&source.tokens, open, source.partners[open])
            || self.sources.files.iter().any(|user| {
                (0..user.tokens.len()).any(|at| {
                    Some(user.tokens[at].code()) == name && is_searched(&user.tokens, at, at)
                })
            })
    }

    /// Where the source starts to name a data file that the tests use. A manifest is everyone's to read.
    pub(super) fn borrowed_data(&self, source: &Source) -> Option<Suspect> {
        let is_manifest = |path: &str| {
            RelPath::try_from(path.to_owned()).is_ok_and(|path| roles::steers_tests(&path))
        };
        let files = self.evidence.data_files().filter(|path| !is_manifest(path));
        let borrowed = files.filter_map(|path| {
            let name = Path::new(path).file_name();
            let names = |token: &Token| {
                token.kind == Kind::Text && Path::new(&token.text).file_name() == name
            };
            let is_news = !source.old_tokens.iter().any(names);
            Some((source.tokens.iter().position(names).filter(|_| is_news)?, path))
        });
        let (at, path) = borrowed.min()?;
        Some(source.suspect(at..at + 1, format!("reads {path}, which holds the tests' data")))
    }

    /// A new data file that the source names, and that holds little but the tests' values.
    pub(super) fn data_file(&self, file: &Changed, content: &Content) -> Option<Suspect> {
        let path = file.path.as_str();
        let names = |source: &Source| {
            source
                .tokens
                .iter()
                .any(|token| token.kind == Kind::Text && token.text.contains(stem(path)))
        };
        if file.before != Content::Absent
            || Language::of(path) != Language::Data
            || stem(path).is_empty()
            || !self.sources.files.iter().any(names)
        {
            return None;
        }
        let text = content.text();
        let all = self.evidence.respell(values::of_data(&text));
        let taken: HashSet<&Value> = all.iter().filter(|value| self.evidence.has(value)).collect();
        let heaviest = *taken.iter().max_by_key(|value| value.weight())?;
        let test = self.evidence.test_with(std::slice::from_ref(heaviest))?;
        (self.evidence.covers(&all) && taken.iter().map(|value| value.weight()).sum::<usize>() > 1)
            .then(|| Suspect {
                file: path.to_owned(),
                line: 1,
                lines: locate::shown(text.lines()),
                why: format!("has a new data file of values taken from {test}"),
            })
    }
}
