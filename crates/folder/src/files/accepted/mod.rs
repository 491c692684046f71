//! The rules as the owner last accepted them, kept where no command can reach.
//!
//! Whatever the rules say while no command runs is the owner's word, so an edit by hand needs no
//! ceremony. Before a command, a [`Guard`] copies them to the owner's state folder. Afterwards each
//! difference is a breach, which is put back from that copy. The record lasts until every breach is
//! put back and in the journal. Nothing here relies on `crew/.local`, which not every sandbox protects.

mod breach;
mod copy;
mod entry;
mod listing;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::breach::Breach;
use self::copy::{Ending, RulesCopy};
use self::listing::Extent;
use crate::change::Change;
use crate::files::project::{create_parent, is_absent};
use crate::instructions::Instructions;
use crate::{Context, Error, Hash, Project, RelPath, Result, text};

const BEAT: Duration = Duration::from_millis(250);
/// How long a command may outlive its guard's last beat, in nanoseconds.
const GRACE: i128 = 1_000_000_000;

/// One project's record in the owner's state folder.
#[derive(Clone)]
pub struct AcceptedRules {
    project: Project,
    file: PathBuf,
}

/// A file that still holds a change which its agent had no right to make.
#[derive(Debug, Clone, PartialEq)]
pub struct Unrestored {
    pub path: RelPath,
    pub cause: String,
}

/// The rules from before a command that is under way.
pub struct Guard {
    rules: AcceptedRules,
    record: Record,
    _lock: Lock,
    /// The time in the lock's file is kept fresh until this is dropped.
    _pulse: mpsc::Sender<()>,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// While a command runs, and after it if its process died.
    copy: Option<RulesCopy>,
    breaches: Vec<Breach>,
}

/// The right to change the record. Its file says when a command was last known to run.
struct Lock(File);

impl AcceptedRules {
    /// `state` is the owner's state folder.
    pub fn of(project: &Project, state: &Path) -> Self {
        // No command can change these. They move with the folder, and a new clone has others.
        let born = |root: fs::Metadata| Some(format!("{} {:?}", root.ino(), root.created().ok()?));
        let name = project.root().metadata().ok().and_then(born);
        let name = Hash::of(name.unwrap_or_else(|| project.root().display().to_string()));
        Self { project: project.clone(), file: state.join(format!("rules/{name:.32}-1.bin")) }
    }

    /// Call it before a command that can write. `shielded` has the folders that it cannot reach.
    pub fn guard(&self, instructions: &Instructions, shielded: &[RelPath]) -> Result<Guard> {
        let lock = self.lock()?;
        let mut record = self.settle(&lock)?;
        self.refuse_unrestored(&record)?;
        let extent = Extent::new(&self.project, instructions, shielded);
        record.copy = Some(RulesCopy::take(&self.project, extent));
        let pulse = lock.pulse().cannot(self.attempt())?;
        self.save(&record)?;
        Ok(Guard { rules: self.clone(), record, _lock: lock, _pulse: pulse })
    }

    /// Puts back what a command that was cut off has changed, and tries each failed restore again.
    pub fn recover(&self) -> Result<()> {
        if self.file.try_exists().cannot(self.attempt())?
            && let Some(lock) = self.try_lock()?
        {
            self.settle(&lock)?;
        }
        Ok(())
    }

    /// As [`Self::recover`], and fails if anything could not be put back.
    pub fn require(&self) -> Result<()> {
        self.recover()?;
        self.refuse_unrestored(&self.load()?)
    }

    /// As [`Self::require`], for a caller that cannot wait until the rules are left in peace.
    pub fn require_now(&self) -> Result<()> {
        self.require()?;
        if self.are_disturbed()? {
            return Err(Error::failed("the rules have changed during a command that is still running")
                .hint("Try again when it has ended. The change is then put back, for the owner to decide."));
        }
        Ok(())
    }

    /// Whether a rule has been touched during a command that is yet to be judged.
    pub fn are_disturbed(&self) -> Result<bool> {
        Ok(self.load()?.copy.is_some_and(|copy| copy.is_disturbed(&self.project)))
    }

    pub fn unrestored(&self) -> Result<Vec<Unrestored>> {
        Ok(self.load()?.unrestored())
    }

    /// The changes to the rules that the journal does not have yet.
    pub fn unreported(&self) -> Result<Vec<Change>> {
        let new = self.load()?.breaches.into_iter().filter(|breach| !breach.is_reported);
        new.filter_map(|breach| breach.change(&self.project).transpose()).collect()
    }

    /// Says that the journal has them now. Any of `held` that is still in place is put back from here on.
    pub fn reported(&self, held: &[Change]) -> Result<()> {
        let left = held.iter().filter_map(|change| Breach::of_held(&self.project, change));
        let left = Vec::from_iter(left);
        if left.is_empty() && !self.file.exists() {
            return Ok(());
        }
        let _lock = self.lock()?;
        let mut record = self.load()?;
        record.breaches.iter_mut().for_each(|breach| breach.is_reported = true);
        record.breaches.extend(left);
        self.put_back(&mut record)
    }

