//! Running heads and feet: the outermost rows of a page, where they recur on pages nearby or hold
//! a number that runs with the pages.

use super::labels;
use super::spans::{Sheet, Span};

#[derive(Default)]
pub(super) struct Margin {
    pub(super) rows: Vec<String>,
    pub(super) number: Option<String>,
}

/// How many pages each way are compared, and how many rows at each edge.
const NEARBY: usize = 4;
const DEEPEST: usize = 3;

struct Row {
    members: Vec<usize>,
    text: String,
    /// Its letters alone, which stay the same from page to page.
    letters: String,
    baseline: f64,
    /// Set off from the next row inwards.
    apart: bool,
    numbers: Vec<Number>,
}

struct Number {
    printed: String,
    /// The value less the page's index.
    offset: i64,
    /// With a wide gap, or nothing, on each side.
    alone: bool,
}

pub(super) fn take(sheets: &mut [Sheet]) -> Vec<Margin> {
    let edges = |(index, sheet)| [1.0, -1.0].map(|inwards| outer_rows(sheet, index, inwards));
    let edges: Vec<[Vec<Row>; 2]> = sheets.iter().enumerate().map(edges).collect();
    let mut margins = Vec::new();
    for (index, sheet) in sheets.iter_mut().enumerate() {
        let nearby = index.saturating_sub(NEARBY)..(index + NEARBY + 1).min(edges.len());
        let others: Vec<&Row> =
            nearby.filter(|&at| at != index).flat_map(|at| edges[at].iter().flatten()).collect();
        let (mut margin, mut taken) = (Margin::default(), vec![false; sheet.spans.len()]);
        for edge in &edges[index] {
            let verdicts: Vec<_> = edge
                .iter()
                .map_while(|row| Some((row, running(row, &others, edges.len())?)))
                .collect();
            // A line that merely recurs, with no room between it and the body, is part of the body.
            let ends = |(row, number): &(&Row, Option<&Number>)| row.apart || number.is_some();
            let count = verdicts.iter().rposition(ends).map_or(0, |last| last + 1);
            for (row, number) in &verdicts[..count] {
                if !row.members.iter().any(|&member| std::mem::replace(&mut taken[member], true)) {
                    margin.rows.push(row.text.clone());
                    margin.number = margin.number.or(number.map(|number| number.printed.clone()));
                }
            }
        }
        // Slides and forms can consist of nothing but what recurs.
        let only_number = margin.rows.concat().chars().all(|letter| !letter.is_alphabetic());
        if taken.iter().all(|taken| *taken) && !only_number && margin.rows.len() > 1 {
            margin.rows.clear();
        } else {
            let mut taken = taken.into_iter();
            sheet.spans.retain(|_| taken.next() != Some(true));
        }
        margin.rows.append(&mut sheet.stamps);
        margins.push(margin);
    }
    margins
}

/// If the row is a running head or foot, the page's number in it, if any.
fn running<'a>(row: &'a Row, others: &[&Row], pages: usize) -> Option<Option<&'a Number>> {
    let twins = others.iter().filter(|other| {
        other.letters == row.letters && (other.baseline - row.baseline).abs() < 6.0
    });
    let recurs = row.letters.len() > 2 && twins.count() >= if pages > 4 { 2 } else { 1 };
    let runs = |number: &&Number| {
        let agrees = |other: &&&Row| {
            let like = |it: &Number| it.alone || other.letters == row.letters || number.alone;
            other.numbers.iter().any(|it| it.offset == number.offset && like(it))
        };
        let agreeing = others.iter().filter(agrees).count();
        match (recurs, row.letters.is_empty() && row.members.len() == 1) {
            (true, _) => agreeing >= 1,
            (_, true) => agreeing >= 1 || row.apart && pages == 1,
            _ => number.alone && row.apart && agreeing >= 2.min(pages - 1).max(1),
        }
    };
    let number = row.numbers.iter().find(runs);
    (recurs || number.is_some()).then_some(number)
}

/// From the top if `inwards` is 1, and from the bottom if it is -1.
fn outer_rows(sheet: &Sheet, index: usize, inwards: f64) -> Vec<Row> {
    let mut spans: Vec<(usize, &Span)> = sheet.spans.iter().enumerate().collect();
    spans.sort_by(|a, b| (a.1.baseline * inwards).total_cmp(&(b.1.baseline * inwards)));
    let rows: Vec<_> = spans.chunk_by(|a, b| a.1.level_with(b.1)).take(DEEPEST + 1).collect();
    let edge = if inwards > 0.0 { sheet.bounds.y0 } else { sheet.bounds.y1 };
    let row = |(at, row): (usize, &&[(usize, &Span)])| {
        let outer = row.first()?.1;
        if (outer.baseline - edge).abs() > 0.25 * sheet.bounds.height() || row.len() > 12 {
            return None;
        }
        let inner = rows.get(at + 1).and_then(|next| next.first());
        let mut row = row.to_vec();
        row.sort_by(|a, b| a.1.left.total_cmp(&b.1.left));
        let text = row.iter().map(|entry| &*entry.1.text).collect::<Vec<_>>().join(" ");
        Some(Row {
            members: row.iter().map(|entry| entry.0).collect(),
            letters: text.chars().filter(|letter| letter.is_alphabetic()).collect(),
            text,
            baseline: outer.baseline,
            apart: inner.is_none_or(|(_, inner)| {
                (inner.baseline - outer.baseline).abs() > 1.6 * outer.size.min(inner.size)
            }),
            numbers: row.iter().flat_map(|entry| numbers(&entry.1.text, index)).collect(),
        })
    };
    rows.iter().take(DEEPEST).enumerate().map_while(row).collect()
}

fn numbers(text: &str, index: usize) -> Vec<Number> {
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let number = |word: &&str| {
        let value = word.parse().ok().or_else(|| labels::roman_value(word))?;
        let offset = i64::from(value) - index as i64;
        Some(Number { printed: (*word).to_owned(), offset, alone: words.len() == 1 })
    };
    words.iter().filter_map(number).collect()
}
