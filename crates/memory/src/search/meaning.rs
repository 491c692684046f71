//! Search by meaning. Each window of passages is embedded once, and kept under the hash of its text.

use crewbook_folder::{Hash, Result};
use rusqlite::{OptionalExtension, params};

use super::Progress;
use super::index::{Index, Source};
use super::rank::WINDOW;
use crewbook_folder::db::{self, InDb};

pub(super) const FILE: &str = "vectors-1.db";

/// How many are embedded between two commits.
const BATCH: usize = 32;

pub trait Encoder: Sync {
    /// Tells this model's vectors from another's.
    fn name(&self) -> &str;
    /// A vector of length 1 for each text.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>>;
}

pub trait Reranker: Sync {
    /// Higher is better, on any scale.
    fn relevance(&self, query: &str, text: &str) -> Result<f32>;
}

#[derive(Default, Clone, Copy)]
pub(super) struct Likeness {
    /// Of its best window, and that window's middle passage.
    pub(super) best: (f32, u32),
    pub(super) mean: f32,
    windows: f32,
}

impl Likeness {
    fn add(&mut self, likeness: f32, middle: u32) {
        self.windows += 1.0;
        self.mean += (likeness - self.mean) / self.windows;
        if likeness > self.best.0 {
            self.best = (likeness, middle);
        }
    }
}

impl Index {
    /// How like the query each source is.
    pub(super) fn by_meaning(
        &self,
        query: &str,
        sources: &[Source],
        encoder: &dyn Encoder,
        progress: &dyn Fn(Progress),
    ) -> Result<Vec<Likeness>> {
        let (path, schema) = (
            self.project.cache(FILE),
            ["CREATE TABLE vectors (text INTEGER PRIMARY KEY, vector BLOB NOT NULL)"],
        );
        let db = db::open(&path, &schema).or_else(|_| {
            db::discard(&path);
            db::open(&path, &schema)
        })?;
        let wanted = encoder.embed(&[query])?.concat();
        let (mut best, mut missing) = (vec![Likeness::default(); sources.len()], Vec::new());
        let mut weigh = |at: usize, middle: u32, vector: &[u8]| {
            let likeness: f32 = vector
                .as_chunks()
                .0
                .iter()
                .zip(&wanted)
                .map(|(bytes, w)| f32::from_le_bytes(*bytes) * w)
                .sum();
            best[at].add(likeness, middle);
        };
        let window = |at: usize, first: u32| -> Result<(i64, String)> {
            let passages = self.passages(sources[at].number, first..first + WINDOW as u32)?;
            let text = passages.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n");
            Ok((Hash::of(format!("{} {text}", encoder.name())).short(), text))
        };
        let middle = |at: usize, first: u32| (first + 1).min(sources[at].lengths.len() as u32 - 1);

        let mut stored = db.prepare("SELECT vector FROM vectors WHERE text = ?").in_db(FILE)?;
        for (at, source) in sources.iter().enumerate() {
            // Each shares its last passage with the next.
            for first in (0..(source.lengths.len() as u32 - 1).max(1)).step_by(WINDOW - 1) {
                match stored
                    .query_row([window(at, first)?.0], |row| row.get::<_, Vec<u8>>(0))
                    .optional()
                    .in_db(FILE)?
                {
                    Some(vector) => weigh(at, middle(at, first), &vector),
                    None => missing.push((at, first)),
                }
            }
        }
        for (number, batch) in missing.chunks(BATCH).enumerate() {
            let windows =
                batch.iter().map(|(at, first)| window(*at, *first)).collect::<Result<Vec<_>>>()?;
            let vectors = encoder
                .embed(&windows.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>())?;
            let transaction = db.unchecked_transaction().in_db(FILE)?;
            for (((at, first), (key, _)), vector) in batch.iter().zip(&windows).zip(vectors) {
                let vector: Vec<u8> = vector.iter().flat_map(|value| value.to_le_bytes()).collect();
                db.execute("REPLACE INTO vectors VALUES (?, ?)", params![key, vector])
                    .in_db(FILE)?;
                weigh(*at, middle(*at, *first), &vector);
            }
            transaction.commit().in_db(FILE)?;
            progress(Progress {
                what: "passages embedded",
                done: number * BATCH + batch.len(),
                total: missing.len(),
            });
        }
        Ok(best)
    }
}
