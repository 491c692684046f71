//! Changing a passage, which is named by the text that was shown of it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::layout::Layout;
use super::line::{Leaf, Line, Origin, Span};
use super::package::Package;
use super::refusal::refuse_controls;
use super::rewrite::{Cut, Rewriter};
use super::words::{LineChange, after_prefix, differences, line_changes, mark_at, tokens};
use super::xml::Node;
use super::{Refusal, Revision};

const MAX_CHANGED: usize = 1 << 20;

/// Text as [`text`](super::text) gives it, and what takes its place.
#[derive(Debug, Clone, Copy)]
pub struct Passage<'a> {
    pub old: &'a str,
    pub new: &'a str,
    /// Without this, `old` must occur once.
    pub everywhere: bool,
}

/// The document with the passage changed, as a tracked change if there is a `revision`.
pub fn edit(
    bytes: &[u8],
    passage: Passage,
    revision: Option<Revision>,
) -> Result<Vec<u8>, Refusal> {
    let package = Package::open(bytes)?;
    let layout = Layout::of(&package);
    let mut rewriter = Rewriter::new(&layout, revision);
    for (lines, text) in regions(&layout, passage)? {
        let old: Vec<_> = layout.lines[lines.clone()].iter().map(|it| it.text.as_str()).collect();
        let new: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        for change in line_changes(&old, &new) {
            match change {
                LineChange::Changed(at, new) => {
                    change_line(&mut rewriter, &layout.lines[lines.start + at], new)?;
                }
                LineChange::Removed(at) => {
                    remove_line(&mut rewriter, &layout.lines[lines.start + at])?;
                }
                LineChange::Added(at, new) => {
                    add_line(&mut rewriter, &layout.lines, lines.start + at, at == 0, new)?;
                }
            }
        }
    }
    rewriter.save()
}

/// The runs of whole lines that the passage is in, each with its new text.
fn regions(layout: &Layout, passage: Passage) -> Result<Vec<(Range<usize>, String)>, Refusal> {
    let old = passage.old.replace("\r\n", "\n").replace('\u{a0}', " ");
    let new = passage.new.replace("\r\n", "\n");
    refuse_controls(&new)?;
    if old.is_empty() {
        return Err(Refusal::NotFound);
    }
    let text = layout.text();
    let found: Vec<usize> = text.match_indices(&old).map(|(at, _)| at).collect();
    match found.len() {
        0 => return Err(Refusal::NotFound),
        times @ 2.. if !passage.everywhere => return Err(Refusal::Ambiguous(times)),
        times if times.saturating_mul(old.len().max(new.len())) > MAX_CHANGED => {
            return Err(Refusal::TooLong);
        }
        _ => {}
    }
    let starts: Vec<usize> =
        [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let line_of = |at| starts.partition_point(|start| *start <= at).min(layout.lines.len()) - 1;
    let mut runs: Vec<Range<usize>> = Vec::new();
    for at in found {
        let lines = line_of(at)..line_of(at + old.len()) + 1;
        match runs.last_mut() {
            Some(last) if lines.start < last.end => last.end = lines.end,
            _ => runs.push(lines),
        }
    }
    let changed = |run: &Range<usize>| text[starts[run.start]..starts[run.end]].replace(&old, &new);
    Ok(runs.into_iter().map(|run| (run.clone(), changed(&run))).collect())
}

fn change_line<'a>(rewriter: &mut Rewriter<'a>, line: &Line<'a>, new: &str) -> Result<(), Refusal> {
    let (head, old) = line.text.split_at(line.prefix.end);
    let (label, prefix) = head.split_at(line.prefix.start);
    let new = new.strip_prefix(head).or_else(|| after_prefix(prefix, new.strip_prefix(label)?));
    let new = new.ok_or_else(|| Refusal::RemovesMark(head.trim().into()))?;
    let mut changes: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (from, to) in differences(old, new) {
        let from = from.start + head.len()..from.end + head.len();
        // A phrase that is reworded is one change, and not one for each word.
        let joins = |last: &Range<usize>| {
            &line.text[last.end..from.start] == " "
                && (spans_in(line, &(last.start..from.end)).count() == 1
                    || spans_in(line, last).any(|it| matches!(it.origin, Origin::Mark { .. })))
        };
        match changes.last_mut() {
            Some(last) if joins(&last.0) => {
                (last.0.end, last.1.end) = (from.end, to.end);
            }
            _ => changes.push((from, to)),
        }
    }
    let changes: Vec<_> = changes.into_iter().map(|(from, to)| (from, &new[to])).collect();
    apply(rewriter, line, &changes)
}

