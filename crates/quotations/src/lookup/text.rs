//! One run of a source's text, such as the body of all of its pages, and where a piece stands in it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::gap::negates_its_neighbour;
use super::letters::{Joint, Letter, is_edge, letters, words};
use super::pieces::Piece;
use crate::pattern;

pub(super) static SENTENCE_END: LazyLock<Regex> =
    pattern!(r#"[.!?]["”’)]*\s+(?:["“„(]*\p{Lu}|$)|[。！？]"#);
/// Note marks and citations, which a quotation may leave out with no ellipsis.
static ASIDE: LazyLock<Regex> = pattern!(
    r"(?x) (\[\^[^\]\s]+\] | \[\d+(?:\s*[,;–-]\s*\d+)*\] | \[\p{Lu}[\p{L}+]*\s?\d{2,4}[a-z]?\])
    | (?:\p{L}{3}|[.,;:)”’]|\b(?:1[5-9]|20)\d\d) ([⁰¹²³⁴-⁹]+(?:[,˒⁻–-][⁰¹²³⁴-⁹]+)*)
    | \p{L}{2}[.,;”’)]+ (\d{1,3}) \s
    | ([(\[](?:e\.g\.,?\s|see\s|cf\.\s)?\p{Lu}[^()\[\]]{0,150}\b(?:1[5-9]|20)\d\d[a-z]?[^()\[\]]{0,16}[)\]])
    | (\]\([^)\s]+\))"
);
static BLOCK_END: LazyLock<Regex> = pattern!(r"\n\s*\n");

/// How many blocks a figure or a table in the middle of a sentence may have.
const MAX_INTERRUPTION: usize = 60;
/// The most of a sentence that is shown on each side of a passage, in bytes.
const MAX_CONTEXT: usize = 400;

pub(super) struct Text {
    written: String,
    pub(super) letters: Vec<Letter>,
    /// The byte at which each page starts.
    page_starts: Vec<usize>,
    /// From a letter to those at which a quotation may go on instead.
    skips: BTreeMap<usize, Vec<usize>>,
}

/// Where a piece stands, and what it passes over, in letters.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) letters: Range<usize>,
    pub(super) skipped: Vec<Range<usize>>,
}

