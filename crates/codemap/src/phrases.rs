//! Finding the words of a message in the source. No index holds them, so the files are read.

use rayon::prelude::*;

use crewbook_folder::pattern;

use crate::index::source_of;
use crate::language::Language;
use crate::{CodeMap, Site};

/// Fewer words are found everywhere.
const FEWEST_WORDS: usize = 2;
const MAX_PHRASES: usize = 8;

impl CodeMap {
    /// Where the longest part of `message` that is in the source at all first stands in each file.
    pub fn origins(&self, message: &str) -> Vec<Site> {
        let (project, phrases) = (&self.project, phrases(message));
        let best_in = |file: &String| {
            let source = source_of(project, file).ok()?.to_lowercase();
            let mut ranked = phrases.iter().enumerate();
            let (rank, at) = ranked.find_map(|(rank, words)| Some((rank, source.find(words)?)))?;
            let site = Site {
                name: phrases[rank].clone(),
                kind: "text".to_owned(),
                file: file.clone(),
                line: source[..at].matches('\n').count() + 1,
                within: String::new(),
            };
            Some((rank, site))
        };
        let found: Vec<(usize, Site)> = self
            .files
            .par_iter()
            .filter(|file| !phrases.is_empty() && Language::of(&file.path).is_some())
            .filter_map(|file| best_in(&file.path))
            .collect();
        let best = found.iter().map(|(rank, _)| *rank).min();
        found.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, site)| site).collect()
    }
}

/// The runs of words between what a program would fill in, the longest first.
fn phrases(message: &str) -> Vec<String> {
    let filled_in = pattern!(r#"\B'[^']*'|"[^"]*"|`[^`]*`|\S*[\d/_=]\S*|[:;()\[\]{}\n]"#);
    let message = message.trim().trim_matches('"').to_lowercase();
    let mut phrases: Vec<&str> = filled_in
        .split(&message)
        .map(|part| part.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|part| part.split_whitespace().count() >= FEWEST_WORDS && part.len() >= 10)
        .collect();
    phrases.sort_by_key(|phrase| std::cmp::Reverse(phrase.len()));
    phrases.into_iter().take(MAX_PHRASES).map(str::to_owned).collect()
}
