//! SQLite databases that many processes share.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};

use crate::files::project::{is_absent, is_read_only};
use crate::{Context, Error, ErrorKind, Result};

const PATIENCE: Duration = Duration::from_secs(20);

/// Opens a database that many processes share, and brings it through the `migrations` that it lacks.
/// Its version is the number that it has had. In a read-only folder it opens a copy, which is lost
/// with the connection.
pub fn open(path: &Path, migrations: &[&str]) -> Result<Connection> {
    if !is_read_only(path.parent().unwrap_or(path)) {
        return open_in_place(path, migrations);
    }
    let name = path.file_name().unwrap_or_default().display().to_string();
    let scratch = tempfile::tempdir().cannot(format_args!("copy {name}"))?;
    for name in [name.clone(), format!("{name}-wal")] {
        let copied = File::open(path.with_file_name(&name)).and_then(|mut original| {
            io::copy(&mut original, &mut File::create(scratch.path().join(&name))?)
        });
        if !copied.as_ref().is_err_and(is_absent) {
            copied.cannot(format_args!("copy {name}"))?;
        }
    }
    let db = open_in_place(&scratch.path().join(&name), migrations)?;
    // It then needs no file beside the one that it has open, so the folder can go.
    db.pragma_update(None, "journal_mode", "memory").in_db(&name)?;
    Ok(db)
}

fn open_in_place(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let name = path.file_name().unwrap_or_default().display().to_string();
    std::fs::create_dir_all(path.parent().unwrap_or(path)).cannot(format_args!("create {name}"))?;
    let mut db = Connection::open(path).in_db(&name)?;
    db.busy_timeout(PATIENCE).in_db(&name)?;
    let version = |db: &Connection| {
        db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|v| v as usize)
    };
    let found = version(&db).in_db(&name)?;
    if found > migrations.len() {
        return Err(Error::failed(format!(
            "{name} is in format {found}, and this Crewbook reads up to {}",
            migrations.len()
        ))
        .hint("Upgrade Crewbook. Nothing in the folder was changed."));
    }
    let mut migrate = || {
        // The switch ignores the busy timeout when two processes try it at once.
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = db.pragma_update(None, "journal_mode", "wal") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                || Instant::now() > deadline
            {
                return Err(error);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let transaction = db.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        for migration in migrations.iter().skip(version(&transaction)?) {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
        transaction.commit()
    };
    if found < migrations.len() {
        migrate().in_db(&name)?;
    }
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;").in_db(&name)?;
    Ok(db)
}

/// Deletes a database with its log.
pub fn discard(path: &Path) {
    for suffix in ["", "-wal", "-shm"] {
        let _ = std::fs::remove_file(format!("{}{suffix}", path.display()));
    }
}

pub trait InDb<T> {
    fn in_db(self, name: &str) -> Result<T>;
}

impl<T> InDb<T> for rusqlite::Result<T> {
    fn in_db(self, name: &str) -> Result<T> {
        self.map_err(|cause| {
            let code = cause.sqlite_error_code();
            let error = Error::failed(format!("cannot use {name}: {cause}")).caused_by(cause);
            match code {
                Some(ErrorCode::DiskFull) => {
                    Error { kind: ErrorKind::DiskFull, ..error }.hint("Free some space.")
                }
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => error.hint(
                    "Restore it from a backup, or move it away. `crewbook sessions import` reads \
                     your transcripts again.",
                ),
                _ => error,
            }
        })
    }
}
