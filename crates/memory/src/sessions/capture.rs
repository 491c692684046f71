//! Reads a transcript's new bytes. The messages and the offset are committed together, so a kill at any
//! point loses nothing and doubles nothing.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crewbook_folder::{Context, Error, Hash, Id, Result, redact, text};
use crewbook_hosts::transcript::{self, Record, Voice};
use crewbook_hosts::{Client, json};
use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use serde_json::Value;

use super::{FILE, Session, Sessions};
use crewbook_folder::db::InDb;

/// A longer line is skipped with a warning.
pub const MAX_LINE_BYTES: u64 = 16 << 20;
/// How much is read in one transaction, which is as long as other hooks wait.
const BATCH_BYTES: u64 = 4 << 20;
const MAX_PROSE_CHARS: usize = 200_000;
const MAX_OUTPUT_CHARS: usize = 2000;

#[derive(Debug, Default, Serialize)]
pub struct Captured {
    pub messages: usize,
    pub bytes_read: u64,
    pub warnings: Vec<String>,
}

enum Line {
    Json(Value),
    Broken,
    TooLong,
}

impl Sessions {
    /// `agent` names a subagent. `last_words` is a reply that may not be in the file yet.
    pub fn capture(
        &self,
        path: &Path,
        agent: Option<&str>,
        last_words: Option<&str>,
    ) -> Result<Captured> {
        let (mut captured, attempt) = (Captured::default(), format!("read {}", path.display()));
        if !path.metadata().cannot(&attempt)?.is_file() {
            return Err(Error::failed(format!("{} is not an ordinary file", path.display())));
        }
        let mut file = BufReader::with_capacity(64 << 10, File::open(path).cannot(&attempt)?);
        let source = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(id) = identify(&source, &mut file).cannot(&attempt)? else { return Ok(captured) };
        let (real, mut more) = (path.canonicalize().cannot(&attempt)?, true);
        while more {
            more = self.locked(|| {
                let Some(mut session) = self.take_up(id, &real.with_file_name(&*source))? else {
                    return Ok(false);
                };
                let before = (session.offset, session.digest.messages);
                if tail(path, session.offset) != session.tail {
                    session.offset = 0;
                }
                file.seek(SeekFrom::Start(session.offset)).cannot(&attempt)?;
                let (start, mut read) = (session.offset, false);
                while session.offset - start < BATCH_BYTES
                    && let Some((line, length)) = next_line(&mut file).cannot(&attempt)?
                {
                    read |= self.take_line(&mut session, line, &mut captured)?;
                    session.offset += length;
                }
                let more = session.offset - start >= BATCH_BYTES;
                if session.digest.client.is_empty() && !read {
                    return Err(Error::failed(format!(
                        "{} is not a transcript of Claude Code or Codex",
                        path.display()
                    )));
                }
                if let Some(words) = last_words.filter(|_| !more) {
                    self.add(
                        &mut session,
                        Record {
                            said: vec![(Voice::Agent, words.to_owned())],
                            ..Record::default()
                        },
                    )?;
                }
                captured.bytes_read += session.offset - start;
                captured.messages += session.digest.messages - before.1;
                if before != (session.offset, session.digest.messages)
                    || !self.project.path(&session.page).exists()
                {
                    session.digest.agent = agent.map(str::to_owned).or(session.digest.agent.take());
                    (session.transcript, session.tail) =
                        (Some(real.clone()), tail(path, session.offset));
                    self.store(&mut session)?;
                }
                Ok(more)
            })?;
        }
        Ok(captured)
    }

    /// Keeps what was said in one of Crewbook's own runs. What is already kept is not added again.
    pub fn keep_run(&self, run: Id, source: &str, agent: &str, records: Vec<Record>) -> Result<()> {
        self.locked(|| {
            let Some(mut session) = self.take_up(run, Path::new(source))? else { return Ok(()) };
            (session.digest.client, session.digest.agent) =
                ("crewbook".to_owned(), Some(agent.to_owned()));
            records.into_iter().try_for_each(|record| self.add(&mut session, record))?;
            self.store(&mut session)
        })
    }