fn spans_in<'l, 'a>(
    line: &'l Line<'a>,
    range: &Range<usize>,
) -> impl Iterator<Item = &'l Span<'a>> {
    let first = line.spans.partition_point(|span| span.shown.end <= range.start);
    let spans = line.spans[first..].iter().take_while(|span| span.shown.start < range.end);
    spans.filter(|span| !span.shown.is_empty() && !range.is_empty())
}

/// Each change is a stretch of the line, and the words that take its place.
fn apply<'a>(
    rewriter: &mut Rewriter<'a>,
    line: &Line<'a>,
    changes: &[(Range<usize>, &str)],
) -> Result<(), Refusal> {
    let mut cuts: BTreeMap<usize, (&Span, Vec<Cut>)> = BTreeMap::new();
    for (range, typed) in changes {
        let typed = plain(line, typed)?;
        check_removal(line, range, changes)?;
        let gone: Vec<_> = spans_in(line, range).filter(|span| leaf_of(span).is_some()).collect();
        let wrapped: Vec<_> = spans_in(line, range)
            .filter_map(|span| match &span.origin {
                Origin::Mark { wraps, .. } => Some(wraps),
                _ => None,
            })
            .collect();
        // New words follow those that they replace and look like the first of them, but they do not
        // go into a link or struck text whose marks go.
        let is_bare = |span: &&Span| !wrapped.iter().any(|it| it.contains(&span.shown.start));
        let is_text = |span: &&Span| matches!(span.origin, Origin::Text(..)) && is_bare(span);
        let near = range.start.saturating_sub(1)..range.end + 1;
        let host = gone.iter().copied().rfind(is_bare);
        let beside = spans_in(line, &near).find(is_text).filter(|_| host.is_none());
        let model = gone.iter().copied().find(is_text).or(beside);
        let mut runs = rewriter.runs(line, model.map(|span| &span.origin), &typed);
        let beside = beside.filter(|_| !runs.is_empty());
        for span in gone.iter().copied().chain(beside) {
            let count = |to: usize| {
                let to = to.clamp(span.shown.start, span.shown.end);
                line.text[span.shown.start..to].chars().count()
            };
            let is_host = host.or(beside).is_some_and(|host| std::ptr::eq(span, host));
            let runs = if is_host { std::mem::take(&mut runs) } else { Vec::new() };
            let cut = Cut { gone: count(range.start)..count(range.end), runs };
            cuts.entry(span.shown.start).or_insert((span, Vec::new())).1.push(cut);
        }
        insert_between(rewriter, line, range.end, runs)?;
    }
    for (span, cuts) in cuts.into_values() {
        if let Some(leaf) = leaf_of(span) {
            rewriter.cut(line.part, leaf, matches!(span.origin, Origin::Text(..)), cuts);
        }
    }
    Ok(())
}

fn leaf_of<'a>(span: &Span<'a>) -> Option<Leaf<'a>> {
    match span.origin {
        Origin::Text(leaf, _) | Origin::Object(leaf) => Some(leaf),
        _ => None,
    }
}

/// New words that touch no old ones, as in an empty cell or after a link that ends a paragraph.
fn insert_between<'a>(
    rewriter: &mut Rewriter<'a>,
    line: &Line<'a>,
    at: usize,
    runs: Vec<(String, String)>,
) -> Result<(), Refusal> {
    if runs.is_empty() {
        return Ok(());
    }
    let before = line.spans.iter().rev().find(|span| span.shown.end == at);
    match before.map(|span| &span.origin) {
        Some(Origin::Start(paragraph)) => rewriter.insert_first(line.part, paragraph, runs),
        Some(Origin::Mark { after: Some(node), .. } | Origin::Fixed(node)) => {
            rewriter.insert_after(line.part, node, runs);
        }
        Some(Origin::Object(leaf)) => rewriter.insert_after(line.part, leaf.run, runs),
        _ => return Err(Refusal::ChangesStructure),
    }
    Ok(())
}

/// The words as Word is to hold them. A mark among them would be read back as what it is not.
fn plain(line: &Line, typed: &str) -> Result<String, Refusal> {
    let is_row = line.paragraph.is_none();
    let is_barred = |token: &&str| match token.trim() {
        "<br>" => false,
        "|" | "¦" => is_row,
        _ => mark_at(token).is_some(),
    };
    match tokens(typed).into_iter().find(is_barred) {
        Some(mark) => Err(Refusal::AddsMark(mark.trim().into())),
        None => Ok(typed.replace("<br>", "\n")),
    }
}

