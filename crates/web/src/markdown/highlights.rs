//! Words that stand out in a text which is shown piece by piece.
//!
//! Only letters and digits are compared, so a passage is found across emphasis, cells and line ends.

use std::collections::VecDeque;
use std::ops::Range;

use maud::{Markup, html};

/// The fewest words from the start of a passage that may stand for all of it.
const FEWEST_WORDS: usize = 5;
const MAX_WORDS: usize = 200;
const MAX_MARKS: usize = 500;

pub(crate) enum Sought<'a> {
    Nothing,
    /// It is marked, and the page opens there. If it is not there as a whole, its words are marked.
    Passage(&'a str),
    Links(Vec<Link<'a>>),
}

/// Words that lead elsewhere.
pub(crate) struct Link<'a> {
    pub(crate) words: &'a str,
    pub(crate) address: String,
    pub(crate) class: &'static str,
    pub(crate) title: String,
}

pub(crate) struct Highlights<'a> {
    /// In order. One with no link is a mark.
    spans: VecDeque<(Range<usize>, Option<&'a Link<'a>>)>,
    /// Where the next piece starts.
    at: usize,
    has_marked: bool,
}

impl<'a> Highlights<'a> {
    /// [`Self::next`] must then be given the same `pieces`, in order.
    pub(crate) fn new<'p>(pieces: impl Iterator<Item = &'p str>, sought: &'a Sought<'a>) -> Self {
        let mut spans = match sought {
            Sought::Nothing => Vec::new(),
            Sought::Passage(words) => {
                Letters::of(pieces).passage(words).into_iter().map(|span| (span, None)).collect()
            }
            Sought::Links(links) => {
                let text = Letters::of(pieces);
                let places = |link: &'a Link| {
                    text.find(link.words).into_iter().map(move |span| (span, Some(link)))
                };
                links.iter().flat_map(places).collect()
            }
        };
        spans.sort_by_key(|(span, _)| span.start);
        Self { spans: spans.into(), at: 0, has_marked: false }
    }

    /// The piece in which the first highlight starts.
    pub(crate) fn first_among<'p>(&self, pieces: impl Iterator<Item = &'p str>) -> Option<usize> {
        let (first, mut end) = (self.spans.front()?.0.start, 0);
        pieces.map(|piece| piece.len() + 1).position(|length| {
            end += length;
            first < end
        })
    }

    pub(crate) fn next(&mut self, piece: &str) -> Markup {
        let (start, end) = (self.at, self.at + piece.len());
        let (mut parts, mut done) = (Vec::new(), 0);
        self.at = end + 1;
        while let Some((span, link)) = self.spans.front().filter(|(span, _)| span.start < end) {
            let from = span.start.saturating_sub(start).max(done);
            let to = span.end.saturating_sub(start).clamp(from, piece.len());
            let (before, words) = (&piece[done..from], &piece[from..to]);
            parts.push(html! {
                (before)
                @match link {
                    _ if words.trim().is_empty() => (words),
                    Some(link) => a class={ "quotation " (link.class) } href=(link.address) title=(link.title) { (words) },
                    None if std::mem::replace(&mut self.has_marked, true) => mark { (words) },
                    None => mark tabindex="-1" autofocus { (words) },
                }
            });
            done = to;
            if span.end > end {
                break;
            }
            self.spans.pop_front();
        }
        html! { @for part in parts { (part) } (piece[done..]) }
    }
}

/// The letters and digits of a text in lower case, with where each one was.
#[derive(Default)]
struct Letters {
    folded: String,
    /// For each byte of `folded`.
    origins: Vec<Origin>,
}

#[derive(Clone)]
struct Origin {
    place: Range<usize>,
    may_start: bool,
}

impl Letters {
    fn of<'p>(pieces: impl Iterator<Item = &'p str>) -> Self {
        let (mut letters, mut at, mut is_in_word) = (Self::default(), 0, false);
        for c in pieces.flat_map(|piece| piece.chars().chain(['\n'])) {
            if c.is_alphanumeric() {
                letters.folded.extend(c.to_lowercase());
                let origin = Origin { place: at..at + c.len_utf8(), may_start: !is_in_word };
                letters.origins.resize(letters.folded.len(), origin);
            }
            // Scripts without case often have no spaces, so a word may start anywhere in them.
            is_in_word = c.is_lowercase() || c.is_uppercase() || c.is_numeric();
            at += c.len_utf8();
        }
        letters
    }

    fn find(&self, words: &str) -> Vec<Range<usize>> {
        let wanted = Self::of([words].into_iter()).folded;
        let place = |(at, _): (usize, &str)| {
            let (first, last) = (self.origins.get(at)?, self.origins.get(at + wanted.len() - 1)?);
            first.may_start.then_some(first.place.start..last.place.end)
        };
        if wanted.is_empty() {
            return Vec::new();
        }
        self.folded.match_indices(&wanted).filter_map(place).take(MAX_MARKS).collect()
    }

    fn passage(&self, passage: &str) -> Vec<Range<usize>> {
        let words = Vec::from_iter(passage.split_whitespace().take(MAX_WORDS));
        let lengths = (FEWEST_WORDS.min(words.len())..=words.len()).rev();
        let mut starts = lengths.map(|length| self.find(&words[..length].concat()));
        starts.find(|places| !places.is_empty()).unwrap_or_else(|| {
            words.iter().filter(|word| word.len() > 2).flat_map(|word| self.find(word)).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(pieces: &[&str], words: &str) -> String {
        let sought = Sought::Passage(words);
        let mut highlights = Highlights::new(pieces.iter().copied(), &sought);
        let shown = Vec::from_iter(pieces.iter().map(|it| highlights.next(it).into_string()));
        let shown = shown.join("|").replace(" tabindex=\"-1\" autofocus", "");
        shown.replace("<mark>", "[").replace("</mark>", "]")
    }

    #[test]
    fn a_passage_is_found_across_pieces_and_else_by_its_words() {
        assert_eq!(
            marked(&["A Żółta ro-", "", "of <fell>"], "żółta roof"),
            "A [Żółta ro-]||[of] &lt;fell&gt;"
        );
        assert_eq!(
            marked(&["Proof of roofs, and fines"], "fines roof roofs"),
            "Proof of [roof][s], and [fines]"
        );
        assert_eq!(marked(&["İ 屋根を直した"], "直し"), "İ 屋根を[直し]た");
        assert_eq!(marked(&["Nothing"], " … "), "Nothing");
    }
}
