//! The index, and keeping it true.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::{fs, thread};

use crewbook_folder::db::{self, InDb};
use crewbook_folder::{Project, Result, text};
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::language::Language;
use crate::symbols::{Reader, Symbols, mark};
use crate::walk::{self, Entry};
use crate::{GitState, Route, routes};

const FILE: &str = "code-1.db";
const SCHEMA: &str = "
    CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, stamp INTEGER NOT NULL, \
                      skipped TEXT, serves INTEGER NOT NULL);
    CREATE TABLE definitions (file INTEGER NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, line \
                      INTEGER NOT NULL, within TEXT NOT NULL);
    CREATE INDEX by_name ON definitions (name COLLATE NOCASE);
    CREATE INDEX by_file ON definitions (file);
    CREATE TABLE uses (file INTEGER PRIMARY KEY, marks BLOB NOT NULL);
    CREATE TABLE use_lines (file INTEGER PRIMARY KEY, lines BLOB NOT NULL);
    CREATE TABLE memos (name TEXT PRIMARY KEY, state TEXT NOT NULL, value TEXT NOT NULL);";
const MAX_BYTES: u64 = 1 << 20;
/// The mean length of a line above which a file is taken to be minified.
const MINIFIED: usize = 500;

pub struct CodeMap {
    pub(crate) project: Project,
    db: Connection,
    /// Also those in no known language.
    pub(crate) files: Vec<Entry>,
}

/// How the index compares with the source files.
#[derive(Debug, Default, Serialize)]
pub struct Status {
    pub fresh: usize,
    pub changed: usize,
    pub missing: usize,
    pub new: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct Site {
    pub name: String,
    /// `function`, `type`, `module`, `value`, `heading`, `reference` or `text`.
    pub kind: String,
    pub file: String,
    pub line: usize,
    pub within: String,
}

/// Why it is skipped, or else its symbols and whether it may declare routes.
type Reading = Result<(Symbols, bool), &'static str>;

impl CodeMap {
    /// Opens the index and brings it up to date. `progress` gets how many files are read, of how many.
    pub fn fresh(project: &Project, progress: &dyn Fn(usize, usize)) -> Result<(Self, Status)> {
        let attempt = || {
            let map = Self::open(project)?;
            let status = map.refresh(progress).in_db(FILE)?;
            Ok((map, status))
        };
        attempt().or_else(|_: crewbook_folder::Error| {
            db::discard(&project.cache(project.own(FILE)));
            attempt()
        })
    }

    /// Changes nothing.
    pub fn status(project: &Project) -> Result<(Status, BTreeMap<String, usize>)> {
        let map = Self::open(project)?;
        Ok((map.compare().in_db(FILE)?.0, map.skipped()?))
    }

    fn open(project: &Project) -> Result<Self> {
        let db = db::open(&project.cache(project.own(FILE)), &[SCHEMA])?;
        db.execute_batch("PRAGMA secure_delete = OFF; PRAGMA mmap_size = 268435456").in_db(FILE)?;
        Ok(Self { db, project: project.clone(), files: walk::files(project) })
    }