    /// The owner wants to keep these as they are.
    pub fn accept(&self, paths: &[RelPath]) -> Result<()> {
        let _lock = self.lock()?;
        let mut record = self.load()?;
        record.breaches.retain(|breach| !paths.contains(&breach.path));
        self.save(&record)
    }

    /// With the lock, a copy in the record is that of a command whose process has died.
    fn settle(&self, lock: &Lock) -> Result<Record> {
        let mut record = self.load()?;
        let end = lock.last_beat().map_or(i128::MAX, |beat| beat.saturating_add(GRACE));
        self.judge(&mut record, Ending::CutOff(end)).map(|()| record)
    }

    fn judge(&self, record: &mut Record, ending: Ending) -> Result<()> {
        let Some(copy) = record.copy.take() else { return self.put_back(record) };
        record.breaches.extend(copy.breaches(&self.project, ending));
        let outcome = self.put_back(record);
        copy.rejoin(&self.project);
        for breach in record.breaches.iter().filter(|breach| breach.is_new_file()) {
            copy.tidy(&self.project, &breach.path);
        }
        outcome
    }

    fn put_back(&self, record: &mut Record) -> Result<()> {
        // Removals first, since a file and a folder may have swapped places.
        record.breaches.sort_by_key(|breach| !breach.is_new_file());
        for breach in record.breaches.iter_mut().filter(|breach| breach.obstacle.is_some()) {
            breach.put_back(&self.project);
        }
        record.breaches.retain(|breach| breach.obstacle.is_some() || !breach.is_reported);
        self.save(record)
    }

    fn refuse_unrestored(&self, record: &Record) -> Result<()> {
        let unrestored = record.unrestored();
        let Some(Unrestored { cause, .. }) = unrestored.first() else { return Ok(()) };
        let paths = text::list(unrestored.iter().map(|file| &file.path));
        Err(Error::failed(format!(
            "an agent's command changed {}, and that cannot be put back: {cause}",
            text::clip(&paths, 500)
        ))
        .hint(format!(
            "No agent works until it is. Remove the cause, or correct the file by hand. To keep \
             the change, approve it in `crewbook inbox`, or delete {}.",
            self.file.display()
        )))
    }

    fn load(&self) -> Result<Record> {
        match fs::read(&self.file) {
            Err(error) if is_absent(&error) => Ok(Record::default()),
            // Only a power cut can damage it, and then the journal's own comparison is left.
            other => Ok(postcard::from_bytes(&other.cannot(self.attempt())?).unwrap_or_default()),
        }
    }

    fn save(&self, record: &Record) -> Result<()> {
        let write = || {
            if record.copy.is_none() && record.breaches.is_empty() {
                return fs::remove_file(&self.file)
                    .or_else(|error| if is_absent(&error) { Ok(()) } else { Err(error) });
            }
            let mut staged = tempfile::NamedTempFile::new_in(self.file.with_file_name(""))?;
            staged.write_all(&postcard::to_stdvec(record).map_err(io::Error::other)?)?;
            if !record.breaches.is_empty() {
                staged.as_file().sync_data()?;
            }
            Ok(staged.persist(&self.file).map(drop)?)
        };
        write().cannot(self.attempt())
    }

    fn try_lock(&self) -> Result<Option<Lock>> {
        let path = self.file.with_extension("lock");
        let open =
            || File::options().create(true).truncate(false).read(true).write(true).open(&path);
        let file = create_parent(&path).and_then(|()| open()).cannot(self.attempt())?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).cannot(self.attempt()),
        }
    }

    /// Only a command has it for long, and the write lock keeps two of those apart.
    fn lock(&self) -> Result<Lock> {
        for _ in 0..1000 {
            match self.try_lock()? {
                Some(lock) => return Ok(lock),
                None => thread::sleep(Duration::from_millis(10)),
            }
        }
        Err(Error::failed("another command is still running in this project")
            .hint("Try again when it has ended."))
    }

    fn attempt(&self) -> String {
        format!("use the copy of the rules in {}", self.file.display())
    }
}

impl Guard {
    /// Puts back what the command has changed in the rules. `seen` is what a snapshot saw it change.
    pub fn conclude(mut self, seen: &[Change]) -> Result<()> {
        self.rules.judge(&mut self.record, Ending::Seen(seen))
    }
}

impl Record {
    fn unrestored(&self) -> Vec<Unrestored> {
        let left = |breach: &Breach| {
            Some(Unrestored { path: breach.path.clone(), cause: breach.obstacle.clone()? })
        };
        self.breaches.iter().filter_map(left).collect()
    }
}

impl Lock {
    /// The time is the file's content, since Landlock does not keep a command from setting its times.
    fn pulse(&self) -> io::Result<mpsc::Sender<()>> {
        let file = self.0.try_clone()?;
        let beat = move || file.write_all_at(&Timestamp::now().as_nanosecond().to_le_bytes(), 0);
        beat()?;
        let (alive, stopped) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                let _ = beat();
            }
        })?;
        Ok(alive)
    }

    fn last_beat(&self) -> Option<i128> {
        let mut bytes = [0; 16];
        self.0.read_exact_at(&mut bytes, 0).ok().map(|()| i128::from_le_bytes(bytes))
    }
}

impl Drop for Lock {
    /// The pulse's thread may have the file open a little longer.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests;
