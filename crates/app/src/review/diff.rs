//! What a branch changes, file by file and line by line.

use std::fmt;
use std::str::FromStr;

use crewbook_folder::question::Branch;
use crewbook_folder::{Error, Result, pattern, text};
use crewbook_workplace::git::Repository;
use serde::{Deserialize, Serialize};

use crate::Crewbook;

/// A file in which more lines change is listed, and not shown.
pub const MAX_CHANGED_LINES: usize = 50_000;
const MAX_LINE_CHARS: usize = 2000;

#[derive(Debug, PartialEq)]
pub struct ChangedFile {
    pub path: String,
    pub renamed_from: Option<String>,
    /// How many lines are added and removed. `None` if it is not text.
    pub counts: Option<(usize, usize)>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Patch {
    pub is_new: bool,
    pub is_deleted: bool,
    /// Git's number for its new mode, unless that stays, or is a new file's usual one.
    pub mode: Option<String>,
    pub lines: Vec<Line>,
}

/// With its number before and after the change. The heading of a hunk has neither.
#[derive(Debug, PartialEq)]
pub struct Line {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub text: String,
}

/// Names a line: as the branch has it, or else as it was before the branch removed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    New(usize),
    Removed(usize),
}

impl ChangedFile {
    pub fn is_too_large(&self) -> bool {
        self.counts.is_some_and(|(added, removed)| added + removed > MAX_CHANGED_LINES)
    }
}

impl Line {
    pub fn place(&self) -> Option<Place> {
        self.new.map(Place::New).or(self.old.map(Place::Removed))
    }
}

impl Place {
    /// The form that [`FromStr`] reads, such as `n12`.
    pub fn key(self) -> String {
        match self {
            Self::New(number) => format!("n{number}"),
            Self::Removed(number) => format!("r{number}"),
        }
    }
}

impl FromStr for Place {
    type Err = Error;

    fn from_str(key: &str) -> Result<Self> {
        let number = |side| key.strip_prefix(side)?.parse().ok();
        let place = number('n').map(Self::New).or(number('r').map(Self::Removed));
        place.ok_or_else(|| Error::usage("that names no line").hint("Choose one by its number."))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::New(number) => write!(f, "line {number}"),
            Self::Removed(number) => write!(f, "removed line {number}"),
        }
    }
}

impl Crewbook {
    pub fn changed_files_of(&self, branch: &Branch) -> Result<Vec<ChangedFile>> {
        self.git_diff(branch, &["--numstat", "-z"], &[]).map(|listed| read_files(&listed))
    }

    /// It has no lines if the file is not text, or is too large.
    pub fn patch(&self, branch: &Branch, file: &ChangedFile) -> Result<Patch> {
        if file.is_too_large() {
            return Ok(Patch::default());
        }
        let paths = Vec::from_iter(file.renamed_from.as_deref().into_iter().chain([&*file.path]));
        self.git_diff(branch, &["--unified=3"], &paths).map(|patch| read_patch(&patch))
    }

    fn git_diff(&self, branch: &Branch, options: &[&str], paths: &[&str]) -> Result<String> {
        let (workshop, commits) = (self.machine.workshop(), [&*branch.base, &*branch.commit]);
        // An offer may have come with the folder, and what it names goes on git's command line.
        let repository = Repository::find(&workshop, self.project())
            .filter(|_| commits.iter().all(|id| pattern!("^[0-9a-f]{40,64}$").is_match(id)))
            .ok_or_else(|| Error::failed("the project's git repository lacks that branch"))?;
        let plainly = ["--no-color", "--no-ext-diff", "--no-textconv", "--relative", "-M"];
        let diff = ["--literal-pathspecs", "diff"];
        repository.git(&[&diff[..], &plainly, options, &commits, &["--"], paths].concat())
    }
}

fn read_files(numstat: &str) -> Vec<ChangedFile> {
    let mut fields = numstat.split('\0');
    let next = || {
        let (added, rest) = fields.next()?.split_once('\t')?;
        let (removed, path) = rest.split_once('\t')?;
        let (renamed_from, path) = match path {
            "" => (Some(fields.next()?.to_owned()), fields.next()?),
            path => (None, path),
        };
        let counts = added.parse().ok().zip(removed.parse().ok());
        Some(ChangedFile { path: path.to_owned(), renamed_from, counts })
    };
    std::iter::from_fn(next).collect()
}

fn read_patch(unified: &str) -> Patch {
    // The next line's numbers, inside a hunk.
    let (mut patch, mut next) = (Patch::default(), None::<(usize, usize)>);
    for line in unified.lines() {
        if let Some(hunk) = pattern!(r"^@@ -(\d+)\S* \+(\d+)\S* @@ ?(.*)").captures(line) {
            next = hunk[1].parse().ok().zip(hunk[2].parse().ok());
            if next.is_some_and(|(old, new)| old.max(new) > 1) {
                patch.lines.push(Line { old: None, new: None, text: hunk[3].to_owned() });
            }
        } else if line.starts_with("diff ") {
            next = None;
        } else if let Some((old, new)) = &mut next {
            let take = |number: &mut usize| Some(std::mem::replace(number, *number + 1));
            let (old, new) = match line.bytes().next() {
                Some(b'+') => (None, take(new)),
                Some(b'-') => (take(old), None),
                Some(b'\\') => continue,
                _ => (take(old), take(new)),
            };
            let text = text::clip(line.get(1..).unwrap_or_default(), MAX_LINE_CHARS).into_owned();
            patch.lines.push(Line { old, new, text });
        } else if let Some(mode) = line.strip_prefix("new file mode ") {
            patch.is_new = true;
            patch.mode = (mode != "100644").then(|| mode.to_owned());
        } else if let Some(mode) = line.strip_prefix("new mode ") {
            patch.mode = Some(mode.to_owned());
        } else {
            patch.is_deleted |= line.starts_with("deleted file ");
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_renames_binaries_and_odd_names() {
        let files = read_files("1\t2\ta\tb\0-\t-\tlogo.png\x000\t0\t\0old\0new\0");
        let read = files.iter().map(|it| (&*it.path, it.renamed_from.as_deref(), it.counts));
        assert_eq!(
            Vec::from_iter(read),
            [
                ("a\tb", None, Some((1, 2))),
                ("logo.png", None, None),
                ("new", Some("old"), Some((0, 0)))
            ]
        );
    }

    #[test]
    fn lines_that_look_like_headers_are_numbered_as_lines() {
        let patch = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -7,2 +9,2 @@ fn f\n same\n--- old\n\
                     \\ No newline at end of file\n+++ new";
        let lines = read_patch(patch).lines;
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| (line.old, line.new, &*line.text))),
            [
                (None, None, "fn f"),
                (Some(7), Some(9), "same"),
                (Some(8), None, "-- old"),
                (None, Some(10), "++ new")
            ]
        );
    }
}
