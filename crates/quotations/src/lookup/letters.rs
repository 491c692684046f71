//! Text as the letters that a true quotation must keep. Case, punctuation and ligatures are gone.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

#[derive(Debug, Clone, Copy)]
pub(super) struct Letter {
    pub(super) value: char,
    /// The byte of the text at which it stands.
    pub(super) at: usize,
    pub(super) joint: Joint,
}

/// What stands between a letter and the one before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Joint {
    Tight,
    /// Typesetting adds and removes these. Neither half is a word.
    Hyphen,
    Gap,
    /// The point, comma or slash inside a number, or `^` before a power.
    Numeric(char),
}

/// Signs that belong to the number after them.
const BEFORE_A_NUMBER: &str = "<>≤≥±≈~-";
const AFTER_A_NUMBER: &str = "%‰°";
const OTHER_SIGNS: &str = "=+×÷$€£¥";
/// The stroke that turns `=` into `≠`.
const STROKE: char = '\u{338}';

pub(super) fn letters(text: &str) -> Vec<Letter> {
    let mut letters: Vec<Letter> = Vec::new();
    // Where the last character that gave a letter ends, and that character.
    let (mut end, mut last) = (0, ' ');
    for (at, written) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + written.len_utf8()..]);
        let is_minus = is_dash(written)
            && after.starts_with(|c: char| c.is_ascii_digit())
            && (before.is_empty()
                || before.ends_with(|c: char| c.is_whitespace() || "(=[".contains(c)));
        let mut joint = None;
        let mut keep = |part: char| {
            if is_minus || is_kept(part) {
                let first = || joint_of(last, &text[end..at], written);
                let own = if joint.is_none() { first() } else { Joint::Tight };
                joint = Some(own);
                letters.extend(part.to_lowercase().map(|value| Letter { value, at, joint: own }));
            }
        };
        match written {
            _ if is_minus => keep('-'),
            '⩽' | '≦' => keep('≤'),
            '⩾' | '≧' => keep('≥'),
            '∼' => keep('~'),
            'ς' => keep('σ'),
            'ı' => keep('i'),
            // These would decompose into letters or accents.
            '™' | '´' | 'ʼ' => {}
            _ => decompose_compatible(written, &mut keep),
        }
        if joint.is_some() {
            (end, last) = (at + written.len_utf8(), written);
        }
    }
    letters
}

fn is_kept(c: char) -> bool {
    c.is_alphanumeric()
        || is_combining_mark(c)
        || c == STROKE
        || c != '-' && [BEFORE_A_NUMBER, AFTER_A_NUMBER, OTHER_SIGNS].iter().any(|s| s.contains(c))
}

fn joint_of(last: char, between: &str, next: char) -> Joint {
    let in_number = last.is_numeric() && next.is_numeric();
    let mut marks = between.chars();
    match (marks.next(), marks.as_str()) {
        (None, _) | (Some('⁻'), "") if in_number && is_raised(next) && !is_raised(last) => {
            Joint::Numeric(if between.is_empty() { '^' } else { '⁻' })
        }
        (Some('^'), "-" | "−") if in_number => Joint::Numeric('⁻'),
        // From Thai on, many scripts put no space between words.
        (None, _) if is_unspaced(last) || is_unspaced(next) => Joint::Gap,
        (None, _) if is_raised(next) && !is_raised(last) => Joint::Gap,
        (None, _) => Joint::Tight,
        (Some(mark @ ('.' | ',' | '/' | ':' | '^')), "") if in_number && !is_raised(next) => {
            Joint::Numeric(mark)
        }
        (Some(mark), "") if in_number && is_dash(mark) => Joint::Numeric('-'),
        (Some('-' | '‐' | '‑' | '\u{ad}'), rest) if rest.trim_matches(['\n', '\r']).is_empty() => {
            Joint::Hyphen
        }
        (Some('\'' | '’' | 'ʼ'), "") if matches!(next, 't' | 'T') => Joint::Hyphen,
        _ if next.is_ascii_digit() && between.ends_with(" .") => Joint::Numeric('.'),
        _ => Joint::Gap,
    }
}

fn is_dash(c: char) -> bool {
    matches!(c, '-' | '‐' | '‑' | '–' | '−')
}

fn is_raised(c: char) -> bool {
    "⁰¹²³⁴⁵⁶⁷⁸⁹".contains(c)
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{9fff}')
}

/// Whether a quotation may start or end just before `letters[index]`.
pub(super) fn is_edge(letters: &[Letter], index: usize) -> bool {
    let before = index.checked_sub(1).and_then(|index| letters.get(index));
    let Some((before, after)) = before.zip(letters.get(index)) else { return true };
    let splits_a_quantity = after.value.is_numeric() && BEFORE_A_NUMBER.contains(before.value)
        || before.value.is_numeric() && AFTER_A_NUMBER.contains(after.value);
    after.joint == Joint::Gap && !splits_a_quantity
}

/// The words of `letters`, each with the index of its first letter.
pub(super) fn words(letters: &[Letter]) -> Vec<(usize, String)> {
    let mut next = 0;
    let words = letters.chunk_by(|_, after| after.joint != Joint::Gap).map(|word| {
        next += word.len();
        (next - word.len(), word.iter().map(|letter| letter.value).collect())
    });
    words.collect()
}
