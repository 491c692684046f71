//! The brain: one file in `crew/brain` for each solved problem. Entries are evidence, and not rules.

mod entry;
mod import;
mod signature;
mod trace;

use std::collections::{BTreeMap, HashMap};
use std::fs;

use crewbook_codemap::GitState;
use crewbook_folder::owner::Owner;
use crewbook_folder::roster::rule_files;
use crewbook_folder::{Context, Error, Hash, Id, Project, Result, redact, text};

pub use self::entry::{Entry, State, Type};
pub use self::import::entries_in;
pub use self::signature::Signature;
pub(crate) use self::trace::Frame;

const FOLDER: &str = "crew/brain";
const MAX_PART_CHARS: usize = 30_000;
const MAX_MATCHES: usize = 3;
/// The likeness, from 0 to 1, below which an entry is not worth a mention.
const RELATED: f32 = 0.05;

pub struct Brain<'a> {
    pub project: &'a Project,
    pub owner: &'a Owner,
}

#[derive(Debug)]
pub struct Match {
    pub entry: Entry,
    /// It has the same error from the same origin.
    pub is_same: bool,
    pub likeness: f32,
}

impl Match {
    pub fn applies(&self) -> bool {
        self.is_same && self.entry.state == State::Verified
    }
}

impl Brain<'_> {
    pub fn file_of(id: &str) -> String {
        format!("{FOLDER}/{id}.md")
    }

    /// Oldest first, each in the state that it is in now.
    pub fn entries(&self) -> Vec<Entry> {
        let read = |file: std::path::PathBuf| {
            let page = self.project.read_text(self.project.locate(&file)?).ok()??;
            let mut entry = Entry::parse(
                &file.strip_prefix(FOLDER).ok()?.with_extension("").to_string_lossy(),
                &crewbook_folder::conflict::undisputed(&page),
            );
            entry.state = match entry.state {
                State::Superseded | State::Rejected => entry.state,
                _ if entry
                    .files
                    .iter()
                    .any(|(path, hash)| self.hash_of(path).as_ref() != Some(hash)) =>
                {
                    State::Stale
                }
                // One that came with a clone, or was edited since, is not verified here.
                State::Verified if entry.seal == self.seal(&entry) => State::Verified,
                _ => State::Candidate,
            };
            Some(entry)
        };
        let mut entries: Vec<Entry> =
            rule_files(self.project, FOLDER).into_iter().filter_map(read).collect();
        entries.sort_by(|a, b| a.date.cmp(&b.date));
        entries
    }

    pub fn get(&self, id: &str) -> Result<Entry> {
        let found = self.entries().into_iter().find(|entry| entry.id == id);
        found.ok_or_else(|| {
            Error::usage(format!("the brain has no entry {id}"))
                .hint("`crewbook brain list` lists them.")
        })
    }

    /// Gives the entry that already says this, if there is one, and whether it is new.
    pub fn add(&self, mut entry: Entry) -> Result<(Entry, bool)> {
        entry.rest = redact(&entry.rest).into_owned();
        for part in entry.parts_mut() {
            *part = text::clip(
                redact(&part.replace("\r\n", "\n")).trim_start_matches('\n').trim_end(),
                MAX_PART_CHARS,
            )
            .into_owned();
        }
        if entry.problem.trim().is_empty() || entry.solution.trim().is_empty() {
            return Err(Error::usage("an entry needs a problem and a solution"));
        }
        let signature = Signature::of(&entry.error);
        let same = |one: &str, other: &str| gist(one) == gist(other);
        let is_twin = |known: &Entry| {
            same(&known.solution, &entry.solution)
                && if entry.error.is_empty() {
                    same(&known.problem, &entry.problem)
                } else {
                    known.error == entry.error
                        || signature.is_same_in(&Signature::of(&known.error), self.project)
                }
        };
        if let Some(known) = self.entries().into_iter().find(is_twin) {
            let is_confirmed = entry.state == State::Verified
                && matches!(known.state, State::Candidate | State::Stale);
            return Ok((
                if is_confirmed {
                    self.set_state(known, State::Verified, &entry.note)?
                } else {
                    known
                },
                false,
            ));
        }
        let cited = |path: &String| {
            self.project
                .locate(path)
                .filter(|inside| self.hash_of(inside.as_str()).is_some())
                .ok_or_else(|| Error::usage(format!("{path} is not a file in the project")))
        };
        entry.files = entry
            .files
            .keys()
            .map(|path| Ok((cited(path)?.to_string(), self.hash_of(path).unwrap_or_default())))
            .collect::<Result<_>>()?;
        (entry.id, entry.date) =
            (Id::random().to_string(), format!("{:.3}", jiff::Timestamp::now()));
        entry.commit = GitState::now(self.project).map(|git| git.commit).unwrap_or_default();
        let (state, note) = (entry.state, entry.note.clone());
        Ok((self.set_state(entry, state, &note)?, true))
    }

    /// Verifying takes the files that it cites as they are now.
    pub fn set_state(&self, mut entry: Entry, state: State, note: &str) -> Result<Entry> {
        if state == State::Verified {
            for (path, hash) in &mut entry.files {
                // Without its files, an entry could never go stale.
                *hash = self.hash_of(path).ok_or_else(|| {
                    Error::failed(format!("{} cites {path}, which is gone", entry.id))
                        .hint(format!("Correct `files` in {}.", Self::file_of(&entry.id)))
                })?;
            }
        }
        (entry.state, entry.note) = (state, text::headline(note, 500));
        entry.seal = if state == State::Verified { self.seal(&entry) } else { String::new() };
        let file = Self::file_of(&entry.id);
        let inside = self
            .project
            .locate(&file)
            .ok_or_else(|| Error::failed(format!("{file} leads outside the project")))?;
        self.project
            .replace(&self.project.path(inside), entry.render().as_bytes())
            .cannot(format_args!("write {file}"))
            .map(|()| entry)
    }

    fn seal(&self, entry: &Entry) -> String {
        format!(
            "{:.32}",
            self.owner.seal(
                serde_json::json!([entry.id, entry.error, entry.solution, entry.files]).to_string()
            )
        )
    }

    fn hash_of(&self, path: &str) -> Option<String> {
        let full = self.project.path(self.project.locate(path)?);
        Some(format!("{:.16}", Hash::of(full.is_file().then(|| fs::read(full).ok())??)))
    }

    /// The entries that bear on an error or on any other words, the best first.
    pub fn consult(&self, query: &str) -> Vec<Match> {
        let mut entries = self.entries();
        entries.retain(|entry| !matches!(entry.state, State::Rejected | State::Superseded));
        if entries.is_empty() {
            return Vec::new();
        }
        let (asked, known): (_, Vec<Signature>) = (
            Signature::of(query),
            entries.iter().map(|entry| Signature::of(&entry.error)).collect(),
        );
        let features = |(entry, signature): (&Entry, &Signature)| {
            let prose = [
                &entry.problem,
                &entry.root_cause,
                &entry.solution,
                &entry.failed_approaches,
                &entry.lesson,
                &entry.rest,
            ]
            .into_iter()
            .chain(entry.files.keys());
            let mut features: BTreeMap<String, f32> = prose
                .flat_map(|part| signature::words(part))
                .map(|(word, _)| (word, if asked.is_error { 0.5 } else { 1.0 }))
                .collect();
            features.extend(signature.features());
            features
        };
        let features: Vec<_> = entries.iter().zip(&known).map(features).collect();
        let likenesses = likenesses(
            &if asked.is_error { asked.features() } else { signature::words(query) },
            &features,
        );
        let found = entries.into_iter().zip(&known).zip(likenesses).map(
            |((entry, signature), likeness)| Match {
                entry,
                is_same: asked.is_same_in(signature, self.project),
                likeness,
            },
        );
        let mut found: Vec<Match> =
            found.filter(|found| found.is_same || found.likeness >= RELATED).rev().collect();
        found.sort_by(|a, b| {
            (b.applies(), b.is_same)
                .cmp(&(a.applies(), a.is_same))
                .then(b.likeness.total_cmp(&a.likeness))
        });
        found.truncate(MAX_MATCHES);
        found
    }
}

