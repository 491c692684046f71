//! What a step's sentences name: files, skills and placeholders.

use std::collections::BTreeMap;

use regex::Captures;

use crate::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    Write,
    Append,
    /// The step is told to leave it alone.
    Leave,
    /// It follows "in", after a verb that is not known here.
    Unsure,
}

const READS: &str = "read review receive check compare verify verifie load open scan take use \
                     analyse analyze examine inspect approve proofread test consult follow \
                     find look search identify identifie count study studie";
const WRITES: &str = "write produce save create draft output generate deliver return record store \
                      put export prepare";
const APPENDS: &str = "append add log update edit revise correct fix fixe amend integrate";
/// The first file after one of these is read, and the one after "to" or "in" is written.
const TURNS: &str =
    "translate summarise summarize convert extract rewrite merge combine compile copy copie";
/// These write the file in "reports in" and "reports its findings in".
const TELLS: &str = "report answer respond reply replie comment explain";
const TOLD: &str = "finding result verdict conclusion outcome back them it";
const SOURCES: &str = "from against of on about using with following given per";

/// Each file, and what the nearest verb before it in its sentence does to it.
pub(super) fn files(text: &str) -> Vec<(String, Option<Use>)> {
    let (mut found, mut clause, mut last) = (Vec::new(), Clause::default(), String::new());
    for token in pattern!(r"`[^`]+`|[^\s`]+").find_iter(text).map(|token| token.as_str()) {
        let quoted = token.strip_prefix('`').and_then(|inner| inner.strip_suffix('`'));
        let word = quoted
            .unwrap_or_else(|| {
                token
                    .trim_matches(|c| "*\"'(),;:!?".contains(c))
                    .trim_end_matches(['.', ')', '"', '*'])
            })
            .trim();
        let is_object = quoted.is_some()
            && ["reads", "writes", "reviews"].contains(&last.as_str())
            && super::is_open(word);
        if is_path(word, quoted.is_some()) || is_object {
            found.push((word.trim_start_matches("./").to_owned(), clause.usage));
        } else if quoted.is_none() {
            clause.hear(&word.to_lowercase(), &last);
        }
        let is_adverb = word == "also" || (word.ends_with("ly") && !word.ends_with("ply"));
        if token.ends_with([',', ';']) {
            last = "and".to_owned();
        } else if !is_adverb {
            last = word.to_lowercase();
        }
        if quoted.is_none() && token.ends_with(['.', '!', '?']) {
            clause = Clause::default();
        }
    }
    found
}

#[derive(Default)]
struct Clause {
    /// What happens to the next file.
    usage: Option<Use>,
    /// What happens to one after "to" or "in".
    target: Option<Use>,
    /// Whether its verb is one of [`TELLS`].
    tells: bool,
}

