//! A change that a command had no right to make, from when it is found until it is put back.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::entry::{Body, Stamp, reaching};
use crate::change::Change;
use crate::{Id, Project, RelPath, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Breach {
    pub(super) path: RelPath,
    accepted: Option<Body>,
    found: Option<Body>,
    /// Of the file as the command left it.
    stamp: Option<Stamp>,
    /// Why it is still in place. `None` once it is not.
    pub(super) obstacle: Option<String>,
    /// Whether the journal has it.
    pub(super) is_reported: bool,
}

impl Breach {
    pub(super) fn new(
        project: &Project,
        path: &RelPath,
        accepted: Option<Body>,
        found: Option<Body>,
    ) -> Self {
        let stamp = reaching(project, path, Stamp::at).ok().flatten();
        let obstacle = Some("it has not been tried yet".to_owned());
        Self { path: path.clone(), accepted, found, stamp, obstacle, is_reported: false }
    }

    /// For a change that the journal holds. `None` if it has been reversed.
    pub(super) fn of_held(project: &Project, held: &Change) -> Option<Self> {
        let read = |full: &Path| Ok(Stamp::at(full)?.map(|_| Body::read(full)));
        let found = reaching(project, &held.path, read).unwrap_or(None);
        let accepted = held.before.map(|version| Body::of(version, project));
        (found != accepted)
            .then(|| Self { is_reported: true, ..Self::new(project, &held.path, accepted, found) })
    }

    pub(super) fn is_new_file(&self) -> bool {
        self.accepted.is_none()
    }

    /// A file that has been edited since is the owner's again, and is left as it is.
    pub(super) fn put_back(&mut self, project: &Project) {
        let outcome = reaching(project, &self.path, |full| {
            if Stamp::at(full)?.map(Stamp::edition) != self.stamp.map(Stamp::edition) {
                return Ok(());
            }
            if self.found == Some(Body::Unkept) && self.accepted != Some(Body::Unkept) {
                set_aside(project, full);
            }
            let outcome = match &self.accepted {
                Some(body) => body.put(full),
                None if Stamp::at(full)?.is_some() => fs::remove_file(full),
                None => Ok(()),
            };
            // A write that got halfway must not pass for the owner's edit.
            self.stamp = Stamp::at(full).unwrap_or(self.stamp);
            outcome
        });
        self.obstacle = outcome.err().as_ref().map(io::Error::to_string);
    }

    /// Stores both versions among the project's blobs. `None` if the old one was not kept.
    pub(super) fn change(&self, project: &Project) -> Result<Option<Change>> {
        if self.accepted == Some(Body::Unkept) {
            return Ok(None);
        }
        let version = |body: &Option<Body>| body.as_ref().map(|b| b.version(project)).transpose();
        let (before, after) = (version(&self.accepted)?, version(&self.found)?);
        Ok(Some(Change { path: self.path.clone(), before, after }))
    }
}

/// A file that is too large to copy may be the owner's, which the command has moved here.
fn set_aside(project: &Project, file: &Path) {
    let folder = project.local("backups");
    let name = format!("{}-{}", Id::random(), file.file_name().unwrap_or_default().display());
    if project.resolve(&folder).is_ok_and(|real| real == folder) && file.is_file() {
        let _ = fs::create_dir_all(&folder).and_then(|()| fs::rename(file, folder.join(name)));
    }
}
