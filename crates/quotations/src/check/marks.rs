//! What stands in quotation marks.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::{pattern, words};

/// Fewer words in quotation marks are a term.
const MIN_WORDS: usize = 3;
/// As much, in a script without spaces.
const MIN_CHARACTERS: usize = 6;
const MAX_BYTES: usize = 8000;

/// A citation that was put before the closing mark.
static CITED_WITHIN: LazyLock<Regex> = pattern!(r"\s*\[[\^@][^\[\]]*\][.,]?$");
static MARKUP: LazyLock<Regex> = pattern!(r"\[[\^@][^\[\]]*\]|\[([^\[\]]*)\]\([^()\s]*\)");

#[derive(Debug, Clone)]
pub(super) struct Quoted {
    /// With the marks.
    pub(super) span: Range<usize>,
    pub(super) words: String,
}

pub(super) fn quoted(text: &str) -> Vec<Quoted> {
    let (mut found, mut from) = (Vec::new(), 0);
    for (at, mark) in text.char_indices() {
        let start = at + mark.len_utf8();
        let Some(closers) =
            (at >= from).then(|| closers(&text[..at], mark, &text[start..])).flatten()
        else {
            continue;
        };
        let rest = &text[start..text.floor_char_boundary(start + MAX_BYTES)];
        let close = match mark {
            '‘' | '\'' | '‚' => single_close(rest, closers),
            // A quotation of several paragraphs closes only its last.
            _ => double_close(rest, mark, closers)
                .or(matches!(mark, '“' | '„').then_some(rest.len())),
        };
        let Some(length) = close else { continue };
        from = start + length + rest[length..].chars().next().map_or(0, char::len_utf8);
        let within = CITED_WITHIN.find(&rest[..length]).map(|cited| start + cited.start());
        found.push(Quoted { span: at..within.unwrap_or(from), words: plain(&rest[..length]) });
    }
    found
}

/// What may close `mark`, if it opens a quotation here.
fn closers(before: &str, mark: char, after: &str) -> Option<&'static [char]> {
    let follows_word = before.ends_with(|c: char| c.is_alphanumeric() && c < '\u{e00}');
    let opens = !follows_word && !after.starts_with(char::is_whitespace);
    Some(match mark {
        '"' if !follows_word && !before.ends_with('=') => &['"', '”', '“'],
        '“' => &['”', '"'],
        '”' if opens && (before.is_empty() || before.ends_with(' ')) => &['”'],
        '„' => &['”', '“', '"'],
        '«' => &['»'],
        '»' if opens => &['«', '»'],
        '‹' => &['›'],
        '「' => &['」'],
        '『' => &['』'],
        '‚' if opens => &['‘', '’'],
        '‘' if opens => &['’', '\''],
        '\'' if opens && !before.ends_with([')', ']', '.', '=']) && !is_decade(after) => &['\''],
        _ => return None,
    })
}

fn is_decade(text: &str) -> bool {
    text.starts_with(char::is_numeric) && text.get(2..3) == Some("s")
}

fn double_close(text: &str, mark: char, closers: &[char]) -> Option<usize> {
    let mut depth = 0;
    let close = text.char_indices().find(|&(at, c)| {
        let is_inner = match c {
            '"' | '“' if mark != '„' => {
                text[..at].ends_with([' ', '('])
                    && text[at + c.len_utf8()..].starts_with(char::is_alphabetic)
                    && closers.contains(&'"')
            }
            _ => c == mark && !closers.contains(&c),
        };
        depth += if is_inner { 1 } else { -i32::from(closers.contains(&c)) };
        depth < 0
    });
    close.map(|(at, _)| at).or_else(|| text.find(closers))
}

/// An apostrophe in a word closes nothing, and one after a plural only if nothing else does.
fn single_close(text: &str, closers: &[char]) -> Option<usize> {
    let (mut plural, mut depth) = (None, 0);
    for (at, mark) in text.char_indices().filter(|(_, c)| closers.contains(c) || *c == '‘') {
        let (before, after) = (&text[..at], &text[at + mark.len_utf8()..]);
        let is_spaced = before.ends_with(char::is_whitespace);
        if is_spaced && mark == '‘' {
            depth += 1;
            continue;
        } else if is_spaced && closers == ['\''] && !after.starts_with("s ") {
            break;
        } else if is_spaced || after.starts_with(char::is_alphanumeric) {
            continue;
        } else if depth > 0 {
            depth -= 1;
        } else if !before.ends_with('s') || !after.trim_start().starts_with(char::is_alphabetic) {
            return Some(at);
        }
        plural = plural.or(Some(at));
    }
    plural
}

/// Without the writer's own links and note marks.
pub(super) fn plain(text: &str) -> String {
    words::one_line(&MARKUP.replace_all(text, "$1"))
}

/// The words of a cell or a block quote, which may be in marks as well.
pub(super) fn unmarked(text: &str) -> String {
    whole(text).unwrap_or_else(|| plain(text))
}

/// The words, if all of `text` is in one pair of marks.
pub(super) fn whole(text: &str) -> Option<String> {
    let text = text.trim().trim_end_matches(['.', ',']);
    quoted(text).into_iter().find(|only| only.span == (0..text.len())).map(|only| only.words)
}

pub(super) fn is_long_enough(words: &str) -> bool {
    let unspaced = words
        .chars()
        .filter(|c| c.is_alphabetic() && *c >= '\u{e00}' && !('\u{1e00}'..'\u{2e80}').contains(c));
    words.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count()
        >= MIN_WORDS
        || unspaced.count() >= MIN_CHARACTERS
}

pub(super) fn is_in_title_case(words: &str) -> bool {
    let mut long = words::split(words).filter(|word| word.chars().count() > 3).peekable();
    words.starts_with(char::is_uppercase)
        && long.peek().is_some()
        && long.all(|word| {
            !word.starts_with(char::is_lowercase) || words::is_in("with from into", word)
        })
}
