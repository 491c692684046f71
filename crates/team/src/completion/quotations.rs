//! A check that needs no model: each quotation occurs in the source, and on the page, that it cites.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;

use crewbook_folder::caveat::{Caveat, UNVERIFIED_QUOTATIONS};
use crewbook_folder::change::Change;
use crewbook_folder::document::Document;
use crewbook_folder::run::Source;
use crewbook_folder::{RelPath, Result, blobs, text};
use crewbook_gate::{PathResolver, Place};
use unicode_normalization::UnicodeNormalization;

use super::Findings;
use super::citations::{Quotation, page_range, quotations};
use crate::{Assignment, follow_up, mentions};

/// Checks the summary, and the quotations that the task or a failed try added to its prose files.
pub(super) fn check(assignment: &Assignment, summary: &str, findings: &mut Findings) -> Result<()> {
    let resolver = assignment.opened().resolver();
    let (changes, read): (_, Vec<Source>) = assignment.with_run(|run| {
        let (own, order) = (run.changes(&[assignment.task]), &run.task(assignment.task)?.order);
        let mut changes =
            run.changes(&[super::proof::unaccepted(run), vec![assignment.task]].concat());
        changes.retain(|Change { path, .. }| {
            own.iter().any(|change| change.path == *path)
                || order.outputs.iter().any(|output| output.contains(path))
        });
        Ok((changes, run.tasks.iter().flat_map(|task| task.sources.clone()).collect()))
    })?;
    // A follow-up may quote what was read in an earlier turn.
    let turns = assignment
        .opened()
        .with_journal(|journal| follow_up::turns_before(journal, assignment.run))?;
    let earlier = turns.into_iter().rev().flat_map(|run| run.tasks).flat_map(|task| task.sources);
    let read = Vec::from_iter(earlier.chain(read));
    let mut found: Vec<(RelPath, Quotation)> =
        quotations(summary).into_iter().map(|q| (RelPath::default(), q)).collect();
    for change in changes.iter().filter(|change| is_prose(&change.path)) {
        let [old, new] = [change.before, change.after].map(|version| {
            quotations(
                &version
                    .and_then(|v| text::decode(&v.bytes(&resolver.project)?))
                    .unwrap_or_default(),
            )
        });
        found.extend(
            new.into_iter()
                .filter(|quotation| !old.contains(quotation))
                .map(|q| (change.path.clone(), q)),
        );
    }

    let mut sources: HashMap<String, Result<Pages, String>> = HashMap::new();
    let (mut verified, mut unverified) = (0, 0);
    for (file, Quotation { words, citation }) in &found {
        let (name, pages) = match cited(resolver, file, citation, &read) {
            None => continue,
            Some(Cited::Unfetched) => {
                unverified += 1;
                continue;
            }
            Some(Cited::Missing(name)) => {
                (name, &Err("there is no such file in the project".to_owned()))
            }
            Some(Cited::File(path)) => {
                let open = || {
                    Document::open(&resolver.project, &path)
                        .map(Pages::from)
                        .map_err(|error| error.message)
                };
                (path.to_string(), &*sources.entry(path.to_string()).or_insert_with(open))
            }
            Some(Cited::Web(source, document)) => {
                (source.clone(), &*sources.entry(source).or_insert(Ok(document.into())))
            }
        };
        match pages
            .as_ref()
            .map_err(String::clone)
            .and_then(|pages| pages.hold(words, page_range(citation)))
        {
            Ok(()) => verified += 1,
            Err(why) if findings.objections.len() < 10 => {
                findings.objections.push(format!(
                    "the quotation \"{}\" cites {name}, but {why}",
                    text::headline(words, 80)
                ));
            }
            Err(_) => {}
        }
    }
    findings.notes.extend(
        (verified > 0)
            .then(|| format!("{} found in the sources cited", text::count(verified, "quotation"))),
    );
    if unverified > 0 {
        findings.notes.push(Caveat::UnverifiedQuotations { count: unverified }.to_string());
        findings.facts.push(UNVERIFIED_QUOTATIONS.fact(&unverified));
    }
    Ok(())
}

fn is_prose(path: &RelPath) -> bool {
    path.as_ref().extension().is_some_and(|found| {
        ["md", "markdown", "txt", "rst"].iter().any(|e| found.eq_ignore_ascii_case(e))
    })
}

enum Cited {
    File(RelPath),
    Missing(String),
    Web(String, Document),
    Unfetched,
}

/// `None` if the citation names no file or address, as `(Smith, 2020)` does not.
fn cited(
    resolver: &PathResolver,
    file: &RelPath,
    citation: &str,
    read: &[Source],
) -> Option<Cited> {
    let mut words = citation.split([' ', '(', ')', '<', '>']);
    if let Some(url) =
        words.find(|word| word.starts_with("http://") || word.starts_with("https://"))
    {
        let bare = |url: &str| {
            url.split('#').next().unwrap_or(url).trim_end_matches(['/', ',', '.', ';']).to_owned()
        };
        let copy = read
            .iter()
            .rev()
            .filter(|source| bare(&source.name) == bare(url))
            .find_map(|source| source.copy);
        let document = copy
            .and_then(|copy| serde_json::from_slice(&blobs::get(&resolver.project, copy)?).ok());
        return Some(document.map_or(Cited::Unfetched, |document| Cited::Web(bare(url), document)));
    }
    let names = mentions::files(&citation.replace("%20", " "), &resolver.project);
    let folder = file.as_ref().parent().unwrap_or(Path::new(""));
    let find = |name: &String| {
        let by_name = read
            .iter()
            .map(|source| Path::new(&source.name))
            .filter(|source| source.ends_with(name));
        let candidates = [Path::new(name).to_owned(), folder.join(name)]
            .into_iter()
            .chain(by_name.map(Path::to_owned));
        candidates.map(|path| resolver.place(path)).find_map(|place| match place {
            Place::Inside(path) if resolver.project.path(&path).is_file() => Some(path),
            _ => None,
        })
    };
    names
        .iter()
        .find_map(find)
        .map(Cited::File)
        .or_else(|| names.into_iter().next().map(Cited::Missing))
}

