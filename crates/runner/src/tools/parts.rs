//! Long text in parts, each ending with how much has been read and how to go on.

use std::fmt::Write;
use std::ops::RangeInclusive;

use crewbook_folder::document::{ALL_PAGES, Paged, Reader};
use crewbook_folder::journal::{Reading, Unit};
use crewbook_folder::text;
use crewbook_gate::input::Selection;
use serde_json::{Value, json};

use super::pages::{content, heading};

#[derive(Debug, Clone, Copy)]
pub(super) struct Style {
    pub(super) tokens: u64,
    /// Small models copy line numbers into what they write.
    pub(super) numbered: bool,
}

pub(super) struct Part {
    pub(super) text: String,
    pub(super) reading: Reading,
    /// The fields that read on from where it ends.
    pub(super) rest: Option<Value>,
}

pub(super) fn part(
    source: &str,
    reader: Reader,
    selection: &Selection,
    style: Style,
) -> Result<Part, String> {
    let mut headings = Vec::new();
    let (unit, wanted, encoding, items): (_, _, _, Box<dyn Iterator<Item = String>>) = match reader
    {
        Reader::Pages(Paged { pages: all, unrecognised }) => {
            let (first, last) = pages(selection.pages.as_ref())?.into_inner();
            // The next part recognises more.
            let waiting = unrecognised.into_iter().find(|number| *number > first);
            let last = waiting.map_or(last, |number| last.min(number - 1));
            headings.extend((1..).zip(&all).map(|(number, page)| heading(number, page)));
            (Unit::Pages, first..=last, None, Box::new(all.into_iter().map(|page| content(&page))))
        }
        Reader::Lines { lines, encoding } => {
            let first = selection.offset.unwrap_or(1).max(1);
            let last = first.saturating_add(selection.limit.unwrap_or(2000).max(1) - 1);
            (Unit::Lines, first..=last, encoding, lines)
        }
    };
    let first = *wanted.start();
    let mut total = 0;
    let mut items = items.inspect(|_| total += 1).fuse();

    let (mut shown, mut room, mut last, mut column) =
        (String::new(), style.tokens, first - 1, None);
    for (number, item) in (first..=*wanted.end()).zip(items.by_ref().skip(first - 1)) {
        let skipped = if number == first { selection.column.unwrap_or(0) } else { 0 };
        let item = item.char_indices().nth(skipped).map_or("", |(at, _)| &item[at..]);
        let fits = text::within_tokens(item, room);
        if number > first && (fits.len() < item.len() || room == 0) {
            break;
        }
        let _ = match unit {
            Unit::Pages if item.is_empty() => writeln!(shown, "{}", headings[number - 1]),
            Unit::Pages => writeln!(shown, "{}\n{fits}", headings[number - 1]),
            Unit::Lines if style.numbered => writeln!(shown, "{number}\t{fits}"),
            Unit::Lines => writeln!(shown, "{fits}"),
        };
        if fits.len() < item.len() {
            column = Some(skipped + fits.chars().count());
            break;
        }
        let label = headings.get(number - 1).map_or(2, |heading| text::tokens(heading));
        (room, last) = (room.saturating_sub(text::tokens(item) + label), number);
    }

    items.for_each(drop);
    if first > total.max(1) {
        return Err(format!("{source} has only {total} {unit}."));
    }

    let mut next = match unit {
        Unit::Lines => json!({ "offset": last + 1 }),
        Unit::Pages => json!({ "pages": format!("{}-{total}", last + 1) }),
    };
    let _ = match column {
        Some(column) => {
            next["column"] = column.into();
            write!(
                shown,
                "[{source}: only part of number {first} of its {total} {unit}. Go on with {next}]"
            )
        }
        None if total == 0 => write!(shown, "[{source} is empty]"),
        None if last < total => {
            write!(shown, "[{source}: {unit} {first}-{last} of {total}. Go on with {next}]")
        }
        None => write!(shown, "[{source}: {unit} {first}-{last} of {total}, to the end]"),
    };
    if let Some(encoding) = encoding {
        let _ = write!(shown, " [Its encoding seems to be {encoding}, which Write and Edit keep.]");
    }
    Ok(Part {
        text: shown,
        reading: Reading { source: source.to_owned(), unit, first, last, total, copy: None },
        rest: (last < total).then_some(next),
    })
}

/// `3`, `"3"`, `"3-7"` or `"3-"`.
pub(super) fn pages(typed: Option<&Value>) -> Result<RangeInclusive<usize>, String> {
    let Some(typed) = typed else { return Ok(ALL_PAGES) };
    let typed = typed.as_str().map_or_else(|| typed.to_string(), str::to_owned);
    let (first, last) = typed.split_once(['-', '–']).unwrap_or((&typed, &typed));
    let last = if last.trim().is_empty() { Ok(usize::MAX) } else { last.trim().parse() };
    match (first.trim().parse(), last) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => {
            Err("Give pages as one number or one range, counted from 1: \"3\" or \"3-7\"."
                .to_owned())
        }
    }
}

#[cfg(test)]
mod tests {
    use crewbook_folder::document::{Extracted, Page};

    use super::*;

    #[test]
    fn following_the_parts_reads_everything_once() {
        let items = ["short".to_owned(), "é🦀x".repeat(40), String::new(), "last".repeat(20)];
        let pages = items.clone().map(|body| Page { body, ..Page::default() }).into();
        let paged = Paged { pages, unrecognised: vec![4] };
        for document in [Extracted::Text(items.join("\n")), Extracted::Pages(paged)] {
            let (mut next, mut read) = (Some(json!({})), String::new());
            while let Some(fields) = next {
                let style = Style { tokens: 25, numbered: false };
                let Part { text, rest, .. } = part(
                    "a",
                    document.clone().into(),
                    &serde_json::from_value(fields).unwrap(),
                    style,
                )
                .unwrap();
                read.extend(text.lines().filter(|line| !line.starts_with('[')));
                next = rest;
            }
            assert_eq!(read, items.concat());
        }
    }
}