    /// Notes a transcript that is about to be written, in case its client dies before a hook reads it.
    pub fn watch(&self, transcript: &Path) -> Result<()> {
        let row = params![transcript.to_string_lossy(), Timestamp::now().as_second()];
        self.db.execute("REPLACE INTO watched VALUES (?, ?)", row).map(drop).in_db(FILE)
    }

    /// Reads what the latest watched transcripts have gained.
    pub fn catch_up(&self) -> Result<()> {
        let latest = "SELECT transcript FROM watched ORDER BY since DESC LIMIT 30";
        self.db
            .execute(&format!("DELETE FROM watched WHERE transcript NOT IN ({latest})"), [])
            .in_db(FILE)?;
        let watched: Vec<String> = self
            .db
            .prepare(latest)
            .and_then(|mut query| query.query_map([], |row| row.get(0))?.collect())
            .in_db(FILE)?;
        // One that is gone or unreadable must not keep the others from being read.
        watched.into_iter().map(PathBuf::from).for_each(|path| _ = self.capture(&path, None, None));
        Ok(())
    }

    /// `None` for one that is to be left alone.
    fn take_up(&self, id: Id, file: &Path) -> Result<Option<Session>> {
        if let Some(known) = self.select("WHERE id = ?", [id.as_str()])?.pop() {
            return Ok(Some(known));
        }
        let insert = "INSERT INTO sessions (id, source) SELECT ?1, ?2
                      WHERE NOT EXISTS (SELECT * FROM ignored WHERE name = ?1 OR (length(name) > 8 \
                      AND instr(?3, name)))";
        let source = file.file_name().unwrap_or_default().to_string_lossy();
        self.db.execute(insert, [id.as_str(), &source, &file.to_string_lossy()]).in_db(FILE)?;
        Ok(self.select("WHERE id = ?", [id.as_str()])?.pop())
    }

    /// False if the line is not one of a transcript.
    fn take_line(
        &self,
        session: &mut Session,
        line: Line,
        captured: &mut Captured,
    ) -> Result<bool> {
        let mut skip = |why: &str| {
            session.digest.skipped_lines += 1;
            let warning = format!(
                "{}: the line at byte {} was skipped, as it is {why}",
                session.source, session.offset
            );
            captured.warnings.extend((captured.warnings.len() < 5).then_some(warning));
        };
        match line {
            Line::TooLong => skip(&format!("over {} MB", MAX_LINE_BYTES >> 20)),
            Line::Broken => skip("not JSON"),
            Line::Json(line) => {
                if let Some((client, record)) = transcript::read(&line) {
                    client.name().clone_into(&mut session.digest.client);
                    return self.add(session, record).map(|()| true);
                }
            }
        }
        Ok(false)
    }

    fn add(&self, session: &mut Session, record: Record) -> Result<()> {
        let digest = &mut session.digest;
        let at = record.at.or(digest.ended).unwrap_or_else(Timestamp::now);
        digest.note_record(&record);
        for (voice, said) in &record.said {
            let voice =
                if *voice == Voice::Owner && digest.is_subagent() { Voice::Brief } else { *voice };
            let kept = kept(voice, said, record.folder.as_deref());
            // The same words twice are one message where the client repeats its messages. Elsewhere
            // the owner's second "yes" is a message of its own.
            let is_new_each_time = voice == Voice::Owner
                && digest
                    .client
                    .parse()
                    .is_ok_and(|client: Client| !client.describe().repeats_messages);
            let moment = record.at.filter(|_| is_new_each_time).map(|at| at.to_string());
            let mark =
                Hash::of(format!("{}{} {kept}", voice.name(), moment.unwrap_or_default())).short();
            let insert = "INSERT OR IGNORE INTO messages (session, mark, at, voice, text) VALUES \
                          (?, ?, ?, ?, ?)";
            let row = params![session.number, mark, at.as_second(), voice.name(), kept];
            if !kept.is_empty()
                && self
                    .db
                    .prepare_cached(insert)
                    .and_then(|mut insert| insert.execute(row))
                    .in_db(FILE)?
                    == 1
            {
                digest.note(at, voice, &kept);
                self.link(session.number, digest, &kept)?;
            }
        }
        Ok(())
    }

