//! The project's files, by its ignore rules.

use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;

use crewbook_folder::Project;
use ignore::{DirEntry, WalkBuilder, WalkState};

use crate::symbols::mark;

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) path: String,
    pub(crate) size: u64,
    /// It changes whenever the file does. Zero for a file so fresh that another write could leave it the same.
    pub(crate) stamp: i64,
}

/// In order of path.
pub(crate) fn files(project: &Project) -> Vec<Entry> {
    let (now, (found, all)) = (jiff::Timestamp::now().as_nanosecond(), mpsc::channel());
    let is_apart = |entry: &DirEntry| {
        ["node_modules", "__pycache__"].iter().any(|name| entry.file_name() == *name)
            || (entry.depth() == 1 && entry.file_name() == "crew")
    };
    let entry_of = |entry: &DirEntry| {
        let file = entry.file_type()?.is_file().then(|| entry.metadata().ok())??;
        let changed = i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec());
        let tick = if file.ctime_nsec() == 0 { 2_000_000_000 } else { 20_000_000 };
        let stamp = [file.ino() as i64, file.len() as i64, file.mtime(), file.mtime_nsec()]
            .into_iter()
            .fold(changed as i64, mix);
        Some(Entry {
            path: entry.path().strip_prefix(project.root()).ok()?.to_str()?.to_owned(),
            size: file.len(),
            stamp: if changed + tick < now { stamp } else { 0 },
        })
    };
    WalkBuilder::new(project.root())
        .require_git(false)
        .git_global(false)
        .filter_entry(move |entry| !is_apart(entry))
        .build_parallel()
        .run(|| {
            Box::new(|entry| {
                entry.ok().as_ref().and_then(entry_of).map(|entry| found.send(entry));
                WalkState::Continue
            })
        });
    let mut files: Vec<Entry> = all.try_iter().collect();
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    files
}

/// Whether a file is a test, an example, a stub or someone else's, and so less likely to be meant.
pub fn is_aside(file: &str) -> bool {
    file.to_lowercase()
        .split(['/', '_', '.', '-'])
        .any(|part| ["test", "tests", "spec", "vendor", "examples", "pyi"].contains(&part))
}

fn mix(state: i64, value: i64) -> i64 {
    (state.rotate_left(23) ^ value).wrapping_mul(0x2545_f491_4f6c_dd1d)
}

/// Names the state of all the files, unless one is too fresh to tell.
pub(crate) fn fingerprint(files: &[Entry]) -> Option<i64> {
    files.iter().try_fold(1, |state, file| {
        (file.stamp != 0).then(|| mix(mix(state, file.stamp), mark(file.path.as_bytes()).into()))
    })
}
