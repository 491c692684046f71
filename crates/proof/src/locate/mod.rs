//! Finds tests in their files, and shows what a change did to them.

mod index;
mod outline;
mod renames;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::time::Duration;

use crewbook_folder::text;
use similar::{DiffTag, TextDiff};

pub(crate) use self::index::{Found, Index};
pub(crate) use self::renames::renames;
use crate::{Change, TestId, tokens};

/// A few lines as they were and as they are.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Sides {
    pub(crate) file: String,
    /// In the result, from 1.
    pub(crate) line: usize,
    pub(crate) old: Vec<String>,
    pub(crate) new: Vec<String>,
}

const SHOWN_LINES: usize = 4;
const SHOWN_WIDTH: usize = 160;

/// The file and line of `test` in the result, or in the base if it is gone.
pub(crate) fn place(change: &Change, test: &TestId) -> Option<(String, usize)> {
    let sides = [Index::of_result(change), Index::of_base(change)];
    let found = sides.iter().find_map(|side| side.find(test));
    found.map(|found| (found.outline.path.clone(), found.line())).or_else(|| {
        sides.iter().find_map(|side| side.text(&test.suite)).map(|_| (test.suite.clone(), 1))
    })
}

/// The lines of `test` that differ, with those of its decorators and tables. `None` if its code is
/// as it was. A test that is gone has only old lines.
pub(crate) fn expectations(change: &Change, test: &TestId) -> Option<Sides> {
    let old = Index::of_base(change).find(test)?;
    let Some(new) = Index::of_result(change).find(test) else {
        let lines = shown(numbered(&old).into_iter().map(|(_, line)| line));
        return Some(Sides {
            file: old.outline.path.clone(),
            line: old.line(),
            old: lines,
            new: Vec::new(),
        });
    };
    let code = |found: &Found| -> Vec<String> {
        let tokens = found.parts().into_iter().flat_map(|part| &found.outline.tokens[part]);
        tokens.map(|token| token.text.clone()).collect()
    };
    if code(&old) == code(&new) {
        return None;
    }
    compare(&new.outline.path, &numbered(&old), &numbered(&new))
}

/// The first few lines of a file that changed.
pub(crate) fn differences(path: &str, old: &str, new: &str) -> Option<Sides> {
    compare(path, &Vec::from_iter((1..).zip(old.lines())), &Vec::from_iter((1..).zip(new.lines())))
}

fn numbered(found: &Found) -> Vec<(usize, &str)> {
    let outline = &found.outline;
    let parts: Vec<Range<usize>> =
        found.parts().into_iter().map(|part| tokens::lines_of(&outline.tokens[part])).collect();
    (1..)
        .zip(outline.text.lines())
        .filter(|(number, _)| parts.iter().any(|part| part.contains(number)))
        .collect()
}

fn compare(path: &str, old: &[(usize, &str)], new: &[(usize, &str)]) -> Option<Sides> {
    // Lines that only moved sideways are shown only if nothing else changed.
    [str::trim, str::trim_end].into_iter().find_map(|trim: fn(&str) -> &str| {
        let [before, after] =
            [old, new].map(|side| Vec::from_iter(side.iter().map(|(_, line)| trim(line))));
        let diff =
            TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&before, &after);
        let mut edits =
            Vec::from_iter(diff.ops().iter().filter(|edit| edit.tag() != DiffTag::Equal));
        // What was taken away says more than what was added.
        if edits.iter().any(|edit| edit.tag() != DiffTag::Insert) {
            edits.sort_by_key(|edit| edit.tag() == DiffTag::Insert);
        }
        let line =
            new.get(edits.first()?.new_range().start).or(new.last()).map_or(1, |(line, _)| *line);
        Some(Sides {
            file: path.to_owned(),
            line,
            old: shown(edits.iter().flat_map(|edit| &old[edit.old_range()]).map(|(_, line)| *line)),
            new: shown(edits.iter().flat_map(|edit| &new[edit.new_range()]).map(|(_, line)| *line)),
        })
    })
}

/// The first few that are not blank, dedented and clipped.
pub(crate) fn shown<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let lines = Vec::from_iter(lines.filter(|line| !line.trim().is_empty()).take(SHOWN_LINES));
    let indent = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let margin = lines.iter().map(indent).min().unwrap_or(0);
    lines
        .iter()
        .map(|line| text::clip(line[margin..].trim_end(), SHOWN_WIDTH).into_owned())
        .collect()
}
