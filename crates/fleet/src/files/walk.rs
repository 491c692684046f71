//! Lists a folder, reading only the files that may have changed since the last time.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crewbook_folder::snapshot::GENERATED;
use crewbook_folder::{Context, Hash, Result};
use rayon::prelude::*;
use rustix::fs::{Mode, OFlags};

use super::ignoring::{self, IGNORE_FILE, Patterns, Rules};
use super::tree::{Entry, Listing, Tally, is_git, spans};

/// What a file's hashes are trusted by. The kernel sets `changed` on every write.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stat {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: Duration,
}

impl From<&Metadata> for Stat {
    fn from(file: &Metadata) -> Self {
        let changed = Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        let modified = (file.mtime(), file.mtime_nsec());
        Self { inode: file.ino(), size: file.len(), modified, changed }
    }
}

impl Stat {
    /// Whether the file system's clock had moved on by `now`, so that another write would show.
    pub(super) fn is_settled(&self, now: SystemTime) -> bool {
        let tick = Duration::from_millis(if self.changed.subsec_nanos() == 0 { 2100 } else { 50 });
        SystemTime::UNIX_EPOCH + self.changed + tick < now
    }
}

/// The hashes of files as they were last seen.
pub(super) type StatCache = HashMap<OsString, (Stat, Vec<Hash>)>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// At home.
    Send,
    /// On a machine, before a command. The ignore files there may be left from another.
    Restore,
    /// On a machine, after a command.
    Collect,
}

pub(super) struct Walk<'a> {
    pub(super) root: &'a Path,
    pub(super) purpose: Purpose,
    /// Those that are known beforehand. With none, nothing is ignored.
    pub(super) rules: Option<&'a Rules>,
    /// What is listed although it is ignored.
    pub(super) is_tracked: &'a (dyn Fn(&OsStr) -> bool + Sync),
    pub(super) is_hidden: &'a (dyn Fn(&Path) -> bool + Sync),
}

/// A folder that is yet to be listed.
#[derive(Default)]
struct Folder {
    path: PathBuf,
    /// It is entered only for what is tracked.
    is_ignored: bool,
    /// Weakest first.
    patterns: Vec<Arc<Patterns>>,
}

/// A file in it has no hashes yet.
struct Found {
    path: OsString,
    entry: Entry,
    stat: Stat,
}

/// What one folder holds.
#[derive(Default)]
struct Contents {
    found: Vec<Found>,
    folders: Vec<Folder>,
    rules: Option<(OsString, String)>,
}

