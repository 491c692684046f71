//! Goes through a document and settles each quotation.
//!
//! `marks` finds what is quoted, a `paragraph` or a `record` says which sources it is given to, and
//! `verdict` looks it up in them.

mod marks;
mod paragraph;
mod record;
mod references;
#[cfg(test)]
mod tests;
mod verdict;

use self::paragraph::{Attribution, Paragraph, after_dash};
use crate::citation::{Cited, Citer, Form, Target, mask};
use crate::syntax::{Block, Kind};
use crate::{
    Checked, Library, MissingNumbers, Obstacle, Outcome, Report, Syntax, UnknownKey, pattern, words,
};

/// How alike a known key must be to be offered for an unknown one.
const NEAR_KEY: f64 = 0.7;

/// Every quotation of three words or more in `text`, with what became of it.
pub fn check(text: &str, syntax: Syntax, library: &dyn Library) -> Report {
    let blocks = syntax.blocks(text);
    let mut citer = Citer::new(library);
    let are_entries = references::collect(&blocks, &mut citer);
    let mut checker =
        Checker { citer, last: Vec::new(), introduction: None, report: Report::default() };
    for (at, (block, is_entry)) in blocks.iter().zip(are_entries).enumerate() {
        match &block.kind {
            Kind::Record(fields) => checker.record(fields, block),
            Kind::Quote => {
                let next = blocks[at + 1..].iter().find(|next| !matches!(next.kind, Kind::Note(_)));
                checker.block_quote(block, next);
            }
            _ => checker.prose(block, is_entry),
        }
    }
    checker.report.quotations.sort_by_key(|checked| checked.line);
    checker.report
}

struct Checker<'a> {
    citer: Citer<'a>,
    /// What ibid. means.
    last: Vec<Cited<'a>>,
    /// What the paragraph before gives to a block quote.
    introduction: Option<Attribution<'a>>,
    report: Report,
}

impl<'a> Checker<'a> {
    fn prose(&mut self, block: &Block, is_entry: bool) {
        // A note was cited where its mark stands.
        let last = if is_entry { &mut self.last.clone() } else { &mut self.last };
        let mut paragraph = Paragraph::new(&block.text, &self.citer, last);
        let mut quoted = paragraph.quoted.clone();
        quoted.retain(|quoted| {
            let is_cited = || {
                paragraph.following(quoted.span.end, &self.citer).is_some_and(|found| {
                    found.cited.iter().any(|cited| cited.target != Target::UnknownWork)
                })
            };
            let is_title = self.citer.works.has_title(&quoted.words)
                || (is_entry && references::leads_to_title(&block.text[..quoted.span.start]));
            let is_entry_title = is_entry
                && is_title
                && !block.text[quoted.span.end..].trim_start().starts_with(['(', '[']);
            !is_entry_title && (!(is_title || block.kind == Kind::Indented) || is_cited())
        });
        paragraph.quoted = quoted;
        let note = is_entry
            .then(|| self.citer.read(&block.text))
            .filter(|_| matches!(block.kind, Kind::Note(_)));
        let note = note.map(|cited| Attribution {
            cited,
            written: words::one_line(&block.text),
            is_firm: false,
        });
        self.quotations(&paragraph, block, note.as_ref());
        if block.kind != Kind::Indented {
            self.note_keys(&paragraph, block);
        }
        if !is_entry {
            self.advise(&paragraph, block);
        }
        if !matches!(block.kind, Kind::Note(_)) {
            self.introduction = paragraph.introduction();
        }
    }

