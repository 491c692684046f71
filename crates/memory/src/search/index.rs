//! The index's database, and how it keeps up with what it describes.

use std::collections::HashMap;
use std::fs::File;

use crewbook_folder::document::Document;
use crewbook_folder::{Project, RelPath, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::postings::Batch;
use super::{Kind, Progress, files};
use crate::sessions::Sessions;
use crewbook_folder::db::{self, InDb};

/// The number changes whenever the schema, the passages or the terms do.
pub(super) const FILE: &str = "search-2.db";
/// An older version's index, which holds the text of what is to be forgotten too.
pub(super) const FORMER_FILE: &str = "search-1.db";
pub(super) const LOCK: &str = "search";

const SCHEMA: &str = "
    CREATE TABLE sources (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        kind INTEGER NOT NULL,
        key TEXT NOT NULL,
        stamp TEXT NOT NULL,
        id TEXT NOT NULL,
        name TEXT NOT NULL,
        agent TEXT,
        first_day TEXT NOT NULL,
        last_day TEXT NOT NULL,
        lengths BLOB NOT NULL,
        UNIQUE (kind, key));
    CREATE TABLE passages (source INTEGER NOT NULL, number INTEGER NOT NULL, place TEXT NOT NULL, \
                      text TEXT NOT NULL, UNIQUE (source, number));
    CREATE TABLE postings (term TEXT NOT NULL, part INTEGER NOT NULL, list BLOB NOT NULL, UNIQUE \
                      (term, part));
    CREATE TABLE state (sessions TEXT NOT NULL, last_message INTEGER NOT NULL, added INTEGER NOT \
                      NULL, removed INTEGER NOT NULL);
    INSERT INTO state VALUES ('', 0, 0, 0);";

/// Files that gave no text are read again, so that the reason is kept.
const KEEP_UNREAD: &str = "
    ALTER TABLE sources ADD COLUMN unread TEXT;
    UPDATE sources SET stamp = '' WHERE length(lengths) = 0;";

/// Held by one process at a time.
pub struct Index {
    pub(super) db: Connection,
    pub(super) project: Project,
    _lock: File,
}

pub(super) struct Source {
    pub(super) number: u32,
    pub(super) kind: Kind,
    pub(super) id: String,
    pub(super) name: String,
    pub(super) agent: Option<String>,
    pub(super) days: (Date, Date),
    /// Of each passage, in words.
    pub(super) lengths: Vec<u16>,
}

/// One transaction's additions.
struct Writer<'a> {
    db: &'a Connection,
    batch: Batch,
    added: i64,
}

impl Index {
    /// Opens it and brings these kinds up to date. Gives the new or changed documents that could not
    /// be read.
    pub fn fresh(
        project: &Project,
        sessions: Option<&Sessions>,
        kinds: &[Kind],
        progress: &dyn Fn(Progress),
    ) -> Result<(Self, Vec<String>)> {
        let (lock, path) = (project.lock(LOCK)?, project.cache(FILE));
        let attempt = || {
            let db = db::open(&path, &[SCHEMA, KEEP_UNREAD])?;
            refresh(&db, project, sessions, kinds, progress)
                .map(|unread| unread.map(|unread| (db, unread)))
        };
        // It is only a cache, so any doubt is settled by building it again.
        let (db, unread) = match attempt() {
            Ok(Some(fresh)) => fresh,
            _ => {
                db::discard(&path);
                attempt()?.ok_or_else(|| {
                    crewbook_folder::Error::failed("the search index cannot be built")
                        .hint("Delete crew/.cache.")
                })?
            }
        };
        Ok((Self { db, project: project.clone(), _lock: lock }, unread))
    }

    /// Why each document of these kinds is missing from every answer.
    pub fn unread(&self, kinds: &[Kind]) -> Result<Vec<String>> {
        let query = self.db.prepare(
            "SELECT unread FROM sources WHERE unread NOTNULL AND 1 << kind & ? ORDER BY name",
        );
        query
            .and_then(|mut query| query.query_map([mask(kinds)], |row| row.get(0))?.collect())
            .in_db(FILE)
    }

