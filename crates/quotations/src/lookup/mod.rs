//! Whether a quotation's words are in a source.
//!
//! Both are reduced to their `letters`. The quotation is cut into `pieces` at each ellipsis and
//! insertion, each piece is placed in the source's `text`, and each `gap` between them is judged.

mod gap;
mod letters;
mod numbers;
mod outcome;
mod pieces;
#[cfg(test)]
mod tests;
mod text;

use std::ops::Range;

use crewbook_documents::page::{Page, Reliability};

use self::letters::is_edge;
use self::outcome::one_line;
pub use self::outcome::{Caution, Fault, Found, Lookup, Omission, Passage};
use self::pieces::{Piece, pieces};
use self::text::{Place, Text};
use crate::{PageNumber, PageRange};

/// A passage with this share of a quotation is taken to be the one that was meant.
const SAME_PASSAGE: f64 = 0.5;
/// A passage with less is not worth showing.
const NEAR: f64 = 0.25;
/// How many words before a quotation may still govern its first.
const REACH_OF_A_NEGATION: usize = 3;
/// How many places of a quotation's first piece are tried.
const MAX_PLACES: usize = 200;

/// The text of something that is cited.
pub struct Source {
    /// The body, the footnotes and the margins. Each runs on from page to page.
    texts: Vec<Text>,
    /// Empty if the source has no pages.
    pages: Vec<(PageNumber, Reliability)>,
}

/// A quotation, placed in one of the texts.
struct Reading<'a> {
    text: &'a Text,
    letters: Range<usize>,
    omissions: Result<Vec<Omission>, Fault>,
}

impl Source {
    pub fn of_text(text: &str) -> Self {
        Self { texts: vec![Text::new([text].into_iter())], pages: Vec::new() }
    }

    pub fn of_pages(pages: &[Page]) -> Self {
        let parts: [fn(&Page) -> &str; 3] = [|p| &p.body, |p| &p.footnotes, |p| &p.margins];
        // An article's first page seldom shows its number.
        let implied = |position: usize| {
            let next: usize = pages.get(position)?.label.as_ref()?.parse().ok()?;
            (next > 1).then(|| (next - 1).to_string())
        };
        let numbered = pages.iter().zip(1..).map(|(page, position)| {
            (
                PageNumber { position, printed: page.label.clone().or_else(|| implied(position)) },
                page.reliability,
            )
        });
        Self {
            texts: parts.map(|part| Text::new(pages.iter().map(part))).into(),
            pages: numbered.collect(),
        }
    }

    pub fn look_up(&self, quotation: &str, cited: Option<&PageRange>) -> Lookup {
        let (pieces, closing) = pieces(quotation);
        let known = cited.filter(|cited| self.can_place(cited));
        let readings =
            self.texts.iter().flat_map(|text| readings(text, &pieces, closing.as_deref()));
        let best = readings.min_by_key(|reading| {
            let is_elsewhere = known.is_some_and(|cited| !self.is_on(reading, cited));
            (reading.omissions.is_err(), is_elsewhere, reading.letters.len())
        });
        let Some(reading) = best else { return self.miss(quotation, known) };
        let passage = self.passage(reading.text, &reading.letters);
        let wrong_page =
            known.filter(|cited| !self.is_on(&reading, cited)).cloned().zip(passage.page.clone());
        let omissions = match (reading.omissions, wrong_page) {
            (Ok(omissions), None) => omissions,
            (Err(fault), _) => return Lookup::Refused { fault, nearest: Some(passage) },
            (_, Some((cited, actual))) => {
                return Lookup::Refused {
                    fault: Fault::WrongPage { cited, actual },
                    nearest: Some(passage),
                };
            }
        };
        let is_recognised = self.reliability(&passage) == Reliability::Recognised;
        let cautions = [
            gap::negation(&last_words(&passage.before, 1))
                .map(|word| Caution::AfterNegation { word }),
            (cited.is_some() && known.is_none()).then_some(Caution::PageUnknown),
            is_recognised.then_some(Caution::Recognised),
        ];
        Lookup::Found(Found {
            passage,
            omissions,
            cautions: cautions.into_iter().flatten().collect(),
        })
    }

    /// A file with no printed numbers may be an offprint of a journal's pages 417 to 430.
    fn can_place(&self, cited: &PageRange) -> bool {
        self.pages.iter().any(|(page, _)| page.printed.is_some() || cited.includes(page))
    }

    fn is_on(&self, reading: &Reading, cited: &PageRange) -> bool {
        let pages = self.pages.get(reading.text.pages_of(&reading.letters));
        pages.into_iter().flatten().any(|(page, _)| cited.includes(page))
    }

    fn reliability(&self, passage: &Passage) -> Reliability {
        let page = passage.page.as_ref().and_then(|page| self.pages.get(page.position - 1));
        page.map_or(Reliability::Sound, |(_, reliability)| *reliability)
    }

