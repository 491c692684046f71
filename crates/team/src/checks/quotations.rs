//! A check that needs no model: each quotation occurs in the source, and on the page, that it cites.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;

use crewbook_folder::document::Document;
use crewbook_folder::run::Source;
use crewbook_folder::{RelPath, Result, blobs, text};
use crewbook_gate::{Map, Place};
use unicode_normalization::UnicodeNormalization;

use crate::finish::Findings;
use crate::{Assignment, mentions};

/// Fewer words in quotation marks are a term or a title.
const MIN_WORDS: usize = 3;

#[derive(Debug, PartialEq)]
struct Quotation {
    words: String,
    /// What stands in the brackets or after the dash.
    citation: String,
}

/// Checks the summary, and the quotations that the task added to prose files.
pub(crate) fn check(assignment: &Assignment, summary: &str, findings: &mut Findings) -> Result<()> {
    let map = &assignment.office.map;
    let (changes, read): (_, Vec<Source>) = assignment.with_run(|run| {
        Ok((
            run.changes(&[assignment.task]),
            run.tasks.iter().flat_map(|task| task.sources.clone()).collect(),
        ))
    })?;
    let mut found: Vec<(RelPath, Quotation)> =
        quotations(summary).into_iter().map(|q| (RelPath::default(), q)).collect();
    for change in changes.iter().filter(|change| is_prose(&change.path)) {
        let [old, new] = [change.before, change.after].map(|version| {
            quotations(
                &version.and_then(|v| text::decode(&v.bytes(&map.project)?)).unwrap_or_default(),
            )
        });
        found.extend(
            new.into_iter()
                .filter(|quotation| !old.contains(quotation))
                .map(|q| (change.path.clone(), q)),
        );
    }

    let mut sources: HashMap<String, Result<Pages, String>> = HashMap::new();
    let (mut verified, mut unverified) = (0, 0);
    for (file, Quotation { words, citation }) in &found {
        let (name, pages) = match cited(map, file, citation, &read) {
            None => continue,
            Some(Cited::Unfetched) => {
                unverified += 1;
                continue;
            }
            Some(Cited::Missing(name)) => {
                (name, &Err("there is no such file in the project".to_owned()))
            }
            Some(Cited::File(path)) => {
                let open = || {
                    Document::open(&map.project, &path)
                        .map(Pages::from)
                        .map_err(|error| error.message)
                };
                (path.to_string(), &*sources.entry(path.to_string()).or_insert_with(open))
            }
            Some(Cited::Web(source, document)) => {
                (source.clone(), &*sources.entry(source).or_insert(Ok(document.into())))
            }
        };
        match pages
            .as_ref()
            .map_err(String::clone)
            .and_then(|pages| pages.hold(words, page_range(citation)))
        {
            Ok(()) => verified += 1,
            Err(why) if findings.objections.len() < 10 => {
                findings.objections.push(format!(
                    "the quotation \"{}\" cites {name}, but {why}",
                    text::headline(words, 80)
                ));
            }
            Err(_) => {}
        }
    }
    findings.notes.extend(
        (verified > 0)
            .then(|| format!("{} found in the sources cited", text::count(verified, "quotation"))),
    );
    findings.notes.extend((unverified > 0).then(|| {
        format!("{} unverified, as the page was not fetched", text::count(unverified, "quotation"))
    }));
    Ok(())
}

fn is_prose(path: &RelPath) -> bool {
    path.as_ref().extension().is_some_and(|found| {
        ["md", "markdown", "txt", "rst"].iter().any(|e| found.eq_ignore_ascii_case(e))
    })
}

enum Cited {
    File(RelPath),
    Missing(String),
    Web(String, Document),
    Unfetched,
}

/// `None` if the citation names no file or address, as `(Smith, 2020)` does not.
fn cited(map: &Map, file: &RelPath, citation: &str, read: &[Source]) -> Option<Cited> {
    let mut words = citation.split([' ', '(', ')', '<', '>']);
    if let Some(url) =
        words.find(|word| word.starts_with("http://") || word.starts_with("https://"))
    {
        let bare = |url: &str| {
            url.split('#').next().unwrap_or(url).trim_end_matches(['/', ',', '.', ';']).to_owned()
        };
        let copy = read
            .iter()
            .rev()
            .filter(|source| bare(&source.name) == bare(url))
            .find_map(|source| source.copy);
        let document =
            copy.and_then(|copy| serde_json::from_slice(&blobs::get(&map.project, copy)?).ok());
        return Some(document.map_or(Cited::Unfetched, |document| Cited::Web(bare(url), document)));
    }
    let names = mentions::files(&citation.replace("%20", " "), &map.project);
    let folder = file.as_ref().parent().unwrap_or(Path::new(""));
    let find = |name: &String| {
        let by_name = read
            .iter()
            .map(|source| Path::new(&source.name))
            .filter(|source| source.ends_with(name));
        let candidates = [Path::new(name).to_owned(), folder.join(name)]
            .into_iter()
            .chain(by_name.map(Path::to_owned));
        candidates.map(|path| map.place(path)).find_map(|place| match place {
            Place::Inside(path) if map.project.path(&path).is_file() => Some(path),
            _ => None,
        })
    };
    names
        .iter()
        .find_map(find)
        .map(Cited::File)
        .or_else(|| names.into_iter().next().map(Cited::Missing))
}

