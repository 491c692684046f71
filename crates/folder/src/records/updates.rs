//! The file writes that follow from a commit to the journal.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::change::{Change, Version};
use crate::{Context, Hash, Project, RelPath, Result};

/// The writes that bring task files and the inbox up to date.
#[derive(Default)]
pub(crate) struct Updates {
    pub(crate) writes: Vec<Change>,
    /// The pages that are in no blob. After a crash, the same facts make the same pages again.
    pages: HashMap<Hash, String>,
}

impl Updates {
    /// Keeps no copy of either version: for a page that grows, those would add up quadratically.
    pub(crate) fn rewrite(&mut self, project: &Project, path: RelPath, page: String) -> Result<()> {
        let file = project.path(&path);
        let old = fs::read(&file).and_then(|bytes| Ok((bytes, file.metadata()?.mode() & 0o7777)));
        let (old, mode) = old.cannot(format_args!("read {path}"))?;
        let [old, new] = [&old, page.as_bytes()].map(Hash::of);
        let [before, after] = [old, new].map(|blob| Some(Version::File { blob, mode }));
        self.writes.push(Change { path, before, after });
        self.pages.insert(new, page);
        Ok(())
    }

    pub(crate) fn apply(&self, project: &Project, write: &Change) -> Result<()> {
        match write.after.and_then(Version::blob).and_then(|hash| self.pages.get(&hash)) {
            Some(page) => write.apply_with(project, |_| Some(page.clone().into_bytes())),
            None => write.apply(project),
        }
    }
}
