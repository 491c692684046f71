//! Text as prompts and terminals need it.

use std::borrow::Cow;
use std::fmt::Display;

use unicode_normalization::UnicodeNormalization;

pub use super::encoding::{Decoded, decode};
pub use crate::deprecated::text::*;
use crate::markdown::{self, Part};

/// At most `limit` characters, ending in an ellipsis if some were cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return Cow::Borrowed(text);
    }
    let kept: String = text.chars().take(limit.saturating_sub(1)).collect();
    Cow::Owned(format!("{}…", kept.trim_end()))
}

/// The start of `text` on a single line.
pub fn headline(text: &str, limit: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(limit).collect();
    clip(&words.join(" "), limit).into_owned()
}

/// Lower-case words joined by hyphens: safe in a file name, and the form in which names compare.
pub fn slug(text: &str) -> String {
    let lower = text.nfc().collect::<String>().to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

/// `text` with its accents composed, and with them apart. Both look the same.
pub fn spellings(text: &str) -> [String; 2] {
    [text.nfc().collect(), text.nfd().collect()]
}

/// A high estimate of the tokens in `text`: three ASCII characters a token, and one for any other.
pub fn tokens(text: &str) -> u64 {
    let thirds: u64 = text.chars().map(|c| if c.is_ascii() { 1 } else { 3 }).sum();
    thirds.div_ceil(3)
}

/// The longest start of `text` that [`tokens`] puts within `budget`.
pub fn within_tokens(text: &str, budget: u64) -> &str {
    let mut thirds = 0;
    let over = text.char_indices().find(|(_, c)| {
        thirds += if c.is_ascii() { 1 } else { 3 };
        thirds > budget.saturating_mul(3)
    });
    over.map_or(text, |(at, _)| &text[..at])
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = clip(typed, 200).to_lowercase();
    let scored =
        candidates.into_iter().map(|c| (strsim::jaro_winkler(&typed, &c.to_lowercase()), c));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, c)| c)
}

/// The number of the line on which a parser's `span` starts.
pub fn line_of(text: &str, span: Option<std::ops::Range<usize>>) -> usize {
    span.and_then(|span| text.get(..span.start)).unwrap_or_default().matches('\n').count() + 1
}

/// To follow a parser's complaint about a line, if pasting has left something in it.
pub fn paste_note(text: &str, line: usize) -> &'static str {
    match text.lines().nth(line.saturating_sub(1)).unwrap_or_default() {
        line if line.contains(['“', '”']) => " (that line has curly quotes: use straight ones)",
        line if line.contains('\u{a0}') => " (that line has a no-break space: type a plain one)",
        line if line.starts_with("```") => " (take out the lines that start with ```)",
        _ => "",
    }
}

/// Whether one slip of the fingers would turn `meant` into `typed`.
pub fn is_typo(typed: &str, meant: &str) -> bool {
    strsim::osa_distance(&typed.to_lowercase(), &meant.to_lowercase()) == 1
}

/// `text` with nothing that a terminal would obey or that would reorder what it shows.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let harmful = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if text.contains(harmful) {
        Cow::Owned(text.replace("\r\n", "\n").replace(harmful, "\u{fffd}"))
    } else {
        Cow::Borrowed(text)
    }
}

/// The items, separated by commas.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A constant regular expression, compiled when it is first used. Its parts are joined.
#[macro_export]
macro_rules! pattern {
    ($($part:literal),+ $(,)?) => {{
        #[allow(clippy::unwrap_used, reason = "the pattern is a constant")]
        static PATTERN: std::sync::LazyLock<$crate::Regex> =
            std::sync::LazyLock::new(|| $crate::Regex::new(concat!($($part),+)).unwrap());
        &*PATTERN
    }};
}

/// The numbered lines of a Markdown page that are outside its fenced code.
pub fn prose(page: &str) -> impl Iterator<Item = (usize, &str)> {
    let numbered = (1..).zip(markdown::parts(page.lines()));
    numbered.filter(|(_, (part, _))| *part == Part::Prose).map(|(number, (_, line))| (number, line))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Plain,
    Code,
    Strong,
}

#[derive(Debug, Clone, Copy)]
pub struct Span<'a> {
    pub mark: Mark,
    pub whole: &'a str,
    /// Without its backticks or stars.
    pub inner: &'a str,
}

/// `words`, cut where Markdown's code and strong emphasis begin and end. The stars of `2**3`,
/// `**kwargs` and a glob are text.
pub fn marked(words: &str) -> Vec<Span<'_>> {
    let plain = |whole| Span { mark: Mark::Plain, whole, inner: whole };
    let (mut spans, mut from) = (Vec::new(), 0);
    for found in pattern!(r"`[^`\n]+`|\B\*\*[^*\s/](?:[^*\n]*[^*\s/])?\*\*\B").find_iter(words) {
        let whole = found.as_str();
        let mark = if whole.starts_with('`') { Mark::Code } else { Mark::Strong };
        let inner = whole.trim_matches(if mark == Mark::Code { '`' } else { '*' });
        spans.extend([plain(&words[from..found.start()]), Span { mark, whole, inner }]);
        from = found.end();
    }
    spans.push(plain(&words[from..]));
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(clip("a🦀🦀🦀", 3), "a🦀…");
        assert_eq!(within_tokens("ab🦀🦀", 2), "ab🦀");
        assert_eq!(headline("one\n  two", 20), "one two");
    }

    #[test]
    fn escape_codes_are_shown_and_not_obeyed() {
        assert_eq!(harmless("a\x1b[2Jb\u{9b}\r\n"), "a\u{fffd}[2Jb\u{fffd}\n");
    }
}