/// A source's [`essence`], and where each page starts in it.
struct Pages {
    essence: Essence,
    starts: Vec<usize>,
}

impl From<Document> for Pages {
    fn from(document: Document) -> Self {
        let mut all = Self { essence: Essence::default(), starts: Vec::new() };
        match document {
            Document::Text(text) => all.essence.add(&text),
            Document::Pages(pages) => {
                for page in pages {
                    all.starts.push(all.essence.text.len());
                    all.essence.add(&page);
                }
            }
        }
        all
    }
}

impl Pages {
    /// An ellipsis or a bracketed insertion splits a quotation into pieces, which must come in order.
    fn hold(&self, words: &str, cited: Option<RangeInclusive<usize>>) -> Result<(), String> {
        let words = words.replace("...", "…");
        let outside_brackets =
            words.split('[').enumerate().map(|(at, part)| match part.split_once(']') {
                Some((_, rest)) if at > 0 => rest,
                _ => part,
            });
        let pieces: Vec<String> = outside_brackets
            .flat_map(|part| part.split('…'))
            .map(essence)
            .filter(|p| !p.is_empty())
            .collect();
        let Some((first, rest)) = pieces.split_first() else { return Ok(()) };
        let follows = |from: usize| {
            rest.iter().try_fold(from, |at, piece| {
                Some(self.essence.find(piece, at).next()? + piece.len())
            })
        };
        let starts =
            self.essence.find(first, 0).take_while(|at| follows(at + first.len()).is_some());
        let pages: Vec<usize> =
            starts.map(|at| self.starts.partition_point(|start| *start <= at)).collect();
        match (pages.first(), cited.filter(|_| !self.starts.is_empty())) {
            (None, _) => Err("those words are not in it".to_owned()),
            (Some(page), Some(cited)) if !pages.iter().any(|page| cited.contains(page)) => {
                Err(format!("it is on page {page} of the file, not on page {}", cited.start()))
            }
            _ => Ok(()),
        }
    }
}

/// What survives extraction from a PDF: no case, spacing, hyphens or ligatures. A number keeps its
/// sign and its decimal point.
#[derive(Default)]
struct Essence {
    text: String,
    /// Where words start or end, in order.
    edges: Vec<usize>,
}

impl Essence {
    fn add(&mut self, text: &str) {
        let letters: Vec<char> = format!(" {text} ").nfkc().flat_map(char::to_lowercase).collect();
        self.edges.push(self.text.len());
        for &[before, letter, after] in letters.array_windows() {
            let kept = match letter {
                '.' | ',' => (before.is_ascii_digit() && after.is_ascii_digit()).then_some(letter),
                '-' | '−' => (!before.is_alphanumeric() && after.is_ascii_digit()).then_some('-'),
                _ => letter.is_alphanumeric().then_some(letter),
            };
            self.text.extend(kept);
            // From Thai on, many scripts put no space between words.
            if kept.is_none() || letter.max(after) >= '\u{e00}' {
                self.edges.push(self.text.len());
            }
        }
        self.edges.push(self.text.len());
    }

    /// Where `piece` stands as whole words, from `from` on.
    fn find(&self, piece: &str, from: usize) -> impl Iterator<Item = usize> {
        let is_edge = |at: usize| self.edges.binary_search(&at).is_ok();
        self.text[from..]
            .match_indices(piece)
            .map(move |(at, _)| from + at)
            .filter(move |at| is_edge(*at) && is_edge(at + piece.len()))
    }
}

fn essence(text: &str) -> String {
    let mut essence = Essence::default();
    essence.add(text);
    essence.text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_must_be_there_and_on_the_page() {
        let pages = ["The ﬁrst re-\nsult rose 1.5 times.", "Then it fell, and", "stayed low."];
        let pages = Pages::from(Document::Pages(pages.map(String::from).into()));
        for (words, page, expected) in [
            ("the first result … 1.5 times", 1, Ok(())),
            ("[the price] fell, and stayed low", 2, Ok(())),
            ("result rose 15 times", 1, Err("those words are not in it")),
            ("stayed low … it fell", 3, Err("those words are not in it")),
            ("rose -1.5 times", 1, Err("those words are not in it")),
            ("hen it fell", 2, Err("those words are not in it")),
            ("Then it fell", 1, Err("it is on page 2 of the file, not on page 1")),
        ] {
            assert_eq!(
                pages.hold(words, Some(page..=page)),
                expected.map_err(String::from),
                "{words}"
            );
        }
    }
}