/// `p. 3`, `pp. 3-4`, `page 3` or `#page=3`.
fn page_range(citation: &str) -> Option<RangeInclusive<usize>> {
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

/// A source's letters and digits, and where each page starts among them.
struct Pages {
    text: String,
    starts: Vec<usize>,
}

impl From<Document> for Pages {
    fn from(document: Document) -> Self {
        let pages = match document {
            Document::Text(text) => return Self { text: essence(&text), starts: Vec::new() },
            Document::Pages(pages) => pages,
        };
        let mut all = Self { text: String::new(), starts: Vec::new() };
        for page in pages {
            all.starts.push(all.text.len());
            all.text.push_str(&essence(&page));
        }
        all
    }
}

impl Pages {
    /// An ellipsis or a bracketed insertion splits a quotation into pieces, which must come in order.
    fn hold(&self, words: &str, cited: Option<RangeInclusive<usize>>) -> Result<(), String> {
        let words = words.replace("...", "…");
        let outside_brackets =
            words.split('[').enumerate().map(|(at, part)| match part.split_once(']') {
                Some((_, rest)) if at > 0 => rest,
                _ => part,
            });
        let pieces: Vec<String> = outside_brackets
            .flat_map(|part| part.split('…'))
            .map(essence)
            .filter(|p| !p.is_empty())
            .collect();
        let Some((first, rest)) = pieces.split_first() else { return Ok(()) };
        let follows = |from: usize| {
            rest.iter()
                .try_fold(from, |at, piece| Some(at + self.text[at..].find(piece)? + piece.len()))
        };
        let starts = self
            .text
            .match_indices(first)
            .map(|(at, _)| at)
            .take_while(|at| follows(at + first.len()).is_some());
        let pages: Vec<usize> =
            starts.map(|at| self.starts.partition_point(|start| *start <= at)).collect();
        match (pages.first(), cited.filter(|_| !self.starts.is_empty())) {
            (None, _) => Err("those words are not in it".to_owned()),
            (Some(page), Some(cited)) if !pages.iter().any(|page| cited.contains(page)) => {
                Err(format!("it is on page {page} of the file, not on page {}", cited.start()))
            }
            _ => Ok(()),
        }
    }
}

/// What survives extraction from a PDF: no case, spacing, hyphens or ligatures. A decimal point stays.
fn essence(text: &str) -> String {
    let letters: Vec<char> = text.nfkc().flat_map(char::to_lowercase).collect();
    let is_digit =
        |at: Option<usize>| at.and_then(|at| letters.get(at)).is_some_and(char::is_ascii_digit);
    let keeps = |(at, c): &(usize, &char)| {
        c.is_alphanumeric()
            || (matches!(c, '.' | ',') && is_digit(at.checked_sub(1)) && is_digit(Some(at + 1)))
    };
    letters.iter().enumerate().filter(keeps).map(|(_, c)| *c).collect()
}

/// The quotations in Markdown that a citation follows: in quotation marks, or as a block quote.
fn quotations(markdown: &str) -> Vec<Quotation> {
    let prose: String = markdown.split("```").step_by(2).collect();
    let mut found = Vec::new();
    for paragraph in prose.split("\n\n") {
        let lines = || paragraph.lines().map(str::trim);
        let mut rest = &*lines()
            .map(|line| line.trim_start_matches(['>', ' ']))
            .collect::<Vec<_>>()
            .join("\n");
        let (whole, before) = (rest, found.len());
        while let Some((_, opened)) = rest.split_once(['"', '“', '„', '«'])
            && let Some((words, after)) = opened.split_once(['"', '”', '“', '»'])
        {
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
            "> one two three (a.pdf, pp. 3–4)",
            "```\n\"not a quotation\" (b.pdf)\n```\n\n- *\"one two three\"* (a.pdf, p. 3)",
        ] {
            let [found] = &quotations(markdown)[..] else { panic!("{markdown}") };
            assert_eq!(essence(&found.words), "onetwothree");
            assert!(found.citation.contains("a.pdf"));
            assert_eq!(*page_range(&found.citation).unwrap().start(), 3);
        }
    }

    #[test]
    fn the_words_must_be_there_and_on_the_page() {
        let pages = ["The ﬁrst re-\nsult rose 1.5 times.", "Then it fell, and", "stayed low."];
        let pages = Pages::from(Document::Pages(pages.map(String::from).into()));
        for (words, page, expected) in [
            ("the first result … 1.5 times", 1, Ok(())),
            ("[the price] fell, and stayed low", 2, Ok(())),
            ("result rose 15 times", 1, Err("those words are not in it")),
            ("stayed low … it fell", 3, Err("those words are not in it")),
            ("Then it fell", 1, Err("it is on page 2 of the file, not on page 1")),
        ] {
            assert_eq!(
                pages.hold(words, Some(page..=page)),
                expected.map_err(String::from),
                "{words}"
            );
        }
    }
}