    fn passage(&self, text: &Text, letters: &Range<usize>) -> Passage {
        let (before, after) = text.around(letters);
        Passage {
            before: one_line(before.trim_start()),
            words: one_line(text.written(letters)),
            after: one_line(after.trim_end()),
            page: self.pages.get(text.pages_of(letters).start).map(|(page, _)| page.clone()),
        }
    }

    /// For words that stand nowhere.
    fn miss(&self, quotation: &str, cited: Option<&PageRange>) -> Lookup {
        let words = gap::plain_words(quotation);
        let is_cited = |at: usize| {
            cited.zip(self.pages.get(at)).is_some_and(|(cited, (page, _))| cited.includes(page))
        };
        let near =
            self.texts.iter().filter_map(|text| Some((text, text.nearest(&words, is_cited)?)));
        let best = near.max_by(|(_, (one, _)), (_, (other, _))| one.total_cmp(other));
        let best = best.map(|(text, (share, letters))| (share, self.passage(text, &letters)));
        let mut unsound = self.pages.iter().filter(|(_, is)| *is != Reliability::Sound);
        let excuse = match (&best, cited) {
            (Some((share, meant)), _) if *share >= SAME_PASSAGE => {
                unsound.find(|(page, _)| Some(page) == meant.page.as_ref())
            }
            (_, Some(cited)) => unsound.find(|(page, _)| cited.includes(page)),
            // A blank page or a plate does not excuse every quotation.
            _ if unsound.clone().count() * 5 > self.pages.len() => unsound.next(),
            _ => unsound.find(|(_, is)| *is != Reliability::Textless),
        };
        let nearest = best.filter(|(share, _)| *share >= NEAR).map(|(_, passage)| passage);
        match excuse {
            Some((page, _)) => Lookup::Unreliable { page: page.clone(), nearest },
            None => Lookup::Refused { fault: Fault::NotThere, nearest },
        }
    }
}

/// Each later piece takes its nearest place, as any other would leave out those words and more.
fn readings<'a>(text: &'a Text, pieces: &[Piece], closing: Option<&str>) -> Vec<Reading<'a>> {
    let Some((first, rest)) = pieces.split_first() else { return Vec::new() };
    let read_from = |start: Place| {
        let mut places = vec![start];
        for piece in rest {
            places.push(text.places(piece, places.last()?.letters.end).next()?);
        }
        let letters = places.first()?.letters.start..places.last()?.letters.end;
        Some(Reading { text, letters, omissions: omissions(text, pieces, &places, closing) })
    };
    text.places(first, 0).take(MAX_PLACES).map_while(read_from).collect()
}

fn omissions(
    text: &Text,
    pieces: &[Piece],
    places: &[Place],
    closing: Option<&str>,
) -> Result<Vec<Omission>, Fault> {
    let mut omissions = Vec::new();
    for (number, (piece, place)) in pieces.iter().zip(places).enumerate() {
        let (before, after) = text.around(&place.letters);
        match (piece.gap.as_deref(), number.checked_sub(1).and_then(|last| places.get(last))) {
            (Some(inserted), Some(last)) => {
                omissions.extend(gap::judge(
                    text.between(&(last.letters.end..place.letters.start)),
                    inserted,
                )?);
            }
            (Some(inserted), None) => {
                outer_gap(&last_words(before, reach(inserted)), inserted, &mut omissions)?
            }
            (None, _) => {}
        }
        let skipped = place.skipped.iter().filter(|letters| !letters.is_empty());
        omissions.extend(skipped.map(|letters| Omission::new(text.between(letters), "")));
        if piece.has_new_ending {
            let end =
                (place.letters.end..).find(|at| is_edge(&text.letters, *at)).unwrap_or_default();
            let word = last_words(text.written(&(place.letters.start..end)), 1);
            let is_cut = end > place.letters.end;
            if is_cut && (gap::negation(&word).is_some() || word.ends_with("less")) {
                return Err(Fault::HidesNegation { word });
            }
        }
        if let Some(inserted) =
            closing.filter(|inserted| !inserted.is_empty() && number + 1 == pieces.len())
        {
            let next =
                Vec::from_iter(after.split_whitespace().take(inserted.split_whitespace().count()));
            outer_gap(&next.join(" "), inserted, &mut omissions)?;
        }
    }
    Ok(omissions)
}

/// A gap before the first piece or after the last, where it is unknown how much it stands for.
fn outer_gap(beside: &str, inserted: &str, omissions: &mut Vec<Omission>) -> Result<(), Fault> {
    let differs = gap::judge(beside, inserted)?.is_some() && !inserted.is_empty();
    omissions.extend(differs.then(|| Omission::new("", inserted)));
    Ok(())
}

fn reach(inserted: &str) -> usize {
    inserted.split_whitespace().count() + REACH_OF_A_NEGATION
}

fn last_words(text: &str, count: usize) -> String {
    let words = Vec::from_iter(text.split_whitespace());
    words[words.len().saturating_sub(count)..].join(" ")
}