impl Walk<'_> {
    /// The listing, and the rules that it was made by.
    pub(super) fn run(&self, cache: &mut StatCache) -> Result<(Listing, Rules)> {
        let began = SystemTime::now();
        let (mut found, rules) = self.find()?;
        let hashed = found.par_iter_mut().map(|found| self.fill_in(found, cache));
        let hashed: Vec<bool> = hashed.collect::<Result<_>>()?;
        for (found, _) in found.iter().zip(hashed).filter(|(_, is_hashed)| *is_hashed) {
            if let Entry::File { parts, .. } = &found.entry
                && found.stat.is_settled(began)
            {
                cache.insert(found.path.clone(), (found.stat, parts.clone()));
            }
        }
        let present = found.into_iter().filter(|found| found.entry != Entry::Gone);
        let listing = Listing::from_iter(present.map(|found| (found.path, found.entry)));
        if cache.len() > 2 * listing.len() {
            cache.retain(|path, _| listing.contains_key(path));
        }
        Ok((listing, rules))
    }

    /// The folders of one depth are listed side by side.
    fn find(&self) -> Result<(Vec<Found>, Rules)> {
        let outer = self.rules.map(|rules| rules.outer.clone()).unwrap_or_default();
        let patterns = outer.iter().map(|(way, text)| Arc::new(Patterns::outer(way, text)));
        let mut folders = vec![Folder { patterns: patterns.collect(), ..Folder::default() }];
        let (mut found, mut rules) = (Vec::new(), Rules { outer, ..Rules::default() });
        let mut tally = Tally::default();
        while !folders.is_empty() {
            let level = folders.par_drain(..).map(|folder| {
                let place = self.root.join(&folder.path);
                self.list(folder, &place).cannot(format_args!("read {}", place.display()))
            });
            for contents in level.collect::<Result<Vec<_>>>()? {
                // What a command left past the limits must not keep a replica from being restored.
                if self.purpose != Purpose::Restore {
                    contents.found.iter().try_for_each(|it| tally.add(&it.path, &it.entry))?;
                }
                found.extend(contents.found);
                folders.extend(contents.folders);
                rules.inner.extend(contents.rules);
            }
        }
        Ok((found, rules))
    }

    fn list(&self, mut folder: Folder, place: &Path) -> io::Result<Contents> {
        let mut contents = Contents::default();
        self.open_up(place, 0o700);
        let entries = match fs::read_dir(place) {
            Err(error) if error.kind() == ErrorKind::NotFound && folder.path.parent().is_some() => {
                return Ok(contents);
            }
            entries => entries?,
        };
        if let Some(text) = self.ignore_file(&folder) {
            folder.patterns.push(Arc::new(Patterns::inner(folder.path.as_os_str(), &text)));
            contents.rules = Some((folder.path.clone().into(), text));
        }
        for entry in entries {
            match self.add(&mut contents, &folder, &entry?) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                added => added?,
            }
        }
        Ok(contents)
    }

    fn ignore_file(&self, folder: &Folder) -> Option<String> {
        let sent = self.rules.filter(|_| !folder.is_ignored)?.inner.get(folder.path.as_os_str());
        let path = folder.path.join(IGNORE_FILE);
        let present = || {
            let file = self.root.join(&path);
            file.symlink_metadata().ok().filter(|it| it.is_file() && !(self.is_hidden)(&path))?;
            ignoring::read(&file)
        };
        // Tools put such a file in the folders that they fill. It never travels.
        let ignores_itself = |text: &String| {
            Patterns::inner(folder.path.as_os_str(), text).ignores(&path, false) == Some(true)
        };
        match self.purpose {
            Purpose::Send | Purpose::Collect => present().or_else(|| sent.cloned()),
            Purpose::Restore => sent.cloned().or_else(|| present().filter(ignores_itself)),
        }
    }

    fn add(&self, contents: &mut Contents, folder: &Folder, entry: &DirEntry) -> io::Result<()> {
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let path = folder.path.join(&name);
        if is_git(&name) || (self.is_hidden)(&path) {
            return Ok(());
        }
        let is_ignored = self.rules.is_some() && self.ignores(folder, &path, kind.is_dir());
        if is_ignored && !(self.is_tracked)(path.as_os_str()) {
            return Ok(());
        }
        let metadata = entry.metadata()?;
        let mode = metadata.mode() & 0o777;
        let entry = if metadata.is_dir() {
            let patterns = folder.patterns.clone();
            contents.folders.push(Folder { path: path.clone(), is_ignored, patterns });
            Entry::folder(&metadata)
        } else if metadata.is_file() {
            Entry::File { mode, size: metadata.len(), parts: Vec::new() }
        } else if metadata.is_symlink() {
            let target = fs::read_link(entry.path())?;
            let inside = target.strip_prefix(self.root).ok();
            Entry::Link { target: inside.unwrap_or(&target).into(), is_from_root: inside.is_some() }
        } else {
            return Ok(());
        };
        contents.found.push(Found { path: path.into(), entry, stat: Stat::from(&metadata) });
        Ok(())
    }

    /// As in a snapshot, the folders that tools fill need no rule.
    fn ignores(&self, folder: &Folder, path: &Path, is_folder: bool) -> bool {
        let is_generated = || {
            GENERATED.iter().any(|name| path.ends_with(name))
                || path.ends_with("target") && self.root.join(path).join("CACHEDIR.TAG").exists()
        };
        let verdict = || folder.patterns.iter().rev().find_map(|it| it.ignores(path, is_folder));
        folder.is_ignored || verdict().unwrap_or_else(|| is_folder && is_generated())
    }

    /// Gives a file its hashes, and says whether it had to be read for that.
    fn fill_in(&self, found: &mut Found, cache: &StatCache) -> Result<bool> {
        let Entry::File { size, parts, .. } = &mut found.entry else { return Ok(false) };
        if let Some((_, known)) = cache.get(&found.path).filter(|(stat, _)| *stat == found.stat) {
            parts.clone_from(known);
            return Ok(false);
        }
        // It is about to be removed, whatever it holds.
        if self.purpose == Purpose::Restore && !(self.is_tracked)(&found.path) {
            return Ok(false);
        }
        let file = self.root.join(&found.path);
        self.open_up(&file, 0o400);
        let hashes = spans(*size).map(|(start, size)| read_part(&file, start, size).map(Hash::of));
        match hashes.collect() {
            Err(error) if error.kind() == ErrorKind::NotFound => found.entry = Entry::Gone,
            hashes => *parts = hashes.cannot(format_args!("read {}", file.display()))?,
        }
        Ok(true)
    }

    /// A command may close what it made. The owner's files stay as they are.
    fn open_up(&self, place: &Path, needed: u32) {
        if self.purpose != Purpose::Send
            && let Ok(found) = place.symlink_metadata()
            && found.mode() & needed != needed
            && !found.is_symlink()
        {
            let _ = fs::set_permissions(place, Permissions::from_mode(found.mode() | needed));
        }
    }
}

/// Up to `size` bytes. A link or a pipe that took the file's place is not followed or waited on.
pub(super) fn read_part(file: &Path, start: u64, size: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::open(file, flags, Mode::empty())?);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes).map(|_| bytes)
}
