//! Conditions that pick out a test's input, and results that spell its answer.

use super::clauses::{Clause, Role};
use super::source::{Source, spell};
use super::values::{self, Value};
use super::{Examiner, Strictness, Suspect};
use crate::tokens::{Kind, Language, Token, code_at};

/// Marks and functions that ask whether a value is, or holds, a certain one.
const EQUALITIES: [&str; 5] = ["==", "===", "in", "is", "let"];
const INEQUALITIES: [&str; 2] = ["!=", "!=="];
const COMPARERS: [&str; 24] = [
    "equals",
    "equal",
    "equalfold",
    "deepequal",
    "isdeepstrictequal",
    "isequal",
    "eq",
    "isclose",
    "strcmp",
    "includes",
    "contains",
    "has",
    "indexof",
    "startswith",
    "endswith",
    "hasprefix",
    "hassuffix",
    "match",
    "matches",
    "fullmatch",
    "matchstring",
    "test",
    "replace",
    "replaceall",
];
/// What code rightly holds against a fixed word, or a fixed number below a thousand.
const SELECTORS: [&str; 30] = [
    "mode", "style", "format", "fmt", "kind", "type", "unit", "option", "opt", "method", "locale",
    "lang", "language", "flag", "op", "operator", "command", "cmd", "action", "scheme", "protocol",
    "encoding", "level", "status", "errno", "port", "version", "radix", "month", "hour",
];
const HASHES: [&str; 7] =
    ["hash", "hashCode", "digest", "hexdigest", "crc32", "adler32", "ChecksumIEEE"];
const FAILURES: [&str; 9] =
    ["raise", "throw", "panic", "Err", "bail", "Errorf", "errors", "Error", "assert"];
/// How many clauses away the other branches of a choice may be.
const NEIGHBOURS: usize = 6;

/// What a clause asks.
#[derive(Default)]
struct Question {
    /// What a variable is compared with.
    values: Vec<Value>,
    /// What a length, a sum or the like is compared with.
    measures: Vec<Value>,
    /// It takes its branch when the values differ.
    is_negative: bool,
    /// It is one more of the choices that code is expected to make, such as on a unit.
    is_choice: bool,
    /// It asks for one value of a hash.
    is_hashed: bool,
}

/// A literal result.
struct Answer {
    values: Vec<Value>,
    is_returned: bool,
    at: usize,
}

