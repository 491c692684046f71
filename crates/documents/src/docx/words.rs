//! Comparing the old text with the new: which lines belong together, and which words differ.

use std::collections::HashSet;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::symbols::Script;

/// Marks that are compared as wholes, so that no half of one is taken for punctuation.
const MARKS: [&str; 12] =
    ["{++", "++}", "{--", "--}", "~~", "<sup>", "</sup>", "<sub>", "</sub>", "<br>", " | ", " ¦ "];
/// How the marks start that run on to a closing bracket.
const BRACKETS: [(&str, char); 4] =
    [("[^", ']'), ("](", ')'), ("[comment ", ']'), ("[picture", ']')];
/// Past this many tokens on both sides, the exact comparison is too slow.
const MAX_COMPARED: usize = 20_000;

/// Words, marks and single other characters.
pub(super) fn tokens(mut text: &str) -> Vec<&str> {
    // Chinese and Japanese have no spaces, so there each character counts as a word.
    let in_word = |c: char| {
        let is_shifted = Script::Raised.level(c).or(Script::Lowered.level(c)).is_some();
        (c.is_alphanumeric() && !is_shifted && !('\u{2e80}'..'\u{a000}').contains(&c))
            || ('\u{300}'..'\u{370}').contains(&c)
    };
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let length = match mark_at(text) {
            Some(length) => length,
            None if text == " |" || (tokens.is_empty() && text.starts_with("| ")) => 2,
            None if in_word(first) => text.find(|c| !in_word(c)).unwrap_or(text.len()),
            None => first.len_utf8(),
        };
        tokens.extend(text.get(..length));
        text = &text[length..];
    }
    tokens
}

/// The length of the mark with which `text` starts.
pub(super) fn mark_at(text: &str) -> Option<usize> {
    let bracket = || {
        let (_, close) = BRACKETS.iter().find(|(open, _)| text.starts_with(open))?;
        text.char_indices().take(2000).find(|(_, c)| c == close).map(|(at, _)| at + 1)
    };
    MARKS.iter().find(|mark| text.starts_with(**mark)).map(|mark| mark.len()).or_else(bracket)
}

/// The stretches of `old` that differ, each with the stretch of `new` that takes its place.
pub(super) fn differences(old: &str, new: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let (old, new) = (tokens(old), tokens(new));
    let starts = |tokens: &[&str]| {
        let ends = tokens.iter().scan(0, |at, token| {
            *at += token.len();
            Some(*at)
        });
        Vec::from_iter([0].into_iter().chain(ends))
    };
    let (from, to) = (starts(&old), starts(&new));
    let bytes =
        |(a, b): (Range<usize>, Range<usize>)| (from[a.start]..from[a.end], to[b.start]..to[b.end]);
    unequal(&old, &new).into_iter().map(bytes).collect()
}

fn unequal(old: &[&str], new: &[&str]) -> Vec<(Range<usize>, Range<usize>)> {
    let is_long = old.len().min(new.len()) > MAX_COMPARED;
    let algorithm = if is_long { Algorithm::Patience } else { Algorithm::Myers };
    let mut found: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    let (mut a, mut b) = (0, 0);
    for step in capture_diff_slices(algorithm, old, new) {
        let (from, to) = (a..a + step.old_range().len(), b..b + step.new_range().len());
        (a, b) = (from.end, to.end);
        match found.last_mut() {
            _ if step.tag() == DiffTag::Equal => {}
            Some(last) if last.0.end == from.start => (last.0.end, last.1.end) = (a, b),
            _ => found.push((from, to)),
        }
    }
    found
}

pub(super) enum LineChange<'t> {
    Changed(usize, &'t str),
    Removed(usize),
    /// Before the old line with this index.
    Added(usize, &'t str),
}

/// Where lines come or go, each line of the shorter side is paired with the one that it is most like.
pub(super) fn line_changes<'t>(old: &[&str], new: &[&'t str]) -> Vec<LineChange<'t>> {
    let words = |line| -> HashSet<_> { tokens(line).into_iter().filter(|it| *it != " ").collect() };
    let most_like = |line, among: &[_]| {
        let own = words(line);
        let likeness = |at: &usize| {
            let other = words(among[*at]);
            1000 * own.intersection(&other).count() / own.union(&other).count().max(1)
        };
        (0..among.len().min(50)).rev().max_by_key(likeness).unwrap_or(0)
    };
    let mut changes = Vec::new();
    for (mut from, mut to) in unequal(old, new) {
        while !from.is_empty() && !to.is_empty() {
            if from.len() > to.len() {
                let skipped = most_like(new[to.start], &old[from.start..=from.end - to.len()]);
                changes.extend(from.by_ref().take(skipped).map(LineChange::Removed));
            } else if from.len() < to.len() {
                let skipped = most_like(old[from.start], &new[to.start..=to.end - from.len()]);
                changes.extend(
                    to.by_ref().take(skipped).map(|at| LineChange::Added(from.start, new[at])),
                );
            }
            changes.extend(from.next().zip(to.next()).map(|(a, b)| LineChange::Changed(a, new[b])));
        }
        changes.extend(to.map(|at| LineChange::Added(from.end, new[at])));
        changes.extend(from.map(LineChange::Removed));
    }
    changes
}

/// The rest of `line`, if it starts with `prefix` or with another number of the same list.
pub(super) fn after_prefix<'t>(prefix: &str, line: &'t str) -> Option<&'t str> {
    let both = |a: &str, b: &str, is: fn(&char) -> bool| a.chars().chain(b.chars()).all(|c| is(&c));
    let is_count = |it: &str| it.len() == 1 || it.chars().all(|c| "ivxlIVXL".contains(c));
    let (mut rest, mut given) = (line, tokens(line).into_iter());
    for wanted in tokens(prefix) {
        let token = given.next()?;
        let lettered = both(wanted, token, char::is_ascii_lowercase)
            || both(wanted, token, char::is_ascii_uppercase);
        let counts = both(wanted, token, char::is_ascii_digit) || (lettered && is_count(token));
        rest = rest.get(token.len()..).filter(|_| token == wanted || counts)?;
    }
    Some(rest)
}
