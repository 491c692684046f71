//! Where each term occurs.
//!
//! A list is a run of (source, passage, count) in postcard's varints. Lists join by concatenation, so an
//! update only appends. The postings of a source that has gone stay until the index is rebuilt.

use std::collections::{BTreeSet, HashMap};

use rusqlite::{Connection, params};

use crate::language::{Clue, Languages, MARK, Votes};
use crate::terms;

#[derive(Debug, Clone, Copy)]
pub(super) struct Posting {
    pub(super) source: u32,
    pub(super) passage: u32,
    pub(super) count: u32,
}

/// Postings that are not yet in the database.
#[derive(Default)]
pub(super) struct Batch {
    /// Each word as written, and its term's place in `lists`. Stemming every word would double the time.
    words: HashMap<Box<str>, (usize, Clue)>,
    /// Likewise, its terms in other languages than English.
    foreign: HashMap<(Languages, Box<str>), Vec<usize>>,
    /// The last passage's source and languages.
    last: (u32, Languages),
    terms: HashMap<String, usize>,
    lists: Vec<Vec<u8>>,
    bytes: usize,
}

impl Batch {
    const MAX_BYTES: usize = 16 << 20;
    /// A term's row is rewritten when it is added to, so a new one is begun this often.
    const PASSAGES_A_ROW: i64 = 20_000;

    /// Gives the passage's length in words.
    pub(super) fn add(&mut self, source: u32, passage: u32, text: &str) -> u16 {
        let (mut found, mut votes) = (Vec::new(), Votes::default());
        terms::words(text, |word| {
            let word = &text[word];
            let (list, clue) = self.words.get(word).copied().unwrap_or_else(|| {
                let known = (self.list_of(terms::term(word)), Clue::of(word));
                self.words.insert(word.into(), known);
                known
            });
            found.push(list);
            votes.add(clue);
        });
        let length = found.len().try_into().unwrap_or(u16::MAX);
        if !votes.are_silent() || self.last.0 != source {
            self.last = (source, votes.likely());
        }
        let languages = self.last.1;
        if !languages.is_empty() {
            terms::words(text, |word| {
                let key = (languages, Box::from(&text[word]));
                if !self.foreign.contains_key(&key) {
                    let stems = languages.stems(&key.1).into_iter();
                    let lists = stems.map(|stem| self.list_of(stem)).collect();
                    self.foreign.insert(key.clone(), lists);
                }
                found.extend(&self.foreign[&key]);
            });
        }
        found.sort_unstable();
        for same in found.chunk_by(|a, b| a == b) {
            let mut buffer = [0; 15];
            let encoded = postcard::to_slice(&(source, passage, same.len() as u32), &mut buffer)
                .map_or(&[][..], |bytes| bytes);
            self.lists[same[0]].extend_from_slice(encoded);
            self.bytes += encoded.len();
        }
        length
    }

    fn list_of(&mut self, term: String) -> usize {
        let list = *self.terms.entry(term).or_insert(self.lists.len());
        self.lists.resize(self.lists.len().max(list + 1), Vec::new());
        self.bytes += 150;
        list
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes > Self::MAX_BYTES
    }

    /// `passages` is how many have ever been added.
    pub(super) fn flush(&mut self, db: &Connection, passages: i64) -> rusqlite::Result<()> {
        let Self { terms, lists, .. } = std::mem::take(self);
        let mut terms: Vec<(String, usize)> = terms.into_iter().collect();
        terms.sort_unstable();
        let mut append = db.prepare_cached(
            "INSERT INTO postings VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET list = CAST(list || \
             excluded.list AS BLOB)",
        )?;
        terms.iter().try_for_each(|(term, list)| {
            append.execute(params![term, passages / Self::PASSAGES_A_ROW, lists[*list]]).map(drop)
        })
    }
}

/// The languages that some passage is in.
pub(super) fn languages(db: &Connection) -> rusqlite::Result<Languages> {
    let mut query = db.prepare("SELECT 1 FROM postings WHERE term > ? AND term < ?")?;
    Languages::such_that(|name| {
        query.exists([format!("{name}{MARK}"), format!("{name}{MARK}{}", char::MAX)])
    })
}

/// Of a word that has these terms: one for each passage, in order of source and passage.
pub(super) fn of(db: &Connection, terms: &BTreeSet<String>) -> rusqlite::Result<Vec<Posting>> {
    let (mut query, mut postings) =
        (db.prepare_cached("SELECT list FROM postings WHERE term = ?")?, Vec::new());
    for term in terms {
        let mut rows = query.query([term])?;
        while let Some(row) = rows.next()? {
            let mut list = row.get_ref(0)?.as_blob()?;
            while let Ok(((source, passage, count), rest)) = postcard::take_from_bytes(list) {
                postings.push(Posting { source, passage, count });
                list = rest;
            }
        }
    }
    postings.sort_by_key(|posting| (posting.source, posting.passage));
    postings.dedup_by(|next, kept| {
        let is_same = (next.source, next.passage) == (kept.source, kept.passage);
        kept.count = if is_same { kept.count.max(next.count) } else { kept.count };
        is_same
    });
    Ok(postings)
}
