//! Finds quotations in Markdown, and the citations that follow them.

use std::ops::RangeInclusive;

use crewbook_folder::markdown::{self, Part};
use crewbook_folder::text;

/// Fewer words in quotation marks are a term or a title.
const MIN_WORDS: usize = 3;

#[derive(Debug, PartialEq)]
pub(super) struct Quotation {
    pub(super) words: String,
    /// What stands in the brackets or after the dash.
    pub(super) citation: String,
}

/// The quotations in Markdown that a citation follows: in quotation marks, as a block quote or in a table.
pub(super) fn quotations(markdown: &str) -> Vec<Quotation> {
    let parts = markdown::parts(markdown.split_inclusive('\n')).into_iter();
    let prose: String =
        parts.map(|(part, line)| if part == Part::Prose { line } else { "\n" }).collect();
    // A block quote's source may follow after a blank line.
    let prose = prose.replace("\n\n—", "\n—").replace("\n>\n", "\n");
    let mut found = Vec::new();
    for paragraph in prose.split("\n\n") {
        let lines = || paragraph.lines().map(str::trim);
        found.extend(in_table(lines()));
        let mut rest = &*lines()
            .map(|line| line.trim_start_matches(['>', ' ']))
            .collect::<Vec<_>>()
            .join("\n");
        let (whole, before) = (rest, found.len());
        while let Some((words, after)) = next_quoted(rest) {
            found.extend(
                citation(after).map(|citation| Quotation { words: words.to_owned(), citation }),
            );
            rest = after;
        }
        if found.len() == before && lines().next().is_some_and(|line| line.starts_with('>')) {
            let last_line = whole.rfind('\n').filter(|at| citation(&whole[*at..]).is_some());
            let closing = whole
                .rfind(['(', '['])
                .filter(|_| whole.trim_end_matches('.').ends_with([')', ']']));
            let (words, after) =
                whole.split_at(last_line.or(whole.rfind(" [")).or(closing).unwrap_or(0));
            found.extend(
                citation(after).map(|citation| Quotation { words: words.to_owned(), citation }),
            );
        }
    }
    found.retain(|quotation| {
        quotation.words.split_whitespace().count() >= MIN_WORDS
            || (!quotation.words.is_ascii() && quotation.words.len() > 24)
    });
    found
}

/// Those of a table that has a column for quotations and one for their sources.
fn in_table<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Quotation> {
    let cells = |line: &'a str| Vec::from_iter(line.split('|').map(str::trim));
    let mut rows = lines.filter(|line| line.starts_with('|') && !line.contains("\\|")).map(cells);
    let head: Vec<String> = rows.next().into_iter().flatten().map(text::slug).collect();
    let column = |names: &[&str]| head.iter().position(|name| names.contains(&name.as_str()));
    let (Some(quoted), Some(source)) =
        (column(&["quotation", "quote"]), column(&["source", "citation"]))
    else {
        return Vec::new();
    };
    let quotation = |row: Vec<&str>| {
        let words = *row.get(quoted)?;
        let page = column(&["page"]).and_then(|at| row.get(at)).map(|page| format!(", p. {page}"));
        Some(Quotation {
            words: next_quoted(words).map_or(words, |(words, _)| words).to_owned(),
            citation: format!("{}{}", row.get(source)?, page.unwrap_or_default()),
        })
    };
    rows.filter_map(quotation).collect()
}

/// The first words in quotation marks, and the text after them. A mark right after a letter or a
/// digit opens nothing, and an apostrophe inside a word closes nothing.
fn next_quoted(text: &str) -> Option<(&str, &str)> {
    let mut marks = text.match_indices(['"', '“', '„', '«', '‘']);
    let (at, mark) = marks.find(|(at, mark)| {
        *mark != "\"" || !text[..*at].ends_with(|c: char| c.is_ascii_alphanumeric())
    })?;
    let opened = &text[at + mark.len()..];
    let closers: &[char] = if mark == "‘" { &['’'] } else { &['"', '”', '“', '»'] };
    let mut ends =
        opened.match_indices(closers).map(|(at, mark)| (&opened[..at], &opened[at + mark.len()..]));
    ends.find(|(_, after)| mark != "‘" || !after.starts_with(char::is_alphanumeric))
}

/// The citation at the start of `text`: `(…)`, `[…]`, a link, or the rest of the line after a dash.
fn citation(text: &str) -> Option<String> {
    let text =
        text.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '.' | ',' | '*' | '_'));
    if let Some(rest) = ["—", "–", "--"].iter().find_map(|dash| text.strip_prefix(dash)) {
        return rest.lines().next().map(str::to_owned);
    }
    let mut depth = 0;
    let end = text.char_indices().take(400).find(|&(at, c)| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        depth <= 0 && !text[at..].starts_with("](")
    });
    end.filter(|(at, _)| *at > 0).map(|(at, _)| text[1..at].replace('\n', " "))
}

/// `p. 3`, `pp. 3-4`, `page 3` or `#page=3`.
pub(super) fn page_range(citation: &str) -> Option<RangeInclusive<usize>> {
    let lower = citation.to_lowercase();
    let starts =
        lower.match_indices('p').filter(|(at, _)| !lower[..*at].ends_with(char::is_alphanumeric));
    starts.into_iter().find_map(|(at, _)| {
        let rest = ["pages", "page", "pp", "pg", "p"]
            .iter()
            .find_map(|word| lower[at..].strip_prefix(word))?;
        let rest = rest.trim_start_matches(['.', ' ', '=', '\u{a0}']);
        let range = rest.split(|c: char| !c.is_ascii_digit() && !matches!(c, '-' | '–')).next()?;
        let mut numbers = range.split(['-', '–']).map(str::parse::<usize>);
        let first = numbers.next()?.ok()?;
        Some(first..=numbers.next().and_then(Result::ok).unwrap_or(first))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotations_are_found_as_people_write_them() {
        for markdown in [
            "A \"term\" and \"one two three\" (a.pdf, p. 3).",
            "“one two\nthree.” [a.pdf p.3]",
            "\"one two three\" ([the report](a.pdf#page=3))",
            "> one two three\n> — a.pdf, page 3",
            "A 12\" pipe, and ‘one two three’ (a.pdf, p. 3)",
            "> one two three\n\n— a.pdf, p. 3",
            "> one two three (a.pdf, pp. 3–4)",
            "| Finding | Quotation | Source |\n|-|-|-|\n| x | \"one two three\" | a.pdf, p. 3 |",
            "| Source | Page | Quote |\n|-|-|-|\n| a.pdf | 3 | one two three |",
            "```\n\"not a quotation\" (b.pdf)\n```\n\n- *\"one two three\"* (a.pdf, p. 3)",
        ] {
            let [found] = &quotations(markdown)[..] else { panic!("{markdown}") };
            assert_eq!(crewbook_folder::text::slug(&found.words), "one-two-three");
            assert!(found.citation.contains("a.pdf"));
            assert_eq!(*page_range(&found.citation).unwrap().start(), 3);
        }
    }
}