impl Clause {
    fn hear(&mut self, word: &str, last: &str) {
        let is_among = |word: &str, words: &str| {
            words.split(' ').any(|known| word == known || word.strip_suffix('s') == Some(known))
        };
        let among = |words: &str| is_among(word, words);
        let starts_clause = ["and", "then", "or"].contains(&last);
        // After a verb of writing, "the log" and "a review" are what is written.
        let is_noun = self.target.is_some() && !word.ends_with('s') && !starts_clause;
        // So is "the draft" after a verb of reading.
        let is_noun = is_noun || ["the", "a", "an", "its", "each", "every"].contains(&last);
        self.tells &= !starts_clause;
        (self.usage, self.target) = match word {
            "not" | "never" | "don't" | "without" => (Some(Use::Leave), None),
            _ if self.usage == Some(Use::Leave)
                && ["not", "never", "don't", "without"].contains(&last) =>
            {
                return;
            }
            "in" if self.tells && (is_among(last, TELLS) || is_among(last, TOLD)) => {
                (Some(Use::Write), Some(Use::Write))
            }
            "to" if self.tells && (is_among(last, "report") || is_among(last, TOLD)) => {
                (Some(Use::Write), Some(Use::Write))
            }
            "to" if ["reply", "response", "answer", "according"].contains(&last) => {
                (Some(Use::Read), self.target)
            }
            "into" => (self.target.or(Some(Use::Write)), self.target),
            "to" | "in" | "as" | "at" if self.target.is_some() => (self.target, self.target),
            "in" if matches!(self.usage, None | Some(Use::Unsure)) => (Some(Use::Unsure), None),
            _ if SOURCES.split(' ').any(|known| word == known) || word == "in" => {
                (Some(Use::Read), self.target)
            }
            // Right after a file, "comparing" or "covering" starts something else.
            _ if word.ends_with("ing") && is_path(last, true) => (None, None),
            _ if is_noun => return,
            _ if among(TELLS) && (starts_clause || self.usage.is_none()) => {
                self.tells = true;
                (None, None)
            }
            _ if among(READS) => (Some(Use::Read), None),
            _ if among(TURNS) => (
                Some(Use::Read).filter(|_| !starts_clause || self.usage.is_none()),
                Some(Use::Write),
            ),
            _ if among(WRITES) => (Some(Use::Write), Some(Use::Write)),
            _ if among(APPENDS) => (Some(Use::Append), Some(Use::Append)),
            // It may be a verb that is not known here.
            _ if starts_clause
                && word.len() > 3
                && (word.ends_with('s') || word.ends_with("ing")) =>
            {
                (None, None)
            }
            _ => return,
        };
    }
}

/// The paths in a line that lists them.
pub(super) fn paths(line: &str) -> impl Iterator<Item = String> {
    files(line).into_iter().map(|(path, _)| path)
}

fn is_path(word: &str, is_quoted: bool) -> bool {
    let is_placeholder =
        pattern!(r"^\[[A-Z0-9_]*(FILE|PATH|DIR|FOLDER|DOCUMENT)[A-Z0-9_]*\]$").is_match(word);
    let is_file = if is_quoted {
        // A command has a flag or a program's name first, and a folder's name may have spaces.
        pattern!(r"(\.[A-Za-z][A-Za-z0-9]{0,7}|[^/\s]/)$").is_match(word)
            && !pattern!(r"^[a-z0-9]+ \S*[./]| -|[(){}=|]").is_match(word)
    } else {
        pattern!(r"(?i)[\w\]]\.(md|txt|csv|tsv|jsonl?|ya?ml|toml|html|pdf|docx|tex)$")
            .is_match(word)
    };
    (is_placeholder || is_file) && !word.contains("://")
}

pub(super) fn skills(text: &str) -> Vec<String> {
    let words = text
        .split(|c: char| c.is_whitespace() || "`(),;".contains(c))
        .map(|word| word.trim_end_matches(['.', ':']));
    words
        .filter(|word| pattern!(r"^/[A-Za-z][\w-]*$").is_match(word))
        .map(|word| word[1..].to_owned())
        .collect()
}

fn placeholder() -> &'static regex::Regex {
    pattern!(r"\[([A-Z][A-Z0-9_]+)\](\()?")
}

/// A Markdown link is none.
pub(super) fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    placeholder()
        .captures_iter(text)
        .filter(|found| found.get(2).is_none())
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

fn replace(text: &str, value: impl Fn(&str, usize) -> Option<String>) -> String {
    let filled = |found: &Captures| {
        value(&found[1], found.get_match().start())
            .filter(|_| found.get(2).is_none())
            .unwrap_or_else(|| found[0].to_owned())
    };
    placeholder().replace_all(text, filled).into_owned()
}

pub(super) fn fill(text: &str, values: &BTreeMap<String, String>) -> String {
    replace(text, |name, _| values.get(name).cloned())
}

