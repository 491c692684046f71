//! One document's translation as it stands: a row for each distinct segment, numbered from 1.

use std::collections::{BTreeMap, HashMap};

use crewbook_folder::{Error, Result, pattern};
use serde::{Deserialize, Serialize};

use crate::glossary::Term;
use crate::memory::Match;
use crate::mqm::{self, PASS_MARK, Severity};
use crate::{Document, Glossary, Language, Mark, Memory, checks, tagged};

/// About what a model translates in one reply, with room to spare.
const PART_BYTES: usize = 12_000;
const MAX_SEGMENT_BYTES: usize = 20_000;

#[derive(Serialize, Deserialize)]
pub struct Worksheet {
    pub(crate) from: Language,
    pub(crate) into: Language,
    pub(crate) rows: Vec<Row>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Row {
    /// The document's segments that have this text.
    ids: Vec<usize>,
    pub(crate) source: String,
    pub(crate) note: String,
    pub(crate) terms: Vec<Term>,
    pub(crate) offer: Option<Match>,
    pub(crate) draft: Draft,
    pub(crate) is_reused: bool,
    /// `None` until this draft is reviewed.
    pub(crate) marks: Option<Vec<Mark>>,
    /// What earlier drafts were sent back for.
    pub(crate) earlier: Vec<String>,
}

/// One segment's translation, as code has checked it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Draft {
    pub(crate) text: String,
    /// Whether the document can take it.
    pub(crate) fits: bool,
    pub(crate) faults: Vec<String>,
}

impl Row {
    pub(crate) fn errors(&self) -> impl Iterator<Item = &Mark> {
        self.marks.iter().flatten().filter(|mark| mark.severity > Severity::Neutral)
    }

    /// What there is to put right.
    pub(crate) fn complaints(&self) -> Vec<String> {
        self.draft.faults.iter().cloned().chain(self.errors().map(Mark::to_string)).collect()
    }

    fn is_approved(&self) -> bool {
        self.marks.is_some() && self.complaints().is_empty()
    }
}

impl Document {
    pub fn language(&self) -> Language {
        let sample = self.segments.iter().take(500).map(|it| checks::prose(&it.text) + "\n");
        Language::of_text(&sample.collect::<String>())
    }
}

impl Worksheet {
    pub fn new(
        document: &Document,
        (from, into): (Language, Language),
        glossary: &Glossary,
        memory: &Memory,
    ) -> Result<Self> {
        let from = glossary.from.clone().filter(|_| !from.is_known()).unwrap_or(from);
        let (mut rows, mut places) = (Vec::<Row>::new(), HashMap::new());
        {
            let (terms, offer) = (glossary.finder(&from), memory.finder(&from, &into));
            // A number alone is translated only if its notation may differ.
            let has_work = pattern!(r"\pL|\d[.,/]\d");
            for segment in
                document.segments.iter().filter(|it| has_work.is_match(&tagged::plain(&it.text)))
            {
                let source = segment.text.trim();
                if source.len() > MAX_SEGMENT_BYTES {
                    return Err(Error::failed("one paragraph is over the limit of 20 kB")
                        .hint(format!("Split the one that starts \"{source:.40}\".")));
                }
                let at = *places.entry(source).or_insert(rows.len());
                if at == rows.len() {
                    rows.push(Row {
                        source: source.to_owned(),
                        note: segment.note.clone(),
                        terms: terms(&checks::prose(source)),
                        offer: offer(source),
                        ..Row::default()
                    });
                }
                rows[at].ids.push(segment.id);
            }
        }
        if rows.is_empty() {
            return Err(Error::failed("it has no text to translate"));
        }
        Ok(Self { from, into, rows })
    }

    /// Takes each exact match that passes today's checks. The glossary may have changed since.
    pub fn reuse(&mut self, document: &Document) {
        let exact = self.numbered().filter_map(|(number, row)| {
            Some((number, row.offer.clone().filter(|offer| offer.percent == 100)?.target))
        });
        for (number, draft) in self.check(document, exact.collect()) {
            let row = &mut self.rows[number - 1];
            if draft.faults.is_empty() {
                (row.draft, row.is_reused) = (draft, true);
            }
        }
    }

    pub(crate) fn numbered(&self) -> impl Iterator<Item = (usize, &Row)> {
        (1..).zip(&self.rows)
    }

