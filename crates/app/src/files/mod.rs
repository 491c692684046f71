//! The project's files as a front end shows them to the owner: listed, read and added to.
//!
//! Every path is judged by where it really leads. Secrets, git's own files and the journal are
//! never shown.

mod adding;
mod reading;

use std::fs;

use crewbook_folder::change::Version;
use crewbook_folder::document::MAX_BYTES;
use crewbook_folder::{Context, Error, Id, Protection, RelPath, Result, dotenv};
use crewbook_gate::Place;
use jiff::Timestamp;

pub use self::adding::{Added, MAX_UPLOAD_BYTES, NewFile, too_large};
pub use self::reading::Reading;
use crate::Crewbook;

/// The one folder of `crew/` that holds work.
const DELIVERABLES: &str = "crew/projects";

/// A file or a folder in a listing.
#[derive(Debug, Clone)]
pub struct Listed {
    pub path: RelPath,
    /// `None` for a folder.
    pub size: Option<u64>,
    pub modified: Option<Timestamp>,
}

/// One version of a file.
#[derive(Debug, Clone)]
pub struct FileCopy {
    pub path: RelPath,
    pub bytes: Vec<u8>,
}

/// A file that a run made or changed.
#[derive(Debug, Clone)]
pub struct Output {
    pub path: RelPath,
    version: Version,
}

impl Crewbook {
    /// Folders come first. Of the team's own files, only its deliverables are listed.
    pub fn list_folder(&self, folder: &str) -> Result<Vec<Listed>> {
        let folder = self.shown(folder)?;
        let entries = fs::read_dir(self.project().path(&folder));
        let entries = entries.cannot(format_args!("open the folder {folder}"))?.flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let listed = |name: String| {
            let path = match below(&folder, &name).ok()? {
                path if path.as_str() == "crew" => DELIVERABLES.to_owned().try_into().ok()?,
                path => path,
            };
            let found = self.project().path(self.shown(path.as_str()).ok()?).metadata().ok()?;
            (found.is_file() || found.is_dir()).then(|| Listed {
                path,
                size: found.is_file().then_some(found.len()),
                modified: found.modified().ok().and_then(|time| time.try_into().ok()),
            })
        };
        let mut all = Vec::from_iter(names.filter(|it| !it.starts_with('.')).filter_map(listed));
        all.sort_by_cached_key(|entry| (entry.size.is_some(), entry.path.as_str().to_lowercase()));
        Ok(all)
    }

    /// Whether the project is in a git repository, so that work can be done on a branch.
    pub fn is_in_repository(&self) -> bool {
        self.project().root().ancestors().any(|folder| folder.join(".git").exists())
    }

    /// Whether there is such a file, and the owner may be shown it.
    pub fn has_file(&self, path: &str) -> bool {
        self.shown(path).is_ok_and(|path| self.project().path(path).is_file())
    }

    /// As it is now.
    pub fn file(&self, path: &str) -> Result<FileCopy> {
        let path = self.shown(path)?;
        let full = self.project().path(&path);
        match full.metadata() {
            Ok(found) if found.is_file() && found.len() > MAX_BYTES => {
                Err(Error::usage(format!("{path} is over the limit of {} MB", MAX_BYTES >> 20))
                    .hint("Open it from the project's folder."))
            }
            Ok(found) if found.is_file() => {
                Ok(FileCopy { bytes: fs::read(full).cannot(format_args!("read {path}"))?, path })
            }
            _ => Err(Error::usage(format!("there is no file {path}"))
                .hint("It may have been moved or removed.")),
        }
    }

    /// What the run left in the owner's checkout, in order of path.
    pub fn outputs(&self, run: Id) -> Result<Vec<Output>> {
        let changes =
            self.opened.with_run(run, |found| Ok(crewbook_team::undo::changes_of(found, run)))?;
        let last = changes.chunk_by(|a, b| a.path == b.path).filter_map(<[_]>::last);
        Ok(last
            .filter_map(|change| Some(Output { path: change.path.clone(), version: change.after? }))
            .filter(|output| !matches!(output.version, Version::Link { .. }))
            .filter(|output| self.shown(output.path.as_str()).is_ok())
            .collect())
    }

    /// As `run` left it, whatever has happened to the file since.
    pub fn file_left_by(&self, run: Id, path: &str) -> Result<FileCopy> {
        let outputs = self.outputs(run)?;
        let output = outputs.iter().find(|output| output.path.as_str() == path);
        self.copy_of(output.ok_or_else(|| Error::usage(format!("that run left no file {path}")))?)
    }

    pub fn copy_of(&self, Output { path, version }: &Output) -> Result<FileCopy> {
        let bytes = version.bytes(self.project()).ok_or_else(|| {
            Error::failed(format!("no copy is kept of {path} as the run left it"))
                .hint("Crewbook keeps none of a huge or an ignored file, and clears old ones away.")
        })?;
        Ok(FileCopy { path: path.clone(), bytes })
    }

    /// Whether the project still has the file like this.
    pub fn is_current(&self, copy: &FileCopy) -> bool {
        self.file(copy.path.as_str()).is_ok_and(|now| now.bytes == copy.bytes)
    }

    /// Where `path` really leads, if the owner may be shown that.
    fn shown(&self, path: &str) -> Result<RelPath> {
        let is_dotenv = |path: &str| dotenv::is_one(&self.project().path(path));
        let is_private = |inside: &RelPath| {
            let lower = inside.as_str().to_lowercase();
            inside.protection() == Some(Protection::Git)
                || ["crew/.local", "crew/.cache"].iter().any(|folder| lower.starts_with(folder))
                || [path, inside.as_str()].into_iter().any(is_dotenv)
        };
        // Joined first, as a name that starts with `~` is a file's here.
        match self.opened.resolver().place(self.project().path(path)) {
            Place::Inside(inside) if !is_private(&inside) => Ok(inside),
            Place::Outside(_) => Err(Error::usage(format!("{path} is outside the project"))),
            _ => Err(Error::usage(format!("{path} is private, so it is not shown here"))),
        }
    }
}

fn below(folder: &RelPath, name: &str) -> Result<RelPath> {
    if folder.is_root() { name.to_owned() } else { format!("{folder}/{name}") }.try_into()
}