    fn quotations(
        &mut self,
        paragraph: &Paragraph<'_, 'a>,
        block: &Block,
        fallback: Option<&Attribution<'a>>,
    ) {
        for (at, quoted) in paragraph.quoted.iter().enumerate() {
            let own = paragraph.attribution(quoted, &self.citer);
            let attribution = match own {
                Some(own) if own.is_firm || fallback.is_none() => Some(own),
                _ => fallback.cloned(),
            };
            let next = paragraph.quoted.get(at + 1).map_or(usize::MAX, |next| next.span.start);
            let sentence = paragraph.sentence_at(quoted.span.start);
            let after = block.text.get(quoted.span.end..next.min(sentence.end)).unwrap_or("");
            let is_first = at == 0 || paragraph.quoted[at - 1].span.start < sentence.start;
            let before = if is_first { &block.text[sentence.start..quoted.span.start] } else { "" };
            let line = block.line_at(quoted.span.start);
            self.add(quoted.words.clone(), line, attribution, &format!("{before} {after}"));
        }
    }

    fn block_quote(&mut self, block: &Block, next: Option<&Block>) {
        let paragraph = Paragraph::new(&block.text, &self.citer, &mut self.last);
        self.note_keys(&paragraph, block);
        let introduction = self.introduction.take();
        let is_cited = |quoted: &marks::Quoted| {
            marks::is_long_enough(&quoted.words)
                && paragraph.following(quoted.span.end, &self.citer).is_some()
        };
        if paragraph.quoted.iter().any(is_cited) {
            return self.quotations(&paragraph, block, None);
        }
        let (end, own) = self.closing_citation(&paragraph);
        let below = || {
            let next = next.filter(|next| next.kind == Kind::Prose)?;
            let below = Paragraph::new(&next.text, &self.citer, &mut self.last.clone());
            // A citation that starts a sentence is that sentence's.
            let end = below.citations.first().map_or(0, |citation| citation.span.end);
            let goes_on =
                next.text[end..].trim_start_matches([' ', ',']).starts_with(char::is_lowercase);
            after_dash(&format!("\n{}", next.text), &self.citer)
                .or(below.following(0, &self.citer).filter(|_| !goes_on))
        };
        let attribution = own.or_else(below).or(introduction);
        self.add(marks::unmarked(&block.text[..end]), block.line, attribution, &block.text[end..]);
    }

    /// Where the words of a quotation without marks end, and the citation that stands there.
    fn closing_citation(&self, paragraph: &Paragraph<'_, 'a>) -> (usize, Option<Attribution<'a>>) {
        static LAST_LINE: std::sync::LazyLock<regex::Regex> = pattern!(
            r"(?:\n\s*(?:—|–|―|--?)|[.!?”\x22]\s+(?:—|--))[^\n]*$|\n(?i:source|źródło|quelle):[^\n]*$"
        );
        let text = paragraph.text;
        if let Some(line) = LAST_LINE.find(text) {
            let start = line.start() + line.as_str().find(char::is_whitespace).unwrap_or(0);
            let attribution = after_dash(&text[start..], &self.citer);
            let within = paragraph.citations.iter().filter(|citation| citation.span.start > start);
            let attribution =
                Attribution::of(within.filter(|c| c.is_explicit()), true).or(attribution);
            if attribution.is_some() || text[start..].starts_with('\n') {
                return (start, attribution);
            }
        }
        let mut end = text.len();
        for citation in paragraph.citations.iter().rev() {
            // One that the quoted sentence ends on is the source's own.
            let is_last = text.get(citation.span.end..end).is_some_and(|rest| {
                !rest.contains(char::is_alphanumeric) && (end == text.len() || !rest.contains('.'))
            });
            let starts_line = text[..citation.span.start].ends_with('\n');
            if !is_last || (citation.form == Form::Mention && !starts_line) {
                break;
            }
            end = citation.span.start;
        }
        let closing = paragraph.citations.iter().filter(|citation| citation.span.start >= end);
        (end, Attribution::of(closing, true))
    }

