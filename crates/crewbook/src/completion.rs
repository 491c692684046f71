//! What Tab offers: a command after a first `/`, and otherwise a path.

use std::path::PathBuf;

use rustyline::completion::{Completer, Pair, longest_common_prefix};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;

#[derive(Clone, Default)]
pub(crate) struct Completions {
    /// Where paths start.
    pub(crate) root: PathBuf,
    pub(crate) home: PathBuf,
    /// Each with its slash.
    pub(crate) commands: Vec<String>,
}

impl Completions {
    /// Adds as much as all the candidates share.
    pub(crate) fn extend(&self, line: &mut String) {
        let (start, candidates) = self.candidates(line);
        if let Some(shared) = longest_common_prefix(&candidates) {
            line.replace_range(start.., shared);
        }
    }

    /// Where the last word of `line` starts, and what it could become.
    fn candidates(&self, line: &str) -> (usize, Vec<Pair>) {
        let is_break = |(at, _): &(usize, &str)| !line[..*at].ends_with('\\');
        let start = line.rmatch_indices([' ', '\n']).find(is_break).map_or(0, |(at, _)| at + 1);
        let word = line[start..].trim_start_matches(['@', '!']);
        let commands = self.commands.iter().filter(|name| name.starts_with(line));
        let mut found: Vec<Pair> = commands
            .filter(|_| line.starts_with('/'))
            .map(|name| Pair { display: name.clone(), replacement: name.clone() })
            .collect();
        if found.is_empty() {
            found = self.paths(&word.replace("\\ ", " "));
        }
        found.sort_by(|a, b| a.display.cmp(&b.display));
        found.dedup_by(|a, b| a.display == b.display);
        (line.len() - word.len(), found)
    }

    fn paths(&self, typed: &str) -> Vec<Pair> {
        let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |at| at + 1));
        let place = folder
            .strip_prefix("~/")
            .map_or_else(|| self.root.join(folder), |rest| self.home.join(rest));
        let offer = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let fits = name.starts_with(start) && (!name.starts_with('.') || !start.is_empty());
            // The editor prints a candidate as it is.
            (fits && crewbook_folder::text::harmless(&name) == name.as_str()).then(|| {
                let display = name.clone() + if entry.path().is_dir() { "/" } else { "" };
                Pair { replacement: format!("{folder}{display}").replace(' ', "\\ "), display }
            })
        };
        place.read_dir().into_iter().flatten().flatten().filter_map(offer).collect()
    }
}

impl Completer for Completions {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        Ok(self.candidates(&line[..cursor]))
    }
}

impl Hinter for Completions {
    type Hint = String;
}

impl Highlighter for Completions {}
impl Validator for Completions {}
impl rustyline::Helper for Completions {}