fn check_removal(
    line: &Line,
    range: &Range<usize>,
    changes: &[(Range<usize>, &str)],
) -> Result<(), Refusal> {
    let goes = |shown: &Range<usize>| {
        changes.iter().any(|(range, _)| range.start <= shown.start && shown.end <= range.end)
    };
    let refuse = |shown: Range<usize>| Err(Refusal::RemovesMark(line.text[shown].trim().into()));
    let mut covered = range.start;
    for span in spans_in(line, range) {
        if span.shown.start > covered {
            return refuse(covered..span.shown.start);
        }
        covered = span.shown.end;
        let may_go = match &span.origin {
            Origin::Start(_) | Origin::Text(..) => true,
            Origin::Object(_) => goes(&span.shown),
            Origin::Mark { wraps, .. } => goes(&span.shown) && (wraps.is_empty() || goes(wraps)),
            Origin::Fixed(_) => false,
        };
        if !may_go {
            return refuse(span.shown.clone());
        }
    }
    if covered < range.end { refuse(covered..range.end) } else { Ok(()) }
}

/// The first line of a note stands for the note, which goes only with its anchor.
fn opens_note(line: &Line) -> bool {
    line.text[..line.prefix.start].contains("]:")
}

fn remove_line<'a>(rewriter: &mut Rewriter<'a>, line: &Line<'a>) -> Result<(), Refusal> {
    let paragraph =
        line.paragraph.filter(|_| !opens_note(line)).ok_or(Refusal::ChangesStructure)?;
    apply(rewriter, line, &[(line.prefix.end..line.text.len(), "")])?;
    if can_go(paragraph, line.story) {
        rewriter.remove_paragraph(line.part, paragraph);
    }
    Ok(())
}

/// A paragraph is only emptied if it holds a section's settings, a text box or one end of something.
fn can_go(paragraph: &Node, story: &Node) -> bool {
    let count = |name| paragraph.find(name).len();
    let ends = paragraph.find("fldChar");
    let fields = |kind| ends.iter().filter(|it| it.attribute("fldCharType") == Some(kind)).count();
    let is_last = story.find("p").last().is_some_and(|last| std::ptr::eq(*last, paragraph));
    count("sectPr") + count("txbxContent") + count("commentRangeStart") + count("commentRangeEnd")
        == 0
        && count("bookmarkStart") == count("bookmarkEnd")
        && fields("begin") == fields("end")
        && !(is_last && story.name != "document")
}

/// A new paragraph looks like the nearest one with the same kind of heading mark or list number.
fn add_line<'a>(
    rewriter: &mut Rewriter<'a>,
    lines: &[Line<'a>],
    at: usize,
    leads: bool,
    new: &str,
) -> Result<(), Refusal> {
    let (before, after) = (at.checked_sub(1).and_then(|at| lines.get(at)), lines.get(at));
    let mut sides = [before.map(|line| (line, true)), after.map(|line| (line, false))];
    if leads {
        sides.reverse();
    }
    let story = sides.iter().flatten().next().map(|(line, _)| line.story);
    let is_fit = |line: &Line| {
        line.paragraph.is_some() && story.is_some_and(|story| std::ptr::eq(line.story, story))
    };
    let side =
        sides.into_iter().flatten().find(|(it, after)| is_fit(it) && (*after || !opens_note(it)));
    let (beside, follows) =
        side.filter(|_| !new.starts_with("| ")).ok_or(Refusal::ChangesStructure)?;
    let label = if opens_note(beside) { "    " } else { &beside.text[..beside.prefix.start] };
    let new = new.strip_prefix(label).unwrap_or(new);

    let mut near: Vec<_> = lines.iter().enumerate().filter(|(_, line)| is_fit(line)).collect();
    near.sort_by_key(|(index, line)| (line.prefix.is_empty(), (2 * index + 1).abs_diff(2 * at)));
    let fitting = near.into_iter().find_map(|(_, line)| {
        Some((Some(line), after_prefix(&line.text[line.prefix.clone()], new)?))
    });
    let (model, words) = fitting.unwrap_or((None, new));
    if let Some((hashes, _)) = words.split_once("# ").filter(|it| it.0.bytes().all(|c| c == b'#')) {
        return Err(Refusal::AddsMark(format!("{hashes}#")));
    }
    let runs = rewriter.runs(model.unwrap_or(beside), None, &plain(beside, words)?);
    let runs =
        runs.into_iter().map(|(format, text)| (model.map_or(String::new(), |_| format), text));
    let node = beside.paragraph.ok_or(Refusal::ChangesStructure)?;
    let at = if follows { node.range.end } else { node.range.start };
    rewriter.add_paragraph(beside.part, at, model.and_then(|it| it.paragraph), runs.collect());
    Ok(())
}
