//! Notes: at the foot of a column, where they begin with a mark or under a short rule, and beside
//! the text.

use std::collections::HashSet;

use hayro::kurbo::Rect;

use super::columns::Column;
use super::prose::{breaks_off, is_caption};
use super::spans::{SUPERSCRIPTS, Span, extent};

/// Notes in the body's own size are taken only if they have fewer lines.
const MOST_FULL_SIZE_LINES: usize = 12;

pub(super) fn take(columns: &mut [Column], rules: &[Rect], body_size: f64) -> Vec<Column> {
    let full_size: Vec<Rect> = (columns.iter().flatten())
        .filter(|line| !is_small(line, body_size) && line.width() > 5.0 * line.size)
        .map(|line| Rect::new(line.left, line.baseline, line.right, line.baseline))
        .collect();
    let notes = |column: &mut Column| {
        Some(column.split_off(first_note(column, &full_size, rules, body_size)?))
    };
    columns.iter_mut().filter_map(notes).collect()
}

fn first_note(column: &[Span], full_size: &[Rect], rules: &[Rect], size: f64) -> Option<usize> {
    let (left, right) = extent(column);
    let foot = column.last()?.baseline;
    let mut same_side = full_size.iter().filter(|line| line.x0 < right && left < line.x1);
    if same_side.clone().any(|line| line.y0 > foot) {
        return None;
    }
    let under_body = same_side.next().is_some();
    let small_from = column.iter().rposition(|line| !is_small(line, size)).map_or(0, |at| at + 1);
    let begins = |&at: &usize| {
        let (line, above) = (&column[at], at.checked_sub(1).map(|above| &column[above]));
        let room = above.map_or(3.0 * line.size, |above| line.baseline - above.baseline);
        let ruled = rules.iter().any(|rule| {
            (0.0..room.min(2.5 * line.size)).contains(&(line.baseline - rule.y0))
                && (rule.x0 - left).abs() < line.size
                && rule.width() < 0.7 * (right - left)
        });
        let after_body = at == small_from && under_body && !is_caption(&line.text);
        // Such as a publisher's notice, which has no mark.
        let interrupts = above.is_some_and(|above| {
            breaks_off(&above.text) && above.width().min(line.width()) > 0.7 * (right - left)
        });
        let marked = has_mark(&line.text) && (ruled || under_body && at >= small_from);
        room > 1.3 * line.size && (marked || after_body && (ruled || interrupts))
    };
    (small_from.min(column.len().saturating_sub(MOST_FULL_SIZE_LINES))..column.len()).find(begins)
}

/// Takes out what stands in a narrow strip beside the text: side notes, and the numbers of lines.
pub(super) fn take_beside(spans: &mut Vec<Span>, body_size: f64) -> (Column, Vec<String>) {
    let body = spans.iter().filter(|span| span.is_prose() && !is_small(span, body_size));
    let (lines, (left, right)) = (body.clone().count(), extent(body));
    let is_beside = |span: &Span| span.right < left || span.left > right;
    let (start, end) = extent(spans.iter().filter(|span| is_beside(span)));
    if lines < 8 || (left - start).max(end - right) > 0.45 * (right - left) {
        return Default::default();
    }
    // The numbers in a table of contents do not count up by ones or fives.
    let number = |span: &Span| span.text.parse::<i32>().ok().filter(|_| is_beside(span));
    let numbers: Vec<i32> = spans.iter().filter_map(number).collect();
    let counts = |step| numbers.windows(2).all(|pair| pair[0].checked_add(step) == Some(pair[1]));
    let counts = numbers.len() >= 5 && (counts(1) || counts(5));
    let numbers = spans.extract_if(.., |span| counts && number(span).is_some());
    let numbers = numbers.map(|span| span.text).collect();

    // A wide table's last cells are level with its others.
    let cells = spans.iter().filter(|span| is_small(span, body_size) && !is_beside(span));
    let rows: HashSet<i64> = cells.map(|span| span.baseline as i64).collect();
    let is_note = |span: &mut Span| {
        is_beside(span)
            && is_small(span, body_size)
            && number(span).is_none()
            && !rows.contains(&(span.baseline as i64))
    };
    (spans.extract_if(.., is_note).collect(), numbers)
}

fn is_small(line: &Span, body_size: f64) -> bool {
    line.size < 0.94 * body_size
}

pub(super) fn has_mark(text: &str) -> bool {
    text.starts_with(SUPERSCRIPTS) || text.starts_with(['*', '∗', '⋆', '†', '‡'])
}
