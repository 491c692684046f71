//! From the claims that were mined to the writes that add them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::section::{self, STATUS, VERSION};
use super::{Base, Claim, ClaimId, Doubt, Entry, FILE, LAST_ID};
use crate::change::{Change, MAX_KEPT_BYTES};
use crate::{Error, RelPath, Result, text};

/// What was found in one source. It may be nothing.
#[derive(Debug)]
pub struct Mined {
    pub source: String,
    pub version: String,
    pub claims: Vec<Claim>,
}

/// What became of some mined claims.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Added {
    pub new: Vec<ClaimId>,
    /// For each that was left out, the claim that it repeats.
    pub repeated: Vec<ClaimId>,
    /// Those from an earlier version of a source that were not found again.
    pub stale: Vec<ClaimId>,
}

/// Nothing is written yet. Both changes belong in one transaction, under the lock that the base was read under.
pub struct Addition {
    pub added: Added,
    pub claims: Option<Change>,
    /// Undo must leave this one.
    pub last_id: Option<Change>,
}

impl Base {
    pub fn adding(&self, mined: &[Mined]) -> Result<Addition> {
        let (mut added, mut last) = (Added::default(), self.last_id()?);
        let mut new = Vec::<(ClaimId, Claim, Option<ClaimId>)>::new();
        // By their place in the file.
        let mut altered = BTreeMap::<usize, Claim>::new();
        for Mined { source, version, claims } in mined {
            for claim in claims {
                let claim = Claim {
                    statement: one_line(&claim.statement),
                    quotation: one_line(&claim.quotation),
                    source: source.clone(),
                    version: Some(version.clone()),
                    ..claim.clone()
                };
                let known = self.entries.iter().map(|entry| (entry.id, &entry.claim));
                let mut known = known.chain(new.iter().map(|(id, claim, _)| (*id, claim)));
                match known.clone().enumerate().find(|(_, (_, known))| claim.repeats(known)) {
                    Some((at, (id, known))) => {
                        added.repeated.push(id);
                        if at < self.entries.len() && self.is_renewed(known, &claim) {
                            altered.insert(at, claim);
                        }
                    }
                    None => {
                        let same_as =
                            known.find(|(_, known)| claim.echoes(known)).map(|(id, _)| id);
                        last = ClaimId(last.0.checked_add(1).ok_or_else(out_of_ids)?);
                        added.new.push(last);
                        new.push((last, claim, same_as));
                    }
                }
            }
            for (at, Entry { id, claim, .. }) in self.entries.iter().enumerate() {
                let is_outdated = claim.source == *source
                    && claim.version.as_ref().is_some_and(|then| then != version);
                if is_outdated && claim.mark != Some(Doubt::Changed) && !altered.contains_key(&at) {
                    added.stale.push(*id);
                    altered.insert(at, Claim { mark: Some(Doubt::Changed), ..claim.clone() });
                }
            }
        }
        let sections = new.iter().map(|(id, claim, same_as)| section::write(*id, claim, *same_as));
        let sections = String::from_iter(sections);
        let claims = (!new.is_empty() || !altered.is_empty())
            .then(|| self.writing(&self.text_with(&altered, &sections)));
        let last_id = (!new.is_empty()).then(|| {
            Change::writing(
                &self.project,
                RelPath::trusted(LAST_ID),
                format!("{last}\n").as_bytes(),
            )
        });
        Ok(Addition { added, claims: claims.transpose()?, last_id: last_id.transpose()? })
    }

    /// Both sides of a merge conflict count.
    fn last_id(&self) -> Result<ClaimId> {
        let noted = self.project.read_text(LAST_ID)?.unwrap_or_default();
        let noted = ClaimId::all_in(&noted).map(|(id, _)| id);
        Ok(noted.chain(self.entries.iter().map(|entry| entry.id)).max().unwrap_or_default())
    }

    /// Whether `again` shows that a claim holds in its source's new version, or under its new name.
    fn is_renewed(&self, known: &Claim, again: &Claim) -> bool {
        let is_quoted_again = again.quotes(known);
        match known.source == again.source {
            true => is_quoted_again && known.version.is_some() && known.version != again.version,
            false => !self.project.path(&known.source).exists(),
        }
    }

    fn text_with(&self, altered: &BTreeMap<usize, Claim>, sections: &str) -> String {
        let old = self.file.as_ref().map_or(section::TITLE, |file| &file.text);
        let is_crlf = old.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        let line_end = if is_crlf { "\r\n" } else { "\n" };
        let (mut text, mut from) = (String::with_capacity(old.len() + sections.len()), 0);
        for (at, now) in altered {
            let Entry { claim, bytes, .. } = &self.entries[*at];
            let mut section = old[bytes.clone()].to_owned();
            if let Some(start) = section.rfind(&claim.place()) {
                section.replace_range(start..start + claim.place().len(), &now.place());
            }
            let section = section::with(&section, VERSION, now.version.as_deref(), line_end);
            text += &old[from..bytes.start];
            text += &section::with(&section, STATUS, now.mark.map(section::word), line_end);
            from = bytes.end;
        }
        text += &old[from..];
        if !text.ends_with('\n') {
            text += line_end;
        }
        text + &sections.replace('\n', line_end)
    }

    /// In the file's own encoding, if that has every character.
    fn writing(&self, text: &str) -> Result<Change> {
        let encoded = self.file.as_ref().and_then(|file| file.encode(text));
        let bytes = encoded.as_deref().unwrap_or(text.as_bytes());
        if bytes.len() as u64 > MAX_KEPT_BYTES {
            return Err(Error::failed(format!("{FILE} would be over its limit of 20 MB"))
                .hint("Move some claims to another file, and resume."));
        }
        let change = Change::writing(&self.project, RelPath::trusted(FILE), bytes)?;
        change.check(&self.project).map(|()| change)
    }
}

impl Claim {
    /// Whether it adds nothing to `known`. A copy of a file is the same source.
    fn repeats(&self, known: &Self) -> bool {
        let is_same_version = self.version == known.version || known.version.is_none();
        (self.source == known.source || self.version == known.version)
            // What a source now says in other words is a new claim, and the old one goes stale.
            && (self.quotes(known)
                || (is_same_version
                    && (is_same(&self.statement, &known.statement)
                        || is_most_of(&self.quotation, &known.quotation))))
    }

    /// Whether its quotation has all of the other's, and not much more.
    fn quotes(&self, known: &Self) -> bool {
        is_most_of(&known.quotation, &self.quotation)
    }

    fn echoes(&self, known: &Self) -> bool {
        is_same(&self.statement, &known.statement) || is_same(&self.quotation, &known.quotation)
    }
}

/// What is left of a text without its spacing, case and most punctuation. Signs bear on a number.
fn letters(text: &str) -> impl Iterator<Item = char> {
    let counts = |c: &char| c.is_alphanumeric() || "<>=+−%≤≥".contains(*c);
    text.chars().filter(counts).flat_map(char::to_lowercase)
}

fn is_same(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

fn is_most_of(part: &str, whole: &str) -> bool {
    let [part, whole] = [part, whole].map(|text| String::from_iter(letters(text)));
    part.len() * 3 >= whole.len() * 2 && whole.contains(&part)
}

fn one_line(text: &str) -> String {
    text::harmless(&Vec::from_iter(text.split_whitespace()).join(" ")).into_owned()
}

fn out_of_ids() -> Error {
    Error::failed("the claims have used up their ids")
        .hint(format!("Correct the highest id in {FILE} and {LAST_ID}."))
}
