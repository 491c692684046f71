//! `sessions.db`: every conversation, kept for good.

mod capture;
mod digest;
pub mod history;
mod links;

use std::path::PathBuf;

use crewbook_folder::config;
use crewbook_folder::{Error, Id, Project, Result};
use crewbook_hosts::transcript::Voice;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::Serialize;

pub use self::capture::{Captured, MAX_LINE_BYTES};
pub use self::digest::{Digest, Written, corrections_in};
use self::links::Linker;
use crewbook_folder::db::{self, InDb};

const FILE: &str = "sessions.db";

/// Only ever added to. See [`db::open`].
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE sessions (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        source TEXT NOT NULL,
        transcript TEXT,
        offset INTEGER NOT NULL DEFAULT 0,
        tail TEXT NOT NULL DEFAULT '',
        digest TEXT NOT NULL DEFAULT '{}');
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        session INTEGER NOT NULL,
        mark INTEGER NOT NULL,
        at INTEGER NOT NULL,
        voice TEXT NOT NULL,
        text TEXT NOT NULL,
        UNIQUE (session, mark));
    CREATE TABLE links (cited TEXT NOT NULL, session INTEGER NOT NULL, PRIMARY KEY (cited, \
                                session)) WITHOUT ROWID;
    CREATE TABLE ignored (name TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE watched (transcript TEXT PRIMARY KEY, since INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
    INSERT INTO facts VALUES ('identity', hex(randomblob(8)));"];

pub struct Sessions {
    db: Connection,
    project: Project,
    linker: Linker,
}

#[derive(Debug, Clone, Serialize)]
pub struct Session {
    #[serde(skip)]
    pub(crate) number: i64,
    pub id: Id,
    /// Its transcript's file name, or a run's task file's.
    pub source: String,
    /// Relative to the project.
    pub page: String,
    #[serde(flatten)]
    pub digest: Digest,
    #[serde(skip)]
    pub transcript: Option<PathBuf>,
    /// How much of the transcript has been read.
    #[serde(skip)]
    pub offset: u64,
    /// The hash of the bytes before `offset`, which shows a file that was rewritten.
    #[serde(skip)]
    tail: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Message {
    #[serde(skip)]
    pub id: i64,
    #[serde(skip)]
    pub(crate) session: i64,
    pub at: Timestamp,
    pub role: String,
    pub text: String,
}

impl Sessions {
    pub fn open(project: &Project, settings: &config::Memory) -> Result<Self> {
        project.require_writable()?;
        Self::connect(project, settings)
    }

    fn connect(project: &Project, settings: &config::Memory) -> Result<Self> {
        let linker = Linker::new(project, &settings.ids)?;
        Ok(Self {
            db: db::open(&project.local(FILE), &MIGRATIONS)?,
            project: project.clone(),
            linker,
        })
    }

    /// `None` if no conversation was ever kept. Nothing is created in that case.
    pub fn find(project: &Project, settings: &config::Memory) -> Result<Option<Self>> {
        if project.local(FILE).exists() {
            Self::connect(project, settings).map(Some)
        } else {
            Ok(None)
        }
    }

    fn select(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<Session>> {
        let query = format!(
            "SELECT number, id, source, transcript, offset, tail, digest FROM sessions {condition}"
        );
        self.db
            .prepare_cached(&query)
            .and_then(|mut query| query.query_map(values, Session::from_row)?.collect())
            .in_db(FILE)
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Session>> {
        let mut all = self.select("", [])?;
        all.retain(|session| session.digest.messages > 0);
        all.sort_by_key(|session| session.digest.ended);
        Ok(all)
    }

    /// The conversations that cite this id.
    pub fn citing(&self, cited: &str) -> Result<Vec<Session>> {
        self.relink()?;
        let claim = crewbook_folder::claims::ClaimId::all_in(&cited.to_uppercase())
            .next()
            .map(|(id, _)| id.to_string());
        self.select(
            "WHERE number IN (SELECT session FROM links WHERE cited COLLATE NOCASE IN (?, ?))",
            [cited.trim(), claim.as_deref().unwrap_or(cited.trim())],
        )
    }

    /// By its id, its page's number, or its transcript's name with or without the ending.
    pub fn get(&self, name: &str) -> Result<Session> {
        let file = name.rsplit('/').next().unwrap_or(name);
        let condition = "WHERE id = ?1 OR number = ?2 OR source IN (?1, ?1 || '.jsonl') OR \
                         (length(?1) >= 32 AND instr(source, ?1))";
        let mut found = self.select(condition, params![file, name.parse::<i64>().ok()])?;
        match (found.pop(), found.pop()) {
            (Some(session), None) => Ok(session),
            (Some(one), Some(other)) => {
                Err(Error::usage(format!("more than one conversation is called {name}"))
                    .hint(format!("Use an id, such as {} or {}.", one.id, other.id)))
            }
            (None, _) => Err(Error::usage(format!("no conversation is called {name}"))
                .hint("`crewbook sessions` lists them.")),
        }
    }

    pub(crate) fn by_number(&self, number: i64) -> Result<Option<Session>> {
        Ok(self.select("WHERE number = ?", [number])?.pop())
    }

    /// A conversation's messages after the one with this id.
    pub fn messages(&self, session: &Session, after: i64) -> Result<Vec<Message>> {
        self.read_messages("WHERE session = ? AND id > ? ORDER BY id", [session.number, after])
    }

    /// The next messages of any conversation, in the order of their capture.
    pub(crate) fn messages_since(&self, after: i64, most: i64) -> Result<Vec<Message>> {
        self.read_messages("WHERE id > ? ORDER BY id LIMIT ?", [after, most])
    }

    fn read_messages(&self, condition: &str, values: [i64; 2]) -> Result<Vec<Message>> {
        let message = |row: &Row| {
            let at = Timestamp::from_second(row.get(2)?).unwrap_or_default();
            Ok(Message {
                id: row.get(0)?,
                session: row.get(1)?,
                at,
                role: row.get(3)?,
                text: row.get(4)?,
            })
        };
        let query = self.db.prepare_cached(&format!(
            "SELECT id, session, at, voice, text FROM messages {condition}"
        ));
        query.and_then(|mut query| query.query_map(values, message)?.collect()).in_db(FILE)
    }

    pub(crate) fn last_message(&self) -> Result<i64> {
        self.db
            .query_row("SELECT coalesce(max(id), 0) FROM messages", [], |row| row.get(0))
            .in_db(FILE)
    }

    /// Changes whenever an index of the messages would have to start over.
    pub(crate) fn identity(&self) -> Result<String> {
        self.db
            .query_row("SELECT value FROM facts WHERE name = 'identity'", [], |row| row.get(0))
            .in_db(FILE)
    }

    /// Changes a conversation's digest, and writes its page again.
    pub fn revise(&self, session: &Session, change: impl FnOnce(&mut Digest)) -> Result<()> {
        self.locked(|| {
            let Some(mut session) = self.by_number(session.number)? else { return Ok(()) };
            change(&mut session.digest);
            self.store(&mut session)
        })
    }

    /// Never captures a conversation with this id, or whose transcript's path holds it.
    pub fn ignore(&self, name: &str) -> Result<()> {
        self.db.execute("INSERT OR IGNORE INTO ignored VALUES (?)", [name]).map(drop).in_db(FILE)
    }

    /// The conversations of its subagents, whose transcripts lie in a folder beside its own. No more
    /// of them are captured.
    pub fn disown_subagents(&self, session: &Session) -> Result<Vec<Session>> {
        let Some(transcript) = &session.transcript else { return Ok(Vec::new()) };
        let folder = format!("{}/subagents/", transcript.with_extension("").display());
        self.ignore(&folder)?;
        self.select("WHERE instr(transcript, ?) = 1", [folder])
    }

    /// Removes a conversation, its page and all that was derived from it. It is not captured again.
    pub fn forget(&self, session: &Session) -> Result<()> {
        self.locked(|| {
            self.ignore(session.id.as_str())?;
            for table in ["messages WHERE session", "links WHERE session", "sessions WHERE number"]
            {
                self.db
                    .execute(&format!("DELETE FROM {table} = ?"), [session.number])
                    .in_db(FILE)?;
            }
            self.db
                .execute("UPDATE facts SET value = hex(randomblob(8)) WHERE name = 'identity'", [])
                .map(drop)
                .in_db(FILE)
        })?;
        let _ = std::fs::remove_file(self.project.path(&session.page));
        crate::search::discard(&self.project);
        // The log, and pages that were split, still hold its text.
        self.db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);").in_db(FILE)
    }

    /// One transaction, with no other writer.
    fn locked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = rusqlite::Transaction::new_unchecked(
            &self.db,
            rusqlite::TransactionBehavior::Immediate,
        )
        .in_db(FILE)?;
        let outcome = work()?;
        transaction.commit().in_db(FILE).map(|()| outcome)
    }
}

impl Session {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (number, id): (i64, String) = (row.get(0)?, row.get(1)?);
        let digest: Digest = serde_json::from_str(row.get_ref(6)?.as_str()?).unwrap_or_default();
        Ok(Self {
            number,
            id: id.parse().unwrap_or_else(|_| Id::derived(&id)),
            source: row.get(2)?,
            page: digest.page(number),
            digest,
            transcript: row.get::<_, Option<String>>(3)?.map(Into::into),
            offset: row.get::<_, i64>(4)?.unsigned_abs(),
            tail: row.get(5)?,
        })
    }

    /// Whether all of its transcript is stored, and its page exists.
    pub fn is_fully_captured(&self, project: &Project) -> bool {
        let is_read = |path: &PathBuf| {
            path.metadata().is_ok_and(|file| file.len() == self.offset)
                && capture::tail(path, self.offset) == self.tail
        };
        self.digest.skipped_lines == 0
            && self.transcript.as_ref().is_some_and(is_read)
            && project.path(&self.page).is_file()
    }
}

impl Message {
    pub fn is(&self, voice: Voice) -> bool {
        self.role == voice.name()
    }
}
