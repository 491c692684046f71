//! What `Grep` finds in one document. Results are made as they are asked for, so that a search
//! holds only a few lines, and ends once its page is full.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crewbook_folder::document::{self, Reader};
use crewbook_folder::journal::Unit;
use crewbook_folder::{RelPath, text};
use crewbook_gate::input::{Grep, OutputMode};
use regex::Regex;

const MOST_CONTEXT: usize = 50;

#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub(super) regex: &'a Regex,
    pub(super) pages: &'a RangeInclusive<usize>,
    pub(super) input: &'a Grep,
}

pub(super) struct Line {
    unit: Unit,
    /// Its own, or its page's.
    number: usize,
    text: String,
}

type Lines = Box<dyn Iterator<Item = Line>>;

impl<'a> Search<'a> {
    pub(super) fn lines(self, reader: Reader) -> Lines {
        match reader {
            Reader::Lines { lines, .. } => Box::new((1..).zip(lines).map(|(number, text)| Line {
                unit: Unit::Lines,
                number,
                text,
            })),
            Reader::Pages(paged) => {
                let mut lines = Vec::new();
                for (number, page) in
                    (1..).zip(&paged.pages).filter(|(at, _)| self.pages.contains(at))
                {
                    let line =
                        |text: &str| Line { unit: Unit::Pages, number, text: text.to_owned() };
                    lines.extend(document::whole(page).lines().map(line));
                }
                Box::new(lines.into_iter())
            }
        }
    }

    pub(super) fn results(
        self,
        path: RelPath,
        mut lines: Lines,
    ) -> Box<dyn Iterator<Item = String> + 'a> {
        let is_hit = |line: &Line| self.regex.is_match(&line.text);
        match self.input.output_mode.unwrap_or(OutputMode::Content) {
            OutputMode::FilesWithMatches => {
                Box::new(lines.find(is_hit).map(|_| path.to_string()).into_iter())
            }
            OutputMode::Count => {
                let hits = lines.filter(is_hit).count();
                Box::new((hits > 0).then(|| format!("{path}:{hits}")).into_iter())
            }
            OutputMode::Content => {
                Box::new(self.with_context(lines).map(move |line| self.show(&path, &line)))
            }
        }
    }

    fn with_context(self, lines: Lines) -> impl Iterator<Item = Line> + 'a {
        let Grep { before, after, around, .. } = *self.input;
        let [before, after] =
            [before, after].map(|side| side.or(around).unwrap_or(0).min(MOST_CONTEXT));
        let (mut earlier, mut still_after) = (VecDeque::new(), 0);
        lines.flat_map(move |line| {
            let is_hit = self.regex.is_match(&line.text);
            earlier.push_back(line);
            if is_hit || still_after > 0 {
                still_after = if is_hit { after } else { still_after - 1 };
                return std::mem::take(&mut earlier);
            }
            if earlier.len() > before {
                earlier.pop_front();
            }
            VecDeque::new()
        })
    }

    fn show(self, path: &RelPath, Line { unit, number, text }: &Line) -> String {
        // In a long line, such as a paragraph of a .docx, the match must stay in sight.
        let found = self.regex.find(text).map_or(0, |found| found.start());
        let start = text.floor_char_boundary(found.saturating_sub(150));
        let cut = if start > 0 { "…" } else { "" };
        let label = if *unit == Unit::Pages { "page " } else { "" };
        format!("{path}:{label}{number}:{cut}{}", text::clip(&text[start..], 400))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn context_is_shown_once_and_no_more_is_read_than_is_asked_for() {
        let input = serde_json::from_value(json!({ "pattern": "", "-B": 1, "-A": 2 })).unwrap();
        let regex = Regex::new("^[35]$|^10$").unwrap();
        let search = Search { regex: &regex, pages: &(1..=1), input: &input };
        let endless = Box::new((1..).map(|number: u64| number.to_string()));
        let lines = search.lines(Reader::Lines { lines: endless, encoding: None });
        let found: Vec<String> =
            search.results("a".to_owned().try_into().unwrap(), lines).take(10).collect();
        assert_eq!(found, [2, 3, 4, 5, 6, 7, 9, 10, 11, 12].map(|n| format!("a:{n}:{n}")));
    }
}
