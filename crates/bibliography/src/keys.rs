//! Pandoc's citations in Markdown: `[see @key, p. 3; -@other]`, `@key` and `@key [p. 3]`.

use std::ops::Range;

use hayagriva::citationberg::taxonomy::Locator;

/// No real citation is longer, and a stray bracket must not be followed for ever.
const MOST_BRACKET_BYTES: usize = 2000;
const LABELS: [(Locator, &str); 9] = [
    (Locator::Page, "p pp page pages s ss seite pag pág págs str blz"),
    (Locator::Chapter, "ch chap chaps chapter chapters kap"),
    (Locator::Section, "sec secs section sections § §§"),
    (Locator::Paragraph, "para paras paragraph paragraphs ¶"),
    (Locator::Figure, "fig figs figure figures"),
    (Locator::Table, "tbl table tables"),
    (Locator::Volume, "vol vols volume volumes"),
    (Locator::Line, "l ll line lines"),
    (Locator::Note, "n nn note notes"),
];

pub(crate) struct Citation<'a> {
    pub(crate) at: Range<usize>,
    pub(crate) cites: Vec<Cite<'a>>,
    /// Whether the authors are part of the sentence.
    pub(crate) is_narrative: bool,
}

#[derive(Default)]
pub(crate) struct Cite<'a> {
    pub(crate) prefix: &'a str,
    pub(crate) key: &'a str,
    pub(crate) locator: Option<(Locator, String)>,
    pub(crate) suffix: &'a str,
    pub(crate) hides_author: bool,
}

/// A key as it is typed in a citation.
pub fn typed(key: &str) -> String {
    if bare_key(key) == key { format!("@{key}") } else { format!("@{{{key}}}") }
}

/// None starts in `literal`, which is in order: code, links and the like.
pub(crate) fn citations<'a>(text: &'a str, literal: &[Range<usize>]) -> Vec<Citation<'a>> {
    let is_literal = |at: usize| {
        let next = literal.partition_point(|range| range.end <= at);
        literal.get(next).is_some_and(|range| range.contains(&at)) || text[..at].ends_with('\\')
    };
    let mut found: Vec<Citation> = Vec::new();
    for (at, mark) in text.match_indices(['[', '@']) {
        if found.last().is_some_and(|last| at < last.at.end) || is_literal(at) {
            continue;
        }
        found.extend(match mark {
            "[" => bracket(&text[at..]).and_then(|inside| {
                let end = at + inside.len() + 2;
                let cites = cites(inside, |within| is_literal(at + 1 + within))?;
                Some(Citation { at: at..end, cites, is_narrative: false })
            }),
            _ => narrative(text, at),
        });
    }
    found
}

/// What stands in the bracket that opens `text`.
fn bracket(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('[')?;
    let end = rest.bytes().take(MOST_BRACKET_BYTES).position(|it| matches!(it, b'[' | b']'))?;
    (rest[end..].starts_with(']') && !rest[..end].contains("\n\n")).then(|| &rest[..end])
}

fn cites(inside: &str, is_literal: impl Fn(usize) -> bool) -> Option<Vec<Cite<'_>>> {
    let (mut cites, mut start) = (Vec::new(), 0);
    for part in inside.split(';') {
        let mut marks = part.match_indices('@').filter(|(at, _)| !is_literal(start + at));
        let (at, (key, rest)) = marks.find_map(|(at, _)| Some((at, key_at(part, at)?)))?;
        // Keys with only commas between them are a slip that models make.
        let (mut before, mut key, mut rest) = (&part[..at], key, rest);
        loop {
            let next = rest.match_indices('@').find_map(|(at, _)| Some((at, key_at(rest, at)?)));
            let own = next.map_or(rest, |(at, _)| rest[..at].trim_end_matches([',', ' ', '\n']));
            let (locator, suffix) = locator(own);
            let prefix = before.strip_suffix('-').unwrap_or(before).trim();
            cites.push(Cite { prefix, key, locator, suffix, hides_author: before.ends_with('-') });
            let Some((_, found)) = next else { break };
            (before, (key, rest)) = ("", found);
        }
        start += part.len() + 1;
    }
    Some(cites)
}

fn narrative(text: &str, at: usize) -> Option<Citation<'_>> {
    let (key, rest) = key_at(text, at)?;
    let (mut cite, mut end) = (Cite { key, ..Cite::default() }, text.len() - rest.len());
    let spaced = rest.strip_prefix([' ', '\n']).unwrap_or(rest);
    if let Some(inside) = bracket(spaced).filter(|inside| !inside.contains('@'))
        && let (Some(locator), suffix) = locator(inside)
        && !spaced[inside.len() + 2..].starts_with('(')
    {
        (cite.locator, cite.suffix) = (Some(locator), suffix);
        end = text.len() - spaced.len() + inside.len() + 2;
    }
    Some(Citation { at: at..end, cites: vec![cite], is_narrative: true })
}

/// The key after the `@` at `at`, and what follows it. An e-mail or web address has none.
fn key_at(text: &str, at: usize) -> Option<(&str, &str)> {
    let before = text[..at].trim_end_matches(['-', '_']).chars().next_back();
    if before
        .is_some_and(|it| it.is_ascii_alphanumeric() || "/\\.=+@".contains(it) || it.is_lowercase())
    {
        return None;
    }
    let rest = &text[at + 1..];
    if let Some(braced) = rest.strip_prefix('{') {
        let end = braced.bytes().take(MOST_BRACKET_BYTES).position(|it| it == b'}')?;
        return Some((&braced[..end], &braced[end + 1..]));
    }
    let key = bare_key(rest);
    (!key.is_empty()).then(|| rest.split_at(key.len()))
}

/// Punctuation belongs to a key only if more of the key follows.
fn bare_key(text: &str) -> &str {
    let mut end = 0;
    for (at, letter) in text.char_indices() {
        if letter.is_alphanumeric() {
            end = at + letter.len_utf8();
        } else if !(letter == '_'
            || end > 0 && (at == end && ":.#$%&-+?~/".contains(letter) || letter == '/'))
        {
            break;
        }
    }
    &text[..end]
}

/// The place in the work that `text` starts with, and the rest. A number alone is a page.
fn locator(text: &str) -> (Option<(Locator, String)>, &str) {
    let start = text.trim_start_matches(|it: char| it == ',' || it == ':' || it.is_whitespace());
    let word =
        start.find(|it: char| !it.is_alphabetic() && !"§¶".contains(it)).unwrap_or(start.len());
    let lower = start[..word].to_lowercase();
    let label = LABELS.iter().find(|(_, words)| words.split(' ').any(|it| it == lower));
    let numbers = label.map_or(start, |_| start[word..].trim_start_matches('.').trim_start());
    let is_number = |word: &str| {
        word.contains(|it: char| it.is_ascii_digit())
            || label.is_some()
                && !word.is_empty()
                && word.chars().all(|it| "ivxlcIVXLC-–".contains(it))
    };
    let (mut end, mut at) = (0, 0);
    for piece in numbers.split_inclusive([',', ' ', '\n']) {
        match piece.trim_end_matches([',', ' ', '\n']) {
            word if is_number(word) => end = at + word.len(),
            "" | "-" | "–" => {}
            _ => break,
        }
        at += piece.len();
    }
    if end == 0 {
        return (None, text.trim_end());
    }
    let place = numbers[..end].replace("--", "-").replace('\n', " ");
    (Some((label.map_or(Locator::Page, |(label, _)| *label), place)), numbers[end..].trim_end())
}