impl Text {
    pub(super) fn new<'a>(pages: impl Iterator<Item = &'a str>) -> Self {
        let (mut written, mut page_starts) = (String::new(), Vec::new());
        for page in pages {
            written += if written.is_empty() { "" } else { "\n\n" };
            page_starts.push(written.len());
            written += page.trim();
        }
        let mut text =
            Self { letters: letters(&written), written, page_starts, skips: BTreeMap::new() };
        for (from, to) in text.asides().into_iter().chain(text.interruptions()) {
            text.skips.entry(from).or_default().push(to);
        }
        text
    }

    fn index_at(&self, byte: usize) -> usize {
        self.letters.partition_point(|letter| letter.at < byte)
    }

    fn asides(&self) -> Vec<(usize, usize)> {
        let found = ASIDE.captures_iter(&self.written);
        let asides = found.filter_map(|groups| groups.iter().skip(1).flatten().next());
        asides.map(|aside| (self.index_at(aside.start()), self.index_at(aside.end()))).collect()
    }

    /// A block that ends in the middle of a sentence may go on after a figure, a table or a footer.
    fn interruptions(&self) -> Vec<(usize, usize)> {
        let ends = Vec::from_iter(BLOCK_END.find_iter(&self.written));
        let mut skips = Vec::new();
        for (number, end) in ends.iter().enumerate() {
            let before = self.written[..end.start()].trim_end();
            if before.ends_with(['.', '!', '?']) {
                continue;
            }
            let (from, page) = (self.index_at(end.start()), self.page_at(end.start()));
            let later = ends[number + 1..].iter().take(MAX_INTERRUPTION);
            let near = later.take_while(|later| self.page_at(later.end()) <= page + 2);
            skips.extend(near.map(|later| (from, self.index_at(later.end()))));
        }
        skips
    }

    fn page_at(&self, byte: usize) -> usize {
        self.page_starts.partition_point(|start| *start <= byte).saturating_sub(1)
    }

    pub(super) fn pages(&self) -> impl Iterator<Item = &str> {
        let ends = self.page_starts.iter().skip(1).copied().chain([self.written.len()]);
        self.page_starts.iter().zip(ends).map(|(start, end)| &self.written[*start..end])
    }

    /// The pages that `letters` stand on, from 0.
    pub(super) fn pages_of(&self, letters: &Range<usize>) -> Range<usize> {
        let bytes = self.bytes_of(letters);
        self.page_at(bytes.start)..self.page_at(bytes.end.saturating_sub(1)) + 1
    }

    fn bytes_of(&self, letters: &Range<usize>) -> Range<usize> {
        let start = self.start_of(letters.start);
        start..self.end_before(letters.end).max(start)
    }

    fn start_of(&self, letter: usize) -> usize {
        self.letters.get(letter).map_or(self.written.len(), |letter| letter.at)
    }

    fn end_before(&self, letter: usize) -> usize {
        let last = letter.checked_sub(1).and_then(|last| self.letters.get(last));
        last.map_or(0, |last| self.written.ceil_char_boundary(last.at + 1))
    }

    pub(super) fn written(&self, letters: &Range<usize>) -> &str {
        &self.written[self.bytes_of(letters)]
    }

    /// As `written`, with the punctuation on both sides.
    pub(super) fn between(&self, letters: &Range<usize>) -> &str {
        let start = self.end_before(letters.start);
        &self.written[start..self.start_of(letters.end).max(start)]
    }

    /// The rest of the sentences that `letters` start and end in.
    pub(super) fn around(&self, letters: &Range<usize>) -> (&str, &str) {
        let (text, Range { start, end }) = (&self.written, self.bytes_of(letters));
        let before = &text[text.ceil_char_boundary(start.saturating_sub(MAX_CONTEXT))..start];
        let after = &text[end..text.floor_char_boundary(end + MAX_CONTEXT)];
        let opening = SENTENCE_END.find_iter(before).last().map_or(0, |stop| {
            stop.start() + stop.as_str().find(char::is_whitespace).unwrap_or(stop.len())
        });
        let closing = SENTENCE_END.find(after).map_or(after.len(), |stop| {
            stop.start() + stop.as_str().find(char::is_whitespace).unwrap_or(stop.len())
        });
        (&before[opening..], &after[..closing])
    }

    /// Each place of `piece` that starts at or after the letter `from`.
    pub(super) fn places(&self, piece: &Piece, from: usize) -> impl Iterator<Item = Place> {
        let first = piece.letters.first().map(|letter| letter.value);
        (from..self.letters.len())
            .filter(move |at| Some(self.letters[*at].value) == first && is_edge(&self.letters, *at))
            .filter_map(|at| self.place_at(piece, at))
    }

    fn place_at(&self, piece: &Piece, start: usize) -> Option<Place> {
        let (mut ways, mut tried) = (vec![(start, 0, Vec::new())], HashSet::new());
        while let Some((mut at, mut matched, skipped)) = ways.pop() {
            let resumed_at = matched;
            while matched < piece.letters.len() {
                for to in self.skips.get(&at).into_iter().flatten().filter(|_| matched > 0) {
                    if tried.insert((*to, matched)) {
                        let skipped = skipped.iter().cloned().chain(std::iter::once(at..*to));
                        ways.push((*to, matched, skipped.collect()));
                    }
                }
                let is_same = self
                    .letters
                    .get(at)
                    .is_some_and(|own| own.value == piece.letters[matched].value);
                if !is_same
                    || matched > resumed_at && !self.joins_alike(at, &piece.letters, matched)
                {
                    break;
                }
                (at, matched) = (at + 1, matched + 1);
            }
            let ends_well = is_edge(&self.letters, at) || self.skips.contains_key(&at);
            if matched == piece.letters.len() && (ends_well || piece.has_new_ending) {
                return Some(Place { letters: start..at, skipped });
            }
        }
        None
    }

    /// Extraction glues and splits words, so a space counts only in a number or beside a negation.
    fn joins_alike(&self, at: usize, quoted: &[Letter], index: usize) -> bool {
        let (own, theirs) = (self.letters[at].joint, quoted[index].joint);
        let in_number = quoted[index - 1].value.is_numeric() && quoted[index].value.is_numeric();
        let spaced = |letters: &[Letter], at: usize| {
            let near = &letters[at.saturating_sub(8)..letters.len().min(at + 8)];
            let (before, after) = near.split_at(at.min(8));
            let beside = words(before).pop().into_iter().chain(words(after).into_iter().take(1));
            !beside.into_iter().any(|(_, word)| negates_its_neighbour(&word))
        };
        match (own, theirs) {
            _ if own == theirs => true,
            (Joint::Numeric(_), _) | (_, Joint::Numeric(_)) => {
                // A list of references is set with or without spaces.
                [own, theirs].contains(&Joint::Gap) && [own, theirs].contains(&Joint::Numeric(','))
            }
            _ if in_number => false,
            (Joint::Gap, Joint::Tight) => self.skips.contains_key(&at) || spaced(&self.letters, at),
            (Joint::Tight, Joint::Gap) => spaced(quoted, index),
            _ => true,
        }
    }

    /// The run of words that shares the most with `quoted`, and the share of them that it has. A page
    /// that `is_cited` wins a tie.
    pub(super) fn nearest(
        &self,
        quoted: &[String],
        is_cited: impl Fn(usize) -> bool,
    ) -> Option<(f64, Range<usize>)> {
        let own = words(&self.letters);
        // Pairs count too, so that the order of the words matters.
        let features = |words: &[&str], at: usize| {
            let pair = words.get(at + 1).map(|next| (words[at].to_owned(), (*next).to_owned()));
            [Some((words[at].to_owned(), String::new())), pair].into_iter().flatten()
        };
        let quoted = Vec::from_iter(quoted.iter().map(String::as_str));
        let (mut ids, mut wanted) = (HashMap::new(), Vec::<i32>::new());
        for feature in (0..quoted.len()).flat_map(|at| features(&quoted, at)) {
            let id = *ids.entry(feature).or_insert_with(|| {
                wanted.push(0);
                wanted.len() - 1
            });
            wanted[id] += 1;
        }
        let all: i32 = wanted.iter().sum();
        let names = Vec::from_iter(own.iter().map(|(_, word)| word.as_str()));
        let shared: Vec<Vec<usize>> = (0..names.len())
            .map(|at| {
                features(&names, at).filter_map(|feature| ids.get(&feature).copied()).collect()
            })
            .collect();
        let (width, mut score, mut best) =
            (quoted.len() + quoted.len() / 4 + 1, 0, ((0, false), 0));
        for at in 0..shared.len() {
            for id in &shared[at] {
                score += i32::from(wanted[*id] > 0);
                wanted[*id] -= 1;
            }
            for id in at.checked_sub(width).into_iter().flat_map(|left| &shared[left]) {
                wanted[*id] += 1;
                score -= i32::from(wanted[*id] > 0);
            }
            let rank =
                (score, score >= best.0.0 && is_cited(self.page_at(self.letters[own[at].0].at)));
            if rank > best.0 {
                best = (rank, at);
            }
        }
        let ((score, _), last) = best;
        // A lone word at either end may be there by chance.
        let window = (last + 1).saturating_sub(width)..=last;
        let with = |count| {
            window
                .clone()
                .filter(|at| shared.get(*at).is_some_and(|ids| ids.len() >= count))
                .collect::<Vec<_>>()
        };
        let (first, last) = match (&with(2)[..], &with(1)[..]) {
            (pairs @ [first, ..], _) => (*first, pairs.last()? + 1),
            (_, singles) => (*singles.first()?, last),
        };
        let end = own.get(last + 1).map_or(self.letters.len(), |(start, _)| *start);
        Some((f64::from(score) / f64::from(all), own[first].0..end))
    }
}
