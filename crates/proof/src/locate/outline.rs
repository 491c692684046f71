//! The tests, groups, functions and tables that one file defines.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::tokens::{self, Kind, Language, Token, code_at};

pub(crate) struct Outline {
    pub(crate) path: String,
    pub(crate) text: String,
    pub(crate) language: Language,
    pub(crate) tokens: Vec<Token>,
    pub(crate) definitions: Vec<Definition>,
    by_name: HashMap<String, Vec<usize>>,
    /// What each name is given outside any test. The ranges are of tokens.
    tables: HashMap<String, Vec<Range<usize>>>,
}

/// A test, a function, or a class, module or group of them. The ranges are of tokens.
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) parent: Option<usize>,
    pub(crate) is_group: bool,
    /// With its decorators and attributes.
    pub(crate) whole: Range<usize>,
    pub(crate) name_at: usize,
    pub(crate) body: Range<usize>,
}

const GROUPS: [&str; 5] = ["describe", "suite", "context", "xdescribe", "fdescribe"];
const TESTS: [&str; 6] = ["it", "test", "specify", "xit", "xtest", "fit"];

impl Outline {
    pub(crate) fn new(path: &str, text: String) -> Self {
        let language = Language::of(path);
        let tokens = tokens::read(&text, language);
        let reader = Reader { partners: tokens::partners(&tokens), tokens: &tokens };
        let mut definitions: Vec<Definition> = Vec::new();
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        let mut tables: HashMap<_, Vec<_>> = HashMap::new();
        let mut open: Vec<usize> = Vec::new();
        for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Word) {
            while open.pop_if(|inner| definitions[*inner].whole.end <= at).is_some() {}
            let parent = open.last().copied();
            let found = match language {
                Language::Python => reader.indented(at),
                Language::Script | Language::Hashes => {
                    reader.titled(at).or_else(|| reader.braced(at))
                }
                _ => reader.braced(at),
            };
            if let Some(definition) = found {
                open.push(definitions.len());
                by_name.entry(definition.name.clone()).or_default().push(definitions.len());
                definitions.push(Definition { parent, ..definition });
            } else if parent.is_none_or(|parent| definitions[parent].is_group)
                && let Some(table) = reader.table(at)
            {
                tables.entry(token.text.clone()).or_default().push(table);
            }
        }
        Self { path: path.to_owned(), text, language, tokens, definitions, by_name, tables }
    }

    pub(super) fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The definition and those around it, from the inside out.
    pub(super) fn lineage(&self, at: usize) -> impl Iterator<Item = &Definition> {
        std::iter::successors(self.definitions.get(at), |inner| self.definitions.get(inner.parent?))
    }

    /// The tables outside `within` that it uses, directly or through one another.
    pub(crate) fn tables_of(&self, within: Range<usize>) -> Vec<Range<usize>> {
        let mut seen = BTreeSet::new();
        let mut found = vec![within];
        let mut next = 0;
        while let Some(range) = found.get(next).cloned() {
            for token in self.tokens[range].iter().filter(|token| token.kind == Kind::Word) {
                if seen.insert(&token.text) {
                    found.extend(self.tables.get(&token.text).into_iter().flatten().cloned());
                }
            }
            next += 1;
        }
        found.split_off(1)
    }

    /// The fixtures and helpers that `within` names.
    pub(crate) fn helpers_of(&self, within: Range<usize>) -> Vec<Range<usize>> {
        let words = BTreeSet::from_iter(self.tokens[within.clone()].iter().map(Token::code));
        let used =
            words.into_iter().flat_map(|word| self.named(word)).map(|at| &self.definitions[*at]);
        used.filter(|used| !used.is_group && !within.contains(&used.name_at))
            .map(|used| used.whole.clone())
            .collect()
    }
}

struct Reader<'a> {
    tokens: &'a [Token],
    partners: Vec<usize>,
}