    pub(super) fn store(&self, session: &mut Session) -> Result<()> {
        let transcript = session.transcript.as_ref().map(|path| path.to_string_lossy());
        let row = params![
            transcript,
            session.offset.cast_signed(),
            session.tail,
            session.digest.stored(),
            session.number
        ];
        self.db
            .execute(
                "UPDATE sessions SET transcript = ?, offset = ?, tail = ?, digest = ? WHERE \
                 number = ?",
                row,
            )
            .in_db(FILE)?;
        session.page = session.digest.page(session.number);
        if session.digest.messages == 0 {
            return Ok(());
        }
        self.project
            .replace(&self.project.path(&session.page), session.render().as_bytes())
            .cannot("write to crew/sessions")
    }
}

/// Secrets go first, as a cut could leave half of one that no longer looks like it.
fn kept(voice: Voice, said: &str, folder: Option<&str>) -> String {
    let said = redact(said.trim());
    match voice {
        Voice::Owner | Voice::Agent | Voice::Brief => {
            text::clip(&said, MAX_PROSE_CHARS).into_owned()
        }
        Voice::Error if said.len() > MAX_OUTPUT_CHARS => {
            let (head, tail) = (
                said.floor_char_boundary(MAX_OUTPUT_CHARS / 2),
                said.ceil_char_boundary(said.len() - MAX_OUTPUT_CHARS / 2),
            );
            format!("{} … {}", &said[..head], &said[tail..])
        }
        Voice::Error | Voice::Command => text::clip(&said, MAX_OUTPUT_CHARS).into_owned(),
        Voice::Read | Voice::Changed => {
            let relative = folder.and_then(|folder| said.strip_prefix(folder)?.strip_prefix('/'));
            text::clip(relative.unwrap_or(&said), 500).into_owned()
        }
    }
}

/// A transcript is known by its name and its first line, wherever it is moved. `None` until it has one.
fn identify(source: &str, file: &mut BufReader<File>) -> io::Result<Option<Id>> {
    const ENOUGH: usize = 1024;
    let mut start = Vec::new();
    file.take(ENOUGH as u64).read_until(b'\n', &mut start)?;
    let is_settled =
        start.len() == ENOUGH || start.ends_with(b"\n") || json::parse::<Value>(&start).is_ok();
    Ok(is_settled.then(|| {
        Id::derived(&format!("{source} {}", String::from_utf8_lossy(start.trim_ascii_end())))
    }))
}

/// The line and its length. `None` at the end, and for a last line that is still being written.
fn next_line(file: &mut BufReader<File>) -> io::Result<Option<(Line, u64)>> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    loop {
        bytes.clear();
        length += file.take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64;
        if bytes.ends_with(b"\n") || (bytes.len() as u64) < MAX_LINE_BYTES {
            break;
        }
    }
    let (is_whole, content) = (
        bytes.ends_with(b"\n"),
        bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii(),
    );
    let line = match json::parse(content) {
        _ if length > MAX_LINE_BYTES => is_whole.then_some(Line::TooLong),
        Ok(value) => Some(Line::Json(value)),
        Err(_) => is_whole.then_some(if content.is_empty() {
            Line::Json(Value::Null)
        } else {
            Line::Broken
        }),
    };
    Ok(line.map(|line| (line, length)))
}

pub(super) fn tail(path: &Path, offset: u64) -> String {
    let mut bytes = vec![0; offset.min(256) as usize];
    let start = offset - bytes.len() as u64;
    match File::open(path).and_then(|file| file.read_exact_at(&mut bytes, start)) {
        Ok(()) if offset > 0 => format!("{:.16}", Hash::of(bytes)),
        _ => String::new(),
    }
}