    pub(super) fn sources(&self, kinds: &[Kind]) -> Result<Vec<Source>> {
        let source = |row: &Row| {
            let day = |column: usize| {
                Ok::<Date, rusqlite::Error>(
                    row.get_ref(column)?.as_str()?.parse().unwrap_or_default(),
                )
            };
            Ok(Source {
                number: row.get(0)?,
                kind: Kind::ALL[row.get::<_, u8>(1)? as usize % Kind::ALL.len()],
                id: row.get(2)?,
                name: row.get(3)?,
                agent: row.get(4)?,
                days: (day(5)?, day(6)?),
                lengths: row
                    .get_ref(7)?
                    .as_blob()?
                    .as_chunks()
                    .0
                    .iter()
                    .map(|pair| u16::from_le_bytes(*pair))
                    .collect(),
            })
        };
        let query = self.db.prepare(
            "SELECT number, kind, id, name, agent, first_day, last_day, lengths FROM sources \
             WHERE 1 << kind & ? ORDER BY number",
        );
        query.and_then(|mut query| query.query_map([mask(kinds)], source)?.collect()).in_db(FILE)
    }

    /// Each with its place.
    pub(super) fn passages(
        &self,
        source: u32,
        numbers: std::ops::Range<u32>,
    ) -> Result<Vec<(String, String)>> {
        let query = self.db.prepare_cached(
            "SELECT place, text FROM passages WHERE source = ? AND number >= ? AND number < ? \
             ORDER BY number",
        );
        query
            .and_then(|mut query| {
                query
                    .query_map([source, numbers.start, numbers.end], |row| row.try_into())?
                    .collect()
            })
            .in_db(FILE)
    }
}

fn mask(kinds: &[Kind]) -> i32 {
    kinds.iter().fold(0, |mask, kind| mask | 1 << *kind as u8)
}

/// `None` if the index must start over.
fn refresh(
    db: &Connection,
    project: &Project,
    sessions: Option<&Sessions>,
    kinds: &[Kind],
    progress: &dyn Fn(Progress),
) -> Result<Option<Vec<String>>> {
    let state =
        db.query_row("SELECT * FROM state", [], |row| <(String, i64, i64, i64)>::try_from(row));
    let (indexed, last_message, added, removed) = state.in_db(FILE)?;
    let identity = sessions.map(Sessions::identity).transpose()?.unwrap_or_default();
    if (last_message > 0 && indexed != identity && kinds.contains(&Kind::Sessions))
        || removed > added / 2 + 5000
    {
        return Ok(None);
    }
    db.execute_batch("BEGIN").in_db(FILE)?;
    let (mut writer, mut unread) = (Writer { db, batch: Batch::default(), added }, Vec::new());
    if let Some(sessions) = sessions.filter(|_| kinds.contains(&Kind::Sessions)) {
        writer.add_messages(sessions, last_message, &identity, progress)?;
    }
    for &kind in kinds.iter().filter(|kind| **kind != Kind::Sessions) {
        unread.extend(writer.update_files(project, kind, progress)?);
    }
    if writer.added > added {
        writer.commit().in_db(FILE)?;
    }
    db.execute_batch("COMMIT").in_db(FILE).map(|()| Some(unread))
}

