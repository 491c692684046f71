//! Where each term occurs.
//!
//! A list is a run of (source, passage, count) in postcard's varints. Lists join by concatenation, so an
//! update only appends. The postings of a source that has gone stay until the index is rebuilt.

use std::collections::HashMap;

use rusqlite::{Connection, params};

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
    words: HashMap<Box<str>, usize>,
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
        let mut found = Vec::new();
        terms::words(text, |word| {
            let word = &text[word];
            found.push(self.words.get(word).copied().unwrap_or_else(|| {
                let list = *self.terms.entry(terms::term(word)).or_insert(self.lists.len());
                self.lists.resize(self.lists.len().max(list + 1), Vec::new());
                self.words.insert(word.into(), list);
                self.bytes += 150;
                list
            }));
        });
        found.sort_unstable();
        for same in found.chunk_by(|a, b| a == b) {
            let mut buffer = [0; 15];
            let encoded = postcard::to_slice(&(source, passage, same.len() as u32), &mut buffer)
                .map_or(&[][..], |bytes| bytes);
            self.lists[same[0]].extend_from_slice(encoded);
            self.bytes += encoded.len();
        }
        found.len().try_into().unwrap_or(u16::MAX)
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

/// In order of source and passage.
pub(super) fn of(db: &Connection, term: &str) -> rusqlite::Result<Vec<Posting>> {
    let (mut query, mut postings) =
        (db.prepare_cached("SELECT list FROM postings WHERE term = ?")?, Vec::new());
    let mut rows = query.query([term])?;
    while let Some(row) = rows.next()? {
        let mut list = row.get_ref(0)?.as_blob()?;
        while let Ok(((source, passage, count), rest)) = postcard::take_from_bytes(list) {
            postings.push(Posting { source, passage, count });
            list = rest;
        }
    }
    postings.sort_by_key(|posting| (posting.source, posting.passage));
    Ok(postings)
}
