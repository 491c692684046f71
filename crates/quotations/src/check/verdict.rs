//! Looks a quotation up in each source that it may be from.

use std::rc::Rc;

use super::paragraph::Attribution;
use crate::citation::Target;
use crate::{Checked, Fault, Library, Lookup, Obstacle, Opened, Outcome, Refusal, Source};

/// A source's name, and its text or what its lack means for a quotation.
type Opening = (Option<String>, Result<Rc<Source>, Outcome>);

/// Found in any source is found. It is refused only if every source could be searched.
pub(super) fn judge(uncited: Checked, attribution: &Attribution, library: &dyn Library) -> Checked {
    let mut tries = Vec::new();
    for cited in &attribution.cited {
        let pages = Vec::from_iter(cited.pages.iter().map(Some));
        for (name, source) in open(&cited.target, library) {
            for pages in if pages.is_empty() { &[None][..] } else { &pages[..] } {
                let outcome =
                    match source.as_ref().map(|source| source.look_up(&uncited.words, *pages)) {
                        Ok(Lookup::Found(found)) => Outcome::Found(found),
                        Ok(Lookup::Refused { fault, nearest }) => {
                            Outcome::Refused { reason: Refusal::Unfaithful(fault), nearest }
                        }
                        Ok(Lookup::Unreliable { page, nearest }) => {
                            Outcome::NotChecked { reason: Obstacle::UnreliablePage(page), nearest }
                        }
                        Err(outcome) => outcome.clone(),
                    };
                tries.push((outcome, name.clone(), pages.cloned()));
            }
        }
    }
    match tries.into_iter().min_by_key(|(outcome, ..)| rank(outcome)) {
        Some((outcome, source, pages)) if attribution.is_firm || rank(&outcome) == 0 => {
            Checked { citation: attribution.written.clone(), source, pages, outcome, ..uncited }
        }
        _ => uncited,
    }
}

fn rank(outcome: &Outcome) -> u8 {
    match outcome {
        Outcome::Found(_) => 0,
        Outcome::NotChecked { reason: Obstacle::UnknownWork, .. } => 2,
        Outcome::NotChecked { .. } => 1,
        Outcome::Refused { reason: Refusal::Unfaithful(Fault::NotThere), nearest } => {
            4 + u8::from(nearest.is_none())
        }
        Outcome::Refused { reason: Refusal::Unfaithful(_), .. } => 3,
        Outcome::Refused { .. } => 6,
    }
}

#[allow(clippy::result_large_err, reason = "it goes into the report as it is")]
pub(super) fn open(target: &Target, library: &dyn Library) -> Vec<Opening> {
    let unchecked = |reason| Err(Outcome::NotChecked { reason, nearest: None });
    let refused = |reason| Err(Outcome::Refused { reason, nearest: None });
    let present = |opened| match opened {
        Opened::Source { name, source } => Some((Some(name), Ok(source))),
        Opened::Unreadable { name, why } => {
            Some((Some(name), unchecked(Obstacle::Unreadable(why))))
        }
        Opened::Absent => None,
    };
    vec![match target {
        Target::Work(work) => {
            let files =
                Vec::from_iter(work.files.iter().filter_map(|file| present(library.file(file))));
            if !files.is_empty() {
                return files;
            }
            let fetched = work.url.as_ref().and_then(|url| present(library.address(url)));
            fetched.unwrap_or_else(|| (None, unchecked(Obstacle::NoFile(work.key.clone()))))
        }
        Target::File(name) => present(library.file(name))
            .unwrap_or_else(|| (Some(name.clone()), refused(Refusal::NoSuchFile(name.clone())))),
        Target::Address(url) => present(library.address(url))
            .unwrap_or_else(|| (Some(url.clone()), unchecked(Obstacle::NotFetched))),
        Target::UnknownKey(key) => (None, refused(Refusal::UnknownKey(key.clone()))),
        Target::UnknownWork | Target::Same => (None, unchecked(Obstacle::UnknownWork)),
    }]
}
