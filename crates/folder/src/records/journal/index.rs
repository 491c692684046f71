//! The state of every run at some point of the journal, so that a start need not replay it all.
//!
//! It is only a cache, and any doubt is settled by building it again. Its rows are encrypted with the
//! owner's key: a clone could bring a forged one, and a run holds commands and answers to the letter,
//! with any secret that is in them.

use std::fs;

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use rayon::prelude::*;
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::owner::Owner;
use crate::run::Run;
use crate::{Hash, Id, Project};

/// The number changes whenever [`Run`] does.
const FILE: &str = "runs-5.db";

/// Each row starts with its own.
const NONCE_BYTES: usize = 24;

const SCHEMA: &str = "
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS head (only INTEGER PRIMARY KEY, state BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS runs
        (id TEXT PRIMARY KEY, first INTEGER NOT NULL, open INTEGER NOT NULL, state BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS runs_by_age ON runs (first);
    CREATE INDEX IF NOT EXISTS open_runs ON runs (first) WHERE open;
    CREATE TABLE IF NOT EXISTS ids (id TEXT PRIMARY KEY, run TEXT NOT NULL) WITHOUT ROWID;";

/// How far the journal has been read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) offset: u64,
    pub(super) seq: u64,
    /// Where the last sound entry starts, and its hash.
    pub(super) last: Option<(u64, Hash)>,
}

/// The index cannot be relied on.
#[derive(Debug)]
pub(super) struct Doubt;

impl From<rusqlite::Error> for Doubt {
    fn from(_: rusqlite::Error) -> Self {
        Self
    }
}

pub(super) struct Index {
    db: Connection,
    cipher: XChaCha20Poly1305,
}

impl Index {
    /// `None` if the index cannot be used. Everything is then kept in memory.
    pub(super) fn open(project: &Project, owner: &Owner) -> Option<Self> {
        fs::create_dir_all(project.cache("")).ok()?;
        if !project.cache(FILE).exists() {
            // Earlier indexes were not encrypted.
            Self::discard(project);
        }
        let db = Connection::open(project.cache(FILE)).ok()?;
        db.execute_batch(SCHEMA).ok()?;
        let key = owner.key_for("Crewbook index of runs");
        Some(Self { db, cipher: XChaCha20Poly1305::new(&key.into()) })
    }

    /// With those of every other version.
    pub(super) fn discard(project: &Project) {
        let files = fs::read_dir(project.cache("")).into_iter().flatten().flatten();
        for file in files.filter(|file| file.file_name().to_string_lossy().starts_with("runs-")) {
            let _ = fs::remove_file(file.path());
        }
    }

    pub(super) fn head(&self) -> Result<Head, Doubt> {
        let state = self.db.query_row("SELECT state FROM head", [], |row| row.get(0)).optional()?;
        state.map_or(Ok(Head::default()), |state: Vec<u8>| unseal(&self.cipher, &state))
    }

    pub(super) fn run(&self, id: Id) -> Result<Option<Run>, Doubt> {
        let mut query = self.db.prepare_cached("SELECT state FROM runs WHERE id = ?")?;
        let state: Option<Vec<u8>> = query.query_row([id.as_str()], |row| row.get(0)).optional()?;
        state.map(|state| unseal_run(&self.cipher, &state)).transpose()
    }

    /// The run that has a task, question or undo with this id.
    pub(super) fn run_of(&self, id: Id) -> Result<Option<Id>, Doubt> {
        let query = "SELECT run FROM ids WHERE id = ?";
        let run: Option<String> =
            self.db.query_row(query, [id.as_str()], |r| r.get(0)).optional()?;
        run.map(|run| run.parse().map_err(|_| Doubt)).transpose()
    }

    /// The open runs and the `latest` newest, but for those that are `known`.
    pub(super) fn recent(
        &self,
        latest: usize,
        known: impl Fn(Id) -> bool,
    ) -> Result<Vec<Run>, Doubt> {
        let mut query = self.db.prepare_cached(
            "SELECT id, state FROM runs WHERE open
             UNION ALL SELECT * FROM (SELECT id, state FROM runs ORDER BY first DESC LIMIT ?)",
        )?;
        let (mut rows, mut sealed) =
            (query.query([i64::try_from(latest).unwrap_or(i64::MAX)])?, Vec::new());
        while let Some(row) = rows.next()? {
            let id = row.get_ref(0)?.as_str().map_err(|_| Doubt)?;
            if !known(id.parse().map_err(|_| Doubt)?) {
                sealed.push(row.get(1)?);
            }
        }
        let cipher = &self.cipher;
        let open = |row: Vec<u8>| unseal_run(cipher, &row);
        // A few are not worth starting threads for.
        if sealed.len() < 500 {
            sealed.into_iter().map(open).collect()
        } else {
            sealed.into_par_iter().map(open).collect()
        }
    }

    pub(super) fn save<'a>(
        &self,
        head: Head,
        runs: impl Iterator<Item = &'a Run>,
    ) -> Result<(), Doubt> {
        let transaction = self.db.unchecked_transaction()?;
        for run in runs {
            let first = i64::try_from(run.first_seq).unwrap_or(i64::MAX);
            let row = params![run.id.as_str(), first, run.is_open(), self.seal(run)?];
            self.db.prepare_cached("REPLACE INTO runs VALUES (?, ?, ?, ?)")?.execute(row)?;
            for id in run.ids() {
                let mut insert =
                    self.db.prepare_cached("INSERT OR IGNORE INTO ids VALUES (?, ?)")?;
                insert.execute([id.as_str(), run.id.as_str()])?;
            }
        }
        self.db.execute("REPLACE INTO head VALUES (0, ?)", [self.seal(&head)?])?;
        Ok(transaction.commit()?)
    }

    fn seal(&self, value: &impl Serialize) -> Result<Vec<u8>, Doubt> {
        let json = serde_json::to_vec(value).map_err(|_| Doubt)?;
        let mut nonce = [0; NONCE_BYTES];
        getrandom::fill(&mut nonce).map_err(|_| Doubt)?;
        let encrypted = self.cipher.encrypt(&nonce.into(), &json[..]).map_err(|_| Doubt)?;
        Ok([&nonce[..], &encrypted].concat())
    }
}

/// Most runs have fewer tasks than a vector makes room for, and a listing holds thousands.
fn unseal_run(cipher: &XChaCha20Poly1305, row: &[u8]) -> Result<Run, Doubt> {
    let mut run: Run = unseal(cipher, row)?;
    run.tasks.shrink_to_fit();
    Ok(run)
}

fn unseal<T: DeserializeOwned>(cipher: &XChaCha20Poly1305, row: &[u8]) -> Result<T, Doubt> {
    let (nonce, encrypted) = row.split_first_chunk::<NONCE_BYTES>().ok_or(Doubt)?;
    let json = cipher.decrypt(nonce.into(), encrypted).map_err(|_| Doubt)?;
    serde_json::from_slice(&json).map_err(|_| Doubt)
}