impl Writer<'_> {
    fn add_messages(
        &mut self,
        sessions: &Sessions,
        mut last: i64,
        identity: &str,
        progress: &dyn Fn(Progress),
    ) -> Result<()> {
        let (first, end) = (last, sessions.last_message()?);
        while let messages @ [.., latest] = &sessions.messages_since(last, 1000)?[..] {
            for messages in messages.chunk_by(|a, b| a.session == b.session) {
                let Some(session) = sessions.by_number(messages[0].session)? else { continue };
                let (digest, id) = (&session.digest, session.id.as_str());
                let days = [digest.started, digest.ended].map(Option::unwrap_or_default);
                let source = self
                    .source(
                        Kind::Sessions,
                        id,
                        "",
                        [id, &session.source],
                        digest.agent.as_deref(),
                        days,
                    )
                    .in_db(FILE)?;
                let passages = messages.iter().flat_map(|message| {
                    files::pieces(&message.text).map(|piece| (message.role.as_str(), piece))
                });
                self.append(source, passages).in_db(FILE)?;
            }
            last = latest.id;
            self.db
                .execute("UPDATE state SET sessions = ?, last_message = ?", params![identity, last])
                .in_db(FILE)?;
            self.commit_if_full().in_db(FILE)?;
            progress(Progress {
                what: "messages indexed",
                done: (last - first) as usize,
                total: (end - first) as usize,
            });
        }
        Ok(())
    }

    fn update_files(
        &mut self,
        project: &Project,
        kind: Kind,
        progress: &dyn Fn(Progress),
    ) -> Result<Vec<String>> {
        let query = self.db.prepare("SELECT key, stamp FROM sources WHERE kind = ?");
        let mut known: HashMap<String, String> = query
            .and_then(|mut query| query.query_map([kind as u8], |row| row.try_into())?.collect())
            .in_db(FILE)?;
        let (mut changed, mut unread) = (files::list(project, kind), Vec::new());
        changed.retain(|file| {
            let is_same = known.get(file.key()) == Some(&file.stamp);
            !(is_same && known.remove(file.key()).is_some())
        });
        known.keys().try_for_each(|key| self.remove(kind, key)).in_db(FILE)?;
        for (done, file) in changed.iter().enumerate() {
            let path: &RelPath = &file.path;
            let passages = match &file.claim {
                Some((id, text)) => Ok(super::claims::passages(id, text)),
                None => files::passages(project, kind, path),
            };
            let (passages, failure) = match passages {
                Ok(passages) => (passages, None),
                Err(error) => (Vec::new(), Document::is_named_like_one(path).then_some(error)),
            };
            let (agent, id) = match &file.claim {
                Some((id, _)) => (None, id.clone()),
                None => files::identify(kind, path),
            };
            let source = self
                .source(
                    kind,
                    file.key(),
                    &file.stamp,
                    [&id, path.as_str()],
                    agent.as_deref(),
                    [file.modified; 2],
                )
                .in_db(FILE)?;
            if let Some(failure) = failure {
                let keep = "UPDATE sources SET unread = ? WHERE number = ?";
                self.db.execute(keep, params![failure.message, source.0]).in_db(FILE)?;
                unread.push(failure.message);
            }
            // A file is found by its name too.
            self.batch.add(
                source.0,
                0,
                if kind == Kind::Tasks || passages.is_empty() { "" } else { path.name() },
            );
            self.append(
                source,
                passages.iter().map(|(place, text)| (place.as_str(), text.as_str())),
            )
            .in_db(FILE)?;
            self.commit_if_full().in_db(FILE)?;
            progress(Progress { what: "files indexed", done: done + 1, total: changed.len() });
        }
        Ok(unread)
    }

    /// Adds the source if it is new. Gives its number and its passages' lengths.
    fn source(
        &self,
        kind: Kind,
        key: &str,
        stamp: &str,
        [id, name]: [&str; 2],
        agent: Option<&str>,
        days: [Timestamp; 2],
    ) -> rusqlite::Result<(u32, Vec<u8>)> {
        let [first, last] =
            days.map(|at| at.to_zoned_datetime(TimeZone::system()).date().to_string());
        let mut upsert = self.db.prepare_cached(
            "INSERT INTO sources VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, x'', NULL)
             ON CONFLICT DO UPDATE SET last_day = excluded.last_day, agent = excluded.agent \
             RETURNING number, lengths",
        )?;
        upsert.query_row(params![kind as u8, key, stamp, id, name, agent, first, last], |row| {
            row.try_into()
        })
    }

    fn append<'t>(
        &mut self,
        (source, mut lengths): (u32, Vec<u8>),
        passages: impl Iterator<Item = (&'t str, &'t str)>,
    ) -> rusqlite::Result<()> {
        let mut insert = self.db.prepare_cached("INSERT INTO passages VALUES (?, ?, ?, ?)")?;
        for (place, text) in passages {
            let number = (lengths.len() / 2) as u32;
            insert.execute(params![source, number, place, text])?;
            lengths.extend(self.batch.add(source, number, text).to_le_bytes());
            self.added += 1;
        }
        self.db
            .prepare_cached("UPDATE sources SET lengths = ? WHERE number = ?")?
            .execute(params![lengths, source])
            .map(drop)
    }

    fn remove(&self, kind: Kind, key: &str) -> rusqlite::Result<()> {
        let delete = "DELETE FROM sources WHERE kind = ? AND key = ? RETURNING number";
        let number: Option<u32> =
            self.db.query_row(delete, params![kind as u8, key], |row| row.get(0)).optional()?;
        let passages = self.db.execute("DELETE FROM passages WHERE source = ?", [number])?;
        self.db.execute("UPDATE state SET removed = removed + ?", [passages as i64]).map(drop)
    }

    fn commit_if_full(&mut self) -> rusqlite::Result<()> {
        if self.batch.is_full() { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> rusqlite::Result<()> {
        self.batch.flush(self.db, self.added)?;
        self.db.execute("UPDATE state SET added = ?", [self.added])?;
        self.db.execute_batch("COMMIT; BEGIN")
    }
}