    pub(crate) fn among<'a>(
        &'a self,
        numbers: &'a [usize],
    ) -> impl Iterator<Item = (usize, &'a Row)> {
        numbers.iter().filter_map(|number| Some((*number, self.rows.get(number.checked_sub(1)?)?)))
    }

    /// The numbers of the rows that need a translator, in parts for one reply each.
    pub fn parts(&self) -> Vec<Vec<usize>> {
        let (mut parts, mut room) = (Vec::<Vec<usize>>::new(), 0);
        for (number, row) in self.numbered().filter(|(_, row)| !row.is_reused) {
            let size = row.source.len() + row.note.len() + 8;
            if size > room {
                parts.push(Vec::new());
                room = PART_BYTES;
            }
            room = room.saturating_sub(size);
            parts.last_mut().into_iter().for_each(|part| part.push(number));
        }
        parts
    }

    /// Those of a part that the translator has yet to get right.
    pub fn to_translate(&self, part: &[usize]) -> Vec<usize> {
        let is_sent_back = !self.passes_review(part);
        let is_open = |row: &Row| {
            !row.draft.fits
                || !row.draft.faults.is_empty()
                || (is_sent_back && row.errors().next().is_some())
        };
        self.among(part).filter(|(_, row)| is_open(row)).map(|(number, _)| number).collect()
    }

    pub fn to_review(&self, part: &[usize]) -> Vec<usize> {
        let unseen = self.among(part).filter(|(_, row)| row.draft.fits && row.marks.is_none());
        unseen.map(|(number, _)| number).collect()
    }

    /// Reads and checks the translator's lines for the rows that it was `asked` for.
    pub fn drafts(
        &self,
        document: &Document,
        asked: &[usize],
        lines: &str,
    ) -> BTreeMap<usize, Draft> {
        let (mut texts, mut last) = (BTreeMap::<usize, String>::new(), None);
        for line in lines.lines().map(str::trim) {
            if let Some(found) = pattern!(r"^\[([0-9]{1,9})\](.*)").captures(line) {
                last = found[1].parse().ok();
                texts.extend(last.map(|number| (number, found[2].to_owned())));
            } else if line.is_empty() || line.starts_with("```") {
                last = None;
            } else if let Some(text) = last.and_then(|number| texts.get_mut(&number)) {
                text.extend([" ", line]);
            }
        }
        let text = |number| texts.get(number).map(|it| tagged::from_line(it)).unwrap_or_default();
        self.check(document, asked.iter().map(|number| (*number, text(number))).collect())
    }

    fn check(&self, document: &Document, texts: BTreeMap<usize, String>) -> BTreeMap<usize, Draft> {
        let row = |number: usize| &self.rows[number - 1];
        let by_id = texts
            .iter()
            .flat_map(|(number, text)| row(*number).ids.iter().map(move |id| (*id, text.clone())));
        let misfits = document.misfits(&by_id.collect());
        let drafts = texts.into_iter().map(|(number, text)| {
            let Row { ids, source, terms, .. } = row(number);
            if tagged::plain(&text).trim().is_empty() {
                let faults = vec!["it is missing".to_owned()];
                return (number, Draft { faults, ..Draft::default() });
            }
            let misfit = ids.iter().find_map(|id| misfits.get(id)).cloned();
            let faults = checks::faults((source, &self.from), (&text, &self.into), terms);
            let (fits, faults) = (misfit.is_none(), misfit.into_iter().chain(faults).collect());
            (number, Draft { text, fits, faults })
        });
        drafts.collect()
    }

    pub fn take_drafts(&mut self, drafts: BTreeMap<usize, Draft>) {
        for (number, draft) in drafts {
            let Some(row) = self.rows.get_mut(number.wrapping_sub(1)) else { continue };
            // A repair that is left out loses nothing, and mends nothing.
            if draft.text.is_empty() && !row.draft.text.is_empty() {
                continue;
            }
            // The owner sees an error even if the text stays, and the next review lets it pass.
            let past = row.complaints().into_iter().filter(|it| !draft.faults.contains(it));
            row.earlier.extend(past);
            (row.draft, row.marks) = (draft, None);
        }
    }

    pub fn take_marks(&mut self, reviewed: &[usize], marks: &[Mark]) {
        for number in reviewed {
            let own = marks.iter().filter(|mark| mark.segment == *number).cloned().collect();
            self.rows[number - 1].marks = Some(own);
        }
    }

    /// What code holds against these rows, a line for each fault.
    pub fn faults(&self, part: &[usize]) -> Vec<String> {
        let rows = self.among(part);
        rows.flat_map(|(n, row)| row.draft.faults.iter().map(move |it| format!("[{n}] {it}")))
            .collect()
    }

    /// The reviewer's errors, a line for each, if they are enough to send these rows back.
    pub fn objections(&self, part: &[usize]) -> Vec<String> {
        let rows = self.among(part).filter(|_| !self.passes_review(part));
        rows.flat_map(|(n, row)| row.errors().map(move |it| format!("[{n}] {it}"))).collect()
    }

    fn passes_review(&self, part: &[usize]) -> bool {
        let mut errors = self.among(part).flat_map(|(_, row)| row.errors());
        errors.all(|mark| mark.severity < Severity::Major)
            && self.score(part).is_none_or(|(score, _)| score >= PASS_MARK)
    }

    /// The score of those of these rows that were reviewed, and the number of their words.
    pub(crate) fn score(&self, part: &[usize]) -> Option<(f64, usize)> {
        let reviewed = || self.among(part).map(|(_, row)| row).filter(|row| row.marks.is_some());
        let words = reviewed().map(|row| tagged::words(&tagged::plain(&row.source)).count()).sum();
        (words > 0).then(|| (mqm::score(reviewed().flat_map(Row::errors), words), words))
    }

    /// The translated document. A segment with no draft that fits stays as it was.
    pub fn assemble(&self, document: &Document) -> Result<Vec<u8>> {
        let rows = self.rows.iter().filter(|row| row.draft.fits);
        let texts = rows.flat_map(|row| row.ids.iter().map(|id| (*id, row.draft.text.clone())));
        document.with(&texts.collect())
    }

    /// The memory's file with the rows in which neither code nor the reviewer found fault, and how many are new.
    pub fn remember(&self, memory: &Memory) -> (Vec<u8>, usize) {
        let approved = self.rows.iter().filter(|row| row.is_approved());
        let pairs = approved.map(|row| (row.source.as_str(), row.draft.text.as_str()));
        memory.with((&self.from, &self.into), pairs)
    }
}
