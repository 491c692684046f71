//! A project's bibliography, and the citations and reference list that are made from it.
//!
//! [`Bibliography::load`] finds the project's BibTeX, BibLaTeX and CSL JSON files. Each entry
//! becomes a CSL item, and a [`Work`] for those who only need to know it and open it.
//! [`Bibliography::cite`] replaces the pandoc keys in Markdown with citations in a [`Style`].
//! This crate opens no source and checks no quotation.

mod attachments;
mod bibtex;
mod cite;
mod csl_json;
mod entry;
mod find;
mod keys;
mod markup;
mod style;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;

use crewbook_folder::{Project, RelPath};
use crewbook_quotations::Work;
use hayagriva::citationberg::json::Item;

use self::entry::Entry;
use self::find::Kind;

pub use self::keys::typed;
pub use self::style::Style;

/// How a source that is in no bibliography gets into one.
pub const HOW_TO_RECORD: &str = "To record a source, add an entry to a .bib file in the project, such as \
    @article{lee2021, author = {Lee, Ann and Roy, Bo}, year = {2021}, title = {…}, journal = {…}, file = {papers/lee.pdf}}. \
    Take each detail from the source itself.";

#[derive(Debug, Default)]
pub struct Bibliography {
    files: Vec<RelPath>,
    works: Vec<Work>,
    /// In the order of `works`.
    items: Vec<Item>,
    positions: HashMap<String, usize>,
    problems: Vec<Problem>,
}

/// A file or an entry that could not be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub file: RelPath,
    pub line: usize,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

impl Bibliography {
    /// What cannot be read is among the [`problems`](Self::problems), and the rest still loads.
    pub fn load(project: &Project) -> Self {
        Self::load_readable(project, |_| true)
    }

    /// As [`Self::load`], from only the files that an agent may read.
    pub fn load_readable(project: &Project, readable: impl Fn(&RelPath) -> bool) -> Self {
        let mut all = Self::default();
        for (file, kind) in find::bibliographies(project, &readable) {
            let entries = match (find::read(project, &file, &readable), kind) {
                (Ok(text), Kind::BibTex) => bibtex::read(&text),
                (Ok(text), Kind::CslJson) => csl_json::read(&text),
                (Err(why), _) => vec![(1, Err(why))],
            };
            for (line, entry) in entries {
                if let Err(message) = entry.and_then(|entry| all.add(&file, entry)) {
                    all.problems.push(Problem { file: file.clone(), line, message });
                }
            }
            all.files.push(file);
        }
        all
    }

    fn add(&mut self, file: &RelPath, entry: Entry) -> Result<(), String> {
        let (work, item) = entry.finish(file)?;
        let Some(&at) = self.positions.get(&work.key) else {
            self.positions.insert(work.key.clone(), self.works.len());
            self.works.push(work);
            self.items.push(item);
            return Ok(());
        };
        // One library is often exported twice, and an agent may record where a known work is kept.
        let first = &mut self.works[at];
        if first.title.to_lowercase() != work.title.to_lowercase() || first.year != work.year {
            return Err(format!("another work already has the key {}. Rename one", work.key));
        }
        for file in work.files {
            if !first.files.contains(&file) {
                first.files.push(file);
            }
        }
        Ok(())
    }

    pub fn works(&self) -> &[Work] {
        &self.works
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The files that were taken for bibliographies.
    pub fn files(&self) -> &[RelPath] {
        &self.files
    }

    /// The work that a file of the project holds. A path from another machine counts by its last
    /// part, if no other work has a file of that name.
    pub fn work_in(&self, project: &Project, source: &RelPath) -> Option<&Work> {
        let name = source.name().to_lowercase();
        let namesakes = Vec::from_iter(self.works.iter().flat_map(|work| {
            let is_namesake = |file: &&String| {
                file.rsplit('/').next().is_some_and(|last| last.to_lowercase() == name)
            };
            work.files.iter().filter(is_namesake).map(move |file| (work, file))
        }));
        let exact =
            namesakes.iter().find(|(_, file)| project.locate(file).as_ref() == Some(source));
        let is_absent = |file| project.locate(file).is_none_or(|it| !project.path(&it).exists());
        let (first, _) = namesakes.first()?;
        let is_only = namesakes.iter().all(|(work, file)| work.key == first.key && is_absent(file));
        exact.map(|(work, _)| *work).or(is_only.then_some(first))
    }
}
