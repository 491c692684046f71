//! Footnotes: small type at the foot of a column, which begins with a mark or under a short rule.

use hayro::kurbo::Rect;

use super::columns::Column;
use super::prose::{breaks_off, is_caption};
use super::spans::{SUPERSCRIPTS, Span, extent};

pub(super) fn take(columns: &mut [Column], rules: &[Rect], body_size: f64) -> Vec<Column> {
    let is_small = |line: &Span| line.size < 0.94 * body_size;
    let full_size: Vec<(f64, f64, f64)> = (columns.iter().flatten())
        .filter(|line| !is_small(line) && line.width() > 5.0 * line.size)
        .map(|line| (line.baseline, line.left, line.right))
        .collect();
    let mut notes = Vec::new();
    for column in columns {
        let small_from = column.iter().rposition(|line| !is_small(line)).map_or(0, |at| at + 1);
        let Some(last) = column[small_from..].last() else { continue };
        let (left, right) = extent(&*column);
        let mut same_side = full_size.iter().filter(|line| line.1 < right && left < line.2);
        if same_side.clone().any(|line| line.0 > last.baseline) {
            continue;
        }
        let under_body = same_side.next().is_some();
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
            room > 1.3 * line.size
                && (has_mark(&line.text) && (under_body || ruled)
                    || after_body && (ruled || interrupts))
        };
        if let Some(start) = (small_from..column.len()).find(begins) {
            notes.push(column.split_off(start));
        }
    }
    notes
}

pub(super) fn has_mark(text: &str) -> bool {
    text.starts_with(SUPERSCRIPTS) || text.starts_with(['*', '∗', '⋆', '†', '‡'])
}