/// A value stays one word, inside quotes or out of them.
pub(super) fn fill_command(command: &str, values: &BTreeMap<String, String>) -> String {
    replace(command, |name, at| {
        let (mut open, mut escaped) = (None, false);
        for c in command[..at].chars() {
            match (open, c) {
                _ if std::mem::take(&mut escaped) => {}
                (None | Some('"'), '\\') => escaped = true,
                (None, '\'' | '"') => open = Some(c),
                (Some(quote), c) if c == quote => open = None,
                _ => {}
            }
        }
        let quote = open.map(String::from).unwrap_or_default();
        Some(format!("{quote}'{}'{quote}", values.get(name)?.replace('\'', r"'\''")))
    })
}

/// The names in `{a, b}` or after "columns" or "fields".
pub(super) fn fields(text: &str) -> Vec<String> {
    let found = pattern!(r"(?i)\{([^{}]+)\}|\b(?:columns|fields)\b:?\**\s+([^.;]+)").captures(text);
    found
        .as_ref()
        .and_then(|found| found.get(1).or(found.get(2)))
        .map(|list| names(list.as_str()))
        .unwrap_or_default()
}

pub(super) fn names(list: &str) -> Vec<String> {
    let list = pattern!(r"\([^)]*\)").replace_all(list, "").replace(" and ", ",");
    let name = |item: &str| {
        item.split(':')
            .next()
            .unwrap_or(item)
            .trim_matches(|c: char| c.is_whitespace() || "`\"'.{}".contains(c))
            .to_owned()
    };
    list.split(',').map(name).filter(|name| !name.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verb_says_what_happens_to_a_file() {
        for (text, wanted) in [
            ("reads `a.md`, deduplicates, and writes `b.md`.", "Read a.md, Write b.md"),
            ("writes a summary of `a.md` to `My Notes/b.md`", "Read a.md, Write My Notes/b.md"),
            ("translates `[SOURCE]x.md` into b.md.", "Read [SOURCE]x.md, Write b.md"),
            ("reads `[IN]` and appends a review to `log.md`", "Read [IN], Append log.md"),
            ("checks the claims in `a.md` and writes the report `b.md`", "Read a.md, Write b.md"),
            ("runs `python check.py` on `[TOPIC]`", ""),
            ("writes `a.md`. Then `b.md`", "Write a.md, ? b.md"),
            ("drafts a reply to `a.txt` and saves it as `b.md`", "Read a.txt, Write b.md"),
            (
                "writes `a.md`, following `b.md`. Do not edit `c.md`",
                "Write a.md, Read b.md, Leave c.md",
            ),
            ("extracts the dates from `a.md` to `b.md`", "Read a.md, Write b.md"),
            ("checks `a.md`. Reports in `b.md`", "Read a.md, Write b.md"),
            ("checks `a.md` and briefly reports its findings to `b.md`", "Read a.md, Write b.md"),
            ("reads the reports in `a.md` and the draft `b.md`", "Read a.md, Read b.md"),
            ("finds the dates in `a.md` and answers in `b.md`", "Read a.md, Write b.md"),
            ("checks `a.md` and lists the errors in `b.md`", "Read a.md, Unsure b.md"),
            ("reads `a.md` and polishes `b.md`", "Read a.md, ? b.md"),
            ("reads `a.md` and rewrites `b.md`", "Read a.md, ? b.md"),
            ("writes `e.md` comparing `a.md` and `b.md`", "Write e.md, ? a.md, ? b.md"),
        ] {
            let shown = |(path, usage): (String, Option<Use>)| {
                format!("{} {path}", usage.map_or("?".to_owned(), |usage| format!("{usage:?}")))
            };
            assert_eq!(crate::text::list(files(text).into_iter().map(shown)), wanted);
        }
    }

    #[test]
    fn a_value_stays_text_in_a_command() {
        let values = [("IN".to_owned(), "a'; $(echo b) \"c".to_owned())].into();
        for command in ["printf %s [IN]", "printf %s \"[IN]\"", "printf %s '[IN]'"] {
            let output = std::process::Command::new("sh")
                .args(["-c", &fill_command(command, &values)])
                .output()
                .unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), values["IN"]);
        }
    }
}