    /// Also gives the files to read, and the rows to remove.
    fn compare(&self) -> rusqlite::Result<(Status, Vec<&Entry>, Vec<i64>)> {
        let mut query = self.db.prepare("SELECT path, id, stamp FROM files")?;
        let mut known: HashMap<String, (i64, i64)> = query
            .query_map([], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?
            .collect::<Result<_, _>>()?;
        let (mut status, mut due, mut outdated) = (Status::default(), Vec::new(), Vec::new());
        for file in self.files.iter().filter(|file| Language::of(&file.path).is_some()) {
            match known.remove(&file.path) {
                Some((_, stamp)) if stamp == file.stamp && stamp != 0 => status.fresh += 1,
                row => {
                    *if row.is_some() { &mut status.changed } else { &mut status.new } += 1;
                    outdated.extend(row.map(|(id, _)| id));
                    due.push(file);
                }
            }
        }
        status.missing = known.len();
        outdated.extend(known.into_values().map(|(id, _)| id));
        Ok((status, due, outdated))
    }

    fn refresh(&self, progress: &dyn Fn(usize, usize)) -> rusqlite::Result<Status> {
        let (status, due, outdated) = self.compare()?;
        if due.is_empty() && outdated.is_empty() {
            return Ok(status);
        }
        // Another process may have done it while this one waited for the lock.
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let (_, mut due, outdated) = self.compare()?;
        for removal in
            ["files WHERE id", "definitions WHERE file", "uses WHERE file", "use_lines WHERE file"]
        {
            let mut removal = self.db.prepare(&format!("DELETE FROM {removal} = ?"))?;
            outdated.iter().try_for_each(|id| removal.execute([id]).map(drop))?;
        }
        // The largest first, so that no thread is left alone with one at the end.
        due.sort_by_key(|file| std::cmp::Reverse(file.size));
        let (project, next, due) = (&self.project, &AtomicUsize::new(0), &due);
        thread::scope(|scope| {
            let (read, readings) = mpsc::sync_channel(256);
            for read in
                vec![
                    read;
                    thread::available_parallelism().map_or(1, usize::from).min(due.len()).min(8)
                ]
            {
                scope.spawn(move || {
                    let mut reader = Reader::default();
                    while let Some(file) = due.get(next.fetch_add(1, Ordering::Relaxed))
                        && read.send((file, reading_of(project, file, &mut reader))).is_ok()
                    {
                    }
                });
            }
            (1..).zip(readings).try_for_each(|(done, (file, reading))| {
                self.store(file, reading).map(|()| progress(done, due.len()))
            })
        })?;
        transaction.commit().map(|()| status)
    }

    fn store(&self, file: &Entry, reading: Reading) -> rusqlite::Result<()> {
        let row = params![
            file.path,
            file.stamp,
            reading.as_ref().err(),
            reading.as_ref().is_ok_and(|(_, serves)| *serves)
        ];
        let id =
            self.db.prepare_cached("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)")?.insert(row)?;
        let Ok((Symbols { definitions, uses }, _)) = reading else { return Ok(()) };
        let mut insert =
            self.db.prepare_cached("INSERT INTO definitions VALUES (?, ?, ?, ?, ?)")?;
        definitions.iter().try_for_each(|found| {
            insert.execute(params![id, found.name, found.kind, found.line, found.within]).map(drop)
        })?;
        let (marks, lines): (Vec<[u8; 4]>, Vec<[u8; 4]>) =
            uses.iter().map(|(mark, line)| (mark.to_be_bytes(), line.to_be_bytes())).unzip();
        self.db
            .prepare_cached("INSERT INTO uses VALUES (?, ?)")?
            .execute(params![id, marks.as_flattened()])?;
        self.db
            .prepare_cached("INSERT INTO use_lines VALUES (?, ?)")?
            .execute(params![id, lines.as_flattened()])
            .map(drop)
    }

    /// How many files were left out for each reason.
    pub fn skipped(&self) -> Result<BTreeMap<String, usize>> {
        let mut query = self
            .db
            .prepare(
                "SELECT skipped, count(*) FROM files WHERE skipped IS NOT NULL GROUP BY skipped",
            )
            .in_db(FILE)?;
        query
            .query_map([], |row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize)))
            .and_then(Iterator::collect)
            .in_db(FILE)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.path.as_str())
    }

    /// In any letter case.
    pub fn definitions(&self, name: &str) -> Result<Vec<Site>> {
        self.sites("name = ? COLLATE NOCASE LIMIT 2000", name)
    }

    /// What a file defines outside any type or function.
    pub fn outline(&self, file: &str) -> Result<Vec<Site>> {
        self.sites("path = ? AND within = '' ORDER BY line LIMIT 200", file)
    }

    fn sites(&self, condition: &str, value: &str) -> Result<Vec<Site>> {
        let mut query = self
            .db
            .prepare_cached(&format!(
                "SELECT name, kind, path, line, within FROM definitions JOIN files ON id = file \
                 WHERE {condition}"
            ))
            .in_db(FILE)?;
        let site = |row: &rusqlite::Row| {
            Ok(Site {
                name: row.get(0)?,
                kind: row.get(1)?,
                file: row.get(2)?,
                line: row.get::<_, u32>(3)? as usize,
                within: row.get(4)?,
            })
        };
        query.query_map([value], site).and_then(Iterator::collect).in_db(FILE)
    }

    /// The first use in each file that has one. [`Self::line_at`] confirms it.
    pub fn references(&self, name: &str) -> Result<Vec<Site>> {
        let wanted = mark(name.as_bytes()).to_be_bytes();
        let search = || {
            let (mut all, mut found) =
                (self.db.prepare("SELECT file, marks FROM uses")?, Vec::new());
            let mut place = self.db.prepare(
                "SELECT path, substr(lines, ?, 4) FROM files JOIN use_lines ON id = file WHERE id \
                 = ?",
            )?;
            let mut rows = all.query([])?;
            while let Some(row) = rows.next()? {
                if let Ok(at) = row.get_ref(1)?.as_blob()?.as_chunks().0.binary_search(&wanted) {
                    let (file, line) = place
                        .query_row(params![4 * at as u32 + 1, row.get::<_, i64>(0)?], |row| {
                            Ok((row.get(0)?, row.get(1)?))
                        })?;
                    found.push(Site {
                        name: name.to_owned(),
                        kind: "reference".to_owned(),
                        file,
                        line: u32::from_be_bytes(line) as usize,
                        within: String::new(),
                    });
                }
            }
            Ok(found)
        };
        search().in_db(FILE)
    }

    pub fn line_at(&self, file: &str, line: usize) -> Option<String> {
        let source = text::decode(&fs::read(self.project.path(file)).ok()?)?;
        Some(text::headline(source.split('\n').nth(line.checked_sub(1)?)?, 120))
    }

    pub fn routes(&self) -> Result<Vec<Route>> {
        self.remembered("routes", Some(String::new()), || {
            let mut query =
                self.db.prepare("SELECT path FROM files WHERE serves ORDER BY path").in_db(FILE)?;
            let files: Vec<String> =
                query.query_map([], |row| row.get(0)).and_then(Iterator::collect).in_db(FILE)?;
            Ok(routes::resolve(self, &files))
        })
    }

    pub fn git(&self) -> Result<Option<GitState>> {
        self.remembered("git", GitState::stamp(&self.project), || Ok(GitState::now(&self.project)))
    }

    /// Works it out anew only if a file has changed, or `also` has.
    fn remembered<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        also: Option<String>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(state) =
            walk::fingerprint(&self.files).zip(also).map(|(files, also)| format!("{files} {also}"))
        else {
            return work();
        };
        let known: Option<String> = self
            .db
            .query_row(
                "SELECT value FROM memos WHERE name = ? AND state = ?",
                [name, &state],
                |row| row.get(0),
            )
            .optional()
            .in_db(FILE)?;
        if let Some(value) = known.and_then(|json| serde_json::from_str(&json).ok()) {
            return Ok(value);
        }
        let value = work()?;
        self.db
            .execute(
                "REPLACE INTO memos VALUES (?, ?, ?)",
                [name, &state, &serde_json::json!(value).to_string()],
            )
            .in_db(FILE)
            .map(|_| value)
    }
}

pub(crate) fn source_of(project: &Project, path: &str) -> Result<String, &'static str> {
    if project.path(path).metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err("huge");
    }
    let source =
        text::decode(&fs::read(project.path(path)).map_err(|_| "unreadable")?).ok_or("binary")?;
    let is_minified = source.len() > 2 * MINIFIED
        && source.len() > MINIFIED * source.lines().count()
        && !path.ends_with(".md");
    if is_minified || path.ends_with(".min.js") { Err("minified") } else { Ok(source) }
}

fn reading_of(project: &Project, file: &Entry, reader: &mut Reader) -> Reading {
    let (source, language) =
        (source_of(project, &file.path)?, Language::of(&file.path).ok_or("unparsable")?);
    Ok((reader.read(language, &source).ok_or("unparsable")?, routes::may_be_in(language, &source)))
}
