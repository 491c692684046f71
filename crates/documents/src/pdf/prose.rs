//! Lines joined into paragraphs, which run on across columns and around figures.

use super::columns::Column;
use super::footnotes::has_mark;
use super::hyphens::Vocabulary;
use super::spans::{Span, median};

struct Paragraph {
    text: String,
    size: f64,
    /// Whether its first and its last line reach the right edge of the column.
    starts_full: bool,
    ends_full: bool,
    column: usize,
}

/// `before` is the previous page's body. What ends its last sentence comes first.
pub(super) fn body(columns: &[Column], before: &str, size: f64, words: &Vocabulary) -> Vec<String> {
    let mut done: Vec<Paragraph> = Vec::new();
    let mut seen_prose = false;
    let is_prose = |it: &Paragraph| (it.size / size - 1.0).abs() < 0.06 && !is_caption(&it.text);
    // The paragraph that broke off, and whether a caption has come since.
    let (mut open, mut figure): (Option<usize>, bool) = (None, false);
    for next in paragraphs(columns, words) {
        figure |= is_caption(&next.text);
        let lower_case = next.text.starts_with(char::is_lowercase);
        let is_word = |word: &&str| word.len() > 1 && word.chars().all(char::is_alphabetic);
        let sentence = next.starts_full
            || next.text.ends_with('.') && (lower_case || next.text.contains(' '))
            || lower_case && next.text.split(' ').take(8).filter(is_word).count() >= 4;
        if !is_prose(&next) || !sentence {
            done.push(next);
            continue;
        }
        let goes_on = breaks_off(&next.text) && next.ends_full;
        let resumed = open.filter(|&at| {
            let (adjacent, new_column) = (at + 1 == done.len(), done[at].column != next.column);
            lower_case && (figure || new_column) || adjacent && new_column && next.starts_full
        });
        let at = if let Some(at) = resumed {
            words.join(&mut done[at].text, &next.text);
            done[at].column = next.column;
            at
        } else {
            let leads = !seen_prose && lower_case && figure && breaks_off(before);
            let at = if leads { 0 } else { done.len() };
            done.insert(at, next);
            at
        };
        (open, figure, seen_prose) = (goes_on.then_some(at), false, true);
    }
    // A sentence that goes on overleaf comes after the figure at the foot of the page.
    if let Some(at) = open.filter(|_| figure) {
        done[at..].rotate_left(1);
    }
    done.into_iter().map(|paragraph| paragraph.text).collect()
}

pub(super) fn notes(columns: &[Column], words: &Vocabulary) -> Vec<String> {
    let mut notes: Vec<String> = Vec::new();
    let mut baseline = 0.0;
    for line in columns.iter().flatten() {
        let near =
            line.baseline - std::mem::replace(&mut baseline, line.baseline) < 2.0 * line.size;
        let numbered = line.text.starts_with(|c: char| c.is_ascii_digit());
        match notes.last_mut() {
            Some(note) if near && !has_mark(&line.text) && (!numbered || breaks_off(note)) => {
                words.join(note, &line.text);
            }
            _ => notes.push(line.text.clone()),
        }
    }
    notes
}

/// Whether the text stops in the middle of a sentence.
pub(super) fn breaks_off(text: &str) -> bool {
    text.ends_with(|c: char| c.is_alphabetic() || c.is_ascii_digit() || ",;-)]".contains(c))
}

/// As in "Figure 3:", "Fig. 3." or "Tabela 2", and not "Figure 3 shows".
pub(super) fn is_caption(text: &str) -> bool {
    const NAMES: [&str; 8] = ["fig", "tab", "listing", "algorithm", "abb", "rys", "рис", "табл"];
    let mut words = text.split_whitespace();
    let (Some(name), Some(number)) = (words.next(), words.next()) else { return false };
    let name = name.to_lowercase();
    NAMES.iter().any(|start| name.starts_with(start))
        && number.starts_with(|c: char| c.is_ascii_digit() || "IVX".contains(c))
        && (number.ends_with([':', '.'])
            || !words.next().is_some_and(|word| word.starts_with(char::is_lowercase)))
}

fn paragraphs(columns: &[Column], words: &Vocabulary) -> Vec<Paragraph> {
    let mut paragraphs: Vec<Paragraph> = Vec::new();
    for (column, lines) in columns.iter().enumerate() {
        let steps =
            lines.windows(2).map(|pair| (pair[1].baseline - pair[0].baseline) / pair[1].size);
        let steps: Vec<f64> = steps.filter(|step| (0.8..2.6).contains(step)).collect();
        let leading = if steps.len() < 3 { 1.3 } else { median(steps).unwrap_or(1.3) };
        let mut ends: Vec<f64> = lines.iter().map(|line| line.right).collect();
        ends.sort_by(f64::total_cmp);
        let edge = ends.get(ends.len() * 9 / 10).copied().unwrap_or(0.0);

        let mut above: Option<&Span> = None;
        for line in lines {
            let full = line.is_prose() && edge - line.right < 0.2 * line.width();
            match (paragraphs.last_mut(), above) {
                (Some(last), Some(above)) if follows(above, line, leading) => {
                    if wrapped(above, line, edge) {
                        words.join(&mut last.text, &line.text);
                    } else {
                        last.text.extend(["\n", &line.text]);
                    }
                    last.ends_full = full;
                }
                _ => paragraphs.push(Paragraph {
                    text: line.text.clone(),
                    size: line.size,
                    starts_full: full,
                    ends_full: full,
                    column,
                }),
            }
            above = Some(line);
        }
    }
    paragraphs
}

/// Whether a line belongs to the paragraph of the one above.
fn follows(above: &Span, line: &Span, leading: f64) -> bool {
    let size = above.size.max(line.size);
    let step = (line.baseline - above.baseline) / size;
    let goes_on = breaks_off(&above.text) && line.text.starts_with(char::is_lowercase);
    let indented = (0.6..5.0).contains(&((line.left - above.left) / size));
    (-1.0..leading * if goes_on { 1.6 } else { 1.2 }).contains(&step)
        && (goes_on || (above.size - line.size).abs() < 0.12 * size)
        && !(indented && !breaks_off(&above.text) && !line.text.starts_with(char::is_lowercase))
}

/// Whether the line above ended for lack of room. A list, a table, verse and code keep their lines.
fn wrapped(above: &Span, line: &Span, edge: f64) -> bool {
    let lower_case = line.text.starts_with(char::is_lowercase);
    let word = line.text.split(' ').next().map_or(0, |word| word.chars().count());
    let no_room = edge - above.right < (2.0 + 0.6 * word as f64) * line.size;
    let item = line.text.starts_with(['•', '◦', '▪', '●']) || line.text.contains('\t');
    let aligned = (above.right - line.right).abs() < 0.1 * line.size;
    let mid_sentence = breaks_off(&above.text) && above.width() > 0.75 * (edge - above.left);
    lower_case && (above.text.ends_with('-') || mid_sentence && above.is_prose())
        || above.is_prose() && (no_room || aligned) && !item
}