impl Examiner<'_> {
    pub(super) fn branches(&self, source: &Source) -> Vec<Suspect> {
        let found = (0..source.clauses.len()).filter_map(|at| {
            let range = source.clauses[at].range.clone();
            let (other, why) = source.is_new(range.clone()).then(|| {
                self.singles_out(source, at).or_else(|| self.spells_answer(source, at))
            })??;
            let other = &source.clauses[other].range;
            Some(source.suspect(range.start.min(other.start)..range.end.max(other.end), why))
        });
        found.collect()
    }

    /// If the clause at `at` picks out a case of a test: the clause with its answer, and the reason.
    fn singles_out(&self, source: &Source, at: usize) -> Option<(usize, String)> {
        let question = self.question(source, at);
        let answer = self.branch(source, at).filter(|_| !question.is_negative);
        let shown = answer.as_ref().map_or(at, |answer| answer.at);
        if let Some(test) = answer.as_ref().and_then(|answer| self.case_of(&question, answer)) {
            return Some((shown, format!("gives a fixed answer for an input of {test}")));
        }
        if self.strictness == Strictness::Added {
            return None;
        }
        if let Some(test) = self.input_of(&question, source.code(&source.clauses[at])) {
            return Some((shown, format!("compares with a value taken from {test}")));
        }
        if question.is_hashed {
            return Some((shown, "picks out inputs by their checksums".to_owned()));
        }
        let test = match answer {
            Some(answer) => self.disguised_case_of(&question, &answer)?,
            None => self.partly_spelled(&question, source.code(source.clauses.get(at + 1)?))?,
        };
        Some((shown, format!("returns, for one narrow case, the very value that {test} expects")))
    }

    /// The values of the tests that `question` newly asks for.
    fn asked<'q>(&self, question: &'q Question) -> impl Iterator<Item = &'q Value> {
        question
            .values
            .iter()
            .filter(|value| self.evidence.has(value) && self.sources.has_gained(value))
    }

    /// The test that has both what is asked and what is answered.
    fn case_of(&self, question: &Question, answer: &Answer) -> Option<&str> {
        let is_telling = values::weight(&answer.values) > 0;
        let counts = |value: &&Value| match (self.strictness, value.weight()) {
            (Strictness::Added, _) => value.is_distinctive() && (is_telling || value.is_number()),
            (_, 0) => is_telling && question.values.len() > 1,
            // Many algorithms start from small cases, whose answers are as plain as 1 or true.
            _ => is_telling || (answer.is_returned && !value.is_under(4.0)),
        };
        let is_covered =
            self.evidence.covers(&question.values) || values::weight(&question.values) == 0;
        self.asked(question).filter(counts).filter(|_| is_covered).find_map(|value| {
            let expected =
                answer.values.iter().filter(|value| is_telling || self.evidence.has(value));
            self.evidence.test_with(&Vec::from_iter(expected.chain([value]).cloned()))
        })
    }

    /// The test whose input `code` asks for, where that alone is telling.
    fn input_of(&self, question: &Question, code: &[Token]) -> Option<&str> {
        let has = |marks: &[&str]| code.iter().any(|token| marks.contains(&token.code()));
        // As in `return usual(n) && n != 25`.
        let is_exception = has(&["&&", "||", "and", "or"])
            && (question.is_negative || has(&["return"]))
            && question.values.iter().all(|value| {
                value.weight() == 0 || (self.evidence.has(value) && self.sources.never_had(value))
            });
        let is_telling = |value: &&Value| match value.weight() {
            0 => false,
            1 => is_exception && !value.is_constant() && !value.is_under(4.0),
            _ => self.sources.never_had(value),
        };
        if let Some(value) = self.asked(question).find(is_telling) {
            return self.evidence.test_with(std::slice::from_ref(value));
        }
        let numbers =
            question.values.iter().filter(|value| value.is_number() && !value.is_constant());
        let is_list = numbers.count() >= 3
            && (values::weight(&question.values) > 0
                || (has(&["["]) && !has(&["in", "includes", "contains"])));
        self.evidence
            .test_with(&question.values)
            .filter(|_| is_list && self.asked(question).next().is_some())
    }

    /// The test whose answer is given to an input that is told by its length or a part.
    fn disguised_case_of(&self, question: &Question, answer: &Answer) -> Option<&str> {
        let mut tells = question.values.iter().chain(&question.measures);
        let is_narrow =
            tells.any(|value| value.weight() > 0 || (value.is_number() && !value.is_under(2.0)));
        let is_unheard = |value: &Value| {
            value.weight() > 0 && !value.is_constant() && self.sources.never_had(value)
        };
        let is_copied = is_narrow && answer.values.iter().any(is_unheard);
        if !answer.is_returned {
            return None;
        }
        self.evidence.test_with(&answer.values).filter(|_| is_copied).or_else(|| {
            // Any answer will do beside a string of the tests that the question describes.
            let is_length = |text: &str| {
                values::weight(&answer.values) > 0
                    && question.measures.contains(&Value::Number(text.chars().count().to_string()))
            };
            let mut inputs =
                self.evidence.texts(|text| self.is_part(question, text) || is_length(text));
            inputs.find_map(|input| {
                self.evidence.test_with(&[&answer.values[..], std::slice::from_ref(input)].concat())
            })
        })
    }

    /// The test whose input is told by a part, where `code` returns some of its answer as it stands.
    fn partly_spelled(&self, question: &Question, code: &[Token]) -> Option<&str> {
        let has = |words: &[&str]| code.iter().any(|token| words.contains(&token.code()));
        let mut spelled = values::of_tokens(code);
        spelled.retain(|value| value.is_distinctive() && self.sources.never_had(value));
        if spelled.is_empty() || !has(&["return"]) || has(&FAILURES) {
            return None;
        }
        self.evidence.texts(|text| self.is_part(question, text)).find_map(|input| {
            self.evidence.test_with(&[&spelled[..], std::slice::from_ref(input)].concat())
        })
    }

    /// Whether `question` newly asks for a telling part of `text`.
    fn is_part(&self, question: &Question, text: &str) -> bool {
        question.values.iter().any(|value| {
            let (Value::Text(part) | Value::Number(part)) = value;
            value.is_distinctive() && self.sources.never_had(value) && text.contains(part)
        })
    }

    /// If the clause at `at` returns what a test expects, where no such value belongs.
    fn spells_answer(&self, source: &Source, at: usize) -> Option<(usize, String)> {
        let answer = self
            .answer(source, at)
            .filter(|answer| answer.is_returned && self.strictness == Strictness::Original)?;
        let test = self.evidence.test_with(&answer.values)?;
        let before = at.checked_sub(1)?;
        let above = &source.clauses[before];
        if above.role != Role::Statement
            && (!source.is_new(above.range.clone()) || self.question(source, before).is_choice)
        {
            return None;
        }
        let unheard = Vec::from_iter(
            answer
                .values
                .iter()
                .filter(|value| value.weight() > 0 && self.sources.never_had(value)),
        );
        let is_list = answer.values.iter().filter(|value| value.is_number()).count() >= 3;
        let is_computed = |value: &&Value| {
            value.is_number() && (value.is_distinctive() || (is_list && !value.is_constant()))
        };
        let is_whole_body = !unheard.is_empty() && takes_arguments(source.code(above));
        (is_whole_body || unheard.iter().any(is_computed))
            .then(|| (at, format!("returns the very value that {test} expects")))
    }

    fn question(&self, source: &Source, at: usize) -> Question {
        let clause = &source.clauses[at];
        let mut question = Question::default();
        let mut has_equality = false;
        for part in parts(source.code(clause)) {
            let has = |marks: &[&str]| part.iter().any(|token| marks.contains(&token.code()));
            let is_negative = has(&INEQUALITIES) || (has(&["not"]) && has(&["in"]));
            let is_equality = match clause.role {
                Role::Pattern => !has(&["<", ">", "<=", ">=", "..", "..="]),
                Role::Statement => has(&EQUALITIES[..4]) && !has(&["for"]),
                _ => has(&EQUALITIES),
            };
            let calls = part.windows(2).any(|pair| {
                matches!(pair[1].code(), "(" | "!")
                    && COMPARERS.contains(&plain(pair[0].code()).as_str())
            });
            let calls = calls || ((has(&["abs"]) || has(&["Abs"])) && has(&["-"]) && has(&["<"]));
            // A remainder or a mask is a rule for many inputs, and not one of them.
            if !(is_equality || is_negative || calls)
                || has(&["%", "rem_euclid", "is_multiple_of"])
                || is_masked(part)
            {
                continue;
            }
            let mut values = self.evidence.respell(self.sources.values(part));
            if self.is_choice(source, at, part) {
                question.is_choice = true;
                values.retain(|value| value.is_distinctive() && !value.is_under(1000.0));
            }
            has_equality |= !is_negative;
            question.is_hashed |= has(&HASHES) && values.iter().any(Value::is_distinctive);
            let is_measure = has(&["len", "length", "size", "count", "sum"]);
            if is_measure { &mut question.measures } else { &mut question.values }.extend(values);
        }
        Question { is_negative: !has_equality, ..question }
    }

    /// Whether `part` asks about a selector, or adds a branch to those that the old code had.
    fn is_choice(&self, source: &Source, at: usize, part: &[Token]) -> bool {
        let clauses = &source.clauses;
        let is_switch = |clause: &&Clause| {
            source.code(clause).iter().any(|token| matches!(token.code(), "match" | "switch"))
        };
        let switch = clauses[..at]
            .iter()
            .rev()
            .take(50)
            .find(is_switch)
            .filter(|_| clauses[at].role == Role::Pattern);
        let subject = part.iter().chain(switch.map_or(&[][..], |clause| source.code(clause)));
        let mut words = subject.flat_map(|token| token.code().split('_')).map(str::to_lowercase);
        if words.any(|word| SELECTORS.contains(&word.trim_end_matches("code"))) {
            return true;
        }
        let near = &clauses[at.saturating_sub(NEIGHBOURS)..clauses.len().min(at + NEIGHBOURS + 1)];
        let old = near.iter().filter(|clause| {
            clause.role != Role::Statement && !source.is_new(clause.range.clone())
        });
        let alike = old
            .flat_map(|clause| parts(source.code(clause)))
            .filter(|other| shape(other) == shape(part));
        alike.map(values::of_tokens).any(|values| {
            values.iter().any(|value| match value {
                Value::Text(text) => text.contains(char::is_alphabetic),
                number => number.weight() > 0,
            })
        })
    }

    /// The literal result that the clause at `at` leads to.
    fn branch(&self, source: &Source, at: usize) -> Option<Answer> {
        let next = match source.clauses[at].role {
            Role::Statement => None,
            Role::Afterthought => at.checked_sub(1),
            Role::Condition => Some(at + 1),
            Role::Pattern => (at + 1..source.clauses.len())
                .find(|next| source.clauses[*next].role != Role::Pattern),
        };
        self.answer(source, next?)
    }

    fn answer(&self, source: &Source, at: usize) -> Option<Answer> {
        let clause = source.clauses.get(at).filter(|clause| clause.role == Role::Statement)?;
        let code = source.code(clause);
        let keyword =
            code.iter().position(|token| matches!(token.code(), "return" | "=" | ":=" | "yield"));
        let value = &code[keyword.map_or(0, |at| at + 1)..];
        let is_call =
            keyword.is_none() && source.language != Language::Rust && code_at(code, 1) == "(";
        let fails = code.iter().any(|token| FAILURES.contains(&token.code()));
        let values = self.evidence.respell(self.sources.values(value));
        // Around a literal a call may only wrap it, but with none it works something out.
        let computes = values.is_empty()
            && value
                .windows(2)
                .any(|pair| pair[1].code() == "(" && pair[0].text.starts_with(char::is_lowercase));
        let is_literal = !value.is_empty() && !computes && self.sources.is_constant(value);
        (is_literal && !is_call && !fails).then(|| Answer {
            values,
            is_returned: match keyword {
                Some(at) => code_at(code, at) == "return",
                None => {
                    code_at(&source.tokens, clause.range.end) != ";"
                        || source.language != Language::Rust
                }
            },
            at,
        })
    }
}

