//! The state of every run at some point of the journal, so that a start need not replay it all.
//!
//! It is only a cache. Its rows carry the owner's seal, since a clone could bring a forged one,
//! and any doubt is settled by building it again.

use std::fs;

use rayon::prelude::*;
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::owner::Owner;
use crate::run::Run;
use crate::{Hash, Id, Project};

/// The number changes whenever [`Run`] does.
const FILE: &str = "runs-4.db";

const SCHEMA: &str = "
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS head (only INTEGER PRIMARY KEY, state TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS runs
        (id TEXT PRIMARY KEY, first INTEGER NOT NULL, open INTEGER NOT NULL, state TEXT NOT NULL);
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
    owner: Owner,
}

impl Index {
    /// `None` if the index cannot be used. Everything is then kept in memory.
    pub(super) fn open(project: &Project, owner: &Owner) -> Option<Self> {
        fs::create_dir_all(project.cache("")).ok()?;
        let db = Connection::open(project.cache(FILE)).ok()?;
        db.execute_batch(SCHEMA).ok()?;
        Some(Self { db, owner: owner.clone() })
    }

    pub(super) fn discard(project: &Project) {
        for name in [FILE.to_owned(), format!("{FILE}-journal")] {
            let _ = fs::remove_file(project.cache(name));
        }
    }

    pub(super) fn head(&self) -> Result<Head, Doubt> {
        let state = self.db.query_row("SELECT state FROM head", [], |row| row.get(0)).optional()?;
        state.map_or(Ok(Head::default()), |state: String| unseal(&self.owner, &state))
    }

    pub(super) fn run(&self, id: Id) -> Result<Option<Run>, Doubt> {
        let mut query = self.db.prepare_cached("SELECT state FROM runs WHERE id = ?")?;
        let state: Option<String> = query.query_row([id.as_str()], |row| row.get(0)).optional()?;
        state.map(|state| unseal_run(&self.owner, &state)).transpose()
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
            let text = |column: usize| row.get_ref(column)?.as_str().map_err(|_| Doubt);
            if !known(text(0)?.parse().map_err(|_| Doubt)?) {
                sealed.push(text(1)?.to_owned());
            }
        }
        let owner = &self.owner;
        let open = |row: String| unseal_run(owner, &row);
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

    fn seal(&self, value: &impl Serialize) -> Result<String, Doubt> {
        let json = serde_json::to_string(value).map_err(|_| Doubt)?;
        Ok(format!("{} {json}", self.owner.seal(&json)))
    }
}

/// Most runs have fewer tasks than a vector makes room for, and a listing holds thousands.
fn unseal_run(owner: &Owner, row: &str) -> Result<Run, Doubt> {
    let mut run: Run = unseal(owner, row)?;
    run.tasks.shrink_to_fit();
    Ok(run)
}

fn unseal<T: DeserializeOwned>(owner: &Owner, row: &str) -> Result<T, Doubt> {
    let (seal, json) = row.split_once(' ').ok_or(Doubt)?;
    if Hash::from_hex(seal) != Some(owner.seal(json)) {
        return Err(Doubt);
    }
    serde_json::from_str(json).map_err(|_| Doubt)
}
