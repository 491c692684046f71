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
    let found: Vec<(Margin, Vec<usize>)> = (0..edges.len()).map(|at| find(&edges, at)).collect();
    // Labels and tickets consist of nothing but what recurs. So does a stamped scan, but it has images.
    let all_margin = sheets
        .iter()
        .zip(&found)
        .all(|(sheet, (_, members))| !sheet.has_image && members.len() == sheet.spans.len());
    let take = |(sheet, (mut margin, members)): (&mut Sheet, (Margin, Vec<usize>))| {
        if all_margin {
            margin.rows.clear();
        } else {
            let mut indexes = 0..;
            sheet.spans.retain(|_| indexes.next().is_some_and(|at| !members.contains(&at)));
        }
        margin.rows.append(&mut sheet.stamps);
        margin
    };
    sheets.iter_mut().zip(found).map(take).collect()
}

/// One page's margin, and the spans that make it up.
fn find(edges: &[[Vec<Row>; 2]], index: usize) -> (Margin, Vec<usize>) {
    let nearby = index.saturating_sub(NEARBY)..(index + NEARBY + 1).min(edges.len());
    let others: Vec<&Row> =
        nearby.filter(|&at| at != index).flat_map(|at| edges[at].iter().flatten()).collect();
    let mut taken: Vec<Running<'_>> = Vec::new();
    for edge in &edges[index] {
        let mut rows: Vec<_> =
            edge.iter().map_while(|row| running(row, &others, edges.len())).collect();
        // A line that merely recurs, with no room between it and the body, is part of the body.
        let last = rows.iter().rposition(|it| it.row.apart || it.number.is_some());
        rows.truncate(last.map_or(0, |last| last + 1));
        // On a page with few rows, both edges reach the same ones.
        rows.retain(|it| !taken.iter().any(|other| other.row.members == it.row.members));
        taken.append(&mut rows);
    }
    taken.sort_by(|a, b| a.row.baseline.total_cmp(&b.row.baseline));
    // Where a volume's numbers are printed beside the paper's own, it is the volume's that are cited.
    let numbers = taken.iter().filter_map(|it| it.number);
    let best = numbers.clone().map(|(_, agreeing)| agreeing).max().unwrap_or(0);
    let number = numbers.filter(|it| 2 * it.1 >= best).max_by_key(|(number, _)| number.offset);
    let margin = Margin {
        rows: taken.iter().map(|it| it.row.text.clone()).collect(),
        number: number.map(|(number, _)| number.printed.clone()),
    };
    (margin, taken.iter().flat_map(|it| it.row.members.iter().copied()).collect())
}

/// A running head or foot.
struct Running<'a> {
    row: &'a Row,
    /// The page's number, and how many rows nearby agree with it.
    number: Option<(&'a Number, usize)>,
}

fn running<'a>(row: &'a Row, others: &[&Row], pages: usize) -> Option<Running<'a>> {
    let level = |other: &Row| (other.baseline - row.baseline).abs() < 8.0;
    let twins = others.iter().filter(|other| other.letters == row.letters && level(other));
    let recurs = row.letters.len() > 2 && twins.count() >= if pages > 4 { 2 } else { 1 };
    // A chapter's first page has its number at the foot, wherever the others have theirs.
    let bare = row.members.len() == 1 && row.numbers.iter().all(|number| number.alone);
    let agreeing = |number: &'a Number| {
        let agrees = |other: &Row| other.numbers.iter().any(|it| it.offset == number.offset);
        (number, others.iter().filter(|other| (bare || level(other)) && agrees(other)).count())
    };
    let runs = |&(number, agreeing): &(&Number, usize)| match (recurs, bare) {
        (true, _) => agreeing >= 1,
        (_, true) => agreeing >= 1 || row.apart && pages == 1,
        _ => number.alone && row.apart && agreeing >= (pages - 1).clamp(1, 2),
    };
    let number = row.numbers.iter().map(agreeing).filter(runs).max_by_key(|found| found.1);
    (recurs || number.is_some()).then_some(Running { row, number })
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
