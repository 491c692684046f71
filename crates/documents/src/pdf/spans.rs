//! Glyphs joined into words, and words into spans: stretches of a line with no wide gap.

use std::collections::BTreeMap;

use hayro::kurbo::Rect;
use unicode_normalization::UnicodeNormalization;

use super::glyphs::{Drawing, Glyph, turn_back};

/// In ems. Kerning stays below the first, and the gap between two columns is above the second.
const WORD_GAP: f64 = 0.125;
const SPAN_GAP: f64 = 0.9;
/// A wider gap within a line parts a table's cells, and becomes a tab.
const CELL_GAP: f64 = 2.0;

pub(super) const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

#[derive(Debug, Clone, Default)]
pub(super) struct Span {
    pub(super) text: String,
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) baseline: f64,
    pub(super) size: f64,
}

/// A page, turned so that most of its text reads from left to right.
pub(super) struct Sheet {
    /// In the order in which they were drawn.
    pub(super) spans: Vec<Span>,
    /// Text that runs another way, such as a chart's axis.
    pub(super) turned: Vec<String>,
    /// Such text beside all the rest, such as an archive's stamp.
    pub(super) stamps: Vec<String>,
    pub(super) rules: Vec<Rect>,
    pub(super) bounds: Rect,
    pub(super) has_image: bool,
    pub(super) damaged: bool,
}

impl Sheet {
    pub(super) fn of(drawing: Drawing) -> Self {
        let mut ways: [Vec<Glyph>; 4] = Default::default();
        for glyph in drawing.glyphs {
            ways[glyph.turns].push(glyph);
        }
        let main = (0..4).rev().max_by_key(|&turns| ways[turns].len()).unwrap_or(0);
        let spans = spans(std::mem::take(&mut ways[main]));
        let (left, right) = extent(&spans);
        let (mut turned, mut stamps) = (Vec::new(), Vec::new());
        for (turns, glyphs) in ways.into_iter().enumerate() {
            let onto_sheet = turn_back(main) * turn_back(turns).inverse();
            let (beside, within): (Vec<_>, Vec<_>) =
                self::spans(glyphs).into_iter().partition(|span| {
                    let x = (onto_sheet * hayro::kurbo::Point::new(span.left, span.baseline)).x;
                    x < left - 15.0 || x > right + 15.0
                });
            stamps.extend(beside.into_iter().map(|span| span.text));
            let within: Vec<String> = within.into_iter().map(|span| span.text).collect();
            turned.extend((!within.is_empty()).then(|| within.join(" ")));
        }
        let bounds = turn_back(main).transform_rect_bbox(drawing.bounds);
        let Drawing { rules, has_image, damaged, .. } = drawing;
        Self { spans, turned, stamps, rules, bounds, has_image, damaged }
    }
}

impl Span {
    pub(super) fn width(&self) -> f64 {
        self.right - self.left
    }

    /// Anything narrower or sparser is taken for a table's cells or a figure's labels.
    pub(super) fn is_prose(&self) -> bool {
        let ems = self.width() / self.size;
        ems > 9.0 && self.text.len() as f64 > ems && !self.text.contains('\t')
    }

    pub(super) fn level_with(&self, other: &Self) -> bool {
        (self.baseline - other.baseline).abs() < 0.5 * self.size.max(other.size)
    }

    /// Adds what follows on the same line.
    pub(super) fn append(&mut self, next: &Self) {
        if next.width() > self.width() {
            (self.baseline, self.size) = (next.baseline, next.size);
        }
        let space = match (next.left - self.right) / self.size {
            gap if gap > CELL_GAP => "\t",
            gap if gap.abs() > WORD_GAP => " ",
            _ => "",
        };
        if is_right_to_left(&self.text) && is_right_to_left(&next.text) && next.left > self.left {
            self.text = format!("{}{space}{}", next.text, self.text);
        } else {
            self.text.extend([space, &next.text]);
        }
        (self.left, self.right) = (self.left.min(next.left), self.right.max(next.right));
    }
}