/// Without case, spacing and a sentence's punctuation. `<` and `>` are not the same fix.
fn gist(words: &str) -> String {
    let bare = words.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ';']));
    bare.collect::<String>().replace(['`', '"', '\''], "").to_lowercase()
}

/// The cosine between the query and each entry, with rare features counting for more.
fn likenesses(query: &BTreeMap<String, f32>, entries: &[BTreeMap<String, f32>]) -> Vec<f32> {
    let mut holders: HashMap<&String, f32> = HashMap::new();
    entries
        .iter()
        .flat_map(BTreeMap::keys)
        .for_each(|feature| *holders.entry(feature).or_default() += 1.0);
    let rarity =
        |feature: &String| (1.0 + entries.len() as f32 / holders.get(feature).unwrap_or(&1.0)).ln();
    let length = |features: &BTreeMap<String, f32>| {
        features
            .iter()
            .map(|(feature, weight)| (weight * rarity(feature)).powi(2))
            .sum::<f32>()
            .sqrt()
            .max(f32::EPSILON)
    };
    let shared = |entry: &BTreeMap<String, f32>| {
        query
            .iter()
            .filter_map(|(feature, weight)| {
                Some(weight * entry.get(feature)? * rarity(feature).powi(2))
            })
            .sum::<f32>()
    };
    entries.iter().map(|entry| shared(entry) / length(entry) / length(query)).collect()
}
