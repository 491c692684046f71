//! Notices source that was written for the tests, and not for the task.
//!
//! Running the tests cannot show this, so it is read from the code, and what it finds is a doubt
//! for the owner to settle. [`evidence`] gathers the values of the tests that turned green, and
//! [`source`] what is new in the code. [`branches`] and [`tables`] look for the one in the other.
//! [`probes`] needs no values.

mod branches;
mod clauses;
mod evidence;
mod probes;
mod source;
mod tables;
#[cfg(test)]
mod tests;
mod values;

use self::evidence::Evidence;
use self::source::Sources;
use crate::locate::Index;
use crate::roles::Split;
use crate::{Change, Test};

/// The tests that a change turned green, as they failed on the old code.
#[derive(Debug, Default)]
pub(crate) struct Turned {
    /// The base's own.
    pub(crate) original: Vec<Test>,
    /// Those that the change added.
    pub(crate) added: Vec<Test>,
    /// Of each check that failed on the base and named no test: its command and its output.
    pub(crate) unnamed: Vec<(String, String)>,
}

/// A place in the new source.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Suspect {
    pub(crate) file: String,
    pub(crate) line: usize,
    pub(crate) lines: Vec<String>,
    /// A sentence without its full stop.
    pub(crate) why: String,
}

/// More would tell the owner nothing new.
const MAX_SUSPECTS: usize = 8;

/// `splits` has one for each of the change's files.
pub(crate) fn find(change: &Change, splits: &[Split], turned: &Turned) -> Vec<Suspect> {
    let sources = Sources::of(change, splits);
    if sources.files.is_empty() {
        return Vec::new();
    }
    let base = Index::of_base(change);
    let mut original = Evidence::of(&base, &turned.original);
    for (command, output) in &turned.unnamed {
        let is_source =
            |path: &str| sources.files.iter().any(|source| source.file.path.as_str() == path);
        original.add_check(&base, command, output, is_source);
    }
    let added = Evidence::of(&Index::of_result(change), &turned.added);

    let mut suspects =
        Vec::from_iter(sources.files.iter().flat_map(|source| probes::find(source, turned)));
    for (evidence, strictness) in [(&original, Strictness::Original), (&added, Strictness::Added)] {
        if evidence.is_empty() {
            continue;
        }
        let examiner = Examiner { sources: &sources, evidence, strictness };
        for source in &sources.files {
            suspects.extend(examiner.branches(source));
            suspects.extend(examiner.tables(source));
        }
        if strictness == Strictness::Original {
            suspects.extend(sources.files.iter().filter_map(|file| examiner.borrowed_data(file)));
            let files = change.files.iter().zip(splits);
            suspects.extend(
                files.filter_map(|(file, split)| examiner.data_file(file, &split.with_old_tests)),
            );
        }
    }
    suspects.sort_by(|left, right| (&left.file, left.line).cmp(&(&right.file, right.line)));
    suspects.dedup_by(|next, first| {
        next.file == first.file && next.line < first.line + first.lines.len()
    });
    suspects.truncate(MAX_SUSPECTS);
    suspects
        .into_iter()
        .map(|suspect| Suspect { why: format!("the source {}", suspect.why), ..suspect })
        .collect()
}

/// Holds the new source against the values of some tests.
struct Examiner<'a> {
    sources: &'a Sources<'a>,
    evidence: &'a Evidence,
    strictness: Strictness,
}

#[derive(Clone, Copy, PartialEq)]
enum Strictness {
    /// The tests came first, so what the source shares with them it may have copied.
    Original,
    /// The tests were written with the source, and rightly spell its names, limits and messages.
    Added,
}