/// The leftmost and the rightmost point.
pub(super) fn extent<'a>(spans: impl IntoIterator<Item = &'a Span>) -> (f64, f64) {
    let widen =
        |(left, right): (f64, f64), span: &Span| (left.min(span.left), right.max(span.right));
    spans.into_iter().fold((f64::MAX, f64::MIN), widen)
}

/// The size in which most of the text is set.
pub(super) fn usual_size<'a>(spans: impl IntoIterator<Item = &'a Span>) -> f64 {
    let mut letters = BTreeMap::<u32, usize>::new();
    for span in spans {
        *letters.entry((span.size * 10.0).round() as u32).or_default() += span.text.len();
    }
    letters.into_iter().max_by_key(|entry| entry.1).map_or(10.0, |(size, _)| f64::from(size) / 10.0)
}

fn spans(glyphs: Vec<Glyph>) -> Vec<Span> {
    let (mut spans, mut run) = (Vec::new(), Vec::<Glyph>::new());
    for glyph in glyphs {
        if is_copy(&glyph, &run) {
            continue;
        }
        if let Some(last) = run.last_mut() {
            if add_accent(last, &glyph) {
                continue;
            }
            let (size, gap) = (last.size.max(glyph.size), glyph.left - last.right);
            if (glyph.baseline - last.baseline).abs() > 0.7 * size
                || !(-2.0 * size..SPAN_GAP * size).contains(&gap)
            {
                spans.extend(span(&mut run));
                run.clear();
            }
        }
        run.push(glyph);
    }
    spans.extend(span(&mut run));
    join_neighbours(spans)
}

/// Text is drawn twice to make it bold, or to give it an outline.
fn is_copy(glyph: &Glyph, run: &[Glyph]) -> bool {
    let reach = 0.1 * glyph.size;
    let mut under = run.iter().rev().take(200).take_while(|it| it.left > glyph.left - reach);
    under.any(|it| {
        it.text == glyph.text
            && it.right > it.left
            && (it.left - glyph.left).abs() < reach
            && (it.baseline - glyph.baseline).abs() < reach
    })
}

/// TeX draws a letter and its accent as two glyphs, one over the other.
fn add_accent(last: &mut Glyph, glyph: &Glyph) -> bool {
    let overlap = last.right.min(glyph.right) - last.left.max(glyph.left);
    let narrower = (last.right - last.left).min(glyph.right - glyph.left);
    let rise = (last.baseline - glyph.baseline).abs() / glyph.size;
    if overlap <= 0.6 * narrower || rise > 0.6 {
        return false;
    }
    let (letter, mark) = match (accent(&last.text), accent(&glyph.text)) {
        (Some(mark), None) => (&glyph.text, mark),
        (None, Some(mark)) => (&last.text, mark),
        _ => return false,
    };
    if !letter.chars().all(char::is_alphabetic) {
        return false;
    }
    if accent(&last.text).is_some() {
        (last.left, last.right, last.baseline) = (glyph.left, glyph.right, glyph.baseline);
    }
    last.text = letter.replace('ı', "i").chars().chain([mark]).nfc().collect();
    true
}

fn accent(text: &str) -> Option<char> {
    Some(match text {
        "`" => '\u{300}',
        "´" => '\u{301}',
        "ˆ" | "^" => '\u{302}',
        "˜" | "~" => '\u{303}',
        "¯" => '\u{304}',
        "˘" => '\u{306}',
        "˙" => '\u{307}',
        "¨" => '\u{308}',
        "˚" => '\u{30A}',
        "˝" => '\u{30B}',
        "ˇ" => '\u{30C}',
        "¸" => '\u{327}',
        "˛" => '\u{328}',
        _ => return None,
    })
}

