//! The page numbers that a PDF declares.

use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::object::{self, Array, Dict, Name};

/// Empty if the PDF only counts its pages from 1, as many programs do whatever is printed.
pub(super) fn declared(pdf: &Pdf) -> Vec<Option<String>> {
    let catalog = pdf.xref().get::<Dict<'_>>(pdf.xref().root_id());
    let mut nodes = Vec::from_iter(catalog.and_then(|root| root.get::<Dict<'_>>(b"PageLabels")));
    let mut ranges: Vec<(usize, Dict<'_>)> = Vec::new();
    // Bounded, since a damaged tree can be a cycle.
    for _ in 0..=2 * pdf.pages().len() {
        let Some(node) = nodes.pop() else { break };
        if let Some(kids) = node.get::<Array<'_>>(b"Kids") {
            nodes.extend(kids.filter_iter::<Dict<'_>>());
        }
        if let Some(pairs) = node.get::<Array<'_>>(b"Nums") {
            let mut pairs = pairs.flex_iter();
            while let Some(start) = pairs.next::<u32>()
                && let Some(style) = pairs.next::<Dict<'_>>()
            {
                ranges.push((start as usize, style));
            }
        }
    }
    ranges.sort_by_key(|range| range.0);
    let label = |index: usize| {
        let (start, style) = ranges[..ranges.partition_point(|range| range.0 <= index)].last()?;
        label(style, u32::try_from(index - start).ok()?)
    };
    let labels: Vec<Option<String>> = (0..pdf.pages().len()).map(label).collect();
    let counts = labels.iter().zip(1..).all(|(label, n): (_, u32)| *label == Some(n.to_string()));
    if counts { Vec::new() } else { labels }
}

fn label(style: &Dict<'_>, within: u32) -> Option<String> {
    let value = style.get::<u32>(b"St").unwrap_or(1).checked_add(within)?;
    let letters = || {
        let letter = char::from(b'a' + ((value - 1) % 26) as u8);
        letter.to_string().repeat(value.div_ceil(26) as usize)
    };
    let number = match style.get::<Name<'_>>(b"S").as_ref().map(Name::as_str) {
        None => String::new(),
        Some(_) if !(1..4000).contains(&value) => value.to_string(),
        Some("r") => roman(value),
        Some("R") => roman(value).to_uppercase(),
        Some("a") => letters(),
        Some("A") => letters().to_uppercase(),
        Some(_) => value.to_string(),
    };
    let prefix = style.get::<object::String<'_>>(b"P");
    let prefix = prefix.map(|prefix| super::text_string(prefix.as_bytes())).unwrap_or_default();
    Some(super::glyphs::plain(prefix + &number)).filter(|label| !label.is_empty())
}

fn roman(mut value: u32) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut text = String::new();
    for (worth, letters) in values.into_iter().zip("m cm d cd c xc l xl x ix v iv i".split(' ')) {
        text += &letters.repeat((value / worth) as usize);
        value %= worth;
    }
    text
}

/// For the numerals that front matter uses.
pub(super) fn roman_value(word: &str) -> Option<u32> {
    let possible = word.chars().all(|letter| "ivxlIVXL".contains(letter));
    possible.then(|| (1..90).find(|&value| roman(value).eq_ignore_ascii_case(word))).flatten()
}