    /// `beside` is the text round the quotation, which may say that it is a translation.
    fn add(&mut self, words: String, line: usize, attribution: Option<Attribution>, beside: &str) {
        if !marks::is_long_enough(&words) {
            return;
        }
        let unchecked = |reason| Outcome::NotChecked { reason, nearest: None };
        let attribution = attribution.unwrap_or_default();
        let outcome = unchecked(Obstacle::NoCitation);
        let uncited =
            Checked { line, words, citation: String::new(), source: None, pages: None, outcome };
        let mut checked = verdict::judge(uncited, &attribution, self.citer.library);
        let is_translated = [beside, &checked.citation]
            .iter()
            .any(|text| words::OWN_TRANSLATION.is_match(&words::one_line(text)));
        let is_settled = matches!(
            checked.outcome,
            Outcome::Found(_)
                | Outcome::Refused {
                    reason: crate::Refusal::UnknownKey(_) | crate::Refusal::NoSuchFile(_),
                    ..
                }
        );
        if is_translated && !is_settled {
            checked.outcome = unchecked(Obstacle::OwnTranslation);
        }
        self.report.quotations.push(checked);
    }

    fn note_keys(&mut self, paragraph: &Paragraph, block: &Block) {
        for citation in &paragraph.citations {
            for cited in &citation.cited {
                let Target::UnknownKey(key) = &cited.target else { continue };
                if self.report.unknown_keys.iter().any(|known| known.key == *key) {
                    continue;
                }
                let likeness = |known: &str| {
                    strsim::normalized_damerau_levenshtein(
                        &key.to_lowercase(),
                        &known.to_lowercase(),
                    )
                };
                let known =
                    self.citer.library.works().iter().map(|work| (likeness(&work.key), &work.key));
                let nearest = known
                    .filter(|(like, _)| *like >= NEAR_KEY)
                    .max_by(|one, other| one.0.total_cmp(&other.0));
                self.report.unknown_keys.push(UnknownKey {
                    line: block.line_at(citation.span.start),
                    key: key.clone(),
                    nearest: nearest.map(|(_, key)| key.clone()),
                });
            }
        }
    }

    /// Points out the numbers of each cited sentence that none of its sources has.
    fn advise(&mut self, paragraph: &Paragraph, block: &Block) {
        static OWN_NUMBER: std::sync::LazyLock<regex::Regex> =
            pattern!(r"(?i)\b(?:fig(?:ure|\.)|table|section|chapter|appendix)\s*[\d.]+|\p{L}-?\d+");
        let mut own = block.text.clone();
        let spans = paragraph.quoted.iter().map(|quoted| &quoted.span);
        spans
            .chain(paragraph.citations.iter().map(|c| &c.span))
            .for_each(|span| mask(&mut own, span, ' '));
        for sentence in &paragraph.sentences {
            let claim = OWN_NUMBER.replace_all(own.get(sentence.clone()).unwrap_or(""), "");
            if !claim.contains(char::is_numeric) {
                continue;
            }
            let citations = paragraph.citations.iter().filter(|c| sentence.contains(&c.span.start));
            let is_cited = |c: &&crate::citation::Citation| {
                c.is_explicit()
                    || (c.form == Form::Bracketed && c.cited.iter().all(|c| c.target.is_document()))
            };
            let missing =
                citations.filter(is_cited).flat_map(|citation| &citation.cited).flat_map(|cited| {
                    verdict::open(&cited.target, self.citer.library).into_iter().map(
                        |(name, source)| {
                            let source = source.ok()?;
                            let mut numbers = source.missing_numbers(&claim, cited.pages.first());
                            for pages in cited.pages.iter().skip(1) {
                                let there = source.missing_numbers(&claim, Some(pages));
                                numbers.retain(|number| there.contains(number));
                            }
                            Some((name?, numbers))
                        },
                    )
                });
            // A source that cannot be read may have them.
            let Some(missing) = missing.collect::<Option<Vec<_>>>() else { continue };
            let Some((source, mut numbers)) = missing.first().cloned() else { continue };
            numbers.retain(|number| missing.iter().all(|(_, numbers)| numbers.contains(number)));
            if !numbers.is_empty() {
                let (line, sentence) =
                    (block.line_at(sentence.start), words::one_line(&block.text[sentence.clone()]));
                self.report.advice.push(MissingNumbers { line, sentence, source, numbers });
            }
        }
    }
}