fn span(run: &mut [Glyph]) -> Option<Span> {
    let backwards = 2 * run.iter().filter(|glyph| is_right_to_left(&glyph.text)).count();
    let backwards = backwards > run.iter().filter(|glyph| glyph.text != " ").count();
    if backwards {
        run.sort_by(|a, b| a.left.total_cmp(&b.left));
    }
    let inked = || run.iter().filter(|glyph| !glyph.text.trim().is_empty());
    let size = median(inked().map(|glyph| glyph.size).collect())?;
    let largest = inked().map(|glyph| glyph.size).fold(size, f64::max);
    let size = if run.len() < 8 { largest } else { size };
    let baseline = median(inked().filter(|g| g.size >= size).map(|g| g.baseline).collect())?;
    let tracking = tracking(run, size);

    let mut pieces: Vec<&str> = Vec::with_capacity(run.len());
    let (mut right, mut spaced) = (f64::MIN, false);
    for glyph in run.iter() {
        if glyph.text.trim().is_empty() {
            spaced |= !glyph.text.is_empty();
            continue;
        }
        // Some programs kern with a space, and then step back over it.
        let gap = (glyph.left - right) / size.max(glyph.size);
        let apart = gap > WORD_GAP + tracking || spaced && (gap > 0.03 || glyph.invisible);
        if apart && !pieces.is_empty() {
            pieces.push(" ");
        }
        let raised = glyph.size < 0.9 * size && baseline - glyph.baseline > 0.2 * size;
        pieces.push(if raised { superscript(&glyph.text) } else { &glyph.text });
        (right, spaced) = (right.max(glyph.right), false);
    }
    if backwards {
        // Numbers and Latin words keep their own direction.
        let forwards = |piece: &&str| !is_right_to_left(piece) && *piece != " ";
        pieces.reverse();
        pieces.chunk_by_mut(|a, b| forwards(a) && forwards(b)).for_each(<[_]>::reverse);
    }
    let left = inked().map(|glyph| glyph.left).fold(f64::MAX, f64::min);
    Some(Span { text: pieces.concat(), left, right, baseline, size })
}

/// The room, in ems, that a letter-spaced heading has between all of its letters.
fn tracking(run: &[Glyph], size: f64) -> f64 {
    let is_letter = |glyph: &Glyph| glyph.text.starts_with(|c: char| c.is_alphabetic());
    let pairs = run.windows(2).filter(|pair| pair.iter().all(is_letter));
    let gaps: Vec<f64> = pairs.map(|pair| (pair[1].left - pair[0].right) / size).collect();
    if gaps.len() < 4 || 5 * gaps.iter().filter(|gap| **gap < 0.04).count() > gaps.len() {
        return 0.0;
    }
    let has_spaces = run.iter().any(|glyph| glyph.text == " ");
    median(gaps).filter(|gap| *gap < 0.22 || has_spaces).unwrap_or(0.0)
}

fn superscript(text: &str) -> &str {
    const DIGITS: [&str; 10] = ["⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"];
    match (text, text.as_bytes()) {
        (_, [digit @ b'0'..=b'9']) => DIGITS[usize::from(digit - b'0')],
        ("−" | "-" | "–", _) => "⁻",
        ("+", _) => "⁺",
        _ => text,
    }
}

fn is_right_to_left(text: &str) -> bool {
    let first = text.chars().find(|letter| letter.is_alphabetic());
    first.is_some_and(|letter| ('\u{590}'..='\u{8FF}').contains(&letter))
}

pub(super) fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Joins spans that touch but were not drawn one after the other, and drops shadow copies.
fn join_neighbours(spans: Vec<Span>) -> Vec<Span> {
    let mut spans: Vec<(usize, Span)> = spans.into_iter().enumerate().collect();
    spans.sort_by(|a, b| a.1.baseline.total_cmp(&b.1.baseline));
    let mut joined: Vec<(usize, Span)> = Vec::new();
    for row in spans.chunk_by_mut(|a, b| b.1.baseline - a.1.baseline < 0.05 * a.1.size) {
        row.sort_by(|a, b| a.1.left.total_cmp(&b.1.left));
        let start = joined.len();
        for (order, span) in row {
            match joined[start..].last_mut() {
                Some((_, last)) if last.text == span.text && span.left - last.left < 1.0 => {}
                Some((first, last))
                    if (-0.2..0.5).contains(&((span.left - last.right) / span.size)) =>
                {
                    *first = (*first).min(*order);
                    last.append(span);
                }
                _ => joined.push((*order, std::mem::take(span))),
            }
        }
    }
    joined.sort_by_key(|entry| entry.0);
    joined.into_iter().map(|entry| entry.1).collect()
}