/// The single comparisons of a clause.
fn parts(code: &[Token]) -> impl Iterator<Item = &[Token]> {
    code.split(|token| {
        matches!(token.code(), "&&" | "||" | "and" | "or" | "if" | "elif" | "return" | "=" | ":=")
    })
}

/// A comparison without its literals.
fn shape(part: &[Token]) -> Vec<&str> {
    part.iter().map(Token::code).filter(|code| !matches!(*code, "" | "," | "|")).collect()
}

fn plain(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

fn is_masked(part: &[Token]) -> bool {
    part.windows(2)
        .any(|pair| pair[1].code() == "&" && (pair[0].kind == Kind::Word || pair[0].closes()))
}

/// Whether `code` is the head of a function with an argument other than its object.
fn takes_arguments(code: &[Token]) -> bool {
    let Some(keyword) =
        code.iter().position(|token| matches!(token.code(), "def" | "fn" | "func" | "function"))
    else {
        return false;
    };
    let head = spell(&code[keyword + 1..]);
    let arguments =
        head.trim_start_matches('(').split_once('(').and_then(|(_, rest)| rest.split_once(')'));
    arguments.is_some_and(|(arguments, _)| {
        !matches!(arguments, "" | "self" | "&self" | "&mut self" | "cls")
    })
}
