//! Cuts code into clauses: each statement, each condition, and each side of an arm or a ternary.

use std::ops::Range;

use crate::tokens::{Kind, Language, Token, code_at};

pub(super) struct Clause {
    /// Of tokens, without the mark that ends it.
    pub(super) range: Range<usize>,
    pub(super) role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    Statement,
    /// Decides whether the next clause runs.
    Condition,
    /// A `case` or the pattern of an arm, which picks the next clause.
    Pattern,
    /// Decides whether the clause before runs, as in Python's `a if b else c`.
    Afterthought,
}

pub(super) fn cut(tokens: &[Token], language: Language) -> Vec<Clause> {
    let mut cutter = Cutter {
        tokens,
        language,
        clauses: Vec::new(),
        start: 0,
        brackets: Vec::new(),
        role: None,
        ternaries: 0,
    };
    for at in 0..tokens.len() {
        cutter.take(at);
    }
    cutter.end(tokens.len(), tokens.len());
    cutter.clauses
}

#[derive(Clone, Copy, PartialEq)]
enum Bracket {
    Block,
    /// The parentheses of `if (…)`.
    Condition,
    Value,
}

struct Cutter<'a> {
    tokens: &'a [Token],
    language: Language,
    clauses: Vec<Clause>,
    start: usize,
    brackets: Vec<Bracket>,
    /// That of the clause which is open, unless it is a statement.
    role: Option<Role>,
    /// How many `?` wait for their `:`.
    ternaries: usize,
}

const JOINERS: [&str; 12] = ["&&", "||", "==", "===", "!=", "!==", "=", "+", "|", ".", "\\", "?"];
const HEADERS: [&str; 19] = [
    "if", "else", "for", "while", "match", "switch", "fn", "func", "pub", "impl", "struct", "enum",
    "trait", "class", "def", "try", "with", "except", "default",
];

impl Cutter<'_> {
    fn code(&self, at: usize) -> &str {
        code_at(self.tokens, at)
    }

    /// Ends the open clause before `at`, and starts one at `next`.
    fn end(&mut self, at: usize, next: usize) {
        let role = self.role.take().unwrap_or(Role::Statement);
        if self.start < at {
            self.clauses.push(Clause { range: self.start..at, role });
        }
        self.start = next;
    }

    fn end_as(&mut self, role: Role, at: usize) {
        self.role = Some(role);
        self.end(at, at + 1);
    }

    fn take(&mut self, at: usize) {
        let tokens = self.tokens;
        let (code, previous) = (tokens[at].code(), code_at(tokens, at.wrapping_sub(1)));
        let is_level = self.brackets.last().is_none_or(|open| *open == Bracket::Block);
        let continues = JOINERS.contains(&code)
            || JOINERS.contains(&previous)
            || (previous == "," && self.role.is_some());
        if tokens[at].indent.is_some() && is_level && !continues {
            self.end(at, at);
        }
        let (is_python, is_rust) =
            (self.language == Language::Python, self.language == Language::Rust);
        match code {
            "if" | "unless"
                if at > self.start && (is_python || self.language == Language::Hashes) =>
            {
                self.end(at, at);
                self.role = Some(Role::Afterthought);
            }
            "if" | "elif" | "elsif" | "unless" | "while" => {
                self.end(at, at);
                self.role = Some(Role::Condition);
            }
            "case" | "when"
                if at == self.start && !matches!(self.code(at + 1), "=" | "." | ",") =>
            {
                self.role = Some(Role::Pattern)
            }
            "else" => self.end(at, at),
            "then" | ";" if is_level => self.end(at, at + 1),
            "=>" if is_rust => self.end_as(Role::Pattern, at),
            "->" if self.role == Some(Role::Pattern) => self.end(at, at + 1),
            "," if is_rust && is_level => self.end(at, at + 1),
            "?" if !is_rust && self.code(at + 1) != ":" => {
                self.ternaries += 1;
                self.end_as(Role::Condition, at);
            }
            ":" if self.ternaries > 0 => {
                self.ternaries -= 1;
                self.end(at, at + 1);
            }
            ":" if is_level
                && (self.role.is_some()
                    || (!is_rust && HEADERS.contains(&self.code(self.start)))) =>
            {
                self.end(at, at + 1)
            }
            "(" if previous == "if"
                && matches!(self.language, Language::Script | Language::Braces) =>
            {
                self.brackets.push(Bracket::Condition);
            }
            "{" if !is_python && self.opens_block(at) => {
                self.brackets.push(Bracket::Block);
                self.end(at, at + 1);
            }
            "(" | "[" | "{" => self.brackets.push(Bracket::Value),
            ")" | "]" | "}" => match self.brackets.pop() {
                Some(Bracket::Block) => self.end(at, at + 1),
                Some(Bracket::Condition) => self.end(at + 1, at + 1),
                _ => {}
            },
            _ => {}
        }
    }

    /// Whether the brace at `at` holds statements, and not an object, a struct or a table.
    fn opens_block(&self, at: usize) -> bool {
        let Some(previous) = self.tokens[self.start.min(at)..at].last() else {
            // Only a ternary has an object for a whole clause.
            return self.ternaries == 0;
        };
        let is_in_value = self.brackets.last().is_some_and(|open| *open != Bracket::Block);
        let is_header = HEADERS.contains(&self.code(self.start)) || self.role.is_some();
        let is_function = || {
            self.tokens[self.start..at]
                .iter()
                .rev()
                .take(30)
                .any(|token| matches!(token.code(), "func" | "match"))
        };
        match previous.code() {
            "=" | ":=" | "(" | "[" | "{" | "," | ":" | "return" | "}" => false,
            _ if previous.kind == Kind::Word
                && matches!(self.language, Language::Go | Language::Rust) =>
            {
                let is_type = self.code(at.wrapping_sub(2)) == "]"
                    || previous.text.starts_with(char::is_uppercase);
                !is_type || is_function() || (is_header && !is_in_value)
            }
            _ => true,
        }
    }
}
