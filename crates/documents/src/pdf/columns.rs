//! Reading order.
//!
//! A page is cut at the gutters between its columns of prose. Within a column the order of drawing
//! is kept, since it holds a formula or a table's cell together, unless it goes back up the page.

use super::spans::{Span, extent};

/// Whole lines, in reading order.
pub(super) type Column = Vec<Span>;

/// These keep the work in step with the number of spans.
const MOST_CUTS: usize = 6;
const MOST_BLOCKS: usize = 400;

pub(super) fn arrange(spans: Vec<Span>) -> Vec<Column> {
    let mut columns = Vec::new();
    cut(spans, 0, &mut columns);
    columns
}

/// A strip that no text crosses, between two baselines.
struct Gutter {
    x: f64,
    top: f64,
    bottom: f64,
    lines: usize,
}

fn cut(spans: Vec<Span>, depth: usize, columns: &mut Vec<Column>) {
    let Some(gutter) = (depth < MOST_CUTS).then(|| gutter(&spans)).flatten() else {
        columns.extend((!spans.is_empty()).then(|| lines(spans)));
        return;
    };
    let mut parts: [Vec<Span>; 4] = Default::default();
    for span in spans {
        let part = match () {
            () if span.baseline < gutter.top => 0,
            () if span.baseline > gutter.bottom => 3,
            () => 1 + usize::from(span.left >= gutter.x),
        };
        parts[part].push(span);
    }
    for part in parts {
        cut(part, depth + 1, columns);
    }
}

/// The gutter with the most lines of prose on both sides.
fn gutter(spans: &[Span]) -> Option<Gutter> {
    let mut starts: Vec<f64> = spans.iter().filter(|s| s.is_prose()).map(|s| s.left).collect();
    starts.sort_by(f64::total_cmp);
    let mut edges: Vec<&[f64]> =
        starts.chunk_by(|a, b| b - a < 1.0).filter(|edge| edge.len() >= 2).collect();
    edges.sort_by_key(|edge| std::cmp::Reverse(edge.len()));
    let mut downwards: Vec<&Span> = spans.iter().collect();
    downwards.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));

    let gutters = edges.iter().take(8).flat_map(|edge| {
        let x = edge[0] - 2.0;
        let bands = downwards.split(move |span| span.left < x && span.right > x);
        bands.filter_map(move |band| gutter_in(band, x))
    });
    gutters.max_by_key(|gutter| gutter.lines)
}

fn gutter_in(band: &[&Span], x: f64) -> Option<Gutter> {
    // Authors' names above the columns belong to neither.
    let (left, _) = extent(band.iter().copied());
    let fills = |span: &&Span| span.is_prose() && span.width() > 0.75 * (x - left);
    let first = band.iter().position(fills).unwrap_or(0);
    let gap = |pair: &[&Span]| pair[1].baseline - pair[0].baseline > 2.5 * pair[1].size;
    let band = &band[band.get(..=first)?.windows(2).rposition(gap).map_or(0, |at| at + 1)..];

    let (before, after): (Vec<&Span>, Vec<&Span>) =
        band.iter().filter(|span| span.is_prose()).partition(|span| span.left < x);
    let side_by_side = before.first()?.baseline < after.last()?.baseline + 1.0
        && after.first()?.baseline < before.last()?.baseline + 1.0;
    let enough = before.len().min(after.len()) >= 2 && before.len() + after.len() >= 6;
    (side_by_side && enough).then_some(Gutter {
        x,
        top: band.first()?.baseline,
        bottom: band.last()?.baseline,
        lines: before.len() + after.len(),
    })
}

fn lines(spans: Vec<Span>) -> Column {
    let mut blocks: Vec<Vec<Span>> = Vec::new();
    for span in spans {
        if let Some(block) = blocks.last_mut()
            && let Some(last) = block.last_mut()
        {
            if last.level_with(&span) && span.left > last.right - 2.0 * span.size {
                last.append(&span);
                continue;
            }
            let drop = (span.baseline - last.baseline) / span.size.max(last.size);
            let back_up = drop < 0.0 && span.is_prose() && span.left < last.left + span.size;
            if (-2.0..2.0).contains(&drop) && !back_up {
                block.push(span);
                continue;
            }
        }
        blocks.push(vec![span]);
    }
    if blocks.len() > MOST_BLOCKS {
        return blocks.concat();
    }
    // A block goes before the first one that it stands above.
    let mut placed: Vec<(f64, (f64, f64), Vec<Span>)> = Vec::new();
    for block in blocks {
        let top = block.iter().map(|line| line.baseline).fold(f64::MAX, f64::min);
        let bottom = block.iter().map(|line| line.baseline).fold(f64::MIN, f64::max);
        let (left, right) = extent(&block);
        let under = placed
            .iter()
            .position(|(top, sides, _)| bottom + 1.0 < *top && left < sides.1 && sides.0 < right);
        placed.insert(under.unwrap_or(placed.len()), (top, (left, right), block));
    }
    placed.into_iter().flat_map(|entry| entry.2).collect()
}
