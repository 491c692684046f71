//! The files of a change.

use std::path::PathBuf;

use crewbook_folder::RelPath;
use crewbook_folder::change::Content;

/// All that differs between a base and a result.
#[derive(Debug, Clone, Default)]
pub struct Change {
    /// The project's folder in the result. Files that did not change are read from there.
    pub root: PathBuf,
    /// Short names for the two, such as commits.
    pub base: String,
    pub result: String,
    /// In order of path.
    pub files: Vec<Changed>,
    /// What git ignores, has changed, and could decide how tests run. The original tests run without it.
    pub ignored: Vec<RelPath>,
}

/// One file that differs between the base and the result.
#[derive(Debug, Clone, PartialEq)]
pub struct Changed {
    pub path: RelPath,
    pub before: Content,
    pub after: Content,
}

/// Whether the file is a program's text, by its name.
pub fn is_code(path: &RelPath) -> bool {
    const ENDINGS: &str = "c cc cjs cpp cs cts dart ex exs go h hpp hs java js jsx kt lua mjs mts php pl \
                           py r rb rs scala svelte swift ts tsx vue zig";
    let ending = path.name().rsplit_once('.').map(|(_, ending)| ending.to_lowercase());
    ending.is_some_and(|ending| ENDINGS.split_whitespace().any(|known| known == ending))
}