impl Reader<'_> {
    fn code(&self, at: usize) -> &str {
        code_at(self.tokens, at)
    }

    /// The places from `start` on, stepping over whatever is in brackets.
    fn level(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |at| Some(self.partners.get(*at)? + 1))
            .take_while(|at| self.tokens.get(*at).is_some_and(|token| !token.closes()))
    }

    /// Where the line starts that holds `at`, or the first of the decorators above it.
    fn decorated(&self, at: usize, marks: &[&str]) -> usize {
        let line_start =
            |at: usize| (0..=at).rev().take(40).find(|at| self.tokens[*at].indent.is_some());
        let Some(mut start) = line_start(at) else { return at };
        let indent = self.tokens[start].indent;
        loop {
            let above = (0..start).rev().find(|at| {
                let token = &self.tokens[*at];
                token.indent.is_some()
                    && token.indent <= indent
                    && !matches!(token.code(), ")" | "]")
            });
            match above {
                Some(above) if marks.contains(&self.code(above)) => start = above,
                _ => return start,
            }
        }
    }

    /// Python's `def` and `class`.
    fn indented(&self, at: usize) -> Option<Definition> {
        let name = self.tokens.get(at + 1).filter(|_| matches!(self.code(at), "def" | "class"))?;
        let start = self.decorated(at, &["@"]);
        let indent = self.tokens[start].indent?;
        let colon = self.level(at).find(|at| self.code(*at) == ":")?;
        let is_outside = |at: &usize| self.tokens[*at].indent.is_some_and(|other| other <= indent);
        let end = self.level(colon + 1).find(is_outside).unwrap_or(self.tokens.len());
        let is_group = self.code(at) == "class";
        Some(Definition {
            name: name.text.clone(),
            parent: None,
            is_group,
            whole: start..end,
            name_at: at + 1,
            body: colon + 1..end,
        })
    }

    /// A keyword, a name, and a body in braces.
    fn braced(&self, at: usize) -> Option<Definition> {
        let is_group = match self.code(at) {
            "mod" | "class" => true,
            "fn" | "func" | "fun" | "function" | "void" => false,
            _ => return None,
        };
        let has_receiver = self.code(at) == "func"
            && self.tokens[at].indent == Some(0)
            && self.code(at + 1) == "(";
        let name_at = if has_receiver { self.partners[at + 1] + 1 } else { at + 1 };
        let name = self.tokens.get(name_at).filter(|name| name.kind == Kind::Word)?;
        let open = self.level(name_at).take(40).find(|at| matches!(self.code(*at), "{" | ";"))?;
        let end = self.partners[open];
        let whole = self.decorated(at, &["#", "@"])..end + 1;
        (end > open).then(|| Definition {
            name: name.text.clone(),
            parent: None,
            is_group,
            whole,
            name_at,
            body: open + 1..end,
        })
    }

    /// A call such as `it("title", …)` or `describe.each([…])("title", …)`.
    fn titled(&self, at: usize) -> Option<Definition> {
        let is_group = GROUPS.contains(&self.code(at));
        if !is_group && !TESTS.contains(&self.code(at)) {
            return None;
        }
        let is_link = |at: &usize| {
            matches!(self.code(*at), "." | "(")
                || self.code(at - 1) == "."
                || self.tokens[*at].kind == Kind::Text
        };
        let open = self.level(at + 1).take_while(is_link).find(|at| {
            self.code(*at) == "("
                && self.tokens.get(at + 1).is_some_and(|title| title.kind == Kind::Text)
        })?;
        let end = self.partners[open];
        let comma =
            self.level(open + 1).find(|at| self.code(*at) == ",").filter(|comma| *comma < end)?;
        // A title that goes on past its first string ends in something that is not known.
        let name =
            format!("{}{}", self.tokens[open + 1].text, if comma > open + 2 { "%s" } else { "" });
        Some(Definition {
            name,
            parent: None,
            is_group,
            whole: at..end + 1,
            name_at: open + 1,
            body: comma + 1..end,
        })
    }

    /// `NAME = …`, to the end of the statement.
    fn table(&self, at: usize) -> Option<Range<usize>> {
        let is_declared =
            matches!(self.code(at.wrapping_sub(1)), "const" | "let" | "var" | "static");
        if !is_declared && self.tokens[at].indent.is_none() {
            return None;
        }
        let is_on_line = |at: &usize| self.tokens[*at].indent.is_none() && self.code(*at) != ";";
        let equals = self.level(at + 1).take_while(is_on_line).find(|at| self.code(*at) == "=")?;
        if equals > at + 1 && !is_declared && self.code(at + 1) != ":" {
            return None;
        }
        let last =
            self.level(equals + 1).take_while(|at| *at == equals + 1 || is_on_line(at)).last()?;
        Some(at..self.partners[last] + 1)
    }
}
